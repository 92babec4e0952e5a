"""The specs of the core's own values, and how the spec of any value is found."""

from __future__ import annotations

import reprlib
from collections.abc import Hashable, Sequence
from typing import Any, Self

from oprack import errors
from oprack._registry.exports import provided
from oprack._structure.type_spec import (
    BatchableTypeSpec,
    TypeSpec,
    common_shape,
    composite_spec,
    is_composite,
    spec_classes,
)
from oprack._values import dtypes
from oprack._values.convert import convert_to_tensor
from oprack._values.dtypes import DType, as_dtype
from oprack._values.indexed_slices import IndexedSlices
from oprack._values.shape import TensorShape
from oprack._values.tensor import Tensor


class TensorSpec(BatchableTypeSpec):
    """A dtype and a shape that tensors may have. None is an unknown size, or in place of the shape an unknown rank."""

    __slots__ = ("dtype", "name", "shape")

    def __init__(self, shape: Any, dtype: Any = dtypes.float32, name: str | None = None) -> None:
        self.shape = TensorShape(shape)
        if self.shape.rank and any(size is not None and size < 0 for size in self.shape):
            raise ValueError(f"a TensorSpec's sizes must be None or at least 0, not {self.shape}")
        self.dtype: DType = as_dtype(dtype)
        self.name = name

    @classmethod
    def from_tensor(cls, tensor: Any, name: str | None = None) -> TensorSpec:
        """Return the spec with a tensor's shape and dtype."""
        return cls(tensor.shape, tensor.dtype, name)

    @classmethod
    def from_spec(cls, spec: TensorSpec, name: str | None = None) -> TensorSpec:
        """Return a copy of a spec, with another name if one is given."""
        return cls(spec.shape, spec.dtype, name or spec.name)

    @classmethod
    def from_value(cls, value: Any) -> TensorSpec:
        return cls.from_tensor(convert_to_tensor(value))

    @property
    def value_type(self) -> type:
        return Tensor

    def serialize(self) -> tuple[Any, ...]:
        return self.shape, self.dtype, self.name

    @property
    def component_specs(self) -> list[TensorSpec]:
        return [self]

    def to_components(self, value: Any) -> list[Tensor]:
        return [convert_to_tensor(value, self.dtype)]

    def from_components(self, components: Sequence[Tensor]) -> Tensor:
        (tensor,) = components
        return tensor

    def from_tensor_list(self, tensors: Sequence[Tensor]) -> Tensor:
        (tensor,) = tensors
        tensor.set_shape(self.shape)
        return tensor

    def batch(self, size: int | None) -> TensorSpec:
        return TensorSpec(TensorShape([size]).concatenate(self.shape), self.dtype)

    def unbatch(self) -> TensorSpec:
        if self.shape.rank == 0:
            raise ValueError(f"{self} is a scalar's, so it has no rows")
        return TensorSpec(self.shape[1:], self.dtype)

    def is_compatible_with(self, spec_or_tensor: Any) -> bool:
        """Say whether one tensor could have both this dtype and shape and those of the argument."""
        other = spec_or_tensor
        if not isinstance(other, TensorSpec) and (other is None or isinstance(other, TypeSpec) or is_composite(other)):
            return False
        return bool(self.dtype == other.dtype) and self.shape.is_compatible_with(other.shape)

    def most_specific_common_supertype(self, others: Sequence[TypeSpec]) -> Self | None:
        shape, name = self.shape, self.name
        for other in others:
            if not isinstance(other, TensorSpec) or other.dtype != self.dtype:
                return None
            shape, name = common_shape(shape, other.shape), name if name == other.name else None
        return type(self)(shape, self.dtype, name)

    def is_subtype_of(self, other: Any) -> bool:
        if not isinstance(other, TensorSpec) or other.dtype != self.dtype:
            return False
        named_alike = not self.name or not other.name or self.name == other.name
        return named_alike and common_shape(self.shape, other.shape) == other.shape

    def _key(self) -> Hashable:
        return None if self.shape.rank is None else tuple(self.shape), self.dtype, self.name

    def __repr__(self) -> str:
        return f"TensorSpec(shape={self.shape}, dtype={self.dtype}, name={self.name!r})"


