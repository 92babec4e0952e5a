"""The translation of one node, and the table of ops that need a rule of their own."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import oprack
from oprack import DType, errors
from oprack.pack.runtime import find_op
from oprack_graph.ir import Graph, Node, Value
from oprack_savedmodel.formats.values import stored_name
from oprack_savedmodel.translation.body import FileNode
from oprack_savedmodel.translation.context import Context


class Ref(NamedTuple):
    """TensorFlow 1's mutable tensor: a variable, which is read by each op that wants its value."""

    handle: Value
    dtype: DType


class Absent(NamedTuple):
    """A tensor that oprack cannot compute, which is an error only once something needs it."""

    error: errors.OpError


Item = Value | Ref | Absent
Rule = Callable[["Step"], Node | Sequence[Item]]

RULES: dict[str, Rule] = {}
NEEDS: dict[str, Sequence[str]] = {}  # The ops that each rule adds, besides those of the array and math packs.


def rule(*ops: str, needs: Sequence[str] = ()) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(ops, function))
        NEEDS.update(dict.fromkeys(ops, needs))
        return function

    return register


def read(graph: Graph, item: Item, name: str) -> Value:
    if isinstance(item, Absent):
        raise type(item.error)(item.error.message)
    if isinstance(item, Ref):
        return graph.add("ReadVariableOp", [item.handle], {"dtype": item.dtype}, name).outputs[0]
    return item


class Step(NamedTuple):
    translator: Context
    graph: Graph
    scope: str  # The name of the function that the node is in.
    source: FileNode
    inputs: Sequence[Item]
    functions: Mapping[str, Any]

    def values(self, count: int) -> list[Value]:
        """Return the inputs, of which there must be so many."""
        if len(self.inputs) != count:
            raise errors.InvalidArgumentError(f"{self.source.op}: expected {count} inputs, not {len(self.inputs)}")
        return [read(self.graph, item, self.source.name) for item in self.inputs]

    def constant(self, value: Any, dtype: DType | None = None) -> Value:
        return self.graph.constant(oprack.constant(value, dtype))

    def add(self, op: str, *inputs: Value | Sequence[Value], **attrs: Any) -> Value:
        """Add a part of the node's work, and return its first output."""
        return self.graph.add(op, inputs, attrs, self.source.name).outputs[0]

    def add_as(self, op: str, inputs: Sequence[Item] | None = None, **attrs: Any) -> Node:
        """Add the node as this op, with its own attrs and inputs unless others are given."""
        signature, source = find_op(op).signature, self.source
        for attr in signature.attrs:
            name = stored_name(attr.name)
            if name in source.attrs and attr.name not in attrs:
                attrs[attr.name] = self.functions[name] if name in self.functions else source.attr(name)
        items = self.inputs if inputs is None else inputs
        counts = self._counts(signature.inputs, len(items))
        grouped: list[Any] = []
        start = 0
        for argument, count in zip(signature.inputs, counts):
            values = [
                item.handle
                if isinstance(item, Ref) and argument.type is oprack.resource
                else read(self.graph, item, source.name)
                for item in items[start : start + count]
            ]
            grouped.append(values if argument.is_list else values[0])
            start += count
        return self.graph.add(op, grouped, attrs, source.name)

    def _counts(self, arguments: Sequence[Any], total: int) -> list[int]:
        """Say how many of the flat inputs each of the op's arguments takes."""
        has_one_list = sum(argument.is_list for argument in arguments) == 1
        counts = []
        for argument in arguments:
            if not argument.is_list:
                counts.append(1)
            elif has_one_list:
                counts.append(max(total - len(arguments) + 1, 0))
            else:
                length = self.source.attr(argument.count_attr or argument.type, 0)
                counts.append(max(length, 0) if isinstance(length, int) else len(length))
        if sum(counts) != total:
            raise errors.InvalidArgumentError(f"{self.source.op}: expected {sum(counts)} inputs, not {total}")
        return counts
