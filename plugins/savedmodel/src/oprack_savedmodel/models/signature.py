"""A function with flat, named inputs: one of a model's `signatures`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from oprack import Tensor, TensorSpec, errors
from oprack.pack.process import cached_property
from oprack.pack.runtime import SymbolicTensor, innermost_interceptor
from oprack.pack.structure import flatten, leaves, map_structure
from oprack.pack.tracking import Trackable
from oprack_graph.ir import GraphFunction
from oprack_savedmodel.formats.structures import Foreign, filled, keyword_of, specs_of
from oprack_savedmodel.models.arguments import ArgumentError, as_input, describe
from oprack_savedmodel.translation.access import FileAccess


class Signature(Trackable):
    """Takes tensors by keyword or in the order of `inputs`, and returns them in the form of `structured_outputs`."""

    def __init__(
        self,
        name: str,
        inputs: Mapping[str, TensorSpec],
        outputs: Any,
        translate: Callable[[], GraphFunction],
        access: FileAccess,
        defaults: Mapping[str, Any] | None = None,
    ) -> None:
        self.name = name
        self.structured_input_signature: tuple[Any, Any] = ((), dict(inputs))
        self.structured_outputs = outputs
        self.input_names = list(inputs)
        self._inputs = inputs
        self._aliases = {keyword_of(key): key for key in inputs}  # The other names that inputs answer to.
        self._results = flatten(outputs)
        self._defaults = defaults or {}
        self._translate = translate
        self._access = access
        self._keys = sorted(outputs) if _is_flat_dict(outputs) else None

    @cached_property
    def graph_function(self) -> GraphFunction:
        """The function in oprack's IR, from the flat inputs to the flat outputs."""
        for leaf in leaves([self.structured_input_signature, self.structured_outputs]):
            if isinstance(leaf, Foreign):
                raise errors.UnimplementedError(f"{self.name} takes or returns a {leaf.kind}, which oprack cannot pass")
        function, dtypes = self._translate(), [spec.dtype for spec in self.inputs]
        if [value.dtype for value in function.inputs] != dtypes or len(function.outputs) < len(self.outputs):
            raise errors.DataLossError(f"the model is corrupt: {self._describe()} does not fit its graph")
        for value, spec in zip(
            function.inputs, self.inputs
        ):  # So that the first call compiles for the sizes left open.
            value.shape = None if spec.shape.rank is None else tuple(spec.shape)
        return function

    @property
    def inputs(self) -> list[TensorSpec]:
        return list(self._inputs.values())

    @property
    def outputs(self) -> list[TensorSpec]:
        return specs_of(self.structured_outputs)

    @property
    def output_shapes(self) -> Any:
        return map_structure(lambda spec: getattr(spec, "shape", None), self.structured_outputs)

    @property
    def output_dtypes(self) -> Any:
        return map_structure(lambda spec: getattr(spec, "dtype", None), self.structured_outputs)

    @property
    def variables(self) -> tuple[Any, ...]:
        return tuple(self.graph_function.variables)

    @property
    def trainable_variables(self) -> tuple[Any, ...]:
        return tuple(variable for variable in self.variables if variable.trainable)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._run(self.graph_function, self._flat_inputs(args, kwargs))

    def _flat_inputs(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Tensor]:
        if args or kwargs.keys() != self._inputs.keys():
            kwargs = self._bind(args, kwargs)
        return [as_input(kwargs[key], spec.dtype, key) for key, spec in self._inputs.items()]

    def _run(self, function: GraphFunction, tensors: Sequence[Tensor]) -> Any:
        try:
            results = self._access.run(function, tensors)
        except errors.OpError as error:
            # As in TensorFlow, other shapes may be tried: many a model declares one batch size and takes any.
            for (key, spec), tensor in zip(self._inputs.items(), tensors):
                if not spec.shape.is_compatible_with(tensor.shape):
                    note = f"the input {key!r} has shape {tensor.shape}, but {self.name} takes {spec.shape}"
                    error.args = (f"{note}: {error.message}",)
            raise
        if innermost_interceptor() is not None:
            self._declare_shapes(tensors, results)
        if self._keys is not None:
            return dict(zip(self._keys, results))
        (specs, treedef), remaining = self._results, iter(results)
        return treedef.unflatten([filled(spec, remaining) for spec in specs])

    def _declare_shapes(self, tensors: Sequence[Tensor], results: Sequence[Tensor]) -> None:
        """In a trace, add the shapes that the file gives for its results, which hold if the inputs are as declared."""
        pairs = [(spec.shape, tensor.shape) for spec, tensor in zip(self.inputs, tensors)]
        if all(
            shape.rank is None or (own.rank == shape.rank and _covers(tuple(shape), tuple(own))) for shape, own in pairs
        ):
            for spec, result in zip(self.outputs, results):
                if isinstance(result, SymbolicTensor) and spec.shape.rank:  # Old files give any shape as a scalar's.
                    result.expect_shape(tuple(spec.shape))

    def _bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        given = dict(zip(self._inputs, args))
        faults = [f"got {len(args)} positional arguments"] if len(args) > len(given) else []
        for name, value in kwargs.items():
            key = name if name in self._inputs else self._aliases.get(name) or self._aliases.get(keyword_of(name))
            if key is None or key in given:
                faults.append(f"has no input {name!r}" if key is None else f"got {key!r} twice")
            else:
                given[key] = value
        given = {self._aliases.get(keyword_of(key), key): value for key, value in self._defaults.items()} | given
        faults += [f"needs the input {key!r}" for key in self._inputs if key not in given]
        if faults:
            raise ArgumentError(f"{self._describe()} {' and '.join(faults)}")
        return given

    def _describe(self) -> str:
        return f"{self.name}({', '.join(f'{key}: {describe(spec)}' for key, spec in self._inputs.items())})"

    def __repr__(self) -> str:
        return f"<signature {self._describe()} -> {map_structure(describe, self.structured_outputs)}>"


def _is_flat_dict(outputs: Any) -> bool:
    return isinstance(outputs, dict) and all(isinstance(spec, TensorSpec) for spec in outputs.values())


def _covers(declared: Sequence[int | None], shape: Sequence[int | None]) -> bool:
    return all(size is None or size == own for size, own in zip(declared, shape))
