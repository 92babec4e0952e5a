"""Separable resampling: a table for each axis says which pixels make each new one."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from oprack.pack import Array, accumulator
from oprack.pack.process import cached_property
from oprack_image._images import blocks, is_spoilt, lerp, weighted

LONG_SUM = 64  # With more taps than this, float32 would drift.
SHORT_RUN = 16  # NumPy is slow over runs shorter than this, such as the three channels of a pixel.


@dataclass(frozen=True, eq=False)
class Taps:
    """New pixel i is the sum of `weights[i]` times the pixels at `index[i]`, on an axis of `length` pixels."""

    index: Array
    weights: Array
    length: int

    @cached_property
    def transposed(self) -> Taps:
        """The table that sends a gradient back."""
        targets, taps = np.nonzero(self.weights)
        order = np.argsort(self.index[targets, taps], kind="stable")
        targets, taps = targets[order], taps[order]
        sources = self.index[targets, taps]
        slots = np.arange(len(sources)) - np.searchsorted(sources, sources)
        shape = (self.length, slots.max(initial=0) + 1)
        index, weights = np.zeros(shape, np.intp), np.zeros(shape, self.weights.dtype)
        index[sources, slots], weights[sources, slots] = targets, self.weights[targets, taps]
        return Taps(index, weights, len(self.index))


def resample(images: Array, rows: Taps, columns: Taps, dtype: Any = np.float32) -> Array:
    """Apply a table to each axis of a batch, computing in `dtype`, or a wider type for long sums."""
    wide = accumulator(np.dtype(dtype))
    is_long = max(rows.index.shape[1], columns.index.shape[1]) > LONG_SUM
    result = _both_axes(images, rows, columns, wide if is_long else dtype, careful=False)
    return _both_axes(images, rows, columns, wide, careful=True) if is_spoilt(result, images) else result


def resample_back(grads: Array, rows: Taps, columns: Taps, dtype: Any = np.float32) -> Array:
    return resample(grads, rows.transposed, columns.transposed, dtype)


def _both_axes(images: Array, rows: Taps, columns: Taps, dtype: Any, careful: bool) -> Array:
    batch, height, _, channels = images.shape
    shape = (batch, len(rows.index), len(columns.index), channels)
    if not images.size:
        return np.zeros(shape, dtype)
    # Moving whole rows is the cheaper pass, so it gets the taller image.
    for axis in (1, 2) if shape[1] < height else (2, 1):
        if axis == 1:
            lines = _along(images.reshape(batch, height, -1), rows, dtype, careful)
            images = lines.reshape(batch, shape[1], -1, channels)
        else:
            lines = _along(images.reshape(-1, columns.length, channels), columns, dtype, careful)
            images = lines.reshape(batch, -1, shape[2], channels)
    return images


def _along(lines: Array, taps: Taps, dtype: Any, careful: bool) -> Array:
    """Resample the middle axis of three."""
    count, length, run = lines.shape
    result = np.empty((count, len(taps.index), run), dtype)
    weights = taps.weights.astype(dtype, copy=False)
    if run >= SHORT_RUN:
        _gather_sum(lines, taps.index, weights, result, careful)
        return result
    for start in range(0, count, 128):  # Transposed, 128 lines make one long run.
        part, out = lines[start : start + 128], result[start : start + 128]
        turned = np.ascontiguousarray(part.reshape(len(part), -1).T, dtype).reshape(1, length, -1)
        sums = np.empty((1, len(taps.index), turned.shape[2]), dtype)
        _gather_sum(turned, taps.index, weights, sums, careful)
        out.reshape(len(part), -1)[:] = sums.reshape(-1, len(part)).T
    return result


def _gather_sum(lines: Array, index: Array, weights: Array, out: Array, careful: bool) -> None:
    count, _, run = lines.shape
    for some in blocks(count, index.size * run):
        source = lines[some]
        if source.dtype != out.dtype and index.size > source.shape[1]:
            source = source.astype(out.dtype)
        for new in blocks(len(index), index.shape[1] * run):
            terms = source.take(index[new], 1).astype(out.dtype, copy=False)
            if careful:
                weighted(terms, weights[new, :, None]).sum(2, out=out[some, new])
            else:
                np.einsum("lnkr,nk->lnr", terms, weights[new], out=out[some, new])


def interpolate(images: Array, rows: Taps, columns: Taps) -> Array:
    """Resample with two taps an axis. The order of operations is TensorFlow's, since users truncate the result."""
    batch, height, width, channels = images.shape
    new_height, new_width = len(rows.index), len(columns.index)
    needed, where = np.unique(rows.index, return_inverse=True)
    lines = (np.arange(batch)[:, None] * height + needed).ravel()
    run = channels if channels >= SHORT_RUN else 1  # Short pixels are gathered faster one number at a time.
    parts = channels // run
    pixels = images.reshape(batch * height, width * parts, run)
    left, right = ((side[:, None] * parts + np.arange(parts)).ravel() for side in columns.index.T)
    across = columns.weights[:, 1].astype(np.float32).repeat(channels).reshape(-1, run)
    stretched = np.empty((len(lines), *across.shape), np.float32)
    for some in blocks(len(lines), new_width * channels):
        source = pixels[some] if len(needed) == height else pixels.take(lines[some], 0)
        low, high = (source.take(side, 1, mode="wrap").astype(np.float32, copy=False) for side in (left, right))
        stretched[some] = lerp(low, high, across)

    top, bottom = (np.arange(batch)[:, None, None] * len(needed) + where.reshape(-1, 2)).reshape(-1, 2).T
    down = np.tile(rows.weights[:, 1].astype(np.float32), batch)[:, None, None]
    result = np.empty((len(top), *across.shape), np.float32)
    for some in blocks(len(top), new_width * channels):
        lerp(stretched.take(top[some], 0), stretched.take(bottom[some], 0, result[some], "clip"), down[some])
    if is_spoilt(result, images):
        return _both_axes(images, rows, columns, np.float64, careful=True)
    return result.reshape(batch, new_height, new_width, channels)
