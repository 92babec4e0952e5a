"""Gradients through `cond` and `while_loop`.

A branch or a body is differentiated symbolically into two graphs: one that also returns what the gradient needs,
and one that computes it. The node records which of them ran, with those tensors; its gradient's node runs the record
backwards. So nothing is computed twice, and random numbers and other effects happen once.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import oprack
from oprack import Tensor, raw_ops
from oprack.pack import Trait, box
from oprack.pack.runtime import Backward, Call, adopt, array_of, find_op, innermost_interceptor, invoke, unobserved
from oprack_graph.flow import arguments_of, invariants_of
from oprack_graph.frontend.gradients.arrays import uses_arrays
from oprack_graph.frontend.gradients.deferred import Deferred, defer_gradients, dense_forms, pull_back
from oprack_graph.frontend.structure import join, split
from oprack_graph.frontend.tensor import TracedTensor, variable_of
from oprack_graph.frontend.tracer import Tracer, is_differentiable
from oprack_graph.ir import GraphFunction
from oprack_graph.replay import replay, run_flow
from oprack_graph.traits import DEFERRED, has

_MAX_PAIRS = 64


class FlowCall(Call):
    """A branch or a loop, as a tape inside a trace sees it."""

    def backward(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], wanted: tuple[bool, ...]) -> Backward:
        first = outputs[0]
        assert isinstance(first, TracedTensor)

        def backward(grads: Sequence[Any], needed: tuple[bool, ...]) -> Sequence[Any]:
            recording, record = _start_recording(first, needed)
            grad_form, grad_tensors = split(list(grads))
            count = len(inputs)

            def gradients(*tensors: Tensor) -> Sequence[Any]:
                tape, sources, results = array_of(tensors[count]).item()
                return pull_back(tape, results, sources, join(grad_form, tensors[count + 1 :]))

            def from_scratch(*tensors: Tensor) -> Sequence[Any]:
                return gradients(*tensors[:count], recording(*tensors[:count])[-1], *tensors[count + 1 :])

            tensors, forms = [*inputs, record, *grad_tensors], dense_forms(inputs, needed)
            return defer_gradients(gradients, tensors, inputs, forms, False, from_scratch, recording.has_effects)

        return backward


def _start_recording(output: TracedTensor, needed: Sequence[bool]) -> tuple[_Recording, Tensor]:
    """Make the node of this output keep a record, now that a gradient is wanted, and return the record's tensor."""
    node = output.value.node
    assert node is not None
    if node.op != DEFERRED:
        call, recording = node.call, _Recording(node.call, node.has_effects)
        code = Deferred(recording, None if node.has_effects else recording, False, node.is_stateful, node.has_effects)
        attrs = {"Tin": tuple(call.input_dtypes), "Tout": (*call.output_dtypes, oprack.variant), "f": code}
        node._become(Call(find_op(DEFERRED), attrs), node.inputs)
        node.outputs[-1].shape = ()
    recording = node.call.attrs["f"].code
    recording.wanted = [before or now for before, now in zip(recording.wanted, needed)]
    return recording, oprack.stop_gradient(TracedTensor(output.tracer, node.outputs[-1]))


class _Record(NamedTuple):
    tape: Any
    sources: Sequence[Tensor]
    outputs: Sequence[Tensor]


