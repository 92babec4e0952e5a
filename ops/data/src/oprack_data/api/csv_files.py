"""`make_csv_dataset`, which reads the names and types of the columns from the files themselves."""

from __future__ import annotations

import csv
import re
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from itertools import chain, islice

import numpy as np

import oprack
from oprack import DType, Tensor
from oprack.pack.api import Like
from oprack.pack.runtime import array_of, unobserved
from oprack_data.api.dataset import Dataset
from oprack_data.api.experimental import epochs, experimental, with_label
from oprack_data.api.readers import CsvDataset
from oprack_data.api.sources import as_paths
from oprack_data.ops.csv_reader import split_records
from oprack_data.runtime.pipeline import AUTOTUNE

_INTEGER = re.compile(r"\s*[+-]?\d{1,30}\s*", re.A)
_DECIMAL = re.compile(r"\s*[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\s*", re.A)
_WIDENING = [oprack.int32, oprack.int64, oprack.float32, oprack.float64, oprack.string]


def _narrowest(field: str) -> int:
    """Return the place in `_WIDENING` of the first type that holds a field."""
    if _INTEGER.fullmatch(field) and -(2**63) <= (number := int(field)) < 2**63:
        return 0 if -(2**31) <= number < 2**31 else 1
    if _DECIMAL.fullmatch(field) and (size := abs(float(field))) < np.inf:
        return 2 if size <= oprack.float32.max else 3
    return 4


def _inferred_default(fields: Sequence[str], na_value: str) -> Tensor:
    dtype: DType = _WIDENING[max((_narrowest(field) for field in fields if field not in ("", na_value)), default=4)]
    return oprack.constant([""] if dtype is oprack.string else [0], dtype)


def _selected(columns: Sequence[str | int], names: list[str]) -> list[int]:
    for column in columns:
        if column not in (range(len(names)) if isinstance(column, int) else names):
            raise ValueError(f"select_columns has {column!r}, but the {len(names)} columns are {names}")
    numbers = sorted({column if isinstance(column, int) else names.index(column) for column in columns})
    if len(numbers) != len(columns):
        raise ValueError(f"select_columns names a column twice: {list(columns)}")
    return numbers


@experimental
def make_csv_dataset(
    file_pattern: Like,
    batch_size: int,
    column_names: Sequence[str] | None = None,
    column_defaults: Sequence[Like] | None = None,
    label_name: str | None = None,
    select_columns: Sequence[str | int] | None = None,
    field_delim: str = ",",
    use_quote_delim: bool = True,
    na_value: str = "",
    header: bool = True,
    num_epochs: int | None = None,
    shuffle: bool = True,
    shuffle_buffer_size: int = 10000,
    shuffle_seed: int | None = None,
    prefetch_buffer_size: int | None = None,
    num_parallel_reads: int | None = None,
    sloppy: bool = False,
    num_rows_for_inference: int | None = 100,
    compression_type: str | None = None,
    ignore_errors: bool = False,
    encoding: str = "utf-8",
) -> Dataset:
    """Read, shuffle and batch the records of the CSV files that match a pattern: by default, for ever.

    Each element is a dict of columns, or with `label_name`, a pair of the others and that one. The header names the
    columns, unless `column_names` does. Without `column_defaults`, a column has the first of int32, int64, float32,
    float64 and string that holds its first `num_rows_for_inference` fields, and an empty field is 0 or "".
    """
    with unobserved():
        patterns = array_of(as_paths(file_pattern)).tolist()
    paths = oprack.io.gfile.glob(patterns)
    if not paths:
        raise ValueError(f"no file matches {file_pattern!r}")

    def rows_of(path: str, errors: str) -> Iterator[list[str]]:
        blocks = split_records(path, compression_type or "", field_delim.encode(), use_quote_delim)
        lines = (record.decode(encoding, errors) for block in blocks for record in block)
        try:
            yield from csv.reader(lines, delimiter=field_delim, quotechar='"' if use_quote_delim else None)
        except (csv.Error, UnicodeDecodeError) as error:
            raise ValueError(f"{path} is not CSV in {encoding}: {error}") from None

    if column_names is None:
        if not header:
            raise ValueError("without a header, column_names must name the columns")
        column_names, *others = (next(rows_of(path, "strict"), []) for path in paths)
        for path, found in zip(paths, [column_names, *others]):
            if not found or found != column_names:
                raise ValueError(f"the header of {path} is {f'{found}, not {column_names}' if found else 'empty'}")
        if len(column_names) == 1 and (marks := set(column_names[0]) & set(",;\t") - {field_delim}):
            raise ValueError(
                f"the header of {paths[0]} is the one column {column_names[0]!r}; pass "
                f"field_delim={min(marks)!r}, or if it really is one, column_names"
            )
    names = list(column_names)
    kept = list(range(len(names))) if select_columns is None else _selected(select_columns, names)
    kept_names = [names[at] for at in kept]
    if len(set(kept_names)) != len(kept):
        raise ValueError(f"two columns have the same name, in {kept_names}")
    if label_name is not None and label_name not in kept_names:
        raise ValueError(f"label_name is {label_name!r}, but the columns are {kept_names}")
    if column_defaults is None:
        every_row = chain.from_iterable(islice(rows_of(path, "replace"), int(header), None) for path in paths)
        rows = list(islice(filter(None, every_row), num_rows_for_inference))
        if not ignore_errors and (odd := next((row for row in rows if len(row) != len(names)), None)):
            raise ValueError(f"the columns are {names}, but a record has {len(odd)} fields: {odd}")
        rows = [row for row in rows if len(row) == len(names)]
        column_defaults = [_inferred_default([row[at] for row in rows], na_value) for at in kept]
    if len(column_defaults) != len(kept):
        raise ValueError(f"column_defaults has {len(column_defaults)} items, but the columns are {kept_names}")

    def records_of(path: Tensor) -> Dataset:
        left_out = [at for at in range(len(names)) if at not in kept] or None
        records = CsvDataset(
            path,
            column_defaults,
            compression_type,
            None,
            header,
            field_delim,
            use_quote_delim,
            na_value,
            None,
            left_out,
        )
        return records.ignore_errors() if ignore_errors else records

    files = Dataset.from_tensor_slices(paths)
    files = files.shuffle(len(paths), shuffle_seed) if shuffle else files
    if num_parallel_reads in (None, 1):
        records = files.flat_map(records_of)
    else:
        records = files.interleave(records_of, num_parallel_reads, 1, AUTOTUNE, not sloppy)
    batches = epochs(records, num_epochs, shuffle, shuffle_buffer_size, shuffle_seed).batch(
        batch_size, num_epochs is None
    )
    named = batches.map(lambda *columns: with_label(OrderedDict(zip(kept_names, columns)), label_name))
    return named.prefetch(AUTOTUNE if prefetch_buffer_size is None else prefetch_buffer_size)
