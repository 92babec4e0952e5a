"""Entries in a dict, which takes keys of any kind."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Hashable, Iterable
from itertools import chain, repeat
from typing import NamedTuple

import numpy as np

from oprack import DType
from oprack.pack import Array


class Layout(NamedTuple):
    """The type and the shape of one key and of one value."""

    key_dtype: DType
    key_shape: tuple[int, ...]
    value_dtype: DType
    value_shape: tuple[int, ...]


class DictEntries:
    """The arrays that it takes and gives have a row for each key. A change is one call, so no signal divides it."""

    def __init__(self, layout: Layout, entries: dict[Hashable, object] | None = None) -> None:
        self._layout = layout
        self._entries = entries or {}

    def __len__(self) -> int:
        return len(self._entries)

    def find(self, keys: Array, default: Array) -> Array:
        """`default` is one value, or has one for each key."""
        defaults: Iterable[object]
        if default.shape == self._layout.value_shape:
            defaults = repeat(default if default.ndim else default.item())
        else:
            defaults = _rows(default)
        return self._values(map(self._entries.get, _hashable(keys), defaults), len(keys))

    def insert(self, keys: Array, values: Array) -> None:
        self._entries.update(zip(_hashable(keys), _rows(values)))

    def remove(self, keys: Array) -> None:
        hashable = _hashable(keys)
        if not self._entries.keys().isdisjoint(hashable):  # Quicker than pop, and it stops at the first that is there.
            deque(map(self._entries.pop, hashable, repeat(None)), 0)  # Takes no step in Python for a key.

    def columns(self) -> tuple[Array, Array]:
        """Return the keys and the values, in the order of insertion."""
        entries, count, shape = self._entries, len(self), self._layout.key_shape
        flat = chain.from_iterable(entries) if shape else entries  # type: ignore[arg-type]
        keys = np.fromiter(flat, self._layout.key_dtype.numpy, count * math.prod(shape))
        return keys.reshape(count, *shape), self._values(entries.values(), count)

    def _values(self, rows: Iterable[object], count: int) -> Array:
        dtype, shape = self._layout.value_dtype.numpy, self._layout.value_shape
        return np.array(list(rows), dtype).reshape(count, *shape) if shape else np.fromiter(rows, dtype, count)


def _hashable(keys: Array) -> list[Hashable]:
    return [*map(tuple, keys.tolist())] if keys.ndim > 1 else keys.tolist()


def _rows(values: Array) -> list[object]:
    """Vectors are copied one by one, so that none keeps a whole batch alive."""
    return [*map(np.ndarray.copy, values)] if values.ndim > 1 else values.tolist()
