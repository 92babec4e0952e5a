"""Activations that graphs spell out in parts."""

from __future__ import annotations

import math

import numpy as np

from oprack import float32, raw_ops
from oprack.pack import Array, elementwise
from oprack.pack.runtime import rewrite
from oprack_cpu.fusion._formulas import plus_number, product_of
from oprack_cpu.fusion._patterns import SIMPLIFY, Graph, Node, Value, is_float32, made_by

ROOT_HALF = math.sqrt(0.5)


def gelu_kernel(x: Array) -> Array:
    wide = x.astype(np.float64)
    return np.asarray(0.5 * wide * np.asarray(raw_ops.Erfc(x=-ROOT_HALF * wide)))


gelu = elementwise("_Gelu(x: T) -> y: T", "Gives x times the normal probability of less.", gelu_kernel, T=float32)
gelu.not_differentiable()


def is_gate(value: Value, x: Value, graph: Graph) -> bool:
    """Say whether a value is erfc(-x / sqrt(2)) or 1 + erf(x / sqrt(2))."""
    node, sign = made_by(value, "Erfc"), -1
    if (shifted := plus_number(value)) and shifted[1] == 1:
        node, sign = made_by(shifted[0], "Erf"), 1
    return node is not None and product_of(node.inputs[0], graph).is_multiple(sign * ROOT_HALF, x)


@rewrite("gelu", "Mul", stage=SIMPLIFY)
def recognise_gelu(node: Node, graph: Graph) -> Value | None:
    [result] = node.outputs
    number, factors = product_of(result, graph)
    for x, gate in (factors, factors[::-1]) if number == 0.5 and len(factors) == 2 else ():
        if is_float32(x) and x.shape == result.shape and graph.uses(gate) == 1 and is_gate(gate, x, graph):
            return graph.add("_Gelu", x)
    return None
