"""Reads JPEG."""

import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from oprack import raw_ops
from oprack.pack import Array, require
from oprack.pack.runtime import adopt, array_of
from oprack_image.codecs._files import (
    Cursor,
    corrupt,
    decompress,
    merge,
    pixels_of,
    require_channels,
    require_size,
    truncated,
)
from oprack_image.codecs.chroma import from_ycc, smooth

MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd7\xff]")  # Those that start a segment.
FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
SCAN, JFIF, ADOBE, START, END = 0xDA, 0xE0, 0xEE, 0xD8, 0xD9


class Options(NamedTuple):
    ratio: int = 1
    fancy: bool = True  # Whether to enlarge chroma smoothly.
    accurate: bool = False  # Whether to use the slower inverse DCT.
    recover: bool = False  # Whether a file that ends early is finished in grey.


DEFAULTS = Options()


@dataclass
class Header:
    height: int
    width: int
    sampling: list[tuple[int, int]]  # Down and across, for each component.
    is_ycc: bool
    is_adobe: bool
    stream: bytes  # The file without stray bytes, so that the decoder finds the very frame that was checked.


def read_header(data: bytes) -> Header:
    cursor = Cursor("JPEG", data, 2)
    segments = [data[:2]]
    frame, transform, is_jfif, code = b"", None, False, 0
    while code != SCAN:
        if not (found := MARKER.search(data, cursor.at)):
            raise truncated("JPEG")
        code, cursor.at = found[0][1], found.end()
        if code in (START, END) or (length := cursor.unpack(">H")[0]) < 2 or (frame and code in FRAMES):
            raise corrupt("JPEG", f"the marker at byte {found.start()} is out of place")
        body = cursor.read(length - 2)
        segments.append(data[found.start() : cursor.at])
        if code in FRAMES:
            frame = body or b"?"
            require(code & 3 != 3, "contents is a lossless JPEG, which is not supported")
        elif code == ADOBE and body.startswith(b"Adobe") and len(body) >= 12:
            transform = body[11]
        is_jfif |= code == JFIF and body.startswith(b"JFIF\0")
    if len(frame) not in (9, 15, 18) or len(frame) != 6 + 3 * frame[5]:
        raise corrupt("JPEG", "it has no frame of 1, 3 or 4 components")
    require(frame[0] == 8, f"contents is a JPEG with {frame[0]} bits a sample, and only 8 are supported")
    sampling = [(factors & 15, factors >> 4) for factors in frame[7::3]]
    if not all(1 <= factor <= 4 for factors in sampling for factor in factors):
        raise corrupt("JPEG", f"its sampling factors are {sampling}")
    if len(sampling) == 3:
        is_ycc = is_jfif or (frame[6::3] != b"RGB" if transform is None else transform != 0)
    else:
        is_ycc = bool(transform)
    height, width = int.from_bytes(frame[1:3]), int.from_bytes(frame[3:5])
    return Header(height, width, sampling, is_ycc, transform is not None, b"".join([*segments, data[cursor.at :]]))


def read(data: bytes, channels: int, options: Options) -> Array:
    ratio, fancy, accurate, recover = options
    header = read_header(data)
    components = len(header.sampling)
    require_size("JPEG", header.height, header.width)
    require_channels("a CMYK JPEG" if components == 4 else "a JPEG", channels, *([3] if components == 4 else [1, 3]))
    height, width = -(-header.height // ratio), -(-header.width // ratio)
    stream = header.stream + bytes([0xFF, END]) if recover else header.stream
    mode = "L" if 1 in (channels, components) else "RGB" if components == 3 else "CMYK"
    stretches = _stretches(header, ratio, width) if fancy else []
    is_smoothed = any(stretch != (1, 1) for stretch in stretches[: 1 if mode == "L" and header.is_ycc else None])

    # Pillow pairs the fast DCT with blocky chroma, and the accurate DCT with smooth chroma. TensorFlow's default is the
    # fast DCT with smooth chroma, so for that, take the components as they are stored and do the rest here.
    if is_smoothed and not accurate and mode != "L":
        stored = "YCbCr" if components == 3 else "CMYK"
        image = decompress("JPEG", stored, height, width, stream, "jpeg", stored, stored, ratio, True)
        if header.is_ycc and components == 3:
            down, across = zip(*stretches)
            return array_of(raw_ops._JpegToRgb(planes=adopt(pixels_of(image)), down=down, across=across))
        planes = [smooth(np.asarray(plane), *stretch) for plane, stretch in zip(image.split(), stretches)]
        pixels = np.dstack([~from_ycc(*planes[:3]), planes[3]]) if header.is_ycc else merge(*planes)
    else:
        is_blocky = not fancy and mode != "L" and any(s != (1, 1) for s in _stretches(header, ratio, width))
        fast = not accurate or is_blocky
        pixels = pixels_of(decompress("JPEG", mode, height, width, stream, "jpeg", mode, "", ratio, fast))
    if mode == "CMYK":
        light = pixels if header.is_adobe else ~pixels
        black = light[..., 3].astype(np.uint16)
        return merge(*((light[..., ink] * black // 255).astype(np.uint8) for ink in range(3)))
    return merge(*[pixels[..., 0]] * 3) if channels == 3 and mode == "L" else pixels


def _stretches(header: Header, ratio: int, width: int) -> list[tuple[int, int]]:
    """Return, for each component, the factors down and across by which libjpeg would enlarge it smoothly."""
    most_down, most_across = map(max, zip(*header.sampling))
    result = []
    for factors in header.sampling:
        down, across = most_down // factors[0], most_across // factors[1]
        spare = ratio  # In a reduced image, a larger inverse DCT does some of the enlarging.
        while spare > 1 and down % 2 == across % 2 == 0:
            down, across, spare = down // 2, across // 2, spare // 2
        is_smooth = ratio < 8 and max(down, across) == 2 and (across == 1 or width > 4)
        result.append((down, across) if is_smooth else (1, 1))
    return result
