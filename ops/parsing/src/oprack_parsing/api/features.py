"""The ways to describe a feature of an `Example`."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from oprack import as_dtype, float32, int32, int64, string
from oprack.pack.api import public


@public("io")
class FixedLenFeature(NamedTuple):
    """A feature that has one shape, and must be there unless it has a default."""

    shape: Any
    dtype: Any
    default_value: Any = None


@public("io")
class FixedLenSequenceFeature(NamedTuple):
    """Any number of items of one shape. In a batch, the shorter sequences are padded with `default_value` or zeros."""

    shape: Any
    dtype: Any
    allow_missing: bool = False
    default_value: Any = None


@public("io")
class VarLenFeature(NamedTuple):
    """Any number of values, which are returned as a `SparseTensor`."""

    dtype: Any


@public("io")
class SparseFeature(NamedTuple):
    """A `SparseTensor` of shape `size`, with its values in one feature and its indices in another for each axis."""

    index_key: Any
    value_key: str
    dtype: Any
    size: Any
    already_sorted: bool = False


class RowSplits(NamedTuple):
    """Rows that begin and end where this feature says."""

    key: str


class RowLengths(NamedTuple):
    """Rows whose lengths are in this feature."""

    key: str


class RowStarts(NamedTuple):
    """Rows that begin where this feature says."""

    key: str


class RowLimits(NamedTuple):
    """Rows that end where this feature says."""

    key: str


class ValueRowIds(NamedTuple):
    """Rows to which this feature assigns each value."""

    key: str


class UniformRowLength(NamedTuple):
    """Rows of one length."""

    length: int


Partition = RowSplits | RowLengths | RowStarts | RowLimits | ValueRowIds | UniformRowLength


class _RaggedFields(NamedTuple):
    dtype: Any
    value_key: str | None
    partitions: Sequence[Partition]
    row_splits_dtype: Any
    validate: bool


@public("io")
class RaggedFeature(_RaggedFields):
    """A `RaggedTensor` whose values are in `value_key`, or else under its own name.

    `partitions` divide each example's values into rows, outermost first. They are checked, whatever `validate` says.
    """

    __slots__ = ()
    RowSplits, RowLengths, RowStarts, RowLimits = RowSplits, RowLengths, RowStarts, RowLimits
    ValueRowIds, UniformRowLength = ValueRowIds, UniformRowLength

    def __new__(
        cls,
        dtype: Any,
        value_key: str | None = None,
        partitions: Sequence[Partition] = (),
        row_splits_dtype: Any = int32,
        validate: bool = False,
    ) -> Self:
        if value_key is not None and not (isinstance(value_key, str) and value_key):
            raise ValueError(f"value_key must be a string that is not empty, not {value_key!r}")
        if as_dtype(dtype) not in (int64, float32, string):
            raise ValueError(f"dtype must be int64, float32 or string, not {dtype!r}")
        if as_dtype(row_splits_dtype) not in (int32, int64):
            raise ValueError(f"row_splits_dtype must be int32 or int64, not {row_splits_dtype!r}")
        if not isinstance(partitions, list | tuple) or not all(isinstance(item, Partition) for item in partitions):
            raise TypeError(f"partitions must be a list of RaggedFeature.RowSplits and its kin, not {partitions!r}")
        return super().__new__(cls, as_dtype(dtype), value_key, partitions, as_dtype(row_splits_dtype), validate)
