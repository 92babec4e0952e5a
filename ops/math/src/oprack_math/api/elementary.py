"""Roots, exponentials, logarithms, trigonometry, and the parts of complex numbers."""

import math

from oprack import Tensor, complex64, complex128, convert_to_tensor, float64, raw_ops
from oprack.pack.api import Like, Name, cast, common, public
from oprack_math.api._operands import binary


@public("", "math")
def sqrt(x: Like, name: Name = None) -> Tensor:
    """Return the square root."""
    return raw_ops.Sqrt(x=x)


@public("math")
def rsqrt(x: Like, name: Name = None) -> Tensor:
    """Return `1 / sqrt(x)`."""
    return raw_ops.Rsqrt(x=x)


@public("", "math")
def exp(x: Like, name: Name = None) -> Tensor:
    """Return e to the power of `x`."""
    return raw_ops.Exp(x=x)


@public("math")
def expm1(x: Like, name: Name = None) -> Tensor:
    """Return `exp(x) - 1`, accurately for small `x`."""
    return raw_ops.Expm1(x=x)


@public("math")
def log(x: Like, name: Name = None) -> Tensor:
    """Return the natural logarithm."""
    return raw_ops.Log(x=x)


@public("math")
def log1p(x: Like, name: Name = None) -> Tensor:
    """Return `log(1 + x)`, accurately for small `x`."""
    return raw_ops.Log1p(x=x)


@public("math")
def xlogy(x: Like, y: Like, name: Name = None) -> Tensor:
    """Return `x * log(y)`, or 0 where `x` is 0."""
    return binary(raw_ops.Xlogy, x, y)


@public("math")
def xlog1py(x: Like, y: Like, name: Name = None) -> Tensor:
    """Return `x * log1p(y)`, or 0 where `x` is 0."""
    return binary(raw_ops.Xlog1py, x, y)


@public("", "math", "nn")
def sigmoid(x: Like, name: Name = None) -> Tensor:
    """Return `1 / (1 + exp(-x))`."""
    return raw_ops.Sigmoid(x=x)


@public("", "math")
def sin(x: Like, name: Name = None) -> Tensor:
    """Return the sine of an angle in radians."""
    return raw_ops.Sin(x=x)


@public("", "math")
def cos(x: Like, name: Name = None) -> Tensor:
    """Return the cosine of an angle in radians."""
    return raw_ops.Cos(x=x)


@public("", "math")
def tan(x: Like, name: Name = None) -> Tensor:
    """Return the tangent of an angle in radians."""
    return raw_ops.Tan(x=x)


@public("", "math")
def asin(x: Like, name: Name = None) -> Tensor:
    """Return the angle in radians that has this sine."""
    return raw_ops.Asin(x=x)


@public("", "math")
def acos(x: Like, name: Name = None) -> Tensor:
    """Return the angle in radians that has this cosine."""
    return raw_ops.Acos(x=x)


@public("", "math")
def atan(x: Like, name: Name = None) -> Tensor:
    """Return the angle in radians that has this tangent."""
    return raw_ops.Atan(x=x)


@public("", "math")
def atan2(y: Like, x: Like, name: Name = None) -> Tensor:
    """Return the angle of the point (x, y), from -pi to pi."""
    return binary(raw_ops.Atan2, x, y)


@public("", "math")
def sinh(x: Like, name: Name = None) -> Tensor:
    """Return the hyperbolic sine."""
    return raw_ops.Sinh(x=x)


@public("", "math")
def cosh(x: Like, name: Name = None) -> Tensor:
    """Return the hyperbolic cosine."""
    return raw_ops.Cosh(x=x)


@public("", "math", "nn")
def tanh(x: Like, name: Name = None) -> Tensor:
    """Return the hyperbolic tangent."""
    return raw_ops.Tanh(x=x)


@public("", "math")
def asinh(x: Like, name: Name = None) -> Tensor:
    """Return the inverse of `sinh`."""
    return raw_ops.Asinh(x=x)


@public("", "math")
def acosh(x: Like, name: Name = None) -> Tensor:
    """Return the inverse of `cosh`."""
    return raw_ops.Acosh(x=x)


@public("", "math")
def atanh(x: Like, name: Name = None) -> Tensor:
    """Return the inverse of `tanh`."""
    return raw_ops.Atanh(x=x)


@public("", "dtypes")
def complex_(real: Like, imag: Like, name: Name = None) -> Tensor:
    """Return `real + imag * 1j`."""
    real, imag = common(real, imag)
    return raw_ops.Complex(real=real, imag=imag, Tout=complex128 if real.dtype is float64 else complex64)


@public("math")
def real(input: Like, name: Name = None) -> Tensor:
    """Return the real part. A real tensor is its own."""
    z = convert_to_tensor(input)
    return raw_ops.Real(input=z, Tout=z.dtype.real_dtype) if z.dtype.is_complex else z


@public("math")
def imag(input: Like, name: Name = None) -> Tensor:
    """Return the imaginary part, which for a real tensor is zeros."""
    z = convert_to_tensor(input)
    return raw_ops.Imag(input=z, Tout=z.dtype.real_dtype) if z.dtype.is_complex else raw_ops.ZerosLike(x=z)


@public("math")
def conj(x: Like, name: Name = None) -> Tensor:
    """Return the complex conjugate. A real tensor is its own."""
    z = convert_to_tensor(x)
    return raw_ops.Conj(input=z) if z.dtype.is_complex else z


@public("math")
def angle(input: Like, name: Name = None) -> Tensor:
    """Return the argument of a complex number, from -pi to pi. That of a real one is 0, or pi if it is negative."""
    z = convert_to_tensor(input)
    return raw_ops.Angle(input=z, Tout=z.dtype.real_dtype) if z.dtype.is_complex else cast(z < 0, z.dtype) * math.pi
