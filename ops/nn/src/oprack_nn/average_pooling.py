"""Average pooling. It is linear, so it and its backprop op are each other's gradients."""

from __future__ import annotations

from typing import Any

from oprack import raw_ops
from oprack.pack import FLOATS, Array, Checked, Ints, Spec, define, shape_from, together
from oprack.pack.runtime import Call
from oprack_nn import _window_reductions
from oprack_nn._pooling_checks import (
    IMAGES,
    PADDED,
    VOLUMES,
    WINDOW,
    call_plain,
    check_pool,
    describe_pooling,
    is_plain_in_disguise,
)
from oprack_nn._windows import Slides, output_shape_of, require_shape

avg_pool = define(
    f"AvgPool(value: T; {WINDOW}, {PADDED}, {IMAGES}) -> output: T",
    "Takes the mean of each window of an image, not counting padding.",
    T=FLOATS,
)
avg_pool_3d = define(
    f"AvgPool3D(input: T; {WINDOW}, {PADDED}, {VOLUMES}) -> output: T",
    "Takes the mean of each window of a volume, not counting padding.",
    T=FLOATS,
)
together(avg_pool, avg_pool_3d).check(check_pool)


@together(avg_pool, avg_pool_3d).kernel
def avg_pool_kernel(x: Array, /, slides: Slides) -> Array:
    return _window_reductions.average(x, slides)


@together(avg_pool, avg_pool_3d).kernel(priority=1, when=is_plain_in_disguise)
def plain_avg_pool_kernel(x: Array, /, pooling: dict[str, Any]) -> Array:
    return call_plain("AvgPool", pooling, value=x) if x.ndim == 4 else call_plain("AvgPool3D", pooling, input=x)


avg_pool.gradient("value")(
    lambda grad, value_shape, pooling: raw_ops.AvgPoolGrad(orig_input_shape=value_shape, grad=grad, **pooling)
)
avg_pool_3d.gradient("input")(
    lambda grad, input_shape, pooling: raw_ops.AvgPool3DGrad(orig_input_shape=input_shape, grad=grad, **pooling)
)

avg_pool_grad = define(
    f"AvgPoolGrad(orig_input_shape: static int32, grad: T; {WINDOW}, {PADDED}, {IMAGES}) -> output: T",
    "Gives the gradient of AvgPool's input.",
    T=FLOATS,
)
avg_pool_3d_grad = define(
    f"AvgPool3DGrad(orig_input_shape: static int32, grad: T; {WINDOW}, {PADDED}, {VOLUMES}) -> output: T",
    "Gives the gradient of AvgPool3D's input.",
    T=FLOATS,
)


@together(avg_pool_grad, avg_pool_3d_grad).check
def check_avg_pool_grad(orig_input_shape: Array, grad: Spec, ksize: Ints, strides: Ints, call: Call) -> Checked:
    shape = shape_from("orig_input_shape", orig_input_shape)
    derived = describe_pooling("the input that orig_input_shape describes", shape, ksize, strides, call)
    require_shape("grad", grad.shape, output_shape_of(derived["slides"]))
    return Checked(shape, **derived)


@together(avg_pool_grad, avg_pool_3d_grad).kernel
def avg_pool_grad_kernel(grad: Array, slides: Slides) -> Array:
    return _window_reductions.spread_average(grad, slides)


@together(avg_pool_grad, avg_pool_3d_grad).kernel(priority=1, when=is_plain_in_disguise)
def plain_avg_pool_grad_kernel(orig_input_shape: Array, grad: Array, pooling: dict[str, Any]) -> Array:
    op = "AvgPoolGrad" if grad.ndim == 4 else "AvgPool3DGrad"
    return call_plain(op, pooling, orig_input_shape=orig_input_shape, grad=grad)


avg_pool_grad.gradient("grad")(lambda upstream, pooling: raw_ops.AvgPool(value=upstream, **pooling))
avg_pool_3d_grad.gradient("grad")(lambda upstream, pooling: raw_ops.AvgPool3D(input=upstream, **pooling))
