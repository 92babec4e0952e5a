"""A graph as TensorFlow 1 shows it: operations and tensors with names, filled by importing GraphDefs."""

from __future__ import annotations

import itertools
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NoReturn

from oprack import DType, Tensor, TensorShape, convert_to_tensor, errors, raw_ops
from oprack.pack import export, provide, provided
from oprack.pack.process import ScopeVar
from oprack_compat._naming import public

_scoped: ScopeVar[Graph | None] = ScopeVar("graph", None)


@provide("fallback", "compat.v1.GraphDef")
def graph_def_class(name: str = "") -> Any:
    """A fallback rather than an export, since the class is another pack's, which may not be installed."""
    return provided("format", "graph_def").GraphDef


@export("Graph")
class Graph:
    """Holds what `import_graph_def` adds to it, for a `Session` to run."""

    def __init__(self) -> None:
        self._reader = provided("format", "graph_def")(graph_def_class()())  # An import replaces it.
        self._operations: dict[str, Operation] = {}
        self._mapped: dict[str, Tensor] = {}  # The constants of input maps, which every run is fed.

    @contextmanager
    def as_default(self) -> Iterator[Graph]:
        with _scoped.scoped(self):
            yield self

    def as_graph_def(self) -> Any:
        copy = graph_def_class()()
        copy.CopyFrom(self._reader.graph_def)
        return copy

    def get_operations(self) -> list[Operation]:
        return list(self._operations.values())

    def get_operation_by_name(self, name: str) -> Operation:
        if ":" in name:
            raise ValueError(f"{name!r} names a tensor; the name of an operation has no colon")
        if name not in self._operations:
            hint = f"; did you mean 'import/{name}'?" if f"import/{name}" in self._operations else ""
            raise KeyError(f"the graph has no operation named {name!r}{hint}")
        return self._operations[name]

    def get_tensor_by_name(self, name: str) -> GraphTensor:
        node, _, position = name.partition(":")
        if not position.isdecimal():
            raise ValueError(f"{name!r} is not the name of a tensor, such as '{node}:0'")
        outputs = self.get_operation_by_name(node).outputs
        if int(position) >= len(outputs):
            raise KeyError(f"there is no tensor {name!r}: its operation has {len(outputs)} outputs")
        return outputs[int(position)]

    def as_graph_element(self, obj: str | GraphTensor | Operation) -> GraphTensor | Operation:
        if isinstance(obj, str):
            return self.get_tensor_by_name(obj) if ":" in obj else self.get_operation_by_name(obj)
        if not isinstance(obj, GraphTensor | Operation):
            raise TypeError(f"expected a graph's tensor or operation, or its name, not {obj!r:.60}")
        if obj.graph is not self:
            raise ValueError(f"{obj!r} belongs to another graph")
        return obj


class Operation:
    def __init__(self, graph: Graph, name: str, type: str, inputs: Sequence[str]) -> None:
        self.graph, self.name, self.type = graph, name, type
        self._inputs = [_tensor_name(input) for input in inputs if not input.startswith("^")]

    @property
    def inputs(self) -> tuple[GraphTensor, ...]:
        return tuple(map(self.graph.get_tensor_by_name, self._inputs))

    @cached_property
    def outputs(self) -> list[GraphTensor]:
        reader, outputs = self.graph._reader, []
        # Without an op's definition, only its first output is known to be there.
        for position in itertools.count() if hasattr(raw_ops, self.type) else range(reader.has_output(self.name)):
            try:
                outputs.append(GraphTensor(self, position, reader.spec(f"{self.name}:{position}")))
            except errors.InvalidArgumentError:
                break
        return outputs

    def values(self) -> tuple[GraphTensor, ...]:
        return tuple(self.outputs)

    def __repr__(self) -> str:
        return f"<oprack.Operation {self.name!r} type={self.type}>"


