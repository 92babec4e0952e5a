"""Which trace a call gets, and what happens at the first."""

import sys
import threading

import numpy as np
import pytest

import oprack as tf


class Wrapped:
    """Stands for a variable, as a Keras variable does."""

    def __init__(self, value):
        self.value = tf.Variable(value)

    handle = property(lambda self: self.value.handle)

    def __tf_tensor__(self, dtype=None, name=None):
        return tf.convert_to_tensor(self.value, dtype)

    def __array__(self, dtype=None, copy=None):
        return self.value.numpy()


def test_integer_keys_keep_their_tensors():
    f = tf.function(lambda d: {2: d[2] - d[10], 10: d[10]})
    argument = {2: tf.constant(5), 10: tf.constant(1)}
    assert int(f(argument)[2]) == int(f.get_concrete_function(argument)(argument)[2]) == 4


def test_an_object_that_converts_to_an_array_is_data():
    class Table:
        def __array__(self, dtype=None, copy=None):
            return self.numbers

    table, f = Table(), tf.function(lambda x: tf.reduce_sum(x))
    for numbers in ([1, 2], [3, 4]):
        table.numbers = np.array(numbers)
        assert int(f(table)) == sum(numbers)
    assert f.experimental_get_tracing_count() == 1


def test_a_stand_in_for_a_variable_is_not_data():
    @tf.function
    def step(weight):
        with tf.GradientTape() as tape:
            loss = tf.square(weight)
        weight.value.assign_sub(0.25 * tape.gradient(loss, weight))

    a, b = Wrapped(4.0), Wrapped(8.0)
    for weight in (a, a, b):
        step(weight)
    assert (float(a.value), float(b.value)) == (1, 4)


def test_composites_in_a_signature():
    spec = tf.RaggedTensorSpec([None, None], tf.int32)
    f = tf.function(lambda rows: rows.with_values(rows.values + 1), [spec])
    assert f(tf.ragged.constant([[1], []])).to_list() == [[2], []]
    assert isinstance(f.get_concrete_function().structured_outputs, tf.RaggedTensorSpec)
    with pytest.raises(TypeError, match="rows must fit"):
        f(tf.ones([2, 2], tf.int32))


def test_reduce_retracing_forgets_the_sizes_that_change():
    shapes = []
    f = tf.function(lambda x, k: shapes.append(x.shape) or x * k, reduce_retracing=True)
    for rows, k in [(1, 2), (2, 2), (3, 2), (1, 2), (3, 5)]:
        assert (f(tf.ones([rows, 4]), k).numpy() == np.full((rows, 4), k)).all()
    assert shapes == [(1, 4), (None, 4), (3, 4)]
    needs_sizes = tf.function(lambda x: x * x.shape[0], reduce_retracing=True)
    assert [float(needs_sizes(tf.ones(n))[0]) for n in (1, 2, 3)] == [1, 2, 3]


@pytest.mark.parametrize("deferred", [lambda make: make(), lambda make: make], ids=["value", "function"])
def test_a_variable_starts_from_the_first_call(deferred):
    made = []

    @tf.function
    def inner(x, scale):
        if not made:
            made.append(tf.Variable(deferred(lambda: x * scale + 1)))
        return made[0].assign_add(x)

    outer = tf.function(lambda x: inner(x + 1, 10))
    assert [int(outer(tf.constant(n))) for n in (1, 4)] == [23, 28]


def test_a_variable_cannot_start_from_a_spec():
    with pytest.raises(ValueError, match="has no value yet"):
        tf.function(lambda x: tf.Variable(x) + 1).get_concrete_function(tf.TensorSpec([]))


def test_a_variable_does_not_use_up_an_iterator():
    iterator = iter(tf.data.Dataset.range(3))
    with pytest.raises(ValueError, match="cannot run ahead"):
        tf.function(lambda: tf.Variable(next(iterator)) + 1)()
    assert int(next(iterator)) == 0


def test_what_the_first_call_does_besides_making_variables_happens_once():
    made = []

    @tf.function
    def f():
        if not made:
            made.append(tf.Variable(0))
            made[0].assign(10)
        return made[0].assign_add(1)

    assert [int(f()) for _ in range(3)] == [11, 12, 13]


def test_a_call_does_not_wait_for_the_trace_of_another_signature():
    started, finish = threading.Event(), threading.Event()

    @tf.function
    def f(is_slow):
        if is_slow:
            started.set()
            assert finish.wait(30)
        return 1

    slow = threading.Thread(target=f, args=(True,))
    slow.start()
    started.wait(30)
    assert int(f(False)) == 1 and slow.is_alive()
    finish.set()
    slow.join()


def test_functions_can_run_eagerly():
    f = tf.function(lambda x: x.numpy() + 1, [tf.TensorSpec([])])
    tf.config.run_functions_eagerly(True)
    try:
        assert f(1) == 2 and tf.config.functions_run_eagerly()
    finally:
        tf.config.run_functions_eagerly(False)
    with pytest.raises(TypeError, match="no value"):
        f(1)


def test_a_concrete_function_takes_its_tensors_by_name():
    f = tf.function(lambda pair: pair[0] - pair[1])
    concrete = f.get_concrete_function((tf.TensorSpec([], name="a"), tf.TensorSpec([], name="b")))
    assert [spec.name for spec in concrete.inputs] == ["a:0", "b:0"] and concrete.output_dtypes is tf.float32
    assert float(concrete(b=tf.constant(1.0), a=tf.constant(3.0))) == 2


@pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are evaluated at once")
def test_annotations_may_name_what_does_not_exist():
    def double(x: Missing) -> Missing:  # noqa: F821
        return x * 2

    assert int(tf.function(double)(tf.constant(2))) == 4


def test_gradients_without_a_tape():
    weight = tf.Variable(3.0)

    @tf.function
    def f(x):
        a = x * weight
        y = tf.cond(x > 0, lambda: a * a, lambda: a) + x
        stopped = tf.gradients(y, [x, a], stop_gradients=a)
        return tf.gradients(y, [x, weight], grad_ys=2.0), stopped, tf.hessians(a * a * x, x), tf.gradients(x, weight)

    *found, [unconnected] = f(tf.constant(2.0))
    assert [[float(x) for x in each] for each in found] == [[74, 48], [1, 12], [108]] and unconnected is None
    with pytest.raises(RuntimeError, match="GradientTape"):
        tf.gradients(weight, weight)
