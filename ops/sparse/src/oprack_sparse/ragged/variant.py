"""Ops that pack ragged tensors into variants, so that they can pass through lists and loops as single values."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from oprack import DType, Tensor, int64, raw_ops
from oprack.pack import (
    INDICES,
    VALUES,
    Array,
    Checked,
    Ints,
    Spec,
    box,
    define,
    provide,
    require,
    require_rank,
    shape_from,
)
from oprack_sparse.ragged._splits import check_splits, row_lengths, splits_of, uniform_splits


@provide("variant", "ragged")
@dataclass(eq=False, slots=True)
class Ragged:
    """What a variant holds. A gradient has the splits of the tensor that it belongs to."""

    splits: tuple[Array, ...]
    values: Array

    def zeros_like(self) -> Ragged:
        return replace(self, values=np.full_like(self.values, b"" if self.values.dtype == object else 0))

    def __add__(self, other: object) -> Ragged:
        if not isinstance(other, Ragged):
            return NotImplemented
        is_alike = len(self.splits) == len(other.splits) and all(map(np.array_equal, self.splits, other.splits))
        require(is_alike and self.values.shape == other.values.shape, "ragged tensors of two shapes cannot be added")
        return replace(self, values=self.values + other.values)

    def rows(self) -> Iterator[Ragged]:
        if not self.splits:
            return (Ragged((), self.values[at, ...]) for at in range(len(self.values)))
        bounds, levels = self.splits[0].tolist(), []
        for splits in self.splits[1:]:
            levels.append([splits[start : end + 1] - splits[start] for start, end in pairwise(bounds)])
            bounds = splits[bounds].tolist()
        values = [self.values[start:end] for start, end in pairwise(bounds)]
        return map(Ragged, zip(*levels) if levels else [()] * len(values), values)


def _pack(items: Iterable[Ragged], shape: Ints) -> Array:
    return np.fromiter(items, object).reshape(shape)


def _unpack(encoded: Array) -> list[Ragged]:
    items: list[Ragged] = encoded.ravel().tolist()
    require(all(type(item) is Ragged for item in items), "encoded_ragged holds a variant that is not a ragged tensor")
    return items


to_variant = define(
    "RaggedTensorToVariant(rt_nested_splits: RAGGED_RANK * Tsplits, rt_dense_values: Tvalues; batched_input: bool)"
    " -> encoded_ragged: variant",
    "Packs a ragged tensor into one variant, or each of its rows into a variant of a vector.",
    Tvalues=VALUES,
    Tsplits=INDICES.defaulting_to(int64),
)


@to_variant.check
def check_to_variant(rt_nested_splits: list[Spec], rt_dense_values: Spec, batched_input: bool) -> Ints:
    check_splits("rt_nested_splits", rt_nested_splits)
    require_rank("rt_dense_values", rt_dense_values, at_least=int(batched_input or bool(rt_nested_splits)))
    if not batched_input:
        return ()
    return (rt_nested_splits[0].size - 1,) if rt_nested_splits else rt_dense_values.shape[:1]


@to_variant.kernel(widen=False)
def to_variant_kernel(rt_nested_splits: list[Array], rt_dense_values: Array, output_shape: Ints) -> Array:
    if rt_nested_splits:
        row_lengths("rt_nested_splits", rt_nested_splits, len(rt_dense_values))
    # The inputs may be borrowed, and the variant outlives the call.
    whole = Ragged(tuple(splits.copy() for splits in rt_nested_splits), rt_dense_values.copy())
    return _pack(whole.rows(), output_shape) if output_shape else box(whole)


@to_variant.gradient("rt_dense_values")
def to_variant_gradient(grad: Tensor, rt_dense_values: Tensor) -> Tensor:
    return raw_ops._RaggedValues(encoded=grad, like=rt_dense_values)


from_variant = define(
    "RaggedTensorFromVariant(encoded_ragged: variant; input_ragged_rank: int >= -1, output_ragged_rank: int >= 0,"
    " Tvalues: type, Tsplits: type = int64)"
    " -> output_nested_splits: output_ragged_rank * Tsplits, output_dense_values: Tvalues",
    "Stacks the ragged tensors in a tensor of variants; an input_ragged_rank of -1 is inferred.",
    Tvalues=VALUES,
    Tsplits=INDICES,
)


@from_variant.check
def check_from_variant(encoded_ragged: Spec, input_ragged_rank: int, output_ragged_rank: int) -> Checked:
    inner = max(output_ragged_rank - encoded_ragged.rank, 0) if input_ragged_rank < 0 else input_ragged_rank
    require(
        output_ragged_rank == inner + encoded_ragged.rank or output_ragged_rank == inner == 0,
        f"output_ragged_rank is {output_ragged_rank}, but must be input_ragged_rank ({inner}) plus the rank of"
        f" encoded_ragged ({encoded_ragged.rank})",
    )
    return Checked([(None,)] * output_ragged_rank, None, inner=inner)


@from_variant.kernel
def from_variant_kernel(
    encoded_ragged: Array, inner: int, output_ragged_rank: int, Tvalues: DType, Tsplits: DType
) -> tuple[list[Array], Array]:
    items = _unpack(encoded_ragged)
    for rank, dtype in {(len(item.splits), item.values.dtype) for item in items}:
        require(rank == inner, f"encoded_ragged holds a tensor of ragged rank {rank}, but input_ragged_rank is {inner}")
        require(dtype == Tvalues.numpy, f"encoded_ragged holds values of type {dtype}, but Tvalues is {Tvalues}")
    for dtype in {splits.dtype for item in items for splits in item.splits}:
        require(dtype == Tsplits.numpy, f"encoded_ragged holds splits of type {dtype}, but Tsplits is {Tsplits}")
    if not encoded_ragged.ndim:
        return list(items[0].splits), items[0].values
    parts = [item.values if output_ragged_rank else item.values[None] for item in items] or [np.empty(0, Tvalues.numpy)]
    shapes = {part.shape[1:] if part.ndim else None for part in parts}
    require(len(shapes) == 1 and None not in shapes, f"the tensors in encoded_ragged do not stack: rows are {shapes}")
    if not output_ragged_rank:
        return [], np.concatenate(parts)
    levels = [np.array([len(item.splits[0]) - 1 if inner else len(item.values) for item in items], np.int64)]
    for level in range(inner):
        levels.append(
            np.concatenate([levels[0][:0], *(item.splits[level][1:] - item.splits[level][:-1] for item in items)])
        )
    nested = uniform_splits(encoded_ragged.shape) + [splits_of(lengths, Tsplits) for lengths in levels]
    return nested, np.concatenate(parts)


@from_variant.gradient("encoded_ragged")
def from_variant_gradient(grads: tuple[Any, Tensor], encoded_ragged: Tensor) -> Tensor:
    return raw_ops._RaggedRefill(layout=encoded_ragged, values=grads[1])


# Packing and stacking keep the values in their order, so each of these two is the gradient of the other.
refill = define(
    "_RaggedRefill(layout: variant, values: T) -> encoded: variant",
    "Shares values out among ragged tensors shaped like those in a layout.",
)
refill.check(lambda layout: layout.shape)
refill.gradient("values")(lambda grad, values: raw_ops._RaggedValues(encoded=grad, like=values))

values_of = define(
    "_RaggedValues(encoded: variant, like: T) -> values: T",
    "Joins the values of ragged tensors into the shape of another tensor.",
)
values_of.check(lambda like: like.shape)
values_of.gradient("encoded")(lambda grad, encoded: raw_ops._RaggedRefill(layout=encoded, values=grad))


@refill.kernel(widen=False)
def refill_kernel(layout: Array, values: Array) -> Array:
    models, flat = _unpack(layout), values.flatten()
    ends = accumulate(model.values.size for model in models)
    parts = (flat[end - model.values.size : end].reshape(model.values.shape) for model, end in zip(models, ends))
    return _pack(map(Ragged, (model.splits for model in models), parts), layout.shape)


@values_of.kernel(widen=False)
def values_of_kernel(encoded: Array, like: Array) -> Array:
    return np.concatenate([like.ravel()[:0], *(item.values.ravel() for item in _unpack(encoded))]).reshape(like.shape)


to_variant_grad = define(
    "RaggedTensorToVariantGradient(encoded_ragged_grad: variant, row_splits: Tsplits, dense_values_shape: static int32;"
    " Tvalues: type) -> dense_values_grad: Tvalues",
    "Joins the gradients of the variants that RaggedTensorToVariant made, with zeros for those that hold nothing.",
    Tvalues=VALUES,
    Tsplits=INDICES.preferring(int64),
)
to_variant_grad.not_differentiable()


@to_variant_grad.check
def check_to_variant_grad(row_splits: Spec, dense_values_shape: Array) -> Ints:
    require_rank("row_splits", row_splits, 1)
    return shape_from("dense_values_shape", dense_values_shape)


@to_variant_grad.kernel(widen=False)
def to_variant_grad_kernel(encoded_ragged_grad: Array, row_splits: Array, output_shape: Ints, Tvalues: DType) -> Array:
    item_size, items = math.prod(output_shape[1:]), encoded_ragged_grad.ravel().tolist()
    zeros = np.full(math.prod(output_shape), b"" if Tvalues.numpy.kind == "O" else 0, Tvalues.numpy)
    parts = [zeros[:0]]
    for at, item in enumerate(items):
        if type(item) is Ragged:
            require(item.values.dtype == Tvalues.numpy, f"encoded_ragged_grad holds values that are not {Tvalues}")
            parts.append(item.values.ravel())
        else:
            require(at + 1 < len(row_splits), f"row_splits has no row for item {at} of encoded_ragged_grad")
            parts.append(zeros[: max(int(row_splits[at + 1] - row_splits[at]), 0) * item_size])
    count = sum(map(len, parts))
    require(count == len(zeros), f"encoded_ragged_grad holds {count} values, but dense_values_shape is {output_shape}")
    return np.concatenate(parts).reshape(output_shape)
