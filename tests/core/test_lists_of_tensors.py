import numpy as np
import pytest

import oprack as tf


def test_a_list_of_tensors_takes_the_type_that_is_asked_for():
    size = tf.constant(3)
    converted = tf.convert_to_tensor([[size, 2.5]], tf.float16)
    assert converted.dtype is tf.float16 and converted.numpy().tolist() == [[3.0, 2.5]]
    assert tf.scatter_nd(np.array([[1]], np.int64), [5], (size,)).numpy().tolist() == [0, 5, 0]
    assert tf.convert_to_tensor([size, 2]).dtype is tf.int32
    assert tf.convert_to_tensor([size], dtype_hint=tf.int8).dtype is tf.int32
    for value in "3", 3.5:
        with pytest.raises(ValueError, match="cast it first"):
            tf.convert_to_tensor([tf.constant(value)], tf.int32)


def test_int_reads_a_traced_constant():
    @tf.function(autograph=False)
    def pick(x):
        with pytest.raises(TypeError, match="no value"):
            int(x[0])
        return x[int(tf.where(True, 1, tf.rank(x) + 1))]

    assert pick(tf.constant([4, 5])) == 5


def test_a_shape_may_be_a_list_of_float_tensors():
    assert tf.reshape(tf.range(6), (tf.constant(2.0), 3)).shape == (2, 3)
    with pytest.raises(TypeError, match="float32"):
        tf.reshape(tf.range(6), tf.constant([2.0, 3.0]))
