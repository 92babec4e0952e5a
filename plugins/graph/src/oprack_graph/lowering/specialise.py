"""Binds nodes to shapes, whose sizes may be symbolic: each gets a plan, and what is then known is computed."""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

import oprack
from oprack import Tensor
from oprack.pack import VALUES, Array, Trait
from oprack.pack.process import raise_if_signal
from oprack.pack.runtime import Call, Plan, Undecided, VariableState, adopt, array_of, kernels_of
from oprack_graph.flow import arguments_of, branches_of, choose, is_flow, is_guard
from oprack_graph.ir import Body, GraphFunction, Node, Shape, Value, constant
from oprack_graph.lowering import settings
from oprack_graph.lowering.plans import Checker, Planned
from oprack_graph.lowering.values import Formula, computed, content_of, is_fixed, is_symbolic, of_content
from oprack_graph.passes.constant_folding import MAX_GROWTH, evaluate
from oprack_graph.passes.cse import call_key, is_plain, tensor_key
from oprack_graph.shapes import is_known, read_as_call
from oprack_graph.symbolic.calls import contents_after, fits, follows_sizes
from oprack_graph.symbolic.facts import Guards
from oprack_graph.symbolic.sizes import key_of
from oprack_graph.symbolic.structures import sizes_in
from oprack_graph.traits import has, is_branch, is_control, may_touch_any_variable

_SMALLEST_SHARED = 64  # Smaller results are cheaper to compute again than to look up.


