"""Turns the body of a loop into a function of plain tensors, without the work that is the same at every turn."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import oprack
from oprack_graph.flow import is_flow, is_guard
from oprack_graph.ir import Graph, GraphFunction, Node, Value, needed_nodes
from oprack_graph.loops.indexing import gathered
from oprack_graph.loops.lists import Lists, Operand, Store, UnsuitedError, Use, Version
from oprack_graph.runtime.arrivals import sizes_among


class Turn(NamedTuple):
    """`function` takes the loop's values, with each list's length in its place, then what `prologue` gives for them,
    and then the arrays of the lists that it reads. It returns each value that is named here."""

    function: GraphFunction
    prologue: GraphFunction | None
    carried: Mapping[int, Value]  # The next values of those that change, by position.
    settled: Mapping[int, Value]  # The constants that replace values which nothing reads.
    verdict: Value
    assertions: Sequence[Value]  # The turn fails unless each is true.
    stores: Sequence[Store]
    lists: Mapping[int, Use]
    sizes: set[Value]  # The inputs that stay the same, and that shapes depend on.


def turn_of(iteration: GraphFunction, simplified: Callable[[GraphFunction], GraphFunction]) -> Turn:
    """`iteration` returns the next values, and then whether to go on. Raises `UnsuitedError`."""
    *results, verdict = iteration.outputs
    checks = [x for x in iteration.nodes if x.op == "Assert" or is_guard(x.call, x.inputs, simplified)]
    assertions = [node.inputs[0] for node in checks]
    wanted, others = [*iteration.outputs, *assertions], [node for node in iteration.nodes if node not in checks]
    iteration = GraphFunction(iteration.name, iteration.inputs, needed_nodes(others, wanted), wanted)
    if iteration.has_effects or not verdict.dtype.is_bool:
        raise UnsuitedError
    fixed = {value for value, result in zip(iteration.inputs, results) if result is value}
    nodes, hoisted = _without_invariants(iteration, fixed)
    read = {value for node in nodes for value in node.inputs} | {verdict, *assertions}
    read |= {result for value, result in zip(iteration.inputs, results) if result is not value}

    graph = Graph(iteration.name)
    lists, new = Lists(graph), dict[Value, Operand]()
    for at, value in enumerate(iteration.inputs):
        if value.dtype is oprack.variant and value in read:
            new[value] = lists.arriving(at, graph.input(oprack.int32, ()))
        else:
            new[value] = graph.input(value.dtype, value.shape)
    new |= {value: graph.input(value.dtype) for value in hoisted}
    unchanging = {item for value in (*fixed, *hoisted) if isinstance(item := new[value], Value)}
    for node in nodes:
        new.update(zip(node.outputs, _restated(graph, lists, node, [new.get(value, value) for value in node.inputs])))

    def named(value: Operand) -> Value:
        """A node of its own makes lowering describe a value, whatever it is."""
        if isinstance(value, Version) or value.dtype.numpy.hasobject:
            raise UnsuitedError
        return graph.add("Identity", [value]).outputs[0]

    carried, settled, stores = {}, {}, list[Store]()
    for at, (value, result) in enumerate(zip(iteration.inputs, results)):
        after = new.get(result, result)
        if isinstance(after, Version) and after.position == at and not after.is_zeros:
            stores += after.stores
            after = after.length
        elif at in lists.uses:
            raise UnsuitedError
        if result.constant is not None and value not in read:
            settled[at] = result
        elif after is not graph.inputs[at]:
            named(graph.inputs[at])
            carried[at] = named(after)
    if lists.stores != set(stores) or any(at in carried for use in lists.uses.values() for at in use.twins):
        raise UnsuitedError
    stores = [Store(at, named(index), named(length), item and named(item)) for at, index, length, item in stores]
    verdict, *assertions = [named(new.get(value, value)) for value in (verdict, *assertions)]
    dropped = [x for node in nodes if node.op == "TensorListPopBack" and (x := node.outputs[1]) not in read]
    outputs = [
        *(named(new[value]) for value in dropped),  # Reading them may fail.
        *carried.values(),
        verdict,
        *assertions,
        *(value for store in stores for value in store[1:] if value is not None),
    ]
    arrays = [value for use in lists.uses.values() for value in use.arrays]
    inputs = [*graph.inputs[: len(results) + len(hoisted)], *arrays]
    prologue = GraphFunction(iteration.name, iteration.inputs, needed_nodes(iteration.nodes, hoisted), hoisted)
    return Turn(
        GraphFunction(iteration.name, inputs, graph.nodes, outputs),
        prologue if hoisted else None,
        carried,
        settled,
        verdict,
        assertions,
        stores,
        lists.uses,
        sizes_among(unchanging, graph.nodes),
    )


def _without_invariants(function: GraphFunction, fixed: set[Value]) -> tuple[list[Node], list[Value]]:
    """Return the nodes whose results change from turn to turn, and what they and the function take from the others."""
    nodes, made = [], set[Value]()
    for node in function.nodes:
        is_repeatable = not node.is_stateful or node.call.op.equivalent_read is not None
        is_invariant = all(x in fixed or x in made or x.constant is not None for x in node.inputs)
        if is_repeatable and is_invariant and not any(x.dtype is oprack.variant for x in (*node.inputs, *node.outputs)):
            made.update(node.outputs)
        else:
            nodes.append(node)
    taken = [*(value for node in nodes for value in node.inputs), *function.outputs]
    return nodes, [value for value in dict.fromkeys(taken) if value in made]


def _restated(graph: Graph, lists: Lists, node: Node, inputs: Sequence[Operand]) -> Sequence[Operand]:
    values = [value for value in inputs if isinstance(value, Value)]
    if node.is_stateful or is_flow(node.call) or any(value.dtype.numpy.hasobject for value in values):
        raise UnsuitedError
    if len(values) < len(inputs):
        return lists.restate(node, inputs)
    if node.op == "StridedSlice" and values[1].constant is None and (outputs := gathered(graph, node.call, values)):
        return outputs
    return graph.add_call(node.call, values).outputs
