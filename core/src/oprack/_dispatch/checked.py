"""What a check returns, and the limits that every output must keep."""

from __future__ import annotations

import math
import operator
import os
from collections.abc import Sequence
from functools import cache
from typing import Any, TypeGuard

import numpy as np

from oprack import errors
from oprack._sizes import SymbolicSize
from oprack._values.dtypes import DType

MAX_RANK = 64
_ONLY_INT = frozenset([int])

Shape = tuple[Any, ...] | None  # None, as a whole or as a dimension, depends on the data.


class Checked:
    """A shape for each output (a list of them for a list), and attrs derived for the kernels and the gradient."""

    __slots__ = ("derived", "shapes")

    def __init__(self, *shapes: Any, **derived: Any) -> None:
        self.shapes = shapes
        self.derived = derived


def flat_shapes(checked: Checked, places: Sequence[int | slice]) -> list[Shape]:
    if len(checked.shapes) != len(places):
        raise errors.InternalError(f"the check gave {len(checked.shapes)} shapes for {len(places)} outputs")
    shapes: list[Any] = []
    for place, shape in zip(places, checked.shapes):
        if isinstance(place, int):
            shapes.append(shape)
        else:
            shapes += [None] * (place.stop - place.start) if shape is None else shape
            if len(shapes) != place.stop:
                raise errors.InternalError("the check gave the wrong number of shapes for a list")
    return [shape and tuple([n if type(n) is int else _size(n) for n in shape]) for shape in map(_tuple, shapes)]


def _size(size: Any) -> Any:
    size = size.item() if isinstance(size, np.ndarray) else size
    return size if size is None or isinstance(size, SymbolicSize) else operator.index(size)


def is_whole(shape: Shape) -> TypeGuard[tuple[int, ...]]:
    """Say whether every size is a plain integer."""
    return shape is not None and _ONLY_INT.issuperset(map(type, shape))


def _tuple(shape: Any) -> Shape:
    return None if shape is None else tuple(shape)


def require_allocatable(shape: Sequence[int], dtype: DType) -> None:
    """Refuse at once a shape that is negative, or that this machine could never hold."""
    if len(shape) > MAX_RANK:
        raise errors.InvalidArgumentError(f"a result would have rank {len(shape)}, and the limit is {MAX_RANK}")
    if any(isinstance(size, SymbolicSize) for size in shape):
        return
    sizes = [int(size) for size in shape]
    if sizes and min(sizes) < 0:
        raise errors.InvalidArgumentError(f"a result would have a negative size: {sizes}")
    nbytes = math.prod(sizes) * dtype.size
    if nbytes > _memory_size():
        raise errors.ResourceExhaustedError(f"a {dtype} result of shape {sizes} needs {nbytes:,} bytes of memory")
    if not nbytes and math.prod(size for size in sizes if size) * dtype.size >= 2**63:
        raise errors.InvalidArgumentError(f"the shape {sizes} overflows 64 bits, although it is empty")


@cache
def _memory_size() -> int:
    try:
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    except (AttributeError, ValueError):
        return 1 << 46  # The allocation itself will have to say.
