"""Edges in an image, and how alike two images are."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from oprack import Tensor, convert_to_tensor, errors, float32, raw_ops
from oprack.pack.api import Like, Name, cast, public, size_along, with_shape
from oprack_image.api.geometry import as_images
from oprack_image.api.pixels import convert_image_dtype

_SOBEL = np.array([[-1, -2, -1], [0, 0, 0], [1, 2, 1]])


def _batch(image: Like, caller: str) -> Tensor:
    x = convert_to_tensor(image)
    if x.ndim not in (4, None):
        raise ValueError(f"{caller} takes the axes [batch, height, width, channels], not the shape {x.shape}")
    return x


def _steps(x: Tensor) -> tuple[Tensor, Tensor]:
    return x[..., 1:, :, :] - x[..., :-1, :, :], x[..., 1:, :] - x[..., :-1, :]


@public("image")
def image_gradients(image: Like) -> tuple[Tensor, Tensor]:
    """Return each pixel's step to the one below it and to the one on its right, with zeros where there is none."""
    down, right = _steps(_batch(image, "image_gradients"))
    none = [0, 0]
    return raw_ops.Pad(input=down, paddings=[none, [0, 1], none, none]), raw_ops.Pad(
        input=right, paddings=[none, none, [0, 1], none]
    )


@public("image")
def total_variation(images: Like, name: Name = None) -> Tensor:
    """Return the sum of the absolute differences between neighbouring pixels of each image."""
    down, right = (raw_ops.Sum(input=abs(step), axis=[-3, -2, -1]) for step in _steps(as_images(images)[0]))
    return down + right


def _filtered(images: Tensor, kernels: Tensor) -> Tensor:
    """Slide each of the kernels, [height, width, 1, count], over each channel of a batch."""
    filters = raw_ops.Tile(input=kernels, multiples=[1, 1, size_along(images, -1), 1])
    return raw_ops.DepthwiseConv2dNative(input=images, filter=filters, strides=[1, 1, 1, 1], padding="VALID")


@public("image")
def sobel_edges(image: Like) -> Tensor:
    """Return the Sobel filter's response down and to the right, on a new last axis of a batch of float images."""
    x = _batch(image, "sobel_edges")
    padded = raw_ops.MirrorPad(input=x, paddings=[[0, 0], [1, 1], [1, 1], [0, 0]], mode="REFLECT")
    edges = _filtered(padded, convert_to_tensor(np.stack([_SOBEL, _SOBEL.T], -1)[:, :, None].astype(x.dtype.numpy)))
    result = raw_ops.Reshape(tensor=edges, shape=raw_ops.ConcatV2(values=[raw_ops.Shape(input=x), [2]], axis=0))
    return result if x.ndim is None else with_shape(result, [*x.shape, 2])


def _comparable(a: Like, b: Like, max_val: Like) -> tuple[Tensor, Tensor, Tensor]:
    """Return two images and their range as float32, on one scale."""
    a, b = convert_to_tensor(a), convert_to_tensor(b)
    if any(x.ndim is not None and x.ndim < 3 for x in (a, b)) or not a.shape[-3:].is_compatible_with(b.shape[-3:]):
        raise ValueError(
            f"the images must have the same height, width and channels, not the shapes {a.shape} and {b.shape}"
        )
    limit = cast(convert_to_tensor(max_val, dtype_hint=a.dtype), a.dtype)
    return convert_image_dtype(a, float32), convert_image_dtype(b, float32), convert_image_dtype(limit, float32)


@public("image")
def psnr(a: Like, b: Like, max_val: Like, name: Name = None) -> Tensor:
    """Return the peak signal-to-noise ratio of each pair of images, in decibels. `max_val` is the pixels' range."""
    a, b, limit = _comparable(a, b, max_val)
    error = raw_ops.Mean(input=raw_ops.SquaredDifference(x=a, y=b), axis=[-3, -2, -1])
    return (2 * raw_ops.Log(x=limit) - raw_ops.Log(x=error)) * (10 / math.log(10))


