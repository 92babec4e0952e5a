"""The stand-in's modules, and where each of their names comes from."""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.machinery import ModuleSpec
from operator import attrgetter
from types import ModuleType
from typing import Any, TypeVar

import oprack
from oprack.pack import provide, provided, provided_names
from oprack_tensorflow.aliases import ALIASES, OF_KERAS

_Value = TypeVar("_Value")
_KIND = "tensorflow_name"
KERAS_2 = "Keras 2 is out of scope, and `tensorflow.keras` is Keras 3"


def private(name: str) -> Callable[[_Value], _Value]:
    """Return a decorator that makes a value `tensorflow.<name>`, and no name of `oprack`."""
    return provide(_KIND, name)


class StandIn(ModuleType):
    """`tensorflow`, or one of its submodules. It finds each name when that is first asked for."""

    def __init__(self, name: str, file: str) -> None:
        super().__init__(name, "oprack, standing in for TensorFlow.")
        self.__spec__ = ModuleSpec(name, None, origin=file, is_package=True)
        self.__file__, self.__package__, self.__path__ = file, name, []

    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            return [child for child in dir(self) if not child.startswith("_") and hasattr(self, child)]
        whole = f"{self.__name__}.{name}"
        try:
            value = _resolve(whole.removeprefix("tensorflow."))
        except AttributeError as error:
            message = f"there is no {whole} in oprack, which stands in for TensorFlow here"
            raise AttributeError(f"{message} ({error})" if str(error) else message) from None
        if value is _NAMESPACE:
            value = sys.modules.get(whole) or StandIn(whole, str(self.__file__))
        setattr(self, name, value)
        return value

    def __dir__(self) -> list[str]:
        path = _in_version_2(self.__name__.removeprefix("tensorflow").removeprefix("."))
        prefix = f"{path}." if path else ""
        own = [name.removeprefix(prefix).partition(".")[0] for name in _own_names() if name.startswith(prefix)]
        with suppress(AttributeError):  # It may be a module of private names alone.
            own += dir(attrgetter(path)(oprack) if path else oprack)
        return sorted({*own, *vars(self)})


_NAMESPACE = object()


def _resolve(name: str) -> Any:
    name = _in_version_2(name)
    newer = name.removeprefix("compat.v1.")
    if not name:
        return _NAMESPACE
    for candidate in (name, newer):
        if candidate in OF_KERAS:
            return attrgetter(OF_KERAS[candidate])(oprack)
        if candidate in ALIASES:
            return attrgetter(ALIASES[candidate])(oprack)
        if candidate in _own_names():
            return provided(_KIND, candidate)
        if candidate in _own_namespaces():
            return _NAMESPACE
    if name == "python.keras":
        raise AttributeError(KERAS_2)
    if name.startswith(("python.", "__internal__.", "compiler.", "core.")):
        raise AttributeError("of TensorFlow's private names, it has those that Keras 3 and common packages use")
    if name.rpartition(".")[2].startswith("_") and not name.startswith("raw_ops."):
        raise AttributeError
    value = attrgetter(name)(oprack)
    is_ours = isinstance(value, ModuleType) and value.__name__.startswith("oprack")
    return _NAMESPACE if is_ours else value


def _in_version_2(name: str) -> str:
    """`compat.v2` is the whole API again, and `compat.v1` has a `compat` of its own."""
    while name.startswith(("compat.v2.", "compat.v1.compat.")) or name == "compat.v2":
        name = name[len("compat.v2.") :]
    return name


@cache
def _own_names() -> frozenset[str]:
    return frozenset([*provided_names(_KIND), *ALIASES, *OF_KERAS])


@cache
def _own_namespaces() -> frozenset[str]:
    return frozenset(name[:at] for name in _own_names() for at, letter in enumerate(name) if letter == ".")
