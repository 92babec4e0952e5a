"""Random ops that keep their stream in a variable: a counter, and then a key."""

import math
import os
from collections.abc import Callable

import numpy as np

from oprack import DType, float64, int64
from oprack.pack import FLOATS, INDICES, Array, Checked, Spec, define, require_rank
from oprack_random import _draws, _rejection
from oprack_random._source import BitSource, Shape
from oprack_random.stateless import WORDS, advance, counter_size, keyed
from oprack_random.stateless_distributions import COUNTS, as_counts, as_philox, check_samples, for_each_sample

STATE = "resource: resource, algorithm: static int64"


def next_source(resource: Array, algorithm: Array, samples: int) -> BitSource:
    size = counter_size(algorithm)
    state = advance(resource, size, samples).view(np.uint64)
    return keyed(state[size], state[:size], algorithm)


def distribution(
    name: str, doc: str, draw: Callable[[BitSource, Shape, DType], Array], default: str = "float32"
) -> None:
    op = define(
        f"{name}({STATE}, shape: static shape_dtype; dtype: type = {default}) -> output: dtype",
        f"{doc}, and advances a generator's variable.",
        stateful=True,
        dtype=FLOATS if default == "float32" else WORDS,
        shape_dtype=INDICES.defaulting_to(int64),
    )
    op.check(_draws.check_shape)
    op.not_differentiable()

    @op.kernel
    def distribution_kernel(resource: Array, algorithm: Array, output_shape: Shape, dtype: DType) -> Array:
        return draw(next_source(resource, algorithm, math.prod(output_shape)), output_shape, dtype)


distribution("StatefulUniform", "Draws floats from [0, 1)", lambda source, shape, dtype: source.uniform(shape, dtype))
distribution(
    "StatefulStandardNormalV2", "Draws standard normal values", lambda source, shape, dtype: source.normal(shape, dtype)
)
distribution(
    "StatefulTruncatedNormal",
    "Draws standard normal values between -2 and 2",
    lambda source, shape, dtype: source.truncated_normal(shape, dtype),
)
distribution(
    "StatefulUniformFullInt",
    "Draws integers from the whole range of their type",
    lambda source, shape, dtype: source.bits(shape, dtype.size).view(dtype.numpy),
    default="uint64",
)

integers = define(
    f"StatefulUniformInt({STATE}, shape: static shape_dtype, minval: dtype, maxval: dtype) -> output: dtype",
    "Draws integers from [minval, maxval), and advances a generator's variable.",
    stateful=True,
    dtype=WORDS.defaulting_to(int64),
    shape_dtype=INDICES.defaulting_to(int64),
)
integers.check(_draws.check_integers)


@integers.kernel
def integers_kernel(resource: Array, algorithm: Array, minval: Array, maxval: Array, output_shape: Shape) -> Array:
    return _draws.integers(next_source(resource, algorithm, math.prod(output_shape)), output_shape, minval, maxval)


binomial = define(
    f"StatefulRandomBinomial({STATE}, shape: static S, counts: T, probs: T; dtype: type = int64) -> output: dtype",
    "Counts the successes in so many trials with such chances, and advances a generator's variable.",
    stateful=True,
    S=INDICES,
    T=COUNTS.defaulting_to(float64),
    dtype=COUNTS,
)
binomial.check(lambda shape, counts, probs: check_samples(shape, counts=counts, probs=probs))
binomial.not_differentiable()


@binomial.kernel
def binomial_kernel(
    resource: Array, algorithm: Array, counts: Array, probs: Array, dtype: DType, output_shape: Shape
) -> Array:
    reserved = 50 * (math.prod(output_shape) + 3 * np.broadcast(counts, probs).size)  # As far as TensorFlow moves.
    stream = as_philox(next_source(resource, algorithm, reserved))
    return as_counts(_rejection.binomial(stream, *for_each_sample(output_shape, counts, probs)), dtype, output_shape)


skip = define(f"RngSkip({STATE}, delta: int64)", "Moves a generator's variable past `delta` samples.", stateful=True)


@skip.check
def check_skip(delta: Spec) -> Checked:
    require_rank("delta", delta, 0)
    return Checked()


@skip.kernel
def skip_kernel(resource: Array, algorithm: Array, delta: Array) -> None:
    advance(resource, counter_size(algorithm), delta.item())


entropy = define(
    "NonDeterministicInts(shape: static shape_dtype; dtype: type = int64) -> output: dtype",
    "Draws integers from the operating system, whatever the seeds are.",
    stateful=True,
    dtype=WORDS,
    shape_dtype=INDICES.defaulting_to(int64),
)
entropy.check(_draws.check_shape)


@entropy.kernel
def entropy_kernel(dtype: DType, output_shape: Shape) -> Array:
    return np.frombuffer(os.urandom(math.prod(output_shape) * dtype.size), dtype.numpy).reshape(output_shape)
