"""A function as a chain of segments, each of which is specialised to the shapes that arrive at it.

A segment ends where a node needs a shape that depends on data. Values pass between segments in a list of slots.
"""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

from oprack import Tensor, int32, int64, resource
from oprack.pack import Array, Trait
from oprack.pack.runtime import Call, VariableState, adopt, array_of
from oprack_graph.ir import GraphFunction, Node, Value, constant
from oprack_graph.passes.constant_folding import fold
from oprack_graph.passes.cse import merge
from oprack_graph.passes.dead_outputs import narrow
from oprack_graph.passes.freeze import freeze
from oprack_graph.passes.inline import inline
from oprack_graph.passes.propagate_constants import bind
from oprack_graph.passes.prune import prune
from oprack_graph.runtime.control import FlowStep
from oprack_graph.runtime.program import Program, write_program
from oprack_graph.runtime.rewriting import Rewriter
from oprack_graph.runtime.source import Source
from oprack_graph.runtime.specialise import Specialiser, variable_shape
from oprack_graph.shapes import MEASURES, state_in
from oprack_graph.traits import DEFERRED, has

MAX_PROGRAMS = 64  # For each segment.
_MAX_KEYED = 32  # The most elements in a shape, or in something computed from shapes, that a key holds.
Slots = list[Any]


class Build:
    """What a function shares with those inside it: frozen variables, folded constants and arenas."""

    def __init__(self, frozen: Mapping[VariableState, Tensor], observed: bool, timed: bool) -> None:
        self.frozen = frozen
        self.observed = observed  # Each call goes through the interceptors.
        self.timed = timed  # Programs read the clock between calls, and report to `on_laps`.
        self.folded: weakref.WeakValueDictionary[Hashable, Any] = weakref.WeakValueDictionary()
        self.flow_steps: weakref.WeakKeyDictionary[Call, FlowStep] = weakref.WeakKeyDictionary()
        self.arenas: list[Any] = []  # The idle ones.
        self.lock = threading.RLock()
        self._executables: weakref.WeakKeyDictionary[GraphFunction, Executable] = weakref.WeakKeyDictionary()

    def executable(self, function: GraphFunction) -> Executable:
        if function not in self._executables:
            simplified = prune(merge(narrow(bind(fold(freeze(inline(function), self.frozen))))))
            self._executables[function] = Executable(simplified, weakref.proxy(self))
        return self._executables[function]


class Segment:
    """The nodes from `start` to `stop`, with a program for each combination of what they need to know."""

    def __init__(self, start: int, stop: int, key: Callable[[Slots], Hashable]) -> None:
        self.start = start
        self.stop = stop
        self.key = key
        self.programs: dict[Hashable, Program] = {}


