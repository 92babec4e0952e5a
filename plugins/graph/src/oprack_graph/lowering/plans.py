"""Nodes with a plan. Where sizes are symbolic, the check runs on them, and is held to the call at hand."""

from __future__ import annotations

import operator
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from oprack import errors
from oprack.pack import Array
from oprack.pack.process import cached_property, raise_if_signal
from oprack.pack.runtime import Call, Plan, Undecided, array_of, spec_of
from oprack_graph.ir import Node, Value
from oprack_graph.lowering.values import Formula, is_symbolic
from oprack_graph.passes.cse import call_key, tensor_key
from oprack_graph.symbolic.calls import SymbolicSpec, symbolic_plan
from oprack_graph.symbolic.facts import Guards
from oprack_graph.symbolic.polynomials import Atom
from oprack_graph.symbolic.sizes import (
    NONNEGATIVE,
    Dim,
    Size,
    derived,
    derived_atom,
    free_atoms,
    hint,
    is_first_party,
    key_of,
)
from oprack_graph.symbolic.structures import sizes_in, structure_key, substituted


class Planner:
    """Makes a node's plan from plain values of its `arguments`, which are the sizes and the formulas it depends on."""

    def __init__(self, call: Call, inputs: Sequence[Value], with_constants: bool) -> None:
        self._call = call
        self._shapes = [value.shape or () for value in inputs]
        self._constants = [
            array_of(value.constant)
            if value.constant is not None and (with_constants or at in call.static_inputs)
            else None
            for at, value in enumerate(inputs)
        ]
        formulas = {at: value for at in call.static_inputs if isinstance(value := inputs[at], Formula)}
        self._formulas = list(formulas)
        self._has_symbolic_attrs = bool(in_attrs := sizes_in(call.attrs))
        sizes = [*(size for shape in self._shapes for size in shape if type(size) is Size), *in_attrs]
        self._positions = {id(size): at for at, size in enumerate(sizes)}
        self.arguments: tuple[Dim | Atom, ...] = (*sizes, *(value.atom for value in formulas.values()))

    def __call__(self, *arguments: Any) -> Plan:
        call, positions, values = self._call, self._positions, self._constants.copy()
        if self._has_symbolic_attrs:
            call = Call(call.op, substituted(call.attrs, lambda size: arguments[positions[id(size)]]))
        shapes = [
            tuple([n if type(n) is int else arguments[positions[id(n)]] for n in shape]) for shape in self._shapes
        ]
        for at, array in zip(reversed(self._formulas), reversed(arguments)):
            values[at] = array
        return Plan(call, [*map(spec_of, call.input_dtypes, shapes)], values)

    def example(self) -> Plan:
        return self(*map(hint, self.arguments))


class Checked(NamedTuple):
    """What nodes with equal calls and equal symbolic inputs share."""

    plan: Plan
    shapes: Sequence[Any]
    example: Plan
    planner: Planner  # Of plans without the constants that the check does not see.
    unsure: frozenset[str]  # What `plan` derives that is right only for the call at hand.
    is_opaque: bool  # The check cannot work on symbolic sizes, so `plan` is the example.


class Planned(Node):
    """Its `call` is a `Plan`. If that depends on symbolic sizes, the node has `checked`."""

    def __init__(self, name: str, plan: Plan, inputs: Sequence[Value], checked: Checked | None = None) -> None:
        super().__init__(name, plan, inputs)
        self.plan, self.checked = plan, checked
        self.arguments: Sequence[Any] | None = None  # Its NumPy kernel's, with symbolic sizes, if those are known.
        for value, shape in zip(self.outputs, checked.shapes if checked else plan.output_shapes):
            value.shape = None if shape is None or any(size is None for size in shape) else shape

    is_planned = True

    @cached_property
    def attrs(self) -> Mapping[str, Any]:
        attrs = {**self.plan.attrs, **self.plan.derived}
        return _PinningAttrs(attrs, self.checked) if self.checked and self.checked.unsure else attrs

    @cached_property
    def example(self) -> Plan:
        """The plan for the call at hand, with its constants."""
        return self.plan if self.checked is None else Planner(self.plan.general(), self.inputs, True).example()


class _PinningAttrs(Mapping[str, Any]):
    """A rule that reads what is right only for the call at hand ties the program to that call's sizes."""

    def __init__(self, attrs: dict[str, Any], checked: Checked) -> None:
        self._attrs, self._checked = attrs, checked

    def __getitem__(self, name: str) -> Any:
        if name not in self._checked.unsure:
            return self._attrs[name]
        for argument in self._checked.planner.arguments:
            for atom in free_atoms(argument):
                operator.index(Size({(atom,): 1}))
        return self._checked.example.derived[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._attrs)

    def __len__(self) -> int:
        return len(self._attrs)


