"""Updates with L1 and L2 penalties, which set small weights to exactly zero."""

from collections.abc import Callable
from typing import Any

import numpy as np

from oprack.pack import FLOATS, Array, require
from oprack_train._update import Formula, update

_BY_LR = "multiply_linear_by_lr: bool = False"
_DUAL = "var gradient_accumulator gradient_squared_accumulator"


def _shrink(x: Array, amount: Any) -> Array:
    """Move towards zero, and stop there. `clip` is the quicker only between scalars."""
    return x - (np.minimum(np.maximum(x, -amount), amount) if np.ndim(amount) else x.clip(-amount, amount))


def _validate(
    lr: float, l1: float, l2: float, l2_shrinkage: float = 0, lr_power: float = 0, multiply_linear_by_lr: bool = False
) -> None:
    require(lr > 0 or (lr == 0 and multiply_linear_by_lr), f"lr must be positive, not {lr}")
    require(lr_power <= 0, f"lr_power cannot be positive: {lr_power}")
    for name, strength in (("l1", l1), ("l2", l2), ("l2_shrinkage", l2_shrinkage)):
        require(strength >= 0, f"{name} cannot be negative: {strength}")


@update("ResourceApplyProximalGradientDescent", "var", "alpha l1 l2 delta", types=FLOATS)
@update("ResourceSparseApplyProximalGradientDescent", "var", "alpha l1 l2 grad indices", types=FLOATS)
def proximal_descent(var: Array, grad: Array, alpha: Any, l1: float, l2: float) -> None:
    """Takes a gradient step, and then shrinks the variable by the penalties."""
    moved = var - alpha * grad
    np.divide(_shrink(moved, alpha * l1) if l1 > 0 else moved, 1 + alpha * l2, var)


@update("ResourceApplyProximalAdagrad", "var accum", "lr l1 l2 grad", types=FLOATS, validate=_validate)
@update("ResourceSparseApplyProximalAdagrad", "var accum", "lr l1 l2 grad indices", types=FLOATS, validate=_validate)
def proximal_adagrad(var: Array, accum: Array, grad: Array, lr: float, l1: float, l2: float) -> None:
    """Takes Adagrad's step, and then shrinks the variable by the penalties."""
    accum += grad * grad
    proximal_descent(var, grad, lr / np.sqrt(accum), l1, l2)


@update("ResourceApplyAdagradDA", _DUAL, "grad lr l1 l2 global_step", types=FLOATS)
@update("ResourceSparseApplyAdagradDA", _DUAL, "grad indices lr l1 l2 global_step", types=FLOATS)
def dual_averaging(
    var: Array, total: Array, squares: Array, grad: Array, lr: float, l1: float, l2: float, global_step: int
) -> None:
    """Sets a variable from the sums of all its gradients and of their squares, with penalties for each step."""
    total += grad
    squares += grad * grad
    steps = int(global_step)
    np.divide(-lr * (_shrink(total, steps * l1) if l1 > 0 else total), l2 * steps * lr + np.sqrt(squares), var)


def _ftrl(name: str, inputs: str) -> Callable[[Formula], Formula]:
    validate = _validate if "indices" in inputs else None  # As in TensorFlow, the dense ops take any value.
    return update(name, "var accum linear", inputs, _BY_LR, types=FLOATS, validate=validate)


@_ftrl("ResourceApplyFtrl", "grad lr l1 l2 lr_power")
@_ftrl("ResourceApplyFtrlV2", "grad lr l1 l2 l2_shrinkage lr_power")
@_ftrl("ResourceSparseApplyFtrl", "grad indices lr l1 l2 lr_power")
@_ftrl("ResourceSparseApplyFtrlV2", "grad indices lr l1 l2 l2_shrinkage lr_power")
def ftrl(
    var: Array,
    accum: Array,
    linear: Array,
    grad: Array,
    lr: float,
    l1: float,
    l2: float,
    lr_power: float,
    multiply_linear_by_lr: bool,
    l2_shrinkage: float = 0,
) -> None:
    """Takes a step of follow-the-regularised-leader."""
    power, growth = _grow(accum, grad * grad, -lr_power)
    if l2_shrinkage:
        grad = grad + 2 * l2_shrinkage * var
    if multiply_linear_by_lr:
        linear += lr * grad - growth * var
        l1, quadratic = l1 * lr, power + 2 * l2 * lr
    else:
        linear += grad - growth / lr * var
        quadratic = power / lr + 2 * l2
    excess = _shrink(-linear, l1)
    quadratic += excess == 0  # Zero stays zero, also when nothing has accumulated yet.
    np.divide(excess, quadratic, var)


def _grow(accum: Array, square: Array, exponent: float) -> tuple[Array, Array]:
    """Add to the accumulator. Return its new power, and by how much that grew, which subtracting would cancel."""
    if exponent == 0.5:
        before = np.sqrt(accum)
        accum += square
        power = np.sqrt(accum)
        return power, square / np.maximum(power + before, np.finfo(accum.dtype).tiny)
    fraction = -np.expm1(-exponent * np.log1p(square / accum))  # Of the new power, the part that is new.
    accum += square
    power = accum**exponent
    return power, np.where((square == 0) | (exponent == 0), 0, power * fraction)
