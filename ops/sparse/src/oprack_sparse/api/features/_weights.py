"""Pairs the ids in a dense, ragged or sparse tensor with their weights."""

from typing import Any

from oprack import Tensor, raw_ops
from oprack_sparse.api.ragged._base import rows_of
from oprack_sparse.api.sparse.tensor import SparseTensor, require_same_entries


def values_of(x: Any) -> Tensor:
    return x.values if isinstance(x, SparseTensor) else rows_of(x).flat


def weights_for(ids: Any, weights: Any) -> Tensor:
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
    return values_of(weights)
