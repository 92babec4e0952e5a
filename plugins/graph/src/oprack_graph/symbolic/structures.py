"""Sizes inside what checks derive: tuples, lists, dicts, slices, dataclasses and object arrays."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from oprack import DType
from oprack_graph.symbolic.sizes import Size, key_of

_ATOMIC = frozenset([int, bool, float, str, bytes, type(None), type(...), DType])


def substituted(value: Any, function: Callable[[Size], Any]) -> Any:
    """Return a copy with `function` of each size in its place. Objects of other classes stay as they are."""
    kind = type(value)
    if kind in _ATOMIC:
        return value
    if kind is Size:
        return function(value)
    if isinstance(value, tuple | list):
        items = [substituted(item, function) for item in value]
        return tuple.__new__(kind, items) if isinstance(value, tuple) else items
    if kind is dict:
        return {key: substituted(item, function) for key, item in value.items()}
    if kind is slice:
        return slice(*substituted((value.start, value.stop, value.step), function))
    if kind is np.ndarray and value.dtype.hasobject:
        return object_array(substituted(value.ravel().tolist(), function), value.shape)
    if dataclasses.is_dataclass(kind):
        value = copy.copy(value)
        for field in dataclasses.fields(value):
            object.__setattr__(value, field.name, substituted(getattr(value, field.name), function))
    return value


def sizes_in(value: Any) -> list[Size]:
    found: list[Size] = []
    substituted(value, found.append)
    return found


def structure_key(value: Any) -> Hashable:
    """Return a key that is equal for equal structures. An object of another class is equal only to itself."""
    kind: Any = type(value)
    if kind is float:
        return kind, value.hex()  # It tells 0.0 from -0.0, and NaN equals itself.
    if kind in _ATOMIC or kind is Size:
        return key_of(value)
    if isinstance(value, tuple | list):
        return kind, *[structure_key(item) for item in value]
    if kind is dict:
        return dict, structure_key(list(value.items()))
    if kind is slice:
        return slice, structure_key((value.start, value.stop, value.step))
    if kind is np.ndarray:
        return kind, value.shape, structure_key(value.ravel().tolist())
    if isinstance(value, np.generic | range | frozenset | complex):
        return value
    if dataclasses.is_dataclass(kind):
        return id(kind), structure_key([getattr(value, field.name) for field in dataclasses.fields(value)])
    return id, id(value)


def object_array(items: list[Any], shape: tuple[int, ...]) -> np.ndarray[Any, np.dtype[Any]]:
    return np.fromiter(items, object, len(items)).reshape(shape)
