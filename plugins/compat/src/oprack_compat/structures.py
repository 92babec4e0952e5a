"""Python objects that hold tensors."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import oprack
from oprack import IndexedSlices, Tensor
from oprack.pack import export, runtime
from oprack.pack.runtime import BaseVariable, SymbolicTensor
from oprack_compat._naming import public


@public()
def is_tensor(x: Any) -> bool:
    return isinstance(x, Tensor | BaseVariable | IndexedSlices)


@public()
def executing_eagerly() -> bool:
    """Say whether ops run at once, as they do except while `function` traces."""
    return not isinstance(oprack.raw_ops.StopGradient(input=0), SymbolicTensor)


@public("experimental.dlpack")
def to_dlpack(tf_tensor: Tensor) -> Any:
    return oprack.convert_to_tensor(tf_tensor).__dlpack__()


@public("experimental.dlpack")
def from_dlpack(dlcapsule: Any) -> Tensor:
    return oprack.from_dlpack(dlcapsule)


@export("Module")
class Module:
    """An object that finds the variables and modules among its attributes, in nests too."""

    _deferred_restore: Callable[[], None] | None = None  # Set by a checkpoint that has values for later attributes.

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if self._deferred_restore:
            self._deferred_restore()

    def __init__(self, name: str | None = None) -> None:
        if name is not None and not name.isidentifier():
            raise ValueError(f"a module's name must be an identifier, not {name!r}")
        self._name = name

    @property
    def name(self) -> str:
        words = re.sub("(?<=[a-z0-9])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])", "_", type(self).__name__)
        return getattr(self, "_name", None) or words.lower()

    @property
    def variables(self) -> tuple[Any, ...]:
        return tuple(item for item in _contents(self, {id(self)}) if isinstance(item, BaseVariable))

    @property
    def trainable_variables(self) -> tuple[Any, ...]:
        return tuple(variable for variable in self.variables if variable.trainable)

    @property
    def non_trainable_variables(self) -> tuple[Any, ...]:
        return tuple(variable for variable in self.variables if not variable.trainable)

    @property
    def submodules(self) -> tuple["Module", ...]:
        return tuple(item for item in _contents(self, {id(self)}) if isinstance(item, Module))


def _contents(module: Module, seen: set[int]) -> Iterator[Any]:
    """Yield what a module holds, in order of attribute, and then what its modules hold."""
    own = {id(item): item for item in runtime.flatten(vars(module)) if id(item) not in seen}
    seen.update(own)
    yield from own.values()
    for item in own.values():
        if isinstance(item, Module):
            yield from _contents(item, seen)
