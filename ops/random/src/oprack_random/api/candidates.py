"""Samplers of classes, for `nn.sampled_softmax_loss` and `nn.nce_loss`.

Each takes `true_classes` of shape [batch, num_true], and returns `num_sampled` classes, how often it expects to draw
each true class, and how often each of those it drew. With `unique`, it draws until it has that many different ones.
"""

from collections.abc import Callable, Sequence
from typing import Any

from oprack import Tensor, raw_ops
from oprack.pack.api import Like, Name, public
from oprack_random.seeds import seeds

Candidates = tuple[Tensor, Tensor, Tensor]


def _sample(
    op: Callable[..., Candidates],
    classes: Like,
    num_true: int,
    num_sampled: int,
    unique: bool,
    seed: int | None,
    **attrs: Any,
) -> Candidates:
    return op(true_classes=classes, num_true=num_true, num_sampled=num_sampled, unique=unique, **seeds(seed), **attrs)


@public("random", "nn")
def all_candidate_sampler(
    true_classes: Like, num_true: int, num_sampled: int, unique: bool, seed: int | None = None, name: Name = None
) -> Candidates:
    """Return every class below `num_sampled`, with expected counts of 1, which makes a sampled loss the full one."""
    return _sample(raw_ops.AllCandidateSampler, true_classes, num_true, num_sampled, unique, seed)


@public("random")
def uniform_candidate_sampler(
    true_classes: Like,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    seed: int | None = None,
    name: Name = None,
) -> Candidates:
    """Draw classes below `range_max`, all equally likely, and give the expected counts of true and drawn ones."""
    return _sample(
        raw_ops.UniformCandidateSampler, true_classes, num_true, num_sampled, unique, seed, range_max=range_max
    )


@public("random")
def log_uniform_candidate_sampler(
    true_classes: Like,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    seed: int | None = None,
    name: Name = None,
) -> Candidates:
    """Draw classes below `range_max` by Zipf's law, which suits a vocabulary sorted by falling frequency."""
    return _sample(
        raw_ops.LogUniformCandidateSampler, true_classes, num_true, num_sampled, unique, seed, range_max=range_max
    )


@public("random", "nn")
def learned_unigram_candidate_sampler(
    true_classes: Like,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    seed: int | None = None,
    name: Name = None,
) -> Candidates:
    """Draw classes below `range_max` as often as they were true classes in earlier calls, plus one."""
    return _sample(
        raw_ops.LearnedUnigramCandidateSampler, true_classes, num_true, num_sampled, unique, seed, range_max=range_max
    )


@public("random", "nn")
def fixed_unigram_candidate_sampler(
    true_classes: Like,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    vocab_file: str = "",
    distortion: float = 1.0,
    num_reserved_ids: int = 0,
    num_shards: int = 1,
    shard: int = 0,
    unigrams: Sequence[float] = (),
    seed: int | None = None,
    name: Name = None,
) -> Candidates:
    """Draw classes by weights, raised to the power `distortion`: `unigrams`, or the last field of each line of a file.

    `num_reserved_ids` classes of weight 0 come first. A shard has every `num_shards`-th class, from `shard` on.
    """
    weights = {"vocab_file": vocab_file, "unigrams": list(map(float, unigrams)), "distortion": distortion}
    classes = {"range_max": range_max, "num_reserved_ids": num_reserved_ids, "num_shards": num_shards, "shard": shard}
    op = raw_ops.FixedUnigramCandidateSampler
    return _sample(op, true_classes, num_true, num_sampled, unique, seed, **weights, **classes)


@public("nn")
def compute_accidental_hits(
    true_classes: Like, sampled_candidates: Like, num_true: int, seed: int | None = None, name: Name = None
) -> Candidates:
    """Find the true classes that were also sampled: their rows, their places in the sample, and a masking weight."""
    return raw_ops.ComputeAccidentalHits(
        true_classes=true_classes, sampled_candidates=sampled_candidates, num_true=num_true
    )
