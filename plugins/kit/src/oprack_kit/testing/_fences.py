"""Memory between unreadable pages, where a stray access crashes at once or leaves a mark."""

from __future__ import annotations

import ctypes
import mmap
from functools import cache
from typing import Any

import numpy as np

from oprack.pack import Array

_PAGE = mmap.PAGESIZE
_NO_ACCESS, _READ, _READ_WRITE = 0, 1, 3


class Fenced:
    """`size` bytes that begin at an unreadable page, or else end as near to one as `alignment` lets them."""

    def __init__(self, size: int, alignment: int = 1, at_start: bool = False, fill: int = 0) -> None:
        room = -(-max(size, 1) // _PAGE) * _PAGE
        pages = np.frombuffer(mmap.mmap(-1, room + 2 * _PAGE), np.uint8)
        _protect(pages[:_PAGE], _NO_ACCESS)
        _protect(pages[-_PAGE:], _NO_ACCESS)
        self._room, self._fill = pages[_PAGE:-_PAGE], fill
        if fill:
            self._room[:] = fill
        self._start = 0 if at_start else (room - size) // alignment * alignment
        self.bytes: Array = np.ndarray(size, np.uint8, pages, _PAGE + self._start)

    def was_overrun(self) -> bool:
        margins = self._room[: self._start], self._room[self._start + self.bytes.size :]
        return any((margin != self._fill).any() for margin in margins)

    def set_writable(self, is_writable: bool) -> None:
        _protect(self._room, _READ_WRITE if is_writable else _READ)


def fenced_copy(array: Array, at_start: bool = False) -> Array:
    copy: Array = np.ndarray(array.shape, array.dtype, Fenced(array.nbytes, at_start=at_start).bytes)
    copy[...] = array
    return copy


def _protect(pages: Array, access: int) -> None:
    libc().mprotect(ctypes.c_void_p(pages.ctypes.data), ctypes.c_size_t(pages.size), access)


@cache
def libc() -> Any:
    return ctypes.CDLL(None)
