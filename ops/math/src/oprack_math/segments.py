"""Ops that reduce the rows that share a segment id."""

from collections.abc import Callable

import numpy as np

from oprack import DType, Tensor, int16, raw_ops
from oprack.pack import (
    INDICES,
    NUMBERS,
    REALS,
    Array,
    Checked,
    Ints,
    Op,
    Spec,
    TypeSet,
    cast,
    conj,
    define,
    require,
    require_indices,
    require_rank,
    scalar,
    together,
    wide,
)
from oprack_math import _grouping as grouping
from oprack_math._rules import masked, widest


def sorted_segments(name: str, verb: str, types: TypeSet, reducer: grouping.Reducer, empty: int = 0) -> Op:
    signature = f"{name}(data: T, segment_ids: Tindices) -> output: T"
    doc = f"{verb} each run of rows with the same id; a skipped id gives {empty}."
    op = define(signature, doc, T=types, Tindices=INDICES)
    op.check(check_sorted)

    @op.kernel
    def kernel(data: Array, segment_ids: Array, output_dtype: DType) -> Array:
        count = grouping.count_sorted(segment_ids, data, output_dtype)
        return grouping.reduce_segments(reducer, data, None, segment_ids, count, empty)

    return op


def check_sorted(data: Spec, segment_ids: Spec) -> Checked:
    require_rank("data", data, at_least=1)
    require_rank("segment_ids", segment_ids, 1)
    require(segment_ids.size == data.shape[0], f"segment_ids has {segment_ids.size} ids for {data.shape[0]} rows")
    return Checked((None, *data.shape[1:]))


def unsorted_segments(
    name: str,
    verb: str,
    types: TypeSet,
    reducer: grouping.Reducer,
    empty: Callable[[DType], float],
    bound: Callable[[Array, Array], Array] | None = None,
) -> Op:
    op = define(
        f"{name}(data: T, segment_ids: Tindices, num_segments: static Tnumsegments) -> output: T",
        f"{verb} the rows with each id, in any order; rows with a negative id are dropped.",
        T=types,
        Tindices=INDICES | int16,
        Tnumsegments=INDICES,
    )
    op.check(check_unsorted)

    @op.kernel
    def kernel(data: Array, segment_ids: Array, output_shape: Ints, output_dtype: DType) -> Array:
        count, ids, rows = output_shape[0], segment_ids.ravel(), None
        if ids.size and ids.max() >= count:
            require_indices("segment_ids", np.maximum(segment_ids, 0), count)
        if ids.size and ids.min() < 0:
            rows = np.flatnonzero(ids >= 0)
            ids = ids[rows]
        data = data.reshape(segment_ids.size, *output_shape[1:])
        result = grouping.reduce_segments(reducer, data, rows, ids, count, empty(output_dtype))
        # An extreme starts from the empty value, so `x - max` is no NaN in a segment of -inf, as in a masked softmax.
        return result if bound is None else bound(result, np.asarray(empty(output_dtype), result.dtype))

    return op


def check_unsorted(data: Spec, segment_ids: Spec, num_segments: Array) -> Ints:
    count = scalar("num_segments", num_segments)
    require(count >= 0, f"num_segments cannot be negative: {count}")
    require(
        data.shape[: segment_ids.rank] == segment_ids.shape,
        f"data's shape {list(data.shape)} must start with segment_ids' shape {list(segment_ids.shape)}",
    )
    return (count, *data.shape[segment_ids.rank :])


sum_ = sorted_segments("SegmentSum", "Adds up", NUMBERS, grouping.total)
mean = sorted_segments("SegmentMean", "Averages", NUMBERS, grouping.mean)
prod = sorted_segments("SegmentProd", "Multiplies", NUMBERS, grouping.product, empty=1)
max_ = sorted_segments("SegmentMax", "Takes the maximum of", REALS, grouping.largest)
min_ = sorted_segments("SegmentMin", "Takes the minimum of", REALS, grouping.smallest)

