"""Entries with integer keys, in arrays, so that a batch makes no Python object for a key."""

from __future__ import annotations

import numpy as np

from oprack.pack import Array
from oprack_lookup._entries import Layout

# The high bits of a key's product with the one are its first slot, and with the other its step to the next.
_START, _STEP = 0x9E3779B97F4A7C15, 0xC6A4A7935BD1E995
_STARTS, _STEPS = np.array(_START, np.uint64), np.array(_STEP, np.uint64)
_WORD = 2**64 - 1
_FEW = 16  # So many keys are quicker one by one than in NumPy's passes.


class ArrayEntries:
    """Does what `DictEntries` does, with rows in the order of insertion and a hash index of their numbers.

    A slot holds 0, or the latest row of a key. A row that is not alive means that its key is absent, and row 0 never
    is. So new rows are indexed unseen, and a change takes effect in a few assignments with no call between them, where
    Python handles no signal. Dead rows are dropped when the arrays are full, or large and mostly dead.
    """

    def __init__(self, layout: Layout, room: int = 8) -> None:
        bits = room.bit_length()
        self._layout = layout
        self._keys = np.zeros(1 << bits, np.int64)
        self._values = np.empty((1 << bits, *layout.value_shape), layout.value_dtype.numpy)
        self._alive = np.zeros(1 << bits, bool)
        # A collision costs a small batch most, so a small table has slots to spare.
        slot_bits = max(bits + 2, min(bits + 6, 18))
        self._slots = np.zeros(1 << slot_bits, np.int32 if bits < 32 else np.int64)
        self._shift, self._mask = 64 - slot_bits, (1 << slot_bits) - 1
        # One item is quicker to read and to write through a memoryview.
        self._items = self._slots.data, self._keys.data, self._alive.data
        self._end, self._size = 1, 0  # The first free row, and the number of living ones.

    def __len__(self) -> int:
        return self._size

    def find(self, keys: Array, default: Array) -> Array:
        rows = self._probe(keys)[1]
        values, alive = self._values.take(rows, 0), self._alive.take(rows)
        if np.count_nonzero(alive) < len(keys):
            absent = (~alive).nonzero()[0]
            defaults = default.take(absent, 0) if default.ndim == values.ndim else default[np.newaxis]
            _as_items(values)[absent] = _as_items(defaults)
        return values

    def insert(self, keys: Array, values: Array) -> None:
        if len(keys) <= 2 * _FEW and self._end + len(keys) <= len(self._keys):
            return self._insert_few(keys.tolist(), values)
        places, rows = self._probe(keys)
        alive = self._alive.take(rows)
        if np.count_nonzero(alive) == len(keys):
            _as_items(self._values)[rows] = _as_items(values)  # The last value of a repeated key stays.
            return
        new = (~alive).nonzero()[0]
        if self._end + len(new) > len(self._keys):
            self._make_room(len(new))
            places, rows = self._probe(keys)
        start = self._end
        rows[new] = firsts = self._append(keys.take(new), places.take(new))
        added = firsts == np.arange(start, self._end)
        size = self._size + int(np.count_nonzero(added))
        _as_items(self._values)[rows] = _as_items(values)
        self._alive[start : self._end] = added
        self._size = size

    def remove(self, keys: Array) -> None:
        rows = self._probe(keys)[1]
        count = int(np.count_nonzero(alive := self._alive.take(rows)))
        if not count:
            return
        if count < len(rows):
            rows = rows[alive]
        if len(self._alive) < 256 * count:  # Counting the rest is then quicker than sorting out repeated keys.
            left = self._alive.copy()
            left[rows] = False
            self._alive[:], self._size = left, int(np.count_nonzero(left))
        else:
            rows.sort()
            size = self._size - 1 - int(np.count_nonzero(rows[1:] != rows[:-1]))
            self._alive[rows], self._size = False, size
        if self._values.dtype.hasobject:
            self._values[rows] = None
        if self._end > 8 * self._size + 2**16:
            self._make_room(0)

    def columns(self) -> tuple[Array, Array]:
        dtype = self._layout.key_dtype.numpy
        if self._size == self._end - 1:
            return self._keys[1 : self._end].astype(dtype), self._values[1 : self._end].copy()
        rows = self._alive[: self._end].nonzero()[0]
        return self._keys.take(rows).astype(dtype, copy=False), self._values.take(rows, 0)

    def _insert_few(self, keys: list[int], values: Array) -> None:
        slots, known, alive = self._items
        start, shift, rows = self._end, self._shift, []
        for key in keys:
            row = slots[place := (key * _START & _WORD) >> shift]
            if row and known[row] != key:  # Most keys need no second slot, and so no call.
                row = slots[place := self._place_of(key)]
            if row < start and not alive[row]:
                known[row := self._end] = key
                slots[place], self._end = row, row + 1
            rows.append(row)
        end = self._end
        self._values[slice(start, end) if end - start == len(keys) else np.array(rows, np.intp)] = values
        if end > start:
            self._alive[start:end] = True
            self._size += end - start

    def _append(self, keys: Array, places: Array) -> Array:
        """Give absent keys dead rows, and return those. A key that is repeated gets the first of its rows."""
        start = self._end
        self._end += len(keys)
        self._keys[start : self._end] = keys
        # Where several want one slot the last stays, so go backwards. The others probe again.
        keys, places, own = keys[::-1].copy(), places[::-1].copy(), np.arange(self._end - 1, start - 1, -1)
        self._slots[places] = own
        rows = self._slots.take(places).astype(np.intp)
        lost = (self._keys.take(rows) != keys).nonzero()[0]
        while len(lost) > _FEW:
            left = keys.take(lost)
            places = self._probe(left)[0]
            self._slots[places] = own.take(lost)
            owners: Array = self._slots.take(places)
            rows[lost] = owners
            lost = lost[self._keys.take(owners) != left]
        for at in lost.tolist()[::-1]:
            place = self._place_of(keys.item(at))
            self._slots[place] = rows[at] = self._slots.item(place) or own.item(at)
        return rows[::-1]

    def _make_room(self, count: int) -> None:
        keys, values = self.columns()
        other = ArrayEntries(self._layout, max(8, 2 * (len(keys) + count)))
        other._append(keys, other._hash(keys, _STARTS))
        other._values[1 : other._end], other._alive[1 : other._end], other._size = values, True, len(keys)
        vars(self).update(vars(other))

    def _probe(self, keys: Array) -> tuple[Array, Array]:
        """Return the slot that each key has or else would take, and the row in it."""
        if len(keys) <= _FEW:
            places = np.array([*map(self._place_of, keys.tolist())], np.intp)
            return places, self._slots.take(places).astype(np.intp)
        places = self._hash(keys, _STARTS)
        rows = self._slots.take(places).astype(np.intp)
        moving = np.logical_and(self._keys.take(rows) != keys, rows).nonzero()[0]
        while len(moving) > _FEW:
            left = keys.take(moving)
            places[moving] = tried = (places.take(moving) + (self._hash(left, _STEPS) | 1)) & self._mask
            rows[moving] = found = self._slots.take(tried)
            moving = moving[np.logical_and(self._keys.take(found) != left, found)]
        for at in moving.tolist():
            places[at] = place = self._place_of(keys.item(at))
            rows[at] = self._slots.item(place)
        return places, rows

    def _place_of(self, key: int) -> int:
        slots, known, _ = self._items
        place = (key * _START & _WORD) >> self._shift
        while (row := slots[place]) and known[row] != key:
            place = (place + ((key * _STEP & _WORD) >> self._shift | 1)) & self._mask
        return place

    def _hash(self, keys: Array, factor: Array) -> Array:
        hashes: Array = keys.astype(np.int64, copy=False).view(np.uint64) * factor
        hashes >>= self._shift
        return hashes.view(np.int64)


def _as_items(values: Array) -> Array:
    """View each vector of numbers as one item, which NumPy scatters several times faster."""
    if values.ndim == 1 or values.dtype.hasobject or not values.shape[1]:
        return values
    return np.ascontiguousarray(values).view(f"V{values.shape[1] * values.itemsize}")[:, 0]
