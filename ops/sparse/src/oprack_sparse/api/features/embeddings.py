"""Combining the embeddings of the ids in each row."""

from typing import Any

import oprack
from oprack import Tensor, int64, raw_ops
from oprack.pack import wide
from oprack.pack.api import Like, Name, Size, cast, public, with_shape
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
from oprack_sparse.api.features._weights import weights_for
from oprack_sparse.api.ragged.tensor import RaggedTensor
from oprack_sparse.api.sparse.tensor import SparseTensor


def _bags(ids: Any, weights: Any, name: str) -> tuple[Tensor, Tensor, Tensor | None]:
    """Return the ids as a vector, the row of each, and their weights."""
    if not isinstance(ids, SparseTensor | RaggedTensor):
        raise TypeError(f"{name} must be a SparseTensor or a RaggedTensor, not {type(ids).__name__}")
    if weights is not None and not isinstance(weights, SparseTensor | RaggedTensor):
        raise TypeError(f"the weights must be of the same kind as {name}, not {type(weights).__name__}")
    if isinstance(ids, RaggedTensor) and ids.shape.rank not in (2, None):
        raise ValueError(f"ragged {name} must have rank 2, not the shape {ids.shape}")
    rows = ids.indices[:, 0] if isinstance(ids, SparseTensor) else ids.value_rowids()
    return ids.values, rows, None if weights is None else weights_for(ids, weights)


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

    vectors = pick(wide(found), places)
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
