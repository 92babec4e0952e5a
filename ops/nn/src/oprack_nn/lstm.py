"""Fused LSTMs, which models from TensorFlow 1 use."""

from __future__ import annotations

from typing import Any

import numpy as np

from oprack import Tensor, float16, float32, raw_ops
from oprack.pack import Array, Checked, Ints, Op, Spec, TypeSet, define, require_rank, together
from oprack.pack.runtime import Call
from oprack_nn._lstm_steps import ICFO, IFCO, Cell, Inputs, Steps, backward, forward, peephole_gradients, step_back
from oprack_nn._windows import require_shape

TYPES = TypeSet([float16, float32]).defaulting_to(float32)
INPUTS, STEPS = (", ".join(f"{name}: T" for name in names._fields) for names in (Inputs, Steps))
INPUT_GRADS, STEP_GRADS = (", ".join(f"{name}_grad: T" for name in names._fields) for names in (Inputs, Steps))
ATTRS = "forget_bias: float = 1.0, cell_clip: float = 3.0, use_peephole: bool = False"
BACKPROP = f"(seq_len_max: int64, {INPUTS}, {STEPS}, cs_grad: T, h_grad: T; use_peephole: bool) -> {INPUT_GRADS}"

cell = define(f"LSTMBlockCell({INPUTS}; {ATTRS}) -> {STEPS}", "Runs one step of an LSTM.", T=TYPES)
cell_grad = define(
    f"LSTMBlockCellGrad({INPUTS}, i: T, cs: T, f: T, o: T, ci: T, co: T, cs_grad: T, h_grad: T; use_peephole: bool)"
    " -> cs_prev_grad: T, dicfo: T, wci_grad: T, wcf_grad: T, wco_grad: T",
    "Gives the gradients of LSTMBlockCell's state, its gates before their activations, and its peepholes.",
    T=TYPES,
)
block = define(
    f"BlockLSTM(seq_len_max: int64, {INPUTS}; {ATTRS}) -> {STEPS}",
    "Runs an LSTM over the first seq_len_max steps of x; the gates in w are input, candidate, forget, output.",
    T=TYPES,
)
block_v2 = define(
    f"BlockLSTMV2(seq_len_max: int64, {INPUTS}; cell_clip: float = 0.0, use_peephole: bool = False) -> {STEPS}",
    "Is BlockLSTM with no forget_bias, and the gates in the order input, forget, candidate, output.",
    T=TYPES,
)
block_grad = define(f"BlockLSTMGrad{BACKPROP}", "Gives the gradients of BlockLSTM's inputs.", T=TYPES)
block_grad_v2 = define(f"BlockLSTMGradV2{BACKPROP}", "Gives the gradients of BlockLSTMV2's inputs.", T=TYPES)
backprop = define(
    f"_LSTMBackprop(seq_len_max: int64, {INPUTS}, {STEPS}, {STEP_GRADS};"
    f" cell_clip: float, use_peephole: bool, is_v2: bool) -> {INPUT_GRADS}",
    "Is BlockLSTMGrad for the gradients of all seven outputs, and passes none through a clipped state.",
    T=TYPES,
)


def describe(specs: tuple[Spec, ...], call: Call, rank: int) -> tuple[dict[str, Ints], Ints]:
    """Check the inputs of any of these ops. Return the shapes of the LSTM's own inputs, and of each of its outputs."""
    given = {argument.name: spec for argument, spec in zip(call.op.signature.inputs, specs)}
    require_rank("x", given["x"], rank)
    require_rank("cs_prev", given["cs_prev"], 2)
    *leading, depth = given["x"].shape
    batch, units = leading[-1], given["cs_prev"].shape[1]
    state, step = (batch, units), (*leading, units)
    expected = (*leading, depth), state, state, (depth + units, 4 * units), (units,), (units,), (units,), (4 * units,)
    shapes: dict[str, Ints] = dict(zip(Inputs._fields, expected))
    for name, spec in given.items():
        require_shape(name, spec.shape, () if name == "seq_len_max" else shapes.get(name, step))
    return shapes, step


@cell.check
def check_cell(*specs: Spec, call: Call) -> Checked:
    return Checked(*[describe(specs, call, 2)[1]] * 7)


