"""All that other first-party packs may import of this plugin, beside `oprack_graph.ir`."""

from typing import TYPE_CHECKING, Any

from oprack_graph.backends.replay import replay
from oprack_graph.custom_gradients import GradientMarker
from oprack_graph.failures import blame
from oprack_graph.ir import constant
from oprack_graph.traits import DEFERRED, is_control
from oprack_graph.watching import FunctionWatcher

if TYPE_CHECKING:
    from oprack_graph.frontend.concrete import ConcreteFunction
    from oprack_graph.frontend.function import Function

__all__ = [
    "DEFERRED",
    "ConcreteFunction",
    "Function",
    "FunctionWatcher",
    "GradientMarker",
    "blame",
    "constant",
    "is_control",
    "replay",
]


def __getattr__(name: str) -> Any:
    if name not in ("ConcreteFunction", "Function"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from oprack_graph.frontend import function  # Running a loaded model does without the tracer.

    return getattr(function, name)
