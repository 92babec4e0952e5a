import tracemalloc

import numpy as np
import pytest

import oprack as tf
from oprack import raw_ops


def test_only_the_chosen_branch_has_effects():
    hits = tf.Variable([0, 0])

    @tf.function
    def f(x):
        return tf.cond(
            x > 0, lambda: (hits.assign_add([1, 0]), {"y": x * 2}), lambda: [hits.assign_add([0, 1]), {"y": -x}]
        )

    assert [float(f(tf.constant(x))[1]["y"]) for x in (3.0, -4.0, 5.0)] == [6, 4, 10]
    assert hits.numpy().tolist() == [2, 1]


def test_a_branch_that_is_not_taken_may_be_invalid():
    @tf.function(input_signature=[tf.TensorSpec([None])])
    def second_or_zero(x):
        return tf.cond(raw_ops.Size(input=x) > 1, lambda: x[1], lambda: 0.0)

    assert [float(second_or_zero(x)) for x in ([], [1.0, 7.0])] == [0, 7]


def test_branches_must_agree():
    flag = tf.constant(True)
    with pytest.raises(ValueError, match="same structure"):
        tf.function(lambda p: tf.cond(p, lambda: (1, 2), lambda: 1))(flag)
    with pytest.raises(TypeError, match="same types"):
        tf.function(lambda p: tf.cond(p, lambda: 1, lambda: 1.0))(flag)


def test_nested_loops_and_branches():
    def collatz(n):
        step = lambda n, k: (tf.cond(n % 2 == 0, lambda: n // 2, lambda: 3 * n + 1), k + 1)  # noqa: E731
        return tf.while_loop(lambda n, k: n > 1, step, (n, 0))[1]

    def total(limit):
        return tf.while_loop(lambda i, s: i <= limit, lambda i, s: (i + 1, s + collatz(i)), (1, 0))[1]

    assert [int(tf.function(total)(tf.constant(n))) for n in (0, 7)] == [0, 39]


def test_a_loop_variable_may_grow():
    @tf.function
    def f(x, n):
        grow = lambda x: raw_ops.ConcatV2(values=[x, x[-1:] * 2], axis=0)  # noqa: E731
        [result] = tf.while_loop(lambda x: True, grow, [x], maximum_iterations=n)
        assert result.shape == (None,)
        return result + 1

    assert f(tf.constant([1.0]), tf.constant(3)).numpy().tolist() == [2, 3, 5, 9]


def test_a_loop_indexes_with_its_counter_and_updates_a_variable():
    total = tf.Variable(0.0)

    @tf.function
    def f(x):
        def body(i):
            total.assign_add(x[i] * total + 1)
            return i + 1

        tf.while_loop(lambda i: i < 3, body, [0])
        return total

    assert float(f(tf.constant([5.0, 2.0, 1.0]))) == 9


def test_a_long_loop_keeps_no_memory():
    f = tf.function(lambda x, n: tf.while_loop(lambda i, x: i < n, lambda i, x: (i + 1, x + 1), (0, x))[1])
    x = tf.constant(np.zeros(256, np.float32))
    f(x, tf.constant(2))
    tracemalloc.start()
    result = f(x, tf.constant(5000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.numpy()[0] == 5000 and peak < 50_000


def test_composites_go_through_branches_and_loops():
    @tf.function
    def f(rows, n):
        def grow(i, rows):
            longer = tf.RaggedTensor.from_row_lengths(tf.tile(rows.values, [2]), rows.row_lengths() * 2)
            return i + 1, tf.cond(i > 0, lambda: longer, lambda: rows)

        invariants = [tf.TensorShape([]), tf.RaggedTensorSpec([None, None], tf.int32)]
        return tf.while_loop(lambda i, _: i < n, grow, (0, rows), invariants)[1]

    assert f(tf.ragged.constant([[1], [2, 3]]), tf.constant(2)).to_list() == [[1, 2], [3, 1, 2, 3]]


def test_slices_stay_sparse_only_if_every_branch_returns_slices():
    def f(flag, other):
        return tf.cond(flag, lambda: tf.IndexedSlices([1.0], [0], [2]), lambda: other)

    assert isinstance(tf.function(f)(tf.constant(True), tf.IndexedSlices([2.0, 3.0], [1, 1], [2])), tf.IndexedSlices)
    assert tf.function(f)(tf.constant(True), tf.ones(2)).numpy().tolist() == [1, 0]


def test_branches_may_order_their_keys_differently():
    f = tf.function(lambda p: tf.cond(p, lambda: {2: 1, 10: 2}, lambda: {10: 3, 2: 4}))
    assert {key: int(x) for key, x in f(tf.constant(False)).items()} == {2: 4, 10: 3}


def test_shape_invariants_hide_sizes_from_the_body():
    def body(x):
        assert x.shape == (None,)
        return x

    tf.function(lambda x: tf.while_loop(lambda x: False, body, [x], [tf.TensorShape([None])]))(tf.ones(2))
