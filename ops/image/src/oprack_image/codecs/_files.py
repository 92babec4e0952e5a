"""What the readers of all formats share.

They parse the containers, and leave only the compressed pixels to Pillow. So metadata, however broken, is never
read, and neither Pillow's warnings nor its global settings come into play.
"""

import struct
from typing import Any

import numpy as np
from PIL import Image

from oprack import errors
from oprack.pack import Array, require
from oprack.pack.process import raise_if_signal

MAX_PIXELS = 2**28  # In all the frames of a file together.


class Cursor:
    """Reads through a file, and never past its end."""

    def __init__(self, kind: str, data: bytes, at: int) -> None:
        self.kind, self.data, self.at = kind, data, at

    def read(self, count: int) -> bytes:
        start, self.at = self.at, self.at + count
        if self.at > len(self.data):
            raise truncated(self.kind)
        return self.data[start : self.at]

    def unpack(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(layout, self.read(struct.calcsize(layout)))


def truncated(kind: str) -> errors.InvalidArgumentError:
    return errors.InvalidArgumentError(f"contents is a truncated {kind}: it ends before its image does")


def corrupt(kind: str, cause: object) -> errors.InvalidArgumentError:
    return errors.InvalidArgumentError(f"contents is a corrupt {kind}: {cause}")


def require_size(kind: str, height: int, width: int, frames: int = 1) -> None:
    if height <= 0 or width <= 0:
        raise corrupt(kind, f"its height and width are {height} and {width}")
    size = f"{height} x {width} pixels" + (f" in each of {frames} frames" if frames > 1 else "")
    require(frames * height * width <= MAX_PIXELS, f"contents is a {kind} of {size}, and the limit is {MAX_PIXELS:,}")


def require_channels(kind: str, channels: int, *allowed: int) -> None:
    choices = " or ".join(map(str, (0, *allowed)))
    require(channels in (0, *allowed), f"channels must be {choices} for {kind}, not {channels}")


def decompress(kind: str, mode: str, height: int, width: int, data: bytes, *codec: Any) -> Image.Image:
    """Run one of Pillow's decoders, given by its name and arguments."""
    try:
        return Image.frombytes(mode, (width, height), data, *codec)
    except (ValueError, OSError) as error:
        raise_if_signal(error)
        raise truncated(kind) if "not enough" in str(error) else corrupt(kind, "its pixels do not decode") from None


def pixels_of(image: Image.Image) -> Array:
    return np.frombuffer(image.tobytes(), np.uint8).reshape(image.height, image.width, -1)


def merge(*planes: Array | int) -> Array:
    """Interleave planes as channels. A number stands for a flat plane, and cannot come first."""
    first = np.asarray(planes[0])
    result = np.empty((*first.shape, len(planes)), first.dtype)
    for channel, plane in enumerate(planes):
        result[..., channel] = plane
    return result
