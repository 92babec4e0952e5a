"""The op that fills a table from a text file."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

import oprack
from oprack import DType, errors, string
from oprack.pack import Array, Spec, check_file_access, decode_text, define, require, require_rank
from oprack_lookup._table import Table

WHOLE_LINE, LINE_NUMBER = -2, -1
# The CRs that end a line. One inside a line is part of the entry, and so is one that the line would be empty without.
_LINE_END = re.compile(rb"(?<=[^\r\n])\r++$|\r$", re.MULTILINE)

from_file = define(
    "InitializeTableFromTextFileV2(table_handle: resource, filename: string; key_index: int >= -2,"
    r" value_index: int >= -2, vocab_size: int >= -1 = -1, delimiter: bytes = '\t', offset: int = 0)",
    "Fills a table from the lines of a file: an index is a column, -1 the line's number or -2 the whole line.",
    stateful=True,
)


@from_file.check
def check_from_file(table_handle: Spec, filename: Spec, delimiter: bytes) -> None:
    require(table_handle.size == 1, f"table_handle must be one handle, but has shape {list(table_handle.shape)}")
    require_rank("filename", filename, 0)
    require(len(delimiter) == 1, f"delimiter must be one byte, not {delimiter!r}")


@from_file.kernel
def from_file_kernel(
    table_handle: Array,
    filename: Array,
    key_index: int,
    value_index: int,
    vocab_size: int,
    delimiter: bytes,
    offset: int,
) -> None:
    table, path = Table.of(table_handle), os.fsdecode(filename.item())
    require(not table.mutable, f"{table} is mutable, so fill it with LookupTableImportV2")
    require(path, "filename cannot be empty")
    if table.is_initialized:
        return
    check_file_access(path)
    with oprack.io.gfile.GFile(path, "rb") as file:
        data = file.read()
    with _naming(path):
        lines = _lines(data, vocab_size)
        last_column = max(key_index, value_index)
        rows = _rows(lines, delimiter, last_column + 1) if last_column >= 0 else []

        def column(index: int, dtype: DType) -> list[Any]:
            if index == LINE_NUMBER:
                require(dtype.is_integer, f"line numbers cannot be {dtype}, so the index -1 does not suit {table}")
                require(dtype.min <= offset <= dtype.max - len(lines), f"offset {offset} overflows {dtype}")
                return list(range(offset, offset + len(lines)))
            return _convert(lines if index == WHOLE_LINE else [row[index] for row in rows], dtype)

        table.initialize(column(key_index, table.key_dtype), column(value_index, table.value_dtype))


@contextmanager
def _naming(path: str) -> Iterator[None]:
    try:
        yield
    except errors.OpError as error:
        raise type(error)(f"{path}: {error.message}") from None


def _lines(data: bytes, limit: int) -> list[bytes]:
    """Split a file however it was saved. Blank lines may only trail, since any other would shift the line numbers."""
    try:
        data = decode_text(data, "surrogateescape").encode(errors="surrogateescape")
    except UnicodeError as cause:
        raise errors.InvalidArgumentError(f"it is not the text that its byte-order mark promises: {cause}") from None
    if b"\n" not in data:
        data = data.replace(b"\r", b"\n")
    elif b"\r" in data:
        data = _LINE_END.sub(b"", data)
    data = data.rstrip(b"\n")
    if not data or limit == 0:
        raise errors.OutOfRangeError("the file is empty" if limit else "vocab_size is 0, so nothing can be read")
    lines = data.split(b"\n")
    require(limit <= len(lines), f"vocab_size is {limit}, but the file has {len(lines)} lines")
    lines = lines[:limit] if limit > 0 else lines
    if not all(lines):
        raise errors.InvalidArgumentError(f"line {lines.index(b'') + 1} is empty")
    return lines


def _rows(lines: list[bytes], delimiter: bytes, width: int) -> list[list[bytes]]:
    """Split lines into columns. The format has no quoting: a quote is a character like any other."""
    rows = [line.split(delimiter) for line in lines]
    if min(map(len, rows)) < width:
        at = next(at for at, row in enumerate(rows) if len(row) < width)
        raise errors.InvalidArgumentError(
            f"line {at + 1}, {lines[at][:60]!r}, needs {width} columns, but the delimiter"
            f" {delimiter.decode('latin-1')!r} splits it into {len(rows[at])}"
        )
    return rows


def _convert(fields: list[bytes], dtype: DType) -> list[Any]:
    if dtype is string:
        return fields
    require(dtype.is_integer or dtype.is_floating, f"{dtype} cannot be read from text")
    parse = int if dtype.is_integer else float

    def numbers(texts: list[bytes]) -> list[Any] | None:
        with suppress(ValueError, OverflowError):
            if b"_" not in b"".join(texts):  # Python alone allows underscores between digits.
                return np.fromiter(map(parse, texts), dtype.numpy).tolist()
        return None

    if (values := numbers(fields)) is not None:
        return values
    at = next(at for at, text in enumerate(fields) if numbers([text]) is None)
    raise errors.InvalidArgumentError(f"{fields[at][:60]!r} in line {at + 1} is not a valid {dtype}")
