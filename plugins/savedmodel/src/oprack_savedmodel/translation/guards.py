"""TensorFlow 1's conditions. A Switch makes one of its outputs dead, and with it all that follows, up to a Merge.

Each tensor carries a guard, which says when it is alive. Nodes are first added as if all of them ran; `nest` then
moves each stretch of guarded ones into an `If` whose other branch returns stand-ins, which only a Merge sees and drops.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import Any

import numpy as np

import oprack
from oprack import DType
from oprack.pack.runtime import adopt
from oprack_graph.api import constant
from oprack_graph.ir import Graph, Node, Value

Guard = frozenset[tuple[Value, bool]]  # Predicates, and the value that each must have.
ALWAYS: Guard = frozenset()


def stand_in(dtype: DType) -> Value:
    """Return a value for a place that has to be filled and is never read."""
    blanks = {oprack.string: b"", oprack.variant: None, oprack.resource: None}  # A handle of None can be saved again.
    return constant(adopt(np.array(blanks[dtype], object) if dtype in blanks else np.zeros((), dtype.numpy), dtype))


class Guards:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._truths: dict[Guard, Value] = {}
        self._conditions: dict[Node, Value] = {}

    def truth(self, guard: Guard) -> Value:
        """Return a bool that says whether a guard holds."""
        if guard not in self._truths:
            # An If would take any predicate that is not a scalar for true.
            scalars = [(self._add("EnsureShape", value, shape=()), side) for value, side in guard]
            terms = [value if side else self._add("LogicalNot", value) for value, side in scalars]
            terms = terms or [constant(oprack.constant(True))]
            self._truths[guard] = reduce(lambda x, y: self._add("LogicalAnd", x, y), terms)
        return self._truths[guard]

    @contextmanager
    def under(self, guard: Guard) -> Iterator[None]:
        """Let the nodes that are added inside the block run only if the guard holds."""
        condition = self.truth(guard) if guard else None
        start = len(self._graph.nodes)
        yield
        if condition:
            self._conditions.update(dict.fromkeys(self._graph.nodes[start:], condition))

    def either(self, guards: Sequence[Guard]) -> Guard:
        """Return the guard that holds if any of these does."""
        common = frozenset.intersection(*guards)
        rests = {guard - common for guard in guards}
        if ALWAYS in rests or any(frozenset({(v, not side)}) in rests for r in rests if len(r) == 1 for v, side in r):
            return common
        return common | {(reduce(lambda x, y: self._add("LogicalOr", x, y), map(self.truth, guards)), True)}

    def first_alive(self, values: Sequence[Value], guards: Sequence[Guard]) -> Value:
        chosen = values[-1]
        for value, guard in reversed([*zip(values, guards)][:-1]):
            pick = Graph("merge")
            first, second = pick.input(value.dtype), pick.input(chosen.dtype)
            attrs = {"then_branch": pick.function([first]), "else_branch": pick.function([second])}
            inputs = (self.truth(guard), [value, chosen])
            chosen = self._graph.add("StatelessIf", inputs, {**attrs, "Tout": [value.dtype]}).outputs[0]
        return chosen

    def nest(self, outputs: Sequence[Value]) -> list[Value]:
        """Rebuild the graph with its guarded nodes inside Ifs, and return what stands for `outputs` in it."""
        if not self._conditions:
            return list(outputs)
        stretches = self._stretches()
        home = {node: at for at, stretch in enumerate(stretches) for node in stretch}
        shared = {*outputs, *self._conditions.values()}
        shared.update(v for node in home for v in node.inputs if v.node and home[v.node] != home[node])
        renamed: dict[Value, Value] = {}
        self._graph.nodes = []
        for stretch in stretches:
            for node in stretch:
                node.inputs = [renamed.get(value, value) for value in node.inputs]
            if condition := self._conditions.get(stretch[0]):
                results = [value for node in stretch for value in node.outputs if value in shared]
                renamed.update(zip(results, self._add_if(renamed.get(condition, condition), stretch, results)))
            else:
                self._graph.nodes += stretch
        return [renamed.get(value, value) for value in outputs]

    def _stretches(self) -> list[list[Node]]:
        """Group nodes with one condition for as long as nothing else needs their results, or has to follow them."""
        closed: list[list[Node]] = []
        growing: dict[Value | None, list[Node]] = {}
        stateful: set[Value | None] = set()
        for node in self._graph.nodes:
            condition = self._conditions.get(node)
            needs = [value.node for value in (*node.inputs, condition) if value and value.node]
            awaited = {self._conditions.get(other) for other in needs} | (stateful if node.is_stateful else set())
            closed += [growing.pop(other) for other in list(growing) if other in awaited and other is not condition]
            if condition is None:
                closed.append([node])
            else:
                growing.setdefault(condition, []).append(node)
            if node.is_stateful:
                stateful = {condition}
        return closed + list(growing.values())

    def _add_if(self, condition: Value, nodes: list[Node], results: list[Value]) -> list[Value]:
        inside = set(nodes)
        inputs = [*dict.fromkeys(v for n in nodes for v in n.inputs if v.constant is None and v.node not in inside)]
        branch = Graph("branch")
        branch.nodes = nodes
        attrs = {
            "then_branch": branch.function(results, inputs),
            "else_branch": Graph("dead").function([stand_in(value.dtype) for value in results], inputs),
            "Tout": [value.dtype for value in results],
        }
        return self._graph.add("If", [condition, inputs], attrs, nodes[0].name.rpartition("/")[0]).outputs

    def _add(self, op: str, *inputs: Value, **attrs: Any) -> Value:
        return self._graph.add(op, inputs, attrs).outputs[0]
