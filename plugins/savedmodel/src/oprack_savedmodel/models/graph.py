"""Graphs whose tensors are fed and fetched by name: frozen ones, and those of TensorFlow 1's saved models."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import oprack
from oprack import DType, TensorSpec, errors
from oprack.pack import export, provide, structure
from oprack.pack.runtime import find_op, unobserved
from oprack.pack.tracking import Trackable
from oprack_graph.ir import Graph, GraphFunction
from oprack_savedmodel.formats.files import as_path, read_graph
from oprack_savedmodel.formats.schema import MESSAGES, Message
from oprack_savedmodel.models.arguments import ArgumentError, as_input
from oprack_savedmodel.translation.access import FileAccess, Paths
from oprack_savedmodel.translation.body import FileNode, Port
from oprack_savedmodel.translation.selection import Selection
from oprack_savedmodel.translation.translator import Translator

PLACEHOLDERS = ("Placeholder", "PlaceholderV2", "PlaceholderWithDefault")
_SCALAR_PLACEHOLDERS = 22  # Before this version of GraphDef, a placeholder's empty shape meant any shape.
_KEPT_FUNCTIONS = 64


@export("load_graph")
def load_graph(path: Any, *, allow_read: Paths = (), allow_write: Paths = ()) -> LoadedGraph:
    """Load a frozen GraphDef, binary or text. Its ops may touch only the files and folders that are allowed here."""
    path = as_path(path)
    return LoadedGraph(read_graph(path), path, FileAccess(allow_read, allow_write))


@provide("format", "graph_def")
class LoadedGraph(Trackable):
    """A graph to run. Its variables and tables keep their state from one run to the next.

    Other packs get this class as `provided("format", "graph_def")`. Its `GraphDef` is the message class, and
    `LoadedGraph(message)` takes a parsed one, which must not change afterwards. `run`, `spec` and `has_output` then
    take the names of tensors and nodes.
    """

    GraphDef = MESSAGES["GraphDef"]

    def __init__(self, graph_def: Message, path: str = "GraphDef", access: FileAccess | None = None) -> None:
        self.graph_def = graph_def
        self._translator = Translator(graph_def, path, access or FileAccess())
        self._body = self._translator.library.main
        self._fixed: dict[Port, Any] = {}  # What every run is fed: the paths of a saved model's assets.
        self._specs: dict[str, TensorSpec | None] = {}
        self._functions: dict[Any, tuple[GraphFunction, list[bool]]] = {}

    def run(self, fetches: Any, feeds: Mapping[str, Any] | None = None) -> Any:
        """Return the tensors named by `fetches`, in the same structure, running only what they need.

        `feeds` replaces any tensors, by name. `"x"` means `"x:0"`; a node with no outputs, or `"^x"`, is run for its
        effects and gives None.
        """
        (names, treedef), feeds = structure.flatten(fetches), feeds or {}
        for name in (*names, *feeds):
            if not isinstance(name, str):
                raise ArgumentError(f"fetches and feeds are named by strings such as 'scores:0', not {name!r:.60}")
        if twice := [name for name in feeds if f"{name}:0" in feeds]:
            raise ArgumentError(f"{twice[0]!r} is fed twice")
        tensors = [self._feed(name, value) for name, value in feeds.items()]
        key = (*names, *zip(feeds, [tensor.dtype for tensor in tensors]))
        if (entry := self._functions.pop(key, None)) is None:
            inputs = [(name, tensor.dtype) for name, tensor in zip(feeds, tensors)]
            entry = self._translate(names, inputs), [*map(self.has_output, names)]
            for oldest in list(self._functions)[: 1 - _KEPT_FUNCTIONS]:
                self._functions.pop(oldest, None)
        self._functions[key] = entry  # The most recently used is last.
        results = iter(self._translator.access.run(entry[0], tensors))
        return treedef.unflatten([next(results) if is_tensor else None for is_tensor in entry[1]])

    def spec(self, name: str) -> TensorSpec | None:
        """Return what the graph says of a tensor, or None if not even its type is known without running it."""
        if name not in self._specs:
            with self._translator.working():
                port = self._body.port(name)
                node = self._body[port.node]
                dtype, shape = _declared_dtype(node, port.position), None
                if node.op in PLACEHOLDERS:
                    shape = node.attr("shape", None)
                    if node.op == "Placeholder" and self._translator.producer < _SCALAR_PLACEHOLDERS:
                        shape = shape or None
                self._specs[name] = TensorSpec(shape, dtype, name) if dtype else None
        return self._specs[name]

    def has_output(self, name: str) -> bool:
        """Say whether a fetch names a tensor, rather than a node to run."""
        if ":" in name or name.startswith("^"):
            return not name.startswith("^")
        with self._translator.working():
            op = self._body[name].op
        signature = _signature_of(op)
        return (
            bool(signature.outputs)
            if signature
            else op not in ("NoOp", "InitializeTable", "InitializeTableFromTextFile")
        )

    def _feed(self, name: str, value: Any) -> Any:
        spec = self.spec(name)
        tensor = as_input(value, spec.dtype if spec else None, name)
        if spec and not spec.shape.is_compatible_with(tensor.shape):
            raise ArgumentError(f"the input {name!r} must have shape {spec.shape}, not {tensor.shape}")
        return tensor

    def _select(self, fetches: Sequence[str], feeds: Sequence[str]) -> Selection:
        """Return the nodes that a run would need."""
        with self._translator.working():
            ports = [self._body.port(name) for name in fetches if self.has_output(name)]
            targets = [name.removeprefix("^") for name in fetches if not self.has_output(name)]
            fed = {*map(self._body.port, feeds), *self._fixed}
            return self._translator.library.select(self._body, fed, ports, targets)

    def _translate(
        self, fetches: Sequence[str], inputs: Sequence[tuple[str, DType]], given: Mapping[str, Any] | None = None
    ) -> GraphFunction:
        """Return the function from `inputs` to the fetches that are tensors. `given` feeds constants."""
        given = given or {}
        with self._translator.working(), unobserved():
            selection = self._select(fetches, [*given, *[name for name, _ in inputs]])
            self._translator.admit([selection])
            graph = Graph(self._translator.path)
            fed = {self._body.port(name): graph.input(dtype, None, name) for name, dtype in inputs}
            constants = self._fixed | {self._body.port(name): value for name, value in given.items()}
            fed = {port: graph.constant(value) for port, value in constants.items()} | fed
            return self._translator.build(selection, graph, fed)

    def __repr__(self) -> str:
        return f"<graph {self._translator.path!r} with {len(self._body.messages)} nodes>"


def _signature_of(op: str) -> Any:
    try:
        return find_op(op).signature
    except errors.OpError:
        return None


def _declared_dtype(node: FileNode, position: int) -> DType | None:
    """Work out the type of a node's output from its attrs alone, since what a feed replaces need not be installed."""
    signature = None if node.op in PLACEHOLDERS else _signature_of(node.op)
    if signature is None:
        types = node.attr("output_types", None) or [node.attr("dtype", None)] * (position + 1)
    else:
        types, defaults = [], {attr.name: attr.default for attr in signature.attrs}
        for output in signature.outputs:
            kind = output.type if isinstance(output.type, DType) else node.attr(output.type, defaults.get(output.type))
            count = node.attr(output.count_attr, 1) if output.count_attr else 1
            types += kind if isinstance(kind, list) else [kind] * min(count, position + 1)
    if position >= len(types) or (node.op in PLACEHOLDERS and position):
        raise errors.InvalidArgumentError(f"there is no tensor {node.name}:{position}")
    return oprack.as_dtype(types[position]) if isinstance(types[position], DType | str) else None
