"""`saved_model.save`."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import oprack
from oprack import errors, raw_ops
from oprack.pack import export, provided
from oprack.pack.runtime import unobserved
from oprack.pack.tracking import is_trackable
from oprack_savedmodel.formats.files import MAX_FILE_BYTES, MODEL_FILES, as_path
from oprack_savedmodel.formats.schema import MESSAGES
from oprack_savedmodel.names import SaveOptions
from oprack_savedmodel.saving.objects import SIGNATURES, ObjectWriter
from oprack_savedmodel.saving.serving import ServingWriter
from oprack_savedmodel.saving.traces import FUNCTIONS, as_signature, can_serve, traces_of

_DEFAULT = "serving_default"
_GRAPH_VERSIONS = {"producer": 1882, "min_consumer": 12}  # As TensorFlow 2.17 wrote them.
_OF_THE_OLD_MODEL = (r"fingerprint\.pb", r"saved_model\.pbtxt", r"variables/variables\.data-\d+-of-\d+")


@export("saved_model.save")
def save(obj: Any, export_dir: Any, signatures: Any = None, options: SaveOptions | None = None) -> None:
    """Write an object's variables, tables, assets and functions as a SavedModel, which oprack and TensorFlow load.

    `obj` is a `function`, or anything whose attributes lead to some through objects, lists, tuples and dicts. Each
    function is saved with its `input_signature`, or else with the traces that it has. `signatures` is a function or
    a dict of them; by default it is the only function of `obj`, or its `__call__`. If saving fails or is killed, the
    folder has the model that it had before, or the new one.
    """
    folder, options = as_path(export_dir), options or SaveOptions()
    root = {"__call__": obj} if isinstance(obj, FUNCTIONS) else obj
    if not (is_trackable(root) or signatures):
        raise errors.InvalidArgumentError(f"obj must be a function, or an object that holds some, not {obj!r:.80}")
    if root is not obj and not traces_of(obj):
        raise errors.InvalidArgumentError(f"{obj!r} has no trace to save: call it, or give it an input_signature")
    if options.experimental_image_format:
        raise errors.UnimplementedError("experimental_image_format is not supported; keep large tensors in variables")
    model = MESSAGES["SavedModel"](saved_model_schema_version=1)
    info = {"tags": ["serve", *(options.extra_tags or ())], "tensorflow_git_version": f"oprack {oprack.__version__}"}
    meta_graph = model.meta_graphs.add(meta_info_def=info, graph_def={"versions": _GRAPH_VERSIONS})
    with unobserved():
        # Tracing may make variables, so the signatures that were given come before the walk.
        traces = None if signatures is None else _traced(signatures)
        objects = ObjectWriter(meta_graph, root, options)
        written = objects.write(_traced(_default_signatures(objects)) if traces is None else traces)
        tensors = provided("format", "object_graph")(objects.nodes)
        ServingWriter(meta_graph, objects).write(written)
        if (size := sum(f.ByteSize() for f in meta_graph.graph_def.library.function)) >= MAX_FILE_BYTES:
            raise errors.ResourceExhaustedError(f"the graph has {size:,} bytes, and a file less than 2 GiB")
        data = model.SerializeToString(deterministic=True)

        gfile = oprack.io.gfile
        with provided("format", "folder")(folder, MODEL_FILES[0], _OF_THE_OLD_MODEL) as stage:
            for path, name in set(objects.assets.values()):
                _copy(path, gfile.join(stage, "assets", name))
            prefix, parts = os.fsencode(gfile.join(stage, "variables", "variables")), [""] * len(tensors)
            raw_ops.SaveV2(prefix=prefix, tensor_names=[*tensors], shape_and_slices=parts, tensors=[*tensors.values()])
            raw_ops.WriteFile(filename=os.fsencode(gfile.join(stage, MODEL_FILES[0])), contents=data)


def _copy(source: str, target: str) -> None:
    gfile = oprack.io.gfile
    if gfile.isdir(source):
        for name in gfile.listdir(source):
            _copy(gfile.join(source, name), gfile.join(target, name))
    else:
        gfile.makedirs(os.path.dirname(target))
        gfile.copy(source, target)


def _traced(signatures: Any) -> dict[str, Any]:
    named = signatures if isinstance(signatures, Mapping) else {_DEFAULT: signatures}
    return {key: as_signature(key, function) for key, function in named.items()}


def _default_signatures(objects: ObjectWriter) -> Any:
    root = objects.nodes[0]
    own = root.value if isinstance(root.value, Mapping) else getattr(root.value, "__dict__", {})
    if isinstance(own.get(SIGNATURES), Mapping):
        return own[SIGNATURES]
    if (declared := getattr(root.value, "_default_save_signature", None)) is not None:  # As a Keras model has.
        return declared
    members = {name: objects.nodes[at].value for name, at in root.children.items()}
    functions = {name: item for name, item in members.items() if isinstance(item, FUNCTIONS)}
    candidates = [functions["__call__"]] if "__call__" in functions else list(functions.values())
    return candidates[0] if len(candidates) == 1 and can_serve(candidates[0]) else {}
