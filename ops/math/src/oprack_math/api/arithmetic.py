"""Arithmetic on each element. Operands broadcast."""

from collections.abc import Sequence
from typing import Any

from oprack import IndexedSlices, Tensor, convert_to_tensor, raw_ops, string
from oprack.pack import export
from oprack.pack.api import DTypeLike, Like, Name, common, public
from oprack_math.api._operands import binary


@public("", "math")
def add(x: Like, y: Like, name: Name = None) -> Tensor:
    """Return `x + y`, which for strings joins them."""
    if type(x) is not Tensor or type(y) is not Tensor:
        x, y = common(x, y)
    return raw_ops.Add(x=x, y=y) if x.dtype is string else raw_ops.AddV2(x=x, y=y)


@public("", "math")
def subtract(x: Like, y: Like, name: Name = None) -> Tensor:
    """Return `x - y`."""
    return binary(raw_ops.Sub, x, y)


@public("", "math")
def multiply(x: Like, y: Like, name: Name = None) -> Tensor:
    """Return `x * y`."""
    return binary(raw_ops.Mul, x, y)


@public("", "math")
def divide(x: Like, y: Like, name: Name = None) -> Tensor:
    """Return `x / y`. Integers give float32 if they have up to 16 bits, and otherwise float64."""
    x, y = common(x, y)
    return x / y


@public("", "math")
def truediv(x: Like, y: Like, name: Name = None) -> Tensor:
    """Return `x / y`, exactly as `divide` does."""
    return divide(x, y)


@public()
def realdiv(x: Like, y: Like, name: Name = None) -> Tensor:
    """Return `x / y` in the type of the operands."""
    return binary(raw_ops.RealDiv, x, y)


@public("math")
def floordiv(x: Like, y: Like, name: Name = None) -> Tensor:
    """Return `x // y`, which rounds down."""
    return binary(raw_ops.FloorDiv, x, y)


@export("math.mod")
@public("math")
def floormod(x: Like, y: Like, name: Name = None) -> Tensor:
    """Return `x % y`, which has the sign of `y`."""
    return binary(raw_ops.FloorMod, x, y)


@public()
def truncatediv(x: Like, y: Like, name: Name = None) -> Tensor:
    """Divide, and round towards zero."""
    return binary(raw_ops.TruncateDiv, x, y)


@public()
def truncatemod(x: Like, y: Like, name: Name = None) -> Tensor:
    """Return the remainder of `truncatediv`, which has the sign of `x`."""
    return binary(raw_ops.TruncateMod, x, y)


@public("math")
def divide_no_nan(x: Like, y: Like, name: Name = None) -> Tensor:
    """Return `x / y`, or 0 where `y` is 0. Integers give the floats that `divide` does."""
    x, y = common(x, y)
    if x.dtype.is_integer and x.dtype is y.dtype:
        x, y = x / 1, y / 1
    return raw_ops.DivNoNan(x=x, y=y)


@public("math")
def multiply_no_nan(x: Like, y: Like, name: Name = None) -> Tensor:
    """Return `x * y`, or 0 where `y` is 0, even if `x` is infinite or NaN."""
    return binary(raw_ops.MulNoNan, x, y)


@public("math")
def xdivy(x: Like, y: Like, name: Name = None) -> Tensor:
    """Return `x / y`, or 0 where `x` is 0."""
    return binary(raw_ops.Xdivy, x, y)


@public("math")
def reciprocal(x: Like, name: Name = None) -> Tensor:
    """Return `1 / x`."""
    return raw_ops.Reciprocal(x=x)


@public("math")
def reciprocal_no_nan(x: Like, name: Name = None) -> Tensor:
    """Return `1 / x`, or 0 where `x` is 0."""
    return divide_no_nan(1, x)


@public("", "math")
def pow_(x: Like, y: Like, name: Name = None) -> Tensor:
    """Return `x ** y`."""
    return binary(raw_ops.Pow, x, y)


@public("", "math")
def square(x: Like, name: Name = None) -> Tensor:
    """Return `x * x`."""
    return raw_ops.Square(x=x)


@public("math")
def squared_difference(x: Like, y: Like, name: Name = None) -> Tensor:
    """Return the squared magnitude of `x - y`."""
    return binary(raw_ops.SquaredDifference, x, y)


@public("", "math")
def negative(x: Like, name: Name = None) -> Tensor:
    """Return `-x`."""
    return raw_ops.Neg(x=x)


