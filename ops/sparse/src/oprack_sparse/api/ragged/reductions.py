"""What reductions, scans and segment functions do with ragged tensors."""

from typing import Any

import oprack
from oprack import Tensor, int32, raw_ops
from oprack import bool as bool_
from oprack.pack import wide
from oprack.pack.api import Like, Name, Size, cast, known, overload, with_shape
from oprack_sparse.api._calls import Dense
from oprack_sparse.api._vectors import axis_from_front, pick, reshape
from oprack_sparse.api.layout import grouping
from oprack_sparse.api.layout.gathering import flatten_leading
from oprack_sparse.api.layout.padding import pad
from oprack_sparse.api.layout.rows import Rows
from oprack_sparse.api.ragged._base import rows_of
from oprack_sparse.api.ragged.tensor import wrap


def axes_of(rows: Rows, axis: Like) -> list[int]:
    if axis is None:
        return list(range(rows.rank))
    if (given := known(axis)) is None:
        raise ValueError("the axes of a ragged tensor to reduce must be constants")
    return sorted({axis_from_front(item, rows.shape.rank) for item in (given if isinstance(given, list) else [given])})


def _by(op: str) -> grouping.BySegment:
    return lambda data, ids, count: getattr(raw_ops, op)(data=data, segment_ids=ids, num_segments=count)


_sum, _prod = _by("UnsortedSegmentSum"), _by("UnsortedSegmentProd")
_min, _max = _by("UnsortedSegmentMin"), _by("UnsortedSegmentMax")


def _any(data: Tensor, ids: Tensor, count: Size) -> Tensor:
    return cast(_sum(cast(data, int32), ids, count), bool_)


def _all(data: Tensor, ids: Tensor, count: Size) -> Tensor:
    return ~_any(~data, ids, count)


def _logsumexp(data: Tensor, ids: Tensor, count: Size) -> Tensor:
    x = wide(data)
    largest = _max(raw_ops.StopGradient(input=x), ids, count)
    shift = raw_ops.SelectV2(condition=raw_ops.IsFinite(x=largest), t=largest, e=0)
    return cast(raw_ops.Log(x=_sum(raw_ops.Exp(x=x - pick(shift, ids)), ids, count)) + shift, data.dtype)


def _whole(dense: Dense, rows: Rows, keepdims: bool) -> Tensor:
    return reshape(dense(rows.flat), [1] * rows.rank) if keepdims else dense(rows.flat)


def _reduction(name: str, by_segment: grouping.BySegment) -> None:
    @overload("RaggedTensor", name, f"math.{name}")
    def reduce(dense: Dense, input_tensor: Like, axis: Like = None, keepdims: bool = False, name: Name = None) -> Any:
        rows = rows_of(input_tensor)
        if axis is None:
            return _whole(dense, rows, keepdims)
        return wrap(grouping.reduce(rows, axes_of(rows, axis), bool(keepdims), by_segment, dense))


_reduction("reduce_sum", _sum)
_reduction("reduce_prod", _prod)
_reduction("reduce_min", _min)
_reduction("reduce_max", _max)
_reduction("reduce_any", _any)
_reduction("reduce_all", _all)
_reduction("reduce_logsumexp", _logsumexp)


def _sum_along(data: Tensor, axis: int | list[int], keepdims: bool) -> Tensor:
    return raw_ops.Sum(input=data, axis=axis, keep_dims=keepdims)


def _exact(x: Tensor) -> Tensor:
    """Return the values in the type in which their mean is computed. That of integers is their true quotient."""
    return x / 1 if x.dtype.is_integer else wide(x)


def _narrowed(result: Tensor, like: Tensor) -> Tensor:
    return cast(result, like.dtype) if like.dtype.is_floating else result


def _mean(rows: Rows, axes: list[int], keepdims: bool) -> Rows:
    total, count = (
        grouping.reduce(rows.with_flat(flat), axes, keepdims, _sum, _sum_along)
        for flat in (rows.flat, raw_ops.OnesLike(x=rows.flat))
    )
    return total.with_flat(total.flat / count.flat)


@overload("RaggedTensor", "reduce_mean", "math.reduce_mean")
def reduce_mean(dense: Dense, input_tensor: Like, axis: Like = None, keepdims: bool = False, name: Name = None) -> Any:
    given = rows_of(input_tensor)
    rows = given.with_flat(_exact(given.flat))
    mean = Rows(_whole(dense, rows, keepdims)) if axis is None else _mean(rows, axes_of(rows, axis), bool(keepdims))
    return wrap(mean.with_flat(_narrowed(mean.flat, given.flat)))


