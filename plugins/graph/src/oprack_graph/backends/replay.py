"""Runs a function node by node through the interceptors, which is how tapes, tracers and scopes see each op."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence

from oprack import Tensor
from oprack.pack import Trait
from oprack.pack.process import raise_if_signal
from oprack.pack.runtime import Call, array_of, interceptors, invoke, variable_accessed
from oprack.pack.staging import Tracing
from oprack_graph.failures import blame, release_frames
from oprack_graph.flow import branches_of, choose, is_flow, is_true
from oprack_graph.ir import Graph, GraphFunction, Value
from oprack_graph.traits import DEFERRED, has, is_branch


class Stage(Tracing, ABC):
    """An interceptor that adds calls to a graph, and takes branches and loops whole."""

    graph: Graph

    @abstractmethod
    def stage(self, call: Call, inputs: Sequence[Tensor], name: str = "") -> Sequence[Tensor]:
        """Make a call of a graph's node, which keeps its name. Tapes inside the trace see it first."""


def replay(function: GraphFunction, inputs: Sequence[Tensor]) -> list[Tensor]:
    try:
        return _replay(function, inputs)
    except BaseException as error:
        release_frames(error)
        raise


def _replay(function: GraphFunction, inputs: Sequence[Tensor]) -> list[Tensor]:
    for variable in function.variables:
        variable_accessed(variable)
    tracer = next((active for active in interceptors() if isinstance(active, Stage)), None)
    last_uses = function._last_uses
    tensors = dict(zip(function.inputs, inputs))
    for position, node in enumerate(function.nodes):
        call, arguments = node.call, _look_up(node.inputs, tensors)
        try:
            if tracer is not None and not (has(call, Trait.CALL) and is_flow(call)):
                results = tracer.stage(call, arguments, node.name)
            elif node.op == DEFERRED:
                results = call.attrs["f"](*arguments)
            else:
                results = _run_flow(call, arguments) if is_flow(call) else invoke(call, arguments)
        except Exception as error:
            raise_if_signal(error)
            blame(error, node.name)
            raise
        tensors.update(zip(node.outputs, results))
        del arguments, results
        for value in (*node.inputs, *node.outputs):
            if last_uses[value] == position:
                tensors.pop(value, None)
    return _look_up(function.outputs, tensors)


def _look_up(values: Sequence[Value], tensors: dict[Value, Tensor]) -> list[Tensor]:
    return [tensors[value] if value.constant is None else value.constant for value in values]


def _run_flow(call: Call, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
    if has(call, Trait.CALL):
        return _replay(call.attrs["f"], inputs)
    if is_branch(call):
        return _replay(branches_of(call)[choose(call, array_of(inputs[0]))], inputs[1:])
    while is_true(array_of(_replay(call.attrs["cond"], inputs)[0])):
        inputs = _replay(call.attrs["body"], inputs)
    return inputs
