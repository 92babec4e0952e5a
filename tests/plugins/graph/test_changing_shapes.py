"""One compiled program serves every size that its guards accept, and gives what eager calls give."""

import random
import threading

import numpy as np
import pytest

import oprack as tf
from oprack import raw_ops
from oprack.pack import define
from oprack.pack.runtime import rewrite
from oprack_graph.backends.python import support
from oprack_graph.runtime import segment

WIDTH = 8
MATRIX = tf.constant(np.random.default_rng(0).normal(0, 0.4, (WIDTH, WIDTH)).astype(np.float32))
FILTER = tf.constant(np.random.default_rng(1).normal(0, 0.3, (3, 3, 1, 4)).astype(np.float32))


def normalised(x):
    mean, variance = tf.nn.moments(x, [-1], keepdims=True)
    return (x - mean) / tf.sqrt(variance + 0.1)


def convolved(x, stride):
    images = tf.nn.relu(tf.nn.conv2d(x[..., None], FILTER, [stride, 1], "SAME"))
    return tf.reduce_sum(tf.nn.max_pool2d(tf.pad(images, [[0, 0], [1, 1], [0, 0], [0, 0]]), [2, 1], 1, "VALID"), -1)


def positions(x):
    return tf.cast(tf.range(tf.shape(x)[1]), tf.float32)[:, None]


# Each takes two tensors of shape [batch, length, WIDTH], whose lengths may differ, and gives another.
STEPS = [
    lambda a, b: tf.nn.relu(a @ MATRIX + MATRIX[0]),
    lambda a, b: tf.tanh(a * tf.reduce_mean(b, 1, keepdims=True) + 0.5),
    lambda a, b: tf.nn.softmax(tf.einsum("bik,bjk->bij", a, b)) @ b,
    lambda a, b: normalised(a) * MATRIX[1] + MATRIX[2],
    lambda a, b: (z := normalised(a)) * z + MATRIX[2],
    lambda a, b: tf.concat([a, b[:, -3:]], 1),
    lambda a, b: a[:, :5] + 1,
    lambda a, b: a[:, ::2] * 2,
    lambda a, b: a[:, ::-1] - a,
    lambda a, b: tf.pad(a, [[0, 0], [0, -tf.shape(a)[1] % 4], [0, 0]]),
    lambda a, b: tf.reshape(tf.reshape(a, [-1, WIDTH]) @ MATRIX, tf.shape(a)),
    lambda a, b: a + tf.sin(positions(a)),
    lambda a, b: a / tf.cast(tf.size(b), tf.float32),
    lambda a, b: a + b[:, :1],
    lambda a, b: convolved(a, 1),
    lambda a, b: convolved(a, 2),
    lambda a, b: tf.cond(tf.shape(a)[1] > tf.shape(b)[1], lambda: a * 2, lambda: -b),
    lambda a, b: tf.gather(a, tf.unique(tf.range(tf.shape(a)[1]) // 2).y, axis=1),
    lambda a, b: tf.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, tf.concat([y, b[:, :1] * 0.5], 1)), (0, a))[1],
]


def random_function(seed):
    rng = random.Random(seed)
    plan = [(rng.choice(STEPS), rng.randrange(count), rng.randrange(count)) for count in range(2, 8)]

    def compute(*inputs):
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            values = list(inputs)
            for step, first, second in plan:
                values.append(step(values[max(first, len(values) - 2)], values[second]))
            total = sum(tf.reduce_sum(tf.sin(value)) for value in values[-2:])
        grads = tape.gradient(total, inputs, unconnected_gradients="zero") if seed % 2 else ()
        return [*values[-2:], *map(tf.convert_to_tensor, grads)]

    return compute


@pytest.mark.parametrize("seed", range(16))
def test_a_random_graph_agrees_with_eager_calls_as_its_shapes_change(seed):
    compute, rng = random_function(seed), np.random.default_rng(seed)
    function = tf.function(compute, [tf.TensorSpec([None, None, WIDTH])] * 2, autograph=False)
    for batch, *lengths in [(3, 3, 3), (2, WIDTH, 5), (1, 1, 2), *rng.integers(2, 12, (5, 3))]:
        inputs = [tf.constant(rng.normal(size=(batch, length, WIDTH)).astype(np.float32)) for length in lengths]
        for got, expected, spec in zip(function(*inputs), compute(*inputs), function.get_concrete_function().outputs):
            assert spec.shape.is_compatible_with(got.shape)
            np.testing.assert_allclose(got, expected, rtol=1e-3, atol=2e-4 * max(1, np.abs(expected).max()))


@pytest.fixture
def compiled(monkeypatch):
    programs, emit = [], segment.emit
    monkeypatch.setattr(segment, "emit", lambda program, *a, **k: programs.append(program) or emit(program, *a, **k))
    return programs


