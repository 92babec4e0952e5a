"""Gradient descent, plain and with momentum."""

import numpy as np

from oprack.pack import FLOATS, Array
from oprack_train._update import update

_NESTEROV = "use_nesterov: bool = False"


@update("ResourceApplyGradientDescent", "var", "alpha delta")
def gradient_descent(var: Array, grad: Array, alpha: float) -> None:
    """Moves a variable against its gradient, scaled by alpha."""
    var -= alpha * grad


@update("ResourceApplyMomentum", "var accum", "lr grad momentum", _NESTEROV)
@update("ResourceSparseApplyMomentum", "var accum", "lr grad indices momentum", _NESTEROV)
def with_momentum(var: Array, accum: Array, grad: Array, lr: float, momentum: float, use_nesterov: bool) -> None:
    """Moves a variable against a decaying sum of its gradients."""
    accum *= momentum
    accum += grad
    var -= lr * (grad + momentum * accum if use_nesterov else accum)


@update("ResourceApplyKerasMomentum", "var accum", "lr grad momentum", _NESTEROV)
@update("ResourceSparseApplyKerasMomentum", "var accum", "lr grad indices momentum", _NESTEROV)
def with_velocity(var: Array, accum: Array, grad: Array, lr: float, momentum: float, use_nesterov: bool) -> None:
    """Moves a variable by a decaying sum of steps, each scaled by the learning rate of its time."""
    step = lr * grad
    accum *= momentum
    accum -= step
    var += momentum * accum - step if use_nesterov else accum


@update("ResourceApplyAddSign", "var m", "lr alpha sign_decay beta grad", types=FLOATS)
def add_sign(var: Array, m: Array, grad: Array, lr: float, alpha: float, sign_decay: float, beta: float) -> None:
    """Takes a step that is longer by a constant where the gradient agrees with its moving average."""
    var -= lr * (alpha + sign_decay * _agreement(m, grad, beta)) * grad


@update("ResourceApplyPowerSign", "var m", "lr logbase sign_decay beta grad", types=FLOATS)
def power_sign(var: Array, m: Array, grad: Array, lr: float, logbase: float, sign_decay: float, beta: float) -> None:
    """Takes a step that is longer by a factor where the gradient agrees with its moving average."""
    var -= lr * np.exp(logbase * sign_decay * _agreement(m, grad, beta)) * grad


def _agreement(m: Array, grad: Array, beta: float) -> Array:
    """Update the moving average, and return 1 where its sign is the gradient's and -1 where it is opposite."""
    m *= beta
    m += (1 - beta) * grad
    return np.sign(grad) * np.sign(m)
