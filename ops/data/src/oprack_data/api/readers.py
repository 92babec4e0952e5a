"""Datasets that read files."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import oprack
from oprack import DType, Tensor, raw_ops
from oprack.pack import export
from oprack.pack.api import Like, Name, known
from oprack.pack.structure import TensorSpec
from oprack_data.api.base import int64, wrap
from oprack_data.api.dataset import Dataset
from oprack_data.api.sources import as_paths
from oprack_data.api.structure import Structure
from oprack_data.runtime.pipeline import AUTOTUNE

_STRINGS = Structure(TensorSpec((), oprack.string))
_BUFFER_SIZE = 1 << 18


def _settings(compression_type: Like, buffer_size: Like) -> dict[str, Like]:
    return {
        "compression_type": "" if compression_type is None else compression_type,
        "buffer_size": int64(_BUFFER_SIZE if buffer_size is None else buffer_size),
    }


class _Reader(Dataset):
    def __init__(self, filenames: Like, read: Callable[[Tensor], Tensor], num_parallel_reads: Like) -> None:
        if isinstance(filenames, Dataset):
            spec = filenames.element_spec
            if not isinstance(spec, TensorSpec) or not spec.is_compatible_with(_STRINGS.spec):
                raise TypeError(f"a dataset of file names must have string scalars, not {spec}")
            self._options = filenames._options
        elif num_parallel_reads is None:
            super().__init__(read(as_paths(filenames)), _STRINGS.spec)
            return
        else:
            filenames = Dataset.from_tensor_slices(as_paths(filenames))

        def records_of(path: Tensor) -> Dataset:
            return wrap(read(path), _STRINGS)

        if num_parallel_reads is None:
            records = filenames.flat_map(records_of)
        else:
            records = filenames.interleave(records_of, num_parallel_reads, 1, AUTOTUNE)
        super().__init__(records._handle, _STRINGS.spec)


@export("data.TFRecordDataset")
class TFRecordDataset(_Reader):
    """The records of TFRecord files, which may be compressed with "GZIP" or "ZLIB".

    `filenames` is one path, several, or a dataset of them. With `num_parallel_reads`, that many files take turns.
    """

    def __init__(
        self,
        filenames: Like,
        compression_type: Like = None,
        buffer_size: Like = None,
        num_parallel_reads: Like = None,
        name: Name = None,
    ) -> None:
        settings = _settings(compression_type, buffer_size)
        super().__init__(filenames, lambda x: raw_ops.TFRecordDataset(filenames=x, **settings), num_parallel_reads)


@export("data.TextLineDataset")
class TextLineDataset(_Reader):
    """The lines of text files, without line ends or a byte-order mark. The arguments are those of `TFRecordDataset`."""

    def __init__(
        self,
        filenames: Like,
        compression_type: Like = None,
        buffer_size: Like = None,
        num_parallel_reads: Like = None,
        name: Name = None,
    ) -> None:
        settings = _settings(compression_type, buffer_size)
        super().__init__(filenames, lambda x: raw_ops.TextLineDataset(filenames=x, **settings), num_parallel_reads)


@export("data.FixedLengthRecordDataset")
class FixedLengthRecordDataset(_Reader):
    """The records of `record_bytes` each that files hold between a header and a footer."""

    def __init__(
        self,
        filenames: Like,
        record_bytes: Like,
        header_bytes: Like = None,
        footer_bytes: Like = None,
        buffer_size: Like = None,
        compression_type: Like = None,
        num_parallel_reads: Like = None,
        name: Name = None,
    ) -> None:
        sizes = {"record_bytes": record_bytes, "header_bytes": header_bytes, "footer_bytes": footer_bytes}
        settings: dict[str, Like] = {key: int64(0 if size is None else size) for key, size in sizes.items()}
        settings |= _settings(compression_type, buffer_size)
        super().__init__(
            filenames, lambda x: raw_ops.FixedLengthRecordDatasetV2(filenames=x, **settings), num_parallel_reads
        )


def _columns(columns: Sequence[int] | None, name: str) -> Tensor:
    tensor = int64([] if columns is None else columns)
    if columns is not None and known(tensor) == []:
        raise ValueError(f"{name} must not be empty")
    return tensor


@export("data.experimental.CsvDataset")
class CsvDataset(Dataset):
    """The records of CSV files, each a tuple with a scalar for each column.

    `record_defaults` has, for each column that is kept, the value of an empty field, or a dtype if it is required.
    `select_cols` or `exclude_cols` lists columns by their rising numbers, and `header` skips each file's first record.
    """

    def __init__(
        self,
        filenames: Like,
        record_defaults: Sequence[Like],
        compression_type: Like = None,
        buffer_size: Like = None,
        header: Like = False,
        field_delim: Like = ",",
        use_quote_delim: Like = True,
        na_value: Like = "",
        select_cols: Sequence[int] | None = None,
        exclude_cols: Sequence[int] | None = None,
    ) -> None:
        defaults = [
            oprack.constant([], each) if isinstance(each, DType) else oprack.convert_to_tensor(each)
            for each in record_defaults
        ]
        handle = raw_ops.CSVDatasetV2(
            filenames=as_paths(filenames),
            **_settings(compression_type, buffer_size),
            header=header,
            field_delim=field_delim,
            use_quote_delim=use_quote_delim,
            na_value=na_value,
            select_cols=_columns(select_cols, "select_cols"),
            exclude_cols=_columns(exclude_cols, "exclude_cols"),
            record_defaults=defaults,
            output_shapes=[()] * len(defaults),
        )
        super().__init__(handle, tuple(TensorSpec((), each.dtype) for each in defaults))
