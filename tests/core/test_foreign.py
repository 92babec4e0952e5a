"""Other libraries' objects count as tensors."""

import numpy as np
import pytest

import oprack as tf


class Weight:
    """Wraps a variable, as Keras does."""

    is_tensor_like = True

    def __init__(self, value):
        self.value = tf.Variable(value)

    def __tf_tensor__(self, dtype=None, name=None):
        return tf.convert_to_tensor(self.value, dtype)

    def __array__(self, dtype=None, copy=None):
        raise AssertionError("an array would hide the variable from tapes and graphs")


def test_a_wrapper_is_an_operand():
    w = Weight([1.0, 2.0])
    assert tf.is_tensor(w)
    np.testing.assert_array_equal(tf.constant([3.0, 4.0]) * w, [3, 8])
    np.testing.assert_array_equal(tf.raw_ops.Mul(x=2, y=w), [2, 4])
    np.testing.assert_array_equal(tf.stack([w, [5, 6]]), [[1, 2], [5, 6]])
    np.testing.assert_array_equal(tf.concat([np.zeros(1), w], 0), [0, 1, 2])
    with pytest.raises(tf.errors.InvalidArgumentError, match="must agree"):
        tf.constant([1, 2]) * w


def test_a_wrapper_is_a_source_and_is_read_at_each_call():
    w, unused = Weight([1.0, 2.0]), Weight([0.0])

    def gradients():
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.square(w))
        return tape.gradient(loss, [w, unused], unconnected_gradients="zero")

    traced = tf.function(gradients)
    assert [g.numpy().tolist() for g in gradients()] == [g.numpy().tolist() for g in traced()] == [[2, 4], [0]]
    w.value.assign([3, 4])
    assert traced()[0].numpy().tolist() == [6, 8]


def test_registered_conversions_are_tried_by_priority():
    class Metres:
        pass

    tf.register_tensor_conversion_function(Metres, lambda value, dtype, name, as_ref: tf.constant(1.0, dtype), 200)
    assert tf.add(Metres(), 1) == 2
    tf.register_tensor_conversion_function(Metres, lambda value, **_: tf.constant(5.0), 100)
    tf.register_tensor_conversion_function(Metres, lambda value, **_: NotImplemented, 50)
    assert tf.add(Metres(), 1) == 6
    tf.register_tensor_conversion_function(Metres, lambda value, **_: 5, 1)
    with pytest.raises(TypeError, match="not a tensor"):
        tf.convert_to_tensor(Metres())
    for kind in int, object, np.ndarray, "Metres":
        with pytest.raises(TypeError):
            tf.register_tensor_conversion_function(kind, print)
