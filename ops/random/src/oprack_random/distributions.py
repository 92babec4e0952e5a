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
from oprack_random._truncation import between
from oprack_random.seeds import next_source

_LARGEST_POISSON_RATE = 1e18  # NumPy's limit. Beyond it, float64 cannot tell the distribution from a normal one.


poisson = define(
    "RandomPoissonV2(shape: static S, rate: R; seed: int = 0, seed2: int = 0, dtype: type = int64) -> output: dtype",
    "Draws `shape` samples from the Poisson distribution of each rate.",
    stateful=True,
    S=INDICES,
    R=((FLOATS | INDICES) - bfloat16).defaulting_to(float64),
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
    generator = next_source(call, 1).generator()
    return between(generator, math.prod(output_shape), means, stdevs, minvals, maxvals).reshape(output_shape)


together(poisson, truncated).not_differentiable()
