"""Layer normalisation, recognised from its parts."""

from __future__ import annotations

import math

import numpy as np

from oprack import float32
from oprack.pack import Array, Ints, Spec, define, require, require_rank
from oprack.pack.runtime import rewrite
from oprack_cpu.fusion._formulas import Product, plus_number, product_of
from oprack_cpu.fusion._patterns import SIMPLIFY, Graph, Node, Value, is_float32, made_by, number_in, reshape

layer_norm = define(
    "_LayerNorm(x: T, scale: T, offset: T; epsilon: float) -> y: T",
    "Gives (x - mean) / sqrt(variance + epsilon) * scale + offset, along the last axis.",
    T=float32,
)
layer_norm.not_differentiable()


@layer_norm.check
def check_layer_norm(x: Spec, scale: Spec, offset: Spec) -> Ints:
    require_rank("x", x, at_least=1)
    require(scale.shape == offset.shape == x.shape[-1:], f"scale and offset must have shape {[x.shape[-1]]}")
    return x.shape


@layer_norm.kernel
def layer_norm_kernel(x: Array, scale: Array, offset: Array, epsilon: float) -> Array:
    centred = x - x.sum(-1, np.float64, keepdims=True) / x.shape[-1]
    variance = np.square(centred).sum(-1, keepdims=True) / x.shape[-1]
    return np.asarray(centred / np.sqrt(variance + epsilon) * scale + offset)


def averaged(value: Value) -> Value | None:
    """Return x if the value is the mean of each of its rows."""
    node = made_by(value, "Mean")
    is_by_row = node and node.attrs["keep_dims"] and tuple(node.attrs["axes"]) == (len(value.shape) - 1,)
    return node.inputs[0] if node and is_by_row else None


def centred(value: Value | None, op: str = "Sub") -> Value | None:
    """Return x if the value is x - mean(x)."""
    node = value and made_by(value, op)
    return node.inputs[0] if node and averaged(node.inputs[1]) is node.inputs[0] else None


def squared(value: Value | None) -> Value | None:
    node = value and made_by(value, "Square", "Mul")
    return node.inputs[0] if node and node.inputs[0] is node.inputs[-1] else None


def varying(value: Value) -> Value | None:
    """Return x if the value is its variance. Keras corrects that for a rounded mean, and floors it at 0."""
    if (floor := made_by(value, "Maximum")) and number_in(floor.inputs[1]) == 0:
        value = floor.inputs[0]
    if corrected := made_by(value, "Sub"):
        residue, x = squared(corrected.inputs[1]), varying(corrected.inputs[0])
        return x if residue and centred(averaged(residue)) is x else None
    squares = averaged(value)
    return centred(squares, "SquaredDifference") or centred(squared(squares))


def deviation(value: Value, op: str, graph: Graph) -> tuple[Value, float] | None:
    """Return x and epsilon if the value is op(variance(x) + epsilon). A gradient would use it too, and need it all."""
    root = made_by(value, op)
    shifted = plus_number(root.inputs[0]) if root and graph.uses(value) == 1 else None
    x = shifted and varying(shifted[0])
    return (x, shifted[1]) if shifted and x else None


def normalised(factors: list[Value], graph: Graph) -> tuple[Value, float, list[Value]] | None:
    """Return x, epsilon and the other factors, if some of these make (x - mean) / sqrt(variance + epsilon)."""
    for at, factor in enumerate(factors):
        others = factors[:at] + factors[at + 1 :]  # By position, since a factor may be there twice.
        if quotient := made_by(factor, "RealDiv"):
            if (found := deviation(quotient.inputs[1], "Sqrt", graph)) and centred(quotient.inputs[0]) is found[0]:
                return *found, others
        elif found := deviation(factor, "Rsqrt", graph):
            rest = [other for other in others if centred(other) is not found[0]]
            return (*found, rest) if len(rest) == len(others) - 1 else None
    return None


def regrouped(scaled: Value, shift: Value, graph: Graph) -> tuple[Product, Value] | None:
    """Read x * k + (offset - mean * k), which is what `batch_normalization` writes, as x, k and the offset."""
    first, difference = made_by(scaled, "Mul"), made_by(shift, "Sub")
    second = difference and made_by(difference.inputs[1], "Mul")
    if not (first and difference and second) or first.inputs[1] is not second.inputs[1]:
        return None
    x, k = first.inputs
    if averaged(second.inputs[0]) is not x or graph.uses(k) != 2:
        return None
    number, factors = product_of(k, graph)
    return Product(number, [graph.add("Sub", x, second.inputs[0]), *factors]), difference.inputs[0]


@rewrite("layer_norm", "Add", "AddV2", "BiasAdd", stage=SIMPLIFY)
def recognise_layer_norm(node: Node, graph: Graph) -> Value | None:
    shape = node.outputs[0].shape
    if not is_float32(node.outputs[0]) or node.attrs.get("channels_first"):
        return None
    for scaled, shift in node.inputs, node.inputs[::-1]:
        (number, factors), offset = regrouped(scaled, shift, graph) or (product_of(scaled, graph), shift)
        if number != 1 or graph.uses(scaled) > 1 or not (found := normalised(factors, graph)):
            continue
        x, epsilon, scales = found
        vectors = [*(scales or [graph.constant(np.ones(shape[-1], np.float32))]), offset]
        if x.shape == shape and [(math.prod(v.shape), *v.shape[-1:]) for v in vectors] == [(shape[-1],) * 2] * 2:
            return graph.add("_LayerNorm", x, *(reshape(graph, v, shape[-1:]) for v in vectors), epsilon=epsilon)
    return None
