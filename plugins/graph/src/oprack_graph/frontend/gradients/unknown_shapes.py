"""The gradient of a call whose shapes are unknown while tracing: its rule is applied when they are known."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from oprack import Tensor
from oprack.pack.runtime import Backward, Call, rules_of
from oprack_graph.frontend.gradients.deferred import Form, defer_gradients, dense_forms
from oprack_graph.frontend.samples import sample_of
from oprack_graph.frontend.structure import join, split
from oprack_graph.frontend.tracer import Tracer


def backward_of(call: Call, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Backward | None:
    rules = rules_of(call.op.name)
    if rules and rules[0].function is None:
        return None
    count, end = len(inputs), len(inputs) + len(outputs)

    def backward(grads: Sequence[Any], needed: tuple[bool, ...]) -> Sequence[Any]:
        if not rules:
            raise LookupError(f"{call.op.name} has no gradient; add one with RegisterGradient, or use stop_gradient")
        grad_form, grad_tensors = split(list(grads))

        def gradients(*tensors: Tensor) -> Sequence[Any]:
            plan = call.specialise(tensors[:count])
            if plan is None:
                raise LookupError("a static input is not known yet")
            rule = plan.backward(tensors[:count], tensors[count:end], needed)
            results = rule(join(grad_form, tensors[end:]), needed) if rule else [None] * count
            return [result if is_needed else None for result, is_needed in zip(results, needed)]

        tensors = [*inputs, *outputs, *grad_tensors]
        forms = _forms_in_sample(gradients, tensors) or dense_forms(inputs, needed)
        return defer_gradients(gradients, tensors, inputs, forms) if any(forms) else [None] * count

    return backward


def _forms_in_sample(gradients: Callable[..., Sequence[Any]], tensors: Sequence[Tensor]) -> list[Form] | None:
    """Try the rule on sample shapes, to see which gradients are None and which are sparse."""
    try:
        with Tracer("sample").tracing() as tracer:
            stand_ins = []
            for tensor in tensors:
                sample = sample_of(tensor, 0)
                is_usable = sample is tensor or type(sample) is Tensor
                stand_ins.append(sample if is_usable else tracer.parameter_like(tensor if sample is None else sample))
            parts = [split(grad) for grad in gradients(*stand_ins)]
    except Exception:
        return None
    return [kind and (kind, [tensor.dtype for tensor in flat]) for kind, flat in parts]
