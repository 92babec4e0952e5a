import numpy as np

from oprack.errors import InvalidArgumentError
from oprack_kit.testing import check_op, sample, uniform

X = uniform(2, 6)

test_pack = check_op(
    "Pack",
    sample(values=[uniform(2, 3), uniform(2, 3)], axis=-2),
    sample(values=[uniform()]),
    sample(values=[b"a", b"b\0"]),
    sample(values=[uniform(2), uniform(3)]).raises(InvalidArgumentError, "values[1]"),
    reference=lambda values, axis: np.stack(values, axis),
)
test_unpack = check_op(
    "Unpack",
    sample(value=X, num=6, axis=-1).gives(list(X.T)),
    sample(value=[b"a", b"b"], num=2).gives([b"a", b"b"]),
    sample(value=X, num=3).raises(InvalidArgumentError, "num"),
)
test_concat = check_op("Concat", sample(concat_dim=1, values=[X[:, :2], X[:, 2:]]).gives(X))
test_concat_v2 = check_op(
    "ConcatV2",
    sample(values=[uniform(2, 3), uniform(2, 1), uniform(2, 2)], axis=-1),
    sample(values=[uniform(0, 3), uniform(2, 3)], axis=np.int64(0)),
    sample(values=[[b"a"], [b"b"]], axis=0),
    sample(values=[X, X.T], axis=0).raises(InvalidArgumentError, "values[1]"),
    sample(values=[1, 2], axis=0).raises(InvalidArgumentError, "scalars"),
    reference=lambda values, axis: np.concatenate(values, int(axis)),
)
test_parallel_concat = check_op(
    "ParallelConcat",
    sample(values=[X[:1], X[1:]], shape=[2, 6]).gives(X),
    sample(values=[X, X], shape=[4, 6]).raises(InvalidArgumentError, "one row"),
    sample(values=[X[:1], X[1:]], shape=[3, 6]).raises(InvalidArgumentError, "shape"),
)
test_concat_offset = check_op(
    "ConcatOffset",
    sample(concat_dim=-1, shape=[[2, 3], [2, 4], [2, 1]]).gives([[0, 0], [0, 3], [0, 7]]),
    sample(concat_dim=0, shape=[[2, 3], [2, 4]]).raises(InvalidArgumentError, "shape[1]"),
)
test_split = check_op(
    "Split",
    sample(axis=-1, value=X, num_split=3).gives(np.split(X, 3, 1)),
    sample(axis=0, value=X, num_split=1).gives([X]),
    sample(axis=1, value=X, num_split=4).raises(InvalidArgumentError, "num_split"),
)
test_split_v = check_op(
    "SplitV",
    sample(value=X, size_splits=[1, -1, 0, 2], axis=1, num_split=4).gives(np.split(X, [1, 4, 4], 1)),
    sample(value=X, size_splits=[1, 2], axis=1, num_split=2).raises(InvalidArgumentError, "size_splits"),
    sample(value=X, size_splits=[-1, -1], axis=1, num_split=2).raises(InvalidArgumentError, "size_splits"),
    sample(value=X, size_splits=[7, -1], axis=1, num_split=2).raises(InvalidArgumentError, "size_splits"),
)
