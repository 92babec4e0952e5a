"""Choosing items by their indices or by a mask."""

from oprack import Tensor, int64, raw_ops
from oprack.pack.api import cast
from oprack_sparse.api._vectors import check, dims, length, pick, reshape, true_at
from oprack_sparse.api.layout.broadcasting import broadcast
from oprack_sparse.api.layout.partition import Partition
from oprack_sparse.api.layout.rows import Rows, shared_index_dtype

_OUT_OF_RANGE = "an index is out of range for its row"


def gather(params: Rows, indices: Rows, axis: int = 0, batch_dims: int = 0) -> Rows:
    if not params.partitions and not indices.partitions:
        return Rows(raw_ops.GatherV2(params=params.flat, indices=indices.flat, axis=axis, batch_dims=batch_dims))
    dtype = shared_index_dtype([params, indices])
    if axis == 0:
        if indices.rank == 0:
            return params.take(indices.flat[None]).values
        if params.partitions:
            indices = indices.deepened(indices.rank - 1, dtype)
        return params.take(indices.flat).under(*indices.partitions)
    params = params.deepened(1, dtype)
    outer = params.outer
    if batch_dims:
        check(indices.nrows(dtype) == outer.nrows, "params and indices must have the same batch axes")
    if batch_dims > 1:
        indices = indices.deepened(1, dtype)
        outer.require_same(indices.outer, "params and indices must have the same batch axes")
        return gather(params.values, indices.values, axis - 1, batch_dims - 1).under(outer)
    if axis > 1:
        indices = indices.take(outer.row_ids()) if batch_dims else indices
        return gather(params.values, indices, axis - 1, batch_dims).under(outer)
    indices = indices.with_flat(cast(indices.flat, dtype))
    indices = indices if batch_dims else indices.expand_dims(0)
    column = [outer.nrows, *[1] * (indices.rank - 1)]
    operands = [indices, Rows(reshape(outer.starts(), column)), Rows(reshape(outer.lengths(), column))]
    flats, partitions = broadcast(operands) if indices.partitions else ([rows.flat for rows in operands], ())
    offsets, starts, lengths = flats
    check((offsets >= 0) & (offsets < lengths), _OUT_OF_RANGE)
    return gather(params.values, Rows(starts + offsets, partitions))


def gather_nd(params: Rows, indices: Rows) -> Rows:
    width = indices.flat.shape[-1] if indices.rank > indices.depth + bool(indices.depth) else None
    if width is None:
        raise ValueError(
            f"the last axis of indices must be dense and of a known size, but its shape is {indices.shape}"
        )
    if width > params.rank:
        raise ValueError(f"indices name {width} axes, but params has only {params.rank}")
    if not params.partitions:
        return indices.with_flat(raw_ops.GatherNd(params=params.flat, indices=indices.flat))
    if indices.rank == 1:
        found = gather_nd(params, indices.expand_dims(0))
        return found.values if found.partitions else Rows(found.flat[0])
    if indices.rank > 2:
        spelled = indices.deepened(indices.rank - 2, shared_index_dtype([params, indices]))
        found = gather_nd(params, Rows(spelled.flat))
        if found.partitions or indices.partitions:
            return found.under(*spelled.partitions)
        return Rows(reshape(found.flat, [*dims(indices.flat)[:-1], *dims(found.flat)[1:]]))
    tuples = cast(indices.flat, params.index_dtype)
    if width == 0:
        return params.expand_dims(0).take(raw_ops.Sum(input=tuples, axis=1))
    items = tuples[:, 0]
    for axis in range(1, width):
        if not params.partitions:
            rest = raw_ops.ConcatV2(values=[items[:, None], tuples[:, axis:]], axis=1)
            return Rows(raw_ops.GatherNd(params=params.flat, indices=rest))
        offsets = tuples[:, axis]
        check((offsets >= 0) & (offsets < pick(params.outer.lengths(), items)), _OUT_OF_RANGE)
        items, params = pick(params.outer.splits, items) + offsets, params.values
    return params.take(items)


def boolean_mask(data: Rows, mask: Rows) -> Rows:
    """Keep the items where the mask is true, and every axis."""
    if mask.rank == 0:
        raise ValueError("mask cannot be a scalar")
    items, flags = flatten_leading(data, mask, "mask must have the shape of the first axes of data")
    kept = items.take(true_at(flags))
    if mask.rank == 1:
        return kept
    *outer, last = mask.deepened(mask.rank - 1, shared_index_dtype([data, mask])).partitions
    kept_before = Partition.of_lengths(cast(flags, last.dtype)).splits
    return kept.under(*(part.ragged() for part in outer), Partition(pick(kept_before, last.splits)))


def true_coordinates(condition: Rows) -> Tensor:
    found = raw_ops.Where(condition=condition.flat)
    outer = [cast(pick(column, found[:, 0]), int64)[:, None] for column in condition.coordinates()]
    return raw_ops.ConcatV2(values=[*outer, found[:, 1:]], axis=1)


def flatten_leading(rows: Rows, like: Rows, message: str) -> tuple[Rows, Tensor]:
    """Merge the first axes of `rows`, which have the shape of `like`, and return them with the elements of `like`."""
    if like.rank == 0:
        return rows.expand_dims(0), like.flat[None]
    if like.rank > rows.rank:
        raise ValueError(message)
    depth, dtype = like.rank - 1, shared_index_dtype([rows, like])
    rows, like = rows.deepened(depth, dtype), like.deepened(depth, dtype)
    for ours, theirs in zip(rows.partitions, like.partitions):
        ours.require_same(theirs, message)
    items = Rows(rows.flat, rows.partitions[depth:])
    check(items.nrows(int64) == length(like.flat), message)
    return items, like.flat
