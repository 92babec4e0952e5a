"""Inverses, and solutions of linear systems."""

import math

import oprack
from oprack import Tensor, convert_to_tensor, float64, raw_ops
from oprack.pack.api import Like, Name, cast, public, size_along
from oprack_linalg.api._shared import (
    as_matrices,
    epsilon,
    identity_for,
    inverse_order,
    longer_side,
    require_all,
    take_rows,
)
from oprack_linalg.api.factors import svd


@public("linalg")
def inv(input: Like, adjoint: bool = False, name: Name = None) -> Tensor:
    """Return the inverse of each matrix, or of its adjoint."""
    return raw_ops.MatrixInverse(input=input, adjoint=adjoint)


@public("linalg")
def pinv(a: Like, rcond: Like = None, validate_args: bool = False, name: Name = None) -> Tensor:
    """Return each matrix's pseudo-inverse, taking singular values up to `rcond` times the largest as zero."""
    a = as_matrices(a, "pinv")
    s, u, v = svd(a)
    rcond = convert_to_tensor(10 * epsilon(a) * longer_side(a) if rcond is None else rcond, s.dtype)
    cutoff = (rcond * raw_ops.Max(input=s, axis=-1))[..., None]
    kept = raw_ops.SelectV2(condition=s <= cutoff, t=math.inf, e=s)
    return raw_ops.BatchMatMulV2(x=v * cast(1 / kept, a.dtype)[..., None, :], y=u, adj_y=True)


@public("linalg")
def solve(matrix: Like, rhs: Like, adjoint: bool = False, name: Name = None) -> Tensor:
    """Return the `x` for which `matrix @ x` is `rhs`."""
    return raw_ops.MatrixSolve(matrix=matrix, rhs=rhs, adjoint=adjoint)


@public("linalg")
def lstsq(matrix: Like, rhs: Like, l2_regularizer: Like = 0.0, fast: bool = True, name: Name = None) -> Tensor:
    """Return the shortest `x` that brings `matrix @ x` closest to `rhs`.

    The `fast` way needs full rank, or a regularizer. The other takes any matrix, and ignores the regularizer.
    """
    weight = cast(convert_to_tensor(l2_regularizer, dtype_hint=float64), float64)
    return raw_ops.MatrixSolveLs(matrix=matrix, rhs=rhs, l2_regularizer=weight, fast=fast)


@public("linalg")
def triangular_solve(matrix: Like, rhs: Like, lower: bool = True, adjoint: bool = False, name: Name = None) -> Tensor:
    """Solve `matrix @ x = rhs`, reading only the lower or the upper triangle. The batches broadcast."""
    return raw_ops.MatrixTriangularSolve(matrix=matrix, rhs=rhs, lower=lower, adjoint=adjoint)


@public("linalg")
def banded_triangular_solve(
    bands: Like, rhs: Like, lower: bool = True, adjoint: bool = False, name: Name = None
) -> Tensor:
    """Solve a triangular system given by its diagonals, as `diag_part` returns them with `align="LEFT_RIGHT"`."""
    return raw_ops.BandedTriangularSolve(matrix=bands, rhs=rhs, lower=lower, adjoint=adjoint)


@public("linalg")
def cholesky_solve(chol: Like, rhs: Like, name: Name = None) -> Tensor:
    """Solve `a @ x = rhs`, given the Cholesky factor of `a`."""
    return triangular_solve(chol, triangular_solve(chol, rhs), adjoint=True)


def _factors(lower_upper: Like, perm: Like, caller: str) -> tuple[Tensor, Tensor, Tensor]:
    packed, perm = as_matrices(lower_upper, caller), convert_to_tensor(perm)
    if packed.shape.rank is not None and perm.shape.rank not in (None, packed.shape.rank - 1):
        raise ValueError(f"{caller}: perm must have one axis fewer than lower_upper, but has shape {perm.shape}")
    if not packed.shape[-1:].is_compatible_with(packed.shape[-2:-1]):
        raise ValueError(f"{caller}: lower_upper must be square, but has shape {packed.shape}")
    upper = oprack.linalg.band_part(packed, 0, -1)
    ones = raw_ops.OnesLike(x=raw_ops.MatrixDiagPart(input=packed))
    return oprack.linalg.set_diag(oprack.linalg.band_part(packed, -1, 0), ones), upper, perm


@public("linalg")
def lu_solve(lower_upper: Like, perm: Like, rhs: Like, validate_args: bool = False, name: Name = None) -> Tensor:
    """Solve `a @ x = rhs`, given the two results of `lu(a)`. Shapes are always checked."""
    lower, upper, perm = _factors(lower_upper, perm, "lu_solve")
    rhs = as_matrices(rhs, "lu_solve", lower)
    if not rhs.shape[-2:-1].is_compatible_with(lower.shape[-1:]):
        raise ValueError(f"lu_solve: rhs must have {lower.shape[-1]} rows, but has shape {rhs.shape}")
    require_all(size_along(rhs, -2) == size_along(lower, -1), "lu_solve: rhs must have as many rows as lower_upper")
    return triangular_solve(upper, triangular_solve(lower, take_rows(rhs, perm)), lower=False)


