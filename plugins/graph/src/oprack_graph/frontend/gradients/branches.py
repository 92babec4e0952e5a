"""The gradient of a branch: another branch on the same condition."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack

import oprack
from oprack import DType, Tensor
from oprack.pack import Trait
from oprack.pack.runtime import Call, invoke
from oprack_graph.flow import branches_of
from oprack_graph.frontend.gradients.nodes import (
    FlowCall,
    Gradients,
    add_call,
    add_op,
    flow_call,
    grow,
    number,
)
from oprack_graph.frontend.gradients.parts import traced_part
from oprack_graph.frontend.tensor import Trace, shape_of
from oprack_graph.ir import Graph, GraphFunction, Node, Value
from oprack_graph.traits import has


def through_branches(
    tracer: Trace, node: Node, inputs: list[Tensor], upstream: Gradients, wanted: set[int]
) -> Gradients:
    arguments, sources = inputs[1:], {at - 1 for at in wanted if at}
    specs = {at: (grad.dtype, shape_of(grad)) for at, grad in upstream.items()}
    with ExitStack() as stack:
        shapes = [shape_of(tensor) for tensor in arguments]
        parts = [
            stack.enter_context(traced_part(tracer, branch, arguments, shapes, sources))
            for branch in branches_of(node.call)
        ]
        trials = [part.backward(specs, sources, {}) for part in parts]
        found = [pair for trial in trials for pair in trial.types.items()]
        types = dict(sorted(found, key=lambda pair: (pair[0], pair[1] is oprack.variant)))
        backwards = [
            each if each.types == types else part.backward(specs, types, types) for part, each in zip(parts, trials)
        ]
    if not types:
        return {}

    # Every branch returns the residuals of all, with stand-ins for the others'.
    residuals = [
        value for part, each in zip(parts, backwards) for value in each.needs if part.position_of(value) is None
    ]
    forwards = []
    for part, each in zip(parts, backwards):
        own = [value if value in each.needs else _stand_in(part.tracer.graph, value) for value in residuals]
        forwards.append(part.forward(own))
    dtypes = [*node.call.output_dtypes, *(value.dtype for value in residuals)]
    call = _branching(node.call, inputs, forwards, dtypes)
    kept = grow(tracer, node, call, inputs, [value.shape and (None,) * len(value.shape) for value in residuals])

    passed = [*(upstream[at] for at in sorted(upstream)), *arguments, *kept]
    functions = []
    for part, each in zip(parts, backwards):
        graph = Graph(each.function.name)
        values = [graph.input(tensor.dtype, shape_of(tensor)) for tensor in passed]
        of_need = dict(zip([*(parameter.value for parameter in part.parameters), *residuals], values[len(upstream) :]))
        results = add_call(graph, each.function, [*values[: len(upstream)], *(of_need[value] for value in each.needs)])
        functions.append(graph.function(results))
    call = _branching(node.call, [inputs[0], *passed], functions, list(types.values()))
    return {at + 1: grad for at, grad in zip(types, invoke(call, [inputs[0], *passed]))}


def _branching(model: Call, inputs: Sequence[Tensor], branches: list[GraphFunction], dtypes: list[DType]) -> FlowCall:
    is_if = has(model, Trait.IF)
    attrs = dict(zip(("then_branch", "else_branch"), branches)) if is_if else {"branches": branches}
    return flow_call("If" if is_if else "Case", [inputs[0], inputs[1:]], {**attrs, "Tout": dtypes}, branches)


def _stand_in(graph: Graph, residual: Value) -> Value:
    """Return an empty tensor of a residual's type and rank."""
    if residual.dtype is oprack.variant:  # A second gradient may ask for its zeros.
        return add_op(graph, "EmptyTensorList", number(-1), number(-1), element_dtype=oprack.float32)
    return graph.add("FakeParam", [], {"dtype": residual.dtype, "shape": [0] * len(residual.shape or ())}).outputs[0]
