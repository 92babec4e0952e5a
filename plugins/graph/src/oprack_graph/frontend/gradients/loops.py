"""The gradient of a loop: the forward one pushes the residuals of each turn on lists, and another pops them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

import oprack
from oprack import DType, IndexedSlices, Tensor, raw_ops
from oprack.pack import HALVES, Trait, cast
from oprack.pack.runtime import invoke
from oprack_graph.flow import invariants_of
from oprack_graph.frontend.gradients.forms import zero_gradient
from oprack_graph.frontend.gradients.nodes import (
    Gradients,
    add_call,
    add_op,
    flow_call,
    grow,
    number,
    tensor_of,
)
from oprack_graph.frontend.gradients.parts import Backward, Part, reached_outputs, traced_part
from oprack_graph.frontend.tensor import Trace, TracedTensor, shape_of
from oprack_graph.ir import Graph, GraphFunction, Node, Shape, Value
from oprack_graph.shapes import merged
from oprack_graph.traits import has


def through_loop(tracer: Trace, node: Node, inputs: list[Tensor], upstream: Gradients, wanted: set[int]) -> Gradients:
    cond, body = node.call.attrs["cond"], node.call.attrs["body"]
    fixed = {at for at, is_fixed in enumerate(invariants_of(body)) if is_fixed}
    active = set(wanted)
    while not (more := reached_outputs(body, active)) <= active:
        active |= more
    shapes = [
        shape_of(tensor) if at in fixed else merged(shape_of(tensor), node.outputs[at].shape)
        for at, tensor in enumerate(inputs)
    ]
    with traced_part(tracer, body, inputs, shapes, active) as part:
        carried = {at: grad.dtype for at, grad in upstream.items() if at in active - fixed}
        backward = _backward_turn(part, carried, shapes, active, fixed)
    found = {at: grad for at, grad in upstream.items() if at in fixed}
    if not backward.types:
        return found

    invariants = {
        value: inputs[at]
        for at, x in enumerate(part.parameters)
        if at in fixed and (value := x.value) in backward.needs
    }
    if not cond.has_effects:
        invariants |= _read_once(tracer, node, part, backward.needs, {at: inputs[at] for at in fixed})
    residuals = [value for value in dict.fromkeys(backward.needs) if value not in invariants]
    count, *lists = _collect_residuals(tracer, node, inputs, cond, part.forward(residuals), residuals)
    totals: list[_Total] = []
    for at, dtype in backward.types.items():
        if at in backward.sparse:
            totals += [_Total(start, None, _join) for start in _no_rows(inputs[at], dtype)]
        elif at in fixed:
            start = cast(zero_gradient(inputs[at], dtype), oprack.float32 if dtype in HALVES else dtype)
            totals.append(_Total(start, shape_of(start), _add))
        else:
            start = upstream[at] if at in upstream else zero_gradient(tensor_of(tracer, node.outputs[at]), dtype)
            totals.append(_Total(start, shapes[at], None))

    results = iter(_run_backwards(backward, count, totals, dict(zip(residuals, lists)), invariants))
    for at, dtype in backward.types.items():
        total = next(results)
        if at in backward.sparse:
            total = IndexedSlices(total, next(results), _shape_tensor(inputs[at])).as_tensor()
        total = cast(total, dtype)
        found[at] = raw_ops.AddN(inputs=[found[at], total]) if at in found else total
    return found


class _Total(NamedTuple):
    """A value of the backward loop: the gradient of what changes at each turn, or one gathered over all turns."""

    start: Tensor
    shape: Shape
    gather: Callable[[Graph, Value, Value], Value] | None


def _backward_turn(
    part: Part, carried: dict[int, DType], shapes: Sequence[Shape], active: set[int], fixed: set[int]
) -> Backward:
    """Trace one turn's gradient. The values that carry one grow until it reaches no more of them."""
    while True:
        backward = part.backward({at: (dtype, shapes[at]) for at, dtype in carried.items()}, active, carried, fixed)
        reached = {at: dtype for at, dtype in backward.types.items() if at not in fixed}
        if reached == carried:
            return backward
        carried = reached


def _read_once(
    tracer: Trace, loop: Node, part: Part, needs: Sequence[Value], fixed: Mapping[int, Tensor]
) -> dict[Value, Tensor]:
    """Read before a loop the variables that it leaves alone, so that its weights are not kept for each turn."""
    if any(x.has_effects and not has(x.call, Trait.DRAWS_RANDOM) for x in part.tracer.graph.nodes):
        return {}
    found, nodes = dict[Value, Tensor](), tracer.graph.nodes
    for value in dict.fromkeys(needs):
        if not value.node or value.node.op != "ReadVariableOp":
            continue
        if (at := part.position_of(value.node.inputs[0])) is not None and at in fixed:
            [read] = invoke(value.node.call, [fixed[at]])  # Through the tapes, for a gradient of this gradient.
            if isinstance(read, TracedTensor) and read.value.node is nodes[-1]:
                nodes.insert(nodes.index(loop), nodes.pop())
                found[value] = read
    return found


