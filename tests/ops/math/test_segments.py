import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from oprack import raw_ops
from oprack.errors import InvalidArgumentError
from oprack_kit.testing import check_op, sample, uniform

IDS, PICKS = [0, 0, 0, 2, 3, 3], [1, 4, 1, 0, 2, 4]
DIVISORS = {"Sum": lambda n: 1, "Mean": lambda n: n, "SqrtN": math.sqrt}


def by_segment(function, data, ids, count, empty):
    groups = [data[np.asarray(ids) == segment] for segment in range(count)]
    return np.array([function(group, axis=0) if len(group) else np.full(group.shape[1:], empty) for group in groups])


def sorted_(op, function, *samples, empty=0):
    return check_op(
        op,
        sample(data=uniform(6, 2), segment_ids=IDS),
        sample(data=uniform(0, 2), segment_ids=np.int32([])).gives(np.zeros((0, 2))),
        sample(data=uniform(2), segment_ids=[1, 0]).raises(InvalidArgumentError, "sorted"),
        sample(data=uniform(2), segment_ids=[-1, 0]).raises(InvalidArgumentError, "negative"),
        *samples,
        reference=lambda data, segment_ids: by_segment(function, data, segment_ids, 4, empty),
    )


def unsorted(op, function, empty):
    return check_op(
        op,
        sample(data=uniform(2, 3, 2), segment_ids=[[2, 0, -1], [2, 1, 2]], num_segments=3),
        sample(data=[5, 7], segment_ids=[1, -1], num_segments=2).gives([empty, 5]),
        sample(data=uniform(1), segment_ids=[2], num_segments=2).raises(InvalidArgumentError, r"segment_ids\[0\] = 2"),
        reference=lambda data, segment_ids: by_segment(function, data, segment_ids, 3, empty),
    )


def sparse(kind):
    """Return tests of the four ops of one kind, all of which multiply by one matrix or by its transpose."""
    matrix = np.zeros((4, 5))
    for segment, pick in zip(IDS, PICKS):
        matrix[segment, pick] += 1 / DIVISORS[kind](IDS.count(segment))
    op, data, grad = f"SparseSegment{kind}", uniform(5, 2), uniform(4, 2)
    picks, picked = {"indices": PICKS, "segment_ids": IDS}, [0, 1, 2, 4]
    return (
        check_op(
            op,
            sample(data=data, **picks).gives(matrix @ data),
            sample(data=data, **picks, sparse_gradient=True).gives(matrix @ data),
            sample(data=data, indices=[-1], segment_ids=[0]).raises(InvalidArgumentError, "indices"),
        ),
        check_op(
            f"{op}WithNumSegments",
            sample(data=data, **picks, num_segments=5).gives([*matrix @ data, [0, 0]]),
            sample(data=data, **picks, num_segments=3).raises(InvalidArgumentError, "segment_ids"),
        ),
        check_op(f"{op}Grad", sample(grad=grad, **picks, output_dim0=5).gives(matrix.T @ grad)),
        check_op(f"{op}GradV2", sample(grad=grad, **picks, dense_output_dim0=5).gives(matrix.T[picked] @ grad, picked)),
    )


test_segment_sum = sorted_("SegmentSum", np.sum)
test_segment_mean = sorted_("SegmentMean", np.mean, sample(data=np.int8([127, 126]), segment_ids=[0, 0]).gives([126]))
test_segment_prod = sorted_("SegmentProd", np.prod, sample(data=[0.0, 2, 3, 0, 0, 0], segment_ids=IDS), empty=1)
test_segment_max = sorted_("SegmentMax", np.max, sample(data=[1, np.nan, 2, -np.inf, 1, 2], segment_ids=IDS))
test_segment_min = sorted_("SegmentMin", np.min, sample(data=[1, np.nan, 2, np.inf, 1, 2], segment_ids=IDS))
test_unsorted_sum = unsorted("UnsortedSegmentSum", np.sum, 0)
test_unsorted_prod = unsorted("UnsortedSegmentProd", np.prod, 1)
test_unsorted_max = unsorted("UnsortedSegmentMax", np.max, -(2**31))
test_unsorted_min = unsorted("UnsortedSegmentMin", np.min, 2**31 - 1)
test_sum, test_sized_sum, test_sum_grad, test_sum_grad_v2 = sparse("Sum")
test_mean, test_sized_mean, test_mean_grad, test_mean_grad_v2 = sparse("Mean")
test_root, test_sized_root, test_root_grad, test_root_grad_v2 = sparse("SqrtN")


@pytest.mark.parametrize(("count", "columns"), [(3, 1), (300, 40), (70_000, 2)])
@pytest.mark.parametrize(("name", "ufunc", "empty"), [("Sum", np.add, 0), ("Max", np.maximum, -(2**63))])
def test_uneven_segments(count, columns, name, ufunc, empty, rng):
    ids, data = rng.zipf(1.3, 5000) % count, rng.integers(-9, 9, (5000, columns))
    expected = np.full((count, columns), empty)
    ufunc.at(expected, ids, data)
    op = getattr(raw_ops, f"UnsortedSegment{name}")
    assert_array_equal(op(data=data, segment_ids=ids, num_segments=count), expected)


@pytest.mark.parametrize("columns", [1, 2])
def test_long_segments_do_not_drift(columns):
    data, ids = np.full((200_000, columns), 0.1, np.float32), np.zeros(200_000, np.int32)
    assert_allclose(raw_ops.UnsortedSegmentSum(data=data, segment_ids=ids, num_segments=1), 20_000, 1e-6)
    assert_allclose(raw_ops.SegmentMean(data=data, segment_ids=ids), 0.1, 1e-6)


def test_ties_share_the_gradient(gradient):
    assert_array_equal(gradient(lambda x: raw_ops.SegmentMax(data=x, segment_ids=[0] * 3), [2.0, 1, 2]), [0.5, 0, 0.5])


@pytest.mark.parametrize("op", ["SegmentMean", "SegmentMax", "SegmentMin"])
def test_a_vector_reduces_as_a_column_of_a_matrix_does(op):
    data, ids = np.float32([0, -0.0, -0.0, 0, 3e38, 3e38, 1, np.nan, -2, -0.0, -0.0]), [0, 0, 1, 1, 3, 3, 4, 4, 6, 7, 7]
    vector, matrix = (getattr(raw_ops, op)(data=x, segment_ids=ids).numpy() for x in (data, np.stack([data, data], 1)))
    assert str(vector.tolist()) == str(matrix[:, 0].tolist())


@pytest.mark.parametrize(("name", "sign"), [("Max", -1), ("Min", 1)])
def test_an_unsorted_extreme_starts_from_the_last_finite_number(name, sign):
    data = np.float32([sign * np.inf, -sign * np.inf])
    result = getattr(raw_ops, f"UnsortedSegment{name}")(data=data, segment_ids=[0, 1], num_segments=2)
    assert_array_equal(result, [sign * np.finfo(np.float32).max, -sign * np.inf])
