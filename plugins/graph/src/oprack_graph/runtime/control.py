"""The steps for branches and loops. Their functions are prepared when they first run."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

from oprack.pack import Trait
from oprack.pack.runtime import Call
from oprack_graph.backends.python.support import as_array
from oprack_graph.flow import branches_of, choose, is_true
from oprack_graph.ir import Graph, GraphFunction
from oprack_graph.passes.rebuild import copy, splice
from oprack_graph.traits import has

FlowStep = Callable[[list[Any]], list[Any]]
Prepare = Callable[[GraphFunction], FlowStep]


def flow_step(call: Call, prepare: Prepare) -> FlowStep:
    call = Call(call.op, call.attrs)  # A copy, since the original is the weak key of this step.
    return _loop(call.attrs["cond"], call.attrs["body"], prepare) if has(call, Trait.LOOP) else _branch(call, prepare)


def _branch(call: Call, prepare: Prepare) -> FlowStep:
    branches = branches_of(call)
    prepared = cache(lambda position: prepare(branches[position]))

    def run(arrays: list[Any]) -> list[Any]:
        return prepared(choose(call, as_array(arrays.pop(0))))(arrays)

    return run


def _loop(cond: GraphFunction, body: GraphFunction, prepare: Prepare) -> FlowStep:
    prepared = cache(lambda: (prepare(cond), prepare(_iteration(cond, body))))
    holds = is_true if cond.outputs[0].dtype.is_bool else lambda verdict: is_true(as_array(verdict))

    def run(state: list[Any]) -> list[Any]:
        test, iterate = prepared()
        [verdict] = test(state.copy())
        while holds(verdict):
            state = iterate(state)
            verdict = state.pop()
        return state

    return run


def _iteration(cond: GraphFunction, body: GraphFunction) -> GraphFunction:
    """Return the body followed by the next test, as one function."""
    graph = Graph(body.name)
    state = splice(graph, body, [graph.input(value.dtype, value.shape) for value in body.inputs], copy)
    outputs = [*state, *splice(graph, cond, state, copy)]
    return GraphFunction(body.name, graph.inputs, graph.nodes, outputs)
