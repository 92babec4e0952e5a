"""Datasets that make a dataset of each element, and walk those."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable
from queue import SimpleQueue
from typing import NamedTuple

import oprack
from oprack import errors
from oprack.pack.process import raise_if_signal
from oprack_data.ops.definition import (
    CAPTURES,
    DETERMINISTIC,
    INPUT,
    META,
    TYPES,
    Arguments,
    dataset_op,
    is_determinism_enabled,
)
from oprack_data.runtime.ahead import MOST_THREADS, Ahead
from oprack_data.runtime.packing import PLAIN, Element, Item, Scalars
from oprack_data.runtime.pipeline import AUTOTUNE, Cursor, Failure, Pipeline, Stage, State, check_cancelled

_LENGTHS = "cycle_length: int64, block_length: int64"
_NAP = 0.0005  # Seconds, while no child has an element.
_RECORDS_AT_ONCE = 256  # Handing a record to another thread costs more than reading it.


class _Child(NamedTuple):
    element: Element  # What it was made from, which makes it again when a position is restored.
    cursor: Cursor


class Interleave(Stage):
    """Takes `block` items from each of `width` children in turn. The next child takes the place of one that ends."""

    saved = ("turn", "taken", "ended")

    def __init__(
        self, input: Cursor, open_child: Callable[[Element], Cursor], width: int, block: int, ordered: bool = True
    ) -> None:
        self.input, self.open_child, self.width, self.block, self.ordered = input, open_child, width, block, ordered
        self.children: list[_Child | None] = []  # It grows to `width` as the input allows.
        self.upcoming: deque[_Child | Failure] = deque()
        self.turn = self.taken = 0
        self.ended = False

    def pull(self, most: int) -> list[Item]:
        while True:
            check_cancelled()
            if not self.ordered:
                self.skip_slow_children()
            child = self.children[self.turn] if self.turn < len(self.children) else None
            if child is None:
                if not self._fill_place():
                    if not any(self.children):
                        return []
                    self._pass_turn()
                continue
            if items := self.pull_child(child.cursor, min(most, self.block - self.taken)):
                self.count_taken(len(items))
                return items
            self.children[self.turn] = None
            child.cursor.close()
            self._pass_turn()
            self.look_ahead(0)

    def pull_child(self, cursor: Cursor, most: int) -> list[Item]:
        return cursor.pull(most)

    def count_taken(self, count: int) -> None:
        self.taken += count
        if self.taken >= self.block:
            self._pass_turn()

    def look_ahead(self, needed: int) -> None:
        """See that this many children are upcoming, if the input has them."""
        while len(self.upcoming) < needed and not self.ended:
            try:
                children = self.compute(lambda element: _Child(element, self.open_child(element)))
                self.upcoming += children
                self.ended = not children
            except errors.OpError as error:
                raise_if_signal(error)
                self.upcoming.append(Failure(error))

    def skip_slow_children(self) -> None:
        """Pass the turn to a child that has an element ready."""

    def _fill_place(self) -> bool:
        self.look_ahead(1)
        if not self.upcoming:
            return False
        if isinstance(self.upcoming[0], Failure):
            raise self.upcoming.popleft().error  # type: ignore[union-attr]
        child = self.upcoming[0]
        self.children[self.turn : self.turn + 1] = [child]
        self.upcoming.popleft()
        return True

    def _pass_turn(self) -> None:
        self.turn, self.taken = (self.turn + 1) % min(self.width, len(self.children) + 1), 0

    def save(self) -> State:
        def saved(child: _Child | Failure | None) -> object:
            return [child.element, child.cursor.save()] if isinstance(child, _Child) else child

        children, upcoming = [*map(saved, self.children)], [*map(saved, self.upcoming)]
        return super().save() | {"width": self.width, "children": children, "upcoming": upcoming}

    def restore(self, state: State) -> None:
        def reopened(element: Element, position: State) -> _Child:
            child = _Child(element, self.open_child(element))
            child.cursor.restore(position)
            return child

        super().restore(state)
        self.width = state["width"]  # An automatic one depends on the machine.
        self.children = [saved and reopened(*saved) for saved in state["children"]]
        self.upcoming.extend(saved if isinstance(saved, Failure) else reopened(*saved) for saved in state["upcoming"])

    def close(self) -> None:
        for child in (*self.children, *self.upcoming):
            if isinstance(child, _Child):
                child.cursor.close()
        self.input.close()


class ParallelInterleave(Interleave):
    """Starts a child for every empty place at once. They take their places in the same order as they would have."""

    def pull_child(self, cursor: Cursor, most: int) -> list[Item]:
        try:
            return cursor.pull(most)
        except errors.OpError as error:
            raise_if_signal(error)
            self.count_taken(1)  # In TensorFlow, an error takes a place in its block only in the parallel op.
            raise

    def look_ahead(self, needed: int) -> None:
        empty = self.width - len(self.children) + self.children.count(None)
        for count in range(len(self.upcoming) + 1, min(empty, MOST_THREADS) + 1):
            super().look_ahead(count)
            if self.upcoming and isinstance(child := self.upcoming[-1], _Child) and isinstance(child.cursor, Ahead):
                child.cursor.start()

    def skip_slow_children(self) -> None:
        while any(self.children):
            for _ in range(len(self.children) + 1):
                child = self.children[self.turn] if self.turn < len(self.children) else None
                if child is None and (self.upcoming or not self.ended):
                    return
                if child is not None and isinstance(child.cursor, Ahead) and child.cursor.is_ready():
                    return
                self._pass_turn()
            check_cancelled()
            time.sleep(_NAP)


class Gated(Stage):
    """Reads only while it holds one of the permits that it shares with its siblings."""

    def __init__(self, input: Cursor, permits: SimpleQueue[None]) -> None:
        self.input, self.permits = input, permits

    def pull(self, most: int) -> list[Item]:
        self.permits.get()
        try:
            return self.pull_input(most)
        finally:
            self.permits.put(None)


@dataset_op(
    f"FlatMapDataset({INPUT}, {CAPTURES}; f: func, {TYPES}, {META})",
    "Makes a dataset of each element, and walks those one after another.",
)
@dataset_op(
    f"InterleaveDataset({INPUT}, {CAPTURES}, {_LENGTHS}; f: func, {TYPES}, {META})",
    "Makes a dataset of each element, and takes block_length elements from each of cycle_length of those in turn.",
)
@dataset_op(
    f"ParallelInterleaveDatasetV4({INPUT}, {CAPTURES}, {_LENGTHS}, buffer_output_elements: int64,"
    f" prefetch_input_elements: int64, num_parallel_calls: int64; f: func, {DETERMINISTIC}, {TYPES}, {META})",
    "Like InterleaveDataset, and reads the datasets ahead on other threads.",
)
def interleave(args: Arguments) -> Pipeline:
    source, dtypes = args.dataset(), args.dtypes
    function = args.function("f", source.dtypes, [oprack.variant])
    are_records = list(dtypes) == [oprack.string] and args.shapes[0] == ()
    packing = Scalars(oprack.string) if are_records else PLAIN
    width = args.tunable("cycle_length") if "cycle_length" in args else 1
    block = args.integer("block_length", 1) if "block_length" in args else 1

    def open_child(element: Element) -> Cursor:
        return function.pipeline(element, dtypes).open_as(packing)

    if "num_parallel_calls" not in args:
        block = oprack.int64.max if width == 1 else block
        return Pipeline(dtypes, lambda: Interleave(source.open_as(), open_child, width, block), packing=packing)

    calls, ordered = args.tunable("num_parallel_calls", width), args.ordered
    if args.integer("cycle_length") == AUTOTUNE:
        width = calls
    if function.has_effects and is_determinism_enabled():
        return Pipeline(dtypes, lambda: Interleave(source.open_as(), open_child, width, block), packing=packing)
    capacity = args.tunable("buffer_output_elements", 2 * block)
    chunk = _RECORDS_AT_ONCE if are_records else 1

    def open_cursor() -> Cursor:
        permits: SimpleQueue[None] = SimpleQueue()
        for _ in range(min(calls, MOST_THREADS)):
            permits.put(None)

        def open_ahead(element: Element) -> Cursor:
            return Ahead(Gated(open_child(element), permits), capacity, chunk=chunk)

        return ParallelInterleave(source.open_as(), open_ahead, width, block, ordered)

    return Pipeline(dtypes, open_cursor, packing=packing)
