"""Convolutions that first resize or mirror-pad their images, as TensorFlow 1's graph optimizer wrote them."""

from __future__ import annotations

import numpy as np

from oprack import DType, bfloat16, raw_ops
from oprack.pack import FLOATS, Array, Ints, Spec, define, require, require_allocatable, require_rank, window_extent
from oprack_nn._windows import require_shape

ATTRS = "mode: 'REFLECT' | 'SYMMETRIC', strides: list[int], padding: 'SAME' | 'VALID'"

padded = define(
    f"FusedPadConv2D(input: T, paddings: static int32, filter: T; {ATTRS}) -> output: T",
    "Is MirrorPad, then Conv2D.",
    T=FLOATS,
)
resized = define(
    "FusedResizeAndPadConv2D(input: T, size: static int32, paddings: static int32, filter: T;"
    f" {ATTRS}, resize_align_corners: bool = False) -> output: T",
    "Is ResizeBilinear, then MirrorPad, then Conv2D.",
    T=FLOATS - bfloat16,
)


def output_shape(shape: Ints, paddings: Array, filter: Spec, mode: str, strides: Ints, padding: str) -> Ints:
    require_rank("filter", filter, 4)
    require_shape("paddings", paddings.shape, (4, 2))
    require(len(strides) == 4 and strides[0] == strides[3] == 1, f"strides must be [1, y, x, 1], not {list(strides)}")
    require(not paddings[[0, 3]].any(), f"paddings must be 0 for the batch and the channels, not {paddings.tolist()}")
    require(filter.shape[2] == shape[3], f"filter takes {filter.shape[2]} channels, but input has {shape[3]}")
    require(filter.size > 0, f"filter cannot be empty, but has shape {list(filter.shape)}")
    sides = []
    for size, amounts, window, stride in zip(shape[1:3], paddings[1:3].tolist(), filter.shape, strides[1:3]):
        most = size - 1 if mode == "REFLECT" else size
        require(min(amounts) >= 0 and max(amounts) <= most, f"paddings must be in [0, {most}], not {amounts}")
        sides.append(window_extent(size + sum(amounts), window, stride, 1, padding)[0])
    return shape[0], *sides, filter.shape[3]


@padded.check
def check_padded(input: Spec, paddings: Array, filter: Spec, mode: str, strides: Ints, padding: str) -> Ints:
    require_rank("input", input, 4)
    return output_shape(input.shape, paddings, filter, mode, strides, padding)


@padded.kernel
def padded_kernel(input: Array, paddings: Array, filter: Array, mode: str, strides: Ints, padding: str) -> Array:
    images = raw_ops.MirrorPad(input=input, paddings=paddings, mode=mode)
    return np.asarray(raw_ops.Conv2D(input=images, filter=filter, strides=strides, padding=padding))


@resized.check
def check_resized(
    input: Spec, size: Array, paddings: Array, filter: Spec, mode: str, strides: Ints, padding: str
) -> Ints:
    require_rank("input", input, 4)
    require_shape("size", size.shape, (2,))
    require(size.min() > 0, f"size must be positive, not {size.tolist()}")
    require(input.size > 0, f"input cannot be empty, but has shape {list(input.shape)}")
    return output_shape((input.shape[0], *size.tolist(), input.shape[3]), paddings, filter, mode, strides, padding)


@resized.kernel
def resized_kernel(
    input: Array,
    size: Array,
    paddings: Array,
    filter: Array,
    mode: str,
    strides: Ints,
    padding: str,
    resize_align_corners: bool,
    T: DType,
) -> Array:
    require_allocatable((len(input), *size.tolist(), input.shape[3]), T)
    for axis, new in enumerate(size.tolist(), 1):  # ResizeBilinear would round float64 to float32.
        old = input.shape[axis]
        at = np.arange(new) * ((old - 1) / (new - 1) if resize_align_corners and new > 1 else old / new)
        below = at.astype(np.int64)
        low, high = input.take(below, axis), input.take(below + 1, axis, mode="clip")
        input = low + (high - low) * (at - below).astype(input.dtype).reshape(-1, *[1] * (3 - axis))
    return padded_kernel(input, paddings, filter, mode, strides, padding)
