"""Ops that pick slices of a tensor by index."""

import math

import numpy as np

from oprack import IndexedSlices, Tensor, int16, int32, int64, raw_ops, uint16
from oprack.pack import (
    INDICES,
    Array,
    Checked,
    Ints,
    Spec,
    define,
    normalize_axis,
    require,
    require_indices,
    require_rank,
    scalar,
    together,
)
from oprack_array._common import replaced, zeros
from oprack_array._rows import POLICY, as_rows, locate

gather = define(
    "Gather(params: Tparams, indices: Tindices; validate_indices: bool = True) -> output: Tparams",
    "Picks rows by index.",
    Tindices=INDICES,
)
gather_v2 = define(
    "GatherV2(params: Tparams, indices: Tindices, axis: static Taxis; batch_dims: int = 0) -> output: Tparams",
    "Picks slices along an axis by index, apart for each item of the first `batch_dims` axes.",
    Tindices=INDICES | int16,
    Taxis=INDICES,
)


@together(gather, gather_v2).check
def check_gather(params: Spec, indices: Spec, axis: Array | None = None, batch_dims: int = 0) -> Checked:
    require_rank("params", params, at_least=1)
    at = 0 if axis is None else normalize_axis(scalar("axis", axis), params.rank)
    require(abs(batch_dims) <= indices.rank, f"batch_dims is {batch_dims}, but indices has rank {indices.rank}")
    batch_dims += indices.rank if batch_dims < 0 else 0
    require(batch_dims <= at, f"batch_dims is {batch_dims}, which is more than axis, {at}")
    batch = params.shape[:batch_dims]
    require(indices.shape[:batch_dims] == batch, f"indices {indices} must start with the batch shape {list(batch)}")
    picked = indices.shape[batch_dims:]
    # Any call is one of params [batch, outer, size, inner] and indices [batch, count].
    blocks = (batch, params.shape[batch_dims:at], params.shape[at : at + 1], params.shape[at + 1 :], picked)
    return Checked(
        replaced(params.shape, at, *picked), axis=at, batch_dims=batch_dims, sizes=tuple(map(math.prod, blocks))
    )


@together(gather, gather_v2).kernel(widen=False)
def gather_kernel(params: Array, indices: Array, axis: int, batch_dims: int, sizes: Ints, output_shape: Ints) -> Array:
    batch, outer, size, inner, count = sizes
    if 0 in output_shape:
        return np.empty(output_shape, params.dtype)
    require_indices("indices", indices, size)
    if not batch_dims:
        return params.take(indices.ravel(), axis, mode="clip").reshape(output_shape)
    rows = np.arange(0, batch * outer * size, size).reshape(batch, outer, 1) + indices.reshape(batch, 1, count)
    return params.reshape(-1, inner).take(rows, 0, mode="clip").reshape(output_shape)


@together(gather, gather_v2).on_sizes
def gather_sizes(params: Array, indices: Array, axis: int, batch_dims: int) -> Array | None:
    positions = indices.astype(np.intp)
    return None if batch_dims or (positions < 0).any() else params.take(positions, axis)


@together(gather, gather_v2).gradient("params")
def gather_gradient(
    grad: Tensor, indices: Tensor, params_shape: Ints, axis: int, sizes: Ints
) -> Tensor | IndexedSlices:
    batch, outer, size, inner, count = sizes
    if indices.dtype is int16:
        indices = raw_ops.Cast(x=indices, DstT=int32)
    if axis == 0:
        rows = raw_ops.Reshape(tensor=grad, shape=(count, *params_shape[1:]))
        return IndexedSlices(rows, raw_ops.Reshape(tensor=indices, shape=[count]), params_shape)
    ids = raw_ops.Reshape(tensor=indices, shape=[batch, count])
    if batch > 1:
        ids = raw_ops.Cast(x=ids, DstT=int64) + np.arange(batch, dtype=np.int64)[:, None] * size
    rows = raw_ops.Transpose(x=raw_ops.Reshape(tensor=grad, shape=[batch, outer, count, inner]), perm=[0, 2, 1, 3])
    sums = raw_ops.UnsortedSegmentSum(data=rows, segment_ids=ids, num_segments=batch * size)
    sums = raw_ops.Transpose(x=raw_ops.Reshape(tensor=sums, shape=[batch, size, outer, inner]), perm=[0, 2, 1, 3])
    return raw_ops.Reshape(tensor=sums, shape=params_shape)


gather_nd = define(
    f"GatherNd(params: Tparams, indices: Tindices; {POLICY}) -> output: Tparams",
    "Picks the slices whose leading coordinates lie along the last axis of `indices`.",
    Tindices=INDICES | [int16, uint16],
)


@gather_nd.check
def check_gather_nd(params: Spec, indices: Spec) -> Ints:
    require_rank("params", params, at_least=1)
    require_rank("indices", indices, at_least=1)
    *outer, depth = indices.shape
    require(depth <= params.rank, f"indices has {depth} coordinates, but params has shape {list(params.shape)}")
    require(params.size or 0 in outer, f"indices asks for slices of params, which is empty: {list(params.shape)}")
    return (*outer, *params.shape[depth:])


@gather_nd.kernel(widen=False)
def gather_nd_kernel(params: Array, indices: Array, bad_indices_policy: str, output_shape: Ints) -> Array:
    rows, valid = locate(indices, params.shape, bad_indices_policy)
    picked = as_rows(params, indices.shape[-1]).take(rows, 0, mode="clip")
    if isinstance(valid, slice):
        return picked.reshape(output_shape)
    output = zeros(output_shape, params.dtype)
    as_rows(output, indices.ndim - 1)[valid] = picked
    return output


@gather_nd.gradient("params")
def gather_nd_gradient(
    grad: Tensor, indices: Tensor, indices_shape: Ints, params_shape: Ints, bad_indices_policy: str
) -> Tensor | IndexedSlices:
    if indices.dtype not in INDICES:
        indices = raw_ops.Cast(x=indices, DstT=int64)
    if indices_shape[1:] == (1,) and bad_indices_policy != "IGNORE":
        return IndexedSlices(grad, raw_ops.Squeeze(input=indices, axis=[1]), params_shape)
    return raw_ops.ScatterNd(indices=indices, updates=grad, shape=params_shape, bad_indices_policy=bad_indices_policy)
