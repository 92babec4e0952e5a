"""What a tracer offers to control flow and variables. To stage a branch or a loop is to make it a node of a graph."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Final, Protocol, TypeAlias, TypeVar

from oprack._dispatch.interceptors import Interceptor, interceptors, unobserved
from oprack._process.scope_var import ScopeVar
from oprack._registry.exports import provided, provided_names
from oprack._values.tensor import Tensor

_Callable = TypeVar("_Callable", bound=Callable[..., Any])

# What a branch or an iteration hands on: nests of tensors, composite tensors and Python values, each under the name
# that messages give it. A leaf that is the same on every path stays as it is, and the others become tensors.
NamedNests: TypeAlias = Mapping[str, Any]

UNUSED: Final = object()  # Stands for a whole nest that nothing reads on this path. It takes the form of the others.

# While it is true, a `function` calls its Python code, since no trace that it has or makes would hold elsewhere.
inlining: Final = ScopeVar("oprack_inlining", False)


class Conflict:
    """Stands for a nest on which branches disagree. Whoever needs that nest raises `error`."""

    def __init__(self, error: Exception) -> None:
        self.error = error


class Tracing(Interceptor):
    """The base of the interceptors that record calls in a graph, rather than run them."""


class Stager(Protocol):
    """Works on the innermost trace. The pack that traces provides it as `provide("staging", "graph")`."""

    def branch(self, selector: Tensor, branches: Sequence[Callable[[], NamedNests]]) -> NamedNests:
        """Stage a choice: by a bool, of the first of two if it is true; by an int32, of that index or else the last."""

    def loop(
        self,
        test: Callable[[NamedNests], Tensor],
        step: Callable[[NamedNests], NamedNests],
        initial: NamedNests,
        loosest: NamedNests,
    ) -> NamedNests:
        """Stage a loop. `loosest` has, for some names, a nest of shapes or specs that tracing starts from.

        `step` is traced again, with fewer sizes known, for as long as it returns shapes other than those it took.
        """

    def repetition(self, number: int) -> AbstractContextManager[object]:
        """Trace a further copy of one loop's body. Its seeded random ops must not repeat the other copies' numbers."""

    def initializing(self) -> AbstractContextManager[None]:
        """Run the ops inside a `with` block now, computing the traced tensors that they take."""

    def scratch(self, name: str) -> AbstractContextManager[Callable[..., Tensor]]:
        """Trace a `with` block into a graph that never runs. It gets `placeholder(dtype, shape, name)` for inputs."""


def is_tracing() -> bool:
    """Say whether this thread's ops are being recorded in a graph."""
    return any(isinstance(interceptor, Tracing) for interceptor in interceptors())


def stager() -> Stager:
    """Return the stager, which is of use only while `is_tracing()`."""
    return provided("staging", "graph")


def initializing() -> AbstractContextManager[None]:
    """Return the context in which a new variable gets its value: at once, unseen by tapes and tracers."""
    return stager().initializing() if is_tracing() else unobserved()


def converted(function: _Callable) -> _Callable:
    """Return a function whose Python control flow is staged, if the pack that does so is installed."""
    return provided("staging", "autograph")(function) if "autograph" in provided_names("staging") else function
