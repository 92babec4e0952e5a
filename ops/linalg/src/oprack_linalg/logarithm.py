"""The matrix logarithm."""

import warnings
from contextlib import suppress

import numpy as np
from scipy import linalg

from oprack import Tensor, raw_ops
from oprack.pack import COMPLEX, Array, define
from oprack_linalg.matrices import adjoint, check_square, each_matrix

_SMALL = 64  # Rows up to which SciPy's millisecond of Python for each matrix outweighs the arithmetic.

logarithm = define(
    "MatrixLogarithm(input: T) -> output: T",
    "The principal logarithm of each matrix; NaN if it is singular or not finite.",
    T=COMPLEX,
)
logarithm.check(check_square)


def _by_eigenvectors(matrices: Array) -> tuple[Array, Array]:
    """Return the logarithms of a batch, and which of them this way leaves as accurate as the Schur form would."""
    values, vectors = np.linalg.eig(matrices.astype(np.complex128))
    inverses, logs, sizes = np.linalg.inv(vectors), np.log(values), abs(values)
    # The vectors have length 1, so these are the condition numbers of the values. Single precision has digits to spare.
    is_safe = np.linalg.norm(inverses, axis=-1).max(-1) <= (100 if matrices.dtype == np.complex64 else 6)
    is_safe &= sizes.min(-1) > 1e-6 * sizes.max(-1)  # Far from singular,
    is_safe &= abs(logs.imag).max(-1) < 3.14  # from the branch cut,
    is_safe &= abs(logs).max(-1) > 0.1  # and from the identity, whose logarithm is all cancellation.
    # Between equal values, as a gradient's blocks have, the vectors miss a small coupling.
    is_close = abs(values[:, None] - values[..., None]) <= 1e-6 * sizes[..., None]
    is_safe &= np.count_nonzero(is_close, (1, 2)) == values.shape[1]
    return vectors * logs[:, None] @ inverses, is_safe


@logarithm.kernel
def logarithm_kernel(input: Array) -> Array:
    def logarithm_of(matrix: Array) -> Array | float:
        if not np.isfinite(matrix).all() or not np.linalg.slogdet(matrix).sign:
            return np.nan
        return linalg.logm(matrix.astype(np.complex128))

    if not input.size:
        return input
    matrices = input.reshape(-1, *input.shape[-2:])
    result, is_done = np.empty_like(matrices), np.zeros(len(matrices), bool)
    if input.shape[-1] <= _SMALL:
        is_finite = np.isfinite(matrices).all((1, 2))
        with suppress(np.linalg.LinAlgError):
            result[is_finite], is_done[is_finite] = _by_eigenvectors(matrices[is_finite])
    rest = matrices[~is_done]
    with warnings.catch_warnings(action="ignore"):  # SciPy warns of every ill-conditioned matrix.
        result[~is_done] = each_matrix(logarithm_of, rest.shape, rest)
    return result.reshape(input.shape)


@logarithm.gradient("input")
def logarithm_gradient(grad: Tensor, input: Tensor) -> Tensor:
    """A function of the blocks [[a, e], [0, a]] has its derivative at `a` along `e` in the upper right."""
    a, size = adjoint(input), input.shape[-1]
    rows = [raw_ops.ConcatV2(values=row, axis=-1) for row in ([a, grad], [raw_ops.ZerosLike(x=a), a])]
    return raw_ops.MatrixLogarithm(input=raw_ops.ConcatV2(values=rows, axis=-2))[..., :size, size:]
