"""Branches and loops inside a trace."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from oprack import Tensor, TensorShape, convert_to_tensor
from oprack.pack import provide, structure
from oprack.pack.runtime import interceptors, make_call, variable_accessed
from oprack.pack.staging import UNUSED, Conflict, NamedNests, Stager, is_variable
from oprack.pack.structure import TensorSpec, TreeDef, TypeSpec
from oprack_graph.frontend.carried import LITERALS, Leaf, fillers, is_same, reconcile
from oprack_graph.frontend.journal import Journal
from oprack_graph.frontend.lifting import initializing
from oprack_graph.frontend.repetition import Reseeder, repetition
from oprack_graph.frontend.tensor import shape_of, variable_of
from oprack_graph.frontend.tracer import Tracer
from oprack_graph.ir import GraphFunction


class _GraphStager:
    initializing = staticmethod(initializing)
    repetition = staticmethod(repetition)

    @contextmanager
    def scratch(self, name: str) -> Iterator[Callable[..., Tensor]]:
        with Tracer(name).tracing() as tracer:
            yield tracer.parameter

    def branch(self, selector: Tensor, branches: Sequence[Callable[[], NamedNests]]) -> NamedNests:
        is_if = selector.dtype.is_bool
        tracers, results = [], []
        for at, branch in enumerate(branches):
            with _block(("true_fn", "false_fn")[at] if is_if else f"branch_{at}") as tracer:
                results.append({name: _taken_apart(nest) for name, nest in branch().items()})
            tracers.append(tracer)
        outputs: list[list[Tensor]] = [[] for _ in branches]
        forms = {name: _merge(name, [result[name] for result in results], outputs) for name in results[0]}
        values = [list(map(tracer.value_of, tensors)) for tracer, tensors in zip(tracers, outputs)]
        captures = _captures_of(tracers)
        functions = [tracer.function((), own, captures) for tracer, own in zip(tracers, values)]
        attrs: dict[str, Any] = {"Tout": [tensor.dtype for tensor in outputs[0]]}
        attrs |= {"then_branch": functions[0], "else_branch": functions[1]} if is_if else {"branches": functions}
        call = make_call(_op_name("If" if is_if else "Case", functions), [selector, captures], attrs)
        tensors = iter(_current().stage(call, [selector, *captures]))
        return {name: form.filled(tensors) for name, form in forms.items()}

    def loop(
        self,
        test: Callable[[NamedNests], Tensor],
        step: Callable[[NamedNests], NamedNests],
        initial: NamedNests,
        loosest: NamedNests,
    ) -> NamedNests:
        variables = {name: _LoopVariable(name, nest, loosest.get(name)) for name, nest in initial.items()}

        def enter(tracer: Tracer) -> tuple[list[Tensor], NamedNests]:
            parameters = [parameter for each in variables.values() for parameter in each.parameters(tracer)]
            remaining = iter(parameters)
            return parameters, {name: each.form.filled(remaining) for name, each in variables.items()}

        is_stable = False
        while not is_stable:
            with _block("body") as body:
                parameters, state = enter(body)
                results = {name: _taken_apart(nest) for name, nest in step(state).items()}
            outputs: list[Tensor] = []
            is_stable = all([each.follow(results[name], outputs) for name, each in variables.items()])  # noqa: C419
        with _block("cond") as cond:
            cond_parameters, state = enter(cond)
            verdict = cond.value_of(test(state))
        values = list(map(body.value_of, outputs))
        captures = _captures_of([cond, body])
        functions = {
            "cond": cond.function(cond_parameters, [verdict], captures),
            "body": body.function(parameters, values + list(map(body.value_of, captures)), captures),
        }
        inputs = [*(tensor for each in variables.values() for tensors in each.inputs for tensor in tensors), *captures]
        call = make_call(_op_name("While", list(functions.values())), [inputs], functions)
        final = iter(_current().stage(call, inputs))
        return {name: each.form.filled(final) for name, each in variables.items()}


_stager: Stager = provide("staging", "graph")(_GraphStager())


class _Form:
    """A nest without its tensors. A leaf has a spec where the graph carries it, and otherwise keeps its value."""

    def __init__(self, nest: Any) -> None:
        self.values, self.treedef = _flatten(nest)
        self.specs: list[TypeSpec | None] = [None] * len(self.values)

    def filled(self, tensors: Iterator[Tensor]) -> Any:
        return self.treedef.unflatten(
            value if spec is None else spec.from_components([next(tensors) for _ in spec.component_specs])
            for value, spec in zip(self.values, self.specs)
        )

    def label(self, name: str, at: int) -> str:
        return name + structure.format_path(self.treedef.paths()[at])


class _Result:
    """A nest that a branch or a body returns."""

    def __init__(self, nest: Any) -> None:
        values, treedef = _flatten(nest)
        self.nest = nest
        self.leaves = list(map(Leaf.of, values))
        self._numbers = treedef.unflatten(range(len(values)))
        self.treedef = treedef

    def leaves_like(self, treedef: TreeDef) -> list[Leaf] | None:
        """Return the leaves in the order of another nest's, or None if the two are not alike."""
        try:
            numbers = treedef.flatten_up_to(self._numbers)
        except ValueError:
            return None
        return [self.leaves[at] for at in numbers] if all(type(at) is int for at in numbers) else None


