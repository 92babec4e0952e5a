"""`Partition`: how a run of items is divided into rows."""

from __future__ import annotations

import numpy as np

from oprack import DType, Tensor, int64, raw_ops
from oprack.pack.api import Size, cast, with_shape
from oprack_sparse.api._vectors import arange, as_index, as_size, check_same, join, length, pick, static


class Partition:
    """Row `i` holds the items from `splits[i]` up to `splits[i + 1]`. If `uniform` is not None, each has that many.

    Nothing is cached but what a constructor was given, since a tensor made in one graph is of no use in another.
    """

    __slots__ = ("_row_ids", "splits", "uniform")

    def __init__(self, splits: Tensor, uniform: Size | None = None, row_ids: Tensor | None = None) -> None:
        self.splits = splits
        self.uniform = uniform
        self._row_ids = row_ids

    @classmethod
    def of_lengths(cls, lengths: Tensor) -> Partition:
        return cls(join([np.zeros(1, lengths.dtype.numpy), raw_ops.Cumsum(x=lengths, axis=0)]))

    @classmethod
    def of_row_ids(cls, row_ids: Tensor, nrows: Size) -> Partition:
        return cls(cls.of_lengths(_counts(row_ids, nrows)).splits, row_ids=row_ids)

    @classmethod
    def of_uniform(cls, size: Size, nrows: Size, dtype: DType) -> Partition:
        size = as_size(size, dtype)
        return cls(arange(nrows + 1, dtype) * size, size)

    @property
    def dtype(self) -> DType:
        return self.splits.dtype

    @property
    def static_size(self) -> int | None:
        return self.uniform if isinstance(self.uniform, int) else None

    @property
    def nrows(self) -> Size:
        return length(self.splits, self.dtype) - 1

    @property
    def count(self) -> Size:
        """The number of items in all rows."""
        if self.uniform is not None:
            return self.uniform * self.nrows
        return as_size(self.splits[-1], self.dtype)

    def starts(self) -> Tensor:
        return self.splits[:-1]

    def lengths(self) -> Tensor:
        return self.splits[1:] - self.splits[:-1]

    def row_ids(self) -> Tensor:
        """Return the row of each item, which is the number of rows that end at or before it."""
        if self._row_ids is not None:
            return self._row_ids
        return raw_ops.Cumsum(x=_counts(self.splits[1:], self.count), axis=0)

    def offsets(self) -> Tensor:
        """Return the position of each item in its row."""
        offsets = raw_ops.RaggedRange(starts=0, limits=self.lengths(), deltas=1).rt_dense_values
        return with_shape(offsets, [None])

    def spread(self, per_row: Tensor) -> Tensor:
        """Repeat a value of each row for each of its items."""
        return pick(per_row, self.row_ids())

    def ragged(self) -> Partition:
        """Return the same rows, without the promise that they are uniform."""
        return Partition(self.splits, row_ids=self._row_ids)

    def astype(self, dtype: DType) -> Partition:
        if dtype is self.dtype:
            return self
        return Partition(cast(self.splits, dtype), None if self.uniform is None else as_size(self.uniform, dtype))

    def require_same(self, other: Partition, message: str) -> None:
        if self.splits is not other.splits:
            dtype = self.dtype if self.dtype is other.dtype else int64
            check_same(cast(self.splits, dtype), cast(other.splits, dtype), message)


def _counts(ids: Tensor, size: Size) -> Tensor:
    """Count how often each number below `size` occurs."""
    counts = raw_ops.DenseBincount(input=ids, size=as_index(size, ids.dtype), weights=np.zeros(0, ids.dtype.numpy))
    return with_shape(counts, [static(size)])
