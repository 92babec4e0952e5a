"""Every op, as a function that takes keywords. The first use of one loads the module that defines it."""

import typing as _typing

from oprack._process.signals import defer_signals as _defer_signals
from oprack._registry.registry import registry as _registry

__path__: list[str] = []  # So `from oprack.raw_ops import Relu` asks `NamespaceImporter`, which says what to install.


def __getattr__(name: str) -> _typing.Any:
    if name == "__all__":
        return __dir__()
    if name.startswith("__"):
        raise AttributeError(f"module 'oprack.raw_ops' has no attribute {name!r}")
    return _defer_signals(_load, name)


def _load(name: str) -> _typing.Any:
    from oprack._dispatch.wrapper import function_of
    from oprack._registry.lookup import find_op

    # `Addons>Resampler` is also `AddonsResampler`, unless another op has that name.
    if not _registry.providers("op", name):
        spelt = [other for other in _registry.names("op") if ">" in other and other.replace(">", "") == name]
        if len(spelt) == 1:
            return __getattr__(spelt[0])
    function = globals()[name] = function_of(find_op(name))
    return function


def __dir__() -> list[str]:
    return [name for name in _registry.names("op") if not name.startswith("_")]


def _forget_replaced(kind: str, name: str) -> None:
    if kind == "op":
        globals().pop(name, None)


_registry.listeners.append(_forget_replaced)
