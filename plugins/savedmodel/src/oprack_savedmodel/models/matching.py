"""Matches a caller's arguments with those that a saved function was traced for."""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from oprack import Tensor, TensorSpec, TypeSpec, errors
from oprack.pack import structure
from oprack.pack.process import cached_property
from oprack_savedmodel.formats.schema import Message
from oprack_savedmodel.formats.structures import Ragged, Sparse, decode_structure, keyword_of, parts_of, specs_of
from oprack_savedmodel.models.arguments import ArgumentError, as_input, describe

_Parameter = inspect.Parameter
_ANY = inspect.signature(lambda *args, **kwargs: None)


def python_signature(saved: Message) -> inspect.Signature:
    """Return the parameters that a FunctionSpec describes."""
    try:
        spec = decode_structure(saved.fullargspec)
        names, defaults = list(spec.args)[saved.is_method :], spec.defaults or ()
        values = dict(zip(reversed(names), reversed(defaults))) | (spec.kwonlydefaults or {})
        kinds: list[tuple[str, Any]] = [(name, _Parameter.POSITIONAL_OR_KEYWORD) for name in names]
        kinds += [(spec.varargs, _Parameter.VAR_POSITIONAL)]
        kinds += [(name, _Parameter.KEYWORD_ONLY) for name in spec.kwonlyargs or ()]
        kinds += [(spec.varkw, _Parameter.VAR_KEYWORD)]
        return inspect.Signature(
            [_Parameter(name, kind, default=values.get(name, _Parameter.empty)) for name, kind in kinds if name]
        )
    except (AttributeError, TypeError, ValueError):  # It was not saved, or has names that Python would refuse.
        return _ANY


class Pattern:
    """The arguments of one trace: `args` and `kwargs`, with specs in place of tensors."""

    def __init__(self, name: str, signature: inspect.Signature, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        self._name, self._args, self._kwargs = name, args, kwargs
        self._sanitised = {keyword_of(key): key for key in kwargs}
        try:
            signature.bind_partial(*args, **kwargs)
            self._signature = signature
        except TypeError:
            self._signature = _ANY

    @cached_property
    def _places(self) -> dict[Any, Any]:
        """Each argument by its place, in the order in which the graph takes their tensors."""
        ordered = {key: self._kwargs[key] for key in sorted(self._kwargs)}
        return self._placed(self._args, ordered)

    def _placed(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[Any, Any]:
        """The place of an argument is its parameter's name, or for one of `*args`, its position."""
        names = [p.name for p in self._signature.parameters.values() if p.kind <= p.POSITIONAL_OR_KEYWORD]
        placed: dict[Any, Any] = {names[at] if at < len(names) else at: value for at, value in enumerate(args)}
        for given, value in kwargs.items():
            key = given if given in self._kwargs or given in names else self._sanitised.get(keyword_of(given), given)
            if key in placed:
                raise ArgumentError(f"got {key!r} twice")
            placed[key] = value
        return placed

    def match(self, args: Sequence[Any], kwargs: Mapping[str, Any], exact: bool, is_bound: bool = False) -> list[Any]:
        """Return the flat tensors, or say how the arguments differ.

        Unless `exact`, values are converted to the trace's types. If `is_bound`, as a concrete function is, those that
        were no tensors may be left out.
        """
        given, tensors = self._placed(args, kwargs), []
        for place, pattern in self._places.items():
            default = self._default(place)
            if place in given:
                tensors += _match(pattern, given.pop(place), str(place), exact)
            elif is_bound and not specs_of(pattern):
                continue
            elif default is _Parameter.empty:
                raise ArgumentError(f"the argument {place!r} is missing")
            else:
                tensors += _match(pattern, default, str(place), exact)
        for place, value in given.items():
            if (default := self._default(place)) is _Parameter.empty:
                raise ArgumentError(f"there is no argument {place!r}")
            _match(default, value, place, exact)  # Old files leave out the arguments that kept their defaults.
        return tensors

    def _default(self, place: Any) -> Any:
        parameter = self._signature.parameters.get(place)
        return _Parameter.empty if parameter is None else parameter.default

    def __str__(self) -> str:
        described = {place: structure.map_structure(describe, value) for place, value in self._places.items()}
        parts = [f"{place}={value}" if isinstance(place, str) else str(value) for place, value in described.items()]
        return f"({', '.join(parts)})".replace("'", "")


def _match(pattern: Any, value: Any, name: str, exact: bool) -> list[Any]:
    """Return the tensors that `value` has where `pattern` has specs, or say how the two differ."""
    if isinstance(pattern, TensorSpec):
        return [_match_tensor(pattern, value, name, exact)]
    if isinstance(pattern, TypeSpec):
        return _match_composite(pattern, value, name, exact)
    if isinstance(pattern, Sparse | Ragged) and all(hasattr(value, field) for field in pattern._fields):
        value = [getattr(value, field) for field in pattern._fields]
    if isinstance(pattern, dict):
        if not isinstance(value, Mapping) or value.keys() != pattern.keys():
            raise ArgumentError(f"{name} must be a dict with the keys {sorted(pattern)}")
        pairs = [(key, pattern[key], value[key]) for key in structure.sorted_keys(pattern)]
    elif isinstance(pattern, list | tuple):
        if not isinstance(value, list | tuple) or len(value) != len(pattern):
            raise ArgumentError(f"{name} must be a list or a tuple of {len(pattern)}")
        fields = getattr(pattern, "_fields", ())
        if fields and set(fields) == set(getattr(value, "_fields", ())):  # Its class may order them otherwise.
            value = [getattr(value, field) for field in fields]
        pairs = [(at, *pair) for at, pair in enumerate(zip(pattern, value))]
    elif isinstance(value, Tensor | TypeSpec) or structure.is_composite(value) or not _is_equal(value, pattern):
        raise ArgumentError(f"{name} must be {pattern!r}")
    else:
        return []
    return [tensor for key, inner, item in pairs for tensor in _match(inner, item, f"{name}[{key!r}]", exact)]


def _match_composite(spec: TypeSpec, value: Any, name: str, exact: bool) -> list[Any]:
    if isinstance(value, TypeSpec) or structure.is_composite(value) or not (parts := parts_of(spec)):
        if not spec.is_compatible_with(value):
            raise ArgumentError(f"{name} must be {spec}, not {describe(value)}")
        return list(value.component_specs if isinstance(value, TypeSpec) else spec.to_components(value))
    return _match(parts, value, name, exact)


def _match_tensor(spec: TensorSpec, value: Any, name: str, exact: bool) -> Any:
    is_composite = structure.is_composite(value) or (isinstance(value, TypeSpec) and not isinstance(value, TensorSpec))
    if value is None or is_composite or (exact and not hasattr(value, "dtype")):
        raise ArgumentError(f"{name} must be a tensor")
    try:
        tensor = value if isinstance(value, TensorSpec) else as_input(value, None if exact else spec.dtype, name)
    except errors.InvalidArgumentError as error:
        raise ArgumentError(error.message) from None
    if not spec.is_compatible_with(tensor):
        raise ArgumentError(f"{name} must be {describe(spec)}, not {describe(tensor)}")
    return tensor


def _is_equal(value: object, pattern: object) -> bool:
    return np.array_equal(np.asarray(value, object), np.asarray(pattern, object))  # NumPy 2.1 cannot compare text to 1.
