"""The steps for branches and loops. Their functions are prepared when they first run."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

from oprack.pack import Array, Trait
from oprack.pack.runtime import Call
from oprack_graph.flow import branches_of, choose, is_true
from oprack_graph.ir import Graph, GraphFunction
from oprack_graph.passes.rebuild import copy, splice
from oprack_graph.traits import has

if TYPE_CHECKING:
    from oprack_graph.runtime.executable import Build

FlowStep = Callable[[list[Array]], list[Array]]


def flow_step(build: Build, call: Call) -> FlowStep:
    """Return the step for a call, which all programs that contain it share."""
    if call not in build.flow_steps:
        build.flow_steps[call] = _loop(build, call.attrs) if has(call, Trait.LOOP) else _branch(build, call)
    return build.flow_steps[call]


def _branch(build: Build, call: Call) -> FlowStep:
    call = Call(call.op, call.attrs)  # A copy, since the original is the weak key of this step.
    branches = branches_of(call)
    prepare = cache(lambda position: build.executable(branches[position]).run)

    def run(arrays: list[Array]) -> list[Array]:
        return prepare(choose(call, arrays.pop(0)))(arrays)

    return run


def _loop(build: Build, functions: dict[str, GraphFunction]) -> FlowStep:
    cond, body = functions["cond"], functions["body"]
    prepare = cache(lambda: (build.executable(cond).run, build.executable(_iteration(cond, body)).run))

    def run(state: list[Array]) -> list[Array]:
        test, iterate = prepare()
        [verdict] = test(state.copy())
        while is_true(verdict):
            state = iterate(state)
            verdict = state.pop()
        return state

    return run


def _iteration(cond: GraphFunction, body: GraphFunction) -> GraphFunction:
    """Return the body followed by the next test, as one function."""
    graph = Graph(body.name)
    state = splice(graph, body, [graph.input(value.dtype) for value in body.inputs], copy)
    outputs = [*state, *splice(graph, cond, state, copy)]
    return GraphFunction(body.name, graph.inputs, graph.nodes, outputs)
