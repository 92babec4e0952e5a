"""Replaces calls with the nodes of their functions, and drops the nodes that only pass values on."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from oprack.pack import Trait
from oprack_graph.flow import is_flow
from oprack_graph.ir import Graph, GraphFunction, Node, Value
from oprack_graph.passes.rebuild import rebuild, splice
from oprack_graph.passes.streams import has_streams, with_own_streams
from oprack_graph.traits import has


def inline(function: GraphFunction) -> GraphFunction:
    return rebuild(function, partial(_visit, ""))


def _visit(prefix: str, graph: Graph, node: Node, inputs: list[Value]) -> Sequence[Value] | None:
    if has(node.call, Trait.IDENTITY):
        return inputs
    if has(node.call, Trait.CALL) and is_flow(node.call):
        prefix += node.name + "/"
        return splice(graph, node.call.attrs["f"], inputs, partial(_visit, prefix), prefix)
    if prefix and has_streams(node.call):  # A function that is called twice has two of each stream.
        call = with_own_streams(node.call, lambda site: (prefix, site))
        return graph.add_call(call, inputs, prefix + node.name).outputs
    return None
