"""Turns reads of variables that a function never writes into constants."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from enum import Enum, auto

import oprack
from oprack import Tensor
from oprack.pack import Trait
from oprack.pack.runtime import VariableState
from oprack_graph.flow import arguments_of, branches_of, is_flow
from oprack_graph.ir import Graph, GraphFunction, Node, Value, constant
from oprack_graph.passes.rebuild import rebuild
from oprack_graph.shapes import read_as_call, state_in
from oprack_graph.traits import has, is_branch, may_touch_any_variable


class _Handle(Enum):
    UNKNOWN = auto()  # It may be any variable's.
    OTHER = auto()  # It is no variable's, or no handle at all.


Handles = Sequence[VariableState | _Handle]


def freeze(function: GraphFunction, values: Mapping[VariableState, Tensor]) -> GraphFunction:
    def visit(graph: Graph, node: Node, inputs: list[Value]) -> Sequence[Value] | None:
        state = None if node.call.op.equivalent_read is None else state_in(inputs[0].constant)
        if state is None or state not in values:
            return None
        inputs = [constant(values[state]), *inputs[1:]]
        call, extra = read_as_call(node.call, inputs)
        if call.output_dtypes != node.call.output_dtypes:  # The read refuses that when it runs.
            return None
        if has(call, Trait.IDENTITY):
            return inputs
        return graph.add_call(call, [*inputs, *map(constant, extra)], node.name).outputs

    return rebuild(function, visit) if values else function


def read_only_variables(function: GraphFunction, is_given_variables: bool) -> list[VariableState]:
    """Return the variables that the function holds and reads, and certainly does not write."""
    uses = _Uses()
    uses.follow(function, [_Handle.UNKNOWN if is_given_variables else _Handle.OTHER] * len(function.inputs))
    return [] if _Handle.UNKNOWN in uses.written else [state for state in uses.read if state not in uses.written]


class _Uses:
    def __init__(self) -> None:
        self.read: dict[VariableState, None] = {}  # An ordered set.
        self.written: set[VariableState | _Handle] = set()

    def follow(self, function: GraphFunction, inputs: Handles) -> Handles:
        """Note the uses of handles in a function, and return what its outputs are the handles of."""
        known = dict(zip(function.inputs, inputs))

        def handle_of(value: Value) -> VariableState | _Handle:
            if value.dtype is not oprack.resource:
                return _Handle.OTHER
            if value.constant is None:
                return known.get(value, _Handle.UNKNOWN)
            return state_in(value.constant) or (_Handle.UNKNOWN if value.shape else _Handle.OTHER)

        for node in function.nodes:
            if node.call.op.stateful or node.call.op.traits:
                known.update(zip(node.outputs, self._visit(node, [*map(handle_of, node.inputs)])))
        return [*map(handle_of, function.outputs)]

    def _visit(self, node: Node, inputs: Handles) -> Handles:
        call = node.call
        if has(call, Trait.IDENTITY):
            return inputs
        if has(call, Trait.READS_ONLY):
            self.read.update({state: None for state in inputs[:1] if isinstance(state, VariableState)})
        elif not is_flow(call):
            if node.has_effects:
                is_opaque = may_touch_any_variable(call) or any(True for _ in node.functions())
                self.written.update(inputs, [_Handle.UNKNOWN] * is_opaque)
            return [_Handle.OTHER] * len(node.outputs) if has(call, Trait.MAKES_HANDLES) else ()
        elif has(call, Trait.CALL):
            return self.follow(call.attrs["f"], inputs)
        elif is_branch(call):
            return _common([self.follow(branch, arguments_of(call, inputs)) for branch in branches_of(call)])
        else:
            while (after := _common([inputs, self.follow(call.attrs["body"], inputs)])) != [*inputs]:
                inputs = after
            self.follow(call.attrs["cond"], inputs)
            return inputs
        return ()


def _common(alternatives: Sequence[Handles]) -> Handles:
    return [found[0] if len(set(found)) == 1 else _Handle.UNKNOWN for found in zip(*alternatives)]
