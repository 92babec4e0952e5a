import numpy as np

from oprack.errors import InvalidArgumentError
from oprack_kit.testing import check_op, integers, sample

test_where = check_op(
    "Where",
    sample(condition=integers(3, 4, 2, high=2, dtype=bool)),
    sample(condition=[0.0, -0.0, np.nan, 1e-40]).options(dtypes=False),
    sample(condition=[0, 1j]),
    sample(condition=True),
    sample(condition=np.empty((2, 0), bool)),
    reference=lambda condition: np.argwhere(condition),
)
test_unravel_index = check_op(
    "UnravelIndex",
    sample(indices=[0, 23, 7], dims=[2, 3, 4]).gives([[0, 1, 0], [0, 2, 1], [0, 3, 3]]),
    sample(indices=2**40 + 1, dims=[2**20, 2**30]).gives([2**10, 1]),
    sample(indices=[6], dims=[2, 3]).raises(InvalidArgumentError, "indices[0] = 6"),
    sample(indices=[0], dims=[2, 0]).raises(InvalidArgumentError, "dims"),
)
test_invert_permutation = check_op(
    "InvertPermutation",
    sample(x=[2, 0, 1]).gives([1, 2, 0]),
    sample(x=[1, 1]).raises(InvalidArgumentError, "1 occurs more than once"),
    sample(x=[0, -1]).raises(InvalidArgumentError, "x[1] = -1"),
)


def check_bound(op, side):
    rows, values = np.sort(integers(40, 7, dtype=np.float64)), integers(40, 3, low=-1, high=11, dtype=np.float64)
    rows[::2, -2:] = values[::3, 0] = np.nan
    return check_op(
        op,
        sample(sorted_inputs=rows[:2], values=values[:2]),
        sample(sorted_inputs=rows, values=values),
        sample(sorted_inputs=rows[:, :0], values=values),
        sample(sorted_inputs=[[b"a", b"b"]], values=[[b"b"]]),
        sample(sorted_inputs=rows, values=values[:2]).raises(InvalidArgumentError, "rows"),
        reference=lambda sorted_inputs, values: [np.searchsorted(*pair, side) for pair in zip(sorted_inputs, values)],
        mutate=["values"],  # A resized row is not sorted, and then any place is an answer.
    )


test_lower_bound = check_bound("LowerBound", "left")
test_upper_bound = check_bound("UpperBound", "right")
