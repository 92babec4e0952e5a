"""A chain of elementwise ops, computed in one pass."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

import oprack
from oprack import float32, raw_ops
from oprack.pack import Array, Checked, Ints, Spec, TypeSet, define, require
from oprack.pack.runtime import find_op

READ = "Read"
UNARY = "Neg Abs Square Sqrt Rsqrt Exp Log Tanh Sigmoid Erf Erfc Relu Relu6 Elu Softplus"
BINARY = (
    "AddV2 Sub Mul RealDiv Maximum Minimum SquaredDifference ReluGrad Relu6Grad TanhGrad SigmoidGrad RsqrtGrad "
    "Less LessEqual Equal"
)
ARITIES = {READ: 0, **dict.fromkeys(UNARY.split(), 1), **dict.fromkeys(BINARY.split(), 2), "SelectV2": 3}

chain = define(
    "_Chain(inputs: *Tin; ops: list[string], operands: list[int], views: list[int], sizes: list[int])"
    " -> output: float32",
    "Runs ops in turn, each on the results of the earlier ones that `operands` lists. A truth value is 1 or 0. "
    "The op 'Read' gives the next input in the shape `sizes`: `views` has its start and a stride for each axis.",
    Tin=TypeSet([float32, oprack.bool]),
)
chain.not_differentiable()


def split_views(views: Ints, rank: int) -> list[Ints]:
    return [views[at : at + rank + 1] for at in range(0, len(views), rank + 1)]


def split_operands(ops: list[str], operands: Ints) -> list[list[int]]:
    remaining = iter(operands)
    return [[next(remaining) for _ in range(ARITIES[op])] for op in ops]


@chain.check
def check_chain(inputs: list[Spec], ops: list[str], operands: Ints, views: Ints, sizes: Ints) -> Checked:
    require(ops and all(op in ARITIES for op in ops), f"ops must be some of {list(ARITIES)}, but is {list(ops)}")
    require(len(operands) == sum(ARITIES[op] for op in ops), "operands must have an item for each input of each op")
    steps = split_operands(ops, operands)
    require(all(0 <= k < at for at, step in enumerate(steps) for k in step), "operands must name earlier ops")
    require(ops.count(READ) == len(inputs), f"ops must read each of the {len(inputs)} inputs")
    require(len(views) == len(inputs) * (len(sizes) + 1), "views must have a start and strides for each input")
    require(all(size > 0 for size in sizes), "sizes must be positive")
    require(all(number >= 0 for number in views), "views cannot be negative")
    for spec, (start, *strides) in zip(inputs, split_views(views, len(sizes))):
        last = start + sum(stride * max(size - 1, 1) for stride, size in zip(strides, sizes))
        require(last < spec.size, f"views reach element {last} of an input of shape {list(spec.shape)}")
    return Checked(sizes, operand_table=[k for step in steps for k in (*step, 0, 0, 0)[:3]])


@chain.kernel
def chain_kernel(inputs: list[Array], ops: list[str], operands: Ints, views: Ints, sizes: Ints) -> Array:
    reads = zip(inputs, split_views(views, len(sizes)))
    results: list[Array] = []
    for op, step in zip(ops, split_operands(ops, operands)):
        result: Any
        arguments = [results[k] for k in step]
        if op == READ:
            array, (start, *strides) = next(reads)
            result = as_strided(array.ravel()[start:], sizes, [stride * array.itemsize for stride in strides])
        elif op == "SelectV2":
            result = np.where(*arguments)
        else:
            result = getattr(raw_ops, op)(**{at.name: x for at, x in zip(find_op(op).signature.inputs, arguments)})
        results.append(np.array(result, np.float32))
    return results[-1]


def strides_of(shape: Ints) -> list[int]:
    """Return the strides of a contiguous tensor, with 0 for an axis of size 1, so that it broadcasts."""
    return [math.prod(shape[axis + 1 :]) if size > 1 else 0 for axis, size in enumerate(shape)]
