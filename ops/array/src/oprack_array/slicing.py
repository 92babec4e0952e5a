"""Ops that read or write a regular part of a tensor."""

from itertools import islice
from typing import Any

from oprack import Tensor, int16, raw_ops
from oprack.pack import (
    INDICES,
    VALUES,
    Array,
    Checked,
    Ints,
    Spec,
    broadcast_shapes,
    define,
    larger,
    require,
    require_allocatable,
    shape_from,
    slice_arguments,
    slice_index,
    smaller,
    together,
    unbroadcast,
)
from oprack_array._common import Shape, per_axis, zeros

Index = tuple[Any, ...]

BOUNDS = "begin: static Index, end: static Index, strides: static Index"
MASK_NAMES = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")
MASKS = ", ".join(f"{name}: int = 0" for name in MASK_NAMES)


def select(shape: Ints, begin: Array, end: Array, strides: Array, call: Any) -> tuple[Index, Shape]:
    """Return the NumPy index that a call's bounds and masks spell, and the shape that it selects."""
    index = slice_index(shape, begin, end, strides, *[call.attrs[name] for name in MASK_NAMES])
    skipped = len(shape) - sum(item is not None and item is not ... for item in index)
    axes = iter(shape)
    part: list[int] = []
    for item in index:
        if item is None:
            part.append(1)
        elif item is ...:
            part += islice(axes, skipped)
        elif isinstance(item, slice):
            part.append(slice_length(next(axes), item))
        else:
            next(axes)
    require(len(part) <= 64, f"new_axis_mask would give the slice rank {len(part)}, and the limit is 64")
    return index, tuple(part)


def slice_length(size: int, item: slice) -> int:
    """Return `len(range(size)[item])`, in arithmetic that works on symbolic sizes too."""
    first, last = (0, size) if item.step > 0 else (-1, size - 1)

    def clamped(bound: int | None, default: int) -> int:
        return default if bound is None else larger(bound + size, first) if bound < 0 else smaller(bound, last)

    if item.step > 0:
        return larger(-((clamped(item.start, first) - clamped(item.stop, last)) // item.step), 0)
    return larger(-((clamped(item.start, last) - clamped(item.stop, first)) // item.step), 0)


slice_ = define(
    "Slice(input: T, begin: static Index, size: static Index) -> output: T",
    "Returns the block of a given size that starts at `begin`; a size of -1 runs to the end.",
    Index=INDICES,
)


@slice_.check
def check_slice(input: Spec, begin: Array, size: Array) -> Checked:
    index = []
    starts, counts = per_axis("begin", begin, input), per_axis("size", size, input)
    for axis, (start, count, limit) in enumerate(zip(starts, counts, input.shape)):
        stop = limit if count == -1 else start + count
        fits = 0 <= start <= stop <= limit
        require(fits, f"begin[{axis}] = {start} and size[{axis}] = {count} do not fit an axis of size {limit}")
        index.append(slice(start, stop))
    return Checked([item.stop - item.start for item in index], index=(*index, ...))


strided_slice = define(
    f"StridedSlice(input: T, {BOUNDS}; {MASKS}) -> output: T",
    "Indexes a tensor with integers, slices, new axes and an ellipsis, as NumPy does.",
    Index=INDICES | int16,
)


@strided_slice.check
def check_strided_slice(input: Spec, begin: Array, end: Array, strides: Array, call: Any) -> Checked:
    index, shape = select(input.shape, begin, end, strides, call)
    return Checked(shape, index=index)


@together(slice_, strided_slice).kernel(widen=False)
def slice_kernel(input: Array, index: Index) -> Array:
    return input[index]


together(slice_, strided_slice).on_sizes(slice_kernel)


@slice_.gradient("input")
def slice_gradient(grad: Tensor, input_shape: Ints, index: Index) -> Tensor:
    return (
        raw_ops.Pad(input=grad, paddings=[[at.start, n - at.stop] for n, at in zip(input_shape, index)])
        if input_shape
        else grad
    )


@strided_slice.gradient("input")
def strided_slice_gradient(grad: Tensor, input_shape: Ints, index: Index) -> Tensor:
    return raw_ops.StridedSliceGrad(shape=input_shape, dy=grad, **slice_arguments(index))


strided_slice_grad = define(
    f"StridedSliceGrad(shape: static Index, {BOUNDS}, dy: T; {MASKS}) -> output: T",
    "Writes a tensor into a slice of zeros.",
    T=VALUES,
    Index=INDICES | int16,
)


@strided_slice_grad.check
def check_strided_slice_grad(shape: Array, begin: Array, end: Array, strides: Array, dy: Spec, call: Any) -> Checked:
    whole = shape_from("shape", shape)
    require_allocatable(whole, dy.dtype)
    index, part = select(whole, begin, end, strides, call)
    require(dy.shape == part, f"dy has shape {list(dy.shape)}, but the slice has shape {list(part)}")
    return Checked(whole, index=index)


@strided_slice_grad.kernel(widen=False)
def strided_slice_grad_kernel(dy: Array, index: Index, output_shape: Ints) -> Array:
    output = zeros(output_shape, dy.dtype)
    output[index] = dy
    return output


@strided_slice_grad.gradient("dy")
def strided_slice_grad_gradient(grad: Tensor, index: Index) -> Tensor:
    return grad[index]


update = define(
    f"TensorStridedSliceUpdate(input: T, {BOUNDS}, value: T; {MASKS}) -> output: T",
    "Returns a tensor with a slice replaced by a value, which is broadcast to fit.",
    Index=INDICES | int16,
)


@update.check
def check_update(input: Spec, begin: Array, end: Array, strides: Array, value: Spec, call: Any) -> Checked:
    index, part = select(input.shape, begin, end, strides, call)
    if 0 in part:  # Nothing is written, and TensorFlow does not look at the value.
        return Checked(input.shape, index=index, padded=None)
    padded = (1,) * (value.rank - len(part)) + part  # The value may have more leading axes, of size 1.
    fits = broadcast_shapes(value=value.shape, slice=part) == padded
    require(fits, f"value has shape {list(value.shape)}, which does not broadcast to the slice's {list(part)}")
    return Checked(input.shape, index=index, padded=padded)


@update.kernel(widen=False)
def update_kernel(input: Array, value: Array, index: Index, padded: Ints | None) -> Array:
    if padded is None:
        return input
    output = input.copy()
    output[index] = value
    return output


@update.gradient("input")
def update_input_gradient(grad: Tensor, index: Index) -> Tensor:
    return raw_ops.TensorStridedSliceUpdate(input=grad, value=0, **slice_arguments(index))


@update.gradient("value")
def update_value_gradient(grad: Tensor, index: Index, padded: Ints | None, value_shape: Ints) -> Tensor | None:
    return None if padded is None else unbroadcast(raw_ops.Reshape(tensor=grad[index], shape=padded), value_shape)
