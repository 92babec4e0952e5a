"""Looks keys up through a hash index, which a table keeps until it changes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from oprack import Tensor, int64, string
from oprack.pack import Array, Spec, provided
from oprack.pack.runtime import Plan, array_of, spec_of
from oprack_cpu.strings._front import PrivateCall, Run, front, planned


class Index(NamedTuple):
    specs: tuple[Spec, Spec]  # Those of the keys and of the values.
    tensors: tuple[Tensor, Tensor, Tensor]  # The slots, the keys and the values.


# The lookup pack's function for a handle, a builder, and the keys that are about to be looked up.
Indexed = Callable[[Array, Callable[[Tensor, Tensor], Index], Tensor], Index | None]


def _build(keys: Tensor, values: Tensor) -> Index:
    specs = spec_of(keys.dtype, tuple(keys.shape)), spec_of(values.dtype, tuple(values.shape))
    return Index(specs, (planned("_IndexKeys", specs[:1], K=keys.dtype).run(keys), keys, values))


@front("LookupTableFindV2", types="Tin=string|int32|int64, Tout=string|bool|int32|int64|float32|float64")
def find(plan: Plan) -> Run:
    indexed: Indexed = provided("table", "indexed")
    key_type, value_type = plan.attrs["Tin"], plan.attrs["Tout"]
    find_keys = PrivateCall("_FindKeys", K=key_type, V=value_type)

    def run(handle: Tensor, keys: Tensor, default: Tensor) -> Any:
        index = indexed(array_of(handle), _build, keys)
        if index is None or index.specs[0].dtype is not key_type or index.specs[1].dtype is not value_type:
            return None
        return find_keys(index.specs, keys, default, *index.tensors)

    return run


@front("WordpieceTokenizeWithOffsets")
def wordpiece(plan: Plan) -> Run:
    indexed: Indexed = provided("table", "indexed")
    cut = PrivateCall("_Wordpiece", **plan.attrs)

    def run(words: Tensor, handle: Tensor) -> Any:
        index = indexed(array_of(handle), _build, words)
        if index is None or index.specs[0].dtype is not string or index.specs[1].dtype is not int64:
            return None
        return cut(index.specs, words, *index.tensors)

    return run
