"""Turns Einsum into matrix products, and lets products read and write transposed tensors where they lie."""

from __future__ import annotations

import math
from typing import Any

from oprack.pack import FLOATS, HALVES, Ints
from oprack.pack.runtime import rewrite
from oprack_cpu.fusion._layer import PRODUCTS, layer_of
from oprack_cpu.fusion._patterns import (
    RECOGNISE,
    SIMPLIFY,
    Graph,
    Node,
    Value,
    integers,
    made_by,
    order_of,
    reshape,
)


def transpose(graph: Graph, value: Value, order: Ints | None) -> Value:
    return graph.add("Transpose", value, integers(graph, order)) if order else value


def arrange(graph: Graph, value: Value, factor: Any) -> Value:
    value = reshape(graph, value, factor.squeezed)
    if factor.summed:
        value = graph.add("Sum", value, integers(graph, factor.summed))
    return transpose(graph, value, factor.order)


@rewrite("einsum_as_products", "Einsum", stage=SIMPLIFY)
def einsum_as_products(node: Node, graph: Graph) -> Value | None:
    lowering = node.attrs["lowering"]
    factors = lowering.factors
    dtype = node.outputs[0].dtype
    if dtype not in FLOATS or any(0 in value.shape for value in node.inputs):
        return None
    if lowering.diagonal or any(factor.diagonal or (factor.summed and dtype in HALVES) for factor in factors):
        return None  # A sum of halves would be rounded before the product.
    result, *other = values = [arrange(graph, node.inputs[factor.input], factor) for factor in factors]
    if other:
        # Batch axes stay apart if they can, since a reshape would come between the product and its transposes.
        splits = [result.shape[:count] for count in range(len(result.shape), -1, -1)]
        batch = next(split for split in splits if math.prod(split) == factors[0].matrices[0])
        x, y = (reshape(graph, value, (*batch, *factor.matrices[1:])) for value, factor in zip(values, factors))
        result = graph.add("BatchMatMulV2", x, y, adj_x=factors[0].adjoint, adj_y=factors[1].adjoint)
    result = transpose(graph, reshape(graph, result, lowering.product), lowering.order)
    return reshape(graph, result, node.outputs[0].shape)


@rewrite("transposed_factors", *PRODUCTS, stage=RECOGNISE)
def transposed_factors(node: Node, graph: Graph) -> Value | None:
    for side, name in enumerate(("a_order", "b_order")):
        source = made_by(node.inputs[side], "Transpose")
        if source is None or node.attrs.get(name):
            continue
        order = order_of(source)
        # The tile wants rows or columns that are contiguous.
        if len(order) - 1 in order[-2:] and (layer := layer_of(node, graph)):
            layer.factors[side], layer.attrs[name] = source.inputs[0], order
            return layer.add_to(graph)
    return None


@rewrite("transposed_product", "Transpose", stage=RECOGNISE)
def transposed_product(node: Node, graph: Graph) -> Value | None:
    value, order = node.inputs[0], order_of(node)
    layer = layer_of(made_by(value, *PRODUCTS), graph) if graph.uses(value) == 1 else None
    if not layer or order[-1] != len(order) - 1 or layer.attrs["product_order"] or "residual" in layer.terms:
        return None
    layer.attrs["product_order"] = [order.index(axis) for axis in range(len(order))]
    return layer.add_to(graph)
