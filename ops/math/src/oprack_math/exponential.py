"""Exponentials, logarithms, powers and roots."""

import numpy as np

from oprack import DType, Tensor, raw_ops
from oprack.pack import COMPLEX, FLOATS, NUMBERS, Array, cast, conj, elementwise, require, wide
from oprack_math._numerics import complex_from, quotient, zero_where
from oprack_math._rules import BY_OUTPUT, masked

INEXACT = FLOATS | COMPLEX

exp = elementwise("Exp(x: T) -> y: T", "Raises e to the power x.", np.exp, T=INEXACT)
exp.gradient("x")(lambda grad, y: grad * conj(y))

expm1 = elementwise("Expm1(x: T) -> y: T", "Gives exp(x) - 1, accurately for small x.", np.expm1, T=INEXACT)
expm1.gradient("x")(lambda grad, x: grad * conj(raw_ops.Exp(x=x)))

log = elementwise("Log(x: T) -> y: T", "Takes the natural logarithm.", np.log, T=INEXACT)
log.gradient("x")(lambda grad, x: grad / conj(x))


def log1p_kernel(x: Array) -> Array:
    if x.dtype.kind != "c":
        return np.log1p(x)
    z = x.astype(np.complex128)  # NumPy's complex log1p adds the 1 first, and so loses a small x.
    a, b = z.real, z.imag
    magnitude = np.where(abs(z) < 0.5, np.log1p(a * (2 + a) + b * b) / 2, np.log(np.hypot(1 + a, b)))
    return complex_from(magnitude, np.arctan2(b, 1 + a)).astype(x.dtype)


log1p = elementwise("Log1p(x: T) -> y: T", "Gives log(1 + x), accurately for small x.", log1p_kernel, T=INEXACT)
log1p.gradient("x")(lambda grad, x: grad / conj(1 + x))

xlogy = elementwise(
    "Xlogy(x: T, y: T) -> z: T",
    "Gives x * log(y), or 0 wherever x is 0.",
    lambda x, y: zero_where(x == 0, x * np.log(y)),
    T=INEXACT,
)
xlogy.gradient("x")(lambda grad, x, y: _weight_gradient(grad, x, raw_ops.Log(x=y)))
xlogy.gradient("y")(lambda grad, x, y: grad * conj(raw_ops.Xdivy(x=x, y=y)))

xlog1py = elementwise(
    "Xlog1py(x: T, y: T) -> z: T",
    "Gives x * log(1 + y), or 0 wherever x is 0.",
    lambda x, y: zero_where(x == 0, x * log1p_kernel(y)),
    T=INEXACT,
)
xlog1py.gradient("x")(lambda grad, x, y: _weight_gradient(grad, x, raw_ops.Log1p(x=y)))
xlog1py.gradient("y")(lambda grad, x, y: grad * conj(raw_ops.Xdivy(x=x, y=1 + y)))


def _weight_gradient(grad: Tensor, weight: Tensor, logarithm: Tensor) -> Tensor:
    """A weight of 0 still has a gradient, unless it hides a logarithm that is not finite."""
    return grad * conj(masked((weight != 0) | raw_ops.IsFinite(x=abs(logarithm)), logarithm))


sqrt = elementwise("Sqrt(x: T) -> y: T", "Takes the square root.", np.sqrt, T=INEXACT)
sqrt.gradient("x")(lambda grad, y: raw_ops.SqrtGrad(y=y, dy=grad))

rsqrt = elementwise("Rsqrt(x: T) -> y: T", "Gives 1 / sqrt(x).", lambda x: 1 / np.sqrt(x), T=INEXACT)
rsqrt.gradient("x")(lambda grad, y: raw_ops.RsqrtGrad(y=y, dy=grad))


def sigmoid_kernel(x: Array) -> Array:
    if x.dtype == np.float32:
        return 1 / (1 + np.exp(-x, dtype=np.float64))
    # Neither exponential overflows, so the left tail reaches down into the subnormals.
    if x.dtype.kind != "c":
        return np.exp(np.minimum(x, 0)) / (1 + np.exp(-abs(x)))
    small = np.exp(np.where(x.real < 0, x, -x))
    return quotient(np.where(x.real < 0, small, 1), 1 + small)


sigmoid = elementwise("Sigmoid(x: T) -> y: T", "Gives 1 / (1 + exp(-x)).", sigmoid_kernel, T=INEXACT)


@sigmoid.gradient("x")
def sigmoid_gradient(grad: Tensor, x: Tensor, y: Tensor, T: DType) -> Tensor:
    if T in BY_OUTPUT:
        return raw_ops.SigmoidGrad(y=conj(y), dy=grad)
    half = wide(x) / 2
    return cast(wide(grad) * (raw_ops._TanhSlope(x=half, y=raw_ops.Tanh(x=half)) / 4), T)


def pow_kernel(x: Array, y: Array) -> Array:
    if x.dtype.kind == "i" and x.size and y.size:
        require(y.min() >= 0, f"y contains {y.min()}, and integers cannot be raised to a negative power")
    if x.dtype == np.float32 and not y.ndim and y == 3:  # GELU's cube, without the cost of a general power.
        return x * x * x
    if x.dtype.kind == "f" and y.size == 1 and y == 0.5:  # NumPy would take a root, which differs at -inf and -0.
        return np.power(np.where(x == -np.inf, np.inf, x + 0), y)
    return np.power(x, y, dtype=np.complex128 if x.dtype.kind == "c" else None)


pow_ = elementwise("Pow(x: T, y: T) -> z: T", "Raises x to the power y.", pow_kernel, T=NUMBERS)


@pow_.gradient("x")
def pow_base_gradient(grad: Tensor, x: Tensor, y: Tensor) -> Tensor:
    y = wide(y)
    return cast(raw_ops.MulNoNan(x=conj(wide(x) ** (y - 1)), y=wide(grad) * conj(y)), grad.dtype)


@pow_.gradient("y")
def pow_exponent_gradient(grad: Tensor, x: Tensor, y: Tensor) -> Tensor:
    base = raw_ops.SelectV2(condition=x != 0 if x.dtype.is_complex else x > 0, t=wide(x), e=1)
    root = base ** (wide(y) / 2)  # The power itself may overflow where its derivative does not.
    slope = raw_ops.MulNoNan(x=raw_ops.Log(x=base), y=root) * root
    return cast(raw_ops.MulNoNan(x=conj(slope), y=wide(grad)), grad.dtype)
