"""Resizing, cropping, padding and flipping one image, or a batch of them."""

from typing import Any

import numpy as np

from oprack import Tensor, convert_to_tensor, float32, float64, int32, raw_ops
from oprack.pack import export
from oprack.pack.api import Like, Name, all_axes, cast, known, public, size_along, with_shape


@export("image.ResizeMethod")
class ResizeMethod:
    """The names that `image.resize` takes as its `method`."""

    BILINEAR = "bilinear"
    NEAREST_NEIGHBOR = "nearest"
    BICUBIC = "bicubic"
    AREA = "area"
    LANCZOS3 = "lanczos3"
    LANCZOS5 = "lanczos5"
    GAUSSIAN = "gaussian"
    MITCHELLCUBIC = "mitchellcubic"


# ScaleAndTranslate's name for each method that it has.
_FILTERS = {"bilinear": "triangle", "bicubic": "keyscubic"} | {
    name: name for name in ("lanczos3", "lanczos5", "gaussian", "mitchellcubic")
}


def as_images(value: Like) -> tuple[Tensor, Any, Any]:
    """Return an image or a batch, with its height and width."""
    images = convert_to_tensor(value)
    if images.ndim not in (3, 4, None):
        raise ValueError(f"an image has the axes [height, width, channels], perhaps after a batch; not {images.shape}")
    return images, size_along(images, -3), size_along(images, -2)


def _as(dtype: Any, value: Like) -> Tensor:
    return cast(convert_to_tensor(value), dtype)


def _whole(size: Like) -> Like:
    """Drop the fractions of NumPy floats, which arithmetic on a shape often leaves."""
    if isinstance(size, list | tuple):
        return list(map(_whole, size))
    return size.astype(np.int32) if isinstance(size, np.ndarray | np.generic) and size.dtype.kind == "f" else size


def _both(pair: Tensor) -> tuple[Tensor, Tensor]:
    return pair[0], pair[1]


def _with_size(result: Tensor, source: Tensor, height: Like, width: Like) -> Tensor:
    """Tell a traced result that it has the shape of its source, but for the height and width."""
    if result.shape.is_fully_defined() or source.ndim is None:
        return result
    return with_shape(result, [*source.shape[:-3], known(height), known(width), source.shape[-1]])


def _require_sizes(what: str, *values: Like) -> None:
    if any((known(value) or 0) < 0 for value in values):
        raise ValueError(what)


@public("image")
def resize(
    images: Like,
    size: Like,
    method: str = "bilinear",
    preserve_aspect_ratio: bool = False,
    antialias: bool = False,
    name: Name = None,
) -> Tensor:
    """Resize to `size`, a height and a width. The result is float32, except with the method "nearest".

    With `preserve_aspect_ratio` it is the largest that fits in `size`. `antialias` blurs when shrinking.
    """
    images, height, width = as_images(images)
    size = convert_to_tensor(_whole(size), dtype_hint=int32)
    if not size.dtype.is_integer or not size.shape.is_compatible_with([2]):
        raise ValueError(f"size must be two integers, a height and a width, not {size!r}")
    if method not in ("nearest", "area", *_FILTERS):
        raise ValueError(f"method must be nearest, area, {', '.join(_FILTERS)}; not {method!r}")
    size = cast(size, int32)
    if preserve_aspect_ratio:
        old = _as(float32, [height, width])
        scale = raw_ops.Min(input=_as(float32, size) / old, axis=0)
        size = raw_ops.Maximum(x=_as(int32, raw_ops.Round(x=scale * old)), y=1)

    if images.ndim is None:
        batch = raw_ops.Reshape(tensor=images, shape=[-1, height, width, size_along(images, -1)])
    else:
        batch = images if images.ndim == 4 else raw_ops.ExpandDims(input=images, axis=0)
    if method == "nearest":
        result = raw_ops.ResizeNearestNeighbor(images=batch, size=size, half_pixel_centers=True)
    elif method == "area":
        result = raw_ops.ResizeArea(images=batch, size=size)
    elif method in ("bilinear", "bicubic") and not antialias:
        op = raw_ops.ResizeBilinear if method == "bilinear" else raw_ops.ResizeBicubic
        result = op(images=batch, size=size, half_pixel_centers=True)
    else:
        result = raw_ops.ScaleAndTranslate(
            images=batch,
            size=size,
            scale=_as(float32, size) / _as(float32, [height, width]),
            translation=[0.0, 0.0],
            kernel_type=_FILTERS[method],
            antialias=antialias,
        )
    if images.ndim is None:
        shape = raw_ops.Shape(input=images)
        return raw_ops.Reshape(tensor=result, shape=raw_ops.ConcatV2(values=[shape[:-3], size, shape[-1:]], axis=0))
    result = result if images.ndim == 4 else raw_ops.Squeeze(input=result, axis=[0])
    return _with_size(result, images, size[0], size[1])


