"""`custom_gradient` inside a trace. Its `grad_fn` refers to traced tensors, so it has to become a graph too."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oprack import Tensor, errors, raw_ops
from oprack.pack.process import raise_if_signal
from oprack.pack.runtime import Backward, Call
from oprack_graph.custom_gradients import GradientMarker
from oprack_graph.frontend.gradients.forms import join, split
from oprack_graph.frontend.tensor import Trace
from oprack_graph.ir import GraphFunction, Node, Value


class TracedGradient(GradientMarker):
    """An IdentityN whose last inputs are there for its gradient: a graph of the upstream gradients and of those."""

    def __init__(
        self, inputs: Sequence[Value], gradient: GraphFunction | Exception, form: Any, reached: Sequence[int]
    ) -> None:
        super().__init__(inputs)
        self._gradient = gradient  # Or why it could not be traced, which matters only if it is needed.
        self._form = form
        self._reached = reached  # The outputs whose gradients it takes.

    def backward(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], wanted: tuple[bool, ...]) -> Backward:
        def backward(grads: Sequence[Any], needed: tuple[bool, ...]) -> Sequence[Any]:
            if isinstance(self._gradient, Exception):
                raise errors.UnimplementedError(
                    f"the grad_fn of a custom_gradient could not be traced: {self._gradient}"
                ) from self._gradient
            upstream = [
                raw_ops.ZerosLike(x=inputs[at]) if grads[at] is None else grads[at].as_tensor() for at in self._reached
            ]
            extra = inputs[len(self._form[0].children) :]
            return [*join(self._form, self._gradient.run([*upstream, *extra])), *[None] * len(extra)]

        return backward


def has_python_gradient(call: Call) -> bool:
    return call.op.name == "IdentityN" and type(call) is not Call and not isinstance(call, GradientMarker)


def attach_gradients(tracer: Trace, calls: Sequence[tuple[Node, Call, Sequence[Tensor], Sequence[Tensor]]]) -> None:
    """Trace each `grad_fn`. This comes last, since one that uses a tape can run once, and the function may want to."""
    positions = {node: at for at, node in enumerate(tracer.graph.nodes)} if calls else {}
    for node, call, inputs, outputs in calls:
        reached = [at for at, tensor in enumerate(outputs) if tensor.dtype.is_floating or tensor.dtype.is_complex]
        gradient: GraphFunction | Exception
        try:
            with tracer.nested("grad_fn", captures_all=True).tracing() as inner:
                grads = {at: inner.parameter_like(outputs[at]) for at in reached}
                everything = (True,) * len(inputs)
                backward: Any = call.backward(inputs, outputs, everything)
                form, results = split(list(backward([grads.get(at) for at in range(len(outputs))], everything)))
                values = [inner.value_of(tensor) for tensor in results]
            gradient = inner.function(list(grads.values()), values)
            extra = [tracer.value_of(tensor) for tensor in inner.captures]
            if any(value.node and positions.get(value.node, len(positions)) >= positions[node] for value in extra):
                raise ValueError("it uses a tensor that is computed after the function that it belongs to")
        except Exception as error:
            raise_if_signal(error)
            gradient, form, extra = error.with_traceback(None), split([])[0], []
        arguments = [*node.inputs, *extra]
        node._become(TracedGradient(arguments, gradient, form, reached), arguments)
