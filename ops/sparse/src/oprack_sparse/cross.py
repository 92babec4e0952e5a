"""Ops that list every combination of one feature from each column. Trained models depend on every bit of the hashes."""

from collections.abc import Callable, Iterable
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from oprack import DType, int64, string
from oprack.pack import (
    Array,
    Checked,
    Spec,
    TypeSet,
    define,
    provided,
    require,
    require_allocatable,
    require_rank,
)
from oprack_sparse._indices import INT64_MAX, check_sparse, order_of, ranges, require_inside, runs_of

_FEATURES = TypeSet([int64, string])
_COLUMNS = "indices: N * int64, values: *sparse_types, shapes: N * int64, dense_inputs: *dense_types"
_OUTPUTS = "output_indices: int64, output_values: {}, output_shape: int64"
_MIXER = np.uint64(0xC6A4A7935BD1E995)

cross = define(
    f"SparseCross({_COLUMNS}; hashed_output: bool, num_buckets: int >= 0, hash_key: int, out_type: type,"
    f" internal_type: type) -> {_OUTPUTS.format('out_type')}",
    "Crosses the features of each row, as hashes if out_type is int64, or else as strings joined by _X_.",
    sparse_types=_FEATURES,
    dense_types=_FEATURES,
    out_type=_FEATURES,
    internal_type=_FEATURES,
)
joined = define(
    f"SparseCrossV2({_COLUMNS}, sep: string) -> {_OUTPUTS.format('string')}",
    "Crosses the features of each row, as strings joined by a separator.",
    sparse_types=_FEATURES,
    dense_types=_FEATURES,
)
hashed = define(
    f"SparseCrossHashed({_COLUMNS}, num_buckets: int64, strong_hash: bool, salt: int64) -> {_OUTPUTS.format('int64')}",
    "Crosses the features of each row, as hashes by FarmHash or by a salted SipHash.",
    sparse_types=_FEATURES,
    dense_types=_FEATURES,
)


@cross.check
def check_columns(indices: list[Spec], values: list[Spec], shapes: list[Spec], dense_inputs: list[Spec]) -> Checked:
    require(len(values) == len(indices), f"values lists {len(values)} tensors, and indices {len(indices)}")
    require(values or dense_inputs, "values and dense_inputs cannot both be empty")
    for at, parts in enumerate(zip(indices, values, shapes)):
        _, rank = check_sparse(*parts, f"input {at}'s ")
        require(rank == 2, f"indices[{at}] must have 2 columns, not {rank}")
    for at, dense in enumerate(dense_inputs):
        require_rank(f"dense_inputs[{at}]", dense, 2)
    return Checked((None, 2), (None,), (2,))


@joined.check
def check_joined(
    indices: list[Spec], values: list[Spec], shapes: list[Spec], dense_inputs: list[Spec], sep: Spec
) -> Checked:
    require_rank("sep", sep, 0)
    return check_columns(indices, values, shapes, dense_inputs)


@hashed.check
def check_hashed(*columns: list[Spec], num_buckets: Spec, strong_hash: Spec, salt: Spec) -> Checked:
    for name, tensor, size in (("num_buckets", num_buckets, 1), ("strong_hash", strong_hash, 1), ("salt", salt, 2)):
        require(tensor.size == size, f"{name} must have a size of {size}, but has shape {list(tensor.shape)}")
    return check_columns(*columns[:4])


class _Crosses(NamedTuple):
    indices: Array
    picks: list[Array]  # For each column, the position of its feature in each cross.
    shape: Array


