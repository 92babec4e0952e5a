"""TensorFlow's open-addressing table. Here it is a dict too, and is laid out in buckets only when it is exported."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from oprack import DType, Tensor, raw_ops
from oprack.pack import Array, require, require_allocatable
from oprack.pack.runtime import adopt, array_of
from oprack_lookup._table import Index, Table, unique_name

_MASK = 2**64 - 1


class DenseTable(Table):
    """Its keys may be vectors, and two of them are reserved as marks for empty buckets and emptied ones."""

    def __init__(
        self,
        dtypes: tuple[DType, DType],
        value_shape: tuple[int, ...],
        marks: tuple[Array, Array],
        num_buckets: int,
        max_load_factor: float,
    ) -> None:
        super().__init__(*dtypes, value_shape, mutable=True)
        self.key_shape = marks[0].shape
        self._marks = marks[0].copy(), marks[1].copy()
        self._reserved = [self._hashable(mark)[0] for mark in marks]
        require(self._reserved[0] != self._reserved[1], "empty_key and deleted_key must differ")
        self._num_buckets, self._max_load_factor = num_buckets, max_load_factor

    def create(self) -> Tensor:
        return raw_ops.MutableDenseHashTableV2(
            empty_key=adopt(self._marks[0]),
            deleted_key=adopt(self._marks[1]),
            value_dtype=self.value_dtype,
            value_shape=self.value_shape,
            max_load_factor=self._max_load_factor,
            shared_name=unique_name(),
        )

    def insert(self, keys: Array, values: Array, clear: bool = False) -> None:
        count = math.prod(self._batch_shape(keys)) if not clear else 0
        if clear:  # These are buckets.
            size = math.prod(self.key_shape)
            buckets = keys.size // size
            require(
                keys.size == buckets * size and values.size == buckets * math.prod(self.value_shape),
                f"keys of shape {list(keys.shape)} and values of shape {list(values.shape)} are not buckets of {self}",
            )
            used = np.array([key not in self._reserved for key in self._hashable(keys)], bool)
            keys, values = (keys.reshape(buckets, *self.key_shape), values.reshape(buckets, *self.value_shape))
            keys, values = keys[used], values[used]
        wanted = len(keys) if clear else self.size + count
        super().insert(keys, values, clear)
        if clear:
            self._num_buckets = max(4, 1 << (buckets - 1).bit_length())
        while wanted > self._num_buckets * self._max_load_factor:
            self._num_buckets *= 2

    def indexed(self, build: Callable[[Tensor, Tensor], Index], keys: Tensor) -> Index | None:
        """A lookup must refuse the reserved keys, which only among numbers are quick to find."""
        if self.key_shape or keys.dtype is not self.key_dtype or not keys.dtype.is_integer:
            return None
        return None if any((array_of(keys) == mark).any() for mark in self._marks) else super().indexed(build, keys)

    def export(self) -> tuple[Array, Array]:
        """Return every bucket. TensorFlow imports them as they lie, so each key is where its probing looks."""
        entries = self._snapshot()
        count = max(self._num_buckets, 1 << len(entries).bit_length())
        require_allocatable((count, math.prod(self.key_shape) + math.prod(self.value_shape)), self.key_dtype)
        keys = np.tile(self._marks[0].reshape(1, -1), (count, 1))
        blank = b"" if self.value_dtype.numpy.hasobject else 0
        values = np.full((count, math.prod(self.value_shape)), blank, self.value_dtype.numpy)
        taken: dict[int, None] = {}  # In the order of the entries.
        for key in entries:
            at, probes = _hash(key) % count, 0
            while at in taken:
                probes += 1
                at = (at + probes) % count
            taken[at] = None
        places = np.fromiter(taken, np.int64)
        keys[places] = np.array(list(entries), keys.dtype).reshape(len(entries), keys.shape[1])
        values[places] = self._array(entries.values(), len(entries)).reshape(len(entries), values.shape[1])
        return keys, values

    def _batch_shape(self, keys: Array) -> tuple[int, ...]:
        batch_rank = keys.ndim - len(self.key_shape)
        fits = batch_rank >= 0 and keys.shape[batch_rank:] == self.key_shape
        require(fits, f"the shape of keys must end in {list(self.key_shape)}, not be {list(keys.shape)}")
        return keys.shape[:batch_rank]

    def _keys(self, keys: Array) -> list[Any]:
        self._batch_shape(keys)
        found = self._hashable(keys)
        for name, mark in zip(("empty_key", "deleted_key"), self._reserved):
            require(mark not in found, f"{mark!r} is the {name} of {self}, so it cannot be a key")
        return found

    def _hashable(self, keys: Array) -> list[Any]:
        return [*map(tuple, keys.reshape(-1, *self.key_shape).tolist())] if self.key_shape else keys.ravel().tolist()


def _hash(key: Any) -> int:
    if isinstance(key, tuple):
        hashes = [*map(_hash, key)]
        return hashes[0] if len(key) == 1 else reduce(_combined, hashes, 0)
    return _murmur(key) if isinstance(key, bytes) else int(key) & _MASK


def _combined(a: int, b: int) -> int:
    return a ^ ((b + 0x9E3779B97F4A7800 + (a << 10) + (a >> 4)) & _MASK)


def _murmur(data: bytes) -> int:
    """MurmurHash64A, with the seed that the format has."""
    factor, whole = 0xC6A4A7935BD1E995, len(data) // 8
    state = 0xDECAFCAFFE ^ (len(data) * factor & _MASK)
    for word in struct.unpack_from(f"<{whole}Q", data):
        word = word * factor & _MASK
        state = (state ^ ((word ^ word >> 47) * factor & _MASK)) * factor & _MASK
    if tail := data[8 * whole :]:
        state = (state ^ int.from_bytes(tail, "little")) * factor & _MASK
    state = (state ^ state >> 47) * factor & _MASK
    return state ^ state >> 47
