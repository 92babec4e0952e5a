"""Convolutions. Each is bilinear, so it and its two backprop ops are one another's gradients, to any order."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

from oprack import Tensor, errors, float64, int32, raw_ops
from oprack.pack import FLOATS, INDICES, Array, Checked, Ints, Op, Spec, define, require, require_rank, shape_from
from oprack.pack.runtime import Call
from oprack_nn import _channels_last, _convolve
from oprack_nn._layout import Layout, layout_of
from oprack_nn._windows import is_channels_first, require_shape, spatial_axes

Describe = Callable[[Ints, Ints, Call], Layout]


def family(forward: Op, for_input: Op, for_filter: Op, describe: Describe) -> None:
    """Give a convolution and its backprop ops their checks, kernels and gradients."""
    forward.check(partial(check_forward, describe=describe))
    for_input.check(partial(check_for_input, describe=describe))
    for_filter.check(partial(check_for_filter, describe=describe))

    for op, kernel in (forward, forward_kernel), (for_input, input_kernel), (for_filter, filter_kernel):
        op.kernel(partial(kernel, engine=_convolve))
        op.kernel(partial(kernel, engine=_channels_last), priority=1, when=is_plain_in_disguise)

    def convolve(call: Call, x: Tensor, w: Tensor) -> Any:
        return None if 0 in w.shape else _like(call, forward, input=x, filter=w)  # It refuses an empty filter.

    def to_input(call: Call, shape: Ints, w: Tensor, dy: Tensor) -> Any:
        return _like(call, for_input, input_sizes=shape, filter=w, out_backprop=dy)

    def to_filter(call: Call, x: Tensor, shape: Ints, dy: Tensor) -> Any:
        return _like(call, for_filter, input=x, filter_sizes=shape, out_backprop=dy)

    forward.gradient("input")(lambda grad, call, input_shape, filter: to_input(call, input_shape, filter, grad))
    forward.gradient("filter")(lambda grad, call, input, filter_shape: to_filter(call, input, filter_shape, grad))
    for_input.gradient("out_backprop")(lambda grad, call, filter: convolve(call, grad, filter))
    for_input.gradient("filter")(
        lambda grad, call, filter_shape, out_backprop: to_filter(call, grad, filter_shape, out_backprop)
    )
    for_filter.gradient("out_backprop")(lambda grad, call, input: convolve(call, input, grad))
    for_filter.gradient("input")(
        lambda grad, call, input_shape, out_backprop: to_input(call, input_shape, grad, out_backprop)
    )


def _like(call: Call, op: Op, **inputs: Any) -> Any:
    """Call another op of the family with the same attrs."""
    attrs = {name: value for name, value in call.attrs.items() if name not in ("T", "Tshape")}
    return getattr(raw_ops, op.name)(**inputs, **attrs)


def check_forward(input: Spec, filter: Spec, call: Call, describe: Describe) -> Checked:
    require_rank("filter", filter, at_least=3, at_most=5)
    layout = describe(input.shape, filter.shape, call)
    is_refused = filter.size == 0 and call.op is not depthwise
    require(not is_refused, f"filter cannot be empty, but has shape {list(filter.shape)}")
    return layout.checked(layout.output_shape)


def check_for_input(input_sizes: Array, filter: Spec, out_backprop: Spec, call: Call, describe: Describe) -> Checked:
    shape = shape_from("input_sizes", input_sizes)
    if call.op is conv2d_for_input and len(shape) == 2:  # Only the height and the width are given.
        require_rank("filter", filter, 4)
        require_rank("out_backprop", out_backprop, 4)
        whole = [out_backprop.shape[0], *[filter.shape[2]] * 3]
        whole[spatial_axes(4, is_channels_first(call.attrs["data_format"]))] = shape
        shape = tuple(whole)
    layout = describe(shape, filter.shape, call)
    require_shape("out_backprop", out_backprop.shape, layout.output_shape)
    return layout.checked(shape)


def check_for_filter(input: Spec, filter_sizes: Array, out_backprop: Spec, call: Call, describe: Describe) -> Checked:
    shape = shape_from("filter_sizes", filter_sizes)
    layout = describe(input.shape, shape, call)
    require_shape("out_backprop", out_backprop.shape, layout.output_shape)
    return layout.checked(shape)


def forward_kernel(input: Array, filter: Array, layout: Layout, engine: ModuleType) -> Array:
    x, w = layout.to_plain(input), filter.reshape(layout.plain_filter)
    return layout.from_plain(engine.convolve(x, w, layout.slides, layout.groups))


def input_kernel(filter: Array, out_backprop: Array, layout: Layout, engine: ModuleType) -> Array:
    w, dy = filter.reshape(layout.plain_filter), layout.to_plain(out_backprop)
    return layout.from_plain(engine.input_gradient(layout.plain_input, w, dy, layout.slides, layout.groups))


def filter_kernel(input: Array, out_backprop: Array, layout: Layout, output_shape: Ints, engine: ModuleType) -> Array:
    x, dy = layout.to_plain(input), layout.to_plain(out_backprop)
    dw: Array = engine.filter_gradient(x, layout.plain_filter, dy, layout.slides, layout.groups)
    return dw.reshape(output_shape)


def is_plain_in_disguise(call: Call, layout: Layout) -> bool:
    """Say whether a call becomes a float32 one with channels last once it is made plain, but is none yet."""
    dtype = call.attrs["T"]
    is_plain = dtype.size == 4 and not layout.channels_first
    return dtype not in (float64, int32) and all(layout.plain_filter) and not is_plain


FORWARD = "input: T, filter: T"
FOR_INPUT = "input_sizes: static int32, filter: T, out_backprop: T"
FOR_FILTER = "input: T, filter_sizes: static int32, out_backprop: T"
SLIDING = "strides: list[int], padding: 'SAME' | 'VALID' | 'EXPLICIT'"
PLANAR = "explicit_paddings: list[int] = [], data_format: 'NHWC' | 'NCHW' = 'NHWC', dilations: list[int] = [1, 1, 1, 1]"


def describe_conv2d(input: Ints, filter: Ints, call: Call) -> Layout:
    stride_error = errors.UnimplementedError if call.op is conv2d else errors.InvalidArgumentError
    return layout_of(input, filter, call.attrs, 2, stride_error=stride_error)


CONV2D = f"{SLIDING}, use_cudnn_on_gpu: bool = True, {PLANAR}"
conv2d = define(
    f"Conv2D({FORWARD}; {CONV2D}) -> output: T",
    "Slides a [height, width, channels per group, outputs] filter over images, and sums the products.",
    T=FLOATS | int32,
)
conv2d_for_input = define(
    f"Conv2DBackpropInput({FOR_INPUT}; {CONV2D}) -> output: T",
    "Gives the gradient of Conv2D's input, which is a transposed convolution.",
    T=FLOATS | int32,
)
conv2d_for_filter = define(
    f"Conv2DBackpropFilter({FOR_FILTER}; {CONV2D}) -> output: T", "Gives the gradient of Conv2D's filter.", T=FLOATS
)
family(conv2d, conv2d_for_input, conv2d_for_filter, describe_conv2d)

depthwise = define(
    f"DepthwiseConv2dNative({FORWARD}; {SLIDING}, {PLANAR}) -> output: T",
    "Convolves each channel by itself with a [height, width, channels, outputs per channel] filter.",
    T=FLOATS,
)
family(
    depthwise,
    define(
        f"DepthwiseConv2dNativeBackpropInput({FOR_INPUT}; {SLIDING}, {PLANAR}) -> output: T",
        "Gives the gradient of DepthwiseConv2dNative's input.",
        T=FLOATS,
    ),
    define(
        f"DepthwiseConv2dNativeBackpropFilter({FOR_FILTER}; {SLIDING}, {PLANAR}) -> output: T",
        "Gives the gradient of DepthwiseConv2dNative's filter.",
        T=FLOATS,
    ),
    lambda input, filter, call: layout_of(input, filter, call.attrs, 2, depthwise=True),
)

CONV3D = (
    "strides: list[int], padding: 'SAME' | 'VALID', data_format: 'NDHWC' | 'NCDHW' = 'NDHWC', "
    "dilations: list[int] = [1, 1, 1, 1, 1]"
)
family(
    define(f"Conv3D({FORWARD}; {CONV3D}) -> output: T", "Convolves volumes, as Conv2D does images.", T=FLOATS),
    define(
        f"Conv3DBackpropInputV2(input_sizes: static Tshape, filter: T, out_backprop: T; {CONV3D}) -> output: T",
        "Gives the gradient of Conv3D's input, which is a transposed convolution.",
        T=FLOATS,
        Tshape=INDICES,
    ),
    define(
        f"Conv3DBackpropFilterV2({FOR_FILTER}; {CONV3D}) -> output: T",
        "Gives the gradient of Conv3D's filter.",
        T=FLOATS,
    ),
    lambda input, filter, call: layout_of(input, filter, call.attrs, 3),
)


def describe_conv(input: Ints, filter: Ints, call: Call) -> Layout:
    batch_dims = call.attrs["batch_dims"]
    require(batch_dims >= 0, f"batch_dims cannot be negative, but is {batch_dims}")
    dimensions = len(input) - batch_dims - 1
    require(
        dimensions in (2, 3),
        f"input must have 2 or 3 spatial axes, but has shape {list(input)} with batch_dims {batch_dims}",
    )
    return layout_of(input, filter, call.attrs, dimensions)


CONV = (
    f"{SLIDING}, explicit_paddings: list[int] = [], data_format: 'CHANNELS_FIRST' | 'CHANNELS_LAST' = 'CHANNELS_LAST', "
    "dilations: list[int] = [], batch_dims: int = 1, groups: int = 1"
)
family(
    define(
        f"Conv({FORWARD}; {CONV}) -> output: T",
        "Convolves images or volumes that have any number of batch axes.",
        T=FLOATS | int32,
    ),
    define(f"_ConvBackpropInput({FOR_INPUT}; {CONV}) -> output: T", "Gives the gradient of Conv's input.", T=FLOATS),
    define(f"_ConvBackpropFilter({FOR_FILTER}; {CONV}) -> output: T", "Gives the gradient of Conv's filter.", T=FLOATS),
    describe_conv,
)
