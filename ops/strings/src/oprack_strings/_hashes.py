"""Two hashes that no library offers in TensorFlow's form.

Each is written once, over words that are either Python ints (one string) or uint64 arrays (many strings at a time).
"""

import struct
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oprack.pack import Array

_MASK = 2**64 - 1
_WORTH_AN_ARRAY = 16  # Fewer strings of one length are quicker one by one.

# Takes a string's little-endian words, of which the last holds its final 0 to 7 bytes, and its length.
WordHash = Callable[[Sequence[Any], Any], Any]


def murmur64(words: Sequence[Any], length: Any) -> Any:
    """MurmurHash64A with TensorFlow's seed."""
    factor = 0xC6A4A7935BD1E995
    state = 0xDECAFCAFFE ^ (length * factor & _MASK)
    for word in words[:-1]:
        word = word * factor & _MASK
        state = (state ^ (word ^ word >> 47) * factor) * factor & _MASK
    has_tail = (length % 8 + 7) // 8
    state = (state ^ words[-1]) * (1 + (factor - 1) * has_tail) & _MASK
    state = (state ^ state >> 47) * factor & _MASK
    return state ^ state >> 47


def siphash(key: Sequence[int], words: Sequence[Any], length: Any) -> Any:
    """SipHash-2-4."""
    k0, k1 = (part & _MASK | length * 0 for part in key)
    a, b, c, d = k0 ^ 0x736F6D6570736575, k1 ^ 0x646F72616E646F6D, k0 ^ 0x6C7967656E657261, k1 ^ 0x7465646279746573
    for word in (*words[:-1], words[-1] | (length & 0xFF) << 56):
        a, b, c, d = _sip_rounds(2, a, b, c, d ^ word)
        a = a ^ word
    a, b, c, d = _sip_rounds(4, a, b, c ^ 0xFF, d)
    return a ^ b ^ c ^ d


def _sip_rounds(count: int, a: Any, b: Any, c: Any, d: Any) -> tuple[Any, Any, Any, Any]:
    for _ in range(count):
        a, c = a + b & _MASK, c + d & _MASK
        b, d = (b << 13 & _MASK | b >> 51) ^ a, (d << 16 & _MASK | d >> 48) ^ c
        a, c = (a << 32 | a >> 32) + d & _MASK, c + b & _MASK
        b, d = (b << 17 & _MASK | b >> 47) ^ c, (d << 21 & _MASK | d >> 43) ^ a
        c = c << 32 & _MASK | c >> 32
    return a, b, c, d


def hash_each(function: WordHash, tensor: Array) -> Array:
    """Return the uint64 hash of each string."""
    texts = tensor.ravel()
    if texts.size < _WORTH_AN_ARRAY:
        return np.array([_hash_one(function, text) for text in texts.tolist()], np.uint64).reshape(tensor.shape)
    lengths = np.fromiter(map(len, texts.tolist()), np.uint64, texts.size)
    word_counts = lengths // 8 + 1
    hashes = np.empty(texts.size, np.uint64)
    for count in np.unique(word_counts).tolist():
        group = np.flatnonzero(word_counts == count)
        if group.size < _WORTH_AN_ARRAY:
            hashes[group] = [_hash_one(function, text) for text in texts[group].tolist()]
        else:
            words = texts[group].astype(f"S{8 * count}").view("<u8").reshape(-1, count)
            hashes[group] = function(list(words.T), lengths[group])
    return hashes.reshape(tensor.shape)


def _hash_one(function: WordHash, text: bytes) -> int:
    return function(struct.unpack_from(f"<{len(text) // 8 + 1}Q", text + bytes(8)), len(text))
