"""Ops that move blocks of an image between its spatial axes and its batch or its depth."""

import math

import numpy as np

from oprack import Tensor, raw_ops
from oprack.pack import INDICES, VALUES, Array, Checked, Ints, Spec, define, require, require_rank, together
from oprack_array._common import margins, zeros

TO_BATCH = "Pads the spatial axes, and makes an item of the batch from each position within a block."
space_to_batch = define(
    "SpaceToBatch(input: T, paddings: static Tpaddings; block_size: int >= 2) -> output: T",
    TO_BATCH,
    T=VALUES,
    Tpaddings=INDICES,
)
space_to_batch_nd = define(
    "SpaceToBatchND(input: T, block_shape: static Tblock_shape, paddings: static Tpaddings) -> output: T",
    TO_BATCH,
    T=VALUES,
    Tblock_shape=INDICES,
    Tpaddings=INDICES,
)
TO_SPACE = "Interleaves items of the batch into blocks along the spatial axes, and crops those."
batch_to_space = define(
    "BatchToSpace(input: T, crops: static Tidx; block_size: int >= 2) -> output: T", TO_SPACE, T=VALUES, Tidx=INDICES
)
batch_to_space_nd = define(
    "BatchToSpaceND(input: T, block_shape: static Tblock_shape, crops: static Tcrops) -> output: T",
    TO_SPACE,
    T=VALUES,
    Tblock_shape=INDICES,
    Tcrops=INDICES,
)


def block_of(input: Spec, block_shape: Array | None, block_size: int) -> Ints:
    if block_shape is None:
        require_rank("input", input, 4)
        return block_size, block_size
    require_rank("block_shape", block_shape, 1)
    require_rank("input", input, at_least=1 + block_shape.size)
    require((block_shape > 0).all(), f"block_shape must be positive, not {block_shape.tolist()}")
    return tuple(block_shape.tolist())


