"""Open files on a remote filesystem."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .filesystem import FsspecFileSystem
    from .stat_cache import Stat

READ_AHEAD = 1 << 22


class BufferedReader:
    """Serves random reads from the last block fetched. The end of the file is never remembered."""

    def __init__(self, filesystem: FsspecFileSystem, path: str, stat: Stat) -> None:
        self._filesystem, self._path, self._stat = filesystem, path, stat
        self._block = 0, b""  # Start and content, replaced together so that threads may share the reader.

    def read(self, offset: int, size: int) -> bytes:
        if offset + size > self._stat.length and (now := self._filesystem.fresh_stat(self._path)) != self._stat:
            self._stat, self._block = now, (0, b"")
        length = self._stat.length
        end = min(offset + size, length)
        if end <= offset:
            return b""
        start, data = self._block
        if start <= offset and end <= start + len(data):
            return data[offset - start : end - start]
        if end - offset > READ_AHEAD:
            return self._filesystem.fetch(self._path, offset, end)
        # Only a reader that goes through the file in order is likely to want what follows.
        is_next = start <= offset <= start + len(data)
        ahead = READ_AHEAD if offset == 0 else min(2 * len(data), READ_AHEAD) if is_next else 0
        data = self._filesystem.fetch(self._path, offset, min(max(end, offset + ahead), length))
        self._block = offset, data
        return data[:size]

    def close(self) -> None:
        self._block = 0, b""


class StagedWriter:
    """Collects what is written in a local file, and sends that file at each flush.

    `send` takes the local path. `extend`, if given, adds a local file to the remote one, so that nothing is sent twice.
    """

    def __init__(self, send: Callable[[str], None], extend: Callable[[str], None] | None = None) -> None:
        self._send, self._extend = send, extend
        descriptor, self.local_path = tempfile.mkstemp(prefix="oprack-upload-")
        os.close(descriptor)
        self._file = open(self.local_path, "ab")  # noqa: SIM115
        self._pending = True
        self._closed = False

    def write(self, data: bytes | memoryview) -> None:
        if self._file.write(data):
            self._pending = True

    def flush(self) -> None:
        if not self._pending:
            return
        self._file.flush()
        self._send(self.local_path)
        self._pending = False
        if self._extend:
            self._file.truncate(0)
            self._send = self._extend

    def close(self) -> None:
        try:
            self.flush()
        finally:
            self.discard()

    def discard(self) -> None:
        self._pending = False
        if not self._closed:
            self._closed = True
            os.remove(self.local_path)
            self._file.close()
