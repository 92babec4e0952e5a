"""Ops that read and write WAV files."""

import struct

import numpy as np

from oprack import float32
from oprack.pack import Array, Checked, Spec, box, define, require, require_allocatable, require_rank
from oprack_signal import _riff

_CHUNK = 1 << 15  # Samples at a time, so that the passes stay in the cache.
_UNDER_HALF = np.nextafter(np.float32(0.5), np.float32(0))

decode = define(
    "DecodeWav(contents: string; desired_channels: int = -1, desired_samples: int = -1)"
    " -> audio: float32, sample_rate: int32",
    "Decodes a WAV file to [samples, channels]; further samples are silent, and further channels repeat the last.",
)
decode.not_differentiable()


@decode.check
def check_decode(contents: Spec, desired_channels: int, desired_samples: int) -> Checked:
    require_rank("contents", contents, 0)
    sizes = {"desired_samples": desired_samples, "desired_channels": desired_channels}
    for name, size in sizes.items():
        require(size >= -1, f"{name} must be a size, or -1 for what the file has, not {size}")
    return Checked([None if size == -1 else size for size in sizes.values()], ())


@decode.kernel
def decode_kernel(contents: Array, desired_channels: int, desired_samples: int) -> tuple[Array, int]:
    format, data = _riff.read(contents.item())
    frame = format.width * format.channels
    samples = len(data) // frame if desired_samples == -1 else desired_samples
    channels = format.channels if desired_channels == -1 else desired_channels
    require_allocatable((samples, channels), float32)
    audio = _riff.decode(data[: min(samples, len(data) // frame) * frame], format).reshape(-1, format.channels)
    if audio.shape == (samples, channels):
        return audio, format.rate
    resized = np.zeros((samples, channels), np.float32)
    resized[: len(audio), : format.channels] = audio[:, :channels]
    resized[: len(audio), format.channels :] = audio[:, -1:]
    return resized, format.rate


encode = define(
    "EncodeWav(audio: float32, sample_rate: int32) -> contents: string",
    "Encodes [samples, channels] audio, clipped to the range from -1 to 1, as a 16-bit WAV file.",
)
encode.not_differentiable()


@encode.check
def check_encode(audio: Spec, sample_rate: Spec) -> tuple[()]:
    require_rank("audio", audio, 2)
    require_rank("sample_rate", sample_rate, 0)
    require(0 < audio.shape[1] < 2**15, f"audio must have 1 to 32767 channels, but has shape {list(audio.shape)}")
    require(2 * audio.size + 44 < 2**32, f"audio of shape {list(audio.shape)} is past a WAV file's limit of 4 GiB")
    return ()


@encode.kernel
def encode_kernel(audio: Array, sample_rate: Array) -> Array:
    rate, channels = int(sample_rate), audio.shape[1]
    require(0 < 2 * channels * rate < 2**32, f"sample_rate must be positive, and under 4 GiB a second, not {rate}")
    samples, levels = audio.ravel(), np.empty(audio.size, "<i2")
    for at in range(0, audio.size, _CHUNK):
        scaled = (samples[at : at + _CHUNK] * 32768).clip(-32768, 32767)
        scaled += np.copysign(_UNDER_HALF, scaled)  # With the truncation below, halves go away from zero.
        scaled[np.isnan(scaled)] = 0
        levels[at : at + _CHUNK] = scaled
    format = struct.pack("<HHIIHH", _riff.PCM, channels, rate, 2 * channels * rate, 2 * channels, 16)
    header = struct.pack("<4sI8sI16s4sI", b"RIFF", 36 + levels.nbytes, b"WAVEfmt ", 16, format, b"data", levels.nbytes)
    return box(header + levels.data)
