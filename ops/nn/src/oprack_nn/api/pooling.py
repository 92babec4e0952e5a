"""Pooling, and greyscale morphology.

`ksize` and `strides` are one number, one for each spatial axis, or one for every axis.
"""

from collections.abc import Callable

import numpy as np

from oprack import Tensor, convert_to_tensor, int64, raw_ops
from oprack.pack import provided
from oprack.pack.api import DTypeLike, Like, Name, common, public, with_shape
from oprack_nn.api._layouts import Layout, spatial_rank
from oprack_nn.api.blocks import with_space_to_batch


def _max(input: Like, ksize: Like, strides: Like, padding: Like, layout: Layout) -> Tensor:
    op = raw_ops.MaxPool3D if layout.rank == 3 else raw_ops.MaxPool
    return layout.lower(op(input=layout.lift(input), **layout.attrs(padding, ksize=ksize, strides=strides)))


def _avg(input: Like, ksize: Like, strides: Like, padding: str, layout: Layout) -> Tensor:
    x, attrs = layout.lift(input), layout.attrs(padding, ksize=ksize, strides=strides)
    return layout.lower(raw_ops.AvgPool3D(input=x, **attrs) if layout.rank == 3 else raw_ops.AvgPool(value=x, **attrs))


@public("nn")
def max_pool(
    input: Like, ksize: Like, strides: Like, padding: Like, data_format: str | None = None, name: Name = None
) -> Tensor:
    """Take the largest value in each window of one, two or three spatial axes."""
    x = convert_to_tensor(input)
    return _max(x, ksize, strides, padding, Layout.of(spatial_rank(data_format, x), data_format))


@public("nn")
def max_pool1d(
    input: Like, ksize: Like, strides: Like, padding: Like, data_format: str = "NWC", name: Name = None
) -> Tensor:
    """Take the largest value in each window of a sequence."""
    return _max(input, ksize, strides, padding, Layout.of(1, data_format))


@public("nn")
def max_pool2d(
    input: Like, ksize: Like, strides: Like, padding: Like, data_format: str = "NHWC", name: Name = None
) -> Tensor:
    """Take the largest value in each window of an image."""
    return _max(input, ksize, strides, padding, Layout.of(2, data_format))


@public("nn")
def max_pool3d(
    input: Like, ksize: Like, strides: Like, padding: Like, data_format: str = "NDHWC", name: Name = None
) -> Tensor:
    """Take the largest value in each window of a volume."""
    return _max(input, ksize, strides, padding, Layout.of(3, data_format))


@public("nn")
def avg_pool(
    input: Like, ksize: Like, strides: Like, padding: str, data_format: str | None = None, name: Name = None
) -> Tensor:
    """Take the mean of each window of one, two or three spatial axes, not counting padding."""
    x = convert_to_tensor(input)
    return _avg(x, ksize, strides, padding, Layout.of(spatial_rank(data_format, x), data_format))


@public("nn")
def avg_pool1d(
    input: Like, ksize: Like, strides: Like, padding: str, data_format: str = "NWC", name: Name = None
) -> Tensor:
    """Take the mean of each window of a sequence, not counting padding."""
    return _avg(input, ksize, strides, padding, Layout.of(1, data_format))


@public("nn")
def avg_pool2d(
    input: Like, ksize: Like, strides: Like, padding: str, data_format: str = "NHWC", name: Name = None
) -> Tensor:
    """Take the mean of each window of an image, not counting padding."""
    return _avg(input, ksize, strides, padding, Layout.of(2, data_format))


@public("nn")
def avg_pool3d(
    input: Like, ksize: Like, strides: Like, padding: str, data_format: str = "NDHWC", name: Name = None
) -> Tensor:
    """Take the mean of each window of a volume, not counting padding."""
    return _avg(input, ksize, strides, padding, Layout.of(3, data_format))


@public("nn")
def pool(
    input: Like,
    window_shape: Like,
    pooling_type: str,
    strides: Like = None,
    padding: str = "VALID",
    data_format: str | None = None,
    dilations: Like = None,
    name: Name = None,
) -> Tensor:
    """Take the "MAX" or the "AVG" of each window, whose elements are `dilations` apart."""
    if pooling_type not in ("MAX", "AVG"):
        raise ValueError(f"pooling_type must be 'MAX' or 'AVG', not {pooling_type!r}")
    reduce, layout = _max if pooling_type == "MAX" else _avg, Layout.of(len(window_shape), data_format)
    if dilations is None or np.max(dilations) == 1:
        return reduce(input, window_shape, strides, padding, layout)
    if padding != "VALID" or (strides is not None and np.max(strides) > 1):
        raise ValueError("pool with dilations above 1 needs 'VALID' padding and strides of 1")
    return with_space_to_batch(
        input,
        dilations,
        padding,
        lambda x, _, valid: reduce(x, window_shape, 1, valid, layout),
        data_format=data_format,
    )