unsorted_sum = unsorted_segments("UnsortedSegmentSum", "Adds up", NUMBERS, grouping.total, lambda _: 0)
unsorted_prod = unsorted_segments("UnsortedSegmentProd", "Multiplies", NUMBERS, grouping.product, lambda _: 1)
unsorted_max = unsorted_segments(
    "UnsortedSegmentMax", "Takes the maximum of", REALS, grouping.largest, lambda t: t.min, np.maximum
)
unsorted_min = unsorted_segments(
    "UnsortedSegmentMin", "Takes the minimum of", REALS, grouping.smallest, lambda t: t.max, np.minimum
)


def _spread(per_segment: Tensor, ids: Tensor) -> Tensor:
    """Give each row its segment's value, or 0 if its id is negative."""
    padded = raw_ops.Pad(input=per_segment, paddings=[[1, 0]] + [[0, 0]] * (len(per_segment.shape) - 1))
    return raw_ops.GatherV2(params=padded, indices=raw_ops.Maximum(x=_wide_ids(ids), y=-1) + 1, axis=0)


def _wide_ids(ids: Tensor) -> Tensor:
    return raw_ops.Cast(x=ids, DstT="int32") if ids.dtype is int16 else ids


def _over_segment(op: Callable[..., Tensor], rows: Tensor, ids: Tensor, grad: Tensor) -> Tensor:
    """Give each row the reduction of its whole segment."""
    count = grad.shape[0] if grad.shape[0] is not None else raw_ops.Shape(input=grad)[0]
    return _spread(op(data=rows, segment_ids=ids, num_segments=count), ids)


sum_.gradient("data")(lambda grad, segment_ids: raw_ops.GatherV2(params=grad, indices=segment_ids, axis=0))
unsorted_sum.gradient("data")(lambda grad, segment_ids: _spread(grad, segment_ids))


@mean.gradient("data")
def mean_gradient(grad: Tensor, segment_ids: Tensor, data_shape: Ints) -> Tensor:
    share = wide(grad)
    ones = cast(raw_ops.Fill(dims=[data_shape[0]] + [1] * (len(data_shape) - 1), value=1), share.dtype)
    share = raw_ops.DivNoNan(x=share, y=raw_ops.SegmentSum(data=ones, segment_ids=segment_ids))
    return raw_ops.GatherV2(params=cast(share, grad.dtype), indices=segment_ids, axis=0)


@together(max_, min_, unsorted_max, unsorted_min).gradient("data")
def extremum_gradient(grad: Tensor, data: Tensor, segment_ids: Tensor, output: Tensor) -> Tensor:
    """Ties share the gradient equally."""
    chosen = raw_ops.Equal(x=data, y=_spread(output, segment_ids))
    share = _spread(wide(grad), segment_ids)
    ties = _over_segment(raw_ops.UnsortedSegmentSum, cast(chosen, share.dtype), segment_ids, grad)
    return cast(masked(chosen, raw_ops.DivNoNan(x=share, y=ties)), grad.dtype)


@together(prod, unsorted_prod).gradient("data")
def prod_gradient(grad: Tensor, data: Tensor, segment_ids: Tensor) -> Tensor:
    x = widest(data)
    is_zero = x == 0

    def sum_of_others(rows: Tensor) -> Tensor:
        return _over_segment(raw_ops.UnsortedSegmentSum, rows, segment_ids, grad) - rows

    nonzero = raw_ops.SelectV2(condition=is_zero, t=1, e=x)
    others = _over_segment(raw_ops.UnsortedSegmentProd, nonzero, segment_ids, grad) / nonzero
    # One other zero is a factor in its own right: worth 0, but the second derivative flows through it.
    zeros = sum_of_others(cast(is_zero, x.dtype))
    factor = raw_ops.SelectV2(condition=zeros == 0, t=1, e=masked(zeros == 1, sum_of_others(masked(is_zero, x))))
    return cast(raw_ops.MulNoNan(x=conj(others * factor), y=cast(_spread(grad, segment_ids), x.dtype)), grad.dtype)
