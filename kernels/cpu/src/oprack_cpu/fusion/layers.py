"""A product or a convolution with its epilogue: clamp(sum * scale + bias + residual, low, high)."""

from __future__ import annotations

from typing import Any

import numpy as np

from oprack import float32, float64, raw_ops
from oprack.pack import (
    Array,
    Checked,
    Ints,
    Spec,
    TypeSet,
    broadcast_shapes,
    define,
    require,
    require_rank,
    window_extent,
)
from oprack.pack.runtime import Call

TERMS = ("scale", "bias", "residual")  # Those that are present follow the first two inputs, in this order.
EPILOGUE = ", ".join(f"has_{term}: bool = False" for term in TERMS) + ", low: float = -inf, high: float = inf"

matmul_layer = define(
    "_MatMulLayer(a: T, b: T, terms: N * T; transpose_a: bool = False, transpose_b: bool = False, "
    f"a_order: list[int] = [], b_order: list[int] = [], product_order: list[int] = [], {EPILOGUE}) -> output: T",
    "Is BatchMatMulV2 and an epilogue. The factors, and the output, transposed by their orders, enter the product.",
    T=TypeSet([float32, float64]),
)
conv_layer = define(
    "_ConvLayer(input: T, filter: T, terms: N * T; steps: list[int], rates: list[int], pads: list[int], "
    f"{EPILOGUE}) -> output: T",
    "Is a convolution of images or volumes, channels last, and an epilogue.",
    T=float32,
)
matmul_layer.not_differentiable()
conv_layer.not_differentiable()


def check_epilogue(shape: Ints, terms: list[Spec], call: Call) -> None:
    wanted = [tuple(shape if term == "residual" else shape[-1:]) for term in TERMS if call.attrs[f"has_{term}"]]
    found = [term.shape for term in terms]
    require(found == wanted, f"terms must have the shapes {wanted}, not {found}")
    require(call.attrs["low"] <= call.attrs["high"], "low must be at most high")


def finish(result: Array, terms: list[Array], call: Call) -> Array:
    for name, term in zip([name for name in TERMS if call.attrs[f"has_{name}"]], terms):
        result = result * term if name == "scale" else result + term
    return np.clip(result, call.attrs["low"], call.attrs["high"])


def check_order(name: str, order: Ints, rank: int) -> Ints:
    require(not order or sorted(order) == list(range(rank)), f"{name} must reorder {rank} axes, but is {list(order)}")
    return order or range(rank)


@matmul_layer.check
def check_matmul_layer(a: Spec, b: Spec, terms: list[Spec], product_order: Ints, call: Call) -> Ints:
    stacks = []
    for name, factor in ("a", a), ("b", b):
        require_rank(name, factor, at_least=2)
        order = check_order(f"{name}_order", call.attrs[f"{name}_order"], factor.rank)
        *batch, rows, columns = (factor.shape[axis] for axis in order)
        stacks.append((batch, columns, rows) if call.attrs[f"transpose_{name}"] else (batch, rows, columns))
    (a_batch, rows, depth), (b_batch, b_depth, columns) = stacks
    require(depth == b_depth, f"a has {depth} columns, but b has {b_depth} rows")
    product = (*broadcast_shapes(a=a_batch, b=b_batch), rows, columns)
    order = check_order("product_order", product_order, len(product))
    require(order[-1] == len(product) - 1, "product_order must keep the last axis last")
    shape = [product[order.index(axis)] for axis in range(len(product))]
    check_epilogue(shape, terms, call)
    return shape


@matmul_layer.kernel
def matmul_layer_kernel(a: Array, b: Array, terms: list[Array], call: Call) -> Array:
    attrs = call.attrs
    x, y = a.transpose(attrs["a_order"] or range(a.ndim)), b.transpose(attrs["b_order"] or range(b.ndim))
    product = np.asarray(raw_ops.BatchMatMulV2(x=x, y=y, adj_x=attrs["transpose_a"], adj_y=attrs["transpose_b"]))
    return finish(product.transpose(np.argsort(attrs["product_order"] or range(product.ndim))), terms, call)


def convolved_shape(input: Ints, filter: Ints, steps: Ints, rates: Ints, pads: Ints) -> tuple[int, ...]:
    axes = len(input) - 2
    is_ranked = axes in (2, 3) and len(filter) == len(input)
    require(is_ranked, f"input and filter must both have rank 4 or 5, not {len(input)} and {len(filter)}")
    fits = len(steps) == len(rates) == axes and len(pads) == 2 * axes
    require(fits, f"steps and rates must have {axes} items, and pads {2 * axes}")
    require(max(*steps, *rates, *pads) < 2**31, "steps, rates and pads must be below 2**31")
    *window, depth, outputs = filter
    groups = input[-1] // depth if all(filter) else 0
    is_grouped = groups and groups * depth == input[-1] and outputs % groups == 0
    require(is_grouped, f"a filter of shape {list(filter)} does not fit {input[-1]} channels")
    extents = map(window_extent, input[1:-1], window, steps, rates, zip(pads[::2], pads[1::2]))
    return input[0], *(extent[0] for extent in extents), outputs


def convolve(input: Array, filter: Array, steps: Ints, rates: Ints, pads: Ints) -> Array:
    geometry: Any = {"strides": [1, *steps, 1], "dilations": [1, *rates, 1], "explicit_paddings": [0, 0, *pads, 0, 0]}
    groups = input.shape[-1] // filter.shape[-2]
    return np.asarray(raw_ops.Conv(input=input, filter=filter, padding="EXPLICIT", groups=groups, **geometry))


@conv_layer.check
def check_conv_layer(
    input: Spec, filter: Spec, terms: list[Spec], steps: Ints, rates: Ints, pads: Ints, call: Call
) -> Checked:
    shape = convolved_shape(input.shape, filter.shape, steps, rates, pads)
    check_epilogue(shape, terms, call)
    return Checked(shape, window=filter.shape[:-2], groups=input.shape[-1] // filter.shape[-2])


@conv_layer.kernel
def conv_layer_kernel(
    input: Array, filter: Array, terms: list[Array], steps: Ints, rates: Ints, pads: Ints, call: Call
) -> Array:
    return finish(convolve(input, filter, steps, rates, pads), terms, call)
