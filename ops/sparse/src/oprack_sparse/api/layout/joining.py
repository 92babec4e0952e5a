"""Concatenating, stacking and tiling."""

from collections.abc import Sequence

from oprack import int32, raw_ops
from oprack.pack.api import Size, with_shape
from oprack_sparse.api._vectors import arange, as_index, check, join, pick, reshape
from oprack_sparse.api.layout.partition import Partition
from oprack_sparse.api.layout.rows import Rows, shared_index_dtype


def concatenate(operands: Sequence[Rows], axis: int, stack: bool = False) -> Rows:
    """Join along an axis, or with `stack` along a new one. At least the second axis of the result is ragged."""
    dtype = shared_index_dtype(operands)
    if axis == 0:
        depth = max(rows.depth for rows in operands) or int(operands[0].rank > 1)
        dtype = dtype if depth else int32
        joined = _end_to_end([rows.deepened(depth, dtype) for rows in operands])
        sizes = as_index([rows.nrows(dtype) for rows in operands], dtype)
        return joined.under(Partition.of_lengths(sizes)) if stack else joined
    if not any(rows.partitions for rows in operands) and axis >= operands[0].rank - 1:
        flats = [rows.flat for rows in operands]
        return Rows(raw_ops.Pack(values=flats, axis=axis) if stack else join(flats, axis))
    first, *others = operands = [rows.deepened(1, dtype) for rows in operands]
    if axis > 1:
        for rows in others:
            first.outer.require_same(rows.outer, "the tensors to join must have the same rows before that axis")
        return concatenate([rows.values for rows in operands], axis - 1, stack).under(first.outer.ragged())
    nrows, count = first.nrows(), len(operands)
    for rows in others:
        check(rows.nrows() == nrows, "the tensors to join must have the same number of rows")
    order = raw_ops.Transpose(x=reshape(arange(nrows * count, dtype), [count, nrows]), perm=[1, 0])
    woven = concatenate(operands, 0).take(reshape(order, [-1]))
    if stack:
        return woven.under(Partition.of_uniform(count, nrows, dtype).ragged())
    splits = woven.outer.splits[::count]
    for rows in operands:  # Any of them may know how many rows there are.
        with_shape(splits, rows.outer.splits.shape)
    return woven.values.under(Partition(splits))


def _end_to_end(operands: Sequence[Rows]) -> Rows:
    levels = zip(*(rows.partitions for rows in operands))
    partitions = [Partition.of_lengths(join([part.lengths() for part in level])) for level in levels]
    return Rows(join([rows.flat for rows in operands]), tuple(partitions))


def tile(rows: Rows, multiples: Sequence[Size]) -> Rows:
    if not rows.partitions:
        return Rows(raw_ops.Tile(input=rows.flat, multiples=list(multiples)))
    outer, dtype = rows.outer, rows.index_dtype
    down, across, *inner = multiples
    chosen = raw_ops.Tile(input=arange(outer.nrows, dtype), multiples=[down])
    repeated = reshape(raw_ops.Tile(input=chosen[:, None], multiples=[1, across]), [-1])
    values = tile(rows.values, [1, *inner]).under(outer).take(repeated).values
    return values.under(Partition.of_lengths(pick(outer.lengths(), chosen) * as_index(across, dtype)))
