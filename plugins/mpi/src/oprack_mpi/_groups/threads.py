"""Groups of threads in this process, which read each other's arrays."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from oprack import errors
from oprack.pack import Array
from oprack.pack.process import fork_safe_lock
from oprack_mpi._groups.group import MERGES
from oprack_mpi._waiting import named


class Threads:
    """A group on top of `exchange(item)`, which waits for every member's item and returns them in order."""

    def __init__(self, noun: str, names: Sequence[object], place: int, exchange: Callable[[Any], list[Any]]) -> None:
        self.noun, self.names = noun, names
        self._place, self._exchange = place, exchange

    @contextmanager
    def meet(self, intent: str, timeout: float) -> Iterator[list[str]]:
        yield self._exchange(intent)

    def reduce(self, array: Array, merge: str) -> Array:
        return _merged(self._exchange(array), merge)

    def gather(self, array: Array) -> Array:
        return np.stack(self._exchange(array))

    def reduce_scatter(self, parts: Array, merge: str) -> Array:
        return _merged([theirs[self._place] for theirs in self._exchange(parts)], merge)

    def all_to_all(self, parts: Array) -> Array:
        return np.stack([theirs[self._place] for theirs in self._exchange(parts)])

    def broadcast(self, array: Array, sender: int) -> Array:
        return self._exchange(array)[sender]


def _merged(arrays: Sequence[Array], merge: str) -> Array:
    total = np.array(arrays[0])
    for array in arrays[1:]:
        MERGES[merge](total, array, out=total)
    return total


def alone() -> Threads:
    return Threads("rank", [0], 0, lambda item: [item])


class _Gathering:
    """The threads that have come for one instance of a collective."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.devices: list[str] = []  # In order of arrival.
        self.items: list[Any] = [None] * size
        self.barrier = threading.Barrier(size)


_lock = fork_safe_lock()
_changed = threading.Condition(_lock)  # `with _changed` is Python code, in which Ctrl-C could leave the lock held.
_open: dict[tuple[int, int], _Gathering] = {}

if hasattr(os, "register_at_fork"):  # The threads that had come are not in the child.
    os.register_at_fork(after_in_child=_open.clear)


def of_devices(device: str, size: int, keys: tuple[int, int], timeout: float) -> Threads:
    """Wait for the threads that call with the same keys, each on a device of its own. Devices give the order."""
    with _lock:
        gathering = _open.setdefault(keys, _Gathering(size))
        if gathering.size != size:
            raise errors.InvalidArgumentError(
                f"group_size is {size} on {device}, but {gathering.size} on {named('device', gathering.devices)}"
            )
        gathering.devices.append(device)
        if len(gathering.devices) == size:
            del _open[keys]
            _changed.notify_all()
        try:
            if not _changed.wait_for(lambda: len(gathering.devices) == size, timeout):
                came = named("device", gathering.devices)
                raise errors.DeadlineExceededError(f"of a group of {size}, only {came} came in {timeout:g} s")
        finally:
            if len(gathering.devices) < size:
                gathering.devices.remove(device)
                if not gathering.devices:
                    del _open[keys]
    devices = sorted(gathering.devices, key=lambda name: (name.partition(":")[0], int(name.partition(":")[2])))
    if len(set(devices)) < size:
        raise errors.InvalidArgumentError(f"each member needs a device of its own, but they are on {devices}")
    place = devices.index(device)

    def exchange(item: Any) -> list[Any]:
        try:
            gathering.items[place] = item
            gathering.barrier.wait(timeout)
            items = gathering.items.copy()
            gathering.barrier.wait(timeout)
        except threading.BrokenBarrierError:
            raise errors.AbortedError(f"one of {named('device', devices)} failed in the collective") from None
        return items

    return Threads("device", devices, place, exchange)
