"""Datasets of the records, lines or names of files."""

from __future__ import annotations

from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial

import oprack
from oprack import errors, raw_ops
from oprack.pack import require
from oprack.pack.runtime import array_of
from oprack_data.ops.definition import META, Arguments, dataset_op
from oprack_data.runtime.files import Blocks, ByteStream, FileCursor, open_stream, read_records
from oprack_data.runtime.packing import Scalars
from oprack_data.runtime.pipeline import Listed, Pipeline

FILES = "filenames: string, compression_type: string, buffer_size: int64"
_FIXED = "filenames: string, header_bytes: int64, record_bytes: int64, footer_bytes: int64, buffer_size: int64"


def _strings_from(args: Arguments, readers: Sequence[Callable[[], Blocks]]) -> Pipeline:
    args.integer("buffer_size", -1)
    return Pipeline([oprack.string], lambda: FileCursor(readers), packing=Scalars(oprack.string))


@dataset_op(f"TFRecordDataset({FILES}; {META})", "Has the records of TFRecord files.", stateful=True)
@dataset_op(
    f"TFRecordDatasetV2({FILES}, byte_offsets: int64; {META})",
    "Like TFRecordDataset, from an offset in each file.",
    stateful=True,
)
def records(args: Arguments) -> Pipeline:
    paths, compression = args.paths("filenames"), args.compression()
    offsets = (args["byte_offsets"].ravel().tolist() if "byte_offsets" in args else []) or [0] * len(paths)
    require(
        len(offsets) == len(paths) and min(offsets, default=0) >= 0,
        f"byte_offsets must hold an offset for each of the {len(paths)} files, not {offsets}",
    )
    return _strings_from(args, [partial(read_records, path, compression, at) for path, at in zip(paths, offsets)])


def text_chunks(stream: ByteStream, path: str) -> Iterator[bytes]:
    """Yield the bytes of a text file, without its byte-order mark."""
    start = b""
    while len(start) < len(BOM_UTF8) and (more := stream.read()):
        start += more
    if start.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        raise errors.InvalidArgumentError(f"{path} starts with the byte-order mark of UTF-16; save it as UTF-8")
    yield start.removeprefix(BOM_UTF8)
    yield from iter(stream.read, b"")


def read_lines(path: str, compression: str) -> Blocks:
    with closing(open_stream(path, compression)) as stream:
        pieces, has_newline = [], False  # The start of a line that the chunks so far do not finish.
        for chunk in text_chunks(stream, path):
            pieces.append(chunk)
            if b"\n" in chunk:
                *lines, rest = b"".join(pieces).replace(b"\r", b"").split(b"\n")
                pieces, has_newline = [rest], True
                yield lines
    last = b"".join(pieces).rstrip(b"\r")
    if b"\r" in last and not has_newline:
        raise errors.InvalidArgumentError(f"{path} has carriage returns but no line feed; save it with LF or CRLF")
    if last:
        yield [last.replace(b"\r", b"")]


@dataset_op(f"TextLineDataset({FILES}; {META})", "Has the lines of text files, without their ends.", stateful=True)
def lines(args: Arguments) -> Pipeline:
    compression = args.compression()
    return _strings_from(args, [partial(read_lines, path, compression) for path in args.paths("filenames")])


def read_fixed(path: str, compression: str, header: int, size: int, footer: int) -> Blocks:
    def misfit(length: int) -> str:
        return f"{path} has {length} bytes: not a header of {header}, records of {size} and a footer of {footer}"

    if not compression:
        body = (length := oprack.io.gfile.stat(path).length) - header - footer
        require(body >= 0 and body % size == 0, misfit(length))
    with closing(open_stream(path, compression)) as stream:
        data, length = bytearray(), 0
        for chunk in iter(stream.read, b""):
            data += chunk[max(header - length, 0) :]
            length += len(chunk)
            whole = max(len(data) - footer, 0) // size * size
            yield [bytes(data[at : at + size]) for at in range(0, whole, size)]
            del data[:whole]
    if len(data) != footer or length < header:
        raise errors.DataLossError(misfit(length))


@dataset_op(f"FixedLengthRecordDataset({_FIXED}; {META})", "Has the equally long records of files.", stateful=True)
@dataset_op(
    f"FixedLengthRecordDatasetV2({_FIXED}, compression_type: string; {META})",
    "Like FixedLengthRecordDataset, for files that may be compressed.",
    stateful=True,
)
def fixed_length(args: Arguments) -> Pipeline:
    sizes = args.integer("header_bytes", 0), args.integer("record_bytes", 1), args.integer("footer_bytes", 0)
    compression = args.compression()
    return _strings_from(args, [partial(read_fixed, path, compression, *sizes) for path in args.paths("filenames")])


@dataset_op("MatchingFilesDataset(patterns: string)", "Has the paths that match each pattern, sorted.", stateful=True)
def matching_files(args: Arguments) -> Pipeline:
    patterns = args["patterns"].ravel().tolist()
    paths = [path for each in patterns for path in array_of(raw_ops.MatchingFiles(pattern=each)).tolist()]
    if not paths:
        raise errors.NotFoundError(f"no file matches {patterns}")
    return Pipeline([oprack.string], lambda: Listed(paths), packing=Scalars(oprack.string))
