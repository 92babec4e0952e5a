"""Making and adding gradients, which are tensors, `IndexedSlices` or None."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from oprack import _ops
from oprack._values.dtypes import COMPLEX, FLOATS, int64, string
from oprack._values.indexed_slices import IndexedSlices
from oprack._values.shape import TensorShape
from oprack._values.tensor import SymbolicTensor, Tensor, adopt


def dense(grad: Any) -> Any:
    return grad.as_tensor() if isinstance(grad, IndexedSlices) else grad


def zeros_like(model: Any) -> Tensor | None:
    """Return the zero gradient of a tensor or a `Spec`, or None if its type has no gradients."""
    return filled_like(model, 0) if model.dtype in FLOATS or model.dtype in COMPLEX else None


def filled_like(model: Any, value: int) -> Tensor:
    if isinstance(model, SymbolicTensor) or model.dtype is string or not TensorShape(model.shape).is_fully_defined():
        return _ops.named("OnesLike" if value else "ZerosLike")(x=model)
    return adopt(np.full(model.shape, value, model.dtype.numpy), model.dtype)


def total(grads: Sequence[Any]) -> Any:
    """Add gradients. The sum stays sparse if all of them are."""
    if type(grads[0]) is type(grads[-1]) is Tensor and len(grads) == 2 and grads[0]._spec.dtype.is_floating:
        return _ops.named("AddV2")(x=grads[0], y=grads[1])  # The commonest case, by the cheapest op.
    if all(isinstance(grad, IndexedSlices) for grad in grads):
        is_mixed = len({grad.indices.dtype for grad in grads}) > 1
        indices = [_ops.cast(grad.indices, int64) if is_mixed else grad.indices for grad in grads]
        values = _ops.concatenate([grad.values for grad in grads])
        return IndexedSlices(values, _ops.concatenate(indices), grads[0].dense_shape)
    return _ops.add_all([dense(grad) for grad in grads])
