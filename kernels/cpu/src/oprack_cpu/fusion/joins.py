"""Undoes joins that are only taken apart again, as a decoder's cache is, which can then be updated in place."""

from __future__ import annotations

from oprack.pack.runtime import rewrite
from oprack_cpu.fusion._patterns import SIMPLIFY, Graph, Node, Value, made_by


@rewrite("slice_of_join", "Slice", "StridedSlice", stage=SIMPLIFY)
def slice_of_join(node: Node, graph: Graph) -> Value | None:
    """A slice along one axis that gives back what was concatenated, perhaps through a stack."""
    whole, [result] = node.inputs[0], node.outputs
    if made_by(whole, "ConcatV2", "Pack") is None or result.shape is None:
        return None
    index = [*node.attrs["index"]]
    if not all(item is ... or (isinstance(item, slice) and item.step in (None, 1)) for item in index):
        return None
    if ... in index:
        at = index.index(...)
        index[at : at + 1] = [slice(None)] * (len(whole.shape) - len(index) + 1)
    cut = [axis for axis, (before, after) in enumerate(zip(whole.shape, result.shape)) if before != after]
    if len(cut) != 1:
        return None
    [axis] = cut
    start = index[axis].start or 0
    return _part(graph, whole, axis, max(start + whole.shape[axis], 0) if start < 0 else start, result.shape[axis])


def _part(graph: Graph, whole: Value, axis: int, start: int, size: int) -> Value | None:
    if (node := made_by(whole, "Pack")) and (along := node.attrs["axis"]) != axis:
        parts = [_part(graph, value, axis - (along < axis), start, size) for value in node.inputs]
        found = [part for part in parts if part is not None]
        return graph.add("Pack", found, axis=along) if len(found) == len(parts) else None
    if (node := made_by(whole, "ConcatV2")) and node.attrs["axis"] == axis:
        for value in node.inputs[:-1]:
            if start == 0 and value.shape[axis] == size:
                return value
            start -= value.shape[axis]
    return None


@rewrite("stack_of_unstack", "Pack", stage=SIMPLIFY)
def stack_of_unstack(node: Node, graph: Graph) -> Value | None:
    source = made_by(node.inputs[0], "Unpack")
    if source is None or [*source.outputs] != [*node.inputs]:
        return None
    return source.inputs[0] if source.attrs["axis"] == node.attrs["axis"] else None
