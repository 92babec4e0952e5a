"""The general path of a call: for a miss in the plan cache, and for arguments that are not plain tensors."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from oprack import errors
from oprack._dispatch.attrs import normalize_attr
from oprack._dispatch.call import Call, describe_inputs
from oprack._dispatch.failures import reraise
from oprack._dispatch.inputs import convert_inputs, infer_attrs
from oprack._dispatch.interceptors import innermost, invoke
from oprack._dispatch.keys import freeze, remember
from oprack._dispatch.plan import Plan
from oprack._process.signals import raise_if_signal
from oprack._registry.lookup import find_op
from oprack._registry.op import Op
from oprack._registry.signature import REQUIRED
from oprack._values.convert import is_python
from oprack._values.dtypes import resource, variant
from oprack._values.tensor import Array, Tensor, wrap

_ONLY_TENSOR = frozenset([Tensor])
_HANDLES = frozenset([resource, variant])


class EagerPlan(Plan):
    """A plan for a direct call of `raw_ops`. No graph counts on its shapes."""


def dispatch(
    op: Op, key_of: Callable[..., Hashable], values: Sequence[Any], attr_values: Sequence[Any]
) -> tuple[Call, Sequence[Tensor]]:
    """Convert the arguments, find or make the plan, and return it with the flat outputs."""
    # A NumPy argument is only borrowed, unless something could keep it.
    borrowed: list[Array] | None = None if op.stateful or innermost.get() else []
    try:
        call, flat = _plan(op, key_of, values, attr_values, borrowed)
    except errors.InvalidArgumentError as refusal:
        call, flat = _plan_by_default(refusal, op, key_of, values, attr_values, borrowed)
    if not borrowed:
        return call, invoke(call, flat)
    if not _HANDLES.isdisjoint(call.output_dtypes):  # A handle could hold on to the arrays.
        return call, invoke(call, [_copy(tensor) for tensor in flat])
    return call, [_detached(tensor, borrowed) for tensor in invoke(call, flat)]


def _plan(
    op: Op,
    key_of: Callable[..., Hashable],
    values: Sequence[Any],
    attr_values: Sequence[Any],
    borrowed: list[Array] | None,
    by_default: bool = False,
) -> tuple[Call, list[Tensor]]:
    """Return the plan, or for symbolic inputs the call, with the flat inputs."""
    signature = op.signature
    try:
        named_types = {}
        for attr, value in zip(signature.attrs, attr_values):
            if attr.kind == "type":
                named_types[attr.name] = normalize_attr(signature, attr, value)
        inputs = convert_inputs(signature, values, named_types, borrowed, by_default)
    except errors.OpError as error:
        reraise(op.name, error)
    flat = _flatten(inputs)
    is_concrete = _ONLY_TENSOR.issuperset(map(type, flat))

    key = _key(op, key_of, values, inputs, attr_values) if is_concrete else None
    call = op._plans.get(key)
    if call is None:
        call = _shared_call(op, inputs, flat, attr_values)
        if is_concrete:
            call = EagerPlan(call, *describe_inputs(call, flat))  # type: ignore[misc]
            if key is not None:
                remember(op._plans, key, call)
    return call, flat


def _plan_by_default(
    refusal: errors.InvalidArgumentError,
    op: Op,
    key_of: Callable[..., Hashable],
    values: Sequence[Any],
    attr_values: Sequence[Any],
    borrowed: list[Array] | None,
) -> tuple[Call, list[Tensor]]:
    """The check may refuse the usual type of Python numbers, as Real's does complex128 with its default float32."""
    raise_if_signal(refusal)
    try:
        if any(allowed._default for allowed in op.signature.types.values()) and any(map(is_python, values)):
            with suppress(errors.InvalidArgumentError):
                return _plan(op, key_of, values, attr_values, borrowed, by_default=True)
        raise refusal
    finally:
        del refusal  # This frame is in its traceback, and that cycle would keep the call's tensors alive.


def make_call(op: str, inputs: Sequence[Tensor | Sequence[Tensor]], attrs: Mapping[str, Any]) -> Call:
    """Return the call of an op on these inputs: a tensor, or a list of them, for each one in its signature.

    Attrs that are left out take their defaults. Those that the op infers, or does not have, are ignored.
    """
    definition = find_op(op)
    signature = definition.signature
    if len(inputs) != len(signature.inputs):
        raise errors.InvalidArgumentError(f"{op}: expected {len(signature.inputs)} inputs, not {len(inputs)}")
    for attr in signature.attrs:
        if attr.name[-1] == "_" and attr.name[:-1] in attrs:  # A graph says `lambda` where Python needs `lambda_`.
            attrs = {attr.name: attrs[attr.name[:-1]], **attrs}
        if attr.default is REQUIRED and attr.name not in attrs:
            raise errors.InvalidArgumentError(f"{op}: the attr {attr.name} is missing")
    return _make_call(definition, inputs, [attrs.get(attr.name) for attr in signature.attrs])


def _shared_call(op: Op, inputs: Sequence[Any], flat: Sequence[Tensor], attr_values: Sequence[Any]) -> Call:
    """Return the call, which is made once for all shapes."""
    try:
        lengths = [len(item) for item in inputs if type(item) is list]
        key = Call, *lengths, *[tensor.dtype for tensor in flat], freeze(attr_values)
    except (TypeError, ValueError) as error:
        raise_if_signal(error)
        return _make_call(op, inputs, attr_values)
    if (call := op._plans.get(key)) is None:
        remember(op._plans, key, call := _make_call(op, inputs, attr_values))
    return call


def _make_call(op: Op, inputs: Sequence[Any], attr_values: Sequence[Any]) -> Call:
    signature = op.signature
    try:
        attrs = {attr.name: normalize_attr(signature, attr, value) for attr, value in zip(signature.attrs, attr_values)}
        infer_attrs(signature, inputs, attrs)
        return Call(op, attrs)
    except errors.OpError as error:
        reraise(op.name, error)


def _key(
    op: Op, key_of: Callable[..., Hashable], values: Sequence[Any], inputs: Sequence[Any], attr_values: Sequence[Any]
) -> Hashable:
    """Key static inputs as the caller spelt them if possible, so that the next such call needs no conversion."""
    as_spelt = list(inputs)
    for position, argument in enumerate(op.signature.inputs):
        if argument.static:
            as_spelt[position] = values[position]
    for arguments in (as_spelt, inputs):
        try:
            return key_of(*arguments, *attr_values)
        except (TypeError, ValueError) as error:  # The second is from a shape of unknown rank.
            raise_if_signal(error)
            continue
    return None


def _flatten(inputs: list[Any]) -> list[Tensor]:
    if list not in map(type, inputs):
        return inputs
    return [tensor for item in inputs for tensor in (item if type(item) is list else (item,))]


def _detached(tensor: Tensor, borrowed: Sequence[Array]) -> Tensor:
    if type(tensor) is Tensor and tensor._data is not None:
        for array in borrowed:
            if np.may_share_memory(tensor._data, array):
                return _copy(tensor)
    return tensor


def _copy(tensor: Tensor) -> Tensor:
    return wrap(tensor._array.copy(), tensor._spec)
