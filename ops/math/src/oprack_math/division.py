"""Quotients, remainders and reciprocals."""

import numpy as np

from oprack import Tensor, raw_ops
from oprack.pack import COMPLEX, FLOATS, NUMBERS, REALS, SIGNED, Array, conj, elementwise, together
from oprack_math._numerics import quotient, require_divisor, zero_where
from oprack_math._rules import masked

div = elementwise("Div(x: T, y: T) -> z: T", "Divides; integers round toward zero.", quotient, T=NUMBERS)
real_div = elementwise("RealDiv(x: T, y: T) -> z: T", "Divides real or complex numbers.", quotient, T=FLOATS | COMPLEX)
together(div, real_div).gradient("x")(lambda grad, y: grad / conj(y))
together(div, real_div).gradient("y")(lambda grad, y, z: -(grad * conj(z) / conj(y)))

div_no_nan = elementwise(
    "DivNoNan(x: T, y: T) -> z: T",
    "Divides, but gives 0 wherever y is 0.",
    lambda x, y: zero_where(y == 0, quotient(x, y)),
    T=FLOATS | COMPLEX,
)
div_no_nan.gradient("x")(lambda grad, y: raw_ops.DivNoNan(x=grad, y=conj(y)))
div_no_nan.gradient("y")(lambda grad, y, z: -raw_ops.DivNoNan(x=grad * conj(z), y=conj(y)))

xdivy = elementwise(
    "Xdivy(x: T, y: T) -> z: T",
    "Divides, but gives 0 wherever x is 0.",
    lambda x, y: zero_where(x == 0, quotient(x, y)),
    T=FLOATS | COMPLEX,
)
xdivy.gradient("y")(lambda grad, y, z: -grad * conj(raw_ops.Xdivy(x=z, y=y)))


@xdivy.gradient("x")
def xdivy_gradient(grad: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return masked((x != 0) | (y != 0), raw_ops.Xdivy(x=grad, y=conj(y)))


def floor_div_kernel(x: Array, y: Array) -> Array:
    require_divisor(x, y)
    if x.dtype.kind != "f" or max(x.size, y.size) < 256:
        return np.floor_divide(x, y)
    # NumPy's own is exact but slow. Rounding can only mislead where the quotient comes out whole.
    ratio = x / y
    floor = np.floor(ratio)
    return np.floor_divide(x, y, out=floor, where=floor == ratio)


def floor_mod_kernel(x: Array, y: Array) -> Array:
    require_divisor(x, y)
    return np.mod(x, y)


def truncate_div_kernel(x: Array, y: Array) -> Array:
    return np.trunc(x / y) if x.dtype.kind == "f" else quotient(x, y)


def truncate_mod_kernel(x: Array, y: Array) -> Array:
    require_divisor(x, y)
    return np.fmod(x, y)


floor_div = elementwise("FloorDiv(x: T, y: T) -> z: T", "Divides and rounds down.", floor_div_kernel, T=REALS)
truncate_div = elementwise(
    "TruncateDiv(x: T, y: T) -> z: T", "Divides and rounds toward zero.", truncate_div_kernel, T=REALS
)
floor_div.on_sizes(np.floor_divide)
together(floor_div, truncate_div).not_differentiable()

floor_mod = elementwise(
    "FloorMod(x: T, y: T) -> z: T", "Gives the remainder, with the sign of y.", floor_mod_kernel, T=REALS
)
floor_mod.on_sizes(np.mod)
floor_mod.gradient("y")(lambda grad, x, y: -grad * (x // y))

mod, truncate_mod = (
    elementwise(f"{name}(x: T, y: T) -> z: T", "Gives the remainder, with the sign of x.", truncate_mod_kernel, T=REALS)
    for name in ("Mod", "TruncateMod")
)
together(floor_mod, mod, truncate_mod).gradient("x")(lambda grad: grad)
together(mod, truncate_mod).gradient("y")(lambda grad, x, y: -grad * raw_ops.Round(x=(x - raw_ops.Mod(x=x, y=y)) / y))

reciprocal, inv = (
    elementwise(
        f"{name}(x: T) -> y: T",
        "Gives 1 / x.",
        lambda x: quotient(np.ones((), x.dtype), x),
        T=FLOATS | COMPLEX | SIGNED,
    )
    for name in ("Reciprocal", "Inv")
)
together(reciprocal, inv).gradient("x")(lambda grad, y: raw_ops.ReciprocalGrad(y=y, dy=grad))
