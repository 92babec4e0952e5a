import pytest

import oprack as tf

RowPartition = tf.experimental.RowPartition


def test_every_encoding_gives_the_same_rows():
    for rows in [
        RowPartition.from_row_splits([0, 2, 2, 3]),
        RowPartition.from_row_lengths([2, 0, 1]),
        RowPartition.from_row_starts([0, 2, 2], 3),
        RowPartition.from_row_limits([2, 2, 3]),
        RowPartition.from_value_rowids([0, 0, 2]),
    ]:
        assert (rows.dtype, rows.static_nrows, rows.static_nvals, rows.is_uniform()) == (tf.int64, 3, 3, False)
        assert rows.row_splits().numpy().tolist() == [0, 2, 2, 3]
        assert rows.offsets_in_rows().numpy().tolist() == [0, 1, 0]


def test_uniform_rows_and_bad_splits():
    rows = RowPartition.from_uniform_row_length(2, nrows=3, dtype=tf.int32)
    assert (rows.dtype, rows.static_uniform_row_length, int(rows.nvals())) == (tf.int32, 2, 6)
    with pytest.raises((ValueError, tf.errors.InvalidArgumentError)):
        RowPartition.from_row_splits([0, 3, 2])
