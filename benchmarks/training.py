"""A training step under `function`, beside the same step in TensorFlow and in PyTorch."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import tensorflow
import torch
from timing import Result, race
from torch.nn import functional

import oprack

RATE, HEADS = 0.01, 4
Step = Callable[[], float]
rng = np.random.default_rng(0)


def weight(*shape: int) -> np.ndarray:
    return rng.standard_normal(shape, np.float32) / np.float32(np.prod(shape[:-1]) ** 0.5)


def convnet(tf: Any, x: Any, weights: list[Any]) -> Any:
    ops = tf.raw_ops
    for filter, bias in zip(weights[:-2:2], weights[1:-2:2]):
        x = ops.Conv2D(input=x, filter=filter, strides=[1, 1, 1, 1], padding="SAME")
        x = ops.Relu(features=ops.BiasAdd(value=x, bias=bias))
        x = ops.MaxPool(input=x, ksize=[1, 2, 2, 1], strides=[1, 2, 2, 1], padding="VALID")
    return ops.MatMul(a=ops.Reshape(tensor=x, shape=[x.shape[0], -1]), b=weights[-2]) + weights[-1]


def torch_convnet(x: Any, weights: list[Any]) -> Any:
    x = x.permute(0, 3, 1, 2)
    for filter, bias in zip(weights[:-2:2], weights[1:-2:2]):
        x = functional.max_pool2d(functional.conv2d(x, filter, bias, padding=1).relu_(), 2)
    return torch.addmm(weights[-1], x.permute(0, 2, 3, 1).flatten(1), weights[-2])


def transformer(tf: Any, x: Any, weights: list[Any]) -> Any:
    ops, (batch, tokens, width), rest = tf.raw_ops, x.shape, iter(weights)

    def dense(x: Any) -> Any:
        return ops.MatMul(a=x, b=next(rest)) + next(rest)

    def norm(x: Any) -> Any:
        mean = ops.Mean(input=x, axis=-1, keep_dims=True)
        variance = ops.Mean(input=ops.SquaredDifference(x=x, y=ops.StopGradient(input=mean)), axis=-1, keep_dims=True)
        return (x - mean) * ops.Rsqrt(x=variance + 1e-5) * next(rest) + next(rest)

    x = ops.Reshape(tensor=x, shape=[-1, width])
    q, k, v = (ops.Reshape(tensor=dense(x), shape=[batch, tokens, HEADS, -1]) for _ in range(3))
    scores = ops.Einsum(inputs=[q * (HEADS / width) ** 0.5, k], equation="btnh,bsnh->bnts")
    attended = ops.Einsum(inputs=[ops.Softmax(logits=scores), v], equation="bnts,bsnh->btnh")
    x = norm(x + dense(ops.Reshape(tensor=attended, shape=[-1, width])))
    hidden = dense(x)
    return norm(x + dense(0.5 * hidden * (1 + ops.Erf(x=hidden * 0.5**0.5))))


def torch_transformer(x: Any, weights: list[Any]) -> Any:
    (batch, tokens, width), rest = x.shape, iter(weights)

    def dense(x: Any) -> Any:
        kernel = next(rest)
        return torch.addmm(next(rest), x, kernel)

    def norm(x: Any) -> Any:
        return functional.layer_norm(x, [width], next(rest), next(rest), 1e-5)

    x = x.reshape(-1, width)
    q, k, v = (dense(x).view(batch, tokens, HEADS, -1).transpose(1, 2) for _ in range(3))
    x = norm(x + dense(functional.scaled_dot_product_attention(q, k, v).transpose(1, 2).reshape(-1, width)))
    return norm(x + dense(functional.gelu(dense(x))))


def graph_step(tf: Any, model: Callable[..., Any], x: np.ndarray, labels: np.ndarray, start: list[np.ndarray]) -> Step:
    weights, inputs = [tf.Variable(array) for array in start], (tf.constant(x), tf.constant(labels))

    @tf.function
    def step(x: Any, labels: Any) -> Any:
        with tf.GradientTape() as tape:
            losses = tf.raw_ops.SparseSoftmaxCrossEntropyWithLogits(features=model(tf, x, weights), labels=labels).loss
            loss = tf.raw_ops.Mean(input=losses, axis=0)
        for variable, gradient in zip(weights, tape.gradient(loss, weights)):
            tf.raw_ops.ResourceApplyGradientDescent(var=variable.handle, alpha=RATE, delta=gradient)
        return loss

    return lambda: float(step(*inputs))


def torch_step(model: Callable[..., Any], x: np.ndarray, labels: np.ndarray, start: list[np.ndarray]) -> Step:
    weights = [torch.tensor(array) for array in start]
    # Channels-last is PyTorch's faster layout too.
    weights = [
        w.permute(3, 2, 0, 1).contiguous(memory_format=torch.channels_last) if w.ndim == 4 else w for w in weights
    ]
    optimizer = torch.optim.SGD([w.requires_grad_() for w in weights], RATE)
    inputs, targets = torch.from_numpy(x), torch.from_numpy(labels)

    def step() -> float:
        optimizer.zero_grad()
        loss = functional.cross_entropy(model(inputs, weights), targets)
        loss.backward()
        optimizer.step()
        return loss.item()

    return step


def convnet_data(batch: int = 32, size: int = 32) -> tuple[Any, ...]:
    shapes = [(3, 3, 3, 32), (3, 3, 32, 64), (3, 3, 64, 128), ((size // 8) ** 2 * 128, 10)]
    start = [array for shape in shapes for array in (weight(*shape), 0.1 * weight(shape[-1]))]
    return rng.standard_normal((batch, size, size, 3), np.float32), rng.integers(10, size=batch), start


def transformer_data(batch: int = 8, tokens: int = 128, width: int = 256) -> tuple[Any, ...]:
    square = (width, width)
    shapes = [square, square, square, square, (width,), (width, 4 * width), (4 * width, width), (width,)]
    start = [array for shape in shapes for array in (weight(*shape), 0.1 * weight(shape[-1]))]
    return rng.standard_normal((batch, tokens, width), np.float32), rng.integers(width, size=batch * tokens), start


def compare(work: str, model: Callable[..., Any], torch_model: Callable[..., Any], data: tuple[Any, ...]) -> Result:
    """Race the steps, once their losses are seen to fall alike."""
    ours = graph_step(oprack, model, *data)
    peers = {"TensorFlow": graph_step(tensorflow, model, *data), "PyTorch": torch_step(torch_model, *data)}
    losses = [ours() for _ in range(4)]
    for name, peer in peers.items():
        theirs = [peer() for _ in losses]
        np.testing.assert_allclose(theirs, losses, rtol=1e-4, err_msg=name)
        np.testing.assert_allclose(np.diff(theirs), np.diff(losses), rtol=1e-2, err_msg=name)
    return race(work, ours, peers)


def burgers_residual(tf: Any, weights: list[Any], x: Any, t: Any) -> Any:
    """How far the network u(x, t) is from solving Burgers' equation."""
    with tf.GradientTape() as outer:
        outer.watch(x)
        with tf.GradientTape() as inner:
            inner.watch([x, t])
            u = tf.concat([x, t], 1)
            for kernel, bias in zip(weights[:-2:2], weights[1:-2:2]):
                u = tf.tanh(u @ kernel + bias)
            u = u @ weights[-2] + weights[-1]
        u_x, u_t = inner.gradient(u, [x, t])
    return u_t + u * u_x - 0.01 * outer.gradient(u_x, x)


