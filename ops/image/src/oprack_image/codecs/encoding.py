"""Ops that encode images as files."""

import io
import struct

import numpy as np
from PIL import Image

from oprack import uint8, uint16
from oprack.pack import Array, Ints, Spec, TypeSet, box, define, require, require_rank, together
from oprack_image.codecs import _png

MAX_JPEG_SIDE = 65500
MAX_XMP = 65504  # What fits one segment.
DENSITY = slice(13, 18)  # Where the JFIF segment has its unit and densities.

jpeg = define(
    "EncodeJpeg(image: uint8; format: '' | 'grayscale' | 'rgb' = '', quality: int = 95, progressive: bool = False,"
    " optimize_size: bool = False, chroma_downsampling: bool = True, density_unit: 'in' | 'cm' = 'in',"
    " x_density: int = 300, y_density: int = 300, xmp_metadata: bytes = '') -> contents: string",
    "Encodes a grey or RGB image, [height, width, channels], as a JPEG.",
)
variable_jpeg = define(
    "EncodeJpegVariableQuality(images: uint8, quality: int32) -> contents: string",
    "Encodes a grey or RGB image as a JPEG, with the quality as an input.",
)
png = define(
    "EncodePng(image: T; compression: int = -1) -> contents: string",
    "Encodes each image, [..., height, width, 1 to 4 channels], as a PNG.",
    T=TypeSet([uint8, uint16]).defaulting_to(uint8),
)


def _require_jpeg_image(name: str, image: Spec, channels: Ints) -> None:
    require_rank(name, image, 3)
    shape = list(image.shape)
    require(shape[2] in channels, f"{name} must have {' or '.join(map(str, channels))} channels, but has shape {shape}")
    require(
        0 < min(shape[:2]) <= max(shape[:2]) <= MAX_JPEG_SIDE,
        f"the height and width of {name} must be in [1, {MAX_JPEG_SIDE}], not {shape[:2]}",
    )


@jpeg.check
def check_jpeg(image: Spec, format: str, x_density: int, y_density: int, xmp_metadata: bytes) -> Ints:
    _require_jpeg_image("image", image, {"": (1, 3), "grayscale": (1,), "rgb": (3,)}[format])
    for name, density in (("x_density", x_density), ("y_density", y_density)):
        require(0 <= density < 2**16, f"{name} must be in [0, 65535], not {density}")
    require(len(xmp_metadata) <= MAX_XMP, f"xmp_metadata has {len(xmp_metadata)} bytes, and the limit is {MAX_XMP}")
    return ()


@variable_jpeg.check
def check_variable_jpeg(images: Spec, quality: Spec) -> Ints:
    _require_jpeg_image("images", images, (1, 3))
    require_rank("quality", quality, 0)
    return ()


@together(jpeg, variable_jpeg).kernel
def jpeg_kernel(
    pixels: Array,
    /,
    quality: Array | int,
    progressive: bool = False,
    optimize_size: bool = False,
    chroma_downsampling: bool = True,
    density_unit: str = "in",
    x_density: int = 300,
    y_density: int = 300,
    xmp_metadata: bytes = b"",
) -> Array:
    require(0 <= quality <= 100, f"quality must be in [0, 100], not {quality}")
    height, width, channels = pixels.shape
    image = Image.fromarray(pixels[..., 0] if channels == 1 else pixels)
    subsampling = "4:2:0" if chroma_downsampling and channels == 3 else "4:4:4"

    def write(**options: bool) -> bytearray:
        file = io.BytesIO()
        image.save(file, "JPEG", quality=int(quality), subsampling=subsampling, xmp=xmp_metadata, **options)
        return bytearray(file.getbuffer())

    data = write()
    # These modes fail unless the whole file fits Pillow's buffer. Noise may not, and keeps the plain form.
    room = max(2**16, height * width * (2 if quality >= 95 else 1))
    if (progressive or optimize_size) and len(data) < 0.95 * room:
        data = write(progressive=progressive, optimize=optimize_size)
    if x_density and y_density:
        data[DENSITY] = struct.pack(">BHH", 1 if density_unit == "in" else 2, x_density, y_density)
    return box(bytes(data))


@png.check
def check_png(image: Spec, compression: int) -> Ints:
    require_rank("image", image, at_least=3)
    require(-1 <= compression <= 9, f"compression must be in [-1, 9], not {compression}")
    require(1 <= image.shape[-1] <= 4, f"image must have 1 to 4 channels, but has shape {list(image.shape)}")
    require(image.size, f"image cannot be empty, but has shape {list(image.shape)}")
    return image.shape[:-3]


@png.kernel
def png_kernel(image: Array, compression: int, output_shape: Ints) -> Array:
    files = [_png.write(pixels, compression) for pixels in image.reshape(-1, *image.shape[-3:])]
    return np.array(files, object).reshape(output_shape)
