"""`debugging` and `test`."""

import unittest

import numpy as np
import pytest

import oprack as tf
from oprack.errors import InvalidArgumentError

X = np.float32([[1, 2, 3], [4, 5, 6]])
d = tf.debugging

# Each passes for X, and fails for the other value.
CHECKS = [
    (lambda x: d.assert_equal(x, X), X + 1),
    (lambda x: d.assert_none_equal(x, 0), X - 1),
    (lambda x: d.assert_less(x, 7), X + 1),
    (lambda x: d.assert_less_equal(x, 6), X + 1),
    (lambda x: d.assert_greater(x, 0), X - 1),
    (lambda x: d.assert_greater_equal(x, 1), X * np.nan),
    (lambda x: d.assert_near(x, X + 1e-6), X + 1e-3),
    (lambda x: d.assert_positive(x), X - 1),
    (lambda x: d.assert_non_negative(x - 1), X - 1),
    (lambda x: d.assert_negative(-x), X - 1),
    (lambda x: d.assert_non_positive(x - 6), X + 1),
    (lambda x: d.assert_all_finite(x, "x"), X * np.inf),
    (lambda x: d.assert_rank(x, 2), X[0]),
    (lambda x: d.assert_rank_at_least(x, 1), X[0, 0]),
    (lambda x: d.assert_rank_in(x, [0, 2]), X[0]),
    (lambda x: d.assert_shapes([(x, ("N", 3)), (x[:, 0], ("N",))]), X.T),
    (lambda x: d.assert_shapes([(x, (..., "N")), (X[0], "N"), (1.0, (1,))]), X.T),
]


@pytest.mark.parametrize(("check", "bad"), CHECKS)
def test_an_assertion_fails_eagerly_and_when_its_graph_runs(check, bad):
    traced = tf.function(check, input_signature=[tf.TensorSpec(None)])
    check(tf.constant(X)), traced(X)
    with pytest.raises((InvalidArgumentError, ValueError)):
        check(tf.constant(bad))
    with pytest.raises(InvalidArgumentError):
        traced(bad)


def test_a_failure_shows_the_message_and_the_elements_that_differ():
    with pytest.raises(InvalidArgumentError, match=r"(?s)mine.*x == y.*\[\[2\]\].*x = \[3\].*y = \[4\]"):
        tf.assert_equal([1, 2, 3], [1, 2, 4], "mine")


def test_checking_numerics_names_the_op_also_inside_a_graph():
    function = tf.function(lambda x: tf.maximum(tf.math.log(x), 0))
    d.enable_check_numerics()
    try:
        assert function(tf.constant(1.0)) == 0
        for call in tf.math.log, function:
            with pytest.raises(InvalidArgumentError, match="Log"):
                call(tf.constant(0.0))
    finally:
        d.disable_check_numerics()
    assert function(tf.constant(0.0)) == 0


def test_a_test_case_compares_tensors_and_nests():
    class Case(tf.test.TestCase):
        def runTest(self):
            self.assertAllClose({"a": tf.constant(X), "b": [1, [2.0]]}, {"b": [1, [2.0]], "a": X + 1e-7})
            self.assertAllEqual(tf.constant(["a"]), ["a"])
            self.assertAllCloseAccordingToType(X.astype(np.float16), X + 1e-4)
            self.assertAllInRange(X, 1, 7, open_upper_bound=True)
            for other in X + 1e-3, X[:1], X[None], {"a": X}, [[1, 2, 3]]:
                self.assertRaises(AssertionError, self.assertAllClose, X, other)
                self.assertNotAllEqual(X, other)
            self.assertRaises(AssertionError, self.assertAllInRange, X, 1, 6, True)
            with self.assertRaisesOpError("x < y"):
                tf.assert_less(1, 0)

    result = unittest.TestResult()
    Case().run(result)
    tf.random.set_seed(None)
    assert (result.testsRun, result.errors, result.failures) == (1, [], [])