@cell.kernel
def cell_kernel(*inputs: Array, forget_bias: float, cell_clip: float, use_peephole: bool) -> tuple[Array, ...]:
    steps = forward(Cell(ICFO, use_peephole, cell_clip, forget_bias), 1, Inputs(inputs[0][None], *inputs[1:]))
    return tuple(step[0] for step in steps)


@cell_grad.check
def check_cell_grad(*specs: Spec, call: Call) -> Checked:
    batch, units = describe(specs, call, 2)[1]
    return Checked((batch, units), (batch, 4 * units), (units,), (units,), (units,))


@cell_grad.kernel
def cell_grad_kernel(*inputs: Array, use_peephole: bool) -> tuple[Array, ...]:
    i, cs, f, o, ci, co, cs_grad, h_grad = inputs[8:]
    settings, given = Cell(ICFO, use_peephole), Inputs(*inputs[:8])
    step, gates = Steps(i, cs, f, o, ci, co, h=np.empty(0)), np.empty((len(cs), len(given.b)), cs.dtype)
    before = step_back(settings, given, given.cs_prev, step, only(cs_grad, h_grad), cs_grad, h_grad, gates)
    return before, gates, *peephole_gradients(settings, gates, given.cs_prev, cs)


def only(cs_grad: Array, h_grad: Array) -> Steps:
    zeros = np.broadcast_to(h_grad.dtype.type(0), h_grad.shape)
    return Steps(zeros, cs_grad, zeros, zeros, zeros, zeros, h_grad)


@together(block, block_v2).check
def check_block(*specs: Spec, call: Call) -> Checked:
    return Checked(*[describe(specs, call, 3)[1]] * 7)


@together(block_grad, block_grad_v2, backprop).check
def check_block_grad(*specs: Spec, call: Call) -> Checked:
    return Checked(*describe(specs, call, 3)[0].values())


@backprop.kernel
def backprop_kernel(*inputs: Array, cell_clip: float, use_peephole: bool, is_v2: bool) -> tuple[Array, ...]:
    settings = Cell(IFCO if is_v2 else ICFO, use_peephole, cell_clip)
    return tuple(backward(settings, inputs[0].item(), Inputs(*inputs[1:9]), Steps(*inputs[9:16]), Steps(*inputs[16:])))


def backpropagate(length: Any, tensors: list[Tensor], **attrs: Any) -> list[Tensor]:
    names = [*Inputs._fields, *Steps._fields, *(f"{name}_grad" for name in Steps._fields)]
    return list(raw_ops._LSTMBackprop(seq_len_max=length, **dict(zip(names, tensors, strict=True)), **attrs))


@cell.gradient()
def cell_gradient(
    grads: tuple[Tensor, ...], all_inputs: list[Tensor], all_outputs: list[Tensor], cell_clip: float, use_peephole: bool
) -> list[Tensor]:
    x, *others = all_inputs
    tensors = [x[None], *others, *(step[None] for step in (*all_outputs, *grads))]
    x_grad, *rest = backpropagate(1, tensors, cell_clip=cell_clip, use_peephole=use_peephole, is_v2=False)
    return [x_grad[0], *rest]


def family(op: Op, grad_op: Op, order: Ints) -> None:
    @op.kernel
    def block_kernel(*inputs: Array, cell_clip: float, use_peephole: bool, forget_bias: float = 0) -> tuple[Array, ...]:
        return tuple(forward(Cell(order, use_peephole, cell_clip, forget_bias), inputs[0].item(), Inputs(*inputs[1:])))

    @grad_op.kernel
    def block_grad_kernel(*inputs: Array, use_peephole: bool) -> tuple[Array, ...]:
        given, steps, grads = Inputs(*inputs[1:9]), Steps(*inputs[9:16]), only(*inputs[16:])
        return tuple(backward(Cell(order, use_peephole), inputs[0].item(), given, steps, grads))

    @op.gradient()
    def block_gradient(
        grads: tuple[Tensor, ...],
        all_inputs: list[Tensor],
        all_outputs: list[Tensor],
        cell_clip: float,
        use_peephole: bool,
    ) -> list[Tensor | None]:
        length, *tensors = *all_inputs, *all_outputs, *grads
        return [
            None,
            *backpropagate(length, tensors, cell_clip=cell_clip, use_peephole=use_peephole, is_v2=order == IFCO),
        ]


family(block, block_grad, ICFO)
family(block_v2, block_grad_v2, IFCO)
