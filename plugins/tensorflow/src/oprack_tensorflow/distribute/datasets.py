"""Datasets whose elements are dealt out to replicas."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import oprack
from oprack import Tensor, errors
from oprack.pack import export, structure
from oprack.pack.structure import TensorSpec, TypeSpec, composite
from oprack_tensorflow.distribute.group import Group
from oprack_tensorflow.distribute.values import PerReplica, PerReplicaSpec


@export("distribute.DistributedDataset")
class DistributedDataset:
    """Gives the arguments of `Strategy.run`, one step at a time. A strategy makes it from a dataset."""

    def __init__(self, dataset: Any, per_step: int = 1) -> None:
        self._dataset, self._per_step = dataset, per_step  # A step takes this many elements.

    @property
    def element_spec(self) -> Any:
        """The spec of each step's value."""
        return _spec_of_step(self._dataset.element_spec, self._per_step)

    @property
    def cardinality(self) -> int:
        """The number of steps, or the negative constant that says that it is infinite or unknown."""
        count = int(self._dataset.cardinality())
        return count if count < 0 else -(-count // self._per_step)

    def __iter__(self) -> DistributedIterator:
        return DistributedIterator(iter(self._dataset), self._per_step)


@export("distribute.DistributedIterator")
class DistributedIterator:
    """One pass over a `DistributedDataset`. It may be an argument of a `function`."""

    def __init__(self, iterator: Any, per_step: int = 1) -> None:
        self._iterator, self._per_step = iterator, per_step

    @property
    def element_spec(self) -> Any:
        """The spec of each step's value."""
        return _spec_of_step(self._iterator.element_spec, self._per_step)

    def get_next(self) -> Any:
        """Return the next step's value. Raises `OutOfRangeError` at the end."""
        return self._step_from(self._iterator.get_next())

    def get_next_as_optional(self) -> Any:
        """Return an `Optional` with the next step's value, which is empty at the end."""
        first, optional = self._iterator.get_next_as_optional(), oprack.experimental.Optional
        if self._per_step == 1:
            return first
        return oprack.cond(
            first.has_value(),
            lambda: optional.from_value(self._step_from(first.get_value())),
            lambda: optional.empty(self.element_spec),
        )

    def _step_from(self, first: Any) -> Any:
        """Replicas for which no element is left get an empty batch."""
        if self._per_step == 1:
            return first
        others = [self._iterator.get_next_as_optional() for _ in range(1, self._per_step)]
        empty = partial(structure.map_structure, lambda batch: _rows(batch, 0, 0), first)
        elements = [oprack.cond(other.has_value(), other.get_value, empty) for other in others]
        return structure.map_structure(lambda *leaves: PerReplica(leaves), first, *elements)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        try:
            return self.get_next()
        except errors.OutOfRangeError:
            raise StopIteration from None


@composite(DistributedIterator)
class DistributedIteratorSpec(TypeSpec):
    def __init__(self, inner: TypeSpec, per_step: int) -> None:
        self._inner, self._per_step = inner, per_step

    @property
    def value_type(self) -> type:
        return DistributedIterator

    @classmethod
    def from_value(cls, value: DistributedIterator) -> DistributedIteratorSpec:
        return cls(oprack.type_spec_from_value(value._iterator), value._per_step)

    def serialize(self) -> tuple[Any, ...]:
        return self._inner, self._per_step

    @property
    def component_specs(self) -> list[TensorSpec]:
        return self._inner.component_specs

    def to_components(self, value: DistributedIterator) -> list[Tensor]:
        return self._inner.to_components(value._iterator)

    def from_components(self, components: Sequence[Tensor]) -> DistributedIterator:
        return DistributedIterator(self._inner.from_components(components), self._per_step)


def _spec_of_step(element_spec: Any, per_step: int) -> Any:
    def of_leaf(spec: Any) -> PerReplicaSpec:
        return PerReplicaSpec(*[spec.unbatch().batch(None) if spec.shape.rank else spec] * per_step)

    return element_spec if per_step == 1 else structure.map_structure(of_leaf, element_spec)


def split_batches(dataset: Any, group: Group) -> DistributedDataset:
    """Give each replica its share of every batch. All processes read all batches."""
    if group.size == 1:
        return DistributedDataset(dataset)
    if any(getattr(spec, "shape", None) == () for spec in structure.leaves(dataset.element_spec)):
        raise ValueError(f"replicas share each batch of a dataset, so batch it first: it has {dataset.element_spec}")
    if dataset.options().experimental_distribute.auto_shard_policy.name == "OFF":
        # Each process has data of its own, and takes several steps for each of its batches.
        def steps(*element: Any) -> Any:
            ranks = oprack.data.Dataset.range(group.processes, output_type=oprack.int32)
            return ranks.map(lambda rank: _shares(element, group, rank))

        return DistributedDataset(dataset.flat_map(steps))
    return DistributedDataset(dataset.map(lambda *element: _shares(element, group, group.rank)))


def _shares(arguments: tuple[Any, ...], group: Group, rank: Any) -> Any:
    def of_leaf(batch: Any) -> Any:
        if batch is None:
            return None
        count = batch.nrows(oprack.int32) if isinstance(batch, oprack.RaggedTensor) else oprack.shape(batch)[0]
        most, local = -(-count // group.size), len(group.devices)
        shares = [_rows(batch, (rank * local + index) * most, most) for index in range(local)]
        return PerReplica(shares) if local > 1 else shares[0]

    return structure.map_structure(of_leaf, arguments[0] if len(arguments) == 1 else arguments)


def _rows(batch: Any, start: Any, count: Any) -> Any:
    if not isinstance(batch, oprack.SparseTensor):
        return batch[start : start + count]
    start, count, rest = oprack.cast([start], oprack.int64), oprack.cast([count], oprack.int64), batch.dense_shape[1:]
    return oprack.sparse.slice(batch, oprack.concat([start, rest * 0], 0), oprack.concat([count, rest], 0))
