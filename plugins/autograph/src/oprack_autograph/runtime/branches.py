"""`if`, `and`, `or`, `not` and conditional expressions."""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

import oprack
from oprack import Tensor, raw_ops
from oprack.pack import staging
from oprack.pack.runtime import SymbolicTensor
from oprack.pack.staging import UNUSED, Conflict, NamedNests
from oprack_autograph.runtime.state import UNBOUND, Slot, State, Unset

Block = Callable[[], object]


def is_traced(value: Any) -> bool:
    """Say whether a value is a tensor or a variable whose elements Python cannot have now."""
    return (isinstance(value, SymbolicTensor) or staging.is_variable(value)) and staging.is_tracing()


def truth(value: Any) -> Tensor | bool:
    """Return a Python bool, or for a traced value a bool scalar."""
    if not is_traced(value):
        return bool(value)
    tensor = oprack.convert_to_tensor(value)
    if tensor.shape.num_elements() not in (None, 1):
        raise ValueError(f"a condition must be one value, not of shape {tensor.shape}; use reduce_any or reduce_all")
    if tensor.shape.rank != 0:
        tensor = raw_ops.Reshape(tensor=tensor, shape=oprack.constant([], oprack.int32))
    return tensor if tensor.dtype.is_bool else raw_ops.ToBool(input=tensor)


def if_(test: Any, body: Block, orelse: Block, state: State) -> None:
    holds = truth(test)
    if isinstance(holds, Tensor):
        stage_if(holds, body, orelse, state)
    else:
        (body if holds else orelse)()


def stage_if(holds: Tensor, body: Block, orelse: Block, state: State, only_in_body: Collection[Slot] = ()) -> None:
    """Trace both blocks from the same values, and merge what they assign."""
    before, slots = state.save(), state.carried + state.watched
    unset: dict[Slot, Unset] = {}

    def run(block: Block, unused: Collection[Slot]) -> NamedNests:
        state.restore(before)
        # `+=` changes these in place, so each block gets a copy. One that stays as it was is the original again.
        copies = {s: before[s].copy() for s in state.variables.values() if type(before[s]) in (list, np.ndarray)}
        state.restore(copies)
        block()
        state.restore({s: before[s] for s, copy in copies.items() if s.get() is copy and _is_copy(copy, before[s])})
        has_jumped = state.has_jumped()
        values = {}
        for slot in slots:
            value = slot.get()
            if slot in unused or (isinstance(value, Unset) and has_jumped and slot.is_local):
                value = UNUSED
            elif isinstance(value, Unset):
                unset[slot] = value
            values[slot.label] = value
        return values

    try:
        merged = staging.stager().branch(holds, [lambda: run(body, ()), lambda: run(orelse, only_in_body)])
    finally:
        state.restore(before)
    state.forget_all_but(state.carried)
    for slot in slots:
        value = merged[slot.label]
        if isinstance(value, Conflict):
            missing = ValueError(f"{slot.label} gets a value on only one side of a condition that is a tensor")
            value = Unset(
                value.error if slot not in unset else missing if unset[slot] is UNBOUND else unset[slot].error
            )
            if not slot.is_local:
                raise value.error
        if value is not UNUSED:
            slot.set(value)


def _is_copy(first: Any, second: Any) -> bool:
    if isinstance(first, np.ndarray):
        return bool(first.tobytes() == second.tobytes())
    return len(first) == len(second) and all(map(operator.is_, first, second))


def nothing() -> None:
    pass


def choose(test: Any, if_true: Block, if_false: Block) -> Any:
    holds = truth(test)
    if not isinstance(holds, Tensor):
        return if_true() if holds else if_false()
    label = "the value of a conditional expression"
    result = staging.stager().branch(holds, [lambda: {label: if_true()}, lambda: {label: if_false()}])[label]
    if isinstance(result, Conflict):
        raise result.error
    return result


def and_(left: Any, right: Block) -> Any:
    return choose(left, right, lambda: left)


def or_(left: Any, right: Block) -> Any:
    return choose(left, lambda: left, right)


def not_(value: Any) -> Any:
    if not is_traced(value):
        return not value
    tensor = oprack.convert_to_tensor(value)
    return raw_ops.LogicalNot(x=tensor if tensor.dtype.is_bool else truth(tensor))
