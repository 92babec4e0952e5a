"""Moving blocks of space into other axes."""

from collections.abc import Sequence
from numbers import Integral

from oprack import Tensor, convert_to_tensor, int32, raw_ops
from oprack.pack import export
from oprack.pack.api import (
    Like,
    Name,
    public,
)


@export("space_to_batch_nd")
@public()
def space_to_batch(input: Like, block_shape: Like, paddings: Like, name: Name = None) -> Tensor:
    """Pad the axes after the first, and move each position within a block to its own part of the batch."""
    return raw_ops.SpaceToBatchND(input=input, block_shape=block_shape, paddings=paddings)


@public()
def batch_to_space(input: Like, block_shape: Like, crops: Like, name: Name = None) -> Tensor:
    """Undo `space_to_batch`, and crop the result. A single number is a square block."""
    if isinstance(block_shape, Integral):
        block_shape = [block_shape] * 2
    return raw_ops.BatchToSpaceND(input=input, block_shape=block_shape, crops=crops)


@public()
def required_space_to_batch_paddings(
    input_shape: Like, block_shape: Like, base_paddings: Like = None, name: Name = None
) -> tuple[Tensor, Tensor]:
    """Return `base_paddings`, grown at the end until blocks divide the sizes, and the crops that undo the growth."""
    shape, blocks = (convert_to_tensor(value, int32) for value in (input_shape, block_shape))
    shape.shape.with_rank(1).assert_is_compatible_with(blocks.shape)
    none = raw_ops.ZerosLike(x=blocks)
    base = (
        raw_ops.Pack(values=[none, none], axis=1) if base_paddings is None else convert_to_tensor(base_paddings, int32)
    )
    base.shape.assert_is_compatible_with([blocks.shape[0], 2])
    crops = raw_ops.Pack(values=[none, -(shape + base[:, 0] + base[:, 1]) % blocks], axis=1)
    return base + crops, crops


@public()
def extract_volume_patches(
    input: Like, ksizes: Sequence[int], strides: Sequence[int], padding: str, name: Name = None
) -> Tensor:
    """Put each window of a `[batch, planes, rows, columns, depth]` tensor into the last axis."""
    return raw_ops.ExtractVolumePatches(input=input, ksizes=ksizes, strides=strides, padding=padding)
