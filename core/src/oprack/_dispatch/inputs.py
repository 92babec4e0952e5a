"""Turns a call's arguments into tensors, and infers the attrs that they imply."""

from __future__ import annotations

import reprlib
from collections.abc import Container, Iterator, Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from oprack import _ops, errors
from oprack._registry.signature import Argument, Signature
from oprack._values import dtypes
from oprack._values.convert import ArgumentTypeError, convert, first_operand, is_python, like
from oprack._values.dtypes import DType, TypeSet
from oprack._values.foreign import conversions_of
from oprack._values.operand import Operand
from oprack._values.tensor import Array, Tensor

# What Python numbers become, in this order, when their usual type is not allowed.
_FALLBACKS = (dtypes.int64, dtypes.float32, dtypes.float64, dtypes.complex64)

# Of the values that share a type attr, the first in this order decides it. Tensors come before all of them.
_HAS_TENSORS, _ARRAY, _NUMPY_SCALAR, _PYTHON = range(4)
_RANKS: dict[type, int] = {np.ndarray: _ARRAY, int: _PYTHON, float: _PYTHON}


def convert_inputs(
    signature: Signature,
    values: Sequence[Any],
    attrs: dict[str, Any],
    borrowed: list[Array] | None,
    by_default: bool = False,
) -> list[Tensor | list[Tensor]]:
    """Return a tensor or a list of them for each input. `attrs` has the type attrs that the caller gave.

    If there is a `borrowed` list, tensors may share memory with arrays, and those arrays are added to it.
    With `by_default`, Python numbers take the default of their type attr even if it allows their usual type.
    """
    converted = list(values)
    types = dict(attrs)
    dtype: DType | None
    waiting = []  # For each value that is not a tensor: its rank, its argument, and where it lies.
    try:
        for position, argument in enumerate(signature.inputs):
            if argument.is_list:
                converted[position] = _items(values[position])
            items = converted[position] if argument.is_list else converted
            for at in range(len(items)) if argument.is_list else (position,):
                item = items[at]
                if isinstance(item, Operand):
                    items[at] = item = item.as_tensor()
                    if argument.shares_type:
                        types.setdefault(argument.type, item.dtype)  # type: ignore[arg-type]
                else:
                    waiting.append((_rank(item), argument, items, at))
        waiting.sort(key=itemgetter(0))
        by_arrays = set()
        for rank, argument, items, at in waiting:
            item, name = items[at], argument.type
            if not isinstance(name, str):
                dtype = name
            elif not argument.shares_type:
                dtype = types[name][at] if len(types.get(name, ())) == len(items) else None
            elif rank == _PYTHON and name not in types:
                sharing = [items[at] for _, other, items, at in waiting if other.shares_type and other.type == name]
                dtype = _type_for_python(sharing, signature.allowed(name), by_default)
            else:  # An array keeps its dtype beside another array, so that a mismatch is reported.
                dtype = None if rank == _ARRAY and name in by_arrays else types.get(name)
            may_borrow = borrowed is not None and rank == _ARRAY and not argument.static
            items[at] = tensor = like(item, dtype) if dtype and rank == _PYTHON else convert(item, dtype, may_borrow)
            if rank == _HAS_TENSORS and argument.static and tensor.dtype.is_floating and is_python(item):
                items[at] = tensor = _as_sizes(tensor, signature.allowed(name) if isinstance(name, str) else [name])
            if borrowed is not None and may_borrow:
                borrowed.append(tensor._array)
            if argument.shares_type and name not in types:
                types[name] = tensor.dtype  # type: ignore[index]
                if rank == _ARRAY:
                    by_arrays.add(name)
    except errors.InvalidArgumentError as error:
        raise type(error)(f"{argument.name}: {error}") from None
    return converted


def _as_sizes(listed: Tensor, allowed: Container[DType]) -> Tensor:
    """A shape may be written as a list of float tensors, which then lose their fractions."""
    return _ops.cast(listed, dtypes.int32) if dtypes.int32 in allowed and listed.dtype not in allowed else listed


def _rank(value: Any) -> int:
    if rank := _RANKS.get(type(value)):
        return rank
    if conversions_of(type(value)):
        return _HAS_TENSORS
    if is_python(value):
        return _PYTHON if first_operand(value) is None else _HAS_TENSORS
    return _NUMPY_SCALAR if isinstance(value, np.generic) else _ARRAY


def _items(value: Any) -> list[Any]:
    if isinstance(value, (list, tuple)) or (isinstance(value, (np.ndarray, Operand)) and value.ndim):
        return list(value)
    raise ArgumentTypeError(f"expected a list of tensors, not {reprlib.repr(value)}")


def _type_for_python(values: Sequence[Any], allowed: TypeSet, by_default: bool) -> DType:
    """Choose the first type that is allowed and holds them all: their usual type, the default, or a fallback."""
    usual = [tensor.dtype for tensor in map(convert, values) if tensor._spec.size]
    if dtypes.bool_ in usual:  # Only a tensor makes a number of a bool, so `axis=True` is refused.
        return dtypes.bool_
    default = [allowed._default] if allowed._default else []
    if not usual:  # Empty lists fit any type, and are usually float32.
        order = [*default, dtypes.float32] if by_default or allowed._insists else [dtypes.float32, *default]
        return next((dtype for dtype in (*order, *allowed) if dtype in allowed), dtypes.float32)
    for dtype in (*(default if by_default or allowed._insists else ()), *usual, *default, *_FALLBACKS):
        if dtype in allowed and (all(other is dtype for other in usual) or _all_fit(values, dtype)):
            return dtype
    return usual[0]


def _all_fit(values: Sequence[Any], dtype: DType) -> bool:
    try:
        for value in values:
            convert(value, dtype)
    except errors.InvalidArgumentError:
        return False
    return True


def infer_attrs(signature: Signature, inputs: Sequence[Any], attrs: dict[str, Any]) -> None:
    """Add the types and lengths that the inputs imply to `attrs`, and see that they agree."""
    decided_by: dict[str, str] = {}
    for argument, value in zip(signature.inputs, inputs):
        tensors = value if argument.is_list else (value,)
        if isinstance(argument.type, DType):
            for tensor in tensors:
                if tensor.dtype is not argument.type:
                    raise ArgumentTypeError(f"{argument.name} must be {argument.type}, not {tensor.dtype}")
        else:
            allowed = signature.allowed(argument.type)
            for tensor in tensors:
                if tensor.dtype not in allowed:
                    raise ArgumentTypeError(f"{argument.name} cannot be {tensor.dtype}; it may be {allowed}")
        for name, implied in _implied(argument, tensors):
            source = decided_by.setdefault(name, name if name in attrs else argument.name)
            if attrs.setdefault(name, implied) != implied:
                raise ArgumentTypeError(
                    f"{argument.name} has {name}={implied}, but {source} has {name}={attrs[name]}; they must agree"
                )
    for argument in signature.inputs:
        if isinstance(argument.type, str) and argument.type not in attrs:
            attrs[argument.type] = signature.allowed(argument.type)._default
            if attrs[argument.type] is None:
                raise errors.InvalidArgumentError(f"{argument.name} needs at least one tensor")


def _implied(argument: Argument, tensors: Sequence[Tensor]) -> Iterator[tuple[str, Any]]:
    if argument.count_attr:
        yield argument.count_attr, len(tensors)
    if isinstance(argument.type, str):
        if argument.is_list and not argument.count_attr:
            yield argument.type, tuple([tensor.dtype for tensor in tensors])
        else:
            yield from ((argument.type, tensor.dtype) for tensor in tensors)
