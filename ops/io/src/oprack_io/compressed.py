"""Reads a file from front to back, inflating it if it is compressed."""

from __future__ import annotations

import copy
import zlib

from oprack import errors
from oprack.pack import provide

from .files.schemes import AnyPath, as_path, filesystem
from .files.status import Reporting

WINDOW_BITS = {"ZLIB": zlib.MAX_WBITS, "GZIP": 16 + zlib.MAX_WBITS}
CHUNK = 1 << 18


@provide("format", "compressed")
class ByteStream:
    """The contents of a file on any filesystem. `compression` is "", "GZIP" or "ZLIB"."""

    def __init__(self, path: AnyPath, compression: str = "") -> None:
        self.path, self.compression = as_path(path), compression
        if compression and compression not in WINDOW_BITS:
            raise errors.InvalidArgumentError(f"compression_type must be '', 'GZIP' or 'ZLIB', not {compression!r}")
        with Reporting(self.path):
            self._file = filesystem(self.path).open_read(self.path)
        self._offset = 0  # In the file.
        self._inflater: zlib._Decompress | None = None  # None between the members of a compressed file.
        self._deflated = b""  # Read from the file, and not inflated yet.
        self._inflated = 0

    def read(self, size: int = CHUNK) -> bytes:
        """Return the next bytes, at most `size`. There are none only at the end."""
        if not self.compression:
            return self._read_file(size)
        while True:
            self._deflated = self._deflated or self._read_file(CHUNK)
            is_exhausted = not self._deflated
            if is_exhausted and self._inflater is None:
                return b""
            inflater = self._inflater = self._inflater or zlib.decompressobj(WINDOW_BITS[self.compression])
            data = self._inflate(inflater, size)
            self._deflated = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
            if inflater.eof:
                self._inflater = None
            if data:
                self._inflated += len(data)
                return data
            if is_exhausted and not inflater.eof:
                raise self._loss("is cut short")

    def has(self, size: int) -> bool:
        """Say whether this many bytes are left, without keeping them or moving on."""
        scout = copy.copy(self)
        if not self.compression:
            scout._offset += size - 1
            return scout._offset < 2**62 and bool(scout.read(1))
        scout._inflater = self._inflater and self._inflater.copy()
        while size > 0 and (data := scout.read()):
            size -= len(data)
        return size <= 0

    def close(self) -> None:
        self._file.close()

    def _read_file(self, size: int) -> bytes:
        with Reporting(self.path):
            data = self._file.read(self._offset, size)
        self._offset += len(data)
        return data

    def _inflate(self, inflater: zlib._Decompress, size: int) -> bytes:
        try:
            return inflater.decompress(self._deflated, size)
        except zlib.error as error:
            raise self._loss(f"is damaged, or is not {self.compression} ({error})") from None

    def _loss(self, problem: str) -> errors.DataLossError:
        return errors.DataLossError(
            f"{self.path}: the compressed stream {problem}, after offset {self._inflated} of its contents"
        )
