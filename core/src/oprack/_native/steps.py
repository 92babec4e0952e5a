"""A prepared sequence of C kernels, which runs in one call."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from oprack import errors
from oprack._native import buffers
from oprack._native.host import failure, ffi, lib, text
from oprack._native.kernel import NativePlan
from oprack._registry.kernel import DeclinedError
from oprack._values.spec import Spec
from oprack._values.tensor import Array

_ALIGNMENT = 64

Operand = tuple[int, int]  # The index of a base address, and an offset from it in bytes.


# What a step's kernel sees in place of its plan's: each tensor's shape, some constant inputs, and some int attrs.
Changes = tuple[Sequence[Sequence[Any]], Mapping[int, Sequence[Any]], Mapping[str, Sequence[Any]]]


class NativeSteps:
    """Each step is a plan's `run.native`, with an operand for each input and output. All shapes must be known.

    `run(bases, failed)` takes a list of addresses, `NULL` for constants, and returns 0 or a status for `failure`.
    `resume(0, bases)` does the same in slices of 20 ms, between which Python sees signals. It returns 0 at the end,
    a positive number to be called with again, or a negative one for `failure_in`.
    """

    NULL: Any = ffi.NULL
    address_of: Callable[[Array], Any] = staticmethod(ffi.from_buffer)
    owns_memory: Callable[[Array], bool] = staticmethod(buffers.owns_memory)

    def __init__(self, steps: Sequence[tuple[NativePlan, Sequence[Operand]]]) -> None:
        self._plans = [plan for plan, _ in steps]
        self._operands = [ffi.new("host_operand[]", list(operands)) for _, operands in steps]
        table = self._table = ffi.new(
            "host_step[]", [(plan._pointer, at) for plan, at in zip(self._plans, self._operands)]
        )
        self.failed = ffi.new("int64_t *")  # Learns the position of a step that fails.
        self.run: Callable[[list[Any], Any], int] = partial(lib.host_run_steps, table, len(steps))
        self.resume: Callable[[int, list[Any]], int] = partial(lib.host_resume_steps, table, len(steps))

    def failure(self, status: int) -> tuple[int, errors.OpError]:
        """Return the position of the step that failed, and its error."""
        position = self.failed[0]
        return position, failure(status, self._plans[position].kernel.op + ": ")

    def failure_in(self, progress: int) -> tuple[int, errors.OpError]:
        """The same for what `resume` returned."""
        position, status = divmod(-1 - progress, 1 << 32)
        return position, failure(int(ffi.cast("int32_t", status)), self._plans[position].kernel.op + ": ")

    def numbers(self, operands: Sequence[Sequence[tuple[Any, Any]]], changes: Sequence[Changes | None]) -> list[Any]:
        """Lay out each step's operands and changes as `resized` takes them. Any object may stand for a number."""
        flat: list[Any] = []
        for plan, places, changed in zip(self._plans, operands, changes, strict=True):
            flat += [*(number for place in places for number in place), int(changed is not None)]
            if changed is not None:
                shapes, values, attrs = changed
                for at, shape in enumerate(shapes):
                    flat += [*shape, int(at in values), *values.get(at, ())]
                for name in (text(plan._pointer.attrs[at].name) for at in range(plan._pointer.attr_count)):
                    flat += [int(name in attrs), *attrs.get(name, ())]
        return flat

    def resized(self, numbers: Array) -> Callable[[int, list[Any]], int]:
        """Return `resume` for the same kernels on other sizes, or raise `DeclinedError`. It must not outlive this."""
        count = len(self._plans)
        table = lib.host_resize_steps(self._table, count, ffi.from_buffer("int64_t[]", numbers), numbers.size)
        if not table:
            raise DeclinedError(text(lib.host_message()))
        return partial(lib.host_resume_steps, ffi.gc(table, lib.host_free_steps), count)

    @staticmethod
    def allocator(spec: Spec) -> Callable[[], Array]:
        """Return a function that makes uninitialised arrays for an output. Large ones reuse memory."""
        shape, storage, nbytes = spec.shape, spec.dtype.numpy, spec.size * spec.dtype.size
        if nbytes < buffers.SMALLEST_POOLED:
            return partial(np.empty, shape, storage)
        capacity = buffers.capacity_for(nbytes)
        return lambda: buffers.lease(shape, storage, capacity)[0]

    @staticmethod
    def arena(nbytes: int) -> Any:
        """Return the address of new, aligned memory. It lives as long as the address does; `len` is its size."""
        memory = np.empty(nbytes + _ALIGNMENT, np.uint8)
        start = -memory.__array_interface__["data"][0] % _ALIGNMENT
        return ffi.from_buffer(memory[start : start + nbytes])
