"""What the ops on batches of matrices share: checks, and short forms for kernels and gradients."""

from collections.abc import Callable
from typing import Any

import numpy as np

from oprack import Tensor, bfloat16, constant, raw_ops
from oprack.pack import COMPLEX, FLOATS, Array, Ints, Spec, require, require_rank

TYPES = (FLOATS - bfloat16) | COMPLEX


# Checks


def split_shape(name: str, matrices: Spec) -> tuple[tuple[int, ...], int, int]:
    """Return the batch's shape, and each matrix's rows and columns."""
    require_rank(name, matrices, at_least=2)
    return matrices.shape[:-2], matrices.shape[-2], matrices.shape[-1]


def check_square(input: Spec, name: str = "input") -> Ints:
    _, rows, columns = split_shape(name, input)
    require(rows == columns, f"{name} must hold square matrices, but has shape {list(input.shape)}")
    return input.shape


def require_rhs(rhs: Spec, rows: int, batch: Ints | None = None) -> None:
    rhs_batch, rhs_rows, _ = split_shape("rhs", rhs)
    require(rhs_rows == rows, f"rhs must have {rows} rows, but has shape {list(rhs.shape)}")
    require(batch in (None, rhs_batch), f"rhs must have the batch shape {list(batch or ())}, not {list(rhs_batch)}")


# Kernels


def adjoint_of(matrices: Array) -> Array:
    return matrices.mT.conj()


def each_matrix(function: Callable[..., Any], result_shape: Ints, *operands: Array) -> Array:
    """Apply a routine for one matrix to each of a batch, whose shapes broadcast to the result's."""
    batch = tuple(result_shape[:-2])
    result = np.empty(result_shape, np.result_type(*operands))
    operands = tuple(np.broadcast_to(operand, batch + operand.shape[-2:]) for operand in operands)
    for index in np.ndindex(batch if result.size else (0,)):
        result[index] = function(*(operand[index] for operand in operands))
    return result


def on_finite(function: Callable[[Array], Any], matrices: Array) -> list[Array]:
    """Run a factorisation, with NaN factors for a matrix that is not finite: LAPACK may fail or spin on those."""
    is_finite = np.asarray(np.isfinite(matrices).all((-2, -1)))
    factors = function(matrices if is_finite.all() else np.where(is_finite[..., None, None], matrices, 0))
    factors = list(factors) if isinstance(factors, tuple) else [factors]
    for factor in factors:
        factor[~is_finite] = np.nan
    return factors


# Gradients


def product(a: Tensor, b: Tensor, adjoint_a: bool = False, adjoint_b: bool = False) -> Tensor:
    return raw_ops.BatchMatMulV2(x=a, y=b, adj_x=adjoint_a, adj_y=adjoint_b)


def transposed(matrices: Tensor) -> Tensor:
    rank = len(matrices.shape)
    return raw_ops.Transpose(x=matrices, perm=[*range(rank - 2), rank - 1, rank - 2])


def adjoint(matrices: Tensor) -> Tensor:
    return raw_ops.Conj(input=transposed(matrices)) if matrices.dtype.is_complex else transposed(matrices)


def triangle(matrices: Tensor, lower: bool = True) -> Tensor:
    return raw_ops.MatrixBandPart(input=matrices, num_lower=-1 if lower else 0, num_upper=0 if lower else -1)


def identity_like(matrices: Tensor) -> Tensor:
    return constant(np.eye(matrices.shape[-1]), matrices.dtype)


def halve_diagonal(matrices: Tensor) -> Tensor:
    return matrices * (1 - identity_like(matrices) / 2)


def real_part(x: Tensor) -> Tensor:
    """Return the real part, in the same type."""
    return (x + raw_ops.Conj(input=x)) / 2 if x.dtype.is_complex else x


def without_complement(basis: Tensor, grad: Tensor, rank: int) -> tuple[Tensor, Tensor]:
    """Drop the columns that only complete a basis, and move their gradient to the columns that they are normal to."""
    if basis.shape[-1] == rank:
        return basis, grad
    kept = basis[..., :rank]
    return kept, grad[..., :rank] - product(basis[..., rank:], product(grad[..., rank:], kept, adjoint_a=True))