class NoneTensorSpec(BatchableTypeSpec):
    """The spec of None, which a dataset's element may hold in place of a tensor."""

    __slots__ = ()

    @classmethod
    def from_value(cls, value: None) -> NoneTensorSpec:
        return cls()

    @property
    def value_type(self) -> type:
        return type(None)

    def serialize(self) -> tuple[Any, ...]:
        return ()

    @property
    def component_specs(self) -> list[TensorSpec]:
        return []

    def to_components(self, value: None) -> list[Tensor]:
        return []

    def from_components(self, components: Sequence[Tensor]) -> None:
        return None

    def batch(self, size: int | None) -> NoneTensorSpec:
        return self

    def unbatch(self) -> NoneTensorSpec:
        return self


class IndexedSlicesSpec(TypeSpec):
    """The spec of `IndexedSlices`. `shape` is the dense shape, and `dense_shape_dtype` is None if they lack one."""

    __slots__ = ("_state",)

    def __init__(
        self,
        shape: Any = None,
        dtype: Any = dtypes.float32,
        indices_dtype: Any = dtypes.int64,
        dense_shape_dtype: Any = None,
        indices_shape: Any = None,
    ) -> None:
        sizes_dtype = None if dense_shape_dtype is None else as_dtype(dense_shape_dtype)
        indices_shape = TensorShape(indices_shape).with_rank(1)
        self._state = TensorShape(shape), as_dtype(dtype), as_dtype(indices_dtype), sizes_dtype, indices_shape

    @classmethod
    def from_value(cls, value: IndexedSlices) -> IndexedSlicesSpec:
        values, indices, sizes = value.values, value.indices, value.dense_shape
        shape = TensorShape([value.shape[0]]).concatenate(values.shape[1:])
        count = TensorShape([values.shape[0] if indices.shape[0] is None else indices.shape[0]])
        return cls(shape, values.dtype, indices.dtype, None if sizes is None else sizes.dtype, count)

    @property
    def value_type(self) -> type:
        return IndexedSlices

    def serialize(self) -> tuple[Any, ...]:
        return self._state

    @property
    def component_specs(self) -> list[TensorSpec]:
        shape, dtype, indices_dtype, sizes_dtype, count = self._state
        specs = [TensorSpec(count.concatenate(shape[1:]), dtype), TensorSpec(count, indices_dtype)]
        return specs if sizes_dtype is None else [*specs, TensorSpec([shape.rank], sizes_dtype)]

    def to_components(self, value: IndexedSlices) -> list[Tensor]:
        return [part for part in (value.values, value.indices, value.dense_shape) if part is not None]

    def from_components(self, components: Sequence[Tensor]) -> IndexedSlices:
        return IndexedSlices(*components)


spec_classes[IndexedSlices] = IndexedSlicesSpec
_OF_CORE: dict[str, type[TypeSpec]] = {cls.__name__: cls for cls in (TensorSpec, NoneTensorSpec, IndexedSlicesSpec)}


def spec_class_named(name: str) -> type[TypeSpec]:
    """Return the spec class with a name such as "RaggedTensorSpec", loading its pack. Raises `NotFoundError`."""
    return _OF_CORE.get(name) or provided("type_spec", name)


def type_spec_from_value(value: Any) -> TypeSpec:
    """Return the most specific spec of a tensor, a composite tensor, None, or a value that converts to a tensor."""
    if value is None:
        return NoneTensorSpec()
    if (spec := composite_spec(value)) is not None:
        return spec
    if isinstance(value, list) and value and is_composite(value[0]):
        first, *others = map(type_spec_from_value, value)
        if isinstance(common := first.most_specific_common_supertype(others), BatchableTypeSpec):
            return common.batch(len(value))
    try:
        return TensorSpec.from_value(value)
    except errors.InvalidArgumentError as error:
        raise TypeError(f"{reprlib.repr(value)} has no TypeSpec: {error}") from None
