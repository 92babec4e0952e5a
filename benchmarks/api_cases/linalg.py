"""The functions of `linalg`."""

import numpy as np

from api_cases import Case, complexes, floats, no_gradient, positive, raises, ranked


def doubles(*shape):
    return floats(*shape, dtype=np.float64)


def definite(*shape):
    x = doubles(*shape, shape[-1])
    return x @ x.mT + np.eye(shape[-1])


def dominant(*shape):
    return doubles(*shape) + np.array([[0], [6], [0]])


def through_lu(tf, x):
    return tf.linalg.lu(tf.stop_gradient(x))


CASES = [
    lambda tf, x=floats(2, 3, 4): (tf.linalg.band_part(x, 1, 0), tf.linalg.trace(x), tf.linalg.matrix_transpose(x)),
    lambda tf, x=complexes(2, 3, 4): tf.linalg.adjoint(x),
    lambda tf, x=floats(2, 3): (tf.linalg.diag(x), tf.linalg.diag(x, k=1, padding_value=9), tf.linalg.tensor_diag(x)),
    lambda tf, x=floats(2, 3): tf.linalg.diag(x, k=(-1, 0), align="LEFT_RIGHT"),
    lambda tf, x=floats(3): tf.linalg.diag(x > 0),
    lambda tf, x=floats(2, 3, 4): (tf.linalg.diag_part(x), tf.linalg.diag_part(x, k=(-1, 2))),
    lambda tf, x=floats(2, 3, 4), d=floats(2, 3): tf.linalg.set_diag(x, d, k=1),
    lambda tf, x=floats(2, 3, 2, 3): tf.linalg.tensor_diag_part(x),
    lambda tf, a=floats(2, 3, 4), b=floats(3): tf.linalg.matvec(a, b, transpose_a=True),
    lambda tf, a=floats(2, 3), b=floats(2, 3): tf.linalg.cross(a, b),
    lambda tf, x=floats(2, 3): (tf.linalg.normalize(x), tf.linalg.normalize(x, 1, axis=1)),
    lambda tf, x=definite(2, 3): (tf.linalg.cholesky(x), tf.linalg.logdet(x), tf.linalg.det(x), tf.linalg.inv(x)),
    lambda tf, x=definite(2, 3): (tf.linalg.slogdet(x)[1], tf.linalg.sqrtm(x), tf.matrix_square_root(x)),
    lambda tf, x=definite(2, 3): (tf.linalg.eigvalsh(x), tf.linalg.eigh(x)[1] ** 2),
    lambda tf, x=definite(2, 3): (tf.sort(tf.abs(tf.eigvals(x))), tf.reduce_sum(tf.abs(tf.eig(x)[1]), -1)),
    lambda tf, x=doubles(2, 4, 3): [part**2 for part in (*tf.linalg.svd(x), *tf.linalg.qr(x))],
    no_gradient(lambda tf, x=complexes(4, 3): tf.linalg.svd(x, compute_uv=False)),
    lambda tf, x=doubles(2, 4, 3): (tf.linalg.pinv(x), tf.linalg.pinv(x, 0.5), tf.linalg.matrix_rank(x)),
    no_gradient(lambda tf, x=floats(4, 1): (tf.linalg.pinv(x * [1, 2]), tf.linalg.matrix_rank(x * [1, 2]))),
    lambda tf, x=doubles(2, 3, 3) * [[[0.1]], [[4]]]: tf.linalg.expm(x),
    Case(lambda tf, x=complexes(3, 3): tf.linalg.expm(x), tolerance=1e-3),
    no_gradient(lambda tf, x=complexes(2, 3, 3): tf.linalg.logm(x)),
    lambda tf, a=definite(2, 3), b=doubles(2, 3, 2): (tf.linalg.solve(a, b), tf.linalg.cholesky_solve(a, b)),
    lambda tf, a=definite(3), b=doubles(2, 3, 2): tf.linalg.triangular_solve(a, b, lower=False, adjoint=True),
    lambda tf, a=positive(2, 4), b=floats(4, 2): tf.linalg.banded_triangular_solve(a, b),
    lambda tf, a=doubles(5, 3), b=doubles(5, 2): (tf.linalg.lstsq(a, b), tf.linalg.lstsq(a, b, 0.5)),
    no_gradient(lambda tf, a=doubles(2, 3), b=doubles(2, 2): tf.linalg.lstsq(a, b, fast=False)),
    ranked(lambda tf, a=doubles(2, 4, 4), b=doubles(3, 1, 4, 2): tf.linalg.lu_solve(*through_lu(tf, a), b)),
    ranked(lambda tf, a=doubles(2, 4, 4): tf.linalg.lu_reconstruct(*through_lu(tf, a))),
    ranked(lambda tf, a=doubles(4, 4): tf.linalg.lu_matrix_inverse(*through_lu(tf, a))),
    lambda tf, d=dominant(2, 3, 4), b=doubles(2, 4, 2): tf.linalg.tridiagonal_solve(d, b),
    ranked(lambda tf, d=dominant(3, 4), b=doubles(4): tf.linalg.tridiagonal_solve(d, b)),
    lambda tf, d=dominant(3, 4), b=doubles(2, 4): tf.linalg.tridiagonal_solve(
        (d[0], d[1], d[2]), b, "sequence", transpose_rhs=True
    ),
    lambda tf, b=doubles(3, 2): tf.linalg.tridiagonal_solve([b[1:, 0], b[:, 0] + 6, b[1:, 1]], b, "sequence"),
    lambda tf, a=definite(4), b=doubles(4, 2): tf.linalg.tridiagonal_solve(a, b, "matrix"),
    lambda tf, a=doubles(4, 4), b=doubles(4, 2): tf.linalg.tridiagonal_matmul(a, b, "matrix"),
    lambda tf, d=doubles(2, 3, 4), b=doubles(2, 4, 2): tf.linalg.tridiagonal_matmul(d, b),
    # TensorFlow's bisection needs known sizes, and has no gradient.
    Case(
        lambda tf, a=doubles(5), b=doubles(4): (
            tf.linalg.eigh_tridiagonal(a, b),
            tf.linalg.eigh_tridiagonal(a, b, select="i", select_range=(1, 2)),
            tf.linalg.eigh_tridiagonal(a, b, select="v", select_range=(0.0, 9.0)),
            tf.linalg.eigh_tridiagonal(a, b, eigvals_only=False)[1] ** 2,
        ),
        skip=("gradient", "static", "sizes", "rank", "traced_gradient"),
    ),
    raises(lambda tf, x=floats(3): tf.linalg.matrix_transpose(x)),
    raises(lambda tf, d=floats(4, 4), b=floats(4, 1): tf.linalg.tridiagonal_solve(d, b)),
]
