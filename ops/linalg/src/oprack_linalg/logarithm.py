"""The matrix logarithm."""

import warnings

import numpy as np
from scipy import linalg

from oprack import Tensor, raw_ops
from oprack.pack import COMPLEX, Array, define
from oprack_linalg.matrices import adjoint, check_square, each_matrix

logarithm = define(
    "MatrixLogarithm(input: T) -> output: T",
    "The principal logarithm of each matrix; NaN if it is singular or not finite.",
    T=COMPLEX,
)
logarithm.check(check_square)


@logarithm.kernel
def logarithm_kernel(input: Array) -> Array:
    def logarithm_of(matrix: Array) -> Array | float:
        if not np.isfinite(matrix).all() or not np.linalg.slogdet(matrix).sign:
            return np.nan
        return linalg.logm(matrix.astype(np.complex128))

    with warnings.catch_warnings(action="ignore"):  # SciPy warns of every ill-conditioned matrix.
        return each_matrix(logarithm_of, input.shape, input)


@logarithm.gradient("input")
def logarithm_gradient(grad: Tensor, input: Tensor) -> Tensor:
    """A function of the blocks [[a, e], [0, a]] has its derivative at `a` along `e` in the upper right."""
    a, size = adjoint(input), input.shape[-1]
    rows = [raw_ops.ConcatV2(values=row, axis=-1) for row in ([a, grad], [raw_ops.ZerosLike(x=a), a])]
    return raw_ops.MatrixLogarithm(input=raw_ops.ConcatV2(values=rows, axis=-2))[..., :size, size:]
