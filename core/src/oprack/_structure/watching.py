"""Tells a restore that is waiting when an object gains a child.

A `Trackable` says so itself. A list, deque or dict cannot, so for as long as a checkpoint has more for it, its owner
holds a stand-in. That hands every call to the original, which other references to it therefore go on sharing.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from operator import is_
from typing import Any

from oprack._structure.containers import transparent
from oprack._structure.trackable import Trackable, attributes_of

_WATCHABLE = (list, deque, dict)
_NOT_FORWARDED = {
    "__class_getitem__", "__getattribute__", "__init__", "__new__", "__reduce__", "__sizeof__", "fromkeys",
}  # fmt: skip


class _StandIn:
    __slots__ = ()
    _base: Any
    _original: Any
    _listener: Callable[[], None] | None

    def _refresh(self) -> None:
        """Copy the original's items, since C code reads them here, and tell of any change."""
        base, original = self._base, self._original
        is_dict = base is dict
        own, theirs = (base.values(self), original.values()) if is_dict else (base.__iter__(self), original)
        if base.__len__(self) != len(original) or not all(map(is_, own, theirs)):
            base.clear(self)
            base.__init__(self, original)
            if self._listener:
                self._listener()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return (self._base, (self._original,)) if type(self._original) is self._base else (unwatched, (self._original,))


def _forwarded(name: str) -> Callable[..., Any]:
    def method(self: _StandIn, /, *args: Any, **kwargs: Any) -> Any:
        self._refresh()
        result = getattr(self._original, name)(*map(unwatched, args), **kwargs)
        self._refresh()
        if self._base is dict and isinstance(result, _WATCHABLE):  # `setdefault` may have just got it a stand-in.
            result = next((item for item in self._original.values() if unwatched(item) is result), result)
        return self if result is self._original and self._listener else result

    return method


@cache
def _stand_in_class(base: type) -> Any:
    names = [name for name, member in vars(base).items() if callable(member) and name not in _NOT_FORWARDED]
    members = {name: _forwarded(name) for name in names}
    slots = {"__slots__": ("_listener", "_original"), "_base": base}
    return transparent(type(f"Watched{base.__name__.title()}", (_StandIn, base), members | slots))


def unwatched(item: Any) -> Any:
    """Return the container that a stand-in is for, or any other object as it is."""
    return item._original if isinstance(item, _StandIn) else item


class _Listener:
    """A callback that copies and pickles of its owner go without."""

    def __init__(self, callback: Callable[[], None]) -> None:
        self.callback = callback

    def __call__(self) -> None:
        self.callback()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()


def watch_children(item: Any, owner: Any, callback: Callable[[], None]) -> Callable[[], None] | None:
    """Call back whenever `item`, a child of `owner`, may have gained a child. Returns the function that ends that.

    Returns None for an object that cannot be watched. The latest watcher of an object replaces any earlier one.
    """
    if isinstance(item, Trackable):
        listener = vars(item)["_deferred_restore"] = _Listener(callback)

        def forget() -> None:
            if vars(item).get("_deferred_restore") is listener:
                del vars(item)["_deferred_restore"]

        return forget
    base = next((base for base in _WATCHABLE if isinstance(item, base)), None)
    if base is None:
        return None
    stand_in = _stand_in_class(base)(item)
    stand_in._original, stand_in._listener = item, callback
    _replace(owner, lambda child: unwatched(child) is item, stand_in)

    def put_back() -> None:
        stand_in._listener = None
        _replace(owner, lambda child: child is stand_in, item)

    return put_back


def _replace(owner: Any, is_old: Callable[[Any], bool], new: Any) -> None:
    """Change a child without telling its owner, whose `__setattr__` may do anything."""
    base: Any = next((base for base in _WATCHABLE if isinstance(owner, base)), None)
    if base is not None:
        for key, child in list(owner.items() if base is dict else enumerate(owner)):
            if is_old(child):
                base.__setitem__(owner, key, new)
    for name, child in attributes_of(owner).items():
        if is_old(child):
            with suppress(AttributeError, TypeError):  # Not every class lets that be done.
                object.__setattr__(owner, name, new)