def _flatten(nest: Any) -> tuple[list[Any], TreeDef]:
    return structure.flatten(nest, is_leaf=range.__instancecheck__)


def _taken_apart(nest: Any) -> _Result | None:
    return None if nest is UNUSED else _Result(nest)


def _merge(name: str, results: Sequence[_Result | None], outputs: Sequence[list[Tensor]]) -> _Form:
    """Add to each branch's outputs the tensors for one nest."""
    used = [result for result in results if result is not None]
    if not used or all(result.nest is used[0].nest for result in used) and len(used) == len(results):  # noqa: RUF021
        return _constant(used[0].nest if used else UNUSED)
    form, rows = _Form(used[0].nest), []
    for result in used:
        if (leaves := result.leaves_like(form.treedef)) is None:
            fault = f"{name} must have the same structure in each branch, not {form.treedef} and {result.treedef}"
            return _constant(Conflict(ValueError(fault)))
        rows.append(leaves)
    added: list[list[Tensor]] = [[] for _ in results]
    for at, column in enumerate(zip(*rows)):
        if all(is_same(leaf.value, column[0].value) for leaf in column) and (
            len(used) == len(results) or column[0].spec is None or is_variable(column[0].value)
        ):
            continue
        if (reconciled := reconcile(column)) is None:
            kind = ValueError if any(leaf.value is None for leaf in column) else TypeError
            found = " and ".join(map(str, column))
            return _constant(Conflict(kind(f"{form.label(name, at)} must have the same types in each branch: {found}")))
        form.specs[at], parts = reconciled[0], iter(reconciled[1])
        for tensors, own in zip(added, results):
            tensors += fillers(reconciled[0]) if own is None else next(parts)
    for tensors, more in zip(outputs, added):
        tensors += more
    return form


def _constant(value: Any) -> _Form:
    form = _Form(None)
    form.values = [value]
    return form


