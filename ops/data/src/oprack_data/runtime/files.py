"""The formats that the io pack provides, and the cursor that walks a list of files."""

from __future__ import annotations

import os
import weakref
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from typing import Protocol, TypeAlias

import oprack
from oprack import errors
from oprack.pack import provided
from oprack.pack.process import is_from_signal
from oprack_data.runtime.packing import Item
from oprack_data.runtime.pipeline import Cursor, Failure, check_cancelled

# What a reader makes of one file. A `Failure` is a bad record, after which it reads on; raising ends the file.
Blocks: TypeAlias = Generator[list[Item] | Failure, None, None]


class ByteStream(Protocol):
    def read(self, size: int = ...) -> bytes:
        """Return the next bytes, at most `size`. There are none only at the end."""

    def close(self) -> None: ...


def open_stream(path: str, compression: str) -> ByteStream:
    stream: ByteStream = provided("format", "compressed")(path, compression)
    return stream


def read_records(path: str, compression: str = "", offset: int = 0) -> Blocks:
    blocks: Blocks = provided("format", "tfrecord")(path, compression, offset)
    return blocks


class PartialFile:
    """A TFRecord file that appears only when it is committed. Closing it before that leaves nothing behind."""

    def __init__(self, path: str, compression: str) -> None:
        self._path, self._partial, self._pid = path, f"{path}.{os.urandom(8).hex()}.partial", os.getpid()
        self._writer = oprack.io.TFRecordWriter(self._partial, compression)
        self._discard = weakref.finalize(self, _discard, self._writer.close, self._partial, self._pid)

    @property
    def is_mine(self) -> bool:
        """False in a forked child, which must leave its parent's file alone."""
        return self._pid == os.getpid()

    def write(self, record: bytes) -> None:
        self._writer.write(record)

    def commit(self) -> None:
        self._writer.close()
        oprack.io.gfile.rename(self._partial, self._path, overwrite=True)

    def close(self) -> None:
        self._discard()


def _discard(close: Callable[[], None], path: str, owner: int) -> None:
    if owner == os.getpid():
        with suppress(errors.OpError):
            close()
        with suppress(errors.NotFoundError):
            oprack.io.gfile.remove(path)


class FileCursor(Cursor):
    """Its position is a file and a count of records, so resuming reads that one file again up to there."""

    saved = ("file", "taken")

    def __init__(self, readers: Sequence[Callable[[], Blocks]]) -> None:
        self.readers = readers
        self.file = self.taken = 0
        self._blocks: Blocks | None = None
        self._block: Sequence[Item] = ()
        self._start = 0  # The number of the block's first record in its file.

    def pull(self, most: int) -> list[Item]:
        while (at := self.taken - self._start) >= len(self._block):
            if self.file >= len(self.readers):
                return []
            check_cancelled()
            self._advance()
        items = list(self._block[at : at + most])
        self.taken += len(items)
        if type(items[0]) is Failure:
            raise items.pop().error
        return items

    def _advance(self) -> None:
        try:
            self._blocks = self._blocks or self.readers[self.file]()
            self._start, self._block = self._start + len(self._block), ()
            block = next(self._blocks, None)
            if block is None:
                self._next_file()
            else:
                self._block = [block] if isinstance(block, Failure) else block
        except BaseException as error:
            if isinstance(error, errors.OpError) and not is_from_signal(error):
                self._next_file()
            else:
                self.close()  # Ctrl-C ended the generator, so the next pull opens the file again.
            raise

    def _next_file(self) -> None:
        self.file, self.taken = self.file + 1, 0
        self.close()

    def close(self) -> None:
        blocks, self._blocks, self._block, self._start = self._blocks, None, (), 0
        if blocks is not None:
            blocks.close()
