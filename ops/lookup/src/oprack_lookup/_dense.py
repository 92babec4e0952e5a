"""TensorFlow's open-addressing table. Here its entries are laid out in buckets only when it is exported."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from oprack import DType, Tensor, errors, raw_ops
from oprack.pack import Array, require, require_allocatable
from oprack.pack.runtime import adopt, array_of
from oprack_lookup._buckets import bucket_numbers
from oprack_lookup._table import Index, Table, unique_name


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
        self.key_shape = marks[0].shape
        super().__init__(*dtypes, value_shape, mutable=True)
        self._marks = marks[0].copy(), marks[1].copy()
        require(not _is_mark(*marks).any(), "empty_key and deleted_key must differ")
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
            used = ~(_is_mark(keys, self._marks[0]) | _is_mark(keys, self._marks[1]))
            keys, values = (keys.reshape(buckets, *self.key_shape), values.reshape(buckets, *self.value_shape))
            keys, values = keys[used], values[used]
        with self._lock:
            wanted = len(keys) if clear else self.size + count
            super().insert(keys, values, clear)
            num_buckets = max(4, 1 << (buckets - 1).bit_length()) if clear else self._num_buckets
            while wanted > num_buckets * self._max_load_factor:
                num_buckets *= 2
            self._num_buckets, self._derived = num_buckets, {}

    def indexed(self, build: Callable[[Tensor, Tensor], Index], keys: Tensor) -> Index | None:
        """A lookup must refuse the reserved keys, which only among numbers are quick to find."""
        if self.key_shape or keys.dtype is not self.key_dtype or not keys.dtype.is_integer:
            return None
        index = super().indexed(build, keys)
        return None if index is None or any(_has_mark(array_of(keys), mark) for mark in self._marks) else index

    def export(self) -> tuple[Array, Array]:
        """Return every bucket. They are kept until the table changes."""
        with self._lock:
            derived = self._derived
            if DenseTable._buckets not in derived:
                derived[DenseTable._buckets] = self._buckets()
            buckets: tuple[Array, Array] = derived[DenseTable._buckets]
            return buckets

    def _buckets(self) -> tuple[Array, Array]:
        """TensorFlow imports them as they lie, so each key is where its probing looks."""
        keys, values = self._columns()
        count = max(self._num_buckets, 1 << len(keys).bit_length())
        key_size, value_size = math.prod(self.key_shape), math.prod(self.value_shape)
        require_allocatable((count, key_size + value_size), self.key_dtype)
        key_buckets = np.full((count, key_size), self._marks[0])
        value_buckets = np.zeros((count, value_size), values.dtype)
        if values.dtype.hasobject:
            value_buckets.fill(b"")
        places = bucket_numbers(keys := keys.reshape(-1, key_size), count)
        key_buckets[places], value_buckets[places] = keys, values.reshape(len(keys), value_size)
        return key_buckets, value_buckets

    def _batch_shape(self, keys: Array) -> tuple[int, ...]:
        batch_rank = keys.ndim - len(self.key_shape)
        fits = batch_rank >= 0 and keys.shape[batch_rank:] == self.key_shape
        require(fits, f"the shape of keys must end in {list(self.key_shape)}, not be {list(keys.shape)}")
        return keys.shape[:batch_rank]

    def _keys(self, keys: Array) -> Array:
        self._batch_shape(keys)
        for name, mark in zip(("empty_key", "deleted_key"), self._marks):
            if _has_mark(keys, mark):
                shown = tuple(mark.tolist()) if mark.ndim else mark.item()
                raise errors.InvalidArgumentError(f"{shown!r} is the {name} of {self}, so it cannot be a key")
        return keys.reshape(-1, *self.key_shape)


def _has_mark(keys: Array, mark: Array) -> bool:
    if keys.size == 1:
        return bool(keys.item() == mark.item())
    return bool(np.count_nonzero(_is_mark(keys, mark)))


def _is_mark(keys: Array, mark: Array) -> Array:
    equal: Array = keys.reshape(-1, *mark.shape) == mark
    return np.asarray(equal.all(1)) if mark.ndim else equal
