"""Generates an op's `raw_ops` function. A function written for one signature is three times as fast as a generic one.

For Sum it reads:

    def Sum(*, input=_required, axis=_required, keep_dims=_default, name=None, **_unknown):
        try:
            _plan = _plans[input._spec, _freeze(axis), None if keep_dims is _default else _freeze(keep_dims)]
        except _MISS as _miss:
            if _miss.__traceback__.tb_next: _raise_if_signal(_miss)
            _plan = None
        if _plan is None or _unknown:
            return _general((input, axis), (keep_dims,), _unknown)
        if _is_observed() is None or (_interceptor := _innermost()) is None:
            return _plan.run(input, axis)
        return _interceptor.intercept(_plan, _plan._with_statics((input, axis)))[0]

Only identifiers that the signature's grammar has accepted are written into it.
"""

from __future__ import annotations

import inspect
from collections import namedtuple
from collections.abc import Callable, Sequence
from typing import Any

from oprack._dispatch.call import Call
from oprack._dispatch.interceptors import innermost
from oprack._dispatch.keys import freeze
from oprack._dispatch.slow_path import dispatch
from oprack._process.signals import raise_if_signal
from oprack._registry.lookup import suggestion
from oprack._registry.op import Op
from oprack._registry.signature import REQUIRED, Signature
from oprack._values.tensor import Tensor


def function_of(op: Op) -> Callable[..., Any]:
    if op._function is None:
        op._function = _generate(op)
    return op._function


def _generate(op: Op) -> Callable[..., Any]:
    signature = op.signature
    defaults = {attr.name: attr.default for attr in signature.attrs if attr.default is not REQUIRED}
    names = signature.keywords
    group = _grouper(signature)

    def general(values: Sequence[Any], attr_values: Sequence[Any], unknown: dict[str, Any]) -> Any:
        for name in unknown:
            raise TypeError(f"{op.name}() has no argument {name!r}{suggestion(name, names)}")
        for name, value in zip(names, (*values, *attr_values)):
            if value is REQUIRED:
                raise TypeError(f"{op.name}() is missing the argument {name!r}")
        return group(*dispatch(op, key_of, values, attr_values))

    scope: dict[str, Any] = {
        "_plans": op._plans,
        "_freeze": freeze,
        "_is_observed": innermost._variable.get,
        "_innermost": innermost.get,
        "_general": general,
        "_MISS": (KeyError, AttributeError, TypeError, ValueError, RecursionError),
        "_raise_if_signal": raise_if_signal,
        "_required": REQUIRED,
        "_specs": _specs,
        "_group": group,
        **{f"_default_{name}": value for name, value in defaults.items()},
    }
    exec(compile(_source(signature), f"<raw_ops.{op.name}>", "exec"), scope)
    key_of, function = scope["_key"], scope["_function"]
    function.__name__ = function.__qualname__ = op.name
    function.__code__ = function.__code__.replace(co_name=op.name)
    function.__module__ = "oprack.raw_ops"
    function.__doc__ = _documentation(op)
    function.__signature__ = inspect.Signature(
        [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default)
            for name, default in (dict.fromkeys(names, inspect.Parameter.empty) | defaults | {"name": None}).items()
        ]
    )
    return function


def _source(signature: Signature) -> str:
    keys = [
        f"_freeze({a.name})" if a.static else f"_specs({a.name})" if a.is_list else f"{a.name}._spec"
        for a in signature.inputs
    ]
    parameters = [f"{a.name}=_required" for a in signature.inputs]
    for attr in signature.attrs:
        default = "_required" if attr.default is REQUIRED else f"_default_{attr.name}"
        parameters.append(f"{attr.name}={default}")
        shortcut = "" if attr.default is REQUIRED else f"None if {attr.name} is {default} else "
        keys.append(f"{shortcut}_freeze({attr.name})")

    def listed(items: Sequence[str]) -> str:
        return "".join(f"{item}, " for item in items)

    inputs = listed([a.name for a in signature.inputs])
    attrs = listed([attr.name for attr in signature.attrs])
    flat = listed([f"*{a.name}" if a.is_list else a.name for a in signature.inputs])
    tensors = f"_plan._with_statics(({flat}))" if any(a.static for a in signature.inputs) else f"({flat})"
    result = "{}[0]" if signature.has_one_output else "_group(_plan, {})"
    run = f"_plan.run({flat})"
    return f"""
def _key({inputs}{attrs}):
    return ({listed(keys)})

def _function(*, {listed(parameters)}name=None, **_unknown):
    try:
        _plan = _plans[({listed(keys)})]
    except _MISS as _miss:
        if _miss.__traceback__.tb_next: _raise_if_signal(_miss)
        _plan = None
    if _plan is None or _unknown:
        return _general(({inputs}), ({attrs}), _unknown)
    if _is_observed() is None or (_interceptor := _innermost()) is None:
        return {run if signature.has_one_output else result.format(run)}
    return {result.format(f"_interceptor.intercept(_plan, {tensors})")}
"""


def _grouper(signature: Signature) -> Callable[[Call, Sequence[Tensor]], Any]:
    """Return the function from flat outputs to a result: None, a tensor, a list, or a named tuple of those."""
    if signature.has_one_output:
        return lambda call, outputs: outputs[0]
    if len(signature.outputs) <= 1:
        return lambda call, outputs: list(outputs) if signature.outputs else None
    result: Any = namedtuple(signature._identifier, [output.name for output in signature.outputs])  # type: ignore[misc]
    return lambda call, outputs: result._make(map(list(outputs).__getitem__, call.output_places))


def _specs(tensors: Any) -> tuple[Any, ...]:
    if type(tensors) is not list and type(tensors) is not tuple:
        raise TypeError
    return tuple([tensor._spec for tensor in tensors])


def _documentation(op: Op) -> str:
    types = "".join(f"\n{name}: {allowed}" for name, allowed in op.signature.types.items())
    return f"{op.doc}\n\n{op.signature.text}\n{types}\n\nFrom the pack '{op.provider}'.".lstrip()
