"""Products and convolutions of a graph in one form, which rules extend."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from oprack import float64
from oprack_cpu.fusion._patterns import Graph, Node, Value, is_float32, reshape
from oprack_cpu.fusion.layers import TERMS

PRODUCTS = ("MatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3", "_MatMulLayer")
CONVOLUTIONS = ("Conv2D", "Conv3D", "DepthwiseConv2dNative", "_ConvLayer")
_GEOMETRY = ("steps", "rates", "pads")
_ORDERS = ("a_order", "b_order", "product_order")


@dataclass
class Layer:
    op: str
    factors: list[Value]
    attrs: dict[str, Any]
    terms: dict[str, Value]
    low: float
    high: float

    @property
    def clamps(self) -> bool:
        return (self.low, self.high) != (-math.inf, math.inf)

    def add_to(self, graph: Graph) -> Value:
        present = {f"has_{name}": name in self.terms for name in TERMS}
        terms = [self.terms[name] for name in TERMS if name in self.terms]
        return graph.add(self.op, *self.factors, terms, **self.attrs, **present, low=self.low, high=self.high)


def fits_product(value: Value) -> bool:
    """Say whether a value has elements, of a type that `_MatMulLayer` takes."""
    return is_float32(value) or (value.dtype is float64 and value.shape is not None and 0 not in value.shape)


def layer_of(node: Node | None, graph: Graph) -> Layer | None:
    if node is None or node.op not in PRODUCTS + CONVOLUTIONS or not node.is_planned:
        return None
    attrs, (x, w, *extra) = node.attrs, node.inputs
    fits, values = fits_product if node.op in PRODUCTS else is_float32, (x, w, node.outputs[0])
    if not all(fits(value) and value.dtype is x.dtype for value in values) or attrs.get("channels_first"):
        return None
    if node.op in PRODUCTS:
        op, kept = "_MatMulLayer", {name: attrs.get(name, ()) for name in _ORDERS}
        kept["transpose_a"] = attrs.get("transpose_a") or attrs.get("adj_x", False)
        kept["transpose_b"] = attrs.get("transpose_b") or attrs.get("adj_y", False)
    else:
        op, kept = "_ConvLayer", {name: attrs[name] for name in _GEOMETRY}
    if node.op == "DepthwiseConv2dNative":  # As a convolution with a group for each channel.
        w = reshape(graph, w, (*w.shape[:2], 1, w.shape[2] * w.shape[3]))
    terms = dict(zip([name for name in TERMS if attrs.get(f"has_{name}")], extra))
    return Layer(op, [x, w], kept, terms, attrs.get("low", -math.inf), attrs.get("high", math.inf))
