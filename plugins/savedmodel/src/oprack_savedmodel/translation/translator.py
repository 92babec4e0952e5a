"""What all of one model's functions share: its library, constants, variables, tables and right to files."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from oprack import Tensor, errors
from oprack.pack.process import fork_safe_lock
from oprack_graph.ir import Graph, GraphFunction
from oprack_savedmodel.formats.schema import Message
from oprack_savedmodel.formats.values import decode_dtype, decode_tensor
from oprack_savedmodel.translation import limits, rules  # noqa: F401  (Importing the rules registers them.)
from oprack_savedmodel.translation.access import FileAccess
from oprack_savedmodel.translation.body import Port
from oprack_savedmodel.translation.builder import Builder
from oprack_savedmodel.translation.rules.basic import CONSTANTS
from oprack_savedmodel.translation.selection import Library, Selection
from oprack_savedmodel.translation.step import Item
from oprack_savedmodel.translation.support import require_ops


class Translator:
    def __init__(self, graph_def: Message, path: str, access: FileAccess) -> None:
        self.path = path
        self.access = access
        self.producer: int = graph_def.versions.producer
        self.checkpoint: Any = None  # The reader of the model's own variables, if it has any.
        self._lock = fork_safe_lock()
        self._kept: dict[Hashable, Any] = {}
        self._filled: dict[tuple[str, str], int] = {}  # The bytes by which constants are larger than they are stored.
        with self.working():
            self.library = Library(graph_def)

    @contextmanager
    def working(self) -> Iterator[None]:
        """Let one thread at a time translate, and name the model in its errors."""
        with self._lock:
            try:
                yield
            except errors.OpError as error:
                if self.path not in error.message:
                    error.args = (f"{self.path}: {error.message}",)
                raise
            except MemoryError:
                raise errors.ResourceExhaustedError(f"{self.path}: there is not enough memory for it") from None

    def once(self, key: Hashable, make: Callable[[], Any]) -> Any:
        """Return the model's one thing with this key. Variables and tables live here, so models never share them."""
        if key not in self._kept:
            self._kept[key] = make()
        return self._kept[key]

    def admit(self, selections: Iterable[Selection]) -> None:
        """Refuse what lacks ops or is over a limit, before anything is built and any memory is taken."""
        pending = list(selections)
        require_ops(pending)
        seen, filled = set(pending), {}
        for selection in pending:
            for node in selection.nodes:
                if node.op in CONSTANTS and "value" in node.attrs and (size := _filling(node.attrs["value"].tensor)):
                    filled[selection.body.name, node.name] = size
            inner = {each for groups in selection.inner.values() for group in groups.values() for each in group}
            pending += inner - seen
            seen |= inner
        self._reserve(filled)

    def constant(self, scope: str, name: str, tensor: Message) -> Tensor:
        """Return the value of the node of this name, in the function that `scope` names."""

        def decode() -> Tensor:
            if size := _filling(tensor):
                self._reserve({(scope, name): size})
            return decode_tensor(tensor)

        value: Tensor = self.once(("constant", scope, name), decode)
        return value

    def _reserve(self, filled: dict[tuple[str, str], int]) -> None:
        if not filled.keys() <= self._filled.keys():
            limits.require_filled(sum((self._filled | filled).values()))
            self._filled |= filled

    def function(self, selection: Selection) -> GraphFunction:
        """Translate a function of the library."""

        def translate() -> GraphFunction:
            graph = Graph(selection.body.name)
            arguments = selection.signature.input_arg
            fed = {Port(a.name): graph.input(decode_dtype(a.type), None, a.name) for a in arguments}
            return self.build(selection, graph, fed)

        return self.once(selection, translate)

    def build(self, selection: Selection, graph: Graph, fed: Mapping[Port, Item]) -> GraphFunction:
        """Translate a selection into a graph that holds its inputs already."""
        return Builder(self, selection, graph, fed).build()


def _filling(tensor: Message) -> int:
    size = math.prod([dim.size for dim in tensor.tensor_shape.dim[:65]])
    return max(size * decode_dtype(tensor.dtype).size - tensor.ByteSize(), 0) if size > 1024 else 0
