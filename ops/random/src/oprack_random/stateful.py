"""Random ops that give new values on each call. With seeds, the sequence of calls repeats TensorFlow's."""

import math
from collections.abc import Callable

from oprack import DType
from oprack.pack import FLOATS, INDICES, REALS, Array, Trait, define, together
from oprack.pack.runtime import Call
from oprack_random import _draws
from oprack_random._philox import BLOCKS_PER_SAMPLE
from oprack_random._source import BitSource, Shape
from oprack_random.seeds import next_source

SEEDS = "seed: int = 0, seed2: int = 0"


def distribution(name: str, doc: str, draw: Callable[[BitSource, Shape, DType], Array]) -> None:
    signature = f"{name}(shape: static T; dtype: type, {SEEDS}) -> output: dtype"
    op = define(signature, doc, stateful=True, dtype=FLOATS, T=INDICES)
    op.check(_draws.check_shape)
    op.not_differentiable()
    op.declare(Trait.DRAWS_RANDOM)

    @op.kernel
    def distribution_kernel(output_shape: Shape, dtype: DType, call: Call) -> Array:
        source = next_source(call, math.prod(output_shape) * BLOCKS_PER_SAMPLE)
        return draw(source, output_shape, dtype)


distribution(
    "RandomUniform", "Draws floats uniformly from [0, 1).", lambda source, shape, dtype: source.uniform(shape, dtype)
)
distribution(
    "RandomStandardNormal",
    "Draws from the standard normal distribution.",
    lambda source, shape, dtype: source.normal(shape, dtype),
)
distribution(
    "TruncatedNormal",
    "Draws standard normal values between -2 and 2.",
    lambda source, shape, dtype: source.truncated_normal(shape, dtype),
)

integers = define(
    f"RandomUniformInt(shape: static T, minval: Tout, maxval: Tout; {SEEDS}) -> output: Tout",
    "Draws integers uniformly from [minval, maxval).",
    stateful=True,
    T=INDICES,
    Tout=INDICES,
)
integers.check(_draws.check_integers)
integers.declare(Trait.DRAWS_RANDOM)


@integers.kernel
def integers_kernel(minval: Array, maxval: Array, call: Call, output_shape: Shape) -> Array:
    source = next_source(call, math.prod(output_shape) * BLOCKS_PER_SAMPLE)
    return _draws.integers(source, output_shape, minval, maxval)


shuffle = define(f"RandomShuffle(value: T; {SEEDS}) -> output: T", "Permutes the first axis.", stateful=True)
shuffle.check(lambda value: value.shape)


@shuffle.kernel(widen=False)
def shuffle_kernel(value: Array, call: Call) -> Array:
    swaps = len(value) - 1 if value.size > 1 else 0
    return _draws.shuffled(next_source(call, -(-swaps // 4)), value)


multinomial = define(
    f"Multinomial(logits: T, num_samples: static int32; {SEEDS}, output_dtype: type = int64) -> output: output_dtype",
    "Draws classes with the odds that each row of logits gives.",
    stateful=True,
    T=REALS,
    output_dtype=INDICES,
)
multinomial.check(_draws.check_categories)


@multinomial.kernel
def multinomial_kernel(logits: Array, call: Call, T: DType, output_dtype: DType, output_shape: Shape) -> Array:
    batch, count = output_shape
    words = 2 * batch * (count + -count % 4)
    source = next_source(call, words * BLOCKS_PER_SAMPLE)
    return _draws.categories(source, logits, output_shape)


together(shuffle, multinomial).not_differentiable()
