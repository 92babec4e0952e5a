"""Convolutions, and their transposes.

A filter has the shape [*window, input channels per group, output channels]. `strides` and `dilations` are one number,
one for each spatial axis, or one for every axis. `padding` is "SAME", "VALID", or a pair of amounts for every axis.
"""

from oprack import Tensor, convert_to_tensor, int32, raw_ops
from oprack.pack.api import Like, Name, cast, common, public, with_shape
from oprack_nn.api._layouts import Layout, spatial_rank


def _convolve(input: Like, filters: Like, strides: Like, padding: Like, layout: Layout, dilations: Like) -> Tensor:
    x, w = common(input, filters)
    if (x.ndim or 0) > layout.rank + 2:  # Several batch axes.
        shape, inner = raw_ops.Shape(input=x), layout.rank + 1
        batch = raw_ops.Prod(input=shape[:-inner], axis=0, keep_dims=True)
        folded = raw_ops.Reshape(tensor=x, shape=raw_ops.ConcatV2(values=[batch, shape[-inner:]], axis=0))
        y = _convolve(with_shape(folded, [None, *x.shape[-inner:]]), w, strides, padding, layout, dilations)
        shape = raw_ops.ConcatV2(values=[shape[:-inner], raw_ops.Shape(input=y)[1:]], axis=0)
        return with_shape(raw_ops.Reshape(tensor=y, shape=shape), [*x.shape[:-inner], *y.shape[1:]])
    op = raw_ops.Conv3D if layout.rank == 3 else raw_ops.Conv2D
    attrs = layout.attrs(padding, strides=strides, dilations=dilations)
    return layout.lower(op(input=layout.lift(x), filter=w[None] if layout.rank == 1 else w, **attrs))


def _transpose(
    input: Like, filters: Like, output_shape: Like, strides: Like, padding: Like, layout: Layout, dilations: Like
) -> Tensor:
    (x, w), shape = common(input, filters), cast(convert_to_tensor(output_shape, dtype_hint=int32), int32)
    if layout.rank == 1:
        shape = raw_ops.ConcatV2(values=[shape[: layout.first], [1], shape[layout.first :]], axis=0)
    op = raw_ops.Conv3DBackpropInputV2 if layout.rank == 3 else raw_ops.Conv2DBackpropInput
    attrs = layout.attrs(padding, strides=strides, dilations=dilations)
    w = w[None] if layout.rank == 1 else w
    return layout.lower(op(input_sizes=shape, filter=w, out_backprop=layout.lift(x), **attrs))


@public("nn")
def convolution(
    input: Like,
    filters: Like,
    strides: Like = None,
    padding: Like = "VALID",
    data_format: str | None = None,
    dilations: Like = None,
    name: Name = None,
) -> Tensor:
    """Slide filters over one, two or three spatial axes, and sum the products. There may be several batch axes."""
    x, w = common(input, filters)
    return _convolve(x, w, strides, padding, Layout.of(spatial_rank(data_format, w, x), data_format), dilations)


@public("nn")
def conv_transpose(
    input: Like,
    filters: Like,
    output_shape: Like,
    strides: Like,
    padding: Like = "SAME",
    data_format: str | None = None,
    dilations: Like = None,
    name: Name = None,
) -> Tensor:
    """Spread each input over a window of a result of `output_shape`: the gradient of `convolution`'s input."""
    x, w = common(input, filters)
    count = len(output_shape) if isinstance(output_shape, list | tuple) else convert_to_tensor(output_shape).shape[0]
    layout = Layout.of(spatial_rank(data_format, w, x) if count is None else count - 2, data_format)
    return _transpose(x, w, output_shape, strides, padding, layout, dilations)


@public("nn")
def conv1d(
    input: Like,
    filters: Like,
    stride: Like,
    padding: Like,
    data_format: str = "NWC",
    dilations: Like = None,
    name: Name = None,
) -> Tensor:
    """Convolve sequences with filters of shape [width, input channels per group, output channels]."""
    return _convolve(input, filters, stride, padding, Layout.of(1, data_format), dilations)


@public("nn")
def conv1d_transpose(
    input: Like,
    filters: Like,
    output_shape: Like,
    strides: Like,
    padding: Like = "SAME",
    data_format: str = "NWC",
    dilations: Like = None,
    name: Name = None,
) -> Tensor:
    """Return the transpose of `conv1d`, for filters of shape [width, output channels, input channels]."""
    return _transpose(input, filters, output_shape, strides, padding, Layout.of(1, data_format), dilations)


@public("nn")
def conv2d(
    input: Like,
    filters: Like,
    strides: Like,
    padding: Like,
    data_format: str = "NHWC",
    dilations: Like = None,
    name: Name = None,
) -> Tensor:
    """Convolve images with filters of shape [height, width, input channels per group, output channels]."""
    return _convolve(input, filters, strides, padding, Layout.of(2, data_format), dilations)


