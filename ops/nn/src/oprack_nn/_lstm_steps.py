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


def backward(cell: Cell, length: int, given: Inputs, steps: Steps, grads: Steps) -> tuple[Inputs, Array]:
    """Return the gradients of the inputs, and of the gates before their activations."""
    x, cs_prev, h_prev, w, wci, wcf, wco, b = given
    times, depth = _times(length, x), x.shape[-1]
    states, outputs = (np.concatenate([a[None], rest[:length]]) for a, rest in ((cs_prev, steps.cs), (h_prev, steps.h)))
    gates = np.zeros((*x.shape[:2], len(b)), x.dtype)
    di, dci, df, do = _quarters(gates, cell.order)
    dcs, dh = np.zeros_like(cs_prev), np.zeros_like(h_prev)
    for t in reversed(times):
        i, cs, f, o, ci, co, _ = (step[t] for step in steps)
        dh = dh + grads.h[t]
        do[t] = (dh * co + grads.o[t]) * o * (1 - o)
        dcs = dcs + grads.cs[t] + (dh * o + grads.co[t]) * (1 - co * co)
        if cell.use_peephole:
            dcs += do[t] * wco
        if cell.cell_clip > 0:
            dcs[np.abs(cs) >= cell.cell_clip] = 0
        di[t] = (dcs * ci + grads.i[t]) * i * (1 - i)
        dci[t] = (dcs * i + grads.ci[t]) * (1 - ci * ci)
        df[t] = (dcs * states[t] + grads.f[t]) * f * (1 - f)
        dcs = dcs * f + (di[t] * wci + df[t] * wcf if cell.use_peephole else 0)
        dh = gates[t] @ w[depth:].T
    seen = np.concatenate([x[:length], outputs[:-1]], -1)
    dwci, dwcf, dwco = (
        (gate[:length] * state).sum((0, 1)) if cell.use_peephole else np.zeros_like(wci)
        for gate, state in ((di, states[:-1]), (df, states[:-1]), (do, states[1:]))
    )
    dw = np.tensordot(seen, gates[:length], ((0, 1), (0, 1)))
    return Inputs(np.tensordot(gates, w[:depth].T, 1), dcs, dh, dw, dwci, dwcf, dwco, gates.sum((0, 1))), gates
