"""Spectra of audio."""

import math
from collections.abc import Callable
from typing import Any

from oprack import Tensor, as_dtype, complex64, complex128, convert_to_tensor, float32, float64, int32, raw_ops
from oprack.pack.api import Like, Name, cast, flat, indices_below, public, size_along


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


def _padded(x: Tensor, axis: int, extra: Like, value: Like = 0) -> Tensor:
    """Lengthen one axis at its end, if `extra` is positive."""
    axes = indices_below(raw_ops.Rank(input=x))
    paddings = cast(axes == axes[axis], int32)[:, None] * [0, raw_ops.Maximum(x=extra, y=0)]
    return raw_ops.PadV2(input=x, paddings=paddings, constant_values=value)


@public("signal")
def rfft(input_tensor: Like, fft_length: Like = None, name: Name = None) -> Tensor:
    x = convert_to_tensor(input_tensor, dtype_hint=None if hasattr(input_tensor, "dtype") else float32)
    length = flat(size_along(x, -1) if fft_length is None else convert_to_tensor(fft_length, int32))
    x = _padded(x, -1, length[0] - size_along(x, -1))
    return raw_ops.RFFT(input=x, fft_length=length, Tcomplex=complex128 if x.dtype is float64 else complex64)


@public("signal")
def irfft(input_tensor: Like, fft_length: Like = None, name: Name = None) -> Tensor:
    x = convert_to_tensor(input_tensor, dtype_hint=None if hasattr(input_tensor, "dtype") else complex64)
    bins = size_along(x, -1)
    length = flat(
        raw_ops.Maximum(x=2 * (bins - 1), y=0) if fft_length is None else convert_to_tensor(fft_length, int32)
    )
    x = _padded(x, -1, length[0] // 2 + 1 - bins)
    return raw_ops.IRFFT(input=x, fft_length=length, Treal=x.dtype.real_dtype)


@public("signal")
def hann_window(window_length: Like, periodic: bool = True, dtype: Any = float32, name: Name = None) -> Tensor:
    length = convert_to_tensor(window_length, int32)
    # As in TensorFlow, whose windows models are trained on, one of odd length is never periodic.
    period = cast(length - (length % 2 if periodic else 1), float64)
    window = 0.5 - 0.5 * raw_ops.Cos(x=2 * math.pi * cast(indices_below(length), float64) / period)
    return cast(raw_ops.SelectV2(condition=length == 1, t=1, e=window), as_dtype(dtype))


@public("signal")
def frame(
    signal: Like,
    frame_length: Like,
    frame_step: Like,
    pad_end: bool = False,
    pad_value: Like = 0,
    axis: int = -1,
    name: Name = None,
) -> Tensor:
    x = convert_to_tensor(signal)
    samples = size_along(x, axis)
    count = -(-samples // frame_step) if pad_end else raw_ops.Maximum(x=1 + (samples - frame_length) // frame_step, y=0)
    if pad_end:
        x = _padded(x, axis, frame_length + frame_step * (count - 1) - samples, pad_value)
    places = indices_below(count)[:, None] * frame_step + indices_below(frame_length)
    return raw_ops.GatherV2(params=x, indices=places, axis=axis)


@public("signal")
def stft(
    signals: Like,
    frame_length: Like,
    frame_step: Like,
    fft_length: Like = None,
    window_fn: Callable[..., Tensor] | None = hann_window,
    pad_end: bool = False,
    name: Name = None,
) -> Tensor:
    if fft_length is None:
        powers = convert_to_tensor([1 << n for n in range(31)])
        fft_length = raw_ops.Min(input=powers[powers >= frame_length], axis=0)
    frames = frame(signals, frame_length, frame_step, pad_end)
    return rfft(frames if window_fn is None else frames * window_fn(frame_length, dtype=frames.dtype), fft_length)
