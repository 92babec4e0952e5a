"""A chain of elementwise ops, computed in one pass."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

import oprack
from oprack import DType, bfloat16, float16, float32, float64, int8, int32, raw_ops, uint8
from oprack.pack import Array, Checked, Ints, Spec, TypeSet, define, require, together
from oprack.pack.runtime import find_op

READ = "Read"
UNARY = "Neg Abs Sign Square Sqrt Rsqrt Reciprocal Exp Log Tanh Sigmoid Relu Relu6 Elu Softplus Round Floor LogicalNot"
BINARY = (
    "AddV2 Sub Mul MulNoNan RealDiv Maximum Minimum SquaredDifference ReluGrad Relu6Grad TanhGrad SigmoidGrad "
    "RsqrtGrad Less LessEqual Equal NotEqual"
)
ROUNDINGS = {float16: "AsFloat16", bfloat16: "AsBfloat16"}

# For each type that a chain works in: the ops that only it has, and the types that it reads.
_OWN_OPS = {
    float32: dict.fromkeys(["Erf", "Erfc", "_Gelu", "_Swish", *ROUNDINGS.values()], 1),
    float64: {"Sin": 1, "Cos": 1, "_TanhSlope": 2},
}
READABLE = {
    float32: TypeSet([float32, float16, bfloat16, int8, uint8, int32, oprack.bool]),
    float64: TypeSet([float64, float32, oprack.bool]),
}
_COMMON = {READ: 0, **dict.fromkeys(UNARY.split(), 1), **dict.fromkeys(BINARY.split(), 2), "SelectV2": 3}
OPS = {dtype: _COMMON | own for dtype, own in _OWN_OPS.items()}
ARITIES = OPS[float32] | OPS[float64]

# Two ops, so that a slim build can leave one out.
CHAINS = {float32: "_Chain", float64: "_DoubleChain"}
_ATTRS = "ops: list[string], operands: list[int], views: list[int], sizes: list[int]"
chain = define(
    f"_Chain(inputs: *Tin; {_ATTRS}, dtype: type = float32) -> output: dtype",
    "Runs ops in turn in float32, each on the results of the earlier ones that `operands` lists. A truth value is 1 or "
    "0. The op 'Read' gives the next input in the shape `sizes`: `views` has its start and a stride for each axis.",
    Tin=READABLE[float32],
    dtype=TypeSet([float32, float16, bfloat16]),
)
double_chain = define(
    f"_DoubleChain(inputs: *Tin; {_ATTRS}, dtype: type = float64) -> output: dtype",
    "Is _Chain in float64.",
    Tin=READABLE[float64],
    dtype=TypeSet([float64]),
)
chains = together(chain, double_chain)
chains.not_differentiable()


def working_type(dtype: DType) -> DType:
    return float64 if dtype is float64 else float32


def split_views(views: Ints, rank: int) -> list[Ints]:
    return [views[at : at + rank + 1] for at in range(0, len(views), rank + 1)]


def split_operands(ops: list[str], operands: Ints) -> list[list[int]]:
    remaining = iter(operands)
    return [[next(remaining) for _ in range(ARITIES[op])] for op in ops]


@chains.check
def check_chain(inputs: list[Spec], ops: list[str], operands: Ints, views: Ints, sizes: Ints, dtype: DType) -> Checked:
    known = OPS[working_type(dtype)]
    require(ops and all(op in known for op in ops), f"ops must be some of {list(known)}, but is {list(ops)}")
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


@chains.kernel
def chain_kernel(inputs: list[Array], ops: list[str], operands: Ints, views: Ints, sizes: Ints, dtype: DType) -> Array:
    rounded_to = {op: half.numpy for half, op in ROUNDINGS.items()}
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
        elif op == "LogicalNot":
            result = 1 - arguments[0]
        elif op in rounded_to:
            result = arguments[0].astype(rounded_to[op])
        else:
            result = getattr(raw_ops, op)(**{at.name: x for at, x in zip(find_op(op).signature.inputs, arguments)})
        results.append(np.array(result, working_type(dtype).numpy))
    return results[-1]


def strides_of(shape: Ints) -> list[int]:
    """Return the strides of a contiguous tensor, with 0 for an axis of size 1, so that it broadcasts."""
    return [math.prod(shape[axis + 1 :]) if size > 1 else 0 for axis, size in enumerate(shape)]
