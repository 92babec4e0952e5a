"""Finalizers that lose no signal. Python only prints an exception from `__del__` or a weak reference's callback."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _thread
import sys
import weakref
from collections.abc import Callable, Generator
from functools import partial
from typing import NoReturn

from oprack._process.signals import is_from_signal, signal_of


def when_dropped(function: Callable[[], object]) -> object:
    """Return a token that calls `function` when it is freed, unless Python is exiting. Keep it in an attribute.

    If a signal handler raises inside `function`, that is called again, and the exception then reaches the code that
    dropped the token. So `function` must be harmless when repeated. Unlike with `weakref.finalize`, it may refer to
    the token's owner, which the garbage collector then frees.
    """
    token = _waiting(function, sys.is_finalizing)
    next(token)
    return token


def _waiting(function: Callable[[], object], is_finalizing: Callable[[], bool]) -> Generator[None, None, object]:
    """A generator is closed inside its `try`, whereas a handler may run before a function's first line."""
    try:
        try:
            yield
        except GeneratorExit:
            if not is_finalizing():
                function()
    except BaseException as error:
        if not is_from_signal(error):
            raise
        function()
        return _Echo(error)  # Python frees it once the generator has ended.
    return None


class _Echo:
    """When it is freed, a signal seems to arrive, whose handler raises `error`. No Python code runs in between."""

    def __init__(self, error: BaseException) -> None:
        number = signal_of(error)
        usual = _signal.getsignal(number)

        def raise_again(_number: int, _frame: object) -> NoReturn:
            _signal.signal(number, usual)
            reference.clear()
            raise error

        reference = [weakref.ref(self, partial(next, map(_thread.interrupt_main, [number])))]  # type: ignore[arg-type]
        _signal.signal(number, raise_again)
