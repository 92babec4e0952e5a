"""Calls that never repeat a shape, beside the same calls repeated, and beside ONNX Runtime."""

from __future__ import annotations

import os
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import onnxruntime
from conversion import saved_model
from huggingface_hub import hf_hub_download
from timing import Result, await_quiet

import oprack as tf

THREADS = int(os.environ.get("OPRACK_NUM_THREADS", os.cpu_count() or 1))
ROUNDS = 7
REPEATED = "the same, repeated"
rng = np.random.default_rng(0)

Stream = Callable[[], float]  # Returns the mean time of a request.


def seconds(call: Callable[..., object], *arguments: Any) -> float:
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


def stream(call: Callable[[Any], object], requests: Sequence[Any], repeated: bool = False) -> Stream:
    """There are more requests than a function keeps shapes for, so that each is new again in the next round."""

    def run() -> float:
        return statistics.mean([(repeated and call(request), seconds(call, request))[1] for request in requests])

    return run


def medians(streams: dict[str, Stream]) -> dict[str, float]:
    times: dict[str, list[float]] = {name: [] for name in streams}
    for _ in range(1 + ROUNDS):
        for name, run in streams.items():
            await_quiet()
            times[name].append(run())
    return {name: statistics.median(values[1:]) for name, values in times.items()}  # The first round compiles.


def short_requests() -> Iterator[Result]:
    serve = tf.saved_model.load(saved_model("minilm")).signatures["serving_default"]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), options)
    shapes = rng.permutation([(batch, length) for batch in (1, 2) for length in range(4, 40)])
    requests = [rng.integers(1000, 9000, shape, np.int32) for shape in shapes]

    def ours(ids: np.ndarray) -> object:
        return serve(input_ids=ids, attention_mask=np.ones_like(ids))

    def theirs(ids: np.ndarray) -> object:
        ids = ids.astype(np.int64)
        return session.run(None, {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids})

    found = medians(
        {
            "new": stream(ours, requests),
            REPEATED: stream(ours, requests, True),
            "ONNX Runtime": stream(theirs, requests),
        }
    )
    for peer in ("ONNX Runtime", REPEATED):
        yield Result("MiniLM, a short request of a new shape", found["new"], {peer: found[peer]})


def weights(*shape: int) -> tf.Variable:
    return tf.Variable(rng.normal(0, shape[0] ** -0.5, shape).astype(np.float32))


def attend(x: tf.Tensor, past: tf.Tensor, layer: Sequence[tf.Variable]) -> tf.Tensor:
    scores = tf.nn.softmax(tf.matmul(x @ layer[0], past, transpose_b=True) / 16)
    x += scores @ past @ layer[1]
    return x + tf.nn.relu(x @ layer[2]) @ layer[3]


def layers(count: int) -> list[list[tf.Variable]]:
    return [[weights(256, 256), weights(256, 256), weights(256, 1024), weights(1024, 256)] for _ in range(count)]


def growing_loop() -> Result:
    """A decoder whose caches gain a row at each turn. 48 turns fit among the shapes that are kept."""
    model, turns = layers(6), 48

    @tf.function(input_signature=[tf.TensorSpec([None, 256])])
    def decode(prompt: tf.Tensor) -> tf.Tensor:
        def turn(count: tf.Tensor, x: tf.Tensor, caches: list[tf.Tensor]) -> tuple[Any, ...]:
            grown = []
            for layer, cache in zip(model, caches):
                grown.append(tf.concat([cache, x], 0))
                x = tf.tanh(attend(x, grown[-1], layer))
            return count + 1, x, grown

        return tf.while_loop(lambda count, *_: count < turns, turn, (0, tf.ones([1, 256]), [prompt] * len(model)))[1]

    prompts = [rng.normal(size=(4 + turns * at, 256)).astype(np.float32) for at in range(3)]
    found = medians({"new": stream(decode, prompts), REPEATED: stream(decode, prompts, True)})
    return Result("A decoder's turn, as its caches grow", found["new"] / turns, {REPEATED: found[REPEATED] / turns})


def training_step() -> Result:
    model, optimizer = layers(2), tf.optimizers.Adam(1e-5)
    variables = [variable for layer in model for variable in layer]

    @tf.function(input_signature=[tf.TensorSpec([4, None, 256])])
    def step(x: tf.Tensor) -> None:
        with tf.GradientTape() as tape:
            for layer in model:
                x = attend(x, x, layer)
            loss = tf.reduce_mean(tf.square(x))
        optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables))

    batches = [rng.normal(size=(4, length, 256)).astype(np.float32) for length in rng.permutation(range(4, 72))]
    found = medians({"new": stream(step, batches), REPEATED: stream(step, batches, True)})
    return Result("A training step on a new length", found["new"], {REPEATED: found[REPEATED]})


def results() -> Iterator[Result]:
    yield from short_requests()
    yield growing_loop()
    yield training_step()