class Checker:
    def __init__(self, guards: Guards) -> None:
        self._guards = guards
        self._checked: dict[Hashable, Checked] = {}

    def planned(self, name: str, call: Call, inputs: Sequence[Value], has_symbolic_attrs: bool = False) -> Planned:
        """Plan a node whose shapes and static inputs are known. Raises what the check raises."""
        statics = [inputs[at] for at in call.static_inputs]
        if not (has_symbolic_attrs or any(is_symbolic(x.shape or ()) for x in inputs) or Formula in map(type, statics)):
            values = [None if value.constant is None else array_of(value.constant) for value in inputs]
            return Planned(name, Plan(call, [spec_of(x.dtype, x.shape or ()) for x in inputs], values), inputs)
        key = (
            (call.op, structure_key(call.attrs)) if has_symbolic_attrs else call_key(call),
            call.site,
            *[tuple(map(key_of, value.shape or ())) for value in inputs],
            *[_static_key(value) for value in statics],
        )
        if (checked := self._checked.get(key)) is None:
            checked = self._checked[key] = self._check(call, inputs)
        return Planned(name, checked.plan, inputs, checked)

    def _check(self, call: Call, inputs: Sequence[Value]) -> Checked:
        planner = Planner(call, inputs, False)
        example = planner.example()
        plan = self._symbolic(call, inputs)
        if plan is None or substituted(plan.output_shapes, hint) != example.output_shapes:
            if sizes_in(call.attrs):
                raise Undecided  # The example is a call with other attrs.
            shapes = _opaque_shapes(planner, example)
            return Checked(example, shapes, example, planner, frozenset(example.derived), True)
        if not all(size >= 0 for shape in plan.output_shapes for size in shape or () if size is not None):
            raise Undecided
        found = {name: structure_key(substituted(value, hint)) for name, value in plan.derived.items()}
        unsure = frozenset(
            name for name, value in example.derived.items() if structure_key(value) != found.get(name, found)
        )
        plan.derived = {
            name: value if name in unsure else plan.derived[name] for name, value in example.derived.items()
        }
        if not is_first_party(call.op.provider):
            claim = plan.output_shapes, {name: value for name, value in plan.derived.items() if name not in unsure}
            operator.index(derived(_Agreement(*claim), (derived_atom(planner, planner.arguments), *sizes_in(claim))))
        return Checked(plan, plan.output_shapes, example, planner, unsure, False)

    def _symbolic(self, call: Call, inputs: Sequence[Value]) -> Plan | None:
        values: list[Array | None] = [None] * len(inputs)
        for at in call.static_inputs:
            value = inputs[at]
            values[at] = value.content if isinstance(value, Formula) else array_of(value.constant)  # type: ignore[arg-type]
            if values[at] is None:
                return None
        specs = [SymbolicSpec(value.dtype, value.shape or ()) for value in inputs]
        try:
            return self._guards.without_pins(lambda: symbolic_plan(call, specs, values))
        except (Undecided, errors.OpError) as error:
            raise_if_signal(error)
            return None


@dataclass(eq=False)
class _Agreement:
    """A guard: gives 1 if a plan for real sizes has the shapes and the derived values that the formulas give."""

    shapes: Sequence[Any]
    derived: dict[str, Any]

    def __call__(self, plan: Plan, *sizes: int) -> int:
        remaining = iter(sizes)
        expected = substituted((self.shapes, self.derived), lambda _: next(remaining))
        found = plan.output_shapes, {name: plan.derived.get(name) for name in self.derived}
        return int(structure_key(expected) == structure_key(found))


def _static_key(value: Value) -> Hashable:
    if not isinstance(value, Formula):
        assert value.constant is not None
        return tensor_key(value.constant)
    return value.atom if value.content is None else structure_key(value.content)


def _opaque_shapes(planner: Planner, example: Plan) -> list[Any]:
    """Return output shapes whose sizes come from running the real check, each time that the program is bound."""
    plan = derived_atom(planner, planner.arguments)
    shapes: list[Any] = []
    for at, spec in enumerate(example.output_specs):
        rank = operator.index(derived(_rank_of, (plan, at)))
        shapes.append(spec and tuple([derived(_size_of, (plan, at, axis), NONNEGATIVE) for axis in range(rank)]))
    return shapes


def _rank_of(plan: Plan, output: int) -> int:
    spec = plan.output_specs[output]
    return -1 if spec is None else spec.rank


def _size_of(plan: Plan, output: int, axis: int) -> int:
    return (plan.output_shapes[output] or ())[axis]
