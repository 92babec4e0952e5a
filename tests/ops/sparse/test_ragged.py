import numpy as np
import pytest

import oprack
from oprack import errors, raw_ops
from oprack_kit.testing import check_op, sample, uniform

Invalid = errors.InvalidArgumentError
OUTER, SPLITS = np.array([0, 2, 2, 3]), np.array([0, 3, 3, 4])
VALUES = np.array([1.0, 2.0, 3.0, 4.0])
IDS = ["FIRST_DIM_SIZE", "VALUE_ROWIDS"]


def padded(shape, partitions, types=None, values=VALUES, default=9.0):
    return sample(
        shape=shape,
        values=values,
        default_value=np.array(default),
        row_partition_tensors=partitions,
        row_partition_types=types or ["ROW_SPLITS"] * len(partitions),
    )


test_to_tensor = check_op(
    "RaggedTensorToTensor",
    padded(-1, [SPLITS]).gives([[1, 2, 3], [9, 9, 9], [4, 9, 9]]),
    padded([4, 2], [3, [0, 0, 0, 2]], IDS).gives([[1, 2], [9, 9], [4, 9], [9, 9]]),
    padded([-1, 1, 2], [OUTER, SPLITS]).gives([[[1, 2]], [[9, 9]], [[4, 9]]]),
    padded(-1, [[0, 2, 4]]).gives([[1, 2], [3, 4]]),
    padded([2, 3], [[0, 4]]).gives([[1, 2, 3], [9, 9, 9]]),
    padded([-1, 5], [1, [0, 0, 0, 0]], IDS).gives([[1, 2, 3, 4, 9]]),
    padded(-1, [[0, 0, 2]], values=VALUES.reshape(2, 2), default=[7.0, 8.0]).gives([[[7, 8]] * 2, [[1, 2], [3, 4]]]),
    padded(-1, [[0, 3, 2, 4]]).raises(Invalid, "cannot decrease"),
    padded(-1, [[0, 5]]).raises(Invalid, "4 items"),
    padded(-1, [3, [0, 2, 1, 2]], IDS).raises(Invalid, "sorted"),
    padded(-1, [1, [0, 0, 0, 1]], IDS).raises(Invalid, "row id"),
    padded(-1, [SPLITS], ["ROW_LENGTHS"]).raises(Invalid, "row_partition_types"),
    padded([-1, 2**62], [SPLITS]).raises(errors.ResourceExhaustedError, "bytes|dimension"),
)

test_to_sparse = check_op(
    "RaggedTensorToSparse",
    sample(rt_nested_splits=[OUTER, SPLITS], rt_dense_values=VALUES).gives(
        [[0, 0, 0], [0, 0, 1], [0, 0, 2], [2, 0, 0]], VALUES, [3, 2, 3]
    ),
    sample(rt_nested_splits=[[0, 0, 1]], rt_dense_values=VALUES[None, :2]).gives(
        [[1, 0, 0], [1, 0, 1]], [1, 2], [2, 1, 2]
    ),
    sample(rt_nested_splits=[[0, 2]], rt_dense_values=["a", "b"]).gives([[0, 0], [0, 1]], ["a", "b"], [1, 2]),
    sample(rt_nested_splits=[[1, 4]], rt_dense_values=VALUES).raises(Invalid, "from 1 to 4"),
)


def gather(nested, indices, rank):
    return sample(params_nested_splits=nested, params_dense_values=VALUES, indices=indices, OUTPUT_RAGGED_RANK=rank)


test_gather = check_op(
    "RaggedGather",
    gather([SPLITS], [2, 1, 0, 2], 1).gives([[0, 1, 1, 4, 5]], [4, 1, 2, 3, 4]),
    gather([OUTER, SPLITS], [[2], [0]], 3).gives([[0, 1, 2], [0, 1, 3], [0, 1, 4, 4]], [4, 1, 2, 3]),
    gather([SPLITS], 0, 0).gives([], [1, 2, 3]),
    gather([[0, 1, 3]], [1], 1).gives([[0, 2]], [2, 3]),
    gather([SPLITS], [-1], 1).raises(Invalid, "indices"),
    gather([SPLITS], [0], 2).raises(Invalid, "OUTPUT_RAGGED_RANK"),
)

