"""How a staged `for` steps through tensors, ragged tensors, ranges, datasets and iterators."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NoReturn, Protocol, runtime_checkable

import oprack
from oprack import Tensor
from oprack.pack import staging
from oprack.pack.api import common, size_along
from oprack.pack.staging import UNUSED
from oprack_autograph.runtime.branches import if_, nothing
from oprack_autograph.runtime.state import Slot, State


@runtime_checkable
class ElementIterator(Protocol):
    """A dataset's iterator. What it returns is a composite tensor with `has_value()` and `get_value()`."""

    def get_next_as_optional(self) -> Any: ...


@runtime_checkable
class ElementSource(Protocol):
    """A dataset."""

    @property
    def element_spec(self) -> Any: ...

    def __iter__(self) -> ElementIterator: ...


@runtime_checkable
class Rows(Protocol):
    """A ragged tensor."""

    def nrows(self) -> Tensor: ...

    def __getitem__(self, index: Any) -> Any: ...


class Cursor(ABC):
    """A place in a sequence. All that changes as it moves is in `slots`, which the loop carries."""

    slots: Sequence[Slot]
    length: int | None = None  # If it is known now.

    @abstractmethod
    def has_next(self) -> Any:
        """Say whether `take` has an element to give. It is called once before each."""

    @abstractmethod
    def take(self) -> Any: ...

    def __iter__(self) -> NoReturn:
        raise TypeError("the length of this sequence is not known while tracing, so only a `for` statement can take it")


class Indexed(Cursor):
    def __init__(self, count: Any, item: Callable[[Any], Any], start: Any = 0) -> None:
        """A `count` of None has no end."""
        self._count, self._item = count, item
        self.length = count if isinstance(count, int) else None
        self._index = Slot("the loop's index", oprack.constant(0, count.dtype) if isinstance(count, Tensor) else start)
        self.slots = [self._index]

    def has_next(self) -> Any:
        return self._count is None or self._index.get() < self._count

    def take(self) -> Any:
        index = self._index.get()
        self._index.set(index + 1)
        return self._item(index)


class _Fetching(Cursor):
    def __init__(self, iterator: ElementIterator) -> None:
        self._iterator = iterator
        self._next = Slot("the iterator's next element", UNUSED)
        self.slots = [self._next]

    def has_next(self) -> Any:
        self._next.set(self._iterator.get_next_as_optional())
        return self._next.get().has_value()

    def take(self) -> Any:
        return self._next.get().get_value()


class Zipped(Cursor):
    def __init__(self, cursors: Sequence[Cursor]) -> None:
        self._cursors = cursors
        self.slots = [slot for cursor in cursors for slot in cursor.slots]
        for number, slot in enumerate(self.slots):
            slot.label += f" ({number})"

    def has_next(self) -> Any:
        verdict = Slot("the loop's condition", True)
        for cursor in self._cursors:  # As in Python, one that has ended keeps the later ones from moving.
            state = State(places=lambda cursor=cursor: [verdict, *cursor.slots])  # type: ignore[misc]
            if_(verdict.get(), lambda cursor=cursor: verdict.set(cursor.has_next()), nothing, state)  # type: ignore[misc]
        return verdict.get()

    def take(self) -> tuple[Any, ...]:
        return tuple(cursor.take() for cursor in self._cursors)


def over_range(start: Any, limit: Any, step: Any) -> Indexed:
    """Count without making the tensor of all the numbers."""
    start, limit, step = common(start, limit, step)
    return Indexed(-((start - limit) // step), lambda index: start + index * step)


def _protocol_of(value: Any) -> object:
    return _protocol_of_class(type(value))  # type: ignore[arg-type]


@lru_cache(maxsize=256)
def _protocol_of_class(kind: type) -> object:
    """Ask the class for the members, which runs none of an instance's properties."""
    return next((each for each in (ElementIterator, ElementSource, Rows) if isinstance(kind, each)), None)


def has_elements(value: Any) -> bool:
    """Say whether a value is a dataset or its iterator."""
    return _protocol_of(value) in (ElementIterator, ElementSource)


def is_dataset(value: Any) -> bool:
    return _protocol_of(value) is ElementSource


def is_open_ended(value: Any) -> bool:
    """Say whether Python could not iterate over a value while tracing."""
    if isinstance(value, Tensor) or staging.is_variable(value):
        return value.shape.rank != 0 and value.shape[0] is None
    return isinstance(value, Cursor) or has_elements(value) or (_protocol_of(value) is Rows and value.shape[0] is None)


def cursor_of(value: Any) -> Cursor | None:
    """Return a cursor at the start of a value, or None if it is for Python to iterate over."""
    if isinstance(value, Cursor):
        return value
    if isinstance(value, Tensor) or staging.is_variable(value):
        tensor = oprack.convert_to_tensor(value)
        return None if tensor.shape.rank == 0 else Indexed(size_along(tensor, 0), tensor.__getitem__)
    protocol = _protocol_of(value)
    if protocol is Rows:
        return Indexed(value.nrows() if value.shape[0] is None else value.shape[0], value.__getitem__)
    return None if protocol is None else _Fetching(value if protocol is ElementIterator else iter(value))


def elements(cursor: Cursor, count: int) -> Iterator[Any]:
    return (cursor.take() for _ in range(count))
