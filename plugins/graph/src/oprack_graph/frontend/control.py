"""`cond` and `while_loop` inside a trace."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from oprack import IndexedSlices, Tensor
from oprack.pack.runtime import flatten, make_call, map_leaves, variable_accessed
from oprack_graph.frontend.structure import join, split
from oprack_graph.frontend.tensor import shape_of, variable_of
from oprack_graph.frontend.tracer import Tracer
from oprack_graph.ir import GraphFunction, Shape, Value
from oprack_graph.shapes import merged


class _Part(NamedTuple):
    """A traced branch, condition or body, whose inputs are not final until its sibling has been traced."""

    tracer: Tracer
    parameters: Sequence[Tensor]
    form: Any
    outputs: list[Value]


def stage_cond(outer: Tracer, predicate: Tensor, true_fn: Callable[[], Any], false_fn: Callable[[], Any]) -> Any:
    true, false = _trace("true_fn", true_fn), _trace("false_fn", false_fn)
    dtypes, others = ([value.dtype for value in part.outputs] for part in (true, false))
    if dtypes != others:
        raise TypeError(f"cond: the branches must return the same types, not {dtypes} and {others}")
    captures = _captures_of(true, false)
    functions = [part.tracer.function((), part.outputs, captures) for part in (true, false)]
    attrs = {"Tout": dtypes, "then_branch": functions[0], "else_branch": functions[1]}
    call = make_call(_op_name("If", functions), [predicate, captures], attrs)
    return join(true.form, outer.stage(call, [predicate, *captures]))


def stage_loop(
    outer: Tracer, test: Callable[..., Any], step: Callable[..., Any], state: Sequence[Tensor]
) -> Sequence[Tensor]:
    """`step` returns tensors of the types that it takes. Where it changes a shape, it is traced again without it."""
    shapes = [shape_of(tensor) for tensor in state]
    while True:
        body = _trace("body", step, state, shapes)
        relaxed = [merged(shape, value.shape) for shape, value in zip(shapes, body.outputs)]
        if relaxed == shapes:
            break
        shapes = relaxed
    cond = _trace("cond", test, state, shapes)
    captures = _captures_of(cond, body)
    unchanged = [body.tracer.value_of(tensor) for tensor in captures]
    functions = {
        "cond": cond.tracer.function(cond.parameters, cond.outputs, captures),
        "body": body.tracer.function(body.parameters, body.outputs + unchanged, captures),
    }
    inputs = [*state, *captures]
    call = make_call(_op_name("While", list(functions.values())), [inputs], functions)
    return outer.stage(call, inputs)[: len(state)]


def _trace(
    name: str, function: Callable[..., Any], state: Sequence[Tensor] = (), shapes: Sequence[Shape] = ()
) -> _Part:
    with Tracer(name, captures_all=True).tracing() as tracer:
        parameters = [tracer.parameter(tensor.dtype, shape) for tensor, shape in zip(state, shapes)]
        for parameter, tensor in zip(parameters, state):
            parameter.variable = variable_of(tensor)
        results = function(*parameters)
        form, tensors = split(map_leaves(lambda x: x.as_tensor() if isinstance(x, IndexedSlices) else x, results))
        outputs = [tracer.value_of(tensor) for tensor in tensors]
    for variable in tracer.graph.variables.values():
        variable_accessed(variable)
    return _Part(tracer, parameters, form, outputs)


def _captures_of(*parts: _Part) -> list[Tensor]:
    return list({id(tensor): tensor for tensor in flatten([part.tracer.captures for part in parts])}.values())


def _op_name(name: str, functions: Sequence[GraphFunction]) -> str:
    return name if any(function.is_stateful for function in functions) else "Stateless" + name
