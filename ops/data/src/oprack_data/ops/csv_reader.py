"""The dataset of CSV records. It finds where each record ends, and leaves the fields to `DecodeCSV`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import chain, pairwise

import oprack
from oprack import Tensor, errors, raw_ops
from oprack.pack import TypeSet, require
from oprack.pack.runtime import array_of
from oprack_data.ops.definition import Arguments, dataset_op
from oprack_data.ops.readers import FILES, text_chunks
from oprack_data.runtime.files import Blocks, FileCursor, open_stream
from oprack_data.runtime.packing import Item, Scalars, Zipped
from oprack_data.runtime.pipeline import Failure, Pipeline

_FIELDS = TypeSet([oprack.float32, oprack.float64, oprack.int32, oprack.int64, oprack.string])
_CSV = (
    f"{FILES}, header: bool, field_delim: string, use_quote_delim: bool, na_value: string, select_cols: int64,"
    " record_defaults: *output_types"
)


def split_records(path: str, compression: str, delimiter: bytes, quotes: bool) -> Iterator[list[bytes]]:
    """Yield a file's records without their line ends. A line break inside quotes belongs to its field."""
    plain = rb"[^%s\r\n]*+" % re.escape(delimiter)
    field = rb'(?:"(?:[^"]++|"")*+"|(?!"))' + plain if quotes else plain
    record = re.compile(rb"(%s(?:%s%s)*+)(?:\r\n|\n|\r(?!\Z))" % (field, re.escape(delimiter), field))
    with closing(open_stream(path, compression)) as stream:
        data, tried = b"", 0
        for chunk in chain(text_chunks(stream, path), [None]):
            if chunk is not None:
                data += chunk
                if len(data) < 2 * tried:  # So that a very long record is not scanned over and over.
                    continue
            elif data and not data.endswith(b"\n"):
                data += b"\n"
            if quotes and b'"' in data:
                records, end = [], 0
                while match := record.match(data, end):
                    records.append(match[1])
                    end = match.end()
            else:
                end = max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1
                records = data[:end].splitlines()
            data = data[end:]
            tried = len(data)
            yield records
    if data:
        raise errors.InvalidArgumentError(f"{path}: a quote is never closed, in the record that starts {data[:60]!r}")


class _Decoder:
    def __init__(self, args: Arguments) -> None:
        self.compression, self.has_header = args.compression(), args.flag("header")
        self.delimiter, self.quotes = args.scalar("field_delim"), args.flag("use_quote_delim")
        self.na_value = args.scalar("na_value")
        self.selected = _columns(args, "select_cols")
        excluded = _columns(args, "exclude_cols")
        self.defaults: list[Tensor] = args.tensors("record_defaults")
        require(not (self.selected and excluded), "give select_cols or exclude_cols, not both")
        width = len(self.defaults) + len(excluded)
        require(not excluded or excluded[-1] < width, f"exclude_cols is {excluded}, but there are {width} columns")
        self.kept = [at for at in range(width) if at not in excluded]
        for at in excluded:
            self.defaults.insert(at, oprack.constant([b""]))
        self.is_one_column = self.selected == [0] if self.selected else width == 1
        self._decode([], self.selected)  # For the op's own checks.

    def read(self, path: str) -> Blocks:
        count = 0
        for records in split_records(path, self.compression, self.delimiter, self.quotes):
            first = int(self.has_header and not count and bool(records))
            yield from self._rows(path, records[first:], count + first)
            count += len(records)
        require(count or not self.has_header, f"{path} is empty, so it has no header")

    def _rows(self, path: str, records: list[bytes], before: int) -> Blocks:
        """Decode many records at once, and halve a run that fails until the bad record stands alone."""
        try:
            if not self.is_one_column:
                yield self._decode([record for record in records if record], self.selected)
            elif records == [b""]:  # Here a blank line is a missing value.
                yield self._decode([self.delimiter], [0])
            else:
                yield self._decode(records, self.selected)
            return
        except errors.InvalidArgumentError as error:
            problem = error.message.removeprefix("DecodeCSV: ").replace("record 0", "the record")
        if (half := len(records) // 2) == 0:
            yield Failure(errors.InvalidArgumentError(f"{path}, row {before + 1}: {problem}"))
        else:
            yield from self._rows(path, records[:half], before)
            yield from self._rows(path, records[half:], before + half)

    def _decode(self, records: list[bytes], selected: Sequence[int]) -> list[Item]:
        columns = raw_ops.DecodeCSV(
            records=oprack.constant(records, oprack.string),
            record_defaults=self.defaults,
            field_delim=self.delimiter,
            use_quote_delim=self.quotes,
            na_value=self.na_value,
            select_cols=selected,
        )
        return list(zip(*[array_of(columns[at]).tolist() for at in self.kept]))


def _columns(args: Arguments, name: str) -> list[int]:
    columns: list[int] = args[name].ravel().tolist() if name in args else []
    require(all(a < b for a, b in pairwise([-1, *columns])), f"{name} must rise from 0 or more, but is {columns}")
    return columns


@dataset_op(
    f"CSVDataset({_CSV}; output_shapes: list[shape])",
    "Has the records of CSV files.",
    stateful=True,
    output_types=_FIELDS,
)
@dataset_op(
    f"CSVDatasetV2({_CSV}, exclude_cols: int64; output_shapes: list[shape])",
    "Like CSVDataset, and may name the columns to leave out.",
    stateful=True,
    output_types=_FIELDS,
)
def csv_records(args: Arguments) -> Pipeline:
    args.integer("buffer_size", 1)
    decoder = _Decoder(args)
    readers = [partial(decoder.read, path) for path in args.paths("filenames")]
    return Pipeline(args.dtypes, lambda: FileCursor(readers), packing=Zipped(tuple(map(Scalars, args.dtypes))))
