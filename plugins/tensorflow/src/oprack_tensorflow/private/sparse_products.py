"""The product of two sparse matrices. TensorFlow goes through a CSR form, for which a `SparseTensor` serves here."""

from __future__ import annotations

from typing import Any

import oprack
from oprack import Tensor, raw_ops
from oprack_tensorflow.modules import private

_MODULE = "python.ops.linalg.sparse.sparse_csr_matrix_ops"


@private(f"{_MODULE}.sparse_tensor_to_csr_sparse_matrix")
def to_matrix(indices: Tensor, values: Tensor, dense_shape: Tensor) -> Any:
    return oprack.SparseTensor(indices, values, dense_shape)


@private(f"{_MODULE}.csr_sparse_matrix_to_sparse_tensor")
def from_matrix(sparse_matrix: Any, type: Any) -> Any:
    return sparse_matrix


@private(f"{_MODULE}.sparse_matrix_sparse_mat_mul")
def multiply(a: Any, b: Any, type: Any) -> Any:
    """Pair each element of `a` with the elements of the row of `b` that it meets, and add up the products by place."""
    (_, columns), (rows, _) = oprack.unstack(a.dense_shape[-2:], 2), oprack.unstack(b.dense_shape[-2:], 2)
    oprack.debugging.assert_equal(columns, rows, message="the inner sizes of a sparse product differ")
    oprack.debugging.assert_equal(a.dense_shape[:-2], b.dense_shape[:-2], message="the batch sizes differ")
    b = oprack.sparse.reorder(b)
    row_of_b = _flat(b.indices[:, :-1], b.dense_shape[:-1])
    met = _flat(oprack.concat([a.indices[:, :-2], a.indices[:, -1:]], 1), b.dense_shape[:-1])
    starts, ends = (oprack.searchsorted(row_of_b, met, side, oprack.int64) for side in ("left", "right"))
    pairs = oprack.ragged.range(starts, ends)
    in_a, in_b = pairs.value_rowids(), pairs.values
    shape = oprack.concat([a.dense_shape[:-1], b.dense_shape[-1:]], 0)
    places = oprack.concat([oprack.gather(a.indices[:, :-1], in_a), oprack.gather(b.indices[:, -1:], in_b)], 1)
    places, groups = raw_ops.UniqueV2(x=places, axis=[0])
    products = oprack.gather(a.values, in_a) * oprack.gather(b.values, in_b)
    values = oprack.math.unsorted_segment_sum(products, groups, oprack.shape(places)[0])
    return oprack.sparse.reorder(oprack.SparseTensor(places, values, shape))


def _flat(indices: Tensor, shape: Tensor) -> Any:
    return oprack.reduce_sum(indices * oprack.math.cumprod(shape, exclusive=True, reverse=True), 1)


@private("python.ops.linalg.sparse.sparse.CSRSparseMatrix")
class Matrix:
    def __init__(self, value: Any) -> None:
        self._value = value if isinstance(value, oprack.SparseTensor) else oprack.sparse.from_dense(value)

    def to_sparse_tensor(self) -> Any:
        return self._value

    def to_dense(self) -> Any:
        return oprack.sparse.to_dense(oprack.sparse.reorder(self._value))


@private("python.ops.linalg.sparse.sparse.matmul")
def matmul(a: Any, b: Any) -> Any:
    """The product is sparse only if both are."""
    if isinstance(a, Matrix) and isinstance(b, Matrix):
        return Matrix(multiply(a.to_sparse_tensor(), b.to_sparse_tensor(), None))
    return oprack.matmul(*(x.to_dense() if isinstance(x, Matrix) else x for x in (a, b)))


@private("python.ops.gen_sparse_ops.sparse_reorder")
def sparse_reorder(input_indices: Tensor, input_values: Tensor, input_shape: Tensor, name: str | None = None) -> Any:
    return raw_ops.SparseReorder(input_indices=input_indices, input_values=input_values, input_shape=input_shape)
