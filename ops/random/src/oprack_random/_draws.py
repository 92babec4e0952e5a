"""The checks and the sampling that stateless and stateful ops share."""

import numpy as np

from oprack import float64
from oprack.pack import Array, Spec, require, require_rank, scalar, shape_from
from oprack_random._source import BitSource, Shape


def check_shape(shape: Array) -> Shape:
    return shape_from("shape", shape)


def check_integers(shape: Array, minval: Spec, maxval: Spec) -> Shape:
    require_rank("minval", minval, 0)
    require_rank("maxval", maxval, 0)
    return shape_from("shape", shape)


def integers(source: BitSource, shape: Shape, minval: Array, maxval: Array) -> Array:
    require(minval < maxval or 0 in shape, f"minval is {minval}, and must be less than maxval, {maxval}")
    return source.integers(shape, minval, maxval)


def shuffled(source: BitSource, value: Array) -> Array:
    return value.take(source.permutation(len(value)), 0) if value.size > 1 else value


def check_categories(logits: Spec, num_samples: Array) -> Shape:
    require_rank("logits", logits, 2)
    require(logits.shape[1], f"logits needs at least one class, but has shape {list(logits.shape)}")
    count = scalar("num_samples", num_samples)
    require(count >= 0, f"num_samples cannot be negative: {count}")
    return logits.shape[0], count


def categories(source: BitSource, logits: Array, shape: Shape) -> Array:
    """Draw classes. Only finite logits count; a row with none gets the number of classes, as in TensorFlow."""
    batch, classes = logits.shape
    totals = logits.astype(np.float64)
    totals[~np.isfinite(logits)] = -np.inf
    totals -= totals.max(1, keepdims=True, initial=np.finfo(np.float64).min)
    np.exp(totals, totals).cumsum(1, out=totals)
    targets = source.uniform(shape, float64) * totals[:, -1:]
    # A binary search in all rows at once, for the first total above each target.
    starts = np.arange(batch)[:, None] * classes
    found, width = np.repeat(starts, shape[1], 1), classes
    while width > 1:
        found += (totals.take(found + (width // 2 - 1)) <= targets) * (width // 2)
        width -= width // 2
    return found + (totals.take(found) <= targets) - starts
