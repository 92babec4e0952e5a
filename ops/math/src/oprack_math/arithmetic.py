"""Sums, differences and products, element by element."""

import operator
from functools import reduce

import numpy as np

from oprack import Tensor, raw_ops, string, variant
from oprack.pack import (
    COMPLEX,
    FLOATS,
    NUMBERS,
    REALS,
    SIGNED,
    Array,
    Ints,
    Spec,
    box,
    conj,
    define,
    elementwise,
    require_same_shape,
    together,
)
from oprack_math._numerics import exponent_of, scaled, zero_where
from oprack_math._rules import real_part

add = elementwise("Add(x: T, y: T) -> z: T", "Adds numbers, or joins strings.", np.add, T=NUMBERS | string)
add_v2 = elementwise("AddV2(x: T, y: T) -> z: T", "Adds.", np.add, T=NUMBERS)
together(add, add_v2).on_sizes(np.add)
together(add, add_v2).gradient("x", "y")(lambda grad: (grad, grad))

sub = elementwise("Sub(x: T, y: T) -> z: T", "Subtracts y from x.", np.subtract, T=NUMBERS)
sub.on_sizes(np.subtract)
sub.gradient("x")(lambda grad: grad)
sub.gradient("y")(lambda grad: -grad)

mul = elementwise("Mul(x: T, y: T) -> z: T", "Multiplies.", np.multiply, T=NUMBERS)
mul.on_sizes(np.multiply)
mul.gradient("x")(lambda grad, y: grad * conj(y))
mul.gradient("y")(lambda grad, x: grad * conj(x))

mul_no_nan = elementwise(
    "MulNoNan(x: T, y: T) -> z: T",
    "Multiplies, but gives 0 wherever y is 0, even if x is not finite.",
    lambda x, y: zero_where(y == 0, x * y),
    T=FLOATS | COMPLEX,
)
mul_no_nan.gradient("x")(lambda grad, y: raw_ops.MulNoNan(x=grad, y=conj(y)))
mul_no_nan.gradient("y")(lambda grad, x: raw_ops.MulNoNan(x=conj(x), y=grad))

neg = elementwise("Neg(x: T) -> y: T", "Negates.", np.negative, T=FLOATS | COMPLEX | SIGNED)
neg.on_sizes(np.negative)
neg.gradient("x")(lambda grad: -grad)

square = elementwise("Square(x: T) -> y: T", "Squares.", np.square, T=NUMBERS)
square.gradient("x")(lambda grad, x: grad * conj(x) * 2)

abs_ = elementwise("Abs(x: T) -> y: T", "Takes the absolute value of real numbers.", np.abs, T=REALS)
abs_.gradient("x")(lambda grad, x: grad * raw_ops.Sign(x=x))


def sign_kernel(x: Array) -> Array:
    return np.sign(scaled(x, -exponent_of(x)) if x.dtype.kind == "c" else x)


sign = elementwise("Sign(x: T) -> y: T", "Gives x / |x|, or 0 for 0.", sign_kernel, T=FLOATS | COMPLEX | SIGNED)


@sign.gradient("x")
def sign_gradient(grad: Tensor, x: Tensor, y: Tensor) -> Tensor:
    if not x.dtype.is_complex:
        return raw_ops.ZerosLike(x=x)
    return raw_ops.DivNoNan(x=grad - y * real_part(grad * conj(y)), y=x * conj(y))  # Only the angle matters.


def squared_difference_kernel(x: Array, y: Array) -> Array:
    difference = x - y
    if difference.dtype.kind == "c":
        return np.square(difference.real) + np.square(difference.imag)
    difference *= difference
    return difference


squared_difference = elementwise(
    "SquaredDifference(x: T, y: T) -> z: T", "Gives |x - y| squared.", squared_difference_kernel, T=NUMBERS
)


@squared_difference.gradient("x", "y")
def squared_difference_gradient(
    grad: Tensor, x: Tensor, y: Tensor, needed: tuple[bool, bool]
) -> tuple[Tensor | None, Tensor | None]:
    of_x = real_part(grad) * (x - y) * 2
    return of_x if needed[0] else None, -of_x if needed[1] else None


add_n = define("AddN(inputs: N * T) -> sum: T", "Adds tensors of one shape.", T=NUMBERS | variant)
add_n.gradient("inputs", sparse=True)(lambda grad, N: [grad] * N)


@add_n.check
def check_add_n(inputs: list[Spec]) -> Ints:
    return require_same_shape(**{f"inputs[{i}]": spec for i, spec in enumerate(inputs)})


@add_n.kernel
def add_n_kernel(inputs: list[Array]) -> Array:
    first, *others = inputs
    if first.dtype == object and not first.ndim:
        return box(reduce(operator.add, (item.item() for item in inputs)))
    is_long = first.dtype.kind in "fc" and len(inputs) > 8
    total = first.astype(np.result_type(first, np.float64) if is_long else first.dtype)
    for other in others:
        total += other
    return total
