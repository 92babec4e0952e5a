"""Compares expressions on tensors with the same ones on arrays. It changes the class of tensors, so it runs alone."""

import numpy as np
import tensorflow as tf
import tensorflow.experimental.numpy as tnp

tnp.experimental_enable_numpy_behavior()
X, N = np.random.default_rng(0).random((2, 3, 4), np.float32), np.array([2, 0, -1], np.int32)
UNARY = "exp log1p log2 log10 sqrt arctan sinc sign abs isnan sum prod mean std var max any argmin"
BINARY = "add power maximum less arctan2 dot matmul outer isclose logical_and"


def results(m, x, n):
    for name in UNARY.split():
        yield from ((name, getattr(m, name)(each)) for each in (x, n * n + 1))
    for name in ["cumsum", "argsort", "sort", "flip", "squeeze", "count_nonzero"]:
        yield name, getattr(m, name)(x[:1], 0)
        yield name, getattr(m, name)(n, None)
    for name in BINARY.split():
        yield name, getattr(m, name)(x.transpose(0, 2, 1), n)
    yield from enumerate([
        x * 2.0, n * 0.5, 1 / (n + 2), x[0, :, 0] + n, n > 0.5, 2**x, x.T, x.reshape(4, -1), x.astype("int32"),
        x[0] @ x[1, 0], m.reshape(x, (6, 4), "F"), m.moveaxis(x, [0, -1], [1, 0]), m.swapaxes(x, 0, 2),
        m.asarray([1.0, 2]), m.array([n, n * 0.5], ndmin=3), m.zeros(2), m.full((2, 1), 3), m.eye(2, 3, 1),
        m.arange(3), m.arange(3, 1), m.arange(1, 0, -0.25), m.linspace(0, 1, 4, False), m.tile(n, (2, 2)),
        m.where(n, n, 0.5), m.clip(n, None, 0.5), m.concatenate([n, x], None), m.diag(n, 1), m.diag(x[0], 1),
        m.sum(x, (0, 2), keepdims=True), m.take_along_axis(x, n[None, :, None], 1), m.einsum("abc,b", x, n),
        m.take(x, n, 1, mode="clip"), m.take(x, n, mode="wrap"), m.pad(x, (1, 2), "constant", constant_values=3),
        m.pad(n, 1, "reflect"), m.meshgrid(n, n[:2])[1], m.array_equal(n, n * 1.0), m.array_equal(n, x),
        x[:, n], x[..., n, n], x[0, :, n], x[[1, 0], None, 1:, [[0], [1]]], x[x > 0.5], x[:, n > 0, ::2], x[1, -1],
    ])  # fmt: skip


pairs = zip(results(tnp, tf.constant(X), tf.constant(N)), results(np, X, N), strict=True)
for (label, got), (_, expected) in pairs:
    np.testing.assert_allclose(np.asarray(got), np.asarray(expected), 1e-5, 1e-6, err_msg=str(label), strict=True)

variable = tf.Variable(X)
with tf.GradientTape() as tape:
    total = tnp.sum((variable * np.float64(2))[:, [0, 0]])
np.testing.assert_array_equal(tape.gradient(total, variable), np.broadcast_to([[4], [0], [0]], X.shape))
specs = [tf.TensorSpec([None] * 3), tf.TensorSpec([None], tf.int32)]
traced = tf.function(lambda x, n: tnp.dot(x[:, n].T, [1, 2]), specs)
np.testing.assert_allclose(traced(X, N), X[:, N].T @ [1, 2])
print("same")
