"""Hands a loop's values to the host, and takes them back.

It reports no error of its own. When a turn fails in C, it gives back the values as they were before that turn, and
Python, running the turn again, raises what it always would.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from time import perf_counter_ns
from typing import Any, Protocol

import numpy as np

from oprack import DType, errors
from oprack.pack import Array, provide, provided, runtime
from oprack.pack.process import raise_if_signal
from oprack.pack.runtime import array_of
from oprack_graph.backends.python.emitter import Emitted
from oprack_graph.backends.python.runs import FIRST_ARRAY
from oprack_graph.backends.python.support import take_arena
from oprack_graph.ir import GraphFunction
from oprack_graph.loops.emitter import Table, emit_turn
from oprack_graph.loops.lists import UnsuitedError
from oprack_graph.loops.turn import Turn, turn_of
from oprack_graph.lowering.program import Program
from oprack_graph.runtime.arrivals import Variation
from oprack_graph.runtime.control import Builder, Shortcut
from oprack_graph.runtime.segment import Context, Segment, tick

_NO_LIMIT = 2**62
_TIMED_TURNS = 256  # For each report.
_BYTES_PER_TURN = 1 << 18  # About as much can be copied in the time that Python spends on a turn.
_PATIENCE = 8  # For so many calls, a loop that has never run in C is tried again.


class OpenList(Protocol):
    """A tensor list as arrays, which the `control` pack provides. `rows` is None while their shape is unknown."""

    rows: Array | None
    is_set: Array
    has_shape: Array  # Whether the list itself knows the whole shape of its elements.
    length: int
    description: object  # Equal for lists of one length, type and element shape.

    def accepts(self, shape: tuple[int, ...]) -> bool: ...
    def grow(self) -> bool: ...
    def closed(self, length: int) -> Array: ...


# Takes a handle, the type, whether the loop sets rows, the capacity, and the most bytes to copy.
Opener = Callable[[Array, DType | None, bool, int, int], OpenList | None]


@provide("graph", "native_loop")
def native_loop(iteration: GraphFunction, builder: Builder) -> Shortcut | None:
    """Return what runs a loop's turns in C, unless no shapes would allow that."""
    try:
        return _Driver(turn_of(builder.shared.simplified(iteration), builder.shared.simplified), builder).run
    except UnsuitedError:
        return None


class _TurnSegment(Segment):
    def __init__(self, turn: Turn, builder: Builder) -> None:
        function, self._turn = turn.function, turn
        values = [*function.inputs, *(value for node in function.nodes for value in node.outputs)]
        variation = Variation(function)
        variation.from_shapes = turn.sizes
        context = Context(function, {value: at for at, value in enumerate(values)}, variation, builder)
        super().__init__(context, 0, len(function.nodes))

    def _emit_program(self, program: Program, keep: object) -> Emitted:
        return emit_turn(program, self._turn, self._context.places, keep)


@dataclasses.dataclass
class _Call:
    """The state of the loop between stretches in C. A list's length stands in its place among the values."""

    values: list[Any]
    lists: Mapping[int, OpenList]
    limit: int
    turns: int = 0


