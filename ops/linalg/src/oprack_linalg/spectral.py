"""Eigenvalues and singular values."""

import numpy as np

from oprack import DType, Tensor, float16, raw_ops
from oprack.pack import COMPLEX, Array, Checked, Spec, conj, define, require, together
from oprack_linalg.matrices import (
    TYPES,
    adjoint,
    adjoint_of,
    check_square,
    halve_diagonal,
    on_finite,
    product,
    real_part,
    split_shape,
    triangle,
    without_complement,
)

ABSENT = np.zeros(())  # Vectors that were not asked for.


def over_gaps(numerators: Tensor, values: Tensor) -> Tensor:
    """Divide element (i, j) by values[j] - values[i]. Between equal values vectors are free to turn, which adds 0."""
    return raw_ops.DivNoNan(x=numerators, y=values[..., None, :] - values[..., None])


def diagonal(values: Tensor) -> Tensor:
    return raw_ops.MatrixDiag(diagonal=values)


self_adjoint_eig = define(
    "SelfAdjointEigV2(input: T; compute_v: bool = True) -> e: T, v: T",
    "The rising eigenvalues and the eigenvectors of each Hermitian matrix, read from its lower triangle.",
    T=TYPES,
)
eig = define(
    "Eig(input: T; Tout: type, compute_v: bool = True) -> e: Tout, v: Tout",
    "The eigenvalues of each matrix in order of magnitude, and its unit right eigenvectors.",
    T=TYPES - float16,
    Tout=COMPLEX,
)


@together(self_adjoint_eig, eig).check
def check_eig(input: Spec, compute_v: bool, Tout: DType | None = None) -> Checked:
    shape = check_square(input)
    require(
        Tout is None or Tout.real_dtype is input.dtype.real_dtype, f"Tout={Tout} does not suit a {input.dtype} input"
    )
    return Checked(shape[:-1], shape if compute_v else ABSENT.shape)


@self_adjoint_eig.kernel
def self_adjoint_eig_kernel(input: Array, compute_v: bool) -> list[Array]:
    lower = np.tril(input)
    return on_finite(np.linalg.eigh, lower) if compute_v else [*on_finite(np.linalg.eigvalsh, lower), ABSENT]


@self_adjoint_eig.gradient("input")
def self_adjoint_eig_gradient(
    grads: tuple[Tensor, Tensor], input: Tensor, e: Tensor, v: Tensor, compute_v: bool
) -> Tensor:
    of_e, of_v = grads
    inner = diagonal(real_part(of_e))
    if compute_v:
        inner += over_gaps(product(v, of_v, adjoint_a=True), e)
    else:
        v = raw_ops.SelfAdjointEigV2(input=input).v
    full = product(v, product(inner, v, adjoint_b=True))
    return halve_diagonal(triangle(full + adjoint(full)))


@eig.kernel
def eig_kernel(input: Array, compute_v: bool) -> tuple[Array, Array]:
    e, *vectors = on_finite(np.linalg.eig if compute_v else np.linalg.eigvals, input)
    order = np.argsort(np.abs(e), kind="stable")
    v = np.take_along_axis(vectors[0], order[..., None, :], -1) if compute_v else ABSENT
    return np.take_along_axis(e, order, -1), v


@eig.gradient("input")
def eig_gradient(grads: tuple[Tensor, Tensor], input: Tensor, e: Tensor, v: Tensor, compute_v: bool) -> Tensor:
    of_e, of_v = grads
    inner = diagonal(of_e)
    if compute_v:
        projected = product(v, of_v, adjoint_a=True)
        along_vectors = real_part(raw_ops.MatrixDiagPart(input=projected))[..., None, :]  # Lost to their unit length.
        inner += over_gaps(projected - product(v, v, adjoint_a=True) * along_vectors, conj(e))
    else:
        v = raw_ops.Eig(input=input, Tout=e.dtype).v
    return raw_ops.Cast(
        x=raw_ops.MatrixSolve(matrix=v, rhs=product(inner, v, adjoint_b=True), adjoint=True), DstT=input.dtype
    )


svd = define(
    "Svd(input: T; compute_uv: bool = True, full_matrices: bool = False) -> s: T, u: T, v: T",
    "Factors each matrix as u @ diag(s) @ adjoint(v), with the singular values falling.",
    T=TYPES,
)


@svd.check
def check_svd(input: Spec, compute_uv: bool, full_matrices: bool) -> Checked:
    batch, rows, columns = split_shape("input", input)
    rank = min(rows, columns)
    vectors = [(*batch, n, n if full_matrices else rank) if compute_uv else ABSENT.shape for n in (rows, columns)]
    return Checked((*batch, rank), *vectors)


@svd.kernel
def svd_kernel(input: Array, compute_uv: bool, full_matrices: bool) -> list[Array]:
    if not compute_uv:
        return [*on_finite(np.linalg.svdvals, input), ABSENT, ABSENT]
    u, s, vh = on_finite(lambda matrices: np.linalg.svd(matrices, full_matrices), input)
    return [s, u, adjoint_of(vh)]


@svd.gradient("input")
def svd_gradient(grads: tuple[Tensor, ...], input: Tensor, s: Tensor, u: Tensor, v: Tensor, compute_uv: bool) -> Tensor:
    of_s, of_u, of_v = grads
    if not compute_uv:
        _, u, v = raw_ops.Svd(input=input)
        return product(u * real_part(of_s)[..., None, :], v, adjoint_b=True)
    (u, of_u), (v, of_v) = without_complement(u, of_u, s.shape[-1]), without_complement(v, of_v, s.shape[-1])
    along_u, along_v = product(u, of_u, adjoint_a=True), product(v, of_v, adjoint_a=True)
    turn_u, turn_v = along_u - adjoint(along_u), along_v - adjoint(along_v)
    by_column = s[..., None, :]
    # Between equal values, u and v are free to turn together but not apart. The diagonal holds their complex phase.
    apart = raw_ops.MatrixSetDiag(input=turn_u - turn_v, diagonal=2 * raw_ops.MatrixDiagPart(input=turn_u))
    turns = over_gaps(turn_u + turn_v, s) + raw_ops.DivNoNan(x=apart, y=by_column + s[..., None])
    inner = diagonal(real_part(of_s)) + turns / 2
    # In a matrix that is not square, the longer vectors can also leave the space that they span.
    left = product(u, inner)
    if u.shape[-2] > s.shape[-1]:
        left += raw_ops.DivNoNan(x=of_u - product(u, along_u), y=by_column)
    result = product(left, v, adjoint_b=True)
    if v.shape[-2] > s.shape[-1]:
        result += product(u, raw_ops.DivNoNan(x=of_v - product(v, along_v), y=by_column), adjoint_b=True)
    return result
