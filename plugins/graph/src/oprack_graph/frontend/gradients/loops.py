"""The gradient of a loop: the forward one pushes the residuals of each turn on lists, and another pops them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

import oprack
from oprack import DType, IndexedSlices, Tensor, raw_ops
from oprack.pack import HALVES, cast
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
from oprack_graph.frontend.gradients.parts import reached_outputs, traced_part
from oprack_graph.frontend.tensor import Trace, shape_of
from oprack_graph.ir import Graph, GraphFunction, Node, Value
from oprack_graph.shapes import merged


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
    # The values that change from turn to turn, and that a gradient reaches: at the end, or through one another.
    carried = {at: grad.dtype for at, grad in sorted(upstream.items()) if at in active - fixed}
    with traced_part(tracer, body, inputs, shapes, active) as part:
        while True:
            specs = {at: (dtype, shapes[at]) for at, dtype in carried.items()}
            backward = part.backward(specs, active, carried, fixed)
            reached = {at: dtype for at, dtype in backward.types.items() if at not in fixed}
            if reached == carried:
                break
            carried = reached
    found: dict[int, Tensor] = {at: grad for at, grad in upstream.items() if at in fixed}
    if not backward.types:
        return found

    residuals = [value for value in dict.fromkeys(backward.needs) if part.position_of(value) not in fixed]
    count, *lists = _collect_residuals(tracer, node, inputs, cond, part.forward(residuals), residuals)

    starts: list[Tensor] = []
    for at, dtype in backward.types.items():
        if at in backward.sparse:
            starts += _no_rows(inputs[at], dtype)
        elif at in fixed:
            starts.append(cast(zero_gradient(inputs[at], dtype), _summing_type(dtype)))
        else:
            starts.append(upstream[at] if at in upstream else zero_gradient(tensor_of(tracer, node.outputs[at]), dtype))
    passed = {value: at for value in backward.needs if (at := part.position_of(value)) in fixed}
    state = [count, *starts, *lists, *(inputs[at] for at in passed.values())]

    graph = Graph(backward.function.name)
    turns, *values = [graph.input(tensor.dtype) for tensor in state]
    sums, stacks, constants = (
        values[: len(starts)],
        values[len(starts) : -len(passed) or None],
        values[len(starts) + len(lists) :],
    )
    popped = [_pop(graph, stack, value) for stack, value in zip(stacks, residuals)]
    of_need = dict(zip([*residuals, *passed], [*(item for _, item in popped), *constants]))
    slots = [at for at in backward.types for _ in range(1 + (at in backward.sparse))]
    grads = [value for value, at in zip(sums, slots) if at in carried]
    results = add_call(graph, backward.function, [*grads, *(of_need[value] for value in backward.needs)])
    for position, (at, total, result) in enumerate(zip(slots, sums, results)):
        if at in fixed:
            results[position] = _accumulate(graph, total, result, at in backward.sparse)
        results[position].shape = (
            shapes[at] if at in carried else None if at in backward.sparse else shape_of(starts[position])
        )
    left = add_op(graph, "Sub", turns, number(1), shape=())
    for value, tensor in zip(constants, state[len(state) - len(constants) :]):
        value.shape = shape_of(tensor)
    step = graph.function([left, *results, *(stack for stack, _ in popped), *constants])

    graph = Graph("turns_left")
    turns, *_ = [graph.input(tensor.dtype) for tensor in state]
    test = graph.function([add_op(graph, "Greater", turns, number(0))])
    totals = iter(invoke(flow_call("While", [state], {"cond": test, "body": step}, [step]), state)[1:])
    for at, dtype in backward.types.items():
        total = next(totals)
        if at in backward.sparse:
            total = IndexedSlices(total, next(totals), _shape_tensor(inputs[at])).as_tensor()
        total = cast(total, dtype)
        found[at] = raw_ops.AddN(inputs=[found[at], total]) if at in found else total
    return found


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


def _accumulate(graph: Graph, total: Value, term: Value, is_sparse: bool) -> Value:
    if is_sparse:
        return add_op(graph, "ConcatV2", [total, term], number(0))
    if total.dtype is oprack.variant:
        return add_op(graph, "AddN", [total, term])
    return add_op(
        graph, "AddV2", total, term if term.dtype is total.dtype else add_op(graph, "Cast", term, DstT=total.dtype)
    )


def _summing_type(dtype: DType) -> DType:
    return oprack.float32 if dtype in HALVES else dtype


def _no_rows(source: Tensor, dtype: DType) -> list[Tensor]:
    """Return the values and the indices of a sparse gradient that is zero."""
    shape = raw_ops.ConcatV2(values=[np.zeros(1, np.int64), _shape_tensor(source)[1:]], axis=0)
    return [raw_ops.Fill(dims=shape, value=oprack.constant(0, dtype)), oprack.constant([], oprack.int64)]


def _shape_tensor(source: Tensor) -> Tensor:
    measure = raw_ops.VariableShape if source.dtype is oprack.resource else raw_ops.Shape
    return measure(input=source, out_type=oprack.int64)