class _LoopVariable:
    """One nest of a loop's state, and what is known to hold for it in every iteration."""

    def __init__(self, name: str, nest: Any, loosest: Any) -> None:
        self.name = name
        self.is_unused = nest is UNUSED
        self.form = form = _Form(nest)
        self.inputs: list[Sequence[Tensor]] = [()] * len(form.values)
        bounds = [None] * len(form.values) if loosest is None else form.treedef.flatten_up_to(loosest, name=name)
        for at, (value, bound) in enumerate(zip(form.values, bounds)):
            if not is_variable(value):  # A variable stays one, unless the body replaces it.
                _, spec, self.inputs[at], _ = Leaf.of(
                    convert_to_tensor(value) if isinstance(value, LITERALS) else value
                )
                if isinstance(spec, TensorSpec) and bound is not None and not isinstance(bound, TypeSpec):
                    bound = TensorSpec(TensorShape(bound), spec.dtype)
                wider = spec.most_specific_common_supertype([bound]) if spec and isinstance(bound, TypeSpec) else None
                form.specs[at] = wider or spec

    def parameters(self, tracer: Tracer) -> Iterator[Tensor]:
        for spec, tensors in zip(self.form.specs, self.inputs):
            for part, tensor in zip(spec.component_specs if spec else (), tensors):
                parameter = tracer.parameter(part.dtype, shape_of(part))  # type: ignore[arg-type]
                parameter.variable = variable_of(tensor)
                yield parameter

    def follow(self, result: _Result | None, outputs: list[Tensor]) -> bool:
        """Add the body's outputs for it, and say whether they are within what the body was traced for."""
        if result is None:
            outputs += [tensor for tensors in self.inputs for tensor in tensors]
            return True
        if self.is_unused:
            self.is_unused, self.form = False, _Form(result.nest)
            leaves = [
                Leaf.of(convert_to_tensor(x.value)) if isinstance(x.value, LITERALS) else x for x in result.leaves
            ]
            self.form.specs = [leaf.spec for leaf in leaves]
            self.inputs = [fillers(spec) if spec else () for spec in self.form.specs]
            return False
        if (matched := result.leaves_like(self.form.treedef)) is None:
            raise ValueError(
                f"{self.name} must keep its structure in a loop, but goes from {self.form.treedef} to {result.treedef};"
                " to collect tensors, use a TensorArray"
            )
        return all([self._follow_leaf(at, leaf, outputs) for at, leaf in enumerate(matched)])  # noqa: C419

    def _follow_leaf(self, at: int, after: Leaf, outputs: list[Tensor]) -> bool:
        value, traced = self.form.values[at], self.form.specs[at]
        if traced is None and is_same(value, after.value):
            return True
        dense = self.inputs[at][0] if isinstance(traced, TensorSpec) else None
        reconciled = traced and reconcile([Leaf(None, traced, self.inputs[at], dense), after])
        if not reconciled:  # Start from the value again: a variable may be read, and a composite may know more by now.
            reconciled = None if dense is not None else reconcile([Leaf.of(value), after])
        if not reconciled:
            before, now = _describe(traced, value), _describe(after.spec, after.value)
            kind = ValueError if value is None or after.value is None else TypeError
            raise kind(f"a loop's body turns {self.form.label(self.name, at)} from {before} into {now}")
        spec, (self.inputs[at], tensors) = reconciled
        self.form.specs[at] = spec
        outputs += tensors
        return traced is not None and spec.is_subtype_of(traced)


def _describe(spec: TypeSpec | None, value: Any) -> str:
    if isinstance(spec, TensorSpec):
        return spec.dtype.name
    return convert_to_tensor(value).dtype.name if isinstance(value, LITERALS) else str(Leaf(value, spec))


@contextmanager
def _block(name: str) -> Iterator[Tracer]:
    with Tracer(name, captures_all=True).tracing() as tracer, Reseeder(), Journal():
        yield tracer
    for variable in tracer.graph.variables.values():
        variable_accessed(variable)


def _current() -> Tracer:
    return next(active for active in interceptors() if isinstance(active, Tracer))


def _captures_of(tracers: Sequence[Tracer]) -> list[Tensor]:
    return list({id(tensor): tensor for tracer in tracers for tensor in tracer.captures}.values())


def _op_name(name: str, functions: Sequence[GraphFunction]) -> str:
    return name if any(function.is_stateful for function in functions) else "Stateless" + name
