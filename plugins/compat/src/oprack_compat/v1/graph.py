"""A graph as TensorFlow 1 shows it: operations and tensors with names, filled by importing GraphDefs."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NoReturn

import oprack
from oprack import DType, Tensor, TensorShape, as_dtype, errors, raw_ops
from oprack.pack import export, provide, provided
from oprack.pack.api import public
from oprack.pack.process import ScopeVar, cached_property

_scoped: ScopeVar[Graph | None] = ScopeVar("graph", None)
default_session: ScopeVar[Any] = ScopeVar("session", None)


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
        self._collections: dict[str, list[Any]] = {}
        self._is_final = False
        self.seed: int | None = None

    building_function = False  # `function` traces into graphs of another kind.

    @property
    def finalized(self) -> bool:
        """Whether `finalize` has been called."""
        return self._is_final

    def finalize(self) -> None:
        """Refuse any later import."""
        self._is_final = True

    @property
    def version(self) -> int:
        """A number that grows with each operation."""
        return len(self._operations)

    @property
    def graph_def_versions(self) -> Any:
        """The message that says which version of TensorFlow's format the imported nodes have."""
        return self._reader.graph_def.versions

    @property
    def collections(self) -> list[str]:
        """The names of the lists that `add_to_collection` has made."""
        return list(self._collections)

    def get_all_collection_keys(self) -> list[str]:
        """Return the names of the collections."""
        return self.collections

    def get_collection_ref(self, name: str) -> list[Any]:
        """Return the graph's own list of this name."""
        return self._collections.setdefault(name, [])

    def get_collection(self, name: str, scope: str | None = None) -> list[Any]:
        """Return a copy of a collection, or those of its items whose names start with a match of `scope`."""
        items = self._collections.get(name, [])
        return [item for item in items if scope is None or re.match(scope, getattr(item, "name", ""))]

    def add_to_collection(self, name: str, value: Any) -> None:
        """Add any value to the list of this name."""
        self.get_collection_ref(name).append(value)

    def add_to_collections(self, names: str | Iterable[str], value: Any) -> None:
        """Add a value once to each of these lists."""
        for name in [names] if isinstance(names, str) else dict.fromkeys(names):
            self.add_to_collection(name, value)

    def clear_collection(self, name: str) -> None:
        """Forget a collection."""
        self._collections.pop(name, None)

    def name_scope(self, name: str | None) -> Any:
        """Return `oprack.name_scope(name)`. None clears the scope."""
        return oprack.name_scope(name or "")

    def get_name_scope(self) -> str:
        """Return the names of the scopes around the caller."""
        return str(oprack.get_current_name_scope())

    def device(self, device_name_or_function: str | None) -> Any:
        """Return `oprack.device(name)`. Imported nodes ignore it."""
        return oprack.device(device_name_or_function)

    def control_dependencies(self, control_inputs: Any) -> Any:
        """Return `oprack.control_dependencies(control_inputs)`."""
        return oprack.control_dependencies(control_inputs)

    @contextmanager
    def as_default(self) -> Iterator[Graph]:
        """Make this the graph that imports go to, inside a `with` block."""
        with _scoped.scoped(self):
            yield self

    def as_graph_def(self) -> Any:
        """Return a copy of the GraphDef with all that was imported."""
        copy = graph_def_class()()
        copy.CopyFrom(self._reader.graph_def)
        return copy

    def get_operations(self) -> list[Operation]:
        """Return the operations, in the order of their import."""
        return list(self._operations.values())

    def get_operation_by_name(self, name: str) -> Operation:
        """Return the operation of this name, or raise `KeyError`."""
        if ":" in name:
            raise ValueError(f"{name!r} names a tensor; the name of an operation has no colon")
        if name not in self._operations:
            hint = f"; did you mean 'import/{name}'?" if f"import/{name}" in self._operations else ""
            raise KeyError(f"the graph has no operation named {name!r}{hint}")
        return self._operations[name]

    def get_tensor_by_name(self, name: str) -> GraphTensor:
        """Return the tensor with a name such as "scores:0", or raise `KeyError`."""
        node, _, position = name.partition(":")
        if not position.isdecimal():
            raise ValueError(f"{name!r} is not the name of a tensor, such as '{node}:0'")
        outputs = self.get_operation_by_name(node).outputs
        if int(position) >= len(outputs):
            raise KeyError(f"there is no tensor {name!r}: its operation has {len(outputs)} outputs")
        return outputs[int(position)]

    def as_graph_element(self, obj: str | GraphTensor | Operation) -> GraphTensor | Operation:
        """Return the tensor or operation that a name stands for, or check that one is this graph's."""
        if isinstance(obj, str):
            return self.get_tensor_by_name(obj) if ":" in obj else self.get_operation_by_name(obj)
        if not isinstance(obj, GraphTensor | Operation):
            raise TypeError(f"expected a graph's tensor or operation, or its name, not {obj!r:.60}")
        if obj.graph is not self:
            raise ValueError(f"{obj!r} belongs to another graph")
        return obj


