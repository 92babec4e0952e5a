"""`TensorSpec`, which is the core's."""

from oprack.pack.structure import TensorSpec

__all__ = ["TensorSpec"]
