"""The chain of active interceptors. It is here because new constants and variables take their device from it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from oprack._process.scope_var import ScopeVar

if TYPE_CHECKING:
    from oprack._dispatch.interceptors import Interceptor

innermost: ScopeVar[Interceptor | None] = ScopeVar("oprack_interceptor", None)


def interceptors() -> Iterator[Interceptor]:
    """Yield the active interceptors, innermost first."""
    interceptor = innermost.get()
    while interceptor is not None:
        yield interceptor
        interceptor = interceptor.outer


def scoped_device() -> str | None:
    """Return the device of the innermost scope that names one."""
    return next((interceptor.device for interceptor in interceptors() if interceptor.device), None)
