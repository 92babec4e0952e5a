"""Stops branches and loops from computing outputs that nothing uses, such as what TensorFlow keeps for gradients."""

from __future__ import annotations

from collections.abc import Sequence

from oprack.pack import Trait
from oprack.pack.runtime import Call
from oprack_graph.flow import is_flow, with_functions
from oprack_graph.ir import Graph, GraphFunction, Node, Value, needed_nodes
from oprack_graph.passes.inline import inline
from oprack_graph.passes.prune import prune
from oprack_graph.passes.rebuild import rebuild
from oprack_graph.traits import has, is_branch


def narrow(function: GraphFunction) -> GraphFunction:
    if not any(is_flow(node.call) for node in function.nodes):
        return function
    used = _values_used(function, function.outputs)

    def visit(graph: Graph, node: Node, inputs: list[Value]) -> Sequence[Value] | None:
        live = [at for at, value in enumerate(node.outputs) if value in used]
        if not is_flow(node.call) or len(live) == len(node.outputs):
            return None
        if has(node.call, Trait.LOOP):
            return graph.add_call(_narrow_loop(node.call, set(live)), inputs, node.name).outputs
        if is_branch(node.call):
            outputs = dict(zip(live, graph.add_call(_narrow_branches(node.call, live), inputs, node.name).outputs))
            return [outputs.get(at, value) for at, value in enumerate(node.outputs)]
        return None

    return rebuild(prune(function), visit)


def _narrow_branches(call: Call, live: Sequence[int]) -> Call:
    call = with_functions(call, lambda branch: _returning(branch, [branch.outputs[at] for at in live]))
    return Call(call.op, call.attrs | {"Tout": tuple(call.output_dtypes[at] for at in live)})


def _narrow_loop(call: Call, live: set[int]) -> Call:
    """A value that neither the condition, an effect nor a live value depends on just stays as it is."""
    cond, body = inline(call.attrs["cond"]), inline(call.attrs["body"])
    tested = _values_used(cond, cond.outputs)
    live |= {at for at, value in enumerate(cond.inputs) if value in tested}
    while True:
        used = _values_used(body, [body.outputs[at] for at in live])
        more = {at for at, value in enumerate(body.inputs) if value in used} - live
        if not more:
            break
        live |= more
    outputs = [(body.outputs if at in live else body.inputs)[at] for at in range(len(body.inputs))]
    return Call(call.op, call.attrs | {"cond": cond, "body": _returning(body, outputs)})


def _values_used(function: GraphFunction, outputs: Sequence[Value]) -> set[Value]:
    return {*outputs, *(value for node in needed_nodes(function.nodes, outputs) for value in node.inputs)}


def _returning(function: GraphFunction, outputs: Sequence[Value]) -> GraphFunction:
    return prune(GraphFunction(function.name, function.inputs, function.nodes, outputs))
