"""Brings functions, traced here or loaded, into the one form that is saved."""

from __future__ import annotations

import inspect
import uuid
from collections.abc import Mapping
from typing import Any, NamedTuple

import oprack
from oprack import Tensor, errors, raw_ops
from oprack.pack.runtime import flatten, map_leaves
from oprack_graph.frontend.function import ConcreteFunction, Function
from oprack_graph.frontend.spec import TensorSpec
from oprack_graph.ir import Graph, GraphFunction
from oprack_savedmodel.formats.structures import Foreign
from oprack_savedmodel.models.functions import RestoredFunction
from oprack_savedmodel.models.signature import Signature
from oprack_savedmodel.saving.encoding import structure_fields

POLYMORPHIC = (Function, RestoredFunction)
CONCRETE = (ConcreteFunction, Signature)


class Graphed(NamedTuple):
    """`function` takes the tensors of `arguments`, which is (args, kwargs), in the order of `flatten`."""

    function: GraphFunction
    arguments: Any
    results: Any


def traces_of(function: Any) -> list[Any]:
    """Return those that can run, which leaves out the ones that Keras saves for iterating over datasets."""
    if isinstance(function, Function) and function.input_signature is not None:
        function.get_concrete_function()
    traces = [function] if isinstance(function, CONCRETE) else function.concrete_functions
    return [t for t in traces if not any(isinstance(x, Foreign) for x in flatten(t.structured_input_signature))]


def graphed(trace: Any) -> Graphed:
    arguments, function = trace.structured_input_signature, trace.graph_function
    if isinstance(trace, ConcreteFunction) and len(arguments[1]) > 1:  # It takes keywords in its own order.
        call = Function(lambda args, kwargs: trace(*args, **kwargs))
        function = call.get_concrete_function(*arguments).graph_function
    results = map_leaves(lambda leaf: leaf if isinstance(leaf, TensorSpec) else None, trace.structured_outputs)
    return Graphed(function, arguments, results)


def as_signature(name: str, function: Any) -> Graphed:
    """Return a function in the form that servers call: tensors by keyword, and a dict of tensors back."""
    traces = traces_of(function) if isinstance(function, POLYMORPHIC + CONCRETE) else []
    if len(traces) != 1:
        raise errors.InvalidArgumentError(
            f"the signature {name!r} must be a function with an input_signature, or the result of "
            f"get_concrete_function, not {function!r:.80}"
        )
    inner, arguments, results = graphed(traces[0])
    inputs: dict[str, TensorSpec] = {}
    for at, spec in enumerate(specs_of(arguments)):
        key = spec.name if spec.name and spec.name not in inputs else f"{spec.name or 'args'}_{at}"
        inputs[key] = TensorSpec.from_spec(spec, key)
    if not isinstance(results, Mapping):
        items = results if isinstance(results, list | tuple) else [] if results is None else [results]
        results = {f"output_{at}": item for at, item in enumerate(items)}
        keys = list(results)
    else:
        keys = sorted(results)
    if not all(isinstance(key, str) and isinstance(spec, TensorSpec) for key, spec in results.items()):
        raise errors.InvalidArgumentError(
            f"the signature {name!r} must return a tensor, or a flat list or dict of them"
        )
    graph = Graph(name)
    values = {key: graph.input(inputs[key].dtype, None, key) for key in sorted(inputs)}
    outputs = dict(zip(keys, graph.call(inner, [values[key] for key in inputs]).outputs))
    return Graphed(graph.function([outputs[key] for key in sorted(outputs)]), ((), inputs), dict(results))


def specs_of(structure: Any) -> list[TensorSpec]:
    return [leaf for leaf in flatten(structure) if isinstance(leaf, TensorSpec)]


def function_spec(function: Any = lambda: None) -> dict[str, Any]:
    """Describe a function's parameters, so that a loaded one can take keywords and fill in defaults."""
    parameters = inspect.signature(function).parameters.values()
    kinds = {kind: [p for p in parameters if max(p.kind, 1) == kind] for kind in range(1, 5)}
    positional, star, keyword, double_star = kinds.values()
    spec = inspect.FullArgSpec(
        args=[p.name for p in positional],
        varargs=star[0].name if star else None,
        varkw=double_star[0].name if double_star else None,
        defaults=tuple(p.default for p in positional if p.default is not p.empty) or None,
        kwonlyargs=[p.name for p in keyword],
        kwonlydefaults={p.name: p.default for p in keyword if p.default is not p.empty} or None,
        annotations={},
    )
    return {"fullargspec": structure_fields(spec), "input_signature": structure_fields(None)}


def table_functions(table: Any, handle: Tensor) -> dict[str, Graphed]:
    """Return the functions that make a table again, and fill it with what it holds now."""
    if not hasattr(table, "key_dtype"):
        raise errors.UnimplementedError(f"a function uses {table!r}, and only variables and tables can be saved")
    keys, values = raw_ops.LookupTableExportV2(table_handle=handle, Tkeys=table.key_dtype, Tvalues=table.value_dtype)
    op = (
        "MutableHashTableOfTensorsV2" if table.value_shape else "MutableHashTableV2" if table.mutable else "HashTableV2"
    )
    attrs = {name: getattr(table, name) for name in ("key_dtype", "value_dtype", "value_shape")}
    create, fill = Graph("create_table"), Graph("fill_table")
    made = create.add(op, [], {**attrs, "shared_name": f"table_{uuid.uuid4().hex}"})
    fill.add("LookupTableImportV2", [*map(fill.constant, (handle, keys, values))])
    return {
        "_create_resource": Graphed(create.function(made.outputs), ((), {}), TensorSpec((), oprack.resource)),
        "_initialize": Graphed(fill.function([]), ((), {}), None),
    }
