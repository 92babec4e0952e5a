"""XLA's slices, whose start is data and is moved as far as it takes for the block to fit."""

from typing import Any

from oprack import Tensor, raw_ops
from oprack.pack import INDICES, VALUES, Array, Checked, Ints, Spec, define, require


def require_start(name: str, start: Spec, input: Spec) -> None:
    require(start.shape == (input.rank,), f"{name} must have shape [{input.rank}], not {list(start.shape)}")


def require_block(name: str, sizes: Ints, input: Spec) -> None:
    fits = len(sizes) == input.rank and all(0 <= size <= limit for size, limit in zip(sizes, input.shape))
    require(fits, f"{name}, {list(sizes)}, does not fit in an input of shape {list(input.shape)}")


def block(input: Array, start: Array, sizes: Ints) -> tuple[Any, ...]:
    firsts = [min(max(first, 0), limit - size) for first, size, limit in zip(start.tolist(), sizes, input.shape)]
    return (*(slice(first, first + size) for first, size in zip(firsts, sizes)), ...)


dynamic_slice = define(
    "XlaDynamicSlice(input: T, start_indices: Tindices, size_indices: static Tindices) -> output: T",
    "Returns the block of a given size that starts at `start_indices`, or as near to that as fits.",
    T=VALUES,
    Tindices=INDICES,
)


@dynamic_slice.check
def check_dynamic_slice(input: Spec, start_indices: Spec, size_indices: Array) -> Checked:
    require_start("start_indices", start_indices, input)
    require(size_indices.ndim == 1, f"size_indices must be a vector, but has shape {list(size_indices.shape)}")
    require_block("size_indices", size_indices.tolist(), input)
    return Checked(size_indices.tolist())


@dynamic_slice.kernel(widen=False)
def dynamic_slice_kernel(input: Array, start_indices: Array, output_shape: Ints) -> Array:
    return input[block(input, start_indices, output_shape)]


@dynamic_slice.gradient("input")
def dynamic_slice_gradient(grad: Tensor, input: Tensor, start_indices: Tensor) -> Tensor:
    return raw_ops.XlaDynamicUpdateSlice(input=raw_ops.ZerosLike(x=input), update=grad, indices=start_indices)


update_slice = define(
    "XlaDynamicUpdateSlice(input: T, update: T, indices: Tindices) -> output: T",
    "Returns the input with `update` in place of the block that starts at `indices`, or as near to that as fits.",
    T=VALUES,
    Tindices=INDICES,
)


@update_slice.check
def check_update_slice(input: Spec, update: Spec, indices: Spec) -> Ints:
    require_start("indices", indices, input)
    require_block("the shape of update", update.shape, input)
    return input.shape


@update_slice.kernel(widen=False)
def update_slice_kernel(input: Array, update: Array, indices: Array) -> Array:
    output = input.copy()
    output[block(input, indices, update.shape)] = update
    return output


@update_slice.gradient("input")
def update_slice_input_gradient(grad: Tensor, update: Tensor, indices: Tensor) -> Tensor:
    return raw_ops.XlaDynamicUpdateSlice(input=grad, update=raw_ops.ZerosLike(x=update), indices=indices)


@update_slice.gradient("update")
def update_slice_update_gradient(grad: Tensor, update: Tensor, indices: Tensor) -> Tensor:
    sizes = raw_ops.Shape(input=update, out_type=indices.dtype)
    return raw_ops.XlaDynamicSlice(input=grad, start_indices=indices, size_indices=sizes)
