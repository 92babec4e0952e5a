"""`RaggedTensorSpec`, through which ragged tensors pass functions, loops, datasets and saved models."""

from __future__ import annotations

import dis
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from oprack import DType, Tensor, TensorShape, as_dtype, convert_to_tensor, float32, int64, raw_ops, variant
from oprack.pack import provide
from oprack.pack.api import DTypeLike, public, with_shape
from oprack.pack.structure import BatchableTypeSpec, TensorSpec, composite
from oprack_sparse.api.layout.describing import splits_dtype
from oprack_sparse.api.layout.partition import Partition
from oprack_sparse.api.layout.rows import Rows
from oprack_sparse.api.ragged._base import rows_of
from oprack_sparse.api.ragged.tensor import RaggedTensor, wrap

_MAX_RAGGED_RANK = 64


@public()
@composite(RaggedTensor)
class RaggedTensorSpec(BatchableTypeSpec):
    """What is known of a ragged tensor. `ragged_rank` is by default one less than the rank.

    With a ragged rank of 0 it describes dense tensors, which are stacked into a ragged one.
    """

    __slots__ = ("_dtype", "_ragged_rank", "_shape", "_splits_dtype")

    def __init__(
        self,
        shape: Any = None,
        dtype: DTypeLike = float32,
        ragged_rank: int | None = None,
        row_splits_dtype: DTypeLike = int64,
        flat_values_spec: TensorSpec | None = None,
    ) -> None:
        self._shape, self._splits_dtype = TensorShape(shape), splits_dtype(row_splits_dtype)
        if flat_values_spec is not None and not isinstance(flat_values_spec, TensorSpec):
            raise TypeError(f"flat values must be dense, so flat_values_spec cannot be {flat_values_spec}")
        self._dtype = as_dtype(flat_values_spec.dtype if dtype is None and flat_values_spec else dtype)
        if flat_values_spec is not None and flat_values_spec.dtype != self._dtype:
            raise ValueError(f"dtype is {self._dtype.name}, but flat_values_spec has {flat_values_spec.dtype.name}")
        rank = self._shape.rank
        if ragged_rank is None:
            if rank is None:
                raise ValueError("a RaggedTensorSpec needs a ragged_rank, or a shape of known rank")
            ragged_rank = max(rank - 1, 0)
        if not isinstance(ragged_rank, int):
            raise TypeError(f"ragged_rank must be an int, not {ragged_rank!r}")
        if not 0 <= ragged_rank < (_MAX_RAGGED_RANK if rank is None else max(rank, 1)):
            raise ValueError(f"a tensor of shape {self._shape} cannot have a ragged rank of {ragged_rank}")
        self._ragged_rank = ragged_rank

    @property
    def shape(self) -> TensorShape:
        """The known sizes. That of a ragged axis is None."""
        return self._shape

    @property
    def dtype(self) -> DType:
        """The type of the values."""
        return self._dtype

    @property
    def ragged_rank(self) -> int:
        """The number of axes that are described by row splits."""
        return self._ragged_rank

    @property
    def row_splits_dtype(self) -> DType:
        """The type of the row splits."""
        return self._splits_dtype

    @property
    def flat_values_spec(self) -> None:
        """None, since the flat values are always the dense tensor that `shape` and `dtype` imply."""
        return None

    @property
    def value_type(self) -> type:
        return RaggedTensor if self._ragged_rank else Tensor

    @classmethod
    def from_value(cls, value: RaggedTensor) -> RaggedTensorSpec:
        return cls(value.shape, value.dtype, value.ragged_rank, value.row_splits.dtype)

    def serialize(self) -> tuple[Any, ...]:
        return self._shape, self._dtype, self._ragged_rank, self._splits_dtype

    def is_compatible_with(self, spec_or_value: Any) -> bool:
        if not self._ragged_rank and isinstance(spec_or_value, Tensor | TensorSpec):
            return self.component_specs[0].is_compatible_with(spec_or_value)
        return super().is_compatible_with(spec_or_value)

    @property
    def component_specs(self) -> list[TensorSpec]:
        shape, depth = self._shape, self._ragged_rank
        if not depth:
            return [TensorSpec(shape, self._dtype)]
        flat = TensorSpec(TensorShape([None]).concatenate(shape[depth + 1 :]), self._dtype)
        lengths = [None if shape[0] is None else shape[0] + 1, *[None] * (depth - 1)]
        return [flat, *(TensorSpec([size], self._splits_dtype) for size in lengths)]

    def to_components(self, value: Any) -> list[Tensor]:
        rows = rows_of(value, self._dtype)
        if rows.depth != self._ragged_rank:
            raise ValueError(f"expected a ragged rank of {self._ragged_rank}, not {rows.depth}")
        return [rows.flat, *(part.splits for part in rows.partitions)]

    def from_components(self, components: Sequence[Tensor]) -> Any:
        flat, *nested = map(convert_to_tensor, components)
        for component, spec in zip([flat, *nested], self.component_specs, strict=True):
            with_shape(component, spec.shape)
        return wrap(Rows(flat, tuple(Partition(splits, self._shape[axis]) for axis, splits in enumerate(nested, 1))))

    @property
    def tensor_list_specs(self) -> list[TensorSpec]:
        return [TensorSpec(None, variant)]

    def to_tensor_list(self, value: Any) -> list[Tensor]:
        return [self._encode(value, batched=False)]

    def to_batched_tensor_list(self, value: Any) -> list[Tensor]:
        return [self._encode(value, batched=True)]

    def _encode(self, value: Any, batched: bool) -> Tensor:
        flat, *nested = self.to_components(value)
        encoded: Tensor = raw_ops.RaggedTensorToVariant(
            rt_nested_splits=nested, rt_dense_values=flat, batched_input=batched
        )
        return encoded

    def from_tensor_list(self, tensors: Sequence[Tensor]) -> Any:
        (encoded,) = tensors
        nested, flat = raw_ops.RaggedTensorFromVariant(
            encoded_ragged=encoded,
            input_ragged_rank=-1,
            output_ragged_rank=self._ragged_rank,
            Tvalues=self._dtype,
            Tsplits=self._splits_dtype,
        )
        inner = self._shape[self._ragged_rank + 1 :]
        if nested and inner.rank and flat.shape.rank != inner.rank + 1:
            # No rows at all say nothing of the items' shape.
            if inner.is_fully_defined() and inner.num_elements():
                flat = raw_ops.Reshape(tensor=flat, shape=[-1, *inner])
            elif flat.shape == [0]:
                flat = raw_ops.Reshape(tensor=flat, shape=[0, *(size or 0 for size in inner)])
        return self.from_components([flat, *nested])

    def batch(self, size: int | None) -> RaggedTensorSpec:
        shape = TensorShape([size]).concatenate(self._shape)
        return RaggedTensorSpec(shape, self._dtype, self._ragged_rank + 1, self._splits_dtype)

    def unbatch(self) -> RaggedTensorSpec:
        return RaggedTensorSpec(self._shape[1:], self._dtype, max(self._ragged_rank - 1, 0), self._splits_dtype)


class _Result(RaggedTensor):
    """A ragged tensor from a loaded model. The first release returned a pair, so `values, splits = result` works."""

    __slots__ = ()

    def __iter__(self) -> Iterator[Any]:
        caller = sys._getframe(1)
        if caller.f_code.co_code[caller.f_lasti : caller.f_lasti + 2] == bytes([dis.opmap["UNPACK_SEQUENCE"], 2]):
            return iter((self.flat_values, self.nested_row_splits))
        return super().__iter__()


@provide("loaded_result", "RaggedTensorSpec")
def as_loaded_result(value: RaggedTensor) -> RaggedTensor:
    return _Result._of(value._rows)
