"""`GFile`: one file object for every filesystem."""

from __future__ import annotations

import codecs
import io
import sys
import weakref
from typing import Any, Self

from oprack import errors
from oprack.pack import export
from oprack.pack.process import defer_signals

from .protocol import Reader, Writer
from .schemes import AnyPath, as_path, filesystem
from .status import Reporting

_BUFFER_SIZE = 1 << 16


class ShortReadError(errors.OutOfRangeError):
    """The file ended first. `data` holds the bytes that were there."""

    data = b""


class WrongModeError(errors.PermissionDeniedError, io.UnsupportedOperation):
    """Also Python's own error, which libraries such as zipfile catch to learn what a file can do."""


class _Cursor(io.RawIOBase):
    """A position in a `Reader`, for `io.BufferedReader` to find lines in."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self._position = 0

    def readinto(self, buffer: Any) -> int:
        data = self.reader.read(self._position, len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (self._position if whence == io.SEEK_CUR else 0)
        return self._position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def close(self) -> None:
        super().close()
        self.reader.close()


@export("io.gfile.GFile")
class GFile:
    """A file on any filesystem, opened on first use. Modes are `r`, `w` and `a`, with `+` and `b`.

    Sizes and positions count bytes in text mode too. Reading and writing keep separate positions.
    """

    def __init__(self, name: AnyPath, mode: str = "r", encoding: str = "utf-8") -> None:
        access = mode.replace("b" if "b" in mode else "t", "", 1)
        if access not in ("r", "w", "a", "r+", "w+", "a+"):
            raise errors.InvalidArgumentError(f"{name!r}: mode is {mode!r}, not r, w or a with an optional + and b")
        self.name, self.mode, self.closed = name, mode, False
        self._path = as_path(name)
        self._access, self._binary, self._encoding = access, "b" in mode, encoding
        self._encoder = codecs.getincrementalencoder(encoding)()
        self._reporting = Reporting(self._path)
        self._append = access[0] == "a"
        self._must_create = access[0] != "r"
        self._end = 0
        self._input: io.BufferedReader[_Cursor] | None = None
        self._output: Writer | None = None

    def read(self, n: int | None = -1) -> Any:
        """Return the next `n` bytes, or all that are left. In text mode, a split character is read to its end."""
        data = self._read(sys.maxsize if n is None or n < 0 else n)
        if self._binary:
            return data
        decoder = codecs.getincrementaldecoder(self._encoding)()
        text = decoder.decode(data)
        while decoder.getstate()[0]:
            data = self._read(1)
            text += decoder.decode(data, final=not data)
        return text

    def pread(self, offset: int, n: int) -> bytes:
        """Return `n` bytes at `offset` without moving. If there are fewer: `OutOfRangeError`, with them as `data`."""
        if offset < 0 or n < 0:
            raise errors.InvalidArgumentError(f"{self._path}: cannot read {n} bytes at offset {offset}")
        with self._reporting:
            data = self._reading().raw.reader.read(offset, n)
        if len(data) < n:
            error = ShortReadError(f"{self._path}: only {len(data)} of {n} bytes exist at offset {offset}")
            error.data = data
            raise error
        return data

    def readline(self) -> Any:
        """Return the next line with its newline. In text mode, CRLF reads as LF."""
        with self._reporting:
            line = self._reading().readline()
        return line if self._binary else line.decode(self._encoding).replace("\r\n", "\n")

    def readlines(self) -> list[Any]:
        return list(self)

    def write(self, file_content: str | bytes | bytearray | memoryview) -> int:
        """Add text or bytes, in either mode."""
        if isinstance(file_content, str):
            data = self._encoder.encode(file_content)
        else:
            data = file_content if isinstance(file_content, bytes) else memoryview(file_content).tobytes()
        with self._reporting:
            self._writing().write(data)
        self._end += len(data)
        return len(file_content if isinstance(file_content, str) else data)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        """Move the reading position."""
        if whence not in (io.SEEK_SET, io.SEEK_CUR, io.SEEK_END):
            raise errors.InvalidArgumentError(f"{self._path}: whence is {whence}, not 0, 1 or 2")
        with self._reporting:
            stream = self._reading()
            offset += stream.tell() if whence == io.SEEK_CUR else self.size() if whence == io.SEEK_END else 0
            if offset < 0:
                raise errors.InvalidArgumentError(f"{self._path}: cannot seek to {offset}, before the start")
            # The stated size may be cached, so only a read can prove that the file has ended.
            if offset > self.size() and not stream.raw.reader.read(offset - 1, 1):
                stream.seek(self.size())
                raise errors.OutOfRangeError(f"{self._path}: cannot seek to {offset}, past the end")
            return stream.seek(offset)

    def tell(self) -> int:
        with self._reporting:
            if self._input or self._access == "r" or (self.readable() and not self._output):
                return self._reading().tell()
            self._writing()
            return self._end

    def size(self) -> int:
        self.flush()
        with self._reporting:
            return filesystem(self._path).stat(self._path)[0]

    def flush(self) -> None:
        if self._output:
            with self._reporting:
                self._output.flush()

    def close(self) -> None:
        with self._reporting:
            if self._must_create:
                self._writing()
            reader, writer = self._input, self._output
            self._input, self._output, self.closed = None, None, True
            if reader:
                reader.close()
            if writer:
                self._finalizer.detach()
                writer.close()

    def readable(self) -> bool:
        return self._access not in ("w", "a")

    def writable(self) -> bool:
        return self._access != "r"

    def seekable(self) -> bool:
        return self.readable()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if line := self.readline():
            return line
        raise StopIteration

    next = __next__

    def _read(self, n: int) -> bytes:
        with self._reporting:
            stream = self._reading()
            if n <= _BUFFER_SIZE:
                return stream.read(n)
            data = stream.raw.reader.read(stream.tell(), n)
            stream.seek(len(data), io.SEEK_CUR)
            return data

    def _reading(self) -> io.BufferedReader[_Cursor]:
        if not self.readable():
            raise WrongModeError(f"{self._path}: not open for reading (mode {self.mode!r})")
        if self._output or self._must_create:
            self._writing().flush()
        if not self._input:
            cursor = _Cursor(filesystem(self._path).open_read(self._path))
            self._input = defer_signals(io.BufferedReader, cursor, _BUFFER_SIZE)  # It ignores errors in `tell`.
            self.closed = False
        return self._input

    def _writing(self) -> Writer:
        if not self.writable():
            raise WrongModeError(f"{self._path}: not open for writing (mode {self.mode!r})")
        if not self._output:
            self._must_create = False
            self._end = self._existing_size() if self._append else 0
            output = filesystem(self._path).open_write(self._path, self._append)
            # Not `__del__`, which at exit runs too late for a filesystem that needs its threads.
            self._finalizer = weakref.finalize(self, output.close)
            self._output = output
            self._append, self.closed = True, False  # A write after `close` must not wipe the file.
        return self._output

    def _existing_size(self) -> int:
        try:
            return self.size()
        except errors.NotFoundError:
            return 0
