"""Gives back the pages of memory-mapped weights, once a kernel has had its chance to pack them."""

from __future__ import annotations

import mmap
from contextlib import suppress
from typing import Any

import numpy as np

from oprack.pack import Array


def release_pages(array: Array) -> None:
    """Drop an array from the process's memory if it lies in a read-only file. What is read again comes back."""
    owner: Any = array
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
    if not isinstance(owner, mmap.mmap) or not hasattr(mmap, "MADV_DONTNEED"):
        return
    whole = np.frombuffer(owner, np.uint8)
    if array.nbytes and not whole.flags.writeable:  # Writes to a private mapping would be lost.
        start = array.__array_interface__["data"][0] - whole.__array_interface__["data"][0]
        with suppress(OSError):  # Locked pages stay.
            owner.madvise(mmap.MADV_DONTNEED, start - start % mmap.PAGESIZE, array.nbytes + start % mmap.PAGESIZE)
