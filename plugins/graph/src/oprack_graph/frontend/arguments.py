"""A function's arguments: which are tensors, what decides the trace, and whether they fit one."""

from __future__ import annotations

import reprlib
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from oprack import IndexedSlices, Tensor, TensorShape, convert_to_tensor, errors
from oprack.pack.runtime import array_of
from oprack_graph.frontend.spec import TensorSpec
from oprack_graph.frontend.structure import split
from oprack_graph.frontend.tensor import shape_of

_ARRAYS = (Tensor, np.ndarray, np.generic)


class SlicesSpec:
    """What a `TensorSpec` is for a tensor, for `IndexedSlices`."""

    def __init__(self, slices: IndexedSlices) -> None:
        self.parts = [TensorSpec.from_tensor(part) for part in split(slices)[1]]


class _Identity:
    """Keys an object that has no hash, such as a variable, and keeps it alive so that its id stays its own."""

    def __init__(self, target: object) -> None:
        self._target = target

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other._target is self._target

    def __hash__(self) -> int:
        return id(self._target)


def key_of(item: Any, tensors: list[Any]) -> Hashable:
    """Return all that a trace may depend on, and collect the tensors in the order of `map_leaves`."""
    kind: Any = type(item)
    if kind is Tensor:
        tensors.append(item)
        return item.dtype, array_of(item).shape
    if isinstance(item, (*_ARRAYS, TensorSpec)):
        tensor: Any = item if kind is TensorSpec else convert_to_tensor(item)
        tensors.append(tensor)
        return tensor.dtype, shape_of(tensor)
    if kind is IndexedSlices:
        return kind, key_of(split(item)[1], tensors)
    if isinstance(item, TensorShape):
        return kind, item
    if isinstance(item, list | tuple):
        return kind, *[key_of(each, tensors) for each in item]
    if isinstance(item, Mapping):
        return kind, *[(key, key_of(item[key], tensors)) for key in _ordered(item)]
    if isinstance(item, float | complex):
        return kind, repr(item)  # It tells 0.0 from -0.0, and NaN equals itself.
    if isinstance(item, set):
        return kind, frozenset(item)
    try:
        hash(item)
    except TypeError:
        return _Identity(item)
    return kind, item


def as_spec(leaf: Any) -> Any:
    """Return a `TensorSpec` for what becomes an input of the graph, and anything else as it is."""
    if isinstance(leaf, IndexedSlices):
        return SlicesSpec(leaf)
    if isinstance(leaf, np.ndarray | np.generic):
        leaf = convert_to_tensor(leaf)
    return TensorSpec.from_tensor(leaf) if isinstance(leaf, _ARRAYS) else leaf


def conform(expected: Any, item: Any, path: str, tensors: list[Tensor]) -> None:
    """Collect the tensors of an argument, which must fit the nest of specs that was traced."""
    if type(expected) is TensorSpec:
        tensors.append(_conform_tensor(expected, item, path))
    elif type(expected) is SlicesSpec:
        conform(expected.parts, split(item)[1], path, tensors)
    elif isinstance(expected, Mapping):
        if not isinstance(item, Mapping) or item.keys() != expected.keys():
            raise TypeError(f"{path} must be a dict with the keys {list(expected)}, not {reprlib.repr(item)}")
        for key in _ordered(expected):
            conform(expected[key], item[key], f"{path}[{key!r}]", tensors)
    elif isinstance(expected, list | tuple) and not isinstance(expected, TensorShape):
        if not isinstance(item, list | tuple) or len(item) != len(expected):
            raise TypeError(f"{path} must be a list of {len(expected)} items, not {reprlib.repr(item)}")
        for position, pair in enumerate(zip(expected, item)):
            conform(*pair, f"{path}[{position}]", tensors)
    elif key_of(item, []) != key_of(expected, []):
        raise TypeError(f"{path} was {reprlib.repr(expected)} in the trace, so it cannot be {reprlib.repr(item)}")


def _conform_tensor(spec: TensorSpec, item: Any, path: str) -> Tensor:
    if type(item) is Tensor and item.dtype is spec.dtype and spec.shape.rank == len(shape := array_of(item).shape):
        for wanted, size in zip(spec.shape, shape):  # The usual case, done quickly.
            if wanted != size and wanted is not None:
                break
        else:
            return item
    try:
        tensor = item if type(item) is Tensor else convert_to_tensor(item, spec.dtype)
    except errors.InvalidArgumentError as error:
        raise TypeError(f"{path} must fit {spec}: {error}") from None
    if tensor.dtype is not spec.dtype or not spec.shape.is_compatible_with(tensor.shape):
        raise TypeError(f"{path} must fit {spec}, but has shape {tensor.shape} and dtype {tensor.dtype}")
    return tensor


def _ordered(mapping: Mapping[Any, Any]) -> list[Any]:
    return sorted(mapping, key=lambda key: (str(key), repr(key)))