@public("linalg")
def lu_matrix_inverse(lower_upper: Like, perm: Like, validate_args: bool = False, name: Name = None) -> Tensor:
    """Return the inverse of `a`, given the two results of `lu(a)`."""
    return lu_solve(lower_upper, perm, identity_for(as_matrices(lower_upper, "lu_matrix_inverse")))


@public("linalg")
def lu_reconstruct(lower_upper: Like, perm: Like, validate_args: bool = False, name: Name = None) -> Tensor:
    """Return `a`, given the two results of `lu(a)`."""
    lower, upper, perm = _factors(lower_upper, perm, "lu_reconstruct")
    return take_rows(lower @ upper, inverse_order(perm))


def compact_diagonals(diagonals: Like, diagonals_format: str) -> Tensor:
    """Return the upper, main and lower diagonals as three rows. The first's last and the last's first are unused."""
    if diagonals_format == "compact":
        compact = as_matrices(diagonals, "a compact tridiagonal")
        if compact.shape[-2] not in (3, None):
            raise ValueError(f"expected 3 diagonals, but got shape {compact.shape}")
        return compact
    if diagonals_format == "matrix":
        matrix = as_matrices(diagonals, "a tridiagonal")
        if not matrix.shape[-1:].is_compatible_with(matrix.shape[-2:-1]):
            raise ValueError(f"a tridiagonal matrix must be square, but has shape {matrix.shape}")
        if matrix.shape[-1] == 1:
            return raw_ops.ConcatV2(values=[raw_ops.ZerosLike(x=matrix), matrix, raw_ops.ZerosLike(x=matrix)], axis=-2)
        return oprack.linalg.diag_part(matrix, k=(-1, 1), align="LEFT_RIGHT")
    if diagonals_format != "sequence":
        raise ValueError(f'diagonals_format must be "compact", "matrix" or "sequence", not {diagonals_format!r}')
    if not isinstance(diagonals, list | tuple) or len(diagonals) != 3:
        raise ValueError("diagonals must be a sequence of three: the upper, the main and the lower")
    main = convert_to_tensor(diagonals[1])
    upper, lower = (convert_to_tensor(side, main.dtype) for side in diagonals[::2])
    size, zero = size_along(main, -1), raw_ops.ZerosLike(x=main[..., :1])
    for side in (upper, lower):
        missing, message = size - size_along(side, -1), "an outer diagonal must be as long as the main one, or 1 less"
        if isinstance(missing, int) and missing not in (0, 1):
            raise ValueError(f"{message}, but has shape {side.shape} beside {main.shape}")
        require_all((missing == 0) | (missing == 1), message)
    upper = raw_ops.ConcatV2(values=[upper, zero], axis=-1)[..., :size]
    lower = raw_ops.ConcatV2(values=[zero, lower], axis=-1)[..., -size:]
    return raw_ops.Pack(values=[upper, main, lower], axis=-2)


@public("linalg")
def tridiagonal_matmul(diagonals: Like, rhs: Like, diagonals_format: str = "compact", name: Name = None) -> Tensor:
    """Multiply tridiagonal matrices by `rhs`. `tridiagonal_solve` describes the formats."""
    rows = compact_diagonals(diagonals, diagonals_format)
    upper, main, lower = (rows[..., index : index + 1, :] for index in range(3))
    return raw_ops.TridiagonalMatMul(superdiag=upper, maindiag=main, subdiag=lower, rhs=rhs)


@public("linalg")
def tridiagonal_solve(
    diagonals: Like,
    rhs: Like,
    diagonals_format: str = "compact",
    transpose_rhs: bool = False,
    conjugate_rhs: bool = False,
    name: Name = None,
    partial_pivoting: bool = True,
    perturb_singular: bool = False,
) -> Tensor:
    """Solve tridiagonal systems for a vector or a matrix each.

    A "sequence" is the upper, main and lower diagonals; "compact" stacks them as rows of one length, in which the
    upper's last element and the lower's first are unused; a "matrix" is the whole square.
    """
    if perturb_singular and not partial_pivoting:
        raise ValueError("perturb_singular needs partial_pivoting")
    rows = compact_diagonals(diagonals, diagonals_format)
    rhs = convert_to_tensor(rhs, rows.dtype)
    is_vector = rows.shape.rank is not None and rhs.shape.rank == rows.shape.rank - 1
    rhs = oprack.math.conj(rhs) if conjugate_rhs else rhs
    rhs = rhs[..., None] if is_vector else oprack.linalg.matrix_transpose(rhs) if transpose_rhs else rhs
    if not rhs.shape[:-1].is_compatible_with(rows.shape[:-2].concatenate(rows.shape[-1:])):
        raise ValueError(f"right-hand sides of shape {rhs.shape} do not suit diagonals of shape {rows.shape}")
    result = raw_ops.TridiagonalSolve(
        diagonals=rows, rhs=rhs, partial_pivoting=partial_pivoting, perturb_singular=perturb_singular
    )
    return result[..., 0] if is_vector else result
