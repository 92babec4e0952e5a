"""The functions of `oprack.sparse` that make sparse tensors, or move their entries."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from oprack import IndexedSlices, Tensor, as_dtype, convert_to_tensor, float32, int64, raw_ops, string
from oprack import bool as bool_
from oprack.pack import structure
from oprack.pack.api import DTypeLike, Like, Name, cast, known, public, with_shape
from oprack_sparse.api._vectors import (
    arange,
    as_index,
    as_size,
    axis_from_front,
    check,
    join,
    length,
    pick,
    true_at,
    with_rank,
    zero_of,
)
from oprack_sparse.api.sparse.tensor import SparseTensor, as_sparse, require_same_entries, shaped


@public("sparse")
def from_dense(tensor: Like, name: Name = None) -> SparseTensor:
    """Return a sparse tensor with an entry for each element that is not zero or empty."""
    dense = convert_to_tensor(tensor)
    indices = raw_ops.Where(condition=dense != zero_of(dense.dtype))
    values = raw_ops.GatherNd(params=dense, indices=indices)
    return shaped(indices, values, raw_ops.Shape(input=dense, out_type=int64), dense.shape)


@public("sparse")
def to_dense(
    sp_input: SparseTensor, default_value: Like = None, validate_indices: bool = True, name: Name = None
) -> Tensor:
    """Fill in what is absent with `default_value`, or zeros. `validate_indices` refuses disorder and repeats."""
    sparse = as_sparse(sp_input)
    dense = raw_ops.SparseToDense(
        sparse_indices=sparse.indices,
        output_shape=sparse.dense_shape,
        sparse_values=sparse.values,
        default_value=zero_of(sparse.dtype) if default_value is None else default_value,
        validate_indices=validate_indices,
    )
    return with_shape(dense, None if sparse.shape.rank is None else sparse.shape)


@public("sparse")
def to_indicator(sp_input: SparseTensor, vocab_size: Like, name: Name = None) -> Tensor:
    """Replace the last axis, whose values are ids, by `vocab_size` booleans that say which ids are there."""
    sparse = as_sparse(sp_input)
    indices = join([sparse.indices[:, :-1], cast(sparse.values, int64)[:, None]], 1)
    shape = join([sparse.dense_shape[:-1], [as_index(vocab_size, int64)]])
    flags = shaped(
        indices,
        raw_ops.Fill(dims=[length(indices)], value=True),
        shape,
        sparse.shape[:-1].concatenate([known(vocab_size)]),
    )
    return to_dense(flags, validate_indices=False)


@public("sparse")
def eye(num_rows: Like, num_columns: Like = None, dtype: DTypeLike = float32, name: Name = None) -> SparseTensor:
    """Return a sparse matrix with ones on its diagonal."""
    shape = [as_size(size, int64) for size in (num_rows, num_rows if num_columns is None else num_columns)]
    diagonal = arange(raw_ops.Min(input=as_index(shape, int64), axis=0), int64)
    ones = cast(raw_ops.OnesLike(x=diagonal), as_dtype(dtype))
    return SparseTensor(raw_ops.Pack(values=[diagonal, diagonal], axis=1), ones, shape)


@public("sparse")
def reorder(sp_input: SparseTensor, name: Name = None) -> SparseTensor:
    """Sort the entries into row-major order."""
    indices, values, shape = sparse = as_sparse(sp_input)
    indices, values = raw_ops.SparseReorder(input_indices=indices, input_values=values, input_shape=shape)
    return shaped(indices, values, shape, sparse.shape)


@public("sparse")
def reshape(sp_input: SparseTensor, shape: Like, name: Name = None) -> SparseTensor:
    """Give the same entries another dense shape with as many elements. One size may be -1."""
    sparse, wanted = as_sparse(sp_input), as_index(shape, int64)
    static = [known(size) for size in shape] if isinstance(shape, list | tuple) else known(wanted)
    if static is not None and None not in static and (count := sparse.shape.num_elements()) is not None:
        rest = math.prod(size for size in static if size != -1)
        static = [count // max(rest, 1) if size == -1 else size for size in static] if static.count(-1) < 2 else [-1]
        if math.prod(static) != count:
            raise ValueError(f"a sparse tensor of shape {sparse.shape} cannot take the shape {known(wanted)}")
    indices, sizes = raw_ops.SparseReshape(
        input_indices=sparse.indices, input_shape=sparse.dense_shape, new_shape=wanted
    )
    return shaped(indices, sparse.values, sizes, static and [None if size == -1 else size for size in static])


@public("sparse")
def reset_shape(sp_input: SparseTensor, new_shape: Like = None) -> SparseTensor:
    """Give the same entries a dense shape that is no smaller, or by default the smallest that holds them."""
    indices, values, old = as_sparse(sp_input)
    if new_shape is None:
        return SparseTensor(indices, values, raw_ops.Maximum(x=raw_ops.Max(input=indices, axis=0), y=-1) + 1)
    new = with_rank(as_index(new_shape, int64), 1, "new_shape")
    check(length(new) == length(old), "new_shape must have the rank of the sparse tensor")
    check(new >= old, "new_shape cannot be smaller than the sparse tensor's shape")
    return SparseTensor(indices, values, new)


@public("sparse")
def expand_dims(sp_input: SparseTensor, axis: Like = None, name: Name = None) -> SparseTensor:
    """Insert an axis of size 1, by default at the end."""
    indices, values, shape = sparse = as_sparse(sp_input)
    axis = -1 if axis is None else axis
    static = None
    if sparse.shape.rank is not None and known(axis) is not None:
        at = axis_from_front(axis, sparse.shape.rank + 1)
        static = [*sparse.shape[:at], 1, *sparse.shape[at:]]
    else:
        at = as_index(axis, int64) % (length(shape) + 1)
    zeros = raw_ops.Fill(dims=[length(indices), 1], value=zero_of(int64))
    return shaped(
        join([indices[:, :at], zeros, indices[:, at:]], 1), values, join([shape[:at], [1], shape[at:]]), static
    )


@public("sparse")
def transpose(sp_input: SparseTensor, perm: Like = None, name: Name = None) -> SparseTensor:
    """Permute the axes, by default into reverse order."""
    indices, values, shape = sparse = as_sparse(sp_input)
    rank = length(shape)
    order = arange(rank, int64)[::-1] if perm is None else as_index(perm, int64)
    static = known(order)
    if static is not None and sorted(static) != list(range(rank if isinstance(rank, int) else len(static))):
        raise ValueError(f"perm must name each axis once, not be {static}")
    moved = raw_ops.GatherV2(params=indices, indices=order, axis=1)
    return reorder(shaped(moved, values, pick(shape, order), static and [sparse.shape[axis] for axis in static]))


@public("sparse")
def concat(
    axis: int, sp_inputs: Sequence[SparseTensor], expand_nonconcat_dims: bool = False, name: Name = None
) -> SparseTensor:
    """Join sparse tensors along an axis. With `expand_nonconcat_dims`, the other axes grow to the largest size."""
    if not isinstance(sp_inputs, list | tuple):
        raise TypeError("sp_inputs must be a list of SparseTensors")
    parts = [as_sparse(part, "each of sp_inputs") for part in sp_inputs]
    if len(parts) == 1:
        return parts[0]
    shapes = [part.dense_shape for part in parts]
    if expand_nonconcat_dims:
        rank = length(shapes[0])
        is_joined, most = arange(rank, int64) == axis % rank, raw_ops.Max(input=shapes, axis=0)
        shapes = [raw_ops.SelectV2(condition=is_joined, t=shape, e=most) for shape in shapes]
    indices, values, shape = raw_ops.SparseConcat(
        indices=[part.indices for part in parts], values=[part.values for part in parts], shapes=shapes, concat_dim=axis
    )
    static = None
    if all(part.shape.rank for part in parts):
        by_axis = list(zip(*(part.shape for part in parts)))
        static = [
            None if None in sizes else (sum if at == axis % len(by_axis) else max)(sizes)
            for at, sizes in enumerate(by_axis)
        ]
    return shaped(indices, values, shape, static)


@public("sparse")
def split(
    sp_input: SparseTensor | None = None, num_split: int | None = None, axis: Like = None, name: Name = None
) -> list[SparseTensor]:
    """Cut along an axis into `num_split` parts, whose sizes differ by at most one. The larger come first."""
    if sp_input is None or num_split is None or axis is None:
        raise ValueError("sparse.split needs sp_input, num_split and axis")
    indices, values, shape = as_sparse(sp_input)
    parts = raw_ops.SparseSplit(
        split_dim=as_index(axis, int64), indices=indices, values=values, shape=shape, num_split=num_split
    )
    static = None if sp_input.shape.rank is None else [None] * sp_input.shape.rank
    return [shaped(part[0], part[1], part[2], static) for part in zip(*parts)]


@public("sparse")
def slice_(sp_input: SparseTensor, start: Like, size: Like, name: Name = None) -> SparseTensor:
    """Cut out the box that begins at `start` and has the shape `size`, or less where the tensor ends."""
    indices, values, shape = as_sparse(sp_input)
    start, size = as_index(start, int64), as_index(size, int64)
    return SparseTensor(*raw_ops.SparseSlice(indices=indices, values=values, shape=shape, start=start, size=size))


@public("sparse")
def retain(sp_input: SparseTensor, to_retain: Like) -> SparseTensor:
    """Keep the entries for which a vector of booleans is true."""
    indices, values, shape = sparse = as_sparse(sp_input)
    flags = with_rank(convert_to_tensor(to_retain, dtype_hint=bool_), 1, "to_retain")
    check(length(flags) == length(values), "to_retain must have a boolean for each entry")
    kept = true_at(flags)
    return shaped(pick(indices, kept), pick(values, kept), shape, sparse.shape)


@public("sparse")
def fill_empty_rows(sp_input: SparseTensor, default_value: Like, name: Name = None) -> tuple[SparseTensor, Tensor]:
    """Put `default_value` at the start of each empty row. Also return a vector that says which were empty."""
    indices, values, shape = sparse = as_sparse(sp_input)
    indices, values, was_empty, _ = raw_ops.SparseFillEmptyRows(
        indices=indices, values=values, dense_shape=shape, default_value=default_value
    )
    return shaped(indices, values, shape, sparse.shape), with_shape(was_empty, [sparse.shape[0]])


@public("sparse")
def mask(a: IndexedSlices, mask_indices: Like, name: Name = None) -> IndexedSlices:
    """Drop the slices whose index is among `mask_indices`."""
    indices, kept = raw_ops.ListDiff(x=a.indices, y=mask_indices)
    return IndexedSlices(pick(a.values, kept), indices, a.dense_shape)


@public("sparse")
def map_values(op: Callable[..., Any], *args: Any, **kwargs: Any) -> SparseTensor:
    """Call `op` with the values in place of each sparse argument, and put its result at their common indices."""
    leaves, tree = structure.flatten((args, kwargs))
    found = [leaf for leaf in leaves if isinstance(leaf, SparseTensor)]
    if not found:
        raise ValueError("sparse.map_values needs a SparseTensor among its arguments")
    for other in found[1:]:
        require_same_entries(found[0], other, "the sparse arguments must have the same indices and shape")
    args, kwargs = tree.unflatten([leaf.values if isinstance(leaf, SparseTensor) else leaf for leaf in leaves])
    return found[0].with_values(op(*args, **kwargs))


@public("io")
def serialize_sparse(sp_input: SparseTensor, out_type: DTypeLike = string, name: Name = None) -> Tensor:
    """Write the indices, values and dense shape as a vector of three strings or variants."""
    indices, values, shape = as_sparse(sp_input)
    return raw_ops.SerializeSparse(sparse_indices=indices, sparse_values=values, sparse_shape=shape, out_type=out_type)


@public("io")
def serialize_many_sparse(sp_input: SparseTensor, out_type: DTypeLike = string, name: Name = None) -> Tensor:
    """Write each row as three strings or variants, in a matrix."""
    indices, values, shape = as_sparse(sp_input)
    return raw_ops.SerializeManySparse(
        sparse_indices=indices, sparse_values=values, sparse_shape=shape, out_type=out_type
    )


@public("io")
def deserialize_many_sparse(
    serialized_sparse: Like, dtype: DTypeLike, rank: int | None = None, name: Name = None
) -> SparseTensor:
    """Stack serialized sparse tensors, in the smallest shape that holds each. `rank` is that of the result."""
    indices, values, shape = raw_ops.DeserializeManySparse(serialized_sparse=serialized_sparse, dtype=dtype)
    return shaped(indices, values, shape, None if rank is None else [None] * rank)
