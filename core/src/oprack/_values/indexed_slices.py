"""`IndexedSlices`: a gradient that is zero except in a few rows."""

from __future__ import annotations

from typing import Any

from oprack import _ops
from oprack._values.convert import convert
from oprack._values.dtypes import DType
from oprack._values.operand import Operand
from oprack._values.shape import TensorShape
from oprack._values.tensor import SymbolicTensor, Tensor


class IndexedSlices(Operand):
    """A tensor of shape `dense_shape` to whose row `indices[i]` is added `values[i]`. Indices may repeat."""

    __slots__ = ("dense_shape", "indices", "values")

    def __init__(self, values: Any, indices: Any, dense_shape: Any = None) -> None:
        self.values = convert(values)
        self.indices = convert(indices)
        self.dense_shape = None if dense_shape is None else convert(dense_shape)

    @property
    def dtype(self) -> DType:
        return self.values.dtype

    @property
    def shape(self) -> TensorShape:
        shape = self.dense_shape
        sizes = shape.known_value() if isinstance(shape, SymbolicTensor) else None if shape is None else shape._array
        return TensorShape(None if sizes is None else sizes.tolist())

    @property
    def device(self) -> str:
        """The device of its values."""
        return self.values.device

    def as_tensor(self) -> Tensor:
        if self.dense_shape is None:
            raise ValueError("IndexedSlices without a dense_shape cannot become a tensor")
        return _ops.sum_rows(self.values, self.indices, self.dense_shape[0])

    def __neg__(self) -> Any:
        return IndexedSlices(-self.values, self.indices, self.dense_shape)

    def __repr__(self) -> str:
        return f"IndexedSlices(values={self.values!r}, indices={self.indices!r}, dense_shape={self.dense_shape!r})"
