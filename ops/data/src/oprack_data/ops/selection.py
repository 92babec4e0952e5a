"""Datasets that keep some of their input's elements."""

from __future__ import annotations

import logging
from collections.abc import Callable

import oprack
from oprack import errors
from oprack.pack import require
from oprack.pack.process import raise_if_signal
from oprack_data.ops.definition import CAPTURES, INPUT, META, TYPES, Arguments, dataset_op
from oprack_data.runtime.packing import Item
from oprack_data.runtime.pipeline import INFINITE, UNKNOWN, Cursor, Pipeline, Stage, State, check_cancelled

_COUNTED = f"({INPUT}, count: int64; {TYPES}, {META})"
_TESTED = f"({INPUT}, {CAPTURES}; predicate: func, {TYPES}, {META})"


class Take(Stage):
    saved = ("left",)

    def __init__(self, input: Cursor, count: int) -> None:
        self.input, self.left = input, count

    def pull(self, most: int) -> list[Item]:
        items = self.input.pull(min(most, self.left)) if self.left else []
        self.left -= len(items)
        return items


@dataset_op("TakeDataset" + _COUNTED, "Keeps the first elements; all of them if count is negative.")
def take(args: Arguments) -> Pipeline:
    source, count = args.dataset(), args.integer("count")
    size = source.cardinality
    if count < 0:
        return source.then(lambda cursor: cursor, size)
    return source.then(lambda cursor: Take(cursor, count), count if size == INFINITE else min(size, count))


class Skip(Stage):
    saved = ("left",)

    def __init__(self, input: Cursor, count: int) -> None:
        self.input, self.left = input, count

    def pull(self, most: int) -> list[Item]:
        while self.left and (skipped := self.pull_input(self.left)):
            self.left -= len(skipped)
        return self.input.pull(most)


@dataset_op("SkipDataset" + _COUNTED, "Drops the first elements; all of them if count is negative.")
def skip(args: Arguments) -> Pipeline:
    source, count = args.dataset(), args.integer("count")
    size = source.cardinality
    if count < 0:
        return source.then(lambda cursor: Take(cursor, 0), min(size, 0))
    return source.then(lambda cursor: Skip(cursor, count), size if size < 0 else max(size - count, 0))


class Shard(Stage):
    saved = ("seen",)

    def __init__(self, input: Cursor, shards: int, index: int, must_fill: bool) -> None:
        self.input, self.shards, self.index, self.must_fill = input, shards, index, must_fill
        self.seen = 0

    def pull(self, most: int) -> list[Item]:
        while True:
            first = (self.index - self.seen) % self.shards
            items = self.pull_input(first + 1 + (most - 1) * self.shards)
            self.seen += len(items)
            if not items and self.must_fill:
                require(self.seen >= self.shards, f"{self.seen} elements are too few for {self.shards} shards")
            if not items or first < len(items):
                return items[first :: self.shards]


@dataset_op(
    f"ShardDataset({INPUT}, num_shards: int64, index: int64; require_non_empty: bool = False, {TYPES}, {META})",
    "Keeps each element whose position is index, modulo num_shards.",
)
def shard(args: Arguments) -> Pipeline:
    source, shards, index = args.dataset(), args.integer("num_shards", 1), args.integer("index", 0)
    require(index < shards, f"index must be less than num_shards, {shards}, not {index}")
    size, must_fill = source.cardinality, args.flag("require_non_empty")
    kept = size if size < 0 else len(range(index, size, shards))
    return source.then(lambda cursor: Shard(cursor, shards, index, must_fill), kept)


class Filter(Stage):
    def __init__(self, input: Cursor, keeps: Callable[[Item], bool]) -> None:
        self.input, self.keeps = input, keeps

    def pull(self, most: int) -> list[Item]:
        while (judged := self.compute(self.kept)) and not judged[0]:
            pass
        return judged[0] if judged else []

    def kept(self, item: Item) -> list[Item]:
        return [item] if self.keeps(item) else []


class TakeWhile(Filter):
    saved = ("ended",)
    ended = False

    def pull(self, most: int) -> list[Item]:
        items = [] if self.ended else [item for kept in self.compute(self.kept) for item in kept]
        self.ended = not items
        return items


def _tested(args: Arguments, kind: type[Filter]) -> Pipeline:
    source = args.dataset()
    predicate = args.function("predicate", source.dtypes, [oprack.bool])
    return source.then(lambda cursor: kind(cursor, lambda item: predicate.scalar(source.packing.element(item))))


