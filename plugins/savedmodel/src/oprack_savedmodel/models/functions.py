"""TensorFlow 2's saved functions, which are called as their Python originals were."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from oprack import Tensor, errors
from oprack.pack.runtime import flatten, map_leaves
from oprack_graph.frontend.spec import TensorSpec
from oprack_graph.ir import GraphFunction
from oprack_savedmodel.formats.schema import Message
from oprack_savedmodel.formats.structures import Ragged, Sparse, decode_structure
from oprack_savedmodel.models.arguments import ArgumentError, as_input
from oprack_savedmodel.models.signature import Signature, describe
from oprack_savedmodel.translation.access import FileAccess

_Parameter = inspect.Parameter


class Trace(Signature):
    """One graph of a function. `keywords` name its flat inputs."""

    def __init__(
        self,
        name: str,
        saved: Message,
        translate: Callable[[], GraphFunction],
        access: FileAccess,
        keywords: Sequence[str] = (),
        defaults: Mapping[str, Any] | None = None,
    ) -> None:
        arguments = decode_structure(saved.canonicalized_input_signature)
        if not (isinstance(arguments, tuple) and len(arguments) == 2 and isinstance(arguments[1], dict)):
            raise errors.DataLossError(f"the function {name} has no record of its arguments")
        specs = [leaf for leaf in flatten(arguments) if isinstance(leaf, TensorSpec)]
        names = keywords or [spec.name or "" for spec in specs]
        if len({*names} - {""}) != len(specs):
            names = [f"args_{at}" for at in range(len(specs))]
        outputs = decode_structure(saved.output_signature)
        super().__init__(name, dict(zip(names, specs)), outputs, translate, access, defaults)
        self.structured_input_signature = arguments


class RestoredFunction:
    """Runs the saved trace that fits its arguments. It cannot be traced again."""

    def __init__(self, name: str, spec: Message, traces: Callable[[], list[Trace]]) -> None:
        self.__name__ = name
        self._spec = spec
        self._load_traces = traces

    @cached_property
    def concrete_functions(self) -> list[Trace]:
        return self._load_traces()

    @property
    def input_signature(self) -> Any:
        return decode_structure(self._spec.input_signature)

    @cached_property
    def __signature__(self) -> inspect.Signature:
        try:
            return _python_signature(decode_structure(self._spec.fullargspec), self._spec.is_method)
        except (AttributeError, TypeError, ValueError):  # It was not saved, or has names that Python would refuse.
            return inspect.signature(lambda *args, **kwargs: None)

    @cached_property
    def _patterns(self) -> list[Any]:
        signatures = [trace.structured_input_signature for trace in self.concrete_functions]
        return [self._by_name(args, kwargs) for args, kwargs in signatures]

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        trace, tensors = self._choose(args, kwargs)
        return trace._run(trace.graph_function, tensors)

    def get_concrete_function(self, /, *args: Any, **kwargs: Any) -> Trace:
        """Return the trace for these tensors or specs."""
        if not args and not kwargs and len(self.concrete_functions) == 1:
            return self.concrete_functions[0]
        return self._choose(args, kwargs)[0]

    def _by_name(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        try:
            bound = self.__signature__.bind(*args, **kwargs)
        except TypeError as error:
            raise ArgumentError(f"{self.__name__}{self.__signature__}: {error}") from None
        bound.apply_defaults()
        return bound.arguments

    def _choose(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[Trace, list[Tensor]]:
        given = self._by_name(args, kwargs)
        # A trace that takes the arguments as they are goes before one that has to convert them.
        for exact in (True, False)[len(self._patterns) == 1 :]:
            reasons = []
            for trace, pattern in zip(self.concrete_functions, self._patterns):
                try:
                    matched = {key: _match(pattern[key], given[key], key, exact) for key in pattern}
                except ArgumentError as error:
                    reasons.append(f"\n  {_outline(pattern)}: {error.message}")
                else:
                    return trace, self._flatten(trace, matched)
        raise ArgumentError(
            f"{self.__name__} was not saved for these arguments. It takes:{''.join(reasons) or ' none'}"
        )

    def _flatten(self, trace: Trace, matched: Mapping[str, list[Tensor]]) -> list[Tensor]:
        """Order the tensors as the trace takes them: those of positional arguments, then the rest by keyword."""
        _, kwargs = trace.structured_input_signature
        positional, keyword = [], {}
        for name, parameter in self.__signature__.parameters.items():
            if parameter.kind is _Parameter.VAR_KEYWORD:
                remaining = iter(matched[name])
                for key in sorted(kwargs.keys() - self.__signature__.parameters.keys()):
                    keyword[key] = [next(remaining) for leaf in flatten(kwargs[key]) if isinstance(leaf, TensorSpec)]
            elif name in kwargs:
                keyword[name] = matched[name]
            else:
                positional += matched[name]
        return positional + [tensor for key in sorted(keyword) for tensor in keyword[key]]

    def __repr__(self) -> str:
        return f"<saved function {self.__name__}{self.__signature__}>"


def _python_signature(spec: Any, is_method: bool) -> inspect.Signature:
    names, defaults = list(spec.args)[is_method:], spec.defaults or ()
    values = dict(zip(reversed(names), reversed(defaults))) | (spec.kwonlydefaults or {})
    kinds: list[tuple[str, Any]] = [(name, _Parameter.POSITIONAL_OR_KEYWORD) for name in names]
    kinds += [(spec.varargs, _Parameter.VAR_POSITIONAL)]
    kinds += [(name, _Parameter.KEYWORD_ONLY) for name in spec.kwonlyargs or ()]
    kinds += [(spec.varkw, _Parameter.VAR_KEYWORD)]
    parameters = [_Parameter(name, kind, default=values.get(name, _Parameter.empty)) for name, kind in kinds if name]
    return inspect.Signature(parameters)


def _match(pattern: Any, value: Any, name: str, exact: bool) -> list[Any]:
    """Return the tensors that `value` has where `pattern` has specs, or say how the two differ."""
    if isinstance(pattern, TensorSpec):
        return [_match_tensor(pattern, value, name, exact)]
    if isinstance(pattern, Sparse | Ragged) and all(hasattr(value, field) for field in pattern._fields):
        value = [getattr(value, field) for field in pattern._fields]
    if isinstance(pattern, dict):
        if not isinstance(value, Mapping) or value.keys() != pattern.keys():
            raise ArgumentError(f"{name} must be a dict with the keys {sorted(pattern)}")
        pairs = [(key, pattern[key], value[key]) for key in sorted(pattern)]
    elif isinstance(pattern, list | tuple):
        if not isinstance(value, list | tuple) or len(value) != len(pattern):
            raise ArgumentError(f"{name} must be a list or a tuple of {len(pattern)}")
        pairs = [(at, *pair) for at, pair in enumerate(zip(pattern, value))]
    elif isinstance(value, Tensor | TensorSpec) or not np.array_equal(value, pattern):
        raise ArgumentError(f"{name} must be {pattern!r}")
    else:
        return []
    return [tensor for key, inner, item in pairs for tensor in _match(inner, item, f"{name}[{key!r}]", exact)]


def _match_tensor(spec: TensorSpec, value: Any, name: str, exact: bool) -> Any:
    if value is None or (exact and not hasattr(value, "dtype")):
        raise ArgumentError(f"{name} must be a tensor")
    tensor = value if isinstance(value, TensorSpec) else as_input(value, None if exact else spec.dtype, name)
    if not spec.is_compatible_with(tensor):
        raise ArgumentError(f"{name} must be {describe(spec)}, not {describe(tensor)}")
    return tensor


def _outline(pattern: Mapping[str, Any]) -> str:
    parts = [f"{key}={map_leaves(describe, value)}".replace("'", "") for key, value in pattern.items()]
    return f"({', '.join(parts)})"
