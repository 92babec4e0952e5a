"""`TypeSpec`, which describes a kind of value, `TensorSpec`, and the registry of composite tensors.

A composite tensor, such as `IndexedSlices` or a dataset, is a Python object made of a spec and some tensors, its
components. Graphs, loops, saved models and datasets handle all of them through the spec alone.
"""

from __future__ import annotations

import reprlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Self, TypeVar

import numpy as np

from oprack import errors
from oprack._process.signals import raise_if_signal
from oprack._registry.exports import provide, provided
from oprack._structure.containers import opener_of
from oprack._values import dtypes
from oprack._values.convert import convert_to_tensor
from oprack._values.dtypes import DType, as_dtype
from oprack._values.indexed_slices import IndexedSlices
from oprack._values.shape import TensorShape
from oprack._values.tensor import Tensor


class TypeSpec(ABC):
    """All that is known of a value before it is computed. Comparisons, hashing and pickling follow from `serialize`."""

    __slots__ = ()

    @property
    @abstractmethod
    def value_type(self) -> type:
        """The Python class of the values."""

    @classmethod
    def from_value(cls, value: Any) -> TypeSpec:
        """Return the most specific spec of a value of `value_type`."""
        raise NotImplementedError(f"{cls.__name__} must define from_value")

    @abstractmethod
    def serialize(self) -> tuple[Any, ...]:
        """Return the state that a SavedModel stores: a nest of shapes, dtypes, specs, numbers, strings and None."""

    @classmethod
    def deserialize(cls, state: Sequence[Any]) -> Self:
        """Make a spec of what `serialize` returned."""
        return cls(*state)

    @property
    @abstractmethod
    def component_specs(self) -> list[TensorSpec]:
        """The specs of the tensors that a value is made of, in the order in which functions pass them."""

    @abstractmethod
    def to_components(self, value: Any) -> list[Tensor]:
        """Return the tensors that a value is made of."""

    @abstractmethod
    def from_components(self, components: Sequence[Tensor]) -> Any:
        """Make a value of its tensors."""

    # A dataset's element is stored as a "tensor list", which is its components unless those cannot be stacked.

    @property
    def tensor_list_specs(self) -> list[TensorSpec]:
        """The specs of the tensors that `to_tensor_list` returns."""
        return self.component_specs

    def to_tensor_list(self, value: Any) -> list[Tensor]:
        """Encode a value as tensors that can be stacked with those of other values."""
        return self.to_components(value)

    def from_tensor_list(self, tensors: Sequence[Tensor]) -> Any:
        """Decode a value. The spec of a batch also decodes the stacked tensor lists of its rows."""
        return self.from_components(tensors)

    def is_compatible_with(self, spec_or_value: Any) -> bool:
        """Say whether one value could have both this spec and that spec, or that value's."""
        try:
            other = spec_or_value if isinstance(spec_or_value, TypeSpec) else type_spec_from_value(spec_or_value)
        except TypeError as error:
            raise_if_signal(error)
            return False
        return type(other) is type(self) and _compatible(self.serialize(), other.serialize())

    def is_subtype_of(self, other: Any) -> bool:
        """Say whether every value of this spec also has the spec `other`."""
        return isinstance(other, TypeSpec) and other.most_specific_common_supertype([self]) == other

    def most_specific_common_supertype(self, others: Sequence[TypeSpec]) -> Self | None:
        """Return the spec that forgets only the sizes on which these differ, or None if they differ in more."""
        if any(type(other) is not type(self) for other in others):
            return None
        state = self.serialize()
        try:
            for other in others:
                state = _relaxed(state, other.serialize())
        except _UnrelatedError:
            return None
        return self.deserialize(state)

    def most_specific_compatible_type(self, other: TypeSpec) -> Self:
        """Return the common supertype of two specs, or raise `ValueError`."""
        if (common := self.most_specific_common_supertype([other])) is None:
            raise ValueError(f"no spec covers both {self} and {other}")
        return common

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TypeSpec) and type(other) is type(self) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def _key(self) -> Hashable:
        return _hashable(self.serialize())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).deserialize, (self.serialize(),)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self.serialize()))})"


