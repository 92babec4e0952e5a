"""A function as a chain of segments. One ends where a node needs a shape that depends on data.

Values pass between segments in a list of slots.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Mapping
from typing import Any

from oprack import Tensor
from oprack.pack.runtime import Call, VariableState, array_of
from oprack_graph.ir import GraphFunction
from oprack_graph.lowering.specialise import Shared
from oprack_graph.passes.constant_folding import fold
from oprack_graph.passes.cse import merge
from oprack_graph.passes.dead_outputs import narrow
from oprack_graph.passes.freeze import freeze
from oprack_graph.passes.inline import inline
from oprack_graph.passes.propagate_constants import bind
from oprack_graph.passes.prune import prune
from oprack_graph.runtime.arrivals import Variation
from oprack_graph.runtime.control import FlowStep, flow_step
from oprack_graph.runtime.segment import Context, Instance, Owner, Segment, Slots, tick


class Build:
    """What a function shares with those inside it: frozen variables, folded constants and arenas."""

    def __init__(
        self, frozen: Mapping[VariableState, Tensor], observed: bool, report: Callable[..., None] | None
    ) -> None:
        self.observed, self.report = observed, report
        self.allows_symbols = not observed and report is None  # Those who watch want each call's own plan.
        self.arenas: list[Any] = []
        self._frozen = frozen
        self._self: Build = weakref.proxy(self)  # With no cycle, a dropped model's memory is freed at once.
        self.shared = Shared(lambda function, build=self._self: build.executable(function).function)  # type: ignore[misc]
        self._flow_steps: weakref.WeakKeyDictionary[Call, FlowStep] = weakref.WeakKeyDictionary()
        self._executables: weakref.WeakKeyDictionary[GraphFunction, Executable] = weakref.WeakKeyDictionary()

    def executable(self, function: GraphFunction) -> Executable:
        if (found := self._executables.get(function)) is None:
            simplified = prune(merge(narrow(bind(fold(freeze(inline(function), self._frozen))))))
            found = self._executables.setdefault(function, Executable(simplified, self._self))
        return found

    def flow_step(self, call: Call) -> FlowStep:
        """Return the step for a branch or a loop, which all programs that contain it share."""
        if (found := self._flow_steps.get(call)) is None:
            found = self._flow_steps.setdefault(call, flow_step(call, self._self))
        return found


class Executable:
    def __init__(self, function: GraphFunction, owner: Owner) -> None:
        self.function = function
        values = [*function.inputs, *(value for node in function.nodes for value in node.outputs), *function.outputs]
        places = {value: at for at, value in enumerate(dict.fromkeys(values))}
        self._context = Context(function, places, Variation(function), owner)
        self._blank = [None if v.constant is None else array_of(v.constant) for v in places][len(function.inputs) :]
        self._outputs = [places[value] for value in function.outputs]
        self._count = len(function.nodes)
        self._segments: dict[int, Segment] = {}

    def run(self, slots: Slots) -> list[Any]:
        """Return the outputs. It takes over the list of inputs, so that each is freed after its last use."""
        slots += self._blank
        position, segments = 0, self._segments
        while position < self._count:
            if (segment := segments.get(position)) is None:
                instance = self._first(position, slots)
            else:
                instance = segment.instances.get(segment.key(slots)) or segment.prepare(slots)
            instance.used = tick()
            position = instance.run(slots)
        return [*map(slots.__getitem__, self._outputs)]

    def _first(self, start: int, slots: Slots) -> Instance:
        segment, instance = Segment.first(self._context, start, slots)
        if segment.instances:  # A call that fails stops short, which must not decide where the segment ends.
            self._segments.setdefault(start, segment)
        return instance
