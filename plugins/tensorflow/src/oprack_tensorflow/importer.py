"""Makes `import tensorflow`, and the imports of its submodules, give the stand-in."""

from __future__ import annotations

import os
import sys
from collections.abc import MutableMapping
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from oprack.pack import export
from oprack_tensorflow.modules import KERAS_2, StandIn

SITE = Path(__file__).with_name("_site")  # A module `tensorflow` and its metadata, for `sys.path`.


@export("stand_in")
def stand_in() -> ModuleType:
    """Make `import tensorflow` give oprack from now on, here and in child processes, and return that module.

    Call it first in a notebook. It raises `RuntimeError` if the real TensorFlow has been imported already.
    """
    if (present := sys.modules.get("tensorflow")) is not None and not isinstance(present, StandIn):
        raise RuntimeError(
            "the real TensorFlow has been imported, so oprack cannot stand in for it; "
            "restart Python, and call oprack.stand_in() before any other import"
        )
    if str(SITE) not in sys.path:
        sys.path.insert(0, str(SITE))
    pass_on(os.environ)
    install()
    return sys.modules["tensorflow"]


def pass_on(environment: MutableMapping[str, str]) -> None:
    """Make the Pythons that start in this environment find the stand-in before any installed TensorFlow."""
    others = environment["PYTHONPATH"].split(os.pathsep) if environment.get("PYTHONPATH") else []
    environment["PYTHONPATH"] = os.pathsep.join([str(SITE), *(path for path in others if path != str(SITE))])


def install() -> None:
    if not isinstance(sys.modules.get("tensorflow"), StandIn):
        sys.modules["tensorflow"] = StandIn("tensorflow", str(SITE / "tensorflow.py"))
    if _importer not in sys.meta_path:
        sys.meta_path.insert(0, _importer)
    if "keras" in sys.modules:
        _prepare_for_keras()


def _prepare_for_keras() -> None:
    """It loads several packs, so programs without Keras are spared it."""
    import_module("oprack_tensorflow.private.members").add_members()


class _Importer:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        found: ModuleType | ImportError
        if name == "keras":
            _prepare_for_keras()
            return None
        if name == "tf_keras" and PathFinder.find_spec(name):
            found = ImportError(f"tf_keras cannot run on oprack, which stands in for TensorFlow here: {KERAS_2}")
        elif name.startswith("tensorflow."):
            found = _submodule(name)
        else:
            return None
        return ModuleSpec(name, self, loader_state=found)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        if isinstance(spec.loader_state, ImportError):
            raise spec.loader_state

    def exec_module(self, module: Any) -> None:
        sys.modules[module.__name__] = module.__spec__.loader_state


def _submodule(name: str) -> ModuleType:
    above, _, child = name.rpartition(".")
    parent = sys.modules[above]
    if not isinstance(parent, StandIn) and not hasattr(parent, child):  # One of Keras's, under a second name.
        return import_module(f"{parent.__name__}.{child}")
    try:
        module = getattr(parent, child)
    except AttributeError as error:
        raise ModuleNotFoundError(str(error), name=name) from None
    if not isinstance(module, ModuleType):
        raise ModuleNotFoundError(f"{name} is not a module", name=name)
    return module


_importer = _Importer()
