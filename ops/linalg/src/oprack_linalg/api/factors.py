"""Factorisations, eigenvalues and determinants."""

from typing import Literal, NamedTuple, overload

import oprack
from oprack import Tensor, complex64, complex128, convert_to_tensor, float64, int32, raw_ops
from oprack.pack import export
from oprack.pack.api import DTypeLike, Like, Name, cast, known, public
from oprack_linalg.api._shared import as_matrices, epsilon, longer_side, real


class Lu(NamedTuple):
    lu: Tensor
    p: Tensor


class Qr(NamedTuple):
    q: Tensor
    r: Tensor


class LogMatrixDeterminant(NamedTuple):
    sign: Tensor
    log_abs_determinant: Tensor


@public("linalg")
def cholesky(input: Like, name: Name = None) -> Tensor:
    """Return the lower triangular factor of each positive definite matrix."""
    return raw_ops.Cholesky(input=input)


@public("linalg")
def lu(input: Like, output_idx_type: DTypeLike = int32, name: Name = None) -> Lu:
    """Factor the rows `p` of each matrix into a unit lower and an upper triangle, which share the matrix `lu`."""
    return Lu(*raw_ops.Lu(input=input, output_idx_type=output_idx_type))


@public("linalg")
def qr(input: Like, full_matrices: bool = False, name: Name = None) -> Qr:
    """Factor each matrix into `q`, with orthonormal columns, and an upper triangle `r`. A full `q` is square."""
    return Qr(*raw_ops.Qr(input=input, full_matrices=full_matrices))


_Three = tuple[Tensor, Tensor, Tensor]


@overload
def svd(tensor: Like, full_matrices: bool = ..., compute_uv: Literal[True] = ..., name: Name = ...) -> _Three: ...
@overload
def svd(tensor: Like, full_matrices: bool = ..., *, compute_uv: Literal[False], name: Name = ...) -> Tensor: ...
@overload
def svd(tensor: Like, full_matrices: bool = ..., compute_uv: bool = ..., name: Name = ...) -> Tensor | _Three: ...
@public("linalg")
def svd(tensor: Like, full_matrices: bool = False, compute_uv: bool = True, name: Name = None) -> Tensor | _Three:
    """Return `s, u, v` such that each matrix is `u @ diag(s) @ adjoint(v)`, or only the falling singular values `s`."""
    s, u, v = raw_ops.Svd(input=tensor, compute_uv=compute_uv, full_matrices=full_matrices)
    return (real(s), u, v) if compute_uv else real(s)


def _eig(tensor: Like, compute_v: bool) -> tuple[Tensor, Tensor]:
    x = convert_to_tensor(tensor)
    e, v = raw_ops.Eig(input=x, Tout=complex128 if x.dtype.real_dtype is float64 else complex64, compute_v=compute_v)
    return e, v


@public("", "linalg")
def eig(tensor: Like, name: Name = None) -> tuple[Tensor, Tensor]:
    """Return each matrix's complex eigenvalues in order of magnitude, and its unit eigenvectors as columns."""
    return _eig(tensor, True)


@public("", "linalg")
def eigvals(tensor: Like, name: Name = None) -> Tensor:
    """Return each matrix's complex eigenvalues in order of magnitude."""
    return _eig(tensor, False)[0]


@public("linalg")
def eigh(tensor: Like, name: Name = None) -> tuple[Tensor, Tensor]:
    """Return the rising eigenvalues and the eigenvectors of each Hermitian matrix, read from its lower triangle."""
    e, v = raw_ops.SelfAdjointEigV2(input=tensor)
    return e, v


@public("linalg")
def eigvalsh(tensor: Like, name: Name = None) -> Tensor:
    """Return the rising eigenvalues of each Hermitian matrix, read from its lower triangle."""
    return raw_ops.SelfAdjointEigV2(input=tensor, compute_v=False).e


@public("linalg")
def eigh_tridiagonal(
    alpha: Like,
    beta: Like,
    eigvals_only: bool = True,
    select: str = "a",
    select_range: Like = None,
    tol: Like = None,
    name: Name = None,
) -> Tensor | tuple[Tensor, Tensor]:
    """Return the eigenvalues, and the vectors if asked, of a Hermitian matrix with `beta` above the diagonal `alpha`.

    `select` is "a" for all, "i" for the indices in `select_range` with both ends, or "v" for the values above its
    first end and up to its second. The result always has full precision, so `tol` has no effect.
    """
    alpha = convert_to_tensor(alpha)
    beta = convert_to_tensor(beta, alpha.dtype)
    if select not in ("a", "i", "v"):
        raise ValueError(f'select must be "a", "i" or "v", not {select!r}')
    if select != "a" and (select_range is None or known(select_range[0] > select_range[1])):
        raise ValueError(f"select_range must be a rising pair, not {select_range!r}")
    lower = oprack.linalg.set_diag(oprack.linalg.diag(alpha), oprack.math.conj(beta), k=-1)
    e, v = raw_ops.SelfAdjointEigV2(input=lower, compute_v=not eigvals_only)
    e = real(e)
    if select != "a":
        low, high = select_range[0], select_range[1]
        chosen = (
            oprack.range(low, high + 1) if select == "i" else raw_ops.Where(condition=(e > low) & (e <= high))[:, 0]
        )
        e, v = oprack.gather(e, chosen), v if eigvals_only else oprack.gather(v, chosen, axis=1)
    return e if eigvals_only else (e, v)


@public("linalg")
def det(input: Like, name: Name = None) -> Tensor:
    """Return the determinant of each matrix."""
    return raw_ops.MatrixDeterminant(input=input)


@public("linalg")
def slogdet(input: Like, name: Name = None) -> LogMatrixDeterminant:
    """Return the sign of each determinant, and the logarithm of its absolute value."""
    return LogMatrixDeterminant(*raw_ops.LogMatrixDeterminant(input=input))


@public("linalg")
def logdet(matrix: Like, name: Name = None) -> Tensor:
    """Return the logarithm of the determinant of each Hermitian positive definite matrix."""
    return 2 * raw_ops.Sum(input=raw_ops.Log(x=real(raw_ops.MatrixDiagPart(input=cholesky(matrix)))), axis=-1)


@public("linalg")
def matrix_rank(a: Like, tol: Like = None, validate_args: bool = False, name: Name = None) -> Tensor:
    """Count each matrix's singular values above `tol`, which by default is the largest one's rounding error."""
    a = as_matrices(a, "matrix_rank")
    s = svd(a, compute_uv=False)
    if tol is None:
        tol = epsilon(a) * longer_side(a) * raw_ops.Max(input=s, axis=-1, keep_dims=True)
    return raw_ops.Sum(input=cast(s > tol, int32), axis=-1)


@export("matrix_square_root")
@public("linalg")
def sqrtm(input: Like, name: Name = None) -> Tensor:
    """Return the principal square root of each matrix."""
    return raw_ops.MatrixSquareRoot(input=input)


@public("linalg")
def logm(input: Like, name: Name = None) -> Tensor:
    """Return the principal logarithm of each complex matrix."""
    return raw_ops.MatrixLogarithm(input=input)
