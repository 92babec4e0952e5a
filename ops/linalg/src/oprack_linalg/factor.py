"""Factorisations into triangles: Cholesky, LU and QR."""

from contextlib import suppress

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import linalg

from oprack import Tensor, float16, float32, float64, raw_ops
from oprack.pack import INDICES, Array, Checked, Ints, Spec, TypeSet, define, require, require_same_shape
from oprack_linalg.matrices import (
    TYPES,
    adjoint,
    check_square,
    each_matrix,
    halve_diagonal,
    product,
    split_shape,
    triangle,
    without_complement,
)

_LARGE = 48  # Rows from which a call from Python for each matrix costs less than NumPy's copies.
_SMALL, _MANY = 12, 64  # Rows up to which, and matrices from which, NumPy outruns a call of LAPACK for each matrix.

cholesky = define(
    "Cholesky(input: T) -> output: T",
    "The lower Cholesky factor of each matrix, read from its lower triangle; NaN if it is not positive definite.",
    T=TYPES,
)
cholesky.check(check_square)


@cholesky.kernel
def cholesky_kernel(input: Array) -> Array:
    size, double = input.shape[-1], np.promote_types(input.dtype, np.float64)
    if size < _LARGE:
        with suppress(np.linalg.LinAlgError):
            return np.linalg.cholesky(input)
    potrf = linalg.get_lapack_funcs("potrf", dtype=double)

    def factor(matrix: Array) -> Array:
        upper, info = potrf(matrix.astype(double).T, overwrite_a=True)  # The transpose is in Fortran order as it lies.
        if info:  # Each row of a triangle of NaN is a window of one line.
            return sliding_window_view(np.array([np.nan, 0], input.dtype).repeat(size), size)[size - 1 :: -1]
        return upper.T

    return each_matrix(factor, input.shape, input)


@cholesky.gradient("input")
def cholesky_gradient(grad: Tensor, output: Tensor) -> Tensor:
    """The gradient for Hermitian changes of the input, itself Hermitian."""

    def divide(matrices: Tensor) -> Tensor:
        return raw_ops.MatrixTriangularSolve(matrix=output, rhs=matrices, adjoint=True)

    half = divide(adjoint(divide(halve_diagonal(triangle(product(output, grad, adjoint_a=True))))))
    return (half + adjoint(half)) / 2


cholesky_grad = define(
    "CholeskyGrad(l: T, grad: T) -> output: T",
    "The symmetric gradient for a matrix, from its Cholesky factor and the gradient for that.",
    T=TypeSet([float16, float32, float64]),
)


@cholesky_grad.check
def check_cholesky_grad(l: Spec, grad: Spec) -> Ints:
    check_square(l, "l")
    return require_same_shape(l=l, grad=grad)


@cholesky_grad.kernel
def cholesky_grad_kernel(l: Array, grad: Array) -> Array:
    trmm, trsm = linalg.get_blas_funcs(("trmm", "trsm"), (l,))  # The factor is rounded already, so doubles gain little.

    def of_one(factor: Array, of_factor: Array) -> Array | float:
        if not np.diagonal(factor).all():
            return np.nan
        # Transposes are in Fortran order as they lie. BLAS reads only the factor's triangle.
        upper = factor.T
        half = np.tril(trmm(0.5, upper, of_factor.T, side=1, trans_a=1).T)
        half.flat[:: len(half) + 1] /= 2
        half = trsm(1, upper, trsm(1, upper, half.T, overwrite_b=True), side=1, trans_a=1, overwrite_b=True)
        return half + half.T

    return each_matrix(of_one, l.shape, l, np.tril(grad))


lu = define(
    "Lu(input: T; output_idx_type: type = int32) -> lu: T, p: output_idx_type",
    "Factors the rows p of each matrix into a unit lower and an upper triangle, packed in one matrix.",
    T=TYPES,
    output_idx_type=INDICES,
)
lu.check(lambda input: Checked(check_square(input), input.shape[:-1]))


