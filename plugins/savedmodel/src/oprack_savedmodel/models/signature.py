"""A function with flat, named inputs: one of a model's `signatures`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

from oprack import Tensor, errors
from oprack.pack.runtime import flatten, innermost_interceptor, map_leaves
from oprack_graph.frontend.spec import TensorSpec
from oprack_graph.frontend.tensor import TracedTensor, shape_of
from oprack_graph.ir import GraphFunction
from oprack_graph.shapes import merged
from oprack_savedmodel.formats.structures import Foreign
from oprack_savedmodel.models.arguments import ArgumentError, as_input
from oprack_savedmodel.translation.access import FileAccess


class Signature:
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
        self._defaults = defaults or {}
        self._translate = translate
        self._access = access
        self._keys = sorted(outputs) if _is_flat_dict(outputs) else None

    @cached_property
    def graph_function(self) -> GraphFunction:
        """The function in oprack's IR, from the flat inputs to the flat outputs."""
        for leaf in flatten([self.structured_input_signature, self.structured_outputs]):
            if isinstance(leaf, Foreign):
                raise errors.UnimplementedError(f"{self.name} takes or returns a {leaf.kind}, which oprack cannot pass")
        function, dtypes = self._translate(), [spec.dtype for spec in self.inputs]
        if [value.dtype for value in function.inputs] != dtypes or len(function.outputs) < len(self.outputs):
            raise errors.DataLossError(f"the model is corrupt: {self._describe()} does not fit its graph")
        return function

    @property
    def inputs(self) -> list[TensorSpec]:
        return list(self._inputs.values())

    @property
    def outputs(self) -> list[TensorSpec]:
        return [leaf for leaf in flatten(self.structured_outputs) if isinstance(leaf, TensorSpec)]

    @property
    def output_shapes(self) -> Any:
        return map_leaves(lambda spec: getattr(spec, "shape", None), self.structured_outputs)

    @property
    def output_dtypes(self) -> Any:
        return map_leaves(lambda spec: getattr(spec, "dtype", None), self.structured_outputs)

    @property
    def variables(self) -> tuple[Any, ...]:
        return tuple(self.graph_function.variables)

    @property
    def trainable_variables(self) -> tuple[Any, ...]:
        return tuple(variable for variable in self.variables if variable.trainable)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        function = self.graph_function
        if args or kwargs.keys() != self._inputs.keys():
            kwargs = self._bind(args, kwargs)
        return self._run(function, [as_input(kwargs[key], spec.dtype, key) for key, spec in self._inputs.items()])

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
        remaining = iter(results)
        return map_leaves(
            lambda leaf: next(remaining) if isinstance(leaf, TensorSpec) else leaf, self.structured_outputs
        )

    def _declare_shapes(self, tensors: Sequence[Tensor], results: Sequence[Tensor]) -> None:
        """In a trace, add the shapes that the file gives for its results, which hold if the inputs are as declared."""
        declared = [None if spec.shape.rank is None else tuple(spec.shape) for spec in self.inputs]
        if all(merged(shape, shape_of(tensor)) == shape for shape, tensor in zip(declared, tensors)):
            for spec, result in zip(self.outputs, results):
                if isinstance(result, TracedTensor) and spec.shape.rank:  # Old files give any shape as a scalar's.
                    result.expect_shape(tuple(spec.shape))

    def _bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        given = dict(zip(self._inputs, args))
        faults = [f"got {len(args)} positional arguments"] if len(args) > len(given) else []
        faults += [f"got {key!r} twice" for key in kwargs if key in given]
        faults += [f"has no input {key!r}" for key in kwargs if key not in self._inputs]
        given = {**self._defaults, **given, **kwargs}
        faults += [f"needs the input {key!r}" for key in self._inputs if key not in given]
        if faults:
            raise ArgumentError(f"{self._describe()} {' and '.join(faults)}")
        return given

    def _describe(self) -> str:
        return f"{self.name}({', '.join(f'{key}: {describe(spec)}' for key, spec in self._inputs.items())})"

    def __repr__(self) -> str:
        return f"<signature {self._describe()} -> {map_leaves(describe, self.structured_outputs)}>"


def describe(spec: Any) -> str:
    """Write a tensor's type and shape as `float32[?, 3]`."""
    if not hasattr(spec, "dtype") or not hasattr(spec, "shape"):
        return f"{spec!r:.60}"
    dtype = getattr(spec.dtype, "name", spec.dtype)
    if getattr(spec.shape, "rank", 0) is None:
        return f"{dtype}[...]"
    return f"{dtype}[{', '.join('?' if size is None else str(size) for size in spec.shape)}]"


def _is_flat_dict(outputs: Any) -> bool:
    return isinstance(outputs, dict) and all(isinstance(spec, TensorSpec) for spec in outputs.values())
