import numpy as np
import pytest

import oprack
from oprack import errors, raw_ops
from oprack_kit.testing import check_op, sample, uniform

DTYPES = [np.float64, np.complex128]
SHAPES = [(2, 3, 3), (5, 2), (2, 4)]


def spread(*shape, dtype=np.float64):
    """Return matrices whose eigenvalues and singular values lie well apart."""
    return uniform(*shape, low=-0.4, high=0.4, dtype=dtype) + np.eye(*shape[-2:]) * 2 * np.arange(1, shape[-1] + 1)


def hermitian(matrices):
    return (matrices + matrices.mT.conj()) / 2


test_cholesky = check_op(
    "Cholesky",
    sample(input=np.array([[4.0, 2], [2, 10]])).gives([[2, 0], [1, 3]]),
    sample(input=hermitian(spread(2, 3, 3, dtype=np.complex128))),
    sample(input=np.array([[[-1.0]], [[4]]])).gives([[[np.nan]], [[2]]]).options(gradient=False),
    directions={"input": hermitian},
)
test_lu = check_op(
    "Lu",
    sample(input=np.array([[0.0, 0, 5], [4, 2, 0], [2, 3, 1]])).gives([[4, 2, 0], [0.5, 2, 1], [0, 0, 5]], [1, 2, 0]),
    sample(input=np.full((2, 1, 1), 3.0), output_idx_type=oprack.int64).gives([[[3]], [[3]]], [[0], [0]]),
    sample(input=np.ones((2, 2))).raises(errors.InvalidArgumentError, "not invertible"),
)
test_determinant = check_op(
    "MatrixDeterminant",
    sample(input=np.array([[1.0, 2], [3, 4]])).gives(-2),
    sample(input=spread(2, 3, 3, dtype=np.complex128)),
    sample(input=np.array([[1.0, 2], [2, 4]])).gives(0).options(gradient=1, dtypes=False),
    sample(input=np.array([[1j, 2], [2j, 4]])).gives(0).options(gradient=1, dtypes=False),
)
test_cofactors = check_op("_Cofactors", sample(input=np.array([[1.0, 2], [3, 4]])).gives([[4, -3], [-2, 1]]))
test_log_determinant = check_op(
    "LogMatrixDeterminant",
    sample(input=np.array([[1.0, 2], [3, 4]])).gives(-1, np.log(2)),
    sample(input=spread(2, 3, 3, dtype=np.complex128)),
)
test_square_root = check_op(
    "MatrixSquareRoot",
    sample(input=np.array([[4.0, 5], [0, 9]])).gives([[2, 1], [0, 3]]),
    sample(input=spread(2, 3, 3, dtype=np.complex128)),
    sample(input=np.array([[-1.0]])).gives([[np.nan]]).options(gradient=False, dtypes=False),
)
test_sylvester = check_op(
    "_SolveSylvester", sample(matrix=np.diag([1.0, 3]), rhs=np.full((2, 2), 12.0)).gives([[6, 3], [3, 2]])
)
test_qr = check_op(
    "Qr",
    sample(input=np.array([[3.0], [4]])).gives([[-0.6], [-0.8]], [[-5]]),
    *(sample(input=spread(*shape, dtype=dtype)) for shape in SHAPES for dtype in DTYPES),
)
test_self_adjoint_eig = check_op(
    "SelfAdjointEigV2",
    sample(input=np.array([[2.0, 99], [1, 2]]), compute_v=False).gives([1, 3], 0),
    sample(input=spread(2, 3, 3, dtype=np.complex128), compute_v=False),
    sample(input=spread(3, 3)).options(dtypes=False),
)
test_eig = check_op(
    "Eig",
    sample(input=np.array([[3.0, 5], [0, -1]]), Tout=oprack.complex128, compute_v=False).gives([-1, 3], 0),
    sample(input=spread(2, 3, 3, dtype=np.complex128), Tout=oprack.complex128, compute_v=False),
    dtypes=False,
)
test_svd = check_op(
    "Svd",
    sample(input=np.array([[0.0, 2, 0], [-3, 0, 0]]), compute_uv=False).gives([3, 2], 0, 0),
    sample(input=spread(2, 3, 2, dtype=np.complex128), compute_uv=False),
    sample(input=np.array([[[np.inf]], [[2]]]), compute_uv=False).gives([[np.nan], [2]], 0, 0).options(gradient=False),
)


def outer(a, b):
    return raw_ops.BatchMatMulV2(x=a, y=b, adj_y=True)


