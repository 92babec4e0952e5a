"""Brings functions, traced here or loaded, into the one form that is saved."""

from __future__ import annotations

import inspect
import itertools
import logging
from collections.abc import Callable, Container, Mapping
from typing import Any, NamedTuple

import numpy as np

from oprack import Tensor, TensorSpec, TypeSpec, errors
from oprack.pack.staging import signature_of
from oprack.pack.structure import leaves, map_structure
from oprack_graph.ir import Graph, GraphFunction
from oprack_graph.tracing import ConcreteFunction, Function
from oprack_savedmodel.formats.structures import Foreign, keyword_of, specs_of
from oprack_savedmodel.models.functions import RestoredFunction, Trace
from oprack_savedmodel.models.signature import Signature
from oprack_savedmodel.saving.encoding import structure_fields

POLYMORPHIC = (Function, RestoredFunction)
CONCRETE = (ConcreteFunction, Signature)
FUNCTIONS = POLYMORPHIC + CONCRETE

_Parameter = inspect.Parameter


class Graphed(NamedTuple):
    """`function` takes the tensors of `arguments`, which is (args, kwargs), in the order of `leaves`."""

    function: GraphFunction
    arguments: Any
    results: Any
    keywords: tuple[str, ...] = ()  # For a signature, the name of each input.


def traces_of(function: Any) -> list[Any]:
    """Return those that can run, which leaves out the ones that Keras saves for iterating over datasets."""
    if isinstance(function, Function) and function.input_signature is not None:
        function.get_concrete_function()
    traces = [function] if isinstance(function, CONCRETE) else function.concrete_functions
    return [t for t in traces if not any(isinstance(x, Foreign) for x in leaves(t.structured_input_signature))]


def callable_traces(function: Any) -> list[Graphed]:
    """Return the traces that a loaded function can be called for: a file cannot hold an object that one took."""
    found = []
    for trace in traces_of(function):
        try:
            structure_fields(trace.structured_input_signature)
        except errors.UnimplementedError as error:
            logging.getLogger("oprack").warning("a trace of %s is not saved: %s", trace.name, error.message)
        else:
            found.append(graphed(trace))
    return found


def traced(function: Callable[..., Any], *specs: Any) -> Graphed:
    return graphed(Function(function, autograph=False).get_concrete_function(*specs))


def graphed(trace: Any) -> Graphed:
    """TensorFlow renames keyword arguments to identifiers and then sorts them, so that is done here beforehand."""
    (args, kwargs), function = trace.structured_input_signature, trace.graph_function
    keys: dict[str, str] = {}
    for key in _keyword_order(trace):
        keys[key] = _unused(keyword_of(key), keys.values())
    if list(keys.values()) != sorted(keys.values()):
        graph = Graph(function.name)
        positional = [graph.input(spec.dtype) for spec in specs_of(args)]
        named = {
            key: [graph.input(s.dtype) for s in specs_of(kwargs[key])] for key in sorted(keys, key=keys.__getitem__)
        }
        inputs = positional + [value for key in keys for value in named[key]]
        function = graph.function(graph.call(function, inputs).outputs)
    return Graphed(function, (args, {keys[key]: kwargs[key] for key in keys}), trace.structured_outputs)


def _keyword_order(trace: Any) -> list[str]:
    """Return the keyword arguments in the order in which a trace's graph takes them."""
    kwargs = trace.structured_input_signature[1]
    if isinstance(trace, ConcreteFunction):
        own = [p.name for p in parameters_of(trace).parameters.values() if p.kind is p.KEYWORD_ONLY]
        return own + sorted(kwargs.keys() - own)
    return sorted(kwargs) if isinstance(trace, Trace) else list(kwargs)


def _unused(name: str, taken: Container[str] | Any) -> str:
    return next(new for new in (f"{name}_{n}" if n else name for n in itertools.count()) if new not in taken)


