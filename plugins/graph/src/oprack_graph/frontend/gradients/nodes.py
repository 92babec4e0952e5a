"""What the gradients of branches and loops share: how they grow their forward node, and build graphs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import oprack
from oprack import Tensor
from oprack.pack.runtime import Backward, Call, find_op, invoke, make_call
from oprack_graph.frontend.tensor import Trace, TracedTensor
from oprack_graph.ir import Graph, GraphFunction, Node, Shape, Value, constant

Gradients = Mapping[int, Tensor]  # By position.


class FlowCall(Call):
    """A branch or a loop, as a tape inside a trace sees it."""

    outputs: Sequence[Tensor] | None = None  # If it has these, its node exists already.

    def backward(
        self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], wanted: tuple[bool, ...]
    ) -> Backward | None:
        first = outputs[0]
        assert isinstance(first, TracedTensor)
        return first.tracer.backward_of(self, inputs, outputs)


def grow(tracer: Trace, node: Node, call: FlowCall, inputs: Sequence[Tensor], shapes: Sequence[Shape]) -> list[Tensor]:
    """Make a node into a call with further outputs of these shapes, and return those."""
    count = len(node.outputs)
    node._become(call, [*node.inputs, *map(tracer.value_of, inputs[len(node.inputs) :])])
    for value, shape in zip(node.outputs[count:], shapes):
        value.shape = shape
    again = FlowCall(call.op, call.attrs)
    again.outputs = [tensor_of(tracer, value) for value in node.outputs]
    return list(invoke(again, inputs)[count:])  # A tape that differentiates this gradient has to hear of them.


def flow_call(op: str, inputs: Sequence[Any], attrs: Mapping[str, Any], functions: Sequence[GraphFunction]) -> FlowCall:
    name = op if any(function.is_stateful for function in functions) else "Stateless" + op
    return FlowCall(find_op(name), make_call(name, inputs, attrs).attrs)


def add_call(graph: Graph, function: GraphFunction, inputs: Sequence[Value]) -> list[Value]:
    outputs = list(graph.call(function, inputs).outputs)
    for new, old in zip(outputs, function.outputs):
        new.shape = old.shape
    return outputs


def add_op(graph: Graph, op: str, *inputs: Any, shape: Shape = None, **attrs: Any) -> Value:
    [output] = graph.add(op, inputs, attrs).outputs
    output.shape = shape
    return output


def number(value: int) -> Value:
    return constant(oprack.constant(value))


def tensor_of(tracer: Trace, value: Value) -> Tensor:
    return TracedTensor(tracer, value) if value.constant is None else value.constant
