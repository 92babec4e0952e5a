"""Fourier and cosine transforms."""

import math
from collections.abc import Callable

from oprack import Tensor, as_dtype, complex64, complex128, convert_to_tensor, float32, float64, int32, raw_ops
from oprack.pack import export, wide
from oprack.pack.api import (
    DTypeLike,
    Like,
    Name,
    Size,
    all_axes,
    cast,
    constant_axis,
    flat,
    known,
    public,
    rank_of,
    size_along,
    swapped_with_last,
)
from oprack_signal.api._shared import as_size, at_least_zero, double, padded, ramp, resized, typed


@public("signal")
def fft(input: Like, name: Name = None) -> Tensor:
    """Return the Fourier transform along the last axis."""
    return raw_ops.FFT(input=input)


@public("signal")
def ifft(input: Like, name: Name = None) -> Tensor:
    """Return the inverse Fourier transform along the last axis."""
    return raw_ops.IFFT(input=input)


@public("signal")
def fft2d(input: Like, name: Name = None) -> Tensor:
    """Return the Fourier transform along the last two axes."""
    return raw_ops.FFT2D(input=input)


@public("signal")
def ifft2d(input: Like, name: Name = None) -> Tensor:
    """Return the inverse Fourier transform along the last two axes."""
    return raw_ops.IFFT2D(input=input)


@public("signal")
def fft3d(input: Like, name: Name = None) -> Tensor:
    """Return the Fourier transform along the last three axes."""
    return raw_ops.FFT3D(input=input)


@public("signal")
def ifft3d(input: Like, name: Name = None) -> Tensor:
    """Return the inverse Fourier transform along the last three axes."""
    return raw_ops.IFFT3D(input=input)


def _lengths(x: Tensor, fft_length: Like, axes: list[int], is_halved: bool) -> list[Size]:
    if fft_length is None:
        lengths = [size_along(x, axis) for axis in axes]
        return [*lengths[:-1], at_least_zero(2 * (lengths[-1] - 1))] if is_halved else lengths
    given = flat(cast(convert_to_tensor(fft_length), int32))
    if given.shape[0] not in (None, len(axes)):
        raise ValueError(f"fft_length must have {len(axes)} elements, one for each axis, but has {given.shape[0]}")
    return known(given) or raw_ops.Unpack(value=given, num=len(axes))


def _last_axes(x: Tensor, count: int) -> list[int]:
    x.shape.with_rank_at_least(count)
    return list(range(-count, 0))


def _real_forward(op: Callable[..., Tensor], count: int, value: Like, fft_length: Like) -> Tensor:
    x = typed(value, float32)
    if x.dtype not in (float32, float64):
        raise ValueError(f"a real Fourier transform takes float32 or float64, not {x.dtype}")
    lengths = _lengths(x, fft_length, _last_axes(x, count), False)
    for axis, length in enumerate(lengths, -count):
        x = padded(x, axis, length)
    return op(input=x, fft_length=lengths, Tcomplex=complex128 if x.dtype is float64 else complex64)


