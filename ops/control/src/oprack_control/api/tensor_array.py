"""`TensorArray` and its spec, over the ops on lists."""

from __future__ import annotations

import copy
from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np

import oprack
from oprack import DType, Tensor, TensorShape, raw_ops
from oprack.pack.api import DTypeLike, Like, Name, cast, known, public, with_shape
from oprack.pack.runtime import SymbolicTensor
from oprack.pack.structure import TensorSpec, TypeSpec, composite
from oprack.pack.tracking import Trackable


@public()
class TensorArray(Trackable):
    """A list of tensors of one dtype that a graph's loop can carry, and that gradients flow through.

    The methods that change it return the array to go on with. It has `size` elements, which read as zeros until they
    are written, and grows only with `dynamic_size`. With `infer_shape`, all must have one shape. Reading never clears
    an element, so `clear_after_read` has no effect.
    """

    def __init__(
        self,
        dtype: DTypeLike,
        size: Like = None,
        dynamic_size: bool | None = None,
        clear_after_read: bool | None = None,
        tensor_array_name: Name = None,
        handle: Any = None,
        flow: Tensor | None = None,
        infer_shape: bool = True,
        element_shape: Any = None,
        colocate_with_first_write_call: bool = True,
        name: Name = None,
    ) -> None:
        if handle is not None:
            raise ValueError("a TensorArray has no handle; to share one, pass its flow")
        if (size is None) == (flow is None):
            raise ValueError("a TensorArray needs either a size, or the flow of another")
        self._dtype = oprack.as_dtype(dtype)
        self._dynamic_size = bool(dynamic_size)
        self._infer_shape = infer_shape
        self._element_shape = TensorShape(element_shape)
        self._size: int | None = None  # If it is known now and fixed.
        if flow is None:
            count = _as_int32(size)
            flow = raw_ops.TensorListReserve(element_shape=self._sizes(), num_elements=count, element_dtype=self._dtype)
            self._size = None if dynamic_size or count.shape.rank != 0 else known(count)
        elif not isinstance(flow, Tensor) or flow.dtype is not oprack.variant:
            raise TypeError(f"flow must be the flow of a TensorArray, not {flow!r}")
        self._flow: Tensor = flow

    @property
    def dtype(self) -> DType:
        """The type of the elements."""
        return self._dtype

    @property
    def element_shape(self) -> TensorShape:
        """What is known of the shape of every element."""
        return self._element_shape

    @property
    def dynamic_size(self) -> bool:
        """Whether writing past the end makes it grow."""
        return self._dynamic_size

    @property
    def flow(self) -> Tensor:
        """The variant tensor that holds the elements."""
        return self._flow

    @property
    def handle(self) -> None:
        """None, since the array is a value rather than a resource."""

    def size(self, name: Name = None) -> Tensor:
        """Return the number of elements."""
        if self._size is not None:
            return oprack.constant(self._size)
        return raw_ops.TensorListLength(input_handle=self._flow)

    def read(self, index: Like, name: Name = None) -> Tensor:
        """Return one element."""
        return raw_ops.TensorListGetItem(index=_as_int32(index), **self._source())

    def gather(self, indices: Like, name: Name = None) -> Tensor:
        """Return the elements at some indices, stacked."""
        return raw_ops.TensorListGather(indices=_as_int32(indices), **self._source())

    def stack(self, name: Name = None) -> Tensor:
        """Return all elements, stacked along a new first axis."""
        if not isinstance(self._flow, SymbolicTensor) and not int(self.size()):
            return oprack.constant(np.empty([0, *(size or 0 for size in self._element_shape or ())]), self._dtype)
        return raw_ops.TensorListStack(num_elements=-1 if self._size is None else self._size, **self._source())

    def concat(self, name: Name = None) -> Tensor:
        """Return all elements, joined along their first axis."""
        shape = TensorShape([None]).concatenate(self._element_shape[1:])
        joined, _ = raw_ops.TensorListConcatV2(leading_dims=np.zeros(0, np.int64), **self._source())
        return with_shape(joined, None if shape.rank is None else shape)

    def write(self, index: Like, value: Like, name: Name = None) -> TensorArray:
        """Set one element."""
        item = self._convert(value)
        shape = self._with_element(item.shape)
        flow = raw_ops.TensorListSetItem(
            input_handle=self._flow, index=_as_int32(index), item=item, resize_if_index_out_of_bounds=self._dynamic_size
        )
        return self._changed(flow, shape, self._size)

    def scatter(self, indices: Like, value: Like, name: Name = None) -> TensorArray:
        """Set the element at each index to a row of `value`."""
        rows, places = self._convert(value), _as_int32(indices)
        shape = self._with_element(rows.shape[1:])
        if not self._dynamic_size:
            fits = raw_ops.All(input=places < self.size(), axis=0)
            raw_ops.Assert(condition=fits, data=["scatter: indices go past the end of the TensorArray:", places])
        flow = raw_ops.TensorListScatterIntoExistingList(input_handle=self._flow, tensor=rows, indices=places)
        return self._changed(flow, shape, self._size)

    def unstack(self, value: Like, name: Name = None) -> TensorArray:
        """Replace the elements with the rows of `value`."""
        rows = self._convert(value)
        if rows.shape.rank == 0:
            raise ValueError("unstack: value is a scalar, so it has no rows")
        shape = self._with_element(rows.shape[1:])
        return self._changed(
            raw_ops.TensorListFromTensor(tensor=rows, element_shape=_sizes(shape)), shape, rows.shape[0]
        )

    def split(self, value: Like, lengths: Like, name: Name = None) -> TensorArray:
        """Replace the elements with runs of the rows of `value`, of these lengths."""
        rows, counts = self._convert(value), cast(oprack.convert_to_tensor(lengths), oprack.int64)
        distinct = set(known(counts) or ()) if counts.shape.rank == 1 else set()
        shape = self._with_element(
            TensorShape([*distinct] if len(distinct) == 1 else [None]).concatenate(rows.shape[1:])
        )
        flow = raw_ops.TensorListSplit(tensor=rows, element_shape=_sizes(shape), lengths=counts)
        return self._changed(flow, shape, counts.shape[0])

    def identity(self) -> TensorArray:
        """Return an array with the same elements."""
        return copy.copy(self)

    def close(self, name: Name = None) -> None:
        """Do nothing: the elements are freed with the last reference to them."""

    def mark_used(self) -> None:
        """Do nothing."""

    def grad(self, source: str, flow: Any = None, name: Name = None) -> TensorArray:
        """Raise `NotImplementedError`: gradients flow through the array by themselves."""
        raise NotImplementedError("a TensorArray has no gradient array; use GradientTape")

    def _sizes(self) -> Any:
        return _sizes(self._element_shape)

    def _source(self) -> dict[str, Any]:
        return {"input_handle": self._flow, "element_shape": self._sizes(), "element_dtype": self._dtype}

    def _convert(self, value: Like) -> Tensor:
        tensor = oprack.convert_to_tensor(value, dtype_hint=self._dtype)
        return oprack.convert_to_tensor(tensor, self._dtype)

    def _with_element(self, shape: TensorShape) -> TensorShape:
        if not self._element_shape.is_compatible_with(shape):
            advice = "; with infer_shape=False they may differ" * self._infer_shape
            raise ValueError(f"a TensorArray's elements have shape {self._element_shape}, not {shape}{advice}")
        return self._element_shape.merge_with(shape) if self._infer_shape else self._element_shape

    def _changed(self, flow: Tensor, element_shape: TensorShape, size: int | None) -> TensorArray:
        # Outside a trace the array changes in place, so that code which drops the result loses no write.
        array = copy.copy(self) if isinstance(flow, SymbolicTensor) else self
        array._flow, array._element_shape, array._size = flow, element_shape, None if self._dynamic_size else size
        return array

    def __repr__(self) -> str:
        return f"<oprack.TensorArray of {self._dtype.name} elements of shape {self._element_shape}>"


