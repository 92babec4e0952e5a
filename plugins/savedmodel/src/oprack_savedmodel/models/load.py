"""`saved_model.load`."""

from collections.abc import Iterable
from typing import Any

from oprack.pack import export
from oprack.pack.runtime import unobserved
from oprack_savedmodel.models.folder import Folder
from oprack_savedmodel.models.objects import ObjectLoader
from oprack_savedmodel.models.session import SessionModel
from oprack_savedmodel.names import LoadOptions
from oprack_savedmodel.translation.access import FileAccess, Paths


@export("saved_model.load")
def load(
    export_dir: Any,
    tags: str | Iterable[str] | None = None,
    options: LoadOptions | None = None,
    *,
    allow_read: Paths = (),
    allow_write: Paths = (),
    memory_map: bool = False,
) -> Any:
    """Load a SavedModel of TensorFlow 1 or 2, with its `signatures`, `variables` and saved methods.

    Its ops may read the files in its folder and those under `allow_read`, and write only under `allow_write`.
    The model has its own copy of the weights. With `memory_map` it uses the file's pages instead, which takes less
    memory, but writing into that file, as `cp` does, then changes the model's answers or kills the process.
    """
    folder = Folder(export_dir, memory_map)
    meta_graph, access = folder.meta_graph(tags), FileAccess(allow_read, allow_write, folder.path)
    folder.require_real_assets(meta_graph, access)
    if meta_graph.object_graph_def.nodes:
        model = ObjectLoader(folder, meta_graph, access).load(options or LoadOptions())
    else:
        with unobserved():
            model = SessionModel(folder, meta_graph, access)
            model._initialize()
    folder.require_unchanged()
    return model
