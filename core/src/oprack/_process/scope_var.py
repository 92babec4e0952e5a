"""`ScopeVar`: state that a `with` block sets, such as the active tape or the current name scope."""

from __future__ import annotations

import _thread  # `threading` takes longer to import than all of this package.
from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar, copy_context
from typing import Any, Generic, TypeVar

from oprack._process.signals import always_exits

_Value = TypeVar("_Value")


class ScopeVar(Generic[_Value]):
    """Like a `ContextVar`, it has a value for each asyncio task. But a thread never sees that of another thread.

    Threads inherit their parent's context on free-threaded Python, and under `asyncio.to_thread`.
    """

    __slots__ = ("_default", "_thread", "_variable")

    def __init__(self, name: str, default: _Value) -> None:
        self._default = default
        self._thread = _this_thread
        # None for the default, which the fastest paths test for by themselves. Otherwise a thread and its value.
        self._variable: ContextVar[tuple[object, _Value] | None] = ContextVar(name, default=None)

    def get(self) -> _Value:
        """Return this thread's value."""
        state = self._variable.get()
        return self._default if state is None or state[0] is not self._thread.token else state[1]

    def set(self, value: _Value) -> None:
        """Change this thread's value."""
        self._variable.set(None if value is self._default else (self._thread.token, value))

    def scoped(self, value: _Value) -> AbstractContextManager[_Value]:
        """Return a context manager, for one use, that sets the value and restores it whatever signal arrives."""
        return _Setting(self, value)


def in_callers_scopes(function: Callable[[], _Value]) -> Callable[[], _Value]:
    """Return the function, to be called once by a thread that takes turns with this one, inside this one's scopes."""
    context, token = copy_context(), _this_thread.token

    def call() -> _Value:
        own, _this_thread.token = _this_thread.token, token
        try:
            return context.run(function)
        finally:
            _this_thread.token = own

    return call


class _ThisThread(_thread._local):
    def __init__(self) -> None:
        self.token = object()  # Unlike a thread's number, it is never used again.


_this_thread = _ThisThread()


@always_exits
class _Setting:
    __slots__ = ("_previous", "_value", "_variable")

    def __init__(self, variable: ScopeVar[Any], value: Any) -> None:
        self._variable, self._value = variable, value
        self._previous: tuple[Any, ...] = ()

    def __enter__(self) -> Any:
        self._previous = (self._variable.get(),)
        self._variable.set(self._value)
        return self._value

    def __exit__(self, *exception: object) -> None:
        if self._previous:
            self._variable.set(*self._previous)
