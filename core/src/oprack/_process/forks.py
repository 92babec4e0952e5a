"""Makes a forked child usable, although the parent's other threads vanish from it in the middle of their work.

Before a fork, it waits for those threads to finish what they import for oprack and to leave the locks made here.
"""

from __future__ import annotations

import _thread
import os
import sys
import time
import weakref
from types import FrameType
from typing import Any

_PATIENCE = 10.0  # Seconds. A thread that takes longer may be waiting for the one that forks.

_locks: set[weakref.ref[Any]] = set()
_held: dict[int, list[Any]] = {}  # By the thread that is forking.


def fork_safe_lock() -> _thread.RLock:
    """Return a reentrant lock that is free in a forked child. A fork waits for it, so what it guards is whole there.

    Take it with `with`, which no signal can interrupt, and never wait for another thread while holding it.
    """
    lock = _thread.RLock()
    _locks.add(weakref.ref(lock, _locks.discard))  # A callback written in Python would swallow a Ctrl-C.
    return lock


def _living_locks() -> list[Any]:
    return [lock for reference in list(_locks) if (lock := reference()) is not None]


def _before_fork() -> None:
    held = _held[_thread.get_ident()] = []
    deadline = time.monotonic() + _PATIENCE
    while (busy := _take_all(held)) is not None or _others_are_importing():
        if time.monotonic() > deadline:
            return
        _release(held)  # Other threads take locks in any order, so wait for one only while holding none.
        if busy is None:
            time.sleep(0.002)
        elif busy.acquire(timeout=max(deadline - time.monotonic(), 0)):
            held.append(busy)


def _take_all(held: list[Any]) -> Any:
    """Take every lock that is free, and return one that is not."""
    busy = None
    for lock in _living_locks():
        if lock.acquire(blocking=False):
            held.append(lock)
        else:
            busy = lock
    return busy


def _release(held: list[Any]) -> None:
    while held:
        held.pop().release()


def _others_are_importing() -> bool:
    for thread, innermost in sys._current_frames().items():
        frame: FrameType | None = innermost
        is_importing = is_ours = False
        while frame is not None and thread != _thread.get_ident():
            is_importing |= frame.f_code.co_name == "_find_and_load"
            is_ours |= str(frame.f_globals.get("__name__")).startswith("oprack")
            frame = frame.f_back
        if is_importing and is_ours:
            return True
    return False


def _after_fork_in_parent() -> None:
    _release(_held.pop(_thread.get_ident(), []))


def _after_fork_in_child() -> None:
    _after_fork_in_parent()
    _held.clear()
    for lock in _living_locks():
        if lock.acquire(blocking=False):
            lock.release()
        else:  # Its holder outlasted our patience.
            lock._at_fork_reinit()
    _abandon_imports()


def _abandon_imports() -> None:
    """Forget an import that a vanished thread had only just begun, or the child would wait for it for ever."""
    import_locks = getattr(sys.modules.get("_frozen_importlib"), "_module_locks", {})
    for name, reference in list(import_locks.items()):
        if getattr(reference(), "owner", None) not in (None, _thread.get_ident()):
            del import_locks[name]
            if getattr(getattr(sys.modules.get(name), "__spec__", None), "_initializing", False):
                del sys.modules[name]


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork_in_parent, after_in_child=_after_fork_in_child)
