"""Reads products and sums out of a graph, in whatever order their parts were written."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from oprack.pack import FLOATS
from oprack_cpu.fusion._patterns import Graph, Value, made_by

_MAX_DEPTH = 4


def is_float(value: Value) -> bool:
    """Say whether a value is of a floating type, and has elements."""
    return value.dtype in FLOATS and value.shape is not None and 0 not in value.shape


def float_in(value: Value) -> float | None:
    """Return the only element of a constant of any floating type."""
    array = None if value.constant is None else np.asarray(value.constant)
    return None if array is None or array.size != 1 or value.dtype not in FLOATS else float(array.item())


class Product(NamedTuple):
    number: float
    factors: list[Value]

    def is_multiple(self, number: float, *factors: Value) -> bool:
        """Say whether it is this product, but for how its number was rounded."""
        has_factors = sorted(self.factors, key=id) == sorted(factors, key=id)
        return has_factors and math.isclose(self.number, number, rel_tol=2e-7)


def product_of(value: Value, graph: Graph, depth: int = 0) -> Product:
    """Take a value apart. Parts that have other uses stay whole."""
    if (number := float_in(value)) is not None:
        return Product(number, [])
    node = made_by(value, "Mul", "Neg", "RealDiv")
    if node is None or depth == _MAX_DEPTH or (depth and graph.uses(value) > 1):
        return Product(1, [value])
    left, *others = (product_of(part, graph, depth + 1) for part in node.inputs)
    right = others[0] if others else Product(-1, [])
    if node.op != "RealDiv":
        return Product(left.number * right.number, left.factors + right.factors)
    return (
        Product(1, [value]) if right.factors or not right.number else Product(left.number / right.number, left.factors)
    )


def plus_number(value: Value) -> tuple[Value, float] | None:
    """Return x and n if the value is x + n, for a constant n."""
    node = made_by(value, "Add", "AddV2")
    for x, other in (node.inputs, node.inputs[::-1]) if node else ():
        if (number := float_in(other)) is not None and x.shape == value.shape:
            return x, number
    return None