def _sizes(shape: TensorShape) -> Any:
    return np.array(-1 if shape.rank is None else [-1 if size is None else size for size in shape], np.int32)


def _as_int32(value: Like) -> Tensor:
    tensor = oprack.convert_to_tensor(value, dtype_hint=oprack.int32)
    if tensor.dtype is not oprack.int64:
        return tensor
    return cast(raw_ops.Maximum(x=raw_ops.Minimum(x=tensor, y=2**31 - 1), y=-1), oprack.int32)  # It must not wrap.


@public()
@composite(TensorArray)
class TensorArraySpec(TypeSpec):
    """The spec of a `TensorArray`."""

    __slots__ = ("_size", "_state")

    def __init__(
        self,
        element_shape: Any = None,
        dtype: DTypeLike = oprack.float32,
        dynamic_size: bool = False,
        infer_shape: bool = True,
    ) -> None:
        self._state = TensorShape(element_shape), oprack.as_dtype(dtype), bool(dynamic_size), bool(infer_shape)
        self._size: int | None = None  # It keeps the length of `stack` known through loops, and is not saved.

    @classmethod
    def from_value(cls, value: TensorArray) -> TensorArraySpec:
        """Return the spec of an array."""
        if not isinstance(value, TensorArray):
            raise TypeError(f"value must be a TensorArray, not {value!r}")
        spec = cls(value.element_shape, value.dtype, value.dynamic_size, value._infer_shape)
        spec._size = value._size
        return spec

    @property
    def value_type(self) -> type:
        return TensorArray

    def serialize(self) -> tuple[Any, ...]:
        return self._state

    @property
    def component_specs(self) -> list[TensorSpec]:
        return [TensorSpec([], oprack.variant)]

    def to_components(self, value: TensorArray) -> list[Tensor]:
        return [value.flow]

    def from_components(self, components: Sequence[Tensor]) -> TensorArray:
        shape, dtype, dynamic_size, infer_shape = self._state
        array = TensorArray(dtype, None, dynamic_size, flow=components[0], infer_shape=infer_shape, element_shape=shape)
        array._size = self._size
        return array

    def most_specific_common_supertype(self, others: Sequence[TypeSpec]) -> Self | None:
        """Return the spec that covers these. An array that has inferred no shape yet takes that of the others."""
        specs = [spec for spec in (self, *others) if isinstance(spec, TensorArraySpec)]
        if len(specs) <= len(others) or any(spec._state[1:] != self._state[1:] for spec in specs):
            return None
        shapes = [spec._state[0] for spec in specs]
        shape, *rest = [shape for shape in shapes if shape.rank is not None or not self._state[3]] or shapes
        for other in rest:
            shape = shape.most_specific_compatible_shape(other)
        common = type(self)(shape, *self._state[1:])
        common._size = self._size if all(spec._size == self._size for spec in specs) else None
        return common

    def is_subtype_of(self, other: Any) -> bool:
        """Say whether every array of this spec also has the spec `other`."""
        if not isinstance(other, TensorArraySpec) or other._state[1:] != self._state[1:]:
            return False
        return other._size in (None, self._size) and self._state[0].is_subtype_of(other._state[0])

    def _key(self) -> Hashable:
        return super()._key(), self._size