@dataset_op("FilterDataset" + _TESTED, "Keeps the elements for which a predicate holds.")
def filtered(args: Arguments) -> Pipeline:
    return _tested(args, Filter)


@dataset_op("TakeWhileDataset" + _TESTED, "Ends before the first element for which a predicate does not hold.")
def take_while(args: Arguments) -> Pipeline:
    return _tested(args, TakeWhile)


class Unique(Stage):
    def __init__(self, source: Pipeline) -> None:
        self.input, self.packing = source.open(), source.packing
        self.seen: set[tuple[object, ...]] = set()

    def pull(self, most: int) -> list[Item]:
        while items := self.pull_input():
            (array,) = self.packing.element(items[0])
            if (key := (array.ndim, *array.shape, *array.ravel().tolist())) not in self.seen:
                self.seen.add(key)
                break
        return items

    def save(self) -> State:
        return super().save() | {"seen": list(self.seen)}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.seen = set(map(tuple, state["seen"]))


@dataset_op(f"UniqueDataset({INPUT}; {TYPES}, {META})", "Drops each element that has come before.")
def unique(args: Arguments) -> Pipeline:
    source = args.dataset()
    require(
        len(source.dtypes) == 1 and source.dtypes[0] in (oprack.int32, oprack.int64, oprack.string),
        f"an element must be one int32, int64 or string tensor, not {list(source.dtypes)}",
    )
    return Pipeline(source.dtypes, lambda: Unique(source), UNKNOWN, source.packing)


class IgnoreErrors(Stage):
    def __init__(self, input: Cursor, warns: bool) -> None:
        self.input, self.warns = input, warns

    def pull(self, most: int) -> list[Item]:
        while True:
            check_cancelled()
            try:
                return self.input.pull(most)
            except errors.CancelledError:
                raise
            except errors.OpError as error:
                raise_if_signal(error)
                if self.warns:
                    logging.getLogger("oprack").warning("Skipped an element: %s", error)


@dataset_op(f"IgnoreErrorsDataset({INPUT}; {TYPES}, log_warning: bool = False)", "Drops the elements that fail.")
def ignore_errors(args: Arguments) -> Pipeline:
    warns = args.flag("log_warning")
    return args.dataset().then(lambda cursor: IgnoreErrors(cursor, warns))


class Counted(Stage):
    saved = ("seen",)

    def __init__(self, input: Cursor, expected: int) -> None:
        self.input, self.expected = input, expected
        self.seen: int | None = 0  # None once the mismatch has been reported.

    def pull(self, most: int) -> list[Item]:
        if self.seen is None:
            return []
        items = self.input.pull(most if self.expected < 0 else min(most, max(self.expected - self.seen, 1)))
        seen = self.seen = self.seen + len(items)
        if (0 <= self.expected < seen) if items else self.expected not in (seen, UNKNOWN):
            self.seen = None
            raise errors.FailedPreconditionError(
                f"the dataset should have {'endless' if self.expected == INFINITE else self.expected} elements, "
                f"but has {'at least ' * bool(items)}{seen}"
            )
        return items


@dataset_op(
    f"AssertCardinalityDataset({INPUT}, cardinality: int64; {TYPES})",
    "States the number of elements, and fails during a pass that finds another.",
)
def assert_cardinality(args: Arguments) -> Pipeline:
    expected = args.integer("cardinality", UNKNOWN)
    return args.dataset().then(lambda cursor: Counted(cursor, expected), expected)


@dataset_op(
    f"OptionsDataset({INPUT}; serialized_options: bytes, {TYPES}, {META})",
    "Has its input's elements, whatever the options.",
)
@dataset_op(
    f"ModelDataset({INPUT}; algorithm: int = 0, cpu_budget: int = 0, ram_budget: int = 0, {TYPES})",
    "Has its input's elements; each stage tunes itself.",
)
@dataset_op(
    f"OptimizeDataset({INPUT}, optimizations: string; {TYPES}, optimization_configs: list[string] = [])",
    "Has its input's elements, whichever optimizations are named.",
)
@dataset_op(
    f"OptimizeDatasetV2({INPUT}, optimizations_enabled: string, optimizations_disabled: string,"
    f" optimizations_default: string; {TYPES}, optimization_configs: list[string] = [])",
    "Like OptimizeDataset, with three lists of names.",
)
@dataset_op(
    f"RewriteDataset({INPUT}, rewrite_name: string; {TYPES})",
    "Has its input's elements. TensorFlow saves one for each `enumerate`.",
)
def unchanged(args: Arguments) -> Pipeline:
    source = args.dataset()
    return source.then(lambda cursor: cursor, source.cardinality)
