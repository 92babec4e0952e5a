"""`Program`: a segment of a graph, compiled. It is plain data, which a backend turns into something that runs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from oprack_graph.ir import Node, Value
from oprack_graph.lowering.memory import Buffer, Use, plan_memory
from oprack_graph.lowering.plans import Planned
from oprack_graph.lowering.schedule import Step, owner_of
from oprack_graph.lowering.values import is_fixed
from oprack_graph.symbolic.facts import Fact
from oprack_graph.symbolic.sizes import Dim, key_of


@dataclass(frozen=True)
class Program:
    """Values come from, and go to, numbered slots. It is right for all sizes that fit `arrivals` and `guards`."""

    arrivals: Sequence[Dim]  # For each number that describes what arrives: a plain one, or a symbol.
    guards: Sequence[Fact]
    loads: Mapping[Value, int]
    spent: Sequence[int]  # The slots that no later segment reads.
    steps: Sequence[Step]
    last_steps: Mapping[Value, int]  # After which step each value is dead.
    buffers: Sequence[Buffer]
    places: Mapping[Value, int]  # The buffer of each value that lives in the arena.
    stores: Sequence[tuple[int, Value]]
    stop: int  # The position of the node that comes next.


def lifetimes(
    steps: Sequence[Step], results: Sequence[Value]
) -> tuple[Mapping[Value, int], Sequence[Buffer], Mapping[Value, int]]:
    """Return a program's `last_steps`, `buffers` and `places`."""
    last_steps: dict[Value, int] = {}
    uses: list[Use] = []
    seen_by_python = set(map(owner_of, results))
    for position, step in enumerate(steps):
        for node in nodes_of(step):
            owners = list(map(owner_of, node.inputs))
            last_steps.update(dict.fromkeys([*owners, *node.outputs], position))
            if isinstance(step, list) and isinstance(node, Planned):
                uses.append(Use(owners, node.outputs, overwritable(node)))
            else:
                seen_by_python.update(owners)
    last_steps.update(dict.fromkeys(map(owner_of, results), len(steps)))
    return last_steps, *plan_memory(uses, {value for use in uses for value in use.outputs} - seen_by_python)


def nodes_of(step: Step) -> Sequence[Node]:
    return step if isinstance(step, list) else [step]


def donors_in(program: Program, position: int) -> dict[Value, Value]:
    """For the outputs of a run, return the earlier arrays that they may be written over, unless those are shared."""
    nodes = [node for node in nodes_of(program.steps[position]) if isinstance(node, Planned)]
    readers = {owner_of(value): node for node in nodes for value in node.inputs}
    made = {value for node in nodes for value in node.outputs}
    return {
        node.outputs[0]: value
        for value, node in readers.items()
        if value not in made and value not in program.places and not is_fixed(value)
        if program.last_steps[value] == position and value in node.inputs and value in overwritable(node)
    }


def overwritable(node: Planned) -> list[Value]:
    """Return the inputs that a kernel may write its first output over: those it sees only in the output's form."""
    native, owners = node.example.native, [*map(owner_of, node.inputs)]
    if not node.outputs or native is None or not native.kernel.may_alias:
        return []
    forms = [(value.dtype, *map(key_of, value.shape or ())) for value in (node.outputs[0], *node.inputs)]
    unlike = [owner for owner, form in zip(owners, forms[1:]) if form != forms[0]]
    return [owner for owner in owners if owner not in unlike]
