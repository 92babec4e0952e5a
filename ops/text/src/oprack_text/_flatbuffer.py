"""Reads the models that the fast tokenizers carry: one FlatBuffers table, with a double-array trie among its fields."""

import struct

import numpy as np

from oprack import errors
from oprack.pack import Array


def damaged(name: str) -> errors.OpError:
    return errors.InvalidArgumentError(f"{name} is damaged, or is not a model for this op")


class Table:
    """A buffer's root table. Fields go by their position in the schema, and every read is checked."""

    def __init__(self, name: str, model: Array) -> None:
        self._name, self._data = name, model.reshape(-1).data
        self._table = self._read("<I", 0)
        self._vtable = self._table - self._read("<i", self._table)

    def number(self, field: int, layout: str = "<i") -> int:
        return self._read(layout, at) if (at := self._place(field)) else 0

    def vector(self, field: int, item_size: int = 1) -> memoryview:
        start, size = self._span(self._place(field), item_size)
        return self._data[start : start + size]

    def strings_at(self, field: int, indices: Array) -> list[bytes]:
        """Return some elements of a vector of strings."""
        start, size = self._span(self._place(field), 4)
        if (indices >= size // 4).any():
            raise damaged(self._name)
        places = start + 4 * indices.astype(np.int64)
        starts = places + self._sizes_at(places) + 4
        if ((ends := starts + self._sizes_at(starts - 4)) > len(self._data)).any():
            raise damaged(self._name)
        return [self._data[start:end].tobytes() for start, end in zip(starts.tolist(), ends.tolist())]

    def _sizes_at(self, places: Array) -> Array:
        if (places > len(self._data) - 4).any():
            raise damaged(self._name)
        return np.frombuffer(self._data, np.uint8)[places[:, None] + np.arange(4)].view("<u4").ravel()

    def _read(self, layout: str, at: int) -> int:
        if not 0 <= at <= len(self._data) - struct.calcsize(layout):
            raise damaged(self._name)
        return int(struct.unpack_from(layout, self._data, at)[0])

    def _place(self, field: int) -> int:
        slot = 4 + 2 * field
        offset = self._read("<H", self._vtable + slot) if slot < self._read("<H", self._vtable) else 0
        return offset and self._table + offset

    def _span(self, place: int, item_size: int) -> tuple[int, int]:
        if not place:
            return 0, 0
        start = place + self._read("<I", place) + 4
        if start + (size := self._read("<I", start - 4) * item_size) > len(self._data):
            raise damaged(self._name)
        return start, size


class Trie:
    """A trie over bytes in the layout of darts-clone, where a node's child is at node ^ offset ^ byte."""

    def __init__(self, units: memoryview) -> None:
        self._units = units.cast("I") if units else units

    def longest(self, node: int, text: bytes, start: int = 0) -> tuple[int, int]:
        """Return the end and the value of the longest key below a node with which text[start:] begins, or 0 and 0."""
        units, size, found = self._units, len(self._units), (0, 0)
        if not 0 <= node < size:
            return found
        unit = units[node]
        node ^= unit >> 10 << (unit >> 6 & 8)
        for at in range(start, len(text)):
            node ^= text[at]
            if node >= size or (unit := units[node]) & 0x800000FF != text[at] or not text[at]:
                break
            node ^= unit >> 10 << (unit >> 6 & 8)
            if unit & 0x100 and node < size:
                found = at + 1, units[node] & 0x7FFFFFFF
        return found
