"""TFRecord files. A record is its length in 8 bytes, a checksum of those, its data, and a checksum of that."""

from __future__ import annotations

import io
import os
import struct
import weakref
import zlib
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import ClassVar, Self

from fastcrc.crc32 import iscsi as crc32c

from oprack import errors
from oprack.pack import export, provide
from oprack.pack.process import fork_safe_lock

from .compressed import CHUNK, WINDOW_BITS, ByteStream
from .files.schemes import AnyPath, as_path, filesystem
from .files.status import Reporting

_HEADER, _LENGTH, _CHECKSUM = struct.Struct("<QI"), struct.Struct("<Q"), struct.Struct("<I")
_TRUSTED_LENGTH = 1 << 22  # A longer record gets memory only once its bytes are known to be there.
_MAX_KNOWN_HEADERS = 4096
_inherited: list[object] = []  # Remote files of the parent process, which freeing would finish.


def _checksum(data: bytes) -> int:
    crc: int = crc32c(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def frame(record: bytes) -> bytes:
    length = _LENGTH.pack(len(record))
    return b"".join([length, _CHECKSUM.pack(_checksum(length)), record, _CHECKSUM.pack(_checksum(record))])


@provide("format", "tfrecord")
def read_records(path: AnyPath, compression: str = "", offset: int = 0) -> Iterator[list[bytes]]:
    """Yield a file's records from an offset in its contents, a few at a time. Those before any damage come first."""
    lengths: dict[bytes, int] = {}  # By header. Lengths recur, and a look-up is cheaper than a checksum.
    with closing(ByteStream(path, compression)) as stream:
        left = offset
        while left > 0 and (data := stream.read(min(left, CHUNK))):
            left -= len(data)
        data, wanted = b"", _HEADER.size
        while True:
            is_there = wanted <= _TRUSTED_LENGTH or stream.has(wanted - len(data))
            pieces, size = [data], len(data)
            while is_there and size < wanted and (piece := stream.read(max(CHUNK, wanted - size))):
                pieces.append(piece)
                size += len(piece)
            if not size:
                return
            data = b"".join(pieces)
            if size < wanted:
                raise _loss(stream, offset, data, "is cut short")
            records, used, wanted = _split(data, lengths)
            if records:
                yield records
            data, offset = data[used:], offset + used
            if not wanted:
                raise _loss(stream, offset, data, "is damaged: a checksum does not match")


def _split(data: bytes, lengths: dict[bytes, int]) -> tuple[list[bytes], int, int]:
    """Return the sound records, the bytes that they span, and the bytes that the next needs: 0 if it is damaged."""
    records: list[bytes] = []
    at, size, stored_at = 0, len(data), _CHECKSUM.unpack_from
    if len(lengths) > _MAX_KNOWN_HEADERS:
        lengths.clear()
    while (start := at + 12) <= size:
        header = data[at:start]
        if (length := lengths.get(header)) is None:
            length, stored = _HEADER.unpack(header)
            if stored != _checksum(header[:8]):
                return records, at, 0
            lengths[header] = length
        if (end := start + length) + 4 > size:
            return records, at, length + 16
        record = data[start:end]
        if stored_at(data, end)[0] != _checksum(record):
            return records, at, 0
        records.append(record)
        at = end + 4
    return records, at, _HEADER.size


def _loss(stream: ByteStream, offset: int, data: bytes, problem: str) -> errors.DataLossError:
    hint = ""
    if not offset and not stream.compression and data.startswith((b"\x1f\x8b", b"\x78")):
        hint = f"; if the file is compressed, pass compression_type={'ZLIB' if data[0] == 0x78 else 'GZIP'!r}"
    return errors.DataLossError(f"{stream.path}: the record at offset {offset} {problem}{hint}")


@export("io.TFRecordOptions")
@dataclass
class TFRecordOptions:
    """How to compress a TFRecord file: `compression_type` is "GZIP", "ZLIB" or none, and the rest tune zlib.

    `flush_mode` and the buffer sizes are accepted, and change nothing in the records.
    """

    compression_type: str | int | None = None
    flush_mode: int | None = None
    input_buffer_size: int | None = None
    output_buffer_size: int | None = None
    window_bits: int | None = None
    compression_level: int | None = None
    compression_method: int | None = None
    mem_level: int | None = None
    compression_strategy: int | None = None

    compression_type_map: ClassVar[dict[int, str]] = {0: "", 1: "ZLIB", 2: "GZIP"}

    def __post_init__(self) -> None:
        self.get_compression_type_string(self)

    @classmethod
    def get_compression_type_string(cls, options: TFRecordOptions | str | int | None) -> str:
        """Return "", "ZLIB" or "GZIP" for options, a name or a number."""
        kind = (options.compression_type if isinstance(options, TFRecordOptions) else options) or ""
        name = cls.compression_type_map.get(kind) if isinstance(kind, int) else kind
        if name is None or name not in cls.compression_type_map.values():
            raise ValueError(f"compression_type must be '', 'GZIP' or 'ZLIB', not {kind!r}")
        return name

    def _deflater(self) -> zlib._Compress | None:
        if not (kind := self.get_compression_type_string(self)):
            return None
        return zlib.compressobj(
            zlib.Z_DEFAULT_COMPRESSION if self.compression_level is None else self.compression_level,
            self.compression_method or zlib.DEFLATED,
            self.window_bits or WINDOW_BITS[kind],
            self.mem_level or 9,
            self.compression_strategy or zlib.Z_DEFAULT_STRATEGY,
        )


class _Output:
    """The open file, apart from its writer so that a writer that is dropped can still be closed."""

    def __init__(self, path: str, options: TFRecordOptions) -> None:
        self.deflater = options._deflater()
        self.reporting = Reporting(path)
        self.user = os.getpid()  # The process that last asked for it.
        with self.reporting:
            self.file = filesystem(path).open_write(path, False)

    def write(self, data: bytes) -> None:
        with self.reporting:
            self.file.write(self.deflater.compress(data) if self.deflater else data)

    def flush(self) -> None:
        with self.reporting:
            if self.deflater:
                self.file.write(self.deflater.flush(zlib.Z_SYNC_FLUSH))
            self.file.flush()

    def close(self) -> None:
        if self.user != os.getpid():  # A forked child that drops it must not write its parent's buffers a second time.
            if isinstance(self.file, io.BufferedWriter):
                self.file.raw.close()
            else:
                _inherited.append(self.file)
            return
        with self.reporting, closing(self.file):
            if self.deflater:
                self.file.write(self.deflater.flush())


@export("io.TFRecordWriter")
class TFRecordWriter:
    """Writes records to a new file on any filesystem. `options` is a `TFRecordOptions`, "GZIP" or "ZLIB"."""

    def __init__(self, path: AnyPath, options: TFRecordOptions | str | int | None = None) -> None:
        self._path = as_path(path)
        self._output = _Output(
            self._path, options if isinstance(options, TFRecordOptions) else TFRecordOptions(options)
        )
        self._lock = fork_safe_lock()
        self._close = weakref.finalize(self, self._output.close)

    def write(self, record: bytes | str) -> None:
        """Add a record. Text is stored as UTF-8."""
        if not isinstance(record, bytes | bytearray | memoryview | str):
            raise TypeError(f"a record is bytes or str, not {type(record).__name__}")
        data = frame(record.encode() if isinstance(record, str) else bytes(record))
        with self._lock:
            self._opened().write(data)

    def flush(self) -> None:
        """Let readers see the records so far."""
        with self._lock:
            self._opened().flush()

    def close(self) -> None:
        """Finish the file. Closing it again does nothing."""
        with self._lock:
            self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _opened(self) -> _Output:
        if not self._close.alive:
            raise errors.FailedPreconditionError(f"{self._path}: the writer is closed")
        self._output.user = os.getpid()
        return self._output
