"""`tensor[index]`, as a call of StridedSlice."""

from __future__ import annotations

from typing import Any

import numpy as np

from oprack import _ops
from oprack._sizes import SymbolicSize
from oprack._values import dtypes
from oprack._values.convert import convert
from oprack._values.operand import Operand
from oprack._values.tensor import Tensor

_LARGEST = 2**63 - 1


def get_item(tensor: Tensor, index: Any) -> Tensor:
    if isinstance(index, Operand | np.ndarray) and dtypes.bool_ == index.dtype:
        return _ops.boolean_mask(tensor, convert(index))
    return _ops.named("StridedSlice")(input=tensor, **slice_arguments(index))


def slice_arguments(index: Any) -> dict[str, Any]:
    """Translate a Python index into the bounds and masks that StridedSlice and its kin take."""
    bounds: list[tuple[Any, Any, Any]] = []
    masks = dict.fromkeys(("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"), 0)
    for position, item in enumerate(index if isinstance(index, tuple) else (index,)):
        bit = 1 << position
        if isinstance(item, slice):
            masks["begin_mask"] |= bit * (item.start is None)
            masks["end_mask"] |= bit * (item.stop is None)
            bounds.append((_bound(item.start, 0), _bound(item.stop, 0), _bound(item.step, 1)))
        elif item is None or item is Ellipsis:
            masks["new_axis_mask" if item is None else "ellipsis_mask"] |= bit
            bounds.append((0, 0, 1))
        else:
            masks["shrink_axis_mask"] |= bit
            start = _bound(item, 0)
            bounds.append((start, start + 1, 1))
    begin, end, strides = map(list, zip(*bounds)) if bounds else [np.zeros(0, np.int32)] * 3
    return {"begin": begin, "end": end, "strides": strides, **masks}


def _bound(value: Any, default: int) -> Any:
    if value is None:
        return default
    if isinstance(value, SymbolicSize):
        return value
    if isinstance(value, Operand):
        if value.dtype.is_integer and not value.shape.rank:
            tensor = value.as_tensor()
            return int(tensor) if type(tensor) is Tensor else _ops.cast(tensor, dtypes.int64)
    elif not isinstance(value, bool) and np.ndim(value) == 0 and hasattr(value, "__index__"):
        return max(-_LARGEST, min(value.__index__(), _LARGEST - 1))
    raise TypeError(
        f"{value!r} cannot index a tensor: use integers, slices, None, ..., or one boolean mask; "
        "raw_ops.GatherV2 takes a list of indices"
    )
