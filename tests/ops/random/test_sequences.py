import numpy as np
import pytest
from scipy.stats import qmc

from oprack import errors, raw_ops
from oprack_kit.testing import check_op, sample

Invalid = errors.InvalidArgumentError

test_index_shuffle = check_op(
    "RandomIndexShuffle",
    sample(index=np.arange(8), seed=[1, 2, 3], max_index=9).gives([2, 0, 6, 4, 8, 1, 7, 9]),  # TensorFlow's.
    sample(index=[1, 2], seed=[[1, 2, 3], [4, -5, 6]], max_index=[10, 2000], rounds=8).gives([9, 991]),
    sample(index=10, seed=[1, 2, 3], max_index=9).raises(Invalid, "index must be in"),
    sample(index=1, seed=[1, 2], max_index=9).raises(Invalid, "seed"),
)
test_sobol = check_op(
    "SobolSample",
    sample(dim=40, num_results=24, skip=999, dtype="float64").gives(qmc.Sobol(40, scramble=False).random(1024)[1000:]),
    sample(dim=0, num_results=1, skip=0).raises(Invalid, "dim"),
)


@pytest.mark.parametrize("largest", [0, 1, 100, 2000, 2**16])
def test_shuffled_indices_are_a_permutation(largest):
    indices = np.arange(largest + 1)
    np.testing.assert_array_equal(
        np.sort(raw_ops.RandomIndexShuffle(index=indices, seed=[7, 8, 9], max_index=largest)), indices
    )