@public("nn")
def conv2d_transpose(
    input: Like,
    filters: Like,
    output_shape: Like,
    strides: Like,
    padding: Like = "SAME",
    data_format: str = "NHWC",
    dilations: Like = None,
    name: Name = None,
) -> Tensor:
    """Return the transpose of `conv2d`, for filters of shape [height, width, output channels, input channels]."""
    return _transpose(input, filters, output_shape, strides, padding, Layout.of(2, data_format), dilations)


@public("nn")
def conv3d(
    input: Like,
    filters: Like,
    strides: Like,
    padding: Like,
    data_format: str = "NDHWC",
    dilations: Like = None,
    name: Name = None,
) -> Tensor:
    """Convolve volumes with filters of [depth, height, width, input channels per group, output channels]."""
    return _convolve(input, filters, strides, padding, Layout.of(3, data_format), dilations)


@public("nn")
def conv3d_transpose(
    input: Like,
    filters: Like,
    output_shape: Like,
    strides: Like,
    padding: Like = "SAME",
    data_format: str = "NDHWC",
    dilations: Like = None,
    name: Name = None,
) -> Tensor:
    """Return the transpose of `conv3d`, for filters of [depth, height, width, output channels, input channels]."""
    return _transpose(input, filters, output_shape, strides, padding, Layout.of(3, data_format), dilations)


@public("nn")
def atrous_conv2d(value: Like, filters: Like, rate: Like, padding: Like, name: Name = None) -> Tensor:
    """Convolve images with filters whose taps are `rate` pixels apart."""
    return conv2d(value, filters, 1, padding, dilations=rate)


@public("nn")
def atrous_conv2d_transpose(
    value: Like, filters: Like, output_shape: Like, rate: Like, padding: Like, name: Name = None
) -> Tensor:
    """Return the transpose of `atrous_conv2d`."""
    return conv2d_transpose(value, filters, output_shape, 1, padding, dilations=rate)


@public("nn")
def depthwise_conv2d(
    input: Like,
    filter: Like,
    strides: Like,
    padding: Like,
    data_format: str | None = None,
    dilations: Like = None,
    name: Name = None,
) -> Tensor:
    """Convolve each channel by itself, with a filter of shape [height, width, channels, outputs per channel]."""
    attrs = Layout.of(2, data_format).attrs(padding, strides=strides, dilations=dilations)
    x, w = common(input, filter)
    return raw_ops.DepthwiseConv2dNative(input=x, filter=w, **attrs)


@public("nn")
def depthwise_conv2d_backprop_input(
    input_sizes: Like,
    filter: Like,
    out_backprop: Like,
    strides: Like,
    padding: Like,
    data_format: str = "NHWC",
    dilations: Like = (1, 1, 1, 1),
    name: Name = None,
) -> Tensor:
    """Return the gradient of `depthwise_conv2d`'s input, given that of its result."""
    attrs = Layout.of(2, data_format).attrs(padding, strides=strides, dilations=dilations)
    return raw_ops.DepthwiseConv2dNativeBackpropInput(
        input_sizes=input_sizes, filter=filter, out_backprop=out_backprop, **attrs
    )


@public("nn")
def depthwise_conv2d_backprop_filter(
    input: Like,
    filter_sizes: Like,
    out_backprop: Like,
    strides: Like,
    padding: Like,
    data_format: str = "NHWC",
    dilations: Like = (1, 1, 1, 1),
    name: Name = None,
) -> Tensor:
    """Return the gradient of `depthwise_conv2d`'s filter, given that of its result."""
    attrs = Layout.of(2, data_format).attrs(padding, strides=strides, dilations=dilations)
    return raw_ops.DepthwiseConv2dNativeBackpropFilter(
        input=input, filter_sizes=filter_sizes, out_backprop=out_backprop, **attrs
    )


@public("nn")
def separable_conv2d(
    input: Like,
    depthwise_filter: Like,
    pointwise_filter: Like,
    strides: Like,
    padding: Like,
    data_format: str | None = None,
    dilations: Like = None,
    name: Name = None,
) -> Tensor:
    """Apply `depthwise_conv2d`, and then mix its channels with a filter of one pixel."""
    channels, mixer = common(
        depthwise_conv2d(input, depthwise_filter, strides, padding, data_format, dilations), pointwise_filter
    )
    if not mixer.shape.is_compatible_with([1, 1, None, None]):
        raise ValueError(f"pointwise_filter must have shape [1, 1, channels, outputs], not {mixer.shape}")
    return _convolve(channels, mixer, 1, "VALID", Layout.of(2, data_format), None)


@public("nn")
def bias_add(value: Like, bias: Like, data_format: str | None = None, name: Name = None) -> Tensor:
    """Add a vector along the channels: the last axis, or the second if `data_format` starts with "NC"."""
    if data_format is not None and not (data_format[:2] == "NC" or data_format[0] + data_format[-1] == "NC"):
        raise ValueError(f"bias_add: data_format must look like 'N...C' or 'NC...', not {data_format!r}")
    layout = "NCHW" if (data_format or "").startswith("NC") else "NHWC"
    return raw_ops.BiasAdd(value=convert_to_tensor(value), bias=bias, data_format=layout)
