"""Lets C kernels, which never see a handle, update variables in place.

`ResourceApplyAdam` has a twin, `_ApplyAdam`, from plain tensors to their next values. A C kernel of the twin that has
`OPRACK_MAY_ALIAS` is run with each variable's buffer as both an input and an output.
"""

from collections.abc import Callable, Sequence
from typing import Any

from oprack import float32
from oprack.pack import Array, Checked, Op, Spec, define, require_rank, require_same_shape
from oprack.pack.runtime import Call, DeclinedError, Kernel, Plan, Slot, VariableState, array_of, reraise
from oprack_train._buffers import require_shapes, with_buffers


def add_twin(op: Op, handles: list[str], gradient: str, formula: Callable[..., None]) -> None:
    """Define the twin of a dense update. Its `flag` is the update's attr, such as `use_nesterov`, if there is one."""
    scalars = [argument.name for argument in op.signature.inputs if argument.name not in (*handles, gradient)]
    flags = [attr.name for attr in op.signature.attrs if attr.name not in ("use_locking", "T")]
    names, count = [*handles, gradient, *scalars], len(handles)
    twin = define(
        f"{op.name.replace('Resource', '_')}({', '.join(f'{name}: T' for name in names)}; flag: bool = False)"
        f" -> {', '.join(f'next_{name}: T' for name in handles)}",
        f"Returns the values that {op.name} would give its variables.",
        T=float32,
    )

    @twin.check
    def check(*specs: Spec) -> Checked:
        require_same_shape(**dict(zip(names, specs[: count + 1])))
        for name, spec in zip(scalars, specs[count + 1 :]):
            require_rank(name, spec, 0)
        return Checked(*[specs[0].shape] * count)

    @twin.kernel
    def kernel(*arrays: Array, flag: bool) -> Any:
        results = tuple(array.flatten() for array in arrays[:count])
        values = {name: x[()] for name, x in zip(scalars, arrays[count + 1 :])} | dict.fromkeys(flags, flag)
        formula(*results, grad=arrays[count].ravel(), **values)
        results = tuple(result.reshape(arrays[0].shape) for result in results)
        return results if count > 1 else results[0]

    _InPlace(op, twin, count, flags).register()


class _InPlace(Kernel):
    language = "C"

    def __init__(self, op: Op, twin: Op, count: int, flags: Sequence[str]) -> None:
        super().__init__(op.name, "T=float32", "", "CPU", 100)
        self._twin, self._count, self._flags = twin, count, flags
        self._names = [argument.name for argument in twin.signature.inputs]
        self._order = [*map([argument.name for argument in op.signature.inputs].index, self._names)]

    def prepare(self, plan: Plan) -> Callable[..., Any]:
        count, order, handles, gradient = self._count, self._order, self._names[: self._count], self._names[self._count]
        specs = [plan.input_specs[at] for at in order[count:]]
        call = Call(self._twin, {"T": float32, "flag": any(plan.attrs[name] for name in self._flags)})
        twin = Plan(call.placed(plan.placement), [specs[0]] * count + specs, [None] * len(order))
        if twin.native is None or not twin.native.kernel.may_alias:
            raise DeclinedError(f"{self._twin.name} has no C kernel that works in place")
        run_on = twin.native.run_on

        def step(buffers: list[Array], inputs: Sequence[Array]) -> None:
            require_shapes(handles, buffers, gradient, inputs[0], None)
            run_on([*buffers, *inputs, *buffers])

        def update(*arrays: Array) -> None:
            states = [VariableState.of(handle, float32, name) for name, handle in zip(handles, arrays)]
            with_buffers(states, step, arrays[count:])

        def run(*tensors: Any) -> list[Any]:
            try:
                update(*[array_of(tensors[at]) for at in order])
            except Exception as error:
                reraise(self.op, error)
            return []

        run.bound = update, [*map(Slot, order)]  # type: ignore[attr-defined]  # Graphs call this, with arrays.
        return run