def physics_step(tf: Any, points: np.ndarray, start: list[np.ndarray], is_traced: bool) -> Step:
    slots = [[tf.Variable(array), tf.Variable(0 * array), tf.Variable(0 * array)] for array in start]
    weights, count = [slot[0] for slot in slots], tf.Variable(np.float64(0))
    rates = {"lr": 1e-3, "beta1": 0.9, "beta2": 0.999, "epsilon": 1e-7}
    adam = {name: tf.constant(value, tf.float64) for name, value in rates.items()}

    def step(x: Any, t: Any) -> Any:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(burgers_residual(tf, weights, x, t)))
        count.assign_add(1.0)
        powers = {"beta1_power": adam["beta1"] ** count, "beta2_power": adam["beta2"] ** count}
        for (var, m, v), grad in zip(slots, tape.gradient(loss, weights)):
            tf.raw_ops.ResourceApplyAdam(var=var.handle, m=m.handle, v=v.handle, grad=grad, **adam, **powers)
        return loss

    run, inputs = tf.function(step) if is_traced else step, [*map(tf.constant, points)]
    return lambda: float(run(*inputs))


def physics_data(points: int, width: int, depth: int) -> tuple[Any, ...]:
    sizes = [2, *[width] * depth, 1]
    start = [array.astype(float) for shape in pairwise(sizes) for array in (weight(*shape), 0.1 * weight(shape[1]))]
    return rng.uniform(-1, 1, (2, points, 1)), start


def physics(points: int, width: int, depth: int, is_traced: bool = True) -> Result:
    """A physics-informed network: float64, with second derivatives in its loss."""
    data = physics_data(points, width, depth)
    ours, theirs = (physics_step(tf, *data, is_traced) for tf in (oprack, tensorflow))
    np.testing.assert_allclose([ours() for _ in range(4)], [theirs() for _ in range(4)], rtol=1e-8)
    work = f"Physics-informed step, float64, {points} points, {depth} x {width}" + ", eager" * (not is_traced)
    return race(work, ours, {"TensorFlow": theirs})


def results() -> Iterator[Result]:
    yield compare("Convnet step, 32 images of 32 x 32", convnet, torch_convnet, convnet_data())
    yield compare("Transformer block step, 8 x 128 x 256", transformer, torch_transformer, transformer_data())
    yield physics(2000, 20, 6)
    yield physics(4000, 128, 3)
    yield physics(2000, 50, 4, is_traced=False)
