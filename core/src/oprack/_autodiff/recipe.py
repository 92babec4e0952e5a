"""Binds an op's gradient rules to a plan: what to keep from the forward call, and how to call them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import MethodType
from typing import TYPE_CHECKING, Any, NamedTuple

from oprack import _ops, errors
from oprack._autodiff.unrolled import is_simple, unrolled
from oprack._autodiff.values import dense, zeros_like
from oprack._dispatch.call import Backward, indices_of
from oprack._dispatch.parameters import Slot, bind_parameters, slots_of
from oprack._registry.gradient import Rule, rules_of
from oprack._values.dtypes import VALUES
from oprack._values.tensor import SymbolicTensor, Tensor

if TYPE_CHECKING:
    from oprack._dispatch.plan import Plan

_NEEDED = object()  # Stands for the parameter `needed`.


class Step(NamedTuple):
    """One call of one rule."""

    rule: Rule
    function: Callable[..., Any]
    template: list[Any]  # Its arguments, with room for the gradient first.
    slots: list[tuple[int, int | slice]]
    needed_at: int  # The position of the parameter `needed`, or 0.
    places: list[int | slice]  # The inputs that its results are for.
    serves: list[int]  # Those of them for which it is the best rule.


class Recipe:
    def __init__(self, plan: Plan, wanted: tuple[bool, ...]) -> None:
        self.name = plan.op.name
        self.input_shapes = [spec.shape for spec in plan.input_specs]
        self.output_places = plan.output_places
        self.grad_shapes = [s if d in VALUES else None for d, s in zip(plan.output_dtypes, plan.output_shapes)]
        self.has_one_output = plan.op.signature.has_one_output
        self.broadcasts = plan.op._broadcasts
        self.steps: list[Step] = []
        rules = rules_of(self.name)
        self.has_rules = bool(rules)
        unserved = {index for index, is_wanted in enumerate(wanted) if is_wanted}
        for rule in rules:
            places = _places_of(rule, plan)
            serves = [index for place in places for index in indices_of(place) if index in unserved]
            unserved -= set(serves)
            if serves and rule.function is not None:
                self.steps.append(_bind(rule, rule.function, plan, places, serves))
        kept = {index for step in self.steps for _, where in step.slots for index in indices_of(where)}
        self.keeps = [index in kept for index in range(len(wanted) + len(plan.output_dtypes))]
        self.capture: Callable[[Sequence[Tensor], Sequence[Tensor]], Backward | None] = self._capture
        if self.steps and self.has_one_output and all(map(is_simple, self.steps)):
            self.capture = unrolled(
                self.steps, plan.input_specs if self.broadcasts else None, self.keeps, self._backward
            )

    def _capture(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Backward | None:
        """Hold on to the tensors that the rules name, and to the mere specs of the others."""
        if not self.steps:
            return None if self.has_rules else self._refuse
        saved = [tensor if keep else tensor._spec or tensor for tensor, keep in zip((*inputs, *outputs), self.keeps)]
        return MethodType(self._backward, saved)

    def _refuse(self, grads: Sequence[Any], needed: tuple[bool, ...]) -> Sequence[Any]:
        raise LookupError(f"{self.name} has no gradient; add one with oprack.RegisterGradient, or use stop_gradient")

    def _backward(self, saved: Sequence[Any], grads: Sequence[Any], needed: tuple[bool, ...]) -> Sequence[Any]:
        results: list[Any] = [None] * len(needed)
        for step in self.steps:
            rule, function, template, slots, needed_at, places, serves = step
            if not any(needed[index] for index in serves):
                continue
            arguments = template.copy()
            arguments[0] = self._upstream(rule, saved, grads)
            for position, where in slots:
                arguments[position] = saved[where]
            if needed_at:
                arguments[needed_at] = tuple([needed[place] for place in places])
            self._distribute(step, function(*arguments), results)
        if self.broadcasts:
            return [r if r is None else _ops.unbroadcast(r, shape) for r, shape in zip(results, self.input_shapes)]
        return results

    def _upstream(self, rule: Rule, saved: Sequence[Any], grads: Sequence[Any]) -> Any:
        """Return the rule's first argument: the gradients, grouped as the outputs are."""
        grads = list(grads) if rule.sparse else [dense(grad) for grad in grads]
        for grad, shape in zip(grads, self.grad_shapes):
            if isinstance(grad, SymbolicTensor):  # Rules count on its shape, which tracing may have lost.
                grad.expect_shape(shape)
        if rule.fill and not self.has_one_output:
            outputs = saved[len(self.input_shapes) :]
            grads = [zeros_like(output) if grad is None else grad for grad, output in zip(grads, outputs)]
        grouped = tuple([grads[place] for place in self.output_places])
        return grouped[0] if len(grouped) == 1 else grouped

    def _distribute(self, step: Step, result: Any, results: list[Any]) -> None:
        is_single = len(step.places) == 1 and (step.rule.inputs or not isinstance(result, list | tuple))
        values = [result] if is_single else result
        if not isinstance(values, list | tuple) or len(values) != len(step.places):
            raise errors.InternalError(f"the gradient of {self.name} must return {len(step.places)} results")
        for place, value in zip(step.places, values):
            indices = indices_of(place)
            items = value if isinstance(place, slice) and value is not None else [value] * len(indices)
            if len(items) != len(indices):
                raise errors.InternalError(f"the gradient of {self.name} must return a list of {len(indices)} results")
            for index, item in zip(indices, items):
                if index in step.serves:
                    results[index] = item


def _places_of(rule: Rule, plan: Plan) -> list[int | slice]:
    if not rule.inputs:
        return list(range(len(plan.input_dtypes)))
    places = {argument.name: place for argument, place in zip(plan.op.signature.inputs, plan.input_places)}
    for name in rule.inputs:
        if name not in places:
            raise errors.InternalError(f"a gradient of {plan.op.name} is for `{name}`, which is not one of its inputs")
    return [places[name] for name in rule.inputs]


def _bind(rule: Rule, function: Callable[..., Any], plan: Plan, places: list[int | slice], serves: list[int]) -> Step:
    signature, count = plan.op.signature, len(plan.input_dtypes)
    inputs = [Slot(place) for place in plan.input_places]
    outputs = [
        Slot(slice(place.start + count, place.stop + count) if isinstance(place, slice) else place + count)
        for place in plan.output_places
    ]
    named = {
        "call": plan.general(),
        "needed": _NEEDED,
        "all_inputs": Slot(slice(0, count)),
        "all_outputs": Slot(slice(count, count + len(plan.output_dtypes))),
        **plan._shapes_by_name(),
        **plan.attrs,
        **{argument.name: slot for argument, slot in zip(signature.outputs, outputs)},
        **{argument.name: slot for argument, slot in zip(signature.inputs, inputs)},
        **plan.derived,
    }
    function, arguments = bind_parameters(function, inputs, named, skip=1)
    template = [None, *arguments]
    needed_at = next((position for position, value in enumerate(template) if value is _NEEDED), 0)
    return Step(rule, function, template, slots_of(template), needed_at, places, serves)
