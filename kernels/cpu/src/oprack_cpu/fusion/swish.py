"""The activation x * sigmoid(x), which is also called SiLU."""

from __future__ import annotations

import numpy as np

from oprack import float32, raw_ops
from oprack.pack import Array, elementwise
from oprack.pack.runtime import rewrite
from oprack_cpu.fusion._formulas import product_of
from oprack_cpu.fusion._patterns import SIMPLIFY, Graph, Node, Value, is_float32, made_by


def swish_kernel(x: Array) -> Array:
    return np.asarray(x * np.asarray(raw_ops.Sigmoid(x=x)))


elementwise("_Swish(x: T) -> y: T", "Gives x times its sigmoid.", swish_kernel, T=float32).not_differentiable()


@rewrite("swish", "Mul", stage=SIMPLIFY)
def recognise_swish(node: Node, graph: Graph) -> Value | None:
    for x, gate in node.inputs, node.inputs[::-1]:
        sigmoid = made_by(gate, "Sigmoid")
        if not sigmoid or not is_float32(x) or x.shape != gate.shape or graph.uses(gate) > 1:
            continue
        # TensorFlow multiplies by a slope of 1 first.
        if sigmoid.inputs[0] is x or product_of(sigmoid.inputs[0], graph) == (1, [x]):
            return graph.add("_Swish", x)
    return None
