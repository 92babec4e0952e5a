"""Datasets that compute on each element, now or ahead of time."""

from __future__ import annotations

from collections.abc import Callable

import oprack
from oprack import errors, raw_ops
from oprack.pack import require
from oprack.pack.runtime import adopt, array_of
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
from oprack_data.runtime.ahead import Ahead
from oprack_data.runtime.bulk import MOST_IN_BULK, Bulk, in_bulk
from oprack_data.runtime.packing import Element, Item
from oprack_data.runtime.pipeline import AUTOTUNE, UNKNOWN, Cursor, Pipeline, Stage

_MAP = f"f: func, {TYPES}, use_inter_op_parallelism: bool = True"
_AUTOMATIC_PREFETCH = 4


class Map(Stage):
    def __init__(self, input: Cursor, work: Callable[[Item], Element], bulk: Bulk | None = None) -> None:
        self.input, self.work, self.bulk = input, work, bulk

    def pull(self, most: int) -> list[Item]:
        if self.bulk and most > 1 and not self._interrupted:
            items = self._interrupted = self.pull_input(min(most, MOST_IN_BULK))
            if (results := self.bulk(items) if items else []) is not None:
                self._interrupted = ()
                return results
        return self.compute(self.work)


class UntilOutOfRange(Stage):
    """Takes an `OutOfRangeError` for the end, as functions without `preserve_cardinality` mean it."""

    saved = ("ended",)
    ended = False

    def pull(self, most: int) -> list[Item]:
        try:
            return [] if self.ended else self.input.pull(most)
        except errors.OutOfRangeError:
            self.ended = True
            return []


def in_parallel(
    args: Arguments, work: Callable[[Item], Element], has_effects: bool, bulk: Bulk | None = None
) -> Callable[[Cursor], Cursor]:
    """Return the stage that applies `work` to each item, on as many threads as the op asks for."""
    if "num_parallel_calls" not in args:
        return lambda cursor: Map(cursor, work, bulk)
    threads, ordered = args.tunable("num_parallel_calls"), args.ordered
    if has_effects and is_determinism_enabled():  # The calls must draw their random numbers in order.
        threads = 1
    is_automatic = args.integer("num_parallel_calls") == AUTOTUNE
    # Twice as many places as threads keep them all busy while one element is slow.
    return lambda cursor: Ahead(
        cursor, 2 * threads, work, threads, ordered, adapts=is_automatic or not has_effects, bulk=bulk
    )


@dataset_op(
    f"MapDataset({INPUT}, {CAPTURES}; {_MAP}, preserve_cardinality: bool = False, force_synchronous: bool = False,"
    f" {META})",
    "Applies a function to each element.",
)
@dataset_op(
    f"ParallelMapDataset({INPUT}, {CAPTURES}, num_parallel_calls: int32; {_MAP}, sloppy: bool = False,"
    f" preserve_cardinality: bool = False, {META})",
    "Applies a function to several elements at a time.",
)
@dataset_op(
    f"ParallelMapDatasetV2({INPUT}, {CAPTURES}, num_parallel_calls: int64; {_MAP}, {DETERMINISTIC},"
    f" preserve_cardinality: bool = False, use_unbounded_threadpool: bool = False, {META})",
    "Like ParallelMapDataset, with `deterministic` in place of `sloppy`.",
)
def mapped(args: Arguments) -> Pipeline:
    source, keeps_size = args.dataset(), args.flag("preserve_cardinality")
    function = args.function("f", source.dtypes, args.dtypes)
    call, element = function.within_range if keeps_size else function, source.packing.element
    stage = in_parallel(args, lambda item: call(element(item)), function.has_effects, in_bulk(function, source.packing))
    if not keeps_size:
        return Pipeline(args.dtypes, lambda: UntilOutOfRange(stage(source.open())))
    return Pipeline(args.dtypes, lambda: stage(source.open()), source.cardinality)