def _as_batch(x: Tensor, change: Callable[[Tensor], Tensor]) -> Tensor:
    """Apply a function of a batch of images to any number of batch axes."""
    if x.ndim == 4:
        return change(x)
    y = change(raw_ops.Reshape(tensor=x, shape=[-1, *(size_along(x, axis) for axis in (-3, -2, -1))]))
    shape = raw_ops.ConcatV2(values=[raw_ops.Shape(input=x)[:-3], raw_ops.Shape(input=y)[1:]], axis=0)
    result = raw_ops.Reshape(tensor=y, shape=shape)
    return result if x.ndim is None else with_shape(result, [*x.shape[:-3], *y.shape[1:]])


def _similarities(
    a: Tensor, b: Tensor, limit: Tensor, size: Like, sigma: Like, k1: Like, k2: Like
) -> tuple[Tensor, Tensor]:
    """Return how alike the brightness is in each window of each channel, and how alike the contrast and structure."""
    if isinstance(size, int) and any((a.shape[axis] or size) < size for axis in (-3, -2)):
        raise errors.InvalidArgumentError(f"images of shape {a.shape} are smaller than the filter_size, {size}")
    count, sigma = (cast(convert_to_tensor(value), float32) for value in (size, sigma))
    offsets = (raw_ops.Range(start=0.0, limit=count, delta=1.0) - (count - 1) / 2) / sigma
    weights = raw_ops.Softmax(logits=-offsets * offsets / 2)[:, None, None]

    def blurred(x: Tensor) -> Tensor:
        return _as_batch(x, lambda batch: _filtered(_filtered(batch, weights[:, None]), weights[None]))

    mean_a, mean_b = blurred(a), blurred(b)
    product, squares = 2 * mean_a * mean_b, mean_a * mean_a + mean_b * mean_b
    c1, c2 = (k1 * limit) ** 2, (k2 * limit) ** 2
    return (product + c1) / (squares + c1), (2 * blurred(a * b) - product + c2) / (
        blurred(a * a + b * b) - squares + c2
    )


@public("image")
def ssim(
    img1: Like,
    img2: Like,
    max_val: Like,
    filter_size: Like = 11,
    filter_sigma: Like = 1.5,
    k1: Like = 0.01,
    k2: Like = 0.03,
    return_index_map: bool = False,
) -> Tensor:
    """Return the structural similarity (Wang et al., 2004) of each pair of images, which is 1 for equal ones.

    `max_val` is the pixels' range. With `return_index_map`, return it for each place of the Gaussian window.
    """
    brightness, structure = _similarities(*_comparable(img1, img2, max_val), filter_size, filter_sigma, k1, k2)
    return raw_ops.Mean(input=brightness * structure, axis=-1 if return_index_map else [-3, -2, -1])


@public("image")
def ssim_multiscale(
    img1: Like,
    img2: Like,
    max_val: Like,
    power_factors: Sequence[float] = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333),
    filter_size: Like = 11,
    filter_sigma: Like = 1.5,
    k1: Like = 0.01,
    k2: Like = 0.03,
) -> Tensor:
    """Return the product of the similarities at ever halved sizes, each to its power (Wang et al., 2003)."""
    a, b, limit = _comparable(img1, img2, max_val)
    halve = partial(raw_ops.AvgPool, ksize=[1, 2, 2, 1], strides=[1, 2, 2, 1], padding="SAME")
    result = convert_to_tensor(1.0)
    for scale, power in enumerate(power_factors):
        if scale:
            a, b = (_as_batch(x, lambda batch: halve(value=batch)) for x in (a, b))
        brightness, structure = _similarities(a, b, limit, filter_size, filter_sigma, k1, k2)
        local = brightness * structure if scale == len(power_factors) - 1 else structure
        result *= raw_ops.Relu(features=raw_ops.Mean(input=local, axis=[-3, -2])) ** float(power)
    return raw_ops.Mean(input=result, axis=-1)