class _Recording:
    """Runs a branch or a loop under a tape of its own, and returns the outputs and the record."""

    def __init__(self, call: Call, has_effects: bool) -> None:
        self.call = call
        self.has_effects = has_effects
        self.wanted = [False] * len(call.input_dtypes)
        is_loop = has(call, Trait.LOOP)
        self._unchanged = invariants_of(call.attrs["body"]) if is_loop else [False] * len(call.output_dtypes)
        self._carried = [not fixed for fixed in self._unchanged] if is_loop else [False] * len(self.wanted)
        self._pairs: dict[Hashable, _Pair | None] = {}

    def __call__(self, *inputs: Tensor) -> list[Tensor]:
        # Whoever is watching, such as another tape, has to see each op.
        apply, test = (self._apply, _unobserved) if innermost_interceptor() is None else (replay, replay)
        sources = [raw_ops.Identity(input=x) if is_wanted else x for x, is_wanted in zip(inputs, self.wanted)]
        with oprack.GradientTape(persistent=True, watch_accessed_variables=False) as tape:
            tape.watch([source for source, is_wanted in zip(sources, self.wanted) if is_wanted])
            outputs = run_flow(self.call, sources, apply, test)
        return [*outputs, adopt(box(_Record(tape, sources, outputs)), oprack.variant)]

    def _apply(self, function: GraphFunction, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        key = function, *[variable_of(tensor) or array_of(tensor).shape for tensor in inputs]
        pair = self._pairs.get(key, False)
        if pair is False:
            if len(self._pairs) >= _MAX_PAIRS:
                self._pairs.clear()
            watched = arguments_of(self.call, [a or b for a, b in zip(self.wanted, self._carried)])
            pair = self._pairs[key] = _differentiate(function, inputs, watched, self._unchanged)
        if not isinstance(pair, _Pair):
            return replay(function, inputs)
        changed = iter(invoke(_PairCall(pair), inputs))
        return [inputs[at] if fixed else next(changed) for at, fixed in enumerate(self._unchanged)]


def _unobserved(function: GraphFunction, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
    with unobserved():
        return function.run(inputs)


class _Pair(NamedTuple):
    forward: GraphFunction  # From the inputs to the outputs and the residuals.
    backward: GraphFunction  # From the gradients of the `reached` outputs, and the residuals, to those of the inputs.
    dtypes: Sequence[oprack.DType]
    reached: Sequence[int]
    form: Any


def _differentiate(
    function: GraphFunction, inputs: Sequence[Tensor], watched: Sequence[bool], unchanged: Sequence[bool]
) -> _Pair | None:
    """Return None if some output has no gradient. That is an error only if it is needed, which a tape will find."""
    if uses_arrays(function):
        return None  # The types of their gradients are found only as they arrive.
    try:
        with Tracer(function.name).tracing() as forward:
            parameters = [forward.parameter_like(tensor) for tensor in inputs]
            with oprack.GradientTape(watch_accessed_variables=False) as tape:
                tape.watch([parameter for parameter, is_watched in zip(parameters, watched) if is_watched])
                outputs = [x for x, fixed in zip(replay(function, parameters), unchanged) if not fixed]
            reached = [
                at for at, x in enumerate(outputs) if is_differentiable(x.dtype) and x.dtype is not oprack.resource
            ]
            with Tracer(function.name + "_gradient").tracing() as backward:
                grads = [backward.parameter_like(outputs[at]) for at in reached]
                form, results = split(pull_back(tape, [outputs[at] for at in reached], parameters, grads))
                gradient_values = [backward.value_of(tensor) for tensor in results]
            gradient = backward.function(grads, gradient_values)
            used = [value in gradient._last_uses for value in gradient.inputs[len(grads) :]]
            residuals = [tensor for tensor, is_used in zip(backward.captures, used) if is_used]
            gradient = backward.function(grads, gradient_values, residuals)
            values = [forward.value_of(tensor) for tensor in (*outputs, *residuals)]
    except LookupError:
        return None
    return _Pair(forward.function(parameters, values), gradient, [x.dtype for x in outputs], reached, form)


class _PairCall(Call):
    """One run of a branch or a body, as a single entry on the record's tape. It is no op, so it has no attrs."""

    has_differentiable_output = True

    def __init__(self, pair: _Pair) -> None:
        self._pair = pair
        self.output_dtypes = list(pair.dtypes)

    def execute(self, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        results = _unobserved(self._pair.forward, inputs)
        self._residuals = results[len(self.output_dtypes) :]
        return results[: len(self.output_dtypes)]

    def backward(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], wanted: tuple[bool, ...]) -> Backward:
        pair, residuals = self._pair, self._residuals

        def backward(grads: Sequence[Any], needed: tuple[bool, ...]) -> Sequence[Any]:
            upstream = [
                raw_ops.ZerosLike(x=outputs[at]) if grads[at] is None else grads[at].as_tensor() for at in pair.reached
            ]
            return list(join(pair.form, pair.backward.run([*upstream, *residuals])))

        return backward
