"""Which kernel serves a node for all the sizes that a program takes, and what a NumPy kernel is then called with."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from oprack.pack.process import raise_if_signal
from oprack.pack.runtime import DeclinedError, Kernel, Placement, Plan, Undecided, kernels_of, objection
from oprack_graph.lowering.plans import Planned, Planner
from oprack_graph.symbolic.facts import Guards
from oprack_graph.symbolic.sizes import derived, derived_atom, hint, is_first_party
from oprack_graph.symbolic.structures import sizes_in, structure_key, substituted


def settle_kernel(node: Planned, chosen: Plan, guards: Guards) -> None:
    """Guard that no better kernel would take a node with other sizes, and find its `arguments` if that is possible."""
    checked = node.checked
    assert checked is not None
    is_symbolic = not checked.is_opaque and not checked.unsure and chosen.placement == Placement()
    is_symbolic &= is_first_party(chosen.op.provider)
    for kernel in kernels_of(node.op):
        is_symbolic &= is_first_party(kernel.provider)
        if kernel is chosen.kernel:
            break
        if objection(kernel, chosen.attrs, chosen.placement) is None and not (
            is_symbolic and _declines(kernel, node, guards)
        ):
            planner = Planner(node.plan.general(), node.inputs, True)  # Only the kernel itself can say, for each size.
            operator.index(derived(_kernel_id, (derived_atom(planner, planner.arguments),)))
            break
    if is_symbolic and chosen.kernel.language == "NumPy" and chosen.bound is not None:
        node.arguments = _arguments(node, chosen.kernel, chosen.bound[1], guards)


def _declines(kernel: Kernel, node: Planned, guards: Guards) -> bool:
    """Say whether a kernel declines for all sizes that fit the guards, to which this adds."""
    try:
        if kernel.language == "NumPy":
            guards.without_pins(lambda: kernel.prepare(node.plan))
    except (Exception, Undecided) as error:
        raise_if_signal(error)
        return isinstance(error, DeclinedError)
    return False


def _arguments(node: Planned, kernel: Kernel, real: Sequence[Any], guards: Guards) -> Sequence[Any] | None:
    try:
        template = vars(guards.without_pins(lambda: kernel.prepare(node.plan)))["bound"][1]
    except (Exception, Undecided) as error:
        raise_if_signal(error)
        return None
    if any(sizes_in(item) and _holds_array(item) for item in template):  # A kernel wants those in their own type.
        return None
    arguments = [item if sizes_in(item) else own for item, own in zip(template, real)]
    # The keys of other objects, such as the plan itself, differ: they may hold sizes that cannot be seen.
    return arguments if structure_key(substituted(template, hint)) == structure_key(real) else None


def _holds_array(item: Any) -> bool:
    return isinstance(item, np.ndarray) or (isinstance(item, list | tuple) and any(map(_holds_array, item)))


def _kernel_id(plan: Plan) -> int:
    return id(plan.kernel)
