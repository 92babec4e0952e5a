"""An LSTM's steps through time, forwards and backwards, in NumPy."""

from typing import NamedTuple

import numpy as np

from oprack.pack import Array, Ints, require

# Which quarter of the weights the input, candidate, forget and output gates have.
ICFO, IFCO = (0, 1, 2, 3), (0, 2, 1, 3)


class Inputs(NamedTuple):
    x: Array
    cs_prev: Array
    h_prev: Array
    w: Array
    wci: Array
    wcf: Array
    wco: Array
    b: Array


class Steps(NamedTuple):
    """For each time: the input gate, state, forget gate, output gate, candidate, squashed state and output."""

    i: Array
    cs: Array
    f: Array
    o: Array
    ci: Array
    co: Array
    h: Array


class Cell(NamedTuple):
    order: Ints
    use_peephole: bool
    cell_clip: float = 0.0
    forget_bias: float = 0.0


def sigmoid(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


def _times(length: int, x: Array) -> range:
    require(0 <= length <= len(x), f"seq_len_max is {length}, which is not in [0, {len(x)}]")
    return range(length)


def _quarters(gates: Array, order: Ints) -> list[Array]:
    units = gates.shape[-1] // 4
    return [gates[..., at * units : (at + 1) * units] for at in order]


def forward(cell: Cell, length: int, given: Inputs) -> Steps:
    """Run `length` steps. The later ones are zeros."""
    x, cs, h, w, wci, wcf, wco, b = given
    times, depth = _times(length, x), x.shape[-1]
    steps = np.zeros((7, len(x), *cs.shape), x.dtype)
    from_x = np.tensordot(x[:length], w[:depth], 1) + b
    for t in times:
        i, ci, f, o = _quarters(from_x[t] + h @ w[depth:], cell.order)
        if cell.use_peephole:
            i, f = i + cs * wci, f + cs * wcf
        i, f, ci = sigmoid(i), sigmoid(f + cell.forget_bias), np.tanh(ci)
        cs = ci * i + cs * f
        if cell.cell_clip > 0:
            cs = cs.clip(-cell.cell_clip, cell.cell_clip)
        o, co = sigmoid(o + cs * wco if cell.use_peephole else o), np.tanh(cs)
        h = co * o
        steps[:, t] = i, cs, f, o, ci, co, h
    return Steps(*steps)


def step_back(
    cell: Cell, given: Inputs, before: Array, step: Steps, grads: Steps, dcs: Array, dh: Array, gates: Array
) -> Array:
    """Write the gradients of one step's gates before their activations, and return that of the state `before` it.

    `dcs` and `dh` are the whole gradients of the step's state and output; `grads` has those of its other results.
    """
    i, cs, f, o, ci, co, _ = step
    di, dci, df, do = _quarters(gates, cell.order)
    np.multiply(dh * co + grads.o, o * (1 - o), out=do)
    dcs = dcs + (dh * o + grads.co) * (1 - co * co)
    if cell.use_peephole:
        dcs += do * given.wco
    if cell.cell_clip > 0:
        dcs[np.abs(cs) >= cell.cell_clip] = 0
    np.multiply(dcs * ci + grads.i, i * (1 - i), out=di)
    np.multiply(dcs * i + grads.ci, 1 - ci * ci, out=dci)
    np.multiply(dcs * before + grads.f, f * (1 - f), out=df)
    dcs *= f
    if cell.use_peephole:
        dcs += di * given.wci + df * given.wcf
    return dcs


def peephole_gradients(cell: Cell, gates: Array, before: Array, after: Array) -> list[Array]:
    """Return the gradients of wci, wcf and wco, from those of the gates and the states around each step."""
    di, _, df, do = _quarters(gates, cell.order)
    if not cell.use_peephole:
        return list(np.zeros((3, before.shape[-1]), gates.dtype))
    return [
        (gate * state).sum(tuple(range(gate.ndim - 1))) for gate, state in ((di, before), (df, before), (do, after))
    ]


def backward(cell: Cell, length: int, given: Inputs, steps: Steps, grads: Steps) -> Inputs:
    """Return the gradients of the inputs."""
    x, cs_prev, h_prev, w, *_, b = given
    times, depth = _times(length, x), x.shape[-1]
    states, outputs = (np.concatenate([a[None], rest[:length]]) for a, rest in ((cs_prev, steps.cs), (h_prev, steps.h)))
    gates = np.empty((length, x.shape[1], len(b)), x.dtype)
    dcs, dh, dx = np.zeros_like(cs_prev), np.zeros_like(h_prev), np.zeros(x.shape, x.dtype)
    for t in reversed(times):
        step, grad = (Steps(*(values[t] for values in each)) for each in (steps, grads))
        dcs = step_back(cell, given, states[t], step, grad, dcs + grad.cs, dh + grad.h, gates[t])
        dh = gates[t] @ w[depth:].T
    dx[:length] = np.tensordot(gates, w[:depth].T, 1)
    dw = np.tensordot(np.concatenate([x[:length], outputs[:-1]], -1), gates, ((0, 1), (0, 1)))
    dwci, dwcf, dwco = peephole_gradients(cell, gates, states[:-1], states[1:])
    return Inputs(dx, dcs, dh, dw, dwci, dwcf, dwco, gates.sum((0, 1)))