class GraphTensor:
    """Something to feed or fetch. Only a placeholder's shape is known."""

    def __init__(self, op: Operation, value_index: int, spec: Any) -> None:
        self.op, self.graph, self.value_index, self.name = op, op.graph, value_index, f"{op.name}:{value_index}"
        self.dtype: DType | None = spec and spec.dtype
        self.shape = TensorShape(spec and spec.shape)

    def get_shape(self) -> TensorShape:
        return self.shape

    def __array__(self, dtype: Any = None, copy: Any = None) -> NoReturn:
        raise TypeError(
            f"no op can be added to an imported graph: fetch {self.name!r} with `Session.run`, and use that"
        )

    def __repr__(self) -> str:
        return f"<oprack.Tensor {self.name!r} shape={self.shape} dtype={self.dtype}>"


_defaults: list[Graph] = []


@public("compat.v1")
def get_default_graph() -> Graph:
    if not _defaults:
        reset_default_graph()
    return _scoped.get() or _defaults[0]


@public("compat.v1")
def reset_default_graph() -> None:
    _defaults[:] = [Graph()]


@public("", "graph_util")
def import_graph_def(
    graph_def: Any,
    input_map: Mapping[str, Any] | None = None,
    return_elements: Sequence[str] | None = None,
    name: str | None = None,
) -> list[GraphTensor | Operation] | None:
    """Add a GraphDef's nodes to the default graph, with `name`, or "import", before their own names."""
    if not hasattr(graph_def, "node"):
        raise TypeError(f"import_graph_def needs a GraphDef, not {type(graph_def).__name__}")
    graph = get_default_graph()
    names = _new_names(graph, [node.name for node in graph_def.node], "import" if name is None else name.rstrip("/"))

    def renamed(text: str) -> str:
        node = text.removeprefix("^").partition(":")[0]
        if node not in names:
            raise ValueError(f"import_graph_def: the GraphDef has no node named {node!r}")
        return text.replace(node, names[node], 1)

    wanted = None if return_elements is None else [*map(renamed, return_elements)]
    mapped = {_tensor_name(renamed(key)): value for key, value in (input_map or {}).items()}
    links = {key: graph.as_graph_element(x).name for key, x in mapped.items() if isinstance(x, GraphTensor)}
    constants = {key: convert_to_tensor(x) for key, x in mapped.items() if key not in links}

    merged = graph.as_graph_def()
    merged.MergeFromString(graph_def.SerializeToString())  # So TensorFlow's own message class will do too.
    added = merged.node[len(graph._operations) :]
    for node in added:
        node.name = names[node.name]
        node.input[:] = [links.get(_tensor_name(input), input) for input in map(renamed, node.input)]
        if "frame_name" in node.attr and graph._operations:  # Loops of different imports must stay apart.
            node.attr["frame_name"].s += b"_%d" % len(graph._operations)
    _drop_repeated_functions(merged.library.function)

    graph._reader = type(graph._reader)(merged)
    graph._operations |= {node.name: Operation(graph, node.name, node.op, node.input) for node in added}
    graph._mapped |= constants
    return None if wanted is None else [*map(graph.as_graph_element, wanted)]


def _tensor_name(text: str) -> str:
    return text if ":" in text else f"{text}:0"


def _unused(name: str, *taken: Container[str]) -> str:
    candidates = (f"{name}_{n}" if n else name for n in itertools.count())
    return next(candidate for candidate in candidates if not any(candidate in names for names in taken))


def _new_names(graph: Graph, nodes: Sequence[str], prefix: str) -> dict[str, str]:
    """Give each node a name that the graph does not have yet."""
    if prefix:
        prefix = _unused(prefix, {name[: f"{name}/".find("/", len(prefix))] for name in graph._operations})
        return {node: f"{prefix}/{node}" for node in nodes}
    own = set(nodes)
    return {node: _unused(node, graph._operations, own) if node in graph._operations else node for node in nodes}


def _drop_repeated_functions(functions: Any) -> None:
    seen: dict[str, Any] = {}
    for position, function in reversed(list(enumerate(functions))):
        name = function.signature.name
        if name in seen:
            if seen[name] != function:
                raise ValueError(f"import_graph_def: the graph has a different function named {name!r} already")
            del functions[position]
        else:
            seen[name] = function
