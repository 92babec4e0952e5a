"""`Call`: an op with its attrs decided, and so its types, but not yet its shapes."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, TypeAlias

from oprack import errors
from oprack._dispatch.keys import freeze, remember
from oprack._registry.signature import Argument
from oprack._values.dtypes import DType
from oprack._values.spec import Spec, spec_of
from oprack._values.tensor import Array, SymbolicTensor, Tensor

if TYPE_CHECKING:
    from oprack._dispatch.plan import Plan
    from oprack._registry.op import Op

MAX_OUTPUTS = 1 << 20

# From a gradient or None for each output, and which inputs need one, to a gradient or None for each input.
Backward: TypeAlias = Callable[[Sequence[Any], tuple[bool, ...]], Sequence[Any]]


class Placement(NamedTuple):
    """What scopes have asked of the choice of kernel. None leaves that part open."""

    device: str | None = None
    provider: str | None = None
    features: frozenset[str] | None = None


class Call:
    """An op and all of its attrs. Its inputs and outputs are flat sequences of tensors, with lists spliced in."""

    placement = Placement()
    _plan_class: ClassVar[type[Plan]]  # A subclass, which `plan.py` names here.
    site: Hashable = None  # Tells apart the nodes of a graph, for a stateful op that keeps its state itself.

    def __init__(self, op: Op, attrs: dict[str, Any]) -> None:
        self.op = op
        self.attrs = attrs
        self.input_places, self.input_dtypes = _lay_out(op.signature.inputs, attrs)
        self.output_places, self.output_dtypes = _lay_out(op.signature.outputs, attrs)
        self.static_inputs = [
            index
            for argument, place in zip(op.signature.inputs, self.input_places)
            if argument.static
            for index in indices_of(place)
        ]
        self.has_differentiable_output = any(dtype._is_differentiable for dtype in self.output_dtypes)
        self._placed: dict[Placement, Self] = {}

    def execute(self, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        """Run the call now, past every interceptor."""
        for tensor in inputs:
            if isinstance(tensor, SymbolicTensor):
                return tensor.execute(self, inputs)
        return self.specialise(inputs).execute(inputs)  # type: ignore[union-attr]

    def general(self) -> Call:
        """Return this call without what it assumes about its inputs' shapes and values."""
        return self

    def specialise(self, inputs: Sequence[Tensor]) -> Plan | None:
        """Return the plan for these inputs, or None if a symbolic input's shape or static value is unknown."""
        described = describe_inputs(self, inputs)
        if described is None:
            return None
        specs, values = described
        try:
            key = (self, *specs, *[freeze(values[index]) for index in self.static_inputs])
        except TypeError:
            return self._plan_class(self, specs, values)
        plan = self.op._plans.get(key)
        if plan is None:
            plan = self._plan_class(self, specs, values)
            remember(self.op._plans, key, plan)
        return plan

    def backward(
        self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], wanted: tuple[bool, ...]
    ) -> Backward | None:
        """Return the function that differentiates a finished call, or None if no gradient reaches `wanted` inputs."""
        plan = self.specialise(inputs)
        if plan is not None and (None not in plan.output_specs or all(x.shape.is_fully_defined() for x in outputs)):
            return plan.backward(inputs, outputs, wanted)
        symbolic = next(tensor for tensor in (*outputs, *inputs) if isinstance(tensor, SymbolicTensor))
        return symbolic.defer_backward(self, inputs, outputs)

    def placed(self, outer: Placement) -> Self:
        """Return this call as it runs inside one more scope. What inner scopes chose stands."""
        call = self._placed.get(outer)
        if call is None:
            inner = self.placement
            pin = inner if inner.provider else outer
            call = self._placed[outer] = self._with_placement(pin._replace(device=inner.device or outer.device))
        return call

    def _with_placement(self, placement: Placement) -> Self:
        call = self.__copy__()
        call.placement = placement
        return call

    def __copy__(self) -> Self:
        call = object.__new__(type(self))
        vars(call).update(vars(self), _placed={})
        return call

    def __repr__(self) -> str:
        return f"<call of {self.op.name} with {self.attrs}>"


def describe_inputs(call: Call, inputs: Sequence[Tensor]) -> tuple[list[Spec], list[Array | None]] | None:
    """Return what a plan needs of its inputs, or None if some of that is unknown."""
    specs = [tensor._spec for tensor in inputs]
    for index, tensor in enumerate(inputs):
        if specs[index] is None:
            if not tensor.shape.is_fully_defined():
                return None
            specs[index] = spec_of(tensor.dtype, tuple(tensor.shape))
    values: list[Array | None] = [None] * len(inputs)
    for index in call.static_inputs:
        tensor = inputs[index]
        values[index] = tensor.known_value() if isinstance(tensor, SymbolicTensor) else tensor._array
        if values[index] is None:
            return None
    return specs, values


def indices_of(place: int | slice) -> range:
    return range(place.start, place.stop) if isinstance(place, slice) else range(place, place + 1)


def _lay_out(arguments: Sequence[Argument], attrs: dict[str, Any]) -> tuple[list[int | slice], list[DType]]:
    """Return where each argument lies in the flat sequence, and the type of each tensor there."""
    places: list[int | slice] = []
    types: list[DType] = []
    for argument in arguments:
        start = len(types)
        dtype: Any = attrs[argument.type] if isinstance(argument.type, str) else argument.type
        if argument.count_attr:
            count = attrs[argument.count_attr]
            if not 0 <= count <= MAX_OUTPUTS:
                raise errors.InvalidArgumentError(f"{argument.count_attr} must be from 0 to {MAX_OUTPUTS}, not {count}")
            types += [dtype] * count
        else:
            types += dtype if argument.is_list else [dtype]
        places.append(slice(start, len(types)) if argument.is_list else start)
    return places, types