def svd_invariants(x):
    s, u, v = raw_ops.Svd(input=x, full_matrices=True)
    rank = s.shape[-1]
    rebuilt = outer(u[..., :rank] * s[..., None, :], v[..., :rank])
    np.testing.assert_allclose(rebuilt, x, atol=1e-12)
    return [
        outer(u[..., :1], v[..., :1]),
        outer(u[..., rank:], u[..., rank:]),
        outer(v[..., rank:], v[..., rank:]),
        rebuilt,
    ]


def qr_invariants(x):
    q, r = raw_ops.Qr(input=x, full_matrices=True)
    np.testing.assert_allclose(q @ r, x, atol=1e-12)
    return [outer(q[..., x.shape[-1] :], q[..., x.shape[-1] :]), r]


def eigenvector_invariants(x):
    square = x[..., :2, :2]
    e, v = raw_ops.Eig(input=square, Tout=oprack.complex128)
    np.testing.assert_allclose(v * e[..., None, :], np.asarray(square) @ np.asarray(v), atol=1e-12)
    w = raw_ops.SelfAdjointEigV2(input=square).v
    return [outer(v[..., :1], v[..., :1]), outer(w[..., :1], w[..., :1])]


@pytest.mark.parametrize("invariants", [svd_invariants, qr_invariants, eigenvector_invariants])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("dtype", DTYPES)
def test_gradients_of_what_does_not_depend_on_the_choice_of_vectors(invariants, shape, dtype):
    start, step = spread(*shape, dtype=dtype), uniform(*shape, dtype=dtype) * 1e-6
    x = oprack.constant(start)
    with oprack.GradientTape() as tape:
        tape.watch(x)
        outputs = invariants(x)
    weights = [uniform(*output.shape, dtype=output.dtype) for output in outputs]
    above, below = (invariants(oprack.constant(start + h)) for h in (step, -step))
    change = sum(np.vdot(weight, a - b).real for weight, a, b in zip(weights, above, below))
    assert 2 * np.vdot(tape.gradient(outputs, x, weights), step).real == pytest.approx(change, rel=1e-5)


@pytest.mark.parametrize("shape", [(0, 3, 3), (2, 0, 0)])
def test_empty_batches_and_matrices(shape):
    x = np.zeros(shape)
    assert raw_ops.MatrixDeterminant(input=x).numpy().tolist() == [1] * shape[0]
    assert raw_ops.Svd(input=x).u.shape == raw_ops.Qr(input=x).q.shape == raw_ops.Cholesky(input=x).shape == shape


test_cholesky_grad = check_op(
    "CholeskyGrad",
    sample(l=np.array([[2.0, 9], [1, 3]]), grad=np.array([[1.0, 9], [0, 0]])).gives([[0.25, 0], [0, 0]]),
    sample(l=np.array([[2.0, 0], [1, 3]]), grad=np.array([[0.0, 0], [1, 0]])).gives([[-0.125, 0.25], [0.25, 0]]),
)
test_logarithm = check_op(
    "MatrixLogarithm",
    sample(input=np.array([[1, 2j], [0, 1]])).gives([[0, 2j], [0, 0]]),
    sample(input=spread(2, 3, 3, dtype=np.complex128)),
)


@pytest.mark.parametrize("size", [1, 2, 7])
def test_lu_of_many_small_matrices(size):
    matrices = np.random.default_rng(0).normal(size=(2, 40, size, size))
    lu, rows = raw_ops.Lu(input=matrices)
    for half, wanted in enumerate(raw_ops.Lu(input=half) for half in matrices):
        np.testing.assert_allclose(lu[half], wanted[0], atol=1e-12)
        np.testing.assert_array_equal(rows[half], wanted[1], strict=True)
    for column in 0, -1:
        singular = matrices.copy()
        singular[1, 3, :, column] = 0
        with pytest.raises(errors.InvalidArgumentError, match="not invertible"):
            raw_ops.Lu(input=singular)


def test_logarithms_of_a_mixed_batch():
    turn, nan = [[np.cos(1), -np.sin(1)], [np.sin(1), np.cos(1)]], np.full((2, 2), np.nan)
    matrices = [turn, [[2, 1], [0, 2]], [[1, 1e-20], [0, 1]], [[1, 2], [2, 4]], nan]
    wanted = [[[0, -1], [1, 0]], [[np.log(2), 0.5], [0, np.log(2)]], [[0, 1e-20], [0, 0]], nan, nan]
    np.testing.assert_allclose(raw_ops.MatrixLogarithm(input=np.array(matrices, complex)), wanted, atol=1e-14)
