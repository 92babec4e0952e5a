"""Recognises attention: a product, a softmax among scales and masks, and a second product."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from oprack.pack import Ints
from oprack.pack.runtime import rewrite
from oprack_cpu.fusion._patterns import (
    RECOGNISE,
    Graph,
    Node,
    Value,
    behind_views,
    is_float32,
    made_by,
    order_of,
    reshape,
)
from oprack_cpu.fusion.attention import FACTORS

STAGE = RECOGNISE - 5  # After Einsum has become products, and before those take in the scale.
PRODUCTS = ("MatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3")
ARITHMETIC = {"Mul": "Mul", "AddV2": "AddV2", "Add": "AddV2", "Sub": "Sub", "RealDiv": "RealDiv", "Div": "RealDiv"}
MAX_TERMS, MAX_NODES, MAX_RANK = 16, 14, 10
MAX_DEPTH = 1024  # Of a query, which the kernel sums in one float32 block.


class Step(NamedTuple):
    name: str
    terms: list[Value]
    shape: Ints  # Of the scores, whose batch axes may be split or merged between steps.


class Scores(NamedTuple):
    product: Node
    query_side: int  # A single query may be the second factor: its column of scores is reshaped to a row.
    steps: list[Step]


def unbroadcast(value: Value) -> Value:
    """Return the smallest value that broadcasts as this one does."""
    node = made_by(value, "BroadcastTo", "Fill", "Tile")
    source = node and node.inputs[node.op == "Fill"]
    fits = source and all(n == 1 or n == m for n, m in zip(source.shape[::-1], value.shape[::-1]))
    return unbroadcast(source) if source and fits else value


def conditions_of(mask: Value, graph: Graph) -> list[Value]:
    """Return masks that are all true where this one is. Keras joins its masks to one of the scores' whole shape."""
    mask = unbroadcast(mask)
    if node := made_by(mask, "LogicalAnd"):
        parts = [each for part in node.inputs for each in conditions_of(part, graph)] if graph.uses(mask) == 1 else []
        return parts if 0 < len(parts) <= 3 else [mask]
    return [] if mask.constant is not None and np.asarray(mask.constant).all() else [mask]


def readings_of(node: Node, graph: Graph) -> list[tuple[Value, list[Step]]]:
    """Return each input of a node that may be the scores, with what the node does to it."""
    shape = node.outputs[0].shape
    if node.call.op.view:
        return [(node.inputs[0], [])] if node.inputs[0].shape[-2:] == shape[-2:] else []
    found = []
    if node.op == "Softmax":
        found = [(node.inputs[0], [Step("Softmax", [], shape)])]
    elif name := ARITHMETIC.get(node.op):
        pairs = [node.inputs, node.inputs[::-1]] if name in ("Mul", "AddV2") else [node.inputs]
        found = [(scores, [Step(name, [unbroadcast(term)], shape)]) for scores, term in pairs]
    elif node.op == "SelectV2" or (node.op == "Select" and node.inputs[0].shape in ((), shape)):
        mask, yes, no = node.inputs
        kept = [Step("Keep", [each, unbroadcast(no)], shape) for each in conditions_of(mask, graph)]
        found = [(yes, kept), (no, [Step("Drop", [unbroadcast(mask), unbroadcast(yes)], shape)])]
    return [(scores, steps) for scores, steps in found if scores.shape == shape]


def trace_scores(value: Value, graph: Graph, later: list[Step], depth: int = 0) -> Scores | None:
    """Return where some weights come from, if nothing else needs what lies between."""
    node = value.node
    if node is None or not node.is_planned or graph.uses(value) > 1 or depth > MAX_NODES:
        return None
    source = behind_views(value, graph)
    if source and (product := made_by(source, *PRODUCTS)) and sum(step.name == "Softmax" for step in later) == 1:
        if source.shape[-2:] == value.shape[-2:]:
            return Scores(product, 0, later)
        return Scores(product, 1, later) if source.shape[-2:] == value.shape[:-3:-1] and 1 in value.shape[-2:] else None
    for scores, steps in readings_of(node, graph):
        if found := trace_scores(scores, graph, steps + later, depth + 1):
            return found
    return None


def is_transposed(product: Node, side: int) -> bool:
    return any(product.attrs.get(name) for name in (("transpose_a", "adj_x"), ("transpose_b", "adj_y"))[side])


