"""Frames of a signal, and their spectra."""

from collections.abc import Callable
from typing import TypeAlias

from oprack import Tensor, as_dtype, convert_to_tensor, float32, raw_ops
from oprack.pack.api import (
    DTypeLike,
    Like,
    Name,
    Size,
    cast,
    flat,
    indices_below,
    known,
    public,
    size_along,
    with_shape,
)
from oprack_signal.api._shared import as_size, at_least_zero, double, padded, ramp, resized
from oprack_signal.api.transforms import dct, irfft, rfft
from oprack_signal.api.windows import hann_window, vorbis_window

Window: TypeAlias = Callable[..., Tensor] | None  # Called with a length and `dtype=`.


def _step(frame_step: Like) -> Size:
    step = as_size(frame_step, "frame_step")
    if isinstance(step, int) and step < 1:
        raise ValueError(f"frame_step must be positive, not {step}")
    return step


def _places(count: Size, length: Size, step: Size) -> Tensor:
    return indices_below(count)[:, None] * step + indices_below(length)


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
    """Replace an axis with two: the frames that start every `frame_step` samples, and their samples.

    Frames that pass the end are dropped, or with `pad_end` filled up with `pad_value`.
    """
    x, length, step = convert_to_tensor(signal), as_size(frame_length, "frame_length"), _step(frame_step)
    x.shape.with_rank_at_least(1)
    axis = as_size(axis, "axis")
    samples = size_along(x, axis)
    count = -(-samples // step) if pad_end else at_least_zero(1 + (samples - length) // step)
    if pad_end:
        x = padded(x, axis, length + step * (count - 1), pad_value)
    return raw_ops.GatherV2(params=x, indices=_places(count, length, step), axis=axis)


@public("signal")
def overlap_and_add(signal: Like, frame_step: Like, name: Name = None) -> Tensor:
    """Add frames, which are the last two axes, into one signal in which they start every `frame_step` samples."""
    x, step = convert_to_tensor(signal), _step(frame_step)
    x.shape.with_rank_at_least(2)
    count, length, batch = size_along(x, -2), size_along(x, -1), raw_ops.Shape(input=x)[:-2]
    total = at_least_zero(length + step * (count - 1))
    rows = raw_ops.Reshape(tensor=x, shape=[raw_ops.Prod(input=batch, axis=0), count * length])
    sums = raw_ops.UnsortedSegmentSum(
        data=raw_ops.Transpose(x=rows, perm=[1, 0]), segment_ids=flat(_places(count, length, step)), num_segments=total
    )
    shape = raw_ops.ConcatV2(values=[batch, [total]], axis=0)
    result = raw_ops.Reshape(tensor=raw_ops.Transpose(x=sums, perm=[1, 0]), shape=shape)
    return with_shape(result, x.shape[:-2].concatenate([known(total)]))


def _fft_length(fft_length: Like, frame_length: Size) -> Size:
    """The default is the first power of two that holds a frame."""
    if fft_length is not None:
        return fft_length
    if isinstance(frame_length, int):
        return 1 << max(frame_length - 1, 0).bit_length()
    powers = convert_to_tensor([1 << n for n in range(31)])
    return raw_ops.Min(input=powers[powers >= frame_length], axis=0)


def _tapered(frames: Tensor, length: Size, window_fn: Window) -> Tensor:
    return frames if window_fn is None else frames * window_fn(length, dtype=frames.dtype)


@public("signal")
def stft(
    signals: Like,
    frame_length: Like,
    frame_step: Like,
    fft_length: Like = None,
    window_fn: Window = hann_window,
    pad_end: bool = False,
    name: Name = None,
) -> Tensor:
    """Return the spectrum of each windowed frame. `fft_length` defaults to the first power of two that holds one."""
    length = as_size(frame_length, "frame_length")
    frames = _tapered(frame(signals, length, frame_step, pad_end), length, window_fn)
    return rfft(frames, _fft_length(fft_length, length))


@public("signal")
def inverse_stft(
    stfts: Like,
    frame_length: Like,
    frame_step: Like,
    fft_length: Like = None,
    window_fn: Window = hann_window,
    name: Name = None,
) -> Tensor:
    """Turn spectra into windowed frames, and add those up. With `inverse_stft_window_fn`, this undoes `stft`."""
    length = as_size(frame_length, "frame_length")
    frames = resized(irfft(stfts, _fft_length(fft_length, length)), length)
    return overlap_and_add(_tapered(frames, length, window_fn), frame_step)


@public("signal")
def inverse_stft_window_fn(
    frame_step: Like, forward_window_fn: Callable[..., Tensor] = hann_window, name: Name = None
) -> Callable[..., Tensor]:
    """Return the `window_fn` with which `inverse_stft` undoes an `stft` that used `forward_window_fn`."""

    def window_fn(frame_length: Like, dtype: DTypeLike) -> Tensor:
        window, step = forward_window_fn(frame_length, dtype=dtype), _step(frame_step)
        phases = indices_below(size_along(window, 0)) % step
        energy = raw_ops.UnsortedSegmentSum(data=window * window, segment_ids=phases, num_segments=step)
        return window / raw_ops.GatherV2(params=energy, indices=phases, axis=0)

    return window_fn


def _lapped(frames: Tensor, length: Size, window_fn: Window) -> Tensor:
    """Every sample is in two frames, whose windows' squares must add up to 1."""
    return frames * 0.5**0.5 if window_fn is None else _tapered(frames, length, window_fn)


@public("signal")
def mdct(
    signals: Like,
    frame_length: Like,
    window_fn: Window = vorbis_window,
    pad_end: bool = False,
    norm: str | None = None,
    name: Name = None,
) -> Tensor:
    """Return the modified cosine transform of frames that overlap by half. Their length must be a multiple of 4."""
    length = as_size(frame_length, "frame_length")
    if isinstance(length, int) and length % 4:
        raise ValueError(f"frame_length must be a multiple of 4, not {length}")
    frames = _lapped(frame(signals, length, length // 2, pad_end), length, window_fn)
    a, b, c, d = raw_ops.Split(axis=-1, value=frames, num_split=4)
    return dct(raw_ops.ConcatV2(values=[-c[..., ::-1] - d, a - b[..., ::-1]], axis=-1), 4, norm=norm)


@public("signal")
def inverse_mdct(mdcts: Like, window_fn: Window = vorbis_window, norm: str | None = None, name: Name = None) -> Tensor:
    """Undo `mdct`, except in the half frame at each end."""
    folded = dct(mdcts, 4, norm=norm)
    step = size_along(folded, -1)
    if norm is None:
        folded *= cast(0.5 / double(step), folded.dtype)
    a, b = raw_ops.Split(axis=-1, value=folded, num_split=2)
    frames = raw_ops.ConcatV2(values=[b, -b[..., ::-1], -a[..., ::-1], -a], axis=-1)
    return overlap_and_add(_lapped(frames, 2 * step, window_fn), step)


def _mel(hertz: Tensor) -> Tensor:
    return 1127 * raw_ops.Log1p(x=hertz / 700)


@public("signal")
def linear_to_mel_weight_matrix(
    num_mel_bins: Like = 20,
    num_spectrogram_bins: Like = 129,
    sample_rate: Like = 8000,
    lower_edge_hertz: Like = 125.0,
    upper_edge_hertz: Like = 3800.0,
    dtype: DTypeLike = float32,
    name: Name = None,
) -> Tensor:
    """Return the matrix that turns a spectrogram's bins into triangular bands, evenly spaced on HTK's mel scale."""
    bands, bins = as_size(num_mel_bins, "num_mel_bins"), as_size(num_spectrogram_bins, "num_spectrogram_bins")
    low, high, nyquist = double(lower_edge_hertz), double(upper_edge_hertz), double(sample_rate) / 2
    for is_wrong, message in [
        (bands <= 0, f"num_mel_bins must be positive, not {num_mel_bins}"),
        (low < 0, f"lower_edge_hertz must not be negative, but is {lower_edge_hertz}"),
        (low >= high, f"lower_edge_hertz {lower_edge_hertz} must be below upper_edge_hertz {upper_edge_hertz}"),
        (high > nyquist, f"upper_edge_hertz {upper_edge_hertz} must be at most half of sample_rate {sample_rate}"),
        (not as_dtype(dtype).is_floating, f"dtype must be a floating type, not {dtype}"),
    ]:
        if known(is_wrong):
            raise ValueError(message)
    mels = _mel(ramp(bins) * nyquist / raw_ops.Maximum(x=double(bins - 1), y=1))[:, None]
    places = (mels - _mel(low)) / (_mel(high) - _mel(low)) * double(bands + 1)
    return cast(raw_ops.Maximum(x=1 - abs(places - (ramp(bands) + 1)), y=0), as_dtype(dtype))


@public("signal")
def mfccs_from_log_mel_spectrograms(log_mel_spectrograms: Like, name: Name = None) -> Tensor:
    """Return all the mel-frequency cepstral coefficients along the last axis, scaled as in HTK."""
    x = convert_to_tensor(log_mel_spectrograms)
    if x.shape[-1] == 0:
        raise ValueError("log_mel_spectrograms must have at least one mel bin")
    return dct(x) * cast(double(2 * size_along(x, -1)) ** -0.5, x.dtype)
