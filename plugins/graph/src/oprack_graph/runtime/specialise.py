"""Binds nodes to concrete shapes: each gets a plan, and what is then known becomes a constant."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from oprack import Tensor
from oprack.pack import NUMBERS, Array, Trait
from oprack.pack.runtime import Call, Plan, VariableState, adopt, array_of, kernels_of, spec_of
from oprack_graph.flow import arguments_of, branches_of, choose, is_flow
from oprack_graph.ir import GraphFunction, Node, Shape, Value, constant
from oprack_graph.passes.constant_folding import MAX_GROWTH, constants_of, evaluate
from oprack_graph.passes.cse import call_key, tensor_key
from oprack_graph.runtime import settings
from oprack_graph.shapes import MEASURES, is_known, measure, shape_of_read
from oprack_graph.traits import DEFERRED, has, is_branch, is_control

if TYPE_CHECKING:
    from oprack_graph.runtime.executable import Build

_SMALLEST_SHARED = 64  # Smaller results are cheaper to compute again than to look up.
_FILLERS = {"ZerosLike": 0, "OnesLike": 1}


class _Folded:
    """Constants computed from others. Programs keep it alive, so plans for other shapes share its weights."""

    def __init__(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
        self.inputs = inputs  # The key holds their ids.
        self.outputs = outputs


class _SeenVariable(NamedTuple):
    handle: Array
    shape: Shape


def variable_shape(handle: Array) -> Shape:
    held = handle.item() if handle.size == 1 else None
    return held.shape if type(held) is VariableState else None


class Specialiser:
    """Collects nodes whose `call` is a `Plan`, where there can be one. A shape in a value is whole or None."""

    def __init__(self, build: Build) -> None:
        self.build = build
        self.nodes: list[Node] = []
        self.folded: list[_Folded] = []
        self.variables_seen: list[_SeenVariable] = []
        self._handles: dict[Value, Array] = {}
        self._trusts_variables = True  # Until a node may have changed the shape of one.

    def note_handle(self, value: Value, handle: Array) -> None:
        """Learn a handle whose variable's shape is in the segment's key."""
        self._handles[value] = handle

    def must_wait(self, node: Node, inputs: Sequence[Value]) -> bool:
        """Say whether a node is better planned later, when the shapes of its inputs are known."""
        return any(value.shape is None for value in inputs) and not is_flow(node.call)

    def add(self, node: Node, inputs: Sequence[Value], prefix: str = "") -> Sequence[Value]:
        """Specialise a node, and return its outputs."""
        call, name = node.call, prefix + node.name
        if is_branch(node.call) and is_flow(call) and inputs[0].constant is not None and inputs[0].shape == ():
            branch = branches_of(call)[choose(call, array_of(inputs[0].constant))]
            before = len(self.nodes)
            outputs = self._inline(branch, arguments_of(call, inputs), name)
            if not any(self.must_wait(added, added.inputs) for added in self.nodes[before:]):
                return outputs
            del self.nodes[before:]  # It is faster as a function of its own, which can have segments.
        if node.op == DEFERRED and call.attrs["f"].can_trace and not self.must_wait(node, inputs):
            function = call.attrs["f"].trace(inputs)
            if function is not None:
                return self._inline(function, inputs, name)

        plan = None if is_flow(call) else self._plan(node, inputs)
        if plan is not None and (known := self._known_outputs(node, plan, inputs)) is not None:
            return known
        new = Node(name, plan or call, inputs)
        for value, spec in zip(new.outputs, plan.output_specs if plan else ()):
            value.shape = spec.shape if spec else None
        self._follow_variables(new)
        self.nodes.append(new)
        return new.outputs

    def _inline(self, function: GraphFunction, inputs: Sequence[Value], name: str) -> Sequence[Value]:
        function = self.build.executable(function).function
        new = dict(zip(function.inputs, inputs))
        for node in function.nodes:
            new.update(zip(node.outputs, self.add(node, [new.get(value, value) for value in node.inputs], name + "/")))
        return [new.get(value, value) for value in function.outputs]

    def _plan(self, node: Node, inputs: Sequence[Value]) -> Plan | None:
        if type(node.call) is not Call or any(value.shape is None for value in inputs):  # A subclass has its own way.
            return None
        values = [None if value.constant is None else array_of(value.constant) for value in inputs]
        if any(values[index] is None for index in node.call.static_inputs):
            return None
        if node.op not in settings.planned_ops:
            kernels_of(node.op)
            settings.planned_ops.add(node.op)
        try:
            return Plan(node.call, [spec_of(value.dtype, value.shape) for value in inputs], values)  # type: ignore[arg-type]
        except Exception:
            return None  # It fails again in its turn, after the effects that come before it.

    def _known_outputs(self, node: Node, plan: Plan, inputs: Sequence[Value]) -> Sequence[Value] | None:
        """Return the outputs if there is nothing left to do at run time."""
        if node.op in MEASURES:
            return [constant(tensor) for tensor in measure(plan, [spec.shape for spec in plan.input_specs])]
        if plan.op.view and plan.output_shapes[0] == inputs[0].shape:
            return inputs[:1]
        if node.op in _FILLERS:
            spec = plan.input_specs[0]
            if spec.dtype in NUMBERS and spec.size * spec.dtype.size <= MAX_GROWTH:
                return [constant(adopt(np.full(spec.shape, _FILLERS[node.op], spec.dtype.numpy), spec.dtype))]
        if node.op == "VariableShape" and is_known(shape := self._shape_behind(inputs[0])):
            return [constant(adopt(np.array(shape), plan.output_dtypes[0]))]
        tensors = constants_of(node, inputs)
        outputs = None if tensors is None else self._fold(plan, tensors)
        return None if outputs is None else [constant(tensor) for tensor in outputs]

    def _fold(self, plan: Plan, tensors: Sequence[Tensor]) -> Sequence[Tensor] | None:
        is_shared = any(spec.size >= _SMALLEST_SHARED for spec in plan.input_specs)
        key = (call_key(plan), *map(tensor_key, tensors)) if is_shared else None
        folded = self.build.folded.get(key)
        if folded is None:
            try:
                outputs = evaluate(plan, tensors)
            except Exception:
                return None
            if outputs is None or key is None:
                return outputs
            folded = self.build.folded[key] = _Folded(tensors, outputs)
        self.folded.append(folded)
        return folded.outputs

    def _follow_variables(self, node: Node) -> None:
        """Give a read the shape that its variable has now, which the segment's key holds."""
        if has(node.call, Trait.READS_ONLY) and isinstance(node.call, Plan):
            shape = shape_of_read(node.call, self._shape_behind(node.inputs[0]), [v.shape for v in node.inputs])
            if is_known(shape):
                node.outputs[0].shape = shape
        elif node.op == "AssignVariableOp":
            shape = self._shape_behind(node.inputs[0])
            self._trusts_variables &= shape is not None and shape == node.inputs[1].shape
        elif has(node.call, Trait.RUNS_PYTHON) or is_control(node.call) or node.op in (DEFERRED, "DestroyResourceOp"):
            self._trusts_variables &= not node.has_effects

    def _shape_behind(self, value: Value) -> Shape:
        handle = self._handles.get(value)
        if handle is None or not self._trusts_variables:
            return None
        self.variables_seen.append(_SeenVariable(handle, variable_shape(handle)))
        return self.variables_seen[-1].shape
