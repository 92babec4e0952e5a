"""Ops that reduce a tensor along axes."""

import math

import numpy as np

from oprack import DType, Tensor, int16, int32, int64, raw_ops, uint16
from oprack import bool as bool_
from oprack.pack import (
    INDICES,
    NUMBERS,
    REALS,
    Array,
    Checked,
    Ints,
    Op,
    Spec,
    TypeSet,
    accumulator,
    cast,
    conj,
    define,
    larger,
    normalize_axes,
    normalize_axis,
    require,
    scalar,
    together,
    wide,
)
from oprack_math._numerics import LARGEST, SMALLEST, mean_of
from oprack_math._rules import real_part, widest

Axes = tuple[int, ...]


def reduction(name: str, doc: str, types: TypeSet | None = None) -> Op:
    """Define a reduction over `types`, or over booleans."""
    element, limits = ("T", {"T": types}) if types else ("bool", {})
    signature = f"{name}(input: {element}, axis: static Tidx; keep_dims: bool = False) -> output: {element}"
    op = define(signature, doc, stateful=False, view=False, broadcasts=False, Tidx=INDICES, **limits)
    op.check(check_reduction)
    return op


def check_reduction(input: Spec, axis: Array, keep_dims: bool) -> Checked:
    axes = normalize_axes(axis, input.rank)
    kept = [1 if i in axes else n for i, n in enumerate(input.shape)]
    dropped = [n for i, n in enumerate(input.shape) if i not in axes]
    return Checked(kept if keep_dims else dropped, axes=axes, kept=kept, count=math.prod(input.shape[i] for i in axes))


def _aligned(reduced: Tensor, kept: Ints) -> Tensor:
    """Return a reduction's output, or its gradient, in a shape that broadcasts against the input."""
    return reduced if reduced.ndim in (0, len(kept)) else raw_ops.Reshape(tensor=reduced, shape=kept)


sum_ = reduction("Sum", "Adds up the elements along the axes.", NUMBERS)


@sum_.kernel
def sum_kernel(input: Array, axes: Axes, keep_dims: bool) -> Array:
    return input.sum(axes, accumulator(input.dtype), keepdims=keep_dims)


sum_.on_sizes(lambda input, axes: input.sum(axes))


@sum_.gradient("input")  # Names only the shape, so the tape frees the input.
def sum_gradient(grad: Tensor, input_shape: Ints, kept: Ints) -> Tensor:
    return raw_ops.BroadcastTo(input=_aligned(grad, kept), shape=input_shape)


mean = reduction("Mean", "Averages the elements along the axes; integers round toward zero.", NUMBERS)
mean.kernel(lambda input, axes, count, output_shape: mean_of(input, axes, count).reshape(output_shape))


@mean.gradient("input")
def mean_gradient(grad: Tensor, input_shape: Ints, kept: Ints, count: int) -> Tensor:
    return sum_gradient(cast(wide(grad) / larger(count, 1), grad.dtype), input_shape, kept)


prod = reduction("Prod", "Multiplies the elements along the axes.", NUMBERS)


@prod.kernel
def prod_kernel(input: Array, axes: Axes, keep_dims: bool, count: int) -> Array:
    result = input.prod(axes, accumulator(input.dtype), keepdims=keep_dims)
    if input.dtype.kind != "f" or (np.isfinite(result) & (result != 0)).all():
        return result
    # A partial product may have left the range, so try again with the exponents kept apart.
    rows = np.moveaxis(input, axes, range(len(axes))).reshape(count, result.size).astype(np.float64)
    exponent = np.zeros(result.size, np.int64)
    while len(rows) > 1:
        fractions, exponents = np.frexp(rows)
        exponent += exponents.sum(0)
        rows = np.multiply.reduceat(fractions, range(0, len(rows), 1000))
    return np.ldexp(rows, exponent.clip(-5000, 5000)).reshape(result.shape)


prod.on_sizes(lambda input, axes: input.prod(axes))


@prod.gradient("input")
def prod_gradient(grad: Tensor, input: Tensor, input_shape: Ints, axes: Axes, kept: Ints, count: int) -> Tensor:
    # Multiplying what comes before by what comes after never divides, so zeros need no care.
    order = [*axes, *(i for i in range(len(kept)) if i not in axes)]
    moved = raw_ops.Transpose(x=widest(input), perm=order)
    rows = raw_ops.Reshape(tensor=moved, shape=[count, math.prod(kept)])
    before, after = (raw_ops.Cumprod(x=rows, axis=0, exclusive=True, reverse=way) for way in (False, True))
    others = raw_ops.Reshape(tensor=before * after, shape=[input_shape[i] for i in order])
    others = raw_ops.Transpose(x=others, perm=[order.index(i) for i in range(len(order))])
    return cast(widest(_aligned(grad, kept)) * conj(others), grad.dtype)


