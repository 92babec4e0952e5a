"""Maps: variants that hold tensors under keys, which are tensors too."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from oprack import DType, Tensor, errors, raw_ops
from oprack.pack import ANY, VALUES, Array, box, define, require, together
from oprack.pack.runtime import adopt
from oprack_control.elements import open_handle


@dataclass(eq=False)
class TensorMap:
    """A gradient is a map too, in which a missing key counts as zero."""

    entries: dict[Hashable, tuple[Array, Tensor]] = field(default_factory=dict)  # The key's array, and the value.

    def zeros_like(self) -> TensorMap:
        return TensorMap()

    def __add__(self, other: object) -> TensorMap:
        if not isinstance(other, TensorMap):
            raise errors.InvalidArgumentError(f"cannot add a {type(other).__name__} to a map")
        sums = {
            name: (key, raw_ops.AddN(inputs=[value, other.entries[name][1]]))
            for name, (key, value) in self.entries.items()
            if name in other.entries
        }
        return TensorMap(self.entries | other.entries | sums)


def _name(key: Array) -> Hashable:
    return key.dtype, key.shape, tuple(key.ravel().tolist())


def _entries(handle: Array) -> dict[Hashable, tuple[Array, Tensor]]:
    return open_handle("input_handle", handle, TensorMap).entries


empty = define("EmptyTensorMap() -> handle: variant", "Makes a map with no keys.")
empty.kernel(lambda: box(TensorMap()))

size = define("TensorMapSize(input_handle: variant) -> size: int32", "Counts a map's keys.")
size.kernel(lambda input_handle: len(_entries(input_handle)))

has_key = define(
    "TensorMapHasKey(input_handle: variant, key: key_dtype) -> has_key: bool",
    "Says whether a map has a key.",
    key_dtype=VALUES,
)
has_key.kernel(lambda input_handle, key: _name(key) in _entries(input_handle), widen=False)

insert = define(
    "TensorMapInsert(input_handle: variant, key: key_dtype, value: value_dtype) -> output_handle: variant",
    "Returns a map in which a key has a value.",
    key_dtype=VALUES,
    value_dtype=ANY,
)


@insert.kernel(widen=False)
def insert_kernel(input_handle: Array, key: Array, value: Array, value_dtype: DType) -> Array:
    return box(TensorMap(_entries(input_handle) | {_name(key): (key.copy(), adopt(value.copy(), value_dtype))}))


@insert.gradient("input_handle", "value")
def insert_gradient(grad: Tensor, key: Tensor, value: Tensor, value_dtype: DType) -> tuple[Tensor, Tensor]:
    zero = raw_ops.TensorMapInsert(input_handle=raw_ops.EmptyTensorMap(), key=key, value=raw_ops.ZerosLike(x=value))
    arguments: dict[str, Any] = {
        "input_handle": raw_ops.AddN(inputs=[grad, zero]),
        "key": key,
        "value_dtype": value_dtype,
    }
    return raw_ops.TensorMapErase(**arguments), raw_ops.TensorMapLookup(**arguments)


lookup = define(
    "TensorMapLookup(input_handle: variant, key: key_dtype; value_dtype: type) -> value: value_dtype",
    "Returns the value of a key.",
    key_dtype=VALUES,
)


@lookup.kernel(widen=False)
def lookup_kernel(input_handle: Array, key: Array, value_dtype: DType) -> Array:
    entry = _entries(input_handle).get(_name(key))
    if entry is None:
        raise errors.InvalidArgumentError(f"the map has no key {key}")
    require(entry[1].dtype is value_dtype, f"the value of the key {key} is {entry[1].dtype}, not {value_dtype}")
    return np.asarray(entry[1])


@lookup.gradient("input_handle")
def lookup_gradient(grad: Tensor, key: Tensor) -> Tensor:
    return raw_ops.TensorMapInsert(input_handle=raw_ops.EmptyTensorMap(), key=key, value=grad)


erase = define(
    "TensorMapErase(input_handle: variant, key: key_dtype; value_dtype: type) -> output_handle: variant",
    "Returns a map without a key that it had.",
    key_dtype=VALUES,
)
erase.gradient("input_handle")(lambda grad: grad)


@erase.kernel(widen=False)
def erase_kernel(input_handle: Array, key: Array) -> Array:
    entries = dict(_entries(input_handle))
    require(entries.pop(_name(key), None) is not None, f"the map has no key {key}")
    return box(TensorMap(entries))


together(empty, size, has_key, insert, erase).check(lambda: ())

stack_keys = define(
    "TensorMapStackKeys(input_handle: variant; key_dtype: type) -> keys: key_dtype",
    "Stacks a map's keys, in the order in which they were added.",
    key_dtype=VALUES,
)
stack_keys.not_differentiable()


@stack_keys.kernel
def stack_keys_kernel(input_handle: Array, key_dtype: DType) -> Any:
    keys = [key for key, _ in _entries(input_handle).values()]
    require(len(keys) > 0, "the map has no keys")
    require(all(key.dtype == key_dtype.numpy for key in keys), f"not all keys are of type {key_dtype}")
    require(len({key.shape for key in keys}) == 1, "the keys differ in shape")
    return np.stack(keys)
