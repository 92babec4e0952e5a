"""Values that differ between the replicas of one process."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from oprack import Tensor, type_spec_from_value
from oprack.pack import export, structure
from oprack.pack.structure import TensorSpec, TypeSpec, composite


@export("distribute.DistributedValues")
class DistributedValues:
    """One value for each replica of this process. `Strategy.run` gives each replica its own."""

    _values: tuple[Any, ...]

    @property
    def values(self) -> tuple[Any, ...]:
        """The values, in the order of the replicas."""
        return self._values


class PerReplica(DistributedValues):
    def __init__(self, values: Iterable[Any]) -> None:
        self._values = tuple(values)

    def __repr__(self) -> str:
        return f"PerReplica{self._values!r}"


@composite(PerReplica)
class PerReplicaSpec(TypeSpec):
    def __init__(self, *specs: TypeSpec) -> None:
        self._specs = specs

    @property
    def value_type(self) -> type:
        return PerReplica

    @classmethod
    def from_value(cls, value: PerReplica) -> PerReplicaSpec:
        return cls(*map(type_spec_from_value, value.values))

    def serialize(self) -> tuple[Any, ...]:
        return self._specs

    @property
    def component_specs(self) -> list[TensorSpec]:
        return [part for spec in self._specs for part in spec.component_specs]

    def to_components(self, value: PerReplica) -> list[Tensor]:
        return [part for spec, each in zip(self._specs, value.values) for part in spec.to_components(each)]

    def from_components(self, components: Sequence[Tensor]) -> PerReplica:
        rest = iter(components)
        return PerReplica(spec.from_components([*islice(rest, len(spec.component_specs))]) for spec in self._specs)


def select(nest: Any, index: int) -> Any:
    """Return one replica's view of a nest. A nest that is the same for all is returned as it is."""
    leaves, treedef = structure.flatten(nest)
    if not any(isinstance(leaf, PerReplica) for leaf in leaves):
        return nest
    return treedef.unflatten([leaf.values[index] if isinstance(leaf, PerReplica) else leaf for leaf in leaves])


def regroup(nests: Sequence[Any]) -> Any:
    """Join the replicas' nests into one. A leaf that they all share stays as it is."""

    def join(*leaves: Any) -> Any:
        return leaves[0] if all(leaf is leaves[0] for leaf in leaves) else PerReplica(leaves)

    return nests[0] if all(nest is nests[0] for nest in nests) else structure.map_structure(join, *nests)
