"""Counting, crossing and embedding the ids in the rows of dense, ragged and sparse tensors."""

from collections.abc import Callable, Sequence
from typing import Any

import oprack
from oprack import Tensor, convert_to_tensor, int32, int64, raw_ops, string
from oprack.pack import export
from oprack.pack.api import DTypeLike, Like, Name, Size, cast, overload, public, widened, with_shape
from oprack_sparse.api._vectors import (
    as_index,
    dims,
    join,
    largest,
    length,
    pick,
    reshape,
    select,
    true_at,
)
from oprack_sparse.api.ragged._base import rows_of
from oprack_sparse.api.ragged.tensor import RaggedTensor
from oprack_sparse.api.sparse.tensor import SparseTensor, require_same_entries

_HASH_KEY = 0xDECAFCAFFE  # The default seed of hashed crosses, on which trained models depend.


def _values(x: Any) -> Tensor:
    return x.values if isinstance(x, SparseTensor) else rows_of(x).flat


def _weights_for(ids: Any, weights: Any) -> Tensor:
    """Return the values of `weights`, which must be laid out as `ids` is."""
    message = "the weights must be of the same kind as the ids, with a value for each"
    if isinstance(ids, SparseTensor):
        if not isinstance(weights, SparseTensor):
            return raw_ops.GatherNd(params=weights, indices=ids.indices)
        require_same_entries(ids, weights, message)
    elif isinstance(weights, SparseTensor) or rows_of(ids).depth != rows_of(weights).depth:
        raise ValueError(message)
    else:
        for ours, theirs in zip(rows_of(ids).partitions, rows_of(weights).partitions):
            ours.require_same(theirs, message)
    return _values(weights)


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
    by_row, ids = _count_options(weights, axis, binary_output), _values(arr)
    weights = None if weights is None else _weights_for(arr, weights)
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
    by_row, ids = _count_options(weights, axis, binary_output), _values(values)
    weights = convert_to_tensor([], ids.dtype) if weights is None else _weights_for(values, weights)
    options: dict[str, Any] = {
        "minlength": -1 if minlength is None else minlength,
        "maxlength": -1 if maxlength is None else maxlength,
        "binary_output": binary_output,
    }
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
    order = ("R" if isinstance(x, RaggedTensor) else "S" if isinstance(x, SparseTensor) else "D" for x in inputs)
    key = _HASH_KEY if hash_key is None else hash_key
    values, splits = raw_ops.RaggedCross(
        ragged_values=[_feature(column.values) for column in ragged],
        ragged_row_splits=[column.row_splits for column in ragged],
        sparse_indices=columns["indices"],
        sparse_values=columns["values"],
        sparse_shape=columns["shapes"],
        dense_inputs=columns["dense_inputs"],
        input_order="".join(order),
        hashed_output=is_hashed,
        num_buckets=num_buckets,
        hash_key=key - 2**64 if key >= 2**63 else key,
        out_values_type=int64 if is_hashed else string,
        out_row_splits_type=int32 if {column.row_splits.dtype for column in ragged} == {int32} else int64,
    )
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


def _bags(ids: Any, weights: Any, name: str) -> tuple[Tensor, Tensor, Tensor | None]:
    """Return the ids as a vector, the row of each, and their weights."""
    if not isinstance(ids, SparseTensor | RaggedTensor):
        raise TypeError(f"{name} must be a SparseTensor or a RaggedTensor, not {type(ids).__name__}")
    if weights is not None and not isinstance(weights, SparseTensor | RaggedTensor):
        raise TypeError(f"the weights must be of the same kind as {name}, not {type(weights).__name__}")
    if isinstance(ids, RaggedTensor) and ids.shape.rank not in (2, None):
        raise ValueError(f"ragged {name} must have rank 2, not the shape {ids.shape}")
    rows = ids.indices[:, 0] if isinstance(ids, SparseTensor) else ids.value_rowids()
    return ids.values, rows, None if weights is None else _weights_for(ids, weights)


