"""Random ops whose result is a function of a seed, or of a key and a counter."""

from collections.abc import Callable

import numpy as np

from oprack import DType, int64, uint32, uint64
from oprack.pack import (
    FLOATS,
    INDICES,
    REALS,
    Array,
    Checked,
    Spec,
    define,
    require,
    require_rank,
    scalar,
    shape_from,
    together,
)
from oprack.pack.runtime import Call, VariableState
from oprack_random import _draws
from oprack_random._philox import BLOCKS_PER_SAMPLE, Philox
from oprack_random._source import BitSource, Shape
from oprack_random._threefry import ThreeFry
from oprack_random.cipher import MASK_64

PHILOX, THREEFRY, AUTOMATIC = 1, 2, 3
WORDS = INDICES | uint32 | uint64
SEEDS = INDICES.defaulting_to(int64)
KEYED = "key: uint64, counter: uint64, alg: static int32"


def check_seed(seed: Spec) -> None:
    require(seed.shape == (2,), f"seed must have shape [2], not {list(seed.shape)}")


def counter_size(alg: Array) -> int:
    number = scalar("alg", alg)
    require(
        number in (PHILOX, THREEFRY, AUTOMATIC), f"alg must be 1 (Philox), 2 (ThreeFry) or 3 (either), not {number}"
    )
    return 1 if number == THREEFRY else 2


def check_key(key: Spec, counter: Spec, alg: Array) -> None:
    size = counter_size(alg)
    require(key.shape == (1,), f"key must have shape [1], not {list(key.shape)}")
    require(
        counter.rank == 1 and counter.size >= size,
        f"counter must be a vector of at least {size}, but has shape {list(counter.shape)}",
    )


def keyed(key: Array, counter: Array, alg: Array) -> BitSource:
    words = counter[:2].tolist()
    return ThreeFry(key.item(), words[0]) if alg == THREEFRY else Philox(key.item(), words[0] | words[1] << 64)


def distribution(
    name: str, doc: str, draw: Callable[[BitSource, Shape, DType], Array], default: str = "float32"
) -> None:
    """Define an op that takes a seed, and its second version, which takes a key and a counter."""
    is_float = default == "float32"
    types, attrs = FLOATS if is_float else WORDS, f"dtype: type = {default}) -> output: dtype"
    seeds = SEEDS if is_float else WORDS.defaulting_to(int64)
    v1 = define(f"{name}(shape: static T, seed: Tseed; {attrs}", doc, dtype=types, T=INDICES, Tseed=seeds)
    v2 = define(f"{name}V2(shape: static Tshape, {KEYED}; {attrs}", doc, dtype=types, Tshape=INDICES)
    together(v1, v2).not_differentiable()

    @v1.check
    def check_seeded(shape: Array, seed: Spec) -> Shape:
        check_seed(seed)
        return shape_from("shape", shape)

    @v2.check
    def check_keyed(shape: Array, key: Spec, counter: Spec, alg: Array) -> Shape:
        check_key(key, counter, alg)
        return shape_from("shape", shape)

    v1.kernel(lambda seed, output_shape, dtype: draw(Philox.from_seed(seed), output_shape, dtype))
    v2.kernel(lambda key, counter, alg, output_shape, dtype: draw(keyed(key, counter, alg), output_shape, dtype))


distribution(
    "StatelessRandomUniform",
    "Draws floats uniformly from [0, 1), the same for the same seed.",
    lambda source, shape, dtype: source.uniform(shape, dtype),
)
distribution(
    "StatelessRandomNormal",
    "Draws from the standard normal distribution, the same for the same seed.",
    lambda source, shape, dtype: source.normal(shape, dtype),
)
distribution(
    "StatelessTruncatedNormal",
    "Draws standard normal values between -2 and 2, the same for the same seed.",
    lambda source, shape, dtype: source.truncated_normal(shape, dtype),
)
distribution(
    "StatelessRandomUniformFullInt",
    "Draws integers uniformly from the whole range of their type, the same for the same seed.",
    lambda source, shape, dtype: source.bits(shape, dtype.size).view(dtype.numpy),
    default="uint64",
)

_INTEGERS_DOC = "Draws integers uniformly from [minval, maxval), the same for the same seed."
integers = define(
    "StatelessRandomUniformInt(shape: static T, seed: Tseed, minval: dtype, maxval: dtype) -> output: dtype",
    _INTEGERS_DOC,
    dtype=INDICES,
    T=INDICES,
    Tseed=SEEDS,
)
integers_v2 = define(
    f"StatelessRandomUniformIntV2(shape: static Tshape, {KEYED}, minval: dtype, maxval: dtype) -> output: dtype",
    _INTEGERS_DOC,
    dtype=WORDS,
    Tshape=INDICES,
)


