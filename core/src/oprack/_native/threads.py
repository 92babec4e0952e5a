"""The size of the thread pool."""

from __future__ import annotations

import math
import operator
import os
import warnings
from collections.abc import Callable, Iterator

from oprack._process.signals import raise_if_signal

MAX_THREADS = 256

_requested = 0
_apply: Callable[[int], None] | None = None


def connect(apply: Callable[[int], None]) -> None:
    """Tell the host its size, now and whenever that changes."""
    global _apply
    _apply = apply
    apply(thread_count())


def thread_count() -> int:
    return min(_requested or _from_environment() or available_cores(), MAX_THREADS)


def set_thread_count(count: int) -> None:
    global _requested
    if not 0 <= operator.index(count) <= MAX_THREADS:
        raise ValueError(f"the number of threads must be from 1 to {MAX_THREADS}, or 0 for the default, not {count}")
    _requested = int(count)
    if _apply:
        _apply(thread_count())


def _from_environment() -> int:
    value = os.environ.get("OPRACK_NUM_THREADS", "").strip()
    if value and not value.isdecimal():
        warnings.warn(f"OPRACK_NUM_THREADS is {value!r}, which is not a number of threads; ignoring it", stacklevel=2)
    return int(value) if value.isdecimal() else 0


def available_cores(root: str = "/") -> int:
    """Count the cores that this process may use, given its affinity and its control groups' quotas."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min([cores, *map(math.ceil, _quotas(root))]))


def _quotas(root: str) -> Iterator[float]:
    """Yield the quota, in cores, of each control group that we are in. A parent's limits its children."""
    for line in _read(root, "proc/self/cgroup").splitlines():
        _, controllers, group = (*line.split(":", 2), "", "")[:3]
        if controllers and "cpu" not in controllers.split(","):
            continue
        parts = [part for part in group.split("/") if part]
        for depth in range(len(parts) + 1):
            folder = os.path.join(root, "sys/fs/cgroup", "cpu" if controllers else "", *parts[:depth])
            files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
            fields = " ".join(_read(folder, file) for file in files).split()
            if len(fields) == 2 and all(field.isdecimal() and int(field) for field in fields):
                yield int(fields[0]) / int(fields[1])


def _read(folder: str, name: str) -> str:
    try:
        with open(os.path.join(folder, name), "rb") as file:
            return file.read().decode(errors="replace")
    except OSError as error:
        raise_if_signal(error)
        return ""
