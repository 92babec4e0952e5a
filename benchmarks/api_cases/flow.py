"""Branches, loops, TensorArray and differentiation."""

from api_cases import eager, floats, ints, no_gradient, ranked


def array_methods(tf, x=floats(4, 3)):
    array = tf.TensorArray(tf.float32, size=tf.shape(x)[0], clear_after_read=False).unstack(x).write(1, x[0] * 2)
    return array.read(1), array.gather([2, 0]), array.stack(), array.size()


def array_concat(tf, x=floats(4, 3)):
    array = tf.TensorArray(tf.float32, size=2, infer_shape=False).split(x, [1, 3])
    return array.concat(), array.read(1)


def array_scatter(tf, x=floats(2, 3)):
    return tf.TensorArray(tf.float32, size=2).scatter([1, 0], x).stack()


def array_in_a_loop(tf, x=floats(4, 3)):
    def step(i, array):
        return i + 1, array.write(i, tf.sin(x[i]))

    start = tf.TensorArray(tf.float32, size=0, dynamic_size=True)
    return tf.while_loop(lambda i, _: i < tf.shape(x)[0], step, (0, start))[1].stack()


def growing_loop(tf, x=floats(2, 3)):
    invariants = [tf.TensorShape([]), tf.TensorShape(None)]
    return tf.while_loop(lambda i, y: i < 2, lambda i, y: [i + 1, tf.concat([y, y * y], 0)], [0, x], invariants)


def python_flow(tf, x=floats(5, 2)):
    @tf.function
    def total(x):
        result = tf.zeros_like(x[0])
        for row in x:
            if tf.reduce_sum(row) < 0:
                continue
            result += row * row
        return result

    return total(x)


def jacobian(tf, x=floats(3, 2)):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.sin(x) * tf.reduce_sum(x)
    return tape.jacobian(y, x)


def batch_jacobian(tf, x=floats(3, 2)):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.sin(x) * tf.reduce_sum(x, 1, keepdims=True)
    return tape.batch_jacobian(y, x)


def forward_mode(tf, x=floats(3, 2), v=floats(3, 2)):
    with tf.autodiff.ForwardAccumulator(x, v) as accumulator:
        y = tf.nn.softmax(tf.matmul(x, x, transpose_b=True))
    return accumulator.jvp(y)


def symbolic_gradients(tf, x=floats(3)):
    @tf.function
    def slopes(x):
        a = x * 2
        b = tf.sin(a) + x
        return tf.gradients(b * a, [x, a]), tf.gradients(b, [x, a], stop_gradients=[a], grad_ys=[x])

    return slopes(x)


def ragged_rows(tf, x=floats(5)):
    rows = tf.RaggedTensor.from_row_lengths(x, [2, 0, 3])
    return tf.map_fn(tf.sin, rows), tf.map_fn(tf.reduce_sum, rows, fn_output_signature=tf.float32)


CASES = [
    lambda tf, x=floats(3): tf.cond(x[0] > 0, lambda: {"a": x * x}, lambda: {"a": -x}),
    lambda tf, x=floats(3): tf.case([(x[0] > 9, lambda: x), (x[0] < 9, lambda: x * x)], lambda: -x),
    lambda tf, x=floats(3): tf.switch_case(tf.size(x) - 2, [lambda: x, lambda: x * x], lambda: -x),
    lambda tf, x=floats(3): tf.switch_case(tf.size(x), {1: lambda: x * 3, 0: lambda: x * x}),
    lambda tf, x=floats(3): tf.while_loop(lambda y: True, lambda y: (y * x,), (x,), maximum_iterations=3),
    lambda tf, x=floats(4, 3): tf.map_fn(tf.sin, x),
    lambda tf, x=floats(4, 3), y=floats(4): tf.map_fn(lambda p: p[0] * p[1], (x, y), fn_output_signature=tf.float32),
    lambda tf, x=floats(4, 3): tf.map_fn(lambda r: {"n": tf.argmax(r), "r": r}, x, {"n": tf.int64, "r": tf.float32}),
    lambda tf, x=floats(4, 3): tf.scan(lambda a, r: a * r, x),
    lambda tf, x=floats(4, 3): tf.scan(lambda a, r: (a[1], a[0] + r[0]), x, (0.0, 1.0), reverse=True),
    lambda tf, x=floats(4, 3): tf.foldl(lambda a, r: a * r + 1, x),
    lambda tf, x=floats(4): tf.foldr(lambda a, r: a * r + 1, x, 2.0),
    ranked(lambda tf, x=floats(4, 3), y=floats(1, 3): tf.vectorized_map(lambda p: tf.tensordot(*p, 0), (x, y))),
    lambda tf, x=floats(3): tf.recompute_grad(lambda a, b: tf.sin(a) * b)(x, x),
    lambda tf, x=floats(3): tf.grad_pass_through(tf.round)(x),
    no_gradient(lambda tf, x=floats(3): tf.function(lambda x: tf.hessians(tf.reduce_prod(x) ** 2, x))(x)),
    lambda tf, x=floats(3): tf.tuple([x, x * 2]),
    eager(lambda tf, x=floats(3): tf.test.compute_gradient(tf.square, [tf.cast(x, tf.float64)])),
    lambda tf, x=floats(3): tf.py_function(lambda x: x * x, [x], tf.float32),
    lambda tf, n=ints(3): tf.numpy_function(lambda n: n + n, [n], n.dtype, stateful=False),
    lambda tf, x=floats(3): tf.CriticalSection().execute(lambda: x * x),
    array_methods,
    array_concat,
    array_scatter,
    array_in_a_loop,
    growing_loop,
    python_flow,
    ranked(jacobian),
    ranked(batch_jacobian),
    forward_mode,
    symbolic_gradients,
    ranked(ragged_rows),
]
