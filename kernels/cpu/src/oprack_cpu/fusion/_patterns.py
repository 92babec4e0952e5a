"""What rules share: ways to match nodes, and to add them."""

from __future__ import annotations

from typing import TypeAlias

import numpy as np

from oprack import float32
from oprack.pack import Ints
from oprack.pack.runtime import RuleGraph, RuleNode, RuleValue

Node: TypeAlias = RuleNode
Value: TypeAlias = RuleValue
Graph: TypeAlias = RuleGraph

# Stages. Ops are first simplified, then gathered into layers; chains take what is left.
SIMPLIFY, RECOGNISE, CHAIN = 0, 10, 20


def made_by(value: Value, *ops: str) -> Node | None:
    """Return the node that makes a value, if it is one of these ops and its shapes are known."""
    node = value.node
    return node if node is not None and node.op in ops and value.shape is not None and node.is_planned else None


def is_float32(value: Value) -> bool:
    """Say whether a value is of the one type that is fused, and has elements."""
    return value.dtype is float32 and value.shape is not None and 0 not in value.shape


def number_in(value: Value) -> float | None:
    """Return the only element of a float32 constant."""
    array = None if value.constant is None else np.asarray(value.constant)
    return None if array is None or array.size != 1 or value.dtype is not float32 else float(array.item())


def behind_views(value: Value, graph: Graph) -> Value | None:
    """Return the value that reshapes made this one of, unless something else uses it on the way."""
    while graph.uses(value) == 1:
        if value.node is None or not value.node.call.op.view or not value.node.is_planned:
            return value
        value = value.node.inputs[0]
    return None


def reshape(graph: Graph, value: Value, shape: Ints) -> Value:
    if value.shape == tuple(shape):
        return value
    while value.node is not None and value.node.call.op.view and value.node.is_planned:
        value = value.node.inputs[0]
    return graph.add("Reshape", value, integers(graph, shape))


def integers(graph: Graph, numbers: Ints) -> Value:
    return graph.constant(np.array(numbers, object))


def order_of(node: Node) -> list[int]:
    """Return a Transpose's permutation."""
    rank = len(node.outputs[0].shape)
    return [int(axis) % rank for axis in np.asarray(node.inputs[1].constant)]
