"""The leaves of the nests that branches and loops hand on, and how those of different paths are reconciled."""

from __future__ import annotations

import reprlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from oprack import IndexedSlices, Tensor, convert_to_tensor, raw_ops
from oprack.pack import structure
from oprack.pack.api import common
from oprack.pack.runtime import unobserved
from oprack.pack.staging import is_variable
from oprack.pack.structure import TensorSpec, TypeSpec

_SCALARS = (bool, int, float, complex, str, bytes)
LITERALS = (*_SCALARS, np.ndarray, np.generic)  # They convert to tensors without an op, to the type that is asked for.


class Leaf(NamedTuple):
    """A value, taken apart while the graph that it belongs to is open. A Python value has no `spec`."""

    value: Any
    spec: TypeSpec | None = None
    tensors: Sequence[Tensor] = ()
    dense: Tensor | None = None  # Its value as one tensor, if it has one.

    @classmethod
    def of(cls, value: Any) -> Leaf:
        if structure.is_composite(value):
            spec = structure.type_spec_from_value(value)
            can_densify = isinstance(value, IndexedSlices) and value.dense_shape is not None
            return cls(value, spec, spec.to_components(value), value.as_tensor() if can_densify else None)
        if isinstance(value, Tensor) or is_variable(value):
            tensor = convert_to_tensor(value)
            return cls(value, TensorSpec.from_tensor(tensor), [tensor], tensor)
        return cls(value)

    def __str__(self) -> str:
        return reprlib.repr(self.value) if self.spec is None else str(self.spec)


def is_same(first: Any, second: Any) -> bool:
    return first is second or (type(first) is type(second) and type(first) in _SCALARS and repr(first) == repr(second))


def reconcile(leaves: Sequence[Leaf]) -> tuple[TypeSpec, list[Sequence[Tensor]]] | None:
    """Return the spec that covers the leaves, and the tensors of each; or None if they are of different kinds."""
    specs = [leaf.spec for leaf in leaves if leaf.spec is not None]
    if specs and len(specs) == len(leaves) and (spec := specs[0].most_specific_common_supertype(specs[1:])) is not None:
        return spec, [leaf.tensors for leaf in leaves]
    if not all(leaf.dense is not None or isinstance(leaf.value, LITERALS) for leaf in leaves):
        return None
    tensors = common(*[leaf.value if leaf.dense is None else leaf.dense for leaf in leaves])
    head, *tail = map(TensorSpec.from_tensor, tensors)
    spec = head.most_specific_common_supertype(tail)
    return None if spec is None else (spec, [[tensor] for tensor in tensors])


def fillers(spec: TypeSpec) -> list[Tensor]:
    """Return tensors for a path on which nothing reads them."""
    with unobserved():
        return [raw_ops.FakeParam(dtype=part.dtype, shape=part.shape) for part in spec.component_specs]
