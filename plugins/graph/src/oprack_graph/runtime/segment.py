"""A stretch of a function whose shapes all follow from those that arrive, and the programs that serve it.

A call looks for an instance: a program that is bound to just its sizes. Failing that, it binds a program whose guards
accept them. Only if there is none does it compile. No lock is held, so threads that meet a new shape together each
prepare it, and none waits.
"""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple, Protocol

from oprack import resource
from oprack.pack.process import raise_if_signal
from oprack.pack.runtime import Undecided
from oprack_graph.backends.python.emitter import Emitted, Host, emit
from oprack_graph.backends.python.source import FunctionWriter
from oprack_graph.ir import GraphFunction, Value
from oprack_graph.lowering.lower import Lowered, constant_handles, lower
from oprack_graph.lowering.program import Program
from oprack_graph.lowering.specialise import Shared, variable_shape
from oprack_graph.runtime.arrivals import MAX_KEYED, Arrivals, Variation
from oprack_graph.shapes import state_in

MAX_INSTANCES = 64  # For each segment. The least recently used goes first.
MAX_PROGRAMS = 16

Slots = list[Any]
tick = itertools.count().__next__
_last_use = attrgetter("used")


class Owner(Host, Protocol):
    shared: Shared
    allows_symbols: bool


class Context(NamedTuple):
    """What the segments of one function share."""

    function: GraphFunction
    places: Mapping[Value, int]  # Among the slots.
    variation: Variation
    owner: Owner


class Instance:
    """`run(slots)` returns the position of the node that comes next."""

    __slots__ = ("run", "used")

    def __init__(self, emitted: Emitted, bound: tuple[Any, ...]) -> None:
        self.run: Callable[[Slots], int] = partial(emitted.run, bound)
        self.used = tick()


class _Compiled(NamedTuple):
    lowered: Lowered
    arrivals: Arrivals


class Segment:
    def __init__(self, context: Context, start: int, stop: int) -> None:
        self.instances: dict[Hashable, Instance] = {}
        self._context, self._start, self._stop = context, start, stop
        self._programs: list[tuple[Hashable, Emitted]] = []  # Each with its form, the most recently used first.
        nodes = context.function.nodes[start:stop]
        made = {value for node in nodes for value in node.outputs}
        arriving = dict.fromkeys(x for node in nodes for x in node.inputs if x not in made and x.constant is None)
        self._arriving = [(value, context.places[value]) for value in arriving]
        states = dict.fromkeys(state_in(handle) for node in nodes for _, handle in constant_handles(node))
        self._states = [state for state in states if state is not None]
        self.key = self._write_key()

    @classmethod
    def first(cls, context: Context, start: int, slots: Slots) -> tuple[Segment, Instance]:
        """Compile as far as the shapes that have arrived allow, and return the segment that ends there."""
        compiled = _compile(context, start, len(context.function.nodes), slots)
        segment = cls(context, start, compiled.lowered.program.stop)
        return segment, segment.prepare(slots, compiled)

    def prepare(self, slots: Slots, compiled: _Compiled | None = None) -> Instance:
        """Return an instance for what has arrived, and keep it if it can serve again."""
        key, (form, numbers) = self.key(slots), self._describe(slots)
        for entry in self._programs:
            if entry[0] == form and (instance := _bound(entry[1], numbers)) is not None:
                self._programs = [entry, *(other for other in self._programs if other is not entry)]
                return self._keep(key, instance, slots)
        compiled = compiled or _compile(self._context, self._start, self._stop, slots)
        emitted = self._emit(compiled)
        if (instance := _bound(emitted, numbers)) is None:  # What binding computes fails, as it will in its turn.
            compiled = _compile(self._context, self._start, self._stop, slots, has_symbols=False)
            instance = Instance(emitted := self._emit(compiled), ())
        lowered = compiled.lowered
        if lowered.will_fail or any(variable_shape(handle) != shape for handle, shape in lowered.variables_seen):
            return instance  # In the second case, another thread got in between.
        if compiled.arrivals.is_symbolic and self.key(slots) == key:
            self._programs = [(form, emitted), *self._programs[: MAX_PROGRAMS - 1]]
        return self._keep(key, instance, slots)

    def _emit(self, compiled: _Compiled) -> Emitted:
        dims = [dim for value, _ in self._arriving for dim in compiled.arrivals.dims(value)]
        program = dataclasses.replace(compiled.lowered.program, arrivals=dims)
        return self._emit_program(program, keep=compiled.lowered.folded)

    def _emit_program(self, program: Program, keep: object) -> Emitted:
        return emit(program, self._context.owner, keep)

    def _keep(self, key: Hashable, instance: Instance, slots: Slots) -> Instance:
        if self.key(slots) == key:  # No variable has changed its shape meanwhile.
            if len(self.instances) >= MAX_INSTANCES:
                kept = self.instances.copy()
                ages = [*map(_last_use, kept.values())]
                self.instances.pop([*kept][ages.index(min(ages))], None)
            self.instances[key] = instance
        return instance

    def _describe(self, slots: Slots) -> tuple[Hashable, list[int]]:
        """Return the form, which a program takes as given, and the numbers, for which it may have symbols."""
        form: list[Any] = [state.shape for state in self._states]
        numbers: list[int] = []
        for value, place in self._arriving:
            array = slots[place]
            numbers += self._context.variation.numbers(value, array)
            form += len(array.shape), len(numbers), value.dtype is resource and variable_shape(array)
        return tuple(form), numbers

    def _write_key(self) -> Callable[[Slots], Hashable]:
        """Return a quick function of the slots that is equal only where the form and the numbers are."""
        code, parts = FunctionWriter(), []
        for value, place in self._arriving:
            item = f"slots[{place}]"
            parts.append(f"{item}.shape")
            if value in self._context.variation.from_shapes:
                parts.append(f"{item}.size <= {MAX_KEYED} and {item}.tobytes()")
            elif value.dtype is resource:
                parts.append(f"{code.name(variable_shape)}({item})")
        parts += [f"{code.name(state)}.shape" for state in self._states]
        code.line(f"return ({''.join(part + ', ' for part in parts)})")
        return code.function("slots")


def _compile(context: Context, start: int, limit: int, slots: Slots, has_symbols: bool = True) -> _Compiled:
    owner = context.owner
    arrivals = Arrivals(context.variation, context.places, slots, has_symbols and owner.allows_symbols)
    try:
        nodes = range(start, limit)
        lowered = lower(
            context.function, nodes, context.places, arrivals, owner.shared, owner.observed, bool(owner.report)
        )
    except Undecided:
        if not arrivals.is_symbolic:
            raise
        return _compile(context, start, limit, slots, has_symbols=False)  # Some rule or check needs plain integers.
    return _Compiled(lowered, arrivals)


def _bound(emitted: Emitted, numbers: Sequence[int]) -> Instance | None:
    try:
        bound = emitted.bind(numbers)
    except Exception as error:  # A kernel declines these sizes, or a check refuses them.
        raise_if_signal(error)
        return None
    return None if bound is None else Instance(emitted, bound)