def _embed(
    params: Like, ids: Tensor, rows: Tensor, weights: Tensor | None, count: Size, combiner: str | None, max_norm: Like
) -> Tensor:
    combiner = combiner or "mean"
    if combiner not in ("mean", "sqrtn", "sum"):
        raise ValueError(f"combiner must be 'mean', 'sqrtn' or 'sum', not {combiner!r}")
    distinct, places = raw_ops.Unique(x=ids)  # The gradient then has each row of the table once.
    found = oprack.nn.embedding_lookup(params, distinct, max_norm)
    if weights is None:
        op = {
            "sum": raw_ops.SparseSegmentSumWithNumSegments,
            "mean": raw_ops.SparseSegmentMeanWithNumSegments,
            "sqrtn": raw_ops.SparseSegmentSqrtNWithNumSegments,
        }[combiner]
        return op(data=found, indices=places, segment_ids=rows, num_segments=count)

    def total(x: Tensor) -> Tensor:
        return raw_ops.UnsortedSegmentSum(data=x, segment_ids=rows, num_segments=count)

    vectors = pick(widened(found), places)
    weights = reshape(cast(weights, vectors.dtype), [-1, *[1] * (len(dims(vectors)) - 1)])
    sums = total(vectors * weights)
    if combiner != "sum":
        scale = total(weights) if combiner == "mean" else raw_ops.Sqrt(x=total(weights * weights))
        sums = raw_ops.DivNoNan(x=sums, y=scale)
    return cast(sums, found.dtype)


@public("nn")
def embedding_lookup_sparse(
    params: Like,
    sp_ids: Any,
    sp_weights: Any,
    combiner: str | None = None,
    max_norm: Like = None,
    name: Name = None,
    allow_fast_lookup: bool = False,
) -> Tensor:
    """Combine the embeddings of the ids in each row of a sparse or ragged matrix, up to the last row that has any.

    `combiner` is "sum", "mean" (the default) or "sqrtn", which divides by the norm of the weights.
    `allow_fast_lookup` has no effect.
    """
    ids, rows, weights = _bags(sp_ids, sp_weights, "sp_ids")
    return _embed(params, ids, rows, weights, largest(rows, -1) + 1, combiner, max_norm)


@public("nn")
def safe_embedding_lookup_sparse(
    embedding_weights: Like,
    sparse_ids: Any,
    sparse_weights: Any = None,
    combiner: str = "mean",
    default_id: int | None = None,
    max_norm: Like = None,
    name: Name = None,
    allow_fast_lookup: bool = False,
) -> Tensor:
    """Combine the embeddings of the ids in each innermost row, without the negative ids.

    Unless `combiner` is "sum", ids whose weight is not positive are dropped too. A row with no id left gets the
    embedding of `default_id`, or zeros.
    """
    ids, rows, weights = _bags(sparse_ids, sparse_weights, "sparse_ids")
    if isinstance(sparse_ids, SparseTensor):
        outer = sparse_ids.dense_shape[:-1]
        strides = raw_ops.Cumprod(x=outer, axis=0, exclusive=True, reverse=True)
        rows = raw_ops.Sum(input=sparse_ids.indices[:, :-1] * strides, axis=1)
    else:
        rows, outer = cast(rows, int64), sparse_ids.nrows(int64)[None]
    kept = true_at((ids >= 0) if weights is None or combiner == "sum" else (ids >= 0) & (weights > 0))
    filled = raw_ops.RaggedFillEmptyRows(
        value_rowids=pick(rows, kept),
        values=kept,
        nrows=(count := raw_ops.Prod(input=outer, axis=0)),
        default_value=length(ids),
    )
    rows, kept, was_empty, _ = filled
    ids = pick(join([ids, [default_id or 0]]), kept)
    weights = None if weights is None else pick(join([weights, [1]]), kept)
    result = _embed(embedding_weights, ids, rows, weights, count, combiner, max_norm)
    item = dims(result)[1:]
    if default_id is None:
        result = select(reshape(was_empty, [-1, *[1] * len(item)]), raw_ops.ZerosLike(x=result), result)
    static = sparse_ids.shape[:-1].concatenate(result.shape[1:])
    result = raw_ops.Reshape(tensor=result, shape=join([outer, as_index(item, int64)]))
    return with_shape(result, None if static.rank is None else static)
