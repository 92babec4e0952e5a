"""`experimental_enable_numpy_behavior`: NumPy's promotion, indexing and methods, for every tensor in the process."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

import oprack
from oprack import Tensor
from oprack.pack import provided
from oprack.pack.api import sizes
from oprack_tensorflow.modules import private
from oprack_tensorflow.private.numpy_api import arrays, maths
from oprack_tensorflow.private.numpy_api.promotion import asarray, inexact, ndim, promoted

_ARITHMETIC = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow"]
_COMPARISONS = ["lt", "le", "gt", "ge", "eq", "ne"]


@private("python.ops.numpy_ops.np_config.enable_numpy_behavior")
@private("experimental.numpy.experimental_enable_numpy_behavior")
def enable(prefer_float32: bool = False, dtype_conversion_mode: str = "legacy") -> None:
    if prefer_float32 or dtype_conversion_mode != "legacy":
        raise NotImplementedError("oprack promotes types only as NumPy does: it has no prefer_float32 or other modes")
    _add_members()


@cache
def _add_members() -> None:
    members: dict[str, Any] = {
        "T": property(arrays.transpose),
        "size": property(lambda x: x.shape.num_elements() if x.shape.is_fully_defined() else oprack.size(x)),
        "astype": asarray,
        "tolist": lambda x: np.asarray(x).tolist(),
        "ravel": arrays.ravel,
        "flatten": arrays.ravel,
        "reshape": lambda x, *shape, order="C": arrays.reshape(x, shape[0] if len(shape) == 1 else shape, order),
        "transpose": lambda x, *axes: arrays.transpose(x, axes[0] if len(axes) == 1 else axes or None),
        "clip": maths.clip,
        "max": provided("tensorflow_name", "experimental.numpy.max"),
        "min": provided("tensorflow_name", "experimental.numpy.min"),
    }
    for kind in Tensor, oprack.Variable:
        for name in (*_ARITHMETIC, *(f"r{name}" for name in _ARITHMETIC), *_COMPARISONS):
            setattr(kind, f"__{name}__", _promoting(getattr(kind, f"__{name}__"), name.endswith("truediv")))
        setattr(kind, "__matmul__", _multiplying(kind.__matmul__))  # noqa: B010
    for name, member in (members | {"__getitem__": _indexing(Tensor.__getitem__)}).items():
        setattr(Tensor, name, member)


def _is_numeric(x: Any) -> bool:
    if isinstance(x, Tensor | oprack.Variable):
        return bool(x.dtype.is_numeric or x.dtype.is_bool)
    return isinstance(x, int | float | complex) or (isinstance(x, np.ndarray | np.generic) and x.dtype.kind in "biufc")


def _promoting(method: Callable[..., Any], is_division: bool) -> Callable[..., Any]:
    def operate(x: Any, y: Any) -> Any:
        if not (_is_numeric(x) and _is_numeric(y)):
            return method(x, y)
        return method(*(map(inexact, promoted(x, y)) if is_division else promoted(x, y)))

    return operate


def _multiplying(method: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, y: maths.matmul(x, y) if _is_numeric(y) else method(x, y)


def _indexing(basic: Callable[..., Tensor]) -> Callable[..., Any]:
    def get_item(x: Tensor, index: Any) -> Any:
        items = index if isinstance(index, tuple) else (index,)
        if not any(map(_is_array, items)):
            return basic(x, index)
        parts: list[Any] = []  # A mask stands for the coordinates of its true elements.
        masks = {}
        for item in items:
            if _is_array(item) and asarray(item).dtype.is_bool:
                masks[len(parts)] = asarray(item).shape
                parts += maths.where(item)
            else:
                parts.append(item)
        spare = ndim(x) - sum(part is not None and part is not ... for part in parts)
        # Slices go first, keeping the axes that arrays and integers then pick from.
        picks, axis = {}, 0
        chosen = [at for at, part in enumerate(parts) if not (part is None or part is ... or isinstance(part, slice))]
        x = basic(x, tuple(slice(None) if at in chosen else part for at, part in enumerate(parts)))
        for at, part in enumerate(parts):
            if at in masks and not masks[at].is_compatible_with(x.shape[axis : axis + len(masks[at])]):
                raise IndexError(f"a mask of shape {masks[at]} does not fit {x.shape} at axis {axis}")
            if at in chosen:
                picks[axis] = arrays.from_the_end(part, sizes(x, "indexing")[axis])
            axis += spare if part is ... else 1
        zeros = sum(map(oprack.zeros_like, picks.values()))
        coordinates = oprack.stack([pick + zeros for pick in picks.values()], -1)
        picked = oprack.gather_nd(arrays.moveaxis(x, [*picks], [*range(len(picks))]), coordinates)
        start = min(picks) if chosen[-1] - chosen[0] < len(chosen) else 0  # Picks that are apart come first.
        return arrays.moveaxis(picked, [*range(ndim(zeros))], [*range(start, start + ndim(zeros))])

    return get_item


def _is_array(item: Any) -> bool:
    return isinstance(item, list | tuple) or (isinstance(item, Tensor | np.ndarray) and bool(item.ndim))
