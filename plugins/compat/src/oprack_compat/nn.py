"""Activations, layers' arithmetic and losses."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

import oprack
from oprack import Tensor, convert_to_tensor, float32, raw_ops
from oprack_compat._naming import forward, public
from oprack_compat._tensors import Like, Name, converted, flat, size_along, swapped_with_last, widened
from oprack_compat.random import uniform

for _op in ("Elu", "Relu", "Relu6", "Selu"):
    forward(_op, f"{_op.lower()}(features)", "nn")
forward("L2Loss", "l2_loss(t)", "nn")


@public("nn")
def leaky_relu(features: Like, alpha: float = 0.2, name: Name = None) -> Tensor:
    x = convert_to_tensor(features)
    return raw_ops.LeakyRelu(features=converted(x, float32) if x.dtype.is_integer else x, alpha=float(alpha))


@public("nn")
def gelu(features: Like, approximate: bool = False, name: Name = None) -> Tensor:
    given = convert_to_tensor(features)
    x = widened(given)
    if approximate:  # (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel.
        return converted(x * raw_ops.Sigmoid(x=math.sqrt(8 / math.pi) * (x + 0.044715 * x * x * x)), given.dtype)
    return converted(0.5 * x * raw_ops.Erfc(x=x * -math.sqrt(0.5)), given.dtype)


@public("nn")
def silu(features: Like, beta: Like = 1.0) -> Tensor:
    given = convert_to_tensor(features)
    x = widened(given)
    beta = converted(convert_to_tensor(beta, dtype_hint=x.dtype), x.dtype)
    return converted(x * raw_ops.Sigmoid(x=beta * x), given.dtype)


@public("math")
def log_sigmoid(x: Like, name: Name = None) -> Tensor:
    return -raw_ops.Softplus(features=-convert_to_tensor(x))


@public("nn", "math")
def softmax(logits: Like, axis: Like = None, name: Name = None) -> Tensor:
    return swapped_with_last(raw_ops.Softmax(logits=swapped_with_last(convert_to_tensor(logits), axis)), axis)


@public("nn", "math")
def log_softmax(logits: Like, axis: Like = None, name: Name = None) -> Tensor:
    return swapped_with_last(raw_ops.LogSoftmax(logits=swapped_with_last(convert_to_tensor(logits), axis)), axis)


@public("nn")
def dropout(x: Like, rate: Like, noise_shape: Like = None, seed: int | None = None, name: Name = None) -> Tensor:
    x = convert_to_tensor(x)
    if isinstance(rate, int | float) and not 0 <= rate < 1:
        raise ValueError(f"dropout: rate must be at least 0 and below 1, not {rate}")
    if isinstance(rate, int | float) and rate == 0:
        return x
    shape = raw_ops.Shape(input=x)
    if isinstance(noise_shape, list | tuple):
        noise_shape = [shape[axis] if size is None else size for axis, size in enumerate(noise_shape)]
    rate = convert_to_tensor(rate, x.dtype)
    kept = uniform(shape if noise_shape is None else noise_shape, dtype=x.dtype, seed=seed) >= rate
    return raw_ops.SelectV2(condition=kept, t=x / (1 - rate), e=0)


@public("nn")
def embedding_lookup(params: Like, ids: Like, max_norm: Like = None, name: Name = None) -> Tensor:
    if isinstance(params, list | tuple):
        if len(params) != 1:
            raise ValueError(f"embedding_lookup takes one table, not {len(params)} shards; `concat` them first")
        [params] = params
    rows = oprack.gather(params, ids)
    if max_norm is None:
        return rows
    axes = raw_ops.Range(start=raw_ops.Rank(input=ids), limit=raw_ops.Rank(input=rows), delta=1)
    return oprack.clip_by_norm(rows, max_norm, axes)


@public("nn")
def bias_add(value: Like, bias: Like, data_format: str | None = None, name: Name = None) -> Tensor:
    if data_format is not None and not (data_format[:2] == "NC" or data_format[0] + data_format[-1] == "NC"):
        raise ValueError(f"bias_add: data_format must look like 'N...C' or 'NC...', not {data_format!r}")
    layout = "NCHW" if (data_format or "").startswith("NC") else "NHWC"
    return raw_ops.BiasAdd(value=convert_to_tensor(value), bias=bias, data_format=layout)


def _for_each_axis(name: str, value: Any, data_format: str) -> list[int]:
    """Spell out one number, or one for the height and one for the width, for all four axes."""
    numbers = np.ravel(1 if value is None else value).tolist()
    if len(numbers) not in (1, 2, 4):
        raise ValueError(f"{name} must have 1, 2 or 4 numbers, not {value!r}")
    spatial = (numbers * 2)[:2]
    return numbers if len(numbers) == 4 else [1, 1, *spatial] if data_format == "NCHW" else [1, *spatial, 1]


def _padding(padding: Any) -> dict[str, Any]:
    if isinstance(padding, str):
        return {"padding": padding}
    return {"padding": "EXPLICIT", "explicit_paddings": np.ravel(padding).tolist()}


@public("nn")
def conv2d(
    input: Like,
    filters: Like,
    strides: Any,
    padding: Any,
    data_format: str = "NHWC",
    dilations: Any = None,
    name: Name = None,
) -> Tensor:
    x = convert_to_tensor(input)
    if (x.ndim or 4) > 4:
        shape = raw_ops.Shape(input=x)
        images = raw_ops.Reshape(tensor=x, shape=raw_ops.ConcatV2(values=[[-1], shape[-3:]], axis=0))
        result = conv2d(images, filters, strides, padding, data_format, dilations)
        shape = raw_ops.ConcatV2(values=[shape[:-3], raw_ops.Shape(input=result)[1:]], axis=0)
        return raw_ops.Reshape(tensor=result, shape=shape)
    return raw_ops.Conv2D(
        input=x,
        filter=filters,
        strides=_for_each_axis("strides", strides, data_format),
        dilations=_for_each_axis("dilations", dilations, data_format),
        data_format=data_format,
        **_padding(padding),
    )


def _window(ksize: Any, strides: Any, padding: Any, data_format: str) -> dict[str, Any]:
    ksize, strides = _for_each_axis("ksize", ksize, data_format), _for_each_axis("strides", strides, data_format)
    return {"ksize": ksize, "strides": strides, "data_format": data_format, **_padding(padding)}


@public("nn")
def max_pool2d(
    input: Like, ksize: Any, strides: Any, padding: Any, data_format: str = "NHWC", name: Name = None
) -> Tensor:
    return raw_ops.MaxPool(input=input, **_window(ksize, strides, padding, data_format))


@public("nn")
def avg_pool2d(
    input: Like, ksize: Any, strides: Any, padding: str, data_format: str = "NHWC", name: Name = None
) -> Tensor:
    return raw_ops.AvgPool(value=input, **_window(ksize, strides, padding, data_format))


def _loss_of_rows(op: Callable[..., Any], logits: Tensor, labels: Tensor) -> Tensor:
    """Apply an op that takes a matrix of logits to any number of batch axes."""
    if logits.ndim == 2:
        return op(features=logits, labels=labels).loss
    rows = raw_ops.Reshape(tensor=logits, shape=[-1, size_along(logits, -1)])
    return raw_ops.Reshape(tensor=op(features=rows, labels=labels).loss, shape=raw_ops.Shape(input=logits)[:-1])


@public("nn")
def softmax_cross_entropy_with_logits(labels: Like, logits: Like, axis: int = -1, name: Name = None) -> Tensor:
    logits = convert_to_tensor(logits)
    labels = converted(convert_to_tensor(labels, dtype_hint=logits.dtype), logits.dtype)
    if axis != -1:  # Move the classes last, keeping the other axes in order.
        axes = raw_ops.Range(start=0, limit=raw_ops.Rank(input=logits), delta=1)
        order = raw_ops.ConcatV2(values=[axes[:axis], axes[axis + 1 :], [axes[axis]]], axis=0)
        logits, labels = (raw_ops.Transpose(x=x, perm=order) for x in (logits, labels))
    rows = raw_ops.Reshape(tensor=labels, shape=[-1, size_along(labels, -1)])
    return _loss_of_rows(raw_ops.SoftmaxCrossEntropyWithLogits, logits, rows)


@public("nn")
def sparse_softmax_cross_entropy_with_logits(labels: Like, logits: Like, name: Name = None) -> Tensor:
    logits, labels = convert_to_tensor(logits), convert_to_tensor(labels)
    if logits.ndim == 0 or not labels.shape.is_compatible_with(logits.shape[:-1]):
        raise ValueError(f"labels {labels.shape} must have the shape of logits {logits.shape} without its last axis")
    return _loss_of_rows(raw_ops.SparseSoftmaxCrossEntropyWithLogits, logits, flat(labels))


@public("nn")
def sigmoid_cross_entropy_with_logits(labels: Like = None, logits: Like = None, name: Name = None) -> Tensor:
    logits = convert_to_tensor(logits)
    labels = convert_to_tensor(labels, logits.dtype)
    if not labels.shape.is_compatible_with(logits.shape):
        raise ValueError(f"labels {labels.shape} and logits {logits.shape} must have the same shape")
    x, z = widened(logits), widened(labels)
    # Neither term cancels, and one whose weight is 0 adds nothing even for an infinite logit.
    losses = [raw_ops.MulNoNan(x=raw_ops.Softplus(features=t), y=weight) for t, weight in ((-x, z), (x, 1 - z))]
    return converted(losses[0] + losses[1], logits.dtype)


@public("nn")
def moments(x: Like, axes: Like, shift: Any = None, keepdims: bool = False, name: Name = None) -> tuple[Tensor, Tensor]:
    return oprack.reduce_mean(x, axes, keepdims), oprack.math.reduce_variance(x, axes, keepdims)
