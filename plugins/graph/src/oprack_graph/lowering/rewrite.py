"""Applies the rewrite rules that packs provide to a specialised graph."""

from __future__ import annotations

import operator
import warnings
from collections import Counter, deque
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from oprack import errors, int64
from oprack.pack.process import raise_if_signal
from oprack.pack.runtime import Call, Placement, Plan, Undecided, find_op, kernels_of, objection
from oprack_graph.ir import Graph, Node, Value, needed_nodes
from oprack_graph.lowering import settings
from oprack_graph.lowering.plans import Planned
from oprack_graph.lowering.specialise import Specialiser
from oprack_graph.lowering.values import of_content
from oprack_graph.passes.cse import call_key
from oprack_graph.symbolic.sizes import Size, hint, spells_sizes
from oprack_graph.symbolic.structures import sizes_in, substituted

_MAX_ROUNDS = 64  # At one node, in case rules undo each other.


class Draft:
    """What a rule gets as `graph`. Nothing that it adds counts unless it returns a replacement."""

    def __init__(
        self, specialiser: Specialiser, uses: Mapping[Value, int], users: Callable[[Value], list[Node]], name: str
    ) -> None:
        self.users = users
        self._specialiser = specialiser
        self._uses = uses
        self._name = name

    def uses(self, value: Value) -> int:
        """Count the inputs that a value feeds. One that leaves the graph has a use more."""
        return self._uses[value]

    def constant(self, value: Any) -> Value:
        """Return the value of an array or a tensor. An object array of integers and sizes gives int64."""
        if (
            isinstance(value, np.ndarray)
            and value.dtype.hasobject
            and all(isinstance(n, int | Size) for n in value.flat)
        ):
            return of_content(value, int64)
        return Graph().constant(value)

    def add(self, op: str, *inputs: Value | Sequence[Value], **attrs: Any) -> Any:
        """Call an op, and return its output, or a list if it has not just one. Constants are folded at once."""
        sized = {name: value for name, value in attrs.items() if sizes_in(value)}
        kinds = {attr.name: attr.kind for attr in find_op(op).signature.attrs}
        for name in [name for name in sized if kinds.get(name) != "int"]:
            attrs[name] = substituted(sized.pop(name), operator.index)
        node = Graph().add(op, inputs, attrs | substituted(sized, hint), self._name)
        if sized:
            sized = {name: value if isinstance(value, Size) else tuple(value) for name, value in sized.items()}
            node.call = Call(node.call.op, node.call.attrs | sized)
        with spells_sizes.scoped(False):
            outputs = self._specialiser.add(node, node.inputs, sized=bool(sized))
        return outputs[0] if node.call.op.signature.has_one_output else list(outputs)


