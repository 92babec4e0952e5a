"""Carries constants into branches and loops, and what a loop leaves unchanged past it."""

from __future__ import annotations

from collections.abc import Sequence

from oprack.pack import Trait
from oprack_graph.flow import arguments_of, invariants_of, is_flow, with_functions
from oprack_graph.ir import Graph, GraphFunction, Node, Value
from oprack_graph.passes.rebuild import copy, rebuild
from oprack_graph.traits import has


def bind(function: GraphFunction) -> GraphFunction:
    return rebuild(function, _visit) if any(is_flow(node.call) for node in function.nodes) else function


def _visit(graph: Graph, node: Node, inputs: list[Value]) -> Sequence[Value] | None:
    if not is_flow(node.call):
        return None
    arguments = arguments_of(node.call, inputs)
    is_fixed = invariants_of(node.call.attrs["body"]) if has(node.call, Trait.LOOP) else [True] * len(arguments)
    given = {at: value for at, value in enumerate(arguments) if is_fixed[at] and value.constant is not None}
    call = with_functions(node.call, lambda function: rebuild(function, copy, given)) if given else node.call
    outputs = graph.add_call(call, inputs, node.name).outputs
    if has(node.call, Trait.LOOP):
        return [before if fixed else after for before, after, fixed in zip(inputs, outputs, is_fixed)]
    return outputs
