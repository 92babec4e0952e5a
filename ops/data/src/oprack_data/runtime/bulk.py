"""Applies a function that parses one Example to many at a time, since a call costs far more than the parsing."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from oprack import errors
from oprack.pack.process import raise_if_signal
from oprack_data.runtime.functions import Function
from oprack_data.runtime.packing import Item, Packing
from oprack_graph.ir import GraphFunction, Node

# Gives a result for each item. None says that they must be taken one at a time, for each error to have its place.
Bulk: TypeAlias = Callable[[list[Item]], list[Item] | None]

MOST_IN_BULK = 256


def in_bulk(function: Function, packing: Packing) -> Bulk | None:
    """Return the function for several items, if a vector of strings gives it a row of results for each."""
    if len(function.takes) != 1 or not isinstance(graph := function.function, GraphFunction) or not _maps_rows(graph):
        return None

    def run(items: list[Item]) -> list[Item] | None:
        try:
            columns = function(packing.batch(items))
        except errors.OpError as error:
            raise_if_signal(error)
            return None
        # Copies, or one element in a shuffle's buffer would keep all the others.
        return [[column[at, ...].copy() for column in columns] for at in range(len(items))]

    return run


def _maps_rows(graph: GraphFunction) -> bool:
    rows, parses = {graph.inputs[0]}, False
    for node in graph.nodes:
        if not rows.isdisjoint(node.inputs):
            parses |= (is_parser := _parses_fixed_shapes(node))
            if not rows.isdisjoint(node.inputs[1:]) or not (is_parser or node.op in ("Identity", "Cast")):
                return False
            rows.update(node.outputs)
    return parses and graph.inputs[0].shape == () and not graph.is_stateful and rows.issuperset(graph.outputs)


def _parses_fixed_shapes(node: Node) -> bool:
    if node.op != "ParseExampleV2" or len(shapes := node.attrs["dense_shapes"]) != len(node.outputs):
        return False
    is_fixed = all(shape is not None and all(size is not None and size >= 0 for size in shape) for shape in shapes)
    return is_fixed and node.inputs[0].shape == ()
