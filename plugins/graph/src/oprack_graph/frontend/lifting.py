"""Variables that are made while tracing: the part of the graph that gives their values is lifted out, and run once."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from oprack import Tensor, resource
from oprack.pack.process import ScopeVar
from oprack.pack.runtime import Call, Interceptor, adopt, unobserved
from oprack_graph.frontend.tensor import TracedTensor, variable_of
from oprack_graph.ir import GraphFunction, Value


@dataclass
class OpenCall:
    """A call whose function is being traced."""

    arguments: dict[Value, Tensor]  # By the parameter that each is for.
    made_variables: bool = False


_open_calls: ScopeVar[tuple[OpenCall, ...]] = ScopeVar("oprack_open_calls", ())


@contextmanager
def open_call(parameters: Sequence[Tensor], arguments: Sequence[Tensor] | None) -> Iterator[OpenCall]:
    call = OpenCall({p.value: x for p, x in zip(parameters, arguments or ()) if isinstance(p, TracedTensor)})
    with _open_calls.scoped((*_open_calls.get(), call)):
        yield call


@contextmanager
def initializing() -> Iterator[None]:
    for call in _open_calls.get():
        call.made_variables = True
    with unobserved(), _Evaluator():
        yield


class _Evaluator(Interceptor):
    def intercept(self, call: Call, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        if not any(isinstance(tensor, TracedTensor) for tensor in inputs):
            return self.proceed(call, inputs)
        with unobserved():
            values = list(map(_evaluate, inputs))
        return self.proceed(call.general(), values)


def _evaluate(tensor: Tensor) -> Tensor:
    if not isinstance(tensor, TracedTensor):
        return tensor
    if (constant := tensor.known_value()) is not None:
        return adopt(constant, tensor.dtype)
    tracer = tensor.tracer
    known = {tracer.value_of(capture): capture for capture in tracer.captures}
    for call in _open_calls.get():
        known |= call.arguments
    whole = tracer.graph.function([tensor.value], targets=[])
    used = {value for node in whole.nodes for value in node.inputs} | set(whole.outputs)
    needed = [value for value, copy in zip(tracer.graph.inputs, whole.inputs) if copy in used]
    if not known.keys() >= set(needed):
        raise ValueError(
            f"a variable's initial_value depends on an input of {tracer.graph.name} that has no value yet: a loop "
            "variable, or an argument given as a spec; make the variable outside, or call the function first"
        )
    lifted, inputs = tracer.graph.function([tensor.value], needed, targets=[]), [_evaluate(known[x]) for x in needed]
    _require_repeatable(lifted, inputs)
    return lifted.run(inputs)[0]


def _require_repeatable(lifted: GraphFunction, inputs: Sequence[Tensor]) -> None:
    """These nodes run again with the rest of their graph, so they must not use up anything, such as an iterator."""
    given = dict(zip(lifted.inputs, inputs))
    for node in lifted.nodes:
        handles = [given.get(value, value.constant) for value in node.inputs if value.dtype is resource]
        if node.has_effects and any(handle is None or variable_of(handle) is None for handle in handles):
            raise ValueError(
                f"a variable's initial_value depends on {node.op}, which cannot run ahead of its function; "
                "make the variable outside, or from the static shape"
            )
