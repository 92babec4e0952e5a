"""A `Pipeline` is what a dataset's tensor holds. A `Cursor` is one pass over it."""

from __future__ import annotations

import copy
import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, TypeAlias, TypeVar

from oprack import DType, errors
from oprack.pack import Array
from oprack.pack.process import is_from_signal
from oprack_data.runtime.packing import PLAIN, Element, Item, Packing
from oprack_data.runtime.seeds import Seeds

AUTOTUNE = INFINITE = -1
UNKNOWN = -2
MOST_ITEMS = 4096  # No cursor is asked for more at once.

State: TypeAlias = dict[str, Any]  # Its values are what `encoding.py` can write.
_Result = TypeVar("_Result")


class Failure(NamedTuple):
    """An error that waits in a buffer for its element's turn."""

    error: BaseException


class _Thread(threading.local):
    is_cancelled: Callable[[], bool] | None = None


this_thread = _Thread()


def check_cancelled() -> None:
    """Stop a background thread whose iterator is gone. Every loop that could run for ever comes through here."""
    if (is_cancelled := this_thread.is_cancelled) is not None and is_cancelled():
        raise errors.CancelledError("the iterator was closed")


class Cursor:
    """A position in a pipeline. One thread uses it at a time, and it stays usable after an error."""

    saved: ClassVar[tuple[str, ...]] = ()  # The attributes that, with its input's, make up its position.
    input: Cursor | None = None

    def pull(self, most: int) -> list[Item]:
        """Return a new list of the next 1 to `most` items; at the end, and ever after, an empty one.

        It returns fewer rather than compute one that might fail, so that an error comes at its own element.
        """
        raise NotImplementedError

    def save(self) -> State:
        state = {name: copy.copy(getattr(self, name)) for name in self.saved}
        return state if self.input is None else state | {"input": self.input.save()}

    def restore(self, state: State) -> None:
        """Move a new cursor to where another one was."""
        for name in self.saved:
            setattr(self, name, state[name])
        if self.input is not None:
            self.input.restore(state["input"])

    def close(self) -> None:
        """Let go of threads and files, without waiting."""
        if self.input is not None:
            self.input.close()


class Stage(Cursor):
    """A cursor with one input."""

    input: Cursor
    _interrupted: Sequence[Item] = ()

    def __init__(self, input: Cursor) -> None:
        self.input = input

    def compute(self, work: Callable[[Item], _Result]) -> list[_Result]:
        """Return what `work` makes of the next item; at the end, nothing. After a signal, it gets that item again."""
        items = self._interrupted = self._interrupted or self.pull_input()
        try:
            results = [work(items[0])] if items else []
        except BaseException as error:
            if not is_from_signal(error):
                self._interrupted = items[1:]
            raise
        self._interrupted = items[1:]
        return results

    def save(self) -> State:
        return super().save() | ({"interrupted": list(self._interrupted)} if self._interrupted else {})

    def restore(self, state: State) -> None:
        super().restore(state)
        self._interrupted = state.get("interrupted", ())

    def pull_input(self, most: int = 1) -> list[Item]:
        check_cancelled()
        return self.input.pull(most if most < MOST_ITEMS else MOST_ITEMS)


class Converted(Stage):
    """Hands on what a function that cannot fail makes of each item."""

    def __init__(self, input: Cursor, convert: Callable[[Item], Item]) -> None:
        self.input, self.convert = input, convert

    def pull(self, most: int) -> list[Item]:
        return [*map(self.convert, self.input.pull(most))]


class Listed(Cursor):
    saved = ("position",)

    def __init__(self, items: Sequence[Item]) -> None:
        self.items, self.position = items, 0

    def pull(self, most: int) -> list[Item]:
        items = list(self.items[self.position : self.position + most])
        self.position += len(items)
        return items


class Recipe(NamedTuple):
    """The call that made a pipeline."""

    op: str
    attrs: dict[str, Any]
    inputs: Sequence[Array]


@dataclass(eq=False, repr=False)
class Pipeline:
    dtypes: Sequence[DType]
    open: Callable[[], Cursor]  # It does no work and starts no thread: the first `pull` does.
    cardinality: int = UNKNOWN
    packing: Packing = PLAIN
    inputs: Sequence[Pipeline] = ()
    seeds: Seeds | None = None
    held: Sequence[Element] | None = None  # The elements, if it is just a list of them.
    recipe: Recipe | None = None
    fingerprint: bytes = b""  # Empty until it is asked for.

    @classmethod
    def of(cls, dtypes: Sequence[DType], elements: Sequence[Element]) -> Pipeline:
        return cls(dtypes, lambda: Listed(elements), len(elements), held=elements)

    def then(self, stage: Callable[[Cursor], Cursor], cardinality: int = UNKNOWN) -> Pipeline:
        """Add a stage that chooses and orders items, and leaves them as they are."""
        return Pipeline(self.dtypes, lambda: stage(self.open()), cardinality, self.packing)

    def open_as(self, packing: Packing = PLAIN) -> Cursor:
        """Return a cursor whose items are in this packing: by default, elements."""
        own = self.packing
        if packing == own:
            return self.open()
        return Converted(self.open(), own.element if packing is PLAIN else lambda item: packing.item(own.element(item)))

    def __iter__(self) -> Generator[Element, None, None]:
        with closing(self.open()) as cursor:
            while items := cursor.pull(64):
                check_cancelled()
                yield from map(self.packing.element, items)

    def walk(self) -> list[Pipeline]:
        """Return this pipeline and all that feed it, each once."""
        found, pending = {}, [self]
        while pending:
            if (pipeline := pending.pop()) not in found:
                found[pipeline] = True
                pending += pipeline.inputs
        return list(found)

    def __repr__(self) -> str:
        return f"<dataset of {list(self.dtypes)}>"


def pipeline_in(handle: Array, name: str = "the tensor") -> Pipeline:
    held = handle.item() if handle.size == 1 else None
    if not isinstance(held, Pipeline):
        raise errors.InvalidArgumentError(f"{name} does not hold one dataset")
    return held
