"""For packs that read files: how a model's ops are kept to those that it may touch, and how bytes become text."""

from __future__ import annotations

import _thread
import codecs
from collections.abc import Callable
from contextlib import AbstractContextManager, ContextDecorator

from oprack import errors
from oprack._process.signals import always_exits

# Not a ContextVar, since kernels run in a context of their own.
_state = _thread._local()


@always_exits
class _Restriction(ContextDecorator):
    def __init__(self, allows: Callable[[str, bool], bool]) -> None:
        self._allows = allows

    def _recreate_cm(self) -> _Restriction:  # As a decorator, it makes one for each call.
        return _Restriction(self._allows)

    def __enter__(self) -> None:
        _state.restrictions = (*getattr(_state, "restrictions", ()), self)

    def __exit__(self, *exception: object) -> None:
        _state.restrictions = tuple(each for each in getattr(_state, "restrictions", ()) if each is not self)


def restrict_file_access(allows: Callable[[str, bool], bool]) -> AbstractContextManager[None]:
    """Let ops on this thread touch a file only if `allows(path, write)` is true, inside a `with` block."""
    return _Restriction(allows)


def current_file_access() -> Callable[[str, bool], bool] | None:
    """Return this thread's limits for `restrict_file_access`, or None. Work that runs later or elsewhere needs them."""
    rules = [each._allows for each in getattr(_state, "restrictions", ())]
    return (lambda path, write: all(allows(path, write) for allows in rules)) if rules else None


def check_file_access(path: str, write: bool = False) -> None:
    """Raise `PermissionDeniedError` if the running model may not touch this file. Call it before opening one."""
    if not all(each._allows(path, write) for each in getattr(_state, "restrictions", ())):
        raise errors.PermissionDeniedError(
            f"a model may not {'write' if write else 'read'} {path!r} unless its caller allows that when loading it"
        )


def decode_text(data: bytes, errors: str = "strict") -> str:
    """Return a file's text. It is UTF-8, unless it has the byte-order mark with which Windows writes wider text."""
    if b"\0" in data:  # As any wide text with one ASCII character has, which tells it from bytes that start alike.
        if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
            return data.decode("utf-32")
        if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return data.decode("utf-16")
    return data.decode("utf-8-sig", errors)
