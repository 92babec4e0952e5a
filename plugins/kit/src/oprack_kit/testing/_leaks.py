"""Finds memory that a C kernel never frees. Only glibc can say how much is in use."""

from __future__ import annotations

import ctypes
import gc
from collections.abc import Callable
from functools import cache

from oprack import errors
from oprack.pack.process import raise_if_signal
from oprack_kit.testing._calls import Trial
from oprack_kit.testing._fences import libc
from oprack_kit.testing._isolation import MismatchError, restart_clock, untimed

_SMALLEST_BLOCK = 16
_GLANCE, _PROOF = 12, 100  # Calls. The first is more than the allocator's cache of small blocks can hide.
_ROUNDS = 8  # Of proof. On free-threaded Python, caches go on filling for some hundreds of calls.


class _Heap(ctypes.Structure):
    _fields_ = tuple(
        (name, ctypes.c_size_t)
        for name in ("arena", "ordblks", "smblks", "hblks", "mapped", "usmblks", "fsmblks", "used", "free", "keepcost")
    )


def check_leaks(trial: Trial) -> None:
    kernel, plan, inputs = trial.kernel, trial.plan, trial.inputs
    if _heap() is None or kernel is None:
        return

    def refusing(work: Callable[[], object]) -> None:
        try:
            work()
        except errors.OpError as error:  # A kernel that refuses its input has to free its memory too.
            raise_if_signal(error)

    if lost := _growth(lambda: refusing(lambda: kernel.prepare(plan)(*inputs))):
        in_run = _growth(lambda: refusing(lambda: trial.runner(*inputs)))
        where = "`run`" if in_run else "`prepare`, which `destroy` should free"
        raise MismatchError(f"{kernel} leaks about {in_run or lost} bytes in each {where}")


def _growth(work: Callable[[], None]) -> int:
    """Return the bytes that each call loses. A cache that fills and then stops growing loses none."""
    work()
    lost = 0
    for calls in (_GLANCE, *[_PROOF] * _ROUNDS):
        before = _in_use(collect=calls == _PROOF)
        for _ in range(calls):
            restart_clock()
            work()
        lost = (_in_use(collect=calls == _PROOF) - before) // calls
        if lost < (_SMALLEST_BLOCK if calls == _PROOF else 1):
            return 0
    return lost


def _in_use(collect: bool) -> int:
    with untimed():  # Both take longer as the test process's heap grows.
        if collect:
            gc.collect()
        heap = _heap()
        now = heap() if heap else _Heap()
    return int(now.used + now.mapped)


@cache
def _heap() -> Callable[[], _Heap] | None:
    function = getattr(libc(), "mallinfo2", None)
    if function is not None:
        function.restype = _Heap
    return function
