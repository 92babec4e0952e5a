"""The checks that many ops share. Each raises `InvalidArgumentError` and names the argument."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from oprack._sizes import SymbolicSize
from oprack._values.spec import Spec
from oprack._values.tensor import Array
from oprack.errors import InvalidArgumentError

Ints: TypeAlias = Sequence[int]


def require(condition: Any, message: str) -> None:
    """Refuse the call unless `condition` holds. The op's name is added to the message."""
    if not condition:
        raise InvalidArgumentError(message)


def require_rank(
    name: str, tensor: Spec | Array, rank: int | None = None, *, at_least: int = 0, at_most: int = 64
) -> None:
    """Refuse an input unless it has this rank, or one within these bounds."""
    low, high = (at_least, at_most) if rank is None else (rank, rank)
    found = tensor.rank if isinstance(tensor, Spec) else len(tensor.shape)
    if not low <= found <= high:
        wanted = str(low) if low == high else f"at least {low}" if high == 64 else f"{low} to {high}"
        shape = "unknown" if isinstance(found, SymbolicSize) else list(tensor.shape)  # A proof would try every rank.
        raise InvalidArgumentError(f"{name} must have rank {wanted}, but has shape {shape}")


def require_same_shape(**tensors: Spec | Array) -> tuple[int, ...]:
    """Return the shape that the tensors share."""
    (first, model), *others = tensors.items()
    for name, tensor in others:
        if tensor.shape != model.shape:
            raise InvalidArgumentError(
                f"{first} and {name} must have the same shape, not {list(model.shape)} and {list(tensor.shape)}"
            )
    return model.shape


def require_indices(name: str, indices: Array, limit: int) -> None:
    """Refuse any index outside [0, limit). This reads values, so it belongs in a kernel."""
    if indices.size and (indices.min() < 0 or indices.max() >= limit):
        at = np.argwhere((indices < 0) | (indices >= limit))[0].tolist()
        raise InvalidArgumentError(f"{name}{at or ''} = {indices[tuple(at)]} is not in [0, {limit})")


def scalar(name: str, value: Array) -> Any:
    """Return the Python value of an array of rank 0."""
    if value.ndim:  # Spares a loop's kernels a call on every turn.
        require_rank(name, value, 0)
    return value.item()


def shape_from(name: str, sizes: Array) -> tuple[int, ...]:
    """Return the shape that a vector of sizes spells."""
    require_rank(name, sizes, 1)
    require(sizes.size <= 64, f"{name} has {sizes.size} dimensions, and the limit is 64")
    shape = tuple(sizes.tolist())
    require(all(size >= 0 for size in shape), f"{name} cannot have a negative size: {list(shape)}")
    return shape


def normalize_axis(axis: int, rank: int, name: str = "axis") -> int:
    """Return an axis counted from the front."""
    if not -rank <= axis < rank:
        raise InvalidArgumentError(f"{name} is {axis}, which is not in [{-rank}, {rank})")
    return int(axis) % rank


def normalize_axes(axes: Array | Ints, rank: int, name: str = "axis") -> tuple[int, ...]:
    """Return distinct axes counted from the front, in increasing order."""
    given = np.ravel(axes).tolist()
    normalized = sorted({normalize_axis(axis, rank, name) for axis in given})
    if len(normalized) != len(given):
        raise InvalidArgumentError(f"{name} names an axis twice: {given}")
    return tuple(normalized)


def broadcast_shapes(**shapes: Ints) -> tuple[int, ...]:
    """Return the shape that the named shapes broadcast to."""
    result: list[int] = []
    for shape in shapes.values():
        result[:0] = [1] * (len(shape) - len(result))
        for axis, size in enumerate(shape, len(result) - len(shape)):
            if (unknown := _broadcast_unknown(result[axis], size)) is not None:
                result[axis] = unknown
            elif result[axis] == 1:
                result[axis] = size
            elif size not in (1, result[axis]):
                described = " and ".join(f"{name} {list(shape)}" for name, shape in shapes.items())
                raise InvalidArgumentError(f"the shapes of {described} do not broadcast")
    return tuple(result)


def _broadcast_unknown(first: int, second: int) -> int | None:
    if isinstance(first, SymbolicSize):
        return first.broadcast(second)
    return second.broadcast(first) if isinstance(second, SymbolicSize) else None