class Scan(Stage):
    saved = ("state",)

    def __init__(self, input: Cursor, step: Callable[[Element], Element], state: Element) -> None:
        self.input, self.step, self.state = input, step, state

    def pull(self, most: int) -> list[Item]:
        return self.compute(self._advance)

    def _advance(self, element: Element) -> Element:
        results, width = self.step([*self.state, *element]), len(self.state)
        self.state = results[:width]
        return results[width:]


@dataset_op(
    f"ScanDataset({INPUT}, initial_state: *Tstate, {CAPTURES}; f: func, {TYPES}, preserve_cardinality: bool = False,"
    f" use_default_device: bool = True, {META})",
    "Applies a function to a state and each element, for the next state and an element.",
)
def scan(args: Arguments) -> Pipeline:
    source, state = args.dataset(), args["initial_state"]
    step = args.function("f", [*args["Tstate"], *source.dtypes], [*args["Tstate"], *args.dtypes])
    if not args.flag("preserve_cardinality"):
        return Pipeline(args.dtypes, lambda: UntilOutOfRange(Scan(source.open_as(), step, state)), UNKNOWN)
    return Pipeline(args.dtypes, lambda: Scan(source.open_as(), step.within_range, state), source.cardinality)


@dataset_op(
    f"PrefetchDataset({INPUT}, buffer_size: int64; {TYPES}, slack_period: int = 0, legacy_autotune: bool = True,"
    f" buffer_size_min: int = 0, {META})",
    "Reads elements ahead on another thread.",
)
def prefetch(args: Arguments) -> Pipeline:
    source = args.dataset()
    size = args.tunable("buffer_size", max(_AUTOMATIC_PREFETCH, args["buffer_size_min"]), at_least=0)
    return source.then(lambda cursor: Ahead(cursor, size) if size else cursor, source.cardinality)


@dataset_op(
    f"ParseExampleDatasetV2({INPUT}, num_parallel_calls: int64, dense_defaults: *Tdense; sparse_keys: list[string],"
    f" dense_keys: list[string], sparse_types: list[type], dense_shapes: list[shape], {TYPES}, {DETERMINISTIC},"
    " ragged_keys: list[string] = [], ragged_value_types: list[type] = [], ragged_split_types: list[type] = [])",
    "Parses vectors of serialized Examples, into a component for each feature in the order of their keys.",
)
def parse_examples(args: Arguments) -> Pipeline:
    source = args.dataset()
    require(list(source.dtypes) == [oprack.string], f"the input must give strings, but is {source}")
    keys = [*args["dense_keys"], *args["sparse_keys"], *args["ragged_keys"]]
    require(len(set(keys)) == len(keys), f"a key is used twice in {keys}")
    order = sorted(range(len(keys)), key=keys.__getitem__)
    dtypes = [*args["Tdense"], *[oprack.variant] * (len(keys) - len(args["Tdense"]))]
    options = {
        **{name: args[name] for name in ("sparse_types", "dense_shapes", "ragged_value_types", "ragged_split_types")},
        **{name: oprack.constant(args[name], oprack.string) for name in ("sparse_keys", "dense_keys", "ragged_keys")},
        "names": oprack.constant([], oprack.string),
        "dense_defaults": args.tensors("dense_defaults"),
        "num_sparse": len(args["sparse_keys"]),
    }

    def parse(item: Item) -> Element:
        serialized = adopt(source.packing.element(item)[0].reshape(-1), oprack.string)
        indices, values, shapes, dense, flat, splits = raw_ops.ParseExampleV2(serialized=serialized, **options)
        sparse = [
            raw_ops.SerializeSparse(sparse_indices=i, sparse_values=v, sparse_shape=s, out_type=oprack.variant)
            for i, v, s in zip(indices, values, shapes)
        ]
        ragged = [
            raw_ops.RaggedTensorToVariant(rt_nested_splits=[s], rt_dense_values=v, batched_input=False)
            for v, s in zip(flat, splits)
        ]
        features = [*dense, *sparse, *ragged]
        return [array_of(features[at]) for at in order]

    stage = in_parallel(args, parse, has_effects=False)
    return Pipeline([dtypes[at] for at in order], lambda: stage(source.open()), source.cardinality)