def unmerged_batch(key: Value, batch: Ints, graph: Graph) -> Ints:
    """Return the batch axes that the keys had in a Transpose, so that they can be read without it."""
    source = behind_views(key, graph)
    is_merged = source and made_by(source, "Transpose") and key.shape == (*batch, *source.shape[-2:])
    return source.shape[:-2] if source and is_merged else batch


def rebatched(value: Value, batch: Ints, graph: Graph) -> Value:
    """Reshape a stack of matrices, or undo the reshapes that made it."""
    shape, source = (*batch, *value.shape[-2:]), value
    while source.shape != shape and source.node is not None and source.node.is_planned and source.node.call.op.view:
        source = source.node.inputs[0]
    return source if source.shape == shape else reshape(graph, value, shape)


def in_place(value: Value, transposed: bool) -> tuple[Value, list[int]]:
    """Return a factor as it lies before any Transpose, and the order that gives it a row for each query or key."""
    order = list(range(len(value.shape)))
    while (node := made_by(value, "Transpose")) and len(order) - 1 in [order_of(node)[axis] for axis in order[-2:]]:
        value, order = node.inputs[0], [order_of(node)[axis] for axis in order]
    return value, [*order[:-2], order[-1], order[-2]] if transposed else order


@rewrite("attention", *PRODUCTS, stage=STAGE)
def recognise_attention(node: Node, graph: Graph) -> Value | None:
    [result], (weights, value) = node.outputs, node.inputs
    if is_transposed(node, 0) or not (found := trace_scores(weights, graph, [])):
        return None
    first, side, steps = found
    factors, terms = (
        [first.inputs[side], first.inputs[1 - side], value],
        [term for step in steps for term in step.terms],
    )
    if not all(map(is_float32, [*factors, weights, result])) or weights.shape[:-2] != result.shape[:-2]:
        return None
    depth = first.inputs[0].shape[-2 if is_transposed(first, 0) else -1]
    # Constant keys or values are weights, which a product packs only once.
    if any(factor.constant is not None for factor in factors[1:]) or len(terms) > MAX_TERMS or depth > MAX_DEPTH:
        return None

    # All inputs must be given along the same batch axes: those of the terms that vary along any.
    batches = [step.shape[:-2] for step in steps if any(n != 1 for term in step.terms for n in term.shape[:-2])]
    batch = batches[0] if batches else unmerged_batch(factors[1], first.outputs[0].shape[:-2], graph)
    if any(other != batch for other in batches) or len(batch) + 2 > MAX_RANK:
        return None
    for at, product in enumerate((first, first, node)):
        if (own := product.outputs[0].shape[:-2]) != batch:
            if factors[at].shape[:-2] != own:
                return None
            factors[at] = rebatched(factors[at], batch, graph)
    terms = [reshape(graph, term, term.shape[-len(batch) - 2 :]) for term in terms]

    flips = is_transposed(first, 0), not is_transposed(first, 1)
    inputs, orders = zip(*map(in_place, factors, (flips[side], flips[1 - side], is_transposed(node, 1))))
    attrs = {f"{name}_order": order for name, order in zip(FACTORS, orders)}
    fused = graph.add("_Attention", *inputs, terms, steps=[step.name for step in steps], **attrs)
    return reshape(graph, fused, result.shape)


@rewrite("transposed_attention", "Transpose", stage=STAGE + 1)
def transposed_attention(node: Node, graph: Graph) -> Value | None:
    """The heads of a query are written side by side at once."""
    value, order = node.inputs[0], order_of(node)
    source = behind_views(value, graph)
    fused = source and made_by(source, "_Attention")
    if not source or not fused or fused.attrs["product_order"] or order[-1] != len(order) - 1:
        return None
    # A reshape between the two may only add or drop axes of size 1.
    axes, own = ([axis for axis, n in enumerate(each.shape[:-1]) if n != 1] for each in (value, source))
    if [value.shape[axis] for axis in (*axes, -1)] != [source.shape[axis] for axis in (*own, -1)]:
        return None
    moved = [own[axes.index(axis)] for axis in order if axis in axes]
    moved += [axis for axis in range(len(source.shape)) if axis not in own]
    attrs = {name: fused.attrs[name] for name in ("steps", "query_order", "key_order", "value_order")}
    attrs["product_order"] = [moved.index(axis) for axis in range(len(moved))]
    return reshape(
        graph, graph.add("_Attention", *fused.inputs[:3], list(fused.inputs[3:]), **attrs), node.outputs[0].shape
    )
