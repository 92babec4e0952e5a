"""Datasets that stack elements, or take stacks apart."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import ClassVar

import numpy as np

import oprack
from oprack import errors, raw_ops
from oprack.pack import Array, require, require_allocatable
from oprack.pack.process import raise_if_signal
from oprack.pack.runtime import adopt, array_of
from oprack_data.ops.definition import DETERMINISTIC, INPUT, META, TYPES, Arguments, dataset_op
from oprack_data.ops.mapping import Map, in_parallel
from oprack_data.ops.sources import row_count
from oprack_data.runtime.packing import Element, Item
from oprack_data.runtime.pipeline import UNKNOWN, Cursor, Pipeline, Stage

_SIZED = f"{INPUT}, batch_size: int64"
_PADDED = f"{_SIZED}, padded_shapes: N * int64, padding_values: *Toutput_types"
_COPY = "parallel_copy: bool = False"


class Groups(Stage):
    """Each of its items is a list of `size` of its input's."""

    saved = ("group",)

    def __init__(self, input: Cursor, size: int, drops_remainder: bool) -> None:
        self.input, self.size, self.drops_remainder = input, size, drops_remainder
        self.group: list[Item] = []

    def pull(self, most: int) -> list[Item]:
        group = self.group
        try:
            while len(group) < self.size and (items := self.pull_input(self.size - len(group))):
                group += items
        except errors.OpError as error:
            raise_if_signal(error)
            self.group = []  # A batch fails as a whole.
            raise
        self.group = []
        return [group] if len(group) >= (self.size if self.drops_remainder else 1) else []


def _batched(
    args: Arguments, source: Pipeline, dtypes: Sequence[oprack.DType], join: Callable[[list[Item]], Element]
) -> Pipeline:
    size, drops = args.integer("batch_size", 1), args.flag("drop_remainder")
    count = source.cardinality
    batches = count if count < 0 else count // size if drops else -(-count // size)
    stage = in_parallel(args, join, has_effects=False)
    return Pipeline(dtypes, lambda: stage(Groups(source.open(), size, drops)), batches)


@dataset_op(f"BatchDataset({_SIZED}; {TYPES}, {META})", "Stacks each run of batch_size elements.")
@dataset_op(
    f"BatchDatasetV2({_SIZED}, drop_remainder: bool; {_COPY}, {TYPES}, {META})",
    "Like BatchDataset, and may drop a last batch that is short.",
)
@dataset_op(
    f"ParallelBatchDataset({_SIZED}, num_parallel_calls: int64, drop_remainder: bool; {_COPY}, {TYPES},"
    f" {DETERMINISTIC}, {META})",
    "Like BatchDatasetV2, and stacks several batches at a time.",
)
def batch(args: Arguments) -> Pipeline:
    source = args.dataset()
    return _batched(args, source, source.dtypes, source.packing.batch)


def _bounds(column: Sequence[Array], limits: Sequence[int], name: str) -> list[int]:
    """Return the sizes that hold each array: the limits, and the largest size where one is -1."""
    shapes = {array.shape for array in column}
    for shape in shapes:
        if len(shape) != len(limits) or any(0 <= limit < size for size, limit in zip(shape, limits)):
            kind = errors.DataLossError if len(shape) == len(limits) else errors.InvalidArgumentError
            raise kind(f"an element of shape {list(shape)} does not fit {name}, {list(limits)}")
    return [max(sizes) if limit < 0 else limit for limit, sizes in zip(limits, zip(*shapes))]


def _limits(sizes: Array, name: str) -> list[int]:
    require(sizes.ndim == 1 and (sizes >= -1).all(), f"{name} must be a vector of sizes or -1, not {sizes}")
    limits: list[int] = sizes.tolist()
    return limits


@dataset_op(
    f"PaddedBatchDataset({_PADDED}; output_shapes: list[shape], {META})",
    "Stacks each run of batch_size elements, padded to given sizes, or where one is -1, to the largest.",
)
@dataset_op(
    f"PaddedBatchDatasetV2({_PADDED}, drop_remainder: bool; {_COPY}, output_shapes: list[shape], {META})",
    "Like PaddedBatchDataset, and may drop a last batch that is short.",
)
def padded_batch(args: Arguments) -> Pipeline:
    source, fillers = args.dataset(), args["padding_values"]
    limits = [_limits(sizes, "each of padded_shapes") for sizes in args["padded_shapes"]]
    require(len(limits) == len(source.dtypes), f"padded_shapes needs {len(source.dtypes)} shapes, not {len(limits)}")
    require(not any(filler.ndim for filler in fillers), "each of padding_values must be a scalar")

    def pad(at: int, column: Sequence[Array]) -> Array:
        shape = (len(column), *_bounds(column, limits[at], f"padded_shapes[{at}]"))
        require_allocatable(shape, source.dtypes[at])
        padded = np.full(shape, fillers[at], column[0].dtype)
        for row, array in enumerate(column):
            padded[row : row + 1][:, *map(slice, array.shape)] = array
        return padded

    def join(items: list[Item]) -> Element:
        return [pad(at, column) for at, column in enumerate(zip(*map(source.packing.element, items)))]

    return _batched(args, source, source.dtypes, join)


