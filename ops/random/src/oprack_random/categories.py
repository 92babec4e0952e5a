"""The step from uniform numbers to classes, as a private op, so that one C kernel serves both multinomials."""

import numpy as np

from oprack.pack import REALS, Array, Ints, Spec, define, require

categories = define(
    "_Categories(logits: T, uniform: float64) -> classes: int64",
    "Gives the class at each quantile of the distribution that a row of logits describes.",
    T=REALS,
)


@categories.check
def check_categories(logits: Spec, uniform: Spec) -> Ints:
    is_valid = logits.rank == uniform.rank == 2 and logits.shape[0] == uniform.shape[0] and logits.shape[1] > 0
    require(is_valid, "logits and uniform must be matrices of as many rows, and there must be a class")
    return uniform.shape


@categories.kernel
def categories_kernel(logits: Array, uniform: Array) -> Array:
    batch, classes = logits.shape
    totals = logits.astype(np.float64)
    totals[~np.isfinite(logits)] = -np.inf
    totals -= totals.max(1, keepdims=True, initial=np.finfo(np.float64).min)
    np.exp(totals, totals).cumsum(1, out=totals)
    targets = uniform * totals[:, -1:]
    # A binary search in all rows at once, for the first total above each target.
    starts = np.arange(batch)[:, None] * classes
    found, width = np.repeat(starts, uniform.shape[1], 1), classes
    while width > 1:
        found += (totals.take(found + (width // 2 - 1)) <= targets) * (width // 2)
        width -= width // 2
    return found + (totals.take(found) <= targets) - starts
