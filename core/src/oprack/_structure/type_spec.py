"""`TypeSpec`, which describes a kind of value, and the registry of composite tensors.

A composite tensor, such as `IndexedSlices` or a dataset, is a Python object made of a spec and some tensors, its
components. Graphs, loops, saved models and datasets handle all of them through the spec alone.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np

from oprack._registry.exports import provide
from oprack._structure.containers import opener_of
from oprack._values.shape import TensorShape
from oprack._values.tensor import Tensor

if TYPE_CHECKING:
    from oprack._structure.core_specs import TensorSpec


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
        other = spec_or_value
        if not isinstance(other, TypeSpec):
            other = composite_spec(other) or (self.from_value(other) if isinstance(other, self.value_type) else None)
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


# The registry

_SpecClass = TypeVar("_SpecClass", bound=type[TypeSpec])

spec_classes: dict[type, type[TypeSpec]] = {}  # By the type of their values.


def composite(*value_types: type) -> Callable[[_SpecClass], _SpecClass]:
    """Return a decorator for the spec class of these composite types and their subclasses.

    It also provides the class under the kind "type_spec", by its name, which is what a SavedModel records.
    """

    def register(spec_class: _SpecClass) -> _SpecClass:
        spec_classes.update(dict.fromkeys(value_types, spec_class))
        return provide("type_spec", spec_class.__name__)(spec_class)

    return register


def is_composite(value: Any) -> bool:
    """Say whether a value is a composite tensor."""
    return not spec_classes.keys().isdisjoint(type(value).__mro__)


def composite_spec(value: Any) -> TypeSpec | None:
    """Return the spec of a composite tensor, or None for any other value."""
    for base in type(value).__mro__:
        if base in spec_classes:
            return spec_classes[base].from_value(value)
    return None


# Comparing the states of specs


class _UnrelatedError(Exception):
    """Two states differ in more than sizes."""


def common_shape(first: TensorShape, second: TensorShape) -> TensorShape:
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
        return common_shape(first, second)
    if isinstance(first, TypeSpec) and (common := first.most_specific_common_supertype([second])) is not None:
        return common
    if paired := _paired(first, second):
        return paired[1]([_relaxed(*pair) for pair in paired[0]])
    if _hashable(first) != _hashable(second):
        raise _UnrelatedError
    return first
