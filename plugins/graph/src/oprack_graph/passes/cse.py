"""Merges common subexpressions."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from oprack import Tensor
from oprack.pack import VALUES
from oprack.pack.runtime import Call, array_of, freeze
from oprack_graph.ir import Graph, GraphFunction, Node, Value
from oprack_graph.passes.rebuild import rebuild

_MAX_COMPARED = 16  # Larger constants are the same only if they are one array.


def merge(function: GraphFunction) -> GraphFunction:
    seen: dict[Hashable, Sequence[Value]] = {}

    def visit(graph: Graph, node: Node, inputs: list[Value]) -> Sequence[Value] | None:
        if not is_plain(node):
            return None
        key = (
            call_key(node.call),
            *[value if value.constant is None else tensor_key(value.constant) for value in inputs],
        )
        if key not in seen:
            seen[key] = graph.add_call(node.call, inputs, node.name).outputs
        return seen[key]

    return rebuild(function, visit)


def is_plain(node: Node) -> bool:
    """Say whether a node's outputs are values that follow from its inputs. Each handle is an object of its own."""
    return not node.is_stateful and all(dtype in VALUES for dtype in node.call.output_dtypes)


def call_key(call: Call) -> Hashable:
    try:
        return call.op, call.placement, freeze(tuple(call.attrs.values()))
    except TypeError:
        return call


def tensor_key(tensor: Tensor) -> Hashable:
    """The key is good for as long as the tensor lives."""
    array = array_of(tensor)
    return id(array) if array.size > _MAX_COMPARED or tensor.dtype not in VALUES else freeze(tensor)
