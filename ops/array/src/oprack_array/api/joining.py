"""Joining, cutting, extending and reordering tensors along their axes."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from oprack import Tensor, convert_to_tensor, int32, raw_ops
from oprack.pack.api import (
    Like,
    Name,
    cast,
    common,
    flat,
    known,
    public,
    size_along,
    with_shape,
)


def _agreeing(values: Sequence[Like]) -> Sequence[Like]:
    """Give several arrays the type of the first, if they fit it. The op settles every other mix."""
    return common(*values) if sum(isinstance(value, np.ndarray | np.generic) for value in values) > 1 else values


@public()
def concat(values: Any, axis: Like, name: Name = "concat") -> Tensor:
    """Join tensors along an axis that they have."""
    values = _agreeing(values) if isinstance(values, list | tuple) else [values]
    return raw_ops.Identity(input=values[0]) if len(values) == 1 else raw_ops.ConcatV2(values=values, axis=axis)


@public()
def stack(values: Any, axis: int = 0, name: Name = "stack") -> Tensor:
    """Join tensors of one shape along a new axis."""
    if axis == 0 and not (isinstance(values, list | tuple) and values):
        return convert_to_tensor(values)
    return raw_ops.Pack(values=_agreeing(values), axis=axis)


@public()
def unstack(value: Like, num: int | None = None, axis: int = 0, name: Name = "unstack") -> list[Tensor]:
    """Return the slices along an axis, without it. `num` gives their number if the shape does not."""
    value = convert_to_tensor(value)
    if value.ndim is not None and not -value.ndim <= axis < value.ndim:
        raise ValueError(f"unstack: axis {axis} is not in a tensor of shape {value.shape}")
    num = value.shape[axis] if num is None else num
    if num is None:
        raise ValueError(f"unstack needs `num`, since the shape {value.shape} does not give it")
    return raw_ops.Unpack(value=value, num=num, axis=axis)


@public()
def split(
    value: Like, num_or_size_splits: Like, axis: Like = 0, num: int | None = None, name: Name = "split"
) -> list[Tensor]:
    """Cut along an axis, into a number of equal parts or into parts of given sizes, of which one may be -1."""
    if isinstance(num_or_size_splits, Integral):
        return raw_ops.Split(axis=axis, value=value, num_split=int(num_or_size_splits))
    parts = convert_to_tensor(num_or_size_splits)
    num = parts.shape[0] if num is None and parts.ndim else num
    if num is None:
        raise ValueError(f"split needs an int, or sizes whose number is known, not a tensor of shape {parts.shape}")
    return raw_ops.SplitV(value=value, size_splits=parts, axis=axis, num_split=num)


@public()
def pad(tensor: Like, paddings: Like, mode: str = "CONSTANT", constant_values: Like = 0, name: Name = None) -> Tensor:
    """Extend each axis by `[before, after]` elements: "CONSTANT" ones, or a mirror image.

    "SYMMETRIC" repeats the edge, and "REFLECT" does not.
    """
    if mode.upper() in ("REFLECT", "SYMMETRIC"):
        return raw_ops.MirrorPad(input=tensor, paddings=paddings, mode=mode.upper())
    if mode.upper() != "CONSTANT":
        raise ValueError(f"pad: mode must be 'CONSTANT', 'REFLECT' or 'SYMMETRIC', not {mode!r}")
    if constant_values is None or (type(constant_values) in (int, float) and constant_values == 0):
        return raw_ops.Pad(input=tensor, paddings=paddings)
    return raw_ops.PadV2(input=convert_to_tensor(tensor), paddings=paddings, constant_values=constant_values)


@public()
def repeat(input: Like, repeats: Like, axis: int | None = None, name: Name = None) -> Tensor:
    """Repeat each slice along an axis, all alike or each by its own count. With no axis, flatten first."""
    if np.min(known(repeats) or 0) < 0:
        raise ValueError(f"repeat: repeats cannot be negative, as in {known(repeats)}")
    input = convert_to_tensor(input)
    if axis is None or input.ndim == 0:
        input, axis = flat(input), 0
    elif input.ndim is not None and not -input.ndim <= axis < input.ndim:
        raise ValueError(f"repeat: axis {axis} is not in a tensor of shape {input.shape}")
    counts = raw_ops.BroadcastTo(input=cast(convert_to_tensor(repeats), int32), shape=[size_along(input, axis)])
    places = raw_ops.Range(start=0, limit=raw_ops.Sum(input=counts, axis=0), delta=1)
    sources = raw_ops.UpperBound(sorted_inputs=raw_ops.Cumsum(x=counts, axis=0)[None], values=places[None])[0]
    if (each := known(repeats)) is not None and (np.size(each) != 1 or input.shape[axis] is not None):
        with_shape(sources, [int(np.sum(each) * (input.shape[axis] if np.size(each) == 1 else 1))])
    return raw_ops.GatherV2(params=input, indices=sources, axis=axis)


@public()
def parallel_stack(values: Sequence[Like], name: Name = "parallel_stack") -> Tensor:
    """Join tensors of one shape along a new first axis, exactly as `stack` does."""
    return raw_ops.Pack(values=_agreeing(values))


@public()
def tile(input: Like, multiples: Like, name: Name = None) -> Tensor:
    """Repeat the whole tensor, `multiples[i]` times along axis i."""
    return raw_ops.Tile(input=input, multiples=multiples)


@public()
def reverse(tensor: Like, axis: Like, name: Name = None) -> Tensor:
    """Reverse along each axis in a list."""
    return raw_ops.ReverseV2(tensor=tensor, axis=axis)


@public()
def roll(input: Like, shift: Like, axis: Like, name: Name = None) -> Tensor:
    """Move the elements along axes, so that those that leave at one end come back at the other."""
    return raw_ops.Roll(input=input, shift=shift, axis=axis)


@public()
def reverse_sequence(
    input: Like, seq_lengths: Like, seq_axis: int | None = None, batch_axis: int | None = None, name: Name = None
) -> Tensor:
    """Reverse the first `seq_lengths[i]` elements along `seq_axis`, for each item i along `batch_axis`."""
    if seq_axis is None:
        raise ValueError("reverse_sequence needs seq_axis")
    return raw_ops.ReverseSequence(input=input, seq_lengths=seq_lengths, seq_dim=seq_axis, batch_dim=batch_axis or 0)
