"""Gathers elementwise ops into chains, with the slices and broadcasts that they read."""

from __future__ import annotations

from collections import Counter
from functools import reduce

import oprack
from oprack import DType, float32, float64
from oprack.pack.runtime import rewrite
from oprack_cpu.fusion._formulas import float_in, is_float
from oprack_cpu.fusion._patterns import CHAIN, Graph, Node, Value, is_float32
from oprack_cpu.fusion._views import BROADCASTS, SLICES, View, plain_view, view_of
from oprack_cpu.fusion.chain import (
    ARITIES,
    CHAINS,
    OPS,
    READ,
    READABLE,
    ROUNDINGS,
    split_operands,
    split_views,
    working_type,
)

MAX_STEPS = 56  # Reads and roundings included.

SAME_AS = {
    **dict.fromkeys(["Add", "AddN", "BiasAdd"], "AddV2"),
    **{"Div": "RealDiv", "LogicalAnd": "Mul", "LogicalOr": "Maximum", "Rint": "Round", "Select": "SelectV2"},
}
MIRRORED = {"Greater": "Less", "GreaterEqual": "LessEqual"}
SPELLED_OUT = ("Cast", "ClipByValue", *MIRRORED)
ELEMENTWISE = (*(op for op in ARITIES if op not in (READ, *ROUNDINGS.values())), *SAME_AS, *SPELLED_OUT)
# Of 16-bit floats these make 16-bit floats, so their results need no rounding.
EXACT = ("Neg", "Abs", "Sign", "Relu", "Relu6", "Maximum", "Minimum", "ClipByValue", "Select", "SelectV2", "ReluGrad")


def can_chain(node: Node, working: DType) -> bool:
    """Say whether a chain that works in this type gives the node's very bits."""
    if node.op in CHAINS.values():
        return node.op == CHAINS[working]
    if node.op not in ELEMENTWISE or not node.is_planned or node.attrs.get("channels_first"):
        return False
    [result] = node.outputs
    if node.op == "Cast":
        source = node.inputs[0].dtype
        rounds_twice = source is oprack.int32 and result.dtype is not float32
        is_plain = source in READABLE[working] and not rounds_twice and not node.attrs["dropped_bits"]
        return is_plain and is_float(result) and working_type(result.dtype) is working
    if node.op == "Select" and node.inputs[0].shape not in ((), result.shape):
        return False
    if node.op == "AddN" and len(node.inputs) != 2 and not (working is float64 and len(node.inputs) <= 8):
        return False  # It would sum more in a wider type.
    has_types = all(v.dtype is oprack.bool or (is_float(v) and working_type(v.dtype) is working) for v in node.inputs)
    is_known = SAME_AS.get(node.op, node.op) in OPS[working] or node.op in SPELLED_OUT
    return has_types and is_known and bool(node.attrs.get("comparable", True))


def views_read_by(node: Node) -> list[View]:
    """Return how a node sees each of its inputs, along the axes of its output."""
    rank = len(node.outputs[0].shape)
    if node.op not in CHAINS.values():
        return [view_of(value).widened(rank) for value in node.inputs]
    views = split_views(node.attrs["views"], rank)
    return [View(value, start, tuple(strides)) for value, (start, *strides) in zip(node.inputs, views)]


def length_of(node: Node) -> int:
    """Return the most steps that a node adds to a chain."""
    steps = len(node.attrs["ops"]) if node.op in CHAINS.values() else len(node.inputs) + max(len(node.inputs) - 1, 1)
    return steps + (node.outputs[0].dtype in ROUNDINGS)


def is_cheap(node: Node) -> bool:
    """Say whether computing a node again costs less than storing it: it only scales or shifts one tensor."""
    tensors = [value for value in node.inputs if float_in(value) is None]
    return node.op in ("Neg", "Mul", "AddV2", "Sub") and len(tensors) == 1


