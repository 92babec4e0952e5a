"""Linear algebra."""

from oprack import Tensor, raw_ops
from oprack.pack.api import (
    Like,
    Name,
    public,
)


@public("linalg")
def cholesky(input: Like, name: Name = None) -> Tensor:
    """Return the lower triangular factor of each positive definite matrix."""
    return raw_ops.Cholesky(input=input)


@public("linalg")
def band_part(input: Like, num_lower: Like, num_upper: Like, name: Name = None) -> Tensor:
    """Zero each matrix outside a band of diagonals. A negative count keeps that whole triangle."""
    return raw_ops.MatrixBandPart(input=input, num_lower=num_lower, num_upper=num_upper)


@public("linalg")
def det(input: Like, name: Name = None) -> Tensor:
    """Return the determinant of each matrix."""
    return raw_ops.MatrixDeterminant(input=input)


@public("linalg")
def inv(input: Like, adjoint: bool = False, name: Name = None) -> Tensor:
    """Return the inverse of each matrix, or of its adjoint."""
    return raw_ops.MatrixInverse(input=input, adjoint=adjoint)


@public("linalg")
def solve(matrix: Like, rhs: Like, adjoint: bool = False, name: Name = None) -> Tensor:
    """Return the `x` for which `matrix @ x` is `rhs`."""
    return raw_ops.MatrixSolve(matrix=matrix, rhs=rhs, adjoint=adjoint)
