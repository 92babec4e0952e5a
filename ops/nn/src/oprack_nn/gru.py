"""The fused GRU cell, which models from TensorFlow 1 use."""

from __future__ import annotations

import numpy as np

from oprack import Tensor, float32, raw_ops
from oprack.pack import Array, Checked, Ints, Spec, TypeSet, define, require_rank
from oprack.pack.runtime import Call
from oprack_nn._lstm_steps import sigmoid
from oprack_nn._windows import require_shape

INPUTS = "x: T, h_prev: T, w_ru: T, w_c: T, b_ru: T, b_c: T"
TYPES = TypeSet(float32)

cell = define(
    f"GRUBlockCell({INPUTS}) -> r: T, u: T, c: T, h: T",
    "Runs one step of a GRU, and gives its reset gate, update gate, candidate and output.",
    T=TYPES,
)
cell_grad = define(
    f"GRUBlockCellGrad({INPUTS}, r: T, u: T, c: T, d_h: T) -> d_x: T, d_h_prev: T, d_c_bar: T, d_r_bar_u_bar: T",
    "Gives the gradients of GRUBlockCell's input, its state, and its gates before their activations.",
    T=TYPES,
)


def describe(specs: tuple[Spec, ...], call: Call) -> Ints:
    require_rank("x", specs[0], 2)
    require_rank("h_prev", specs[1], 2)
    (batch, depth), units = specs[0].shape, specs[1].shape[1]
    shapes = {"w_ru": (depth + units, 2 * units), "w_c": (depth + units, units), "b_ru": (2 * units,), "b_c": (units,)}
    for argument, spec in zip(call.op.signature.inputs[1:], specs[1:]):
        require_shape(argument.name, spec.shape, shapes.get(argument.name, (batch, units)))
    return batch, depth, units


@cell.check
def check_cell(*specs: Spec, call: Call) -> Checked:
    batch, _, units = describe(specs, call)
    return Checked(*[(batch, units)] * 4)


@cell.kernel
def cell_kernel(x: Array, h_prev: Array, w_ru: Array, w_c: Array, b_ru: Array, b_c: Array) -> tuple[Array, ...]:
    r, u = np.split(sigmoid(np.hstack([x, h_prev]) @ w_ru + b_ru), 2, 1)
    c = np.tanh(np.hstack([x, h_prev * r]) @ w_c + b_c)
    return r, u, c, u * (h_prev - c) + c


@cell.gradient("x", "h_prev", "w_ru", "w_c", "b_ru", "b_c")
def cell_gradient(
    grads: tuple[Tensor, ...], x: Tensor, h_prev: Tensor, w_ru: Tensor, w_c: Tensor, r: Tensor, u: Tensor, c: Tensor
) -> tuple[Tensor, ...]:
    dr, du, dc, dh = grads
    depth = raw_ops.Shape(input=x)[1] if x.shape[1] is None else x.shape[1]
    candidate = (dh * (1 - u) + dc) * (1 - c * c)
    from_c = raw_ops.MatMul(a=candidate, b=w_c, transpose_b=True)
    reset = from_c[:, depth:]
    both = [(reset * h_prev + dr) * r * (1 - r), (dh * (h_prev - c) + du) * u * (1 - u)]
    gates = raw_ops.ConcatV2(values=both, axis=1)
    from_ru = raw_ops.MatMul(a=gates, b=w_ru, transpose_b=True)
    return (
        from_ru[:, :depth] + from_c[:, :depth],
        from_ru[:, depth:] + reset * r + dh * u,
        raw_ops.MatMul(a=raw_ops.ConcatV2(values=[x, h_prev], axis=1), b=gates, transpose_a=True),
        raw_ops.MatMul(a=raw_ops.ConcatV2(values=[x, h_prev * r], axis=1), b=candidate, transpose_a=True),
        raw_ops.Sum(input=gates, axis=0),
        raw_ops.Sum(input=candidate, axis=0),
    )


@cell_grad.check
def check_cell_grad(*specs: Spec, call: Call) -> Checked:
    batch, depth, units = describe(specs, call)
    return Checked((batch, depth), (batch, units), (batch, units), (batch, 2 * units))


@cell_grad.kernel
def cell_grad_kernel(
    x: Array, h_prev: Array, w_ru: Array, w_c: Array, r: Array, u: Array, c: Array, d_h: Array
) -> tuple[Array, ...]:
    candidate = d_h * (1 - u) * (1 - c * c)
    x_from_c, reset = np.split(candidate @ w_c.T, [x.shape[1]], 1)
    gates = np.hstack([reset * h_prev * r * (1 - r), d_h * (h_prev - c) * u * (1 - u)])
    x_from_ru, h_from_ru = np.split(gates @ w_ru.T, [x.shape[1]], 1)
    return x_from_ru + x_from_c, h_from_ru + reset * r + d_h * u, candidate, gates