def _for_each_axis(image: Tensor, rows: Like, columns: Like, others: Like) -> Like:
    """Spell out an argument for all of an image's axes."""
    spatial = [rows, columns, others]
    if image.ndim is None:
        return convert_to_tensor([others, *spatial])[4 - raw_ops.Rank(input=image) :]
    return [others, *spatial][-image.ndim :]


@public("image")
def crop_to_bounding_box(
    image: Like, offset_height: Like, offset_width: Like, target_height: Like, target_width: Like
) -> Tensor:
    """Cut out the box with this top left corner and size."""
    image, height, width = as_images(image)
    top, left, rows, columns = offset_height, offset_width, target_height, target_width
    problem = f"crop_to_bounding_box: the box must be inside the image of shape {image.shape}, and not empty"
    _require_sizes(problem, top, left, rows - 1, columns - 1, height - top - rows, width - left - columns)
    begin, size = _for_each_axis(image, top, left, 0), _for_each_axis(image, rows, columns, -1)
    return _with_size(raw_ops.Slice(input=image, begin=begin, size=size), image, rows, columns)


@public("image")
def pad_to_bounding_box(
    image: Like, offset_height: Like, offset_width: Like, target_height: Like, target_width: Like
) -> Tensor:
    """Pad with zeros to the target size, with the image's top left corner at the offsets."""
    image, height, width = as_images(image)
    rows = [offset_height, target_height - offset_height - height]
    columns = [offset_width, target_width - offset_width - width]
    _require_sizes(f"pad_to_bounding_box: the image of shape {image.shape} must be inside the box", *rows, *columns)
    padded = raw_ops.Pad(input=image, paddings=_for_each_axis(image, rows, columns, [0, 0]))
    return _with_size(padded, image, target_height, target_width)


