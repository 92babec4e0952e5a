import itertools

import numpy as np
import pytest

from oprack import errors

TYPES = [np.float32, np.float64]


@pytest.mark.parametrize("dtype", TYPES)
def test_sparse_times_dense(native, rng, whole, pick, dtype):
    flags = [False, True]
    for columns, adjoint_a, adjoint_b, is_sorted in itertools.product([1, 3, 16, 77], flags, flags, flags):
        rows, depth, count = pick(1, 5, 40), pick(1, 9), pick(0, 3, 300)
        shape = [depth, rows] if adjoint_a else [rows, depth]
        indices = rng.integers(0, shape, (count, 2)).astype(pick(np.int32, np.int64))
        indices = indices[indices[:, int(adjoint_a)].argsort()] if is_sorted else indices
        b = whole(*((columns, depth) if adjoint_b else (depth, columns))).astype(dtype)
        sparse = {"a_indices": indices, "a_values": whole(count).astype(dtype), "a_shape": shape}
        native.check("SparseTensorDenseMatMul", **sparse, b=b, adjoint_a=adjoint_a, adjoint_b=adjoint_b)


@pytest.mark.parametrize("index", [[-1, 0], [0, -1], [2, 0], [0, 3]])
def test_an_index_outside_the_shape_is_refused(native, whole, index):
    sparse = {"a_indices": np.int64([[1, 1], index]), "a_values": whole(2), "a_shape": [2, 3]}
    for adjoint_a, depth, columns in (False, 3, 4), (True, 2, 4), (True, 2, 1):
        with pytest.raises(errors.InvalidArgumentError) as raised:
            native.run("SparseTensorDenseMatMul", **sparse, b=whole(depth, columns), adjoint_a=adjoint_a)
        assert f"a_indices[1] = {index} is outside the shape [2, 3]" in str(raised.value)


def test_a_long_sparse_row_stays_accurate(native):
    count = 400_000
    sparse = {"a_indices": np.zeros((count, 2), np.int32), "a_values": np.full(count, 0.1, np.float32)}
    product = native.run("SparseTensorDenseMatMul", **sparse, a_shape=[1, 1], b=np.ones((1, 2), np.float32))
    np.testing.assert_allclose(product, count * 0.1, rtol=2e-6)
