"""Three convolutions as one: wider, depthwise, and narrower again. What passes between them stays in the cache."""

from __future__ import annotations

import math

import numpy as np

from oprack import float32
from oprack.pack import Array, Checked, Ints, Spec, define, require
from oprack.pack.runtime import rewrite
from oprack_cpu.fusion._layer import CONVOLUTIONS, layer_of
from oprack_cpu.fusion._patterns import CHAIN, Graph, Node, Value, made_by
from oprack_cpu.fusion.layers import convolve, convolved_shape

CACHED_FLOATS = 1 << 16  # About what the second cache holds beside everything else.

bottleneck = define(
    "_Bottleneck(input: T, weights: N * T; geometry: list[int], clamps: list[float]) -> output: T",
    "Is three _ConvLayers: a plain one, a depthwise one and a pointwise one. For each, `weights` has a filter, a scale "
    "and a bias, `geometry` the steps, rates and pads, and `clamps` low and high. The last's residual may follow.",
    T=float32,
)
bottleneck.not_differentiable()


def geometry_of(layer: int, geometry: Ints) -> tuple[Ints, Ints, Ints]:
    own = geometry[8 * layer : 8 * layer + 8]
    return own[:2], own[2:4], own[4:]


@bottleneck.check
def check_bottleneck(input: Spec, weights: list[Spec], geometry: Ints, clamps: list[float]) -> Checked:
    counts = min(len(weights), 9), len(geometry), len(clamps)
    require(counts == (9, 24, 6), "weights, geometry and clamps must each describe three layers")
    require(all(low <= high for low, high in zip(clamps[::2], clamps[1::2])), "each low must be at most its high")
    shape, axes = input.shape, []
    for layer in range(3):
        (filter, scale, bias), (steps, rates, pads) = weights[3 * layer : 3 * layer + 3], geometry_of(layer, geometry)
        before, shape = shape, convolved_shape(shape, filter.shape, steps, rates, pads)
        channels = (1, before[3]) if layer == 1 else (before[3], shape[3])
        require(filter.shape[2:] == channels, f"the shape of filter {layer} must end in {list(channels)}")
        require(scale.shape == bias.shape == shape[3:], f"scale and bias {layer} must have shape {[shape[3]]}")
        axes += [n for axis in zip(before[1:], shape[1:3], filter.shape, steps, rates, pads[::2]) for n in axis]
    require(is_pointwise(filter.shape, steps, pads), "the last layer must be 1 by 1, with steps of 1 and no pads")
    require([spec.shape for spec in weights[9:]] in ([], [shape]), f"a residual must have shape {list(shape)}")
    return Checked(shape, axes=axes)


def is_pointwise(filter: Ints, steps: Ints, pads: Ints) -> bool:
    return (*filter[:2], *steps, *pads) == (1, 1, 1, 1, 0, 0, 0, 0)


@bottleneck.kernel
def bottleneck_kernel(input: Array, weights: list[Array], geometry: Ints, clamps: list[float]) -> Array:
    for layer in range(3):
        filter, scale, bias = weights[3 * layer : 3 * layer + 3]
        input = convolve(input, filter, *geometry_of(layer, geometry)) * scale + bias
        input = np.clip(sum(weights[9:], input) if layer == 2 else input, clamps[2 * layer], clamps[2 * layer + 1])
    return input


@rewrite("bottleneck", *CONVOLUTIONS, stage=CHAIN)
def fuse_bottleneck(node: Node, graph: Graph) -> Value | None:
    middle = made_by(node.inputs[0], *CONVOLUTIONS)
    first = middle and made_by(middle.inputs[0], *CONVOLUTIONS)
    if not middle or not first or graph.uses(node.inputs[0]) > 1 or graph.uses(middle.inputs[0]) > 1:
        return None
    nodes, wide = (first, middle, node), middle.inputs[0].shape
    if (
        len(wide) != 4
        or [each.attrs["groups"] for each in nodes] != [1, wide[3], 1]
        or node.inputs[0].shape[3] != wide[3]
    ):
        return None
    # It pays if the wide images do not fit in the cache but the weights do, and a row fills a few tiles.
    weight_count = sum(math.prod(each.inputs[1].shape) for each in nodes)
    if math.prod(wide) <= CACHED_FLOATS or weight_count > 2 * CACHED_FLOATS or node.outputs[0].shape[2] < 10:
        return None
    layers = [layer for each in nodes if (layer := layer_of(each, graph))]
    if len(layers) < 3 or any("residual" in layer.terms for layer in layers[:2]):
        return None
    if not is_pointwise(node.inputs[1].shape, node.attrs["steps"], node.attrs["pads"]):
        return None
    weights = []
    for layer in layers:
        ones = np.ones(layer.factors[1].shape[3], np.float32)
        scale, bias = layer.terms.get("scale"), layer.terms.get("bias")
        weights += [layer.factors[1], scale or graph.constant(ones), bias or graph.constant(-0.0 * ones)]
    weights += [term for name, term in layers[2].terms.items() if name == "residual"]
    geometry = [n for layer in layers for name in ("steps", "rates", "pads") for n in layer.attrs[name]]
    clamps = [bound for layer in layers for bound in (layer.low, layer.high)]
    return graph.add("_Bottleneck", first.inputs[0], weights, geometry=geometry, clamps=clamps)
