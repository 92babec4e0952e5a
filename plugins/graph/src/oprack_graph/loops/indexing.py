"""Restates `x[i]` for an `i` that changes. A slice's shape waits for its bounds, but that of a gather does not."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from oprack.pack import INDICES
from oprack.pack.runtime import Call, Placement, array_of
from oprack_graph.ir import Graph, Value


def gathered(graph: Graph, call: Call, inputs: Sequence[Value]) -> Sequence[Value] | None:
    """Return the outputs of a `StridedSlice` that takes one position, or all, along each axis. Otherwise None."""
    (x, begin, _, strides), attrs = inputs, call.attrs
    if strides.constant is None or begin.dtype not in INDICES or call.placement != Placement():
        return None
    count = array_of(strides.constant).size

    def marked(mask: str) -> set[int]:
        return {at for at in range(count) if attrs[f"{mask}_mask"] >> at & 1}

    def integers(numbers: int | Sequence[int]) -> Value:
        return graph.constant(np.array(numbers, begin.dtype.numpy))

    def add(op: str, *operands: Value, **options: object) -> Value:
        return graph.add(op, operands, options).outputs[0]

    new, ellipses, bounded = (
        marked("new_axis"),
        marked("ellipsis"),
        set(range(count)) - (marked("begin") & marked("end")),
    )
    indexed = marked("shrink_axis")
    if (
        not indexed
        or bounded - new - ellipses != indexed
        or new & ellipses
        or indexed & (marked("begin") | marked("end"))
    ):
        return None
    items, begin = [at for at in range(count) if at not in new], add("Reshape", begin, integers([count]))
    for at in sorted(indexed):
        axis = items.index(at) - len(items) * any(other < at for other in ellipses)
        shape = add("Shape", x, out_type=begin.dtype)
        size = add("StridedSlice", shape, integers([axis]), integers([axis + 1]), integers([1]), shrink_axis_mask=1)
        index = add("GatherV2", begin, integers([at]), integers(0))
        index = add("SelectV2", add("Less", index, integers(0)), add("AddV2", index, size), index)
        x = add("GatherV2", x, index, integers(axis))
    return graph.add_call(call, [x, integers([0] * count), integers([1] * count), strides]).outputs
