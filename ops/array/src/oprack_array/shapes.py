"""Ops that report a tensor's shape, or give its elements another."""

import math

import numpy as np

from oprack import DType, Tensor, errors, raw_ops
from oprack.pack import (
    INDICES,
    NUMBERS,
    QUANTIZED,
    Array,
    Checked,
    Ints,
    Spec,
    Trait,
    define,
    normalize_axis,
    require,
    require_rank,
    together,
)

shape_ = define(
    "Shape(input: T; out_type: type = int32) -> output: out_type", "Returns the size of each axis.", out_type=INDICES
)
shape_n = define(
    "ShapeN(input: N * T; out_type: type = int32) -> output: N * out_type",
    "Returns the shape of each input.",
    out_type=INDICES,
)
size = define("Size(input: T; out_type: type = int32) -> output: out_type", "Counts the elements.", out_type=INDICES)
rank = define("Rank(input: T) -> output: int32", "Counts the axes.")
together(shape_, shape_n, size, rank).not_differentiable()
together(shape_, shape_n, size, rank).declare(Trait.SHAPE_ONLY)
shape_.on_sizes(lambda input: input.shape)
shape_n.on_sizes(lambda input: [item.shape for item in input])
size.on_sizes(lambda input: input.size)
rank.on_sizes(lambda input: input.rank)


@shape_.check
def check_shape(input: Spec) -> Ints:
    return (input.rank,)


@shape_n.check
def check_shape_n(input: list[Spec]) -> Checked:
    return Checked([check_shape(item) for item in input])


@shape_.kernel(widen=False)
def shape_kernel(input_shape: Ints, out_type: DType) -> Ints:
    if input_shape and max(input_shape) > out_type.max:
        raise errors.InvalidArgumentError(f"the shape {list(input_shape)} does not fit in {out_type}")
    return input_shape


@shape_n.kernel(widen=False)
def shape_n_kernel(input_shape: list[Ints], out_type: DType) -> list[Ints]:
    return [shape_kernel(shape, out_type) for shape in input_shape]


@size.check
def check_size(input: Spec, out_type: DType) -> Ints:
    require(input.size <= out_type.max, f"the size {input.size} does not fit in {out_type}")
    return ()


@size.kernel(widen=False)
def size_kernel(input_shape: Ints) -> int:
    return math.prod(input_shape)


@rank.check
def check_rank() -> Ints:
    return ()


@rank.kernel(widen=False)
def rank_kernel(input_shape: Ints) -> int:
    return len(input_shape)


reshape = define(
    "Reshape(tensor: T, shape: static Tshape) -> output: T",
    "Gives the elements a new shape, in which one size may be -1.",
    Tshape=INDICES,
    view=True,
)


@reshape.check
def check_reshape(tensor: Spec, shape: Array) -> Ints:
    require_rank("shape", shape, at_most=1)
    sizes: list[int] = shape.ravel().tolist()
    open_axes = [axis for axis, size in enumerate(sizes) if size < 0]
    require([sizes[axis] for axis in open_axes] in ([], [-1]), f"shape may have one -1 and no less: {sizes}")
    if open_axes:
        # Where both shapes are empty, the other axes still decide the missing size.
        elements = math.prod(filter(None, tensor.shape)) if 0 in sizes else tensor.size
        sizes[open_axes[0]] = elements // -math.prod(filter(None, sizes))
    if math.prod(sizes) != tensor.size:
        raise errors.InvalidArgumentError(
            f"tensor has shape {list(tensor.shape)}, whose {tensor.size} elements do not fit the shape {shape.tolist()}"
        )
    return sizes


expand_dims = define(
    "ExpandDims(input: T, axis: static Tdim) -> output: T", "Inserts an axis of size 1.", Tdim=INDICES, view=True
)


@expand_dims.check
def check_expand_dims(input: Spec, axis: Array) -> Ints:
    require(axis.size == 1, f"axis must be a single number, but has shape {list(axis.shape)}")
    at = normalize_axis(axis.item(), input.rank + 1)
    return (*input.shape[:at], 1, *input.shape[at:])


squeeze = define(
    "Squeeze(input: T; axis: list[int] = []) -> output: T", "Drops the given axes of size 1, or all of them.", view=True
)


@squeeze.check
def check_squeeze(input: Spec, axis: Ints) -> Ints:
    dropped = {normalize_axis(item, input.rank) for item in axis}
    for at in dropped:
        require(input.shape[at] == 1, f"axis {at} of the shape {list(input.shape)} does not have size 1")
    return [n for at, n in enumerate(input.shape) if (at not in dropped if axis else n != 1)]


@reshape.gradient("tensor")
def reshape_gradient(grad: Tensor, tensor_shape: Ints) -> Tensor:
    return raw_ops.Reshape(tensor=grad, shape=tensor_shape)


@together(expand_dims, squeeze).gradient("input")
def restore_shape(grad: Tensor, input_shape: Ints) -> Tensor:
    return raw_ops.Reshape(tensor=grad, shape=input_shape)


bitcast = define(
    "Bitcast(input: T; type: type) -> output: type",
    "Reads the same bytes as another type, adding or removing a last axis if the widths differ.",
    T=NUMBERS | QUANTIZED,
    type=NUMBERS | QUANTIZED,
)


@bitcast.check
def check_bitcast(input: Spec, type: DType) -> Ints:
    if input.dtype.size >= type.size:
        return input.shape if input.dtype.size == type.size else (*input.shape, input.dtype.size // type.size)
    parts = type.size // input.dtype.size
    require(input.shape[-1:] == (parts,), f"to become {type}, the last axis of input {input} must have size {parts}")
    return input.shape[:-1]


@bitcast.kernel(widen=False)
def bitcast_kernel(input: Array, type: DType, output_shape: Ints) -> Array:
    return np.ravel(input).view(type.numpy).reshape(output_shape)
