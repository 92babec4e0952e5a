"""What tracing says of a shape is proven, and gradients with unknown sizes are ordinary nodes."""

from functools import lru_cache

import numpy as np
import pytest

import oprack as tf
from oprack import raw_ops
from oprack.pack import define, require


def traced(function, *shapes, dtype=tf.float32):
    return tf.function(function, autograph=False).get_concrete_function(*[tf.TensorSpec(s, dtype) for s in shapes])


def pooled(x):
    return tf.nn.max_pool2d(x, 2, 2, "VALID")


@pytest.mark.parametrize(
    ("function", "shapes", "expected"),
    [
        (lambda x: x[:8, 2], [[None, None]], [None]),
        (lambda x: x[:8, 2], [[20, None]], [8]),
        (lambda x: tf.zeros([tf.shape(x)[0] % 32]), [[None]], [None]),
        (lambda x: tf.squeeze(pooled(x)), [[2, None, None, 3]], None),
        (lambda x: tf.squeeze(pooled(x), [1]), [[2, None, None, 3]], [2, None, 3]),
        (lambda x, w: tf.nn.conv2d(x, w, 1, "VALID"), [[None, None, None, 8], [None, 1, 8, 4]], [None, None, None, 4]),
        (lambda x: tf.reshape(x, [tf.shape(x)[0], -1]), [[None, None, 5]], [None, None]),
        (lambda x: tf.reshape(x, [-1, tf.shape(x)[2]]), [[None, 4, 5]], [None, 5]),
        (lambda x: tf.fill(tf.concat([tf.shape(x)[1:], [7]], 0), 0.0), [[None, 4]], [4, 7]),
        (lambda x, y: x + y, [[None, 1, 3], [5, None, None]], [5, None, 3]),
        (lambda x, y: tf.einsum("...qd,...kd->...qk", x, y), [[None, None, 2, 4], [None, 3, 4]], [None, None, 2, 3]),
        (lambda x, y: tf.concat([x, y], 0), [[None, None], [2, 3]], [None, 3]),
        (lambda x: raw_ops.MatMul(a=x, b=tf.ones([3, 4])), [None], [None, 4]),
        (lambda x: tf.reshape(x, [-1, 3]), [None], [None, 3]),
        (lambda x: tf.shape(x), [None], [None]),
        (lambda x: x * 2, [None], None),
        (lambda x: x[tf.argmax(x[:, 0])], [[None, 6]], [6]),
        (lambda x: tf.image.resize(x, [5, 6]), [[None, None, None, 3]], [None, 5, 6, 3]),
    ],
)
def test_what_is_known(function, shapes, expected):
    shape = traced(function, *shapes).structured_outputs.shape
    assert (None if shape.rank is None else shape.as_list()) == expected


@pytest.mark.parametrize(
    ("function", "shapes"),
    [(tf.matmul, [[None, 3], [4, None]]), (tf.add, [[None, 3], [None, 4]]), (lambda x: x[:, 5], [[None, 2]])],
)
def test_a_call_that_is_wrong_for_every_size_fails_while_tracing(function, shapes):
    with pytest.raises(ValueError) as caught:
        traced(function, *shapes)
    assert isinstance(caught.value, tf.errors.InvalidArgumentError)


def test_an_index_into_an_empty_axis_fails_only_if_it_is_reached():
    def total(x, count):
        with tf.GradientTape() as tape:
            tape.watch(x)
            _, y = tf.while_loop(lambda i, y: i < count, lambda i, y: (i + 1, y + x[i]), (0, tf.ones(3)))
        return y, tape.gradient(y, x)

    traced = tf.function(total, autograph=False)
    y, grad = traced(tf.zeros([0, 3]), tf.constant(0))
    assert y.numpy().tolist() == [1, 1, 1] and grad.shape == (0, 3)
    with pytest.raises(tf.errors.InvalidArgumentError, match="the index 0 is out of bounds"):
        traced(tf.zeros([0, 3]), tf.constant(1))


def test_the_values_of_known_sizes_are_static():
    def compute(x):
        assert tf.get_static_value(tf.shape(x)[1] * 2) == 8 and tf.get_static_value(tf.shape(x)) is None
        assert tf.get_static_value(tf.shape(x), partial=True).tolist() == [None, 4]
        return x

    traced(compute, [None, 4])


@lru_cache
def doubled(shape):
    return tuple(2 * size for size in shape)


def picky(x):
    require(all(isinstance(size, int) for size in x.shape), "sizes must be integers")
    return doubled.__wrapped__(x.shape)


@pytest.mark.parametrize(
    "check",
    [
        lambda x: (np.array(x.shape, np.int64) * 2).tolist(),
        lambda x: doubled(x.shape),
        lambda x: [2 * size if type(size) is int else 1 for size in x.shape],
        picky,
    ],
    ids=["numpy", "cached", "by type", "picky"],
)
def test_a_check_that_needs_plain_integers_proves_nothing_and_still_works(check):
    op = define("GraphTestTwice(x: float32) -> y: float32")
    op.check(check)
    op.kernel(lambda x: np.repeat(x, 2))
    function = traced(lambda x: raw_ops.GraphTestTwice(x=x) + 1, [None])
    for size in (3, 4, 1, 9):
        result = function(np.zeros(size, np.float32))
        assert result.numpy().tolist() == [1] * 2 * size
        assert function.structured_outputs.shape.is_compatible_with(result.shape)


