"""Ops that turn a ragged tensor into a dense or a sparse one."""

import math
from collections.abc import Sequence

import numpy as np

from oprack import DType, Tensor, int64, raw_ops
from oprack.pack import (
    INDICES,
    VALUES,
    Array,
    Checked,
    Ints,
    Spec,
    define,
    require,
    require_allocatable,
    require_indices,
    require_rank,
    unbroadcast,
)
from oprack_sparse._indices import is_sorted, ranges
from oprack_sparse._routing import numbers, padding_total, send_back
from oprack_sparse.ragged._splits import check_splits, lengths_of, row_lengths

to_sparse = define(
    "RaggedTensorToSparse(rt_nested_splits: RAGGED_RANK * Tsplits, rt_dense_values: T)"
    " -> sparse_indices: int64, sparse_values: T, sparse_dense_shape: int64",
    "Lists the elements of a ragged tensor with their indices, in the smallest shape that holds them.",
    T=VALUES,
    Tsplits=INDICES.defaulting_to(int64),
)


@to_sparse.check
def check_to_sparse(rt_nested_splits: list[Spec], rt_dense_values: Spec) -> Checked:
    require(rt_nested_splits, "rt_nested_splits cannot be empty")
    check_splits("rt_nested_splits", rt_nested_splits)
    require_rank("rt_dense_values", rt_dense_values, at_least=1)
    rank = len(rt_nested_splits) + rt_dense_values.rank
    return Checked((rt_dense_values.size, rank), (rt_dense_values.size,), (rank,))


@to_sparse.kernel(widen=False)
def to_sparse_kernel(rt_nested_splits: list[Array], rt_dense_values: Array) -> tuple[Array, Array, Array]:
    levels = row_lengths("rt_nested_splits", rt_nested_splits, len(rt_dense_values))
    shape = [len(levels[0]), *map(_longest, levels), *rt_dense_values.shape[1:]]
    indices = np.zeros((rt_dense_values.size, len(shape)), np.int64)
    if len(shape) == 2 and shape[0] == 1:  # A batch of one, as when serving.
        indices[:, 1] = np.arange(shape[1])
    elif len(indices):
        columns = [np.arange(shape[0])]
        for axis, size in enumerate(shape[1:]):
            lengths = levels[axis] if axis < len(levels) else np.full(len(columns[0]), size)
            columns = [*(column.repeat(lengths) for column in columns), ranges(0, lengths)]
        for axis, column in enumerate(columns):
            indices[:, axis] = column
    return indices, rt_dense_values.ravel(), np.array(shape, np.int64)


def _longest(lengths: Array) -> int:
    return int(lengths.item(lengths.argmax())) if len(lengths) else 0


@to_sparse.gradient("rt_dense_values")
def to_sparse_gradient(grads: tuple[Tensor, ...], rt_dense_values_shape: Ints) -> Tensor:
    return raw_ops.Reshape(tensor=grads[1], shape=rt_dense_values_shape)


to_tensor = define(
    "RaggedTensorToTensor(shape: static Tshape, values: T, default_value: T,"
    " row_partition_tensors: num_row_partition_tensors * Tindex; row_partition_types: list[string]) -> result: T",
    "Pads and crops a ragged tensor to a dense shape, in which -1 stands for the longest row.",
    T=VALUES,
    Tindex=INDICES,
    Tshape=INDICES,
)


@to_tensor.check
def check_to_tensor(
    shape: Array,
    values: Spec,
    default_value: Spec,
    row_partition_tensors: list[Spec],
    row_partition_types: Sequence[str],
) -> Checked:
    kinds = _check_partitions(row_partition_tensors, row_partition_types)
    require_rank("values", values, at_least=1)
    require_rank("shape", shape, at_most=1)
    require(shape.ndim or shape == -1, f"a scalar shape must be -1, not {shape}")
    rank, item = len(kinds) + values.rank, values.shape[1:]
    sizes = shape.tolist() if shape.ndim else [-1] * rank
    require(len(sizes) == rank and min(sizes) >= -1, f"shape must have {rank} sizes of at least -1, but is {sizes}")
    outer, inner = sizes[: len(kinds) + 1], sizes[len(kinds) + 1 :]
    require(
        all(wanted in (-1, size) for wanted, size in zip(inner, item)),
        f"shape is {sizes}, but the items of values have shape {list(item)}",
    )
    require(
        default_value.rank <= len(item)
        and all(n in (1, size) for n, size in zip(default_value.shape[::-1], item[::-1])),
        f"default_value has shape {list(default_value.shape)}, which does not broadcast to an item's {list(item)}",
    )
    if outer[0] < 0 and row_partition_types[0] == "ROW_SPLITS":
        outer[0] = row_partition_tensors[0].size - 1
    return Checked([*(None if size < 0 else size for size in outer), *item], outer=tuple(outer), kinds=kinds)