def _variance(dense: Dense, input_tensor: Like, axis: Like, keepdims: bool, finish: Dense) -> Any:
    given = rows_of(input_tensor)
    if given.flat.dtype.is_complex:
        raise ValueError("the variance of a ragged tensor needs real values")
    rows = given.with_flat(_exact(given.flat))
    if axis is None:
        return _narrowed(_whole(dense, rows, keepdims), given.flat)
    axes = axes_of(rows, axis)
    groups = grouping.groups_across(rows, [axis for axis in axes if axis <= rows.depth])
    inner = [axis - rows.depth for axis in axes if axis > rows.depth]
    means = raw_ops.Mean(input=rows.flat, axis=inner, keep_dims=True) if inner else rows.flat
    total, count = (pick(_sum(x, groups.ids, groups.total), groups.ids) for x in (means, raw_ops.OnesLike(x=means)))
    variance = _mean(rows.with_flat(raw_ops.Square(x=rows.flat - total / count)), axes, bool(keepdims))
    return wrap(variance.with_flat(_narrowed(finish(x=variance.flat), given.flat)))


@overload("RaggedTensor", "math.reduce_variance")
def variance(dense: Dense, input_tensor: Like, axis: Like = None, keepdims: bool = False, name: Name = None) -> Any:
    return _variance(dense, input_tensor, axis, keepdims, lambda x: x)


@overload("RaggedTensor", "math.reduce_std")
def std(dense: Dense, input_tensor: Like, axis: Like = None, keepdims: bool = False, name: Name = None) -> Any:
    return _variance(dense, input_tensor, axis, keepdims, raw_ops.Sqrt)


@overload("RaggedTensor", "nn.moments")
def moments(dense: Dense, x: Like, axes: Like, shift: Like = None, keepdims: bool = False, name: Name = None) -> Any:
    return oprack.reduce_mean(x, axes, keepdims), oprack.math.reduce_variance(x, axes, keepdims)


@overload("RaggedTensor", "nn.softmax", "math.softmax")
def softmax(dense: Dense, logits: Like, axis: Like = None, name: Name = None) -> Any:
    rows = rows_of(logits)
    axis = axis_from_front(-1 if axis is None else axis, rows.shape.rank)
    if axis > rows.depth:
        return wrap(rows.with_flat(dense(rows.flat, axis - rows.depth)))
    ids, count, _ = grouping.groups_along(rows.partitions, rows.nrows(), axis, rows.index_dtype)
    x = wide(rows.flat)
    powers = raw_ops.Exp(x=x - pick(_max(raw_ops.StopGradient(input=x), ids, count), ids))
    return wrap(rows.with_flat(cast(powers / pick(_sum(powers, ids, count), ids), rows.flat.dtype)))


@overload("RaggedTensor", "cumsum", "math.cumsum")
def cumsum(
    dense: Dense, x: Like, axis: Like = 0, exclusive: bool = False, reverse: bool = False, name: Name = None
) -> Any:
    rows = rows_of(x)
    axis = axis_from_front(axis, rows.shape.rank)
    if axis > rows.depth:
        return wrap(rows.with_flat(dense(rows.flat, axis - rows.depth, exclusive, reverse)))
    skipped = max(axis - 1, 0)  # The axes before the rows to scan need no padding.
    inner = Rows(rows.flat, rows.partitions[skipped:])
    sums = dense(pad(inner), axis - skipped, exclusive, reverse)
    flat = raw_ops.GatherNd(params=sums, indices=raw_ops.Pack(values=inner.coordinates(), axis=1))
    return wrap(rows.with_flat(with_shape(flat, rows.flat.shape)))


def _segments(name: str, by_segment: grouping.BySegment) -> None:
    @overload("RaggedTensor", f"math.unsorted_segment_{name}")
    def combine(dense: Dense, data: Like, segment_ids: Like, num_segments: Like, name: Name = None) -> Any:
        message = "segment_ids must have the shape of the first axes of data"
        items, ids = flatten_leading(rows_of(data), rows_of(segment_ids), message)
        return wrap(grouping.overlay(items.partitions, ids, num_segments).combine(items.flat, by_segment))


def _scaled_sum(scale: Dense) -> grouping.BySegment:
    def by_segment(data: Tensor, ids: Tensor, count: Size) -> Tensor:
        x = _exact(data)
        return _narrowed(_sum(x, ids, count) / scale(_sum(raw_ops.OnesLike(x=x), ids, count)), data)

    return by_segment


_segments("sum", _sum)
_segments("prod", _prod)
_segments("min", _min)
_segments("max", _max)
_segments("mean", _scaled_sum(lambda count: count))
_segments("sqrt_n", _scaled_sum(lambda count: raw_ops.Sqrt(x=count)))
