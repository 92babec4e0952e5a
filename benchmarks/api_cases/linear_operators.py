"""The linear operators of `linalg`."""

import numpy as np

from api_cases import Case, floats


def doubles(*shape):
    return floats(*shape, dtype=np.float64)


def uses(operator, x):
    products = operator.matmul(x), operator.matvec(x[..., 0], adjoint=True), operator.solve(x, adjoint=True)
    return *products, operator.to_dense(), operator.determinant(), operator.log_abs_determinant(), operator.diag_part()


def case(make):
    """`make` takes `linalg`, a matrix and a batch of vectors. An operator needs to know its rank."""
    return Case(
        lambda tf, m=doubles(4, 4), v=doubles(2, 4), x=doubles(4, 3): uses(make(tf.linalg, m, v), x), skip=("rank",)
    )


CASES = [
    case(lambda la, m, v: la.LinearOperatorFullMatrix(m)),
    case(lambda la, m, v: la.LinearOperatorLowerTriangular(m).adjoint()),
    case(lambda la, m, v: la.LinearOperatorDiag(v).inverse()),
    case(lambda la, m, v: la.LinearOperatorIdentity(4, [2], m.dtype)),
    case(lambda la, m, v: la.LinearOperatorScaledIdentity(4, v[:, 0])),
    case(lambda la, m, v: la.LinearOperatorHouseholder(v)),
    case(lambda la, m, v: la.LinearOperatorPermutation([[1, 2, 0, 3], [3, 0, 1, 2]], m.dtype)),
    case(lambda la, m, v: la.LinearOperatorTridiag(m[:3])),
    case(lambda la, m, v: la.LinearOperatorToeplitz(m[0], m[1])),
    case(lambda la, m, v: la.LinearOperatorCirculant2D(m[:2, :2], m.dtype)),
    case(lambda la, m, v: la.LinearOperatorFullMatrix(m) @ la.LinearOperatorDiag(v)),
    case(lambda la, m, v: la.LinearOperatorInversion(la.LinearOperatorFullMatrix(m))),
    case(lambda la, m, v: la.LinearOperatorLowRankUpdate(la.LinearOperatorDiag(v, True), m[:, :2], m[0, :2], m[:, 2:])),
    case(
        lambda la, m, v: la.LinearOperatorKronecker(
            [la.LinearOperatorFullMatrix(m[:2, :2], True), la.LinearOperatorDiag(v[:, :2])]
        )
    ),
    case(
        lambda la, m, v: la.LinearOperatorBlockDiag(
            [la.LinearOperatorFullMatrix(m[:3, :3], True), la.LinearOperatorDiag(v[:, :1])]
        )
    ),
    case(
        lambda la, m, v: la.LinearOperatorBlockLowerTriangular(
            [
                [la.LinearOperatorDiag(v[:, :2])],
                [la.LinearOperatorFullMatrix(m[2:, :2]), la.LinearOperatorFullMatrix(m[2:, 2:], True)],
            ]
        )
    ),
]
