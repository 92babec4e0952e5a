"""Which replica of a strategy, or which thread of a parallel device, is calling. docs/runtime.md is the guide."""

from oprack._contracts.components import Component, this_thread
from oprack._contracts.replicas import Replica, current_replica

__all__ = ["Component", "Replica", "current_replica", "this_thread"]
