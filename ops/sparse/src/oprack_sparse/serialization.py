"""Ops that turn a sparse tensor into three strings or variants, so that it can be stored or batched, and back."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from oprack import DType, int64, string, variant
from oprack.pack import (
    VALUES,
    Array,
    Checked,
    Ints,
    Spec,
    TypeSet,
    define,
    provide,
    provided,
    require,
    require_allocatable,
    require_rank,
    together,
)
from oprack_sparse._indices import check_sparse, order_of, pick, require_inside, sizes_of

_ENCODINGS = TypeSet([string, variant])
_PARTS = "sparse_indices: int64, sparse_values: {}, sparse_shape: int64"


@provide("variant", "sparse_part")
@dataclass(eq=False, slots=True)
class _Part:
    """What a variant holds."""

    array: Array
    dtype: DType


def _encode(array: Array, dtype: DType, encoding: DType) -> object:
    if encoding is variant:
        return _Part(array.copy(), dtype)  # The input may be borrowed.
    return provided("format", "tensor_proto").encode(np.ascontiguousarray(array), dtype)


def _decode(item: object, dtype: DType, rank: int, name: str) -> Array:
    if isinstance(item, bytes):
        item = _Part(*provided("format", "tensor_proto").decode(item))
    require(isinstance(item, _Part), "serialized_sparse holds a variant that is not part of a sparse tensor")
    assert isinstance(item, _Part)
    require(item.dtype is dtype, f"the {name} in serialized_sparse have the type {item.dtype}, not {dtype}")
    require_rank(f"the {name} in serialized_sparse", item.array, rank)
    return item.array


serialize = define(
    f"SerializeSparse({_PARTS.format('T')}; out_type: type = string) -> serialized_sparse: out_type",
    "Writes the indices, values and shape of a sparse tensor as three strings or variants.",
    T=VALUES,
    out_type=_ENCODINGS,
)
serialize_many = define(
    f"SerializeManySparse({_PARTS.format('T')}; out_type: type = string) -> serialized_sparse: out_type",
    "Writes each row of a sparse tensor as three strings or variants.",
    T=VALUES,
    out_type=_ENCODINGS,
)


@serialize.check
def check_serialize(sparse_indices: Spec, sparse_values: Spec, sparse_shape: Spec) -> Ints:
    check_sparse(sparse_indices, sparse_values, sparse_shape, "sparse_")
    return (3,)


@serialize_many.check
def check_serialize_many(sparse_indices: Spec, sparse_values: Spec, sparse_shape: Spec) -> Checked:
    _, rank = check_sparse(sparse_indices, sparse_values, sparse_shape, "sparse_")
    require(rank > 1, f"a sparse tensor needs a rank of at least 2 to have rows, not {rank}")
    return Checked((None, 3))


@serialize.kernel(widen=False)
def serialize_kernel(
    sparse_indices: Array, sparse_values: Array, sparse_shape: Array, T: DType, out_type: DType
) -> Array:
    parts = (sparse_indices, int64), (sparse_values, T), (sparse_shape, int64)
    return np.fromiter((_encode(array, dtype, out_type) for array, dtype in parts), object, 3)


@serialize_many.kernel(widen=False)
def serialize_many_kernel(
    sparse_indices: Array, sparse_values: Array, sparse_shape: Array, T: DType, out_type: DType
) -> Array:
    sizes = sizes_of("sparse_shape", sparse_shape)
    require_inside("sparse_indices", sparse_indices, sizes)
    require_allocatable((sizes[0], 3, 16), int64)
    order = order_of(sparse_indices[:, 0])
    indices, values = pick(sparse_indices, order), sparse_values[order]
    bounds = indices[:, 0].searchsorted(np.arange(sizes[0] + 1)).tolist()
    result = np.empty((sizes[0], 3), object)
    for row, (start, stop) in enumerate(pairwise(bounds)):
        result[row] = serialize_kernel(indices[start:stop, 1:], values[start:stop], sparse_shape[1:], T, out_type)
    return result


deserialize = define(
    f"DeserializeSparse(serialized_sparse: Tserialized; dtype: type) -> {_PARTS.format('dtype')}",
    "Reads serialized sparse tensors, and stacks them in the smallest shape that holds each.",
    Tserialized=_ENCODINGS,
    dtype=VALUES,
)
deserialize_many = define(
    f"DeserializeManySparse(serialized_sparse: string; dtype: type) -> {_PARTS.format('dtype')}",
    "Reads the rows of a sparse tensor from a matrix of strings, in the smallest shape that holds each.",
    dtype=VALUES,
)


@together(deserialize, deserialize_many).check
def check_deserialize(serialized_sparse: Spec) -> Checked:
    require_rank("serialized_sparse", serialized_sparse, at_least=1)
    require(serialized_sparse.shape[-1] == 3, "the last axis of serialized_sparse must have a size of 3")
    return Checked((None, None), (None,), (None,))


@together(deserialize, deserialize_many).kernel
def deserialize_kernel(serialized_sparse: Array, dtype: DType) -> tuple[Array, Array, Array]:
    require(serialized_sparse.size, "serialized_sparse must hold at least one sparse tensor")
    triples = [
        (_decode(indices, int64, 2, "indices"), _decode(values, dtype, 1, "values"), _decode(shape, int64, 1, "sizes"))
        for indices, values, shape in serialized_sparse.reshape(-1, 3).tolist()
    ]
    rank = len(triples[0][2])
    for at, (indices, values, shape) in enumerate(triples):
        require(len(shape) == rank, f"serialized_sparse holds tensors of rank {rank} and of rank {len(shape)}")
        require(indices.shape == (len(values), rank), f"the parts of tensor {at} in serialized_sparse do not fit")
    all_indices, all_values, shapes = zip(*triples)
    outer = serialized_sparse.shape[:-1]
    owners = np.arange(len(triples)).repeat(list(map(len, all_values)))
    columns = np.unravel_index(owners, outer) if outer else ()
    shape = np.array([*outer, *np.max(shapes, 0)], np.int64)
    return np.column_stack([*columns, np.concatenate(all_indices)]), np.concatenate(all_values), shape


for op in (serialize, serialize_many, deserialize, deserialize_many):
    op.not_differentiable()
