"""Between a nest of tensors, composite ones too, and the flat components that dataset ops pass."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import oprack
from oprack import Tensor, raw_ops
from oprack.pack import staging, structure
from oprack.pack.runtime import variable_accessed
from oprack.pack.structure import BatchableTypeSpec, NoneTensorSpec, TensorSpec, TypeSpec
from oprack_graph.ir import GraphFunction

Nest: TypeAlias = Any  # Tuples, named tuples and dicts. A list is not one of them: it becomes a tensor.
UserFunction: TypeAlias = Callable[..., Any]


def is_list(value: object) -> bool:
    return isinstance(value, list | range)


class Structure:
    """The specs of an element's parts, and how they nest."""

    def __init__(self, spec: Nest) -> None:
        self.spec = spec
        leaves, self.treedef = structure.flatten(spec)
        self.specs: list[TypeSpec] = [NoneTensorSpec() if leaf is None else leaf for leaf in leaves]
        for leaf in self.specs:
            if not isinstance(leaf, TypeSpec):
                raise TypeError(f"an element is described by a nest of TypeSpecs, but this one holds {leaf!r}")
        self._parts = [leaf.tensor_list_specs for leaf in self.specs]
        self.components = [part for parts in self._parts for part in parts]
        self.dtypes = [part.dtype for part in self.components]
        self.shapes = [None if part.shape.rank is None else tuple(part.shape) for part in self.components]
        self.attrs: dict[str, Any] = {"output_types": self.dtypes, "output_shapes": self.shapes}
        self.is_dense = all(type(leaf) is TensorSpec for leaf in self.specs)

    @classmethod
    def of(cls, value: Nest) -> tuple[Structure, list[Any]]:
        """Return a value's structure, and its leaves as tensors or composite tensors."""
        leaves, treedef = structure.flatten(value, is_leaf=is_list)
        leaves = [*map(as_leaf, leaves)]
        return cls(treedef.unflatten(map(structure.type_spec_from_value, leaves))), leaves

    def map(self, function: Callable[[Any], TypeSpec]) -> Structure:
        return Structure(self.treedef.unflatten(map(function, self.specs)))

    def batched(self, size: int | None) -> Structure:
        return self.map(lambda spec: _batchable(spec).batch(size))

    def unbatched(self) -> Structure:
        return self.map(lambda spec: _batchable(spec).unbatch())

    def encode(self, leaves: Sequence[Any]) -> list[Tensor]:
        return [tensor for spec, leaf in zip(self.specs, leaves) for tensor in spec.to_tensor_list(leaf)]

    def encode_rows(self, leaves: Sequence[Any]) -> list[Tensor]:
        return [
            tensor for spec, leaf in zip(self.specs, leaves) for tensor in _batchable(spec).to_batched_tensor_list(leaf)
        ]

    def decode(self, components: Sequence[Tensor]) -> Nest:
        if self.is_dense:  # Ops and parameters give them their shapes.
            return components[0] if self.treedef.is_leaf else self.treedef.unflatten(components)
        rest = iter(components)
        return self.treedef.unflatten(
            [spec.from_tensor_list([next(rest) for _ in parts]) for spec, parts in zip(self.specs, self._parts)]
        )

    def widened(self, other: Structure, what: str) -> Structure:
        """Return the structure that covers both, or raise `TypeError`."""
        try:
            others = self.treedef.flatten_up_to(other.treedef.unflatten(other.specs), check_types=True)
        except (TypeError, ValueError):
            others = [None]
        common = [spec.most_specific_common_supertype([each]) for spec, each in zip(self.specs, others)]
        if None in common or len(common) != len(self.specs):
            raise TypeError(f"{what} must have the same structure and types, not {self.spec} and {other.spec}")
        return Structure(self.treedef.unflatten(common))


def _batchable(spec: TypeSpec) -> BatchableTypeSpec:
    if not isinstance(spec, BatchableTypeSpec):
        raise TypeError(f"values of {spec} cannot be stacked or sliced")
    return spec


def as_leaf(value: Any, dtype: oprack.DType | None = None) -> Any:
    """Convert a value that is neither None nor a composite tensor."""
    if type(value) is Tensor or value is None or structure.is_composite(value):
        return value
    if isinstance(value, list) and value and structure.is_composite(value[0]):
        spec = structure.type_spec_from_value(value)
        rows = zip(*[_batchable(spec).unbatch().to_tensor_list(item) for item in value])
        return spec.from_tensor_list([raw_ops.Pack(values=list(row)) for row in rows])
    return oprack.convert_to_tensor(value, dtype)


def as_arguments(element: Nest) -> tuple[Any, ...]:
    """A function gets a plain tuple's items as separate arguments."""
    return element if type(element) is tuple else (element,)


class Traced(NamedTuple):
    function: GraphFunction
    captures: list[Tensor]
    results: Structure


def trace(
    function: UserFunction,
    takes: Structure,
    finish: Callable[[Any], tuple[Structure, list[Tensor]]] | None = None,
) -> Traced:
    """Trace a user's function on an element. `finish` checks and encodes what it returns."""
    if not callable(function):
        raise TypeError(f"expected a function, not {function!r}")
    results: list[Structure] = []

    def flat(*components: Tensor) -> list[Tensor]:
        returned = staging.converted(function)(*as_arguments(takes.decode(components)))
        gives, tensors = (finish or encoded)(tuple(returned) if isinstance(returned, list) else returned)
        results.append(gives)
        return tensors

    name = function.__name__ if inspect.isroutine(function) else type(function).__name__
    flat.__name__ = flat.__qualname__ = name.strip("<>")
    concrete = oprack.function(flat, autograph=False).get_concrete_function(*takes.components)
    if staging.is_tracing():
        for variable in concrete.variables:
            variable_accessed(variable)
    return Traced(concrete.graph_function, concrete.captured_inputs[len(concrete.variables) :], results[-1])


def encoded(value: Nest) -> tuple[Structure, list[Tensor]]:
    gives, leaves = Structure.of(value)
    return gives, gives.encode(leaves)


def trace_scalar(function: UserFunction, takes: Structure, dtype: oprack.DType, name: str) -> Traced:
    """Trace a function that must return one number or bool."""

    def finish(returned: Any) -> tuple[Structure, list[Tensor]]:
        value = oprack.convert_to_tensor(returned, dtype_hint=dtype) if isinstance(returned, int) else returned
        gives, tensors = encoded(value)
        if not isinstance(gives.spec, TensorSpec) or not gives.spec.is_compatible_with(TensorSpec([], dtype)):
            raise ValueError(f"{name} must return a scalar {dtype.name} tensor, not {gives.spec}")
        return gives, tensors

    return trace(function, takes, finish)


def trace_fold(
    function: UserFunction, state: Structure, element: Structure, name: str, has_output: bool = False
) -> tuple[Traced, Structure]:
    """Trace a function of a state and an element, with as few of the state's sizes known as it keeps."""

    def finish(returned: Any) -> tuple[Structure, list[Tensor]]:
        if has_output and not (isinstance(returned, tuple) and len(returned) == 2):
            raise TypeError(f"{name} must return a pair of the next state and an element, not {returned!r}")
        return encoded(returned)

    while True:
        traced = trace(function, Structure((state.spec, element.spec)), finish)
        returned = Structure(traced.results.spec[0]) if has_output else traced.results
        wider = state.widened(returned, f"the initial state and the one that {name} returns")
        if wider.specs == state.specs:
            return traced, state
        state = wider
