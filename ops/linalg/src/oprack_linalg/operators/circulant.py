"""Operators that are convolutions, and so multiply through Fourier transforms."""

from __future__ import annotations

import math
from typing import Any

import oprack
from oprack import (
    Tensor,
    TensorShape,
    complex64,
    complex128,
    convert_to_tensor,
    float64,
    raw_ops,
)
from oprack.pack import conj
from oprack.pack.api import DTypeLike, Like, Name, Size, cast, indices_below, public, sizes
from oprack_linalg.api._shared import (
    broadcast_batches,
    broadcast_sizes,
    epsilon,
    real,
    require_all,
)
from oprack_linalg.operators.base import Hint
from oprack_linalg.operators.structured import (
    Structured,
    kept,
    require_same,
)


def _as_complex(value: Like) -> Tensor:
    x = convert_to_tensor(value)
    return cast(x, complex128 if x.dtype.real_dtype is float64 else complex64)


class _Circulant(Structured):
    block_depth: int  # How many axes the convolution has.

    def __init__(
        self,
        spectrum: Like,
        input_output_dtype: DTypeLike = complex64,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = True,
        name: Name = None,
    ) -> None:
        self._spectrum = kept(spectrum, "spectrum", self.block_depth)
        super().__init__(
            input_output_dtype,
            locals(),
            is_square=True,
            is_self_adjoint=None if self._spectrum.dtype.is_complex else True,
        )

    @property
    def spectrum(self) -> Any:
        """The Fourier transform of the convolution's kernel."""
        return self._spectrum

    @property
    def block_shape(self) -> TensorShape:
        """The shape of one kernel."""
        return self._spectrum.shape[-self.block_depth :]

    def block_shape_tensor(self) -> Tensor:
        """Return `block_shape` as a tensor."""
        return raw_ops.Shape(input=self._spectrum)[-self.block_depth :]

    def convolution_kernel(self, name: Name = None) -> Tensor:
        """Return the kernel, which is the matrix's first column in the shape of a block."""
        return cast(self._transformed(_as_complex(self._spectrum), True), self.dtype)

    def assert_hermitian_spectrum(self, name: Name = None) -> None:
        """Raise `InvalidArgumentError` unless the kernel is real, to within rounding."""
        kernel = self._transformed(_as_complex(self._spectrum), True)
        limit = epsilon(kernel) * cast(convert_to_tensor(self._sizes()[-1]), kernel.dtype.real_dtype)
        require_all(
            abs(oprack.math.imag(kernel)) <= limit * oprack.reduce_max(abs(kernel)), "the spectrum is not Hermitian"
        )

    def _transformed(self, x: Tensor, is_inverse: bool) -> Tensor:
        transform = oprack.signal.ifftnd if is_inverse else oprack.signal.fftnd
        return transform(x, axes=list(range(-self.block_depth, 0)))

    def _sizes(self) -> list[Size]:
        shape = sizes(self._spectrum, self.name)
        return [*shape[: -self.block_depth], *[math.prod(shape[-self.block_depth :])] * 2]

    def _convolved(self, x: Tensor, factors: Tensor) -> Tensor:
        rows, factors = broadcast_batches(
            (cast(oprack.linalg.matrix_transpose(x), factors.dtype), 2), (factors[..., None, :], 2)
        )
        shape, block = sizes(rows, self.name), sizes(self._spectrum, self.name)[-self.block_depth :]
        spectra = self._transformed(oprack.reshape(rows, [*shape[:-1], *block]), False)
        spectra *= oprack.reshape(factors, [*shape[:-2], 1, *block])
        return cast(oprack.linalg.matrix_transpose(oprack.reshape(self._transformed(spectra, True), shape)), self.dtype)

    def _eigvals(self) -> Tensor:
        return oprack.reshape(_as_complex(self._spectrum), self._sizes()[:-1])

    def _apply(self, x: Tensor, adjoint: bool) -> Tensor:
        return self._convolved(x, conj(self._eigvals()) if adjoint else self._eigvals())

    def _divide(self, rhs: Tensor, adjoint: bool) -> Tensor:
        return self._convolved(rhs, 1 / (conj(self._eigvals()) if adjoint else self._eigvals()))

    def _diag_part(self) -> Tensor:
        return self._batched(cast(oprack.reduce_mean(self._eigvals(), -1, True), self.dtype), self._sizes()[-1])

    def _determinant(self) -> Tensor:
        return cast(raw_ops.Prod(input=self._eigvals(), axis=-1), self.dtype)

    def _log_abs_determinant(self) -> Tensor:
        return raw_ops.Sum(input=raw_ops.Log(x=abs(self._eigvals())), axis=-1)

    def _assert_non_singular(self) -> None:
        require_all(abs(self._eigvals()) > 0, f"{self.name} is singular: its spectrum has a zero")

    def _assert_positive_definite(self) -> None:
        require_all(real(self._eigvals()) > 0, f"{self.name} is not positive definite")

    def _assert_self_adjoint(self) -> None:
        require_all(self._eigvals() == conj(self._eigvals()), f"{self.name} is not self-adjoint")


@public("linalg")
class LinearOperatorCirculant(_Circulant):
    """Circular convolutions, given by their kernels' spectra. With a real type, a spectrum must be Hermitian."""

    block_depth = 1


@public("linalg")
class LinearOperatorCirculant2D(_Circulant):
    """Circular convolutions of flattened images, given by their kernels' spectra."""

    block_depth = 2


@public("linalg")
class LinearOperatorCirculant3D(_Circulant):
    """Circular convolutions of flattened volumes, given by their kernels' spectra."""

    block_depth = 3


@public("linalg")
class LinearOperatorToeplitz(Structured):
    """Square matrices with constant diagonals, given by their first columns and rows. The column gives the corner."""

    def __init__(
        self,
        col: Like,
        row: Like,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: Name = None,
    ) -> None:
        self._col = kept(col, "col", 1)
        self._row = kept(row, "row", 1, self._col.dtype)
        super().__init__(self._col.dtype, locals(), is_square=True)

    @property
    def col(self) -> Any:
        """The first columns."""
        return self._col

    @property
    def row(self) -> Any:
        """The first rows."""
        return self._row

    def _sizes(self) -> list[Size]:
        col, row = sizes(self._col, self.name), sizes(self._row, self.name)
        require_same(col[-1], row[-1], "col and row must have one length")
        return [*broadcast_sizes(col[:-1], row[:-1]), col[-1], col[-1]]

    def _kernel(self) -> Tensor:
        """The first column of a circulant matrix of twice the size, whose upper left quarter this is."""
        col, row = broadcast_batches((convert_to_tensor(self._col), 1), (convert_to_tensor(self._row), 1))
        return oprack.concat([col, oprack.zeros_like(col[..., :1]), row[..., :0:-1]], -1)

    def _apply(self, x: Tensor, adjoint: bool) -> Tensor:
        circulant = LinearOperatorCirculant(oprack.signal.fft(_as_complex(self._kernel())), self.dtype)
        return circulant.matmul(oprack.concat([x, oprack.zeros_like(x)], -2), adjoint)[..., : self._sizes()[-1], :]

    def _to_dense(self) -> Tensor:
        size = self._sizes()[-1]
        return oprack.gather(self._kernel(), (indices_below(size)[:, None] - indices_below(size)) % (2 * size), axis=-1)

    def _diag_part(self) -> Tensor:
        return self._batched(self._col[..., :1], self._sizes()[-1])