def _real_inverse(op: Callable[..., Tensor], count: int, value: Like, fft_length: Like) -> Tensor:
    x = typed(value, complex64)
    if not x.dtype.is_complex:
        raise ValueError(f"an inverse real Fourier transform takes complex numbers, not {x.dtype}")
    lengths = _lengths(x, fft_length, _last_axes(x, count), True)
    for axis, length in enumerate([*lengths[:-1], lengths[-1] // 2 + 1], -count):
        x = padded(x, axis, length)
    return op(input=x, fft_length=lengths, Treal=x.dtype.real_dtype)


@public("signal")
def rfft(input_tensor: Like, fft_length: Like = None, name: Name = None) -> Tensor:
    """Return the non-redundant half of the spectrum of a real last axis, cut or padded with zeros to `fft_length`."""
    return _real_forward(raw_ops.RFFT, 1, input_tensor, fft_length)


@public("signal")
def rfft2d(input_tensor: Like, fft_length: Like = None, name: Name = None) -> Tensor:
    """Return the spectrum of the last two axes of a real signal. Only the last is halved."""
    return _real_forward(raw_ops.RFFT2D, 2, input_tensor, fft_length)


@public("signal")
def rfft3d(input_tensor: Like, fft_length: Like = None, name: Name = None) -> Tensor:
    """Return the spectrum of the last three axes of a real signal. Only the last is halved."""
    return _real_forward(raw_ops.RFFT3D, 3, input_tensor, fft_length)


@public("signal")
def irfft(input_tensor: Like, fft_length: Like = None, name: Name = None) -> Tensor:
    """Undo `rfft`. Without `fft_length`, the signal's length is taken to be even."""
    return _real_inverse(raw_ops.IRFFT, 1, input_tensor, fft_length)


@public("signal")
def irfft2d(input_tensor: Like, fft_length: Like = None, name: Name = None) -> Tensor:
    """Undo `rfft2d`. Without `fft_length`, the last axis's length is taken to be even."""
    return _real_inverse(raw_ops.IRFFT2D, 2, input_tensor, fft_length)


@public("signal")
def irfft3d(input_tensor: Like, fft_length: Like = None, name: Name = None) -> Tensor:
    """Undo `rfft3d`. Without `fft_length`, the last axis's length is taken to be even."""
    return _real_inverse(raw_ops.IRFFT3D, 3, input_tensor, fft_length)


def _along_axes(x: Tensor, fft_length: Like, axes: Like, norm: str | None, is_inverse: bool, is_real: bool) -> Tensor:
    """Transform one axis after another. In a real transform, the last that is named is the halved one."""
    if norm not in (None, "backward", "ortho", "forward"):
        raise ValueError(f'norm must be None, "backward", "ortho" or "forward", not {norm!r}')
    rank = rank_of(x, "a Fourier transform over chosen axes")
    if axes is None:
        axes = list(range(0 if fft_length is None else rank - flat(fft_length).shape[0], rank))
    if known(axes) is None:
        raise ValueError("the axes of a Fourier transform must be constant")
    axes = [constant_axis(axis, rank) for axis in known(flat(axes))]
    if not axes or len(set(axes)) < len(axes):
        raise ValueError(f"axes must name at least one axis, and none twice, but is {axes}")
    lengths = _lengths(x, fft_length, axes, is_real and is_inverse)
    steps = list(zip(axes, lengths))
    for axis, length in steps if is_inverse else reversed(steps):
        x = swapped_with_last(x, axis)
        if is_real and axis == axes[-1]:
            x = (irfft if is_inverse else rfft)(x, [length])
        else:
            x = (ifft if is_inverse else fft)(resized(x, length))
        x = swapped_with_last(x, axis)
    if norm in (None, "backward"):
        return x
    power = (0.5 if norm == "ortho" else 1) * (1 if is_inverse else -1)
    return x * cast(double(math.prod(lengths)) ** power, x.dtype)


@public("signal")
def fftnd(
    input_tensor: Like, fft_length: Like = None, axes: Like = None, norm: str | None = None, name: Name = None
) -> Tensor:
    """Return the Fourier transform over `axes`, by default all, each cut or padded with zeros to its `fft_length`.

    `norm` says which direction divides by the number of elements: "backward" (the default), "forward", or "ortho" for
    its square root in both.
    """
    return _along_axes(typed(input_tensor, complex64), fft_length, axes, norm, False, False)


@public("signal")
def ifftnd(
    input_tensor: Like, fft_length: Like = None, axes: Like = None, norm: str | None = None, name: Name = None
) -> Tensor:
    """Undo `fftnd`."""
    return _along_axes(typed(input_tensor, complex64), fft_length, axes, norm, True, False)


@public("signal")
def rfftnd(
    input_tensor: Like, fft_length: Like = None, axes: Like = None, norm: str | None = None, name: Name = None
) -> Tensor:
    """Return `fftnd` of a real signal, without the redundant half of the last of `axes`."""
    return _along_axes(typed(input_tensor, float32), fft_length, axes, norm, False, True)


@public("signal")
def irfftnd(
    input_tensor: Like, fft_length: Like = None, axes: Like = None, norm: str | None = None, name: Name = None
) -> Tensor:
    """Undo `rfftnd`. Without `fft_length`, the length of the last of `axes` is taken to be even."""
    return _along_axes(typed(input_tensor, complex64), fft_length, axes, norm, True, True)


@export("fftnd")
def plain_fftnd(input: Like, fft_length: Like, axes: Like, name: Name = None) -> Tensor:
    """Return the Fourier transform over `axes`, each cut or padded with zeros to its `fft_length`."""
    return fftnd(input, fft_length, axes)


@export("ifftnd")
def plain_ifftnd(input: Like, fft_length: Like, axes: Like, name: Name = None) -> Tensor:
    """Return the inverse Fourier transform over `axes`, each cut or padded with zeros to its `fft_length`."""
    return ifftnd(input, fft_length, axes)


@export("rfftnd")
def plain_rfftnd(
    input: Like, fft_length: Like, axes: Like, Tcomplex: DTypeLike = complex64, name: Name = None
) -> Tensor:
    """Return a real signal's Fourier transform over `axes`, without the redundant half of the last of them."""
    return cast(rfftnd(input, fft_length, axes), as_dtype(Tcomplex))


@export("irfftnd")
def plain_irfftnd(input: Like, fft_length: Like, axes: Like, Treal: DTypeLike = float32, name: Name = None) -> Tensor:
    """Recover a real signal of size `fft_length` from half of its Fourier transform over `axes`."""
    return cast(irfftnd(input, fft_length, axes), as_dtype(Treal))


def _rolled(value: Like, axes: Like, direction: int) -> Tensor:
    x = convert_to_tensor(value)
    axes = flat(all_axes(x) if axes is None else axes)
    places = raw_ops.FloorMod(x=cast(axes, int32), y=raw_ops.Rank(input=x))
    halves = raw_ops.GatherV2(params=raw_ops.Shape(input=x), indices=places, axis=0) // 2
    return raw_ops.Roll(input=x, shift=direction * halves, axis=axes)


@public("signal")
def fftshift(x: Like, axes: Like = None, name: Name = None) -> Tensor:
    """Roll the zero frequency to the middle of `axes`, by default all."""
    return _rolled(x, axes, 1)


@public("signal")
def ifftshift(x: Like, axes: Like = None, name: Name = None) -> Tensor:
    """Undo `fftshift`."""
    return _rolled(x, axes, -1)


def _real(x: Tensor) -> Tensor:
    return raw_ops.Real(input=x, Tout=x.dtype.real_dtype)


def _cosine_transform(x: Tensor, kind: int, is_orthonormal: bool) -> Tensor:
    """Each kind is part of the Fourier transform of a longer signal."""
    size = size_along(x, -1)
    if kind == 1:
        return _real(rfft(raw_ops.ConcatV2(values=[x, x[..., -2:0:-1]], axis=-1)))
    scale = (0.5 / double(size)) ** 0.5 if is_orthonormal else double(1)
    if kind == 4:
        return _cosine_transform(padded(x, -1, 2 * size), 2, False)[..., 1::2] * cast(scale, x.dtype)
    places, complex_type = ramp(size), complex128 if x.dtype is float64 else complex64
    if is_orthonormal:
        scale *= raw_ops.SelectV2(condition=places == 0, t=double(0.5**0.5 if kind == 2 else 2**0.5), e=1)
    angles = places * (math.pi / 2) / double(size)
    turns = raw_ops.Complex(real=scale * raw_ops.Cos(x=angles), imag=scale * raw_ops.Sin(x=angles), Tout=complex128)
    if kind == 2:
        return _real(rfft(x, [2 * size])[..., :size] * cast(2 * raw_ops.Conj(input=turns), complex_type))
    weights = cast(turns * cast(double(2 * size), complex128), complex_type)
    return irfft(cast(x, complex_type) * weights, [2 * size])[..., :size]


@public("signal")
def dct(
    input: Like, type: int = 2, n: Like = None, axis: int = -1, norm: str | None = None, name: Name = None
) -> Tensor:
    """Return the cosine transform of type 1 to 4 along an axis, which is first cut or padded with zeros to `n`.

    With `norm="ortho"`, types 2 to 4 are orthonormal.
    """
    if type not in (1, 2, 3, 4):
        raise ValueError(f"type must be 1, 2, 3 or 4, not {type!r}")
    if norm not in (None, "ortho") or (norm and type == 1):
        raise ValueError(f'norm must be None, or "ortho" for types 2 to 4, but is {norm!r} for type {type}')
    x = swapped_with_last(typed(input, float32), axis)
    if n is not None:
        n = as_size(n, "n")
        if isinstance(n, int) and n < 1:
            raise ValueError(f"n must be positive, not {n}")
        x = resized(x, n)
    if type == 1 and x.shape[-1] in (0, 1):
        raise ValueError("a cosine transform of type 1 needs at least 2 samples")
    return swapped_with_last(cast(_cosine_transform(wide(x), type, bool(norm)), x.dtype), axis)


@public("signal")
def idct(
    input: Like, type: int = 2, n: Like = None, axis: int = -1, norm: str | None = None, name: Name = None
) -> Tensor:
    """Undo `dct`. Unless `norm` is "ortho", the result is 2N times too large for N samples, or 2(N - 1) for type 1."""
    return dct(input, {2: 3, 3: 2}.get(type, type), n, axis, norm)
