"""For packs that trace functions, and those that act differently while one is traced. docs/runtime.md is the guide."""

from oprack._contracts.callables import signature_of
from oprack._contracts.staging import (
    UNUSED,
    Conflict,
    NamedNests,
    Stager,
    Tracing,
    converted,
    initializing,
    inlining,
    is_tracing,
    stager,
)
from oprack._contracts.stand_ins import is_variable

__all__ = [
    "UNUSED", "Conflict", "NamedNests", "Stager", "Tracing", "converted", "initializing", "inlining", "is_tracing",
    "is_variable", "signature_of", "stager",
]  # fmt: skip