def _enumerate(indices: list[Array], shapes: list[Array], dense_inputs: list[Array]) -> _Crosses:
    sizes = [shape.item(0) for shape in shapes] + [len(dense) for dense in dense_inputs]
    require(
        len(set(sizes)) == 1 and sizes[0] >= 0, f"shapes and dense_inputs must share a batch size, not have {sizes}"
    )
    for at, column in enumerate(indices):
        require_inside(f"the row of indices[{at}]", column[:, :1], sizes[:1])
    owners = [column[:, 0] for column in indices]
    owners += [np.arange(dense.size) // max(dense.shape[1], 1) for dense in dense_inputs]
    orders = [order_of(rows) for rows in owners]
    owners = [rows[order] for rows, order in zip(owners, orders)]
    rows = owners[0][runs_of(owners[0])[0]]  # Only these can have crosses, however large the batch.
    starts = [column.searchsorted(rows) for column in owners]
    counts = [column.searchsorted(rows, "right") - start for column, start in zip(owners, starts)]
    require_allocatable((int(min(np.prod(counts, 0, np.float64).sum(), 2.0**63)), len(owners) + 4), int64)
    totals = np.prod(counts, 0)
    places = rest = ranges(0, totals)
    picks = []
    for order, start, count in zip(orders[::-1], starts[::-1], counts[::-1]):  # The last column changes fastest.
        rest, digit = np.divmod(rest, count.repeat(totals))
        digit += start.repeat(totals)
        picks.append(digit if isinstance(order, slice) else order[digit])
    shape = np.array([sizes[0], totals.max(initial=0)])
    return _Crosses(np.column_stack([rows.repeat(totals), places]), picks[::-1], shape)


def _features(crosses: _Crosses, columns: list[Array], encoders: Iterable[Callable[[Array], Array]]) -> list[Array]:
    """Encode each column once, and return its feature in each cross."""
    return [encode(column.ravel())[picks] for column, encode, picks in zip(columns, encoders, crosses.picks)]


def _text(column: Array) -> Array:
    return column if column.dtype == object else column.astype("S20").astype(object)


def _fingerprints(column: Array) -> Array:
    """An integer is its own fingerprint."""
    if column.dtype != object:
        return column.view(np.uint64)
    return provided("hash", "farmhash")(column)


def _as_bytes(column: Array) -> Array:
    """TensorFlow hashes only the low four bytes of an integer."""
    return column if column.dtype == object else column.astype("<u4").view("V4").astype(object)


def _mix(left: Array, right: Array) -> Array:
    right = right * _MIXER
    mixed = (left ^ _MIXER ^ (right ^ right >> 47) * _MIXER) * _MIXER
    mixed = (mixed ^ mixed >> 47) * _MIXER
    return mixed ^ mixed >> 47


def _buckets(hashes: list[Array], count: int) -> Array:
    return reduce(_mix, hashes) % np.uint64(count if count > 0 else INT64_MAX)


@joined.kernel
def joined_kernel(
    indices: list[Array], values: list[Array], shapes: list[Array], dense_inputs: list[Array], sep: Array
) -> tuple[Array, Array, Array]:
    crosses, columns = _enumerate(indices, shapes, dense_inputs), [*values, *dense_inputs]
    parts = [feature.tolist() for feature in _features(crosses, columns, [_text] * len(columns))]
    return crosses.indices, np.fromiter(map(sep.item().join, zip(*parts)), object, len(parts[0])), crosses.shape


@cross.kernel
def cross_kernel(
    indices: list[Array],
    values: list[Array],
    shapes: list[Array],
    dense_inputs: list[Array],
    num_buckets: int,
    hash_key: int,
    out_type: DType,
) -> tuple[Array, Array, Array]:
    if out_type is string:
        return joined_kernel(indices, values, shapes, dense_inputs, np.array(b"_X_", object))
    crosses, columns = _enumerate(indices, shapes, dense_inputs), [*values, *dense_inputs]
    hashes = _features(crosses, columns, [_fingerprints] * len(columns))
    return crosses.indices, _buckets([np.array([hash_key % 2**64], np.uint64), *hashes], num_buckets), crosses.shape


@hashed.kernel
def hashed_kernel(
    indices: list[Array],
    values: list[Array],
    shapes: list[Array],
    dense_inputs: list[Array],
    num_buckets: Array,
    strong_hash: Array,
    salt: Array,
) -> tuple[Array, Array, Array]:
    crosses, columns = _enumerate(indices, shapes, dense_inputs), [*values, *dense_inputs]
    if strong_hash.item():
        encode = partial(provided("hash", "siphash"), salt.ravel().tolist())
        encoders = [lambda column: encode(_as_bytes(column))] * len(columns)
    else:  # TensorFlow hashes the integers of sparse columns, and takes those of dense ones as they are.
        encoders = [lambda column: _fingerprints(_as_bytes(column))] * len(values) + [_fingerprints] * len(dense_inputs)
    return crosses.indices, _buckets(_features(crosses, columns, encoders), num_buckets.item()), crosses.shape
