"""Updates that scale each element's step by the history of its gradient."""

from typing import Any

import numpy as np

from oprack.pack import FLOATS, Array
from oprack_train._update import update

_SLOTS = "update_slots: bool = True"
_ADAM = "beta1_power beta2_power lr beta1 beta2 epsilon grad"


def _average(mean: Array, value: Array, decay: float) -> None:
    change = value - mean
    change *= 1 - decay
    mean += change


@update("ResourceApplyAdagrad", "var accum", "lr grad", _SLOTS)
@update("ResourceApplyAdagradV2", "var accum", "lr epsilon grad", _SLOTS)
@update("ResourceSparseApplyAdagrad", "var accum", "lr grad indices", _SLOTS)
@update("ResourceSparseApplyAdagradV2", "var accum", "lr epsilon grad indices", _SLOTS)
def adagrad(var: Array, accum: Array, grad: Array, lr: float, update_slots: bool, epsilon: float = 0) -> None:
    """Takes a step divided by the root of the sum of all squared gradients."""
    if update_slots:
        accum += grad * grad
    var -= lr * grad / (np.sqrt(accum) + epsilon)


@update("ResourceApplyAdadelta", "var accum accum_update", "lr rho epsilon grad")
@update("ResourceSparseApplyAdadelta", "var accum accum_update", "lr rho epsilon grad indices")
def adadelta(var: Array, accum: Array, accum_update: Array, grad: Array, lr: float, rho: float, epsilon: float) -> None:
    """Takes a step scaled by the ratio of the recent sizes of steps and of gradients."""
    _average(accum, grad * grad, rho)
    step = np.sqrt(accum_update + epsilon) / np.sqrt(accum + epsilon) * grad
    var -= lr * step
    _average(accum_update, step * step, rho)


@update("ResourceApplyRMSProp", "var ms mom", "lr rho momentum epsilon grad")
@update("ResourceSparseApplyRMSProp", "var ms mom", "lr rho momentum epsilon grad indices")
def rms_prop(
    var: Array, ms: Array, mom: Array, grad: Array, lr: float, rho: float, momentum: float, epsilon: float
) -> None:
    """Takes a step, with momentum, divided by the root of the moving average of squared gradients."""
    _average(ms, grad * grad, rho)
    mom *= momentum
    mom += lr * grad / np.sqrt(ms + epsilon)
    var -= mom


@update("ResourceApplyCenteredRMSProp", "var mg ms mom", "lr rho momentum epsilon grad")
@update("ResourceSparseApplyCenteredRMSProp", "var mg ms mom", "lr rho momentum epsilon grad indices")
def centered_rms_prop(
    var: Array, mg: Array, ms: Array, mom: Array, grad: Array, lr: float, rho: float, momentum: float, epsilon: float
) -> None:
    """Takes a step, with momentum, divided by the moving standard deviation of the gradient."""
    _average(ms, grad * grad, rho)
    _average(mg, grad, rho)
    mom *= momentum
    mom += lr * grad / np.sqrt(ms - mg * mg + epsilon)
    var -= mom


# TensorFlow has no sparse Adam. The internal ones let an optimizer touch only the rows that have gradients.
@update("ResourceApplyAdam", "var m v", _ADAM, "use_nesterov: bool = False")
@update("_ResourceSparseApplyAdam", "var m v", f"{_ADAM} indices")
def adam(
    var: Array,
    m: Array,
    v: Array,
    vhat: Array | None = None,
    *,
    grad: Array,
    beta1_power: float,
    beta2_power: float,
    lr: float,
    beta1: float,
    beta2: float,
    epsilon: float,
    use_nesterov: bool = False,
) -> None:
    """Steps along the gradient's moving average, divided by the root of that of its square."""
    _average(m, grad, beta1)
    _average(v, grad * grad, beta2)
    scale = np.sqrt(v if vhat is None else np.maximum(vhat, v, out=vhat))
    scale += epsilon
    step = np.divide((1 - beta1) * grad + beta1 * m if use_nesterov else m, scale, scale)
    step *= lr * np.sqrt(1 - beta2_power) / (1 - beta1_power)
    var -= step


@update("ResourceApplyAdamWithAmsgrad", "var m v vhat", _ADAM, types=FLOATS)
@update("_ResourceSparseApplyAdamWithAmsgrad", "var m v vhat", f"{_ADAM} indices", types=FLOATS)
def amsgrad(*variables: Array, **inputs: Any) -> None:
    """Takes Adam's step, divided by the greatest second moment so far."""
    adam(*variables, **inputs)


@update("ResourceApplyAdaMax", "var m v", "beta1_power lr beta1 beta2 epsilon grad", types=FLOATS)
def ada_max(
    var: Array,
    m: Array,
    v: Array,
    grad: Array,
    beta1_power: float,
    lr: float,
    beta1: float,
    beta2: float,
    epsilon: float,
) -> None:
    """Steps along the gradient's moving average, divided by a decaying maximum of its size."""
    _average(m, grad, beta1)
    np.maximum(beta2 * v, np.abs(grad), out=v)
    var -= lr / (1 - beta1_power) * (m / (v + epsilon))
