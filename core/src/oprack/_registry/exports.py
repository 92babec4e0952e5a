"""Things other than ops that packs provide: public names, commands, filesystems and any other kind."""

from __future__ import annotations

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, TypeVar

from oprack._registry.catalogue import home_of, homes
from oprack._registry.lookup import NotInstalledError, find
from oprack._registry.overloads import with_overloads
from oprack._registry.registry import registry

Value = TypeVar("Value")

# The core's own names in namespaces that packs add to, with their modules.
_OF_CORE = {f"debugging.{verb}_log_device_placement": "oprack._dispatch.devices" for verb in ("get", "set")}
_OF_CORE |= {
    "UnconnectedGradients": "oprack._autodiff.sources",
    "autodiff.ForwardAccumulator": "oprack._autodiff.forward",
    "autodiff.GradientTape": "oprack._autodiff.tape",
    "grad_pass_through": "oprack._autodiff.wrappers",
    "no_gradient": "oprack._autodiff.custom",
    "recompute_grad": "oprack._autodiff.wrappers",
}


def provide(kind: str, name: str) -> Callable[[Value], Value]:
    """Return a decorator that offers a value to other packs, which get it from `provided`."""

    def register(value: Value) -> Value:
        registry.add(kind, name, value)
        return value

    return register


def provided(kind: str, name: str) -> Any:
    """Return what a pack provides, loading its module. Raises `NotFoundError`, naming the pack if it is known."""
    return find(kind, name)


def provided_names(kind: str) -> list[str]:
    """List the names of one kind, loading nothing."""
    return registry.names(kind)


def export(name: str) -> Callable[[Value], Value]:
    """Return a decorator that makes a value public as `oprack.<name>`. Dots make namespaces."""
    return provide("name", name)


def children(prefix: str) -> list[str]:
    """List the exported names and namespaces directly under a prefix such as "" or "io."."""
    return sorted({name.removeprefix(prefix).partition(".")[0] for name in _names_under(prefix)})


def _names_under(prefix: str) -> list[str]:
    return [*registry.names_under("name", prefix), *(name for name in _OF_CORE if name.startswith(prefix))]


def resolve(name: str) -> Any:
    """Return the exported value or the namespace with this dotted name.

    Failing that, ask the nearest `provide("fallback", prefix)`: a function of the name that answers for the prefix and
    all below it, with a value or with an `AttributeError` that gives advice.
    """
    if name.rpartition(".")[2].startswith("_"):
        raise AttributeError(f"oprack has no name {name!r}")
    if name in _OF_CORE:
        return getattr(import_module(_OF_CORE[name]), name.rpartition(".")[2])
    if not registry.providers("name", name):
        if _names_under(name + ".") or registry.names_under("fallback", name + "."):
            return Namespace(f"oprack.{name}")
        if above := [prefix for prefix in registry.names("fallback") if f"{name}.".startswith(prefix + ".")]:
            return find("fallback", above[-1])(name)
        if name not in homes("name") and home_of("name", name):  # Only the whole name tells which pack is missing.
            return Namespace(f"oprack.{name}")
    return with_overloads(name, find("name", name))


class Namespace(ModuleType):
    """A part of `oprack`, such as `oprack.io`, that any pack may add to."""

    __path__ = ()  # type: ignore[assignment]  # A package, so that `import` asks for its parts.

    def __getattr__(self, name: str) -> Any:
        value = resolve(f"{self.__name__}.{name}".removeprefix("oprack."))
        setattr(self, name, value)
        return value

    def __dir__(self) -> list[str]:
        return children(self.__name__.removeprefix("oprack.") + ".")


class NamespaceImporter:
    """Serves `import oprack.compat.v1` and `from oprack.io import gfile`. Python asks it after its own finders."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        parent, _, child = name.rpartition(".")
        if not name.startswith("oprack.") or child.startswith("_") or parent not in sys.modules:
            return None
        try:
            value = getattr(sys.modules[parent], child)
        except AttributeError as advice:
            is_known = parent == "oprack.raw_ops" or home_of("name", name.removeprefix("oprack."))
            if isinstance(advice, NotInstalledError) and not is_known:
                return None
            if parent in ("oprack", "oprack.raw_ops") or isinstance(sys.modules[parent], Namespace):
                raise ModuleNotFoundError(str(advice)) from None
            return None
        return ModuleSpec(name, self, loader_state=value) if isinstance(value, ModuleType) else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        sys.modules[module.__name__] = module.__spec__.loader_state


sys.meta_path.append(NamespaceImporter())
