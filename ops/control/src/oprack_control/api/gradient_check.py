"""`test.compute_gradient`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import oprack
from oprack import Tensor
from oprack.pack import Array
from oprack.pack.api import Like, public


@public("test")
def compute_gradient(f: Callable[..., Any], x: Sequence[Like], delta: float | None = None) -> tuple[Any, Any]:
    """Return the Jacobians of `f(*x)` for each argument, twice: from its gradient, and from central differences.

    Each has a row for each element of the result and a column for each of the argument; a complex element has two.
    """
    if not isinstance(x, list | tuple):
        raise ValueError(f"x must be a list or a tuple of the arguments of f, not a {type(x).__name__}")
    inputs, step = [oprack.convert_to_tensor(each) for each in x], 1 / 1024 if delta is None else delta
    with oprack.GradientTape(persistent=True) as tape:
        tape.watch(inputs)
        y = oprack.convert_to_tensor(f(*inputs))
    rows = [tape.gradient(y, inputs, _tensor(unit, y), "zero") for unit in np.eye(len(_reals(y)))]
    exact, estimated = [], []
    for at, tensor in enumerate(inputs):
        point = _reals(tensor)

        def value(moved: Array, at: int = at) -> Array:
            return _reals(f(*inputs[:at], _tensor(moved, inputs[at]), *inputs[at + 1 :]))

        columns = [(value(point + unit) - value(point - unit)) / (2 * step) for unit in np.eye(len(point)) * step]
        exact.append(np.array([_reals(row[at]) for row in rows], point.dtype).reshape(len(rows), len(point)))
        estimated.append(np.array(columns, point.dtype).reshape(len(point), len(rows)).T)
    return tuple(exact), tuple(estimated)


def _reals(value: Like) -> Array:
    tensor = oprack.convert_to_tensor(value)
    return np.asarray(tensor).ravel().view(tensor.dtype.real_dtype.numpy)


def _tensor(reals: Array, model: Tensor) -> Tensor:
    elements = reals.astype(model.dtype.real_dtype.numpy).view(model.dtype.numpy)
    return oprack.constant(elements.reshape(model.shape))
