"""Turns a node's custom gradient into a function that a file can hold."""

from __future__ import annotations

import logging
from typing import Any, NamedTuple

import oprack
from oprack import DType, Tensor, TensorSpec, errors
from oprack_graph.ir import Graph, Node, Value
from oprack_savedmodel.saving.traces import Graphed, traced


class Gradient(NamedTuple):
    """The trace takes a gradient for each of the node's outputs, and then the values in `captures`."""

    trace: Graphed
    captures: list[Value]


def gradient_of(node: Node) -> Gradient | None:
    """Trace the gradient of an identity that has its own. One that cannot be traced is left out, with a warning."""
    specs = [TensorSpec(value.shape, value.dtype) for value in node.inputs]
    # TensorFlow passes zeros for every output, and can make none of a handle.
    upstream = [spec if _has_gradient(spec.dtype) else TensorSpec((), oprack.float32) for spec in specs]
    upstream = [TensorSpec.from_spec(spec, f"result_grads_{at}") for at, spec in enumerate(upstream)]

    def backward(grads: list[Tensor], given: list[Tensor]) -> list[Any]:
        inputs = [x if value.constant is None else value.constant for x, value in zip(given, node.inputs)]
        needed = (True,) * len(inputs)
        rule: Any = node.call.backward(inputs, inputs, needed)
        found = rule([grad if _has_gradient(x.dtype) else None for grad, x in zip(grads, inputs)], needed)
        return [None if grad is None else grad.as_tensor() for grad in found]

    try:
        whole, _, results, _ = traced(backward, upstream, specs)
    except errors.UnimplementedError as error:
        logging.getLogger("oprack").warning("the custom gradient at %s is not saved: %s", node.name, error.message)
        return None
    used = {*whole.outputs, *(value for inner in whole.nodes for value in inner.inputs)}
    captures = {own: value for own, value in zip(whole.inputs[len(specs) :], node.inputs) if own in used}
    graph = Graph("gradient")
    graph.nodes = list(whole.nodes)
    function = graph.function(whole.outputs, [*whole.inputs[: len(specs)], *captures])
    return Gradient(Graphed(function, ((None, *upstream), {}), results), list(captures.values()))


def _has_gradient(dtype: DType) -> bool:
    return dtype.is_floating or dtype.is_complex
