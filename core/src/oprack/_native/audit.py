"""Lets the op checker stand in for the host, to see what a C kernel does with its memory and its tasks."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from oprack._native.host import ffi
from oprack._values.tensor import Array

Task = Callable[[int, int, int], None]  # Takes the first item, the end, and the worker.
_KINDS = {1: "an int", 2: "a float", 4: "a string"}
_LARGEST_STACK = 1 << 20


class Auditor(Protocol):
    """Its methods are called from C, so they must not raise. It keeps alive the arrays that it returns."""

    workers: int

    def allocate_state(self, size: int) -> Array | None: ...

    def scratch(self, worker: int) -> Array:
        """Return a worker's scratch, or for -1 the shared one."""

    def parallel_for(self, count: int, grain: int, task: Task, stack: Array) -> None:
        """Run a loop. `stack` has the bytes of the kernel's local variables."""

    def missing_attr(self, name: str, kind: str) -> None:
        """Note that the kernel read an attr that the call lacks. `kind` is what it was read as, if that is known."""


class Audit:
    """A `host_audit` whose functions call an auditor."""

    def __init__(self, auditor: Auditor) -> None:
        def parallel_for(count: int, grain: int, task: Any, context: Any, low: Any, high: Any) -> None:
            size = high - low if 0 < high - low < _LARGEST_STACK else 0  # A sanitizer may move variables elsewhere.
            stack = np.frombuffer(ffi.buffer(low, size), np.uint8)
            auditor.parallel_for(count, max(grain, 1), lambda *piece: task(context, *piece), stack)

        functions: dict[str, Callable[..., Any]] = {
            "allocate_state": lambda size: _address(auditor.allocate_state(size)),
            "scratch": lambda worker: _address(auditor.scratch(max(worker, -1))),
            "parallel_for": parallel_for,
            "missing_attr": lambda name, kind: auditor.missing_attr(
                ffi.string(name).decode(errors="replace"), _KINDS.get(kind, "")
            ),
        }
        fields = dict(ffi.typeof("host_audit").fields)
        self._callbacks = {name: ffi.callback(fields[name].type, function) for name, function in functions.items()}
        self.pointer = ffi.new("host_audit *", {"workers": auditor.workers, **self._callbacks})


def _address(array: Array | None) -> Any:
    return ffi.NULL if array is None else ffi.cast("void *", array.__array_interface__["data"][0])