def members_of(root: Node, graph: Graph) -> set[Node]:
    """Return the nodes of the root's shape whose results nothing else needs, or that are cheap."""
    members, length, pending = {root}, length_of(root), [root]
    working = working_type(root.outputs[0].dtype)
    reads: Counter[Value] = Counter()
    while pending:
        node = pending.pop()
        for value, view in zip(node.inputs, views_read_by(node)):
            if value.node is None or value.shape != root.outputs[0].shape or view != plain_view(value):
                continue
            reads[value] += 1
            is_private = reads[value] == graph.uses(value)
            fits = length + length_of(value.node) <= MAX_STEPS
            if (is_private or is_cheap(value.node)) and can_chain(value.node, working) and fits:
                length += length_of(value.node)
                members.add(value.node)
                pending += [value.node] * is_private
    return members


class Program:
    """The attrs of a chain, as they are written."""

    def __init__(self, members: set[Node]) -> None:
        self.members = members
        self.ops: list[str] = []
        self.operands: list[int] = []
        self.views: list[View] = []
        self.steps: list[tuple[View, int]] = []  # Not a dict: to hash a symbolic size would fix its value.

    def step(self, op: str, *operands: int) -> int:
        self.ops.append(op)
        self.operands += operands
        return len(self.ops) - 1

    def read(self, view: View) -> int:
        for other, step in self.steps:
            if other == view:
                return step
        if view.source.node in self.members and view == plain_view(view.source):
            step = self.compute(view.source.node)
            if view.source.dtype in ROUNDINGS and view.source.node.op not in EXACT:
                step = self.step(ROUNDINGS[view.source.dtype], step)
        else:
            self.views.append(view)
            step = self.step(READ)
        self.steps.append((view, step))
        return step

    def compute(self, node: Node) -> int:
        inputs = list(map(self.read, views_read_by(node)))
        if node.op in CHAINS.values():
            steps: list[int] = []
            for op, operands in zip(node.attrs["ops"], split_operands(node.attrs["ops"], node.attrs["operands"])):
                steps.append(inputs.pop(0) if op == READ else self.step(op, *(steps[k] for k in operands)))
            return steps[-1]
        if node.op == "Cast":
            return inputs[0]
        if node.op in MIRRORED:
            return self.step(MIRRORED[node.op], *inputs[::-1])
        if node.op == "ClipByValue":
            return self.step("Maximum", self.step("Minimum", inputs[0], inputs[2]), inputs[1])
        if node.op == "AddN":
            return reduce(lambda total, term: self.step("AddV2", total, term), inputs)
        return self.step(SAME_AS.get(node.op, node.op), *inputs)

    def add_to(self, graph: Graph, result: Value) -> Value:
        inputs = [view.source for view in self.views]
        views = [number for view in self.views for number in (view.start, *view.strides)]
        attrs = {"ops": self.ops, "operands": self.operands, "views": views, "sizes": result.shape}
        return graph.add(CHAINS[working_type(result.dtype)], inputs, **attrs, dtype=result.dtype)


@rewrite("elementwise_chain", *ELEMENTWISE, stage=CHAIN)
def elementwise_chain(node: Node, graph: Graph) -> Value | None:
    [result] = node.outputs
    if not is_float(result) or not can_chain(node, working_type(result.dtype)):
        return None
    program = Program(members_of(node, graph))
    program.compute(node)
    is_alone = len(program.members) == 1 and all(view.source in node.inputs for view in program.views)
    return None if is_alone else program.add_to(graph, result)


@rewrite("strided_copy", *SLICES, *BROADCASTS, stage=CHAIN + 1)
def strided_copy(node: Node, graph: Graph) -> list[Value] | None:
    """A slice or a broadcast that no chain has taken becomes one, which reads through the slices before it."""
    views = [view_of(value) for value in node.outputs if is_float32(value)]
    if len(views) < len(node.outputs) or any(view.source.node is node for view in views):
        return None
    return [
        graph.add("_Chain", [view.source], ops=[READ], operands=[], views=[view.start, *view.strides], sizes=part.shape)
        for view, part in zip(views, node.outputs)
    ]