def by_position(space: Array, block: Ints) -> Array:
    """Return a view of [batch, *spatial, ...] as [*position in the block, batch, *blocks, ...]."""
    count = len(block)
    cut = [n for size, step in zip(space.shape[1:], block) for n in (size // step, step)]
    split = space.reshape(len(space), *cut, *space.shape[1 + count :])
    return np.moveaxis(split, range(2, 2 * count + 1, 2), range(count))


def interior(shape: Ints, pairs: Array) -> tuple[slice, ...]:
    return slice(None), *[slice(before, size - after) for size, (before, after) in zip(shape[1:], pairs.tolist())]


@together(space_to_batch, space_to_batch_nd).check
def check_space_to_batch(
    input: Spec, paddings: Array, block_shape: Array | None = None, block_size: int = 0
) -> Checked:
    block = block_of(input, block_shape, block_size)
    sizes = [size + sum(pair) for size, pair in zip(input.shape[1:], margins("paddings", paddings, len(block)))]
    counts, rests = [n // step for n, step in zip(sizes, block)], [n % step for n, step in zip(sizes, block)]
    require(not any(rests), f"the block {list(block)} does not divide the padded sizes {sizes}")
    batch, inner = input.shape[0], input.shape[1 + len(block) :]
    return Checked((batch * math.prod(block), *counts, *inner), block=block, whole=(batch, *sizes, *inner))


@together(space_to_batch, space_to_batch_nd).kernel(widen=False)
def space_to_batch_kernel(input: Array, paddings: Array, block: Ints, whole: Ints, output_shape: Ints) -> Array:
    if not input.size:
        return zeros(output_shape, input.dtype)
    space = input
    if paddings.any():
        space = zeros(whole, input.dtype)
        space[interior(whole, paddings)] = input
    return by_position(space, block).reshape(output_shape)


@together(space_to_batch, space_to_batch_nd).gradient("input")
def space_to_batch_gradient(grad: Tensor, block: Ints, paddings: Tensor) -> Tensor:
    return raw_ops.BatchToSpaceND(input=grad, block_shape=block, crops=paddings)


@together(batch_to_space, batch_to_space_nd).check
def check_batch_to_space(input: Spec, crops: Array, block_shape: Array | None = None, block_size: int = 0) -> Checked:
    block = block_of(input, block_shape, block_size)
    batch, rest = divmod(input.shape[0], math.prod(block))
    require(not rest, f"the size of the block {list(block)} does not divide the batch of {input.shape[0]}")
    sizes, inner = [size * step for size, step in zip(input.shape[1:], block)], input.shape[1 + len(block) :]
    cropped = [size - sum(pair) for size, pair in zip(sizes, margins("crops", crops, len(block)))]
    require(all(size >= 0 for size in cropped), f"crops is {crops.tolist()}, which is more than the sizes {sizes}")
    return Checked((batch, *cropped, *inner), block=block, whole=(batch, *sizes, *inner))


@together(batch_to_space, batch_to_space_nd).kernel(widen=False)
def batch_to_space_kernel(input: Array, crops: Array, block: Ints, whole: Ints, output_shape: Ints) -> Array:
    if not input.size:
        return input.reshape(output_shape)
    space = np.empty(whole, input.dtype)
    target = by_position(space, block)
    target[...] = input.reshape(target.shape)
    return space[interior(whole, crops)]


@together(batch_to_space, batch_to_space_nd).gradient("input")
def batch_to_space_gradient(grad: Tensor, block: Ints, crops: Tensor) -> Tensor:
    return raw_ops.SpaceToBatchND(input=grad, block_shape=block, paddings=crops)


DEPTH = "(input: T; block_size: int >= 2, data_format: 'NHWC' | 'NCHW' | 'NCHW_VECT_C' = 'NHWC') -> output: T"
space_to_depth = define(f"SpaceToDepth{DEPTH}", "Turns each square block of pixels into one deeper pixel.")
depth_to_space = define(f"DepthToSpace{DEPTH}", "Spreads the depth of each pixel over a square block of pixels.")


def image_sizes(input: Spec, data_format: str) -> Ints:
    """Return the batch, height, width and depth."""
    require_rank("input", input, 5 if data_format == "NCHW_VECT_C" else 4)
    if data_format == "NHWC":
        return input.shape
    batch, depth, height, width, *lanes = input.shape
    require(lanes in ([], [4]), f"in NCHW_VECT_C the last axis of input must have size 4: {list(input.shape)}")
    return batch, height, width, depth * math.prod(lanes)


def image_shape(batch: int, height: int, width: int, depth: int, data_format: str) -> Ints:
    if data_format == "NCHW_VECT_C":
        require(depth % 4 == 0, f"in NCHW_VECT_C the output's depth must be a multiple of 4, not {depth}")
        return batch, depth // 4, height, width, 4
    return (batch, height, width, depth) if data_format == "NHWC" else (batch, depth, height, width)


@space_to_depth.check
def check_space_to_depth(input: Spec, block_size: int, data_format: str) -> Checked:
    batch, height, width, depth = image_sizes(input, data_format)
    fits = height % block_size == width % block_size == 0
    require(fits, f"block_size is {block_size}, which must divide the height {height} and the width {width}")
    rows, columns = height // block_size, width // block_size
    shape = image_shape(batch, rows, columns, depth * block_size**2, data_format)
    return Checked(shape, split=(batch, rows, block_size, columns, block_size, depth))


@depth_to_space.check
def check_depth_to_space(input: Spec, block_size: int, data_format: str) -> Checked:
    batch, height, width, deep = image_sizes(input, data_format)
    depth, rest = divmod(deep, block_size**2)
    require(not rest, f"block_size is {block_size}, whose square must divide the depth {deep}")
    shape = image_shape(batch, height * block_size, width * block_size, depth, data_format)
    return Checked(shape, split=(batch, height, width, block_size, block_size, depth))


@together(space_to_depth, depth_to_space).kernel(widen=False)
def depth_kernel(input: Array, split: Ints, data_format: str, output_shape: Ints) -> Array:
    """With the channels last, both ops swap the same two axes of a finer shape."""
    if not input.size:
        return input.reshape(output_shape)
    if data_format == "NHWC":
        return input.reshape(split).swapaxes(2, 3).reshape(output_shape)
    batch, depth, height, width, *lanes = output_shape
    moved = np.moveaxis(input, 1, 3).reshape(split).swapaxes(2, 3)
    return np.moveaxis(moved.reshape(batch, height, width, depth, *lanes), 3, 1)


@space_to_depth.gradient("input")
def space_to_depth_gradient(grad: Tensor, block_size: int, data_format: str) -> Tensor:
    return raw_ops.DepthToSpace(input=grad, block_size=block_size, data_format=data_format)


@depth_to_space.gradient("input")
def depth_to_space_gradient(grad: Tensor, block_size: int, data_format: str) -> Tensor:
    return raw_ops.SpaceToDepth(input=grad, block_size=block_size, data_format=data_format)
