"""Joining, cutting and choosing from ragged tensors: in the namespace `ragged`, and by the ordinary functions."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

from oprack import Tensor, as_dtype, convert_to_tensor, int32, int64, raw_ops
from oprack import bool as bool_
from oprack.pack.api import DTypeLike, Like, Name, cast, known, overload, public
from oprack_sparse.api._calls import Dense
from oprack_sparse.api._vectors import as_index, as_size, axis_from_front, check, index_tensor, length, pick
from oprack_sparse.api.layout import gathering, joining
from oprack_sparse.api.layout.indexing import get_item
from oprack_sparse.api.layout.partition import Partition
from oprack_sparse.api.layout.rows import Rows
from oprack_sparse.api.ragged._base import alike, rows_of
from oprack_sparse.api.ragged.tensor import RaggedTensor, wrap

_ALL = slice(None)


def _joined(values: Like, axis: Like, is_stack: bool) -> Any:
    operands = alike(values if isinstance(values, list | tuple) else [values])
    if not operands:
        raise ValueError("values cannot be empty")
    ranks = {rows.shape.rank for rows in operands} - {None}
    if len(ranks) > 1:
        raise ValueError(f"the tensors to join must have one rank, not {[rows.shape.rank for rows in operands]}")
    rank = ranks.pop() if ranks else None
    axis = axis_from_front(axis, None if rank is None else rank + is_stack)
    if rank == 0:
        return raw_ops.Pack(values=[rows.flat for rows in operands])
    if len(operands) == 1 and not is_stack:
        return wrap(operands[0])
    return wrap(joining.concatenate(operands, axis, is_stack))


@public("ragged")
def stack(values: Sequence[Like], axis: int = 0, name: Name = None) -> Any:
    """Stack ragged or dense tensors of one rank along a new axis. Their sizes may differ from that axis on."""
    return _joined(values, axis, True)


@overload("RaggedTensor", "stack")
def stack_overload(dense: Dense, values: Sequence[Like], axis: int = 0, name: Name = None) -> Any:
    return _joined(values, axis, True)


@overload("RaggedTensor", "concat")
def concat(dense: Dense, values: Sequence[Like], axis: Like, name: Name = None) -> Any:
    return _joined(values, axis, False)


@public("ragged")
def boolean_mask(data: Like, mask: Like, name: Name = None) -> Any:
    """Drop the items where a mask over the first axes is false. Every axis stays, and the masked one is ragged."""
    flags = rows_of(mask, bool_)
    if flags.flat.dtype is not bool_:
        raise TypeError(f"mask must hold booleans, not {flags.flat.dtype.name}")
    return wrap(gathering.boolean_mask(rows_of(data), flags))


@public("ragged")
def stack_dynamic_partitions(data: Like, partitions: Like, num_partitions: Like, name: Name = None) -> RaggedTensor:
    """Return a row for each partition, with the items of `data` that `partitions` assigns to it, in their order."""
    message = "partitions must have the shape of the first axes of data"
    items, ids = gathering.flatten_leading(rows_of(data), rows_of(partitions), message)
    ids = index_tensor(ids, "partitions")
    dtype = data.row_splits.dtype if isinstance(data, RaggedTensor) else ids.dtype
    ids, count = cast(ids, dtype), as_size(num_partitions, dtype)
    check((ids >= 0) & (ids < count), "partitions must be at least 0, and less than num_partitions")
    order = raw_ops.TopKV2(input=-ids, k=length(ids, int32)).indices  # A stable sort.
    return RaggedTensor._of(items.take(order).under(Partition.of_row_ids(pick(ids, order), count)))


@overload("RaggedTensor", "dynamic_partition")
def dynamic_partition(dense: Dense, data: Like, partitions: Like, num_partitions: int, name: Name = None) -> list[Any]:
    stacked = stack_dynamic_partitions(data, partitions, num_partitions)
    return [stacked[row] for row in range(num_partitions)]


@overload("RaggedTensor", "gather")
def gather(
    dense: Dense,
    params: Like,
    indices: Like,
    validate_indices: Any = None,
    axis: Like = None,
    batch_dims: int = 0,
    name: Name = None,
) -> Any:
    source, picks = rows_of(params), rows_of(indices, int32)
    if batch_dims:
        batch_dims = axis_from_front(batch_dims, picks.rank + (batch_dims > 0), "batch_dims")
    axis = axis_from_front(batch_dims if axis is None else axis, source.shape.rank)
    if axis < batch_dims:
        raise ValueError(f"axis ({axis}) cannot be less than batch_dims ({batch_dims})")
    return wrap(gathering.gather(source, picks, axis, batch_dims))


@overload("RaggedTensor", "gather_nd")
def gather_nd(
    dense: Dense, params: Like, indices: Like, batch_dims: int = 0, name: Name = None, bad_indices_policy: str = ""
) -> Any:
    if batch_dims or bad_indices_policy not in ("", "DEFAULT", "ERROR"):
        raise ValueError("gather_nd takes no batch_dims or bad_indices_policy with ragged tensors")
    return wrap(gathering.gather_nd(rows_of(params), rows_of(indices, int32)))


@overload("RaggedTensor", "nn.embedding_lookup")
def embedding_lookup(dense: Dense, params: Like, ids: Like, max_norm: Like = None, name: Name = None) -> Any:
    tables = params if isinstance(params, list | tuple) else [params]
    if not any(isinstance(table, RaggedTensor) for table in tables):
        return ids.with_flat_values(dense(params, ids.flat_values, max_norm))
    if len(tables) > 1 or max_norm is not None:
        raise ValueError("embedding_lookup takes only one ragged table, and no max_norm for it")
    return gather(dense, tables[0], ids)


@overload("RaggedTensor", "tile")
def tile(dense: Dense, input: Like, multiples: Like, name: Name = None) -> Any:
    rows, counts = rows_of(input), as_index(multiples, int64)
    if not counts.shape.is_compatible_with([rows.rank]):
        raise ValueError(f"multiples must have {rows.rank} numbers, but has shape {counts.shape}")
    return wrap(joining.tile(rows, known(counts) or [counts[axis] for axis in range(rows.rank)]))


@overload("RaggedTensor", "expand_dims")
def expand_dims(dense: Dense, input: Like, axis: Like, name: Name = None) -> Any:
    rows = rows_of(input)
    rank = rows.shape.rank
    return wrap(rows.expand_dims(axis_from_front(axis, None if rank is None else rank + 1)))


def _axes(axis: Like, rows: Rows) -> list[int]:
    given = known(axis)
    if given is None:
        raise ValueError("axis must be given, as constants, for a ragged tensor")
    return [axis_from_front(item, rows.shape.rank) for item in (given if isinstance(given, list) else [given])]


@overload("RaggedTensor", "squeeze")
def squeeze(dense: Dense, input: Like, axis: Like = None, name: Name = None) -> Any:
    rows = rows_of(input)
    for at in sorted(set(_axes(axis, rows)), reverse=True):
        message = f"axis {at} cannot be squeezed, since its size is not 1"
        if at > rows.depth or not rows.partitions:
            rows = rows.with_flat(dense(rows.flat, [at - rows.depth]))
        elif at:
            check(rows.partitions[at - 1].lengths() == 1, message)
            rows = Rows(rows.flat, (*rows.partitions[: at - 1], *rows.partitions[at:]))
        else:
            check(rows.nrows() == 1, message)
            rows = rows.values
    return wrap(rows)


@overload("RaggedTensor", "reverse")
def reverse(dense: Dense, tensor: Like, axis: Like, name: Name = None) -> Any:
    rows = rows_of(tensor)
    axes = _axes(axis, rows)
    count = max(axes, default=-1) + 1
    return wrap(get_item(rows, tuple(slice(None, None, -1) if at in axes else _ALL for at in range(count))))


@overload("RaggedTensor", "split")
def split(
    dense: Dense, value: Like, num_or_size_splits: Like, axis: Like = 0, num: int | None = None, name: Name = None
) -> list[Any]:
    rows = rows_of(value)
    axis = axis_from_front(axis, rows.shape.rank)
    if axis > rows.depth:
        return [wrap(rows.with_flat(part)) for part in dense(rows.flat, num_or_size_splits, axis - rows.depth, num)]
    total = rows.partitions[axis - 1].uniform if axis else rows.nrows()
    if total is None:
        raise ValueError(f"axis {axis} is ragged, so it cannot be split")
    # The dense function settles the sizes, and refuses those that do not add up.
    pieces = dense(raw_ops.Fill(dims=[total, 0], value=0), num_or_size_splits, 0, num)
    bounds = accumulate((length(piece) for piece in pieces), initial=0)
    return [wrap(get_item(rows, (*[_ALL] * axis, slice(start, stop)))) for start, stop in pairwise(bounds)]


@overload("RaggedTensor", "size")
def size(dense: Dense, input: Like, out_type: DTypeLike = None, name: Name = None) -> Tensor:
    return raw_ops.Size(input=rows_of(input).flat, out_type=as_dtype(out_type or int32))


@overload("RaggedTensor", "rank")
def rank(dense: Dense, input: Like, name: Name = None) -> Tensor:
    rows = rows_of(input)
    return convert_to_tensor(dense(rows.flat) + rows.depth)
