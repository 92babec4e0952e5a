"""Forward mode, Jacobians in traces, and the decorators that change gradients."""

import weakref

import numpy as np
import pytest

import oprack as tf
from oprack.pack import FLOATS, elementwise

either_way = pytest.mark.parametrize("wrap", [lambda f: f, tf.function], ids=["eager", "traced"])
RNG = np.random.default_rng(0)
X, V = RNG.normal(size=(2, 3, 4))


@either_way
def test_forward_mode_agrees_with_differences(wrap):
    weight = tf.Variable(RNG.normal(size=(4, 4)))

    def f(x, w):
        rows = tf.gather(tf.tanh(x @ w), [2, 2, 0])
        return tf.concat(tf.split(tf.nn.softmax(rows) / (2 + x * x), 2, 1)[::-1], 0)

    @wrap
    def product(x):
        with tf.autodiff.ForwardAccumulator([x, weight], [V, np.eye(4)]) as accumulator:
            y = f(x, weight)
        return accumulator.jvp(y)

    above, below = (f(tf.constant(X + step * V), weight + step * np.eye(4)) for step in (1e-6, -1e-6))
    np.testing.assert_allclose(product(tf.constant(X)), (above - below) / 2e-6, atol=1e-7)


def test_accumulators_nest_with_each_other_and_with_tapes():
    x = tf.constant(2.0)
    with tf.autodiff.ForwardAccumulator(x, 1.0) as outer:
        with tf.autodiff.ForwardAccumulator(x, 1.0) as inner:
            y = x**3
        with tf.GradientTape() as tape:
            tape.watch(x)
            z = x**4
        slope = tape.gradient(z, x)
    assert [float(t) for t in (inner.jvp(y), outer.jvp(inner.jvp(y)), outer.jvp(slope))] == [12, 12, 48]
    assert inner.jvp(z) is None and float(inner.jvp(z, tf.UnconnectedGradients.ZERO)) == 0


def test_an_op_without_a_gradient_matters_only_on_the_way_to_the_result():
    elementwise("_Opaque(x: T) -> y: T", "Has no gradient.", np.negative, T=FLOATS)
    x = tf.constant(2.0)
    with tf.autodiff.ForwardAccumulator(x, 1.0) as accumulator:
        opaque, plain = tf.raw_ops._Opaque(x=x) * 2, x * 2
    assert float(accumulator.jvp(plain)) == 2
    with pytest.raises(LookupError, match="_Opaque has no gradient"):
        accumulator.jvp(opaque)
    tf.no_gradient("_Opaque")
    with tf.autodiff.ForwardAccumulator(x, 1.0) as accumulator:
        assert accumulator.jvp(tf.raw_ops._Opaque(x=x)) is None


def test_jacobians_of_unknown_size():
    def f(x):
        with tf.GradientTape(persistent=True) as tape:
            tape.watch(x)
            y = tf.sin(x) * tf.reduce_sum(x, 1, keepdims=True)
        return tape.jacobian(y, x), tape.batch_jacobian(y, x)

    for shape in ([None, 4], [None, None]):
        for found, expected in zip(tf.function(f, [tf.TensorSpec(shape, tf.float64)])(X), f(tf.constant(X))):
            np.testing.assert_allclose(found, expected, atol=1e-12)


def test_the_gradient_of_a_ragged_tensor_is_ragged():
    rows = tf.ragged.constant([[1.0], [2.0, 3.0]])
    with tf.GradientTape() as tape:
        tape.watch(rows)
        squares = rows * rows
    assert tape.gradient(squares, rows).to_list() == [[2], [4, 6]]


@either_way
def test_recompute_grad(wrap):
    weight, kept = tf.Variable(3.0), []

    @tf.recompute_grad
    def block(x, *, other):
        kept.append(weakref.ref(hidden := x * weight))
        return hidden * hidden * other

    @wrap
    def f(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = block(x, other=x)
        assert tf.inside_function() or kept[0]() is None
        return y, *tape.gradient(y, [x, weight])

    assert [float(x) for x in f(tf.constant(2.0))] == [72, 108, 48]


@either_way
def test_grad_pass_through(wrap):
    @wrap
    def f(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.grad_pass_through(tf.round)(x) ** 2
        return tape.gradient(y, x)

    assert float(f(tf.constant(2.7))) == 6


def test_compute_gradient():
    (exact,), (estimated,) = tf.test.compute_gradient(lambda z: z * z, [np.array([1 + 2j])])
    assert exact.tolist() == estimated.tolist() == [[2, -4], [4, 2]]
