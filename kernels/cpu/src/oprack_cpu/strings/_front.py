"""Kernels that turn a call into calls of private C ops, on tensors, so that strings stay packed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from oprack import Tensor, errors
from oprack.pack import Spec
from oprack.pack.process import raise_if_signal
from oprack.pack.runtime import Call, DeclinedError, Kernel, Plan, find_op, kernels_of, objection, spec_of

Run = Callable[..., Any]


class Front(Kernel):
    """`make(plan)` gives the function that runs the plan. That returns None for data that it leaves to NumPy."""

    language = "C, through Python"

    def __init__(self, op: str, types: str, make: Callable[[Plan], Run]) -> None:
        super().__init__(op, types, "", "CPU", priority=50)
        self._make = make

    def prepare(self, plan: Plan) -> Run:
        attempt, fallback = self._make(plan), list[Run]()

        def run(*inputs: Tensor) -> Any:
            try:
                if (result := attempt(*inputs)) is not None:
                    return result
            except errors.OpError as error:  # The NumPy kernel takes more, and words its errors for this op.
                raise_if_signal(error)
            if not fallback:
                fallback.append(reference_for(plan))
            return fallback[0](*inputs)

        return run


def front(*ops: str, types: str = "") -> Callable[[Callable[[Plan], Run]], None]:
    def register(make: Callable[[Plan], Run]) -> None:
        for op in ops:
            Front(op, types, make).register()

    return register


def reference_for(plan: Plan) -> Run:
    """Return the prepared NumPy kernel."""
    for kernel in kernels_of(plan.op.name):
        if kernel.language == "NumPy" and objection(kernel, plan.attrs, plan.placement) is None:
            try:
                return kernel.prepare(plan)
            except DeclinedError:
                continue
    raise errors.NotFoundError(f"{plan.op.name}: no kernel takes these values")


def planned(op: str, specs: Sequence[Spec], **attrs: Any) -> Plan:
    """Plan a private op. No tape or tracer sees it run, since it is part of another op."""
    return Plan(Call(find_op(op), attrs), specs, [None] * len(specs))


class PrivateCall:
    """A private op for one plan of another, and tables that seldom change their shape. Keeps its last plan at hand."""

    def __init__(self, op: str, **attrs: Any) -> None:
        self._op, self._attrs = op, attrs
        self._last: tuple[object, Plan | None] = None, None

    def __call__(self, key: object, *inputs: Tensor) -> Any:
        """`key` is equal only for inputs of the same types and shapes."""
        known, plan = self._last
        if plan is None or known != key:
            plan = planned(self._op, [spec_of(x.dtype, tuple(x.shape)) for x in inputs], **self._attrs)
            self._last = key, plan
        return plan.run(*inputs)
