"""Colour spaces, and adjustments of hue, saturation and contrast."""

from collections.abc import Callable, Sequence

import numpy as np

from oprack import Tensor, errors, float32, float64, raw_ops
from oprack.pack import FLOATS, Array, Ints, Spec, cast, define, require, require_rank, together
from oprack_image._images import blocks

COLORS = FLOATS.defaulting_to(float32)

to_hsv = define("RGBToHSV(images: T) -> output: T", "Converts RGB to hue, saturation and value, in [0, 1].", T=COLORS)
to_rgb = define("HSVToRGB(images: T) -> output: T", "Converts hue, saturation and value, in [0, 1], to RGB.", T=COLORS)
to_rgb.not_differentiable()
adjust_hue = define(
    "AdjustHue(images: T, delta: float32) -> output: T",
    "Turns the hue of RGB images by a fraction of the colour wheel.",
    T=COLORS - float64,
)
adjust_saturation = define(
    "AdjustSaturation(images: T, scale: float32) -> output: T",
    "Multiplies the saturation of RGB images, keeping it in [0, 1].",
    T=COLORS - float64,
)
adjust_contrast = define(
    "AdjustContrastv2(images: T, contrast_factor: float32) -> output: T",
    "Multiplies each pixel's distance from the mean of its image and channel.",
    T=COLORS - float64,
)


@together(to_hsv, to_rgb).check
def check_conversion(images: Spec) -> Ints:
    require_rank("images", images, at_least=1)
    if images.shape[-1] != 3:
        raise errors.FailedPreconditionError(f"images must have 3 channels, but has shape {list(images.shape)}")
    return images.shape


@adjust_contrast.check
def check_contrast(images: Spec, contrast_factor: Spec) -> Ints:
    require_rank("images", images, at_least=3)
    require_rank("contrast_factor", contrast_factor, 0)
    return images.shape


def _check_adjustment(images: Spec, name: str, amount: Spec) -> Ints:
    require_rank("images", images, at_least=3)
    require_rank(name, amount, 0)
    require(images.shape[-1] == 3, f"images must have 3 channels, but has shape {list(images.shape)}")
    return images.shape


adjust_hue.check(lambda images, delta: _check_adjustment(images, "delta", delta))
adjust_saturation.check(lambda images, scale: _check_adjustment(images, "scale", scale))


def _by_planes(function: Callable[[Array], Sequence[Array] | Array], images: Array) -> Array:
    """Map the three channels as contiguous planes, a cacheful at a time, where NumPy is fastest."""
    pixels = images.reshape(-1, 3)
    result = np.empty_like(pixels)
    for some in blocks(len(pixels), 3):
        for channel, plane in enumerate(function(np.ascontiguousarray(pixels[some].T))):
            result[some, channel] = plane
    return result.reshape(images.shape)


def _hue(rgb: Array, top: Array, spread: Array) -> Array:
    """Return the hue in sixths of a turn, from -1 to 5. Arithmetic on masks is faster than `where` on noisy ones."""
    red, green, blue = rgb
    is_red = red == top
    is_green = (green == top) & ~is_red
    is_blue = ~(is_red | is_green)
    slope = is_red * (green - blue) + is_green * (blue - red) + is_blue * (red - green)
    return np.asarray(slope / (spread + (spread == 0)) + (is_green * np.uint8(2) + is_blue * np.uint8(4)))


def _pure(hue: Array) -> Array:
    """Return the planes of the fully saturated colour, for a hue in sixths of a turn."""
    return np.stack([np.abs(hue - 3) - 1, 2 - np.abs(hue - 2), 2 - np.abs(hue - 4)]).clip(0, 1)


def _saturation(top: Array, spread: Array) -> Array:
    return np.asarray(spread / np.where(top <= 0, np.inf, top))


@to_hsv.kernel
def to_hsv_kernel(images: Array) -> Array:
    def convert(rgb: Array) -> Sequence[Array]:
        top = rgb.max(0)
        spread = top - rgb.min(0)
        hue = _hue(rgb, top, spread) / 6
        return hue + (hue < 0), _saturation(top, spread), top

    return _by_planes(convert, images)


