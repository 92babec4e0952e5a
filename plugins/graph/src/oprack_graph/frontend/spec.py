"""`TensorSpec`."""

from __future__ import annotations

from typing import Any

import oprack
from oprack import DType, TensorShape
from oprack.pack import export


@export("TensorSpec")
class TensorSpec:
    """A dtype and a shape that tensors may have. None is an unknown size, or in place of the shape an unknown rank."""

    __slots__ = ("dtype", "name", "shape")

    def __init__(self, shape: Any, dtype: Any = oprack.float32, name: str | None = None) -> None:
        self.shape = TensorShape(shape)
        if self.shape.rank and any(size is not None and size < 0 for size in self.shape):
            raise ValueError(f"a TensorSpec's sizes must be None or at least 0, not {self.shape}")
        self.dtype: DType = oprack.as_dtype(dtype)
        self.name = name

    @classmethod
    def from_tensor(cls, tensor: Any, name: str | None = None) -> TensorSpec:
        return cls(tensor.shape, tensor.dtype, name)

    @classmethod
    def from_spec(cls, spec: TensorSpec, name: str | None = None) -> TensorSpec:
        return cls(spec.shape, spec.dtype, name or spec.name)

    def is_compatible_with(self, spec_or_tensor: Any) -> bool:
        return self.dtype == spec_or_tensor.dtype and self.shape.is_compatible_with(spec_or_tensor.shape)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TensorSpec) and self.__reduce__() == other.__reduce__()

    def __hash__(self) -> int:
        return hash((self.shape, self.dtype))

    def __reduce__(self) -> tuple[Any, ...]:
        return TensorSpec, (self.shape, self.dtype, self.name)

    def __repr__(self) -> str:
        return f"TensorSpec(shape={self.shape}, dtype={self.dtype}, name={self.name!r})"
