"""Gives a copy of a node its own random streams, down through the functions of branches and loops."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence

from oprack.pack.runtime import Call
from oprack_graph.flow import is_flow, with_functions
from oprack_graph.ir import Graph, Node, Value, at_site, functions_of
from oprack_graph.passes.rebuild import rebuild


def has_streams(call: Call) -> bool:
    if not is_flow(call):
        return call.site is not None
    return any(has_streams(node.call) for function in functions_of(call) for node in function.nodes)


def with_own_streams(call: Call, new_site: Callable[[Hashable], Hashable]) -> Call:
    """Return the call with `new_site` of each site in its place."""
    if not has_streams(call):
        return call
    if not is_flow(call):
        return at_site(call, new_site(call.site))

    def visit(graph: Graph, node: Node, inputs: list[Value]) -> Sequence[Value]:
        outputs = graph.add_call(with_own_streams(node.call, new_site), inputs, node.name).outputs
        for new, old in zip(outputs, node.outputs):
            new.shape = old.shape
        return outputs

    return with_functions(call, lambda function: rebuild(function, visit))
