"""Philox 4x32-10 (Salmon et al., 2011), laid out over tensors as TensorFlow's CPU kernels do."""

import math
from typing import Any, Self

import numpy as np

from oprack import DType, float64
from oprack.pack import Array
from oprack_random._source import TRUNCATION, BitSource, Shape, box_muller, fraction_bits, to_unit, working_type

MASK_32, MASK_64 = 2**32 - 1, 2**64 - 1
BLOCKS_PER_SAMPLE = 256  # How far a stateful generator moves for each value it is asked for.
_CHUNK = 1 << 13  # Blocks at a time, so that the rounds stay in the cache.
_FEW = 12  # Up to this many blocks, Python's integers are faster than arrays.
_SEED_KEY = 0x02461E29_3EC8F720


def _rounds(key: int, x0: Any, x1: Any, x2: Any, x3: Any) -> tuple[Any, ...]:
    """Encrypt a counter: ints or uint64 arrays, of which only the low 32 bits count, in the result too."""
    k0, k1 = key & MASK_32, key >> 32
    for _ in range(10):
        x0 &= MASK_32
        x2 &= MASK_32
        x0 *= 0xD2511F53
        x2 *= 0xCD9E8D57
        x1 ^= x2 >> 32
        x3 ^= x0 >> 32
        x1 ^= k0
        x3 ^= k1
        x0, x1, x2, x3 = x1, x2, x3, x0
        k0, k1 = k0 + 0x9E3779B9, k1 + 0xBB67AE85
    return x0, x1, x2, x3


class Philox(BitSource):
    """The stream of a 64-bit key from a 128-bit counter on. Each count gives a block of four 32-bit words."""

    def __init__(self, key: int, counter: int) -> None:
        self.key, self.counter = key, counter

    @classmethod
    def from_seed(cls, seed: Array) -> Self:
        """Scramble two integers, so that similar seeds give unrelated streams."""
        first, second = (value & MASK_64 for value in seed.tolist())
        words = cls(_SEED_KEY, first | second << 64)._block(0)
        return cls(words[0] | words[1] << 32, (words[2] | words[3] << 32) << 64)

    def _block(self, offset: int) -> list[int]:
        count = self.counter + offset
        return [word & MASK_32 for word in _rounds(self.key, count, count >> 32, count >> 64, count >> 96)]

    def blocks(self, offsets: Array) -> Array:
        """Return the blocks at these uint64 distances from the counter."""
        if len(offsets) <= _FEW:
            return np.array(list(map(self._block, offsets.tolist())), np.uint32).reshape(-1, 4)
        blocks = np.empty((len(offsets), 4), np.uint32)
        for start in range(0, len(offsets), _CHUNK):
            chunk = offsets[start : start + _CHUNK]
            low = chunk + (self.counter & MASK_64)
            high = (low < chunk) + np.uint64(self.counter >> 64 & MASK_64)
            for column, words in enumerate(_rounds(self.key, low, low >> 32, high, high >> 32)):
                blocks[start : start + _CHUNK, column] = words
        return blocks

    def _words(self, count: int) -> Array:
        return self.blocks(np.arange(-(-count // 4), dtype=np.uint64)).ravel()[:count]

    def bits(self, shape: Shape, size: int) -> Array:
        return self._words(math.prod(shape) * size // 4).view(f"u{size}").reshape(shape)

    def uniform(self, shape: Shape, dtype: DType) -> Array:
        return uniform_from(self._words(math.prod(shape) * _words_in(dtype)), dtype).reshape(shape)

    def normal(self, shape: Shape, dtype: DType) -> Array:
        count = math.prod(shape)
        return normal_from(self._words((count + count % 2) * _words_in(dtype)), dtype)[:count].reshape(shape)

    def truncated_normal(self, shape: Shape, dtype: DType) -> Array:
        """Each block's worth of values has a stretch of the stream to itself, and takes the first that are in range."""
        count, width = math.prod(shape), 4 // _words_in(dtype)
        starts = np.arange(-(-count // width), dtype=np.uint64) * (width * BLOCKS_PER_SAMPLE // 4)
        values = normal_from(self.blocks(starts).ravel(), dtype).reshape(-1, width)
        groups = np.unique(np.flatnonzero(np.abs(values) >= TRUNCATION) // width)
        drawn = values[groups]
        while groups.size:
            more = normal_from(self.blocks(starts[groups] + drawn.shape[1] // width).ravel(), dtype)
            drawn = np.hstack([drawn, more.reshape(-1, width)])
            is_inside = np.abs(drawn) < TRUNCATION
            ranks = is_inside.cumsum(1)
            is_full = ranks[:, -1] >= width
            values[groups[is_full]] = drawn[is_inside & (ranks <= width) & is_full[:, None]].reshape(-1, width)
            groups, drawn = groups[~is_full], drawn[~is_full]
        return values.ravel()[:count].reshape(shape)


def _words_in(dtype: DType) -> int:
    return 2 if dtype is float64 else 1


def uniform_from(words: Array, dtype: DType) -> Array:
    if dtype is float64:
        words = words[::2].astype(np.uint64) << 32 | words[1::2]
    words &= 2 ** fraction_bits(dtype) - 1
    return to_unit(words, dtype)


def normal_from(words: Array, dtype: DType) -> Array:
    values = uniform_from(words, working_type(dtype))
    for start in range(0, len(values), 4 * _CHUNK):
        pairs = values[start : start + 4 * _CHUNK]
        pairs[::2], pairs[1::2] = box_muller(pairs[::2], pairs[1::2])
    return values
