"""`Plan`: a call specialised to shapes, checked once and bound to a kernel."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Protocol, Self

from oprack import _upcalls
from oprack._dispatch.call import Backward, Call, Placement
from oprack._dispatch.checked import Checked, Shape, flat_shapes, is_whole, require_allocatable
from oprack._dispatch.devices import located
from oprack._dispatch.failures import reraise
from oprack._dispatch.parameters import bind_parameters
from oprack._dispatch.selection import select_kernel
from oprack._registry.kernel import Kernel
from oprack._registry.registry import registry
from oprack._values.spec import Spec, spec_of
from oprack._values.tensor import Array, Tensor, wrap


class PreparedNative(Protocol):
    """A C kernel that is prepared for a plan."""

    kernel: Any
    takes_addresses: bool  # Whether it can run on memory that its caller gives it.

    def run_on(self, arrays: list[Any]) -> None: ...


class Plan(Call):
    """All that depends only on types, shapes, attrs and constant inputs.

    `values` has an array for each static input, and may have one for any other that is constant; the rest are None.
    """

    # Takes the flat inputs. Returns the tensor if the op has just one, and otherwise the flat outputs.
    run: Callable[..., Any]

    def __init__(self, call: Call, specs: Sequence[Spec], values: Sequence[Array | None]) -> None:
        call = self._call = call.general()
        self.op, self.attrs, self.placement, self.site = call.op, call.attrs, call.placement, call.site
        self.input_places, self.input_dtypes = call.input_places, call.input_dtypes
        self.output_places, self.output_dtypes = call.output_places, call.output_dtypes
        self.static_inputs, self.has_differentiable_output = call.static_inputs, call.has_differentiable_output
        self.input_specs = specs
        self.values = values
        self.derived: dict[str, Any] = {}
        self.output_shapes: list[Shape] = [None] * len(self.output_dtypes)
        try:
            self._check()
        except Exception as error:
            reraise(self.op.name, error)
        self.output_specs = [
            spec_of(dtype, shape) if is_whole(shape) else None
            for dtype, shape in zip(self.output_dtypes, self.output_shapes)
        ]
        self._has_one_output = self.op.signature.has_one_output
        self._recipes: dict[tuple[bool, ...], Any] = {}
        self._placed = {}
        self._kernel: Kernel | None = None
        self.run = self._prepare_and_run

    def _check(self) -> None:
        if self.op.checker is None:
            return
        checked = self.apply(self.op.checker)
        if not isinstance(checked, Checked):
            checked = Checked(checked) if self.output_places else Checked()
        self.derived = checked.derived
        self.output_shapes = flat_shapes(checked, self.output_places)
        for shape, dtype in zip(self.output_shapes, self.output_dtypes):
            if is_whole(shape):
                require_allocatable(shape, dtype)

    def apply(self, function: Callable[..., Any]) -> Any:
        """Call a check, or a function with parameters like a check's."""
        arguments = self.op.signature.inputs
        inputs = [(self.values if a.static else self.input_specs)[at] for a, at in zip(arguments, self.input_places)]
        named = {"call": self, **self.attrs, **{a.name: item for a, item in zip(arguments, inputs)}, **self.derived}
        function, values = bind_parameters(function, inputs, named)
        return function(*values)

    def _shapes_by_name(self) -> dict[str, Any]:
        """Return the `<name>_shape` parameters that kernels and gradients may ask for."""
        signature = self.op.signature
        input_shapes = [spec.shape for spec in self.input_specs]
        shapes: dict[str, Any] = {}
        shapes |= {f"{a.name}_shape": self.output_shapes[at] for a, at in zip(signature.outputs, self.output_places)}
        shapes |= {f"{a.name}_shape": input_shapes[at] for a, at in zip(signature.inputs, self.input_places)}
        if self.output_dtypes:
            shapes.setdefault("output_shape", self.output_shapes[0])
            shapes["output_dtype"] = self.output_dtypes[0]
        return shapes

    @property
    def kernel(self) -> Kernel:
        """The kernel that serves this plan. It is chosen and prepared on first use, so tracing pays for neither."""
        if self._kernel is None:
            try:
                kernel, run = select_kernel(self)
            except Exception as error:
                reraise(self.op.name, error)
            self.run = located(self, kernel, run)
            self._kernel = kernel
        return self._kernel

    @property
    def bound(self) -> tuple[Callable[..., Any], Sequence[Any]] | None:
        """A Python kernel's function and its arguments, in which a `Slot` stands for inputs."""
        assert self.kernel
        return getattr(self.run, "bound", None)

    @property
    def native(self) -> PreparedNative | None:
        """The prepared C kernel, if one serves the plan."""
        assert self.kernel
        return getattr(self.run, "native", None)

    def _prepare_and_run(self, *inputs: Tensor) -> Any:
        assert self.kernel
        return self.run(*inputs)

    def execute(self, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        outputs = self.run(*inputs)
        return (outputs,) if self._has_one_output else outputs

    def _with_statics(self, inputs: Sequence[Any]) -> list[Tensor]:
        """Return the inputs with tensors in place of the lists and numbers that callers pass as static inputs."""
        tensors = list(inputs)
        for index in self.static_inputs:
            if type(tensors[index]) is not Tensor:
                tensors[index] = wrap(self.values[index], self.input_specs[index])  # type: ignore[arg-type]
        return tensors

    def general(self) -> Call:
        return self._call

    def specialise(self, inputs: Sequence[Tensor]) -> Plan | None:
        return self._call.specialise(inputs)

    def backward(
        self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], wanted: tuple[bool, ...]
    ) -> Backward | None:
        recipe = self._recipes.get(wanted)
        if recipe is None:
            recipe = self._recipes[wanted] = _upcalls.recipe(self, wanted)
        return recipe.capture(inputs, outputs)

    def __copy__(self) -> Self:
        plan = super().__copy__()
        plan._recipes, plan._kernel, plan.run = {}, None, plan._prepare_and_run
        return plan

    def _with_placement(self, placement: Placement) -> Self:
        plan = super()._with_placement(placement)
        plan._call = self._call._with_placement(placement)
        return plan


def _forget_plans(kind: str, name: str) -> None:
    if kind in ("kernel", "gradient"):
        for op in registry.loaded("op", name):
            op._plans.clear()


Call._plan_class = Plan
registry.listeners.append(_forget_plans)
