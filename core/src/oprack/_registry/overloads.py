"""Sends a call of an API function to another implementation if an argument is, say, a ragged tensor.

The indexes say which names have overloads, so only those are wrapped, and no overload loads before it is called.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import update_wrapper
from typing import Any, TypeVar

from oprack._registry.lookup import find
from oprack._registry.registry import registry
from oprack._values.overloader import OVERLOADERS

_Function = TypeVar("_Function", bound=Callable[..., Any])

_wrappers: dict[Callable[..., Any], Callable[..., Any]] = {}  # So that a function's names stay one object.


def overload(type_name: str, *names: str) -> Callable[[_Function], _Function]:
    """Return a decorator for what exported functions do if an argument, or an item of a list, has a certain type.

    The type is an `Overloader`, and `names` has every name of each function. The overload is called with the ordinary
    function and then the caller's arguments. It may return `NotImplemented`, to leave the call to the next.
    """

    def register(function: _Function) -> _Function:
        for name in names:
            registry.add(f"overload of {type_name}", name, function)
        registry.add("overloader", type_name, None)
        return function

    return register


def with_overloads(name: str, function: Any) -> Any:
    """Return what stands for an exported value in its namespace: itself, unless a pack overloads that name."""
    if not any(registry.providers(f"overload of {kind}", name) for kind in registry.names("overloader")):
        return function
    if function in _wrappers.values():
        return function
    if function not in _wrappers:
        _wrappers[function] = _wrap(name, function)
    return _wrappers[function]


def _wrap(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def dispatch(*args: Any, **kwargs: Any) -> Any:
        if OVERLOADERS:  # Empty, until a program uses such a type.
            for kind in _overloaders((*args, *kwargs.values()) if kwargs else args):
                if registry.providers(f"overload of {kind}", name):
                    result = find(f"overload of {kind}", name)(function, *args, **kwargs)
                    if result is not NotImplemented:
                        return result
        return function(*args, **kwargs)

    update_wrapper(dispatch, function)
    # Pickle finds a function by its module and name, and must find this one.
    dispatch.__module__, _, dispatch.__qualname__ = f"oprack.{name}".rpartition(".")
    return dispatch


def _overloaders(arguments: Iterable[Any]) -> list[str]:
    found: list[str] = []
    for argument in arguments:
        kind = type(argument)
        if kind in OVERLOADERS:
            found.append(OVERLOADERS[kind])
        elif isinstance(argument, (list, tuple)) and not OVERLOADERS.keys().isdisjoint(map(type, argument)):
            found += [OVERLOADERS[type(item)] for item in argument if type(item) in OVERLOADERS]
    return [*dict.fromkeys(found)] if found else found
