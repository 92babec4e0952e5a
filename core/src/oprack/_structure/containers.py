"""The kinds of Python container that make up a nest, and how each is opened and made again."""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable, Iterable, Mapping, MappingView, Sequence
from functools import lru_cache, partial
from typing import Any, TypeAlias, TypeVar

from oprack._process.signals import raise_if_signal
from oprack._values.shape import TensorShape

Keys: TypeAlias = tuple[Hashable, ...] | None  # Of a mapping, or the fields of a record. None for a plain sequence.
Build: TypeAlias = Callable[[list[Any]], Any]  # Makes the container of new items. It refers to none of the old ones.
Opened: TypeAlias = tuple[type, Keys, Sequence[Any], Build]
_Class = TypeVar("_Class", bound=type)

_LEAVES = (str, bytes, bytearray, memoryview, TensorShape)
_wrappers: set[type] = set()


def transparent(wrapper: _Class) -> _Class:
    """Mark a class that only watches a list, tuple or dict. Nests take it for the plain one, and rebuild it as that."""
    _wrappers.add(wrapper)
    opener_of.cache_clear()
    return wrapper


def sorted_keys(keys: Iterable[Any]) -> list[Any]:
    """Return a mapping's keys in the order in which nests visit them."""
    keys = list(keys)
    try:
        return sorted(keys)
    except TypeError as error:  # Keys of mixed types.
        raise_if_signal(error)
        return sorted(keys, key=lambda key: (str(key), repr(key)))


@lru_cache(maxsize=1024)
def opener_of(kind: type) -> Callable[[Any], Opened] | None:
    """Return the function that opens containers of a type, or None if its values are leaves."""
    if issubclass(kind, _LEAVES):
        return None
    is_wrapper = not _wrappers.isdisjoint(kind.__mro__)
    if issubclass(kind, Mapping):
        return partial(_open_mapping, dict if is_wrapper else kind)
    if issubclass(kind, tuple) and isinstance(fields := getattr(kind, "_fields", None), tuple | list):
        return lambda record: (kind, tuple(fields), record, lambda items: kind(*items))
    if attributes := getattr(kind, "__attrs_attrs__", None):
        return partial(_open_attrs, kind, attributes)
    if issubclass(kind, MappingView | range):
        return lambda items: (list, None, list(items), list)
    if issubclass(kind, Sequence):
        plain: type = (tuple if issubclass(kind, tuple) else list) if is_wrapper else kind
        return lambda items: (plain, None, items, plain)
    return None


def _open_attrs(kind: type, attributes: Sequence[Any], record: Any) -> Opened:
    names = tuple(attribute.name for attribute in attributes)
    parameters = [getattr(attribute, "alias", None) or attribute.name.lstrip("_") for attribute in attributes]
    return kind, names, [getattr(record, name) for name in names], lambda items: kind(**dict(zip(parameters, items)))


def _open_mapping(kind: type, mapping: Mapping[Any, Any]) -> Opened:
    order = tuple(mapping)
    keys = tuple(sorted_keys(order))
    empty = None if kind is dict else _emptied(mapping)

    def build(items: list[Any]) -> Any:
        plain = dict.fromkeys(order)
        plain.update(zip(keys, items))
        if kind is dict:
            return plain
        if empty is None:
            try:
                return kind(plain)
            except TypeError as error:  # Its constructor wants something else.
                raise_if_signal(error)
                return plain
        result = copy.copy(empty)
        for key, item in plain.items():
            result[key] = item
        return result

    return kind, keys, [mapping[key] for key in keys], build


def _emptied(mapping: Mapping[Any, Any]) -> dict[Any, Any] | None:
    """Copy a dict's subclass without its items, which keeps such things as a `default_factory`."""
    if not isinstance(mapping, dict):
        return None
    try:
        empty = copy.copy(mapping)
        if empty is mapping:
            return None
        empty.clear()
    except TypeError as error:  # It is frozen.
        raise_if_signal(error)
        return None
    return empty
