"""Reducing the rows that share a segment id."""

from oprack import Tensor, convert_to_tensor, raw_ops
from oprack.pack import wide
from oprack.pack.api import Like, Name, cast, public


@public("math")
def segment_sum(data: Like, segment_ids: Like, name: Name = None) -> Tensor:
    """Return the sum of the rows with each id. The ids must be sorted, and a missing one gets 0."""
    return raw_ops.SegmentSum(data=data, segment_ids=segment_ids)


@public("math")
def segment_prod(data: Like, segment_ids: Like, name: Name = None) -> Tensor:
    """Return the product of the rows with each id. The ids must be sorted, and a missing one gets 1."""
    return raw_ops.SegmentProd(data=data, segment_ids=segment_ids)


@public("math")
def segment_max(data: Like, segment_ids: Like, name: Name = None) -> Tensor:
    """Return the greatest of the rows with each id. The ids must be sorted, and a missing one gets 0."""
    return raw_ops.SegmentMax(data=data, segment_ids=segment_ids)


@public("math")
def segment_min(data: Like, segment_ids: Like, name: Name = None) -> Tensor:
    """Return the least of the rows with each id. The ids must be sorted, and a missing one gets 0."""
    return raw_ops.SegmentMin(data=data, segment_ids=segment_ids)


@public("math")
def segment_mean(data: Like, segment_ids: Like, name: Name = None) -> Tensor:
    """Return the mean of the rows with each id. The ids must be sorted, and a missing one gets 0."""
    return raw_ops.SegmentMean(data=data, segment_ids=segment_ids)


@public("math")
def unsorted_segment_sum(data: Like, segment_ids: Like, num_segments: Like, name: Name = None) -> Tensor:
    """Return the sum of the rows with each id, or 0 if none. Negative ids are dropped."""
    return raw_ops.UnsortedSegmentSum(data=data, segment_ids=segment_ids, num_segments=num_segments)


@public("math")
def unsorted_segment_prod(data: Like, segment_ids: Like, num_segments: Like, name: Name = None) -> Tensor:
    """Return the product of the rows with each id, or 1 if none. Negative ids are dropped."""
    return raw_ops.UnsortedSegmentProd(data=data, segment_ids=segment_ids, num_segments=num_segments)


@public("math")
def unsorted_segment_max(data: Like, segment_ids: Like, num_segments: Like, name: Name = None) -> Tensor:
    """Return the greatest of the rows with each id, or `dtype.min` if none. Negative ids are dropped."""
    return raw_ops.UnsortedSegmentMax(data=data, segment_ids=segment_ids, num_segments=num_segments)


@public("math")
def unsorted_segment_min(data: Like, segment_ids: Like, num_segments: Like, name: Name = None) -> Tensor:
    """Return the least of the rows with each id, or `dtype.max` if none. Negative ids are dropped."""
    return raw_ops.UnsortedSegmentMin(data=data, segment_ids=segment_ids, num_segments=num_segments)


def _sums_and_counts(data: Tensor, segment_ids: Like, num_segments: Like) -> tuple[Tensor, Tensor]:
    """The counts are at least 1, and broadcast against the sums."""
    sums = unsorted_segment_sum(wide(data), segment_ids, num_segments)
    ones = raw_ops.Fill(dims=raw_ops.Shape(input=segment_ids), value=1)
    counts = raw_ops.Maximum(x=unsorted_segment_sum(ones, segment_ids, num_segments), y=1)
    later = raw_ops.OnesLike(x=raw_ops.Shape(input=sums)[1:]) if sums.ndim is None else [1] * (sums.ndim - 1)
    shape = raw_ops.ConcatV2(values=[raw_ops.Shape(input=counts), later], axis=0)
    return sums, cast(raw_ops.Reshape(tensor=counts, shape=shape), sums.dtype)


@public("math")
def unsorted_segment_mean(data: Like, segment_ids: Like, num_segments: Like, name: Name = None) -> Tensor:
    """Return the mean of the rows with each id, or 0 if none. Negative ids are dropped."""
    data = convert_to_tensor(data)
    sums, counts = _sums_and_counts(data, segment_ids, num_segments)
    return sums / counts if data.dtype.is_integer else cast(sums / counts, data.dtype)


@public("math")
def unsorted_segment_sqrt_n(data: Like, segment_ids: Like, num_segments: Like, name: Name = None) -> Tensor:
    """Return the sum of the rows with each id, divided by the square root of their number."""
    data = convert_to_tensor(data)
    sums, counts = _sums_and_counts(data, segment_ids, num_segments)
    return cast(sums / raw_ops.Sqrt(x=counts), data.dtype)
