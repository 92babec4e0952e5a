import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose

import oprack as tf

la = tf.linalg
rng = np.random.default_rng(0)


def complexes(*shape):
    return rng.normal(size=shape) + 1j * rng.normal(size=shape)


def close(actual, expected):
    assert np.shape(actual) == np.shape(expected)
    assert_allclose(actual, expected, rtol=1e-8, atol=1e-9)


def test_expm_scales_each_matrix_by_itself():
    x = rng.normal(size=(3, 4, 4)) * np.array([0.01, 1, 20])[:, None, None]
    close(la.expm(x), scipy.linalg.expm(x))
    close(tf.function(la.expm, input_signature=[tf.TensorSpec([None] * 3, tf.float64)])(x), scipy.linalg.expm(x))
    assert np.isnan(la.expm([[np.inf, 0.0], [0.0, 1.0]])).all()


def test_the_factors_of_lu_solve_and_rebuild():
    a, b = complexes(2, 4, 4), complexes(3, 1, 4, 2)
    close(la.lu_solve(*la.lu(a), b), np.linalg.solve(a, b))
    close(la.lu_reconstruct(*la.lu(a)), a)
    close(la.lu_matrix_inverse(*la.lu(a)), np.linalg.inv(a))
    with pytest.raises(ValueError, match="rhs must have 4 rows"):
        la.lu_solve(*la.lu(a), complexes(5, 1))


def test_a_deficient_matrix_has_a_rank_and_a_pseudo_inverse():
    a = complexes(5, 2) @ complexes(2, 4)
    assert la.matrix_rank(a) == 2
    close(la.pinv(a), np.linalg.pinv(a, 1e-10))


def test_tridiagonal_formats_agree():
    upper, main, lower, b = complexes(3), complexes(4), complexes(3), complexes(4)
    dense = np.diag(upper, 1) + np.diag(main) + np.diag(lower, -1)
    close(la.tridiagonal_solve([upper, main, lower], b, "sequence"), np.linalg.solve(dense, b))
    close(la.tridiagonal_solve(dense, b, "matrix"), np.linalg.solve(dense, b))
    values, vectors = la.eigh_tridiagonal(main.real + 0j, upper, False, "i", (1, 2))
    hermitian = np.diag(upper, 1) + np.diag(main.real) + np.diag(upper.conj(), -1)
    close(values, np.linalg.eigvalsh(hermitian)[1:3])
    close(hermitian @ vectors.numpy(), vectors.numpy() * values.numpy())


def operators():
    """Yield operators of complex numbers, each with its matrix made in another way."""
    m, v, u, wide = complexes(4, 4), complexes(2, 4), complexes(4, 2), complexes(2, 4)
    full, diag, eye = la.LinearOperatorFullMatrix, la.LinearOperatorDiag, np.eye(4, dtype=complex)
    a, b, c = m[:2, :2], m[2:, :2], m[2:, 2:]
    yield diag(v).inverse(), eye / v[:, None]
    yield diag(v) @ diag(m[0]), eye * (v * m[0])[:, None]
    yield la.LinearOperatorIdentity(4, [2], tf.complex128), np.stack([eye, eye])
    yield la.LinearOperatorScaledIdentity(4, v[:, 0]), eye * v[:, :1, None]
    yield la.LinearOperatorLowerTriangular(m).H, np.tril(m).conj().T
    yield la.LinearOperatorTridiag(m, "matrix"), np.triu(np.tril(m, 1), -1)
    yield la.LinearOperatorHouseholder(m[0]), eye - 2 * np.outer(m[0], m[0].conj()) / np.vdot(m[0], m[0])
    yield la.LinearOperatorPermutation([1, 2, 3, 0], tf.complex128), eye[[1, 2, 3, 0]]
    yield la.LinearOperatorCirculant(np.fft.fft(m[0]), tf.complex128), scipy.linalg.circulant(m[0])
    yield la.LinearOperatorToeplitz(m[0], m[1]), scipy.linalg.toeplitz(m[0], m[1])
    yield full(m).inverse() @ diag(v), np.linalg.inv(m) * v[:, None]
    yield la.LinearOperatorKronecker([full(a), full(b)]), np.kron(a, b)
    yield la.LinearOperatorKronecker([full(u), full(m[:1, :3])]), np.kron(u, m[:1, :3])
    yield la.LinearOperatorBlockDiag([full(a), full(c)]), scipy.linalg.block_diag(a, c)
    yield la.LinearOperatorBlockDiag([full(u), full(a)]), scipy.linalg.block_diag(u, a)
    yield la.LinearOperatorBlockLowerTriangular([[full(a)], [full(b), full(c)]]), np.block([[a, 0 * a], [b, c]])
    yield la.LinearOperatorLowRankUpdate(full(m, True), u, a[0], wide.T), m + u * a[0] @ wide.conj()
    yield la.LinearOperatorLowRankUpdate(diag(eye[0] + eye[1]), u), np.diag([1, 1, 0, 0]) + u @ u.conj().T
    yield la.LinearOperatorZeros(2, 3, [2], tf.complex128, is_self_adjoint=False, is_square=False), np.zeros((2, 2, 3))


