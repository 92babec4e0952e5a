"""Reducing ragged axes, by giving each flat value the number of the result that it goes to."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from oprack import DType, Tensor, raw_ops
from oprack.pack.api import Size, cast
from oprack_sparse.api._vectors import arange, filled, length, pick, select, with_items_of
from oprack_sparse.api.layout.partition import Partition
from oprack_sparse.api.layout.rows import Rows

BySegment = Callable[[Tensor, Tensor, Size], Tensor]  # Of data, segment ids and their number.
ByAxis = Callable[[Tensor, int, bool], Tensor]  # Of data, an axis and keepdims.


class Groups(NamedTuple):
    ids: Tensor  # For each flat value, its place among the result's, or -1 if it has none.
    total: Size
    partitions: tuple[Partition, ...]  # The result's.

    def combine(self, flat: Tensor, by_segment: BySegment) -> Rows:
        return Rows(with_items_of(by_segment(flat, self.ids, self.total), flat, self.total), self.partitions)


def overlay(partitions: Sequence[Partition], ids: Tensor, total: Size) -> Groups:
    """Lay rows that have the same id over each other, left-aligned. The result is as long as the longest."""
    merged: list[Partition] = []
    for part in partitions:
        longest = raw_ops.UnsortedSegmentMax(data=part.lengths(), segment_ids=ids, num_segments=total)
        merged.append(Partition.of_lengths(with_items_of(raw_ops.Maximum(x=longest, y=0), part.splits, total)))
        owners = part.spread(cast(ids, part.dtype))
        places = pick(merged[-1].splits, raw_ops.Maximum(x=owners, y=0)) + part.offsets()
        ids, total = select(owners < 0, -1, places), merged[-1].count
    return Groups(ids, total, tuple(merged))


def groups_along(partitions: Sequence[Partition], nrows: Size, axis: int, dtype: DType) -> Groups:
    if axis == 0:
        ids, total, merged = overlay(partitions, filled(nrows, 0, dtype), 1)
        return Groups(ids, total, merged[1:])
    reduced = partitions[axis - 1]
    ids, total, merged = overlay(partitions[axis:], reduced.row_ids(), reduced.nrows)
    return Groups(ids, total, (*partitions[: axis - 1], *merged))


def groups_across(rows: Rows, axes: Sequence[int]) -> Groups:
    """Group by all the first or partitioned axes that are not among these."""
    dtype, nrows = rows.index_dtype, rows.nrows()
    groups = Groups(arange(length(rows.flat, dtype), dtype), length(rows.flat, dtype), rows.partitions)
    for axis in sorted(axes, reverse=True):
        ids, total, partitions = groups_along(groups.partitions, nrows, axis, dtype)
        groups = Groups(pick(ids, groups.ids), total, partitions)
    return groups


def reduce(rows: Rows, axes: Sequence[int], keepdims: bool, by_segment: BySegment, by_axis: ByAxis) -> Rows:
    for axis in sorted(axes, reverse=True):
        if axis > rows.depth or not rows.partitions:
            rows = rows.with_flat(by_axis(rows.flat, axis - rows.depth, keepdims))
        else:
            rows = groups_along(rows.partitions, rows.nrows(), axis, rows.index_dtype).combine(rows.flat, by_segment)
            rows = rows.expand_dims(axis) if keepdims else rows
    return rows
