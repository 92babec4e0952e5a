"""Convolution and its two transposes in NumPy, for any number of spatial dimensions.

Images are [batch, *space, channels] and filters [*window, channels per group, outputs]. Patches are multiplied with
the filter as matrices, a block at a time so that they stay small. Where each channel is a group of its own, there is
no matrix to speak of, and each tap is one multiplication.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from oprack.pack import Array, Ints, accumulator
from oprack_nn._windows import Slide, Slides, output_shape_of, taps

BLOCK_ELEMENTS = 1 << 20
BLOCK_PIXELS = 1 << 13


def convolve(x: Array, w: Array, slides: Slides, groups: int) -> Array:
    if _is_exact_in_float64(x, w):
        return convolve(x.astype(np.float64), w.astype(np.float64), slides, groups).astype(np.int64)
    y = np.zeros((len(x), *output_shape_of(slides), w.shape[-1]), x.dtype)
    if not (x.size and y.size):
        return y
    for images, block, part in _blocks(x, y, slides):
        if _is_depthwise(w, groups):
            for tap, source, target in taps(part):
                _split(block[target], groups)[...] += images[source][..., None] * _split(w[tap[1:]][0], groups)
        else:
            np.matmul(_patches(images, part, groups), _rows(w, groups), out=_rows(block, groups))
    return y


def input_gradient(shape: Ints, w: Array, dy: Array, slides: Slides, groups: int) -> Array:
    if _is_exact_in_float64(dy, w):
        return input_gradient(shape, w.astype(np.float64), dy.astype(np.float64), slides, groups).astype(np.int64)
    dx = np.zeros(shape, dy.dtype)
    if not (dx.size and dy.size):
        return dx
    for images, block, part in _blocks(dx, dy, slides):
        if _is_depthwise(w, groups):
            for tap, source, target in taps(part):
                images[source] += np.einsum(
                    "...gm,gm->...g", _split(block[target], groups), _split(w[tap[1:]][0], groups)
                )
        else:
            rows = _rows(block, groups) @ _rows(w, groups).swapaxes(1, 2)
            patches = np.moveaxis(rows.reshape(groups, *block.shape[:-1], *w.shape[:-1]), 0, -2)
            for tap, source, target in taps(part):
                _split(images[source], groups)[...] += patches[target + tap[1:]]
    return dx


def filter_gradient(x: Array, shape: Ints, dy: Array, slides: Slides, groups: int) -> Array:
    dw = np.zeros(shape, accumulator(dy.dtype))
    if not (x.size and dy.size):
        return dw
    for images, block, part in _blocks(x, dy, slides):
        if _is_depthwise(dw, groups):
            for tap, source, target in taps(part):
                products = images[source][..., None] * _split(block[target], groups)
                dw[tap[1:]] += products.reshape(-1, shape[-1]).sum(0, dw.dtype)
        else:  # In the accumulator's type, since BLAS may add the pixels one after another.
            patches = _patches(images, part, groups).astype(dw.dtype, copy=False)
            _rows(dw, groups)[...] += patches.swapaxes(1, 2) @ _rows(block, groups)
    return dw


def _is_exact_in_float64(images: Array, w: Array) -> bool:
    """Say whether these are integers whose sums of products fit in float64, where NumPy is far faster."""
    if w.dtype.kind != "i":
        return False
    largest = max(-int(images.min(initial=0)), int(images.max(initial=0)))
    return bool(largest * np.abs(w, dtype=np.float64).sum() < 2**53)


def _is_depthwise(w: Array, groups: int) -> bool:
    return groups > 1 and w.shape[-2] == 1


def _blocks(x: Array, y: Array, slides: Slides) -> Iterator[tuple[Array, Array, Slides]]:
    """Yield some images, a contiguous block of their output, and the slides (batch included) that join the two."""
    first, *others = slides
    patch = x.shape[-1] * math.prod(axis.window for axis in slides)
    rows = max(min(BLOCK_ELEMENTS // patch, BLOCK_PIXELS) // math.prod(output_shape_of(others)), 1)
    count = max(rows // first.outputs, 1)
    for image in range(0, len(x), count):
        images = x[image : image + count]
        for row in range(0, first.outputs, rows):
            part = (Slide(len(images), len(images)), first.part(row, rows), *others)
            yield images, y[image : image + count, row : row + rows], part


def _patches(images: Array, slides: Slides, groups: int) -> Array:
    """Return what each window sees, as [groups, pixels, taps * channels per group]."""
    pixels, window = output_shape_of(slides), [axis.window for axis in slides[1:]]
    patches = np.zeros((groups, *pixels, *window, images.shape[-1] // groups), images.dtype)
    by_pixel = np.moveaxis(patches, 0, -2)
    for tap, source, target in taps(slides):
        by_pixel[target + tap[1:]] = _split(images[source], groups)
    return patches.reshape(groups, math.prod(pixels), -1)


def _split(array: Array, groups: int) -> Array:
    """View the last axis as [groups, channels per group]."""
    return array.reshape(*array.shape[:-1], groups, -1)


def _rows(array: Array, groups: int) -> Array:
    """View an array as [groups, all leading axes, channels per group]."""
    return array.reshape(-1, groups, array.shape[-1] // groups).swapaxes(0, 1)