def gradient_of(compute):
    def gradient(*inputs):
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            y = tf.reduce_sum(tf.sin(compute(*inputs)))
        return [tf.convert_to_tensor(grad) for grad in tape.gradient(y, inputs, unconnected_gradients="zero")]

    return gradient


def all_ops(function):
    inner = [each for node in function.nodes for each in node.functions()]
    return {node.op for node in function.nodes}.union(*map(all_ops, inner))


def recurrent(x, y):
    body = lambda i, h: (i + 1, tf.cond(i % 2 == 0, lambda: tf.tanh(h * x[i]), lambda: h + y[0]))  # noqa: E731
    return tf.while_loop(lambda i, h: i < tf.shape(x)[0], body, (0, x[0]))[1]


@pytest.mark.parametrize(
    "compute",
    [
        lambda x, y: x[:8, 2] + tf.reduce_mean(y),
        lambda x, y: x * y,
        lambda x, y: tf.concat([x, y], 0)[1:],
        lambda x, y: tf.einsum("ij,kj->ik", x, y),
        lambda x, y: tf.pad(tf.tile(x, [2, 1]), [[1, 0], [0, 2]]) * tf.reduce_max(y),
        lambda x, y: tf.math.top_k(x, 2).values * tf.gather(y, [0, 0], axis=1)[:1],
        lambda x, y: tf.nn.avg_pool2d(x[None, ..., None], 2, 2, "SAME") + tf.reduce_prod(y),
        recurrent,
    ],
)
def test_a_gradient_with_unknown_sizes_is_made_of_ordinary_nodes(compute):
    gradient = gradient_of(compute)
    function = traced(gradient, [None, None], [None, None], dtype=tf.float64)
    assert {op for op in all_ops(function.graph_function) if op.startswith("_")} <= {"_TanhSlope"}  # It can be saved.
    rng = np.random.default_rng(0)
    for rows, other, columns in ((3, 3, 5), (10, 1, 3), (1, 4, 4)):
        inputs = [tf.constant(rng.normal(size=(count, columns))) for count in (rows, other)]
        for got, expected in zip(function(*inputs), gradient(*inputs), strict=True):
            np.testing.assert_allclose(got, expected, rtol=1e-10, atol=1e-12)


def test_such_a_gradient_can_be_saved(tmp_path):
    module, spec = tf.Module(), tf.TensorSpec([None, 3], tf.float64)
    module.gradient = tf.function(gradient_of(recurrent), [spec, spec])
    tf.saved_model.save(module, tmp_path)
    x = tf.constant(np.random.default_rng(0).normal(size=(5, 3)))
    np.testing.assert_allclose(tf.saved_model.load(tmp_path).gradient(x, x), gradient_of(recurrent)(x, x + 0))


def test_an_absent_gradient_stays_none_through_an_unknown_rank():
    def compute(x, y):
        with tf.GradientTape() as tape:
            tape.watch([x, y])
            z = raw_ops.OnesLike(x=y) * raw_ops.FloorDiv(x=y, y=2.0) + x
        assert tape.gradient(z, [x, y])[1] is None
        return z

    traced(compute, None, None)


@pytest.mark.parametrize(
    ("function", "shape"),
    [
        (lambda x, n: tf.range(x), [None]),
        (lambda x, n: tf.range(n), [None]),
        (lambda x, n: tf.ones([n, 2]), [None, 2]),
        (lambda x, n: tf.eye(n), [None, None]),
        (lambda x, n: tf.linspace(0.0, 1.0, n), [None]),
        (lambda x, n: tf.reduce_sum(x), []),
        (lambda x, n: tf.transpose(x, [1, 0]), [None, None]),
        (lambda x, n: tf.einsum("ij,kj", x, x), [None, None]),
        (lambda x, n: tf.scatter_nd(n, x, [3, 4]), [3, 4]),
        (lambda x, n: tf.io.decode_and_crop_jpeg(tf.as_string(n), [1, 2, 3, 4], 3), [3, 4, 3]),
        (lambda x, n: tf.nn.fractional_max_pool(x, [1, 1.5, 1.5, 1])[0], [None] * 4),
        (lambda x, n: tf.nn.nce_loss(x, x, [[1], [2]], x, 3, 7), [2]),
        (lambda x, n: tf.nn.ctc_loss(n, x, [1, 2], [4, 4]), [2]),
        (lambda x, n: tf.dynamic_stitch([[2, 0], 1], [tf.ensure_shape(x, [2]), 1.0]), [3]),
    ],
)
def test_a_function_states_the_shape_that_its_arguments_imply(function, shape):
    traced = tf.function(function).get_concrete_function(tf.TensorSpec(None), tf.TensorSpec(None, tf.int32))
    assert traced.structured_outputs.shape == shape
