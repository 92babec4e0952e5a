"""Local response normalisation, and the L2 penalty."""

from __future__ import annotations

import numpy as np

from oprack import float32, float64, raw_ops
from oprack.pack import FLOATS, Array, Checked, Spec, define, require, require_rank, require_same_shape
from oprack_nn import _window_reductions
from oprack_nn._windows import LIMIT, Slide

l2_loss = define("L2Loss(t: T) -> output: T", "Gives half the sum of the squares.", T=FLOATS)
l2_loss.check(lambda: ())
l2_loss.gradient("t")(lambda grad, t: grad * t)


@l2_loss.kernel
def l2_loss_kernel(t: Array) -> Array:
    flat = t.ravel()
    whole = flat.size - flat.size % 256
    rows, tail = flat[:whole].reshape(-1, 256), flat[whole:]
    squares = np.vecdot(rows, rows).sum(dtype=np.float64) + np.square(tail, dtype=np.float64).sum()
    if 1e-20 < squares < np.inf:  # Then nothing overflowed in those short sums, and what underflowed does not matter.
        return np.asarray(squares / 2)
    wide = flat.astype(np.float64)
    return np.asarray((wide / 2 * wide).sum())


ATTRS = "depth_radius: int = 5, bias: float = 1, alpha: float = 1, beta: float = 0.5"
TYPES = (FLOATS - float64).defaulting_to(float32)

lrn = define(
    f"LRN(input: T; {ATTRS}) -> output: T",
    "Divides each value by (bias + alpha * the sum of squares of nearby channels) ** beta.",
    T=TYPES,
)
lrn_grad = define(
    f"LRNGrad(input_grads: T, input_image: T, output_image: T; {ATTRS}) -> output: T",
    "Gives the gradient of LRN's input.",
    T=TYPES,
)


@lrn.check
def check_lrn(input: Spec, depth_radius: int) -> Checked:
    require_rank("input", input, 4)
    require(0 <= depth_radius < LIMIT, f"depth_radius must be in [0, 2**31), but is {depth_radius}")
    return Checked(input.shape, radius=min(depth_radius, input.shape[3]))


@lrn_grad.check
def check_lrn_grad(input_grads: Spec, input_image: Spec, output_image: Spec, depth_radius: int) -> Checked:
    require_same_shape(input_grads=input_grads, input_image=input_image, output_image=output_image)
    return check_lrn(input_image, depth_radius)


def nearby_sums(x: Array, radius: int) -> Array:
    """Add up the channels that lie within a radius of each."""
    depth = x.shape[-1]
    rows = x.reshape(-1, depth)
    if depth <= min(64 * radius, 1024) and np.isfinite(x).all():  # A band of ones, whose zeros would spread infinities.
        band = np.abs(np.arange(depth) - np.arange(depth)[:, None]) <= radius
        return np.asarray(rows @ band.astype(x.dtype)).reshape(x.shape)
    slides = Slide(len(rows), len(rows)), Slide(depth, depth, 2 * radius + 1, before=radius, after=radius)
    return _window_reductions.total(rows, slides).reshape(x.shape)


def norm_of(x: Array, radius: int, bias: float, alpha: float) -> Array:
    """Return what LRN raises to beta: in float64, if squares that matter could leave the range of float32."""
    is_tame = bias > 1e-10 and 0 <= alpha < 1e10 and max(x.max(), -x.min()) < 1e10
    norm = nearby_sums(np.square(x, dtype=np.float32 if is_tame else np.float64), radius)
    norm *= alpha
    norm += bias
    return norm


@lrn.kernel
def lrn_kernel(input: Array, radius: int, bias: float, alpha: float, beta: float) -> Array:
    if not input.size:
        return input
    norm = norm_of(input, radius, bias, alpha)
    norm **= beta
    return np.divide(input, norm, out=norm)


@lrn_grad.kernel
def lrn_grad_kernel(
    input_grads: Array, input_image: Array, output_image: Array, radius: int, bias: float, alpha: float, beta: float
) -> Array:
    if not input_image.size:
        return input_image
    norm = norm_of(input_image, radius, bias, alpha)
    through_norm = nearby_sums(input_grads / norm * output_image, radius) * (2 * alpha * beta)
    return np.asarray(input_grads / norm**beta - input_image * through_norm)


lrn.gradient("input")(
    lambda grad, input, output, depth_radius, bias, alpha, beta: raw_ops.LRNGrad(
        input_grads=grad,
        input_image=input,
        output_image=output,
        depth_radius=depth_radius,
        bias=bias,
        alpha=alpha,
        beta=beta,
    )
)
