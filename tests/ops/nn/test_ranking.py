import numpy as np
import pytest

import oprack
from oprack import errors, raw_ops
from oprack_kit.testing import check_op, integers, sample, uniform

Invalid = errors.InvalidArgumentError


def top_k(input, k):
    indices = np.argsort(-input.astype(float), kind="stable")[..., :k]
    return np.take_along_axis(input, indices, -1), indices


test_top_k = check_op(
    "TopKV2",
    sample(input=uniform(2, 3, 7), k=3),
    sample(input=uniform(4), k=4, index_type="int64"),
    sample(input=uniform(2, 0), k=0),
    sample(input=integers(3, 9, high=3, dtype=np.uint8), k=4),
    sample(input=uniform(3), k=4).raises(Invalid, "k is 4"),
    reference=top_k,
)
test_nth_element = check_op(
    "NthElement",
    sample(input=uniform(2, 3, 5), n=1),
    sample(input=uniform(5), n=1, reverse=True),
    sample(input=[np.nan, 1, 2], n=0, reverse=True).gives(np.nan),
    sample(input=uniform(3), n=3).raises(Invalid, "n is 3"),
    reference=lambda input, n, reverse: np.sort(input)[..., ~n if reverse else n],
)

PREDICTIONS = [[1, 3, 2], [1, 3, 2], [2, 2, 2], [1, 3, 2], [1, 3, np.nan], [1, 3, -np.inf]]
IN_TOP_2 = sample(predictions=PREDICTIONS, targets=[0, 2, 2, -1, 1, 1], k=2).gives(
    [False, True, True, False, False, True]
)
test_in_top_k = check_op("InTopK", IN_TOP_2)
test_in_top_k_v2 = check_op("InTopKV2", IN_TOP_2)


@pytest.mark.parametrize("k", [1, 2, 4, 6, 12])
def test_nan_ranks_first_and_ties_keep_their_order(k):
    rows = np.random.default_rng(k).choice([np.nan, np.inf, 1, 0.0, -0.0, -np.inf], (40, 12))
    expected = top_k(np.nan_to_num(rows, nan=3, posinf=2), k)[1]
    for count in (1, 40):
        np.testing.assert_array_equal(raw_ops.TopKV2(input=rows[:count], k=k).indices, expected[:count])


def test_equal_elements_share_the_gradient_of_the_nth():
    x = oprack.constant([2.0, 1, 2, 3])
    with oprack.GradientTape() as tape:
        tape.watch(x)
        y = raw_ops.NthElement(input=x, n=1)
    np.testing.assert_array_equal(tape.gradient(y, x), [0.5, 0, 0.5, 0])


test_approx_top_k = check_op(
    "ApproxTopK",
    sample(input=np.float32([[1, 5, 3], [4, 2, 6]]), k=2).gives([[5, 3], [6, 4]], [[1, 2], [2, 0]]),
    sample(input=np.float32([[1, 5, 3], [4, 2, 6]]), k=1, reduction_dimension=0, is_max_k=False).gives(
        [[1, 2, 3]], [[0, 1, 0]]
    ),
    sample(input=uniform(1, 1000, dtype=np.float32), k=10, aggregate_to_topk=False)
    .gives(lambda values: values.shape == (1, 256), ...)
    .options(gradient=False),
    sample(input=np.float32([1, 2]), k=3).raises(Invalid, "k is 3"),
)
test_isotonic_regression = check_op(
    "IsotonicRegression",
    sample(input=np.float64([[3, 1, 2], [1, 3, 5]]), output_dtype="float64")
    .gives([[3, 1.5, 1.5], [3, 3, 3]], [[0, 1, 1], [0, 0, 0]])
    .options(dtypes=False),
    sample(input=[2, 2, 1]).gives([2, 2, 1], [0, 1, 2]),
    sample(input=1.0).raises(Invalid, "rank"),
)
