"""Poisson and truncated normal samples. They repeat under a seed, but the streams are not TensorFlow's."""

import math

import numpy as np

from oprack import DType, bfloat16, float64
from oprack.pack import (
    FLOATS,
    INDICES,
    Array,
    Spec,
    define,
    require,
    require_rank,
    shape_from,
    together,
)
from oprack.pack.runtime import Call
from oprack_random._source import Shape
from oprack_random.seeds import next_source

_LARGEST_POISSON_RATE = 1e18  # NumPy's limit. Beyond it, float64 cannot tell the distribution from a normal one.


poisson = define(
    "RandomPoissonV2(shape: static S, rate: R; seed: int = 0, seed2: int = 0, dtype: type = int64) -> output: dtype",
    "Draws `shape` samples from the Poisson distribution of each rate.",
    stateful=True,
    S=INDICES,
    R=((FLOATS | INDICES) - bfloat16).preferring(float64),
    dtype=(FLOATS | INDICES) - bfloat16,
)
poisson.check(lambda shape, rate: shape_from("shape", shape) + rate.shape)


@poisson.kernel
def poisson_kernel(rate: Array, call: Call, dtype: DType, output_shape: Shape) -> Array:
    generator, rate = next_source(call, 1).generator(), np.maximum(rate, 0, dtype=np.float64)
    is_usual = rate < _LARGEST_POISSON_RATE
    counts = generator.poisson(np.where(is_usual, rate, 0), output_shape)
    if not is_usual.all():
        require(dtype.is_floating, f"rate has {rate[~is_usual].flat[0]}, for which {dtype} can hold no count")
        return np.where(is_usual, counts, rate * (1 + generator.standard_normal(output_shape) / np.sqrt(rate)))
    return np.minimum(counts, dtype.max) if dtype.is_integer else counts


truncated = define(
    "ParameterizedTruncatedNormal(shape: static T, means: dtype, stdevs: dtype, minvals: dtype, maxvals: dtype; "
    "seed: int = 0, seed2: int = 0) -> output: dtype",
    "Draws normal values between bounds, with parameters for each index of the first axis or for all.",
    stateful=True,
    dtype=FLOATS,
    T=INDICES,
)


@truncated.check
def check_truncated(shape: Array, means: Spec, stdevs: Spec, minvals: Spec, maxvals: Spec) -> Shape:
    sizes = shape_from("shape", shape)
    require(sizes, "shape must have at least one dimension")
    for name, spec in {"means": means, "stdevs": stdevs, "minvals": minvals, "maxvals": maxvals}.items():
        require_rank(name, spec, at_most=1)
        require(spec.size in (1, sizes[0]), f"{name} has {spec.size} values, but needs 1 or shape[0] = {sizes[0]}")
    return sizes


@truncated.kernel
def truncated_kernel(
    means: Array, stdevs: Array, minvals: Array, maxvals: Array, call: Call, output_shape: Shape
) -> Array:
    if 0 in output_shape:
        return np.empty(output_shape)
    parameters = np.broadcast_arrays(*(np.reshape(x, (-1, 1)) for x in (means, stdevs, minvals, maxvals)))
    mean, deviation, least, greatest = np.array(parameters, np.float64)
    low, high = (least - mean) / deviation, (greatest - mean) / deviation
    is_valid = (deviation > 0) & (least < greatest) & np.isfinite(mean + deviation) & (low < np.inf) & (high > -np.inf)
    at = is_valid.argmin()
    require(
        is_valid.all(),
        f"means {mean[at, 0]}, stdevs {deviation[at, 0]}, minvals {least[at, 0]} and maxvals {greatest[at, 0]} "
        "are no distribution: stdevs must be positive, and minvals less than maxvals",
    )
    sign = np.where(high <= 0, -1.0, 1.0)  # Mirror a left tail into a right one.
    low, high = np.minimum(sign * low, sign * high), np.maximum(sign * low, sign * high)
    count = math.prod(output_shape) // len(low)
    standard = _standard_between(next_source(call, 1).generator(), low.ravel(), high.ravel(), count)
    return (mean + sign * deviation * standard).clip(least, greatest).reshape(output_shape)


def _standard_between(generator: np.random.Generator, lows: Array, highs: Array, count: int) -> Array:
    """Draw a row for each interval, by rejection from the proposal that suits it (Robert, 1995)."""

    def normal(low: Array, high: Array, size: int) -> tuple[Array, Array]:
        x = generator.standard_normal(size)
        return x, (low <= x) & (x <= high)

    def uniform(low: Array, high: Array, size: int) -> tuple[Array, Array]:
        x, mode = low + (high - low) * generator.random(size), np.maximum(low, 0)
        return x, (x - mode) * (x / 2 + mode / 2) <= generator.standard_exponential(size)

    def exponential(low: Array, high: Array, size: int) -> tuple[Array, Array]:
        rate = low / 2 + np.hypot(low / 2, 1)
        excess = generator.standard_exponential(size) / rate
        is_likely = (excess - 1 / rate) ** 2 / 2 <= generator.standard_exponential(size)
        return low + excess, is_likely & (low + excess <= high)

    is_narrow = (highs - lows) * np.maximum(lows, 1) < 1.5
    choices = np.where(is_narrow, 0, np.where(lows < 0, 1, 2))  # Each accepts more than a third.
    values = np.empty(len(lows) * count)
    for choice, propose in enumerate((uniform, normal, exponential)):
        pending = np.flatnonzero(np.repeat(choices == choice, count))
        while pending.size:
            rows = pending // count if len(lows) > 1 else 0
            values[pending], is_accepted = propose(lows[rows], highs[rows], pending.size)
            pending = pending[~is_accepted]
    return values.reshape(len(lows), count)


together(poisson, truncated).not_differentiable()
