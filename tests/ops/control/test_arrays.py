"""TensorArray, and the functions over rows."""

import numpy as np
import pytest

import oprack as tf

X = np.arange(1.0, 7.0, dtype=np.float32).reshape(3, 2)


@pytest.fixture(params=["eager", "static", "unknown rows"])
def run(request):
    signature = [tf.TensorSpec([None, 2])] if request.param == "unknown rows" else None
    return lambda f, x=X: (f if request.param == "eager" else tf.function(f, signature))(tf.constant(x))


def values(nest):
    return tf.nest.map_structure(lambda x: x.numpy().tolist(), nest)


def test_reading_and_writing(run):
    def f(x):
        array = tf.TensorArray(tf.float32, size=4).scatter([2, 0, 1], x).write(1, [0, 9])
        parts = tf.TensorArray(tf.float32, size=2, infer_shape=False).split(x, [1, 2])
        return array.stack(), array.read(2), array.gather([0, 0]), array.size(), parts.read(1), parts.concat()

    assert values(run(f)) == ([[3, 4], [0, 9], [1, 2], [0, 0]], [1, 2], [[3, 4]] * 2, 4, X[1:].tolist(), X.tolist())


def test_misuse(run):
    with pytest.raises(ValueError, match="infer_shape=False"):
        run(lambda x: tf.TensorArray(tf.float32, 2).write(0, x[0]).write(1, x))
    for past_the_end in (
        lambda a, x: a.write(2, x),
        lambda a, x: a.write(2**32, x),
        lambda a, x: a.scatter([0, 1, 2], x),
    ):
        with pytest.raises(tf.errors.InvalidArgumentError):
            run(lambda x: past_the_end(tf.TensorArray(tf.float32, 2), x).stack())  # noqa: B023


def test_an_eager_array_keeps_a_write_whose_result_is_dropped():
    array = tf.TensorArray(tf.int32, 0, dynamic_size=True)
    assert array.stack().shape == (0,)
    array.write(0, 5)
    assert values(array.stack()) == [5]


def test_a_loop_keeps_what_is_known_of_an_array():
    traced = []

    @tf.function
    def f(x):
        def step(i, array):
            traced.append(i)
            return i + 1, array.write(i, x * tf.cast(i, tf.float32))

        stack = tf.while_loop(lambda i, _: i < 3, step, (0, tf.TensorArray(tf.float32, 3)))[1].stack()
        assert stack.shape == (3, 2)
        return stack

    assert values(f(X[0])) == [[0, 0], [1, 2], [2, 4]] and len(traced) == 1


def test_maps_scans_and_folds(run):
    def f(x):
        return (
            tf.map_fn(lambda row: row[::-1], x),
            tf.map_fn(lambda p: {"n": tf.argmax(p[0] - p[1])}, (x, x[::-1]), fn_output_signature={"n": tf.int64}),
            tf.scan(lambda a, row: a * row, x),
            tf.scan(lambda a, row: (a[1], a[0] + row[0]), x, (0.0, 1.0), reverse=True),
            tf.foldl(lambda a, row: a * 10 + row, x),
            tf.foldr(lambda a, row: a * 10 + row[0], x, 0.0),
            tf.vectorized_map(lambda p: (tf.reduce_sum(p[0] * p[1]), None), (x, x[:1]))[0],
        )

    assert values(run(f)) == (
        [[2, 1], [4, 3], [6, 5]],
        {"n": [0, 0, 0]},
        [[1, 2], [3, 8], [15, 48]],
        ([4, 5, 1], [6, 4, 5]),
        [135, 246],
        531,
        [5, 11, 17],
    )


def test_gradients(run):
    weight = tf.Variable(2.0)

    def f(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.scan(lambda a, row: a * row, tf.map_fn(lambda row: row * weight, x))[-1, 0]
        return tape.gradient(y, (x, weight))

    assert values(run(f)) == ([[120, 0], [40, 0], [24, 0]], 180)


def test_no_rows(run):
    results = run(lambda x: (tf.vectorized_map(lambda row: row[:1], x), tf.scan(tf.add, x, [0.0] * tf.ones(2))), X[:0])
    assert [result.shape for result in results] == [(0, 1), (0, 2)]


def test_ragged_rows(run):
    def f(x):
        rows = tf.RaggedTensor.from_row_lengths(x[:, 0], [2, 0, 1])
        return tf.map_fn(lambda row: -row, rows), tf.map_fn(tf.reduce_sum, rows, fn_output_signature=tf.float32)

    negated, sums = run(f)
    assert negated.to_list() == [[-1, -3], [], [-5]] and values(sums) == [4, 0, 5]


def test_rows_must_agree(run):
    with pytest.raises((ValueError, tf.errors.InvalidArgumentError), match="same number of rows"):
        run(lambda x: tf.map_fn(lambda p: p, (x[1:], x)))
    with pytest.raises(ValueError, match="fn_output_signature"):
        run(lambda x: tf.map_fn(tf.argmax, x))
    with pytest.raises(ValueError, match="counts as a nest"):
        tf.map_fn(abs, [1, 2])
