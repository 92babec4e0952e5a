"""Ops that pick by rank along the last axis. NaN ranks highest, and of equal values the earlier ranks higher."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oprack import DType, Tensor, convert_to_tensor, float64, int16, int32, int64, raw_ops
from oprack.pack import (
    INDICES,
    REALS,
    Array,
    Checked,
    Ints,
    Spec,
    define,
    larger,
    require,
    require_rank,
    scalar,
    smaller,
    together,
)
from oprack_nn._windows import require_shape

top_k = define(
    "TopKV2(input: T, k: static Tk; sorted: bool = True, index_type: type = int32) -> values: T, indices: index_type",
    "Gives the k largest values of each row, largest first, and where they are.",
    T=REALS,
    Tk=(INDICES | int16).defaulting_to(int32),
    index_type=INDICES | int16,
)


@top_k.check
def check_top_k(input: Spec, k: Array, index_type: DType) -> Checked:
    require_rank("input", input, at_least=1)
    count, (*rows, size) = scalar("k", k), input.shape
    require(0 <= count <= size, f"k is {count}, which is not in [0, {size}]")
    require(size - 1 <= index_type.max, f"index_type is {index_type}, which cannot number {size} columns")
    return Checked([*rows, count], [*rows, count], k=count)


@top_k.kernel
def top_k_kernel(input: Array, k: int, values_shape: Ints) -> tuple[Array, Array]:
    if not math.prod(values_shape):
        return input[..., :k], np.zeros(values_shape, np.int64)
    rows = input.reshape(-1, input.shape[-1])
    if k == 1:
        columns = rows.argmax(-1)[:, None]
    elif 2 * k > rows.shape[1]:
        columns = descending_order(rows)[:, :k]
    else:
        columns = columns_of_largest(rows, k)
        columns = np.take_along_axis(columns, descending_order(np.take_along_axis(rows, columns, -1)), -1)
    return np.take_along_axis(rows, columns, -1).reshape(values_shape), columns.reshape(values_shape)


def descending_order(rows: Array) -> Array:
    return rows.shape[1] - 1 - np.argsort(rows[:, ::-1], kind="stable")[:, ::-1]


def columns_of_largest(rows: Array, k: int) -> Array:
    """Return, in increasing order, the columns of each row's k largest values."""
    threshold = np.partition(rows, -k)[:, -k, None]
    chosen = ~(rows < threshold)  # With NaN.
    if np.count_nonzero(chosen) > len(rows) * k:  # Only the first of the values that tie for last place fit.
        is_nan = np.isnan(rows)
        tied = (rows == threshold) | (is_nan & np.isnan(threshold))
        above = ((rows > threshold) | is_nan) & ~tied
        chosen = above | (tied & (tied.cumsum(-1) <= k - above.sum(-1, keepdims=True)))
    return np.flatnonzero(chosen).reshape(-1, k) % rows.shape[1]


@top_k.gradient("input", fill=False)
def top_k_gradient(grads: tuple[Tensor, None], indices: Tensor, input_shape: Ints) -> Any:
    *rows, size = input_shape
    count, width = convert_to_tensor(math.prod(input_shape), int64), convert_to_tensor(larger(size, 1), int64)
    starts = raw_ops.Reshape(tensor=raw_ops.Range(start=0, limit=count, delta=width), shape=[*rows, smaller(size, 1)])
    at = raw_ops.Cast(x=indices, DstT=int64) + starts
    flat = raw_ops.UnsortedSegmentSum(data=grads[0], segment_ids=at, num_segments=count)
    return raw_ops.Reshape(tensor=flat, shape=input_shape)


nth_element = define(
    "NthElement(input: T, n: static int32; reverse: bool = False) -> values: T",
    "Gives the value that would be at index n if each row were sorted.",
    T=REALS,
)


@nth_element.check
def check_nth_element(input: Spec, n: Array, reverse: bool) -> Checked:
    require_rank("input", input, at_least=1)
    index, size = scalar("n", n), input.shape[-1]
    require(0 <= index < size, f"n is {index}, which is not in [0, {size})")
    return Checked(input.shape[:-1], index=size - 1 - index if reverse else index)


@nth_element.kernel
def nth_element_kernel(input: Array, index: int) -> Array:
    return np.partition(input, index)[..., index].copy()


@nth_element.gradient("input")
def nth_element_gradient(grad: Tensor, input: Tensor, values: Tensor) -> Any:
    value = raw_ops.ExpandDims(input=values, axis=-1)
    tied = raw_ops.Equal(x=input, y=value) | (raw_ops.IsNan(x=input) & raw_ops.IsNan(x=value))
    ties = raw_ops.Sum(input=raw_ops.Cast(x=tied, DstT=float64), axis=-1)
    share = raw_ops.Cast(x=raw_ops.Cast(x=grad, DstT=float64) / ties, DstT=grad.dtype)
    return raw_ops.SelectV2(condition=tied, t=raw_ops.ExpandDims(input=share, axis=-1), e=raw_ops.ZerosLike(x=value))


in_top_k = together(
    define(
        "InTopK(predictions: float32, targets: T; k: int) -> precision: bool",
        "Says for each row whether fewer than k predictions are larger than the target's.",
        T=INDICES.defaulting_to(int32),
    ),
    define(
        "InTopKV2(predictions: float32, targets: T, k: static T) -> precision: bool",
        "Is InTopK with k given as a tensor.",
        T=INDICES.defaulting_to(int32),
    ),
)


@in_top_k.check
def check_in_top_k(predictions: Spec, targets: Spec, k: Array | int) -> Checked:
    require_rank("predictions", predictions, 2)
    require_shape("targets", targets.shape, predictions.shape[:1])
    return Checked(targets.shape, k=scalar("k", np.asarray(k)))


@in_top_k.kernel
def in_top_k_kernel(predictions: Array, targets: Array, k: int) -> Array:
    """A target that is out of range or not finite is a miss, as is a row with NaN or +inf. -inf only masks a class."""
    exists = (targets >= 0) & (targets < predictions.shape[1])
    if not exists.any():
        return exists
    own = predictions[np.arange(len(targets)), np.where(exists, targets, 0)]
    rank = np.count_nonzero(predictions > own[:, None], axis=1)
    return np.asarray(exists & np.isfinite(own) & (predictions.max(1) < np.inf) & (rank < k))
