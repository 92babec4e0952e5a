"""Tests an op from its definition and a few samples. docs/testing.md is the guide.

test_sum = check_op(
    "Sum",
    sample(input=uniform(2, 3, 4), axis=[0, -1]),
    sample(input=[[1, 2], [3, 4]], axis=0).gives([4, 6]),
    sample(input=uniform(2), axis=1).raises(errors.InvalidArgumentError, "axis"),
    reference=lambda input, axis: np.sum(input, tuple(np.ravel(axis))),
)
"""

from oprack_kit.testing._checker import check_op
from oprack_kit.testing._installed import check_installed
from oprack_kit.testing._rewrites import check_rewrite
from oprack_kit.testing._samples import Sample, integers, sample, uniform

__all__ = ["Sample", "check_installed", "check_op", "check_rewrite", "integers", "sample", "uniform"]
