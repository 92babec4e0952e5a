"""Samples of classes, for losses that would cost too much over all of them.

Each sampler also says how often it expects to draw each true class and each sampled one. Samples repeat under a seed,
but the streams are not TensorFlow's.
"""

import math
from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from oprack import errors, float64, raw_ops
from oprack.pack import (
    Array,
    Checked,
    Op,
    Spec,
    decode_text,
    define,
    require,
    require_allocatable,
    require_indices,
    require_rank,
    together,
)
from oprack.pack.process import fork_safe_lock
from oprack.pack.runtime import Call
from oprack_random.seeds import next_source

COMMON = "true_classes: int64; num_true: int >= 1, num_sampled: int >= 1, unique: bool"
RESULTS = (
    "seed: int = 0, seed2: int = 0)"
    " -> sampled_candidates: int64, true_expected_count: float32, sampled_expected_count: float32"
)
Results = tuple[Array, Array, Array]


class Classes(NamedTuple):
    """A distribution over [0, size). `draw` is given only if it soon finds any quarter of the classes."""

    size: int
    probability: Callable[[Array], Array]
    draw: Callable[[np.random.Generator, int], Array] | None = None


def sampler(name: str, doc: str, attrs: str = "") -> Op:
    return define(f"{name}CandidateSampler({COMMON}, range_max: int >= 1, {attrs}{RESULTS}", doc, stateful=True)


every = define(f"AllCandidateSampler({COMMON}, {RESULTS}", "Gives every class below num_sampled.", stateful=True)
uniform = sampler("Uniform", "Draws classes below range_max, all equally likely.")
log_uniform = sampler("LogUniform", "Draws classes below range_max by Zipf's law, so that the first are the likeliest.")
learned = sampler("LearnedUnigram", "Draws classes as often as they were true classes in earlier calls, plus one.")
fixed = sampler(
    "FixedUnigram",
    "Draws classes by weights, which are listed or end the lines of a CSV file.",
    "vocab_file: string = '', distortion: float = 1.0, num_reserved_ids: int = 0, num_shards: int >= 1 = 1,"
    " shard: int >= 0 = 0, unigrams: list[float] = [], ",
)
together(every, uniform, log_uniform, learned, fixed).not_differentiable()


def check_true_classes(true_classes: Spec, num_true: int) -> None:
    require_rank("true_classes", true_classes, 2)
    require(
        true_classes.shape[1] == num_true,
        f"true_classes has {true_classes.shape[1]} columns, not num_true = {num_true}",
    )


@together(every, uniform, log_uniform, learned, fixed).check
def check_sampler(true_classes: Spec, num_true: int, num_sampled: int) -> Checked:
    check_true_classes(true_classes, num_true)
    return Checked((num_sampled,), true_classes.shape, (num_sampled,))


every.kernel(
    lambda true_classes, num_sampled: (np.arange(num_sampled), np.ones(true_classes.shape), np.ones(num_sampled))
)


def sample(classes: Classes, true_classes: Array, count: int, unique: bool, call: Call) -> Results:
    require_indices("true_classes", true_classes, classes.size)
    generator, tries = next_source(call, 1).generator(), float(count)
    if classes.draw is None or (unique and count * 4 > classes.size):
        require_allocatable((classes.size,), float64)
        chances = classes.probability(np.arange(classes.size))
        if unique:
            drawn, tries = _race(generator, chances, count)
        else:
            drawn = generator.choice(classes.size, count, p=chances)
    else:
        drawn = classes.draw(generator, count)
        while unique and len(firsts := np.unique(drawn, return_index=True)[1]) < count:
            drawn = np.concatenate([drawn, classes.draw(generator, len(drawn))])
        if unique:
            firsts = np.sort(firsts)[:count]
            drawn, tries = drawn[firsts], firsts[-1] + 1
    true, sampled = (
        p * count if tries == count else -np.expm1(tries * np.log1p(-p))
        for p in map(classes.probability, (true_classes, drawn))
    )
    return drawn, true, sampled


def _race(generator: np.random.Generator, chances: Array, count: int) -> tuple[Array, float]:
    """Draw until `count` classes differ, without the wait: each first comes after an exponential time.

    Return them, and the number of draws that it would have taken.
    """
    possible = np.count_nonzero(chances)
    require(count <= possible, f"num_sampled is {count}, but unique is set and only {possible} classes can be drawn")
    times = generator.standard_exponential(len(chances)) / chances
    drawn = np.argpartition(times, count - 1)[:count]
    drawn = drawn[times[drawn].argsort()]
    repeats = chances[drawn] @ (times[drawn[-1]] - times[drawn])
    return drawn, count + float(generator.poisson(repeats) if repeats < 1e18 else repeats)


