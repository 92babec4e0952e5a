"""Orders specialised nodes into steps: runs of C kernels, and single nodes that need Python."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from oprack import DType, Tensor, string
from oprack.pack import Trait
from oprack.pack.process import raise_if_signal
from oprack.pack.runtime import Plan, array_of
from oprack_graph.ir import Node, Value
from oprack_graph.lowering.mapped import release_pages
from oprack_graph.lowering.plans import Planned
from oprack_graph.lowering.values import Formula
from oprack_graph.symbolic.sizes import Size
from oprack_graph.symbolic.structures import sizes_in
from oprack_graph.traits import has

Step = Node | list[Planned]


def owner_of(value: Value) -> Value:
    """Return the value whose memory this one is, looking through views."""
    while value.node is not None and is_view(value.node):
        value = value.node.inputs[0]
    return value


def is_view(node: Node) -> bool:
    return node.call.op.view and isinstance(node, Planned) and node.outputs[0].shape is not None


def prepared(node: Node) -> Plan | None:
    """Return the node's plan for the call at hand, or None if its kernel has to be chosen, or to fail, at run time."""
    if not isinstance(node, Planned):
        return None
    try:
        return node.example if node.example.kernel else None
    except Exception as error:
        raise_if_signal(error)
        return None


def is_native(node: Planned) -> bool:
    """Say whether the node can be part of a run of C kernels."""
    plan = prepared(node)
    if plan is None or plan.native is None or not plan.native.takes_addresses or string in plan.input_dtypes:
        return False
    return all(value.shape is not None for value in node.outputs) and (node.checked is None or _can_resize(node))


def _can_resize(node: Planned) -> bool:
    """Say whether all that the kernel sees of symbolic sizes is integers, for which there are formulas."""
    assert node.checked is not None
    statics = [node.inputs[at] for at in node.plan.static_inputs]
    if node.checked.is_opaque or any(isinstance(value, Formula) and not value.dtype.is_integer for value in statics):
        return False
    for name, value in {**node.plan.attrs, **node.plan.derived}.items():
        if name in node.checked.unsure and _reaches_c(node.checked.example.derived[name]):
            return False
        if sizes_in(value) and _reaches_c(value) and not all(isinstance(item, Size | int) for item in items_of(value)):
            return False
    return True


def items_of(attr: Any) -> Sequence[Any]:
    return attr if isinstance(attr, list | tuple) else [attr]


def _reaches_c(attr: Any) -> bool:
    return all(
        isinstance(item, Size | int | float | str | bytes | np.generic | DType | Tensor) for item in items_of(attr)
    )


def schedule(nodes: Sequence[Node], allow_runs: bool) -> list[Step]:
    """Return the steps, without the views. A node with no effects goes before a run that it need not wait for."""
    steps: list[Step] = []
    run: list[Planned] = []
    made_by_run: set[Value] = set()
    run_is_stateful = False
    for node in nodes:
        if is_view(node):
            continue
        if allow_runs and isinstance(node, Planned) and is_native(node):
            for value in node.inputs:
                if value.constant is not None:
                    release_pages(array_of(value.constant))
            run.append(node)
            made_by_run.update(node.outputs)
            run_is_stateful |= node.is_stateful
            continue
        keeps_its_place = node.has_effects and not has(node.call, Trait.DRAWS_RANDOM)
        if run and (run_is_stateful or keeps_its_place or not made_by_run.isdisjoint(map(owner_of, node.inputs))):
            steps.append(run)
            run, made_by_run, run_is_stateful = [], set(), False
        steps.append(node)
    return [*steps, run] if run else steps
