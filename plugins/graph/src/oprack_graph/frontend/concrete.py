"""`ConcreteFunction`: one trace of a Python function."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from oprack import Tensor, convert_to_tensor, errors
from oprack.pack import structure
from oprack.pack.structure import TensorSpec, TypeSpec
from oprack.pack.tracking import Trackable
from oprack_graph.frontend.arguments import Parameters, Pattern
from oprack_graph.frontend.journal import Journal
from oprack_graph.frontend.lifting import open_call
from oprack_graph.frontend.repetition import Reseeder
from oprack_graph.frontend.tensor import shape_of
from oprack_graph.frontend.tracer import Tracer
from oprack_graph.ir import GraphFunction


class ConcreteFunction(Trackable):
    """One trace. `graph_function` takes the tensors among the arguments, and returns those among the results."""

    def __init__(
        self,
        name: str,
        python_function: Callable[..., Any],
        parameters: Parameters,
        patterns: Sequence[Pattern],
        arguments: Sequence[Tensor] | None = None,
    ) -> None:
        """`arguments` has the graph's inputs in the call that it is traced for, if there is one."""
        self.name = name
        self._parameters = parameters
        self._patterns = patterns
        self._labels = [f"{name}: {parameter}" for parameter in parameters.names]
        with Tracer(name).tracing() as tracer, Reseeder(), Journal():
            inputs: list[Tensor] = []

            def stand_in(leaf: Any) -> Any:
                if not isinstance(leaf, TypeSpec):
                    return leaf
                parts = [tracer.parameter(s.dtype, shape_of(s), s.name or "") for s in leaf.component_specs]  # type: ignore[arg-type]
                inputs.extend(parts)
                return leaf.from_components(parts)

            bound = parameters.bound([p.treedef.unflatten(map(stand_in, p.leaves)) for p in patterns])
            with open_call(inputs, arguments) as call:
                results = python_function(*bound.args, **bound.kwargs)
            leaves, self._results = structure.flatten(results, expand_composites=True)
            self._absent = [at for at, leaf in enumerate(leaves) if leaf is None]
            outputs = [tracer.value_of(self._as_result(leaf)) for leaf in leaves if leaf is not None]
        self.graph_function = tracer.function(inputs, outputs)
        self._captures = tracer.captures  # Tensors of an enclosing trace, which are its last inputs.
        self._made_variables = call.made_variables

    def _as_result(self, leaf: Any) -> Tensor:
        try:
            return convert_to_tensor(leaf)
        except errors.InvalidArgumentError as error:
            raise type(error)(f"{self.name} must return tensors, None or nests of them: {error}") from None

    @property
    def __signature__(self) -> inspect.Signature:
        return self._parameters.signature

    @property
    def structured_input_signature(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The positional and the keyword arguments, with a spec in place of each tensor."""
        bound = self._parameters.bound([pattern.treedef.unflatten(pattern.leaves) for pattern in self._patterns])
        return bound.args, bound.kwargs

    @property
    def structured_outputs(self) -> Any:
        """The result, with a spec in place of each tensor or composite tensor."""
        with Tracer(self.name).tracing() as tracer:
            results = self._nested([tracer.parameter(spec.dtype, shape_of(spec)) for spec in self.outputs])  # type: ignore[arg-type]
            return structure.map_structure(lambda x: x if x is None else structure.type_spec_from_value(x), results)

    @property
    def output_shapes(self) -> Any:
        """The result, with a shape in place of each tensor."""
        return structure.map_structure(lambda spec: getattr(spec, "shape", None), self.structured_outputs)

    @property
    def output_dtypes(self) -> Any:
        """The result, with a dtype in place of each tensor."""
        return structure.map_structure(lambda spec: getattr(spec, "dtype", None), self.structured_outputs)

    @property
    def inputs(self) -> list[TensorSpec]:
        """The specs of the graph's inputs, in order."""
        specs = [part for pattern in self._patterns for spec in pattern.specs for part in spec.component_specs]
        return [TensorSpec.from_spec(spec, f"{name}:0") for spec, name in zip(specs, self._input_names(specs))]

    @property
    def outputs(self) -> list[TensorSpec]:
        """The specs of the graph's outputs, in order."""
        return [TensorSpec(value.shape, value.dtype) for value in self.graph_function.outputs]

    @property
    def graph(self) -> GraphFunction:
        """Its `graph_function`, under the name by which programs hand it to `summary.graph`."""
        return self.graph_function

    @property
    def captured_inputs(self) -> list[Tensor]:
        """The handles of the variables that it reads, and the tensors that it takes from an enclosing trace."""
        return [*(variable.handle for variable in self.variables), *self._captures]

    @property
    def variables(self) -> tuple[Any, ...]:
        """The variables that it reads."""
        return tuple(self.graph_function.variables)

    @property
    def trainable_variables(self) -> tuple[Any, ...]:
        """The trainable variables that it reads."""
        return tuple(variable for variable in self.variables if variable.trainable)

    @property
    def has_effects(self) -> bool:
        """Whether a call does more than compute its results."""
        return self.graph_function.has_effects

    def pretty_printed_signature(self, verbose: bool = True) -> str:
        """Describe the arguments and the result."""
        arguments = [f"{n}={p.treedef.unflatten(p.leaves)!r}" for n, p in zip(self._parameters.names, self._patterns)]
        if not verbose:
            return f"{self.name}({', '.join(self._parameters.names)})"
        return f"{self.name}({', '.join(arguments)}) -> {self.structured_outputs!r}"

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Arguments that were not tensors in the trace may be left out. Or give just the tensors, flat or by name."""
        try:
            tensors = self._conform(args, kwargs)
        except TypeError:
            if (flat := self._conform_flat(args, kwargs)) is None:
                raise
            tensors = flat
        return self._call_flat(tensors)

    def _conform(self, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Tensor]:
        parameters = self._parameters
        tensors: list[Tensor] = []
        if len(args) == parameters.positional and not kwargs:
            for pattern, value, label in zip(self._patterns, args, self._labels):
                pattern.conform(value, label, tensors)
            return tensors
        given = parameters.signature.bind_partial(*args, **kwargs).arguments
        for name, pattern, label in zip(parameters.names, self._patterns, self._labels):
            if name in given or pattern.specs:
                value = given.get(name, parameters.signature.parameters[name].default)
                if value is inspect.Parameter.empty:
                    raise TypeError(f"{self.name}: the argument {name} is missing")
                pattern.conform(value, label, tensors)
        return tensors

    def _conform_flat(self, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Tensor] | None:
        specs = [part for pattern in self._patterns for spec in pattern.specs for part in spec.component_specs]
        names = self._input_names(specs)[len(args) :]
        if len(args) > len(specs) or kwargs.keys() != set(names):
            return None
        tensors = [*args, *(kwargs[name] for name in names)]
        fits = all(isinstance(x, Tensor) and spec.is_compatible_with(x) for spec, x in zip(specs, tensors))
        return tensors if fits else None

    @staticmethod
    def _input_names(specs: Sequence[TensorSpec]) -> list[str]:
        names = [spec.name or "args" for spec in specs]
        return [f"{name}_{count}" if (count := names[:at].count(name)) else name for at, name in enumerate(names)]

    def _call_flat(self, tensors: list[Tensor]) -> Any:
        return self._nested(self.graph_function.run(tensors + self._captures))

    def _nested(self, tensors: Sequence[Tensor]) -> Any:
        if self._results.kind is None:
            return tensors[0] if tensors else None
        leaves: list[Tensor | None] = list(tensors)
        for at in self._absent:
            leaves.insert(at, None)
        return self._results.unflatten(leaves)

    def __repr__(self) -> str:
        return f"<concrete function {self.name}{self.structured_input_signature[0]}>"