def test_every_operator_acts_as_its_matrix():
    for operator, dense in operators():
        rows, columns = dense.shape[-2:]
        x, y, adjoint = complexes(3, 1, columns, 2), complexes(rows, 2), dense.conj().mT
        assert operator.shape == dense.shape == tuple(operator.shape_tensor().numpy())
        close(operator.to_dense(), dense)
        close(tf.matmul(operator, x), dense @ x)
        close(operator.matmul(y.conj().T, adjoint=True, adjoint_arg=True), adjoint @ y)
        close(tf.matmul(y.T, operator), y.T @ dense)
        close(la.diag_part(operator), np.diagonal(dense, 0, -2, -1))
        if rows == columns:
            close(la.solve(operator, x), np.linalg.solve(dense, x))
            close(operator.solvevec(y[:, 0], adjoint=True), np.linalg.solve(adjoint, y[:, 0]))
            close(la.det(operator), np.linalg.det(dense))
            close(operator.log_abs_determinant(), np.linalg.slogdet(dense)[1])


def test_an_operator_reads_its_variables_at_each_use():
    model, scale = tf.Module(), tf.Variable([1.0, 2.0])
    model.operator = la.LinearOperatorInversion(la.LinearOperatorDiag(scale))
    scale.assign([2.0, 4.0])
    with tf.GradientTape() as tape:
        total = model.operator.trace()
    assert total == 0.75
    assert [gradient.numpy().tolist() for gradient in tape.gradient(total, model.variables)] == [[-1 / 4, -1 / 16]]


def test_blocks_take_and_give_lists():
    operator = la.LinearOperatorBlockDiag([la.LinearOperatorDiag([2.0]), la.LinearOperatorDiag([3.0, 4.0])])
    assert [piece.numpy().tolist() for piece in operator.matvec([[1.0], [1.0, 2.0]])] == [[2], [3, 8]]


def test_a_subclass_needs_only_a_shape_and_a_product():
    class Doubling(la.LinearOperator):
        def _shape(self):
            return tf.TensorShape([2, 2])

        def _matmul(self, x, adjoint=False, adjoint_arg=False):
            return 2 * (la.adjoint(x) if adjoint_arg else x)

    operator = Doubling(tf.float64, is_self_adjoint=True, is_positive_definite=True)
    close(operator.solvevec([2, 6]), [1, 3])
    close(operator.cholesky().determinant(), 2)
    operator.assert_non_singular()


def test_operators_refuse_what_does_not_suit_them():
    with pytest.raises(ValueError, match="size 1, not 3"):
        la.LinearOperatorDiag([2.0]).matvec([1.0, 2.0, 3.0])
    with pytest.raises(ValueError, match="every index"):
        la.LinearOperatorPermutation([0, 0, 1])
    with pytest.raises(ValueError, match="contradicts"):
        la.LinearOperatorFullMatrix(np.ones((2, 3)), is_self_adjoint=True)
    with pytest.raises(tf.errors.InvalidArgumentError, match="singular"):
        la.LinearOperatorFullMatrix(np.ones((2, 2))).assert_non_singular()
    traced = tf.function(lambda d: la.LinearOperatorDiag(d).matvec([1.0, 2.0]), input_signature=[tf.TensorSpec([None])])
    with pytest.raises(tf.errors.InvalidArgumentError, match="does not suit"):
        traced([1.0])
