"""Pooling in NumPy. There is a slide for every axis of the tensor, so layouts need no special care.

Maxima and sums over a box are taken one axis at a time, which costs the sum of the window's sides, not their product.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from oprack.pack import Array, Ints, accumulator
from oprack_nn._windows import Region, Slide, Slides, element_strides, output_shape_of, taps


def maximum(x: Array, slides: Slides) -> Array:
    return _reduce(np.maximum, x, slides, bottom(x), x.dtype)


def bottom(x: Array) -> Any:
    """Return the value that no other of this type is below."""
    return -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min


def total(x: Array, slides: Slides) -> Array:
    return _reduce(np.add, x, slides, 0, accumulator(x.dtype))


def average(x: Array, slides: Slides) -> Array:
    """Return the mean of each window. Padding does not count."""
    sums = total(x, slides)
    if not sums.size:
        return sums
    counts = _counts(slides)
    if x.itemsize == 8 and np.isinf(sums).any():  # There is no wider type, so scale the sums that may have overflowed.
        return np.where(np.isinf(sums), total(x / 2.0**64, slides) / counts * 2.0**64, sums / counts)
    return sums / counts


def spread_average(grad: Array, slides: Slides) -> Array:
    """Return the transpose of `average`: each value is shared equally among its window's inputs."""
    if not grad.size:
        return np.zeros([axis.size for axis in slides], grad.dtype)
    shares = grad / _counts(slides).astype(grad.dtype)
    for index, axis in reversed(list(enumerate(slides))):
        if not axis.is_identity:
            overlap = axis.window // axis.step
            spread = np.zeros(_resized(shares.shape, index, axis.size), np.float64 if overlap > 16 else shares.dtype)
            for source, target in _pairs(axis, index):
                spread[source] += shares[target]
            shares = spread
    return shares


def argmax(x: Array, slides: Slides) -> Array:
    """Return the flat position in `x` of each window's first largest value, or -1 if it holds only padding."""
    winner, winning_taps = first_tap(maximum(x, slides), slides, lambda tap, source: x[source])
    return positions(winner, winning_taps, slides)


def first_tap(
    largest: Array, slides: Slides, values: Callable[[tuple[int, ...], Region], Array]
) -> tuple[Array, Array]:
    """Find the first tap of each window whose value is its `largest`; NaN is.

    Return a row number for each window, and a table of taps. Row 0 stands for no tap.
    """
    every = list(taps(slides))[::-1] if largest.size else []
    winner = np.zeros(largest.shape, np.min_scalar_type(len(every)))
    has_nan = np.isnan(largest).any()
    for row, (tap, source, target) in enumerate(every, 1):
        seen = values(tap, source)
        wins = (seen == largest[target]) | np.isnan(seen) if has_nan else seen == largest[target]
        np.maximum(winner[target], wins * winner.dtype.type(row), out=winner[target])  # Faster than a masked copy.
    return winner, np.array([(0,) * len(slides), *(tap for tap, _, _ in every)], np.int64)


def positions(winner: Array, table: Array, slides: Slides) -> Array:
    """Return the flat position in the input that each window's tap from `first_tap` reads, or -1."""
    if not winner.size:
        return winner.astype(np.int64)
    strides = element_strides([axis.size for axis in slides])
    starts = [(np.arange(axis.outputs) * axis.step - axis.before) * n for axis, n in zip(slides, strides)]
    offsets = table @ np.array([axis.rate * n for axis, n in zip(slides, strides)], np.int64)
    found: Array = offsets[winner]
    found += sum(np.ix_(*starts))
    return found if winner.all() else np.where(winner, found, -1)


def scatter(values: Array, at: Array, shape: Ints) -> Array:
    """Add up values at flat positions, and drop those at -1."""
    sums = np.zeros(math.prod(shape) + 1, accumulator(values.dtype))
    np.add.at(sums, at.ravel(), values.ravel().astype(sums.dtype, copy=False))
    return sums[:-1].reshape(shape)


def gather(values: Array, at: Array) -> Array:
    """Return the transpose of `scatter`."""
    return np.append(values, values.dtype.type(0))[at]


def _reduce(ufunc: np.ufunc, x: Array, slides: Slides, initial: Any, dtype: np.dtype[Any]) -> Array:
    if not (x.size and math.prod(output_shape_of(slides))):
        return np.full(output_shape_of(slides), initial, dtype)
    # Axes that shrink go first, so that no step is larger than both the input and the output.
    for index, axis in sorted(enumerate(slides), key=lambda item: item[1].outputs > item[1].size):
        if not axis.is_identity:
            reduced = np.full(_resized(x.shape, index, axis.outputs), initial, dtype)
            for source, target in _pairs(axis, index):
                part, into = x[source], reduced[target]
                if part.shape == into.shape:
                    ufunc(into, part, out=into)
                else:
                    ufunc.reduce(part, index, dtype, into, keepdims=True)
            x = reduced
    return x


def _pairs(axis: Slide, index: int) -> Iterator[tuple[Region, Region]]:
    """Yield inputs and the outputs that they go to: tap by tap or, for a few large windows, window by window."""
    whole = (slice(None),) * index
    if min(axis.window, axis.size) <= max(axis.outputs, 4):
        for _, source, target in axis.taps():
            yield (*whole, source), (*whole, target)
        return
    for output in range(axis.outputs):
        start, inside = output * axis.step - axis.before, axis.inside(output)
        if inside:
            yield (*whole, slice(start + inside.start, start + inside.stop)), (*whole, slice(output, output + 1))


def _counts(slides: Slides) -> Array:
    """Return how many inputs each window holds, in a shape that broadcasts to the output's."""
    counts = np.ones((), np.float64)
    for axis in slides:
        starts = np.arange(1 if axis.is_identity else axis.outputs) * axis.step - axis.before
        counts = counts[..., None] * (np.clip(starts + axis.window, 0, axis.size) - np.clip(starts, 0, axis.size))
    return counts


def _resized(shape: Ints, axis: int, size: int) -> tuple[int, ...]:
    return (*shape[:axis], size, *shape[axis + 1 :])
