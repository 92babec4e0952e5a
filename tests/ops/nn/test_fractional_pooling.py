from itertools import pairwise

import numpy as np
import pytest

from oprack import errors, raw_ops
from oprack_kit.testing import check_op, sample, uniform

Invalid = errors.InvalidArgumentError
IMAGES = uniform(2, 7, 5, 2)
SEEDED = {"pooling_ratio": [1, 1.7, 1.5, 1], "deterministic": True, "seed": 1, "seed2": 2}
EDGES = {"row_pooling_sequence": np.int64([0, 1, 3]), "col_pooling_sequence": np.int64([0, 2])}
ROWS, COLUMNS, PROWS, PCOLUMNS = [0, 1, 3, 5, 7], [0, 1, 3, 5], [0, 2, 3, 5, 7], [0, 2, 3, 5]  # TensorFlow's cuts.
SMALL = np.array([[1.0, 5], [4, 2], [3, 0]]).reshape(1, 3, 2, 1)
PAIR = np.array([4.0, 8]).reshape(1, 2, 1, 1)


def pooled(reduce, rows, columns, overlap):
    cells = [
        [reduce(IMAGES[:, a : b + overlap, c : d + overlap], (1, 2)) for c, d in pairwise(columns)]
        for a, b in pairwise(rows)
    ]
    return np.moveaxis(cells, 2, 0), rows, columns


def samples(reduce):
    return (
        sample(value=IMAGES, **SEEDED).gives(*pooled(reduce, ROWS, COLUMNS, 0)),
        sample(value=IMAGES, **SEEDED, pseudo_random=True, overlapping=True).gives(*pooled(reduce, PROWS, PCOLUMNS, 1)),
        sample(value=IMAGES, pooling_ratio=[1, 8, 1, 1]).raises(Invalid, "leaves nothing"),
        sample(value=IMAGES, pooling_ratio=[2, 2, 1, 1]).raises(errors.UnimplementedError, "batch"),
    )


test_max = check_op("FractionalMaxPool", *samples(np.max), gradient=2)
test_average = check_op("FractionalAvgPool", *samples(np.mean), gradient=2)
test_max_grad = check_op(
    "FractionalMaxPoolGrad",
    sample(orig_input=SMALL, orig_output=PAIR, out_backprop=PAIR, **EDGES).gives(
        np.reshape([0, 4, 8, 0, 0, 0], SMALL.shape)
    ),
    sample(orig_input=SMALL[:, :2], orig_output=PAIR, out_backprop=PAIR, **EDGES).raises(
        Invalid, "row_pooling_sequence"
    ),
    gradient=1,
)
test_average_grad = check_op(
    "FractionalAvgPoolGrad",
    sample(orig_input_tensor_shape=np.int64(SMALL.shape), out_backprop=PAIR, overlapping=True, **EDGES).gives(
        np.reshape([1, 1, 3, 3, 2, 2], SMALL.shape)
    ),
    gradient=1,
)
test_max_grad_grad = check_op(
    "_FractionalMaxPoolGradGrad", sample(orig_input=SMALL, grad=-SMALL, **EDGES).gives([[[[-5]], [[-4]]]])
)
test_average_grad_grad = check_op("_FractionalAvgPoolGradGrad", sample(grad=SMALL, **EDGES).gives([[[[3]], [[2.25]]]]))


@pytest.mark.parametrize("pseudo_random", [False, True])
def test_cells_cover_the_image_and_differ_by_one_at_most(pseudo_random):
    for side in range(3, 40):
        value = np.zeros((1, side, side, 1))
        edges = raw_ops.FractionalAvgPool(value=value, pooling_ratio=[1, 1.3, 2.6, 1], pseudo_random=pseudo_random)[1:]
        for sizes in map(np.diff, edges):
            assert sizes.sum() == side
            assert np.ptp(sizes) <= 1