class Executable:
    def __init__(self, function: GraphFunction, build: Build) -> None:
        self.function = function
        self._build = build
        values = [*function.inputs, *(value for node in function.nodes for value in node.outputs), *function.outputs]
        self._slot = {value: at for at, value in enumerate(dict.fromkeys(values))}
        self._blank = [None if v.constant is None else array_of(v.constant) for v in self._slot][len(function.inputs) :]
        self._outputs = [self._slot[value] for value in function.outputs]
        self._from_shapes = _computed_from_shapes(function.nodes)
        self._count = len(function.nodes)
        self._segments: dict[int, Segment] = {}

    def run(self, slots: Slots) -> list[Array]:
        """Return the outputs. It takes over the list of inputs, so that each is freed after its last use."""
        slots += self._blank
        position, segments = 0, self._segments
        while position < self._count:
            segment = segments.get(position)
            program = segment and segment.programs.get(segment.key(slots))
            position = (program or self._prepare(position, slots))(slots)
        return [*map(slots.__getitem__, self._outputs)]

    def _prepare(self, start: int, slots: Slots) -> Program:
        with self._build.lock:
            segment = self._segments.get(start)
            program, stop, variables = self._specialise(start, segment.stop if segment else self._count, slots)
            if segment is None:
                segment = self._segments[start] = Segment(start, stop, self._write_key(start, stop))
            if len(segment.programs) >= MAX_PROGRAMS:
                del segment.programs[next(iter(segment.programs))]
            key = segment.key(slots)
            if all(variable_shape(handle) == shape for handle, shape in variables):  # No thread got in between.
                segment.programs[key] = program
            return program

    def _specialise(self, start: int, limit: int, slots: Slots) -> tuple[Program, int, Sequence[Any]]:
        """Return the program for as many nodes as can be planned now, and where it stops."""
        specialiser = Specialiser(self._build)
        new: dict[Value, Value] = {}
        stop = start
        while stop < limit:
            node = self.function.nodes[stop]
            for value in node.inputs:
                if value not in new and value.constant is None:
                    new[value] = self._arrive(value, slots[self._slot[value]], specialiser)
            for value, handle in _constant_handles(node):
                specialiser.note_handle(value, array_of(handle))
            inputs = [new.get(value, value) for value in node.inputs]
            if stop > start and specialiser.must_wait(node, inputs):
                break
            new.update(zip(node.outputs, specialiser.add(node, inputs)))
            stop += 1

        last_uses, made = self.function._last_uses, {v for n in self.function.nodes[start:stop] for v in n.outputs}
        loads = {arrived: self._slot[value] for value, arrived in new.items() if value not in made}
        spent = [self._slot[value] for value in new if value not in made and last_uses[value] < stop]
        kept = [value for value in new if value in made and last_uses[value] >= stop]
        nodes, results = Rewriter(specialiser, [new[value] for value in kept]).run()
        stores = [(self._slot[value], result) for value, result in zip(kept, results)]
        program = write_program(self._build, nodes, loads, spent, stores, stop, keep=specialiser.folded)
        return program, stop, specialiser.variables_seen

    def _arrive(self, value: Value, array: Array, specialiser: Specialiser) -> Value:
        """Return what is known of a value that comes from outside the segment. `_write_key` covers all of it."""
        if value in self._from_shapes and array.size <= _MAX_KEYED:
            return constant(adopt(array, value.dtype))
        arrived = Value(value.dtype, array.shape)
        if value.dtype is resource:
            specialiser.note_handle(arrived, array)
        return arrived

    def _write_key(self, start: int, stop: int) -> Callable[[Slots], Hashable]:
        nodes = self.function.nodes[start:stop]
        made = {value for node in nodes for value in node.outputs}
        source, parts = Source(), []
        for value in dict.fromkeys(value for node in nodes for value in node.inputs if value not in made):
            if value.constant is None:
                item = f"slots[{self._slot[value]}]"
                parts.append(f"{item}.shape")
                if value in self._from_shapes:
                    parts.append(f"{item}.size <= {_MAX_KEYED} and {item}.tobytes()")
                elif value.dtype is resource:
                    parts.append(f"{source.name(variable_shape)}({item})")
        states = dict.fromkeys(state_in(handle) for node in nodes for _, handle in _constant_handles(node))
        parts += [f"{source.name(state)}.shape" for state in states if state is not None]
        source.line(f"return ({''.join(part + ', ' for part in parts)})")
        return source.function("slots")


def _constant_handles(node: Node) -> list[tuple[Value, Tensor]]:
    """Return the handles of the variables whose shapes matter to a node."""
    if not has(node.call, Trait.READS_ONLY) and node.op not in ("AssignVariableOp", DEFERRED):
        return []
    return [(value, value.constant) for value in node.inputs if value.constant is not None and value.dtype is resource]


def _computed_from_shapes(nodes: Sequence[Node]) -> set[Value]:
    """Return the integers that vary only as shapes do. A key can afford to hold them, so they stay constants."""
    found: set[Value] = set()
    for node in nodes:
        follows = node.inputs and all(value in found or value.constant is not None for value in node.inputs)
        if node.op in MEASURES or (follows and not node.is_stateful and node.op != DEFERRED):
            found.update(value for value in node.outputs if value.dtype is int32 or value.dtype is int64)
    return found
