"""The matrix square root."""

import warnings

import numpy as np
from scipy import linalg

from oprack import Tensor, raw_ops
from oprack.pack import Array, Ints, Spec, define, require_same_shape
from oprack_linalg.matrices import TYPES, adjoint, check_square, each_matrix, on_finite, product

_LARGE = 32  # Rows from which a search for repeated ones costs little beside the root.

square_root = define(
    "MatrixSquareRoot(input: T) -> output: T",
    "The principal square root of each matrix; NaN if a real matrix has no real one.",
    T=TYPES,
)
square_root.check(check_square)
square_root.gradient("input")(lambda grad, output: raw_ops._SolveSylvester(matrix=adjoint(output), rhs=grad))


def _merged_root(matrix: Array) -> Array:
    """Return the root, having merged the indices whose rows and columns both repeat, as a copied feature's do.

    That is an orthogonal change of basis, which sets apart eigenvalues that are exactly zero. The Schur form would make
    them ever smaller noise, down to subnormals, which is slow and often has no real root. A matrix whose squares
    may overflow is left as it is.
    """
    groups: dict[bytes, int] = {}
    group_of = np.array([groups.setdefault(line.tobytes(), len(groups)) for line in np.hstack([matrix, matrix.T])])
    if len(groups) < len(matrix) and _largest(matrix) < np.sqrt(np.finfo(matrix.dtype).max) / len(matrix):
        _, firsts, counts = np.unique(group_of, return_index=True, return_counts=True)
        weights = np.sqrt(np.outer(counts, counts)).astype(matrix.real.dtype)
        return (linalg.sqrtm(matrix[np.ix_(firsts, firsts)] * weights) / weights)[np.ix_(group_of, group_of)]
    return linalg.sqrtm(matrix)


def _roots(matrices: Array) -> Array:
    with warnings.catch_warnings(action="ignore", category=linalg.LinAlgWarning):
        if matrices.shape[-1] < _LARGE:
            return linalg.sqrtm(matrices)
        return np.array([*map(_merged_root, matrices.reshape(-1, *matrices.shape[-2:]))]).reshape(matrices.shape)


def _real_roots(matrices: Array) -> Array:
    # SciPy finds a complex eigenvalue from a product of two elements, which must not underflow. Powers of 2 are exact.
    shifts = np.frexp(_largest(matrices))[1] // 2
    roots = _scaled_roots(matrices, np.where(shifts > -10, 0, shifts))
    # Nor may it overflow. Scaling down can lose the smallest elements, so it is only for those that have failed.
    if shifts.max() > 10 and (has_failed := ((shifts > 10) & ~np.isfinite(_largest(roots)))[..., 0, 0]).any():
        roots[has_failed] = _scaled_roots(matrices[has_failed], shifts[has_failed])
    return roots


def _scaled_roots(matrices: Array, shifts: Array) -> Array:
    roots = _roots(np.ldexp(matrices, -2 * shifts) if (is_scaled := shifts.any()) else matrices)
    if roots.dtype.kind == "c":  # One complex root makes them all so. Rounding can push a zero eigenvalue below zero.
        imaginary, noise = _largest(roots.imag), 10 * np.sqrt(np.finfo(matrices.dtype).eps) * _largest(roots)
        roots = np.where((imaginary == 0) | (imaginary <= noise), roots.real, np.nan)
    return np.ldexp(roots, shifts) if is_scaled else roots


def _largest(matrices: Array) -> Array:
    return np.abs(matrices).max((-2, -1), keepdims=True)


@square_root.kernel
def square_root_kernel(input: Array) -> Array:
    return on_finite(_roots if input.dtype.kind == "c" else _real_roots, input)[0] if input.size else input


sylvester = define(
    "_SolveSylvester(matrix: T, rhs: T) -> output: T", "Solves `matrix @ output + output @ matrix = rhs`.", T=TYPES
)


@sylvester.check
def check_sylvester(matrix: Spec, rhs: Spec) -> Ints:
    check_square(matrix, "matrix")
    return require_same_shape(matrix=matrix, rhs=rhs)


@sylvester.kernel
def sylvester_kernel(matrix: Array, rhs: Array) -> Array:
    def solve(a: Array, b: Array) -> Array | float:
        return linalg.solve_sylvester(a, a, b) if np.isfinite(a).all() else np.nan

    return each_matrix(solve, rhs.shape, matrix, rhs)


@sylvester.gradient("matrix", "rhs")
def sylvester_gradient(grad: Tensor, matrix: Tensor, output: Tensor) -> tuple[Tensor, Tensor]:
    of_rhs = raw_ops._SolveSylvester(matrix=adjoint(matrix), rhs=grad)
    return -product(of_rhs, output, adjoint_b=True) - product(output, of_rhs, adjoint_a=True), of_rhs