@public("image")
def resize_with_crop_or_pad(image: Like, target_height: Like, target_width: Like) -> Tensor:
    """Reach the target size by cutting, or padding with zeros, evenly on opposite sides."""
    image, height, width = as_images(image)
    target = _as(int32, [target_height, target_width])
    spare = target - [height, width]
    cut, added = raw_ops.Maximum(x=-spare, y=0), raw_ops.Maximum(x=spare, y=0)
    cropped = crop_to_bounding_box(image, *_both(cut // 2), *_both(target - added))
    return pad_to_bounding_box(cropped, *_both(added // 2), target_height, target_width)


@public("image")
def resize_with_pad(
    image: Like, target_height: Like, target_width: Like, method: str = "bilinear", antialias: bool = False
) -> Tensor:
    """Resize to fit the target without distortion, and pad the rest evenly with zeros."""
    image, height, width = as_images(image)
    old, target = _as(float32, [height, width]), _as(int32, [target_height, target_width])
    fitted = old / raw_ops.Max(input=old / _as(float32, target), axis=0)
    offsets = raw_ops.Maximum(x=_as(int32, (_as(float32, target) - fitted) / 2), y=0)
    resized = resize(image, _as(int32, fitted), method, antialias=antialias)
    return pad_to_bounding_box(resized, *_both(offsets), target_height, target_width)


@public("image")
def central_crop(image: Like, central_fraction: Like) -> Tensor:
    """Keep this fraction of the height and of the width, around the centre."""
    image, height, width = as_images(image)
    # Widened, a float32 such as 0.6 would be a little more than was meant, and keep two more rows.
    is_single = getattr(central_fraction, "dtype", None) == float32
    fraction = cast(convert_to_tensor(central_fraction, dtype_hint=float64), float32 if is_single else float64)
    if (value := known(fraction)) is not None and not 0 < value <= 1:
        raise ValueError(f"central_fraction must be above 0 and at most 1, not {value}")
    old = _as(fraction.dtype, [height, width])
    margins = _as(int32, (old - old * fraction) / 2)
    return crop_to_bounding_box(image, *_both(margins), *_both([height, width] - 2 * margins))


@public("image")
def flip_left_right(image: Like) -> Tensor:
    """Mirror along the width."""
    return raw_ops.ReverseV2(tensor=as_images(image)[0], axis=[-2])


@public("image")
def flip_up_down(image: Like) -> Tensor:
    """Mirror along the height."""
    return raw_ops.ReverseV2(tensor=as_images(image)[0], axis=[-3])


def _swapped(image: Tensor, swap: Like = 1) -> Tensor:
    """Exchange the height and the width if `swap` is 1, and not if it is 0."""
    axes = all_axes(image)
    last = axes[-3:] + swap * np.array([1, -1, 0], np.int32)
    return raw_ops.Transpose(x=image, perm=raw_ops.ConcatV2(values=[axes[:-3], last], axis=0))


@public("image")
def transpose(image: Like, name: Name = None) -> Tensor:
    """Exchange the height and the width."""
    return _swapped(as_images(image)[0])


@public("image")
def rot90(image: Like, k: Like = 1, name: Name = None) -> Tensor:
    """Turn anticlockwise by `k` quarters."""
    image, turns = as_images(image)[0], _as(int32, k) % 4
    if turns.ndim:
        raise ValueError(f"k must be a scalar, but has shape {turns.shape}")
    # 0 to 3 turns mirror nothing, the width, both or the height; an odd number then exchanges the two.
    mirrored = convert_to_tensor([-2, -3])[turns // 3 : raw_ops.Minimum(x=turns, y=2)]
    result = _swapped(raw_ops.ReverseV2(tensor=image, axis=mirrored), turns % 2)
    if image.ndim is None or known(turns) is not None:
        return result
    return with_shape(result, [*image.shape[:-3], None, None, image.shape[-1]])


@public("image")
def extract_patches(images: Like, sizes: Like, strides: Like, rates: Like, padding: str, name: Name = None) -> Tensor:
    """Put the pixels of each sliding window in the channels. `sizes`, `strides` and `rates` are [1, y, x, 1]."""
    return raw_ops.ExtractImagePatches(images=images, ksizes=sizes, strides=strides, rates=rates, padding=padding)


@public("image")
def extract_glimpse(
    input: Like,
    size: Like,
    offsets: Like,
    centered: bool = True,
    normalized: bool = True,
    noise: str = "uniform",
    name: Name = None,
) -> Tensor:
    """Cut a window of `size` from each image, filling any overhang with "uniform", "gaussian" or "zero" noise.

    `offsets` are fractions of the image if `normalized`, and count from its centre if `centered`. With both they place
    the window's centre, and otherwise its top left corner.
    """
    return raw_ops.ExtractGlimpseV2(
        input=input,
        size=size,
        offsets=offsets,
        centered=centered,
        normalized=normalized,
        uniform_noise=False,
        noise=noise,
    )
