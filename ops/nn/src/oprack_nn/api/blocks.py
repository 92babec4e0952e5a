"""Moving blocks of pixels between the spatial axes, and the channels or the batch."""

from collections.abc import Callable, Sequence

import numpy as np

from oprack import Tensor, convert_to_tensor, raw_ops
from oprack.pack.api import Like, Name, known, public, size_along


@public("nn")
def depth_to_space(input: Like, block_size: int, data_format: str = "NHWC", name: Name = None) -> Tensor:
    """Spread each pixel's channels over a square of `block_size` pixels a side."""
    return raw_ops.DepthToSpace(input=input, block_size=block_size, data_format=data_format)


@public("nn")
def space_to_depth(input: Like, block_size: int, data_format: str = "NHWC", name: Name = None) -> Tensor:
    """Gather each square of `block_size` pixels a side into the channels of one pixel."""
    return raw_ops.SpaceToDepth(input=input, block_size=block_size, data_format=data_format)


@public("nn")
def space_to_batch(input: Like, block_shape: Like, paddings: Like, name: Name = None) -> Tensor:
    """Pad the axes after the first, cut them into blocks, and make a batch of each position within a block."""
    return raw_ops.SpaceToBatchND(input=input, block_shape=block_shape, paddings=paddings)


@public("nn")
def with_space_to_batch(
    input: Like,
    dilation_rate: Like,
    padding: Like,
    op: Callable[[Tensor, int, Like], Tensor],
    filter_shape: Like = None,
    spatial_dims: Sequence[int] | None = None,
    data_format: str | None = None,
) -> Tensor:
    """Dilate any sliding operation, `op(input, number of spatial axes, padding)`, by running it on interleaved grids.

    "SAME" padding needs `filter_shape`, which starts with the size of the window along each spatial axis.
    """
    x, rates = convert_to_tensor(input), known(dilation_rate)
    if np.ndim(rates) != 1 or min(rates) < 1:
        raise ValueError(f"dilation_rate must be a constant vector of positive integers, not {dilation_rate!r}")
    first = 2 if (data_format or "").startswith("NC") else 1
    axes = list(range(first, first + len(rates)) if spatial_dims is None else spatial_dims)
    if axes != sorted(set(axes)) or len(axes) != len(rates) or axes[0] < 1:
        raise ValueError(f"spatial_dims must be {len(rates)} rising axes after the batch, not {axes}")
    if max(rates) == 1:
        return op(x, len(rates), padding)
    blocks, pads, crops = [1] * axes[-1], [[0, 0]] * axes[-1], [[0, 0]] * axes[-1]
    for at, (axis, rate) in enumerate(zip(axes, rates)):
        if not isinstance(padding, str):
            before, after = padding[axis]
        elif padding == "SAME" and filter_shape is not None:
            total = (filter_shape[at] - 1) * rate
            before, after = total // 2, total - total // 2
        elif padding == "VALID":
            before, after = 0, 0
        else:
            raise ValueError(f"padding must be 'VALID', pairs, or 'SAME' with a filter_shape; not {padding!r}")
        spare = -(size_along(x, axis) + before + after) % rate
        blocks[axis - 1], pads[axis - 1], crops[axis - 1] = rate, [before, after + spare], [0, spare]
    result = op(space_to_batch(x, blocks, pads), len(rates), "VALID")
    return raw_ops.BatchToSpaceND(input=result, block_shape=blocks, crops=crops)
