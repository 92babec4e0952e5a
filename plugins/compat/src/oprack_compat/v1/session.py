"""Runs an imported graph."""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any, Self

import numpy as np

from oprack import Tensor, string
from oprack.pack import export
from oprack.pack.runtime import BaseVariable
from oprack.pack.structure import flatten
from oprack_compat.v1.graph import Graph, GraphTensor, default_session, get_default_graph


@export("compat.v1.Session")
class Session:
    """Keeps the state of a graph's variables and tables from one run to the next."""

    def __init__(self, target: str = "", graph: Graph | None = None, config: Any = None) -> None:
        if target:
            raise ValueError(f"a Session runs in this process, so it cannot have the target {target!r}")
        self.graph = get_default_graph() if graph is None else graph
        self._runner: Any = None
        self._closed = False
        self._scopes = ExitStack()

    @property
    def graph_def(self) -> Any:
        return self.graph.as_graph_def()

    def run(
        self, fetches: Any, feed_dict: Mapping[Any, Any] | None = None, options: Any = None, run_metadata: Any = None
    ) -> Any:
        """Return arrays in the structure of `fetches`, which may hold eager tensors too. An operation gives None."""
        if self._closed:
            raise RuntimeError("the Session has been closed")
        leaves, treedef = flatten(fetches)
        wanted = [x if _is_eager(x) else self.graph.as_graph_element(x) for x in leaves]
        names = [x.name if isinstance(x, GraphTensor) else f"^{x.name}" for x in wanted if not _is_eager(x)]
        feeds = self.graph._mapped | dict(self._feed(key, value) for key, value in (feed_dict or {}).items())
        reader, runner = self.graph._reader, self._runner
        if runner is None or runner.graph_def is not reader.graph_def:
            runner = self._runner = type(reader)(reader.graph_def)
        fetched = iter(runner.run(names, feeds) if names else ())
        results: list[Any] = [x if _is_eager(x) else next(fetched) for x in wanted]
        return treedef.unflatten([None if result is None else result.numpy() for result in results])

    def _feed(self, key: Any, value: Any) -> tuple[str, Any]:
        tensor = self.graph.as_graph_element(key)
        if not isinstance(tensor, GraphTensor):
            raise TypeError(f"only tensors can be fed, and {key!r} is an operation; try '{tensor.name}:0'")
        dtype = tensor.dtype
        return tensor.name, value if dtype is None or dtype is string else np.asarray(value, dtype.numpy)

    def close(self) -> None:
        self._closed, self._runner = True, None

    def __enter__(self) -> Self:
        self._scopes.enter_context(self.graph.as_default())
        self._scopes.enter_context(default_session.scoped(self))
        return self

    def __exit__(self, *error: object) -> None:
        self._scopes.close()
        self.close()


def _is_eager(fetch: Any) -> bool:
    return isinstance(fetch, Tensor | BaseVariable)
