"""Ops that make a tensor from a value or a shape."""

import math

import numpy as np

from oprack import DType, Tensor, errors, int8, int16, raw_ops, resource, uint8, variant
from oprack import bool as bool_
from oprack.pack import (
    ANY,
    INDICES,
    NUMBERS,
    VALUES,
    Array,
    Checked,
    Ints,
    Spec,
    Trait,
    define,
    normalize_axis,
    require,
    require_rank,
    scalar,
    shape_from,
    together,
    unbroadcast,
)
from oprack_array._common import zeros

const = define("Const(; value: tensor, dtype: type) -> output: dtype", "Returns the tensor that it holds.")
const.not_differentiable()


@const.check
def check_const(value: Tensor, dtype: DType) -> Ints:
    require(value.dtype is dtype, f"value is {value.dtype}, but dtype is {dtype}")
    return value.shape


@const.kernel
def const_kernel(value: Tensor) -> Array:
    return np.asarray(value)


placeholder = define(
    "Placeholder(; dtype: type, shape: shape = None) -> output: dtype",
    "Stands for a value that a graph must be fed.",
    stateful=True,
)


@placeholder.check
def check_placeholder(shape: Ints | None) -> Checked:
    return Checked(shape)


@placeholder.kernel
def placeholder_kernel(dtype: DType, shape: Ints | None) -> Array:
    described = "any shape" if shape is None else f"shape {list(shape)}"
    raise errors.InvalidArgumentError(f"you must feed a value of type {dtype} and {described}")


fill = define(
    "Fill(dims: static index_type, value: T) -> output: T", "Repeats a scalar over a shape.", index_type=INDICES
)


@fill.check
def check_fill(dims: Array, value: Spec) -> Ints:
    require(value.shape in ((), (1,)), f"value must be a scalar, but has shape {list(value.shape)}")
    return shape_from("dims", np.atleast_1d(dims))


@fill.kernel(widen=False)
def fill_kernel(value: Array, output_shape: Ints) -> Array:
    return np.full(output_shape, value.reshape(()))


fill.on_sizes(lambda value: value)


@fill.gradient("value")
def fill_gradient(grad: Tensor, value_shape: Ints) -> Tensor:
    return raw_ops.Reshape(tensor=unbroadcast(grad, ()), shape=value_shape)


empty = define(
    "Empty(shape: static int32; dtype: type, init: bool = False) -> output: dtype",
    "Makes a tensor of a shape, which holds zeros whether or not `init` asks for them.",
    dtype=VALUES,
)


@empty.check
def check_empty(shape: Array) -> Ints:
    return shape_from("shape", shape)


zeros_like = define("ZerosLike(x: T) -> y: T", "Returns zeros of its input's type and shape.", T=ANY - resource)
ones_like = define("OnesLike(x: T) -> y: T", "Returns ones of its input's type and shape.", T=NUMBERS | bool_)
together(zeros_like, ones_like).not_differentiable()
together(zeros_like, ones_like).declare(Trait.SHAPE_ONLY)


@together(zeros_like, ones_like).check
def check_like(x: Spec) -> Ints:
    return x.shape


@empty.kernel
def zeros_kernel(output_shape: Ints, output_dtype: DType) -> Array:
    return zeros(output_shape, output_dtype.numpy)


@zeros_like.kernel(widen=False)
def zeros_like_kernel(x: Array, T: DType) -> Array:
    if T is not variant:
        return zeros(x.shape, x.dtype)
    require(all(hasattr(item, "zeros_like") for item in x.flat), "x holds a variant that has no zero")
    return np.fromiter((item.zeros_like() for item in x.flat), object, x.size).reshape(x.shape)


@ones_like.kernel(widen=False)
def ones_like_kernel(x: Array) -> Array:
    return np.ones(x.shape, x.dtype)


one_hot = define(
    "OneHot(indices: TI, depth: static int32, on_value: T, off_value: T; axis: int = -1) -> output: T",
    "Adds an axis that holds `on_value` at each index and `off_value` elsewhere.",
    T=VALUES,
    TI=INDICES | [uint8, int8, int16],
)
one_hot.not_differentiable()


@one_hot.check
def check_one_hot(indices: Spec, depth: Array, on_value: Spec, off_value: Spec, axis: int) -> Checked:
    require_rank("on_value", on_value, 0)
    require_rank("off_value", off_value, 0)
    require(scalar("depth", depth) >= 0, f"depth cannot be negative: {depth}")
    require(axis >= -1, f"axis is {axis}, but must be -1 or count from the front")
    axis = normalize_axis(axis, indices.rank + 1)
    return Checked((*indices.shape[:axis], depth, *indices.shape[axis:]), axis=axis)


@one_hot.kernel(widen=False)
def one_hot_kernel(indices: Array, on_value: Array, off_value: Array, axis: int, output_shape: Ints) -> Array:
    depth, inner = output_shape[axis], math.prod(indices.shape[axis:])
    if axis == indices.ndim and 8 * depth < indices.size:
        # Many short rows are copied from a table, whose last row serves the indices that are out of range.
        table = np.where(np.eye(depth + 1, depth, dtype=bool), on_value, off_value)
        return table.take(np.minimum(indices.astype(np.intp, copy=False).view(np.uintp), depth).view(np.intp), axis=0)
    output = np.full(output_shape, off_value)
    if output.size:
        rows = indices.reshape(-1, inner).astype(np.intp)
        is_hot = (rows >= 0) & (rows < depth)
        places = rows * inner + np.arange(0, output.size, depth * inner)[:, None] + np.arange(inner)
        output.reshape(-1)[places[is_hot]] = on_value
    return output
