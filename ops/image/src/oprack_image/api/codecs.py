"""Reading and writing image files' contents."""

from typing import NoReturn

from oprack import Tensor, as_dtype, errors, int32, raw_ops, uint8, uint16
from oprack.pack.api import DTypeLike, Like, Name, known, public, with_shape
from oprack_image.api.pixels import convert_image_dtype


@public("io", "image")
def decode_image(
    contents: Like,
    channels: int | None = None,
    dtype: DTypeLike = uint8,
    name: Name = None,
    expand_animations: bool = True,
) -> Tensor:
    """Decode a JPEG, PNG, BMP, GIF or WebP. With `expand_animations`, the last two have a first axis of frames."""
    dtype = as_dtype(dtype)
    decoded = dtype if dtype.name in ("uint8", "uint16", "float32") else uint16
    image = raw_ops.DecodeImage(
        contents=contents, channels=channels or 0, dtype=decoded, expand_animations=expand_animations
    )
    return convert_image_dtype(image, dtype)


@public("io", "image")
def decode_jpeg(
    contents: Like,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
    name: Name = None,
) -> Tensor:
    """Decode a JPEG to [height, width, channels], smaller by a `ratio` of 1, 2, 4 or 8. 0 channels means the file's."""
    return raw_ops.DecodeJpeg(
        contents=contents,
        channels=channels,
        ratio=ratio,
        fancy_upscaling=fancy_upscaling,
        try_recover_truncated=try_recover_truncated,
        acceptable_fraction=acceptable_fraction,
        dct_method=dct_method,
    )


@public("io", "image")
def decode_and_crop_jpeg(
    contents: Like,
    crop_window: Like,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
    name: Name = None,
) -> Tensor:
    """Decode the part [top, left, height, width] of a JPEG."""
    image = raw_ops.DecodeAndCropJpeg(
        contents=contents,
        crop_window=crop_window,
        channels=channels,
        ratio=ratio,
        fancy_upscaling=fancy_upscaling,
        try_recover_truncated=try_recover_truncated,
        acceptable_fraction=acceptable_fraction,
        dct_method=dct_method,
    )
    window = known(crop_window)
    return with_shape(image, [*window[2:], None]) if isinstance(window, list) and len(window) == 4 else image


@public("io", "image")
def extract_jpeg_shape(contents: Like, output_type: DTypeLike = int32, name: Name = None) -> Tensor:
    """Read a JPEG's height, width and channels from its header."""
    return raw_ops.ExtractJpegShape(contents=contents, output_type=output_type)


@public("io", "image")
def decode_png(contents: Like, channels: int = 0, dtype: DTypeLike = uint8, name: Name = None) -> Tensor:
    """Decode a PNG to [height, width, channels] of uint8 or uint16. 0 channels means the file's."""
    return raw_ops.DecodePng(contents=contents, channels=channels, dtype=dtype)


@public("io", "image")
def decode_bmp(contents: Like, channels: int = 0, name: Name = None) -> Tensor:
    """Decode a BMP to [height, width, channels]. 0 channels means the file's."""
    return raw_ops.DecodeBmp(contents=contents, channels=channels)


@public("io", "image")
def decode_gif(contents: Like, name: Name = None) -> Tensor:
    """Decode a GIF to [frames, height, width, 3]."""
    return raw_ops.DecodeGif(contents=contents)


@public("io", "image")
def decode_webp(contents: Like, channels: int = 0, dtype: DTypeLike = uint8, name: Name = None) -> Tensor:
    """Decode a WebP to [frames, height, width, channels]."""
    return raw_ops.DecodeWebP(contents=contents, channels=channels, dtype=dtype)


@public("io", "image")
def encode_jpeg(
    image: Like,
    format: str = "",
    quality: int = 95,
    progressive: bool = False,
    optimize_size: bool = False,
    chroma_downsampling: bool = True,
    density_unit: str = "in",
    x_density: int = 300,
    y_density: int = 300,
    xmp_metadata: str = "",
    name: Name = None,
) -> Tensor:
    """Encode a uint8 image of 1 or 3 channels as a JPEG, with a `quality` from 0 to 100."""
    return raw_ops.EncodeJpeg(
        image=image,
        format=format,
        quality=quality,
        progressive=progressive,
        optimize_size=optimize_size,
        chroma_downsampling=chroma_downsampling,
        density_unit=density_unit,
        x_density=x_density,
        y_density=y_density,
        xmp_metadata=xmp_metadata,
    )


@public("io", "image")
def encode_png(image: Like, compression: int = -1, name: Name = None) -> Tensor:
    """Encode each uint8 or uint16 image of 1 to 4 channels as a PNG, with a `compression` from 0 to 9."""
    return raw_ops.EncodePng(image=image, compression=compression)


@public("io", "image")
def is_jpeg(contents: Like, name: Name = None) -> Tensor:
    """Say whether the contents start as a JPEG does."""
    return raw_ops.Equal(x=raw_ops.Substr(input=contents, pos=0, len=3), y=b"\xff\xd8\xff")


@public("image")
def decode_jxl(contents: Like, channels: int = 0, dtype: DTypeLike = uint8, name: Name = None) -> NoReturn:
    """Raise `UnimplementedError`: there is no decoder for JPEG XL."""
    raise errors.UnimplementedError("decode_jxl: oprack has no JPEG XL decoder; convert the file to PNG or JPEG first")