@export("Operation")
class Operation:
    """A node of an imported graph. `type` is the name of its op."""

    def __init__(self, graph: Graph, node_def: Any) -> None:
        self.graph, self.node_def = graph, node_def
        self.name, self.type, self.device = node_def.name, node_def.op, node_def.device

    @property
    def inputs(self) -> tuple[GraphTensor, ...]:
        """The tensors that it takes."""
        names = [tensor_name(name) for name in self.node_def.input if not name.startswith("^")]
        return tuple(map(self.graph.get_tensor_by_name, names))

    @property
    def control_inputs(self) -> list[Operation]:
        """The operations that have to run before it, although it takes nothing from them."""
        return [self.graph.get_operation_by_name(name[1:]) for name in self.node_def.input if name.startswith("^")]

    def get_attr(self, name: str) -> Any:
        """Return the value of an attr that the node has. Shapes, tensors and functions come as messages."""
        if name not in self.node_def.attr:
            raise ValueError(f"the operation {self.name!r} has no attr {name!r}")
        attr = self.node_def.attr[name]
        if (kind := attr.WhichOneof("value")) not in (None, "list"):
            return as_dtype(attr.type) if kind == "type" else getattr(attr, kind)
        return [as_dtype(x) if field.name == "type" else x for field, items in attr.list.ListFields() for x in items]

    def run(self, feed_dict: Mapping[Any, Any] | None = None, session: Any = None) -> None:
        """Run it in a session, by default that of the enclosing `with` block."""
        _session(session).run(self, feed_dict)

    @cached_property
    def outputs(self) -> list[GraphTensor]:
        """The tensors that it makes."""
        reader, outputs = self.graph._reader, []
        # Without an op's definition, only its first output is known to be there.
        for position in itertools.count() if hasattr(raw_ops, self.type) else range(reader.has_output(self.name)):
            try:
                outputs.append(GraphTensor(self, position, reader.spec(f"{self.name}:{position}")))
            except errors.InvalidArgumentError:
                break
        return outputs

    def values(self) -> tuple[GraphTensor, ...]:
        """Return the outputs as a tuple."""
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

    def eval(self, feed_dict: Mapping[Any, Any] | None = None, session: Any = None) -> Any:
        """Return its value in a session, by default that of the enclosing `with` block."""
        return _session(session).run(self, feed_dict)

    def __array__(self, dtype: Any = None, copy: Any = None) -> NoReturn:
        raise TypeError(
            f"no op can be added to an imported graph: fetch {self.name!r} with `Session.run`, and use that"
        )

    def __repr__(self) -> str:
        return f"<oprack.Tensor {self.name!r} shape={self.shape} dtype={self.dtype}>"


def _session(given: Any) -> Any:
    if (session := given or default_session.get()) is None:
        raise ValueError("there is no default session: pass one, or use `with Session():`")
    return session


_defaults: list[Graph] = []


@public("compat.v1")
def get_default_graph() -> Graph:
    """Return the graph of the enclosing `as_default` or `Session` block, or else the global one."""
    if not _defaults:
        reset_default_graph()
    return _scoped.get() or _defaults[0]


@public("compat.v1")
def reset_default_graph() -> None:
    """Replace the global graph with an empty one."""
    _defaults[:] = [Graph()]


def tensor_name(text: str) -> str:
    return text if ":" in text else f"{text}:0"
