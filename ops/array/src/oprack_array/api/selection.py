"""Picking elements out, and putting them in."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oprack import Tensor, convert_to_tensor, int32, raw_ops
from oprack.pack.api import (
    DTypeLike,
    Like,
    Name,
    cast,
    constant_axis,
    flat,
    indices_below,
    known,
    public,
    rank_of,
    sizes,
    with_shape,
)
from oprack.pack.runtime import BaseVariable


@public()
def slice_(input_: Like, begin: Like, size: Like, name: Name = None) -> Tensor:
    """Return the block that starts at `begin` and has this `size`, where -1 reaches to the end."""
    return raw_ops.Slice(input=input_, begin=begin, size=size)


@public()
def gather(
    params: Like, indices: Like, validate_indices: Any = None, axis: Like = None, batch_dims: int = 0, name: Name = None
) -> Tensor:
    """Pick slices along an axis. With `batch_dims`, each item of the batch has its own indices.

    With `axis=0` no batch comes before the axis, so `batch_dims` is ignored.
    `validate_indices` has no effect: an index out of range is always an error.
    """
    axis = batch_dims if axis is None else axis
    if type(axis) is int and axis == 0:
        batch_dims = 0
    if isinstance(params, BaseVariable) and type(axis) is int and axis == 0:
        return params.sparse_read(indices)  # type: ignore[attr-defined]  # Its gradient is only the rows read.
    return raw_ops.GatherV2(params=params, indices=indices, axis=axis, batch_dims=known(batch_dims))


@public()
def gather_nd(
    params: Like, indices: Like, batch_dims: int = 0, name: Name = None, bad_indices_policy: str = ""
) -> Tensor:
    """Pick the elements or slices at the coordinates in the last axis of `indices`.

    Coordinates out of range are an error, or give zeros if `bad_indices_policy` is "IGNORE".
    """
    if batch_dims := known(batch_dims):
        indices = convert_to_tensor(indices)
        *shape, _ = sizes(indices, "gather_nd")
        params = convert_to_tensor(params)
        if not 0 < batch_dims <= len(shape) or not params.shape[:batch_dims].is_compatible_with(
            indices.shape[:batch_dims]
        ):
            raise ValueError(f"gather_nd: {params.shape} and {indices.shape} do not share {batch_dims} batch_dims")
        places = [
            raw_ops.Reshape(tensor=indices_below(size), shape=[size, *[1] * (len(shape) - axis)])
            for axis, size in enumerate(shape[:batch_dims])
        ]
        places = [raw_ops.BroadcastTo(input=cast(place, indices.dtype), shape=[*shape, 1]) for place in places]
        indices = raw_ops.ConcatV2(values=[*places, indices], axis=-1)
    return raw_ops.GatherNd(params=params, indices=indices, bad_indices_policy=bad_indices_policy)


@public()
def where(condition: Like, x: Like = None, y: Like = None, name: Name = None) -> Tensor:
    """Take `x` where the condition holds and `y` elsewhere. With neither, list the coordinates where it holds."""
    if (x is None) != (y is None):
        raise ValueError("where needs both x and y, or neither")
    return raw_ops.Where(condition=condition) if x is None else raw_ops.SelectV2(condition=condition, t=x, e=y)


@public()
def boolean_mask(tensor: Like, mask: Like, axis: Like = None, name: Name = "boolean_mask") -> Tensor:
    """Keep the slices where `mask` is true. Its axes, which start at `axis` of the tensor, become one."""
    tensor, mask = convert_to_tensor(tensor), convert_to_tensor(mask)
    start = 0 if axis is None else known(axis)
    if start is None or start < 0:
        start = constant_axis(axis, rank_of(tensor, "boolean_mask"))
    stop = start + rank_of(mask, "boolean_mask")
    if start == stop or not tensor.shape[start:stop].is_compatible_with(mask.shape):
        raise ValueError(f"a mask of shape {mask.shape} does not fit axis {start} of a tensor of shape {tensor.shape}")
    if stop - start > 1 and tensor.ndim is None:
        whole = raw_ops.Shape(input=tensor)
        parts = [whole[:start], raw_ops.Prod(input=whole[start:stop], axis=0, keep_dims=True), whole[stop:]]
        tensor = raw_ops.Reshape(tensor=tensor, shape=raw_ops.ConcatV2(values=parts, axis=0))
    elif stop - start > 1:
        shape = sizes(tensor, "boolean_mask")
        shape[start:stop] = [math.prod(shape[start:stop])]
        tensor = raw_ops.Reshape(tensor=tensor, shape=shape)
    return raw_ops.GatherV2(params=tensor, indices=flat(raw_ops.Where(condition=flat(mask))), axis=start)


@public()
def strided_slice(
    input_: Like,
    begin: Like,
    end: Like,
    strides: Like = None,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    var: Any = None,
    name: Name = None,
) -> Tensor:
    """Slice as `input_[begin:end:strides, ...]` does. Bit i of a mask says what kind of index the i-th is.

    With a variable as `var`, the result has an `assign` method, which replaces that part of the variable.
    """
    bounds = {"begin": begin, "end": end, "strides": raw_ops.OnesLike(x=begin) if strides is None else strides}
    bounds |= {"begin_mask": begin_mask, "end_mask": end_mask, "ellipsis_mask": ellipsis_mask}
    bounds |= {"new_axis_mask": new_axis_mask, "shrink_axis_mask": shrink_axis_mask}
    part = raw_ops.StridedSlice(input=input_, **bounds)

    def assign(value: Like, name: Name = None) -> Any:
        raw_ops.ResourceStridedSliceAssign(ref=var.handle, value=convert_to_tensor(value, var.dtype), **bounds)
        return var

    if var is not None:
        part.assign = assign
    return part


@public()
def scatter_nd(indices: Like, updates: Like, shape: Like, name: Name = None, bad_indices_policy: str = "") -> Tensor:
    """Return zeros of this shape, with `updates` added at the coordinates in the last axis of `indices`."""
    result = raw_ops.ScatterNd(indices=indices, updates=updates, shape=shape, bad_indices_policy=bad_indices_policy)
    return with_shape(result, shape)


@public()
def tensor_scatter_nd_update(tensor: Like, indices: Like, updates: Like, name: Name = None) -> Tensor:
    """Return `tensor` with `updates` put at the coordinates in the last axis of `indices`."""
    return raw_ops.TensorScatterUpdate(tensor=tensor, indices=indices, updates=updates)


@public()
def tensor_scatter_nd_add(
    tensor: Like, indices: Like, updates: Like, name: Name = None, bad_indices_policy: str = ""
) -> Tensor:
    """Return `tensor` with `updates` added at the coordinates in the last axis of `indices`."""
    return raw_ops.TensorScatterAdd(
        tensor=tensor, indices=indices, updates=updates, bad_indices_policy=bad_indices_policy
    )


@public()
def tensor_scatter_nd_sub(
    tensor: Like, indices: Like, updates: Like, name: Name = None, bad_indices_policy: str = ""
) -> Tensor:
    """Return `tensor` with `updates` subtracted at the coordinates in the last axis of `indices`."""
    return raw_ops.TensorScatterSub(
        tensor=tensor, indices=indices, updates=updates, bad_indices_policy=bad_indices_policy
    )


@public()
def tensor_scatter_nd_max(
    tensor: Like, indices: Like, updates: Like, name: Name = None, bad_indices_policy: str = ""
) -> Tensor:
    """Return `tensor` raised to `updates` at the coordinates in the last axis of `indices`."""
    return raw_ops.TensorScatterMax(
        tensor=tensor, indices=indices, updates=updates, bad_indices_policy=bad_indices_policy
    )


@public()
def tensor_scatter_nd_min(
    tensor: Like, indices: Like, updates: Like, name: Name = None, bad_indices_policy: str = ""
) -> Tensor:
    """Return `tensor` lowered to `updates` at the coordinates in the last axis of `indices`."""
    return raw_ops.TensorScatterMin(
        tensor=tensor, indices=indices, updates=updates, bad_indices_policy=bad_indices_policy
    )


@public()
def dynamic_partition(data: Like, partitions: Like, num_partitions: int, name: Name = None) -> list[Tensor]:
    """Deal the slices of `data` into a list of tensors, each to the one that `partitions` names."""
    return raw_ops.DynamicPartition(data=data, partitions=partitions, num_partitions=num_partitions)


@public()
def dynamic_stitch(indices: Sequence[Like], data: Sequence[Like], name: Name = None) -> Tensor:
    """Merge tensors into one, in which the slice `data[m][i]` is row `indices[m][i]`. The last wins."""
    result = raw_ops.DynamicStitch(indices=indices, data=data)
    if not result.ndim or result.shape[0] is not None or None in (rows := list(map(known, indices))):
        return result
    return with_shape(result, [max(int(np.max(each, initial=-1)) for each in rows) + 1, *result.shape[1:]])


@public()
def unique(x: Like, out_idx: DTypeLike = int32, name: Name = None) -> Any:
    """Return a vector's distinct values `y`, in order of appearance, and each element's place `idx` among them."""
    return raw_ops.Unique(x=x, out_idx=out_idx)


@public()
def unique_with_counts(x: Like, out_idx: DTypeLike = int32, name: Name = None) -> Any:
    """Return what `unique` does, and the `count` of each value."""
    return raw_ops.UniqueWithCounts(x=x, out_idx=out_idx)


@public()
def unravel_index(indices: Like, dims: Like, name: Name = None) -> Tensor:
    """Turn flat indices into coordinates in the shape `dims`, with a row for each axis."""
    return raw_ops.UnravelIndex(indices=indices, dims=dims)


@public("math")
def invert_permutation(x: Like, name: Name = None) -> Tensor:
    """Return the permutation `y` for which `y[x[i]]` is `i`."""
    return raw_ops.InvertPermutation(x=x)
