"""A 1 by 1 convolution with a stride skips most pixels. If nothing else reads them, they need not be computed."""

from __future__ import annotations

from oprack.pack import Ints
from oprack.pack.runtime import rewrite
from oprack_cpu.fusion._layer import CONVOLUTIONS, layer_of
from oprack_cpu.fusion._patterns import RECOGNISE, Graph, Node, Value, made_by


def sees_one_pixel(node: Node) -> bool:
    return tuple(node.attrs["window"]) == (1, 1) and not any(node.attrs["pads"])


def steps_of(node: Node) -> tuple[int, ...] | None:
    """Return the steps between the pixels that a node reads, if it reads no others."""
    if node.op not in (*CONVOLUTIONS, "MaxPool") or not node.is_planned or node.attrs.get("channels_first"):
        return None
    return tuple(node.attrs["steps"]) if node.attrs.get("spatial", True) and sees_one_pixel(node) else None


def every_nth_pixel(images: Value, steps: Ints, graph: Graph) -> Value:
    return graph.add("MaxPool", images, ksize=[1, 1, 1, 1], strides=[1, *steps, 1], padding="VALID")


@rewrite("stride_as_pooling", *CONVOLUTIONS, stage=RECOGNISE + 1)
def stride_as_pooling(node: Node, graph: Graph) -> Value | None:
    """Readers that skip the same pixels come to share one pooling, whose window is a pixel."""
    images, steps = node.inputs[0], steps_of(node)
    if not steps or steps == (1, 1) or not made_by(images, *CONVOLUTIONS) or not (layer := layer_of(node, graph)):
        return None
    users = graph.users(images)
    if len(users) != graph.uses(images) or any(steps_of(user) != steps or images in user.inputs[1:] for user in users):
        return None
    shared = [user.outputs[0] for user in users[: users.index(node)] if user.op == "MaxPool"]
    layer.factors[0], layer.attrs["steps"] = shared[0] if shared else every_nth_pixel(images, steps, graph), (1, 1)
    return layer.add_to(graph)


def subsampled(images: Value, steps: Ints, graph: Graph, depth: int = 0) -> Value:
    node = made_by(images, *CONVOLUTIONS) if graph.uses(images) == 1 and depth < 8 else None
    if not node or not (layer := layer_of(node, graph)):
        return every_nth_pixel(images, steps, graph)
    if "residual" in layer.terms:
        layer.terms["residual"] = subsampled(layer.terms["residual"], steps, graph, depth + 1)
    steps = [step * own for step, own in zip(steps, layer.attrs["steps"])]
    if sees_one_pixel(node) and made_by(node.inputs[0], *CONVOLUTIONS) and graph.uses(node.inputs[0]) == 1:
        layer.factors[0], steps = subsampled(node.inputs[0], steps, graph, depth + 1), (1, 1)
    layer.attrs["steps"] = steps
    return layer.add_to(graph)


@rewrite("pooling_as_stride", "MaxPool", stage=RECOGNISE + 2)
def pooling_as_stride(node: Node, graph: Graph) -> Value | None:
    images, steps = node.inputs[0], steps_of(node)
    if not steps or graph.uses(images) > 1 or not layer_of(made_by(images, *CONVOLUTIONS), graph):
        return None
    return subsampled(images, steps, graph)