@integers.check
def check_integers(shape: Array, seed: Spec, minval: Spec, maxval: Spec) -> Shape:
    check_seed(seed)
    return _draws.check_integers(shape, minval, maxval)


@integers.kernel
def integers_kernel(seed: Array, minval: Array, maxval: Array, output_shape: Shape) -> Array:
    return _draws.integers(Philox.from_seed(seed), output_shape, minval, maxval)


@integers_v2.check
def check_integers_v2(shape: Array, key: Spec, counter: Spec, alg: Array, minval: Spec, maxval: Spec) -> Shape:
    check_key(key, counter, alg)
    return _draws.check_integers(shape, minval, maxval)


@integers_v2.kernel
def integers_v2_kernel(
    key: Array, counter: Array, alg: Array, minval: Array, maxval: Array, output_shape: Shape
) -> Array:
    return _draws.integers(keyed(key, counter, alg), output_shape, minval, maxval)


multinomial = define(
    "StatelessMultinomial(logits: T, num_samples: static int32, seed: Tseed; output_dtype: type = int64)"
    " -> output: output_dtype",
    "Draws classes with the odds that each row of logits gives, the same for the same seed.",
    T=REALS,
    Tseed=SEEDS,
    output_dtype=INDICES,
)


@multinomial.check
def check_multinomial(logits: Spec, num_samples: Array, seed: Spec) -> Shape:
    check_seed(seed)
    return _draws.check_categories(logits, num_samples)


@multinomial.kernel
def multinomial_kernel(logits: Array, seed: Array, output_shape: Shape) -> Array:
    return _draws.categories(Philox.from_seed(seed), logits, output_shape)


shuffle = define(
    f"StatelessShuffle(value: T, {KEYED}) -> output: T", "Permutes the first axis, the same for the same key."
)


@shuffle.check
def check_shuffle(value: Spec, key: Spec, counter: Spec, alg: Array) -> Shape:
    check_key(key, counter, alg)
    return value.shape


@shuffle.kernel(widen=False)
def shuffle_kernel(value: Array, key: Array, counter: Array, alg: Array) -> Array:
    return _draws.shuffled(keyed(key, counter, alg), value)


together(multinomial, shuffle).not_differentiable()

get_alg = define("StatelessRandomGetAlg() -> alg: int32", "Returns the number of the default algorithm.", stateful=True)
get_alg.check(lambda: ())
get_alg.kernel(lambda: PHILOX)

get_key_counter = define(
    "StatelessRandomGetKeyCounter(seed: Tseed) -> key: uint64, counter: uint64",
    "Scrambles a seed into a key and a counter.",
    Tseed=SEEDS,
)
get_key_counter_alg = define(
    "StatelessRandomGetKeyCounterAlg(seed: Tseed) -> key: uint64, counter: uint64, alg: int32",
    "Scrambles a seed into a key and a counter, and names the default algorithm.",
    Tseed=SEEDS,
)


@together(get_key_counter, get_key_counter_alg).check
def check_key_counter(seed: Spec, call: Call) -> Checked:
    check_seed(seed)
    return Checked(*[(1,), (2,), ()][: len(call.output_dtypes)])


@get_key_counter.kernel
def key_counter_kernel(seed: Array) -> tuple[Array, Array]:
    stream = Philox.from_seed(seed)
    return np.array([stream.key], np.uint64), np.array([0, stream.counter >> 64], np.uint64)


get_key_counter_alg.kernel(lambda seed: (*key_counter_kernel(seed), PHILOX))

read_and_skip = define(
    "RngReadAndSkip(resource: resource, alg: static int32, delta: uint64) -> value: int64",
    "Returns the counter and the key in a generator's variable, and moves the counter past `delta` samples.",
    stateful=True,
)


@read_and_skip.check
def check_read_and_skip(alg: Array, delta: Spec) -> Checked:
    require_rank("delta", delta, 0)
    return Checked((3,), size=counter_size(alg))


@read_and_skip.kernel
def read_and_skip_kernel(resource: Array, delta: Array, size: int) -> Array:
    return advance(resource, size, delta.item())


def advance(resource: Array, size: int, samples: int) -> Array:
    """Return a generator's counter, of `size` words, and its key, and move the counter past so many samples."""
    with VariableState.of(resource, int64).update() as state:
        require(
            state.ndim == 1 and state.size > size,
            f"resource must hold a vector of at least {size + 1}, but has shape {list(state.shape)}",
        )
        before = np.zeros(3, np.int64)
        before[: size + 1] = state[: size + 1]
        counter = state[:size].view(np.uint64)
        moved = int(counter[0]) + (samples * BLOCKS_PER_SAMPLE & MASK_64)
        counter[0] = moved & MASK_64
        counter[1:] += moved >> 64
    return before
