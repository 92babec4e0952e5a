"""The interceptor that turns calls into nodes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Self

from oprack import DType, Tensor, errors
from oprack.pack.runtime import Backward, BaseVariable, Call, Placement, invoke, unobserved
from oprack_graph.backends.replay import Stage
from oprack_graph.flow import is_flow, with_functions
from oprack_graph.frontend.gradients.custom import attach_gradients, has_python_gradient
from oprack_graph.frontend.gradients.nodes import FlowCall
from oprack_graph.frontend.static_shapes import Proofs, ShapeError, infer, infer_flow
from oprack_graph.frontend.tensor import TracedTensor, is_constant, is_differentiable, shape_of, variable_of
from oprack_graph.ir import Graph, GraphFunction, Node, Shape, Value, constant
from oprack_graph.passes.cse import is_plain
from oprack_graph.passes.rebuild import rebuild
from oprack_graph.passes.streams import with_own_streams
from oprack_graph.symbolic.sizes import materialiser
from oprack_graph.traits import DEFERRED


class Tracer(Stage):
    """Tensors of an enclosing trace become `captures`: further inputs, which the caller passes.

    With `captures_all`, so do the eager tensors that a gradient could reach, for tapes outside to see.
    """

    def __init__(self, name: str, captures_all: bool = False) -> None:
        self.graph = Graph(name)
        self.captures: list[Tensor] = []
        self.is_open = True
        self._proofs: Proofs = {}
        self._is_lenient = False
        self._captures_all = captures_all
        self._outside: dict[int, tuple[Tensor, Value]] = {}  # By id.
        self._custom: list[tuple[Node, Call, Sequence[Tensor], Sequence[Tensor]]] = []
        self._next_name = ""

    def nested(self, name: str, captures_all: bool = False) -> Self:
        """Return a tracer for a part of a gradient. It may be in a branch that never runs, so it refuses no call."""
        tracer = type(self)(name, captures_all)
        tracer._is_lenient = True
        return tracer

    @contextmanager
    def tracing(self) -> Iterator[Self]:
        """Record the calls inside a `with` block, which nothing outside it sees."""
        try:
            with unobserved(), materialiser.scoped(None), self:
                yield self
                attach_gradients(self, self._custom)
        finally:
            self.is_open = False
            self._custom = []

    def parameter(self, dtype: DType, shape: Shape, name: str = "") -> TracedTensor:
        return TracedTensor(self, self.graph.input(dtype, shape, name))

    def parameter_like(self, tensor: Tensor) -> TracedTensor:
        parameter = self.parameter(tensor.dtype, shape_of(tensor))
        parameter.variable = variable_of(tensor)
        return parameter

    def value_of(self, tensor: Tensor) -> Value:
        if isinstance(tensor, TracedTensor):
            if tensor.tracer is self:
                return tensor.value
            if not tensor.tracer.is_open:
                raise errors.InvalidArgumentError(
                    f"{tensor!r} belongs to {tensor.tracer.graph.name}, whose trace has ended; return it from there"
                )
        if id(tensor) not in self._outside:
            if type(tensor) is not Tensor or (self._captures_all and is_differentiable(tensor.dtype)):
                self.captures.append(tensor)
                self._outside[id(tensor)] = tensor, self.graph.input(tensor.dtype, shape_of(tensor), "capture")
            else:
                self._outside[id(tensor)] = tensor, constant(tensor)
        return self._outside[id(tensor)][1]

    def function(
        self, parameters: Sequence[Tensor], outputs: Sequence[Value], captures: Sequence[Tensor] | None = None
    ) -> GraphFunction:
        """Return the finished function. It takes the parameters, then these captures or else its own."""
        inputs = [*parameters, *(self.captures if captures is None else captures)]
        return self.graph.function(outputs, [self.value_of(tensor) for tensor in inputs])

    def on_variable(self, variable: BaseVariable) -> None:
        self.graph.variables[id(variable)] = variable

    def intercept(self, call: Call, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        if isinstance(call, FlowCall) and call.outputs is not None:
            return call.outputs
        call, name, self._next_name = call.general(), self._next_name, ""
        if is_flow(call) and call.placement != Placement():
            call = _placed_inside(call, call.placement)
        call = with_own_streams(call, lambda site: object())  # Each call of a function has streams of its own.
        node = self.graph.add_call(call, [self.value_of(tensor) for tensor in inputs], name)
        outputs = [TracedTensor(self, value) for value in node.outputs]
        if is_flow(call):
            infer_flow(call, inputs, outputs)
        elif node.op != DEFERRED:
            self._infer(node, call, inputs, outputs)
        if has_python_gradient(call):
            node.call = Call(call.op, call.attrs)
            self._custom.append((node, call, inputs, outputs))
        return outputs

    def _infer(self, node: Node, call: Call, inputs: Sequence[Tensor], outputs: Sequence[TracedTensor]) -> None:
        try:
            with materialiser.scoped(None):
                infer(call, inputs, outputs, self._proofs)
        except BaseException as error:
            if self._is_lenient and isinstance(error, ShapeError):
                return
            self.graph.nodes.pop()  # The caller may carry on without it.
            raise
        if is_plain(node) and all(map(is_constant, inputs)):
            for tensor in outputs:
                tensor.recipe = None if tensor.known is not None else (call, inputs)

    def stage(self, call: Call, inputs: Sequence[Tensor], name: str = "") -> Sequence[Tensor]:
        self._next_name = name
        return invoke(FlowCall(call.op, call.attrs) if is_flow(call) else call, inputs)

    def backward_of(self, call: Call, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Backward | None:
        """Return the backward function of a branch, a loop, or a call with unknown sizes."""
        if isinstance(call, FlowCall):
            from oprack_graph.frontend.gradients.control import through_flow

            return partial(through_flow, inputs, outputs)
        from oprack_graph.frontend.gradients.unknown_shapes import backward_of

        return backward_of(self, self._proofs, call, inputs, outputs)


def _placed_inside(call: Call, placement: Placement) -> Call:
    """Hand a scope's choice of kernels down to the nodes of a branch or a loop."""

    def visit(graph: Graph, node: Node, inputs: list[Value]) -> Sequence[Value]:
        inner = _placed_inside(node.call, placement) if is_flow(node.call) else node.call.placed(placement)
        outputs = graph.add_call(inner, inputs, node.name).outputs
        for new, old in zip(outputs, node.outputs):
            new.shape = old.shape
        return outputs

    return with_functions(call, lambda function: rebuild(function, visit))
