"""Ops that read a part of a variable. They copy it under the lock, so the next update stays in place."""

import math

import numpy as np

from oprack import DType, IndexedSlices, Tensor, int64, raw_ops
from oprack.pack import (
    INDICES,
    Array,
    Checked,
    Ints,
    Spec,
    define,
    require,
    require_allocatable,
    require_indices,
    require_rank,
)
from oprack.pack.runtime import VariableState
from oprack_state._rows import as_matrix, rows_at

gather = define(
    "ResourceGather(resource: resource, indices: Tindices; dtype: type, batch_dims: int >= 0 = 0, "
    "validate_indices: bool = True) -> output: dtype",
    "Reads the slices of a variable that the indices name, along the first axis after the batch axes.",
    stateful=True,
    Tindices=INDICES,
)
gather.reads_like(lambda attrs: ("GatherV2", attrs["batch_dims"]))


@gather.check
def check_gather(indices: Spec, batch_dims: int) -> Checked:
    require(batch_dims <= indices.rank, f"batch_dims is {batch_dims}, but indices has shape {list(indices.shape)}")
    return Checked(None)  # Even the rank is the variable's, which a handle does not show.


@gather.kernel
def gather_kernel(resource: Array, indices: Array, dtype: DType, batch_dims: int) -> Array:
    def take(buffer: Array) -> Array:
        require_rank("the variable", buffer, at_least=batch_dims + 1)
        size, rest = buffer.shape[batch_dims], buffer.shape[batch_dims + 1 :]
        require_indices("indices", indices, size)
        rows = indices
        if batch_dims:
            batch = buffer.shape[:batch_dims]
            require(
                indices.shape[:batch_dims] == batch,
                f"indices has shape {list(indices.shape)}, which must start with the batch shape {list(batch)}",
            )
            rows = as_matrix(indices, batch_dims) + size * np.arange(math.prod(batch))[:, None]
        require_allocatable(indices.shape + rest, dtype)
        return as_matrix(buffer, batch_dims + 1).take(rows, 0).reshape(indices.shape + rest)

    return VariableState.of(resource, dtype).peek(take)


@gather.gradient("resource")
def gather_gradient(grad: Tensor, resource: Tensor, indices: Tensor, indices_shape: Ints, batch_dims: int) -> object:
    if batch_dims:  # The slices are not rows, so this gradient is dense.
        batch = np.moveaxis(np.indices(indices_shape)[:batch_dims], 0, -1).astype(indices.dtype.numpy)
        coordinates = raw_ops.ConcatV2(values=[batch, raw_ops.ExpandDims(input=indices, axis=-1)], axis=-1)
        return _scatter_into_zeros(grad, coordinates, resource)
    shape = raw_ops.VariableShape(input=resource, out_type=int64)
    if len(indices_shape) != 1:
        count = math.prod(indices_shape)
        values_shape = raw_ops.ConcatV2(values=[np.array([count], np.int64), shape[1:]], axis=0)
        grad = raw_ops.Reshape(tensor=grad, shape=values_shape)
        indices = raw_ops.Reshape(tensor=indices, shape=[count])
    return IndexedSlices(grad, indices, shape)


gather_nd = define(
    "ResourceGatherNd(resource: resource, indices: Tindices; dtype: type) -> output: dtype",
    "Reads the elements or slices of a variable at the coordinates in the last axis of the indices.",
    stateful=True,
    Tindices=INDICES,
)
gather_nd.reads_like(lambda attrs: ("GatherNd",))


@gather_nd.check
def check_gather_nd(indices: Spec) -> Checked:
    require_rank("indices", indices, at_least=1)
    return Checked(None)


@gather_nd.kernel
def gather_nd_kernel(resource: Array, indices: Array, dtype: DType) -> Array:
    def take(buffer: Array) -> Array:
        require_rank("the variable", buffer, at_least=1)
        depth = indices.shape[-1]
        shape = indices.shape[:-1] + buffer.shape[depth:]
        require_allocatable(shape, dtype)
        return as_matrix(buffer, depth).take(rows_at(indices, buffer.shape)[0], 0).reshape(shape)

    return VariableState.of(resource, dtype).peek(take)


@gather_nd.gradient("resource")
def gather_nd_gradient(grad: Tensor, resource: Tensor, indices: Tensor, indices_shape: Ints) -> object:
    if len(indices_shape) == 2 and indices_shape[1] == 1:
        rows = raw_ops.Reshape(tensor=indices, shape=indices_shape[:1])
        return IndexedSlices(grad, rows, raw_ops.VariableShape(input=resource, out_type=int64))
    return _scatter_into_zeros(grad, indices, resource)


def _scatter_into_zeros(grad: Tensor, coordinates: Tensor, resource: Tensor) -> Tensor:
    shape = raw_ops.VariableShape(input=resource, out_type=coordinates.dtype)
    return raw_ops.ScatterNd(indices=coordinates, updates=grad, shape=shape)