@to_rgb.kernel
def to_rgb_kernel(images: Array) -> Array:
    return _by_planes(lambda hsv: (1 - hsv[1] + hsv[1] * _pure(hsv[0] * 6)) * hsv[2], images)


@adjust_hue.kernel
def hue_kernel(images: Array, delta: Array) -> Array:
    def turn(rgb: Array) -> Array:
        top, bottom = rgb.max(0), rgb.min(0)
        hue = _hue(rgb, top, top - bottom) + np.fmod(delta, 1) * 6
        return np.asarray(bottom + (top - bottom) * _pure(hue - 6 * np.floor(hue / 6)))

    return _by_planes(turn, images)


@adjust_saturation.kernel
def saturation_kernel(images: Array, scale: Array) -> Array:
    def saturate(rgb: Array) -> Array:
        top = rgb.max(0)
        spread = top - rgb.min(0)
        new_spread = (_saturation(top, spread) * scale).clip(0, 1) * top
        return np.asarray(top - (top - rgb) / (spread + (spread == 0)) * new_spread)

    return _by_planes(saturate, images)


@adjust_contrast.kernel
def contrast_kernel(images: Array, contrast_factor: Array) -> Array:
    if not images.size:
        return images
    height, width, channels = images.shape[-3:]
    rows = images.reshape(-1, height, width * channels)
    means = rows.sum(1, np.float64).reshape(-1, width, channels).sum(1) / (height * width)
    mean_rows = np.tile(means.astype(images.dtype), width)[:, None]
    result = rows - mean_rows
    result *= contrast_factor
    result += mean_rows
    return np.asarray(result.reshape(images.shape))


@adjust_contrast.gradient("images")
def contrast_gradient(grad: Tensor, contrast_factor: Tensor) -> Tensor:
    return raw_ops.AdjustContrastv2(images=grad, contrast_factor=contrast_factor)  # The map is its own transpose.


@adjust_contrast.gradient("contrast_factor")
def contrast_factor_gradient(grad: Tensor, images: Tensor, images_shape: Ints) -> Tensor:
    wide = cast(images, float32)
    distances = wide - raw_ops.Mean(input=wide, axis=[-3, -2], keep_dims=True)
    return raw_ops.Sum(input=cast(grad, float32) * distances, axis=list(range(len(images_shape))))


@to_hsv.gradient("images")
def to_hsv_gradient(grad: Tensor, images: Tensor) -> Tensor:
    dtype = float64 if images.dtype == float64 else float32
    rgb = cast(images, dtype)
    of_hue, of_saturation, of_value = raw_ops.Split(axis=-1, value=cast(grad, dtype), num_split=3)

    def marked(index: Tensor) -> Tensor:
        return cast(raw_ops.Equal(x=raw_ops.ExpandDims(input=index, axis=-1), y=np.arange(3)), dtype)

    def pick(marks: Tensor) -> Tensor:
        return raw_ops.Sum(input=rgb * marks, axis=-1, keep_dims=True)

    def over(x: Tensor, y: Tensor) -> Tensor:
        return raw_ops.DivNoNan(x=x, y=y)

    first = raw_ops.ArgMax(input=rgb, dimension=-1)
    is_top, is_bottom = marked(first), marked(raw_ops.ArgMin(input=rgb, dimension=-1))
    sides = marked((first + 1) % 3) - marked((first + 2) % 3)  # The hue is their difference over six spreads.
    top, bottom = pick(is_top), pick(is_bottom)
    spread, light = top - bottom, raw_ops.Maximum(x=top, y=0.0)
    result = (
        over(of_hue, 6.0 * spread) * (sides - over(pick(sides), spread) * (is_top - is_bottom))
        + over(of_saturation, light) * (over(bottom, light) * is_top - is_bottom)
        + of_value * is_top
    )
    return cast(result, images.dtype)
