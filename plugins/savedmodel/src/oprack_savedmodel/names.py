"""The small names of `saved_model`: constants, options, and the classes that models are made of."""

from __future__ import annotations

import enum
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import oprack
from oprack.pack import export
from oprack.pack.tracking import Asset, TrackableResource

export("saved_model.Asset")(Asset)
export("saved_model.experimental.TrackableResource")(TrackableResource)

_CONSTANTS = {
    # Tags
    "SERVING": "serve",
    "TRAINING": "train",
    "GPU": "gpu",
    "TPU": "tpu",
    # Files
    "ASSETS_DIRECTORY": "assets",
    "ASSETS_KEY": "saved_model_assets",
    "DEBUG_DIRECTORY": "debug",
    "DEBUG_INFO_FILENAME_PB": "saved_model_debug_info.pb",
    "SAVED_MODEL_FILENAME_PB": "saved_model.pb",
    "SAVED_MODEL_FILENAME_PBTXT": "saved_model.pbtxt",
    "SAVED_MODEL_SCHEMA_VERSION": 1,
    "VARIABLES_DIRECTORY": "variables",
    "VARIABLES_FILENAME": "variables",
    # Signatures
    "DEFAULT_SERVING_SIGNATURE_DEF_KEY": "serving_default",
    "CLASSIFY_INPUTS": "inputs",
    "CLASSIFY_METHOD_NAME": "tensorflow/serving/classify",
    "CLASSIFY_OUTPUT_CLASSES": "classes",
    "CLASSIFY_OUTPUT_SCORES": "scores",
    "PREDICT_INPUTS": "inputs",
    "PREDICT_METHOD_NAME": "tensorflow/serving/predict",
    "PREDICT_OUTPUTS": "outputs",
    "REGRESS_INPUTS": "inputs",
    "REGRESS_METHOD_NAME": "tensorflow/serving/regress",
    "REGRESS_OUTPUTS": "outputs",
}
for _name, _value in _CONSTANTS.items():
    export(f"saved_model.{_name}")(_value)


@export("saved_model.contains_saved_model")
def contains_saved_model(export_dir: str | bytes | os.PathLike[str]) -> bool:
    """Say whether a folder has a SavedModel's graph file, without reading it."""
    gfile = oprack.io.gfile
    return any(gfile.exists(gfile.join(export_dir, f"saved_model.{end}")) for end in ("pb", "pbtxt", "cpb"))


@export("saved_model.experimental.VariablePolicy")
class VariablePolicy(enum.Enum):
    """Whether variables are saved with their devices. A model that oprack saves names no device, under any of them."""

    NONE = None
    SAVE_VARIABLE_DEVICES = "save_variable_devices"
    EXPAND_DISTRIBUTED_VARIABLES = "expand_distributed_variables"


@export("saved_model.SaveOptions")
@dataclass
class SaveOptions:
    """How to save. `extra_tags` follow the tag "serve", and `experimental_custom_gradients=False` leaves those out.

    `namespace_whitelist`, unless it is None, lists the namespaces, such as "Addons", that the model's ops may have.
    `experimental_image_format` is refused. The others concern devices, shards and debugging, and change nothing.
    """

    namespace_whitelist: Sequence[str] | None = None
    save_debug_info: bool = False
    function_aliases: Mapping[str, Any] | None = None
    experimental_debug_stripper: bool = False
    experimental_io_device: str | None = None
    experimental_variable_policy: VariablePolicy | str | None = None
    experimental_custom_gradients: bool = True
    experimental_image_format: bool = False
    experimental_skip_saver: bool = False
    experimental_sharding_callback: Any = None
    extra_tags: Sequence[str] | None = None


@export("saved_model.LoadOptions")
@dataclass
class LoadOptions:
    """How to load. The first two of these leave variables without a value, for a checkpoint to give them one.

    With `allow_partial_checkpoint`, the model's own checkpoint may lack some variables, and with
    `experimental_skip_checkpoint` it is not read. The others concern devices and aliases, and change nothing.
    """

    allow_partial_checkpoint: bool = False
    experimental_io_device: str | None = None
    experimental_skip_checkpoint: bool = False
    experimental_variable_policy: VariablePolicy | str | None = None
    experimental_load_function_aliases: bool = False
