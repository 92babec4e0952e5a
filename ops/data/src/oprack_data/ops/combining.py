"""Datasets that join several inputs, or several passes over one."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import oprack
from oprack import errors
from oprack.pack import require
from oprack.pack.process import raise_if_signal
from oprack_data.ops.definition import INPUT, META, TYPES, Arguments, dataset_op
from oprack_data.runtime.packing import PLAIN, Item, Packing, Scalars, Zipped
from oprack_data.runtime.pipeline import INFINITE, UNKNOWN, Cursor, Pipeline, Stage, State, check_cancelled


class Chain(Cursor):
    """Walks `open_pass(0)`, `open_pass(1)` and so on: `count` passes, or with None, until one is empty."""

    saved = ("passes", "is_fresh")

    def __init__(self, open_pass: Callable[[int], Cursor], count: int | None) -> None:
        self.open_pass, self.count = open_pass, count
        self.passes, self.is_fresh = 0, True

    def pull(self, most: int) -> list[Item]:
        while self.passes != (-1 if self.count is None else self.count):
            check_cancelled()
            if self.input is None:
                self.input, self.is_fresh = self.open_pass(self.passes), True
            if items := self.input.pull(most):
                self.is_fresh = False
                return items
            self.input.close()
            self.input, self.passes = None, -1 if self.count is None and self.is_fresh else self.passes + 1
        return []

    def restore(self, state: State) -> None:
        if "input" in state:
            self.input = self.open_pass(state["passes"])
        super().restore(state)


@dataset_op(
    f"RepeatDataset({INPUT}, count: int64; {TYPES}, {META})",
    "Walks its input count times; for ever if that is negative.",
)
def repeat(args: Arguments) -> Pipeline:
    source, count = args.dataset(), args.integer("count")
    size = source.cardinality
    total = 0 if not count or not size else INFINITE if count < 0 else size if size < 0 else size * count
    passes = None if count < 0 else count
    return Pipeline(
        source.dtypes, lambda: Chain(lambda _: source.open(), passes), min(total, oprack.int64.max), source.packing
    )


def _shared_packing(sources: Sequence[Pipeline]) -> Packing:
    for source in sources:
        require(list(source.dtypes) == list(sources[0].dtypes), f"{sources[0]} and {source} must have the same types")
    return sources[0].packing if all(source.packing == sources[0].packing for source in sources) else PLAIN


@dataset_op(
    f"ConcatenateDataset({INPUT}, another_dataset: variant; {TYPES}, {META})", "Walks one input and then the other."
)
def concatenate(args: Arguments) -> Pipeline:
    sources = [args.dataset(), args.dataset("another_dataset")]
    packing, sizes = _shared_packing(sources), [source.cardinality for source in sources]
    total = INFINITE if INFINITE in sizes else UNKNOWN if UNKNOWN in sizes else min(sum(sizes), oprack.int64.max)
    return Pipeline(sources[0].dtypes, lambda: Chain(lambda at: sources[at].open_as(packing), 2), total, packing)


class Zip(Cursor):
    def __init__(self, inputs: Sequence[Cursor]) -> None:
        self.inputs = inputs
        self.waiting: list[list[Item]] = [[] for _ in inputs]
        self.ended = False

    def pull(self, most: int) -> list[Item]:
        failures = []
        for cursor, waiting in zip(self.inputs, self.waiting):
            if not waiting and not self.ended:
                try:
                    waiting += cursor.pull(most)
                    self.ended = not waiting
                except errors.OpError as error:
                    raise_if_signal(error)
                    failures.append(error)
                most = min(most, len(waiting) or 1)
        if failures:
            for waiting in self.waiting:  # The others lose this element too, so that they stay in step.
                del waiting[:1]
            del failures[1:]
            raise failures.pop()
        items = list(zip(*[waiting[:most] for waiting in self.waiting]))
        for waiting in self.waiting:
            del waiting[: len(items)]
        return items

    def save(self) -> State:
        inputs = [cursor.save() for cursor in self.inputs]
        return {"inputs": inputs, "waiting": [*map(list, self.waiting)], "ended": self.ended}

    def restore(self, state: State) -> None:
        self.waiting, self.ended = state["waiting"], state["ended"]
        for cursor, saved in zip(self.inputs, state["inputs"]):
            cursor.restore(saved)

    def close(self) -> None:
        for cursor in self.inputs:
            cursor.close()


@dataset_op(
    f"ZipDataset(input_datasets: N * variant; {TYPES}, {META})",
    "Joins an element of each input into one, until the shortest ends.",
)
def zipped(args: Arguments) -> Pipeline:
    sources = args.datasets("input_datasets")
    return Pipeline(
        [dtype for source in sources for dtype in source.dtypes],
        lambda: Zip([source.open() for source in sources]),
        min((source.cardinality for source in sources if source.cardinality != INFINITE), default=INFINITE),
        Zipped(tuple(source.packing for source in sources)),
    )


class Directed(Stage):
    saved = ("open",)

    def __init__(self, selector: Cursor, choices: Sequence[Cursor], stops_early: bool) -> None:
        self.input, self.choices, self.stops_early = selector, choices, stops_early
        self.open = [True] * len(choices)

    def pull(self, most: int) -> list[Item]:
        while (all if self.stops_early else any)(self.open) and (chosen := self.compute(self._pull_from)):
            if chosen[0]:
                return chosen[0]
        return []

    def _pull_from(self, at: int) -> list[Item]:
        require(0 <= at < len(self.choices), f"the selector chose dataset {at}, but there are {len(self.choices)}")
        items = self.choices[at].pull(1)
        self.open[at] = bool(items)
        return items

    def save(self) -> State:
        return super().save() | {"choices": [cursor.save() for cursor in self.choices]}

    def restore(self, state: State) -> None:
        super().restore(state)
        for cursor, saved in zip(self.choices, state["choices"]):
            cursor.restore(saved)

    def close(self) -> None:
        for cursor in (self.input, *self.choices):
            cursor.close()


@dataset_op(
    "DirectedInterleaveDataset(selector_input_dataset: variant, data_input_datasets: N * variant;"
    f" {TYPES}, stop_on_empty_dataset: bool = False)",
    "Takes each element from the input whose number the selector gives.",
)
def directed(args: Arguments) -> Pipeline:
    selector, sources = args.dataset("selector_input_dataset"), args.datasets("data_input_datasets")
    require(list(selector.dtypes) == [oprack.int64], f"the selector must give int64 scalars, but is {selector}")
    packing, stops_early = _shared_packing(sources), args.flag("stop_on_empty_dataset")
    is_endless = all(each.cardinality == INFINITE for each in (selector, *sources))

    def open_cursor() -> Cursor:
        choices = [source.open_as(packing) for source in sources]
        return Directed(selector.open_as(Scalars(oprack.int64)), choices, stops_early)

    return Pipeline(sources[0].dtypes, open_cursor, INFINITE if is_endless else UNKNOWN, packing)
