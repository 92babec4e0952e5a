import numpy as np
import pytest

from oprack import errors


def test_in_top_k(native, rng, whole, pick):
    for classes in 0, 1, 5, 16, 300, 600:
        predictions = whole(40, classes)
        predictions.flat[rng.integers(40 * classes or 1, size=9 if classes else 0)] = np.nan, np.inf, -np.inf
        targets = rng.integers(-1, classes + 1, 40).astype(pick(np.int32, np.int64))
        for k in 0, 1, classes // 2:
            native.check("InTopK", predictions=predictions, targets=targets, k=k)
            native.check("InTopKV2", predictions=predictions, targets=targets, k=k)


def sparse(name, indices, values, shape):
    return {f"{name}_indices": np.int64(indices), f"{name}_values": values, f"{name}_shape": np.int64(shape)}


def test_edit_distance(scalar, rng, pick):
    for batch in (1,), (6,), (3, 4), (5,), (2, 2):
        arguments, dtype = {}, pick(np.int32, np.int64)
        for name in "hypothesis", "truth":
            is_present = rng.random((*batch, pick(1, 4, 30))) < pick(0.2, 0.9)
            indices = rng.permutation(np.argwhere(is_present))
            arguments |= sparse(name, indices, rng.integers(3, size=len(indices)).astype(dtype), is_present.shape)
        for normalize in False, True:
            scalar.check("EditDistance", normalize=normalize, **arguments)


def test_edit_distance_refuses_a_row_outside_the_shape(scalar):
    with pytest.raises(errors.InvalidArgumentError, match="truth_indices"):
        scalar.run(
            "EditDistance", **sparse("hypothesis", [[0, 0]], [1], [2, 1]), **sparse("truth", [[2, 0]], [1], [2, 1])
        )
