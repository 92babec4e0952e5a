"""A tensor's bytes in a shard, and their checksum.

Numbers are stored as they lie in memory. Strings are stored as: varint lengths | checksum of the lengths | contents.
"""

from __future__ import annotations

import math
import mmap
from typing import Any

import numpy as np

from oprack.pack import Array

from ..files.status import if_supported
from .slices import Shape
from .wire import Corrupt, crc, masked, varint

_MAX_LENGTH_BYTES = 7  # Of a string's length, as a varint.
_PIECE = 1 << 21


def encode(array: Array) -> tuple[memoryview, int]:
    """Return the bytes and their checksum. A contiguous array of numbers is not copied."""
    if array.dtype != object:
        data = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
        return data, masked(crc(data))
    strings = array.reshape(-1).tolist()
    lengths = np.fromiter(map(len, strings), np.int64, len(strings))
    prefix = b"".join(map(varint, lengths.tolist())) if (lengths > 0x7F).any() else lengths.astype(np.uint8).tobytes()
    lengths_crc = _lengths_crc(lengths)
    data = memoryview(b"".join([prefix, masked(lengths_crc).to_bytes(4, "little"), *strings]))
    return data, masked(crc(data[len(prefix) :], lengths_crc))


def decode(data: bytes | memoryview, checksum: int, dtype: np.dtype[Any], shape: Shape) -> Array:
    """Verify the bytes and return their array, which shares their memory if it can."""
    count = math.prod(shape)
    if dtype.hasobject:
        return _decode_strings(memoryview(data), checksum, count).reshape(shape)
    if len(data) != count * dtype.itemsize:
        raise Corrupt(f"has {len(data)} bytes, but its type and shape need {count * dtype.itemsize}")
    _verify(_crc_in_passing(memoryview(data)), checksum)
    array = np.frombuffer(data, dtype).reshape(shape)
    return array if array.flags.aligned else array.copy()


def _crc_in_passing(data: memoryview) -> int:
    """Checksum bytes without leaving a mapped file in memory: a model may never read most rows of an embedding."""
    if len(data) < _PIECE or not isinstance(data.obj, mmap.mmap) or not hasattr(mmap, "MADV_DONTNEED"):
        return crc(data)
    value = 0
    for start in range(0, len(data), _PIECE):
        value = crc(data[start : start + _PIECE], value)
        with if_supported():  # Locked pages stay.
            data.obj.madvise(mmap.MADV_DONTNEED)
    return value


def _decode_strings(data: memoryview, checksum: int, count: int) -> Array:
    lengths, start = _read_lengths(np.frombuffer(data, np.uint8), count)
    lengths_crc = _lengths_crc(lengths)
    _verify(lengths_crc, int.from_bytes(data[start : start + 4], "little"))
    _verify(crc(data[start:], lengths_crc), checksum)
    contents, ends = bytes(data[start + 4 :]), lengths.cumsum().tolist()
    if sum(lengths.tolist()) != len(contents):
        raise Corrupt("has string lengths that do not add up")
    return np.fromiter((contents[a:b] for a, b in zip([0, *ends], ends)), object, count)


def _read_lengths(data: Array, count: int) -> tuple[Array, int]:
    """Decode `count` varints at once. Also return where they end."""
    if count == 0:
        return np.empty(0, np.int64), 0
    ends = np.flatnonzero(data[: count * _MAX_LENGTH_BYTES] < 0x80)[:count] + 1
    sizes = np.diff(ends, prepend=0)
    if len(ends) < count or sizes.max() > _MAX_LENGTH_BYTES:
        raise Corrupt("has damaged string lengths")
    starts = ends - sizes
    shifts = 7 * (np.arange(ends[-1]) - starts.repeat(sizes))
    return np.add.reduceat((data[: ends[-1]] & 0x7F).astype(np.int64) << shifts, starts), int(ends[-1])


def _lengths_crc(lengths: Array) -> int:
    """Each length counts as four bytes, or as eight if it needs them."""
    words = lengths.astype("<u8").view("<u4").reshape(-1, 2)
    needed = np.column_stack([np.ones(len(words), bool), words[:, 1] != 0])
    return crc(words[needed].view(np.uint8))


def _verify(computed: int, stored: int) -> None:
    if masked(computed) != stored:
        raise Corrupt("fails its checksum")
