"""Gathers elementwise ops into chains, with the slices and broadcasts that they read."""

from __future__ import annotations

from collections import Counter

import oprack
from oprack.pack import Ints
from oprack.pack.runtime import rewrite
from oprack_cpu.fusion._patterns import CHAIN, Graph, Node, Value, is_float32, number_in
from oprack_cpu.fusion._views import BROADCASTS, SLICES, View, plain_view, view_of
from oprack_cpu.fusion.chain import ARITIES, READ, split_operands, split_views

MAX_STEPS = 40  # Reads included.

SAME_AS = {"Add": "AddV2", "BiasAdd": "AddV2", "Div": "RealDiv", "LogicalAnd": "Mul", "LogicalOr": "Maximum"}
MIRRORED = {"Greater": "Less", "GreaterEqual": "LessEqual"}
ELEMENTWISE = (*(op for op in ARITIES if op != READ), *SAME_AS, *MIRRORED, "AddN", "Cast", "Select")


def can_chain(node: Node) -> bool:
    if node.op == "_Chain":
        return True
    if node.op not in ELEMENTWISE or not node.is_planned or node.attrs.get("channels_first"):
        return False
    if node.op == "Cast":
        return node.inputs[0].dtype is oprack.bool and is_float32(node.outputs[0])
    if node.op == "Select" and node.inputs[0].shape not in ((), node.outputs[0].shape):
        return False
    has_types = all(value.dtype is oprack.bool or is_float32(value) for value in node.inputs)
    return has_types and (node.op != "AddN" or len(node.inputs) == 2)


def views_read_by(node: Node) -> list[View]:
    """Return how a node sees each of its inputs, along the axes of its output."""
    rank = len(node.outputs[0].shape)
    if node.op != "_Chain":
        return [view_of(value).widened(rank) for value in node.inputs]
    views = split_views(node.attrs["views"], rank)
    return [View(value, start, tuple(strides)) for value, (start, *strides) in zip(node.inputs, views)]


def length_of(node: Node) -> int:
    return len(node.attrs["ops"]) if node.op == "_Chain" else 1 + len(node.inputs)


def is_cheap(node: Node) -> bool:
    """Say whether computing a node again costs less than storing it: it only scales or shifts one tensor."""
    tensors = [value for value in node.inputs if number_in(value) is None]
    return node.op in ("Neg", "Mul", "AddV2", "Sub") and len(tensors) == 1


def members_of(root: Node, graph: Graph) -> set[Node]:
    """Return the nodes of the root's shape whose results nothing else needs, or that are cheap."""
    members, length, pending = {root}, length_of(root), [root]
    reads: Counter[Value] = Counter()
    while pending:
        node = pending.pop()
        for value, view in zip(node.inputs, views_read_by(node)):
            if value.node is None or value.shape != root.outputs[0].shape or view != plain_view(value):
                continue
            reads[value] += 1
            is_private = reads[value] == graph.uses(value)
            fits = length + length_of(value.node) <= MAX_STEPS
            if (is_private or is_cheap(value.node)) and can_chain(value.node) and fits:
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
        else:
            self.views.append(view)
            step = self.step(READ)
        self.steps.append((view, step))
        return step

    def compute(self, node: Node) -> int:
        inputs = list(map(self.read, views_read_by(node)))
        if node.op == "_Chain":
            steps: list[int] = []
            for op, operands in zip(node.attrs["ops"], split_operands(node.attrs["ops"], node.attrs["operands"])):
                steps.append(inputs.pop(0) if op == READ else self.step(op, *(steps[k] for k in operands)))
            return steps[-1]
        if node.op == "Cast":
            return inputs[0]
        if node.op in MIRRORED:
            return self.step(MIRRORED[node.op], *inputs[::-1])
        return self.step((SAME_AS | {"AddN": "AddV2", "Select": "SelectV2"}).get(node.op, node.op), *inputs)

    def add_to(self, graph: Graph, shape: Ints) -> Value:
        inputs = [view.source for view in self.views]
        views = [number for view in self.views for number in (view.start, *view.strides)]
        return graph.add("_Chain", inputs, ops=self.ops, operands=self.operands, views=views, sizes=shape)


@rewrite("elementwise_chain", *ELEMENTWISE, stage=CHAIN)
def elementwise_chain(node: Node, graph: Graph) -> Value | None:
    if not is_float32(node.outputs[0]) or not can_chain(node):
        return None
    program = Program(members_of(node, graph))
    program.compute(node)
    is_alone = len(program.members) == 1 and all(view.source in node.inputs for view in program.views)
    if is_alone and node.op not in ("Cast", "Select", "SelectV2"):  # The others have kernels of their own.
        return None
    return program.add_to(graph, node.outputs[0].shape)


@rewrite("strided_copy", *SLICES, *BROADCASTS, stage=CHAIN + 1)
def strided_copy(node: Node, graph: Graph) -> list[Value] | None:
    """A slice or a broadcast that no chain has taken becomes one, so as not to interrupt a run of C kernels."""
    views = [view_of(value) for value in node.outputs if is_float32(value)]
    if len(views) < len(node.outputs) or any(view.source.node is node for view in views):
        return None
    return [
        graph.add("_Chain", [view.source], ops=[READ], operands=[], views=[view.start, *view.strides], sizes=part.shape)
        for view, part in zip(views, node.outputs)
    ]
