"""Puts sparse and ragged features together from the lists that hold their parts. This needs the pack `sparse`."""

from collections.abc import Mapping
from typing import Any

import oprack
from oprack import Tensor, raw_ops
from oprack.pack.api import cast, known, sizes
from oprack_parsing.api import features as kinds


def index_keys(feature: kinds.SparseFeature) -> list[str]:
    return [feature.index_key] if isinstance(feature.index_key, str) else list(feature.index_key)


def sparse_feature(feature: kinds.SparseFeature, lists: Mapping[str, Any]) -> Any:
    values, keys = lists[feature.value_key], index_keys(feature)
    shape = list(feature.size) if isinstance(feature.size, list | tuple) else [feature.size]
    if len(shape) != len(keys):
        raise ValueError(f"a SparseFeature needs a size for each index_key, not {shape} for {keys}")
    columns = [values.indices[:, :-1]]
    for key in keys:
        _require_equal(lists[key].indices, values.indices, f"{key!r} must have as many values as {feature.value_key!r}")
        columns.append(lists[key].values[:, None])
    dense_shape = raw_ops.ConcatV2(values=[values.dense_shape[:-1], shape], axis=0)
    sparse = oprack.SparseTensor(raw_ops.ConcatV2(values=columns, axis=1), values.values, dense_shape)
    sparse.set_shape(values.shape[:-1].concatenate(map(known, shape)))
    return sparse if feature.already_sorted else oprack.sparse.reorder(sparse)


def ragged_feature(name: str, feature: kinds.RaggedFeature, lists: Mapping[str, Any]) -> Any:
    """Each of the lists is a ragged matrix, with a row for each example or step."""
    dtype = feature.row_splits_dtype
    rows = lists[feature.value_key or name].with_row_splits_dtype(dtype)
    for partition in reversed(feature.partitions):
        if isinstance(partition, kinds.UniformRowLength):
            divided = _uniform(rows, partition.length)
            kept = divided.row_splits * partition.length
        else:
            numbers = lists[partition.key].with_row_splits_dtype(dtype)
            divided = _divided(rows, partition, numbers.with_values(cast(numbers.values, dtype)))
            kept = raw_ops.GatherV2(params=divided.values.row_splits, indices=divided.row_splits, axis=0)
        _require_equal(kept, rows.row_splits, f"{partition} does not fit the values of the feature {name!r}")
        rows = divided
    return rows


def _uniform(rows: Any, length: int) -> Any:
    items: oprack.RaggedTensor | oprack.Tensor
    if rows.ragged_rank > 1:
        items = oprack.RaggedTensor.from_uniform_row_length(rows.values, length)
    else:
        items = raw_ops.Reshape(tensor=rows.values, shape=[-1, length, *sizes(rows.values, "parsing")[1:]])
    return oprack.RaggedTensor.from_row_splits(items, rows.row_splits // length, validate=False)


def _divided(rows: Any, partition: kinds.Partition, numbers: Any) -> Any:
    ragged = oprack.RaggedTensor
    if isinstance(partition, kinds.ValueRowIds):
        counts = raw_ops.Maximum(x=oprack.reduce_max(numbers, axis=1), y=-1) + 1
        ids = numbers + raw_ops.Cumsum(x=counts, axis=0, exclusive=True)[:, None]
        items = ragged.from_value_rowids(rows.values, ids.values, raw_ops.Sum(input=counts, axis=0))
        return ragged.from_row_lengths(items, counts, validate=False)
    if not isinstance(partition, kinds.RowLengths):
        totals = rows.row_lengths()[:, None]
        if isinstance(partition, kinds.RowStarts):
            numbers = oprack.concat([numbers, totals], 1)
        elif isinstance(partition, kinds.RowLimits):
            numbers = oprack.concat([totals * 0, numbers], 1)
        numbers = numbers[:, 1:] - numbers[:, :-1]
    return numbers.with_values(ragged.from_row_lengths(rows.values, numbers.values))


def _require_equal(x: Tensor, y: Tensor, message: str) -> None:
    is_equal = raw_ops.All(input=raw_ops.Reshape(tensor=x == y, shape=[-1]), axis=0)
    is_alike = raw_ops.Size(input=x) == raw_ops.Size(input=y)
    raw_ops.Assert(condition=is_equal & is_alike, data=[message])
