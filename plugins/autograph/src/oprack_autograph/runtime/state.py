"""The variables, attributes and items that a statement assigns, which staging must save, restore and merge."""

from __future__ import annotations

from collections.abc import Callable, Mapping, MutableMapping, Sequence
from contextlib import suppress
from functools import partial
from numbers import Number
from types import CellType, FunctionType
from typing import Any

from oprack import Tensor
from oprack.pack import structure
from oprack.pack.process import cached_property
from oprack_autograph.syntax.build import FLAG_PREFIX, RESULT


class Unset:
    """What a variable holds after a staged statement that could not give it a value. Reading it raises the reason."""

    def __init__(self, error: Exception) -> None:
        self.error = error


UNBOUND = Unset(NameError())  # What is found where there is no variable, attribute or item at all.


def read(value: Any) -> Any:
    if type(value) is Unset:
        raise value.error.with_traceback(None)
    return value


class Slot:
    """A place for a value. By itself, it is one that the runtime keeps."""

    is_local = False  # If so, only converted code reads it, so it may hold an `Unset`.

    def __init__(self, label: str, value: Any = UNBOUND) -> None:
        self.label = label
        self._value = value

    def get(self) -> Any:
        return self._value

    def set(self, value: Any) -> None:
        self._value = value


class _Variable(Slot):
    def __init__(self, name: str, cell: CellType, is_local: bool) -> None:
        self.label = "the return value" if name == RESULT else name
        self.is_local = is_local
        self._cell = cell

    def get(self) -> Any:
        try:
            return self._cell.cell_contents
        except ValueError:
            return UNBOUND

    def set(self, value: Any) -> None:
        if value is UNBOUND:
            del self._cell.cell_contents
        else:
            self._cell.cell_contents = value


class Item(Slot):
    def __init__(self, label: str, locate: Callable[[], tuple[Any, Any]]) -> None:
        self.label = label
        self._locate = locate  # It returns the owner and the key.

    def get(self) -> Any:
        with suppress(LookupError, AttributeError, NameError, TypeError):
            return self._get(*self._locate())
        return UNBOUND

    def set(self, value: Any) -> None:
        if self.get() is not value:
            self._set(*self._locate(), value)

    def _get(self, owner: Any, key: Any) -> Any:
        return owner[key]

    def _set(self, owner: Any, key: Any, value: Any) -> None:
        if value is UNBOUND:
            del owner[key]
        else:
            owner[key] = value


class Attribute(Item):
    def _get(self, owner: Any, key: Any) -> Any:
        return getattr(owner, key)

    def _set(self, owner: Any, key: Any, value: Any) -> None:
        if value is UNBOUND:
            delattr(owner, key)
        else:
            setattr(owner, key, value)


def candidates(label: str, find_root: Callable[[], Any], *steps: str | None) -> list[Slot]:
    """Return the places that hold numbers or tensors at the end of the steps: attributes, or None for any item."""
    slots: list[Slot] = [Item(label, lambda: ([find_root()], 0))]
    for step in steps:
        slots = [inner for slot in slots for inner in _places_in(slot.label, slot.get(), step)]
    return [slot for slot in slots if all(map(_can_be_carried, structure.leaves(slot.get())))]


def _places_in(label: str, owner: Any, attribute: str | None) -> list[Slot]:
    if attribute is not None:
        return [Attribute(f"{label}.{attribute}", lambda: (owner, attribute))]
    keys = owner if isinstance(owner, MutableMapping) else range(len(owner)) if isinstance(owner, list) else ()
    return [Item(f"{label}[{key!r}]", partial(tuple, (owner, key))) for key in keys]  # type: ignore[arg-type]


def _can_be_carried(value: Any) -> bool:
    return isinstance(value, Tensor | Number) or structure.is_composite(value)


class State:
    """Costs next to nothing until it is used, as most statements are never staged.

    Of the variables that `body` assigns, those in `live` may be read later, those in `after` are read by the code that
    follows the statement, and those in `shared` are seen by other functions. It assigns the attributes and items in
    `places`, and may assign those in `candidates`.
    """

    def __init__(
        self,
        body: FunctionType | None = None,
        assigned: Sequence[str] = (),
        live: Sequence[str] = (),
        after: Sequence[str] = (),
        shared: Sequence[str] = (),
        places: Callable[[], Sequence[Slot]] = tuple,
        candidates: Callable[[], Sequence[Slot]] = tuple,
    ) -> None:
        self._body, self._assigned, self._live, self._shared, self._places = body, assigned, live, shared, places
        self._candidates, self.after = candidates, after

    @cached_property
    def variables(self) -> dict[str, Slot]:
        if (body := self._body) is None:
            return {}
        cells = dict(zip(body.__code__.co_freevars, body.__closure__ or ()))

        def slot(name: str) -> Slot:
            if name in cells:
                return _Variable(name, cells[name], is_local=name not in self._shared)
            return Item(name, lambda: (body.__globals__, name))

        return {name: slot(name) for name in self._assigned}

    @cached_property
    def carried(self) -> list[Slot]:
        """The slots whose values a branch or a loop has to hand on."""
        return [*(self.variables[name] for name in self._live), *self._places()]

    @cached_property
    def _watched(self) -> dict[str, Slot]:
        return {slot.label: slot for slot in self._candidates()}

    @property
    def watched(self) -> list[Slot]:
        """The slots that have to be handed on only if a block turns out to assign them."""
        labels = {slot.label for slot in self.carried}
        return [slot for label, slot in self._watched.items() if label not in labels]

    def save(self) -> dict[Slot, Any]:
        return {slot: slot.get() for slot in (*self.variables.values(), *self.carried, *self.watched)}

    def restore(self, values: Mapping[Slot, Any]) -> None:
        for slot, value in values.items():
            slot.set(value)

    def forget_all_but(self, kept: Sequence[Slot]) -> None:
        """See that no variable keeps what a traced block left in it."""
        for name, slot in self.variables.items():
            if slot not in kept and slot.is_local:
                slot.set(Unset(ValueError(f"{name} is assigned under control flow on a tensor, and has no value here")))

    def has_jumped(self) -> bool:
        """Say whether a `break`, `continue` or `return` has been reached for certain."""
        return any(name.startswith(FLAG_PREFIX) and slot.get() is True for name, slot in self.variables.items())
