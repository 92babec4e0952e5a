"""Lets a convolution or a pooling do the padding that comes before it."""

from __future__ import annotations

from oprack.pack import Ints
from oprack.pack.runtime import rewrite
from oprack_cpu.fusion._layer import CONVOLUTIONS, layer_of
from oprack_cpu.fusion._patterns import RECOGNISE, Graph, Node, Value, is_float32, made_by


def unpadded(node: Node) -> tuple[Value, Ints] | None:
    """Return the images that a Pad surrounds with zeros for this node, and the sum of both nodes' paddings."""
    pad = made_by(node.inputs[0], "Pad")
    if pad is None or not is_float32(pad.inputs[0]) or node.attrs.get("channels_first"):
        return None
    pads = pad.attrs["pads"]
    if any(pads[:2] + pads[-2:]):
        return None
    return pad.inputs[0], [outer + inner for outer, inner in zip(node.attrs["pads"], pads[2:-2])]


@rewrite("pad_in_convolution", *CONVOLUTIONS, stage=RECOGNISE)
def pad_in_convolution(node: Node, graph: Graph) -> Value | None:
    if not (found := unpadded(node)) or not (layer := layer_of(node, graph)):
        return None
    layer.factors[0], layer.attrs["pads"] = found
    return layer.add_to(graph)


@rewrite("pad_in_pooling", "MaxPool", stage=RECOGNISE)
def pad_in_pooling(node: Node, graph: Graph) -> Value | None:
    """Pooling skips its own padding, where a Pad's zeros would count. After a Relu they make no difference."""
    if node.attrs["data_format"] != "NHWC" or not node.attrs["spatial"] or not (found := unpadded(node)):
        return None
    images, pads = found
    layer = made_by(images, "_ConvLayer")
    is_rectified = made_by(images, "Relu", "Relu6") or (layer and layer.attrs["low"] >= 0)
    if not is_rectified or any(pad >= min(node.attrs["window"]) for pad in pads):
        return None
    window = {name: node.attrs[name] for name in ("ksize", "strides")}
    return graph.add("MaxPool", images, **window, padding="EXPLICIT", explicit_paddings=[0, 0, *pads, 0, 0])