def weighted(weights: Array) -> Classes:
    total = weights.sum()
    require(0 < total < np.inf and weights.min() >= 0, "the weights must be finite and not negative, and not all 0")
    return Classes(len(weights), lambda classes: weights[classes] / total)


@uniform.kernel
def uniform_kernel(true_classes: Array, num_sampled: int, unique: bool, range_max: int, call: Call) -> Results:
    classes = Classes(
        range_max, lambda x: np.full(x.shape, 1 / range_max), lambda generator, n: generator.integers(range_max, size=n)
    )
    return sample(classes, true_classes, num_sampled, unique, call)


@log_uniform.kernel
def log_uniform_kernel(true_classes: Array, num_sampled: int, unique: bool, range_max: int, call: Call) -> Results:
    span = math.log1p(range_max)
    classes = Classes(
        range_max,
        lambda x: np.log1p(1 / (x + 1.0)) / span,
        lambda generator, n: np.expm1(generator.random(n) * span).astype(np.int64) % range_max,
    )
    return sample(classes, true_classes, num_sampled, unique, call)


_lock = fork_safe_lock()
_seen: dict[Hashable, Array] = {}  # Each node of a graph learns alone, and eager calls with equal attrs together.


@learned.kernel
def learned_kernel(true_classes: Array, num_sampled: int, unique: bool, range_max: int, call: Call) -> Results:
    require(range_max < 2**31 - 1, f"range_max must be below 2**31 - 1, not {range_max}")
    require_allocatable((range_max,), float64)
    key = call.site or tuple(call.attrs.values())
    with _lock:
        counts = _seen[key] if key in _seen else _seen.setdefault(key, np.ones(range_max))
        results = sample(weighted(counts), true_classes, num_sampled, unique, call)
        np.add.at(counts, true_classes, 1)
    return results


@fixed.kernel
def fixed_kernel(true_classes: Array, num_sampled: int, unique: bool, call: Call) -> Results:
    names = "range_max", "vocab_file", "unigrams", "distortion", "num_reserved_ids", "num_shards", "shard"
    classes = fixed_classes(*(call.attrs[name] for name in names))
    return sample(classes, true_classes, num_sampled, unique, call)


def fixed_classes(
    size: int, path: str, unigrams: tuple[float, ...], distortion: float, reserved: int, shards: int, shard: int
) -> Classes:
    require(bool(path) != bool(unigrams), "give either vocab_file or unigrams")
    require(shard < shards, f"shard is {shard}, but num_shards is {shards}")
    require(0 <= reserved <= size * shards, f"num_reserved_ids is {reserved}, but range_max is {size}")
    listed = _parse_weights(path, raw_ops.ReadFile(filename=path).numpy()) if path else np.array(unigrams)
    count = len(range(shard, reserved + len(listed), shards))
    require(count == size, f"range_max is {size}, but there are {count} weights")
    require_allocatable((reserved,), float64)
    return weighted(np.concatenate([np.zeros(reserved), listed**distortion])[shard::shards])


@lru_cache(4)
def _parse_weights(path: str, contents: bytes) -> Array:
    weights = []
    text = decode_text(contents, "surrogateescape").encode(errors="surrogateescape")
    for number, line in enumerate(text.splitlines(), 1):
        try:
            weights += [float(line.rpartition(b",")[2])] if line else []
        except ValueError:
            raise errors.InvalidArgumentError(
                f"line {number} of {path} does not end with a weight: {line[:80]!r}"
            ) from None
    return np.array(weights)


hits = define(
    "ComputeAccidentalHits(true_classes: int64, sampled_candidates: int64; num_true: int, seed: int = 0, "
    "seed2: int = 0) -> indices: int32, ids: int64, weights: float32",
    "Gives the row and the candidate of each true class that was sampled, and the lowest float to add to its logit.",
)
hits.not_differentiable()


@hits.check
def check_hits(true_classes: Spec, sampled_candidates: Spec, num_true: int) -> Checked:
    check_true_classes(true_classes, num_true)
    require_rank("sampled_candidates", sampled_candidates, 1)
    return Checked((None,), (None,), (None,))


@hits.kernel
def hits_kernel(true_classes: Array, sampled_candidates: Array) -> Results:
    """A class that was sampled twice is reported at its last place."""
    order = sampled_candidates.argsort(kind="stable")
    rows, columns = np.nonzero(np.isin(true_classes, sampled_candidates))
    places = np.searchsorted(sampled_candidates[order], true_classes[rows, columns], "right") - 1
    return rows, order[places], np.full(len(rows), np.finfo(np.float32).min)
