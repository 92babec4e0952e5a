"""Runs kernels that are Python functions over NumPy arrays."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from oprack import errors
from oprack._dispatch.failures import reraise
from oprack._dispatch.parameters import Slot, bind_parameters, slots_of
from oprack._registry.kernel import DeclinedError, Kernel
from oprack._values.dtypes import HALVES, DType, string
from oprack._values.quiet import quiet_context
from oprack._values.spec import Spec, spec_of
from oprack._values.tensor import Tensor, view_of, wrap

if TYPE_CHECKING:
    from oprack._dispatch.plan import Plan


class NumPyKernel(Kernel):
    language = "NumPy"

    def __init__(
        self,
        op: str,
        function: Callable[..., Any],
        types: str,
        features: str,
        device: str,
        priority: int,
        when: Callable[..., bool] | None,
        widen: bool,
        requires: str = "",
    ) -> None:
        super().__init__(op, types, features, device, priority)
        self.function = function
        self.when = when
        self.widen = widen
        self._conditions["requires"] = requires

    @property
    def name(self) -> str:
        return getattr(self.function, "__qualname__", self.language)

    def prepare(self, plan: Plan) -> Callable[..., Any]:
        if self.when is not None and not plan.apply(self.when):
            raise DeclinedError("its `when` is false")
        arguments = plan.op.signature.inputs
        inputs = [plan.values[at] if a.static else Slot(at) for a, at in zip(arguments, plan.input_places)]
        narrow = [self.widen and dtype in HALVES for dtype in plan.input_dtypes]
        for position, (argument, at) in enumerate(zip(arguments, plan.input_places)):
            if argument.static and isinstance(at, int) and narrow[at]:
                inputs[position] = inputs[position].astype(np.float32)  # type: ignore[union-attr]
        named = (
            plan._shapes_by_name() | plan.attrs | {a.name: item for a, item in zip(arguments, inputs)} | plan.derived
        )
        function, template = bind_parameters(self.function, inputs, {"call": plan} | named)
        slots = slots_of(template)
        to_widen = [index for index, is_narrow in enumerate(narrow) if is_narrow and index not in plan.static_inputs]
        finish = _finisher(plan)
        op = self.op

        def compute(tensors: tuple[Any, ...]) -> Any:
            # A static input may be a list or a number here. Its array is in the template already.
            arrays: list[Any] = [tensor._array if type(tensor) is Tensor else None for tensor in tensors]
            for index in to_widen:
                arrays[index] = arrays[index].astype(np.float32)
            values = template.copy()
            for position, where in slots:
                values[position] = arrays[where]
            return finish(function(*values))

        packed_view = plan.op.view and plan.output_dtypes[0] is string and plan.output_specs[0]

        def run(*tensors: Tensor) -> Any:
            if packed_view and tensors[0]._pointer is not None:
                return view_of(tensors[0], packed_view)
            try:
                return quiet_context().run(compute, tensors)
            except Exception as error:
                reraise(op, error)

        # A graph calls the function itself, inside `quiet_context()`, with an array in place of each `Slot`.
        run.bound = None if to_widen else (function, template)  # type: ignore[attr-defined]
        return run


def _finisher(plan: Plan) -> Callable[[Any], Any]:
    """Return the function that makes tensors of what a kernel returns."""
    converters = list(map(_converter, plan.output_dtypes, plan.output_specs))
    places = plan.output_places
    if plan.op.signature.has_one_output:
        return converters[0]

    def finish(result: Any) -> list[Tensor]:
        results = () if not places else (result,) if len(places) == 1 else result
        flat = [item for at, value in zip(places, results) for item in (value if isinstance(at, slice) else [value])]
        if len(results) != len(places) or len(flat) != len(converters):
            raise errors.InternalError(f"the kernel did not return {len(converters)} arrays")
        return [convert(item) for convert, item in zip(converters, flat)]

    return finish


def _converter(dtype: DType, spec: Spec | None) -> Callable[[Any], Tensor]:
    storage = dtype.numpy

    def convert(result: Any) -> Tensor:
        if result is None:
            raise errors.InternalError("the kernel returned None")
        array = np.asarray(result, storage, "C")
        if spec is None:
            return wrap(array, spec_of(dtype, array.shape))
        if array.shape != spec.shape:
            raise errors.InternalError(f"the kernel's result has shape {array.shape}, but the check said {spec.shape}")
        return wrap(array, spec)

    return convert
