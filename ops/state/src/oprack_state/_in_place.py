"""Lets a C kernel, which never sees a handle, scatter into a variable.

`_Scatter` is any of the scatters, from a plain tensor to its next value. A C kernel of it that has `OPRACK_MAY_ALIAS`
is run with the variable's buffer as both the input and the output.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from oprack import errors
from oprack.pack import INDICES, VALUES, Array, Ints, Op, Spec, define, require, require_indices, require_rank
from oprack.pack.runtime import (
    Call,
    DeclinedError,
    Kernel,
    Placement,
    Plan,
    Slot,
    VariableState,
    array_of,
    reraise,
    spec_of,
)
from oprack_state._rows import Scatter, as_matrix, combining, divide, replace, rows_at

_WAYS: dict[str, Scatter] = {
    "Update": replace,
    "Add": combining(np.add),
    "Sub": combining(np.subtract),
    "Mul": combining(np.multiply),
    "Div": divide,
    "Min": combining(np.minimum),
    "Max": combining(np.maximum),
}


def require_fit(variable: Array | Spec, indices: Array | Spec, updates: Array | Spec, by_rows: bool) -> None:
    """Check the shapes of a scatter. Unless it is `by_rows`, the last axis of a matrix of indices holds coordinates."""
    if by_rows:
        require_rank("the variable", variable, at_least=1)
    else:
        require_rank("indices", indices, at_least=1)
    *outer, depth = (*indices.shape, 1) if by_rows or len(indices.shape) == 1 else indices.shape
    shape = list(variable.shape)
    wanted = [*outer, *shape[depth:]]
    require(
        list(updates.shape) == wanted or (by_rows and not updates.shape),
        f"updates has shape {list(updates.shape)}, but these indices into a variable of shape {shape} need {wanted}",
    )
    require(depth <= len(shape), f"indices address {depth} axes, but the variable has shape {shape}")


def scatter_into(buffer: Array, indices: Array, updates: Array, how: str, by_rows: bool, skips_bad: bool) -> None:
    if by_rows:
        require_indices("indices", indices, len(buffer))
        updates = updates if updates.ndim else np.broadcast_to(updates, indices.shape + buffer.shape[1:])
        _WAYS[how](as_matrix(buffer, 1), indices.ravel(), as_matrix(updates, indices.ndim))
        return
    coordinates = indices[:, None] if indices.ndim == 1 else indices
    rows, kept = rows_at(coordinates, buffer.shape, skips_bad)
    _WAYS[how](as_matrix(buffer, coordinates.shape[-1]), rows, as_matrix(updates, coordinates.ndim - 1)[kept])


twin = define(
    f"_Scatter(variable: T, indices: Tindices, updates: T; how: {' | '.join(map(repr, _WAYS))},"
    " by_rows: bool = True, skips_bad: bool = False) -> next_variable: T",
    "Returns the value that a scatter would give its variable.",
    T=VALUES,
    Tindices=INDICES,
)


@twin.check
def check_twin(variable: Spec, indices: Spec, updates: Spec, by_rows: bool) -> Ints:
    require_fit(variable, indices, updates, by_rows)
    return variable.shape


@twin.kernel(widen=False)
def twin_kernel(variable: Array, indices: Array, updates: Array, how: str, by_rows: bool, skips_bad: bool) -> Array:
    scatter_into(result := variable.copy(), indices, updates, how, by_rows, skips_bad)
    return result


class InPlace(Kernel):
    language = "C"

    def __init__(self, op: Op, type_attr: str, how: str, by_rows: bool) -> None:
        super().__init__(op.name, f"{type_attr}=float32|float64|int32|int64", "", "CPU", 100)
        self._handle, self._how, self._by_rows = op.signature.inputs[0].name, how, by_rows

    def prepare(self, plan: Plan) -> Callable[..., Any]:
        _, indices, updates = plan.input_specs
        dtype, skips_bad = updates.dtype, plan.attrs.get("bad_indices_policy") == "IGNORE"
        way = plan.placement, self._how, self._by_rows, skips_bad
        _runner((1,), spec_of(indices.dtype, (1,)), spec_of(dtype, (1,)), *way)  # It declines for all shapes, or none.

        def scatter(handle: Array, *arrays: Array) -> None:
            with VariableState.of(handle, dtype, self._handle).update() as buffer:
                try:
                    _runner(buffer.shape, indices, updates, *way)([buffer, *arrays, buffer])
                except errors.InvalidArgumentError as error:
                    raise errors.InvalidArgumentError(error.message.removeprefix(f"{twin.name}: ")) from None

        def run(*tensors: Any) -> list[Any]:
            try:
                scatter(*map(array_of, tensors))
            except Exception as error:
                reraise(self.op, error)
            return []

        run.bound = scatter, [*map(Slot, range(3))]  # type: ignore[attr-defined]  # Graphs call this, with arrays.
        return run


@lru_cache(256)
def _runner(
    shape: tuple[int, ...], indices: Spec, updates: Spec, placement: Placement, how: str, by_rows: bool, skips_bad: bool
) -> Callable[[list[Any]], None]:
    """Only a call shows the variable's shape, so only then can the twin be planned."""
    attrs = {"T": updates.dtype, "Tindices": indices.dtype, "how": how, "by_rows": by_rows, "skips_bad": skips_bad}
    plan = Plan(Call(twin, attrs).placed(placement), [spec_of(updates.dtype, shape), indices, updates], [None] * 3)
    if plan.native is None or not plan.native.kernel.may_alias:
        raise DeclinedError(f"{twin.name} has no C kernel that works in place")
    return plan.native.run_on
