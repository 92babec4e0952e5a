"""ThreeFry 2x32-20 (Salmon et al., 2011), laid out over tensors as TensorFlow does under XLA."""

import math
from functools import cache

import numpy as np

from oprack import DType
from oprack.pack import Array
from oprack_random._source import TRUNCATION, BitSource, Shape, box_muller, fraction_bits, to_unit, working_type

_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))


class ThreeFry(BitSource):
    """The stream of a 64-bit key from a 64-bit counter on. Each count gives a pair of 32-bit words."""

    def __init__(self, key: int, counter: int) -> None:
        self.key, self.counter = key, counter

    def _pairs(self, count: int) -> tuple[Array, Array]:
        k1, k0 = divmod(self.key, 2**32)
        keys = (k0, k1, k0 ^ k1 ^ 0x1BD11BDA)
        counts = np.arange(count, dtype=np.uint64) + self.counter
        x0: Array
        x1: Array
        x0, x1 = counts.astype(np.uint32) + k0, (counts >> 32).astype(np.uint32) + k1
        for group in range(5):
            for rotation in _ROTATIONS[group % 2]:
                x0 += x1
                x1 = (x1 << rotation | x1 >> 32 - rotation) ^ x0
            x0 += keys[(group + 1) % 3]
            x1 += (keys[(group + 2) % 3] + group + 1) % 2**32
        return x0, x1

    def bits(self, shape: Shape, size: int) -> Array:
        if size == 8:
            return np.stack(self._pairs(math.prod(shape)), -1).view(np.uint64).reshape(shape)
        axis, half = _halve(shape)
        first, second = self._pairs(math.prod(half))
        return _interleave(first.reshape(half), second.reshape(half), axis, shape)

    def uniform(self, shape: Shape, dtype: DType) -> Array:
        size = working_type(dtype).size
        return to_unit(self.bits(shape, size).ravel() >> 8 * size - fraction_bits(dtype), dtype).reshape(shape)

    def normal(self, shape: Shape, dtype: DType) -> Array:
        axis, half = _halve(shape)
        uniform = self.uniform((*half[: axis + 1], 2, *half[axis + 1 :]), working_type(dtype))
        return _interleave(*box_muller(*np.moveaxis(uniform, axis + 1, 0)), axis, shape)

    def truncated_normal(self, shape: Shape, dtype: DType) -> Array:
        """Invert the distribution function, by a Taylor series from the nearest entry of a table."""
        points, masses = _normal_table()
        mass = masses[0] + self.uniform(shape, working_type(dtype)) * (masses[-1] - masses[0])
        nearest = np.searchsorted(masses, mass).clip(max=len(points) - 1)
        x = points[nearest]
        d = (mass - masses[nearest]) * math.sqrt(2 * math.pi) * np.exp(x * x / 2)
        return x + d * (1 + d * (x / 2 + d * ((1 + 2 * x * x) / 6 + d * x * (7 + 6 * x * x) / 24)))


def _halve(shape: Shape) -> tuple[int, Shape]:
    """Return the axis along which the two values of a pair are neighbours, and the shape of the pairs."""
    shape = shape or (1,)
    axis = next((axis for axis, size in enumerate(shape) if size % 2 == 0), shape.index(max(shape)))
    return axis, (*shape[:axis], -(-shape[axis] // 2), *shape[axis + 1 :])


def _interleave(first: Array, second: Array, axis: int, shape: Shape) -> Array:
    doubled = (*first.shape[:axis], 2 * first.shape[axis], *first.shape[axis + 1 :])
    return np.stack([first, second], axis + 1).reshape(doubled)[tuple(map(slice, shape or (1,)))].reshape(shape)


@cache
def _normal_table() -> tuple[Array, Array]:
    points = np.linspace(-TRUNCATION, TRUNCATION, 4097)
    return points, np.array([math.erf(x / math.sqrt(2)) / 2 for x in points])
