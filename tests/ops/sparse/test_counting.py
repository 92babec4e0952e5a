"""Counting, crossing ragged features, and serializing sparse tensors."""

import numpy as np

from oprack import errors, float32, int32, int64, raw_ops, string, variant
from oprack_kit.testing import check_op, sample

Invalid = errors.InvalidArgumentError
NONE = np.zeros(0, np.int32)

test_dense = check_op(
    "DenseCountSparseOutput",
    sample(values=[[1, 1, 5], [0, 2, 2]], weights=NONE, binary_output=False).gives(
        [[0, 1], [0, 5], [1, 0], [1, 2]], [2, 1, 1, 2], [2, 6]
    ),
    sample(values=[3, 1, 3, 9], weights=[0.5, 1, 2, 4], binary_output=False, maxlength=4).gives(
        [[1], [3]], [1, 2.5], [4]
    ),
    sample(values=[1, 1], weights=NONE, binary_output=True, minlength=7).gives([[1]], [1], [7]),
    sample(values=[-1], weights=NONE, binary_output=False).raises(Invalid, "negative"),
    sample(values=[1, 2], weights=[1], binary_output=False).raises(Invalid, "weights"),
)

test_sparse = check_op(
    "SparseCountSparseOutput",
    sample(
        indices=[[0, 0], [2, 0], [2, 1]], values=[4, 1, 1], dense_shape=[3, 2], weights=NONE, binary_output=False
    ).gives([[0, 4], [2, 1]], [1, 2], [3, 5]),
    sample(indices=[[3, 0]], values=[4], dense_shape=[3, 2], weights=NONE, binary_output=False).raises(
        Invalid, "outside"
    ),
)

test_ragged = check_op(
    "RaggedCountSparseOutput",
    sample(splits=[0, 1, 1, 3], values=[4, 1, 1], weights=[1, 2, 3], binary_output=False).gives(
        [[0, 4], [2, 1]], [1, 5], [3, 5]
    ),
    sample(splits=[0, 2], values=[4], weights=NONE, binary_output=False).raises(Invalid, "splits"),
)

COLUMNS = {
    "ragged_values": [["a", "b", "c"]],
    "ragged_row_splits": [np.array([0, 2, 3])],
    "sparse_indices": [[[0, 0]]],
    "sparse_values": [np.array([7])],
    "sparse_shape": [[2, 1]],
    "dense_inputs": [[["x"], ["y"]]],
    "num_buckets": 0,
    "hash_key": 5,
    "hashed_output": False,
    "out_values_type": string,
    "out_row_splits_type": int64,
}

test_cross = check_op(
    "RaggedCross",
    sample(**COLUMNS, input_order="DRS").gives(["x_X_a_X_7", "x_X_b_X_7"], [0, 2, 2]),
    sample(**COLUMNS | {"hashed_output": True, "out_values_type": int64}, input_order="RSD").gives(..., [0, 2, 2]),
    sample(**COLUMNS, input_order="RRD").raises(Invalid, "input_order"),
)

PARTS = {"sparse_indices": [[0, 1], [2, 0]], "sparse_values": [15, 25], "sparse_shape": [3, 2]}


def written(*arrays):
    return [raw_ops.SerializeTensor(tensor=array).numpy() for array in arrays]


def row(indices, values, size):
    return written(np.array(indices, np.int64).reshape(-1, 1), np.int32(values), np.array([size], np.int64))


ROWS = [row([1], [15], 2), row([], [], 2), row([0], [25], 2)]

test_serialize = check_op(
    "SerializeSparse",
    sample(**PARTS).gives(written(np.int64([[0, 1], [2, 0]]), np.int32([15, 25]), np.int64([3, 2]))),
    sample(**PARTS | {"sparse_shape": [3]}).raises(Invalid, "sparse_shape"),
)

test_serialize_many = check_op(
    "SerializeManySparse",
    sample(**PARTS).gives(ROWS),
    sample(**PARTS | {"sparse_shape": [2, 2]}).raises(Invalid, "outside"),
)

test_deserialize = check_op(
    "DeserializeSparse",
    sample(serialized_sparse=ROWS[0], dtype=int32).gives([[1]], [15], [2]),
    sample(serialized_sparse=[[ROWS[0], row([4], [3], 5)]], dtype=int32).gives(
        [[0, 0, 1], [0, 1, 4]], [15, 3], [1, 2, 5]
    ),
    sample(serialized_sparse=lambda: raw_ops.SerializeManySparse(**PARTS, out_type=variant), dtype=int32).gives(
        *PARTS.values()
    ),
    sample(serialized_sparse=ROWS, dtype=int64).raises(Invalid, "type"),
)

test_deserialize_many = check_op(
    "DeserializeManySparse",
    sample(serialized_sparse=ROWS, dtype=int32).gives(*PARTS.values()),
    sample(serialized_sparse=[["a", "b"]], dtype=int32).raises(Invalid, "3"),
)


def encoded():
    return raw_ops.RaggedTensorToVariant(rt_nested_splits=[[0, 2, 3]], rt_dense_values=[1.0, 2, 3], batched_input=True)


test_variant_gradient = check_op(
    "RaggedTensorToVariantGradient",
    sample(encoded_ragged_grad=encoded, row_splits=[0, 2, 3], dense_values_shape=[3], Tvalues=float32).gives([1, 2, 3]),
    sample(encoded_ragged_grad=encoded, row_splits=[0, 2, 3], dense_values_shape=[4], Tvalues=float32).raises(
        Invalid, "3 values"
    ),
)
