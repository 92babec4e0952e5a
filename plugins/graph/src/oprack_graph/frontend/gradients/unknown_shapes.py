"""The gradient of a call whose sizes are unknown while tracing.

Its rule runs on symbolic sizes, and so adds ordinary nodes. A rule that has to know more is deferred to the run.
"""

from __future__ import annotations

import copy
import operator
from collections.abc import Hashable, Sequence
from functools import partial, reduce
from typing import Any

import oprack
from oprack import DType, Tensor, errors, raw_ops
from oprack.pack import Trait, cast
from oprack.pack.process import raise_if_signal
from oprack.pack.runtime import Backward, Call, Plan, Undecided, innermost_interceptor, interceptors, rules_of
from oprack.pack.staging import signature_of
from oprack_graph.backends.replay import Stage
from oprack_graph.frontend.gradients.deferred import defer_gradients, dense_type
from oprack_graph.frontend.gradients.forms import join, split
from oprack_graph.frontend.static_shapes import Proofs, proof_of
from oprack_graph.frontend.tensor import Origin, Trace, TracedTensor, UnrankedShape, sizes_of
from oprack_graph.symbolic.calls import SymbolicSpec
from oprack_graph.symbolic.facts import Facts
from oprack_graph.symbolic.polynomials import Atom
from oprack_graph.symbolic.sizes import Dim, Size, key_of, materialiser
from oprack_graph.traits import has

_OPS = {operator.floordiv: "FloorDiv", max: "Maximum"}


def backward_of(
    tracer: Trace, proofs: Proofs, call: Call, inputs: Sequence[Tensor], outputs: Sequence[Tensor]
) -> Backward | None:
    rules = rules_of(call.op.name)
    if rules and rules[0].function is None:
        return None
    count, end = len(inputs), len(inputs) + len(outputs)

    def backward(grads: Sequence[Any], needed: tuple[bool, ...]) -> Sequence[Any]:
        if not rules:
            raise LookupError(f"{call.op.name} has no gradient; add one with RegisterGradient, or use stop_gradient")
        if (results := _traced_now(call, inputs, outputs, grads, needed, proofs)) is not None:
            return results
        grad_form, grad_tensors = split(list(grads))

        def gradients(*tensors: Tensor) -> Sequence[Any]:
            plan = call.specialise(tensors[:count])
            if plan is None:
                raise Undecided
            rule = plan.backward(tensors[:count], tensors[count:end], needed)
            return rule(join(grad_form, tensors[end:]), needed) if rule else [None] * count

        types = [dense_type(x) if a and b else None for x, a, b in zip(inputs, needed, _has_rule(call))]
        if has(call, Trait.LIST_GRADIENT) and types[-1]:
            types[-1] = oprack.variant
        if not any(types):
            return [None] * count
        return defer_gradients(tracer, gradients, [*inputs, *outputs, *grad_tensors], types)

    return backward


def _has_rule(call: Call) -> list[bool]:
    """Say of each input whether a rule gives it a gradient."""
    found = [False] * len(call.input_dtypes)
    for argument, place in zip(call.op.signature.inputs, call.input_places):
        rule = next((rule for rule in rules_of(call.op.name) if not rule.inputs or argument.name in rule.inputs), None)
        for at in range(len(found))[place] if isinstance(place, slice) else [place]:
            found[at] = rule is not None and rule.function is not None
    return found


def _traced_now(
    call: Call,
    inputs: Sequence[Tensor],
    outputs: Sequence[Tensor],
    grads: Sequence[Any],
    needed: tuple[bool, ...],
    proofs: Proofs,
) -> Sequence[Any] | None:
    """Apply the rules to symbolic sizes, or return None if they cannot do with those."""
    if (plan := _plan_for_rules(call, inputs, outputs, proofs)) is None or innermost_interceptor() is None:
        return None
    graphs = [(active.graph, len(active.graph.nodes)) for active in interceptors() if isinstance(active, Stage)]
    try:
        with materialiser.scoped(_Materialiser([*inputs, *outputs])):
            rule = plan.backward(inputs, outputs, needed)
            return Facts().run(partial(rule, grads, needed)) if rule else [None] * len(inputs)
    except (Undecided, TypeError, ValueError, AttributeError, errors.InvalidArgumentError) as error:
        raise_if_signal(error)  # A real fault shows again when the deferred rule runs.
    for graph, length in graphs:
        graph.nodes[length:] = [node for node in graph.nodes[length:] if not node.has_effects]
    return None


def _plan_for_rules(call: Call, inputs: Sequence[Tensor], outputs: Sequence[Tensor], proofs: Proofs) -> Plan | None:
    """Return a plan with all that is proven, unless a rule names something that is not."""
    try:
        proof = proof_of(call, inputs, proofs)
    except errors.OpError as error:
        raise_if_signal(error)
        return None
    functions = [rule.function for rule in rules_of(call.op.name) if rule.function is not None]
    if proof.plan is None or any(not proof.unsure.isdisjoint(signature_of(each).parameters) for each in functions):
        return None
    plan = copy.copy(proof.plan)
    plan.input_specs = [SymbolicSpec(tensor.dtype, _shape_for_rules(tensor)) for tensor in inputs]
    plan.output_shapes = [_shape_for_rules(tensor) for tensor in outputs]
    return plan


def _shape_for_rules(tensor: Tensor) -> Any:
    return UnrankedShape(tensor) if (sizes := sizes_of(tensor)) is None else sizes


class _Materialiser:
    """Adds the nodes that compute a size. It looks first among the shapes of the call's own tensors."""

    def __init__(self, tensors: Sequence[Tensor]) -> None:
        self._origins: dict[Hashable, Origin] = {
            key_of(size): Origin(tensor, axis)
            for tensor in reversed(tensors)
            if isinstance(tensor, TracedTensor)
            for axis, size in enumerate(tensor.sizes or ())
        }
        self._made: dict[Hashable, Tensor] = {}

    def __call__(self, size: Size, dtype: DType | None) -> Tensor:
        dtype = dtype or oprack.int32
        return cast(self._of(size, dtype if dtype is oprack.int32 else oprack.int64), dtype)

    def _of(self, dim: Dim, dtype: DType) -> Tensor:
        if not isinstance(dim, Size):
            return oprack.constant(dim, dtype)
        key = key_of(dim), dtype
        if key not in self._made:
            if (origin := self._origins.get(key[0])) is not None:
                self._made[key] = _read(origin, dtype)
            else:
                terms: list[list[Any]] = [
                    [*(self._of_atom(atom, dtype) for atom in monomial), *[factor] * (factor != 1 or not monomial)]
                    for monomial, factor in dim.polynomial.items()
                ]
                self._made[key] = reduce(operator.add, [reduce(operator.mul, term) for term in terms])
        return self._made[key]

    def _of_atom(self, atom: Atom, dtype: DType) -> Tensor:
        if origin := self._origins.get(key_of(Size({(atom,): 1}))) or atom.origin:
            assert isinstance(origin, Origin)
            return _read(origin, dtype)
        if atom.function not in _OPS:
            raise Undecided
        x, y = (self._of(argument, dtype) for argument in atom.arguments)
        return getattr(raw_ops, _OPS[atom.function])(x=x, y=y)


def _read(origin: Origin, dtype: DType) -> Tensor:
    if origin.is_element:
        vector = cast(raw_ops.Reshape(tensor=origin.tensor, shape=[-1]), dtype)
    else:
        vector = raw_ops.Shape(input=origin.tensor, out_type=dtype)
    return raw_ops.GatherV2(params=vector, indices=origin.position, axis=0)
