"""The namespace `audio`."""

from typing import Any

from oprack import Tensor, raw_ops
from oprack.pack.api import Like, Name, public


@public("audio")
def decode_wav(contents: Like, desired_channels: int = -1, desired_samples: int = -1, name: Name = None) -> Any:
    """Read a WAV file's bytes as `audio`, floats from -1 to 1 with a column for each channel, and its `sample_rate`."""
    return raw_ops.DecodeWav(contents=contents, desired_channels=desired_channels, desired_samples=desired_samples)


@public("audio")
def encode_wav(audio: Like, sample_rate: Like, name: Name = None) -> Tensor:
    """Write floats from -1 to 1, with a column for each channel, as the bytes of a 16-bit WAV file."""
    return raw_ops.EncodeWav(audio=audio, sample_rate=sample_rate)
