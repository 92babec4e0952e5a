"""Comparisons, and tests for special values."""

import numpy as np

from oprack import errors
from oprack.pack import (
    FLOATS,
    NUMBERS,
    REALS,
    VALUES,
    Array,
    Checked,
    Spec,
    broadcast_shapes,
    define,
    elementwise,
    require_same_shape,
    together,
)

elementwise("Less(x: T, y: T) -> z: bool", "Tests x < y.", np.less, T=REALS).on_sizes(np.less)
elementwise("LessEqual(x: T, y: T) -> z: bool", "Tests x <= y.", np.less_equal, T=REALS).on_sizes(np.less_equal)
elementwise("Greater(x: T, y: T) -> z: bool", "Tests x > y.", np.greater, T=REALS).on_sizes(np.greater)
elementwise("GreaterEqual(x: T, y: T) -> z: bool", "Tests x >= y.", np.greater_equal, T=REALS).on_sizes(
    np.greater_equal
)

elementwise("IsNan(x: T) -> y: bool", "Tests for NaN.", np.isnan, T=FLOATS)
elementwise("IsInf(x: T) -> y: bool", "Tests for either infinity.", np.isinf, T=FLOATS)
elementwise("IsFinite(x: T) -> y: bool", "Tests for being neither NaN nor infinite.", np.isfinite, T=FLOATS)

_EQUALITY = "(x: T, y: T; incompatible_shape_error: bool = True) -> z: bool"
equal = define("Equal" + _EQUALITY, "Tests x == y.", T=VALUES)
not_equal = define("NotEqual" + _EQUALITY, "Tests x != y.", T=VALUES)
equal.kernel(lambda x, y, comparable: comparable and np.equal(x, y))
not_equal.kernel(lambda x, y, comparable: not comparable or np.not_equal(x, y))
equal.on_sizes(lambda x, y, comparable: comparable and np.equal(x, y))
not_equal.on_sizes(lambda x, y, comparable: not comparable or np.not_equal(x, y))


@together(equal, not_equal).check
def check_equality(x: Spec, y: Spec, incompatible_shape_error: bool) -> Checked:
    try:
        return Checked(broadcast_shapes(x=x.shape, y=y.shape), comparable=True)
    except errors.InvalidArgumentError:
        if incompatible_shape_error:
            raise
        return Checked((), comparable=False)


approximate_equal = define(
    "ApproximateEqual(x: T, y: T; tolerance: float = 1e-05) -> z: bool", "Tests |x - y| <= tolerance.", T=NUMBERS
)
approximate_equal.check(lambda x, y: require_same_shape(x=x, y=y))


@approximate_equal.kernel
def approximate_equal_kernel(x: Array, y: Array, tolerance: float) -> Array:
    if x.dtype.kind == "f":
        difference = np.asarray(x - y)
        return np.abs(difference, out=difference) <= tolerance
    distance = abs(x - y) if x.dtype.kind == "c" else (np.maximum(x, y) - np.minimum(x, y)).view(f"u{x.itemsize}")
    return distance <= tolerance
