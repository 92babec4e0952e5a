"""What the gradients of several families share."""

from collections.abc import Callable

from oprack import Tensor, complex128, float32, float64, raw_ops
from oprack.pack import COMPLEX, Op, cast, conj, wide

# Tanh's and Sigmoid's gradients take one op if they go by the output, which training in float32 counts on.
BY_OUTPUT = COMPLEX | float32


def widest(x: Tensor) -> Tensor:
    """Return x in double precision, for steps that would overflow or cancel in its own."""
    return cast(x, complex128 if x.dtype.is_complex else float64)


def masked(condition: Tensor, x: Tensor) -> Tensor:
    """Return x where the condition holds and 0 elsewhere, even where x is not finite."""
    return raw_ops.SelectV2(condition=condition, t=x, e=0)


def real_part(x: Tensor) -> Tensor:
    """Drop the imaginary part, and keep the type."""
    return (x + conj(x)) * 0.5 if x.dtype.is_complex else x


def derivative(op: Op, slope: Callable[[Tensor], Tensor]) -> None:
    """Register the gradient of an elementwise function of x from its derivative."""
    op.gradient("x")(lambda grad, x: cast(wide(grad) * conj(slope(wide(x))), x.dtype))
