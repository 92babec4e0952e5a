"""Ops that reshape, sort, cut and join sparse tensors."""

import math
from functools import lru_cache

import numpy as np

from oprack import Tensor, raw_ops
from oprack.errors import InvalidArgumentError
from oprack.pack import NUMBERS, VALUES, Array, Checked, Spec, define, normalize_axis, require, require_rank
from oprack_sparse._indices import (
    cell_count,
    cells_of,
    check_sparse,
    is_sorted,
    keys_of,
    order_of,
    pick,
    require_inside,
    sizes_of,
    values_at,
)
from oprack_sparse._routing import numbers, send_back

reshape = define(
    "SparseReshape(input_indices: int64, input_shape: int64, new_shape: int64)"
    " -> output_indices: int64, output_shape: int64",
    "Gives the indices that a sparse tensor has in another dense shape, of which one size may be -1.",
)


@reshape.check
def check_reshape(input_indices: Spec, input_shape: Spec, new_shape: Spec) -> Checked:
    count, _ = check_sparse(input_indices, None, input_shape, "input_")
    require_rank("new_shape", new_shape, 1)
    return Checked((count, new_shape.size), new_shape.shape)


@reshape.kernel
def reshape_kernel(input_indices: Array, input_shape: Array, new_shape: Array) -> tuple[Array, Array]:
    old = tuple(sizes_of("input_shape", input_shape))
    new = _resolve(tuple(new_shape.tolist()), old)
    if new == old:
        return input_indices, input_shape
    cells = cells_of("input_indices", input_indices, old)
    if 0 < len(cells) <= 64 and 0 < len(new) <= 32:  # Fewer calls, but slower for each entry.
        return np.array(np.unravel_index(cells, new)).T, np.array(new)
    indices = np.empty((len(cells), len(new)), np.int64)
    for axis in range(len(new) - 1, 0, -1):
        outer = cells // new[axis]
        indices[:, axis] = cells - outer * new[axis]
        cells = outer
    indices[:, :1] = cells[:, None]
    return indices, np.array(new, np.int64)


@lru_cache(maxsize=256)
def _resolve(new: tuple[int, ...], old: tuple[int, ...]) -> tuple[int, ...]:
    """Replace a size of -1, so that the new shape has as many elements as the old."""
    sizes, count = list(new), cell_count("input_shape", old)
    resolved = sizes.copy()
    if -1 in sizes and (known := -math.prod(sizes)) > 0:
        resolved[sizes.index(-1)] = count // known
    if resolved and min(resolved) < 0:
        raise InvalidArgumentError(f"new_shape is {sizes}; its only negative size may be one -1, and not beside a 0")
    if math.prod(resolved) != count:
        raise InvalidArgumentError(f"new_shape is {sizes}, which does not fit the {count} elements of input_shape")
    return tuple(resolved)


reorder = define(
    "SparseReorder(input_indices: int64, input_values: T, input_shape: int64)"
    " -> output_indices: int64, output_values: T",
    "Sorts the entries of a sparse tensor into row-major order.",
    T=VALUES,
)


@reorder.check
def check_reorder(input_indices: Spec, input_values: Spec, input_shape: Spec) -> Checked:
    check_sparse(input_indices, input_values, input_shape, "input_")
    return Checked(input_indices.shape, input_values.shape)


@reorder.kernel(widen=False)
def in_order(input_indices: Array, input_values: Array) -> tuple[Array, Array]:
    order = order_of(keys_of(input_indices.T, len(input_indices)))
    return pick(input_indices, order), input_values[order]


@reorder.gradient("input_values")
def reorder_gradient(
    grads: tuple[Tensor, ...], input_indices: Tensor, input_values: Tensor, input_shape: Tensor
) -> Tensor:
    _, moved = raw_ops.SparseReorder(
        input_indices=input_indices, input_values=numbers(input_values), input_shape=input_shape
    )
    return send_back(grads[1], moved, input_values)


slice_ = define(
    "SparseSlice(indices: int64, values: T, shape: int64, start: int64, size: int64)"
    " -> output_indices: int64, output_values: T, output_shape: int64",
    "Cuts a box out of a sparse tensor; the box ends where the tensor does.",
    T=VALUES,
)


@slice_.check
def check_slice(indices: Spec, values: Spec, shape: Spec, start: Spec, size: Spec) -> Checked:
    _, rank = check_sparse(indices, values, shape)
    for name, vector in (("start", start), ("size", size)):
        require(vector.shape == (rank,), f"{name} must have shape [{rank}], not {list(vector.shape)}")
    return Checked((None, rank), (None,), (rank,))


@slice_.kernel(widen=False)
def slice_kernel(indices: Array, values: Array, shape: Array, start: Array, size: Array) -> tuple[Array, Array, Array]:
    firsts, wanted = start.tolist(), sizes_of("size", size)
    sizes = [max(min(n, whole - first), 0) for whole, first, n in zip(sizes_of("shape", shape), firsts, wanted)]
    if any(firsts):
        indices = indices - start
    outside = indices.view(np.uint64) >= size.view(np.uint64)  # A negative index is a huge one here.
    if np.count_nonzero(outside):
        is_dropped = outside[:, 0]
        for axis in range(1, len(sizes)):  # Far faster than `any` along so short an axis.
            is_dropped = is_dropped | outside[:, axis]
        kept = (~is_dropped).nonzero()[0]
        indices, values = indices.take(kept, 0), values[kept]
    return indices, values, np.array(sizes, np.int64)


@slice_.gradient("values")
def slice_gradient(
    grads: tuple[Tensor, ...], indices: Tensor, values: Tensor, shape: Tensor, start: Tensor, size: Tensor
) -> Tensor:
    _, moved, _ = raw_ops.SparseSlice(indices=indices, values=numbers(values), shape=shape, start=start, size=size)
    return send_back(grads[1], moved, values)


