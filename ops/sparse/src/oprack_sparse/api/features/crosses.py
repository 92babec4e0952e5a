"""Crossing the features of several columns."""

from collections.abc import Sequence
from typing import Any

from oprack import Tensor, convert_to_tensor, int32, int64, raw_ops, string
from oprack.pack import export
from oprack.pack.api import Like, Name, cast, public, with_shape
from oprack_sparse.api.ragged.tensor import RaggedTensor
from oprack_sparse.api.sparse.tensor import SparseTensor

_HASH_KEY = 0xDECAFCAFFE  # The default seed of hashed crosses, on which trained models depend.


def _feature(values: Like) -> Tensor:
    tensor = convert_to_tensor(values)
    return cast(tensor, int64) if tensor.dtype.is_integer else tensor


def _sparse_columns(inputs: Sequence[Any]) -> dict[str, Any]:
    if not isinstance(inputs, list | tuple):
        raise TypeError("inputs must be a list of sparse and dense tensors")
    sparse = [column for column in inputs if isinstance(column, SparseTensor)]
    return {
        "indices": [column.indices for column in sparse],
        "values": [_feature(column.values) for column in sparse],
        "shapes": [column.dense_shape for column in sparse],
        "dense_inputs": [_feature(column) for column in inputs if not isinstance(column, SparseTensor)],
    }


@export("sparse.cross")
def sparse_cross(inputs: Sequence[Any], name: Name = None, separator: str | None = None) -> SparseTensor:
    """For each row, join every choice of one feature from each matrix by `separator`, or "_X_".

    The sparse matrices come before the dense ones.
    """
    return SparseTensor(
        *raw_ops.SparseCrossV2(**_sparse_columns(inputs), sep="_X_" if separator is None else separator)
    )


@export("sparse.cross_hashed")
def sparse_cross_hashed(
    inputs: Sequence[Any], num_buckets: int = 0, hash_key: int | None = None, name: Name = None
) -> SparseTensor:
    """For each row, hash every choice of one feature from each matrix, modulo `num_buckets` if that is not 0."""
    parts = raw_ops.SparseCross(
        **_sparse_columns(inputs),
        hashed_output=True,
        num_buckets=num_buckets,
        hash_key=hash_key or _HASH_KEY,
        out_type=int64,
        internal_type=int64,
    )
    return SparseTensor(*parts)


def _ragged_cross(inputs: Sequence[Any], is_hashed: bool, num_buckets: int, hash_key: int | None) -> RaggedTensor:
    columns = _sparse_columns([column for column in inputs if not isinstance(column, RaggedTensor)])
    ragged = [column for column in inputs if isinstance(column, RaggedTensor)]
    if any(column.ragged_rank != 1 for column in ragged):
        raise ValueError("each of the inputs must have rank 2")
    index = int32 if {column.row_splits.dtype for column in ragged} == {int32} else int64
    order = ("R" if isinstance(x, RaggedTensor) else "S" if isinstance(x, SparseTensor) else "D" for x in inputs)
    key = _HASH_KEY if hash_key is None else hash_key
    values, splits = raw_ops.RaggedCross(
        ragged_values=[_feature(column.values) for column in ragged],
        ragged_row_splits=[cast(column.row_splits, index) for column in ragged],
        sparse_indices=columns["indices"],
        sparse_values=columns["values"],
        sparse_shape=columns["shapes"],
        dense_inputs=columns["dense_inputs"],
        input_order="".join(order),
        hashed_output=is_hashed,
        num_buckets=num_buckets,
        hash_key=key - 2**64 if key >= 2**63 else key,
        out_values_type=int64 if is_hashed else string,
        out_row_splits_type=index,
    )
    for column in ragged:
        with_shape(splits, column.row_splits.shape)
    for column in columns["dense_inputs"]:
        if column.shape.rank and column.shape[0] is not None:
            with_shape(splits, [column.shape[0] + 1])
    return RaggedTensor.from_row_splits(values, splits, validate=False)


@public("ragged")
def cross(inputs: Sequence[Any], name: Name = None) -> RaggedTensor:
    """For each row, join every choice of one feature from each ragged, sparse or dense matrix by "_X_"."""
    return _ragged_cross(inputs, False, 0, None)


@public("ragged")
def cross_hashed(
    inputs: Sequence[Any], num_buckets: int = 0, hash_key: int | None = None, name: Name = None
) -> RaggedTensor:
    """For each row, hash every choice of one feature from each matrix, modulo `num_buckets` if that is not 0."""
    return _ragged_cross(inputs, True, num_buckets, hash_key)
