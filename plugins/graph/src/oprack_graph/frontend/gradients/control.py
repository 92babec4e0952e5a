"""Gradients through branches and loops, which are branches and loops themselves."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import oprack
from oprack import Tensor
from oprack.pack import Trait
from oprack_graph.frontend.gradients.branches import through_branches
from oprack_graph.frontend.gradients.loops import through_loop
from oprack_graph.frontend.gradients.nodes import (
    tensor_of,
)
from oprack_graph.frontend.tensor import TracedTensor, sizes_of, variable_of
from oprack_graph.ir import Shape
from oprack_graph.traits import has


def through_flow(
    given: Sequence[Tensor], outputs: Sequence[Tensor], grads: Sequence[Any], needed: tuple[bool, ...]
) -> list[Any]:
    first = outputs[0]
    assert isinstance(first, TracedTensor) and first.value.node is not None
    tracer, node = first.tracer, first.value.node
    inputs = [*given, *(tensor_of(tracer, value) for value in node.inputs[len(given) :])]  # An earlier gradient's.
    upstream = {at: grad.as_tensor() for at, grad in enumerate(grads) if grad is not None}
    wanted = {at for at, is_needed in enumerate(needed) if is_needed}
    found = (through_loop if has(node.call, Trait.LOOP) else through_branches)(tracer, node, inputs, upstream, wanted)
    for at, grad in found.items():
        if isinstance(grad, TracedTensor):
            grad.expect_shape(_gradient_shape(inputs[at]))
    return [found.get(at) if at in wanted else None for at in range(len(given))]


def _gradient_shape(source: Tensor) -> Shape:
    if source.dtype is not oprack.resource:
        return sizes_of(source)
    variable = variable_of(source)
    return None if variable is None else variable.declared_shape
