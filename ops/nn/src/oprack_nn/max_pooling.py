"""Max pooling. Its `Grad` ops scatter to each window's first maximum and its `GradGrad` ops gather from there."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oprack import DType, Tensor, float32, raw_ops
from oprack.pack import (
    FLOATS,
    INDICES,
    REALS,
    Array,
    Checked,
    Ints,
    Spec,
    define,
    require,
    require_indices,
    together,
)
from oprack.pack.runtime import Call
from oprack_nn import _window_reductions
from oprack_nn._pooling_checks import (
    EXPLICIT,
    IMAGES,
    PADDED,
    VECTORED,
    VOLUMES,
    WINDOW,
    WINDOW_INPUTS,
    call_plain,
    check_pool,
    describe_pooling,
    is_plain_in_disguise,
)
from oprack_nn._windows import Slides, output_shape_of, require_shape

Pooling = dict[str, Any]
ORIGINALS = "orig_input: T, orig_output: T, grad: T"

max_pool = define(
    f"MaxPool(input: T; {WINDOW}, {EXPLICIT}, {VECTORED}) -> output: T",
    "Takes the largest value in each window of an image.",
    T=REALS.defaulting_to(float32),
)
max_pool_v2 = define(
    f"MaxPoolV2(input: T, {WINDOW_INPUTS}; {PADDED}, {VECTORED}) -> output: T",
    "Is MaxPool with the window given as tensors.",
    T=REALS.defaulting_to(float32),
)
max_pool_3d = define(
    f"MaxPool3D(input: T; {WINDOW}, {PADDED}, {VOLUMES}) -> output: T",
    "Takes the largest value in each window of a volume.",
    T=FLOATS,
)
pools = together(max_pool, max_pool_v2, max_pool_3d)
pools.check(check_pool)


@pools.kernel
def max_pool_kernel(input: Array, slides: Slides) -> Array:
    return _window_reductions.maximum(input, slides)


@pools.kernel(priority=1, when=is_plain_in_disguise)
def plain_max_pool_kernel(input: Array, pooling: Pooling) -> Array:
    return call_plain("MaxPool" if input.ndim == 4 else "MaxPool3D", pooling, input=input)


@pools.gradient("input")
def max_pool_gradient(grad: Tensor, input: Tensor, output: Tensor, pooling: Pooling) -> Any:
    if pooling["data_format"] == "NCHW_VECT_C":  # Its fifth axis is like the last of a volume, and is not pooled.
        require(pooling["padding"] != "EXPLICIT", "MaxPool has no gradient for NCHW_VECT_C with explicit padding")
        window = {name: (*pooling[name], 1) for name in ("ksize", "strides")}
        pooling = {**window, "padding": pooling["padding"], "data_format": "NCDHW"}
    return scatter_to_maxima(grad, input, output, pooling)


max_pool_grad = define(
    f"MaxPoolGrad({ORIGINALS}; {WINDOW}, {EXPLICIT}, {IMAGES}) -> output: T",
    "Gives the gradient of MaxPool's input.",
    T=REALS.defaulting_to(float32),
)
max_pool_grad_v2 = define(
    f"MaxPoolGradV2({ORIGINALS}, {WINDOW_INPUTS}; {PADDED}, {IMAGES}) -> output: T",
    "Gives the gradient of MaxPoolV2's input.",
    T=REALS.defaulting_to(float32),
)
max_pool_3d_grad = define(
    f"MaxPool3DGrad(orig_input: TInput, orig_output: TInput, grad: T; {WINDOW}, {PADDED}, {VOLUMES}) -> output: T",
    "Gives the gradient of MaxPool3D's input.",
    T=FLOATS.defaulting_to(float32),
    TInput=FLOATS.defaulting_to(float32),
)
scatters = together(max_pool_grad, max_pool_grad_v2, max_pool_3d_grad)


@scatters.check
def check_scatter(orig_input: Spec, orig_output: Spec, grad: Spec, ksize: Ints, strides: Ints, call: Call) -> Checked:
    derived = describe_pooling("orig_input", orig_input.shape, ksize, strides, call)
    require_shape("orig_output", orig_output.shape, output_shape_of(derived["slides"]))
    require_shape("grad", grad.shape, orig_output.shape)
    return Checked(orig_input.shape, **derived)


@scatters.kernel
def scatter_kernel(orig_input: Array, grad: Array, slides: Slides) -> Array:
    return _window_reductions.scatter(grad, _window_reductions.argmax(orig_input, slides), orig_input.shape)


@scatters.kernel(priority=1, when=is_plain_in_disguise)
def plain_scatter_kernel(orig_input: Array, orig_output: Array, grad: Array, pooling: Pooling) -> Array:
    op = "MaxPoolGrad" if grad.ndim == 4 else "MaxPool3DGrad"
    return call_plain(op, pooling, orig_input=orig_input, orig_output=orig_output, grad=grad)


@scatters.gradient("grad")
def gather_from_maxima(upstream: Tensor, orig_input: Tensor, orig_output: Tensor, pooling: Pooling) -> Any:
    x, y = orig_input, orig_output
    if upstream.dtype != x.dtype:  # Only MaxPool3DGrad mixes types. No value changes in float64.
        x, y, wide = (raw_ops.Cast(x=tensor, DstT="float64") for tensor in (x, y, upstream))
        return raw_ops.Cast(x=gather_from_maxima(wide, x, y, pooling), DstT=upstream.dtype)
    if pooling["padding"] == "EXPLICIT":
        return raw_ops._MaxPoolGradGradExplicit(orig_input=x, orig_output=y, grad=upstream, **pooling)
    op = raw_ops.MaxPoolGradGrad if len(pooling["ksize"]) == 4 else raw_ops.MaxPool3DGradGrad
    attrs = {name: value for name, value in pooling.items() if name != "explicit_paddings"}
    return op(orig_input=x, orig_output=y, grad=upstream, **attrs)


gathers = together(
    define(
        f"MaxPoolGradGrad({ORIGINALS}; {WINDOW}, {PADDED}, {IMAGES}) -> output: T",
        "Picks from grad where each window of orig_input is largest, which is the gradient of MaxPoolGrad.",
        T=REALS,
    ),
    define(
        f"MaxPoolGradGradV2({ORIGINALS}, {WINDOW_INPUTS}; {PADDED}, {IMAGES}) -> output: T",
        "Is MaxPoolGradGrad with the window given as tensors.",
        T=REALS,
    ),
    define(
        f"MaxPool3DGradGrad({ORIGINALS}; {WINDOW}, {PADDED}, {VOLUMES}) -> output: T",
        "Is MaxPoolGradGrad for volumes.",
        T=REALS,
    ),
    define(
        f"_MaxPoolGradGradExplicit({ORIGINALS}; {WINDOW}, {EXPLICIT}, {IMAGES}) -> output: T",
        "Is MaxPoolGradGrad with explicit padding.",
        T=REALS,
    ),
)


@gathers.check
def check_gather(orig_input: Spec, orig_output: Spec, grad: Spec, ksize: Ints, strides: Ints, call: Call) -> Checked:
    derived = describe_pooling("orig_input", orig_input.shape, ksize, strides, call)
    require_shape("orig_output", orig_output.shape, output_shape_of(derived["slides"]))
    require_shape("grad", grad.shape, orig_input.shape)
    return Checked(orig_output.shape, **derived)


@gathers.kernel
def gather_kernel(orig_input: Array, grad: Array, slides: Slides) -> Array:
    return _window_reductions.gather(grad, _window_reductions.argmax(orig_input, slides))


@gathers.gradient("grad")
def scatter_to_maxima(upstream: Tensor, orig_input: Tensor, orig_output: Tensor, pooling: Pooling) -> Any:
    op = raw_ops.MaxPoolGrad if len(pooling["ksize"]) == 4 else raw_ops.MaxPool3DGrad
    return op(orig_input=orig_input, orig_output=orig_output, grad=upstream, **pooling)


@gathers.gradient("orig_input", "orig_output")
@scatters.gradient("orig_input", "orig_output")
def no_curvature(upstream: Tensor, orig_input: Tensor, orig_output: Tensor) -> tuple[Any, Any]:
    """Zeros, unlike None, keep a second derivative connected."""
    return raw_ops.ZerosLike(x=orig_input), raw_ops.ZerosLike(x=orig_output)


with_argmax = define(
    f"MaxPoolWithArgmax(input: T; {WINDOW}, {PADDED}, Targmax: type = int64, include_batch_in_index: bool = False)"
    " -> output: T, argmax: Targmax",
    "Takes the largest value in each window of an image, and its flat position in the image or the batch.",
    T=REALS,
    Targmax=INDICES,
)


@with_argmax.check
def check_with_argmax(
    input: Spec, ksize: Ints, strides: Ints, Targmax: DType, include_batch_in_index: bool, call: Call
) -> Checked:
    derived = describe_pooling("input", input.shape, ksize, strides, call)
    count = math.prod(input.shape[0 if include_batch_in_index else 1 :])
    require(count - 1 <= Targmax.max, f"Targmax is {Targmax}, which cannot number {count} positions")
    shape = output_shape_of(derived["slides"])
    return Checked(shape, shape, **derived)


@with_argmax.kernel
def with_argmax_kernel(input: Array, slides: Slides, include_batch_in_index: bool) -> tuple[Array, Array]:
    at = _window_reductions.argmax(input, slides)
    return input.ravel()[at], at if include_batch_in_index else at - _image_starts(input)


@with_argmax.gradient("input")
def with_argmax_gradient(grads: tuple[Tensor, Tensor], input: Tensor, output: Tensor, pooling: Pooling) -> Any:
    return scatter_to_maxima(grads[0], input, output, pooling)


grad_with_argmax = define(
    f"MaxPoolGradWithArgmax(input: T, grad: T, argmax: Targmax; {WINDOW}, {PADDED},"
    " include_batch_in_index: bool = False) -> output: T",
    "Gives the gradient of MaxPoolWithArgmax's input, by adding up grad at the positions in argmax.",
    T=REALS,
    Targmax=INDICES,
)


@grad_with_argmax.check
def check_grad_with_argmax(input: Spec, grad: Spec, argmax: Spec, ksize: Ints, strides: Ints, call: Call) -> Ints:
    pooled = output_shape_of(describe_pooling("input", input.shape, ksize, strides, call)["slides"])
    require_shape("grad", grad.shape, pooled)
    require_shape("argmax", argmax.shape, pooled)
    return input.shape


@grad_with_argmax.kernel
def grad_with_argmax_kernel(input: Array, grad: Array, argmax: Array, include_batch_in_index: bool) -> Array:
    require_indices("argmax", argmax, input.size if include_batch_in_index else math.prod(input.shape[1:]))
    return _window_reductions.scatter(
        grad, argmax if include_batch_in_index else argmax + _image_starts(input), input.shape
    )


def _image_starts(images: Array) -> Array:
    return np.arange(len(images) if images.size else 1).reshape(-1, 1, 1, 1) * math.prod(images.shape[1:])
