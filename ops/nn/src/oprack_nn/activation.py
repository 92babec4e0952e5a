"""Activation functions, each with the op for its gradient."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from oprack import Tensor, float32, raw_ops
from oprack.pack import FLOATS, REALS, Array, Op, TypeSet, define, elementwise, require_same_shape

SELU_SCALE = 1.0507009873554804934193349852946
SELU_FLOOR = 1.7580993408473768599402175208123  # The scale times alpha.


def activation(name: str, doc: str, kernel: Callable[..., Array], types: TypeSet = FLOATS, attrs: str = "") -> Op:
    return elementwise(f"{name}(features: T{attrs}) -> activations: T", doc, kernel, T=types)


def backprop(
    name: str, kernel: Callable[..., Array], types: TypeSet = FLOATS, given: str = "features", attrs: str = ""
) -> Op:
    """Define the op that scales gradients by an activation's slope. It is linear in them, so it is its own gradient."""
    doc = f"Multiplies gradients by the slope of {name}, given its {given}."
    op = define(f"{name}Grad(gradients: T, {given}: T{attrs}) -> backprops: T", doc, T=types)
    op.check(lambda gradients, at, /: require_same_shape(gradients=gradients, **{given: at}))
    op.kernel(kernel)

    @op.gradient("gradients")
    def scale(grad: Tensor, features: Any = None, outputs: Any = None, alpha: Any = None) -> Any:
        named = {"features": features, "outputs": outputs, "alpha": alpha}
        return getattr(raw_ops, op.name)(gradients=grad, **{k: v for k, v in named.items() if v is not None})

    return op


def choose(mask: Array, chosen: Array, other: Array | None = None) -> Array:
    """Return `np.where(mask, chosen, other or 0)`. Working on bits is several times faster for an irregular mask."""
    bits = f"u{chosen.itemsize}"
    if other is None:
        return np.asarray(chosen.view(bits) * mask).view(chosen.dtype)
    return np.asarray((chosen.view(bits) ^ other.view(bits)) * mask ^ other.view(bits)).view(chosen.dtype)


def no_curvature(grad: Tensor) -> Any:
    """Zeros, unlike None, keep a second derivative connected."""
    return raw_ops.ZerosLike(x=grad)


def relu_kernel(features: Array) -> Array:
    activations = np.maximum(features, 0)
    activations += 0  # Turns -0 into 0.
    return activations


relu = activation("Relu", "Replaces negative values with 0.", relu_kernel, REALS)
relu.gradient("features")(lambda grad, activations: raw_ops.ReluGrad(gradients=grad, features=activations))
relu_grad = backprop("Relu", lambda gradients, features: choose(features > 0, gradients), REALS)
relu_grad.gradient("features")(no_curvature)

relu6 = activation(
    "Relu6", "Clamps values between 0 and 6.", lambda features: np.minimum(relu_kernel(features), 6), REALS
)
relu6.gradient("features")(lambda grad, activations: raw_ops.Relu6Grad(gradients=grad, features=activations))
relu6_grad = backprop("Relu6", lambda gradients, features: choose((features > 0) & (features < 6), gradients), REALS)
relu6_grad.gradient("features")(no_curvature)


def leaky_relu_kernel(features: Array, alpha: float) -> Array:
    if 0 < alpha <= 1:
        return np.maximum(features, features * alpha)
    return choose(features > 0, features, features * alpha) if alpha else np.maximum(features, 0)


def leaky_relu_grad_kernel(gradients: Array, features: Array, alpha: float) -> Array:
    return choose(features > 0, gradients, gradients * alpha if alpha else None)


LEAKY: dict[str, Any] = {"types": FLOATS.defaulting_to(float32), "attrs": "; alpha: float = 0.2"}
leaky_relu = activation("LeakyRelu", "Multiplies negative values by alpha.", leaky_relu_kernel, **LEAKY)
leaky_relu.gradient("features")(
    lambda grad, features, alpha: raw_ops.LeakyReluGrad(gradients=grad, features=features, alpha=alpha)
)
leaky_relu_grad = backprop("LeakyRelu", leaky_relu_grad_kernel, **LEAKY)
leaky_relu_grad.gradient("features")(no_curvature)


def elu_kernel(features: Array) -> Array:
    return choose(features < 0, np.expm1(features), features)


def selu_kernel(features: Array) -> Array:
    return choose(features < 0, SELU_FLOOR * np.expm1(features), SELU_SCALE * features)


def selu_grad_kernel(gradients: Array, outputs: Array) -> Array:
    return gradients * choose(outputs < 0, outputs + SELU_FLOOR, np.array(SELU_SCALE, outputs.dtype))


elu = activation("Elu", "Replaces each negative value x with exp(x) - 1.", elu_kernel)
elu_grad = backprop("Elu", lambda gradients, outputs: gradients * (np.minimum(outputs, 0) + 1), given="outputs")
selu = activation("Selu", "Is Elu with the two scales that make a network normalise itself.", selu_kernel)
selu_grad = backprop("Selu", selu_grad_kernel, given="outputs")


# These two go by the features: far below 0 the outputs have rounded to their floor, and the slope is lost.
@elu.gradient("features")
def elu_gradient(grad: Tensor, features: Tensor) -> Any:
    return grad * raw_ops.Exp(x=-raw_ops.Relu(features=-features))


@selu.gradient("features")
def selu_gradient(grad: Tensor, features: Tensor) -> Any:
    below = elu_gradient(grad, features) * SELU_FLOOR
    return raw_ops.SelectV2(condition=features < 0, t=below, e=grad * SELU_SCALE)


@elu_grad.gradient("outputs")
@selu_grad.gradient("outputs")
def exponential_curvature(grad: Tensor, gradients: Tensor, outputs: Tensor) -> Any:
    return raw_ops.ReluGrad(gradients=grad * gradients, features=-outputs)


def softplus_kernel(features: Array) -> Array:
    return np.maximum(features, 0) + np.log1p(np.exp(-np.abs(features)))


def softplus_grad_kernel(gradients: Array, features: Array) -> Array:
    return gradients * (np.exp(np.minimum(features, 0)) / (1 + np.exp(-np.abs(features))))


softplus = activation("Softplus", "Computes log(1 + exp(x)), a smooth Relu.", softplus_kernel)
softplus.gradient("features")(lambda grad, features: raw_ops.SoftplusGrad(gradients=grad, features=features))
softplus_grad = backprop("Softplus", softplus_grad_kernel)


@softplus_grad.gradient("features")
def softplus_curvature(grad: Tensor, backprops: Tensor, features: Tensor) -> Any:
    return raw_ops.SoftplusGrad(gradients=grad * backprops, features=-features)


def softsign_kernel(features: Array) -> Array:
    finite = features.clip(-1e30, 1e30)  # So that infinities give the limits, -1 and 1.
    return finite / (1 + np.abs(finite))


def softsign_grad_kernel(gradients: Array, features: Array) -> Array:
    divisor = 1 + np.abs(features)
    return gradients / divisor / divisor  # Its square may overflow.


softsign = activation("Softsign", "Computes x / (1 + |x|).", softsign_kernel)
softsign.gradient("features")(lambda grad, features: raw_ops.SoftsignGrad(gradients=grad, features=features))
softsign_grad = backprop("Softsign", softsign_grad_kernel)


@softsign_grad.gradient("features")
def softsign_curvature(grad: Tensor, backprops: Tensor, features: Tensor) -> Any:
    return grad * backprops * (-2 * raw_ops.Sign(x=features) / (1 + raw_ops.Abs(x=features)))
