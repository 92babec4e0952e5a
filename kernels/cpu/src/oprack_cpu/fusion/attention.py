"""Attention as one op, whose C kernel never holds more than a few rows of the scores."""

from __future__ import annotations

import numpy as np

import oprack
from oprack import float32, raw_ops
from oprack.pack import Array, Checked, Ints, Spec, TypeSet, broadcast_shapes, define, require, require_rank
from oprack_cpu.fusion.chain import strides_of
from oprack_cpu.fusion.layers import check_order

# What can be done to the scores, and the types of the terms that each step takes.
STEPS = {
    "Softmax": (),
    **dict.fromkeys(("Mul", "RealDiv", "AddV2", "Sub"), (float32,)),
    **dict.fromkeys(("Keep", "Drop"), (oprack.bool, float32)),
}
ARITHMETIC = {"Mul": np.multiply, "RealDiv": np.divide, "AddV2": np.add, "Sub": np.subtract}
FACTORS = ("query", "key", "value")

attention = define(
    "_Attention(query: T, key: T, value: T, terms: *Tin; steps: list[string], query_order: list[int] = [], "
    "key_order: list[int] = [], value_order: list[int] = [], product_order: list[int] = []) -> output: T",
    "Multiplies the queries by the keys, applies `steps` to those scores, and multiplies them by the values. "
    "Each step takes its operands from `terms`: 'Keep' and 'Drop' a mask, and a filler for where it is false or true. "
    "Transposed by their orders, the inputs and the output have a row for each query or key.",
    T=float32,
    Tin=TypeSet([float32, oprack.bool]),
)
attention.not_differentiable()


def strides_along(shape: Ints, order: Ints, rank: int) -> list[int]:
    """Return the strides of a tensor that is transposed, and then broadcast to a rank."""
    strides = strides_of(shape)
    return [0] * (rank - len(shape)) + [strides[axis] for axis in order]


@attention.check
def check_attention(
    query: Spec,
    key: Spec,
    value: Spec,
    terms: list[Spec],
    steps: list[str],
    query_order: Ints,
    key_order: Ints,
    value_order: Ints,
    product_order: Ints,
) -> Checked:
    require(all(step in STEPS for step in steps), f"steps must be some of {list(STEPS)}, but is {list(steps)}")
    dtypes = [dtype for step in steps for dtype in STEPS[step]]
    require([term.dtype for term in terms] == dtypes, f"terms must have the types {[t.name for t in dtypes]}")
    layouts = []
    for name, spec, given in zip(FACTORS, (query, key, value), (query_order, key_order, value_order)):
        require_rank(name, spec, at_least=2)
        layouts.append((spec.shape, check_order(f"{name}_order", given, spec.rank)))
    q, k, v = ([shape[axis] for axis in order] for shape, order in layouts)
    require(q[-1] == k[-1], f"a query has {q[-1]} elements, but a key has {k[-1]}")
    require(k[-2] == v[-2], f"there are {k[-2]} keys, but {v[-2]} values")
    batch = broadcast_shapes(query=q[:-2], key=k[:-2], value=v[:-2])
    scores, product = (*batch, q[-2], k[-2]), (*batch, q[-2], v[-1])
    for term in terms:
        fits = term.rank <= len(scores) and all(n == 1 or n == m for n, m in zip(term.shape[::-1], scores[::-1]))
        require(fits, f"terms must broadcast to {list(scores)}, but one has shape {list(term.shape)}")
    order = check_order("product_order", product_order, len(product))
    require(order[-1] == len(product) - 1, "product_order must keep the last axis last")
    shape = [product[order.index(axis)] for axis in range(len(product))]
    layouts += [*((term.shape, range(term.rank)) for term in terms), (tuple(shape), order)]
    strides = [stride for layout in layouts for stride in strides_along(*layout, len(product))]
    codes = [list(STEPS).index(step) for step in steps]
    return Checked(shape, sizes=(*scores, q[-1], v[-1]), strides=strides, step_codes=codes)


@attention.kernel
def attention_kernel(
    query: Array,
    key: Array,
    value: Array,
    terms: list[Array],
    steps: list[str],
    query_order: Ints,
    key_order: Ints,
    value_order: Ints,
    product_order: Ints,
) -> Array:
    q, k, v = (
        x.transpose(order or range(x.ndim))
        for x, order in zip((query, key, value), (query_order, key_order, value_order))
    )
    scores, operands = q @ k.swapaxes(-1, -2), iter(terms)
    for step in steps:
        if step == "Softmax":
            scores = np.asarray(raw_ops.Softmax(logits=scores))
        elif step in ARITHMETIC:
            scores = ARITHMETIC[step](scores, next(operands))
        else:
            scores = np.where(next(operands) == (step == "Keep"), scores, next(operands))
    product: Array = scores @ v
    return product.transpose(np.argsort(product_order or range(product.ndim)))
