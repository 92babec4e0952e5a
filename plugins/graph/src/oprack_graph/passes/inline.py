"""Replaces calls with the nodes of their functions, and drops the nodes that only pass values on."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from oprack.pack import Trait
from oprack_graph.flow import is_flow
from oprack_graph.ir import Graph, GraphFunction, Node, Value, at_site
from oprack_graph.passes.rebuild import rebuild, splice
from oprack_graph.traits import has


def inline(function: GraphFunction) -> GraphFunction:
    return rebuild(function, partial(_visit, ""))


def _visit(prefix: str, graph: Graph, node: Node, inputs: list[Value]) -> Sequence[Value] | None:
    if has(node.call, Trait.IDENTITY):
        return inputs
    if prefix and node.call.site is not None:  # A function that is called twice has two of each stream.
        return graph.add_call(at_site(node.call, (prefix, node.call.site)), inputs, prefix + node.name).outputs
    if has(node.call, Trait.CALL) and is_flow(node.call):
        prefix += node.name + "/"
        return splice(graph, node.call.attrs["f"], inputs, partial(_visit, prefix), prefix)
    return None
