"""ApproxTopK, which on a CPU is exact."""

from __future__ import annotations

import math

import numpy as np

from oprack import Tensor, float64, int64, raw_ops
from oprack.pack import FLOATS, Array, Checked, Ints, Spec, cast, define, normalize_axis, require, require_rank

approx_top_k = define(
    "ApproxTopK(input: T; k: int >= 0, reduction_dimension: int = -1, recall_target: float = 0.95,"
    " is_max_k: bool = True, reduction_input_size_override: int = -1, aggregate_to_topk: bool = True)"
    " -> values: T, indices: int32",
    "Gives the k largest or smallest values along an axis and where they are, or more without aggregate_to_topk.",
    T=FLOATS - float64,
)


@approx_top_k.check
def check_approx_top_k(
    input: Spec,
    k: int,
    reduction_dimension: int,
    recall_target: float,
    reduction_input_size_override: int,
    aggregate_to_topk: bool,
) -> Checked:
    require_rank("input", input, at_least=1)
    axis = normalize_axis(reduction_dimension, input.rank)
    size, whole = input.shape[axis], reduction_input_size_override
    require(k <= size, f"k is {k}, but the axis has only {size} values")
    require(0 < recall_target <= 1, f"recall_target must be in (0, 1], not {recall_target}")
    require(whole < 0 or whole >= size, f"reduction_input_size_override is {whole}, less than the axis's {size}")
    tile = 1024 if input.rank == 1 else 128
    count = k if aggregate_to_topk else candidates(size, size if whole < 0 else whole, tile, k, recall_target)
    shape = (*input.shape[:axis], count, *input.shape[axis + 1 :])
    return Checked(shape, shape, axis=axis, count=count)


def candidates(size: int, whole: int, tile: int, k: int, recall: float) -> int:
    """Count the values that a TPU keeps: one for each bin, with enough bins for the recall (Chern et al., 2022)."""
    if size <= tile or (recall == 1 and k != 1):
        return size
    if k == 1:
        return tile
    bins = min(max(int((1 - k) / math.log(recall)), tile), size)
    halvings = min(math.floor(math.log2(whole // bins)), math.ceil(math.log2(size // tile)))
    return min(-(-size // (tile << halvings)) * tile, size)


@approx_top_k.kernel
def approx_top_k_kernel(input: Array, axis: int, count: int, is_max_k: bool) -> tuple[Array, Array]:
    rows = input.swapaxes(axis, -1)
    indices = np.asarray(raw_ops.TopKV2(input=rows if is_max_k else -rows, k=count).indices).swapaxes(axis, -1)
    return np.take_along_axis(input, indices, axis), indices


@approx_top_k.gradient("input", fill=False)
def approx_top_k_gradient(grads: tuple[Tensor, None], indices: Tensor, input_shape: Ints, axis: int) -> Tensor:
    size = math.prod(input_shape)
    places = raw_ops.Reshape(tensor=raw_ops.Range(start=np.int64(0), limit=size, delta=1), shape=input_shape)
    at = places[(slice(None),) * axis + (slice(1),)] + cast(indices, int64) * math.prod(input_shape[axis + 1 :])
    flat = raw_ops.UnsortedSegmentSum(data=grads[0], segment_ids=at, num_segments=size)
    return raw_ops.Reshape(tensor=flat, shape=input_shape)
