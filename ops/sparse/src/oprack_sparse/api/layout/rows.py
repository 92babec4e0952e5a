"""`Rows`: flat values under any number of partitions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from oprack import DType, Tensor, TensorShape, int32, int64, raw_ops
from oprack.pack.api import Size, rank_of
from oprack_sparse.api._vectors import as_index, dims, join, length, pick, reshape, with_items_of
from oprack_sparse.api.layout.partition import Partition


@dataclass(frozen=True, slots=True, eq=False)
class Rows:
    """The outermost partition comes first, and all have one type. With none, this is the dense tensor `flat`."""

    flat: Tensor
    partitions: tuple[Partition, ...] = ()

    @property
    def depth(self) -> int:
        return len(self.partitions)

    @property
    def rank(self) -> int:
        return self.depth + rank_of(self.flat, "this use of a ragged tensor")

    @property
    def index_dtype(self) -> DType:
        return self.partitions[0].dtype if self.partitions else int64

    @property
    def shape(self) -> TensorShape:
        if not self.partitions or self.flat.shape.rank is None:
            return self.flat.shape
        splits = self.partitions[0].splits.shape[0]
        outer = [None if splits is None else splits - 1, *(part.static_size for part in self.partitions)]
        return TensorShape([*outer, *self.flat.shape[1:]])

    @property
    def outer(self) -> Partition:
        return self.partitions[0]

    @property
    def values(self) -> Rows:
        """The items of all rows, end to end."""
        return Rows(self.flat, self.partitions[1:])

    def nrows(self, dtype: DType | None = None) -> Size:
        dtype = dtype or self.index_dtype
        return length(self.outer.splits, dtype) - 1 if self.partitions else length(self.flat, dtype)

    def with_flat(self, flat: Tensor) -> Rows:
        return Rows(flat, self.partitions)

    def under(self, *outer: Partition) -> Rows:
        """Divide these rows further by partitions that go in front."""
        partitions = (*outer, *self.partitions)
        rows = Rows(self.flat, partitions)
        return rows if all(part.dtype is rows.index_dtype for part in partitions) else rows.astype(int64)

    def astype(self, dtype: DType) -> Rows:
        return Rows(self.flat, tuple(part.astype(dtype) for part in self.partitions))

    def deepened(self, depth: int, dtype: DType | None = None) -> Rows:
        """Spell dense axes as uniform partitions, until there are at least `depth` partitions."""
        dtype = dtype or self.index_dtype
        if (more := depth - self.depth) <= 0:
            return self.astype(dtype)
        if self.flat.shape.rank is None:
            shape = raw_ops.Shape(input=self.flat, out_type=dtype)
            sizes = [shape[axis] for axis in range(more + 1)]
            flat = raw_ops.Reshape(tensor=self.flat, shape=join([[math.prod(sizes)], shape[more + 1 :]]))
        elif more < len(sizes := dims(self.flat, dtype)):
            flat = reshape(self.flat, [math.prod(sizes[: more + 1]), *sizes[more + 1 :]])
        else:
            raise ValueError(f"a tensor of shape {self.shape} cannot have {depth} ragged axes")
        added = [Partition.of_uniform(sizes[at], math.prod(sizes[:at]), dtype) for at in range(1, more + 1)]
        return Rows(flat, (*self.astype(dtype).partitions, *added))

    def take(self, indices: Tensor) -> Rows:
        """Return the rows at a vector of indices."""
        if not self.partitions:
            return Rows(pick(self.flat, indices))
        nested, flat = raw_ops.RaggedGather(
            params_nested_splits=[part.splits for part in self.partitions],
            params_dense_values=self.flat,
            indices=indices,
            OUTPUT_RAGGED_RANK=self.depth,
        )
        return Rows(flat, tuple(Partition(splits, old.uniform) for splits, old in zip(nested, self.partitions)))

    def between(self, start: Size, stop: Size) -> Rows:
        """Return a run of rows, whose bounds are in range and in order."""
        if not self.partitions:
            return Rows(with_items_of(self.flat[start:stop], self.flat))
        splits = with_items_of(self.outer.splits[start : stop + 1], self.outer.splits)
        first = splits[0]
        return self.values.between(first, splits[-1]).under(Partition(splits - first, self.outer.uniform))

    def expand_dims(self, axis: int) -> Rows:
        if not self.partitions:
            return Rows(raw_ops.ExpandDims(input=self.flat, axis=axis))
        if axis > 1:
            return self.values.expand_dims(axis - 1).under(self.outer)
        size, nrows = (1, self.nrows()) if axis else (self.nrows(), 1)
        return self.under(Partition.of_uniform(size, nrows, self.index_dtype))

    def merge_dims(self, first: int, last: int) -> Rows:
        if first == last:
            return self
        if not self.partitions:
            sizes = dims(self.flat)
            return Rows(reshape(self.flat, [*sizes[:first], math.prod(sizes[first : last + 1]), *sizes[last + 1 :]]))
        if first == 0:
            return self.values.merge_dims(0, last - 1)
        if first > 1:
            return self.values.merge_dims(first - 1, last - 1).under(self.outer)
        outer, inner, *rest = self.deepened(2).partitions
        uniform = None if outer.uniform is None or inner.uniform is None else outer.uniform * inner.uniform
        both = Partition(pick(inner.splits, outer.splits), uniform)
        return Rows(self.deepened(2).flat, (both, *rest)).merge_dims(1, last - 1)

    def coordinates(self) -> list[Tensor]:
        """Return, for the first axis and each partitioned one, where each of the flat values is along it."""
        columns: list[Tensor] = []
        for part in self.partitions:
            row_ids = part.row_ids()
            columns = [*([pick(column, row_ids) for column in columns] or [row_ids]), part.offsets()]
        return columns

    def bounds(self, dtype: DType) -> Tensor:
        """Return the shape of the smallest dense tensor that would hold it."""
        longest = [
            raw_ops.Maximum(x=raw_ops.Max(input=part.lengths(), axis=0), y=0) if part.uniform is None else part.uniform
            for part in self.partitions
        ]
        longest = [size if isinstance(size, int) else as_index(size, dtype) for size in longest]
        return join(
            [as_index([self.nrows(dtype), *longest], dtype), raw_ops.Shape(input=self.flat, out_type=dtype)[1:]]
        )


def shared_index_dtype(operands: Sequence[Rows]) -> DType:
    return int32 if {rows.index_dtype for rows in operands if rows.partitions} == {int32} else int64
