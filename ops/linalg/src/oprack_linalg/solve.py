"""Inverses, linear systems and least squares."""

import numpy as np
from scipy import linalg

from oprack import Tensor, errors, float64, raw_ops
from oprack.pack import Array, Ints, Spec, conj, define, require, require_rank
from oprack_linalg.matrices import (
    TYPES,
    adjoint_of,
    check_square,
    each_matrix,
    identity_like,
    on_finite,
    product,
    require_rhs,
    split_shape,
)

_LARGE = 64  # Rows from which a call from Python for each matrix costs less than NumPy's copies.


def _is_large_and_single(matrices: Array) -> bool:
    """Such matrices go to LAPACK one by one, in double precision as in NumPy, which leaves digits to spare."""
    return matrices.shape[-1] >= _LARGE and matrices.dtype.char in "fF" and bool(np.isfinite(matrices).all())


def _factored(matrix: Array, name: str) -> tuple[Array, Array]:
    double = matrix.astype(np.promote_types(matrix.dtype, np.float64), order="F")
    lu, pivots, info = linalg.get_lapack_funcs("getrf", (double,))(double, overwrite_a=True)
    require(info == 0, f"{name} is not invertible")
    return lu, pivots


inverse = define(
    "MatrixInverse(input: T; adjoint: bool = False) -> output: T", "Inverts each matrix, or its adjoint.", T=TYPES
)
inverse.check(check_square)


@inverse.kernel
def inverse_kernel(input: Array, adjoint: bool) -> Array:
    input = adjoint_of(input) if adjoint else input
    if _is_large_and_single(input):
        getri = linalg.get_lapack_funcs("getri", dtype=np.promote_types(input.dtype, np.float64))
        return each_matrix(lambda a: getri(*_factored(a, "input"), 64 * len(a), True)[0], input.shape, input)
    try:
        return np.linalg.inv(input)
    except np.linalg.LinAlgError:
        raise errors.InvalidArgumentError("input is not invertible") from None


@inverse.gradient("input")
def inverse_gradient(grad: Tensor, output: Tensor, adjoint: bool) -> Tensor:
    return -product(output, product(grad, output, adjoint, not adjoint), not adjoint)


solve = define(
    "MatrixSolve(matrix: T, rhs: T; adjoint: bool = False) -> output: T",
    "Solves each system `matrix @ output = rhs`, or that of the matrix's adjoint.",
    T=TYPES,
)


@solve.check
def check_solve(matrix: Spec, rhs: Spec) -> Ints:
    check_square(matrix, "matrix")
    require_rhs(rhs, matrix.shape[-1], matrix.shape[:-2])
    return rhs.shape


@solve.kernel
def solve_kernel(matrix: Array, rhs: Array, adjoint: bool) -> Array:
    matrix = adjoint_of(matrix) if adjoint else matrix
    if rhs.shape[-1] >= _LARGE // 2 and _is_large_and_single(matrix):
        getrs = linalg.get_lapack_funcs("getrs", dtype=np.promote_types(matrix.dtype, np.float64))
        return each_matrix(lambda a, b: getrs(*_factored(a, "matrix"), b)[0], rhs.shape, matrix, rhs)
    try:
        return np.linalg.solve(matrix, rhs) if rhs.size else rhs
    except np.linalg.LinAlgError:
        raise errors.InvalidArgumentError("matrix is not invertible") from None


@solve.gradient("matrix", "rhs")
def solve_gradient(grad: Tensor, matrix: Tensor, output: Tensor, adjoint: bool) -> tuple[Tensor, Tensor]:
    of_rhs = raw_ops.MatrixSolve(matrix=matrix, rhs=grad, adjoint=not adjoint)
    left, right = (output, of_rhs) if adjoint else (of_rhs, output)
    return -product(left, right, adjoint_b=True), of_rhs


least_squares = define(
    "MatrixSolveLs(matrix: T, rhs: T, l2_regularizer: float64; fast: bool = True) -> output: T",
    "Solves each least-squares problem: by the regularised normal equations if `fast`, else for the least norm.",
    T=TYPES,
)


@least_squares.check
def check_least_squares(matrix: Spec, rhs: Spec, l2_regularizer: Spec) -> Ints:
    batch, rows, columns = split_shape("matrix", matrix)
    require_rhs(rhs, rows, batch)
    require_rank("l2_regularizer", l2_regularizer, 0)
    return (*batch, columns, rhs.shape[-1])


@least_squares.kernel
def least_squares_kernel(matrix: Array, rhs: Array, l2_regularizer: Array, fast: bool, output_shape: Ints) -> Array:
    if not matrix.size or not rhs.size:
        return np.zeros(output_shape)
    rows, columns = matrix.shape[-2:]
    if not fast:
        cutoff = np.finfo(matrix.dtype).eps * min(rows, columns)
        return on_finite(lambda a: np.linalg.pinv(a, cutoff), matrix)[0] @ rhs
    a = matrix.astype(np.result_type(matrix, np.float64))  # The normal equations square the condition number.
    gram = adjoint_of(a) @ a if rows >= columns else a @ adjoint_of(a)
    gram += max(l2_regularizer.item(), 0) * np.eye(min(rows, columns))
    try:
        np.linalg.cholesky(gram)
        return (
            np.linalg.solve(gram, adjoint_of(a) @ rhs)
            if rows >= columns
            else adjoint_of(a) @ np.linalg.solve(gram, rhs)
        )
    except np.linalg.LinAlgError:
        raise errors.InvalidArgumentError("matrix is rank deficient; use an l2_regularizer, or fast=False") from None


@least_squares.gradient("matrix", "rhs", "l2_regularizer")
def least_squares_gradient(
    grad: Tensor, matrix: Tensor, rhs: Tensor, l2_regularizer: Tensor, output: Tensor, fast: bool
) -> tuple[Tensor, Tensor, Tensor | None]:
    is_tall = matrix.shape[-2] >= matrix.shape[-1]
    gram = product(matrix, matrix, is_tall, not is_tall)
    if fast:
        gram += raw_ops.Cast(x=l2_regularizer, DstT=gram.dtype) * identity_like(gram)
    if is_tall:
        z, w = raw_ops.MatrixSolve(matrix=gram, rhs=grad), output
        of_rhs = product(matrix, z)
        of_matrix = product(rhs - product(matrix, output), z, adjoint_b=True)
    else:
        z, w = (raw_ops.MatrixSolve(matrix=gram, rhs=b) for b in (product(matrix, grad), rhs))
        of_rhs = z
        of_matrix = product(w, grad - product(matrix, z, adjoint_a=True), adjoint_b=True)
    of_regularizer = -raw_ops.Cast(x=raw_ops.Sum(input=conj(z) * w, axis=list(range(len(z.shape)))), DstT=float64)
    return of_matrix - product(of_rhs, output, adjoint_b=True), of_rhs, of_regularizer if fast else None
