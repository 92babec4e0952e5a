"""Says in which bucket of TensorFlow's dense table each key lies."""

from __future__ import annotations

from functools import reduce

import numpy as np

from oprack.pack import Array

_FACTOR = np.uint64(0xC6A4A7935BD1E995)


def bucket_numbers(keys: Array, count: int) -> Array:
    """Return where the rows of `keys` come to lie among `count` buckets, a power of 2, if they are added in order.

    All probe at once. The earliest key that has come to a bucket owns it, and the others move on.
    """
    hashes = _murmur(keys.ravel().tolist()).reshape(keys.shape) if keys.dtype.hasobject else keys.astype(np.uint64)
    hashes = hashes[:, 0] if keys.shape[1] == 1 else reduce(_combined, hashes.T, np.zeros(len(keys), np.uint64))
    places, probes = hashes.astype(np.int64) & (count - 1), np.zeros(len(keys), np.int64)
    nobody = len(keys)
    owners, moving = np.full(count, nobody), np.arange(len(keys))
    while moving.size:
        before = owners[wanted := places[moving]]
        np.minimum.at(owners, wanted, moving)
        losers = np.where(owners[wanted] == moving, before, moving)
        moving = losers[losers != nobody]
        probes[moving] += 1
        places[moving] = (places[moving] + probes[moving]) & (count - 1)
    return places


def _combined(a: Array, b: Array) -> Array:
    combined: Array = a ^ (b + np.uint64(0x9E3779B97F4A7800) + (a << 10) + (a >> 4))
    return combined


def _mixed(words: Array) -> Array:
    mixed: Array = (words ^ words >> 47) * _FACTOR
    return mixed


def _murmur(texts: list[bytes]) -> Array:
    """MurmurHash64A, with the seed that the format has. Each round takes a word of all the texts that have one."""
    sizes = np.fromiter(map(len, texts), np.int64, len(texts))
    ends, data = sizes.cumsum(), b"".join([*texts, bytes(8)])
    word_at: Array = np.ndarray(len(data) - 7, "<u8", data, strides=(1,))
    states = np.uint64(0xDECAFCAFFE) ^ sizes.astype(np.uint64) * _FACTOR
    rows, done = np.arange(len(texts)), 0
    while (rows := rows[sizes[rows] >= done + 8]).size:
        states[rows] = (states[rows] ^ _mixed(word_at[ends[rows] - sizes[rows] + done] * _FACTOR)) * _FACTOR
        done += 8
    left = sizes & 7
    tails = word_at[ends - left] & ((1 << 8 * left) - 1).astype(np.uint64)
    states = _mixed(np.where(left, (states ^ tails) * _FACTOR, states))
    return states ^ states >> 47
