"""What other first-party packs may import of the tracer. It is apart from `api`, since a loaded model needs none."""

from oprack_graph.frontend.concrete import ConcreteFunction
from oprack_graph.frontend.function import Function

__all__ = ["ConcreteFunction", "Function"]