class BatchableTypeSpec(TypeSpec):
    """The spec of values that can be stacked along a new first axis, as datasets and `map_fn` do."""

    __slots__ = ()

    @abstractmethod
    def batch(self, size: int | None) -> TypeSpec:
        """Return the spec of `size` such values, stacked."""

    @abstractmethod
    def unbatch(self) -> TypeSpec:
        """Return the spec of one row of such a value."""

    def to_batched_tensor_list(self, value: Any) -> list[Tensor]:
        """Encode a value so that row `i` of the tensors is the tensor list of its row `i`."""
        self.unbatch()
        return self.to_tensor_list(value)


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
            shape, name = _common_shape(shape, other.shape), name if name == other.name else None
        return type(self)(shape, self.dtype, name)

    def is_subtype_of(self, other: Any) -> bool:
        if not isinstance(other, TensorSpec) or other.dtype != self.dtype:
            return False
        named_alike = not self.name or not other.name or self.name == other.name
        return named_alike and _common_shape(self.shape, other.shape) == other.shape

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


# The registry

_SpecClass = TypeVar("_SpecClass", bound=type[TypeSpec])

_composites: dict[type, type[TypeSpec]] = {IndexedSlices: IndexedSlicesSpec}
_OF_CORE: dict[str, type[TypeSpec]] = {cls.__name__: cls for cls in (TensorSpec, NoneTensorSpec, IndexedSlicesSpec)}


def composite(*value_types: type) -> Callable[[_SpecClass], _SpecClass]:
    """Return a decorator for the spec class of these composite types and their subclasses.

    It also provides the class under the kind "type_spec", by its name, which is what a SavedModel records.
    """

    def register(spec_class: _SpecClass) -> _SpecClass:
        _composites.update(dict.fromkeys(value_types, spec_class))
        return provide("type_spec", spec_class.__name__)(spec_class)

    return register


def spec_class_named(name: str) -> type[TypeSpec]:
    """Return the spec class with a name such as "RaggedTensorSpec", loading its pack. Raises `NotFoundError`."""
    return _OF_CORE.get(name) or provided("type_spec", name)


def is_composite(value: Any) -> bool:
    """Say whether a value is a composite tensor."""
    return not _composites.keys().isdisjoint(type(value).__mro__)


def composite_spec(value: Any) -> TypeSpec | None:
    """Return the spec of a composite tensor, or None for any other value."""
    for base in type(value).__mro__:
        if base in _composites:
            return _composites[base].from_value(value)
    return None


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


# Comparing the states of specs


class _UnrelatedError(Exception):
    """Two states differ in more than sizes."""


def _common_shape(first: TensorShape, second: TensorShape) -> TensorShape:
    if first.rank is None or first.rank != second.rank:
        return TensorShape(None)
    return TensorShape([a if a == b else None for a, b in zip(first, second)])


def _hashable(state: Any) -> Hashable:
    if isinstance(state, TensorShape):
        return TensorShape, None if state.rank is None else tuple(state)
    if isinstance(state, np.ndarray):
        return state.shape, tuple(state.ravel().tolist())
    if opener := opener_of(type(state)):  # type: ignore[arg-type]
        _, keys, items, _ = opener(state)
        return keys, tuple(map(_hashable, items))
    return state


def _paired(first: Any, second: Any) -> tuple[list[tuple[Any, Any]], Callable[[list[Any]], Any]] | None:
    """If both are containers with the same keys, return their items in pairs, and what rebuilds the first."""
    openers = opener_of(type(first)), opener_of(type(second))  # type: ignore[arg-type]
    if openers[0] is None or openers[1] is None or isinstance(first, Mapping) != isinstance(second, Mapping):
        return None
    (_, keys, items, build), (_, other_keys, others, _) = openers[0](first), openers[1](second)
    return (list(zip(items, others)), build) if keys == other_keys and len(items) == len(others) else None


def _compatible(first: Any, second: Any) -> bool:
    if any(isinstance(first, kind) and isinstance(second, kind) for kind in (TensorShape, TypeSpec)):
        return bool(first.is_compatible_with(second))
    if paired := _paired(first, second):
        return all(_compatible(*pair) for pair in paired[0])
    return _hashable(first) == _hashable(second)


def _relaxed(first: Any, second: Any) -> Any:
    if isinstance(first, TensorShape) and isinstance(second, TensorShape):
        return _common_shape(first, second)
    if isinstance(first, TypeSpec) and (common := first.most_specific_common_supertype([second])) is not None:
        return common
    if paired := _paired(first, second):
        return paired[1]([_relaxed(*pair) for pair in paired[0]])
    if _hashable(first) != _hashable(second):
        raise _UnrelatedError
    return first
