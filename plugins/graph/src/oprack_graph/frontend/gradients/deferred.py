"""A node that stands for Python code: traced once its shapes are known, or else run with the graph."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import oprack
from oprack import DType, IndexedSlices, Tensor, errors, raw_ops
from oprack.pack import VALUES, Array, Checked, define
from oprack.pack.runtime import Call, adopt, array_of, invoke, make_call
from oprack_graph.frontend.gradients.arrays import is_array_flow
from oprack_graph.frontend.structure import DENSE, join, split
from oprack_graph.frontend.tensor import TracedTensor, shape_of, variable_of
from oprack_graph.frontend.tracer import Tracer
from oprack_graph.ir import GraphFunction, Value
from oprack_graph.traits import DEFERRED

Code = Callable[..., Sequence[Tensor]]


@dataclass(eq=False)
class Deferred:
    """The `func` attr of the op."""

    code: Code
    pure_code: Code | None  # Gives the same outputs when run again, under a tape. None if nothing does.
    can_trace: bool = True
    is_stateful: bool = False
    has_effects: bool = False

    def __call__(self, *inputs: Tensor) -> Sequence[Tensor]:
        return self.code(*inputs)

    def trace(self, inputs: Sequence[Value]) -> GraphFunction | None:
        """Return the graph for inputs of known shape, or None if the code needs values that are not constant."""
        try:
            with Tracer("gradient").tracing() as tracer:
                parameters = [tracer.parameter(value.dtype, value.shape) for value in inputs]
                for parameter, value in zip(parameters, inputs):
                    parameter.known = value.constant
                    parameter.variable = None if value.constant is None else variable_of(value.constant)
                outputs = [tracer.value_of(tensor) for tensor in self.code(*parameters)]
            return tracer.function(parameters, outputs, ())
        except Exception:
            return None  # It runs eagerly instead, where a real fault is raised in its turn.


deferred = define(
    DEFERRED + "(input: *Tin; Tout: list[type], f: func) -> output: *Tout", "Calls a `Deferred`.", stateful=True
)


@deferred.check
def check_deferred(call: Call) -> Checked:
    return Checked(None, dtypes=call.input_dtypes)


@deferred.kernel(widen=False)
def deferred_kernel(input: Sequence[Array], dtypes: Sequence[DType], f: Deferred) -> list[Array]:
    return [array_of(tensor) for tensor in f(*map(adopt, input, dtypes))]


@deferred.gradient(fill=False)
def deferred_gradient(grads: Any, f: Deferred, all_inputs: Sequence[Tensor], needed: Sequence[bool]) -> list[Any]:
    """Differentiate the code by running it again under a tape."""
    pure_code, count = f.pure_code, len(all_inputs)
    if pure_code is None:
        raise errors.UnimplementedError("a gradient through a cond or a while_loop with effects has no gradient itself")
    grad_form, grad_tensors = split(list(grads))

    def gradients(*tensors: Tensor) -> Sequence[Any]:
        sources = [raw_ops.Identity(input=tensor) for tensor in tensors[:count]]  # One may be passed twice.
        with oprack.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch([source for source, is_needed in zip(sources, needed) if is_needed])
            outputs = pure_code(*sources)
        return pull_back(tape, outputs, sources, join(grad_form, tensors[count:]))

    forms = dense_forms(all_inputs, needed)
    return defer_gradients(gradients, [*all_inputs, *grad_tensors], all_inputs, forms, can_trace=f.can_trace)


def pull_back(tape: Any, outputs: Sequence[Tensor], sources: Sequence[Tensor], grads: Sequence[Any]) -> list[Any]:
    reached = [(output, grad) for output, grad in zip(outputs, grads) if grad is not None]
    return list(tape.gradient([output for output, _ in reached], list(sources), [grad for _, grad in reached]))


Form = tuple[int, list[DType]] | None  # What a gradient is, as in structure.py, and the types of its tensors.


def dense_forms(sources: Sequence[Tensor], needed: Sequence[bool]) -> list[Form]:
    def form(source: Tensor) -> Form:
        if isinstance(source, TracedTensor) and is_array_flow(source.value):
            return DENSE, [oprack.variant]
        if source.dtype is not oprack.resource:
            return DENSE, [source.dtype]
        variable = variable_of(source)
        return (DENSE, [variable.dtype]) if variable else None

    return [form(source) if is_needed else None for source, is_needed in zip(sources, needed)]


def defer_gradients(
    gradients: Callable[..., Sequence[Any]],
    inputs: Sequence[Tensor],
    sources: Sequence[Tensor],
    forms: Sequence[Form],
    can_trace: bool = True,
    pure_gradients: Callable[..., Sequence[Any]] | None = None,
    has_effects: bool = False,
) -> list[Any]:
    """Add a node for `gradients(*inputs)`: a gradient for each of the sources, which are the first inputs.

    A node's outputs are fixed when it is added, so each gradient is made to take the form that is promised now.
    """

    def flattened(function: Callable[..., Sequence[Any]]) -> Code:
        return lambda *tensors: split(list(map(_in_form, function(*tensors), forms, tensors)))[1]

    is_stateful = any(tensor.dtype not in VALUES for tensor in inputs)
    pure_code = None if has_effects else flattened(pure_gradients or gradients)
    attrs = {
        "Tout": [dtype for form in forms if form for dtype in form[1]],
        "f": Deferred(flattened(gradients), pure_code, can_trace, is_stateful),
    }
    results = join([form and form[0] for form in forms], invoke(make_call(DEFERRED, [inputs], attrs), inputs))
    for result, source in zip(results, sources):
        _shape_like(result, source)
    return list(results)


def _in_form(grad: Any, form: Form, source: Tensor) -> Any:
    if form is None:
        return None
    kind, dtypes = form
    if grad is None and dtypes[0] is oprack.variant and source.dtype.is_floating:  # A flow that no gradient reached.
        grad = raw_ops.TensorListReserve(element_shape=-1, num_elements=2**31 - 1, element_dtype=source.dtype)
    if grad is None:
        is_handle = source.dtype is oprack.resource
        grad = raw_ops.ZerosLike(x=raw_ops.ReadVariableOp(resource=source, dtype=dtypes[0]) if is_handle else source)
    if grad.dtype is not dtypes[0]:
        raise errors.UnimplementedError(f"a traced gradient is {grad.dtype} where {dtypes[0]} was expected")
    if kind == DENSE:
        return grad.as_tensor()
    if not isinstance(grad, IndexedSlices):
        grad = IndexedSlices(grad, np.arange(grad.shape[0]), np.array(grad.shape, np.int64))
    parts = [grad.values, grad.indices, grad.dense_shape][:kind]
    return IndexedSlices(*[x if x.dtype is dtype else raw_ops.Cast(x=x, DstT=dtype) for x, dtype in zip(parts, dtypes)])


def _shape_like(grad: Any, source: Tensor) -> None:
    variable = variable_of(source)
    shape = shape_of(source) if variable is None else variable.declared_shape
    if isinstance(grad, TracedTensor):
        grad.value.shape = shape
        samples = getattr(source, "samples", None)
        grad.samples = samples if grad.dtype is source.dtype else None
    elif isinstance(grad, IndexedSlices) and isinstance(grad.values, TracedTensor) and shape:
        grad.values.value.shape = (None, *shape[1:])
        for part, size in zip((grad.indices, grad.dense_shape), (None, len(shape))):
            if isinstance(part, TracedTensor):
                part.value.shape = (size,)
