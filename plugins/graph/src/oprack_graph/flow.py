"""Calls, branches and loops: what the passes, the runtime and the tracer all need to know of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from oprack import errors
from oprack.pack import Array, Trait
from oprack.pack.runtime import Call
from oprack_graph.ir import GraphFunction, Node, Value, functions_of
from oprack_graph.traits import has, is_branch, is_control


def is_flow(call: Call) -> bool:
    """Say whether it calls graph functions. With other callables in its attrs, it is an op like any other."""
    return is_control(call) and all(isinstance(item, GraphFunction) for item in functions_of(call))


def arguments_of(call: Call, inputs: Sequence[Any]) -> Sequence[Any]:
    """Return the inputs that are passed on to the functions."""
    return inputs[1:] if is_branch(call) else inputs


def branches_of(call: Call) -> Sequence[GraphFunction]:
    attrs = call.attrs
    return (attrs["then_branch"], attrs["else_branch"]) if has(call, Trait.IF) else attrs["branches"]


def is_true(predicate: Array) -> bool:
    return bool(predicate.size if predicate.ndim else predicate.item())


def choose(call: Call, selector: Array) -> int:
    """Return the position of the branch to run."""
    if has(call, Trait.IF):
        return 0 if is_true(selector) else 1
    if selector.ndim:
        raise errors.InvalidArgumentError(f"Case: branch_index must be a scalar, not of shape {list(selector.shape)}")
    count = len(call.attrs["branches"])
    return int(selector) if 0 <= selector < count else count - 1


def is_guard(call: Call, inputs: Sequence[Value], simplified: Callable[[GraphFunction], GraphFunction]) -> bool:
    """Say whether a node is an `If` that only asserts its own predicate, as TensorFlow writes its assertions."""
    if not has(call, Trait.IF) or not is_flow(call) or call.output_dtypes:
        return False
    passing, failing = map(simplified, branches_of(call))
    predicates = [inner for inner, outer in zip(failing.inputs, inputs[1:]) if outer is inputs[0]]
    asserts = [node.op == "Assert" and node.inputs[0] in predicates for node in failing.nodes]
    return not passing.nodes and asserts == [True]


def with_functions(call: Call, change: Callable[[GraphFunction], GraphFunction]) -> Call:
    """Return the same call with `change` applied to each of its functions."""
    attrs = dict(call.attrs)
    for attr in call.op.signature.attrs:
        if attr.kind == "func":
            attrs[attr.name] = tuple(map(change, attrs[attr.name])) if attr.is_list else change(attrs[attr.name])
    return Call(call.op, attrs)


def source_of(value: Value) -> Value:
    """Look through the nodes that pass a value on, gradient and all."""
    while value.node is not None and (position := _passed_from(value.node, value.index)) is not None:
        value = value.node.inputs[position]
    return value


def _passed_from(node: Node, index: int) -> int | None:
    if has(node.call, Trait.IDENTITY) and not has(node.call, Trait.BLOCKS_GRADIENT) and type(node.call) is Call:
        return index
    if has(node.call, Trait.CALL) and isinstance(function := node.call.attrs["f"], GraphFunction):
        source = source_of(function.outputs[index])
        return function.inputs.index(source) if source in function.inputs else None
    return None


def invariants_of(body: GraphFunction) -> list[bool]:
    """Say which of a loop's values its body leaves as they are."""
    return [source_of(output) is value for value, output in zip(body.inputs, body.outputs)]