class Rewriter:
    def __init__(self, specialiser: Specialiser, results: Sequence[Value], is_symbolic: bool) -> None:
        self._is_symbolic = is_symbolic
        self._specialiser = specialiser
        self._results = results
        self._uses: Counter[Value] = Counter()
        self._done: list[Node] = []  # The nodes of this stage so far, with those that rules added.
        self._waiting: deque[Node] = deque()
        self._replaced: dict[Value, Value] = {}
        self._priorities: dict[Hashable, float] = {}

    def run(self) -> tuple[list[Node], Sequence[Value]]:
        """Return the nodes that remain, and the results among their values."""
        nodes = needed_nodes(self._specialiser.nodes, self._results)
        for stage in settings.stages():
            self._uses = Counter([*self._results, *(value for node in nodes for value in node.inputs)])
            rewritten = self._done = []
            self._waiting = deque(nodes)
            while self._waiting:
                node = self._waiting.popleft()
                node.inputs = [self._current(value) for value in node.inputs]
                rewritten.append(node)
                for _ in range(_MAX_ROUNDS):
                    if not (added := self._rewrite(rewritten[-1], stage)):
                        break
                    rewritten += added
            self._results = [self._current(value) for value in self._results]
            nodes = needed_nodes(rewritten, self._results)
        return nodes, self._results

    def _current(self, value: Value) -> Value:
        while value in self._replaced:
            value = self._replaced[value]
        return value

    def _users(self, value: Value) -> list[Node]:
        """Return the nodes that read a value and are still needed, in order. It searches the whole graph."""
        readers = [node for node in (*self._done, *self._waiting) if value in map(self._current, node.inputs)]
        return [node for node in readers if node.is_stateful or any(self._uses[output] for output in node.outputs)]

    def _rewrite(self, node: Node, stage: settings.Stage) -> list[Node]:
        """Apply the first rule that takes a node, and return the nodes that it added."""
        if not node.is_planned or node.is_stateful:
            return []
        for name, rule in (*stage.get(node.op, ()), *stage.get(None, ())):
            self._specialiser.nodes = []
            try:
                with spells_sizes.scoped(True):
                    found = rule(node, Draft(self._specialiser, self._uses, self._users, node.name))
                if found is None:
                    continue
                outputs = [found] if isinstance(found, Value) else list(found)
                if [(v.dtype, v.shape) for v in outputs] != [(v.dtype, v.shape) for v in node.outputs]:
                    raise errors.InternalError(f"it replaces {node.outputs} with {outputs}")
            except Exception as error:  # The graph is right without the rule.
                raise_if_signal(error)
                if self._is_symbolic:
                    raise Undecided from None  # It may work on plain integers.
                warnings.warn(f"oprack: the rewrite rule {name!r} failed at {node.name!r}: {error}", stacklevel=1)
                continue
            added = needed_nodes(self._specialiser.nodes, outputs)
            if self._commit(node, outputs, added):
                return added
        return []

    def _commit(self, root: Node, outputs: Sequence[Value], added: Sequence[Node]) -> bool:
        """Make a replacement, unless it would displace a better kernel or one that a scope has chosen."""
        change: Counter[Value] = Counter(value for node in added for value in node.inputs)
        for old, new in zip(root.outputs, outputs):
            change[new] += self._uses[old]
            change[old] -= self._uses[old]
        displaced, pending = set(), [root]
        while pending:
            node = pending.pop()
            if (
                node not in displaced
                and not node.is_stateful
                and not any(self._uses[v] + change[v] for v in node.outputs)
            ):
                displaced.add(node)
                change.subtract(node.inputs)
                pending += [value.node for value in node.inputs if value.node is not None]
        if root not in displaced or any(node.call.placement != Placement() for node in displaced):
            return False
        bar = min((self._priority(node) for node in added if not node.call.op.view), default=float("inf"))
        if not all(node.is_planned for node in added) and self._is_symbolic:
            return False  # Its attrs may hold sizes, which only a plan can bind.
        if bar == -float("inf") or any(_ceiling(node) > bar and self._priority(node) > bar for node in displaced):
            return False
        self._uses.update(change)
        self._replaced.update(zip(root.outputs, outputs))
        return True

    def _priority(self, node: Node) -> float:
        """Return the priority of the kernel that would serve a node, or minus infinity if none would."""
        if not isinstance(node, Planned):
            return -float("inf")
        plan = node.checked.example if node.checked else node.plan
        key = call_key(plan), *plan.input_specs, *[value.constant is None for value in node.inputs]
        if key not in self._priorities or plan.static_inputs:
            # Without its constants first, so that no weights are packed for a node that the next rule replaces.
            statics = [value if at in plan.static_inputs else None for at, value in enumerate(plan.values)]
            priority = _prepared_priority(Plan(plan, plan.input_specs, statics))
            self._priorities[key] = priority if priority == _ceiling(node) else _prepared_priority(node.example)
        return self._priorities[key]


def _prepared_priority(plan: Plan) -> float:
    try:
        return plan.kernel.priority
    except errors.OpError as error:
        raise_if_signal(error)
        return -float("inf")


def _ceiling(node: Node) -> float:
    """Return the highest priority that a node's kernel could have, without preparing any."""
    attrs, placement = node.call.attrs, node.call.placement
    return next((k.priority for k in kernels_of(node.op) if objection(k, attrs, placement) is None), -float("inf"))
