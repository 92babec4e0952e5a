"""Writes ops as simpler ones, which layers and chains can take."""

from __future__ import annotations

import math

import numpy as np

from oprack.pack import HALVES
from oprack.pack.runtime import rewrite
from oprack_cpu.fusion._formulas import float_in, is_float
from oprack_cpu.fusion._patterns import SIMPLIFY, Graph, Node, Value, is_float32, order_of, reshape


@rewrite("batch_norm_as_arithmetic", "FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3", stage=SIMPLIFY)
def batch_norm_as_arithmetic(node: Node, graph: Graph) -> list[Value] | None:
    (x, scale, offset, mean, variance), (_, *statistics) = node.inputs, node.outputs
    if node.attrs["is_training"] or not all(map(is_float32, node.inputs)) or any(map(graph.uses, statistics)):
        return None
    epsilon = graph.constant(np.float32(node.attrs["epsilon"]))
    deviation = graph.add("Rsqrt", graph.add("AddV2", variance, epsilon))
    for op, vector in ("Sub", mean), ("Mul", graph.add("Mul", deviation, scale)), ("AddV2", offset):
        x = graph.add(op, x, reshape(graph, vector, node.attrs["channels"].kept))
    return [x, *(graph.constant(np.zeros(unused.shape, np.float32)) for unused in statistics)]


@rewrite("small_power", "Pow", stage=SIMPLIFY)
def small_power(node: Node, graph: Graph) -> Value | None:
    """Squares are in variances, cubes in the approximate GELU, and first powers in the gradients of squares."""
    x, exponent = node.inputs[0], float_in(node.inputs[1])
    if exponent not in (1, 2, 3) or not is_float(x) or x.shape != node.outputs[0].shape:
        return None
    if exponent == 1:
        return x
    if exponent == 3 and x.dtype in HALVES:  # The square would be rounded.
        return None
    square = graph.add("Square", x)
    return square if exponent == 2 else graph.add("Mul", square, x)


@rewrite("idle_copy", "Transpose", "Tile", "BroadcastTo", "Slice", "Pack", stage=SIMPLIFY)
def idle_copy(node: Node, graph: Graph) -> Value | None:
    """A copy that leaves every element in its place is a reshape."""
    value, [result] = node.inputs[0], node.outputs
    moved = [axis for axis in order_of(node) if value.shape[axis] != 1] if node.op == "Transpose" else []
    is_idle = moved == sorted(moved) and result.shape is not None and math.prod(value.shape) == math.prod(result.shape)
    return reshape(graph, value, result.shape) if is_idle else None
