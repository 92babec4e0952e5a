"""The first layer of `Dataset`: its tensor, its spec, and the methods that consume it.

The class is too long for one file, so each of `sources`, `transforms`, `batching` and `dataset` adds a layer.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import oprack
from oprack import Tensor, raw_ops
from oprack.pack import cast, export, provided, staging
from oprack.pack.api import Like, Name
from oprack.pack.structure import BatchableTypeSpec, TensorSpec, composite
from oprack.pack.tracking import Trackable
from oprack_data.api.iterator import Iterator, NumpyIterator
from oprack_data.api.options import Options
from oprack_data.api.structure import Nest, Structure, UserFunction, encoded, trace_fold
from oprack_data.runtime.pipeline import AUTOTUNE, INFINITE, UNKNOWN

if TYPE_CHECKING:
    from oprack_data.api.dataset import Dataset

for _namespace in ("data", "data.experimental"):
    export(f"{_namespace}.AUTOTUNE")(AUTOTUNE)
    export(f"{_namespace}.INFINITE_CARDINALITY")(INFINITE)
    export(f"{_namespace}.UNKNOWN_CARDINALITY")(UNKNOWN)


def int64(value: Like) -> Tensor:
    """Convert a count, which may be of any integer type."""
    tensor = oprack.convert_to_tensor(value, dtype_hint=oprack.int64)
    return cast(tensor, oprack.int64) if tensor.dtype.is_integer else tensor


def seeds(seed: Like) -> dict[str, Like]:
    """Return the inputs `seed` and `seed2` for one optional seed."""
    if isinstance(seed, Tensor):
        return {"seed": int64(provided("random", "seeds")(1)["seed"]), "seed2": int64(seed)}
    return {name: int64(value) for name, value in provided("random", "seeds")(seed).items()}


class DatasetBase(Trackable):
    _final: ClassVar[type[Dataset]]  # The class with all the layers.
    _options: Options | None = None

    def __init__(self, variant_tensor: Tensor, element_spec: Nest = None) -> None:
        """Wrap the tensor that a dataset op returned. A subclass may override `element_spec` instead of passing it."""
        self._handle = variant_tensor
        self._structure = Structure(self.element_spec if element_spec is None else element_spec)

    @property
    def element_spec(self) -> Nest:
        """The spec of each element: a `TensorSpec`, the spec of a composite tensor, or a nest of those."""
        if "_structure" not in vars(self):
            raise TypeError("a Dataset needs an element_spec; make one with a method such as from_tensor_slices")
        return self._structure.spec

    def _then(self, op: Callable[..., Tensor], structure: Structure | None = None, /, **arguments: Any) -> Dataset:
        """Return the dataset that an op makes of this one. By default its elements have the same structure."""
        structure = structure or self._structure
        return wrap(op(input_dataset=self._handle, **arguments, **structure.attrs), structure, [self])

    def __iter__(self) -> Iterator:
        handle = raw_ops.AnonymousIteratorV3(**self._structure.attrs)
        raw_ops.MakeIterator(dataset=self._handle, iterator=handle)
        return Iterator(handle, self._structure)

    def as_numpy_iterator(self) -> NumpyIterator:
        """Return an iterator over the elements as NumPy values. It is not for use inside a `function`."""
        if staging.is_tracing():
            raise RuntimeError("as_numpy_iterator needs values, which a function that is being traced does not have")
        return NumpyIterator(self)

    def cardinality(self) -> Tensor:
        """Return the number of elements without reading them, or `INFINITE_CARDINALITY` or `UNKNOWN_CARDINALITY`."""
        return raw_ops.DatasetCardinality(input_dataset=self._handle)

    def __len__(self) -> int:
        if staging.is_tracing():
            raise TypeError("a dataset has no len while a function is being traced; use cardinality()")
        if (count := int(self.cardinality())) < 0:
            raise TypeError(f"the dataset's length is {'infinite' if count == INFINITE else 'unknown'}")
        return count

    def __bool__(self) -> bool:
        return True

    def reduce(self, initial_state: Nest, reduce_func: UserFunction, name: Name = None) -> Nest:
        """Replace a state with `reduce_func(state, element)` for each element, and return the last."""
        state, initial = encoded(initial_state)
        step, state = trace_fold(reduce_func, state, self._structure, "reduce_func")
        return state.decode(
            raw_ops.ReduceDataset(
                input_dataset=self._handle,
                initial_state=initial,
                other_arguments=step.captures,
                f=step.function,
                **state.attrs,
            )
        )

    def get_single_element(self, name: Name = None) -> Nest:
        """Return the only element. Raises `InvalidArgumentError` if there are more, or none."""
        return self._structure.decode(raw_ops.DatasetToSingleElement(dataset=self._handle, **self._structure.attrs))

    def apply(self, transformation_func: Callable[[Any], Dataset]) -> Dataset:
        """Return `transformation_func(self)`, which must be a dataset."""
        return require_dataset(transformation_func(self), "the result of transformation_func")

    def options(self) -> Options:
        """Return the options of this dataset and its inputs, merged and read-only."""
        return Options()._merged(self._options or Options(), frozen=True)

    def with_options(self, options: Options, name: Name = None) -> Dataset:
        """Return the same elements, with these options over the earlier ones."""
        dataset = wrap(self._handle, self._structure)
        dataset._options = (self._options or Options()).merge(options)
        return dataset

    def __repr__(self) -> str:
        return f"<oprack.data.{type(self).__name__} element_spec={self.element_spec}>"


def wrap(handle: Tensor, structure: Structure, inputs: Sequence[DatasetBase] = ()) -> Dataset:
    dataset = object.__new__(DatasetBase._final)
    dataset._handle, dataset._structure = handle, structure
    if options := [each._options for each in inputs if each._options is not None]:
        dataset._options = functools.reduce(Options.merge, options)
    return dataset


def require_dataset(value: object, what: str) -> Dataset:
    if not isinstance(value, DatasetBase._final):
        raise TypeError(f"{what} must be a Dataset, not {value!r:.200}")
    return value


@export("data.DatasetSpec")
@composite(DatasetBase)
class DatasetSpec(BatchableTypeSpec):
    """The spec of datasets whose elements have the spec `element_spec`, or with `dataset_shape`, of stacks of them."""

    def __init__(self, element_spec: Nest, dataset_shape: Any = ()) -> None:
        self._element_spec, self._shape = element_spec, oprack.TensorShape(dataset_shape)

    @property
    def element_spec(self) -> Nest:
        """The spec of each element."""
        return self._element_spec

    @property
    def value_type(self) -> type:
        return DatasetBase._final

    @classmethod
    def from_value(cls, value: DatasetBase) -> DatasetSpec:
        shape = value._handle.shape
        return cls(value.element_spec, () if shape.rank is None else shape)

    def serialize(self) -> tuple[Any, ...]:
        return self._element_spec, self._shape

    @property
    def component_specs(self) -> list[TensorSpec]:
        return [TensorSpec(self._shape, oprack.variant)]

    def to_components(self, value: DatasetBase) -> list[Tensor]:
        return [value._handle]

    def from_components(self, components: Sequence[Tensor]) -> Dataset:
        return wrap(components[0], Structure(self._element_spec))

    def batch(self, size: int | None) -> DatasetSpec:
        return DatasetSpec(self._element_spec, oprack.TensorShape([size]).concatenate(self._shape))

    def unbatch(self) -> DatasetSpec:
        if self._shape.rank == 0:
            raise ValueError("one dataset has no rows; to walk the datasets in a dataset, use flat_map")
        return DatasetSpec(self._element_spec, self._shape[1:])
