"""Greyscale dilation: a depthwise convolution with max in place of the sum, and + in place of the product."""

from __future__ import annotations

from typing import Any

import numpy as np

from oprack import DType, Tensor, errors, raw_ops
from oprack.pack import REALS, Array, Checked, Ints, Spec, define, require, require_rank, together
from oprack.pack.runtime import Call
from oprack_nn import _window_reductions
from oprack_nn._windows import Region, Slides, output_shape_of, per_axis, require_shape, slide, taps

ATTRS = "strides: list[int], rates: list[int], padding: 'SAME' | 'VALID'"
BACKPROP = f"input: T, filter: T, out_backprop: T; {ATTRS}"

dilation = define(
    f"Dilation2D(input: T, filter: T; {ATTRS}) -> output: T",
    "Takes the largest sum of pixel and filter in each window, channel by channel.",
    T=REALS,
)
for_input = define(
    f"Dilation2DBackpropInput({BACKPROP}) -> in_backprop: T", "Gives the gradient of Dilation2D's input.", T=REALS
)
for_filter = define(
    f"Dilation2DBackpropFilter({BACKPROP}) -> filter_backprop: T", "Gives the gradient of Dilation2D's filter.", T=REALS
)


def slides_of(input: Spec, filter: Spec, strides: Ints, rates: Ints, padding: str) -> Slides:
    require_rank("input", input, 4)
    require_rank("filter", filter, 3)
    *window, depth = filter.shape
    require(input.shape[3] == depth, f"input has {input.shape[3]} channels, but filter has {depth}")
    require(all(window), f"filter's window cannot be empty, but its shape is {list(filter.shape)}")
    for name, values in ("strides", strides), ("rates", rates):
        if per_axis(name, values, 4)[::3] != (1, 1):
            raise errors.UnimplementedError(f"{name} must be 1 for the batch and the channels, but is {list(values)}")
    return tuple(map(slide, input.shape, (1, *window, 1), strides, rates, [padding] * 4))


@dilation.check
def check_dilation(input: Spec, filter: Spec, strides: Ints, rates: Ints, padding: str) -> Checked:
    slides = slides_of(input, filter, strides, rates, padding)
    return Checked(output_shape_of(slides), slides=slides)


@together(for_input, for_filter).check
def check_backprop(
    input: Spec, filter: Spec, out_backprop: Spec, strides: Ints, rates: Ints, padding: str, call: Call
) -> Checked:
    slides = slides_of(input, filter, strides, rates, padding)
    require_shape("out_backprop", out_backprop.shape, output_shape_of(slides))
    return Checked(input.shape if call.op is for_input else filter.shape, slides=slides)


def largest_sums(input: Array, filter: Array, slides: Slides) -> Array:
    largest = np.full(output_shape_of(slides), _window_reductions.bottom(input), input.dtype)
    for tap, source, target in taps(slides) if largest.size else ():
        np.maximum(largest[target], input[source] + filter[tap[1:3]], out=largest[target])
    return largest


def winning_taps(input: Array, filter: Array, slides: Slides) -> tuple[Array, Array]:
    def sums(tap: tuple[int, ...], source: Region) -> Any:
        return input[source] + filter[tap[1:3]]

    return _window_reductions.first_tap(largest_sums(input, filter, slides), slides, sums)


@dilation.kernel
def dilation_kernel(input: Array, filter: Array, slides: Slides, output_dtype: DType) -> Array:
    largest = largest_sums(input, filter, slides)
    if largest.size:  # A window's taps may all miss the image. It then gets the lowest finite value.
        is_reached = np.zeros(largest.shape[1:3], bool)
        for _, _, target in taps(slides[1:3]):
            is_reached[target] = True
        largest[:, ~is_reached] = output_dtype.min
    return largest


@for_input.kernel
def input_kernel(input: Array, filter: Array, out_backprop: Array, slides: Slides) -> Array:
    return _window_reductions.scatter(
        out_backprop, _window_reductions.positions(*winning_taps(input, filter, slides), slides), input.shape
    )


@for_filter.kernel
def filter_kernel(input: Array, filter: Array, out_backprop: Array, slides: Slides) -> Array:
    winner, table = winning_taps(input, filter, slides)
    _, width, depth = filter.shape
    at = ((table[:, 1] * width + table[:, 2]) * depth)[winner] + np.arange(depth)
    return _window_reductions.scatter(out_backprop, np.where(winner, at, -1), filter.shape)


@dilation.gradient("input", "filter")
def dilation_gradient(
    grad: Tensor, input: Tensor, filter: Tensor, strides: Ints, rates: Ints, padding: str, needed: tuple[bool, bool]
) -> tuple[Any, ...]:
    ops = raw_ops.Dilation2DBackpropInput, raw_ops.Dilation2DBackpropFilter
    return tuple(
        op(input=input, filter=filter, out_backprop=grad, strides=strides, rates=rates, padding=padding)
        if want
        else None
        for op, want in zip(ops, needed)
    )
