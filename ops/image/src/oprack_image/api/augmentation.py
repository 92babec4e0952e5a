"""Random changes to training images. A stateless function takes a seed of two integers, and repeats for it."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import oprack
from oprack import Tensor, convert_to_tensor, float32, int32, raw_ops
from oprack.pack import provided
from oprack.pack.api import Like, Name, cast, known, public, with_shape
from oprack_image.api import pixels
from oprack_image.api.geometry import as_images

Uniform = Callable[..., Tensor]


def _stateful(seed: int | None) -> Uniform:
    return partial(oprack.random.uniform, seed=seed)


def _stateless(seed: Like) -> Uniform:
    return partial(oprack.random.stateless_uniform, seed=seed)


def _between(
    uniform: Uniform, low: Like, high: Like, least: float, most: float, rule: str, dtype: Any = float32
) -> Tensor:
    """Draw a scalar from [low, high), which must lie within [least, most] as `rule` says."""
    first, last = known(low), known(high)
    if first is not None and last is not None and not (least <= first <= last <= most and (first < last or least < 0)):
        raise ValueError(f"{rule}, but the range is from {first} to {last}")
    return uniform(shape=[], minval=low, maxval=high, dtype=dtype)


def _brightness(uniform: Uniform, max_delta: Like) -> Tensor:
    return _between(uniform, -max_delta, max_delta, -math.inf, math.inf, "max_delta cannot be negative")


def _hue(uniform: Uniform, max_delta: Like) -> Tensor:
    return _between(uniform, -max_delta, max_delta, -0.5, 0.5, "max_delta must be in [0, 0.5]")


def _factor(uniform: Uniform, lower: Like, upper: Like) -> Tensor:
    return _between(uniform, lower, upper, 0, math.inf, "lower must be at least 0, and less than upper")


def _quality(uniform: Uniform, low: Like, high: Like) -> Tensor:
    return _between(uniform, low, high, 0, 100, "the qualities must rise within [0, 100]", int32)


def _flip(uniform: Uniform, image: Like, axis: int) -> Tensor:
    x = as_images(image)[0]
    # One image is mirrored by the lower half of the draws, and a batch's by the upper, as seeded programs expect.
    if x.ndim == 4:
        chosen = uniform(shape=raw_ops.Shape(input=x)[:1])[:, None, None, None] > 0.5
    elif x.ndim == 3:
        chosen = uniform(shape=[]) < 0.5
    else:
        draws = uniform(shape=raw_ops.Shape(input=x)[:-3])[..., None, None, None]
        chosen = raw_ops.SelectV2(condition=raw_ops.Rank(input=x) > 3, t=draws > 0.5, e=draws < 0.5)
    result = raw_ops.SelectV2(condition=chosen, t=raw_ops.ReverseV2(tensor=x, axis=[axis]), e=x)
    return result if x.ndim is None else with_shape(result, x.shape)


def _crop(uniform: Uniform, value: Like, size: Like) -> Tensor:
    x, wanted = convert_to_tensor(value), cast(convert_to_tensor(size), int32)
    spare = raw_ops.Shape(input=x) - wanted
    # Where nothing is to spare the offset is 0, so that Slice refuses a crop that is too large.
    offset = uniform(shape=raw_ops.Shape(input=spare), dtype=int32, maxval=int32.max) % (
        raw_ops.Maximum(x=spare, y=0) + 1
    )
    return raw_ops.Slice(input=x, begin=offset, size=wanted)


@public("image")
def random_brightness(image: Like, max_delta: Like, seed: int | None = None) -> Tensor:
    """Apply `adjust_brightness` with a delta from [-max_delta, max_delta)."""
    return pixels.adjust_brightness(image, _brightness(_stateful(seed), max_delta))


@public("image")
def stateless_random_brightness(image: Like, max_delta: Like, seed: Like) -> Tensor:
    """Apply `adjust_brightness` with a delta from [-max_delta, max_delta), as the seed decides."""
    return pixels.adjust_brightness(image, _brightness(_stateless(seed), max_delta))


@public("image")
def random_contrast(image: Like, lower: Like, upper: Like, seed: int | None = None) -> Tensor:
    """Apply `adjust_contrast` with a factor from [lower, upper)."""
    return pixels.adjust_contrast(image, _factor(_stateful(seed), lower, upper))


@public("image")
def stateless_random_contrast(image: Like, lower: Like, upper: Like, seed: Like) -> Tensor:
    """Apply `adjust_contrast` with a factor from [lower, upper), as the seed decides."""
    return pixels.adjust_contrast(image, _factor(_stateless(seed), lower, upper))


@public("image")
def random_hue(image: Like, max_delta: Like, seed: int | None = None) -> Tensor:
    """Apply `adjust_hue` with a delta from [-max_delta, max_delta)."""
    return pixels.adjust_hue(image, _hue(_stateful(seed), max_delta))


@public("image")
def stateless_random_hue(image: Like, max_delta: Like, seed: Like) -> Tensor:
    """Apply `adjust_hue` with a delta from [-max_delta, max_delta), as the seed decides."""
    return pixels.adjust_hue(image, _hue(_stateless(seed), max_delta))


@public("image")
def random_saturation(image: Like, lower: Like, upper: Like, seed: int | None = None) -> Tensor:
    """Apply `adjust_saturation` with a factor from [lower, upper)."""
    return pixels.adjust_saturation(image, _factor(_stateful(seed), lower, upper))


@public("image")
def stateless_random_saturation(image: Like, lower: Like, upper: Like, seed: Like = None) -> Tensor:
    """Apply `adjust_saturation` with a factor from [lower, upper), as the seed decides."""
    return pixels.adjust_saturation(image, _factor(_stateless(seed), lower, upper))


@public("image")
def random_jpeg_quality(image: Like, min_jpeg_quality: Like, max_jpeg_quality: Like, seed: int | None = None) -> Tensor:
    """Apply `adjust_jpeg_quality` with a quality from [min_jpeg_quality, max_jpeg_quality)."""
    return pixels.adjust_jpeg_quality(image, _quality(_stateful(seed), min_jpeg_quality, max_jpeg_quality))


@public("image")
def stateless_random_jpeg_quality(image: Like, min_jpeg_quality: Like, max_jpeg_quality: Like, seed: Like) -> Tensor:
    """Apply `adjust_jpeg_quality` with a quality from [min_jpeg_quality, max_jpeg_quality), as the seed decides."""
    return pixels.adjust_jpeg_quality(image, _quality(_stateless(seed), min_jpeg_quality, max_jpeg_quality))


@public("image")
def random_flip_left_right(image: Like, seed: int | None = None) -> Tensor:
    """Mirror each image along its width with a chance of one half."""
    return _flip(_stateful(seed), image, -2)


@public("image")
def stateless_random_flip_left_right(image: Like, seed: Like) -> Tensor:
    """Mirror each image along its width with a chance of one half, as the seed decides."""
    return _flip(_stateless(seed), image, -2)


@public("image")
def random_flip_up_down(image: Like, seed: int | None = None) -> Tensor:
    """Mirror each image along its height with a chance of one half."""
    return _flip(_stateful(seed), image, -3)


@public("image")
def stateless_random_flip_up_down(image: Like, seed: Like) -> Tensor:
    """Mirror each image along its height with a chance of one half, as the seed decides."""
    return _flip(_stateless(seed), image, -3)


@public("image")
def random_crop(value: Like, size: Like, seed: int | None = None, name: Name = None) -> Tensor:
    """Cut a block of `size`, which has a number for every axis, from a random place."""
    return _crop(_stateful(seed), value, size)


@public("image")
def stateless_random_crop(value: Like, size: Like, seed: Like, name: Name = None) -> Tensor:
    """Cut a block of `size`, which has a number for every axis, from a random place, as the seed decides."""
    return _crop(_stateless(seed), value, size)


def _given(**attrs: Any) -> dict[str, Any]:
    return {name: value for name, value in attrs.items() if value is not None}


@public("image")
def sample_distorted_bounding_box(
    image_size: Like,
    bounding_boxes: Like,
    seed: int = 0,
    min_object_covered: Like = 0.1,
    aspect_ratio_range: Sequence[float] | None = None,
    area_range: Sequence[float] | None = None,
    max_attempts: int | None = None,
    use_image_if_no_bounding_boxes: bool | None = None,
    name: Name = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Draw a crop that covers enough of one of the boxes. Return `begin` and `size` for `slice`, and the crop as a box.

    By default its width over its height is in [0.75, 1.33], and it has at least 5% of the image's area. If
    `max_attempts` draws (100) find none, it is the whole image.
    """
    limits = _given(
        aspect_ratio_range=aspect_ratio_range,
        area_range=area_range,
        max_attempts=max_attempts,
        use_image_if_no_bounding_boxes=use_image_if_no_bounding_boxes,
    )
    return raw_ops.SampleDistortedBoundingBoxV2(
        image_size=image_size,
        bounding_boxes=convert_to_tensor(bounding_boxes, dtype_hint=float32),
        min_object_covered=min_object_covered,
        **limits,
        **provided("random", "seeds")(seed or None),
    )


@public("image")
def stateless_sample_distorted_bounding_box(
    image_size: Like,
    bounding_boxes: Like,
    seed: Like,
    min_object_covered: Like = 0.1,
    aspect_ratio_range: Sequence[float] | None = None,
    area_range: Sequence[float] | None = None,
    max_attempts: int | None = None,
    use_image_if_no_bounding_boxes: bool | None = None,
    name: Name = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Apply `sample_distorted_bounding_box`, as the seed decides."""
    limits = _given(
        aspect_ratio_range=aspect_ratio_range,
        area_range=area_range,
        max_attempts=max_attempts,
        use_image_if_no_bounding_boxes=use_image_if_no_bounding_boxes,
    )
    return raw_ops.StatelessSampleDistortedBoundingBox(
        image_size=image_size,
        bounding_boxes=convert_to_tensor(bounding_boxes, dtype_hint=float32),
        min_object_covered=min_object_covered,
        seed=seed,
        **limits,
    )
