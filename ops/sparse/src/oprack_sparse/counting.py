"""Ops that count the numbers in each row into a sparse tensor, however large the numbers are."""

import math

import numpy as np

from oprack import float32, float64
from oprack.pack import INDICES, Array, Checked, Spec, accumulator, define, require, require_rank
from oprack_sparse._indices import INT64_MAX, check_sparse, distinct, require_inside, sizes_of
from oprack_sparse.ragged._splits import check_splits, lengths_of

_REST = (
    "weights: output_type; minlength: int >= -1 = -1, maxlength: int >= -1 = -1, binary_output: bool)"
    " -> output_indices: int64, output_values: output_type, output_dense_shape: int64"
)
_DOC = "Counts the numbers in each row of a {} tensor, or adds their weights, into a sparse tensor."
_WEIGHTS = INDICES | float32 | float64

dense = define(f"DenseCountSparseOutput(values: T, {_REST}", _DOC.format("dense"), T=INDICES, output_type=_WEIGHTS)
sparse = define(
    f"SparseCountSparseOutput(indices: int64, values: T, dense_shape: int64, {_REST}",
    _DOC.format("sparse"),
    T=INDICES,
    output_type=_WEIGHTS,
)
ragged = define(
    f"RaggedCountSparseOutput(splits: int64, values: T, {_REST}", _DOC.format("ragged"), T=INDICES, output_type=_WEIGHTS
)


def _checked(values: Spec, weights: Spec, rank: int) -> Checked:
    require(
        weights.size == 0 or weights.shape == values.shape,
        f"weights must be empty or have the shape of values, {list(values.shape)}, not {list(weights.shape)}",
    )
    return Checked((None, rank), (None,), (rank,))


@dense.check
def check_dense(values: Spec, weights: Spec) -> Checked:
    require_rank("values", values, at_least=1, at_most=2)
    return _checked(values, weights, values.rank)


@sparse.check
def check_sparse_counts(indices: Spec, values: Spec, dense_shape: Spec, weights: Spec) -> Checked:
    _, rank = check_sparse(indices, values, dense_shape)
    require(rank > 0, "dense_shape cannot be empty")
    return _checked(values, weights, 1 if rank == 1 else 2)


@ragged.check
def check_ragged(splits: Spec, values: Spec, weights: Spec) -> Checked:
    check_splits("splits", [splits])
    require_rank("values", values, 1)
    return _checked(values, weights, 2)


def _count(
    rows: Array, outer: list[int], values: Array, weights: Array, minlength: int, maxlength: int, is_binary: bool
) -> tuple[Array, Array, Array]:
    """`outer` has the number of rows, or nothing for a vector."""
    values = values.ravel()
    require(not values.size or values.min() >= 0, f"values cannot be negative, but one is {values.min(initial=0)}")
    largest = int(values.max(initial=0))
    width = maxlength if maxlength >= 0 else max(largest + 1, minlength)
    require(width <= INT64_MAX, "the largest of the values is too large for a shape")
    kept = values < maxlength if 0 <= maxlength <= largest else slice(None)
    if (cells := math.prod(outer) * (largest + 1)) <= 4 * values.size:  # A table costs less than sorting.
        places = (rows * (largest + 1) + values)[kept]
        counts = np.bincount(places, minlength=cells)
        used = np.flatnonzero(counts > 0)
        indices = np.column_stack([owners := used // (largest + 1), used - owners * (largest + 1)])
    else:
        indices, places = distinct(np.column_stack([rows[kept], values[kept]]).astype(np.int64))
        counts, used = np.bincount(places), np.arange(len(indices))
    if weights.size and not is_binary:
        counts = np.zeros(len(counts), accumulator(weights.dtype))
        np.add.at(counts, places, weights.ravel()[kept].astype(counts.dtype, copy=False))
    totals = counts[used] > 0 if is_binary else counts[used]
    return indices[:, 1 - len(outer) :], totals, np.array([*outer, width], np.int64)


@dense.kernel
def dense_kernel(
    values: Array, weights: Array, minlength: int, maxlength: int, binary_output: bool
) -> tuple[Array, ...]:
    rows = np.arange(values.size // max(values.shape[-1], 1)).repeat(values.shape[-1])
    return _count(rows, list(values.shape[:-1]), values, weights, minlength, maxlength, binary_output)


@sparse.kernel
def sparse_kernel(
    indices: Array,
    values: Array,
    dense_shape: Array,
    weights: Array,
    minlength: int,
    maxlength: int,
    binary_output: bool,
) -> tuple[Array, ...]:
    sizes = sizes_of("dense_shape", dense_shape)
    require_inside("indices", indices, sizes)
    outer = sizes[: len(sizes) > 1]
    return _count(indices[:, 0] * len(outer), outer, values, weights, minlength, maxlength, binary_output)


@ragged.kernel
def ragged_kernel(
    splits: Array, values: Array, weights: Array, minlength: int, maxlength: int, binary_output: bool
) -> tuple[Array, ...]:
    lengths = lengths_of("splits", splits, len(values))
    rows = np.arange(len(lengths)).repeat(lengths)
    return _count(rows, [len(lengths)], values, weights, minlength, maxlength, binary_output)


for op in (dense, sparse, ragged):
    op.not_differentiable()
