"""Discrete Fourier transforms over the last one, two or three axes."""

import math
from functools import lru_cache, partial
from typing import Any

import numpy as np
from scipy import fft

from oprack import DType, Tensor, complex64, config, float32, float64, raw_ops
from oprack.pack import COMPLEX, Array, Checked, Ints, Spec, TypeSet, define, require, require_rank, shape_from

_SUFFIXES = {1: "", 2: "2D", 3: "3D"}
_COMPLEX = COMPLEX.defaulting_to(complex64)
_REAL = TypeSet([float32, float64]).defaulting_to(float32)
_WORTH_SHARING = 1 << 15  # Smaller transforms are quicker on one thread.
_WORTH_FOLDING = range(1 << 15, (1 << 20) + 1)  # Longer lines would leave too much memory in the cache of twiddles.


def _workers(input: Array) -> int:
    return config.threading.get_intra_op_parallelism_threads() if input.size >= _WORTH_SHARING else 1


def _op(name: str, rank: int) -> Any:
    return getattr(raw_ops, name + _SUFFIXES[rank])


def _where(rank: int) -> str:
    return "the last axis" if rank == 1 else f"the last {rank} axes"


def _complex_transform(input: Array, rank: int, is_inverse: bool) -> Array:
    if not input.size:
        return input
    transform = partial(fft.ifftn if is_inverse else fft.fftn, workers=_workers(input))
    if rank == 1 and input.size == input.shape[-1] and (rows := _rows_for(input.size)) and np.isfinite(input).all():
        # SciPy uses vectors and threads only across lines, so a single long one is folded into a matrix.
        matrix = transform(input.reshape(rows, -1), axes=[0])
        matrix *= _twiddles(matrix.shape, matrix.dtype, is_inverse)
        return np.asarray(transform(matrix, axes=[1], overwrite_x=True).T.reshape(input.shape))
    return np.asarray(transform(input, axes=range(-rank, 0)))


@lru_cache(64)
def _rows_for(length: int) -> int:
    """Return the rows of the squarest matrix of this many elements, or 0 if folding would not pay."""
    choices = range(math.isqrt(length), 7, -1) if length in _WORTH_FOLDING else ()
    return next((rows for rows in choices if length % rows == 0), 0)


@lru_cache(4)
def _twiddles(shape: tuple[int, int], dtype: np.dtype[np.generic], is_inverse: bool) -> Array:
    turns = np.outer(*map(np.arange, shape)) / math.prod(shape)
    return np.asarray(np.exp((2j if is_inverse else -2j) * np.pi * turns), dtype)


def define_complex(rank: int) -> None:
    signature = f"FFT{_SUFFIXES[rank]}(input: Tcomplex) -> output: Tcomplex"
    forward = define(signature, f"Takes the Fourier transform over {_where(rank)}.", Tcomplex=_COMPLEX)
    inverse = define(f"I{signature}", f"Takes the inverse Fourier transform over {_where(rank)}.", Tcomplex=_COMPLEX)

    def check(input: Spec) -> Checked:
        require_rank("input", input, at_least=rank)
        return Checked(input.shape, rank=rank, count=max(math.prod(input.shape[-rank:]), 1))

    forward.check(check)
    forward.kernel(lambda input, rank: _complex_transform(input, rank, False))
    forward.gradient("input")(lambda grad, count: _op("IFFT", rank)(input=grad) * float(count))
    inverse.check(check)
    inverse.kernel(lambda input, rank: _complex_transform(input, rank, True))
    inverse.gradient("input")(lambda grad, count: _op("FFT", rank)(input=grad) * (1 / count))


