"""How long anything may wait, how it waits, and how a failure is reported."""

from __future__ import annotations

import math
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable

TIMEOUT_SETTING = "OPRACK_COLLECTIVE_TIMEOUT"
_DEFAULT_TIMEOUT = 600.0
_SPIN_SECONDS, _LONGEST_NAP = 0.002, 0.01
_give_way: Callable[[], None] = getattr(os, "sched_yield", lambda: None)


def timeout_or_default(seconds: float | None) -> float:
    """Return a time limit in seconds. None, and 0 as in TensorFlow, ask for the default."""
    text = seconds or os.environ.get(TIMEOUT_SETTING) or _DEFAULT_TIMEOUT
    try:
        limit = float(text)
    except ValueError:
        limit = math.nan
    if not limit > 0:
        raise ValueError(f"{'a timeout' if seconds else TIMEOUT_SETTING} must be a positive number of seconds: {text}")
    return min(limit, threading.TIMEOUT_MAX / 2)


def poll(is_done: Callable[[], object], timeout: float) -> bool:
    """Ask until the answer is true or time is up. Naps grow with the wait, and add at most a twentieth to it."""
    start = time.monotonic()
    while not is_done():
        waited = time.monotonic() - start
        if waited > timeout:
            return False
        if waited < _SPIN_SECONDS:
            _give_way()
        else:
            time.sleep(min(waited / 20, _LONGEST_NAP))
    return True


def named(noun: str, numbers: Iterable[object]) -> str:
    """Spell "rank 1" or "ranks 1, 3"."""
    names = list(map(str, numbers))
    return f"{noun}{'s' * (len(names) > 1)} {', '.join(names)}"


def report(message: str) -> None:
    """Say why the job is about to end, and give the launcher time to pass that on."""
    sys.stdout.flush()
    sys.stderr.write(f"oprack: {message}; ending the job\n")
    sys.stderr.flush()
    time.sleep(0.2)
