import numpy as np
import pytest

import oprack as tf
from oprack import errors, lookup
from oprack_kit.testing import check_op, sample

Invalid = errors.InvalidArgumentError
MARKS = {"empty_key": np.int64(0), "deleted_key": np.int64(-1), "value_dtype": tf.float32}
SAMPLES = (
    sample(**MARKS, initial_num_buckets=8),
    sample(**MARKS, initial_num_buckets=6).raises(Invalid, "power of 2"),
    sample(**MARKS | {"deleted_key": np.int64(0)}).raises(Invalid, "must differ"),
)
test_dense = check_op("MutableDenseHashTableV2", *SAMPLES)
test_anonymous_dense = check_op("AnonymousMutableDenseHashTable", *SAMPLES)


def words():
    return lookup.KeyValueTensorInitializer(["a", "b"], [0, 1], value_dtype=tf.int64)


def test_static_tables(tmp_path):
    (tmp_path / "v").write_text("a\nb\n")
    for initializer in (words(), lookup.TextFileInitializer(tmp_path / "v", tf.string, -2, tf.int64, -1)):
        table = lookup.StaticHashTable(initializer, -1)
        assert table[[["b", "z"]]].numpy().tolist() == [[1, -1]] and table.size() == 2
    traced = tf.function(table.lookup).get_concrete_function(tf.TensorSpec([None, 3], tf.string))
    assert traced.structured_outputs.shape == [None, 3]
    with pytest.raises(TypeError, match="keys are string"):
        table.lookup(tf.constant(1))


def test_unknown_words_are_hashed():
    assert lookup.StaticVocabularyTable(None, 3, tf.string).lookup(["a", "z"]).numpy().tolist() == [0, 1]
    table = lookup.StaticVocabularyTable(words(), 3)
    assert table.lookup(["b", "z"]).numpy().tolist() == [1, 3] and table.size() == 5


def test_a_table_made_in_a_function_is_made_once():
    assert tf.function(lambda x: lookup.StaticHashTable(words(), 9)[x])(tf.constant("b")) == 1


def test_a_dense_table_lays_out_its_buckets_as_tensorflow_does():
    table = lookup.experimental.DenseHashTable(tf.int64, tf.float32, -1.0, 0, -1, initial_num_buckets=8)
    table.insert([1, 9, 3, 20], [1.0, 2, 3, 4])
    assert table.export()[0].numpy().tolist() == [[0], [1], [9], [3], [20], [0], [0], [0]]
    with pytest.raises(Invalid, match="empty_key"):
        table.lookup([0])


def test_strings_take_their_buckets_in_the_order_in_which_they_came():
    keys = [b"%d\0" % at * (at % 11 + 1) for at in range(100)]
    table = lookup.experimental.DenseHashTable(tf.string, tf.int64, -1, "", "\0", initial_num_buckets=128)
    table.insert(keys, np.arange(100))
    expected = [b""] * 128
    for key, at in zip(keys, tf.strings.to_hash_bucket(keys, 128).numpy().tolist()):  # The table's hash too.
        probes = 0
        while expected[at]:
            at = (at + (probes := probes + 1)) % 128
        expected[at] = key
    assert table.export()[0].numpy().ravel().tolist() == expected


@pytest.mark.parametrize("seed", range(4))
def test_mutable_tables_behave_as_dicts_and_are_restored(tmp_path, seed):
    def make():
        if seed % 2:
            return lookup.experimental.MutableHashTable(tf.int64, tf.int64, [-1, -1])
        return lookup.experimental.DenseHashTable(tf.int64, tf.int64, [-1, -1], -8, -9, 4)

    random, table, expected = np.random.default_rng(seed), make(), {}
    for _ in range(20):
        added, values, removed = (
            random.permutation(40)[:5],
            random.integers(9, size=(5, 2)),
            random.integers(40, size=3),
        )
        table.insert(added, values), table.remove(removed)
        expected = {k: v for k, v in (expected | dict(zip(added, values.tolist()))).items() if k not in removed}
    fresh = make()
    tf.train.Checkpoint(t=fresh).read(tf.train.Checkpoint(t=table).write(tmp_path / "c")).assert_consumed()
    assert fresh.lookup(np.arange(40)).numpy().tolist() == [expected.get(key, [-1, -1]) for key in range(40)]
    assert fresh.size() == len(expected)