def define_real(rank: int) -> None:
    inputs = "fft_length: static int32"
    forward = define(
        f"RFFT{_SUFFIXES[rank]}(input: Treal, {inputs}; Tcomplex: type = complex64) -> output: Tcomplex",
        f"Takes the non-redundant half of a real signal's Fourier transform over {_where(rank)}, cut to fft_length.",
        Treal=_REAL,
        Tcomplex=_COMPLEX,
    )
    inverse = define(
        f"IRFFT{_SUFFIXES[rank]}(input: Tcomplex, {inputs}; Treal: type = float32) -> output: Treal",
        f"Recovers a real signal of size fft_length from half of its Fourier transform over {_where(rank)}.",
        Treal=_REAL,
        Tcomplex=_COMPLEX,
    )

    @forward.check
    def check_forward(input: Spec, fft_length: Array, Treal: DType, Tcomplex: DType) -> Checked:
        lengths = _lengths(fft_length, rank, Treal, Tcomplex)
        return Checked(_batch(input, lengths) + _halved(lengths), lengths=lengths)

    @inverse.check
    def check_inverse(input: Spec, fft_length: Array, Treal: DType, Tcomplex: DType) -> Checked:
        lengths = _lengths(fft_length, rank, Treal, Tcomplex)
        return Checked(_batch(input, _halved(lengths)) + lengths, lengths=lengths)

    forward.kernel(lambda input, lengths, output_shape: _transform(fft.rfftn, input, lengths, output_shape))
    forward.gradient("input")(rfft_gradient)
    inverse.kernel(lambda input, lengths, output_shape: _transform(fft.irfftn, input, lengths, output_shape))
    inverse.gradient("input")(irfft_gradient)


def _lengths(fft_length: Array, rank: int, real: DType, complex_: DType) -> tuple[int, ...]:
    require(complex_.real_dtype is real, f"Treal {real} and Tcomplex {complex_} must have the same precision")
    require(fft_length.shape == (rank,), f"fft_length must have shape [{rank}], not {list(fft_length.shape)}")
    return shape_from("fft_length", fft_length)


def _halved(lengths: Ints) -> tuple[int, ...]:
    """Return the size of a real signal's spectrum."""
    return *lengths[:-1], lengths[-1] and lengths[-1] // 2 + 1


def _batch(input: Spec, used: Ints) -> tuple[int, ...]:
    """Return the axes before the transformed ones, each of which must be empty or hold what is `used`."""
    require_rank("input", input, at_least=len(used))
    require(
        all(size == 0 or size >= needed for size, needed in zip(input.shape[-len(used) :], used)),
        f"fft_length needs input's last axes to be at least {list(used)}, but its shape is {list(input.shape)}",
    )
    return input.shape[: -len(used)]


def _transform(function: Any, input: Array, lengths: Ints, output_shape: Ints) -> Array:
    if not input.size or 0 in lengths:
        return np.zeros(output_shape, np.float32)
    return function(input, lengths, range(-len(lengths), 0), workers=_workers(input))


def _copies(length: int, dtype: DType) -> Array:
    """Count how often each bin of a half spectrum is in the whole: all but the first and Nyquist's are mirrored."""
    bins = np.arange(length // 2 + 1)
    return np.where((bins == 0) | (2 * bins == length), 1, 2).astype(dtype.numpy)


def _uncropped(grad: Tensor, shape: Ints) -> Tensor:
    paddings = [[0, size - used] for size, used in zip(shape, grad.shape)]
    return raw_ops.Pad(input=grad, paddings=paddings) if np.any(paddings) else grad


def rfft_gradient(grad: Tensor, input_shape: Ints, lengths: Ints, Treal: DType) -> Tensor | None:
    if 0 in (*input_shape, *lengths):
        return None
    weighted = grad * (math.prod(lengths) / _copies(lengths[-1], grad.dtype))
    return _uncropped(_op("IRFFT", len(lengths))(input=weighted, fft_length=lengths, Treal=Treal), input_shape)


def irfft_gradient(grad: Tensor, input_shape: Ints, lengths: Ints, Tcomplex: DType) -> Tensor | None:
    if 0 in (*input_shape, *lengths):
        return None
    spectrum = _op("RFFT", len(lengths))(input=grad, fft_length=lengths, Tcomplex=Tcomplex)
    return _uncropped(spectrum * (_copies(lengths[-1], Tcomplex) / math.prod(lengths)), input_shape)


for _rank in _SUFFIXES:
    define_complex(_rank)
    define_real(_rank)
