"""The local filesystem, for plain paths and `file://` URLs."""

from __future__ import annotations

import errno
import io
import mmap
import os
import stat

import numpy as np

from oprack import errors

from .status import if_supported

_MAX_READ = (1 << 31) - 4096  # Of one system call.


class PosixReader:
    def __init__(self, path: str) -> None:
        # Without O_NONBLOCK, opening a named pipe waits for a writer.
        self._file = io.FileIO(path, opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK))
        if not stat.S_ISREG(os.fstat(self._file.fileno()).st_mode):
            self.close()
            raise errors.FailedPreconditionError(f"{path}: is a device or a pipe, not a file")

    def read(self, offset: int, size: int) -> bytes:
        # pread allocates what it is asked for, and files under /proc state no length.
        step = min(max(self._size() - offset, 1 << 16), _MAX_READ)
        parts = []
        while size and (part := os.pread(self._file.fileno(), min(size, step), offset)):
            parts.append(part)
            offset += len(part)
            size -= len(part)
        return b"".join(parts)

    def read_buffer(self, offset: int, size: int) -> memoryview:
        """Like `read`, but straight into one NumPy buffer however large, which gets huge pages."""
        buffer, done = np.empty(max(min(size, self._size() - offset), 0), np.uint8).data, 0
        while done < len(buffer):
            count = os.preadv(self._file.fileno(), [buffer[done : done + _MAX_READ]], offset + done)
            if not count:
                break
            done += count
        return buffer[:done]

    def map(self) -> memoryview | None:
        """Map the whole file, read-only. Empty files and some mounts cannot be."""
        with if_supported(ValueError):
            return memoryview(mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ))
        return None

    def close(self) -> None:
        self._file.close()

    def _size(self) -> int:
        return os.fstat(self._file.fileno()).st_size


class PosixFileSystem:
    def open_read(self, path: str) -> PosixReader:
        return PosixReader(without_scheme(path))

    def open_write(self, path: str, append: bool) -> io.BufferedWriter:
        return io.BufferedWriter(io.FileIO(without_scheme(path), "a" if append else "w"))

    def stat(self, path: str) -> tuple[int, int, bool]:
        found = os.stat(without_scheme(path))
        return found.st_size, found.st_mtime_ns, stat.S_ISDIR(found.st_mode)

    def listdir(self, path: str) -> list[str]:
        return os.listdir(without_scheme(path))

    def mkdir(self, path: str) -> None:
        os.mkdir(without_scheme(path))

    def remove(self, path: str) -> None:
        path = without_scheme(path)
        if stat.S_ISDIR(os.lstat(path).st_mode):  # macOS would report a lack of permission.
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
        os.remove(path)

    def rmdir(self, path: str) -> None:
        os.rmdir(without_scheme(path))

    def rename(self, source: str, target: str) -> None:
        os.replace(without_scheme(source), without_scheme(target))


def without_scheme(path: str) -> str:
    return path.removeprefix("file://")
