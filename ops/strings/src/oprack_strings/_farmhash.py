"""FarmHash's Fingerprint64. No library of it has wheels for every platform.

As in `_hashes.py`, a word is either a Python int (one string) or a uint64 array (many strings of one length).
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from oprack.pack import Array

_MASK = 2**64 - 1
_K0, _K1, _K2 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F
_WORTH_AN_ARRAY = 16

Read = Callable[[int, int], Any]  # Gives the little-endian word at an offset, of 1, 4 or 8 bytes.


def fingerprint_each(tensor: Array) -> Array:
    """Return the uint64 fingerprint of each string."""
    texts = tensor.ravel()
    if texts.size < _WORTH_AN_ARRAY:
        return np.array([*map(_fingerprint_one, texts.tolist())], np.uint64).reshape(tensor.shape)
    lengths = np.fromiter(map(len, texts.tolist()), np.int64, texts.size)
    order = np.argsort(lengths)
    hashes = np.empty(texts.size, np.uint64)
    for group in np.split(order, np.flatnonzero(np.diff(lengths[order])) + 1):
        alike = texts[group].tolist()
        if len(alike) < _WORTH_AN_ARRAY:
            hashes[group] = [*map(_fingerprint_one, alike)]
        else:
            length = len(alike[0])
            hashes[group] = _fingerprint(partial(_column, b"".join(alike), len(alike), length), length)
    return hashes.reshape(tensor.shape)


def _column(joined: bytes, count: int, length: int, at: int, size: int) -> Array:
    return np.ndarray(count, f"<u{size}", joined, at, (length,)).astype(np.uint64)


def _fingerprint_one(text: bytes) -> int:
    return int(_fingerprint(lambda at, size: int.from_bytes(text[at : at + size], "little"), len(text)))


def _fingerprint(read: Read, length: int) -> Any:
    factor = _K2 + 2 * length
    if length > 64:
        return _of_blocks(read, length)
    if length > 16:
        a, b = read(0, 8) * (_K2 if length > 32 else _K1), read(8, 8)
        c, d = read(length - 8, 8) * factor, read(length - 16, 8) * _K2
        y = _rotate(a + b, 43) + _rotate(c, 30) + d
        z = _merge(y, a + _rotate(b + _K2, 18) + c, factor)
        if length <= 32:
            return z
        e, f = read(16, 8) * factor, read(24, 8)
        g, h = (y + read(length - 32, 8)) * factor, (z + read(length - 24, 8)) * factor
        return _merge(_rotate(e + f, 43) + _rotate(g, 30) + h, e + _rotate(f + a, 18) + g, factor)
    if length >= 8:
        a, b = read(0, 8) + _K2, read(length - 8, 8)
        return _merge(_rotate(b, 37) * factor + a, (_rotate(a, 25) + b) * factor, factor)
    if length >= 4:
        return _merge(length + (read(0, 4) << 3), read(length - 4, 4), factor)
    if length:
        y, z = read(0, 1) + (read(length // 2, 1) << 8), length + (read(length - 1, 1) << 2)
        return _mix(y * _K2 ^ z * _K0) * _K2 & _MASK
    return _K2


def _of_blocks(read: Read, length: int) -> Any:
    """Take 64 bytes at a time. The last block ends with the string, so it may overlap the one before."""
    v0 = v1 = w0 = w1 = zero = read(0, 8) * 0
    y = (zero + 81) * _K1 + 113
    x, z = (zero + 81) * _K2 + read(0, 8), _mix(y * _K2 + 113) * _K2
    factor, weight = _K1, 1
    for at in range(0, length, 64):
        if at + 64 >= length:
            at, factor, weight = length - 64, _K1 + ((z & 0xFF) << 1), 9
            w0 = w0 + (length - 1) % 64
            v0 = v0 + w0
            w0 = w0 + v0
        words = [read(at + offset, 8) for offset in range(0, 64, 8)]
        x = _rotate(x + y + v0 + words[1], 37) * factor ^ w1 * weight
        y = _rotate(y + v1 + words[6], 42) * factor + v0 * weight + words[5]
        z = _rotate(z + w0, 33) * factor
        v0, v1 = _absorb(words[:4], v1 * factor, x + w0)
        w0, w1 = _absorb(words[4:], z + w1, y + words[2])
        x, z = z, x
    return _merge(_merge(v0, w0, factor) + _mix(y) * _K0 + z, _merge(v1, w1, factor) + x, factor)


def _absorb(words: list[Any], a: Any, b: Any) -> tuple[Any, Any]:
    first = a + words[0]
    total = first + words[1] + words[2]
    return total + words[3] & _MASK, _rotate(b + first + words[3], 21) + _rotate(total, 44) + first & _MASK


def _merge(u: Any, v: Any, factor: Any) -> Any:
    return _mix((v ^ _mix((u ^ v) * factor)) * factor) * factor & _MASK


def _mix(word: Any) -> Any:
    word = word & _MASK
    return word ^ word >> 47


def _rotate(word: Any, bits: int) -> Any:
    word = word & _MASK
    return word >> bits | word << 64 - bits & _MASK
