"""Circular and hyperbolic functions, and their inverses."""

from collections.abc import Callable

import numpy as np

from oprack import DType, Tensor, float64, raw_ops
from oprack.pack import COMPLEX, FLOATS, Op, cast, conj, elementwise, wide
from oprack_math._rules import BY_OUTPUT, derivative


def function(name: str, noun: str, kernel: np.ufunc, slope: Callable[[Tensor], Tensor] | None = None) -> Op:
    op = elementwise(f"{name}(x: T) -> y: T", f"Takes the {noun}.", kernel, T=FLOATS | COMPLEX)
    if slope:
        derivative(op, slope)
    return op


def _asinh_slope(x: Tensor) -> Tensor:
    if x.dtype.is_complex:
        return raw_ops.Rsqrt(x=1 + x * x)
    return 1 / abs(raw_ops.Complex(real=x, imag=1, Tout=f"complex{16 * x.dtype.size}"))  # x * x could overflow.


def _one_minus_square(x: Tensor) -> Tensor:
    """The first form cancels near 1, and the derivative of the second near 0."""
    return raw_ops.SelectV2(condition=abs(x) < 0.5, t=1 - x * x, e=(1 - x) * (1 + x))


function("Sin", "sine of an angle in radians", np.sin, lambda x: raw_ops.Cos(x=x))
function("Cos", "cosine of an angle in radians", np.cos, lambda x: -raw_ops.Sin(x=x))
function("Tan", "tangent of an angle in radians", np.tan, lambda x: 1 / raw_ops.Square(x=raw_ops.Cos(x=x)))
function("Asin", "inverse sine", np.arcsin, lambda x: raw_ops.Rsqrt(x=_one_minus_square(x)))
function("Acos", "inverse cosine", np.arccos, lambda x: -raw_ops.Rsqrt(x=_one_minus_square(x)))
function("Atan", "inverse tangent", np.arctan, lambda x: 1 / (1 + x * x))
function("Sinh", "hyperbolic sine", np.sinh, lambda x: raw_ops.Cosh(x=x))
function("Cosh", "hyperbolic cosine", np.cosh, lambda x: raw_ops.Sinh(x=x))
function("Asinh", "inverse hyperbolic sine", np.arcsinh, _asinh_slope)
function("Acosh", "inverse hyperbolic cosine", np.arccosh, lambda x: raw_ops.Rsqrt(x=x - 1) * raw_ops.Rsqrt(x=x + 1))
function("Atanh", "inverse hyperbolic tangent", np.arctanh, lambda x: 1 / _one_minus_square(x))

tanh = function("Tanh", "hyperbolic tangent", np.tanh)


@tanh.gradient("x")
def tanh_gradient(grad: Tensor, x: Tensor, y: Tensor, T: DType) -> Tensor:
    if T in BY_OUTPUT:
        return raw_ops.TanhGrad(y=conj(y), dy=grad)
    x, y = (x, y) if T is float64 else (wide(x), raw_ops.Tanh(x=wide(x)))
    return cast(wide(grad) * raw_ops._TanhSlope(x=x, y=y), T)


atan2 = elementwise("Atan2(y: T, x: T) -> z: T", "Gives the angle of the point (x, y).", np.arctan2, T=FLOATS)


@atan2.gradient("y", "x")
def atan2_gradient(grad: Tensor, y: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
    # Scaled to the unit square, so that the squares stay in range. The origin gets 0.
    limit = float(wide(grad).dtype.max)
    y, x = (raw_ops.ClipByValue(t=wide(leg), clip_value_min=-limit, clip_value_max=limit) for leg in (y, x))
    scale = raw_ops.StopGradient(input=raw_ops.Maximum(x=abs(x), y=abs(y)))
    y, x = raw_ops.DivNoNan(x=y, y=scale), raw_ops.DivNoNan(x=x, y=scale)
    radius = (x * x + y * y) * scale
    of_y, of_x = (cast(wide(grad) * raw_ops.DivNoNan(x=leg, y=radius), grad.dtype) for leg in (x, -y))
    return of_y, of_x
