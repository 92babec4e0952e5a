"""The layer of `Dataset` that gathers elements into batches and windows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

import oprack
from oprack import Tensor, TensorShape, raw_ops
from oprack.pack import cast, staging, structure
from oprack.pack.api import DTypeLike, Like, Name, known
from oprack.pack.structure import TensorSpec, TypeSpec
from oprack_data.api.base import DatasetSpec, int64, wrap
from oprack_data.api.structure import Nest, Structure, UserFunction, trace, trace_scalar
from oprack_data.api.transforms import Transforms, ordering, trace_dataset

if TYPE_CHECKING:
    from oprack_data.api.dataset import Dataset

KEY = Structure(TensorSpec((), oprack.int64))


def _static_size(batch_size: Like, drop_remainder: Like) -> int | None:
    size = known(batch_size) if known(drop_remainder) else None
    return size if isinstance(size, int) and size > 0 else None


def _padded_shape(shape: Any, spec: TensorSpec) -> tuple[Tensor, TensorShape]:
    """Return a shape to pad to as a tensor with -1 for each open size, and as far as it is known now."""
    if isinstance(shape, Tensor) or any(isinstance(size, Tensor) for size in structure.leaves(shape)):
        tensor = int64(shape if isinstance(shape, Tensor) else [int64(-1 if size is None else size) for size in shape])
        if tensor.shape.rank not in (1, None):
            raise ValueError(f"a padded shape must be a vector, not of shape {tensor.shape}")
        if (shape := known(tensor)) is None:
            return tensor, TensorShape([None] * tensor.shape[0] if tensor.shape[0] is not None else None)
    if TensorShape(shape).rank is None:
        raise ValueError(f"padded_batch needs padded_shapes, since the rank of {spec} is unknown")
    static = TensorShape([None if size is None or size < 0 else size for size in TensorShape(shape)])
    if spec.shape.rank is not None and (
        spec.shape.rank != static.rank
        or any(a is not None and b is not None and a > b for a, b in zip(spec.shape, static))
    ):
        raise ValueError(f"a component of shape {spec.shape} cannot be padded to {static}")
    return oprack.constant([-1 if size is None else size for size in static], oprack.int64), static


def _padding_value(value: Like, spec: TensorSpec) -> Tensor:
    if value is None:
        value = b"" if spec.dtype == oprack.string else np.zeros((), spec.dtype.numpy)
    tensor = oprack.convert_to_tensor(value, dtype_hint=spec.dtype)
    if tensor.dtype != spec.dtype:
        raise TypeError(f"a padding value is {tensor.dtype.name}, but its component is {spec.dtype.name}")
    if not tensor.shape.is_compatible_with([]):
        raise ValueError(f"a padding value must be a scalar, not of shape {tensor.shape}")
    return tensor


class Batching(Transforms):
    def batch(
        self,
        batch_size: Like,
        drop_remainder: Like = False,
        num_parallel_calls: Like = None,
        deterministic: bool | None = None,
        name: Name = None,
    ) -> Dataset:
        """Stack each run of `batch_size` elements. The last batch may be short, unless `drop_remainder` drops it."""
        gives = self._structure.batched(_static_size(batch_size, drop_remainder))
        arguments = {"batch_size": int64(batch_size), "drop_remainder": drop_remainder}
        if num_parallel_calls is None:
            return self._then(raw_ops.BatchDatasetV2, gives, **arguments)
        arguments |= {"num_parallel_calls": int64(num_parallel_calls), "deterministic": ordering(deterministic)}
        return self._then(raw_ops.ParallelBatchDataset, gives, **arguments)

    def padded_batch(
        self,
        batch_size: Like,
        padded_shapes: Nest = None,
        padding_values: Nest = None,
        drop_remainder: Like = False,
        name: Name = None,
    ) -> Dataset:
        """Batch dense elements whose sizes differ, padding each at its end with `padding_values`: by default 0 or "".

        A size that `padded_shapes` leaves as None or -1 is the largest in the batch.
        """
        own = self._structure
        specs = [spec for spec in own.specs if type(spec) is TensorSpec]
        if len(specs) != len(own.specs):
            raise TypeError(f"padded_batch needs dense tensors, not {own.spec}")
        shapes = [spec.shape for spec in specs]
        if padded_shapes is not None:
            shapes = own.treedef.flatten_up_to(padded_shapes, name="padded_shapes")
        values = [padding_values] * len(specs)
        if structure.is_nested(padding_values):
            values = own.treedef.flatten_up_to(padding_values, name="padding_values")
        limits, static = zip(*map(_padded_shape, shapes, specs))
        padded = Structure(own.treedef.unflatten(map(TensorSpec, static, own.dtypes)))
        gives = padded.batched(_static_size(batch_size, drop_remainder))
        handle = raw_ops.PaddedBatchDatasetV2(
            input_dataset=self._handle,
            batch_size=int64(batch_size),
            padded_shapes=list(limits),
            padding_values=list(map(_padding_value, values, specs)),
            drop_remainder=drop_remainder,
            output_shapes=gives.shapes,
        )
        return wrap(handle, gives, [self])

    def ragged_batch(
        self,
        batch_size: Like,
        drop_remainder: Like = False,
        row_splits_dtype: DTypeLike = oprack.int64,
        name: Name = None,
    ) -> Dataset:
        """Batch elements, making a ragged tensor of each dense component that has an unknown size."""

        def ragged_spec(spec: TypeSpec) -> TypeSpec:
            if type(spec) is not TensorSpec or spec.shape.rank is None or spec.shape.is_fully_defined():
                return spec
            depth = max(axis for axis, size in enumerate(spec.shape) if size is None)
            ragged: TypeSpec = oprack.RaggedTensorSpec(spec.shape, spec.dtype, depth, row_splits_dtype)
            return ragged

        def ragged(value: Any, old: TypeSpec, new: Any) -> Any:
            if new is old or not new.ragged_rank:
                return value
            return oprack.RaggedTensor.from_tensor(
                value, ragged_rank=new.ragged_rank, row_splits_dtype=row_splits_dtype
            )

        own, rows = self._structure, self._structure.map(ragged_spec)
        encoded = self._recoded(lambda leaves: (rows, rows.encode(list(map(ragged, leaves, own.specs, rows.specs)))))
        return encoded.batch(batch_size, drop_remainder)

    def _recoded(self, encode: UserFunction) -> Dataset:
        """Map with a function from an element's leaves to a structure and its components."""
        takes = Structure((self.element_spec,))
        return self._map(trace(lambda x: (x,), takes, lambda x: encode(takes.treedef.flatten_up_to(x))))

    def sparse_batch(self, batch_size: Like, row_shape: Like, name: Name = None) -> Dataset:
        """Batch single dense tensors of any sizes up to `row_shape` into sparse tensors. -1 is the batch's largest."""
        spec = self.element_spec
        if type(spec) is not TensorSpec:
            raise TypeError(f"sparse_batch needs elements that are one dense tensor, not {spec}")
        limits, static = _padded_shape(row_shape, TensorSpec(None))
        gives = Structure(oprack.SparseTensorSpec(TensorShape([None]).concatenate(static), spec.dtype))
        return self._then(raw_ops.DenseToSparseBatchDataset, gives, batch_size=int64(batch_size), row_shape=limits)

    def unbatch(self, name: Name = None) -> Dataset:
        """Give each row of each element as an element."""
        own, gives = self._structure, self._structure.unbatched()
        if len(sizes := {shape[0] for shape in own.shapes if shape} - {None}) > 1:
            raise ValueError(f"the components to unbatch must have the same first size, but have {sizes}")
        stacked = self if own.is_dense else self._recoded(lambda leaves: (own, own.encode_rows(leaves)))
        return stacked._then(raw_ops.UnbatchDataset, gives)

    def rebatch(self, batch_size: Like, drop_remainder: Like = False, name: Name = None) -> Dataset:
        """Regroup batches into ones of `batch_size` rows, or of each of a vector of sizes in turn."""
        own, sizes = self._structure, set(np.ravel(known(batch_size)).tolist())
        size = sizes.pop() if len(sizes) == 1 else None
        rows = next((shape[0] for shape in own.shapes if shape), None)
        is_exact = known(drop_remainder) or (size and rows and rows % size == 0)
        gives = own.unbatched().batched(_static_size(size, bool(is_exact)))
        stacked = self if own.is_dense else self._recoded(lambda leaves: (own, own.encode_rows(leaves)))
        return stacked._then(
            raw_ops.RebatchDatasetV2, gives, batch_sizes=int64(batch_size), drop_remainder=drop_remainder
        )

    def window(
        self, size: Like, shift: Like = None, stride: Like = 1, drop_remainder: Like = False, name: Name = None
    ) -> Dataset:
        """Give windows of `size` elements that are `stride` apart, as a small dataset for each part of an element.

        Each window starts `shift` elements after the last one did: by default, `size`.
        """
        if any(len(spec.tensor_list_specs) != 1 for spec in self._structure.specs):
            raise TypeError(f"window needs parts that are one tensor each, not {self.element_spec}")
        return self._then(
            raw_ops.WindowDataset,
            self._structure.map(DatasetSpec),
            size=int64(size),
            shift=int64(size if shift is None else shift),
            stride=int64(stride),
            drop_remainder=drop_remainder,
        )

    def group_by_window(
        self,
        key_func: UserFunction,
        reduce_func: UserFunction,
        window_size: Like = None,
        window_size_func: UserFunction | None = None,
        name: Name = None,
    ) -> Dataset:
        """Gather windows of elements with the same int64 key, and walk `reduce_func(key, window)`, a dataset, of each.

        A window is full at `window_size` elements, or at `window_size_func(key)`.
        """
        if (window_size is None) == (window_size_func is None):
            raise ValueError("give either window_size or window_size_func")
        key = trace_scalar(key_func, self._structure, oprack.int64, "key_func")
        size = trace_scalar(window_size_func or (lambda _: int64(window_size)), KEY, oprack.int64, "window_size_func")
        reduce, gives = trace_dataset(reduce_func, Structure((KEY.spec, DatasetSpec(self.element_spec))), "reduce_func")
        return self._then(
            raw_ops.GroupByWindowDataset,
            gives,
            key_func=key.function,
            key_func_other_arguments=key.captures,
            reduce_func=reduce.function,
            reduce_func_other_arguments=reduce.captures,
            window_size_func=size.function,
            window_size_func_other_arguments=size.captures,
        )

    def bucket_by_sequence_length(
        self,
        element_length_func: UserFunction,
        bucket_boundaries: Sequence[int],
        bucket_batch_sizes: Sequence[int],
        padded_shapes: Nest = None,
        padding_values: Nest = None,
        pad_to_bucket_boundary: bool = False,
        no_padding: bool = False,
        drop_remainder: Like = False,
        name: Name = None,
    ) -> Dataset:
        """Batch elements of similar length together, so that they need little padding.

        Bucket `i` holds the lengths from boundary `i - 1` up to, but without, boundary `i`, and has its own batch size.
        With `pad_to_bucket_boundary`, open sizes are the bucket's greatest length, and the last bucket must be empty.
        """
        if len(bucket_batch_sizes) != len(bucket_boundaries) + 1:
            raise ValueError("bucket_batch_sizes must have one size more than bucket_boundaries has boundaries")
        if sorted(bucket_boundaries) != list(bucket_boundaries):
            raise ValueError(f"bucket_boundaries must rise, but is {list(bucket_boundaries)}")
        boundaries, sizes = int64(list(bucket_boundaries)), int64(list(bucket_batch_sizes))
        own = self._structure

        def bucket_of(*element: Nest) -> Tensor:
            length = int64(staging.converted(element_length_func)(*element))
            return raw_ops.Sum(input=cast(boundaries <= length, oprack.int64), axis=0)

        def shapes_of(bucket: Tensor) -> Nest:
            message = ["with pad_to_bucket_boundary, each length must be less than the last of bucket_boundaries"]
            raw_ops.Assert(condition=bucket < len(bucket_boundaries), data=message)
            longest = raw_ops.GatherV2(params=boundaries, indices=bucket, axis=0) - 1
            shapes = own.shapes if padded_shapes is None else own.treedef.flatten_up_to(padded_shapes)
            return own.treedef.unflatten(
                [[longest if size in (None, -1) else size for size in TensorShape(shape)] for shape in shapes]
            )

        def size_of(bucket: Tensor) -> Tensor:
            return raw_ops.GatherV2(params=sizes, indices=bucket, axis=0)

        def batches(bucket: Tensor, window: Dataset) -> Dataset:
            if no_padding:
                return window.batch(size_of(bucket), drop_remainder)
            shapes = shapes_of(bucket) if pad_to_bucket_boundary else padded_shapes
            return window.padded_batch(size_of(bucket), shapes, padding_values, drop_remainder)

        return self.group_by_window(bucket_of, batches, window_size_func=size_of)
