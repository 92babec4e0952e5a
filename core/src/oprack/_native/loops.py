"""A prepared sequence of C kernels that runs again and again, as the body of a loop."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oprack._native.host import ffi, lib
from oprack._values.tensor import Array

Carry = tuple[int, int, int, int]  # The fields of a `host_carry`.
Store = tuple[int, int, int, Array | None, Array]  # The bases of an index, a length and an item; rows; their flags.

_new, _address_of = ffi.new, ffi.from_buffer
_LOOP, _BASES, _CARRIES, _STORES = map(ffi.typeof, ["host_loop *", "void *[]", "host_carry[]", "host_store[]"])
_INTEGERS = ffi.typeof("int64_t[]")


class NativeLoop:
    """One call's loop. `host.h` says what carries, stores and verdicts are.

    `resume` is that of a `NativeSteps`, or what its `resized` gave. Base 0 is for constants, base 1 is the arena, and
    the arrays follow.
    """

    ENDED, PAUSED, FULL, FAILED = lib.HOST_LOOP_ENDED, lib.HOST_LOOP_PAUSED, lib.HOST_LOOP_FULL, lib.HOST_LOOP_FAILED

    def __init__(
        self, resume: Any, arena: Any, arrays: Sequence[Array], carries: list[Carry], verdicts: list[int]
    ) -> None:
        steps, count = resume.args
        bases = _new(_BASES, [ffi.NULL, arena, *map(_address_of, arrays)])
        table, tests = _new(_CARRIES, carries), _new(_INTEGERS, verdicts)
        self._kept = resume, arena, arrays, bases, table, tests
        self._loop = _new(_LOOP, (steps, table, ffi.NULL, count, len(carries), 0, len(verdicts), bases, tests))

    @property
    def turns(self) -> int:
        """How many turns are complete."""
        return int(self._loop.turns)

    def store_in(self, stores: Sequence[Store]) -> None:
        """Say where the elements go that each turn puts in lists."""
        fields = [
            (index, length, item, rows[:1].nbytes, len(is_set), _address_of(rows), _address_of(is_set))
            if rows is not None
            else (index, length, 0, 0, len(is_set), ffi.NULL, _address_of(is_set))
            for index, length, item, rows, is_set in stores
        ]
        self._stores = fields, _new(_STORES, fields)
        self._loop.stores, self._loop.store_count = self._stores[1], len(fields)

    def full_stores(self) -> list[int]:
        """Return the positions of the stores whose lists are too short for this turn."""
        bases = self._loop.bases
        return [at for at, x in enumerate(self._stores[1]) if ffi.cast("int32_t *", bases[x.length])[0] > x.capacity]

    def run(self, turns: int, times: Array | None = None) -> int:
        """Complete at most so many more turns. `times` gets a row for each: the clock around each of the steps."""
        self._loop.times = ffi.NULL if times is None else _address_of("int64_t[]", times)
        return int(lib.host_repeat_steps(self._loop, turns))
