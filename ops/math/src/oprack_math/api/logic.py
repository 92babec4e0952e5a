"""Comparisons, and operations on truth values and bits. Operands broadcast."""

from oprack import Tensor, raw_ops
from oprack.pack.api import Like, Name, flat, public
from oprack_math.api._operands import binary


@public("", "math")
def equal(x: Like, y: Like, name: Name = None) -> Tensor:
    """Say where `x == y`."""
    return binary(raw_ops.Equal, x, y)


@public("", "math")
def not_equal(x: Like, y: Like, name: Name = None) -> Tensor:
    """Say where `x != y`."""
    return binary(raw_ops.NotEqual, x, y)


@public("", "math")
def less(x: Like, y: Like, name: Name = None) -> Tensor:
    """Say where `x < y`."""
    return binary(raw_ops.Less, x, y)


@public("", "math")
def less_equal(x: Like, y: Like, name: Name = None) -> Tensor:
    """Say where `x <= y`."""
    return binary(raw_ops.LessEqual, x, y)


@public("", "math")
def greater(x: Like, y: Like, name: Name = None) -> Tensor:
    """Say where `x > y`."""
    return binary(raw_ops.Greater, x, y)


@public("", "math")
def greater_equal(x: Like, y: Like, name: Name = None) -> Tensor:
    """Say where `x >= y`."""
    return binary(raw_ops.GreaterEqual, x, y)


@public("math")
def is_finite(x: Like, name: Name = None) -> Tensor:
    """Say which elements are neither infinite nor NaN."""
    return raw_ops.IsFinite(x=x)


@public("math")
def is_inf(x: Like, name: Name = None) -> Tensor:
    """Say which elements are infinite."""
    return raw_ops.IsInf(x=x)


@public("math")
def is_nan(x: Like, name: Name = None) -> Tensor:
    """Say which elements are NaN."""
    return raw_ops.IsNan(x=x)


@public("math")
def is_non_decreasing(x: Like, name: Name = None) -> Tensor:
    """Say whether no element is less than the one before it, in row-major order."""
    line = flat(x)
    return raw_ops.All(input=line[:-1] <= line[1:], axis=0)


@public("math")
def is_strictly_increasing(x: Like, name: Name = None) -> Tensor:
    """Say whether each element is greater than the one before it, in row-major order."""
    line = flat(x)
    return raw_ops.All(input=line[:-1] < line[1:], axis=0)


@public("", "math")
def logical_and(x: Like, y: Like, name: Name = None) -> Tensor:
    """Say where both are true."""
    return binary(raw_ops.LogicalAnd, x, y)


@public("", "math")
def logical_or(x: Like, y: Like, name: Name = None) -> Tensor:
    """Say where either is true."""
    return binary(raw_ops.LogicalOr, x, y)


@public("math")
def logical_xor(x: Like, y: Like, name: Name = None) -> Tensor:
    """Say where exactly one is true."""
    return raw_ops.NotEqual(x=logical_not(x), y=logical_not(y))  # Negating both refuses all but bools.


@public("", "math")
def logical_not(x: Like, name: Name = None) -> Tensor:
    """Say where `x` is false."""
    return raw_ops.LogicalNot(x=x)


@public("bitwise")
def bitwise_and(x: Like, y: Like, name: Name = None) -> Tensor:
    """Keep the bits that are set in both integers."""
    return binary(raw_ops.BitwiseAnd, x, y)


@public("bitwise")
def bitwise_or(x: Like, y: Like, name: Name = None) -> Tensor:
    """Keep the bits that are set in either integer."""
    return binary(raw_ops.BitwiseOr, x, y)


@public("bitwise")
def bitwise_xor(x: Like, y: Like, name: Name = None) -> Tensor:
    """Keep the bits that are set in exactly one of the integers."""
    return binary(raw_ops.BitwiseXor, x, y)


@public("bitwise")
def invert(x: Like, name: Name = None) -> Tensor:
    """Flip every bit."""
    return raw_ops.Invert(x=x)


@public("bitwise")
def left_shift(x: Like, y: Like, name: Name = None) -> Tensor:
    """Return `x << y`."""
    return binary(raw_ops.LeftShift, x, y)


@public("bitwise")
def right_shift(x: Like, y: Like, name: Name = None) -> Tensor:
    """Return `x >> y`, which keeps the sign of a signed integer."""
    return binary(raw_ops.RightShift, x, y)
