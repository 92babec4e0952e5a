"""What lists and arrays of tensors share: partly known shapes, and joining and splitting elements."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeGuard, TypeVar

import numpy as np

from oprack import DType, errors, resource, string
from oprack.pack import Array, require, require_allocatable, require_rank

MAX_ELEMENTS = 1 << 20  # That an op may make out of nothing: from an empty tensor, or from slots that are not set.

Partial = tuple[int | None, ...] | None  # None is an unknown rank or size.
Held = TypeVar("Held")


class Unset:
    """What an empty slot of variants reads as. It is the zero of whatever it is added to."""

    def zeros_like(self) -> "Unset":
        return self

    def __add__(self, other: Held) -> Held:
        return other

    __radd__ = __add__


def describe(shape: Partial) -> str:
    return "of unknown rank" if shape is None else str(list(shape))


def merge(a: Partial, b: Partial) -> Partial:
    """Return all that two descriptions of one element's shape say."""
    if a is None or a == b:
        return b
    if b is None:
        return a
    if len(a) != len(b) or any(m is not None and n is not None and m != n for m, n in zip(a, b)):
        raise errors.InvalidArgumentError(f"the element shapes {describe(a)} and {describe(b)} do not agree")
    return tuple([n if m is None else m for m, n in zip(a, b)])


def is_whole(shape: Partial) -> TypeGuard[tuple[int, ...]]:
    return shape is not None and None not in shape


def known(shape: Partial) -> Any:
    require(is_whole(shape), f"no element is set, and element_shape is {describe(shape)}")
    return shape


def zeros(shape: Sequence[int], dtype: DType) -> Array:
    require_allocatable(shape, dtype)
    require(dtype is not resource or 0 in shape, f"an element of type {dtype} is not set")
    if dtype.numpy.hasobject:
        return np.full(shape, b"" if dtype is string else Unset(), object)
    return np.zeros(shape, dtype.numpy)


def stack(items: Mapping[int, Array], count: int, shape: Partial, dtype: DType) -> Array:
    """Stack `count` elements, of which those that are not among the items are zero."""
    for item_shape in {item.shape for item in items.values()}:
        shape = merge(shape, item_shape)
    full = (count, *known(shape))
    require_allocatable(full, dtype)
    result = np.empty(full, dtype.numpy) if len(items) == count else zeros(full, dtype)
    for index, item in items.items():
        result[index, ...] = item
    return result


def unstack(tensor: Array) -> list[Array]:
    return list(tensor) if tensor.ndim > 1 else [tensor[index, ...] for index in range(len(tensor))]


def rest_of(items: Iterable[Array], rest: Partial) -> Any:
    """Return the shape, past the first axis, of elements that are to be concatenated."""
    for shape in {item.shape for item in items}:
        require(shape, "scalar elements cannot be concatenated")
        rest = merge(rest, shape[1:])
    return known(rest)


def concatenate(items: Sequence[Array], rest: Sequence[int], dtype: DType) -> tuple[Array, Array]:
    """Return the elements joined, and the length of each."""
    return np.concatenate(items) if items else zeros((0, *rest), dtype), np.array(
        [len(item) for item in items], np.int64
    )


def split(tensor: Array, lengths: Array) -> list[Array]:
    sizes = lengths.tolist()
    require(min(sizes, default=0) >= 0, f"lengths cannot be negative, but has {min(sizes, default=0)}")
    require(sum(sizes) == len(tensor), f"lengths add up to {sum(sizes)}, but the tensor has {len(tensor)} rows")
    return np.split(tensor, np.cumsum(lengths)[:-1]) if sizes else []


def open_handle(name: str, handle: Array, kind: type[Held]) -> Held:
    """Return the object in a resource or variant scalar."""
    if handle.ndim or not isinstance(held := handle.item(), kind):
        require_rank(name, handle, 0)
        raise errors.InvalidArgumentError(f"{name} is a {type(handle.item()).__name__}, not a {kind.__name__}")
    return held
