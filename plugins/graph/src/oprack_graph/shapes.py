"""Shapes with unknown parts, and the variables behind handles."""

from __future__ import annotations

from collections.abc import Sequence

import oprack
from oprack import Tensor, resource
from oprack.pack.runtime import Call, VariableState, array_of, make_call
from oprack_graph.ir import Shape, Value


def state_in(tensor: Tensor | None) -> VariableState | None:
    """Return the variable that a tensor is the handle of."""
    if tensor is None or tensor.dtype is not resource or array_of(tensor).size != 1:
        return None
    held = array_of(tensor).item()
    return held if isinstance(held, VariableState) else None


def read_as_call(read: Call, inputs: Sequence[Tensor | Value]) -> tuple[Call, list[Tensor]]:
    """Return the call that does a read on a variable's value, the first of `inputs`, and its further inputs."""
    assert read.op.equivalent_read is not None
    op, *numbers = read.op.equivalent_read(read.attrs)
    extra = [oprack.constant(number) for number in numbers]
    return make_call(op, [*inputs, *extra], read.attrs), extra  # type: ignore[list-item]  # It needs only dtypes.


def merged(first: Shape, second: Shape) -> Shape:
    """Return the most that is true of both shapes."""
    if first is None or second is None or len(first) != len(second):
        return None
    return tuple([size if size == other else None for size, other in zip(first, second)])


def is_known(shape: Shape) -> bool:
    return shape is not None and None not in shape
