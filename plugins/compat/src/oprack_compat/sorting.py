"""Putting elements in order, and finding the greatest."""

from typing import Any

from oprack import Tensor, convert_to_tensor, int32, raw_ops
from oprack.pack.api import (
    DTypeLike,
    Like,
    Name,
    common,
    public,
    size_along,
    swapped_with_last,
    with_shape,
)


@public("math", "nn")
def top_k(input: Like, k: Like = 1, sorted: bool = True, index_type: DTypeLike = int32, name: Name = None) -> Any:
    """Return the `values` and `indices` of the `k` greatest elements along the last axis. Ties keep their order."""
    return raw_ops.TopKV2(input=input, k=k, sorted=sorted, index_type=index_type)


@public("math", "nn")
def in_top_k(targets: Like, predictions: Like, k: Like, name: Name = None) -> Tensor:
    """Say for each row of `predictions` whether that of its target is among the `k` greatest. Ties count."""
    return raw_ops.InTopKV2(predictions=predictions, targets=targets, k=k)


def _sorted(values: Like, axis: Like, direction: str) -> tuple[Tensor, Tensor]:
    """Sort stably along an axis, which is last in the values and indices returned."""
    if direction not in ("ASCENDING", "DESCENDING"):
        raise ValueError(f"direction must be 'ASCENDING' or 'DESCENDING', not {direction!r}")
    rows = swapped_with_last(convert_to_tensor(values), axis)
    if rows.ndim == 0:
        raise ValueError("a scalar cannot be sorted")
    count = size_along(rows, -1)
    if direction == "DESCENDING":
        return raw_ops.TopKV2(input=rows, k=count)
    # Reversing twice keeps ties in order, and unlike negating it is right for NaN and for every integer.
    descending, indices = raw_ops.TopKV2(input=rows[..., ::-1], k=count)
    return descending[..., ::-1], count - 1 - indices[..., ::-1]


@public()
def sort(values: Like, axis: Like = -1, direction: str = "ASCENDING", name: Name = None) -> Tensor:
    """Sort along an axis. NaN is the greatest."""
    return swapped_with_last(_sorted(values, axis, direction)[0], axis)


@public()
def argsort(
    values: Like, axis: Like = -1, direction: str = "ASCENDING", stable: bool = False, name: Name = None
) -> Tensor:
    """Return the indices that would sort along an axis. Ties always keep their order."""
    return swapped_with_last(_sorted(values, axis, direction)[1], axis)


@public()
def searchsorted(
    sorted_sequence: Like, values: Like, side: str = "left", out_type: DTypeLike = int32, name: Name = None
) -> Tensor:
    """Return where each value would go in its sorted row: before equal elements, or with "right" after them."""
    if side not in ("left", "right"):
        raise ValueError(f"side must be 'left' or 'right', not {side!r}")
    sequence, values = common(sorted_sequence, values)
    op = raw_ops.LowerBound if side == "left" else raw_ops.UpperBound
    found = op(sorted_inputs=_rows(sequence), values=_rows(values), out_type=out_type)
    return with_shape(raw_ops.Reshape(tensor=found, shape=raw_ops.Shape(input=values)), values.shape)


def _rows(x: Tensor) -> Tensor:
    shape = raw_ops.Shape(input=x)
    return raw_ops.Reshape(tensor=x, shape=[raw_ops.Prod(input=shape[:-1], axis=0), shape[-1]])


@public()
def approx_top_k(
    input: Like,
    k: int,
    reduction_dimension: int = -1,
    recall_target: float = 0.95,
    is_max_k: bool = True,
    reduction_input_size_override: int = -1,
    aggregate_to_topk: bool = True,
    name: Name = None,
) -> Any:
    """Return the `values` and `indices` of the `k` greatest, or least, elements along an axis. They are exact."""
    return raw_ops.ApproxTopK(
        input=input,
        k=k,
        reduction_dimension=reduction_dimension,
        recall_target=recall_target,
        is_max_k=is_max_k,
        reduction_input_size_override=reduction_input_size_override,
        aggregate_to_topk=aggregate_to_topk,
    )


@public("math", "nn")
def approx_max_k(
    operand: Like,
    k: int,
    reduction_dimension: int = -1,
    recall_target: float = 0.95,
    reduction_input_size_override: int = -1,
    aggregate_to_topk: bool = True,
    name: Name = None,
) -> Any:
    """Return the `values` and `indices` of the `k` greatest elements along an axis. They are exact."""
    return approx_top_k(
        operand, k, reduction_dimension, recall_target, True, reduction_input_size_override, aggregate_to_topk
    )


@public("math", "nn")
def approx_min_k(
    operand: Like,
    k: int,
    reduction_dimension: int = -1,
    recall_target: float = 0.95,
    reduction_input_size_override: int = -1,
    aggregate_to_topk: bool = True,
    name: Name = None,
) -> Any:
    """Return the `values` and `indices` of the `k` least elements along an axis. They are exact."""
    return approx_top_k(
        operand, k, reduction_dimension, recall_target, False, reduction_input_size_override, aggregate_to_topk
    )
