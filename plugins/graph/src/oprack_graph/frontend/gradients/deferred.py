"""A node that stands for a gradient rule: traced once its shapes are known, or else run with the graph."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import oprack
from oprack import DType, Tensor, errors, raw_ops
from oprack.pack import VALUES, Array, Checked, Trait, define
from oprack.pack.process import raise_if_signal
from oprack.pack.runtime import Call, Undecided, adopt, array_of, invoke, make_call
from oprack_graph.frontend.gradients.forms import join, pull_back, split, zero_gradient
from oprack_graph.frontend.tensor import Trace, TracedTensor, sizes_of, variable_of
from oprack_graph.ir import Body, GraphFunction, Value
from oprack_graph.traits import DEFERRED


@dataclass(eq=False)
class Deferred(Body):
    """The `func` attr of the op."""

    code: Callable[..., Sequence[Tensor]]
    new_tracer: Callable[[str], Trace]
    is_stateful: bool = False
    has_effects: bool = False

    def __call__(self, *inputs: Tensor) -> Sequence[Tensor]:
        return self.code(*inputs)

    def _expand(self, inputs: Sequence[Value]) -> GraphFunction | None:
        try:
            with self.new_tracer("gradient").tracing() as tracer:
                parameters = [tracer.parameter(value.dtype, value.shape) for value in inputs]
                for parameter, value in zip(parameters, inputs):
                    parameter.known = value.constant
                    parameter.variable = None if value.constant is None else variable_of(value.constant)
                outputs = [tracer.value_of(tensor) for tensor in self.code(*parameters)]
            return tracer.function(parameters, outputs, ())
        except (Exception, Undecided) as error:
            raise_if_signal(error)
            return None  # It runs eagerly instead, where a real fault is raised in its turn.


deferred = define(
    DEFERRED + "(input: *Tin; Tout: list[type], f: func) -> output: *Tout", "Calls a `Deferred`.", stateful=True
)
deferred.declare(Trait.CALL)


@deferred.check
def check_deferred(call: Call) -> Checked:
    return Checked(None, dtypes=call.input_dtypes)


@deferred.kernel(widen=False)
def deferred_kernel(input: Sequence[Array], dtypes: Sequence[DType], f: Deferred) -> list[Array]:
    return [array_of(tensor) for tensor in f(*map(adopt, input, dtypes))]


@deferred.gradient(fill=False)
def deferred_gradient(grads: Any, f: Deferred, all_inputs: Sequence[Tensor], needed: Sequence[bool]) -> list[Any]:
    """Differentiate the code by running it again under a tape."""
    count, (grad_form, grad_tensors) = len(all_inputs), split(grads)

    def gradients(*tensors: Tensor) -> Sequence[Any]:
        sources = [raw_ops.Identity(input=tensor) for tensor in tensors[:count]]  # One may be passed twice.
        with oprack.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch([source for source, is_needed in zip(sources, needed) if is_needed])
            outputs = f(*sources)
        return pull_back(tape, outputs, sources, join(grad_form, tensors[count:]))

    types = [dense_type(source) if is_needed else None for source, is_needed in zip(all_inputs, needed)]
    return defer_gradients(f.new_tracer("gradient"), gradients, [*all_inputs, *grad_tensors], types)


def dense_type(source: Tensor) -> DType | None:
    """Return the type of a tensor's gradient."""
    if source.dtype is not oprack.resource:
        return source.dtype
    variable = variable_of(source)
    return variable.dtype if variable else None


def defer_gradients(
    tracer: Trace, gradients: Callable[..., Sequence[Any]], inputs: Sequence[Tensor], types: Sequence[DType | None]
) -> list[Any]:
    """Add a node for `gradients(*inputs)`: a gradient of each of `types` for the first inputs, unless that is None.

    A node's outputs are fixed when it is added, so each is dense, and zero if the rule turns out to give None.
    """

    def code(*tensors: Tensor) -> list[Tensor]:
        found = zip(gradients(*tensors), tensors, types)
        return [_dense(grad, source, dtype) for grad, source, dtype in found if dtype is not None]

    body = Deferred(code, type(tracer), any(tensor.dtype not in VALUES for tensor in inputs))
    attrs = {"Tout": [dtype for dtype in types if dtype is not None], "f": body}
    outputs = iter(invoke(make_call(DEFERRED, [inputs], attrs), inputs))
    results = [None if dtype is None else next(outputs) for dtype in types]
    for result, source in zip(results, inputs):
        if isinstance(result, TracedTensor):
            variable = variable_of(source)
            result.expect_shape(sizes_of(source) if variable is None else variable.declared_shape)
    return results


def _dense(grad: Any, source: Tensor, dtype: DType) -> Tensor:
    if grad is None:
        return zero_gradient(source, dtype)
    if grad.dtype is not dtype:
        raise errors.UnimplementedError(f"a traced gradient is {grad.dtype} where {dtype} was expected")
    return grad.as_tensor()
