"""Ops that make sparse matrices, and take them apart."""

import numpy as np

from oprack import DType, Tensor, int32, raw_ops
from oprack.pack import Array, Checked, Ints, Spec, box, define, require, require_allocatable, require_rank
from oprack_sparse._indices import check_sparse, require_inside, sizes_of
from oprack_sparse.csr._matrix import TYPES, Matrix, check_scalars, entries, opened, sampled

from_sparse = define(
    "SparseTensorToCSRSparseMatrix(indices: int64, values: T, dense_shape: int64) -> sparse_matrix: variant",
    "Makes a sparse matrix, or a batch of them, of a sparse tensor. Entries that share an index are added.",
    T=TYPES,
)


@from_sparse.check
def check_from_sparse(indices: Spec, values: Spec, dense_shape: Spec) -> Ints:
    _, rank = check_sparse(indices, values, dense_shape)
    require(rank == 2 or rank == 3, f"the sparse tensor must have rank 2 or 3, not {rank}")
    return ()


@from_sparse.kernel
def from_sparse_kernel(indices: Array, values: Array, dense_shape: Array) -> Array:
    sizes = sizes_of("dense_shape", dense_shape)
    require(max(sizes) <= int32.max, f"the sizes of a sparse matrix must fit int32, but dense_shape is {sizes}")
    require_inside("indices", indices, sizes)
    return box(Matrix.summed(tuple(sizes), indices, values))


@from_sparse.gradient("values")
def from_sparse_gradient(grad: Tensor, indices: Tensor, T: DType) -> Tensor:
    return sampled(grad, indices, T)


from_dense = define(
    "DenseToCSRSparseMatrix(dense_input: T, indices: int64) -> sparse_output: variant",
    "Makes a sparse matrix, or a batch of them, of a dense tensor's elements at some indices.",
    T=TYPES,
)


@from_dense.check
def check_from_dense(dense_input: Spec, indices: Spec) -> Ints:
    require_rank("dense_input", dense_input, at_least=2, at_most=3)
    _, rank = check_sparse(indices, None, None)
    require(rank == dense_input.rank, f"indices must have {dense_input.rank} columns, not {rank}")
    return ()


@from_dense.kernel
def from_dense_kernel(dense_input: Array, indices: Array) -> Array:
    require_inside("indices", indices, dense_input.shape)
    return from_sparse_kernel(indices, dense_input[tuple(indices.T)], np.array(dense_input.shape))


@from_dense.gradient("dense_input")
def from_dense_gradient(grad: Tensor, indices: Tensor, T: DType) -> Tensor:
    return raw_ops.ScatterNd(indices=indices, updates=sampled(grad, indices, T), shape=entries(grad, T)[2])


to_sparse = define(
    "CSRSparseMatrixToSparseTensor(sparse_matrix: variant; type: type)"
    " -> indices: int64, values: type, dense_shape: int64",
    "Lists the entries of a sparse matrix in row-major order.",
    type=TYPES,
)


@to_sparse.check
def check_to_sparse(sparse_matrix: Spec) -> Checked:
    check_scalars(sparse_matrix)
    return Checked((None, None), (None,), (None,))


@to_sparse.kernel
def to_sparse_kernel(sparse_matrix: Array, type: DType) -> tuple[Array, Array, Array]:
    matrix = opened("sparse_matrix", sparse_matrix, type)
    return matrix.indices, matrix.values, np.array(matrix.shape)


@to_sparse.gradient("sparse_matrix")
def to_sparse_gradient(grads: tuple[Tensor, ...], indices: Tensor, dense_shape: Tensor) -> Tensor:
    return raw_ops.SparseTensorToCSRSparseMatrix(indices=indices, values=grads[1], dense_shape=dense_shape)


to_dense = define(
    "CSRSparseMatrixToDense(sparse_input: variant; type: type) -> dense_output: type",
    "Fills in the zeros of a sparse matrix.",
    type=TYPES,
)


@to_dense.kernel
def to_dense_kernel(sparse_input: Array, type: DType) -> Array:
    matrix = opened("sparse_input", sparse_input, type)
    require_allocatable(matrix.shape, type)
    dense = np.zeros(matrix.shape, type.numpy)
    dense[tuple(matrix.indices.T)] = matrix.values
    return dense


@to_dense.gradient("sparse_input")
def to_dense_gradient(grad: Tensor, sparse_input: Tensor, type: DType) -> Tensor:
    return raw_ops.DenseToCSRSparseMatrix(dense_input=grad, indices=entries(sparse_input, type)[0])


components = define(
    "CSRSparseMatrixComponents(csr_sparse_matrix: variant, index: int32; type: type)"
    " -> row_ptrs: int32, col_inds: int32, values: type",
    "Gives the row splits, the columns and the values of one matrix of a batch.",
    type=TYPES,
)
components.not_differentiable()


@components.check
def check_components(csr_sparse_matrix: Spec, index: Spec) -> Checked:
    check_scalars(csr_sparse_matrix)
    require_rank("index", index, 0)
    return Checked((None,), (None,), (None,))


@components.kernel
def components_kernel(csr_sparse_matrix: Array, index: Array, type: DType) -> tuple[Array, Array, Array]:
    matrix = opened("csr_sparse_matrix", csr_sparse_matrix, type)
    at = index.item()
    require(0 <= at < matrix.batch_size, f"index is {at}, which is not in [0, {matrix.batch_size})")
    height, indices, values = matrix.shape[-2], matrix.indices, matrix.values
    if height > len(values):  # Otherwise the result is smaller than the matrix.
        require_allocatable((height, 4), int32)
    if len(matrix.shape) == 3:
        first, end = indices[:, 0].searchsorted((at, at + 1)).tolist()
        indices, values = indices[first:end], values[first:end]
    return indices[:, -2].searchsorted(np.arange(height + 1)), indices[:, -1], values


count = define(
    "SparseMatrixNNZ(sparse_matrix: variant) -> nnz: int32",
    "Counts the entries of a sparse matrix, or of each matrix of a batch.",
)


@count.kernel
def count_kernel(sparse_matrix: Array) -> Array:
    matrix = opened("sparse_matrix", sparse_matrix)
    require_allocatable((matrix.batch_size, 2), int32)
    return np.bincount(matrix.batches, minlength=matrix.batch_size).reshape(matrix.shape[:-2])