@pytest.mark.parametrize("step", [*STEPS[:4], *STEPS[10:15]])
def test_new_sizes_need_no_new_program(compiled, step):
    function = tf.function(lambda x: step(x, x), [tf.TensorSpec([None, None, WIDTH])])
    for batch, length in ((2, 11), (3, 12), (5, 30), (4, 9)):
        function(np.ones((batch, length, WIDTH), np.float32))
    assert len(compiled) == 1


def test_a_loop_whose_shapes_grow_is_compiled_a_few_times(compiled):
    body = lambda i, y: (i + 1, tf.concat([y, tf.tanh(y[-1:] @ MATRIX)], 0))  # noqa: E731
    function = tf.function(lambda n: tf.while_loop(lambda i, y: i < n, body, (0, MATRIX[:2]))[1])
    assert function(tf.constant(100)).shape == (102, WIDTH)
    assert len(compiled) <= 4


def test_a_call_that_fails_changes_nothing_for_the_next(compiled):
    function = tf.function(lambda x, y: tf.tanh(x + y) @ MATRIX, [tf.TensorSpec([None, WIDTH])] * 2)
    with pytest.raises(tf.errors.InvalidArgumentError, match="do not broadcast"):
        function(np.ones((2, WIDTH), np.float32), np.ones((3, WIDTH), np.float32))
    for rows in (2, 3, 4):
        assert function(*np.zeros((2, rows, WIDTH), np.float32)).numpy().tolist() == [[0] * WIDTH] * rows
    assert len(compiled) == 2


def test_each_size_gets_the_kernel_that_an_eager_call_would():
    op = define("GraphTestEven(x: float32) -> y: float32")
    op.check(lambda x: x.shape)
    op.kernel(lambda x: x + 1)
    op.kernel(lambda x: x + 2, priority=1, when=lambda x: x.shape[0] % 2 == 0)
    function = tf.function(lambda x: raw_ops.GraphTestEven(x=x), [tf.TensorSpec([None])])
    assert [float(function(np.zeros(size, np.float32))[0]) for size in range(3, 8)] == [1, 2, 1, 2, 1]


@pytest.mark.parametrize("read", [int, lambda size: {size: size}[size], lambda size: size.bit_length() and size])
def test_a_rule_that_needs_plain_integers_gets_them(read):
    op = define("GraphTestCount(x: float32) -> y: float32")
    op.check(lambda x: ())
    op.kernel(lambda x: -1)
    rewrite("graph_test_count", op.name)(lambda node, graph: graph.constant(np.float32(read(node.inputs[0].shape[0]))))
    function = tf.function(lambda x: raw_ops.GraphTestCount(x=x), [tf.TensorSpec([None])])
    assert [float(function(np.zeros(size, np.float32))) for size in (3, 4, 5)] == [3, 4, 5]


def test_no_caller_waits_for_anothers_planning():
    entered, leave = threading.Event(), threading.Event()
    op = define("GraphTestSlow(x: float32) -> y: float32")
    op.kernel(lambda x: x)

    @op.check
    def check(x):
        if threading.current_thread() is slow:
            entered.set()
            assert leave.wait(60)
        return x.shape

    function = tf.function(lambda x: raw_ops.GraphTestSlow(x=x), [tf.TensorSpec([None])])
    slow = threading.Thread(target=function, args=[np.ones(1, np.float32)])
    function.get_concrete_function()
    slow.start()
    assert entered.wait(60)
    assert function(np.ones(5, np.float32)).shape == (5,) and slow.is_alive()
    leave.set()
    slow.join()


def test_a_long_run_of_c_kernels_pauses_so_that_signals_are_seen(monkeypatch):
    pytest.importorskip("oprack_cpu")
    pauses, weights = [], tf.constant(np.eye(512, dtype=np.float32))
    monkeypatch.setattr(support, "check_run", lambda steps, names, progress: pauses.append(progress))

    @tf.function(autograph=False)
    def deep(x):
        for _ in range(200):  # 54 billion operations, which no few cores do in the 20 ms between pauses.
            x = x @ weights
        return x

    np.testing.assert_array_equal(deep(weights), weights)
    assert pauses and pauses == sorted(set(pauses)) and 0 < pauses[0] <= pauses[-1] < 200


def test_each_seeded_node_has_a_stream_of_its_own():
    shuffle = tf.function(lambda x: tf.random.shuffle(x, seed=3))
    both = tf.function(lambda x: (shuffle(x), shuffle(x), tf.random.shuffle(x, seed=3)))
    first, second = (np.array(both(tf.range(20))) for _ in range(2))
    assert (first == first[0]).all() and (second == second[0]).all() and (first != second).any()
