"""Broadcasting among ragged and dense tensors. Only a uniform axis of size 1 stretches."""

import math
from collections.abc import Sequence

from oprack import DType, Tensor
from oprack.pack.api import Size, cast
from oprack_sparse.api._vectors import arange, as_index, check, check_same, dims, pick, reshape, select
from oprack_sparse.api.layout.partition import Partition
from oprack_sparse.api.layout.rows import Rows, shared_index_dtype


def broadcast(operands: Sequence[Rows]) -> tuple[list[Tensor], tuple[Partition, ...]]:
    """Return flat values that broadcast against each other as dense tensors, and the partitions of the result."""
    model, *others = [rows for rows in operands if rows.partitions or rows.flat.shape.rank != 0]
    if all(_is_aligned(rows, model) for rows in others):
        return [rows.flat for rows in operands], model.partitions
    rank, dtype = max(rows.rank for rows in operands), shared_index_dtype(operands)
    depth = max(rows.depth + rank - rows.rank for rows in operands if rows.partitions)
    message = f"the shapes {' and '.join(str(rows.shape) for rows in operands)} do not broadcast: their rows differ"
    walkers = [_Walker(rows.astype(dtype), rank, depth, dtype) for rows in operands]
    partitions: list[Partition] = []
    for axis in range(depth + 1):
        target = _target(walkers, axis, partitions[-1].count if partitions else 1, dtype)
        for walker in walkers:
            walker.descend(axis, target, message)
        partitions.append(target)
    return [walker.flat_values() for walker in walkers], tuple(partitions[1:])


def _is_aligned(rows: Rows, model: Rows) -> bool:
    splits = zip(rows.partitions, model.partitions)
    is_alike = rows.depth == model.depth and rows.flat.shape.rank == model.flat.shape.rank
    return is_alike and all(ours.splits is theirs.splits for ours, theirs in splits)


def _is_one(size: Size) -> bool:
    return isinstance(size, int) and size == 1


class _Walker:
    """Follows one operand down the result's axes, and knows which of its items stands at each of the result's."""

    def __init__(self, rows: Rows, rank: int, depth: int, dtype: DType) -> None:
        sizes = dims(rows.flat, dtype)
        own = [rows.nrows(dtype)] if rows.rank else []
        own += [part if part.uniform is None else part.uniform for part in rows.partitions]
        axes: list[Partition | Size] = [*[1] * (rank - rows.rank), *own, *sizes[1:]]
        self.axes, inner = axes[: depth + 1], axes[depth + 1 :]
        self._flat = reshape(rows.flat, [math.prod(sizes[: max(len(sizes) - len(inner), 0)]), *inner])
        self._is_constant = all(map(_is_one, self.axes))  # The dense op will stretch it.
        self._picks: Tensor | None = None  # None while its items are the result's.

    def partition(self, axis: int) -> Partition:
        """Return its ragged axis as the result sees it."""
        own = self.axes[axis]
        return own if self._picks is None else Partition.of_lengths(pick(own.lengths(), self._picks))

    def descend(self, axis: int, target: Partition, message: str) -> None:
        own = self.axes[axis]
        if self._is_constant:
            return
        if isinstance(own, Partition):
            check_same(self.partition(axis).splits, target.splits, message)
            if self._picks is not None:
                self._picks = target.spread(pick(own.splits, self._picks)) + target.offsets()
            return
        is_same = own is target.uniform or (isinstance(own, int) and own == target.static_size)
        if is_same and self._picks is None:
            return
        owners = arange(target.nrows, target.dtype) if self._picks is None else self._picks
        if _is_one(own):
            self._picks = target.spread(owners)
            return
        size = as_index(own, target.dtype)
        check((size == 1) | (size == (target.lengths() if target.uniform is None else target.uniform)), message)
        self._picks = target.spread(owners * size) + target.offsets() * cast(size != 1, target.dtype)

    def flat_values(self) -> Tensor:
        return self._flat if self._picks is None else pick(self._flat, self._picks)


def _target(walkers: Sequence[_Walker], axis: int, nrows: Size, dtype: DType) -> Partition:
    """Return the result's partition on an axis: the first ragged one, or else the size that is not 1."""
    size: Size = 1
    for walker in walkers:
        own = walker.axes[axis]
        if isinstance(own, Partition):
            return walker.partition(axis)
        if _is_one(size) or (isinstance(own, int) and own != 1):
            size = own
        elif not isinstance(size, int) and not isinstance(own, int):
            size = select(size == 1, own, size)
    return Partition.of_uniform(size, nrows, dtype)
