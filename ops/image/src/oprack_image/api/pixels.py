"""Changing the type, range or colours of pixels."""

from collections.abc import Callable

import numpy as np

from oprack import DType, Tensor, as_dtype, convert_to_tensor, float32, float64, int32, raw_ops, uint8
from oprack.pack import Array, wide
from oprack.pack.api import DTypeLike, Like, Name, cast, known, public, with_shape


@public("image")
def convert_image_dtype(image: Like, dtype: DTypeLike, saturate: bool = False, name: Name = None) -> Tensor:
    """Change the type, and the range with it: floats span [0, 1], and integers from 0 to their largest value.

    With `saturate`, values that the new type cannot hold are clipped.
    """
    image, dtype = convert_to_tensor(image), as_dtype(dtype)
    source = image.dtype
    if not all(one.is_integer or one.is_floating for one in (source, dtype)):
        raise AttributeError(f"convert_image_dtype converts between integers and floats, not {source} and {dtype}")
    if source is dtype or (source.is_floating and dtype.is_floating):
        return cast(image, dtype)
    if dtype.is_floating:
        return cast(cast(image, dtype if dtype.size > 2 else float32) * (1 / source.max), dtype)
    narrow = _saturated if saturate else cast
    if source.is_floating:
        return narrow(wide(image) * (dtype.max + 0.5), dtype)
    if source.max > dtype.max:
        return narrow(image // ((source.max + 1) // (dtype.max + 1)), dtype)
    return narrow(image, dtype) * ((dtype.max + 1) // (source.max + 1))


def _saturated(x: Tensor, dtype: DType) -> Tensor:
    """Cast to integers, clipping what they cannot hold."""
    low, high = max(dtype.min, x.dtype.min), min(dtype.max, x.dtype.max)
    bound = np.array(high, x.dtype.numpy)
    if bound.item() > high:  # The float rounded up.
        bound = np.nextafter(bound, np.zeros_like(bound))
    return cast(raw_ops.Minimum(x=raw_ops.Maximum(x=x, y=low), y=bound), dtype)


def _require_channels(images: Tensor, count: int) -> None:
    if images.ndim == 0 or images.shape[-1] not in (count, None):
        raise ValueError(f"images must have {count} as the size of their last axis, but have shape {images.shape}")


@public("image")
def rgb_to_grayscale(images: Like, name: Name = None) -> Tensor:
    """Return the brightness of red, green and blue pixels, as one channel."""
    images = convert_to_tensor(images)
    _require_channels(images, 3)
    weighted = convert_image_dtype(images, float32) * [0.2989, 0.5870, 0.1140]
    return convert_image_dtype(weighted[..., :1] + weighted[..., 1:2] + weighted[..., 2:], images.dtype)


@public("image")
def grayscale_to_rgb(images: Like, name: Name = None) -> Tensor:
    """Repeat one channel three times."""
    images = convert_to_tensor(images)
    _require_channels(images, 1)
    return raw_ops.ConcatV2(values=[images] * 3, axis=-1)


@public("image")
def per_image_standardization(image: Like) -> Tensor:
    """Shift and scale each image to a mean of 0 and a variance of 1. A flat image becomes zeros."""
    x, axes = cast(convert_to_tensor(image), float32), [-3, -2, -1]
    if x.ndim is not None and x.ndim < 3:
        raise ValueError(f"an image has the axes [height, width, channels], not the shape {x.shape}")
    centred = x - raw_ops.Mean(input=x, axis=axes, keep_dims=True)
    variance = raw_ops.Mean(input=centred * centred, axis=axes, keep_dims=True)
    count = cast(raw_ops.Prod(input=raw_ops.Shape(input=x)[-3:], axis=0), float32)
    return centred / raw_ops.Sqrt(x=raw_ops.Maximum(x=variance, y=1 / count))


@public("image")
def rgb_to_hsv(images: Like, name: Name = None) -> Tensor:
    """Convert floats in [0, 1] from red, green and blue to hue, saturation and value."""
    return raw_ops.RGBToHSV(images=images)


@public("image")
def hsv_to_rgb(images: Like, name: Name = None) -> Tensor:
    """Convert floats in [0, 1] from hue, saturation and value to red, green and blue."""
    return raw_ops.HSVToRGB(images=images)


# A row for each of the analogue television signals: brightness, and two of colour.
_YIQ = np.array([[0.299, 0.587, 0.114], [0.59590059, -0.27455667, -0.32134392], [0.2115, -0.52273617, 0.31119955]])
_YUV = np.array([[0.299, 0.587, 0.114], [-0.14714119, -0.28886916, 0.43601035], [0.61497538, -0.51496512, -0.10001026]])


def _mixed(images: Like, matrix: Array) -> Tensor:
    given = convert_to_tensor(images)
    _require_channels(given, 3)
    if not given.dtype.is_floating:
        raise TypeError(f"this conversion takes floats, not {given.dtype.name}; use convert_image_dtype first")
    pixels = raw_ops.Reshape(tensor=wide(given), shape=[-1, 3])
    mixed = cast(raw_ops.MatMul(a=pixels, b=matrix.T.astype(pixels.dtype.numpy)), given.dtype)
    result = raw_ops.Reshape(tensor=mixed, shape=raw_ops.Shape(input=given))
    return result if given.ndim is None else with_shape(result, [*given.shape[:-1], 3])


@public("image")
def rgb_to_yiq(images: Like) -> Tensor:
    """Convert floats in [0, 1] from red, green and blue to YIQ."""
    return _mixed(images, _YIQ)


@public("image")
def yiq_to_rgb(images: Like) -> Tensor:
    """Convert from YIQ to red, green and blue."""
    return _mixed(images, np.linalg.inv(_YIQ))


@public("image")
def rgb_to_yuv(images: Like) -> Tensor:
    """Convert floats in [0, 1] from red, green and blue to YUV."""
    return _mixed(images, _YUV)


@public("image")
def yuv_to_rgb(images: Like) -> Tensor:
    """Convert from YUV to red, green and blue."""
    return _mixed(images, np.linalg.inv(_YUV))


def _adjusted(image: Like, change: Callable[[Tensor], Tensor], keeps_float64: bool = False) -> Tensor:
    """Apply a change to the pixels as floats in [0, 1], and return to the image's own type."""
    image = convert_to_tensor(image)
    working = float64 if keeps_float64 and image.dtype is float64 else float32
    return convert_image_dtype(change(convert_image_dtype(image, working)), image.dtype, saturate=True)


def _number(value: Like, like: Tensor) -> Tensor:
    return cast(convert_to_tensor(value, dtype_hint=like.dtype), like.dtype)


@public("image")
def adjust_brightness(image: Like, delta: Like) -> Tensor:
    """Add `delta`, on the scale from 0 to 1, to every channel. Only integer pixels are clipped."""
    return _adjusted(image, lambda x: x + _number(delta, x), keeps_float64=True)


@public("image")
def adjust_gamma(image: Like, gamma: Like = 1, gain: Like = 1) -> Tensor:
    """Return `gain * image ** gamma`, on the scale from 0 to 1. A gamma above 1 darkens."""
    if (value := known(gamma)) is not None and np.min(value) < 0:
        raise ValueError(f"gamma cannot be negative: {value}")
    return _adjusted(image, lambda x: _number(gain, x) * x ** _number(gamma, x), keeps_float64=True)


@public("image")
def adjust_contrast(images: Like, contrast_factor: Like) -> Tensor:
    """Multiply each pixel's distance from the mean of its channel in its image."""
    return _adjusted(images, lambda x: raw_ops.AdjustContrastv2(images=x, contrast_factor=_number(contrast_factor, x)))


@public("image")
def adjust_hue(image: Like, delta: Like, name: Name = None) -> Tensor:
    """Turn the hue of RGB pixels by `delta`, a fraction of the colour wheel in [-1, 1]."""
    if (value := known(delta)) is not None and np.max(np.abs(value)) > 1:
        raise ValueError(f"delta must be in [-1, 1], not {value}")
    return _adjusted(image, lambda x: raw_ops.AdjustHue(images=x, delta=_number(delta, x)))


@public("image")
def adjust_saturation(image: Like, saturation_factor: Like, name: Name = None) -> Tensor:
    """Multiply the saturation of RGB pixels."""
    return _adjusted(image, lambda x: raw_ops.AdjustSaturation(images=x, scale=_number(saturation_factor, x)))


@public("image")
def adjust_jpeg_quality(image: Like, jpeg_quality: Like, dct_method: str = "", name: Name = None) -> Tensor:
    """Give one image the artefacts of a JPEG file of this quality, from 0 to 100."""
    image = convert_to_tensor(image)
    pixels, quality = convert_image_dtype(image, uint8, saturate=True), cast(convert_to_tensor(jpeg_quality), int32)
    contents = raw_ops.EncodeJpegVariableQuality(images=pixels, quality=quality)
    decoded = raw_ops.DecodeJpeg(contents=contents, channels=image.shape[-1] or 0, dct_method=dct_method)
    return convert_image_dtype(decoded, image.dtype, saturate=True)
