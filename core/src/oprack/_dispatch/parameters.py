"""Checks, kernels and gradients receive the parameters that they name. This matches the names to values."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from oprack import errors
from oprack._process.signals import raise_if_signal

_Parameter = inspect.Parameter


class Slot(NamedTuple):
    """A value that differs from call to call: one tensor of a flat list, or a run of them."""

    where: int | slice


class _Parameters(NamedTuple):
    function: Callable[..., Any]  # Takes everything by position.
    unnamed: int | None  # How many are positional-only; None if any number are taken.
    named: tuple[tuple[str, Any], ...]  # With their defaults.


def bind_parameters(
    function: Callable[..., Any], inputs: Sequence[Any], values: Mapping[str, Any], skip: int = 0
) -> tuple[Callable[..., Any], list[Any]]:
    """Return a function and its arguments, apart from the first `skip`.

    Positional-only parameters take `inputs` in order, the rest take `values` by name or keep their defaults.
    """
    function, unnamed, named = _parameters_of(function, skip)
    arguments = list(inputs[:unnamed])
    for name, default in named:
        value = values.get(name, default)
        if value is _Parameter.empty:
            raise errors.InternalError(
                f"{getattr(function, '__name__', function)} has a parameter `{name}`, "
                f"but the call offers only {', '.join(values)}"
            )
        arguments.append(value)
    return function, arguments


@lru_cache(maxsize=8192)
def _parameters_of(function: Callable[..., Any], skip: int) -> _Parameters:
    try:
        parameters = None if isinstance(function, np.ufunc) else list(inspect.signature(function).parameters.values())
    except ValueError as error:
        raise_if_signal(error)
        parameters = None
    if parameters is None:
        return _Parameters(function, None, ())
    takes_all = any(p.kind is _Parameter.VAR_POSITIONAL for p in parameters)
    if takes_all:
        parameters, skip = [p for p in parameters if p.kind is _Parameter.KEYWORD_ONLY], 0
    fixed = function.keywords if isinstance(function, partial) else {}
    parameters = [p for p in parameters[skip:] if p.kind is not _Parameter.VAR_KEYWORD and p.name not in fixed]
    named = [p for p in parameters if p.kind is not _Parameter.POSITIONAL_ONLY]
    keywords = [p.name for p in named if p.kind is _Parameter.KEYWORD_ONLY]

    def by_position(*arguments: Any) -> Any:
        return function(*arguments[: -len(keywords)], **dict(zip(keywords, arguments[-len(keywords) :])))

    unnamed = None if takes_all else len(parameters) - len(named)
    return _Parameters(by_position if keywords else function, unnamed, tuple((p.name, p.default) for p in named))


def slots_of(arguments: Sequence[Any]) -> list[tuple[int, int | slice]]:
    """Return the position and the source of each argument that is a `Slot`."""
    return [(position, value.where) for position, value in enumerate(arguments) if type(value) is Slot]
