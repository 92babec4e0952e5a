"""What several families share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from oprack.pack import Array, Ints, Spec, require, require_rank

Shape = tuple[int, ...]


def zeros(shape: Ints, dtype: np.dtype[Any]) -> Array:
    """Return zeros, which for strings are empty."""
    return np.full(shape, b"", dtype) if dtype.hasobject else np.zeros(shape, dtype)


def single(name: str, value: Array) -> int:
    """Return a number that old graphs may hold in a vector of one."""
    require(value.size == 1 and value.ndim <= 1, f"{name} must be a scalar, but has shape {list(value.shape)}")
    return value.item()


def per_axis(name: str, values: Array, tensor: Spec) -> list[int]:
    """Return a vector that has an item for each axis of a tensor."""
    require_rank(name, values, 1)
    require(values.size == tensor.rank, f"{name} has {values.size} items, but the input has shape {list(tensor.shape)}")
    return list(values.tolist())


def margins(name: str, values: Array, axes: int) -> list[list[int]]:
    """Return the sizes before and after each axis, from a matrix with two columns."""
    require(values.shape == (axes, 2), f"{name} must have shape [{axes}, 2], not {list(values.shape)}")
    pairs = list(values.tolist())
    require((values >= 0).all(), f"{name} cannot be negative: {pairs}")
    return pairs


def replaced(shape: Ints, axis: int, *sizes: int | None) -> Sequence[Any]:
    """Return a shape with other sizes, or none, in place of one axis."""
    return (*shape[:axis], *sizes, *shape[axis + 1 :])
