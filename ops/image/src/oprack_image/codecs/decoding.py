"""Ops that decode image files. A file's first bytes decide how it is read, not the op's name."""

import re
from typing import Any

import numpy as np

from oprack import DType, errors, float32, uint8, uint16
from oprack.pack import INDICES, Array, Checked, Ints, Spec, TypeSet, define, require, require_rank, together
from oprack_image.codecs import _bmp, _gif, _jpeg, _png, _webp
from oprack_image.codecs._files import require_channels

SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": re.escape(_png.SIGNATURE),
    "GIF": rb"GIF8",
    "BMP": rb"BM",
    "WebP": rb"RIFF....WEBP",
}
INTERCHANGEABLE = ("JPEG", "PNG", "GIF", "WebP")
JPEG_OPTIONS = (
    "channels: int = 0, ratio: int = 1, fancy_upscaling: bool = True, try_recover_truncated: bool = False,"
    " acceptable_fraction: float = 1, dct_method: string = ''"
)

jpeg = define(
    f"DecodeJpeg(contents: string; {JPEG_OPTIONS}) -> image: uint8",
    "Decodes a JPEG to [height, width, channels], reduced by a ratio of 1, 2, 4 or 8.",
)
cropped_jpeg = define(
    f"DecodeAndCropJpeg(contents: string, crop_window: int32; {JPEG_OPTIONS}) -> image: uint8",
    "Decodes the window [y, x, height, width] of a JPEG.",
)
png = define(
    "DecodePng(contents: string; channels: int = 0, dtype: type = uint8) -> image: dtype",
    "Decodes a PNG to [height, width, channels].",
    dtype=TypeSet([uint8, uint16]),
)
gif = define("DecodeGif(contents: string) -> image: uint8", "Decodes a GIF to [frames, height, width, 3].")
bmp = define(
    "DecodeBmp(contents: string; channels: int = 0) -> image: uint8", "Decodes a BMP to [height, width, channels]."
)
webp = define(
    "DecodeWebP(contents: string; channels: int = 0, dtype: type = uint8) -> image: dtype",
    "Decodes a WebP to [frames, height, width, channels].",
    dtype=uint8,
)
any_image = define(
    "DecodeImage(contents: string; channels: int = 0, dtype: type = uint8, expand_animations: bool = True)"
    " -> image: dtype",
    "Decodes a JPEG, PNG, BMP, GIF or WebP; with expand_animations, the last two have an axis of frames.",
    dtype=TypeSet([uint8, uint16, float32]),
)
jpeg_shape = define(
    "ExtractJpegShape(contents: string; output_type: type = int32) -> image_shape: output_type",
    "Reads [height, width, channels] from a JPEG's header.",
    output_type=INDICES,
)


@together(bmp, webp, any_image).check
def check_decoding(contents: Spec, channels: int = 3) -> Checked:
    require_rank("contents", contents, 0)
    require(channels in (0, 1, 3, 4), f"channels must be 0, 1, 3 or 4, not {channels}")
    return Checked(None)  # Even the rank depends on the kind of file.


@png.check
def check_still(contents: Spec, channels: int) -> Checked:
    check_decoding(contents, channels)
    return Checked((None, None, channels or None))


@gif.check
def check_gif(contents: Spec) -> Checked:
    check_decoding(contents)
    return Checked((None, None, None, 3))


@together(jpeg, cropped_jpeg).check
def check_jpeg(
    contents: Spec,
    channels: int,
    ratio: int,
    fancy_upscaling: bool,
    try_recover_truncated: bool,
    dct_method: str,
    crop_window: Spec | None = None,
) -> Checked:
    check_decoding(contents, channels)
    if crop_window is not None:
        require(crop_window.shape == (4,), f"crop_window must have shape [4], not {list(crop_window.shape)}")
    require(ratio in (1, 2, 4, 8), f"ratio must be 1, 2, 4 or 8, not {ratio}")
    methods = ("", "INTEGER_FAST", "INTEGER_ACCURATE")
    require(dct_method in methods, f"dct_method must be one of {methods}, not {dct_method!r}")
    options = _jpeg.Options(ratio, fancy_upscaling, dct_method == "INTEGER_ACCURATE", try_recover_truncated)
    return Checked((None, None, channels or None), options=options)


