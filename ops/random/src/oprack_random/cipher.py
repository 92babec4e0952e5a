"""Philox 4x32-10 and ThreeFry 2x32-20 (Salmon et al., 2011), as private ops, so that C kernels serve every sampler."""

import math
from typing import Any

import numpy as np

from oprack import DType, float32, float64, uint32, uint64
from oprack.pack import Array, Checked, Spec, TypeSet, define, require, require_rank, shape_from
from oprack_random._source import Shape, fraction_bits, to_unit

MASK_32, MASK_64 = 2**32 - 1, 2**64 - 1
CHUNK = 1 << 13  # Blocks at a time, so that the rounds stay in the cache.
_FEW = 12  # Up to this many blocks, Python's integers are faster than arrays.
_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))

blocks = define(
    "_PhiloxBlocks(offsets: uint64, key: uint64, counter: uint64) -> blocks: uint32",
    "Gives the block of four words at each distance from a 128-bit counter.",
)
draw = define(
    "_PhiloxDraw(shape: static int64, key: uint64, counter: uint64; dtype: type, precision: type) -> output: dtype",
    "Fills a tensor from a counter on: with integers, or with floats in [0, 1) that `precision` holds exactly.",
    dtype=TypeSet([uint32, uint64, float32, float64]),
)


def check_stream(key: Spec, counter: Spec) -> None:
    require(key.shape == (1,) and counter.shape == (2,), "key must have shape [1], and counter [2]")


@blocks.check
def check_blocks(offsets: Spec, key: Spec, counter: Spec) -> Shape:
    check_stream(key, counter)
    require_rank("offsets", offsets, 1)
    return offsets.size, 4


@draw.check
def check_draw(shape: Array, key: Spec, counter: Spec) -> Shape:
    check_stream(key, counter)
    return shape_from("shape", shape)


@blocks.kernel
def blocks_kernel(offsets: Array, key: Array, counter: Array) -> Array:
    first, second = counter.tolist()
    if len(offsets) <= _FEW:
        few = [block_at(key.item(), (first | second << 64) + offset) for offset in offsets.tolist()]
        return np.array(few, np.uint32).reshape(-1, 4)
    result = np.empty((len(offsets), 4), np.uint32)
    for start in range(0, len(offsets), CHUNK):
        chunk = offsets[start : start + CHUNK]
        low = chunk + first
        high = (low < chunk) + np.uint64(second)
        for column, words in enumerate(_rounds(key.item(), low, low >> 32, high, high >> 32)):
            result[start : start + CHUNK, column] = words
    return result


@draw.kernel
def draw_kernel(key: Array, counter: Array, dtype: DType, precision: DType, output_shape: Shape) -> Array:
    count = math.prod(output_shape) * words_in(dtype)
    words = blocks_kernel(np.arange(-(-count // 4), dtype=np.uint64), key, counter).ravel()[:count]
    return (uniform_from(words, precision) if dtype.is_floating else words.view(dtype.numpy)).reshape(output_shape)


def block_at(key: int, count: int) -> list[int]:
    return [word & MASK_32 for word in _rounds(key, count, count >> 32, count >> 64, count >> 96)]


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


def words_in(dtype: DType) -> int:
    return 2 if dtype.size == 8 else 1


def uniform_from(words: Array, dtype: DType) -> Array:
    if dtype is float64:
        words = words[::2].astype(np.uint64) << 32 | words[1::2]
    return to_unit(words & 2 ** fraction_bits(dtype) - 1, dtype)


pairs = define(
    "_ThreeFryPairs(shape: static int64, key: uint64, counter: uint64) -> first: uint32, second: uint32",
    "Gives a pair of words for each count from a 64-bit counter on.",
)


@pairs.check
def check_pairs(shape: Array, key: Spec, counter: Spec) -> Checked:
    require(key.shape == counter.shape == (1,), "key and counter must have shape [1]")
    return Checked(*[shape_from("shape", shape)] * 2)


@pairs.kernel
def pairs_kernel(key: Array, counter: Array, output_shape: Shape) -> tuple[Array, Array]:
    k1, k0 = divmod(key.item(), 2**32)
    keys = (k0, k1, k0 ^ k1 ^ 0x1BD11BDA)
    counts = np.arange(math.prod(output_shape), dtype=np.uint64) + counter
    x0: Array
    x1: Array
    x0, x1 = counts.astype(np.uint32) + k0, (counts >> 32).astype(np.uint32) + k1
    for group in range(5):
        for rotation in _ROTATIONS[group % 2]:
            x0 += x1
            x1 = (x1 << rotation | x1 >> 32 - rotation) ^ x0
        x0 += keys[(group + 1) % 3]
        x1 += (keys[(group + 2) % 3] + group + 1) % 2**32
    return x0.reshape(output_shape), x1.reshape(output_shape)
