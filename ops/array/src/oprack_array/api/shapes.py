"""Asking for shapes, and changing them."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

import numpy as np

from oprack import IndexedSlices, Tensor, TensorShape, convert_to_tensor, int32, raw_ops
from oprack.pack import export
from oprack.pack.api import (
    DTypeLike,
    Like,
    Name,
    all_axes,
    known,
    public,
    with_shape,
)
from oprack.pack.runtime import SymbolicTensor

export("newaxis")(None)


@public()
def shape(input: Like, out_type: DTypeLike = None, name: Name = None) -> Tensor:
    """Return the sizes as a vector, by default of int32. Unlike `input.shape`, it has those that a trace lacks."""
    return raw_ops.Shape(input=input, out_type=int32 if out_type is None else out_type)


@public()
def size(input: Like, out_type: DTypeLike = None, name: Name = None) -> Tensor:
    """Return the number of elements, by default as an int32."""
    return raw_ops.Size(input=input, out_type=int32 if out_type is None else out_type)


@public()
def ensure_shape(x: Like, shape: Any, name: Name = None) -> Tensor:
    """Return `x`, which is checked when it runs to have this shape. None stands for any size."""
    shape = TensorShape(shape)
    if isinstance(x, SymbolicTensor) and not x.shape.is_compatible_with(shape):
        raise ValueError(f"ensure_shape: a tensor of shape {x.shape} cannot have the shape {shape}")
    return with_shape(raw_ops.EnsureShape(input=x, shape=shape), shape)


@public()
def reshape(tensor: Like, shape: Like, name: Name = None) -> Tensor:
    """Return the same elements in another shape, in which one size may be -1 for what is left."""
    result = raw_ops.Reshape(tensor=tensor, shape=shape)
    if type(result) is Tensor or not isinstance(shape, list | tuple):
        return result
    return with_shape(result, [None if size == -1 else size for size in map(known, shape)])


@public()
def squeeze(input: Like, axis: Any = None, name: Name = None) -> Tensor:
    """Remove axes of size 1: those given, or by default all."""
    return raw_ops.Squeeze(input=input, axis=[] if axis is None else np.ravel(known(axis)).tolist())


@public()
def transpose(a: Like, perm: Like = None, conjugate: bool = False, name: Name = "transpose") -> Tensor:
    """Reorder the axes, so that axis i is the former `perm[i]`. By default they are reversed."""
    a = convert_to_tensor(a)
    op = raw_ops.ConjugateTranspose if conjugate and a.dtype.is_complex else raw_ops.Transpose
    if perm is None:
        return op(x=a, perm=all_axes(a)[::-1])
    result = op(x=a, perm=perm)
    if result.ndim is None and (count := convert_to_tensor(perm).shape.num_elements()) is not None:
        return with_shape(result, [None] * count)
    return result


@public()
def rank(input: Like, name: Name = None) -> Tensor:
    """Return the number of axes, as a tensor."""
    return raw_ops.Rank(input=input)


@public()
def shape_n(input: Sequence[Like], out_type: DTypeLike = int32, name: Name = None) -> list[Tensor]:
    """Return the `shape` of each tensor in a list."""
    return raw_ops.ShapeN(input=input, out_type=out_type)


@public()
def expand_dims(input: Like, axis: Like, name: Name = None) -> Tensor:
    """Insert an axis of size 1."""
    return raw_ops.ExpandDims(input=input, axis=axis)


@public()
def broadcast_to(input: Like, shape: Like, name: Name = None) -> Tensor:
    """Repeat along new leading axes and those of size 1, to reach a shape."""
    return raw_ops.BroadcastTo(input=input, shape=shape)


@public()
def broadcast_dynamic_shape(shape_x: Like, shape_y: Like) -> Tensor:
    """Return the shape that two shapes broadcast to. All three are vectors."""
    return with_shape(raw_ops.BroadcastArgs(s0=shape_x, s1=shape_y), [None])


@public()
def broadcast_static_shape(shape_x: TensorShape, shape_y: TensorShape) -> TensorShape:
    """Return what is known of the shape that two shapes broadcast to, or raise `ValueError` if they cannot."""
    x, y = TensorShape(shape_x), TensorShape(shape_y)
    if x.rank is None or y.rank is None:
        return TensorShape(None)
    result = []
    for pair in zip_longest(x[::-1], y[::-1], fillvalue=1):
        fixed = set(pair) - {1, None}
        if len(fixed) > 1:
            raise ValueError(f"the shapes {x} and {y} cannot be broadcast together")
        result.append(fixed.pop() if fixed else None if None in pair else 1)
    return TensorShape(result[::-1])


@public()
def identity(input: Like, name: Name = None) -> Any:
    """Return a new tensor with the same value. For a variable, that is its present value."""
    if isinstance(input, IndexedSlices):
        return IndexedSlices(identity(input.values), input.indices, input.dense_shape)
    return raw_ops.Identity(input=input)


@public()
def identity_n(input: Sequence[Like], name: Name = None) -> list[Tensor]:
    """Return the `identity` of each tensor in a list."""
    return raw_ops.IdentityN(input=input)


@public()
def guarantee_const(input: Like, name: Name = None) -> Tensor:
    """Return the input. In a saved graph, it promises that the value never changes."""
    return raw_ops.GuaranteeConst(input=input)


@public()
def bitcast(input: Like, type: DTypeLike, name: Name = None) -> Tensor:
    """Read the same bytes as another type. If the sizes differ, a last axis is added or used up."""
    return raw_ops.Bitcast(input=input, type=type)
