"""Exceptions that signal handlers raise, such as Ctrl-C or a timeout.

Python runs a handler in the main thread, at the start of any function and after any call or loop. So its exception can
come from nearly any line, and can be of any class.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]  # `signal` takes a millisecond to import, to make its enums.
import sys
from collections.abc import Callable, Generator, Iterator
from functools import partial, wraps
from itertools import pairwise
from types import CodeType, FrameType
from typing import Any, TypeVar

_Result = TypeVar("_Result")
_Manager = TypeVar("_Manager", bound=type)

_SIGNALS = range(1, _signal.NSIG)
_HAS_VARARGS = 0x04  # `inspect.CO_VARARGS`.


def raise_if_signal(error: BaseException) -> None:
    """Raise what a signal handler raised, if `error` is that or was raised `from` it.

    Call it first in an `except` clause that would swallow or reword an error. A `TimeoutError` is an `OSError`.
    """
    cause: BaseException | None = error
    for _ in range(16):  # Causes can form a circle.
        if cause is None:
            return
        if is_from_signal(cause):
            raise cause
        cause = cause.__cause__


def is_from_signal(error: BaseException) -> bool:
    """Say whether an exception is Ctrl-C, or has a signal handler's frame in its traceback."""
    if isinstance(error, KeyboardInterrupt):
        return True
    frames = []
    traceback = error.__traceback__
    while traceback is not None and (traceback := traceback.tb_next) is not None:  # The first frame caught it.
        if traceback.tb_frame.f_code is _Deferral.__call__.__code__:
            return True
        if not str(traceback.tb_frame.f_globals.get("__name__")).startswith("oprack."):  # The core has no handlers.
            frames.append(traceback.tb_frame)
    if not frames:
        return False
    installed = {_code_of(handler) for _, handler in _handlers()}
    return any(frame.f_code in installed or _was_handed_its_caller(frame) for frame in frames)


def signal_of(error: BaseException) -> int:
    """Return the signal whose handler raised an exception, or if that is no longer installed, the one for Ctrl-C."""
    codes, traceback = set(), error.__traceback__
    while traceback is not None:
        codes.add(traceback.tb_frame.f_code)
        traceback = traceback.tb_next
    return next((number for number, handler in _handlers() if _code_of(handler) in codes), _signal.SIGINT)


def _was_handed_its_caller(frame: FrameType) -> bool:
    """Recognise a handler that is no longer installed, by its last two arguments: a number and the frame it stopped."""
    code, values = frame.f_code, frame.f_locals
    arguments = [values.get(name) for name in code.co_varnames[: code.co_argcount]]
    if code.co_flags & _HAS_VARARGS:
        rest = values.get(code.co_varnames[code.co_argcount + code.co_kwonlyargcount])
        arguments += rest if type(rest) is tuple else ()
    return any(type(a) is int and type(b) is FrameType and b is frame.f_back for a, b in pairwise(arguments))


def _code_of(handler: Any) -> CodeType | None:
    while isinstance(handler, partial):
        handler = handler.func
    return getattr(handler, "__code__", None) or getattr(type(handler).__call__, "__code__", None)


def _handlers() -> Iterator[tuple[int, Any]]:
    return ((number, handler) for number in _SIGNALS if callable(handler := _signal.getsignal(number)))


class _Deferral:
    """Stands in for the handlers, and notes the signals that arrive. Ctrl-C pressed twice is not made to wait."""

    def __init__(self) -> None:
        self.handlers = {n: each for n, each in _handlers() if type(each) is not _Deferral or each.is_over}
        self.arrived: dict[int, Any] = {}
        self.is_over: bool = False

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if self.is_over or (number == _signal.SIGINT and self.arrived.pop(number, None)):
            self.handlers[number](number, frame)
        else:
            self.arrived[number] = self.handlers[number]

    def begin(self) -> None:
        try:
            for number in self.handlers:
                _signal.signal(number, self)
        except ValueError as refusal:  # This is not the main thread, so it runs no handlers.
            raise_if_signal(refusal)

    def end(self) -> None:
        try:
            self._put_back()
        except BaseException:  # From a handler that is back already.
            self._put_back()
            raise
        finally:
            self.is_over = True
            _deliver(list(self.arrived.items()))

    def _put_back(self) -> None:
        for number, handler in self.handlers.items():
            if _signal.getsignal(number) is self:
                _signal.signal(number, handler)


def defer_signals(function: Callable[..., _Result], *arguments: Any) -> _Result:
    """Return `function(*arguments)`, and only then run the handlers of the signals that arrived meanwhile.

    It is for short work that must not stop half way, such as an import. It costs some tens of microseconds.
    """
    deferral = _Deferral()
    try:
        deferral.begin()
        return function(*arguments)
    finally:
        deferral.end()


def _deliver(arrived: list[tuple[int, Any]]) -> None:
    if arrived:
        number, handler = arrived[0]
        try:
            handler(number, sys._getframe())
        finally:
            _deliver(arrived[1:])


def always_exits(manager: _Manager) -> _Manager:
    """Decorate a context manager's class, so that no signal can leave a `with` block entered.

    If a handler raises inside `__enter__` or `__exit__`, then `__exit__` is called once more. So that method must be
    harmless when repeated, and after an `__enter__` that did not finish. Its arguments are always None.
    """
    enter, leave = manager.__enter__, manager.__exit__  # type: ignore[attr-defined]

    @wraps(enter)
    def enter_or_leave(self: Any) -> Any:
        try:
            return enter(self)
        except BaseException as error:
            if is_from_signal(error):
                leave(self, None, None, None)
            raise

    manager.__enter__, manager.__exit__ = enter_or_leave, _Exit(leave)  # type: ignore[attr-defined]
    return manager


class _Exit:
    """An `__exit__` whose first instruction is inside a `try`.

    No function has that, since a handler may run as it starts, but a generator that was started earlier does. `with`
    fetches `__exit__` before it enters, which starts the generator. `min` is here as a function in C, which handlers
    cannot interrupt, that takes any arguments, resumes the generator for each, and returns the first, None.
    """

    def __init__(self, function: Callable[..., object]) -> None:
        self._function = function

    def __get__(self, manager: Any, owner: type | None = None) -> Callable[..., object]:
        if manager is None:
            return self._function
        leaving = _leaving(self._function, manager)
        next(leaving)
        return partial(min, None, None, key=leaving.send)


def _leaving(leave: Callable[..., object], manager: object) -> Generator[int, object, None]:
    try:
        yield 0
        leave(manager, None, None, None)
    except GeneratorExit:  # The block was never entered.
        raise
    except BaseException as error:
        if is_from_signal(error):
            leave(manager, None, None, None)
        raise
    while True:
        yield 0