@dataset_op(
    f"DenseToSparseBatchDataset({_SIZED}, row_shape: int64; {TYPES})",
    "Makes a sparse tensor of each run of batch_size elements, whose shapes may differ.",
)
def sparse_batch(args: Arguments) -> Pipeline:
    source, limits = args.dataset(), _limits(args["row_shape"], "row_shape")
    require(len(source.dtypes) == 1, f"an element must be one tensor, but the input is {source}")

    def join(items: list[Item]) -> Element:
        column = [source.packing.element(item)[0] for item in items]
        shape = [len(column), *_bounds(column, limits, "row_shape")]
        indices = [np.indices((1, *array.shape), np.int64).reshape(len(shape), -1).T for array in column]
        for row, block in enumerate(indices):
            block[:, 0] = row
        sparse = raw_ops.SerializeSparse(
            sparse_indices=np.concatenate(indices),
            sparse_values=adopt(np.concatenate([array.ravel() for array in column]), source.dtypes[0]),
            sparse_shape=np.array(shape, np.int64),
            out_type=oprack.variant,
        )
        return [array_of(sparse)]

    return _batched(args, source, [oprack.variant], join)


class Unbatch(Stage):
    saved: ClassVar[tuple[str, ...]] = ("batch", "row", "rows")

    def __init__(self, input: Cursor) -> None:
        self.input = input
        self.batch: Element = ()
        self.row = self.rows = 0

    def take_rows(self, most: int) -> Element | None:
        """Return the next 1 to `most` rows, or None at the end."""
        while self.row == self.rows:
            if not (batches := self.pull_input()):
                return None
            self.batch, self.row, self.rows = batches[0], 0, row_count(batches[0])
        start, self.row = self.row, min(self.row + most, self.rows)
        return [column[start : self.row] for column in self.batch]

    def pull(self, most: int) -> list[Item]:
        columns = self.take_rows(most)
        return [[column[at, ...] for column in columns] for at in range(len(columns[0]))] if columns else []


@dataset_op(f"UnbatchDataset({INPUT}; {TYPES}, {META})", "Has an element for each row of its input's elements.")
def unbatch(args: Arguments) -> Pipeline:
    source = args.dataset()
    count, rows = source.cardinality, _declared_rows(source)
    total = count if count <= 0 else count * rows if rows is not None else UNKNOWN
    return Pipeline(source.dtypes, lambda: Unbatch(source.open_as()), total)


def _declared_rows(source: Pipeline) -> int | None:
    shapes = source.recipe.attrs.get("output_shapes", ()) if source.recipe else ()
    return next((shape[0] for shape in shapes if shape and shape[0] is not None), None)


class Rebatch(Unbatch):
    """Each of its items is a list of runs of rows, which add up to the next of `sizes`."""

    saved = (*Unbatch.saved, "turn")

    def __init__(self, input: Cursor, sizes: Sequence[int], drops_remainder: bool) -> None:
        super().__init__(input)
        self.sizes, self.drops_remainder, self.turn = sizes, drops_remainder, 0

    def pull(self, most: int) -> list[Item]:
        left = self.sizes[self.turn]
        runs: list[Element] = []
        while (left or not runs) and (columns := self.take_rows(left)):
            runs.append(columns)
            left -= len(columns[0])
        self.turn = (self.turn + 1) % len(self.sizes)
        return [runs] if runs and not (left and self.drops_remainder) else []


@dataset_op(
    f"RebatchDatasetV2({INPUT}, batch_sizes: int64, drop_remainder: bool; {TYPES})",
    "Regroups the rows of its input's elements into batches of each of batch_sizes in turn.",
)
def rebatch(args: Arguments) -> Pipeline:
    source, sizes, drops = args.dataset(), args["batch_sizes"].ravel().tolist(), args.flag("drop_remainder")
    require(
        args["batch_sizes"].ndim <= 1 and any(sizes) and min(sizes) >= 0,
        f"batch_sizes must be a positive size, or a vector of sizes that are not all 0, not {args['batch_sizes']}",
    )

    def join(runs: list[Element]) -> Element:
        for column in zip(*runs):
            shapes = sorted({array.shape[1:] for array in column})
            require(len(shapes) == 1, f"cannot batch rows of different shapes: {shapes}")
        return runs[0] if len(runs) == 1 else [np.concatenate(column) for column in zip(*runs)]

    return Pipeline(source.dtypes, lambda: Map(Rebatch(source.open_as(), sizes, drops), join))