def _lu_in_step(matrices: Array) -> tuple[Array, Array]:
    """Eliminate a column of every matrix at once, with the batch as the last axis."""
    size = matrices.shape[-1]
    count = matrices.size // size**2
    work = np.empty((size, size + 1, count), matrices.dtype)  # Each row carries its number in a last column.
    work[:, :size], work[:, size] = matrices.reshape(count, size, size).transpose(1, 2, 0), np.arange(size)[:, None]
    flat, within_row = work.reshape(-1), np.arange(work[0].size).reshape(size + 1, count)
    for k in range(size - 1):
        pivots = (k + abs(work[k:, k]).argmax(0)) * work[0].size + within_row
        flat[pivots], work[k] = work[k], flat[pivots]
        require(work[k, k].all(), "input is not invertible")
        work[k + 1 :, k] /= work[k, k]
        work[k + 1 :, k + 1 : size] -= work[k + 1 :, k, None] * work[k, k + 1 : size]
    require(work[-1, -2].all(), "input is not invertible")
    return work[:, :size].transpose(2, 0, 1).reshape(matrices.shape), work[:, size].T.reshape(matrices.shape[:-1])


@lu.kernel
def lu_kernel(input: Array) -> tuple[Array, Array]:
    if not input.size:
        return input, np.zeros(input.shape[:-1])
    size = input.shape[-1]
    if size <= _SMALL and input.size >= _MANY * size**2 and input.dtype.kind == "f" and np.isfinite(input).all():
        return _lu_in_step(input)
    getrf = linalg.get_lapack_funcs("getrf", (input,))
    factors = input.reshape(-1, size, size).mT.copy().mT  # Each is in Fortran order, so it is factored in place.
    orders = []
    for matrix in factors:
        order = list(range(size))
        for row, pivot in enumerate(getrf(matrix, True)[1].tolist()):
            order[row], order[pivot] = order[pivot], order[row]
        orders += order
    pivots = abs(np.diagonal(factors, 0, 1, 2))
    require(pivots.all(), "input is not invertible")
    if pivots.min() < np.finfo(pivots.dtype).tiny and input.dtype.kind == "f" and np.isfinite(input).all():
        return _lu_in_step(input)  # OpenBLAS does not divide a column by a subnormal pivot.
    return factors.reshape(input.shape), np.array(orders).reshape(input.shape[:-1])


qr = define(
    "Qr(input: T; full_matrices: bool = False) -> q: T, r: T",
    "Factors each matrix into orthonormal columns and an upper triangle.",
    T=TYPES,
)


@qr.kernel
def qr_kernel(input: Array, full_matrices: bool) -> tuple[Array, Array]:
    if input.ndim > 2 or input.size < 2**16:
        return np.linalg.qr(input, "complete" if full_matrices else "reduced")
    double = input.astype(np.promote_types(input.dtype, np.float64), order="F")  # As in NumPy, with fewer copies.
    return linalg.qr(double, overwrite_a=True, mode="full" if full_matrices else "economic", check_finite=False)


@qr.check
def check_qr(input: Spec, full_matrices: bool) -> Checked:
    batch, rows, columns = split_shape("input", input)
    inner = rows if full_matrices else min(rows, columns)
    return Checked((*batch, rows, inner), (*batch, inner, columns))


@qr.gradient("input")
def qr_gradient(grads: tuple[Tensor, Tensor], input: Tensor, q: Tensor, r: Tensor) -> Tensor:
    of_q, of_r = grads
    rows, columns = input.shape[-2:]
    if rows >= columns:
        q, of_q = without_complement(q, of_q, columns)
        return tall_qr_gradient(q, r[..., :columns, :], of_q, of_r[..., :columns, :])
    # The leading square decides q, and the rest of r is adjoint(q) @ the rest of the input.
    of_q += product(input[..., rows:], of_r[..., rows:], adjoint_b=True)
    of_square = tall_qr_gradient(q, r[..., :rows], of_q, of_r[..., :rows])
    return raw_ops.ConcatV2(values=[of_square, product(q, of_r[..., rows:])], axis=-1)


def tall_qr_gradient(q: Tensor, r: Tensor, of_q: Tensor, of_r: Tensor) -> Tensor:
    half = halve_diagonal(triangle(product(r, of_r, adjoint_b=True) - product(of_q, q, adjoint_a=True)))
    numerator = of_q + product(q, half + adjoint(half))
    return adjoint(raw_ops.MatrixTriangularSolve(matrix=r, rhs=adjoint(numerator), lower=False))
