"""The parsing functions of `io`, and the ops that only they or old models use."""

import numpy as np
import pytest
from google.protobuf import json_format

import oprack
from oprack import errors, float32, int64, io, train
from oprack_kit.testing import check_op, sample

Ragged = io.RaggedFeature


def features(**lists):
    return {key: train.Feature(int64_list=train.Int64List(value=values)) for key, values in lists.items()}


def example(**lists):
    return train.Example(features=train.Features(feature=features(**lists))).SerializeToString()


BATCH = [
    example(v=[1, 2, 3], lengths=[2, 0, 1], splits=[0, 2, 2, 3], starts=[0, 2, 2], limits=[2, 2, 3], ids=[0, 0, 2]),
    example(),
    example(v=[4], lengths=[1], splits=[0, 1], starts=[0], limits=[1], ids=[0]),
]
SEQUENCE = train.SequenceExample(
    context=train.Features(feature=features(k=[7])),
    feature_lists=train.FeatureLists(feature_list={"s": train.FeatureList(feature=features(a=[1], b=[2]).values())}),
).SerializeToString()


@pytest.mark.parametrize(
    "partition",
    [
        Ragged.RowLengths("lengths"),
        Ragged.RowSplits("splits"),
        Ragged.RowStarts("starts"),
        Ragged.RowLimits("limits"),
        Ragged.ValueRowIds("ids"),
    ],
)
def test_every_kind_of_partition_gives_the_same_rows(partition):
    wanted = {"x": Ragged(int64, "v", [partition])}
    assert io.parse_example(BATCH, wanted)["x"].to_list() == [[[1, 2], [], [3]], [], [[4]]]
    assert io.parse_single_example(BATCH[0], wanted)["x"].to_list() == [[1, 2], [], [3]]


def test_a_partition_cannot_take_the_values_of_another_example():
    batch = [example(v=[1], n=[2]), example(v=[2, 3], n=[1])]
    with pytest.raises(errors.InvalidArgumentError, match="does not fit"):
        io.parse_example(batch, {"v": Ragged(int64, partitions=[Ragged.RowLengths("n")])})


def test_sparse_and_padded_features():
    found = io.parse_example(
        BATCH,
        {
            "v": io.VarLenFeature(int64),
            "placed": io.SparseFeature("limits", "v", int64, 4),
            "ids": io.FixedLenSequenceFeature([], int64, allow_missing=True, default_value=-1),
        },
    )
    assert np.array_equal(oprack.sparse.to_dense(found["v"]), [[1, 2, 3], [0, 0, 0], [4, 0, 0]])
    assert np.array_equal(found["placed"].indices, [[0, 2], [0, 2], [0, 3], [2, 1]])
    assert np.array_equal(found["ids"], [[0, 0, 2], [-1, -1, -1], [0, -1, -1]])


def test_sequence_examples():
    context, lists = io.parse_single_sequence_example(SEQUENCE, {"k": Ragged(int64)}, {"s": Ragged(int64)})
    assert (context["k"].numpy().tolist(), lists["s"].to_list()) == ([7], [[1], [2]])
    _, lists, lengths = io.parse_sequence_example([SEQUENCE], None, {"s": io.FixedLenSequenceFeature([], int64)})
    assert (lists["s"].numpy().tolist(), lengths["s"].numpy().tolist()) == ([[1, 2]], [2])


def test_csv_columns_must_be_selected_in_order():
    assert [float(x) for x in io.decode_csv("1,x,", [0.0, 5.0], select_cols=[0, 2])] == [1, 5]
    with pytest.raises(ValueError, match="select_cols"):
        io.decode_csv("1,2", [0, 0], select_cols=[1, 0])


test_json = check_op(
    "DecodeJSONExample",
    sample(json_examples=['{"features": {"feature": {"v": {"bytesList": {"value": ["aGk="]}}}}}']).gives(
        [b"\n\r\n\x0b\n\x01v\x12\x06\n\x04\n\x02hi"]
    ),
    sample(json_examples="{nope").raises(errors.InvalidArgumentError, "JSON"),
)


@pytest.mark.parametrize("kind", ["floatList", "int64_list", "bytesList", "other"])
def test_json_is_read_as_protobuf_reads_it(kind):
    values = ["1, -2", "0.1", '"-7", 8', '"aGk=", ""', '"aGk"', '"a-_="', '"NaN"', "NaN", "1e39", "true", "null", ""]
    for value in [*values, '"9223372036854775808"', '"1_0"', "[1]", "Infinity"]:
        entry = f'"v": {{"{kind}": {{"value": [{value}]}}}}'
        for entries in entry, f"{entry}, {entry}", f'"w": {{}}, {entry}':
            text = f'{{"features": {{"feature": {{{entries}}}}}}}'
            try:
                expected = json_format.Parse(text, oprack.train.Example()).SerializeToString(deterministic=True)
            except json_format.ParseError:
                with pytest.raises(errors.InvalidArgumentError):
                    oprack.io.decode_json_example(text)
            else:
                assert oprack.io.decode_json_example(text) == expected


DESCRIBED = {
    "context_dense_defaults": [np.zeros(0, np.int64)],
    "context_dense_keys": ["k"],
    "context_dense_shapes": [[]],
    "context_sparse_keys": [],
    "feature_list_sparse_keys": [],
    "feature_list_dense_keys": ["s", "absent"],
    "feature_list_dense_types": [int64, float32],
    "feature_list_dense_shapes": [[], []],
    "feature_list_dense_missing_assumed_empty": ["absent"],
}

test_older_batch = check_op(
    "ParseSequenceExample",
    sample(serialized=[SEQUENCE], debug_name=["first"], Ncontext_dense=1, Nfeature_list_dense=2, **DESCRIBED).gives(
        [], [], [], [[7]], [], [], [], [[[1, 2]], np.zeros((1, 0))], [[2], [0]]
    ),
    sample(serialized=[SEQUENCE], debug_name=["first"], **DESCRIBED).raises(
        errors.InvalidArgumentError, "Ncontext_dense"
    ),
)

test_older_single = check_op(
    "ParseSingleSequenceExample",
    sample(serialized=SEQUENCE, debug_name="one", **DESCRIBED).gives([], [], [], [7], [], [], [], [[1, 2], []]),
    sample(
        serialized=SEQUENCE, debug_name="one", **DESCRIBED | {"feature_list_dense_missing_assumed_empty": ["s"]}
    ).raises(errors.InvalidArgumentError, "required"),
)
