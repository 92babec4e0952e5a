"""Turns the planes that a JPEG stores into RGB, to the very levels that libjpeg gives."""

import numpy as np

from oprack.pack import Array, Ints, Spec, define, require
from oprack_image._images import blocks

to_rgb = define(
    "_JpegToRgb(planes: uint8; down: list[int], across: list[int]) -> rgb: uint8",
    "Smooths YCbCr planes, each of which was enlarged by repeating its samples, and converts them.",
)


@to_rgb.check
def check_to_rgb(planes: Spec, down: Ints, across: Ints) -> Ints:
    require(planes.rank == 3 and planes.shape[2] == len(down) == len(across) == 3, "there must be three planes")
    require({*down, *across} <= {1, 2}, "each factor must be 1 or 2")
    return planes.shape


@to_rgb.kernel
def to_rgb_kernel(planes: Array, down: Ints, across: Ints) -> Array:
    return from_ycc(*map(smooth, planes.transpose(2, 0, 1), down, across))


def smooth(blocky: Array, down: int, across: int) -> Array:
    """Redo a plane that was enlarged by repetition with a triangle filter, rounding as libjpeg does."""
    if down == across == 1:
        return blocky
    plane = blocky[::down, ::across].astype(np.uint16)
    biases = (8, 7) if down == across else (1, 2)
    if down == 2:
        plane = _doubled(plane, 0, (0, 0) if across == 2 else biases)
    if across == 2:
        plane = _doubled(plane, 1, biases)
    plane >>= 4 if down == across else 2
    return plane[: blocky.shape[0], : blocky.shape[1]].astype(np.uint8)


def _doubled(plane: Array, axis: int, biases: tuple[int, int]) -> Array:
    """Make two samples of each along an axis: three parts of itself, one of a neighbour, and a bias."""
    lines = plane.swapaxes(0, axis)
    halves = [3 * lines + bias for bias in biases]
    halves[0][1:] += lines[:-1]
    halves[0][0] += lines[0]
    halves[1][:-1] += lines[1:]
    halves[1][-1] += lines[-1]
    pairs = np.stack([half.swapaxes(0, axis) for half in halves], axis + 1)
    return pairs.reshape(-1, plane.shape[1]) if axis == 0 else pairs.reshape(len(plane), -1)


def from_ycc(luma: Array, blue: Array, red: Array) -> Array:
    """Convert by the JFIF formulas, with 16 fractional bits as in libjpeg."""
    rgb = np.empty((*luma.shape, 3), np.uint8)
    for rows in blocks(len(luma), 2 * luma.shape[1]):
        cb, cr = (np.subtract(plane[rows], 128, dtype=np.int32) for plane in (blue, red))
        base = np.left_shift(luma[rows], 16, dtype=np.int32) + 32768
        for channel, total in enumerate((91881 * cr, -22554 * cb - 46802 * cr, 116130 * cb)):
            total += base
            total >>= 16
            rgb[rows, :, channel] = total.clip(np.int32(0), np.int32(255), out=total)
    return rgb
