"""Builds one graph function from a selection, node by node."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import oprack
from oprack import errors
from oprack.pack import require
from oprack_graph.api import blame
from oprack_graph.ir import Graph, GraphFunction, Node, Value
from oprack_savedmodel.formats.values import decode_dtype
from oprack_savedmodel.translation.body import GRADIENT_ATTR, FileNode, Port
from oprack_savedmodel.translation.context import Context
from oprack_savedmodel.translation.frames import LOOP, STRUCTURAL, SWITCHES, Loop
from oprack_savedmodel.translation.gradients import with_gradient
from oprack_savedmodel.translation.guards import ALWAYS, Guard, Guards, stand_in
from oprack_savedmodel.translation.selection import BRANCHES, Selection
from oprack_savedmodel.translation.step import RULES, Absent, Item, Ref, Step, read
from oprack_savedmodel.translation.support import missing, refusal

_ASSIGNMENTS = ("Assign", "AssignVariableOp")


class Edge(NamedTuple):
    item: Item
    guard: Guard = ALWAYS


class Builder:
    def __init__(self, translator: Context, selection: Selection, graph: Graph, fed: Mapping[Port, Item]) -> None:
        self._translator = translator
        self._selection = selection
        self._graph = graph
        self._fed = fed
        self._guards = Guards(graph)
        self._outputs: dict[str, Sequence[Edge]] = {}
        self._named: dict[str, Node] = {}  # For finding outputs by name.
        self._alive: dict[str, Guard] = {}
        self._failed: dict[str, Absent] = {}  # The nodes of branches that raise an error when they are taken.

    def build(self, also: Sequence[Value] = ()) -> GraphFunction:
        """Return the function from the graph's inputs to the fetches, followed by `also`."""
        for node in self._selection.nodes:
            try:
                self._outputs[node.name] = self._translate(node)
            except errors.OpError as error:
                if f"in the node {node.name!r}" in error.message:
                    raise
                raise blame(error, node.name) from None
        results = [self._fetch(at, port) for at, port in enumerate(self._selection.fetches)]
        outputs = self._guards.nest([*results, *also])
        return self._graph.function(outputs)

    def _fetch(self, position: int, port: Port | None) -> Value:
        if port is None:
            return stand_in(decode_dtype(self._selection.signature.output_arg[position].type))
        edge = self._edge(port)
        if edge.guard:
            message = self._graph.constant(f"{port} has no value: it is in a branch that was not taken")
            self._graph.add("Assert", [self._guards.truth(edge.guard), [message]], name=port.node)
        return self._read(edge, port.node)

    def _read(self, edge: Edge, name: str) -> Value:
        with self._guards.under(edge.guard):
            return read(self._graph, edge.item, name)

    def _edge(self, port: Port) -> Edge:
        if port in self._fed:
            return Edge(self._fed[port])
        if port.node in self._failed:
            return Edge(self._failed[port.node], self._alive[port.node])
        edges, node = self._outputs[port.node], self._named.get(port.node)
        if port.output and node and len(node.call.output_places) > 1:
            edges = [edges[value.index] for value in node.output(port.output)]
        if port.position >= len(edges):
            raise errors.InvalidArgumentError(f"there is no tensor {port}: its node has {len(edges)} outputs")
        return edges[port.position]

    def _translate(self, node: FileNode) -> Sequence[Edge]:
        edges = [self._edge(port) if port in self._selection.used else None for port in node.inputs]
        if node.op == "Merge":
            return self._merge(node, [edge for edge in edges if edge])
        guards = [edge.guard for edge in edges if edge] + [self._alive.get(name, ALWAYS) for name in node.controls]
        # A ControlTrigger is the one op that runs whether or not what it waits for is alive.
        guard = self._alive[node.name] = ALWAYS if node.op == "ControlTrigger" else ALWAYS.union(*guards)
        inputs = [edge.item if edge else self._unused(node, at) for at, edge in enumerate(edges)]
        if node.op in SWITCHES and not any(isinstance(item, Absent) for item in inputs[1:]):
            return self._switch(node, inputs, guard)
        if node.op in _ASSIGNMENTS and inputs and isinstance(inputs[0], Absent):  # Nothing can read that variable.
            return [Edge(inputs[0], guard)]
        if node.name in self._selection.conditional and (error := self._obstacle(node, inputs)):
            if not guard:
                raise error
            with self._guards.under(guard):
                _add_failure(self._graph, error)
            self._failed[node.name] = Absent(error)
            return []
        with self._guards.under(guard):
            result = self._add(node, inputs)
            if isinstance(result, Node):
                self._named[node.name] = result
            items = result.outputs if isinstance(result, Node) else result
            # Calls have the attr too, for TensorFlow's own use.
            if GRADIENT_ATTR in node.attrs and items and node.name not in self._selection.inner:
                step = Step(self._translator, self._graph, self._selection.body.name, node, items, {})
                items = with_gradient(step, self._selection.body.gradient(node.name))
        return [Edge(item, guard) for item in items]

    def _obstacle(self, node: FileNode, inputs: Sequence[Item]) -> errors.OpError | None:
        if reasons := missing(self._selection.required_by(node)):
            return refusal(reasons)
        return next((item.error for item in inputs if isinstance(item, Absent)), None)

    def _branch(self, selection: Selection) -> GraphFunction:
        """Translate a branch, or if it lacks ops, stand in for it with one that says so when it is taken."""
        if not (reasons := missing(selection.required)):
            return self._translator.function(selection)
        graph, signature = Graph(selection.body.name), selection.signature
        for argument in signature.input_arg:
            graph.input(decode_dtype(argument.type))
        _add_failure(graph, refusal(reasons))
        return graph.function([stand_in(decode_dtype(result.type)) for result in signature.output_arg])

    def _unused(self, node: FileNode, position: int) -> Value:
        """Return an argument for a function that does not look at it."""
        parameters = next(iter(self._selection.inner[node.name].values()))[0].signature.input_arg
        position += len(parameters) - len(node.inputs)
        require(position >= 0, f"{node.op}: there are more inputs than its function takes")
        return stand_in(decode_dtype(parameters[position].type))

    def _add(self, node: FileNode, inputs: Sequence[Item]) -> Node | Sequence[Item]:
        inner = self._selection.inner.get(node.name, {})
        if node.op == LOOP:
            return self._loop(self._selection.loops[node.name], inputs, inner)
        require(node.op not in STRUCTURAL, "a tensor inside a loop cannot be fetched or fed")
        translate = self._branch if node.op in BRANCHES else self._translator.function
        functions: dict[str, Any] = {key: [*map(translate, group)] for key, group in inner.items()}
        lists = {key for key in functions if key in node.attrs and node.attrs[key].HasField("list")}
        functions = {key: group if key in lists else group[0] for key, group in functions.items()}
        step = Step(self._translator, self._graph, self._selection.body.name, node, inputs, functions)
        if node.op in self._translator.library.functions:
            return self._graph.call(functions["f"], step.values(len(inputs)), node.name)
        return RULES[node.op](step) if node.op in RULES else step.add_as(node.op)

    def _switch(self, node: FileNode, inputs: Sequence[Item], guard: Guard) -> list[Edge]:
        require(len(inputs) == 2, f"{node.op}: expected 2 inputs, not {len(inputs)}")
        graph, selector = self._graph, self._read(Edge(inputs[1], guard), node.name)
        if node.op == "Switch":
            return [Edge(inputs[0], guard | {(selector, side)}) for side in (False, True)]
        count = node.attr("num_outs")
        require(0 < count <= 1024, f"{node.op}: num_outs must be from 1 to 1024, not {count}")
        tests = [graph.add("Equal", [selector, graph.constant(at)]).outputs[0] for at in range(count - 1)]
        sides = [{(test, True)} for test in tests] + [{(test, False) for test in tests}]
        return [Edge(inputs[0], guard | side) for side in sides]

    def _merge(self, node: FileNode, edges: Sequence[Edge]) -> list[Edge]:
        require(bool(edges), "Merge: it has no inputs")
        guards = [edge.guard for edge in edges]
        guard = self._alive[node.name] = self._guards.either(guards)
        live = [edge for edge in edges if not (isinstance(edge.item, Absent) and edge.guard)]
        if not live:
            self._failed[node.name] = next(edge.item for edge in edges if isinstance(edge.item, Absent))
            return []
        for edge in edges:
            if isinstance(edge.item, Absent) and edge.guard:
                with self._guards.under(edge.guard):
                    _add_failure(self._graph, edge.item.error)
        values = [self._read(edge, node.name) for edge in live]
        outputs = [self._guards.first_alive(values, [edge.guard for edge in live])]
        if Port(node.name, 1) in self._selection.used:
            outputs.append(self._guards.first_alive([*map(self._graph.constant, range(len(edges)))], guards))
        return [Edge(value, guard) for value in outputs]

    def _loop(self, loop: Loop, inputs: Sequence[Item], parts: Mapping[str, list[Selection]]) -> Node:
        count = len(loop.results)
        items = [
            item if enter.op == "RefEnter" and at >= count else read(self._graph, item, enter.name)
            for at, (enter, item) in enumerate(zip(loop.enters, inputs))
        ]
        values = [item.handle if isinstance(item, Ref) else read(self._graph, item, loop.node.name) for item in items]
        attrs = {}
        for key, (selection,) in parts.items():
            graph = Graph(f"{loop.condition.node}/{key}")
            inside = [graph.input(value.dtype, None, enter.name) for value, enter in zip(values, loop.enters)]
            given = [Ref(v, item.dtype) if isinstance(item, Ref) else v for v, item in zip(inside, items)]
            fed = {port: given[position] for port, position in loop.arguments.items()}
            attrs[key] = Builder(self._translator, selection, graph, fed).build(inside[count:] if key == "body" else [])
        require(attrs["cond"].outputs[0].dtype is oprack.bool, "a loop's condition must be a bool")
        return self._graph.add("While", [values], attrs, loop.condition.node.rpartition("/")[0])


def _add_failure(graph: Graph, error: errors.OpError) -> None:
    graph.add("Assert", [graph.constant(False), [graph.constant(f"in the branch that was taken, {error.message}")]])
