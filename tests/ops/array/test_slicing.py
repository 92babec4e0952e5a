import numpy as np

import oprack
from oprack import raw_ops
from oprack.errors import InvalidArgumentError
from oprack.pack import slice_arguments
from oprack_kit.testing import check_op, sample, uniform

X = uniform(3, 4, 5)

test_slice = check_op(
    "Slice",
    sample(input=X, begin=[1, 0, 2], size=[2, -1, 1]).gives(X[1:, :, 2:3]),
    sample(input=[b"a", b"b"], begin=np.int64([2]), size=np.int64([0])).gives([]),
    sample(input=X, begin=[1, 0, 2], size=[3, 1, 1]).raises(InvalidArgumentError, "size[0] = 3"),
    sample(input=X, begin=[-1, 0, 0], size=[1, 1, 1]).raises(InvalidArgumentError, "begin[0] = -1"),
)
test_strided_slice = check_op(
    "StridedSlice",
    sample(input=X, begin=[0, 9], end=[2, 0], strides=[1, -2]).gives(X[:2, :0:-2]),
    sample(input=X, **slice_arguments(np.s_[None, -1, ..., ::2])).gives(X[None, -1, ..., ::2]),
    sample(input=[b"a", b"b"], begin=[1], end=[2], strides=[1], shrink_axis_mask=1).gives(b"b"),
    sample(input=X, begin=[3], end=[4], strides=[1], shrink_axis_mask=1).raises(InvalidArgumentError, "index 3"),
    sample(input=X, begin=[0], end=[1], strides=[0]).raises(InvalidArgumentError, "strides[0]"),
    sample(input=X, **slice_arguments(np.s_[0, 0, 0, 0])).raises(InvalidArgumentError, "4 axes"),
    sample(input=X, **slice_arguments(np.s_[..., ...])).raises(InvalidArgumentError, "ellipsis_mask"),
)
test_strided_slice_grad = check_op(
    "StridedSliceGrad",
    sample(shape=[4], begin=[3], end=[0], strides=[-2], dy=[1.0, 2.0]).gives([0, 2, 0, 1]),
    sample(shape=[4], begin=[0], end=[3], strides=[1], dy=[1.0]).raises(InvalidArgumentError, "dy"),
)
test_update = check_op(
    "TensorStridedSliceUpdate",
    sample(input=np.zeros((2, 3)), value=[[[1.0, 2.0]]], **slice_arguments(np.s_[:, ::2])).gives([[1, 0, 2]] * 2),
    sample(input=[b"a", b"b"], value=b"c", **slice_arguments(-1)).gives([b"a", b"c"]),
    sample(input=X, value=uniform(2), **slice_arguments(0)).raises(InvalidArgumentError, "value"),
)


def test_random_indices_agree_with_numpy_forward_and_backward():
    rng = np.random.default_rng(0)
    bounds = [None, -(2**62), -6, -2, -1, 0, 1, 3, 6, 2**62]
    x = oprack.constant(X)
    for _ in range(150):
        index = [
            int(rng.integers(-3, 3))
            if rng.random() < 0.3
            else slice(*rng.choice(bounds, 2), rng.choice([-2, -1, 1, 3]))
            for _ in range(rng.integers(4))
        ]
        for extra in [None, ..., None][: rng.integers(4)]:
            index.insert(rng.integers(len(index) + 1), extra)
        index = tuple(index)
        with oprack.GradientTape() as tape:
            tape.watch(x)
            y = x[index]
        expected = np.zeros_like(X)
        expected[index] = X[index]
        assert np.array_equal(y, X[index]), index
        assert np.array_equal(tape.gradient(y, x, y), expected), index
        assert np.array_equal(
            raw_ops.TensorStridedSliceUpdate(input=0 * X, value=y, **slice_arguments(index)), expected
        )


test_dynamic_slice = check_op(
    "XlaDynamicSlice",
    sample(input=X, start_indices=[1, -3, 9], size_indices=[1, 2, 3]).gives(X[1:2, :2, 2:]),
    sample(input=X, start_indices=[0, 0, 0], size_indices=[4, 1, 1]).raises(InvalidArgumentError, "does not fit"),
    sample(input=X, start_indices=[0], size_indices=[1, 1, 1]).raises(InvalidArgumentError, "start_indices"),
)
test_dynamic_update_slice = check_op(
    "XlaDynamicUpdateSlice",
    sample(input=[1.0, 2.0, 3.0], update=[8.0, 9.0], indices=[5]).gives([1, 8, 9]),
    sample(input=X, update=uniform(1, 2, 2), indices=np.int64([1, -1, 2])),
    sample(input=[1.0], update=[8.0, 9.0], indices=[0]).raises(InvalidArgumentError, "does not fit"),
)
