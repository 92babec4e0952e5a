"""What a model's file says of it. Nothing is run, so this works when ops or weights are missing."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from oprack import TensorSpec, errors
from oprack.pack.structure import leaves
from oprack_savedmodel.formats.files import is_saved_model, read_graph
from oprack_savedmodel.formats.schema import Message
from oprack_savedmodel.models.folder import Folder, signature_defs
from oprack_savedmodel.models.graph import LoadedGraph
from oprack_savedmodel.models.objects import ObjectLoader
from oprack_savedmodel.models.session import Effect, SessionModel, tensor_specs
from oprack_savedmodel.translation.access import FileAccess
from oprack_savedmodel.translation.selection import Selection

LIKELY = "likely"  # The name of a frozen graph's only entry.


class Entry(NamedTuple):
    """A way to call a model. Its own graph is the first selection, and the others prepare for it."""

    inputs: Mapping[str, TensorSpec | None]
    outputs: Mapping[str, TensorSpec | None]
    selections: Sequence[Selection]


class Overview(NamedTuple):
    facts: dict[str, Any]
    entries: dict[str, Entry]


def overview(path: str, tags: Sequence[str] | None, fetches: Sequence[str] = ()) -> Overview:
    """`fetches` replace the likely outputs of a frozen graph."""
    if not is_saved_model(path):
        return Overview({"kind": "frozen graph"}, {LIKELY: _graph_entry(LoadedGraph(read_graph(path), path), fetches)})
    folder = Folder(path)
    meta_graph = folder.meta_graph(tags or folder.default_tags())
    has_objects = bool(meta_graph.object_graph_def.nodes)
    loader = (ObjectLoader if has_objects else SessionModel)(folder, meta_graph, FileAccess())
    defs = signature_defs(meta_graph)
    entries = {
        name: Entry(_flat(defs[name].inputs), _flat(defs[name].outputs), found)
        if name in defs
        else Entry({}, {}, found)
        for name, found in loader._selections().items()
    }
    facts = {
        "kind": f"TensorFlow {2 if has_objects else 1} SavedModel",
        "tensorflow_version": meta_graph.meta_info_def.tensorflow_version,
        "tags": sorted(meta_graph.meta_info_def.tags),
        "tag_sets": [sorted(graph.meta_info_def.tags) for graph in folder.message.meta_graphs],
    }
    return Overview(facts, dict(sorted(entries.items())))


def choose(names: Sequence[str], name: str | None) -> str:
    """Return the signature that was asked for, or else the default one."""
    name = name or (names[0] if len(names) == 1 else "serving_default")
    if name not in names:
        raise errors.NotFoundError(f"the model has no signature {name!r}; choose with --signature from {list(names)}")
    return name


def likely_outputs(graph: LoadedGraph) -> list[str]:
    """Name the tensors that are computed from a placeholder, and that nothing uses."""
    users: dict[str, list[str]] = {}
    for node in graph.graph_def.node:
        for text in node.input:
            users.setdefault(text.removeprefix("^").partition(":")[0], []).append(node.name)
    reached = [node.name for node in graph.graph_def.node if node.op.startswith("Placeholder")]
    fed = set(reached)
    for name in reached:
        following = {*users.get(name, ())} - fed
        fed |= following
        reached += following
    ends = [node for node in graph.graph_def.node if node.name not in users and not _is_leftover(graph, node)]
    return [f"{node.name}:0" for node in [node for node in ends if node.name in fed] or ends]


def _is_leftover(graph: LoadedGraph, node: Message) -> bool:
    """Loops, conditions, savers and training leave loose ends that nobody fetches."""
    is_plumbing = node.op.startswith(("Placeholder", "Assign", "Apply")) or node.op.endswith(("Exit", "Switch"))
    is_pivot = node.name.endswith(("/switch_t", "/switch_f", "/pivot_t", "/pivot_f"))
    is_inner = re.search(r"^save(_\d+)?/|(^|/)while(_\d+)?/", node.name)
    return bool(is_plumbing or is_pivot or is_inner) or not graph.has_output(node.name)


def _graph_entry(graph: LoadedGraph, fetches: Sequence[str]) -> Entry:
    fetches = fetches or likely_outputs(graph)
    selection = graph._select(fetches, [])
    inputs = [f"{node.name}:0" for node in selection.nodes if node.op.startswith("Placeholder")]
    return Entry({name: graph.spec(name) for name in inputs}, {name: graph.spec(name) for name in fetches}, [selection])


def _flat(infos: Mapping[str, Message]) -> dict[str, TensorSpec]:
    parts = {key: leaves(spec) for key, spec in tensor_specs(infos).items() if not isinstance(spec, Effect)}
    return {key if len(specs) == 1 else f"{key}[{at}]": s for key, specs in parts.items() for at, s in enumerate(specs)}
