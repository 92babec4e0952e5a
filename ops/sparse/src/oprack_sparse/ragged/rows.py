"""Ops that make the rows of a ragged tensor, by choosing them from another or by counting."""

import math
from typing import Any

import numpy as np

from oprack import DType, Tensor, bfloat16, float32, float64, int32, int64, raw_ops
from oprack.errors import InvalidArgumentError
from oprack.pack import (
    INDICES,
    VALUES,
    Array,
    Checked,
    Spec,
    define,
    require,
    require_allocatable,
    require_indices,
    require_rank,
)
from oprack_sparse._indices import INT64_MAX, ranges
from oprack_sparse._routing import numbers, send_back
from oprack_sparse.ragged._splits import check_splits, row_lengths, splits_of, uniform_splits

gather = define(
    "RaggedGather(params_nested_splits: PARAMS_RAGGED_RANK * Tsplits, params_dense_values: Tvalues, indices: Tindices;"
    " OUTPUT_RAGGED_RANK: int >= 0)"
    " -> output_nested_splits: OUTPUT_RAGGED_RANK * Tsplits, output_dense_values: Tvalues",
    "Picks rows of a ragged tensor by their indices.",
    Tvalues=VALUES,
    Tindices=INDICES,
    Tsplits=INDICES.defaulting_to(int64),
)


@gather.check
def check_gather(
    params_nested_splits: list[Spec], params_dense_values: Spec, indices: Spec, OUTPUT_RAGGED_RANK: int
) -> Checked:
    require(params_nested_splits, "params_nested_splits cannot be empty")
    check_splits("params_nested_splits", params_nested_splits)
    require_rank("params_dense_values", params_dense_values, at_least=1)
    rank = indices.rank + len(params_nested_splits) - 1
    require(rank == OUTPUT_RAGGED_RANK, f"OUTPUT_RAGGED_RANK must be {rank} for these inputs, not {OUTPUT_RAGGED_RANK}")
    splits: list[tuple[int | None]] = [(None,)] * rank
    if indices.rank:
        splits[: indices.rank] = [(math.prod(indices.shape[: axis + 1]) + 1,) for axis in range(indices.rank)]
    return Checked(splits, (None, *params_dense_values.shape[1:]))


@gather.kernel(widen=False)
def gather_kernel(
    params_nested_splits: list[Array], params_dense_values: Array, indices: Array, Tsplits: DType, Tvalues: DType
) -> tuple[list[Array], Array]:
    levels = row_lengths("params_nested_splits", params_nested_splits, len(params_dense_values), whole=False)
    if indices.shape == (1,) and len(levels) == 1 and 0 <= (row := indices.item()) < len(levels[0]):
        start, end = params_nested_splits[0][row : row + 2].tolist()  # A batch of one, as when serving.
        return [np.array([0, end - start])], params_dense_values[start:end]
    items = indices.ravel()
    if np.count_nonzero(items.astype(np.uint64) >= len(levels[0])):
        require_indices("indices", indices, len(levels[0]))
    nested = uniform_splits(indices.shape)
    for splits, lengths in zip(params_nested_splits, levels):
        lengths = lengths[items]
        nested.append(splits_of(lengths, Tsplits))
        require_allocatable((nested[-1][-1],), int64)
        items = ranges(splits[items], lengths)
    if params_dense_values.ndim > 1:
        require_allocatable((len(items), *params_dense_values.shape[1:]), Tvalues)
    return nested if indices.ndim else nested[1:], params_dense_values.take(items, 0)


@gather.gradient("params_dense_values")
def gather_gradient(
    grads: tuple[Any, Tensor],
    params_nested_splits: list[Tensor],
    params_dense_values: Tensor,
    indices: Tensor,
    OUTPUT_RAGGED_RANK: int,
) -> Tensor:
    _, moved = raw_ops.RaggedGather(
        params_nested_splits=list(params_nested_splits),
        params_dense_values=numbers(params_dense_values),
        indices=indices,
        OUTPUT_RAGGED_RANK=OUTPUT_RAGGED_RANK,
    )
    return send_back(grads[1], moved, params_dense_values)


range_ = define(
    "RaggedRange(starts: T, limits: T, deltas: T; Tsplits: type = int64)"
    " -> rt_nested_splits: Tsplits, rt_dense_values: T",
    "Makes a row for each start, which counts by its delta up to, but not including, its limit.",
    T=(INDICES | bfloat16 | float32 | float64).defaulting_to(int32),
    Tsplits=INDICES,
)
range_.not_differentiable()


@range_.check
def check_range(starts: Spec, limits: Spec, deltas: Spec) -> Checked:
    for name, vector in (("starts", starts), ("limits", limits), ("deltas", deltas)):
        require_rank(name, vector, at_most=1)
    sizes = [vector.size for vector in (starts, limits, deltas) if vector.rank] or [1]
    require(
        sizes.count(sizes[0]) == len(sizes),
        f"the vectors among starts, limits and deltas must have one length, not {sizes}",
    )
    return Checked((sizes[0] + 1,), (None,), rows=sizes[0])


@range_.kernel
def range_kernel(starts: Array, limits: Array, deltas: Array, rows: int, Tsplits: DType) -> tuple[Array, Array]:
    if rows and np.count_nonzero(deltas) < deltas.size:
        raise InvalidArgumentError("deltas cannot hold a 0")
    is_integer = starts.dtype.kind == "i"
    if rows == 1 and is_integer:  # A batch of one, as when serving.
        start, delta = starts.item(), deltas.item()
        count = max(-((start - limits.item()) // delta), 0)
        _require_room(count, Tsplits)
        return np.array([0, count]), np.arange(count) * delta + start
    starts, limits, deltas = (part if part.ndim else part.repeat(rows) for part in (starts, limits, deltas))
    counts = (_integer_counts if is_integer else _float_counts)(starts, limits, deltas)
    _require_room(counts.sum(dtype=np.float64), Tsplits)
    lengths = counts.astype(np.int64)
    if is_integer and not np.count_nonzero(deltas != 1):
        return splits_of(lengths, Tsplits), ranges(starts, lengths)
    values = ranges(0, lengths) * deltas.repeat(lengths)
    values += starts.repeat(lengths)
    if not is_integer and np.count_nonzero(lost := ~np.isfinite(values)):  # The way there may be longer than a float.
        halves = ranges(0, lengths) * (deltas / 2).repeat(lengths) + (starts / 2).repeat(lengths)
        values[lost] = 2 * halves[lost]
    return splits_of(lengths, Tsplits), values


def _require_room(count: Any, dtype: DType) -> None:
    if not count <= (INT64_MAX if dtype is int64 else dtype.max):
        raise InvalidArgumentError(f"starts, limits and deltas make {count} values, which Tsplits={dtype} cannot count")
    require_allocatable((count,), int64)


def _integer_counts(starts: Array, limits: Array, deltas: Array) -> Array:
    """Count in unsigned numbers, which hold the distance between any two signed ones."""
    is_rising = deltas > 0
    low, high = np.where(is_rising, starts, limits), np.where(is_rising, limits, starts)
    distances = high.astype(np.uint64) - low.astype(np.uint64)
    return np.where(high > low, (distances - 1) // np.abs(deltas, dtype=np.int64).view(np.uint64) + 1, 0)


def _float_counts(starts: Array, limits: Array, deltas: Array) -> Array:
    distances = limits - starts
    counts = np.where(np.isinf(distances), limits / deltas - starts / deltas, distances / deltas)
    return np.maximum(np.ceil(counts), 0)
