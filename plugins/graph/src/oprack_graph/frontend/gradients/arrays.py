"""TensorArrays, whose `flow` is a float with a list for its gradient. Nothing else has one of another type."""

from __future__ import annotations

from oprack.pack import Trait
from oprack_graph.flow import source_of
from oprack_graph.ir import GraphFunction, Value
from oprack_graph.traits import DEFERRED, has


def is_array_flow(value: Value) -> bool:
    while (node := (value := source_of(value)).node) is not None:
        if node.op.startswith("TensorArray"):
            return value.index == len(node.outputs) - 1 and "flow" in node.call.op.signature.outputs[-1].name
        call = getattr(node.call.attrs["f"].code, "call", node.call) if node.op == DEFERRED else node.call
        if not has(call, Trait.LOOP) or value.index >= len(node.inputs):
            break
        value = node.inputs[value.index]
    return False


def uses_arrays(function: GraphFunction) -> bool:
    inner = (each for node in function.nodes for each in node.functions() if isinstance(each, GraphFunction))
    return any(node.op.startswith("TensorArray") for node in function.nodes) or any(map(uses_arrays, inner))
