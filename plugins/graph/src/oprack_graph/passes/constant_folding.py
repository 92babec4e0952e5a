"""Computes now what depends only on constants."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from oprack import Tensor
from oprack.pack.process import raise_if_signal
from oprack.pack.runtime import Call, Plan, array_of
from oprack_graph.ir import Graph, GraphFunction, Node, Value, constant
from oprack_graph.passes.cse import call_key, is_plain
from oprack_graph.passes.rebuild import rebuild
from oprack_graph.traits import is_control

MAX_GROWTH = 1 << 18  # In bytes. A large Fill or Tile is better made at each call than kept.


def fold(function: GraphFunction) -> GraphFunction:
    calls: dict[Hashable, Call] = {}  # Equal calls as one, so that they share their plans.

    def visit(graph: Graph, node: Node, inputs: list[Value]) -> Sequence[Value] | None:
        tensors = _constants_of(node, inputs)
        if tensors is None:
            return None
        try:
            outputs = evaluate(calls.setdefault(call_key(node.call), node.call).specialise(tensors), tensors)
        except Exception as error:
            raise_if_signal(error)
            return None  # It fails again when, and if, the node runs.
        return None if outputs is None else [constant(tensor) for tensor in outputs]

    return rebuild(function, visit)


def _constants_of(node: Node, inputs: Sequence[Value]) -> list[Tensor] | None:
    """Return a node's inputs as tensors, if it can be folded."""
    tensors = [value.constant for value in inputs if value.constant is not None]
    if len(tensors) < len(inputs) or is_control(node.call) or not is_plain(node):
        return None
    return tensors


def evaluate(plan: Plan | None, tensors: Sequence[Tensor]) -> Sequence[Tensor] | None:
    """Run a plan, unless it fails, or its outputs would be much larger than its inputs."""
    assert plan is not None
    size = sum(spec.size * spec.dtype.size for spec in plan.output_specs if spec is not None)
    if size > MAX_GROWTH + sum(array_of(tensor).nbytes for tensor in tensors):
        return None
    try:
        return plan.execute(tensors)
    except Exception as error:
        raise_if_signal(error)
        return None