@public("nn")
def max_pool_with_argmax(
    input: Like,
    ksize: Like,
    strides: Like,
    padding: str,
    data_format: str = "NHWC",
    output_dtype: DTypeLike = int64,
    include_batch_in_index: bool = False,
    name: Name = None,
) -> tuple[Tensor, Tensor]:
    """Return the largest value in each window, and its flat position in its image or in the batch."""
    attrs = _channels_last(data_format).attrs(padding, ksize=ksize, strides=strides)
    del attrs["data_format"]
    return raw_ops.MaxPoolWithArgmax(
        input=input, Targmax=output_dtype, include_batch_in_index=include_batch_in_index, **attrs
    )


def _channels_last(data_format: str) -> Layout:
    if data_format != "NHWC":
        raise ValueError(f"data_format must be 'NHWC', not {data_format!r}")
    return Layout.of(2, data_format)


def _fractional(
    op: Callable[..., tuple[Tensor, Tensor, Tensor]],
    value: Like,
    pooling_ratio: Like,
    pseudo_random: bool,
    overlapping: bool,
    seed: int | None,
) -> tuple[Tensor, Tensor, Tensor]:
    ratios = Layout.of(2, None).for_every_axis("pooling_ratio", pooling_ratio)
    if min(ratios) < 1 or ratios[0] != 1 or ratios[3] != 1:
        raise ValueError(f"pooling_ratio must be at least 1, and 1 for the batch and the channels, not {ratios}")
    seeds = {"deterministic": True, **provided("random", "seeds")(seed)} if seed else {}
    images = convert_to_tensor(value)
    result = op(value=images, pooling_ratio=ratios, pseudo_random=pseudo_random, overlapping=overlapping, **seeds)
    # The op's check divides the sides as floats, so it proves nothing while they are unknown.
    for output, shape in zip(result, ([images.shape[0], None, None, images.shape[-1]], [None], [None])):
        with_shape(output, shape)
    return result


@public("nn")
def fractional_max_pool(
    value: Like,
    pooling_ratio: Like,
    pseudo_random: bool = False,
    overlapping: bool = False,
    seed: int = 0,
    name: Name = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Shrink images by a ratio that need not be whole, taking the largest value of cells of random sizes.

    Also return the edges of the rows and of the columns. With a seed, they are the same on every call.
    """
    return _fractional(raw_ops.FractionalMaxPool, value, pooling_ratio, pseudo_random, overlapping, seed)


@public("nn")
def fractional_avg_pool(
    value: Like,
    pooling_ratio: Like,
    pseudo_random: bool = False,
    overlapping: bool = False,
    seed: int = 0,
    name: Name = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Shrink images by a ratio that need not be whole, taking the mean of cells of random sizes.

    Also return the edges of the rows and of the columns. With a seed, they are the same on every call.
    """
    return _fractional(raw_ops.FractionalAvgPool, value, pooling_ratio, pseudo_random, overlapping, seed)


@public("nn")
def dilation2d(
    input: Like, filters: Like, strides: Like, padding: str, data_format: str, dilations: Like, name: Name = None
) -> Tensor:
    """Take the largest sum of pixel and filter in each window. The filters' shape is [height, width, channels]."""
    attrs = _channels_last(data_format).attrs(padding, strides=strides, rates=dilations)
    del attrs["data_format"]
    return raw_ops.Dilation2D(input=input, filter=filters, **attrs)


@public("nn")
def erosion2d(
    value: Like, filters: Like, strides: Like, padding: str, data_format: str, dilations: Like, name: Name = None
) -> Tensor:
    """Take the smallest difference of pixel and mirrored filter in each window: the dual of `dilation2d`."""
    x, w = common(value, filters)
    return -dilation2d(-x, raw_ops.ReverseV2(tensor=w, axis=[0, 1]), strides, padding, data_format, dilations)
