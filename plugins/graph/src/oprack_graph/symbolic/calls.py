"""Runs an op's check, and its kernel for sizes, on symbolic sizes."""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

import oprack
from oprack import DType, errors
from oprack.pack import INDICES, Array, Spec, Trait
from oprack.pack.process import raise_if_signal
from oprack.pack.runtime import Call, Plan, Undecided
from oprack_graph.symbolic.sizes import Size
from oprack_graph.symbolic.structures import object_array
from oprack_graph.traits import has

MAX_CONTENT = 128  # The most elements of a tensor whose values are followed: enough for the paddings of any rank.


class SymbolicSpec(Spec):
    """A `Spec` whose shape may hold sizes."""

    __slots__ = ()

    def __init__(self, dtype: DType, shape: tuple[Any, ...]) -> None:
        self.dtype, self.shape = dtype, shape

    @property
    def rank(self) -> int:  # type: ignore[override]
        return len(self.shape)

    @property
    def size(self) -> Any:  # type: ignore[override]
        return math.prod(self.shape)


def symbolic_plan(call: Call, specs: Sequence[Spec], values: Sequence[Array | None]) -> Plan:
    """Check a call under the current facts. Raises `OpError` if the check refuses it.

    Raises `Undecided` if the check fails in another way, which may only mean that it cannot work on sizes.
    """
    try:
        return Plan(call, specs, values)
    except errors.OpError as error:
        raise_if_signal(error)
        if error.__cause__ is None:
            raise
    except (TypeError, AttributeError, LookupError, AssertionError) as error:
        raise_if_signal(error)
    raise Undecided


def can_hold_sizes(dtype: DType, shape: Sequence[Any] | None) -> bool:
    """Say whether a tensor is small, and of a type that shape arithmetic uses."""
    if shape is None or not (dtype in INDICES or dtype is oprack.bool):
        return False
    return all(type(size) is int for size in shape) and math.prod(shape) <= MAX_CONTENT


def follows_sizes(call: Call) -> bool:
    return call.op.size_kernel is not None or call.op.view or has(call, Trait.IDENTITY)


def contents_after(plan: Plan, contents: Sequence[Array | None]) -> list[Array] | None:
    """Return the elements of a call's outputs, given those of its inputs, or None if they do not follow.

    The elements of a tensor are an object array of integers and sizes.
    """
    if not follows_sizes(plan) or not all(map(can_hold_sizes, plan.output_dtypes, plan.output_shapes)):
        return None
    results: Any = contents
    if not has(plan, Trait.SHAPE_ONLY):
        if any(contents[at] is None for at in ([0] if plan.op.view else range(len(contents)))):
            return None
        plan = copy.copy(plan)
        plan.input_specs = plan.values = contents  # type: ignore[assignment]
    if plan.op.size_kernel is not None:
        try:
            results = plan.apply(plan.op.size_kernel)
        except (ArithmeticError, IndexError) as error:  # The real kernel will say what is wrong.
            raise_if_signal(error)
            return None
        if results is None:
            return None
        grouped = zip(plan.output_places, [results] if len(plan.output_places) == 1 else results)
        results = [item for place, group in grouped for item in (group if isinstance(place, slice) else [group])]
    return [_in_shape(result, shape or ()) for result, shape in zip(results, plan.output_shapes)]


def _in_shape(result: Any, shape: tuple[int, ...]) -> Array:
    items = np.array(result, object).ravel().tolist()
    return object_array(items * math.prod(shape) if len(items) == 1 else items, shape)


def as_integers(content: Array, dtype: DType) -> Array | None:
    """Return a content with no sizes in it as a plain array."""
    items = content.ravel().tolist()
    if any(type(item) is Size for item in items):
        return None
    return np.array(items, dtype.numpy).reshape(content.shape)


def fits(content: Array, dtype: DType) -> bool:
    """Say whether a type holds a content. If not, only the op's real kernel knows whether that wraps or is refused."""
    return dtype.is_bool or all(dtype.min <= item <= dtype.max for item in content.flat)
