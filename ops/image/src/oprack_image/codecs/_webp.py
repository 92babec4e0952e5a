"""Reads WebP."""

import io

import numpy as np
from PIL import Image
from PIL.WebPImagePlugin import WebPImageFile

from oprack import errors
from oprack.pack import Array
from oprack.pack.process import raise_if_signal
from oprack_image.codecs._files import Cursor, corrupt, pixels_of, require_size, truncated


def read(data: bytes, channels: int, first_only: bool) -> Array:
    cursor = Cursor("WebP", data, 4)
    size, kind = cursor.unpack("<I4x4s4x")
    if size + 8 > len(data):
        raise truncated("WebP")
    is_animated = False
    if kind == b"VP8X":  # Only this header can state more pixels than the limit, and opening it allocates them.
        flags, width, height = cursor.unpack("<B3x3s3s")
        require_size("WebP", int.from_bytes(height, "little") + 1, int.from_bytes(width, "little") + 1)
        is_animated = bool(flags & 2)
    try:
        image = WebPImageFile(io.BytesIO(data))
        count = 1 if first_only else image.n_frames
        require_size("WebP", image.height, image.width, count)
        mode = {3: "RGB", 4: "RGBA"}.get(channels, "RGBA" if is_animated else image.mode)
        frames = np.empty((count, image.height, image.width, len(mode)), np.uint8)
        for index in range(count):
            image.seek(index)
            frames[index] = pixels_of(image if image.mode == mode else image.convert(mode))
    except Image.DecompressionBombError as error:
        raise errors.InvalidArgumentError(f"contents is a WebP that is too large for Pillow: {error}") from None
    except (OSError, EOFError, SyntaxError, ValueError) as error:
        raise_if_signal(error)
        raise corrupt("WebP", error) from None
    return frames
