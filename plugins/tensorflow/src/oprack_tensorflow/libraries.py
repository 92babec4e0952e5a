"""`keras` and `lite`: the parts of TensorFlow's API that are other libraries' own."""

import os
import sys
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from oprack.pack import provide
from oprack_tensorflow.importer import stand_in
from oprack_tensorflow.modules import KERAS_2, StandIn

_OF_LITERT = {
    "lite.Interpreter": "Interpreter",
    "lite.experimental.OpResolverType": "OpResolverType",
    "lite.experimental.load_delegate": "load_delegate",
}


@provide("fallback", "keras")
def keras(name: str = "keras") -> ModuleType:
    """Return Keras with its older names too, running on oprack."""
    if find_spec("keras") is None:
        raise AttributeError("Keras is not installed: pip install 'oprack[keras]'")
    if os.environ.get("TF_USE_LEGACY_KERAS") in ("1", "true", "True"):
        raise AttributeError(f"TF_USE_LEGACY_KERAS asks for Keras 2, but {KERAS_2}")
    if not isinstance(sys.modules.get("tensorflow"), StandIn):
        stand_in()
    if not (version := import_module("keras").__version__).startswith("3."):
        raise AttributeError(f"Keras {version} is installed, and oprack needs Keras 3: pip install 'oprack[keras]'")
    return import_module("keras._tf_keras.keras")


def lite(name: str) -> Any:
    if name not in _OF_LITERT:
        raise AttributeError(f"there is no oprack.{name}: oprack runs .tflite files, but converting is out of scope")
    if find_spec("ai_edge_litert") is None:
        raise AttributeError(f"{name} is LiteRT's, which is not installed: pip install 'oprack[lite]'")
    return getattr(import_module("ai_edge_litert.interpreter"), _OF_LITERT[name])


for _name in ("lite", *_OF_LITERT):
    provide("fallback", _name)(lite)
