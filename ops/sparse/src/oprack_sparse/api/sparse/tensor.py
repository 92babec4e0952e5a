"""`SparseTensor` and its spec."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

from oprack import DType, Tensor, TensorShape, as_dtype, convert_to_tensor, float32, float64, int64, raw_ops, variant
from oprack.pack.api import DTypeLike, Like, Overloader, cast, known, public, with_shape
from oprack.pack.structure import BatchableTypeSpec, TensorSpec, composite
from oprack_sparse.api._vectors import check_same, with_rank


@public("", "sparse")
class SparseTensor(Overloader):
    """A tensor of shape `dense_shape` that is zero except for `values[i]` at each `indices[i]`.

    Most functions expect the indices in row-major order, which `sparse.reorder` establishes.
    It also unpacks, as `indices, values, dense_shape = sparse`.
    """

    def __init__(self, indices: Like, values: Like, dense_shape: Like) -> None:
        self._indices = with_rank(convert_to_tensor(indices, int64), 2, "indices")
        self._values = with_rank(convert_to_tensor(values), 1, "values")
        self._dense_shape = with_rank(convert_to_tensor(dense_shape, int64), 1, "dense_shape")
        count, rank = self._indices.shape.with_rank(2)
        if not self._values.shape.is_compatible_with([count]):
            raise ValueError(f"there are {self._values.shape[0]} values for {count} indices")
        if not self._dense_shape.shape.is_compatible_with([rank]):
            raise ValueError(f"dense_shape has {self._dense_shape.shape[0]} sizes, but indices has {rank} columns")
        sizes, rank = known(self._dense_shape), self._dense_shape.shape[0] if rank is None else rank
        if sizes is None and rank is not None:
            sizes = [known(size) for size in dense_shape] if isinstance(dense_shape, list | tuple) else [None] * rank
        self._shape = TensorShape(sizes and [None if size is None or size < 0 else size for size in sizes])

    @classmethod
    def from_value(cls, sparse_tensor_value: Any) -> SparseTensor:
        """Make one of any object that has `indices`, `values` and `dense_shape`."""
        value = sparse_tensor_value
        try:
            parts = value.indices, value.values, value.dense_shape
        except AttributeError:
            raise TypeError(f"expected a SparseTensor or its like, not {type(value).__name__}") from None
        return SparseTensor(*parts)

    @property
    def indices(self) -> Tensor:
        """An int64 matrix with a row for each entry, and a column for each axis."""
        return self._indices

    @property
    def values(self) -> Tensor:
        """A vector with the value of each entry."""
        return self._values

    @property
    def dense_shape(self) -> Tensor:
        """An int64 vector with the size of each axis."""
        return self._dense_shape

    @property
    def dtype(self) -> DType:
        """The type of the values."""
        return self._values.dtype

    @property
    def shape(self) -> TensorShape:
        """What is known of `dense_shape` without running anything."""
        return self._shape

    def get_shape(self) -> TensorShape:
        """Return `shape`."""
        return self._shape

    def set_shape(self, shape: Any) -> None:
        """Add to what is known of the shape. Raise `ValueError` if it contradicts that."""
        shape = TensorShape(shape)
        if not self._shape.is_compatible_with(shape):
            raise ValueError(f"a sparse tensor of shape {self._shape} cannot have the shape {shape}")
        if shape.rank is not None:
            self._shape = TensorShape([b if a is None else a for a, b in zip(self._shape.with_rank(shape.rank), shape)])
            with_shape(self._indices, [None, shape.rank])
            with_shape(self._dense_shape, [shape.rank])

    def with_values(self, new_values: Like) -> SparseTensor:
        """Return a sparse tensor with other values at the same indices."""
        return shaped(self._indices, new_values, self._dense_shape, self._shape)

    def consumers(self) -> list[Any]:
        """Return no ops: tensors here do not record what uses them."""
        return []

    def _combine(self, op: Callable[..., Tensor], dense: Like, dtype: DType) -> SparseTensor:
        dense, values = cast(convert_to_tensor(dense, self.dtype), dtype), cast(self._values, dtype)
        return self.with_values(op(sp_indices=self._indices, sp_values=values, sp_shape=self._dense_shape, dense=dense))

    def __mul__(self, dense: Like) -> SparseTensor:
        return self._combine(raw_ops.SparseDenseCwiseMul, dense, self.dtype)

    __rmul__ = __mul__

    def __truediv__(self, dense: Like) -> SparseTensor:
        exact = self.dtype if not self.dtype.is_integer else float32 if self.dtype.size <= 2 else float64
        return self._combine(raw_ops.SparseDenseCwiseDiv, dense, exact)

    def __iter__(self) -> Iterator[Tensor]:
        return iter((self._indices, self._values, self._dense_shape))

    def __getitem__(self, part: int) -> Tensor:
        if not isinstance(part, int):
            raise TypeError("a SparseTensor cannot be sliced with []; use sparse.slice")
        return tuple(self)[part]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NoReturn:
        raise ValueError("this takes no SparseTensor; give it `sparse.to_dense(x)`, or use a function of `sparse`")

    def __repr__(self) -> str:
        return f"SparseTensor(indices={self._indices}, values={self._values}, dense_shape={self._dense_shape})"


def shaped(indices: Like, values: Like, dense_shape: Like, static: Any) -> SparseTensor:
    """Make a sparse tensor whose shape is proven to be `static`."""
    sparse = SparseTensor(indices, values, dense_shape)
    sparse.set_shape(static)
    return sparse


def as_sparse(value: Any, name: str = "sp_input") -> SparseTensor:
    if not isinstance(value, SparseTensor):
        raise TypeError(f"{name} must be a SparseTensor, not {type(value).__name__}")
    return value


def require_same_entries(a: SparseTensor, b: SparseTensor, message: str) -> None:
    check_same(a.dense_shape, b.dense_shape, message)
    check_same(a.indices, b.indices, message)


@public()
@composite(SparseTensor)
class SparseTensorSpec(BatchableTypeSpec):
    """What is known of a sparse tensor: its dense shape and the type of its values."""

    __slots__ = ("_dtype", "_shape")

    def __init__(self, shape: Any = None, dtype: DTypeLike = float32) -> None:
        self._shape, self._dtype = TensorShape(shape), as_dtype(dtype)

    @property
    def shape(self) -> TensorShape:
        """The known sizes of the dense shape."""
        return self._shape

    @property
    def dtype(self) -> DType:
        """The type of the values."""
        return self._dtype

    @property
    def value_type(self) -> type:
        return SparseTensor

    @classmethod
    def from_value(cls, value: SparseTensor) -> SparseTensorSpec:
        return cls(as_sparse(value, "value").shape, value.dtype)

    def serialize(self) -> tuple[Any, ...]:
        return self._shape, self._dtype

    @property
    def component_specs(self) -> list[TensorSpec]:
        rank = self._shape.rank
        return [TensorSpec([None, rank], int64), TensorSpec([None], self._dtype), TensorSpec([rank], int64)]

    def to_components(self, value: SparseTensor) -> list[Tensor]:
        return list(as_sparse(value, "value"))

    def from_components(self, components: Sequence[Tensor]) -> SparseTensor:
        indices, values, dense_shape = components
        return shaped(indices, values, dense_shape, self._shape)

    @property
    def tensor_list_specs(self) -> list[TensorSpec]:
        return [TensorSpec(None, variant)]

    def to_tensor_list(self, value: SparseTensor) -> list[Tensor]:
        indices, values, shape = self.to_components(value)
        return [
            raw_ops.SerializeSparse(sparse_indices=indices, sparse_values=values, sparse_shape=shape, out_type=variant)
        ]

    def to_batched_tensor_list(self, value: SparseTensor) -> list[Tensor]:
        indices, values, shape = self.to_components(value)
        encoded = raw_ops.SerializeManySparse(
            sparse_indices=indices, sparse_values=values, sparse_shape=shape, out_type=variant
        )
        return [encoded]

    def from_tensor_list(self, tensors: Sequence[Tensor]) -> SparseTensor:
        (encoded,) = tensors
        return self.from_components(raw_ops.DeserializeSparse(serialized_sparse=encoded, dtype=self._dtype))

    def batch(self, size: int | None) -> SparseTensorSpec:
        return SparseTensorSpec(TensorShape([size]).concatenate(self._shape), self._dtype)

    def unbatch(self) -> SparseTensorSpec:
        if self._shape.rank == 0:
            raise ValueError(f"{self} is a scalar's, so it has no rows")
        return SparseTensorSpec(self._shape[1:], self._dtype)
