import numpy as np

import oprack
from oprack import errors, raw_ops
from oprack_kit.testing import check_op, sample, uniform

Invalid = errors.InvalidArgumentError
RNG = np.random.default_rng(0)


def floats(**shapes):
    return {name: RNG.uniform(-1, 1, shape).astype(np.float32) for name, shape in shapes.items()}


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


LSTM = floats(x=(3, 2, 4), cs_prev=(2, 3), h_prev=(2, 3), w=(7, 12), wci=3, wcf=3, wco=3, b=12)
CELL = LSTM | {"x": LSTM["x"][0]}
NAMES = "i", "cs", "f", "o", "ci", "co", "h"


def step(x, cs_prev, h_prev, w, wci, wcf, wco, b, forget_bias, cell_clip, use_peephole, order=(0, 1, 2, 3)):
    i, ci, f, o = np.array(np.split(np.hstack([x, h_prev]) @ w + b, 4, 1))[list(order)]
    i, f = sigmoid(i + use_peephole * cs_prev * wci), sigmoid(f + forget_bias + use_peephole * cs_prev * wcf)
    cs = np.clip(np.tanh(ci) * i + cs_prev * f, -(cell_clip or np.inf), cell_clip or np.inf)
    o = sigmoid(o + use_peephole * cs * wco)
    return i, cs, f, o, np.tanh(ci), np.tanh(cs), o * np.tanh(cs)


def unrolled(length, *settings):
    given, steps = dict(LSTM), np.zeros((7, 3, 2, 3))
    for t in range(length):
        steps[:, t] = step(*(given | {"x": LSTM["x"][t]}).values(), *settings)
        given |= {"cs_prev": steps[1, t], "h_prev": steps[6, t]}
    return steps


def by_tape(op, inputs, grads, **attrs):
    """Return the gradients that the tape gives, which check_op compares with finite differences."""
    tensors = {name: oprack.constant(value) for name, value in inputs.items()}
    with oprack.GradientTape() as tape:
        tape.watch(tensors)
        outputs = op(**tensors, **attrs)
        total = sum(
            raw_ops.Sum(input=raw_ops.Reshape(tensor=getattr(outputs, name) * grad, shape=[-1]), axis=0)
            for name, grad in grads.items()
        )
    values = {name: value.numpy() for name, value in outputs._asdict().items()}
    return values, {name: grad.numpy() for name, grad in tape.gradient(total, tensors).items()}


def block_grad_sample(op):
    grads, attrs = floats(cs=(3, 2, 3), h=(3, 2, 3)), {"seq_len_max": 2, "use_peephole": True}
    outputs, expected = by_tape(op, LSTM, grads, cell_clip=0, **attrs)
    return sample(**LSTM, **outputs, cs_grad=grads["cs"], h_grad=grads["h"], **attrs).gives(*map(expected.get, LSTM))


def cell_grad_sample():
    grads = floats(cs=(2, 3), h=(2, 3))
    outputs, expected = by_tape(raw_ops.LSTMBlockCell, CELL, grads, use_peephole=True)
    del outputs["h"]
    return sample(**CELL, **outputs, cs_grad=grads["cs"], h_grad=grads["h"], use_peephole=True).gives(
        expected["cs_prev"],
        lambda gates: np.allclose(gates.sum(0), expected["b"], atol=1e-2),
        *map(expected.get, ("wci", "wcf", "wco")),
    )


test_cell = check_op(
    "LSTMBlockCell",
    sample(**CELL),
    sample(**CELL, use_peephole=True, cell_clip=0.3, forget_bias=0.5),
    sample(**CELL | {"b": LSTM["wci"]}).raises(Invalid, "b must have shape"),
    reference=step,
    gradient=1,
)
test_block = check_op(
    "BlockLSTM",
    sample(seq_len_max=3, **LSTM).gives(*unrolled(3, 1, 3, False)),
    sample(seq_len_max=2, **LSTM, use_peephole=True, cell_clip=0.4).gives(*unrolled(2, 1, 0.4, True)),
    sample(seq_len_max=4, **LSTM).raises(Invalid, "seq_len_max is 4"),
    gradient=1,
)
test_block_v2 = check_op(
    "BlockLSTMV2",
    sample(seq_len_max=3, **LSTM, use_peephole=True).gives(*unrolled(3, 0, 0, True, (0, 2, 1, 3))),
    gradient=1,
)
test_cell_grad = check_op("LSTMBlockCellGrad", cell_grad_sample(), dtypes=False)
test_block_grad = check_op("BlockLSTMGrad", block_grad_sample(raw_ops.BlockLSTM), dtypes=False)
test_block_grad_v2 = check_op("BlockLSTMGradV2", block_grad_sample(raw_ops.BlockLSTMV2), dtypes=False)

ONE = np.ones((1, 1, 1), np.float32)
test_backprop = check_op(
    "_LSTMBackprop",
    sample(
        seq_len_max=1,
        **dict.fromkeys(["x", *NAMES, *(f"{name}_grad" for name in NAMES)], ONE),
        **floats(cs_prev=(1, 1), h_prev=(1, 1), w=(2, 4), wci=1, wcf=1, wco=1, b=4),
        cell_clip=0,
        use_peephole=False,
        is_v2=False,
    ).gives(0 * ONE, [[1]], [[0]], ..., ..., ..., ..., np.zeros(4)),  # Saturated gates pass on only the state.
)

GRU = floats(x=(2, 4), h_prev=(2, 3), w_ru=(7, 6), w_c=(7, 3), b_ru=6, b_c=3)


def gru(x, h_prev, w_ru, w_c, b_ru, b_c):
    r, u = (sigmoid(x @ w[:4] + h_prev @ w[4:] + b) for w, b in zip(np.split(w_ru, 2, 1), np.split(b_ru, 2)))
    c = np.tanh(x @ w_c[:4] + (r * h_prev) @ w_c[4:] + b_c)
    return r, u, c, u * h_prev + (1 - u) * c


def gru_grad_sample():
    grad = uniform(2, 3, dtype=np.float32)
    outputs, expected = by_tape(raw_ops.GRUBlockCell, GRU, {"h": grad})
    del outputs["h"]
    sums = [lambda x, name=name: np.allclose(x.sum(0), expected[name], atol=1e-5) for name in ("b_c", "b_ru")]
    return sample(**GRU, **outputs, d_h=grad).gives(expected["x"], expected["h_prev"], *sums)


test_gru = check_op(
    "GRUBlockCell", sample(**GRU), sample(**GRU | {"w_c": GRU["w_ru"]}).raises(Invalid, "w_c"), reference=gru
)
test_gru_grad = check_op("GRUBlockCellGrad", gru_grad_sample())