BIG = np.int64(2**62)
test_range = check_op(
    "RaggedRange",
    sample(starts=[2, 5, 8], limits=[5, 5, 3], deltas=[2, 1, -3]).gives([0, 2, 2, 4], [2, 4, 8, 5]),
    sample(starts=0.0, limits=[1.0, -1.0], deltas=0.25, Tsplits=oprack.int32).gives([0, 4, 4], [0, 0.25, 0.5, 0.75]),
    sample(starts=7, limits=0, deltas=-3).gives([0, 3], [7, 4, 1]),
    sample(starts=[-(2**63)] * 2, limits=BIG + 1, deltas=BIG).gives([0, 4, 8], [-(2**63), -BIG, 0, BIG] * 2),
    sample(starts=np.float64(-1.5e308), limits=1.6e308, deltas=1.5e308)
    .gives([0, 3], [-1.5e308, 0, 1.5e308])
    .options(dtypes=False),
    sample(starts=0, limits=1, deltas=0).raises(Invalid, "deltas"),
    sample(starts=0.0, limits=np.nan, deltas=1.0).raises(Invalid, "cannot count"),
    sample(starts=0, limits=[2**31 - 1] * 2, deltas=1, Tsplits=oprack.int32).raises(Invalid, "cannot count"),
    sample(starts=0, limits=BIG, deltas=1).raises(errors.ResourceExhaustedError, "bytes|dimension"),
)


def pack(nested, values=VALUES, batched=True):
    return raw_ops.RaggedTensorToVariant(rt_nested_splits=nested, rt_dense_values=values, batched_input=batched)


def unpack(encoded, rank, dtype=oprack.float64):
    return raw_ops.RaggedTensorFromVariant(
        encoded_ragged=encoded, input_ragged_rank=-1, output_ragged_rank=rank, Tvalues=dtype
    )


def stacked(make, inner, rank, dtype=oprack.float64):
    return sample(encoded_ragged=make, input_ragged_rank=inner, output_ragged_rank=rank, Tvalues=dtype)


test_to_variant = check_op(
    "RaggedTensorToVariant",
    sample(rt_nested_splits=[SPLITS], rt_dense_values=VALUES, batched_input=True).gives(
        lambda rows: [row.values.tolist() for row in rows] == [[1, 2, 3], [], [4]]
    ),
    sample(rt_nested_splits=[SPLITS], rt_dense_values=uniform(5), batched_input=False).raises(Invalid, "5 items"),
)
test_from_variant = check_op(
    "RaggedTensorFromVariant",
    stacked(lambda: pack([OUTER, SPLITS]), 1, 2).gives([OUTER, SPLITS], VALUES),
    stacked(lambda: pack([OUTER, SPLITS], batched=False), -1, 2).gives([OUTER, SPLITS], VALUES),
    stacked(lambda: raw_ops.Reshape(tensor=pack([SPLITS]), shape=[1, 3]), 0, 2).gives([[0, 3], SPLITS], VALUES),
    stacked(lambda: pack([], VALUES.reshape(2, 2)), 0, 0).gives([], [[1, 2], [3, 4]]),
    stacked(lambda: pack([SPLITS]), 0, 1, oprack.int32).raises(Invalid, "Tvalues"),
    stacked(lambda: pack([SPLITS]), 1, 2).raises(Invalid, "ragged rank 0"),
)


@pytest.mark.parametrize("batched", [True, False])
def test_gradients_pass_through_a_variant_that_is_read_twice(batched):
    x = oprack.constant(VALUES)
    with oprack.GradientTape() as outer:
        outer.watch(x)
        with oprack.GradientTape() as inner:
            inner.watch(x)
            encoded = pack([OUTER, SPLITS], x, batched)
            squares = unpack(encoded, 2)[1] * unpack(encoded, 2)[1] * VALUES
        slope = inner.gradient(squares, x)
    assert np.array_equal(slope, 2 * VALUES**2)
    assert np.array_equal(outer.gradient(slope, x), 2 * VALUES)


def test_zeros_like_a_variant_keeps_its_rows():
    (splits,), values = unpack(raw_ops.ZerosLike(x=pack([SPLITS])), 1)
    assert np.array_equal(splits, SPLITS)
    assert np.array_equal(values, [0] * 4)


def test_a_variant_does_not_share_its_input():
    values = VALUES.copy()
    encoded = pack([SPLITS], values)
    values[:] = 0
    assert np.array_equal(unpack(encoded, 1)[1], VALUES)
