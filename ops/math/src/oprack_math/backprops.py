"""Gradients that are ops of their own: each takes a function's output y, and the gradient dy that reached it."""

from collections.abc import Callable

import numpy as np

from oprack import DType, Tensor, raw_ops
from oprack.pack import COMPLEX, FLOATS, Array, conj, define, elementwise, provide, require_same_shape
from oprack_math._numerics import quotient, zero_where
from oprack_math._rules import BY_OUTPUT


def backprop(
    of: str, kernel: Callable[[Array, Array], Array], curvature: Callable[[Tensor], Tensor], conjugates: bool = True
) -> None:
    """Define `dy * slope(y)`. `curvature` is the derivative of that slope with respect to y.

    As in TensorFlow, some of these ops conjugate a complex y, and others leave that to their caller.
    """
    name = f"{of}Grad"
    op = define(f"{name}(y: T, dy: T) -> z: T", f"Passes a gradient back through {of}.", T=FLOATS | COMPLEX)
    op.check(lambda y, dy: require_same_shape(y=y, dy=dy))
    op.kernel(lambda y, dy: kernel(np.conj(y) if conjugates and y.dtype.kind == "c" else y, dy))
    op.gradient("dy")(lambda grad, y: getattr(raw_ops, name)(y=conj(y), dy=grad))

    @op.gradient("y")
    def gradient(grad: Tensor, y: Tensor, dy: Tensor) -> Tensor:
        return raw_ops.MulNoNan(x=conj(curvature(y)), y=conj(grad) * dy if conjugates else grad * conj(dy))


# These have a pole at x = 0, which must not turn a gradient of 0 into NaN.
for _of in ("Reciprocal", "Inv"):
    backprop(_of, lambda y, dy: zero_where(dy == 0, -dy * y * y), lambda y: -2 * y)
backprop("Sqrt", lambda y, dy: zero_where(dy == 0, quotient(dy, y + y)), lambda y: -0.5 / y / y)
backprop("Rsqrt", lambda y, dy: zero_where(dy == 0, -0.5 * y * dy * y * y), lambda y: -1.5 * y * y)

backprop("Sigmoid", lambda y, dy: (1 - y) * y * dy, lambda y: 1 - 2 * y, conjugates=False)
backprop("Tanh", lambda y, dy: (1 - y) * (1 + y) * dy, lambda y: -2 * y, conjugates=False)


def tanh_slope_kernel(x: Array, y: Array) -> Array:
    return np.exp(-2 * abs(x)) * (1 + abs(y) * (2 + abs(y)))


tanh_slope = elementwise(
    "_TanhSlope(x: T, y: T) -> z: T",
    "Gives 1 - y * y for y = tanh(x), without the cancellation of that form far from 0.",
    tanh_slope_kernel,
    T=FLOATS,
)


@tanh_slope.gradient("x")
def tanh_slope_by_input(grad: Tensor, y: Tensor, z: Tensor, T: DType) -> Tensor | None:
    """Where tanh's own gradient comes from its output, the way through y would lose the tail."""
    return grad * y * z * -2 if T in BY_OUTPUT else None


@tanh_slope.gradient("y")
def tanh_slope_by_output(grad: Tensor, y: Tensor, T: DType) -> Tensor | None:
    """Elsewhere it is a function of y alone, so derivatives of every order are short polynomials in y and z."""
    return None if T in BY_OUTPUT else grad * y * -2


@provide("saved_as", "_TanhSlope")
def tanh_slope_in_parts(x: Tensor, y: Tensor) -> Tensor:
    """The first form cancels far from 0, and the other has a kink at 0."""
    size = abs(x)
    small = raw_ops.Exp(x=size * -2)
    return raw_ops.SelectV2(condition=size < 1, t=1 - y * y, e=4 * small / raw_ops.Square(x=1 + small))
