"""What a rewrite rule is, and what it sees of a graph. docs/graphs.md is the guide."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from oprack._dispatch.call import Call
from oprack._values.dtypes import DType
from oprack._values.tensor import Tensor


class RuleValue(Protocol):
    """An edge of the graph."""

    dtype: DType
    shape: tuple[int, ...]  # A size may be symbolic. For a node that is not planned, the shape may be None.
    constant: Tensor | None
    node: RuleNode | None
    index: int


class RuleNode(Protocol):
    """A call. If it `is_planned`, its inputs' shapes are whole, and `attrs` has what its check derived."""

    op: str
    call: Call
    attrs: Mapping[str, Any]
    inputs: Sequence[RuleValue]
    outputs: Sequence[RuleValue]
    is_planned: bool


class RuleGraph(Protocol):
    """The graph around a node, to which a rule adds the replacement."""

    def uses(self, value: RuleValue) -> int: ...
    def users(self, value: RuleValue) -> list[RuleNode]: ...
    def constant(self, value: Any) -> RuleValue: ...
    def add(self, op: str, *inputs: RuleValue | Sequence[RuleValue], **attrs: Any) -> Any: ...


@dataclass(frozen=True)
class RewriteRule:
    """A function that is offered the nodes of some ops, or if there are none, of all."""

    function: Callable[[RuleNode, RuleGraph], RuleValue | Sequence[RuleValue] | None]
    ops: tuple[str, ...] = ()
    stage: int = 0

    def __call__(self, node: RuleNode, graph: RuleGraph) -> RuleValue | Sequence[RuleValue] | None:
        return self.function(node, graph)
