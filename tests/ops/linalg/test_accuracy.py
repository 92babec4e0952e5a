"""Gradients at singular matrices, at equal singular values, and at extreme scales."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from oprack import errors, raw_ops
from oprack_kit.testing import check_op, sample, uniform

test_cofactors_change = check_op(
    "_CofactorsChange",
    sample(input=uniform(2, 3, 3) + 3 * np.eye(3), step=uniform(2, 3, 3)),
    sample(input=np.eye(2), step=np.array([[1.0, 2], [3, 4]])).gives([[4, -3], [-2, 1]]),
)


def determinant(x):
    return raw_ops.MatrixDeterminant(input=x)


@pytest.mark.parametrize("matrix", [[[1.0, 2], [2, 4]], [[0.0, 0], [0, 0]]])
def test_a_singular_determinant_has_a_hessian(gradient, matrix):
    row = gradient(lambda x: gradient(determinant, x), np.array(matrix), np.array([[1.0, 2], [3, 4]]))
    assert_allclose(row, [[4, -3], [-2, 1]])


def test_cofactors_outlast_a_determinant_that_overflows(gradient):
    assert_allclose(gradient(determinant, np.eye(2) * 1e200), np.eye(2) * 1e200)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_rebuilding_from_an_svd_passes_the_gradient_at_any_scale(gradient, scale):
    def rebuilt(x):
        s, u, v = raw_ops.Svd(input=x)
        return raw_ops.MatMul(a=u * s, b=v, transpose_b=True)

    weights = np.float32([[1, 2], [3, 4]])
    assert_allclose(gradient(rebuilt, np.float32([[2 * scale, 0], [0, scale]]), weights), weights, rtol=1e-5)


def test_the_nearest_rotation_has_a_gradient_at_equal_singular_values(gradient):
    def rotation(x):
        _, u, v = raw_ops.Svd(input=x)
        return raw_ops.MatMul(a=u, b=v, transpose_b=True)

    assert_allclose(gradient(rotation, np.eye(2), np.eye(2, k=1)), [[0, 0.5], [-0.5, 0]])


LARGE_CALLS = {
    "Cholesky": lambda a, b: raw_ops.Cholesky(input=np.tril(a)),
    "MatrixInverse": lambda a, b: raw_ops.MatrixInverse(input=a + b, adjoint=True),
    "MatrixSolve": lambda a, b: raw_ops.MatrixSolve(matrix=a + b, rhs=b[..., :3], adjoint=True),
    "SelfAdjointEigV2": lambda a, b: raw_ops.SelfAdjointEigV2(input=np.tril(a), compute_v=False).e,
    "CholeskyGrad": lambda a, b: raw_ops.CholeskyGrad(l=a.real, grad=b.real),
}


@pytest.mark.parametrize("op", LARGE_CALLS)
@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
@pytest.mark.parametrize("batch", [(), (2,), (0,)])
def test_large_matrices_of_single_precision_agree_with_double(op, dtype, batch):
    real, imaginary = np.random.default_rng(0).uniform(-0.05, 0.05, (2, *batch, 50, 50))
    b = real + 1j * imaginary if dtype is np.complex64 else real
    a = b + b.mT.conj() + 2 * np.eye(50)
    assert_allclose(LARGE_CALLS[op](a.astype(dtype), b.astype(dtype)), LARGE_CALLS[op](a, b), 1e-5, 1e-6)


def test_large_singular_matrices():
    matrices = np.stack([np.eye(50), np.ones((50, 50))]).astype(np.float32)
    factors = [np.eye(50), np.tril(np.full((50, 50), np.nan))]
    assert_allclose(raw_ops.Cholesky(input=matrices), factors)
    assert_allclose(raw_ops.Cholesky(input=matrices[1]), factors[1])
    with pytest.raises(errors.InvalidArgumentError, match="not invertible"):
        raw_ops.MatrixInverse(input=matrices)
    with pytest.raises(errors.InvalidArgumentError, match="not invertible"):
        raw_ops.MatrixSolve(matrix=matrices, rhs=matrices)


@pytest.mark.parametrize("op", ["Cholesky", "MatrixInverse", "MatrixSolve", "SelfAdjointEigV2"])
def test_ill_conditioned_matrices_of_single_precision_keep_their_digits(op):
    rng = np.random.default_rng(0)
    basis = np.linalg.qr(rng.normal(size=(60, 60)))[0]
    a = (basis * np.logspace(0, -6, 60) @ basis.T).astype(np.float32)
    single, double = (LARGE_CALLS[op](x, x) for x in (a, a.astype(np.float64)))
    assert_allclose(single, double, 1e-6, 1e-9)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_the_logarithm_passes_a_tiny_gradient(gradient, dtype):
    matrix, weights = np.array([[[2, 0.5], [0.5, 3]], [[1, 2], [3, 4]]], dtype)
    large, tiny = (gradient(lambda x: raw_ops.MatrixLogarithm(input=x), matrix, weights * k) for k in (1, 2**-60))
    assert_allclose(tiny * 2.0**60, large, rtol=1e-5)


def test_lu_divides_by_a_subnormal_pivot():
    lu, _ = raw_ops.Lu(input=np.float32([[4, 2], [2, 3]]) * 2**-135)
    assert_allclose(lu, [[2**-133, 2**-134], [0.5, 2**-134]])


def root(matrices):
    return raw_ops.MatrixSquareRoot(input=matrices).numpy()


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64])
@pytest.mark.parametrize("size", [1, 2, 5, 33])
def test_a_square_root_does_not_depend_on_the_rest_of_its_batch(dtype, size):
    rng, one, above = np.random.default_rng(0), np.eye(size), np.eye(size, k=1)
    general = rng.normal(size=(size, size))
    basis = np.linalg.qr(general)[0]
    turned = [basis @ x @ basis.T for x in (np.diag(np.logspace(0, -9, size)), one + above, one + 9 * above)]
    matrices = np.array([one, above, *turned, -one, one * np.nan, general, one * 1e-30, above, one + 1], dtype)
    np.testing.assert_array_equal(root(matrices), [*map(root, matrices)])
    assert np.isnan(root(matrices)[5]).all() == (dtype is not np.complex64)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64])
@pytest.mark.parametrize("wanted", [[[1]], [[2, 1], [0, 3]], [[1, 5], [0, 1]], [[2, 1, 0], [-1, 2, 1], [1, 0, 3]]])
def test_square_roots_with_repeated_rows_and_columns(dtype, wanted):
    copies = np.random.default_rng(0).integers(len(wanted), size=70)
    wanted = np.array(wanted, float)[np.ix_(copies, copies)]
    assert_allclose(root((wanted @ wanted).astype(dtype)), wanted, atol=100 * np.finfo(dtype).eps)


def test_square_roots_where_only_a_row_or_only_a_column_repeats():
    wanted = np.random.default_rng(0).uniform(-0.1, 0.1, (40, 40)) + np.eye(40)
    wanted[7] = wanted[3]
    wanted = np.array([wanted, wanted.T])
    assert_allclose(root(wanted @ wanted), wanted, atol=1e-6)


@pytest.mark.parametrize(("dtype", "scale"), [("f4", 1e-15), ("f8", 1e-100)])
def test_square_roots_of_tiny_matrices(dtype, scale):
    wanted = np.array([[[2, 1], [-1, 2]], [[1, 0], [0, 1 / scale]]]) * scale
    assert_allclose(root((wanted @ wanted).astype(dtype)), wanted, rtol=4 * np.finfo(dtype).eps)


@pytest.mark.parametrize(("dtype", "scale"), [("f4", 1e15), ("f8", 1e100)])
def test_square_roots_of_huge_matrices(dtype, scale):
    wanted = np.array([[[2, 1], [-1, 2]], [[1, 0], [0, scale**-2]]]) * scale
    for each in wanted, wanted[0]:
        assert_allclose(root((each @ each).astype(dtype)), each, rtol=4 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
@pytest.mark.parametrize("adjoint", [False, True])
def test_inverses_and_solutions_of_large_ill_conditioned_matrices(dtype, adjoint):
    real, imaginary = np.random.default_rng(0).normal(size=(2, 2, 2, 70, 70))
    left, right = np.linalg.qr(real + 1j * imaginary if dtype is np.complex64 else real)[0]
    a, b = (left * np.logspace(0, -6, 70) @ right).astype(dtype), right[..., :40].astype(dtype)
    calls = (
        lambda a, b: raw_ops.MatrixInverse(input=a, adjoint=adjoint),
        lambda a, b: raw_ops.MatrixSolve(matrix=a, rhs=b, adjoint=adjoint),
    )
    for call in calls:
        wanted = call(*(x.astype(np.promote_types(dtype, np.float64)) for x in (a, b))).numpy()
        assert_allclose(call(a, b), wanted, 2e-7, 1e-9 * abs(wanted).max())
        assert call(a[:0], b[:0]).shape == wanted[:0].shape
        with pytest.raises(errors.InvalidArgumentError, match="not invertible"):
            call(np.stack([a[0], np.ones_like(a[0])]), b)


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
@pytest.mark.parametrize(("shape", "full"), [((16400, 4), False), ((4, 16400), True)])
def test_qr_of_a_large_matrix_is_that_of_a_batch(dtype, shape, full):
    real, imaginary = np.random.default_rng(0).normal(size=(2, *shape))
    a = (real + 1j * imaginary if dtype is np.complex128 else real).astype(dtype)
    for alone, batch in zip(*(raw_ops.Qr(input=x, full_matrices=full) for x in (a, a[None]))):
        assert_allclose(alone.numpy(), batch.numpy()[0], 2 * np.finfo(dtype).eps, 1e-11, strict=True)
