"""A Philox stream, laid out over tensors as TensorFlow's CPU kernels do."""

import math
from typing import Self

import numpy as np

from oprack import DType, raw_ops, uint32, uint64
from oprack.pack import Array
from oprack.pack.runtime import array_of
from oprack_random._source import TRUNCATION, BitSource, Shape, box_muller, working_type
from oprack_random.cipher import CHUNK, MASK_64, block_at, uniform_from, words_in

BLOCKS_PER_SAMPLE = 256  # How far a stateful generator moves for each value it is asked for.
_SEED_KEY = 0x02461E29_3EC8F720


class Philox(BitSource):
    """The stream of a 64-bit key from a 128-bit counter on. Each count gives a block of four 32-bit words."""

    def __init__(self, key: int, counter: int) -> None:
        self.key, self.counter = key, counter

    @classmethod
    def from_seed(cls, seed: Array) -> Self:
        """Scramble two integers, so that similar seeds give unrelated streams."""
        first, second = (value & MASK_64 for value in seed.tolist())
        words = block_at(_SEED_KEY, first | second << 64)
        return cls(words[0] | words[1] << 32, (words[2] | words[3] << 32) << 64)

    def arguments(self) -> dict[str, Array]:
        """Return the inputs by which the private ops know this stream."""
        words = np.array([self.key, self.counter & MASK_64, self.counter >> 64 & MASK_64], np.uint64)
        return {"key": words[:1], "counter": words[1:]}

    def blocks(self, offsets: Array) -> Array:
        """Return the blocks at these uint64 distances from the counter."""
        count = len(offsets)
        padding = -count % 2 ** max(count.bit_length() - 2, 2)  # Few sizes, so that few plans are made.
        offsets = np.concatenate([offsets, np.zeros(padding, np.uint64)])
        return array_of(raw_ops._PhiloxBlocks(offsets=offsets, **self.arguments()))[:count]

    def _draw(self, shape: Shape, dtype: DType, precision: DType) -> Array:
        sizes = np.array(shape, np.int64)
        return array_of(raw_ops._PhiloxDraw(shape=sizes, dtype=dtype, precision=precision, **self.arguments()))

    def bits(self, shape: Shape, size: int) -> Array:
        dtype = uint64 if size == 8 else uint32
        return self._draw(shape, dtype, dtype)

    def uniform(self, shape: Shape, dtype: DType) -> Array:
        return self._draw(shape, working_type(dtype), dtype)

    def normal(self, shape: Shape, dtype: DType) -> Array:
        count = math.prod(shape)
        return _to_normal(self.uniform((count + count % 2,), working_type(dtype)))[:count].reshape(shape)

    def truncated_normal(self, shape: Shape, dtype: DType) -> Array:
        """Each block's worth of values has a stretch of the stream to itself, and takes the first that are in range."""
        count, width = math.prod(shape), 4 // words_in(dtype)
        starts = np.arange(-(-count // width), dtype=np.uint64) * (width * BLOCKS_PER_SAMPLE // 4)
        values = normal_from(self.blocks(starts).ravel(), dtype).reshape(-1, width)
        groups = np.flatnonzero((np.abs(values) >= TRUNCATION).view(f"u{width}"))
        drawn = values.take(groups, 0)
        while groups.size:
            more = normal_from(self.blocks(starts[groups] + drawn.shape[1] // width).ravel(), dtype)
            drawn = np.hstack([drawn, more.reshape(-1, width)])
            is_inside = np.abs(drawn) < TRUNCATION
            ranks = is_inside.cumsum(1)
            is_full = ranks[:, -1] >= width
            values[groups[is_full]] = drawn[is_inside & (ranks <= width) & is_full[:, None]].reshape(-1, width)
            groups, drawn = groups[~is_full], drawn[~is_full]
        return values.ravel()[:count].reshape(shape)


def normal_from(words: Array, dtype: DType) -> Array:
    return _to_normal(uniform_from(words, working_type(dtype)))


def _to_normal(uniform: Array) -> Array:
    values = np.empty_like(uniform)
    for start in range(0, len(values), 4 * CHUNK):
        pairs, out = uniform[start : start + 4 * CHUNK], values[start : start + 4 * CHUNK]
        out[::2], out[1::2] = box_muller(pairs[::2], pairs[1::2])
    return values
