"""Turns the ways in which a caller may describe rows into a `Partition`, and checks them."""

import numpy as np

from oprack import DType, Tensor, as_dtype, int32, int64
from oprack.pack.api import DTypeLike, Like, Size, known
from oprack_sparse.api._vectors import (
    as_size,
    check,
    index_tensor,
    join,
    largest,
    length,
    select,
    with_rank,
)
from oprack_sparse.api.layout.partition import Partition
from oprack_sparse.api.layout.rows import Rows


def splits_dtype(dtype: DTypeLike) -> DType:
    found = as_dtype(dtype)
    if found not in (int32, int64):
        raise ValueError(f"row splits must have the type int32 or int64, not {found.name}")
    return found


def _vector(value: Like, name: str, values: Rows) -> Tensor:
    return with_rank(index_tensor(value, name, values.index_dtype), 1, name)


def _check_sorted(vector: Tensor, name: str) -> None:
    check(vector[1:] >= vector[:-1], f"{name} cannot decrease")


def _checked(splits: Tensor, values: Rows, name: str, validate: bool) -> Partition:
    if validate:
        check(splits[0] == 0, f"{name} must start at 0")
        _check_sorted(splits, name)
        check(splits[-1] == values.nrows(splits.dtype), f"the rows that {name} describes must hold exactly the values")
    return Partition(splits)


def by_splits(values: Rows, row_splits: Like, validate: bool) -> Partition:
    splits = _vector(row_splits, "row_splits", values)
    if splits.shape[0] == 0:
        raise ValueError("row_splits cannot be empty; no rows at all are [0]")
    return _checked(splits, values, "row_splits", validate)


def by_lengths(values: Rows, row_lengths: Like, validate: bool) -> Partition:
    lengths = _vector(row_lengths, "row_lengths", values)
    if validate:
        check(lengths >= 0, "row_lengths cannot be negative")
    return _checked(Partition.of_lengths(lengths).splits, values, "row_lengths", validate)


def by_starts(values: Rows, row_starts: Like, validate: bool) -> Partition:
    starts = _vector(row_starts, "row_starts", values)
    return _checked(join([starts, [values.nrows(starts.dtype)]]), values, "row_starts", validate)


def by_limits(values: Rows, row_limits: Like, validate: bool) -> Partition:
    limits = _vector(row_limits, "row_limits", values)
    return _checked(join([np.zeros(1, limits.dtype.numpy), limits]), values, "row_limits", validate)


def _count(value: Like, name: str, dtype: DType) -> Size:
    size = as_size(with_rank(index_tensor(value, name, dtype), 0, name), dtype)
    check(size >= 0, f"{name} cannot be negative")
    return size


def by_row_ids(values: Rows, value_rowids: Like, nrows: Like, validate: bool) -> Partition:
    ids = _vector(value_rowids, "value_rowids", values)
    nrows = as_size(largest(ids, -1) + 1, ids.dtype) if nrows is None else _count(nrows, "nrows", ids.dtype)
    if validate:
        check(length(ids, ids.dtype) == values.nrows(ids.dtype), "value_rowids must have a row for each of the values")
        check((ids >= 0) & (ids < nrows), "value_rowids must be at least 0, and less than nrows")
        _check_sorted(ids, "value_rowids")
    return Partition.of_row_ids(ids, nrows)


def by_uniform_length(values: Rows, uniform_row_length: Like, nrows: Like, validate: bool) -> Partition:
    dtype = index_tensor(uniform_row_length, "uniform_row_length", values.index_dtype).dtype
    size, count = _count(uniform_row_length, "uniform_row_length", dtype), values.nrows(dtype)
    if nrows is not None:
        nrows = _count(nrows, "nrows", dtype)
    else:
        nrows = count // (select(size == 0, 1, size) if known(size) is None else size or 1)
    if validate:
        check(nrows * size == count, "uniform_row_length times the number of rows must be the number of values")
    return Partition.of_uniform(size, nrows, dtype)