max_ = reduction("Max", "Takes the largest element along the axes, or NaN if there is one.", REALS)
min_ = reduction("Min", "Takes the smallest element along the axes, or NaN if there is one.", REALS)


@max_.kernel
def max_kernel(input: Array, axes: Axes, output_shape: Ints, output_dtype: DType) -> Array:
    lowest = -np.inf if output_dtype.is_floating else output_dtype.min
    return LARGEST.along(input, axes, initial=lowest).reshape(output_shape)


@min_.kernel
def min_kernel(input: Array, axes: Axes, output_shape: Ints, output_dtype: DType) -> Array:
    highest = np.inf if output_dtype.is_floating else output_dtype.max
    return SMALLEST.along(input, axes, initial=highest).reshape(output_shape)


@together(max_, min_).gradient("input")
def extremum_gradient(grad: Tensor, input: Tensor, output: Tensor, axes: Axes, kept: Ints) -> Tensor:
    """Ties share the gradient equally."""
    share = wide(_aligned(grad, kept))
    chosen = cast(raw_ops.Equal(x=input, y=_aligned(output, kept)), share.dtype)
    return cast(chosen * (share / raw_ops.Sum(input=chosen, axis=axes, keep_dims=True)), grad.dtype)


norm = reduction("EuclideanNorm", "Takes the square root of the sum of squared magnitudes along the axes.", NUMBERS)


@norm.kernel
def norm_kernel(input: Array, axes: Axes, output_shape: Ints) -> Array:
    sizes = np.abs(input, dtype=np.float64) if input.dtype.kind in "ic" else input
    result = np.sqrt(np.square(sizes, dtype=np.float64).sum(axes, keepdims=True))
    if input.real.dtype == np.float64 and not ((result > 1e-140) & (result < np.inf)).all():
        # The squares may have left the range, so try again with the largest element near 1.
        exponent = np.frexp(abs(sizes).max(axes, keepdims=True, initial=0))[1]
        result = np.ldexp(np.sqrt(np.square(np.ldexp(sizes, -exponent)).sum(axes, keepdims=True)), exponent)
    return result.reshape(output_shape)


@norm.gradient("input")
def norm_gradient(grad: Tensor, input: Tensor, axes: Axes, kept: Ints) -> Tensor:
    # The direction exists even where the norm overflows or is subnormal, so scale the largest element to 1 first.
    x = wide(input)
    scale = raw_ops.Max(input=abs(raw_ops.StopGradient(input=x)), axis=axes, keep_dims=True)
    x = raw_ops.DivNoNan(x=x, y=cast(scale, x.dtype))
    direction = raw_ops.DivNoNan(x=x, y=raw_ops.EuclideanNorm(input=x, axis=axes, keep_dims=True))
    return real_part(_aligned(grad, kept)) * cast(direction, grad.dtype)


all_ = reduction("All", "Tests whether every element along the axes is true.")
all_.kernel(lambda input, axes, keep_dims: input.all(axes, keepdims=keep_dims))

any_ = reduction("Any", "Tests whether some element along the axes is true.")
any_.kernel(lambda input, axes, keep_dims: input.any(axes, keepdims=keep_dims))

arg_max, arg_min = (
    define(
        f"{name}(input: T, dimension: static Tidx; output_type: type = int64) -> output: output_type",
        f"Finds the index of the first {extreme} element along an axis, or of the first NaN.",
        T=REALS | bool_,
        Tidx=(INDICES | int16).defaulting_to(int32),
        output_type=TypeSet([int16, uint16, int32, int64]),
    )
    for name, extreme in (("ArgMax", "largest"), ("ArgMin", "smallest"))
)
arg_max.kernel(lambda input, axis: input.argmax(axis))
arg_min.kernel(lambda input, axis: input.argmin(axis))
together(arg_max, arg_min).not_differentiable()


@together(arg_max, arg_min).check
def check_arg_extremum(input: Spec, dimension: Array, output_type: DType) -> Checked:
    axis = normalize_axis(scalar("dimension", dimension), input.rank, "dimension")
    size = input.shape[axis]
    require(size, f"dimension {axis} is empty in input's shape {list(input.shape)}")
    require(size - 1 <= output_type.max, f"output_type {output_type} cannot index {size} elements")
    return Checked(input.shape[:axis] + input.shape[axis + 1 :], axis=axis)
