"""The steps for branches and loops. Their functions are prepared when they first run."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any, Protocol

from oprack import errors
from oprack.pack import Trait, provided
from oprack.pack.process import raise_if_signal
from oprack.pack.runtime import Call
from oprack_graph.backends.python.support import as_array
from oprack_graph.flow import branches_of, choose, is_true
from oprack_graph.ir import Graph, GraphFunction
from oprack_graph.passes.rebuild import copy, splice
from oprack_graph.runtime.segment import Owner
from oprack_graph.traits import has

FlowStep = Callable[[list[Any]], list[Any]]

# Takes a loop's values and how many turns it has had. Returns later values, and whether another turn follows them.
Shortcut = Callable[[list[Any], int], tuple[list[Any], bool]]


class Prepared(Protocol):
    function: GraphFunction  # As the passes have left it.

    def run(self, slots: list[Any]) -> list[Any]: ...


class Builder(Owner, Protocol):
    def executable(self, function: GraphFunction) -> Prepared: ...


def flow_step(call: Call, builder: Builder) -> FlowStep:
    call = Call(call.op, call.attrs)  # A copy, since the original is the weak key of this step.
    return _loop(call.attrs["cond"], call.attrs["body"], builder) if has(call, Trait.LOOP) else _branch(call, builder)


def _branch(call: Call, builder: Builder) -> FlowStep:
    branches = branches_of(call)
    prepared = cache(lambda position: builder.executable(branches[position]).run)

    def run(arrays: list[Any]) -> list[Any]:
        return prepared(choose(call, as_array(arrays.pop(0))))(arrays)

    return run


def _loop(cond: GraphFunction, body: GraphFunction, builder: Builder) -> FlowStep:
    holds = is_true if cond.outputs[0].dtype.is_bool else lambda verdict: is_true(as_array(verdict))

    @cache
    def prepared() -> tuple[FlowStep, FlowStep, Shortcut | None]:
        iteration = _iteration(cond, body)
        return builder.executable(cond).run, builder.executable(iteration).run, _shortcut(iteration, builder)

    def run(state: list[Any]) -> list[Any]:
        test, iterate, shortcut = prepared()
        [verdict] = test(state.copy())
        turns = 0
        while holds(verdict):
            if shortcut and not turns & (turns + 1):  # Ever more seldom: shapes may settle after the first turns.
                state, goes_on = shortcut(state, turns)
                if not goes_on:
                    break
            state = iterate(state)
            verdict = state.pop()
            turns += 1
        return state

    return run


def _shortcut(iteration: GraphFunction, builder: Builder) -> Shortcut | None:
    try:
        return None if builder.observed else provided("graph", "native_loop")(iteration, builder)
    except (errors.NotFoundError, errors.UnimplementedError) as error:  # A slim build, or one without the C host.
        raise_if_signal(error)
        return None


def _iteration(cond: GraphFunction, body: GraphFunction) -> GraphFunction:
    """Return the body followed by the next test, as one function."""
    graph = Graph(body.name)
    state = splice(graph, body, [graph.input(value.dtype, value.shape) for value in body.inputs], copy)
    outputs = [*state, *splice(graph, cond, state, copy)]
    return GraphFunction(body.name, graph.inputs, graph.nodes, outputs)
