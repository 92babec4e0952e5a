"""The op that crosses the features of ragged, sparse and dense matrices into a ragged one."""

import numpy as np

from oprack import DType, int64, string
from oprack.pack import INDICES, Array, Checked, Spec, TypeSet, define, require, require_allocatable, require_rank
from oprack_sparse._indices import check_sparse
from oprack_sparse.cross import cross_kernel
from oprack_sparse.ragged._splits import check_splits, lengths_of, splits_of

_FEATURES = TypeSet([int64, string])

cross = define(
    "RaggedCross(ragged_values: *ragged_values_types, ragged_row_splits: *ragged_splits_types,"
    " sparse_indices: Nsparse * int64, sparse_values: *sparse_values_types, sparse_shape: Nsparse * int64,"
    " dense_inputs: *dense_types; input_order: string, hashed_output: bool, num_buckets: int >= 0, hash_key: int,"
    " out_values_type: type, out_row_splits_type: type)"
    " -> output_values: out_values_type, output_row_splits: out_row_splits_type",
    "Crosses the features of each row, in an order spelled with R, S and D, as hashes or as strings joined by _X_.",
    ragged_values_types=_FEATURES,
    ragged_splits_types=INDICES,
    sparse_values_types=_FEATURES,
    dense_types=_FEATURES,
    out_values_type=_FEATURES,
    out_row_splits_type=INDICES,
)
cross.not_differentiable()


@cross.check
def check_cross(
    ragged_values: list[Spec],
    ragged_row_splits: list[Spec],
    sparse_indices: list[Spec],
    sparse_values: list[Spec],
    sparse_shape: list[Spec],
    dense_inputs: list[Spec],
    input_order: str,
) -> Checked:
    require(len(ragged_values) == len(ragged_row_splits), "ragged_values and ragged_row_splits differ in length")
    require(len(sparse_values) == len(sparse_indices), "sparse_values and sparse_indices differ in length")
    letters = "D" * len(dense_inputs) + "R" * len(ragged_values) + "S" * len(sparse_values)
    require(letters, "there must be at least one input")
    require("".join(sorted(input_order)) == letters, f"input_order must arrange {letters!r}, not be {input_order!r}")
    check_splits("ragged_row_splits", ragged_row_splits)
    for at, values in enumerate(ragged_values):
        require_rank(f"ragged_values[{at}]", values, 1)
    for at, parts in enumerate(zip(sparse_indices, sparse_values, sparse_shape)):
        require(check_sparse(*parts, f"sparse input {at}'s ")[1] == 2, f"sparse_indices[{at}] must have 2 columns")
    for at, dense in enumerate(dense_inputs):
        require_rank(f"dense_inputs[{at}]", dense, 2)
    return Checked((None,), (None,))


def _as_sparse(values: Array, lengths: Array) -> tuple[Array, Array, Array]:
    """Only the rows of the entries matter."""
    return np.arange(len(lengths)).repeat(lengths)[:, None], values.ravel(), np.array([len(lengths)])


@cross.kernel
def ragged_cross_kernel(
    ragged_values: list[Array],
    ragged_row_splits: list[Array],
    sparse_indices: list[Array],
    sparse_values: list[Array],
    sparse_shape: list[Array],
    dense_inputs: list[Array],
    input_order: str,
    num_buckets: int,
    hash_key: int,
    out_values_type: DType,
    out_row_splits_type: DType,
) -> tuple[Array, Array]:
    ragged = zip(ragged_values, ragged_row_splits)
    columns = {
        "R": (_as_sparse(values, lengths_of("ragged_row_splits", splits, len(values))) for values, splits in ragged),
        "S": zip(sparse_indices, sparse_values, sparse_shape),
        "D": (_as_sparse(dense, np.full(len(dense), dense.shape[1])) for dense in dense_inputs),
    }
    indices, values, shapes = map(list, zip(*(next(columns[letter]) for letter in input_order)))
    places, crosses, shape = cross_kernel(indices, values, shapes, [], num_buckets, hash_key, out_values_type)
    require_allocatable((shape[0],), int64)
    return crosses, splits_of(np.bincount(places[:, 0], minlength=shape[0]), out_row_splits_type)
