"""The one place where calls are observed or redirected: by tapes, tracers, profilers and device scopes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Self

from oprack._process.signals import always_exits
from oprack._values.active import innermost, interceptors

if TYPE_CHECKING:
    from oprack._dispatch.call import Call
    from oprack._values.tensor import BaseVariable, Tensor

__all__ = [
    "Interceptor",
    "innermost",
    "interceptors",
    "invoke",
    "private_call_listeners",
    "unobserved",
    "variable_accessed",
]

# No interceptor sees inside a NumPy kernel. These are told of each call of a private op's C kernel, on any thread: its
# start and end, its input and output specs, the kernel and the op.
private_call_listeners: list[Callable[..., None]] = []


@always_exits
class Interceptor:
    """Sees each op that its thread calls inside `with interceptor:`. The innermost one sees it first."""

    outer: Interceptor | None = None
    device: str | None = None  # Where it puts new constants and variables.
    only_observes = False  # If so, a graph shows it the calls that remain after folding and fusion.
    on_timings: Callable[..., None] | None = None  # If it has this, a graph times its own calls, and reports here.

    def intercept(self, call: Call, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        """Return the call's outputs. Inputs and outputs are flat, with lists spliced in."""
        return self.proceed(call, inputs)

    def proceed(self, call: Call, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        """Pass a call outwards, and in the end run it. For other inputs than it came with, use `call.general()`."""
        return call.execute(inputs) if self.outer is None else self.outer.intercept(call, inputs)

    def on_variable(self, variable: BaseVariable) -> None:
        """Learn that a variable is about to be read."""

    def __enter__(self) -> Self:
        if any(active is self for active in interceptors()):
            raise ValueError(f"this {type(self).__name__} is active already")
        self.outer = innermost.get()
        innermost.set(self)
        return self

    def __exit__(self, *exception: object) -> None:
        if innermost.get() is self:
            innermost.set(self.outer)
        for inner in interceptors():  # Scopes that were entered by hand may end in any order.
            if inner.outer is self:
                inner.outer = self.outer


def unobserved() -> AbstractContextManager[None]:
    """Hide the calls inside a `with` block from the interceptors that are active outside."""
    return innermost.scoped(None)  # type: ignore[return-value]


def invoke(call: Call, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
    """Make a call, as a `raw_ops` function would."""
    interceptor = innermost.get()
    return call.execute(inputs) if interceptor is None else interceptor.intercept(call, inputs)


def variable_accessed(variable: BaseVariable) -> None:
    """Tell the active tapes and tracers that a variable is about to be read."""
    for interceptor in interceptors():
        interceptor.on_variable(variable)
