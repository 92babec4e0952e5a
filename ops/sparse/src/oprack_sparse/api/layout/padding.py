"""Between ragged rows and padded dense tensors."""

from collections.abc import Sequence

from oprack import DType, Tensor, TensorShape, convert_to_tensor, int64, raw_ops
from oprack.pack.api import Like, Size, all_axes, cast, known, with_shape
from oprack_sparse.api._vectors import (
    arange,
    as_index,
    check,
    index_tensor,
    length,
    reshape,
    runs,
    with_rank,
    zero_of,
)
from oprack_sparse.api.layout.partition import Partition
from oprack_sparse.api.layout.rows import Rows


def pad(rows: Rows, default: Like = None, shape: Like = None) -> Tensor:
    """Return a dense tensor. A size in `shape` crops or pads its axis, and None or -1 fits the longest row."""
    if not rows.partitions:
        return rows.flat
    flat = rows.flat
    default = zero_of(flat.dtype) if default is None else convert_to_tensor(default, flat.dtype)
    wanted: Like = -1
    static = None
    if flat.shape.rank is not None:
        sizes = _wanted_sizes(shape, rows.rank)
        for axis, part in enumerate(rows.partitions, 1):
            if part.uniform is not None and isinstance(sizes[axis], int) and sizes[axis] < 0:
                sizes[axis] = part.uniform if isinstance(part.uniform, int) else as_index(part.uniform, int64)
        if any(not isinstance(size, int) or size >= 0 for size in sizes[rows.depth + 1 :]):
            flat = _resize_items(flat, sizes[rows.depth + 1 :], default)
        wanted = [*sizes[: rows.depth + 1], *[-1] * (rows.rank - rows.depth - 1)]
        static = [
            None if not isinstance(size, int) else size if size >= 0 else own for size, own in zip(sizes, rows.shape)
        ]
    elif shape is not None:
        wanted = shape if isinstance(shape, Tensor) else [-1 if size is None else size for size in shape]
    dense = raw_ops.RaggedTensorToTensor(
        shape=as_index(wanted, int64),
        values=flat,
        default_value=default,
        row_partition_tensors=[part.splits for part in rows.partitions],
        row_partition_types=["ROW_SPLITS"] * rows.depth,
    )
    return with_shape(dense, static)


def _wanted_sizes(shape: Like, rank: int) -> list[Size]:
    if shape is None or (isinstance(shape, TensorShape) and shape.rank is None):
        return [-1] * rank
    if not isinstance(shape, list | tuple):
        vector = convert_to_tensor(shape)
        shape = known(vector) or [vector[axis] for axis in range(vector.shape[0] or rank)]
        shape = [-1] * rank if shape == -1 else shape
    if len(shape) != rank:
        raise ValueError(f"shape has {len(shape)} sizes, but the ragged tensor has rank {rank}")
    sizes = [-1 if size is None else size for size in shape]
    return [as_index(size, int64) if known(size) is None else known(size) for size in sizes]


def _resize_items(flat: Tensor, sizes: Sequence[Size], default: Tensor) -> Tensor:
    if all(isinstance(size, int) and size in (-1, own) for size, own in zip(sizes, flat.shape[1:])):
        return flat
    spelled = Rows(flat).deepened(len(sizes))
    if default.shape.rank:
        raise ValueError("default_value must be a scalar where shape resizes an axis that is not ragged")
    return pad(spelled, default, [-1, *sizes])


def unpad(dense: Tensor, lengths: Like, padding: Like, depth: int, dtype: DType) -> Rows:
    """Make `depth` axes ragged. The last loses what is past `lengths`, or its trailing `padding`."""
    rows = Rows(dense).deepened(depth, dtype)
    if lengths is None and padding is None:
        return rows
    last = rows.partitions[-1]
    if padding is not None:
        lengths = _unpadded_lengths(rows.flat, last, convert_to_tensor(padding, dense.dtype))
    return _shortened(Rows(rows.flat, (last,)), lengths).under(*rows.partitions[:-1])


def unpad_nested(dense: Tensor, nested_lengths: Sequence[Like], dtype: DType) -> Rows:
    """Keep the start of each row on several axes. Each vector has a length for each item that those before it keep."""
    rows, kept = Rows(dense).deepened(len(nested_lengths), dtype), []
    for lengths in nested_lengths:
        rows = _shortened(rows, lengths)
        kept.append(rows.outer)
        rows = rows.values
    return rows.under(*kept)


def _shortened(rows: Rows, lengths: Like) -> Rows:
    outer = rows.outer
    lengths = cast(with_rank(index_tensor(lengths, "lengths"), 1, "lengths"), outer.dtype)
    check(length(lengths, outer.dtype) == outer.nrows, "lengths must have a number for each row")
    lengths = raw_ops.Maximum(x=raw_ops.Minimum(x=lengths, y=outer.uniform), y=0)
    starts = outer.starts()
    splits, items = runs(starts, starts + lengths)
    return rows.values.take(items).under(Partition(splits))


def _unpadded_lengths(items: Tensor, rows: Partition, padding: Tensor) -> Tensor:
    if not items.shape[1:].is_compatible_with(padding.shape):
        raise ValueError(f"padding has shape {padding.shape}, but must have that of an item, {items.shape[1:]}")
    is_real = raw_ops.Any(input=items != padding, axis=all_axes(items)[1:])
    ends = cast(reshape(is_real, [rows.nrows, rows.uniform]), rows.dtype) * (arange(rows.uniform, rows.dtype) + 1)
    return raw_ops.Maximum(x=raw_ops.Max(input=ends, axis=1), y=0)