slice_grad = define(
    "SparseSliceGrad(backprop_val_grad: T, input_indices: int64, input_start: int64, output_indices: int64)"
    " -> val_grad: T",
    "Gives each entry of a sparse tensor the gradient of its copy in a slice, or 0.",
    T=NUMBERS,
)


@slice_grad.check
def check_slice_grad(backprop_val_grad: Spec, input_indices: Spec, input_start: Spec, output_indices: Spec) -> Checked:
    count, rank = check_sparse(input_indices, None, None, "input_")
    require(input_start.shape == (rank,), f"input_start must have shape [{rank}], not {list(input_start.shape)}")
    require_rank("backprop_val_grad", backprop_val_grad, 1)
    shape = (backprop_val_grad.size, rank)
    require(output_indices.shape == shape, f"output_indices has shape {list(output_indices.shape)}, not {list(shape)}")
    return Checked((count,))


@slice_grad.kernel(widen=False)
def slice_grad_kernel(
    backprop_val_grad: Array, input_indices: Array, input_start: Array, output_indices: Array
) -> Array:
    return values_at(input_indices, output_indices + input_start, backprop_val_grad)


@slice_grad.gradient("backprop_val_grad")
def slice_grad_gradient(
    grad: Tensor, backprop_val_grad: Tensor, input_indices: Tensor, input_start: Tensor, output_indices: Tensor
) -> Tensor:
    moved = raw_ops.SparseSliceGrad(
        backprop_val_grad=numbers(backprop_val_grad),
        input_indices=input_indices,
        input_start=input_start,
        output_indices=output_indices,
    )
    return send_back(grad, moved, backprop_val_grad)


split = define(
    "SparseSplit(split_dim: static int64, indices: int64, values: T, shape: int64; num_split: int >= 1)"
    " -> output_indices: num_split * int64, output_values: num_split * T, output_shape: num_split * int64",
    "Cuts a sparse tensor along an axis into parts whose sizes differ by at most one, the larger first.",
    T=VALUES,
)


@split.check
def check_split(split_dim: Array, indices: Spec, values: Spec, shape: Spec, num_split: int) -> Checked:
    require_rank("split_dim", split_dim, 0)
    _, rank = check_sparse(indices, values, shape)
    axis = normalize_axis(split_dim.item(), rank, "split_dim")
    return Checked([(None, rank)] * num_split, [(None,)] * num_split, [(rank,)] * num_split, axis=axis)


@split.kernel(widen=False)
def split_kernel(indices: Array, values: Array, shape: Array, axis: int, num_split: int) -> tuple[list[Array], ...]:
    sizes = sizes_of("shape", shape)
    require(num_split <= sizes[axis], f"num_split is {num_split}, but the axis has a size of only {sizes[axis]}")
    places = np.ascontiguousarray(indices[:, axis])
    require_inside("indices", places[:, None], [sizes[axis]])
    size, larger = divmod(sizes[axis], num_split)
    shapes = np.tile(shape, (num_split, 1))
    shapes[:, axis] = size + (np.arange(num_split) < larger)
    starts = shapes[:, axis].cumsum() - shapes[:, axis]
    parts = np.maximum(places // (size + 1), (places - larger) // size) if larger else places // size
    # NumPy sorts the narrowest integers by radix.
    order = slice(None) if is_sorted(parts) else parts.astype(np.min_scalar_type(num_split)).argsort(kind="stable")
    cuts = parts[order].searchsorted(np.arange(1, num_split))
    shifted = np.split(indices.copy() if isinstance(order, slice) else indices.take(order, 0), cuts)
    for part, start in zip(shifted[1:], starts[1:]):
        part[:, axis] -= start
    return shifted, np.split(pick(values, order), cuts), list(shapes)


concat = define(
    "SparseConcat(indices: N * int64, values: N * T, shapes: N * int64; concat_dim: int)"
    " -> output_indices: int64, output_values: T, output_shape: int64",
    "Joins sparse tensors along an axis.",
    T=VALUES,
)
concat.not_differentiable()


@concat.check
def check_concat(indices: list[Spec], values: list[Spec], shapes: list[Spec], concat_dim: int) -> Checked:
    require(len(indices) >= 2, f"indices must list at least 2 tensors, not {len(indices)}")
    counts, ranks = zip(
        *(check_sparse(*parts, f"input {at}'s ") for at, parts in enumerate(zip(indices, values, shapes)))
    )
    require(ranks.count(ranks[0]) == len(ranks), f"shapes must all have one rank, not {list(ranks)}")
    axis = normalize_axis(concat_dim, ranks[0], "concat_dim")
    return Checked((sum(counts), ranks[0]), (sum(counts),), (ranks[0],), axis=axis)


@concat.kernel(widen=False)
def concat_kernel(indices: list[Array], values: list[Array], shapes: list[Array], axis: int) -> tuple[Array, ...]:
    sizes = [sizes_of("shapes", shape) for shape in shapes]
    others = {(*shape[:axis], *shape[axis + 1 :]) for shape in sizes}
    require(len(others) == 1, f"shapes may differ only on axis {axis}, but are {sizes}")
    widths = [shape[axis] for shape in sizes]
    shape = [*sizes[0][:axis], sum(widths), *sizes[0][axis + 1 :]]
    cell_count("the concatenation of shapes", [size or 1 for size in shape])
    joined = np.concatenate(indices)
    joined[:, axis] += np.cumsum([0, *widths[:-1]]).repeat([len(part) for part in indices])
    return *in_order(joined, np.concatenate(values)), np.array(shape)