class _Driver:
    def __init__(self, turn: Turn, builder: Builder) -> None:
        self._turn, self._builder, self._segment = turn, builder, _TurnSegment(turn, builder)
        self._loop_class = runtime.NativeLoop
        self._prologue = turn.prologue and builder.executable(turn.prologue).run
        self._reads_variables = turn.prologue is not None and turn.prologue.is_stateful
        self._open: Opener | None = provided("graph", "open_list") if turn.lists else None
        self._read = [at for at, use in turn.lists.items() if use.arrays]
        self._changed = {store.position for store in turn.stores}
        self._written = {store.position for store in turn.stores if store.item}
        self._capacities = {at: 16 * use.grows for at, use in turn.lists.items()}  # Then what the last call needed.
        self._chances: float = _PATIENCE

    def run(self, state: list[Any], turns_so_far: int, limit: int = _NO_LIMIT) -> tuple[list[Any], bool]:
        """Run as many turns as C can. Return the values after them, and whether another turn follows."""
        native = self._loop_class
        if self._chances <= 0 or (call := self._enter(state, turns_so_far, limit)) is None:
            return state, True
        outcome: int | None = native.PAUSED
        while outcome == native.PAUSED and call.turns < limit:
            outcome = self._stretch(call)
        if outcome == native.FAILED:  # The turn may have overwritten its inputs, but `state` is as it was.
            return self.run(state, turns_so_far, call.turns) if call.turns else (state, True)
        if not call.turns:
            self._chances -= not turns_so_far
            return state, True
        self._chances = np.inf
        return self._leave(call, state), outcome != native.ENDED

    def _enter(self, state: list[Any], turns_so_far: int, limit: int) -> _Call | None:
        values, lists, allowance = state.copy(), {}, _BYTES_PER_TURN * (1 + turns_so_far)
        for at, use in self._turn.lists.items():
            assert self._open is not None
            opened = self._open(state[at], use.dtype, at in self._written, self._capacities[at], allowance)
            if opened is None or (use.arrays and opened.rows is None):
                return None
            lists[at], values[at] = opened, np.array(opened.length, np.int32)
        for at, use in self._turn.lists.items():
            for twin in use.twins:
                if lists[twin].description != lists[at].description:
                    return None
        for at in self._turn.carried:
            values[at] = values[at].copy()
        return _Call(values, lists, limit)

    def _leave(self, call: _Call, state: list[Any]) -> list[Any]:
        values = call.values
        for at, opened in call.lists.items():
            length = int(values[at])
            values[at] = opened.closed(length) if at in self._changed else state[at]
            if self._capacities[at]:
                self._capacities[at] = max(length, 16)
        for at, value in self._turn.settled.items():
            values[at] = array_of(value.constant)  # type: ignore[arg-type]
        return values

    def _table(self, call: _Call) -> tuple[Table | None, list[Any]]:
        """Return the turn for the shapes at hand, and its slots."""
        slots, segment = call.values.copy(), self._segment
        try:
            if self._prologue:
                slots += self._prologue(call.values.copy())
        except Exception as error:
            raise_if_signal(error)
            return None, slots
        for at in self._read:
            slots += call.lists[at].rows, call.lists[at].is_set, call.lists[at].has_shape
        slots.append(None)
        instance = segment.instances.get(segment.key(slots)) or segment.prepare(slots)
        instance.used = tick()
        instance.run(slots)
        return slots[-1], slots

    def _stretch(self, call: _Call) -> int | None:
        """Run turns until the loop ends, or its arrays change. None says that it cannot run in C."""
        native, lists, arenas = self._loop_class, call.lists, self._builder.arenas
        table, slots = self._table(call)
        if table is None or not all(lists[at].accepts(shape) for at, shape in table.item_shapes):
            return None
        try:
            arrays = [slots[source] if isinstance(source, int) else source() for source in table.sources]
            arena = take_arena(arenas, table.arena_size)
        except (MemoryError, errors.ResourceExhaustedError) as error:
            raise_if_signal(error)
            return None
        loop = native(table.resume, arena, arrays, table.carries, table.verdicts)
        outcome = self._repeat(loop, table, call)
        arenas.append(arena)
        call.turns += (turns := loop.turns)
        for at, carry in zip(self._turn.carried, table.carries):
            call.values[at] = arrays[carry[turns % 2] - FIRST_ARRAY]
        return outcome

    def _repeat(self, loop: runtime.NativeLoop, table: Table, call: _Call) -> int:
        lists, limit, outcome = call.lists, call.limit - call.turns, loop.PAUSED
        run = loop.run if self._builder.report is None else _Timed(loop, table, self._builder.report).run
        while True:
            if table.stores:
                loop.store_in([(*bases, lists[at].rows, lists[at].is_set) for at, *bases in table.stores])  # type: ignore[misc]
            if outcome == loop.FULL:  # Only the stores of this turn are left to do.
                if (outcome := loop.run(1)) != loop.FULL:
                    return outcome
            else:
                while (outcome := run(limit - loop.turns)) == loop.PAUSED and loop.turns < limit:
                    if self._reads_variables:
                        limit = loop.turns + 1  # Then they are read again, since the loop may be waiting for one.
                if outcome != loop.FULL:
                    return outcome
            if not all(lists[at].grow() for at in {table.stores[at][0] for at in loop.full_stores()}):
                return loop.FAILED


@dataclasses.dataclass
class _Timed:
    loop: runtime.NativeLoop
    table: Table
    report: Callable[..., None]

    def run(self, turns: int) -> int:
        """Run some turns, and report the time of each of their kernels."""
        loop, plans = self.loop, [*self.table.plans, None]
        times = np.empty((min(turns, _TIMED_TURNS), len(plans)), np.int64)
        before, start = loop.turns, perf_counter_ns()
        outcome = loop.run(len(times), times)
        if count := loop.turns - before + (outcome == loop.FULL):
            self.report(plans * count, (times[:count].ravel() + (start - times[0, 0])).tolist(), ())
        return outcome
