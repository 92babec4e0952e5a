"""Functions that make arrays, or move their elements."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

import oprack
from oprack import Tensor
from oprack.pack.api import Like, sizes
from oprack_tensorflow.private.numpy_api.promotion import array, asarray, inexact, ndim, offered, promoted, type_of


def _vector(numbers: Any) -> Any:
    """A shape, or some axes, may be one number."""
    if isinstance(numbers, oprack.TensorShape):
        return numbers.as_list()
    if isinstance(numbers, list | tuple):
        return [oprack.cast(n, oprack.int32) if oprack.is_tensor(n) else int(n) for n in numbers]
    return oprack.reshape(asarray(numbers, np.int32), [-1]) if not isinstance(numbers, int) else [numbers]


@offered
def full(shape: Any, fill_value: Like, dtype: Any = None) -> Any:
    return broadcast_to(asarray(fill_value, dtype), shape)


@offered
def zeros(shape: Any, dtype: Any = float) -> Any:
    return oprack.zeros(_vector(shape), type_of(dtype))


@offered
def ones(shape: Any, dtype: Any = float) -> Any:
    return oprack.ones(_vector(shape), type_of(dtype))


@offered
def zeros_like(a: Like, dtype: Any = None) -> Any:
    return oprack.zeros_like(asarray(a, dtype))


@offered
def ones_like(a: Like, dtype: Any = None) -> Any:
    return oprack.ones_like(asarray(a, dtype))


@offered
def eye(N: int, M: int | None = None, k: int = 0, dtype: Any = float) -> Tensor:
    return asarray(arange(N)[:, None] + k == arange(N if M is None else M), type_of(dtype))


@offered
def arange(start: Like, stop: Like = None, step: Like = 1, dtype: Any = None) -> Tensor:
    start, stop, step = promoted(*((0, start) if stop is None else (start, stop)), step)
    stop = oprack.where(step > 0, oprack.maximum(start, stop), oprack.minimum(start, stop))  # It may be empty.
    return asarray(oprack.range(start, stop, step), dtype)


@offered
def linspace(start: Like, stop: Like, num: int = 50, endpoint: bool = True, *, dtype: Any = float) -> Tensor:
    start, stop = map(inexact, promoted(start, stop))
    return asarray(oprack.linspace(start, stop, num + (not endpoint))[:num], dtype)


@offered
def copy(a: Like) -> Tensor:
    return asarray(a)


@offered
def atleast_1d(a: Like) -> Tensor:
    return array(a, ndmin=1)


@offered
def atleast_2d(a: Like) -> Tensor:
    return array(a, ndmin=2)


@offered
def broadcast_to(array: Like, shape: Any) -> Any:
    return oprack.broadcast_to(asarray(array), _vector(shape))


@offered
def reshape(a: Like, newshape: Any, order: str = "C") -> Any:
    if order not in ("C", "F"):
        raise ValueError(f"reshape: order must be 'C' or 'F', not {order!r}")
    if order == "F":
        return transpose(oprack.reshape(transpose(a), _vector(newshape)[::-1]))
    return oprack.reshape(asarray(a), _vector(newshape))


@offered
def ravel(a: Like) -> Any:
    return reshape(a, -1)


@offered
def expand_dims(a: Like, axis: int) -> Any:
    return oprack.expand_dims(asarray(a), axis)


@offered
def squeeze(a: Like, axis: Any = None) -> Any:
    return oprack.squeeze(asarray(a), axis)


@offered
def transpose(a: Like, axes: Sequence[int] | None = None) -> Any:
    return oprack.transpose(asarray(a), None if axes is None else [range(ndim(a))[axis] for axis in axes])


@offered
def moveaxis(a: Like, source: Any, destination: Any) -> Any:
    axes = range(ndim(a))
    moved = {axes[to]: axes[at] for at, to in zip(_vector(source), _vector(destination), strict=True)}
    others = (axis for axis in axes if axis not in moved.values())
    return transpose(a, [moved[axis] if axis in moved else next(others) for axis in axes])


@offered
def swapaxes(a: Like, axis1: int, axis2: int) -> Any:
    order = list(range(ndim(a)))
    order[axis1], order[axis2] = order[axis2], order[axis1]
    return transpose(a, order)


@offered
def flip(m: Like, axis: Any = None) -> Any:
    return oprack.reverse(asarray(m), list(range(ndim(m))) if axis is None else _vector(axis))


@offered
def concatenate(arys: Sequence[Like], axis: int | None = 0) -> Any:
    return oprack.concat(promoted(*(map(ravel, arys) if axis is None else arys)), axis or 0)


@offered
def stack(arrays: Sequence[Like], axis: int = 0) -> Any:
    return oprack.stack(promoted(*arrays), axis)


@offered
def tile(a: Like, reps: Any) -> Any:
    reps = _vector(reps)
    return oprack.tile(array(a, ndmin=len(reps)), [*[1] * (ndim(a) - len(reps)), *reps])


@offered
def repeat(a: Like, repeats: Like, axis: int | None = None) -> Any:
    return oprack.repeat(asarray(a), repeats, axis)


@offered
def diag(v: Like, k: int = 0) -> Any:
    return (oprack.linalg.diag if ndim(v) == 1 else oprack.linalg.diag_part)(asarray(v), k=k)


@offered
def sort(a: Like, axis: int | None = -1) -> Any:
    return oprack.sort(ravel(a) if axis is None else asarray(a), axis or 0)


@offered
def argsort(a: Like, axis: int | None = -1) -> Tensor:
    return asarray(oprack.argsort(ravel(a) if axis is None else asarray(a), axis or 0, stable=True), np.int64)


def from_the_end(indices: Like, size: Like) -> Any:
    """Count negative indices from the end."""
    indices = asarray(indices)
    if not indices.dtype.is_integer:
        raise IndexError(f"indices must be integers, not {indices.dtype.name}")
    indices = asarray(indices, np.int64)
    return oprack.where(indices < 0, indices + asarray(size, np.int64), indices)


@offered
def take_along_axis(arr: Like, indices: Like, axis: int | None) -> Any:
    x, indices = (moveaxis(each, axis or 0, -1) for each in (ravel(arr) if axis is None else arr, indices))
    size, indices = sizes(x, "take_along_axis")[-1], asarray(indices)
    batch = oprack.broadcast_dynamic_shape(oprack.shape(x)[:-1], oprack.shape(indices)[:-1])
    x, indices = (broadcast_to(each, oprack.concat([batch, oprack.shape(each)[-1:]], 0)) for each in (x, indices))
    return moveaxis(oprack.gather(x, from_the_end(indices, size), batch_dims=ndim(x) - 1), -1, axis or 0)


@offered
def take(a: Like, indices: Like, axis: int | None = None, *, mode: str = "clip") -> Any:
    """Unlike NumPy's, it clips by default, so that a negative index gives the first element."""
    if mode not in ("clip", "wrap"):
        raise ValueError(f"take: mode must be 'clip' or 'wrap', not {mode!r}")
    x, indices = ravel(a) if axis is None else asarray(a), asarray(indices, np.int64)
    size = oprack.shape(x, oprack.int64)[axis or 0]
    indices = indices % size if mode == "wrap" else oprack.clip_by_value(indices, 0, size - 1)
    return oprack.gather(x, indices, axis=axis or 0)


@offered
def pad(array: Like, pad_width: Like, mode: str, constant_values: Like = 0) -> Any:
    x = asarray(array)
    widths = oprack.broadcast_to(asarray(pad_width, np.int32), [ndim(x), 2])
    return oprack.pad(x, widths, mode.upper(), asarray(constant_values, x.dtype) if mode == "constant" else 0)


@offered
def meshgrid(*xi: Like, indexing: str = "xy") -> Any:
    return oprack.meshgrid(*map(asarray, xi), indexing=indexing)


@offered
def array_equal(a1: Like, a2: Like) -> Any:
    a, b = promoted(a1, a2)
    if not a.shape.is_compatible_with(b.shape):
        return asarray(False)
    return oprack.reduce_all(oprack.shape(a) == oprack.shape(b)) & oprack.reduce_all(a == b)
