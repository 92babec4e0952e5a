"""Isotonic regression: the nearest row that never rises."""

from __future__ import annotations

import math

import numpy as np

from oprack import Tensor, int64, raw_ops
from oprack.pack import FLOATS, REALS, Array, Checked, Spec, cast, define, require_rank, wide

isotonic = define(
    "IsotonicRegression(input: T; output_dtype: type = float32) -> output: output_dtype, segments: int32",
    "Gives the non-increasing rows with the least squared error, and numbers each row's pooled runs.",
    T=REALS,
    output_dtype=FLOATS,
)


@isotonic.check
def check_isotonic(input: Spec) -> Checked:
    require_rank("input", input, at_least=1)
    return Checked(input.shape, input.shape)


@isotonic.kernel
def isotonic_kernel(input: Array) -> tuple[Array, Array]:
    """Pool each run with the one before it for as long as that is lower."""
    rows = input.reshape(math.prod(input.shape[:-1]), input.shape[-1])
    fitted, segments = np.empty(rows.shape), np.empty(rows.shape, np.int32)
    for at, row in enumerate(rows if rows.size else ()):
        totals: list[float] = []
        counts: list[int] = []
        for total in row.tolist():
            count = 1
            while totals and totals[-1] / counts[-1] < total / count:
                total, count = total + totals.pop(), count + counts.pop()
            totals.append(total)
            counts.append(count)
        segments[at] = np.arange(len(counts)).repeat(counts)
        fitted[at] = (np.array(totals, np.float64) / counts)[segments[at]]
    return fitted.reshape(input.shape), segments.reshape(input.shape)


@isotonic.gradient("input", fill=False)
def isotonic_gradient(grads: tuple[Tensor, None], input: Tensor, segments: Tensor) -> Tensor:
    """Each output is the mean of its run, so each input gets the mean of its run's gradients."""
    grad, size = wide(grads[0]), raw_ops.Size(input=segments, out_type=int64)
    shape = raw_ops.Shape(input=segments, out_type=int64)
    places = raw_ops.Reshape(tensor=raw_ops.Range(start=np.int64(0), limit=size, delta=1), shape=shape)
    runs = places[..., :1] + cast(segments, int64)
    totals, counts = (
        raw_ops.GatherV2(
            params=raw_ops.UnsortedSegmentSum(data=x, segment_ids=runs, num_segments=size), indices=runs, axis=0
        )
        for x in (grad, raw_ops.OnesLike(x=grad))
    )
    return cast(totals / counts, input.dtype)
