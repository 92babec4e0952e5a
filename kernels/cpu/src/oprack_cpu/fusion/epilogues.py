"""Moves what follows a product or a convolution into its epilogue: a batch norm, a bias, a residual, a Relu."""

from __future__ import annotations

import math

import numpy as np

from oprack.pack.runtime import rewrite
from oprack_cpu.fusion._layer import Layer, layer_of
from oprack_cpu.fusion._patterns import RECOGNISE, Graph, Node, Value, behind_views, integers, reshape


def open_layer(value: Value, node: Node, graph: Graph) -> tuple[Layer, Value] | None:
    """Return the layer that makes an input for this node alone, and its output, if its epilogue can do more."""
    source = behind_views(value, graph) if value.shape == node.outputs[0].shape else None
    layer = source and layer_of(source.node, graph)
    return (layer, source) if source and layer and not layer.clamps else None


def per_column(value: Value, node: Node, columns: int, graph: Graph) -> Value | None:
    """Return a number for each column of a layer, if the node's operand broadcasts as those would."""
    size, shape = math.prod(value.shape), node.outputs[0].shape
    varying = next((value.shape[axis:] for axis, n in enumerate(value.shape) if n != 1), ())
    if size > columns or varying != shape[len(shape) - len(varying) :] or columns % size:
        return None
    if size == columns:
        return reshape(graph, value, [columns])
    if value.constant is None:
        return None
    return graph.add("Tile", reshape(graph, value, [size]), integers(graph, [columns // size]))


def can_scale(layer: Layer, role: str, scale: Value) -> bool:
    """Say whether a layer's own scale or bias can be multiplied ahead of time, and stay in its type's range."""
    term = layer.terms[role]
    if term.constant is None or scale.constant is None:
        return layer.op == "_ConvLayer"  # There it is a batch norm, whose variables change.
    x, y = np.asarray(term.constant), np.asarray(scale.constant)
    with np.errstate(all="ignore"):
        sizes = abs(x * y)
    underflows = (sizes < np.finfo(x.dtype).tiny) & (x != 0) & (y != 0)
    # A bias may underflow, as those of a trained model's dead channels do: no large sum multiplies it.
    return bool(np.isfinite(sizes).all()) and (role == "bias" or not underflows.any())


@rewrite("scale_in_layer", "Mul", stage=RECOGNISE)
def scale_in_layer(node: Node, graph: Graph) -> Value | None:
    """Scaling sums costs nothing beside adding a bias, and unlike scaling the weights it needs no copy of them."""
    for value, other in node.inputs, node.inputs[::-1]:
        if (found := open_layer(value, node, graph)) and "residual" not in found[0].terms:
            layer, source = found
            scale = per_column(other, node, source.shape[-1], graph)
            if scale and all(can_scale(layer, role, scale) for role in layer.terms):
                layer.terms = {"scale": scale} | {k: graph.add("Mul", term, scale) for k, term in layer.terms.items()}
                return reshape(graph, layer.add_to(graph), value.shape)
    return None


@rewrite("sum_in_layer", "Add", "AddV2", "BiasAdd", "Sub", stage=RECOGNISE)
def sum_in_layer(node: Node, graph: Graph) -> Value | None:
    if node.attrs.get("channels_first"):
        return None
    for value, other in [node.inputs] if node.op == "Sub" else [node.inputs, node.inputs[::-1]]:
        if not (found := open_layer(value, node, graph)):
            continue
        layer, source = found
        can_be_residual = other.shape == value.shape and node.op != "Sub" and "residual" not in layer.terms
        # A single row could be either. As a residual, it need not be added to the bias at each call.
        may_be_bias = other.constant is not None or not can_be_residual
        if may_be_bias and (bias := per_column(other, node, source.shape[-1], graph)):
            bias = graph.add("Neg", bias) if node.op == "Sub" else bias
            layer.terms["bias"] = graph.add("AddV2", layer.terms["bias"], bias) if "bias" in layer.terms else bias
        elif can_be_residual:
            layer.terms["residual"] = reshape(graph, other, source.shape)
        else:
            continue
        return reshape(graph, layer.add_to(graph), value.shape)
    return None


@rewrite("clamp_in_layer", "Relu", "Relu6", stage=RECOGNISE)
def clamp_in_layer(node: Node, graph: Graph) -> Value | None:
    [value] = node.inputs
    if not (found := open_layer(value, node, graph)):
        return None
    layer = found[0]
    layer.low, layer.high = 0.0, 6.0 if node.op == "Relu6" else math.inf
    return reshape(graph, layer.add_to(graph), value.shape)
