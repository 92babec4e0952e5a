"""All that other first-party packs may import of this plugin, beside `oprack_graph.ir`."""

from typing import TYPE_CHECKING, Any

from oprack_graph.backends.replay import replay
from oprack_graph.failures import blame
from oprack_graph.ir import constant
from oprack_graph.traits import DEFERRED

if TYPE_CHECKING:
    from oprack_graph.frontend.concrete import ConcreteFunction
    from oprack_graph.frontend.function import Function

__all__ = ["DEFERRED", "ConcreteFunction", "Function", "blame", "constant", "replay"]


def __getattr__(name: str) -> Any:
    if name not in ("ConcreteFunction", "Function"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from oprack_graph.frontend import function  # Running a loaded model does without the tracer.

    return getattr(function, name)
