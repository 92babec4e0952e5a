"""Memory for large outputs. It is reused, because fresh pages cost more than most kernels do."""

from __future__ import annotations

import weakref
from collections import deque
from typing import Any, NamedTuple

import numpy as np

from oprack._native.host import ffi
from oprack._values.convert import aligned_bytes
from oprack._values.tensor import Array

SMALLEST_POOLED = 1 << 15
_MAX_POOLED_BYTES = 256 << 20  # Idle or in use. A block that the pool forgets is freed with its array.


class _Block(NamedTuple):
    buffer: Any
    pointer: Any
    capacity: int


# There is no lock, which a fork could leave held: each step is one atomic operation on a container.
_idle: dict[int, list[_Block]] = {}  # By capacity, with the most recently used capacity last.
_leases: dict[int, tuple[Any, _Block]] = {}  # By the id of a weak reference to the array, oldest first.
_ended: deque[Any] = deque()
_end_lease = _ended.append  # A callback written in Python would swallow any Ctrl-C that arrived during it.
_pooled_bytes = 0


def capacity_for(nbytes: int) -> int:
    """Round up by at most an eighth, so that similar sizes share blocks."""
    step = 1 << max(nbytes.bit_length() - 4, 0)
    return -(-nbytes // step) * step


def lease(shape: tuple[int, ...], storage: np.dtype[Any], capacity: int) -> tuple[Array, Any]:
    """Return an uninitialised array and its address. The block is reused once the array and its views are gone."""
    _collect()
    try:
        block = _idle[capacity].pop()
    except (KeyError, IndexError):
        block = _allocate(capacity)
    # NumPy keeps `array` as the base of every view, since the buffer beneath it is not an array.
    array: Array = np.ndarray(shape, storage, block.buffer)
    if capacity <= _MAX_POOLED_BYTES:
        reference = weakref.ref(array, _end_lease)
        _leases[id(reference)] = reference, block
    return array, block.pointer


def owns_memory(array: Array) -> bool:
    """Say whether an array can be written, and its memory be reached only through it or its views."""
    if array.base is None:
        return array.flags.owndata and array.flags.writeable
    return any(id(reference) in _leases for reference in weakref.getweakrefs(array)) and array.flags.writeable


def _collect() -> None:
    while _ended:
        try:
            _, block = _leases.pop(id(_ended.popleft()))
        except (IndexError, KeyError):  # Another thread was first, or the pool has forgotten the block.
            continue
        blocks = _idle[block.capacity] = _idle.pop(block.capacity, [])
        blocks.append(block)


def _allocate(capacity: int) -> _Block:
    global _pooled_bytes
    if capacity <= _MAX_POOLED_BYTES:
        if _pooled_bytes + capacity > _MAX_POOLED_BYTES:
            _pooled_bytes = _shrink_to(max(_MAX_POOLED_BYTES * 7 // 8 - capacity, 0))
        _pooled_bytes += capacity
    pointer = ffi.from_buffer(aligned_bytes(capacity))
    return _Block(ffi.buffer(pointer), pointer, capacity)


def _shrink_to(limit: int) -> int:
    """Forget the blocks that have been idle longest, and then the oldest leases. Returns the bytes that remain."""
    idle, leases = _idle.copy(), _leases.copy()
    held = [(_idle, capacity, capacity * len(blocks)) for capacity, blocks in idle.items()]
    held += [(_leases, key, block.capacity) for key, (_, block) in leases.items()]  # type: ignore[misc]
    total = sum(nbytes for _, _, nbytes in held)
    for table, key, nbytes in held:
        if total <= limit:
            break
        table.pop(key, None)
        total -= nbytes
    return total
