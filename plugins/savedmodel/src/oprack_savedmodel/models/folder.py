"""A SavedModel's folder: the graph that some tags choose, its checkpoint and its assets."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any

import oprack
from oprack import errors
from oprack.pack import provided
from oprack_savedmodel.formats.files import as_path, locate_saved_model, parse, read_saved_model, refuse_lfs_pointer
from oprack_savedmodel.formats.schema import Message
from oprack_savedmodel.translation.access import FileAccess

INIT_SIGNATURE = "__saved_model_init_op"
_MAX_POINTER_BYTES = 1024


class TagsError(errors.NotFoundError, ValueError, RuntimeError):
    """TensorFlow raises either of the last two."""


class Folder:
    def __init__(self, path: Any, memory_map: bool = False) -> None:
        folder, self._file = locate_saved_model(as_path(path))
        self._memory_map = memory_map
        self._version = oprack.io.gfile.stat(self._file)
        self.message = read_saved_model(self._file)
        self.path = folder if "://" in folder else os.path.abspath(folder)

    def meta_graph(self, tags: str | Iterable[str] | None) -> Message:
        """Return the graph with exactly these tags. With none, that is the only one, or the one that has no tags."""
        graphs = self.message.meta_graphs
        if tags is None and len(graphs) == 1:
            return graphs[0]
        wanted = {tags} if isinstance(tags, str) else set(tags or ())
        for graph in graphs:
            if set(graph.meta_info_def.tags) == wanted:
                return graph
        choices = " or ".join(str(sorted(graph.meta_info_def.tags)) for graph in graphs)
        fault = "several graphs" if tags is None else f"no graph with the tags {sorted(wanted)}"
        raise TagsError(f"{self.path} has {fault}: choose the tags {choices}")

    def default_tags(self) -> list[str]:
        """Return the tags of the graph for serving, which in a TensorFlow Hub module has none, or else of the first."""
        choices = [list(graph.meta_info_def.tags) for graph in self.message.meta_graphs]
        return next((tags for tags in (["serve"], []) if tags in choices), choices[0])

    def checkpoint(self) -> Any:
        """Return the reader of the variables, or None if there are none."""
        prefix = self._join("variables", "variables")
        exists = oprack.io.gfile.exists(f"{prefix}.index")
        return provided("format", "checkpoint")(prefix, mapped=self._memory_map) if exists else None

    def require_unchanged(self) -> None:
        """A save that came between reading the graph and reading the weights would have mixed two models."""
        if oprack.io.gfile.stat(self._file) != self._version:
            raise errors.AbortedError(f"{self.path} was replaced while it was being loaded; load it again")

    def lost_checkpoint(self) -> errors.OpError:
        index = self._join("variables", "variables.index")
        return errors.NotFoundError(f"{index} is missing, and the model has variables: copy its whole folder")

    def assets(self, meta_graph: Message) -> list[tuple[str, str]]:
        """Return the tensor that stands for each asset, and the asset's path."""
        assets = list(meta_graph.asset_file_def)
        if not assets and "saved_model_assets" in meta_graph.collection_def:
            packed = meta_graph.collection_def["saved_model_assets"].any_list.value
            assets = [parse("AssetFileDef", item.value, self.path) if item.value else item.asset for item in packed]
        return [(asset.tensor_info.name, self._join("assets", asset.filename)) for asset in assets]

    def require_real_assets(self, meta_graph: Message, access: FileAccess) -> None:
        """A Git LFS pointer would pass for a vocabulary of three words."""
        gfile = oprack.io.gfile
        for _, path in self.assets(meta_graph):
            is_file = access.allows(path, write=False) and gfile.exists(path) and not gfile.isdir(path)
            if is_file and 0 < gfile.stat(path).length < _MAX_POINTER_BYTES:
                refuse_lfs_pointer(path)

    def _join(self, *parts: str) -> str:
        return str(oprack.io.gfile.join(self.path, *parts))


def signature_defs(meta_graph: Message) -> dict[str, Message]:
    """Return the signatures that are for callers."""
    defs = meta_graph.signature_def
    return {name: defs[name] for name in sorted(defs) if not name.startswith("__saved_model_")}
