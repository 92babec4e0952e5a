"""Compiles as many nodes of a function as can be planned with what has arrived."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from oprack import Tensor, resource
from oprack.pack import Array, Trait
from oprack.pack.runtime import array_of
from oprack_graph.ir import GraphFunction, Node, Value
from oprack_graph.lowering.kernels import settle_kernel
from oprack_graph.lowering.plans import Planned
from oprack_graph.lowering.program import Program, lifetimes
from oprack_graph.lowering.rewrite import Rewriter
from oprack_graph.lowering.schedule import Step, is_view, prepared, schedule
from oprack_graph.lowering.specialise import Folded, SeenVariable, Shared, Specialiser
from oprack_graph.symbolic.facts import Guards, current
from oprack_graph.traits import has, is_control


class Outside(Protocol):
    """Knows the values that come from before the nodes."""

    @property
    def is_symbolic(self) -> bool: ...
    def value(self, value: Value) -> Value: ...
    def array(self, value: Value) -> Array: ...


class Lowered(NamedTuple):
    program: Program
    folded: Sequence[Folded]
    variables_seen: Sequence[SeenVariable]
    will_fail: bool  # A check refused the call at hand, so the program is no use for another.


def lower(
    function: GraphFunction,
    positions: range,
    slots: Mapping[Value, int],
    outside: Outside,
    shared: Shared,
    is_observed: bool,
    is_timed: bool,
) -> Lowered:
    """Compile the nodes at some positions, or the first of them. Who watches or times them needs a step for each."""
    guards = Guards()
    specialiser = Specialiser(shared, guards)
    with current.scoped(guards):
        arrived, made, stop = _specialise(function, positions, outside, specialiser)
        last_uses = function._last_uses
        kept = [value for value in made if last_uses[value] >= stop]
        nodes, results = Rewriter(specialiser, [made[value] for value in kept], outside.is_symbolic).run()
        for node in nodes:
            if isinstance(node, Planned) and node.checked and not is_view(node) and (plan := prepared(node)):
                settle_kernel(node, plan, guards)
        steps: list[Step] = []
        for step in schedule(nodes, allow_runs=not is_observed):
            steps += [[node] for node in step] if is_timed and isinstance(step, list) else [step]
    last_steps, buffers, places = lifetimes(steps, results)
    program = Program(
        arrivals=(),
        guards=list(guards.known.values()),
        loads={new: slots[value] for value, new in arrived.items()},
        spent=[slots[value] for value in arrived if last_uses[value] < stop],
        steps=steps,
        last_steps=last_steps,
        buffers=buffers,
        places=places,
        stores=[(slots[value], result) for value, result in zip(kept, results)],
        stop=stop,
    )
    return Lowered(program, specialiser.folded, specialiser.variables_seen, not specialiser.refused.isdisjoint(nodes))


def _specialise(
    function: GraphFunction, positions: range, outside: Outside, specialiser: Specialiser
) -> tuple[dict[Value, Value], dict[Value, Value], int]:
    """Return what has become of the values that arrive and of those that are made, and where it stopped."""
    arrived: dict[Value, Value] = {}
    made: dict[Value, Value] = {}
    for position in positions:
        node = function.nodes[position]
        if specialiser.must_wait(node, [made[value] for value in node.inputs if value in made]):
            return arrived, made, position
        for value in node.inputs:
            if value.constant is None and value not in made and value not in arrived:
                arrived[value] = outside.value(value)
                if value.dtype is resource:
                    specialiser.note_handle(arrived[value], outside.array(value))
        for value, tensor in constant_handles(node):
            specialiser.note_handle(value, array_of(tensor))
        inputs = [made.get(value) or arrived.get(value, value) for value in node.inputs]
        made.update(zip(node.outputs, specialiser.add(node, inputs)))
    return arrived, made, positions.stop


def constant_handles(node: Node) -> list[tuple[Value, Tensor]]:
    """Return the handles of the variables whose shapes matter to a node."""
    call = node.call
    if call.op.equivalent_read is None and not has(call, Trait.ASSIGNS) and not is_control(call):
        return []
    return [(value, value.constant) for value in node.inputs if value.constant is not None and value.dtype is resource]
