import pickle

import numpy as np

from oprack import errors, float32, int32, int64, string, train
from oprack_kit.testing import check_op, sample

Invalid = errors.InvalidArgumentError


def feature(values):
    kind = {bytes: "bytes_list", float: "float_list", int: "int64_list"}[type(values[0])] if values else None
    return train.Feature(**({kind: {"value": values}} if kind else {}))


def features(**values):
    return train.Features(feature={key: feature(items) for key, items in values.items()})


def example(**values):
    return train.Example(features=features(**values)).SerializeToString()


def test_messages_have_tensorflows_wire_format_and_pickle():
    message = train.Example(features={"feature": {"a": train.Feature(int64_list=train.Int64List(value=[1]))}})
    assert message.SerializeToString() == b"\n\x0c\n\n\n\x01a\x12\x05\x1a\x03\n\x01\x01"
    assert pickle.loads(pickle.dumps(message)) == message


def parse_v2(serialized, default=(9.0,), shape=(1,)):
    return sample(
        serialized=serialized,
        names=[],
        sparse_keys=["s"],
        dense_keys=["d"],
        ragged_keys=["r"],
        dense_defaults=[np.float32(default)],
        num_sparse=1,
        sparse_types=[string],
        ragged_value_types=[int64],
        ragged_split_types=[int32],
        dense_shapes=[shape],
    )


test_parse_v2 = check_op(
    "ParseExampleV2",
    parse_v2([example(d=[1.0], r=[1, 2]), example(s=[b"a", b"b\0"], d=[], r=[3])]).gives(
        [[[1, 0], [1, 1]]], [[b"a", b"b\0"]], [[2, 2]], [[[1], [9]]], [[1, 2, 3]], [[0, 2, 3]]
    ),
    parse_v2(example(s=[b"a"], d=[1.0]) + example(d=[2.0])).gives([[[0]]], [[b"a"]], [[1]], [[2]], ..., ...),
    parse_v2([example(d=[1.0, 2.0]), b""], shape=[None, 2]).gives(..., ..., ..., [[[[1, 2]], [[9, 9]]]], ..., ...),
    parse_v2([example(d=[1.0]), b""], default=[]).raises(Invalid, "'d' of example 1 is required"),
    parse_v2([example(d=[1])]).raises(Invalid, "holds int64 values, not float32"),
    parse_v2([example(d=[1.0, 2.0])]).raises(Invalid, "has 2 values"),
    parse_v2([b"", b"garbage"]).raises(Invalid, "serialized[1]"),
    timeout=30,  # One variation parses 10,001 records.
)
SIMPLE = {
    "sparse_keys": ["s"],
    "dense_keys": ["d"],
    "dense_defaults": [b"none"],
    "sparse_types": [int64],
    "dense_shapes": [[]],
}
test_parse = check_op(
    "ParseExample",
    sample(serialized=[example(s=[7]), example(d=[b"x"])], names=[], **SIMPLE).gives(
        [[[0, 0]]], [[7]], [[2, 1]], [[b"none", b"x"]]
    ),
    sample(serialized=[example(s=[b"x"])], names=["first"], **SIMPLE).raises(Invalid, "first"),
)
test_parse_single = check_op(
    "ParseSingleExample",
    sample(serialized=example(s=[7, 8]), num_sparse=1, **SIMPLE).gives([[[0], [1]]], [[7, 8]], [[2]], [b"none"]),
)


def sequence(context, **lists):
    steps = {key: train.FeatureList(feature=map(feature, rows)) for key, rows in lists.items()}
    return train.SequenceExample(context=context, feature_lists=train.FeatureLists(feature_list=steps))


def parse_sequences(*records, optional=True):
    return sample(
        serialized=[record.SerializeToString() for record in records],
        debug_name=[],
        context_sparse_keys=[],
        context_dense_keys=["c"],
        context_ragged_keys=[],
        feature_list_sparse_keys=["s"],
        feature_list_dense_keys=["d"],
        feature_list_ragged_keys=["s"],
        feature_list_dense_missing_assumed_empty=[optional],
        context_dense_defaults=[np.int64(9)],
        context_dense_shapes=[[]],
        Nfeature_list_sparse=1,
        Nfeature_list_dense=1,
        feature_list_dense_types=[float32],
        feature_list_sparse_types=[int64],
        feature_list_ragged_value_types=[int64],
        feature_list_ragged_split_types=[int64],
        feature_list_dense_shapes=[[2]],
    )


test_parse_sequences = check_op(
    "ParseSequenceExampleV2",
    parse_sequences(sequence(features(c=[1]), d=[[1.0, 2.0]]), sequence(None, s=[[4], [], [5, 6]])).gives(
        *([], [], [], [[1, 9]], [], []),
        *([[[1, 0, 0], [1, 2, 0], [1, 2, 1]]], [[4, 5, 6]], [[2, 3, 2]]),
        *([[[[1, 2]], [[0, 0]]]], [[1, 0]]),
        *([[4, 5, 6]], [[0, 0, 3]], [[0, 1, 1, 3]]),
    ),
    parse_sequences(sequence(None), optional=False).raises(Invalid, "'d' of example 0 is required"),
    parse_sequences(sequence(None, d=[[1.0]])).raises(Invalid, "a step of 1 values"),
)
