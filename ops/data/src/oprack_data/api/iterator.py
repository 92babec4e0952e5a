"""`Iterator` and `NumpyIterator`: one pass over a dataset, whose position checkpoints keep."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Self

import oprack
from oprack import Tensor, errors, raw_ops
from oprack.pack import box, export, require, structure
from oprack.pack.runtime import adopt, array_of, innermost_interceptor, quiet_context
from oprack.pack.structure import TensorSpec, TypeSpec, composite
from oprack.pack.tracking import Trackable
from oprack_data.api.optional import Optional
from oprack_data.api.structure import Nest, Structure
from oprack_data.runtime.iterator import IteratorState

_STATE = "ITERATOR_STATE"
_HAVE_ARRAYS = ("TensorSpec", "NoneTensorSpec", "RaggedTensorSpec", "SparseTensorSpec")


@export("data.Iterator")
class Iterator(Trackable):
    """One pass over a dataset, from `iter(dataset)`. It may be an argument of a `function`, or part of a checkpoint."""

    def __init__(self, handle: Tensor, structure: Structure) -> None:
        self._handle, self._structure = handle, structure
        self._state = IteratorState.of(array_of(handle)) if type(handle) is Tensor else None

    @property
    def element_spec(self) -> Nest:
        """The spec of each element."""
        return self._structure.spec

    def get_next(self) -> Nest:
        """Return the next element. Raises `OutOfRangeError` at the end."""
        return self._structure.decode(raw_ops.IteratorGetNext(iterator=self._handle, **self._structure.attrs))

    def get_next_as_optional(self) -> Optional:
        """Return an `Optional` with the next element, which is empty at the end."""
        handle = raw_ops.IteratorGetNextAsOptional(iterator=self._handle, **self._structure.attrs)
        return Optional(handle, self._structure.spec, self._structure)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Nest:
        if self._state is None or innermost_interceptor() is not None:
            try:
                return self.get_next()
            except errors.OutOfRangeError:
                raise StopIteration from None
        if (element := quiet_context().run(self._state.next)) is None:
            raise StopIteration
        return self._structure.decode([*map(adopt, element, self._structure.dtypes)])

    def next(self) -> Nest:
        """The same as `next(iterator)`."""
        return next(self)

    def _serialize_to_tensors(self) -> Mapping[str, Any]:
        return {_STATE: adopt(array_of(raw_ops.SerializeIterator(resource_handle=self._handle)), oprack.string)}

    def _restore_from_tensors(self, restored_tensors: Mapping[str, Tensor]) -> None:
        saved = oprack.convert_to_tensor(restored_tensors[_STATE])
        require(saved.dtype is oprack.string and array_of(saved).size == 1, "this is not an iterator's saved position")
        serialized = adopt(box(array_of(saved).item()), oprack.variant)
        raw_ops.DeserializeIterator(resource_handle=self._handle, serialized=serialized)


@export("data.IteratorSpec")
@composite(Iterator)
class IteratorSpec(TypeSpec):
    """The spec of iterators whose elements have the spec `element_spec`."""

    def __init__(self, element_spec: Nest) -> None:
        self._element_spec = element_spec

    @property
    def value_type(self) -> type:
        return Iterator

    @classmethod
    def from_value(cls, value: Iterator) -> IteratorSpec:
        return cls(value.element_spec)

    def serialize(self) -> tuple[Any, ...]:
        return (self._element_spec,)

    @property
    def component_specs(self) -> list[TensorSpec]:
        return [TensorSpec((), oprack.resource)]

    def to_components(self, value: Iterator) -> list[Tensor]:
        return [value._handle]

    def from_components(self, components: Sequence[Tensor]) -> Iterator:
        return Iterator(components[0], Structure(self._element_spec))


@export("data.NumpyIterator")
class NumpyIterator(Trackable):
    """A pass over a dataset that gives NumPy values in place of dense and ragged tensors."""

    def __init__(self, dataset: Any) -> None:
        self._iterator: Iterator = iter(dataset)
        for spec in self._iterator._structure.specs:
            if type(spec).__name__ not in _HAVE_ARRAYS:
                raise TypeError(f"values of {spec} have no NumPy form")

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Nest:
        return structure.map_structure(_as_numpy, next(self._iterator))

    def next(self) -> Nest:
        """The same as `next(iterator)`."""
        return next(self)

    def save(self) -> Tensor:
        """Return the position, as a string tensor that `restore` takes."""
        position: Tensor = self._serialize_to_tensors()[_STATE]
        return position

    def restore(self, state: Tensor) -> None:
        """Move to a position that `save` returned, for this dataset or an equal one."""
        self._restore_from_tensors({_STATE: state})

    def _serialize_to_tensors(self) -> Mapping[str, Any]:
        return self._iterator._serialize_to_tensors()

    def _restore_from_tensors(self, restored_tensors: Mapping[str, Tensor]) -> None:
        self._iterator._restore_from_tensors(restored_tensors)


def _as_numpy(value: Any) -> Any:
    has_array = type(value) is Tensor or (value is not None and isinstance(value, oprack.RaggedTensor))
    return value.numpy() if has_array else value
