"""A map that only parses Examples takes many at a time, and nothing shows it."""

import numpy as np
import pytest

import oprack as tf

FEATURES = {
    "number": tf.io.FixedLenFeature([], tf.int64),
    "pair": tf.io.FixedLenFeature([2], tf.float32, [1.0, 2.0]),
    "name": tf.io.FixedLenFeature([], tf.string, "none"),
}
pytestmark = pytest.mark.parametrize("threads", [None, 2, tf.data.AUTOTUNE])


def record(number):
    features = {"number": tf.train.Feature(int64_list=tf.train.Int64List(value=[number]))}
    if number % 2:
        features["name"] = tf.train.Feature(bytes_list=tf.train.BytesList(value=[b"odd"]))
    return tf.train.Example(features=tf.train.Features(feature=features)).SerializeToString()


def parsed(records, threads, then=lambda example: example):
    dataset = tf.data.Dataset.from_tensor_slices(records)
    return dataset.map(lambda x: then(tf.io.parse_single_example(x, FEATURES)), threads)


def test_each_element_gets_its_own_row(threads):
    records = [*map(record, range(7))]
    first, last = parsed(records, threads).batch(4).as_numpy_iterator()
    assert first["name"].tolist() == [b"none", b"odd"] * 2 and last["number"].tolist() == [4, 5, 6]
    np.testing.assert_array_equal(last["pair"], [[1, 2]] * 3)
    [sums] = parsed(records, threads, lambda example: tf.reduce_sum(example["number"])).batch(7)
    assert sums.numpy().tolist() == [*range(7)]


def test_an_error_comes_at_its_own_element_and_a_checkpoint_loses_none(threads, tmp_path):
    dataset = parsed([record(0), b"", *map(record, range(2, 9))], threads, lambda example: example["number"])
    assert next(dataset.ignore_errors().batch(8).as_numpy_iterator()).tolist() == [0, *range(2, 9)]
    first, second = iter(dataset.batch(4)), iter(dataset.batch(4))
    with pytest.raises(tf.errors.InvalidArgumentError, match="number"):
        next(first)
    tf.train.Checkpoint(iterator=second).read(tf.train.Checkpoint(iterator=first).write(str(tmp_path / "saved")))
    for iterator in first, second:
        assert [batch.numpy().tolist() for batch in iterator] == [[2, 3, 4, 5], [6, 7, 8]]
