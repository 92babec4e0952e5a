"""Windows that taper a frame's ends. They are computed in float64, and rounded once."""

import math

from oprack import Tensor, as_dtype, float32, raw_ops
from oprack.pack.api import DTypeLike, Like, Name, Size, cast, public
from oprack_signal.api._shared import as_size, double, ramp


def _rounded(window: Tensor, dtype: DTypeLike) -> Tensor:
    if not as_dtype(dtype).is_floating:
        raise ValueError(f"a window's dtype must be a floating type, not {as_dtype(dtype)}")
    return cast(window, as_dtype(dtype))


def _phase(length: Size, period: Size) -> Tensor:
    """Run from 0 to 1 in `period` steps. A window of one sample is its own middle."""
    steps = ramp(length) / raw_ops.Maximum(x=double(period), y=1)
    return raw_ops.SelectV2(condition=length == 1, t=0.5, e=steps)


def _raised_cosine(window_length: Like, periodic: Like, mean: float, dtype: DTypeLike) -> Tensor:
    length = as_size(window_length, "window_length")
    # As in TensorFlow, whose windows models are trained on, one of odd length is never periodic.
    period = raw_ops.SelectV2(condition=periodic, t=length - length % 2, e=length - 1)
    return _rounded(mean - (1 - mean) * raw_ops.Cos(x=2 * math.pi * _phase(length, period)), dtype)


@public("signal")
def hann_window(window_length: Like, periodic: Like = True, dtype: DTypeLike = float32, name: Name = None) -> Tensor:
    """Return one period of a cosine, raised to start at 0. If `periodic`, an even length leaves out the last 0."""
    return _raised_cosine(window_length, periodic, 0.5, dtype)


@public("signal")
def hamming_window(window_length: Like, periodic: Like = True, dtype: DTypeLike = float32, name: Name = None) -> Tensor:
    """Return one period of a cosine, raised to start at 0.08. If `periodic`, an even length leaves out the end."""
    return _raised_cosine(window_length, periodic, 0.54, dtype)


def _kaiser(length: Size, beta: Like) -> Tensor:
    phase, beta = _phase(length, length - 1), double(beta)
    heights = beta * (2 * raw_ops.Sqrt(x=phase * (1 - phase)))
    return raw_ops.Exp(x=abs(heights) - abs(beta)) * raw_ops.BesselI0e(x=heights) / raw_ops.BesselI0e(x=beta)


@public("signal")
def kaiser_window(window_length: Like, beta: Like = 12.0, dtype: DTypeLike = float32, name: Name = None) -> Tensor:
    """Return the Kaiser window, which a larger `beta` makes narrower."""
    return _rounded(_kaiser(as_size(window_length, "window_length"), beta), dtype)


@public("signal")
def kaiser_bessel_derived_window(
    window_length: Like, beta: Like = 12.0, dtype: DTypeLike = float32, name: Name = None
) -> Tensor:
    """Return the window for `mdct` that is made of a Kaiser window's running sum. An odd length is rounded down."""
    sums = raw_ops.Cumsum(x=_kaiser(as_size(window_length, "window_length") // 2 + 1, beta), axis=0)
    half = raw_ops.Sqrt(x=sums[:-1] / sums[-1])
    return _rounded(raw_ops.ConcatV2(values=[half, half[::-1]], axis=0), dtype)


@public("signal")
def vorbis_window(window_length: Like, dtype: DTypeLike = float32, name: Name = None) -> Tensor:
    """Return the Vorbis codec's window, with which `inverse_mdct` undoes `mdct`."""
    length = as_size(window_length, "window_length")
    sines = raw_ops.Sin(x=math.pi * (ramp(length) + 0.5) / double(length))
    return _rounded(raw_ops.Sin(x=math.pi / 2 * sines * sines), dtype)
