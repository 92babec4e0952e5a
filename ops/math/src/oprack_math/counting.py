"""Ops that sort values into bins."""

import math
from itertools import pairwise

import numpy as np

from oprack import float32, float64
from oprack.pack import (
    INDICES,
    REALS,
    Array,
    Ints,
    Spec,
    define,
    require,
    require_indices,
    require_rank,
    require_same_shape,
    scalar,
    shape_from,
)

WEIGHTS = INDICES | [float32, float64]
_COUNTED = "size: static Tidx, weights: T; binary_output: bool = False) -> output: T"


def _bins(values: Spec, size: Array, weights: Spec) -> int:
    if weights.size:
        require_same_shape(values=values, weights=weights)
    count: int = scalar("size", size)
    require(count >= 0, f"size cannot be negative: {count}")
    return count


def _count(name: str, values: Array, rows: Array | None, weights: Array, shape: Ints, binary: bool) -> Array:
    """Add each weight to its value's bin, in its row. Values past the last bin are ignored."""
    size, total = shape[-1], math.prod(shape)
    if values.size and values.min() < 0:
        require(False, f"{name} cannot be negative, but contains {values.min()}")
    places = values.astype(np.intp, copy=False)
    places = (places if rows is None else rows * size + places).ravel()
    amounts = weights.ravel() if weights.size and not binary else None
    if values.size and values.max() >= size:
        inside = values.ravel() < size
        places, amounts = places[inside], None if amounts is None else amounts[inside]
    if amounts is None or amounts.dtype.kind == "f":
        counts = np.bincount(places, amounts, total)
    else:  # bincount would add these up in float64.
        counts = np.zeros(total, amounts.dtype)
        np.add.at(counts, places, amounts)
    return (counts > 0 if binary else counts).reshape(shape)


bincount = define(
    "Bincount(arr: int32, size: static int32, weights: T) -> bins: T",
    "Counts each value below size, or adds up its weights if there are any.",
    T=WEIGHTS,
)
bincount.check(lambda arr, size, weights: (_bins(arr, size, weights),))
bincount.kernel(lambda arr, weights, output_shape: _count("arr", arr, None, weights, output_shape, False))

dense = define(
    "DenseBincount(input: Tidx, " + _COUNTED,
    "Counts each value below size in a vector, or in each row of a matrix.",
    Tidx=INDICES,
    T=WEIGHTS,
)


@dense.check
def check_dense(input: Spec, size: Array, weights: Spec) -> Ints:
    require_rank("input", input, at_most=2)
    return (*input.shape[:-1], _bins(input, size, weights))


@dense.kernel
def dense_kernel(input: Array, weights: Array, binary_output: bool, output_shape: Ints) -> Array:
    rows = np.arange(len(input))[:, None] if input.ndim == 2 and input.size else None
    return _count("input", input, rows, weights, output_shape, binary_output)


sparse = define(
    "SparseBincount(indices: int64, values: Tidx, dense_shape: static int64, " + _COUNTED,
    "Counts each value below size in a sparse vector, or in each row of a sparse matrix.",
    Tidx=INDICES,
    T=WEIGHTS,
)


@sparse.check
def check_sparse(indices: Spec, values: Spec, dense_shape: Array, size: Array, weights: Spec) -> Ints:
    require_rank("values", values, 1)
    shape = shape_from("dense_shape", dense_shape)
    require(shape, "dense_shape cannot be empty")
    wanted = [values.size, len(shape)]
    require(list(indices.shape) == wanted, f"indices must have shape {wanted}, not {list(indices.shape)}")
    return (*shape[:-1][:1], _bins(values, size, weights))


@sparse.kernel
def sparse_kernel(
    indices: Array, values: Array, dense_shape: Array, weights: Array, binary_output: bool, output_shape: Ints
) -> Array:
    for axis, limit in enumerate(dense_shape.tolist()):
        require_indices(f"indices[:, {axis}]", indices[:, axis], limit)
    rows = indices[:, 0] if len(output_shape) == 2 else None
    return _count("values", values, rows, weights, output_shape, binary_output)


ragged = define(
    "RaggedBincount(splits: int64, values: Tidx, " + _COUNTED,
    "Counts each value below size in each row of a ragged matrix.",
    Tidx=INDICES,
    T=WEIGHTS,
)


@ragged.check
def check_ragged(splits: Spec, values: Spec, size: Array, weights: Spec) -> Ints:
    require_rank("splits", splits, 1)
    require(splits.size, "splits cannot be empty")
    return splits.size - 1, _bins(values, size, weights)


@ragged.kernel
def ragged_kernel(splits: Array, values: Array, weights: Array, binary_output: bool, output_shape: Ints) -> Array:
    is_rising = splits[0] == 0 and splits[-1] == values.size and (splits[1:] >= splits[:-1]).all()
    if not is_rising:
        require(False, f"splits must rise from 0 to the number of values, {values.size}, but is {splits}")
    rows = np.repeat(np.arange(len(splits) - 1), np.diff(splits))
    return _count("values", values.ravel(), rows, weights, output_shape, binary_output)


histogram = define(
    "HistogramFixedWidth(values: T, value_range: T, nbins: static int32; dtype: type = int32) -> out: dtype",
    "Counts values in equal bins over a range; those outside it go to the first or the last bin.",
    T=REALS,
    dtype=INDICES,
)


@histogram.check
def check_histogram(value_range: Spec, nbins: Array) -> Ints:
    require(value_range.shape == (2,), f"value_range must have shape [2], not {list(value_range.shape)}")
    require(scalar("nbins", nbins) > 0, f"nbins must be positive, not {nbins}")
    return (nbins.item(),)


@histogram.kernel
def histogram_kernel(values: Array, value_range: Array, output_shape: Ints) -> Array:
    (low, high), (count,) = value_range.tolist(), output_shape
    require(-math.inf < low < high < math.inf, f"value_range must be finite and increasing, not {[low, high]}")
    require(not np.isnan(values).any(), "values contains NaN")
    inside = values.ravel().clip(*value_range)
    if values.dtype.kind != "f":  # The difference may wrap, and is right when read as unsigned.
        places = (inside - value_range[0]).view(f"u{values.itemsize}") / ((high - low) / count)
    else:
        scale = 0.5 if math.isinf(high - low) else 1.0
        places = (inside * np.float64(scale) - low * scale) / ((high * scale - low * scale) / count)
    return np.bincount(places.clip(0, count - 1, out=places).astype(np.intp), minlength=count)


bucketize = define(
    "Bucketize(input: T; boundaries: list[float]) -> output: int32",
    "Counts, for each element, the boundaries that it has reached; NaN is past them all.",
    T=REALS,
)
bucketize.kernel(lambda input, boundaries: np.searchsorted(np.array(boundaries, np.float32), input, "right"))


@bucketize.check
def check_bucketize(input: Spec, boundaries: tuple[float, ...]) -> Ints:
    for left, right in pairwise(boundaries):
        require(left <= right, f"boundaries must be sorted, but {right} follows {left}")
    return input.shape