class Folded:
    """Constants computed from others. Programs keep it alive, so those for other shapes share its weights."""

    def __init__(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
        self.inputs = inputs  # The key holds their ids.
        self.outputs = outputs


@dataclass
class Shared:
    """What all the programs of one function have in common."""

    simplified: Callable[[GraphFunction], GraphFunction]
    folded: weakref.WeakValueDictionary[Hashable, Folded] = field(default_factory=weakref.WeakValueDictionary)


class SeenVariable(NamedTuple):
    handle: Array
    shape: Shape


def variable_shape(handle: Array) -> Shape:
    held = handle.item() if handle.size == 1 else None
    return held.shape if type(held) is VariableState else None


class Specialiser:
    """Collects nodes, which are `Planned` where they can be. A shape in a value is whole or None."""

    def __init__(self, shared: Shared, guards: Guards) -> None:
        self.nodes: list[Node] = []
        self.folded: list[Folded] = []
        self.refused: set[Node] = set()  # Those whose check failed. They fail again in their turn.
        self.variables_seen: list[SeenVariable] = []
        self._shared, self._guards, self._checker = shared, guards, Checker(guards)
        self._handles: dict[Value, Array] = {}
        self._trusts_variables = True  # Until a node may have changed the shape of one.

    def note_handle(self, value: Value, handle: Array) -> None:
        """Learn a handle whose variable's shape is in the segment's key."""
        self._handles[value] = handle

    def must_wait(self, node: Node, inputs: Sequence[Value]) -> bool:
        """Say whether a node is better planned later, when the shapes of its inputs are known."""
        return any(value.shape is None for value in inputs) and not is_flow(node.call)

    def add(self, node: Node, inputs: Sequence[Value], prefix: str = "", sized: bool = False) -> Sequence[Value]:
        """Specialise a node, and return its outputs. If it is `sized`, its attrs hold symbolic sizes."""
        call, name = node.call, prefix + node.name
        if is_control(call) and (outputs := self._inlined(node, inputs, name)) is not None:
            return outputs
        new = Node(name, call, inputs)
        if self._can_plan(node, inputs):
            try:
                new = self._checker.planned(name, call, inputs, sized)
            except Exception as error:
                raise_if_signal(error)
                self.refused.add(new)
        if isinstance(new, Planned) and (outputs := self._known_outputs(new)) is not None:
            return outputs
        if oprack.resource in call.input_dtypes or call.op.traits:
            self._follow_variables(new)
        self.nodes.append(new)
        return new.outputs

    def _can_plan(self, node: Node, inputs: Sequence[Value]) -> bool:
        call = node.call
        if is_flow(call) or type(call) is not Call or any(value.shape is None for value in inputs):
            return False
        if node.op not in settings.planned_ops:
            kernels_of(node.op)
            settings.planned_ops.add(node.op)
        return all(is_fixed(inputs[index]) for index in call.static_inputs)

    def _inlined(self, node: Node, inputs: Sequence[Value], name: str) -> Sequence[Value] | None:
        """Put in the node's place the branch that sizes decide on, an assertion, or a deferred gradient's graph."""
        call, function = node.call, None
        if is_branch(call) and is_flow(call) and inputs[0].shape == () and is_fixed(inputs[0]):
            selector = content_of(inputs[0]) if inputs[0].constant is None else array_of(inputs[0].constant)
            function = None if selector is None else branches_of(call)[choose(call, selector)]
        elif is_guard(call, inputs, self._shared.simplified) and inputs[0].shape == ():
            function = call.attrs["else_branch"]
        elif has(call, Trait.CALL) and isinstance(call.attrs["f"], Body) and all(map(_is_plain, inputs)):
            function = call.attrs["f"]._expand(inputs)
        if function is None:
            return None
        function, before, trusted = self._shared.simplified(function), len(self.nodes), self._trusts_variables
        new = dict(zip(function.inputs, arguments_of(call, inputs)))
        for inner in function.nodes:
            new.update(
                zip(inner.outputs, self.add(inner, [new.get(value, value) for value in inner.inputs], name + "/"))
            )
        if is_branch(call) and any(self.must_wait(added, added.inputs) for added in self.nodes[before:]):
            del self.nodes[before:]  # It is faster as a function of its own, which can have segments.
            self._trusts_variables = trusted
            return None
        return [new.get(value, value) for value in function.outputs]

    def _known_outputs(self, node: Planned) -> Sequence[Value] | None:
        """Return the outputs if there is nothing left to do at run time."""
        plan, inputs = node.plan, node.inputs
        if plan.op.view and _is_same_shape(node.outputs[0].shape, inputs[0].shape):
            return inputs[:1]
        if plan.op.equivalent_read is not None:
            return self._read(node)
        if not is_plain(node) or (node.checked and sizes_in(plan.attrs)):  # Only a bound program knows such attrs.
            return None
        is_measure = has(plan, Trait.SHAPE_ONLY) and all(
            value.dtype in VALUES or plan.op.size_kernel for value in inputs
        )
        if not is_measure and not all(map(is_fixed, inputs)):
            return None
        if all(value.constant is not None for value in inputs):
            return self._fold(plan, [value.constant for value in inputs if value.constant is not None])
        if follows_sizes(plan) and not (node.checked and (node.checked.unsure or node.checked.is_opaque)):
            try:
                given = [] if is_measure else [*map(content_of, inputs)]
                contents = self._guards.without_pins(lambda: contents_after(plan, given))
            except Undecided:
                contents = None
            if contents is not None and all(map(fits, contents, plan.output_dtypes)):
                return [*map(of_content, contents, plan.output_dtypes)]
        if is_measure:
            return self._fold_without_data(node)
        return self._computed(node)

    def _fold_without_data(self, node: Planned) -> Sequence[Value] | None:
        specs = node.plan.input_specs
        if node.checked or sum(spec.size * spec.dtype.size for spec in specs) > MAX_GROWTH:
            return None
        return self._fold(node.plan, [adopt(np.zeros(spec.shape, spec.dtype.numpy), spec.dtype) for spec in specs])

    def _computed(self, node: Planned) -> Sequence[Value] | None:
        """Leave a small result to be computed when the program is bound. A large one is made at each call."""
        shapes = [value.shape for value in node.outputs]
        for value in node.outputs:
            if value.shape is None:
                is_small = all(not is_symbolic(x.shape or ()) and math.prod(x.shape or ()) <= 64 for x in node.inputs)
            else:
                is_small = not is_symbolic(value.shape) and math.prod(value.shape) * value.dtype.size <= MAX_GROWTH
            if not is_small:
                return None
        try:
            return computed(node.plan.general(), node.inputs, shapes)
        except Exception as error:
            raise_if_signal(error)
            self.refused.add(node)
            return None

    def _fold(self, plan: Plan, tensors: Sequence[Tensor]) -> Sequence[Value] | None:
        is_shared = any(spec.size >= _SMALLEST_SHARED for spec in plan.input_specs)
        key = (call_key(plan), *map(tensor_key, tensors)) if is_shared else None
        if (folded := self._shared.folded.get(key)) is None:
            if (outputs := evaluate(plan, tensors)) is None:
                return None
            folded = Folded(tensors, outputs)
        if key is not None:
            self.folded.append(folded := self._shared.folded.setdefault(key, folded))
        return [constant(tensor) for tensor in folded.outputs]

    def _read(self, node: Planned) -> Sequence[Value] | None:
        """Give a read the shape that follows from its variable's, which the segment's key holds."""
        handle, shape = self._handles.get(node.inputs[0]), self._shape_behind(node.inputs[0])
        if handle is None or not is_known(shape):
            return None
        inputs = [Value(handle.item().dtype, shape), *node.inputs[1:]]
        try:
            call, extra = read_as_call(node.plan, inputs)
            like = self._checker.planned(node.name, call, [*inputs, *map(constant, extra)])
        except Exception as error:
            raise_if_signal(error)
            return None
        node.outputs[0].shape = like.outputs[0].shape
        return self._known_outputs(like) if has(call, Trait.SHAPE_ONLY) else None

    def _follow_variables(self, node: Node) -> None:
        """Stop trusting the shapes of variables after a node that may change one."""
        call = node.call
        if not node.has_effects or has(call, Trait.KEEPS_SHAPES):
            return
        if has(call, Trait.ASSIGNS):
            self._trusts_variables &= _is_same_shape(self._shape_behind(node.inputs[0]), node.inputs[1].shape)
        elif is_control(call) or may_touch_any_variable(call) or any(map(self._may_be_variable, node.inputs)):
            self._trusts_variables = False

    def _may_be_variable(self, value: Value) -> bool:
        if value.dtype is not oprack.resource or (value.node and has(value.node.call, Trait.MAKES_HANDLES)):
            return False
        handle = self._handles.get(value) if value.constant is None else array_of(value.constant)
        return handle is None or type(handle.item() if handle.size == 1 else None) is VariableState

    def _shape_behind(self, value: Value) -> Shape:
        handle = self._handles.get(value)
        if handle is None or not self._trusts_variables:
            return None
        self.variables_seen.append(SeenVariable(handle, variable_shape(handle)))
        return self.variables_seen[-1].shape


def _is_same_shape(first: Shape, second: Shape) -> bool:
    """Say whether two shapes are the same formulas. It adds no guard."""
    return first is not None and second is not None and [*map(key_of, first)] == [*map(key_of, second)]


def _is_plain(value: Value) -> bool:
    return value.shape is not None and not is_symbolic(value.shape) and type(value) is not Formula
