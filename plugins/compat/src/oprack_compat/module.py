"""`Module`: an object that finds its variables."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import oprack
from oprack.pack import export
from oprack.pack.runtime import BaseVariable
from oprack.pack.tracking import AutoTrackable, attributes_of, items_of

_Method = TypeVar("_Method", bound=Callable[..., Any])


@export("Module")
class Module(AutoTrackable):
    """An object that finds the variables and modules among its attributes, and in the containers among them."""

    def __init__(self, name: str | None = None) -> None:
        if name is not None and not name.isidentifier():
            raise ValueError(f"a module's name must be an identifier, not {name!r}")
        self._name = name
        with oprack.name_scope(self.name) as scope:
            self._scope_name = scope

    @property
    def name(self) -> str:
        """The name that it was given, or else that of its class in snake case."""
        words = re.sub("(?<=[a-z0-9])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])", "_", type(self).__name__)
        return getattr(self, "_name", None) or words.lower()

    @property
    def name_scope(self) -> Any:
        """A context in which new variables are named after this module."""
        return oprack.name_scope(getattr(self, "_scope_name", None) or f"{self.name}/")

    @classmethod
    def with_name_scope(cls, method: _Method) -> _Method:
        """Decorate a method so that it runs in its module's `name_scope`."""

        @functools.wraps(method)
        def scoped(self: Module, *args: Any, **kwargs: Any) -> Any:
            with self.name_scope:
                return method(self, *args, **kwargs)

        return cast(_Method, scoped)

    @property
    def variables(self) -> tuple[Any, ...]:
        """Its own variables in order of attribute, and then those of its submodules. Each is listed once."""
        return tuple(item for item in _contents(self, {id(self)}) if isinstance(item, BaseVariable))

    @property
    def trainable_variables(self) -> tuple[Any, ...]:
        """Those of `variables` that are trainable."""
        return tuple(variable for variable in self.variables if variable.trainable)

    @property
    def non_trainable_variables(self) -> tuple[Any, ...]:
        """Those of `variables` that are not trainable."""
        return tuple(variable for variable in self.variables if not variable.trainable)

    @property
    def submodules(self) -> tuple[Module, ...]:
        """The modules under this one, at any depth."""
        return tuple(item for item in _contents(self, {id(self)}) if isinstance(item, Module))


def _contents(module: Module, seen: set[int]) -> Iterator[Any]:
    """Yield what a module holds, in order of attribute, and then what its modules hold."""
    attributes = attributes_of(module)
    own, pending = [], [attributes[name] for name in sorted(attributes, reverse=True)]
    while pending:
        if id(item := pending.pop()) not in seen:
            seen.add(id(item))
            own.append(item)
            if not isinstance(item, set | frozenset):  # It would give them in another order at each run.
                pending += [child for _, child in reversed(items_of(item))]
    yield from own
    for item in own:
        if isinstance(item, Module):
            yield from _contents(item, seen)
