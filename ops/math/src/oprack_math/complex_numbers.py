"""Ops that build complex numbers and take them apart."""

from collections.abc import Callable

import numpy as np

from oprack import DType, Tensor, complex64, complex128, float32, float64, raw_ops
from oprack.pack import COMPLEX, Array, Ints, Op, Spec, TypeSet, broadcast_shapes, conj, define, elementwise, require
from oprack_math._numerics import complex_from

PARTS = TypeSet([float32, float64])


def _join(real: Tensor | int, imag: Tensor | int, dtype: DType) -> Tensor:
    return raw_ops.Complex(real=real, imag=imag, Tout=complex64 if dtype is float32 else complex128)


complex_ = define(
    "Complex(real: T, imag: T; Tout: type = complex64) -> out: Tout",
    "Builds complex numbers from their parts.",
    broadcasts=True,
    T=PARTS.defaulting_to(float32),
    Tout=COMPLEX,
)
complex_.kernel(complex_from)
complex_.gradient("real")(lambda grad: raw_ops.Real(input=grad, Tout=grad.dtype.real_dtype))
complex_.gradient("imag")(lambda grad: raw_ops.Imag(input=grad, Tout=grad.dtype.real_dtype))


@complex_.check
def check_complex(real: Spec, imag: Spec, Tout: DType) -> Ints:
    require(Tout.real_dtype is real.dtype, f"Tout is {Tout}, which is not made of {real.dtype} parts")
    return broadcast_shapes(real=real.shape, imag=imag.shape)


def part(name: str, doc: str, kernel: Callable[[Array], Array], input: str = "input", output: str = "output") -> Op:
    signature = f"{name}({input}: T; Tout: type = float32) -> {output}: Tout"
    op = define(signature, doc, T=COMPLEX.defaulting_to(complex64), Tout=PARTS)
    op.check(check_part)
    op.kernel(lambda z, /: kernel(z))
    return op


def check_part(z: Spec, /, Tout: DType) -> Ints:
    require(Tout is z.dtype.real_dtype, f"Tout must be {z.dtype.real_dtype} for {z.dtype}, not {Tout}")
    return z.shape


real = part("Real", "Takes the real part.", np.real)
real.gradient("input")(lambda grad: _join(grad, 0, grad.dtype))

imag = part("Imag", "Takes the imaginary part.", np.imag)
imag.gradient("input")(lambda grad: _join(0, grad, grad.dtype))

angle = part("Angle", "Gives the angle from the positive real axis, in radians.", np.angle)
angle.gradient("input")(lambda grad, input: raw_ops.DivNoNan(x=_join(0, grad, grad.dtype), y=conj(input)))

complex_abs = part("ComplexAbs", "Gives the magnitude of complex numbers.", np.abs, "x", "y")
complex_abs.gradient("x")(lambda grad, x: _join(grad, 0, grad.dtype) * raw_ops.Sign(x=x))

conjugate = elementwise(
    "Conj(input: T) -> output: T", "Negates the imaginary part.", np.conj, T=COMPLEX.defaulting_to(complex64)
)
conjugate.gradient("input")(lambda grad: conj(grad))