def _check_partitions(tensors: list[Spec], types: Sequence[str]) -> tuple[str, ...]:
    """Return the kind of partition of each ragged axis."""
    require(len(tensors) == len(types), f"row_partition_types names {len(types)} of {len(tensors)} tensors")
    kinds = tuple(types[1:] if types and types[0] == "FIRST_DIM_SIZE" else types)
    require(
        kinds and set(kinds) <= {"ROW_SPLITS", "VALUE_ROWIDS"} and types[0] != "VALUE_ROWIDS",
        "row_partition_types must be ROW_SPLITS or VALUE_ROWIDS for each ragged axis, after FIRST_DIM_SIZE if the"
        f" first is VALUE_ROWIDS, not {list(types)}",
    )
    for at, (tensor, kind) in enumerate(zip(tensors, types)):
        name = f"row_partition_tensors[{at}]"
        if kind == "FIRST_DIM_SIZE":
            require(tensor.size == 1, f"{name} must be one number, but has shape {list(tensor.shape)}")
        else:
            require_rank(name, tensor, 1)
            require(tensor.size or kind == "VALUE_ROWIDS", f"{name} holds splits, so it cannot be empty")
    return kinds


@to_tensor.kernel(widen=False)
def to_tensor_kernel(
    values: Array, default_value: Array, row_partition_tensors: list[Array], outer: Ints, kinds: Sequence[str], T: DType
) -> Array:
    levels = _levels(row_partition_tensors, kinds, len(values))
    bounds = [len(levels[0]), *map(_longest, levels)]
    sizes = [bound if size < 0 else size for size, bound in zip(outer, bounds)]
    shape = (*sizes, *values.shape[1:])
    if sizes == bounds and math.prod(sizes) == len(values):
        return values.reshape(shape)
    require_allocatable(shape, T)
    result = np.empty(shape, values.dtype)
    result[...] = default_value
    if not result.size:
        return result
    if len(levels) == 1 and bounds[0] == 1:  # A batch of one, as when serving.
        result[0, : len(values)] = values[: sizes[1]]
        return result
    items = cells = np.arange(min(bounds[0], sizes[0]))  # What is kept at this level, and where it goes.
    for lengths, size in zip(levels, sizes[1:]):
        kept = np.minimum(lengths[items], size, dtype=np.int64)
        items, cells = ranges((lengths.cumsum() - lengths)[items], kept), ranges(cells * size, kept)
    result.reshape(-1, *values.shape[1:])[cells] = values if len(items) == len(values) else values.take(items, 0)
    return result


def _levels(tensors: list[Array], kinds: Sequence[str], count: int) -> list[Array]:
    """Return the lengths of the rows on each ragged axis, from either kind of partition."""
    name = "row_partition_tensors"
    partitions = tensors[-len(kinds) :]
    rows = tensors[0].item() if len(tensors) > len(kinds) else len(tensors[0]) - 1
    require(rows >= 0, f"the first dimension in {name} cannot have a size of {rows}")
    levels = []
    for level, partition in enumerate(partitions):
        is_last = level + 1 == len(kinds)
        if kinds[level] == "ROW_SPLITS":
            require(len(partition) == rows + 1, f"{name} has {len(partition)} splits for {rows} rows")
            rows = count if is_last else partition.item(-1)
            levels.append(lengths_of(name, partition, rows))
        else:
            require_allocatable((rows,), int64)
            require_indices(f"a row id in {name}", partition, rows)
            require(is_sorted(partition), f"the row ids in {name} must be sorted")
            levels.append(np.bincount(partition, minlength=rows))
            rows = len(partition)
            require(not is_last or rows == count, f"{name} has {rows} row ids for {count} values")
    return levels


@to_tensor.gradient("values", "default_value")
def to_tensor_gradient(
    grad: Tensor,
    values: Tensor,
    row_partition_tensors: list[Tensor],
    row_partition_types: Sequence[str],
    outer: Ints,
    default_value_shape: Ints,
    needed: tuple[bool, bool],
) -> tuple[Tensor | None, Tensor | None]:
    moved = raw_ops.RaggedTensorToTensor(
        shape=np.array(outer, np.int64),
        values=numbers(values),
        default_value=0,
        row_partition_tensors=list(row_partition_tensors),
        row_partition_types=row_partition_types,
    )
    return (
        send_back(grad, moved, values) if needed[0] else None,
        unbroadcast(padding_total(grad, moved), tuple(default_value_shape)) if needed[1] else None,
    )
