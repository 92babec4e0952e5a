"""`import_graph_def`."""

from __future__ import annotations

import itertools
from collections.abc import Container, Mapping, Sequence
from typing import Any

from oprack import convert_to_tensor
from oprack.pack.api import public
from oprack_compat.v1.graph import Graph, GraphTensor, Operation, get_default_graph, tensor_name


@public("", "graph_util")
def import_graph_def(
    graph_def: Any,
    input_map: Mapping[str, Any] | None = None,
    return_elements: Sequence[str] | None = None,
    name: str | None = None,
    op_dict: Any = None,
    producer_op_list: Any = None,
) -> list[GraphTensor | Operation] | None:
    """Add a GraphDef's nodes to the default graph, with `name`, or "import", before their own names.

    `input_map` replaces tensors of the GraphDef with the graph's own, or with constants. The last two arguments change
    nothing, since attrs that an op does not have are always ignored.
    """
    if not hasattr(graph_def, "node"):
        raise TypeError(f"import_graph_def needs a GraphDef, not {type(graph_def).__name__}")
    graph = get_default_graph()
    if graph.finalized:
        raise RuntimeError("the graph is finalized, so nothing can be imported into it")
    names = _new_names(graph, [node.name for node in graph_def.node], "import" if name is None else name.rstrip("/"))

    def renamed(text: str) -> str:
        node = text.removeprefix("^").partition(":")[0]
        if node not in names:
            raise ValueError(f"import_graph_def: the GraphDef has no node named {node!r}")
        return text.replace(node, names[node], 1)

    wanted = None if return_elements is None else [*map(renamed, return_elements)]
    mapped = {tensor_name(renamed(key)): value for key, value in (input_map or {}).items()}
    links = {key: graph.as_graph_element(x).name for key, x in mapped.items() if isinstance(x, GraphTensor)}
    constants = {key: convert_to_tensor(x) for key, x in mapped.items() if key not in links}

    merged = graph.as_graph_def()
    merged.MergeFromString(graph_def.SerializeToString())  # So TensorFlow's own message class will do too.
    added = merged.node[len(graph._operations) :]
    for node in added:
        node.name = names[node.name]
        node.input[:] = [links.get(tensor_name(input), input) for input in map(renamed, node.input)]
        if "frame_name" in node.attr and graph._operations:  # Loops of different imports must stay apart.
            node.attr["frame_name"].s += b"_%d" % len(graph._operations)
    _drop_repeated_functions(merged.library.function)

    graph._reader = type(graph._reader)(merged)
    graph._operations |= {node.name: Operation(graph, node) for node in added}
    graph._mapped |= constants
    return None if wanted is None else [*map(graph.as_graph_element, wanted)]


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
