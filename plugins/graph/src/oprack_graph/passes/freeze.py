"""Turns reads of variables that a function never writes into constants."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import oprack
from oprack import Tensor
from oprack.pack import Trait
from oprack.pack.runtime import VariableState
from oprack_graph.flow import arguments_of, branches_of, is_flow
from oprack_graph.ir import Graph, GraphFunction, Node, Value, constant
from oprack_graph.passes.rebuild import rebuild
from oprack_graph.shapes import state_in
from oprack_graph.traits import DEFERRED, has, is_branch, is_control

States = Sequence[VariableState | None]


def freeze(function: GraphFunction, values: Mapping[VariableState, Tensor]) -> GraphFunction:
    def visit(graph: Graph, node: Node, inputs: list[Value]) -> Sequence[Value] | None:
        state = state_in(inputs[0].constant) if node.op in ("ReadVariableOp", "ResourceGather") else None
        if state is None or state not in values or state.dtype is not node.outputs[0].dtype:
            return None
        value = constant(values[state])
        if node.op == "ReadVariableOp":
            return [value]
        if node.call.attrs["batch_dims"] or not value.shape:
            return None
        return graph.add("GatherV2", [value, inputs[1], constant(oprack.constant(0))], name=node.name).outputs

    return rebuild(function, visit) if values else function


def read_only_variables(function: GraphFunction) -> list[VariableState]:
    """Return the variables that the function holds and reads, and certainly does not write."""
    uses = _Uses()
    uses.follow(function, [None] * len(function.inputs))
    return [] if uses.writes_unknown else [state for state in uses.read if state not in uses.escaped]


class _Uses:
    def __init__(self) -> None:
        self.read: dict[VariableState, None] = {}  # An ordered set.
        self.escaped: set[VariableState | None] = set()  # Written, or gone where it cannot be followed.
        self.writes_unknown = False

    def follow(self, function: GraphFunction, inputs: States) -> States:
        """Note the uses of handles in a function, and return the variables behind its outputs."""
        known = dict(zip(function.inputs, inputs))

        def states(values: Sequence[Value]) -> States:
            return [known.get(value) or state_in(value.constant) for value in values]

        for node in function.nodes:
            if is_control(node.call) or has(node.call, Trait.RUNS_PYTHON) or oprack.resource in node.call.input_dtypes:
                known.update(zip(node.outputs, self._visit(node, states(node.inputs))))
            elif node.op == DEFERRED:
                self.writes_unknown |= node.has_effects
        return states(function.outputs)

    def _visit(self, node: Node, inputs: States) -> States:
        call = node.call
        if has(node.call, Trait.IDENTITY):
            return inputs
        if has(node.call, Trait.READS_ONLY):
            if inputs[0] is not None:
                self.read[inputs[0]] = None
        elif not is_flow(call):
            self.escaped.update(inputs)
            is_update = "Variable" in node.op or "Resource" in node.op
            has_stranger = any(v.dtype is oprack.resource and state is None for v, state in zip(node.inputs, inputs))
            is_opaque = has(node.call, Trait.RUNS_PYTHON) or (node.has_effects and any(True for _ in node.functions()))
            self.writes_unknown |= is_opaque or (is_update and has_stranger)
        elif has(node.call, Trait.CALL):
            return self.follow(call.attrs["f"], inputs)
        elif is_branch(node.call):
            for branch in branches_of(call):
                self.escaped.update(self.follow(branch, arguments_of(call, inputs)))
        else:
            self.follow(call.attrs["cond"], inputs)
            after = self.follow(call.attrs["body"], inputs)
            self.escaped.update(state for pair in zip(inputs, after) if pair[0] is not pair[1] for state in pair)
            return [before if before is state else None for before, state in zip(inputs, after)]
        return ()
