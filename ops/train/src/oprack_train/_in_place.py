"""Lets C kernels, which never see a handle, update variables in place.

`ResourceApplyAdam` has a twin, `_ApplyAdam`, from plain tensors to their next values. Given indices, it is the twin of
the sparse update too. A C kernel of the twin that has `OPRACK_MAY_ALIAS` is run with each variable's buffer as both an
input and an output.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from oprack import errors, float32, float64, int64
from oprack.pack import Array, Checked, Op, Spec, TypeSet, define, require, require_rank
from oprack.pack.runtime import (
    Call,
    DeclinedError,
    Kernel,
    Placement,
    Plan,
    Slot,
    VariableState,
    array_of,
    find_op,
    reraise,
    spec_of,
)
from oprack_train._buffers import require_shapes, with_buffers


class Layout(NamedTuple):
    """How an update's arguments become its twin's. The twin's `flag` is the one attr, such as `use_nesterov`."""

    twin: str
    handles: list[str]
    gradient: str
    scalars: dict[str, str]  # With their types.
    flags: list[str]

    @staticmethod
    def of(op: Op, handles: list[str], gradient: str) -> Layout:
        inputs = [argument for argument in op.signature.inputs if argument.name not in (*handles, gradient, "indices")]
        scalars = {argument.name: "int64" if argument.type is int64 else "T" for argument in inputs}
        flags = [attr.name for attr in op.signature.attrs if attr.name not in ("use_locking", "T", "Tindices")]
        return Layout("_Apply" + op.name.partition("Apply")[2], handles, gradient, scalars, flags)


def define_twin(layout: Layout, formula: Callable[..., None], step: Callable[..., None]) -> None:
    """Define the twin of a dense update. `step(formula, buffers, grad, indices)` updates arrays with NumPy."""
    name, handles, gradient, scalars, flags = layout
    inputs, count = dict.fromkeys([*handles, gradient], "T") | scalars, len(handles)
    twin = define(
        f"{name}({', '.join(map(': '.join, inputs.items()))}, indices: N * int64; flag: bool = False)"
        f" -> {', '.join(f'next_{name}: T' for name in handles)}",
        "Returns the values that an update would give its variables, or given a vector of indices, those rows.",
        T=TypeSet([float32, float64]),
    )

    @twin.check
    def check(*inputs: Any) -> Checked:
        *specs, indices = inputs
        require(len(indices) <= 1 and all(rows.rank == 1 for rows in indices), "indices must hold at most one vector")
        require_shapes(handles, specs[:count], gradient, specs[count], indices[0] if indices else None)
        for name, spec in zip(scalars, specs[count + 1 :]):
            require_rank(name, spec, 0)
        return Checked(*[specs[0].shape] * count)

    @twin.kernel
    def kernel(*inputs: Any, flag: bool) -> Any:
        *arrays, indices = inputs
        results = [array.copy() for array in arrays[:count]]
        values = {name: x[()] for name, x in zip(scalars, arrays[count + 1 :])} | dict.fromkeys(flags, flag)
        step(partial(formula, **values), results, arrays[count], indices[0] if indices else None)
        return tuple(results) if count > 1 else results[0]


class InPlace(Kernel):
    language = "C"

    def __init__(self, op: Op, layout: Layout, validate: Callable[..., None] | None) -> None:
        super().__init__(op.name, "T=float32|float64", "", "CPU", 100)
        names = [argument.name for argument in op.signature.inputs]
        self._layout, self._validate, self._is_sparse = layout, validate, "indices" in names
        self._order = [
            *map(names.index, [*layout.handles, layout.gradient, *layout.scalars, *["indices"] * self._is_sparse])
        ]

    def prepare(self, plan: Plan) -> Callable[..., Any]:
        twin, handles, gradient, scalars, flags = self._layout
        count, order, is_sparse, validate = len(handles), self._order, self._is_sparse, self._validate
        grad, *others = (plan.input_specs[at] for at in order[count:])
        dtype, attrs = grad.dtype, {name: plan.attrs[name] for name in flags}
        runner = partial(_runner, twin, plan.placement, any(attrs.values()), tuple(others[: len(scalars)]), is_sparse)
        # A sparse update is planned when a call shows the variable's shape. It declines for all shapes, or none.
        run_on = runner(*[spec_of(dtype, (1,)) if is_sparse else grad] * 2)

        def dense_step(buffers: list[Array], inputs: Sequence[Array]) -> None:
            require_shapes(handles, buffers, gradient, inputs[0], None)
            run_on([*buffers, *inputs, *buffers])

        def sparse_step(buffers: list[Array], inputs: Sequence[Array]) -> None:
            *values, indices = inputs
            require_shapes(handles, buffers, gradient, values[0], indices)
            try:
                runner(spec_of(dtype, buffers[0].shape), grad)(
                    [*buffers, *values, np.asarray(indices, np.int64), *buffers]
                )
            except errors.InvalidArgumentError as error:
                raise errors.InvalidArgumentError(error.message.removeprefix(f"{twin}: ")) from None

        def update(*arrays: Array) -> None:
            states = [VariableState.of(handle, dtype, name) for name, handle in zip(handles, arrays)]
            if validate:
                validate(**{name: x[()] for name, x in zip(scalars, arrays[count + 1 :])}, **attrs)
            with_buffers(states, sparse_step if is_sparse else dense_step, arrays[count:])

        def run(*tensors: Any) -> list[Any]:
            try:
                update(*[array_of(tensors[at]) for at in order])
            except Exception as error:
                reraise(self.op, error)
            return []

        run.bound = update, [*map(Slot, order)]  # type: ignore[attr-defined]  # Graphs call this, with arrays.
        return run


@lru_cache(256)
def _runner(
    name: str, placement: Placement, flag: bool, scalars: tuple[Spec, ...], is_sparse: bool, variable: Spec, grad: Spec
) -> Callable[[list[Any]], None]:
    twin = find_op(name)
    specs = [*[variable] * len(twin.signature.outputs), grad, *scalars, *[spec_of(int64, grad.shape[:1])] * is_sparse]
    call = Call(twin, {"T": grad.dtype, "N": int(is_sparse), "flag": flag})
    plan = Plan(call.placed(placement), specs, [None] * len(specs))
    if plan.native is None or not plan.native.kernel.may_alias:
        raise DeclinedError(f"{name} has no C kernel that works in place")
    return plan.native.run_on
