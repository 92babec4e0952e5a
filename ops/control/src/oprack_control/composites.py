"""Ops that hold the components of any composite tensor in one variant."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from oprack import DType, Tensor, raw_ops
from oprack.pack import Array, Checked, Spec, box, define, require


@dataclass(eq=False, frozen=True, slots=True)
class _Composite:
    metadata: bytes  # Its serialized spec, which is only compared.
    dtypes: tuple[DType, ...]
    components: tuple[Array, ...]

    def zeros_like(self) -> _Composite:
        return replace(self, components=tuple(map(_zeros_like, self.components)))

    def __add__(self, other: object) -> _Composite:
        if not isinstance(other, _Composite):
            return NotImplemented
        shapes = [[part.shape for part in value.components] for value in (self, other)]
        require(self.dtypes == other.dtypes and shapes[0] == shapes[1], "unlike composite tensors cannot be added")
        sums = (np.add(x, y, out=np.empty_like(x)) for x, y in zip(self.components, other.components))
        return replace(self, components=tuple(sums))


def _zeros_like(array: Array) -> Array:
    if array.dtype != object:
        return np.zeros_like(array)
    zeros = (b"" if isinstance(item, bytes) else item.zeros_like() for item in array.flat)
    return np.fromiter(zeros, object, array.size).reshape(array.shape)


pack = define(
    "CompositeTensorVariantFromComponents(components: *Tcomponents; metadata: bytes) -> encoded: variant",
    "Puts the components of a composite tensor in a variant, with metadata that describes its type.",
)
pack.check(lambda: ())


@pack.kernel(widen=False)
def pack_kernel(components: list[Array], metadata: bytes, Tcomponents: Sequence[DType]) -> Array:
    return box(_Composite(metadata, tuple(Tcomponents), tuple(part.copy() for part in components)))


@pack.gradient()
def pack_gradient(
    grad: Tensor, metadata: bytes, Tcomponents: Sequence[DType], needed: Sequence[bool]
) -> list[Tensor | None]:
    parts = raw_ops.CompositeTensorVariantToComponents(encoded=grad, metadata=metadata, Tcomponents=Tcomponents)
    return [part if is_needed else None for part, is_needed in zip(parts, needed)]


unpack = define(
    "CompositeTensorVariantToComponents(encoded: variant; metadata: bytes, Tcomponents: list[type])"
    " -> components: *Tcomponents",
    "Returns the components that a variant holds, if it was made with the same metadata and types.",
)


@unpack.check
def check_unpack(encoded: Spec, Tcomponents: Sequence[DType]) -> Checked:
    require(encoded.size == 1, f"encoded must be one variant, but has shape {list(encoded.shape)}")
    return Checked([None] * len(Tcomponents))


@unpack.kernel(widen=False)
def unpack_kernel(encoded: Array, metadata: bytes, Tcomponents: Sequence[DType]) -> list[Array]:
    value = encoded.item()
    require(isinstance(value, _Composite), "encoded is a variant that holds no composite tensor")
    require(value.metadata == metadata, "encoded holds a composite tensor of another type than metadata describes")
    require(value.dtypes == tuple(Tcomponents), f"encoded holds the types {value.dtypes}, not {tuple(Tcomponents)}")
    return list(value.components)


@unpack.gradient("encoded", fill=False)
def unpack_gradient(
    grads: Sequence[Tensor | None], all_outputs: Sequence[Tensor], metadata: bytes, encoded_shape: Sequence[int]
) -> Tensor:
    filled = [raw_ops.ZerosLike(x=part) if grad is None else grad for grad, part in zip(grads, all_outputs)]
    packed = raw_ops.CompositeTensorVariantFromComponents(components=filled, metadata=metadata)
    return raw_ops.Reshape(tensor=packed, shape=encoded_shape) if len(encoded_shape) else packed
