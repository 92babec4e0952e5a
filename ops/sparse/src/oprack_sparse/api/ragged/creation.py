"""Making ragged tensors from Python lists, ranges and other ragged tensors' values."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oprack import DType, Tensor, as_dtype, convert_to_tensor, float32, float64, int32, int64, raw_ops
from oprack.pack import structure
from oprack.pack.api import DTypeLike, Like, Name, cast, public, with_shape
from oprack_sparse.api._vectors import as_size, index_tensor, largest, with_rank
from oprack_sparse.api.layout.describing import splits_dtype
from oprack_sparse.api.layout.partition import Partition
from oprack_sparse.api.layout.rows import Rows
from oprack_sparse.api.ragged.tensor import RaggedTensor, wrap

_MAX_DEPTH = 64


def _is_row(item: Any) -> bool:
    return isinstance(item, list | tuple | range) or (isinstance(item, np.ndarray) and item.ndim > 0)


def _plain(item: Any) -> Any:
    return item.numpy() if isinstance(item, Tensor | RaggedTensor) else item


def _levels(pylist: Any) -> tuple[list[list[int]], list[Any]]:
    """Return the lengths of the lists at each depth, and the scalars."""
    levels: list[list[int]] = []
    items = [pylist]
    while items:
        if not set(map(type, items)) <= {int, float, bool, str, bytes, list}:
            items = list(map(_plain, items))
        examples = {type(item): item for item in items}
        nested = set(map(_is_row, items if np.ndarray in examples else examples.values()))
        if True not in nested:
            break
        if False in nested:
            raise ValueError("all the scalars in pylist must be nested equally deep")
        if len(levels) == _MAX_DEPTH:
            raise ValueError(f"pylist is nested more than {_MAX_DEPTH} deep")
        levels.append(list(map(len, items)))
        items = [item for row in items for item in row]
    return levels, items


@public("ragged")
def constant(
    pylist: Any,
    dtype: DTypeLike = None,
    ragged_rank: int | None = None,
    inner_shape: Sequence[int] | None = None,
    name: Name = None,
    row_splits_dtype: DTypeLike = int64,
) -> Any:
    """Make a ragged tensor of nested lists or arrays.

    Every axis but the first is ragged, unless `ragged_rank` says how many are, or `inner_shape` gives the shape of the
    dense items. With no ragged axis the result is a dense tensor.
    """
    if isinstance(pylist, RaggedTensor):
        raise TypeError("pylist is a RaggedTensor already")
    index = splits_dtype(row_splits_dtype)
    levels, scalars = _levels(pylist)
    inner = None if inner_shape is None else list(inner_shape)
    if ragged_rank is None:
        ragged_rank = max(len(levels) - 1 - len(inner or ()), 0)
    if ragged_rank < 0 or (scalars and ragged_rank >= max(len(levels), 1)):
        raise ValueError(f"the scalars in pylist are {len(levels)} deep, so ragged_rank cannot be {ragged_rank}")
    levels += [[]] * (ragged_rank + 1 - len(levels)) if levels else []
    dense = levels[ragged_rank + 1 :]
    if any(len(set(lengths)) > 1 for lengths in dense):
        raise ValueError(f"with a ragged rank of {ragged_rank}, the innermost lists of pylist must have one shape")
    found = [lengths[0] for lengths in dense]
    if inner is not None and (inner if scalars else inner[: len(found)]) != found:
        raise ValueError(f"inner_shape is {inner}, but the items of pylist have the shape {found}")
    shape = [sum(levels[ragged_rank]), *(found if inner is None else inner)] if levels else []
    flat = raw_ops.Reshape(tensor=convert_to_tensor(scalars, dtype), shape=np.array(shape, np.int64))
    nested = [np.cumsum([0, *lengths], dtype=index.numpy) for lengths in levels[1 : ragged_rank + 1]]
    return wrap(Rows(flat, tuple(Partition(convert_to_tensor(splits)) for splits in nested)))


@public("ragged")
def range_(
    starts: Like,
    limits: Like = None,
    deltas: Like = 1,
    dtype: DTypeLike = None,
    name: Name = None,
    row_splits_dtype: DTypeLike = int64,
) -> RaggedTensor:
    """Make a row that counts from each start up to its limit, by its delta. One argument alone is the limits."""
    if limits is None:
        starts, limits = 0, starts
    bounds = [convert_to_tensor(bound, dtype) for bound in (starts, limits, deltas)]
    order: list[DType] = [int32, int64, float32, float64]
    kind = max((bound.dtype for bound in bounds), key=lambda kind: order.index(kind) if kind in order else len(order))
    starts, limits, deltas = (cast(bound, kind) for bound in bounds)
    splits, flat = raw_ops.RaggedRange(starts=starts, limits=limits, deltas=deltas, Tsplits=row_splits_dtype)
    return RaggedTensor.from_row_splits(with_shape(flat, [None]), with_shape(splits, [None]), validate=False)


@public("ragged")
def map_flat_values(op: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Call `op` with the flat values in place of each ragged argument, and give its result their common rows."""
    leaves, tree = structure.flatten((args, kwargs))
    ragged = [leaf for leaf in leaves if isinstance(leaf, RaggedTensor)]
    if not ragged:
        return op(*args, **kwargs)
    first, *others = ragged
    for other in others:
        if other.ragged_rank != first.ragged_rank:
            raise ValueError(f"the ragged arguments have the ragged ranks {first.ragged_rank} and {other.ragged_rank}")
        for ours, theirs in zip(first._rows.partitions, other._rows.partitions):
            ours.require_same(theirs, "the ragged arguments must have the same rows")
    args, kwargs = tree.unflatten([leaf.flat_values if isinstance(leaf, RaggedTensor) else leaf for leaf in leaves])
    return first.with_flat_values(op(*args, **kwargs))


@public("ragged")
def row_splits_to_segment_ids(splits: Like, name: Name = None, out_type: DTypeLike = None) -> Tensor:
    """Return the row of each item, given where the rows begin and end."""
    vector = with_rank(index_tensor(splits, "splits"), 1, "splits")
    if vector.shape[0] == 0:
        raise ValueError("splits cannot be empty")
    return cast(Partition(vector).row_ids(), as_dtype(out_type or vector.dtype))


@public("ragged")
def segment_ids_to_row_splits(
    segment_ids: Like, num_segments: Like = None, out_type: DTypeLike = None, name: Name = None
) -> Tensor:
    """Return where the rows begin and end, given the row of each item in a sorted vector."""
    typed = [value.dtype for value in (segment_ids, num_segments) if isinstance(value, Tensor)]
    dtype = as_dtype(out_type or [*typed, int64][0])
    ids = cast(with_rank(index_tensor(segment_ids, "segment_ids"), 1, "segment_ids"), dtype)
    nrows = as_size(largest(ids, -1) + 1 if num_segments is None else num_segments, dtype)
    return Partition.of_row_ids(ids, nrows).splits