@jpeg_shape.check
def check_jpeg_shape(contents: Spec) -> Ints:
    require_rank("contents", contents, 0)
    return [3]


def _kind(data: bytes, accepted: tuple[str, ...]) -> str:
    require(data, "contents is empty")
    for kind, signature in SIGNATURES.items():
        if re.match(signature, data, re.DOTALL):
            require(kind in accepted, f"contents is a {kind}, which this op does not read: use DecodeImage")
            return kind
    raise errors.InvalidArgumentError(f"contents is not a JPEG, PNG, GIF, BMP or WebP: it starts with {data[:16]!r}")


def _decode(
    contents: Array,
    accepted: tuple[str, ...],
    channels: int,
    dtype: DType = uint8,
    first_only: bool = False,
    options: _jpeg.Options = _jpeg.DEFAULTS,
) -> Array:
    """Return an image of rank 3, or frames of rank 4 for the formats that can be animated."""
    data: Any = contents.item()
    match _kind(data, accepted):
        case "JPEG":
            pixels = _jpeg.read(data, channels, options)
        case "PNG":
            pixels = _png.read(data, channels, wide=dtype != uint8)
        case "GIF":
            require_channels("a GIF", channels, 3)
            pixels = _gif.read(data, first_only)
        case "BMP":
            require_channels("a BMP", channels, 3, 4)
            pixels = _bmp.read(data, channels)
        case _:
            require_channels("a WebP", channels, 3, 4)
            pixels = _webp.read(data, channels, first_only)
    if dtype == float32:
        return pixels * np.float32(1 / np.iinfo(pixels.dtype).max)
    return pixels if pixels.dtype == dtype.numpy else pixels * np.uint16(256)


@together(jpeg, png).kernel
def still_kernel(contents: Array, channels: int, output_dtype: DType, options: _jpeg.Options = _jpeg.DEFAULTS) -> Array:
    pixels = _decode(contents, INTERCHANGEABLE, channels, output_dtype, options=options)
    if not contents.item().startswith(SIGNATURES["GIF"]):
        return pixels
    require(len(pixels) == 1, f"contents is an animation of {len(pixels)} frames: use DecodeImage")
    return np.asarray(pixels[0])


@gif.kernel
def gif_kernel(contents: Array) -> Array:
    pixels = _decode(contents, INTERCHANGEABLE, 3)
    return pixels if pixels.ndim == 4 else pixels[None]


bmp.kernel(lambda contents, channels: _decode(contents, ("BMP", "WebP"), channels))
webp.kernel(lambda contents, channels: _decode(contents, INTERCHANGEABLE, channels))


@any_image.kernel
def any_image_kernel(contents: Array, channels: int, dtype: DType, expand_animations: bool) -> Array:
    pixels = _decode(contents, tuple(SIGNATURES), channels, dtype, first_only=not expand_animations)
    return pixels if expand_animations or pixels.ndim == 3 else pixels[0]


@cropped_jpeg.kernel
def cropped_jpeg_kernel(contents: Array, crop_window: Array, channels: int, options: _jpeg.Options) -> Array:
    pixels = _decode(contents, ("JPEG",), channels, options=options)
    y, x, height, width = crop_window.tolist()
    require(
        0 <= y < y + height <= pixels.shape[0] and 0 <= x < x + width <= pixels.shape[1],
        f"crop_window {crop_window.tolist()} is empty, or not within the image of shape {list(pixels.shape)}",
    )
    return pixels[y : y + height, x : x + width].copy()


@jpeg_shape.kernel
def jpeg_shape_kernel(contents: Array) -> Ints:
    data: Any = contents.item()
    _kind(data, ("JPEG",))
    header = _jpeg.read_header(data)
    return header.height, header.width, len(header.sampling)
