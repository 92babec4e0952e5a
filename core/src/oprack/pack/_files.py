"""For packs that read files: how a model's ops are kept to those that it may touch, and how bytes become text."""

from __future__ import annotations

import codecs
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from oprack import errors

# Not a ContextVar, since kernels run in a context of their own.
_state = threading.local()


@contextmanager
def restrict_file_access(allows: Callable[[str, bool], bool]) -> Iterator[None]:
    """Let ops on this thread touch a file only if `allows(path, write)` is true, inside a `with` block."""
    outer = getattr(_state, "rules", ())
    _state.rules = (*outer, allows)
    try:
        yield
    finally:
        _state.rules = outer


def check_file_access(path: str, write: bool = False) -> None:
    """Raise `PermissionDeniedError` if the running model may not touch this file. Call it before opening one."""
    if not all(allows(path, write) for allows in getattr(_state, "rules", ())):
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
