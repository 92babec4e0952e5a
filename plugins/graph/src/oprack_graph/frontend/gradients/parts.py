"""Differentiates a branch or a loop's body into two graphs: forward, which also returns residuals, and backward.

A residual is a tensor of the forward pass that the backward one needs. So nothing is computed twice, and random
numbers and other effects happen once.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import oprack
from oprack import DType, IndexedSlices, Tensor
from oprack.pack import cast
from oprack_graph.backends.replay import replay
from oprack_graph.flow import source_of
from oprack_graph.frontend.gradients.forms import pull_back, zero_gradient
from oprack_graph.frontend.tensor import Trace, TracedTensor, is_differentiable, variable_of
from oprack_graph.ir import GraphFunction, Shape, Value


class Backward(NamedTuple):
    """`function` takes the gradients of some outputs, and then `needs`: values of the forward graph."""

    function: GraphFunction
    needs: list[Value]
    types: dict[int, DType]  # For each input that has a gradient. `function` returns these in order of position.
    sparse: frozenset[int]  # The inputs for which it returns two tensors: values, and indices.


class Part:
    """A function, traced again under a tape."""

    def __init__(self, tracer: Trace, tape: Any, parameters: list[TracedTensor], outputs: list[Tensor]) -> None:
        self.tracer, self._tape, self.parameters, self._outputs = tracer, tape, parameters, outputs

    def backward(
        self,
        upstream: Mapping[int, tuple[DType, Shape]],
        sources: Collection[int],
        filled: Mapping[int, DType],
        may_be_sparse: Collection[int] = (),
    ) -> Backward:
        """Trace the gradients of `sources` from those of the outputs in `upstream`. None is 0 for `filled`."""
        with self.tracer.nested(self.tracer.graph.name + "_gradient").tracing() as tracer:
            grads = {at: tracer.parameter(*upstream[at]) for at in sorted(upstream)}
            targets, positions = [self._outputs[at] for at in grads], sorted(sources)
            found = pull_back(self._tape, targets, [self.parameters[at] for at in positions], [*grads.values()])
            results: dict[int, list[Tensor]] = {}
            for at, grad in zip(positions, found):
                if isinstance(grad, IndexedSlices) and at in may_be_sparse:
                    results[at] = [grad.values, cast(grad.indices, oprack.int64)]
                elif grad is not None and filled.get(at, grad.dtype) is grad.dtype:
                    results[at] = [grad.as_tensor()]
                elif at in filled:
                    results[at] = [zero_gradient(self.parameters[at], filled[at])]
            values = [tracer.value_of(tensor) for tensors in results.values() for tensor in tensors]
        whole = tracer.function([*grads.values()], values)
        used = {*whole.outputs, *(value for node in whole.nodes for value in node.inputs)}
        captures = [tensor for tensor, value in zip(tracer.captures, whole.inputs[len(grads) :]) if value in used]
        return Backward(
            tracer.function([*grads.values()], values, captures),
            [source_of(self.tracer.value_of(tensor)) for tensor in captures],
            {at: tensors[0].dtype for at, tensors in results.items()},
            frozenset(at for at, tensors in results.items() if len(tensors) > 1),
        )

    def position_of(self, value: Value) -> int | None:
        """Return which input a value of the forward graph is."""
        return next((at for at, parameter in enumerate(self.parameters) if parameter.value is value), None)

    def forward(self, residuals: Sequence[Value]) -> GraphFunction:
        return self.tracer.function(self.parameters, [*map(self.tracer.value_of, self._outputs), *residuals], ())


@contextmanager
def traced_part(
    outer: Trace, function: GraphFunction, inputs: Sequence[Tensor], shapes: Sequence[Shape], watched: Collection[int]
) -> Iterator[Part]:
    with outer.nested(function.name).tracing() as tracer:
        parameters = [tracer.parameter(tensor.dtype, shape) for tensor, shape in zip(inputs, shapes)]
        for parameter, tensor in zip(parameters, inputs):
            parameter.variable = variable_of(tensor)
        with oprack.GradientTape(persistent=True, watch_accessed_variables=False) as tape:
            tape.watch([parameters[at] for at in watched])
            outputs = replay(function, parameters)
        yield Part(tracer, tape, parameters, outputs)


def reached_outputs(function: GraphFunction, inputs: Collection[int]) -> set[int]:
    """Return the outputs that may have a gradient with respect to some inputs."""
    reached = {function.inputs[at] for at in inputs}
    for node in function.nodes:
        if not reached.isdisjoint(node.inputs):
            reached.update(value for value in node.outputs if is_differentiable(value.dtype))
    return {at for at, value in enumerate(function.outputs) if value in reached}
