"""The way in: runs a function, and rebuilds it when the variables or kernels that it relies on have changed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from operator import attrgetter
from typing import Any

from oprack import Tensor, errors, resource, string
from oprack.pack import provide
from oprack.pack.process import raise_if_signal
from oprack.pack.runtime import (
    VariableState,
    adopt,
    array_of,
    innermost_interceptor,
    interceptors,
    quiet_context,
    spec_of,
    view_of,
    wrap,
)
from oprack_graph.backends.replay import replay
from oprack_graph.failures import release_frames
from oprack_graph.ir import GraphFunction
from oprack_graph.lowering import settings
from oprack_graph.passes.freeze import read_only_variables
from oprack_graph.runtime.executable import Build
from oprack_graph.shapes import state_in
from oprack_graph.watching import FunctionWatcher

_PATIENCE = 64  # A variable that changed is a constant again once it has stayed the same for this many calls.
_PLAIN, _OBSERVED, _TIMED = range(3)
_version_of = attrgetter("version")
_listener: ContextVar[Callable[..., None]] = ContextVar("oprack_timings")  # Set in each run's own context.


@provide("graph", "runtime")
def runtime_of(function: GraphFunction) -> Callable[[Sequence[Tensor]], list[Tensor]]:
    """Return what runs a function. It holds a copy, so that the two form no cycle, and are freed at once."""
    function = GraphFunction(function.name, function.inputs, function.nodes, function.outputs, function.variables)
    handles = [at for at, value in enumerate(function.inputs) if value.dtype is resource]
    runners: dict[tuple[int, bool], _Runner] = {}

    def run(inputs: Sequence[Tensor]) -> list[Tensor]:
        if (innermost := innermost_interceptor()) is None:
            mode, listener = _PLAIN, None
        elif innermost.outer is None and (listener := innermost.on_timings) is not None:
            mode = _TIMED
        elif _only_observed(function):
            mode, listener = _OBSERVED, None
        else:
            return replay(function, inputs)
        key = mode, bool(handles) and any(state_in(inputs[at]) for at in handles)
        return (runners.get(key) or runners.setdefault(key, _Runner(function, *key))).run(inputs, listener)

    return run


def _only_observed(function: GraphFunction) -> bool:
    """Show a function to the watchers, and say whether no interceptor changes calls."""
    for interceptor in interceptors():
        if isinstance(interceptor, FunctionWatcher):
            interceptor.functions[function] = None
    return all(interceptor.only_observes for interceptor in interceptors())


class _Guarded:
    """A build in which some variables are constants, and what has to hold for it to be used."""

    def __init__(self, function: GraphFunction, states: list[VariableState], mode: int) -> None:
        self.generation = settings.generation
        self.states = states
        self.versions = list(map(_version_of, states))  # Before the values, in case another thread is writing.
        values = {}
        for state in states:
            try:
                values[state] = adopt(state.read(), state.dtype)
            except errors.FailedPreconditionError as error:
                raise_if_signal(error)
        self.build = Build(values, mode == _OBSERVED, _report if mode == _TIMED else None)
        self.executable = self.build.executable(function)


class _Runner:
    def __init__(self, function: GraphFunction, mode: int, is_given_variables: bool) -> None:
        self._function, self._mode = function, mode
        self._dtypes = [value.dtype for value in function.outputs]
        self._takes_strings = any(value.dtype is string for value in function.inputs)
        self._candidates = read_only_variables(function, is_given_variables)
        self._mutated: dict[VariableState, int] = {}  # Written between calls; with their versions at the last review.
        self._calls_to_review = _PATIENCE
        self._guarded = _Guarded(function, self._candidates, mode)

    def run(self, inputs: Sequence[Tensor], listener: Callable[..., None] | None) -> list[Tensor]:
        guarded = self._review() if self._mutated else self._guarded
        if guarded.generation != settings.generation or guarded.versions != [*map(_version_of, guarded.states)]:
            guarded = self._rebuild()
        unwrap: Callable[[Tensor], Any] = _held if self._takes_strings else array_of
        try:
            if self._mode == _OBSERVED:
                arrays = guarded.executable.run([*map(unwrap, inputs)])
            else:
                context = quiet_context()
                if listener:
                    context.run(_listener.set, listener)
                arrays = context.run(guarded.executable.run, [*map(unwrap, inputs)])
        except BaseException as error:
            release_frames(error)
            raise
        return [
            view_of(array, spec_of(dtype, tuple(array.shape)))
            if type(array) is Tensor
            else wrap(array, spec_of(dtype, array.shape))
            for array, dtype in zip(arrays, self._dtypes)
        ]

    def _rebuild(self) -> _Guarded:
        old = self._guarded
        changed = {state: state.version for state, version in zip(old.states, old.versions) if state.version != version}
        mutated = self._mutated = self._mutated | changed
        states = [state for state in self._candidates if state not in mutated]
        guarded = self._guarded = _Guarded(self._function, states, self._mode)
        return guarded

    def _review(self) -> _Guarded:
        self._calls_to_review -= 1
        if self._calls_to_review > 0:
            return self._guarded
        self._calls_to_review, before = _PATIENCE, self._mutated
        self._mutated = {state: state.version for state, version in before.items() if state.version != version}
        return self._rebuild() if len(self._mutated) < len(before) else self._guarded


def _held(tensor: Tensor) -> Any:
    return tensor if tensor.dtype is string else array_of(tensor)


def _report(*timings: Any) -> None:
    _listener.get()(*timings)
