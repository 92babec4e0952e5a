"""A ThreeFry stream, laid out over tensors as TensorFlow does under XLA."""

import math
from functools import cache

import numpy as np

from oprack import DType, raw_ops
from oprack.pack import Array
from oprack.pack.runtime import array_of
from oprack_random._source import TRUNCATION, BitSource, Shape, box_muller, fraction_bits, to_unit, working_type
from oprack_random.cipher import CHUNK

_BUCKETS = 2**15  # Of uniform values. Each is narrower than any step of the normal table.


class ThreeFry(BitSource):
    """The stream of a 64-bit key from a 64-bit counter on. Each count gives a pair of 32-bit words."""

    def __init__(self, key: int, counter: int) -> None:
        self.key, self.counter = key, counter

    def _pairs(self, count: int) -> tuple[Array, Array]:
        words = np.array([self.key, self.counter], np.uint64)
        first, second = raw_ops._ThreeFryPairs(shape=np.array([count], np.int64), key=words[:1], counter=words[1:])
        return array_of(first), array_of(second)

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
        points, masses, firsts = _normal_table()
        drawn = self.uniform(shape, working_type(dtype)).ravel()
        values = np.empty(len(drawn), dtype.numpy)  # So that a 16-bit float is rounded once.
        for start in range(0, len(values), CHUNK):
            part = slice(start, start + CHUNK)
            uniform = drawn[part]
            mass = masses[0] + uniform * (masses[-1] - masses[0])
            nearest = firsts.take((uniform * _BUCKETS).astype(np.intp))
            nearest += masses.take(nearest) < mass
            x = points.take(nearest, mode="clip")
            d = (mass - masses.take(nearest, mode="clip")) * math.sqrt(2 * math.pi) * np.exp(x * x / 2)
            values[part] = x + d * (1 + d * (x / 2 + d * ((1 + 2 * x * x) / 6 + d * x * (7 + 6 * x * x) / 24)))
        return values.reshape(shape)


def _halve(shape: Shape) -> tuple[int, Shape]:
    """Return the axis along which the two values of a pair are neighbours, and the shape of the pairs."""
    shape = shape or (1,)
    axis = next((axis for axis, size in enumerate(shape) if size % 2 == 0), shape.index(max(shape)))
    return axis, (*shape[:axis], -(-shape[axis] // 2), *shape[axis + 1 :])


def _interleave(first: Array, second: Array, axis: int, shape: Shape) -> Array:
    doubled = (*first.shape[:axis], 2 * first.shape[axis], *first.shape[axis + 1 :])
    return np.stack([first, second], axis + 1).reshape(doubled)[tuple(map(slice, shape or (1,)))].reshape(shape)


@cache
def _normal_table() -> tuple[Array, Array, Array]:
    """Return points, the normal mass from 0 to each, and the first entry that is not below each bucket."""
    points = np.linspace(-TRUNCATION, TRUNCATION, 4097)
    masses = np.array([math.erf(x / math.sqrt(2)) / 2 for x in points])
    return (
        points,
        masses,
        np.searchsorted(masses, masses[0] + np.arange(_BUCKETS) / _BUCKETS * (masses[-1] - masses[0])),
    )