def as_signature(name: str, function: Any) -> Graphed:
    """Return a function in the form that servers call: tensors by keyword, and a dict back."""
    traces = traces_of(function) if isinstance(function, FUNCTIONS) else []
    if len(traces) != 1:
        raise errors.InvalidArgumentError(
            f"the signature {name!r} must be a function with an input_signature, or the result of "
            f"get_concrete_function, not {function!r:.80}"
        )
    inner, (args, kwargs), results, _ = graphed(traces[0])
    if (results := _by_name(results)) is None:
        raise errors.InvalidArgumentError(
            f"the signature {name!r} must return a tensor, or a flat list or dict of them"
        )
    names = [p.name for p in parameters_of(traces[0]).parameters.values() if p.kind <= p.POSITIONAL_OR_KEYWORD]
    owners = [*zip(itertools.chain(names, itertools.repeat("args")), args), *sorted(kwargs.items(), key=lambda x: x[0])]
    inputs: dict[str, TensorSpec] = {}  # By keyword, in the order of `inner`.
    for owner, argument in owners:
        for spec in specs_of(argument):
            public = _unused(spec.name or owner, [other.name for other in inputs.values()])
            inputs[_unused(keyword_of(public), inputs)] = TensorSpec.from_spec(spec, public)
    graph = Graph(name)
    values = {key: graph.input(inputs[key].dtype, None, key) for key in sorted(inputs)}
    flat = iter(graph.call(inner, [values[key] for key in inputs]).outputs)
    outputs = {key: [next(flat) for _ in spec.component_specs] for key, spec in results.items()}
    function = graph.function([value for key in sorted(outputs) for value in outputs[key]])
    keywords = [str(spec.name) if keyword_of(str(spec.name)) == key else key for key, spec in sorted(inputs.items())]
    return Graphed(function, ((), inputs), results, tuple(keywords))


def can_serve(function: Any) -> bool:
    """Say whether `as_signature` takes a function."""
    return len(traces := traces_of(function)) == 1 and _by_name(graphed(traces[0])[2]) is not None


def _by_name(results: Any) -> dict[str, TypeSpec] | None:
    """Name a signature's results, keeping the order in which its graph returns them. Nested ones have no names."""
    if isinstance(results, Mapping):
        named = {key: results[key] for key in sorted(results, key=str)}
    elif isinstance(results, tuple) and hasattr(results, "_fields"):
        named = dict(zip(results._fields, results))
    else:
        items = results if isinstance(results, list | tuple) else [] if results is None else [results]
        named = {f"output_{at}": item for at, item in enumerate(items)}
    return named if all(isinstance(key, str) and isinstance(spec, TypeSpec) for key, spec in named.items()) else None


def parameters_of(function: Any) -> inspect.Signature:
    if isinstance(function, Signature) and not isinstance(function, Trace):
        return inspect.signature(lambda **kwargs: None)
    return signature_of(function)


def function_spec(signature: inspect.Signature) -> dict[str, Any]:
    """Describe a function's parameters, so that a loaded one can take keywords and fill in defaults."""
    kinds = {kind: [p for p in signature.parameters.values() if max(p.kind, 1) == kind] for kind in range(1, 5)}
    positional, star, keyword, double_star = kinds.values()
    spec = inspect.FullArgSpec(
        args=[p.name for p in positional],
        varargs=star[0].name if star else None,
        varkw=double_star[0].name if double_star else None,
        defaults=tuple(_default(p) for p in positional if p.default is not p.empty) or None,
        kwonlyargs=[p.name for p in keyword],
        kwonlydefaults={p.name: _default(p) for p in keyword if p.default is not p.empty} or None,
        annotations={},
    )
    return {"fullargspec": structure_fields(spec), "input_signature": structure_fields(None)}


def _default(parameter: _Parameter) -> Any:
    return map_structure(lambda leaf: np.asarray(leaf) if isinstance(leaf, Tensor) else leaf, parameter.default)
