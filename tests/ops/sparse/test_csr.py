"""Sparse matrices in variants, against dense ones."""

import itertools

import numpy as np
import pytest

import oprack
from oprack import errors, float32, float64, raw_ops
from oprack_kit.testing import check_op, sample

Invalid = errors.InvalidArgumentError
DENSE = np.float32([[0, 2, 0], [3, 0, 4]])
PARTS = {"indices": [[0, 1], [1, 0], [1, 2]], "values": [2.0, 3, 4], "dense_shape": [2, 3]}


def matrix():
    return raw_ops.SparseTensorToCSRSparseMatrix(**PARTS)


def holds(dense):
    return lambda variant: (
        np.array_equal(variant.item().values, dense[dense != 0]) and variant.item().shape == dense.shape
    )


test_from_sparse = check_op(
    "SparseTensorToCSRSparseMatrix",
    sample(**PARTS).gives(holds(DENSE)),
    sample(**PARTS | {"dense_shape": [2, 2]}).raises(Invalid, "outside"),
)
test_from_dense = check_op(
    "DenseToCSRSparseMatrix",
    sample(dense_input=DENSE, indices=PARTS["indices"]).gives(holds(DENSE)),
    sample(dense_input=DENSE, indices=[[0]]).raises(Invalid, "columns"),
)
test_to_sparse = check_op(
    "CSRSparseMatrixToSparseTensor",
    sample(sparse_matrix=matrix, type=float32).gives(*PARTS.values()),
    sample(sparse_matrix=matrix, type=float64).raises(Invalid, "float64"),
)
test_to_dense = check_op(
    "CSRSparseMatrixToDense",
    sample(sparse_input=matrix, type=float32).gives(DENSE),
    sample(sparse_input=lambda: raw_ops.OptionalNone(), type=float32).raises(Invalid, "no sparse matrix"),
)
test_components = check_op(
    "CSRSparseMatrixComponents",
    sample(csr_sparse_matrix=matrix, index=0, type=float32).gives([0, 1, 3], [1, 0, 2], [2, 3, 4]),
    sample(csr_sparse_matrix=matrix, index=1, type=float32).raises(Invalid, "index"),
)
test_count = check_op("SparseMatrixNNZ", sample(sparse_matrix=matrix).gives(3))
test_transpose = check_op("SparseMatrixTranspose", sample(input=matrix, type=float32).gives(holds(DENSE.T)))
test_by_dense = check_op(
    "SparseMatrixMatMul",
    sample(a=matrix, b=DENSE, transpose_b=True).gives(DENSE @ DENSE.T),
    sample(a=matrix, b=DENSE).raises(Invalid, "cannot be multiplied"),
)
test_by_sparse = check_op(
    "SparseMatrixSparseMatMul",
    sample(a=matrix, b=matrix, type=float32, transpose_a=True).gives(holds(DENSE.T @ DENSE)),
    sample(a=matrix, b=matrix, type=float32).raises(Invalid, "cannot be multiplied"),
)

FLIPS = [None, "transpose", "adjoint"]


@pytest.mark.parametrize(("flip_a", "flip_b", "is_sparse"), list(itertools.product(FLIPS, FLIPS, [False, True])))
def test_products_and_their_gradients_are_those_of_dense_matrices(flip_a, flip_b, is_sparse):
    rng = np.random.default_rng(0)
    a, b, weights = (oprack.constant(rng.normal(size=(2, 3, 3)) + 1j * rng.normal(size=(2, 3, 3))) for _ in range(3))
    b = b[:1] if is_sparse else b
    masks = [rng.random(x.shape) < 0.6 for x in (a, b)]
    flags = {f"{flip}_{name}": True for flip, name in ((flip_a, "a"), (flip_b, "b")) if flip}
    with oprack.GradientTape(persistent=True) as tape:
        tape.watch([a, b])
        left, right = (
            raw_ops.DenseToCSRSparseMatrix(dense_input=x, indices=np.argwhere(m)) for x, m in zip((a, b), masks)
        )
        if is_sparse:
            product = raw_ops.SparseMatrixSparseMatMul(a=left, b=right, type=a.dtype, **flags)
            ours = raw_ops.CSRSparseMatrixToDense(sparse_input=product, type=a.dtype)
        else:
            ours = raw_ops.SparseMatrixMatMul(a=left, b=b * masks[1].astype(complex), **flags)
        dense = oprack.matmul(a * masks[0].astype(complex), b * masks[1].astype(complex), **flags)
    np.testing.assert_allclose(ours, dense, atol=1e-12)
    for got, want in zip(tape.gradient(ours, [a, b], weights), tape.gradient(dense, [a, b], weights)):
        np.testing.assert_allclose(got, want, atol=1e-12)
