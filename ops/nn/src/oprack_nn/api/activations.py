"""Activations, and softmax."""

import math

from oprack import Tensor, convert_to_tensor, float32, raw_ops
from oprack.pack import export, wide
from oprack.pack.api import Like, Name, cast, public, swapped_with_last
from oprack.pack.runtime import BaseVariable


@public("nn")
def relu(features: Like, name: Name = None) -> Tensor:
    """Return `max(features, 0)`."""
    return raw_ops.Relu(features=features)


@public("nn")
def relu6(features: Like, name: Name = None) -> Tensor:
    """Return the features clipped to [0, 6]."""
    return raw_ops.Relu6(features=features)


@public("nn")
def elu(features: Like, name: Name = None) -> Tensor:
    """Return positive features as they are, and `exp(x) - 1` for the others."""
    return raw_ops.Elu(features=features)


@public("nn")
def selu(features: Like, name: Name = None) -> Tensor:
    """Return `elu` with the two scales that keep a mean of 0 and a variance of 1 from layer to layer."""
    return raw_ops.Selu(features=features)


@public("nn")
def crelu(features: Like, axis: Like = -1, name: Name = None) -> Tensor:
    """Join `relu(features)` and `relu(-features)` along an axis, which doubles its size."""
    x = convert_to_tensor(features)
    return relu(raw_ops.ConcatV2(values=[x, -x], axis=axis))


@public("nn")
def leaky_relu(features: Like, alpha: Like = 0.2, name: Name = None) -> Tensor:
    """Return positive features as they are, and the others times `alpha`. Integers become float32."""
    x = convert_to_tensor(features)
    x = cast(x, float32) if x.dtype.is_integer else x
    if isinstance(alpha, Tensor | BaseVariable):
        return raw_ops.SelectV2(condition=x > 0, t=x, e=x * cast(convert_to_tensor(alpha), x.dtype))
    return raw_ops.LeakyRelu(features=x, alpha=float(alpha))


@public("nn")
def gelu(features: Like, approximate: bool = False, name: Name = None) -> Tensor:
    """Return each feature times the standard normal probability below it, or the approximation of that by `tanh`."""
    given = convert_to_tensor(features)
    if not given.dtype.is_floating:
        raise ValueError(f"gelu takes floats, not {given.dtype.name}")
    x = wide(given)
    if approximate:  # (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel.
        return cast(x * raw_ops.Sigmoid(x=math.sqrt(8 / math.pi) * (x + 0.044715 * x * x * x)), given.dtype)
    return cast(0.5 * x * raw_ops.Erfc(x=x * -math.sqrt(0.5)), given.dtype)


@export("nn.swish")
@public("nn")
def silu(features: Like, beta: Like = 1.0) -> Tensor:
    """Return `features * sigmoid(beta * features)`, which is also called swish."""
    given = convert_to_tensor(features)
    x = wide(given)
    is_plain = isinstance(beta, int | float) and beta == 1
    sloped = x if is_plain else cast(convert_to_tensor(beta, dtype_hint=x.dtype), x.dtype) * x
    return cast(x * raw_ops.Sigmoid(x=sloped), given.dtype)


@public("nn", "math")
def softmax(logits: Like, axis: Like = None, name: Name = None) -> Tensor:
    """Turn logits into probabilities that add up to 1 along an axis, by default the last."""
    return swapped_with_last(raw_ops.Softmax(logits=swapped_with_last(convert_to_tensor(logits), axis)), axis)


@public("nn", "math")
def log_softmax(logits: Like, axis: Like = None, name: Name = None) -> Tensor:
    """Return the logarithm of `softmax`, which stays finite where that would underflow."""
    return swapped_with_last(raw_ops.LogSoftmax(logits=swapped_with_last(convert_to_tensor(logits), axis)), axis)