@public("", "math")
def abs_(x: Like, name: Name = None) -> Tensor:
    """Return the magnitude, which is real even if `x` is complex."""
    return abs(convert_to_tensor(x))


@public("", "math")
def sign(x: Like, name: Name = None) -> Tensor:
    """Return -1, 0 or 1; for a complex number, `x / abs(x)` or 0."""
    return raw_ops.Sign(x=x)


@public("", "math")
def floor(x: Like, name: Name = None) -> Tensor:
    """Round down."""
    return raw_ops.Floor(x=x)


@public("math")
def ceil(x: Like, name: Name = None) -> Tensor:
    """Round up."""
    return raw_ops.Ceil(x=x)


@public("", "math")
def round_(x: Like, name: Name = None) -> Tensor:
    """Round to the nearest whole number, and halves to the even one."""
    x = convert_to_tensor(x)
    return x if x.dtype.is_integer else raw_ops.Round(x=x)


@public("math")
def rint(x: Like, name: Name = None) -> Tensor:
    """Round floats to the nearest whole number, and halves to the even one."""
    return raw_ops.Rint(x=x)


@public("math")
def nextafter(x1: Like, x2: Like, name: Name = None) -> Tensor:
    """Return the float next to `x1`, on the side of `x2`."""
    return raw_ops.NextAfter(x1=x1, x2=x2)


@public("", "math")
def maximum(x: Like, y: Like, name: Name = None) -> Tensor:
    """Return the greater of each pair, or NaN if either is NaN."""
    return binary(raw_ops.Maximum, x, y)


@public("", "math")
def minimum(x: Like, y: Like, name: Name = None) -> Tensor:
    """Return the lesser of each pair, or NaN if either is NaN."""
    return binary(raw_ops.Minimum, x, y)


@public("", "math")
def add_n(inputs: Sequence[Like], name: Name = None) -> Tensor:
    """Add a list of tensors of one shape."""
    inputs = list(inputs)
    if not inputs:
        raise ValueError("add_n needs at least one tensor")
    return raw_ops.AddN(inputs=inputs)


@public("math")
def accumulate_n(
    inputs: Sequence[Like], shape: Any = None, tensor_dtype: DTypeLike = None, name: Name = None
) -> Tensor:
    """Add a list of tensors, which must have `shape` and `tensor_dtype` if those are given."""
    total = add_n(inputs)
    if tensor_dtype is not None and total.dtype != tensor_dtype:
        raise TypeError(f"accumulate_n: tensor_dtype is {tensor_dtype}, but the inputs are {total.dtype}")
    total.set_shape(shape)
    return total


@public("", "math")
def scalar_mul(scalar: Like, x: Like, name: Name = None) -> Any:
    """Return `scalar * x`. `IndexedSlices` stay sparse."""
    if isinstance(x, IndexedSlices):
        return IndexedSlices(scalar_mul(scalar, x.values), x.indices, x.dense_shape)
    x, scalar = common(x, scalar)
    if scalar.shape.rank:
        raise ValueError(f"scalar_mul: scalar has the shape {scalar.shape}")
    return scalar * x


@public("math")
def polyval(coeffs: Sequence[Like], x: Like, name: Name = None) -> Tensor:
    """Evaluate the polynomial with these coefficients, of which the first is that of the highest power."""
    if not isinstance(coeffs, list | tuple):
        raise ValueError(f"polyval: coeffs must be a list, not a {type(coeffs).__name__}")
    x, *terms = common(x, *coeffs)
    if len(terms) < 2:
        return sum(terms, raw_ops.ZerosLike(x=x))
    total = terms[0]
    for term in terms[1:]:
        total = total * x + term
    return total


@public()
def clip_by_value(t: Like, clip_value_min: Like, clip_value_max: Like, name: Name = None) -> Any:
    """Move each element into a range, whose bounds broadcast to the shape of `t`."""
    if isinstance(t, IndexedSlices):
        return IndexedSlices(clip_by_value(t.values, clip_value_min, clip_value_max), t.indices, t.dense_shape)
    t = convert_to_tensor(t)
    clipped = raw_ops.Maximum(x=raw_ops.Minimum(x=t, y=clip_value_max), y=clip_value_min)
    if not clipped.shape.is_compatible_with(t.shape):
        raise ValueError(f"clip_by_value: the bounds would change the shape {t.shape} to {clipped.shape}")
    return clipped
