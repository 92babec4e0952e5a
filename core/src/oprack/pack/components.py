"""For devices that run each op on several threads, and for collectives. docs/runtime.md is the guide."""

from oprack._contracts.components import Component, running

__all__ = ["Component", "running"]
