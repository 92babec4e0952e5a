"""`experimental.RowPartition`: a ragged tensor's rows without its values."""

from __future__ import annotations

import oprack
from oprack import DType, Tensor, convert_to_tensor, int32, int64
from oprack.pack.api import DTypeLike, Like, cast, known, public
from oprack_sparse.api.ragged.tensor import RaggedTensor


def _indices(value: Like, dtype: DTypeLike, dtype_hint: DTypeLike) -> Tensor:
    hint = None if hasattr(value, "dtype") else dtype_hint or int64
    tensor = convert_to_tensor(value, dtype, dtype_hint=hint)
    if tensor.dtype not in (int32, int64):
        raise ValueError(f"a row partition must be of int32 or int64, not {tensor.dtype}")
    return tensor


def _items(count: Like) -> Tensor:
    """Return that many items, which take no memory."""
    return oprack.zeros([cast(oprack.maximum(count, 0), int64), 0])


@public("experimental")
class RowPartition:
    """How a run of values is divided into rows. Make one with a `from_*` method, as for a `RaggedTensor`."""

    def __init__(self, rows: RaggedTensor) -> None:
        self._rows = rows

    @classmethod
    def from_row_splits(
        cls, row_splits: Like, validate: bool = True, dtype: DTypeLike = None, dtype_hint: DTypeLike = None
    ) -> RowPartition:
        """Row `i` runs from `row_splits[i]` up to `row_splits[i + 1]`."""
        splits = _indices(row_splits, dtype, dtype_hint)
        return cls(RaggedTensor.from_row_splits(_items(oprack.reduce_sum(splits[-1:])), splits, validate=validate))

    @classmethod
    def from_row_lengths(
        cls, row_lengths: Like, validate: bool = True, dtype: DTypeLike = None, dtype_hint: DTypeLike = None
    ) -> RowPartition:
        """Row `i` has `row_lengths[i]` values."""
        lengths = _indices(row_lengths, dtype, dtype_hint)
        return cls(RaggedTensor.from_row_lengths(_items(oprack.reduce_sum(lengths)), lengths, validate=validate))

    @classmethod
    def from_row_starts(
        cls, row_starts: Like, nvals: Like, validate: bool = True, dtype: DTypeLike = None, dtype_hint: DTypeLike = None
    ) -> RowPartition:
        """Row `i` starts at `row_starts[i]`, and the last ends at `nvals`."""
        starts = _indices(row_starts, dtype, dtype_hint)
        return cls(RaggedTensor.from_row_starts(_items(nvals), starts, validate=validate))

    @classmethod
    def from_row_limits(
        cls, row_limits: Like, validate: bool = True, dtype: DTypeLike = None, dtype_hint: DTypeLike = None
    ) -> RowPartition:
        """Row `i` ends before `row_limits[i]`."""
        limits = _indices(row_limits, dtype, dtype_hint)
        return cls(RaggedTensor.from_row_limits(_items(oprack.reduce_sum(limits[-1:])), limits, validate=validate))

    @classmethod
    def from_value_rowids(
        cls,
        value_rowids: Like,
        nrows: Like = None,
        validate: bool = True,
        dtype: DTypeLike = None,
        dtype_hint: DTypeLike = None,
    ) -> RowPartition:
        """Value `j` is in row `value_rowids[j]`. With `nrows`, empty rows may follow."""
        ids = _indices(value_rowids, dtype, dtype_hint)
        return cls(RaggedTensor.from_value_rowids(_items(oprack.size(ids)), ids, nrows, validate=validate))

    @classmethod
    def from_uniform_row_length(
        cls,
        uniform_row_length: Like,
        nvals: Like = None,
        nrows: Like = None,
        validate: bool = True,
        dtype: DTypeLike = None,
        dtype_hint: DTypeLike = None,
    ) -> RowPartition:
        """Every row has one length. Give the number of values, of rows, or both."""
        if nvals is None and nrows is None:
            raise ValueError("from_uniform_row_length needs nvals or nrows")
        length = _indices(uniform_row_length, dtype, dtype_hint)
        items = _items(length * oprack.cast(nrows, length.dtype) if nvals is None else nvals)
        return cls(RaggedTensor.from_uniform_row_length(items, length, nrows, validate=validate))

    @property
    def dtype(self) -> DType:
        """The type of the indices."""
        return self.row_splits().dtype

    @property
    def static_nrows(self) -> int | None:
        """The number of rows, if it is known."""
        return self._rows.shape[0]

    @property
    def static_nvals(self) -> int | None:
        """The number of values, if it is known."""
        return self._rows.values.shape[0]

    @property
    def static_uniform_row_length(self) -> int | None:
        """The length of every row, if the partition was made uniform and that is known."""
        return known(self.uniform_row_length())

    def is_uniform(self) -> bool:
        """Say whether it was made with one length for all rows."""
        return self.uniform_row_length() is not None

    def uniform_row_length(self) -> Tensor | None:
        """Return the length of every row, or None unless it was made uniform."""
        return self._rows.uniform_row_length

    def nrows(self) -> Tensor:
        """Return the number of rows."""
        return self._rows.nrows()

    def nvals(self) -> Tensor:
        """Return the number of values."""
        return self.row_splits()[-1]

    def row_splits(self) -> Tensor:
        """Return where each row starts, and where the last ends."""
        return self._rows.row_splits

    def row_starts(self) -> Tensor:
        """Return where each row starts."""
        return self._rows.row_starts()

    def row_limits(self) -> Tensor:
        """Return where each row ends."""
        return self._rows.row_limits()

    def row_lengths(self) -> Tensor:
        """Return each row's number of values."""
        return self._rows.row_lengths()

    def value_rowids(self) -> Tensor:
        """Return each value's row."""
        return self._rows.value_rowids()

    def offsets_in_rows(self) -> Tensor:
        """Return each value's position in its row."""
        return oprack.ragged.range(self.row_lengths()).values

    def with_dtype(self, dtype: DTypeLike) -> RowPartition:
        """Return the same rows with indices of another type."""
        return RowPartition(self._rows.with_row_splits_dtype(dtype))

    def __repr__(self) -> str:
        return f"RowPartition(row_splits={self.row_splits()})"