def _run_backwards(
    backward: Backward,
    count: Tensor,
    totals: Sequence[_Total],
    lists: Mapping[Value, Tensor],
    invariants: Mapping[Value, Tensor],
) -> Sequence[Tensor]:
    """Add the loop that pops each turn's residuals from `lists`, and return its totals."""
    graph = Graph(backward.function.name)
    turns = graph.input(count.dtype)
    before = [graph.input(total.start.dtype) for total in totals]
    popped = {value: _pop(graph, graph.input(oprack.variant), value) for value in lists}
    passed = {value: graph.input(tensor.dtype, shape_of(tensor)) for value, tensor in invariants.items()}
    grads = [value for value, total in zip(before, totals) if total.gather is None]
    needs = [passed[value] if value in passed else popped[value][1] for value in backward.needs]
    after = add_call(graph, backward.function, [*grads, *needs])
    for at, total in enumerate(totals):
        after[at] = total.gather(graph, before[at], after[at]) if total.gather else after[at]
        after[at].shape = total.shape
    left = add_op(graph, "Sub", turns, number(1), shape=())
    body = graph.function([left, *after, *(rest for rest, _ in popped.values()), *passed.values()])

    graph = Graph("turns_left")
    turns, *_ = [graph.input(value.dtype) for value in body.inputs]
    cond = graph.function([add_op(graph, "Greater", turns, number(0))])
    state = [count, *(total.start for total in totals), *lists.values(), *invariants.values()]
    return invoke(flow_call("While", [state], {"cond": cond, "body": body}, [body]), state)[1 : 1 + len(totals)]


def _collect_residuals(
    tracer: Trace, node: Node, inputs: list[Tensor], cond: GraphFunction, forward: GraphFunction, residuals: list[Value]
) -> list[Tensor]:
    """Make a loop count its turns and push each residual on a list. Return the count and the lists."""
    before = Graph()
    starts = [number(0)]
    for at, value in enumerate(residuals):
        attrs, name = {"element_dtype": value.dtype}, f"{node.name}/residuals_{len(node.inputs) + at}"
        starts += before.add("EmptyTensorList", [number(-1), number(-1)], attrs, name).outputs
        starts[-1].shape = ()
    position = tracer.graph.nodes.index(node)
    tracer.graph.nodes[position:position] = before.nodes

    graph = Graph(forward.name)
    state = [graph.input(value.dtype, value.shape) for value in forward.inputs]
    count, *lists = [graph.input(value.dtype, ()) for value in starts]
    results = add_call(graph, forward, state)
    pushed = [add_op(graph, "TensorListPushBack", *pair, shape=()) for pair in zip(lists, results[len(state) :])]
    body = graph.function([*results[: len(state)], add_op(graph, "AddV2", count, number(1), shape=()), *pushed])

    graph = Graph(cond.name)
    values = [graph.input(value.dtype, value.shape) for value in body.inputs]
    cond = graph.function(add_call(graph, cond, values[: len(state)]))
    inputs = [*inputs, *(tensor_of(tracer, value) for value in starts)]
    call = flow_call("While", [inputs], {"cond": cond, "body": body}, [cond, body])
    return grow(tracer, node, call, inputs, [()] * len(starts))


def _pop(graph: Graph, stack: Value, model: Value) -> Sequence[Value]:
    shape = -1 if model.shape is None else np.array([-1 if n is None else n for n in model.shape], np.int32)
    outputs = graph.add("TensorListPopBack", [stack, graph.constant(shape)], {"element_dtype": model.dtype}).outputs
    outputs[0].shape = ()
    return outputs


def _add(graph: Graph, total: Value, term: Value) -> Value:
    if total.dtype is oprack.variant:
        return add_op(graph, "AddN", [total, term])
    term = term if term.dtype is total.dtype else add_op(graph, "Cast", term, DstT=total.dtype)
    return add_op(graph, "AddV2", total, term)


def _join(graph: Graph, total: Value, rows: Value) -> Value:
    return add_op(graph, "ConcatV2", [total, rows], number(0))


def _no_rows(source: Tensor, dtype: DType) -> list[Tensor]:
    """Return the values and the indices of a sparse gradient that is zero."""
    shape = raw_ops.ConcatV2(values=[np.zeros(1, np.int64), _shape_tensor(source)[1:]], axis=0)
    return [raw_ops.Fill(dims=shape, value=oprack.constant(0, dtype)), oprack.constant([], oprack.int64)]


def _shape_tensor(source: Tensor) -> Tensor:
    measure = raw_ops.VariableShape if source.dtype is oprack.resource else raw_ops.Shape
    return measure(input=source, out_type=oprack.int64)
