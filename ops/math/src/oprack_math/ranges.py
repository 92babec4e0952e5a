"""Evenly spaced numbers."""

import math

import numpy as np

from oprack import DType, int32
from oprack.pack import FLOATS, INDICES, REALS, Array, Ints, Spec, define, require, require_rank, scalar

range_ = define(
    "Range(start: static Tidx, limit: static Tidx, delta: static Tidx) -> output: Tidx",
    "Counts from start in steps of delta, stopping short of limit.",
    Tidx=REALS.defaulting_to(int32),
)
range_.not_differentiable()


@range_.check
def check_range(start: Array, limit: Array, delta: Array, Tidx: DType) -> Ints:
    first, end, step = scalar("start", start), scalar("limit", limit), scalar("delta", delta)
    given = f"start={first}, limit={end}, delta={step}"
    require(step != 0, "delta cannot be 0")
    require(first <= end if step > 0 else first >= end, f"delta must lead from start to limit, but {given}")
    count = -((first - end) // step) if Tidx.is_integer else _float_count(first, end, step, Tidx)
    require(count < 2**63, f"the range has too many elements: {given}")
    return (math.ceil(count),)


def _float_count(start: float, limit: float, delta: float, dtype: DType) -> float:
    # Counting in the type's own precision makes 0.3 three steps of 0.1, as its user meant.
    number = np.float64 if dtype.size == 8 else np.float32
    with np.errstate(all="ignore"):
        count = float((number(limit) - number(start)) / number(delta))
    return max(count if math.isfinite(count) else limit / delta - start / delta, float(start != limit))


@range_.kernel
def range_kernel(start: Array, delta: Array, output_shape: Ints) -> Array:
    if start.dtype.kind != "f":  # A product may wrap, but the sum wraps back.
        return _affine(np.arange(output_shape[0], dtype=start.dtype), delta, start)
    steps = np.arange(output_shape[0], dtype=np.float64)
    if abs(float(start)) > 1e290:  # Halved, so that the distance covered cannot overflow.
        return _affine(steps, delta / 2, start / 2) * 2
    return _affine(steps, delta, start)


def _affine(steps: Array, delta: Array | float, start: Array | float) -> Array:
    """Return `start + steps * delta`, in place, and with start itself first even if delta is infinite."""
    steps[1:] *= delta
    steps[1:] += start
    steps[:1] = start
    return steps


lin_space = define(
    "LinSpace(start: T, stop: T, num: static Tidx) -> output: T",
    "Gives num evenly spaced values from start to stop, both included.",
    T=FLOATS,
    Tidx=INDICES,
)
lin_space.not_differentiable()


@lin_space.check
def check_lin_space(start: Spec, stop: Spec, num: Array) -> Ints:
    require_rank("start", start, 0)
    require_rank("stop", stop, 0)
    require(scalar("num", num) > 0, f"num must be positive, not {num}")
    return (int(num),)


@lin_space.kernel
def lin_space_kernel(start: Array, stop: Array, num: Array) -> Array:
    first, last = float(start), float(stop)
    steps = np.arange(int(num), dtype=np.float64)
    if num == 1:
        return start.reshape(1)
    if math.isinf(last - first):  # Halved, so that the distance covered cannot overflow.
        values = _affine(steps, (last / 2 - first / 2) / (len(steps) - 1), first / 2) * 2
    else:
        values = _affine(steps, (last - first) / (len(steps) - 1), first)
    values[-1] = last
    return values
