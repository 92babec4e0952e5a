"""Counting ids."""

from collections.abc import Callable
from typing import Any

from oprack import Tensor, convert_to_tensor, int32, int64, raw_ops
from oprack.pack.api import DTypeLike, Like, Name, cast, overload, public
from oprack_sparse.api._vectors import (
    as_index,
    largest,
    reshape,
)
from oprack_sparse.api.features._weights import values_of, weights_for
from oprack_sparse.api.ragged.tensor import RaggedTensor
from oprack_sparse.api.sparse.tensor import SparseTensor


def _count_options(weights: Any, axis: int | None, binary_output: bool) -> bool:
    """Refuse what makes no sense, and say whether each row is counted by itself."""
    if weights is not None and binary_output:
        raise ValueError("give weights or binary_output, not both")
    if axis not in (None, 0, -1):
        raise ValueError(f"axis must be 0 or None to count everything, or -1 to count each row, not {axis}")
    return axis == -1


@overload("RaggedTensor", "math.bincount")
@overload("SparseTensor", "math.bincount")
def dense_counts(
    dense: Callable[..., Tensor],
    arr: Any,
    weights: Any = None,
    minlength: Like = None,
    maxlength: Like = None,
    dtype: DTypeLike = int32,
    name: Name = None,
    axis: int | None = None,
    binary_output: bool = False,
) -> Tensor:
    by_row, ids = _count_options(weights, axis, binary_output), values_of(arr)
    weights = None if weights is None else weights_for(arr, weights)
    if not by_row:
        return dense(ids, weights, minlength, maxlength, dtype, binary_output=binary_output)
    if (arr.shape.rank or 2) > 2:
        raise ValueError(f"counting each row needs a rank of at most 2, but the shape is {arr.shape}")
    ids = ids if ids.dtype is int64 else cast(ids, int32)
    size = largest(ids, -1) + 1
    size = size if minlength is None else raw_ops.Maximum(x=size, y=as_index(minlength, ids.dtype))
    size = size if maxlength is None else raw_ops.Minimum(x=size, y=as_index(maxlength, ids.dtype))
    weights = convert_to_tensor([], dtype) if weights is None else weights
    options: dict[str, Any] = {"values": ids, "size": size, "weights": weights, "binary_output": binary_output}
    if isinstance(arr, SparseTensor):
        return raw_ops.SparseBincount(indices=arr.indices, dense_shape=arr.dense_shape, **options)
    return raw_ops.RaggedBincount(splits=cast(arr.row_splits, int64), **options)


@public("sparse")
def bincount(
    values: Any,
    weights: Any = None,
    axis: int | None = 0,
    minlength: int | None = None,
    maxlength: int | None = None,
    binary_output: bool = False,
    name: Name = None,
) -> SparseTensor:
    """Count how often each number occurs, in all of a dense, ragged or sparse tensor or with `axis=-1` in each row.

    Numbers from `maxlength` on are skipped. `weights` are added in place of ones, and `binary_output` gives 1 at most.
    """
    by_row, ids = _count_options(weights, axis, binary_output), values_of(values)
    weights = convert_to_tensor([], ids.dtype) if weights is None else weights_for(values, weights)
    options: dict[str, Any] = {
        "minlength": -1 if minlength is None else minlength,
        "maxlength": -1 if maxlength is None else maxlength,
        "binary_output": binary_output,
    }
    parts: tuple[Tensor, Tensor, Tensor]
    if not by_row:
        parts = raw_ops.DenseCountSparseOutput(values=reshape(ids, [-1]), weights=reshape(weights, [-1]), **options)
    elif isinstance(values, SparseTensor):
        parts = raw_ops.SparseCountSparseOutput(
            indices=values.indices, values=ids, dense_shape=values.dense_shape, weights=weights, **options
        )
    elif isinstance(values, RaggedTensor):
        splits = cast(values.row_splits, int64)
        parts = raw_ops.RaggedCountSparseOutput(splits=splits, values=values.values, weights=weights, **options)
    else:
        parts = raw_ops.DenseCountSparseOutput(values=ids, weights=weights, **options)
    return SparseTensor(*parts)
