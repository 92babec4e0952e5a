"""`while` and `for`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from operator import or_
from types import FunctionType
from typing import Any

import oprack
from oprack import Tensor, raw_ops
from oprack.pack import staging
from oprack.pack.process import raise_if_signal
from oprack.pack.staging import UNUSED, NamedNests
from oprack_autograph.runtime.branches import Block, if_, nothing, stage_if, truth
from oprack_autograph.runtime.cursors import Cursor, Indexed, cursor_of, elements
from oprack_autograph.runtime.state import Slot, State, Unset, read
from oprack_autograph.runtime.unrolling import FirstIteration

MAX_GUARDED = 256  # Iterations of a Python loop that are traced after a `break` or `return` on a tensor.


@dataclass(frozen=True)
class LoopOptions:
    maximum_iterations: Any = None


Options = Callable[[], LoopOptions] | None


def while_(test: Callable[[], Any], body: Block, state: State, stops: Sequence[str], options: Options) -> None:
    loop = _Loop(state, stops, options)
    holds = truth(test())
    while holds is True:
        body()
        if isinstance(stopped := loop.stopped(), Tensor):
            return loop.stage(test, body)
        holds = not stopped and truth(test())
    if isinstance(holds, Tensor):
        loop.stage(test, body, holds)


def for_(iterable: Any, body: FunctionType, state: State, stops: Sequence[str], options: Options) -> None:
    loop = _Loop(state, stops, options)
    cursor = cursor_of(iterable) if staging.is_tracing() else None
    if cursor is None:
        return loop.unroll(iterable, body)
    if cursor.length == 0:
        return
    if cursor.length is not None and options is None:
        with FirstIteration(body, state) as first:
            body(cursor.take())
        loop.copies = 1
        stopped = loop.stopped()
        if stopped is True or cursor.length == 1:
            return
        must_unroll = first.needs_python() or (stopped is False and first.is_cheap_to_repeat(cursor.length))
        if must_unroll or not loop.try_to_stage_over(cursor, body):
            loop.unroll(elements(cursor, cursor.length - 1), body)
    else:
        loop.stage_over(cursor, body)


class _MoreToCarry(Exception):
    """The body has assigned an item that the loop did not carry, so it must be traced again."""


class _Loop:
    def __init__(self, state: State, stops: Sequence[str], options: Options) -> None:
        self._state = state
        self._stops = [state.variables[name] for name in stops]
        self._options = options
        self.copies = 0  # Of the body, in a loop that is one loop to the user. See `Stager.repetition`.

    def stopped(self) -> Tensor | bool:
        flags = [slot.get() for slot in self._stops]
        return any(flag is True for flag in flags) or reduce(or_, [f for f in flags if f is not False] or [False])

    def _enter(self, body: Callable[..., object], *item: Any) -> None:
        for slot in self._stops:
            slot.set(False)  # As they are, if the body runs at all.
        if not self.copies:
            body(*item)
            return
        with staging.stager().repetition(self.copies):
            body(*item)

    def unroll(self, iterable: Iterable[Any], body: FunctionType) -> None:
        """Run a loop in Python. Once it may have been left on a tensor, each iteration is a branch."""
        stopped, guarded = self.stopped(), 0
        for position, item in enumerate(iterable):
            if stopped is False:
                self._enter(body, item)
            elif isinstance(iterable, range) and len(rest := iterable[position:]) > MAX_GUARDED:
                return self.stage_over(Indexed(len(rest), lambda index: rest.start + index * rest.step), body)
            elif (guarded := guarded + 1) > MAX_GUARDED:
                raise ValueError(
                    f"a Python loop that is left on a tensor may go on for {MAX_GUARDED} iterations at most; "
                    "loop over a tensor, a range or a dataset instead"
                )
            else:
                if_(stopped, nothing, lambda: self._enter(body, item), self._state)  # noqa: B023
            self.copies += bool(self.copies)
            if (stopped := self.stopped()) is True:
                break

    def try_to_stage_over(self, cursor: Cursor, body: FunctionType) -> bool:
        """Stage the rest, or change nothing if the body needs Python's values, such as a counter to index a list."""
        state, copies = self._state, self.copies
        carried, before = state.carried.copy(), state.save() | {slot: slot.get() for slot in cursor.slots}
        try:
            self.stage_over(cursor, body)
        except (TypeError, ValueError) as error:
            raise_if_signal(error)
            if self.copies != copies:  # Another iteration is in the graph already.
                raise
            state.carried = carried
            state.restore(before)
            return False  # If the fault is another, the next iteration raises it again.
        return True

    def stage_over(self, cursor: Cursor, body: FunctionType) -> None:
        self._state.carried += cursor.slots
        self.stage(cursor.has_next, lambda: body(cursor.take()))

    def stage(self, test: Callable[[], Any], body: Block, holds: Tensor | None = None) -> None:
        """Stage the rest of a loop. The test ends each iteration, so that it is skipped after a `break`."""
        state = self._state
        verdict, count = Slot("the loop's condition", holds), Slot("the count of iterations", 0)
        limit = self._options().maximum_iterations if self._options else None
        state.carried += [verdict] if limit is None else [verdict, count]
        if limit is not None:
            limit = oprack.convert_to_tensor(limit)
            count.set(oprack.constant(0, limit.dtype))

        def decide() -> None:
            stopped = self.stopped() if limit is None else (count.get() >= limit) | self.stopped()
            if_(stopped, lambda: verdict.set(False), lambda: verdict.set(truth(test())), state)

        def advance() -> None:
            self._enter(body)
            count.set(count.get() + 1)
            decide()

        if holds is None:
            decide()
        elif limit is not None:
            verdict.set(holds & (limit > 0))
        self._define_by_first_iteration(oprack.convert_to_tensor(verdict.get()), advance)
        while True:
            with suppress(_MoreToCarry):
                return self._trace(verdict, advance)

    def _trace(self, verdict: Slot, advance: Block) -> None:
        state = self._state
        before = state.save()
        carried = [slot for slot in state.carried if not isinstance(before[slot], Unset)]

        def step(values: NamedNests) -> NamedNests:
            state.forget_all_but(carried)
            state.restore({slot: values[slot.label] for slot in carried})
            advance()
            if assigned := [slot for slot in state.watched if slot.get() is not before[slot]]:
                state.carried += assigned
                raise _MoreToCarry
            return {slot.label: read(slot.get()) for slot in carried}

        try:
            initial = {slot.label: before[slot] for slot in carried}
            final = staging.stager().loop(lambda values: values[verdict.label], step, initial, {})
        finally:
            state.restore(before)
        state.forget_all_but(carried)
        state.restore({slot: final[slot.label] for slot in carried})

    def _define_by_first_iteration(self, runs: Tensor, advance: Block) -> None:
        """A loop needs its variables' types beforehand. If one is None or has no value, an iteration goes first."""
        state = self._state
        needed = {state.variables[name] for name in state.after}
        empty = [
            slot
            for slot in state.carried
            if slot.get() is None or (isinstance(slot.get(), Unset) and (slot in needed or not slot.is_local))
        ]
        if not empty:
            return
        stage_if(runs, advance, nothing, state, only_in_body=empty)
        self.copies += 1
        for slot in empty:
            if slot in needed and not (slot.get() is None or slot.get() is UNUSED or isinstance(slot.get(), Unset)):
                raw_ops.Assert(condition=runs, data=[f"{slot.label} has no value, since its loop ran no iteration"])
