"""Unchanged Keras programs, on the stand-in and on TensorFlow: a training step, `predict`, and a cold start."""

from __future__ import annotations

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import numpy as np
from startup import race_processes
from timing import Result

BATCH, STEPS, ROUNDS = 32, 32, 3
LAUNCHERS = {"oprack": [sys.executable, "-m", "oprack", "exec"], "TensorFlow": [sys.executable]}
COLD_START = """
import numpy as np, tensorflow as tf
tf.keras.models.load_model({!r}, compile=False).predict(np.ones((1, 28, 28, 1), "f"), verbose=0)
"""


def build(name: str) -> tuple[Any, np.ndarray]:
    import keras
    from keras import layers

    keras.utils.set_random_seed(0)
    count = BATCH * STEPS
    if name == "MLP":
        x = np.random.rand(count, 784).astype("f")
        stack = [layers.Dense(256, "relu"), layers.Dropout(0.2), layers.Dense(128, "relu")]
    elif name == "CNN":
        x = np.random.rand(count, 28, 28, 1).astype("f")
        stack = [layers.Conv2D(32, 3, activation="relu"), layers.MaxPooling2D(), layers.Conv2D(64, 3)]
        stack += [layers.BatchNormalization(), layers.ReLU(), layers.MaxPooling2D(), layers.Flatten()]
    else:
        x = np.random.randint(2000, size=(count, 40)).astype("i")
        stack = [layers.Embedding(2000, 64)]
    y = inputs = keras.Input(x.shape[1:], dtype=x.dtype.name)
    for layer in stack:
        y = layer(y)
    if name == "LSTM":
        y = layers.LSTM(64)(y)
    elif name == "Transformer":
        y = layers.LayerNormalization()(y + layers.MultiHeadAttention(4, 16)(y, y))
        y = layers.LayerNormalization()(y + layers.Dense(64)(layers.Dense(128, "gelu")(y)))
        y = layers.GlobalAveragePooling1D()(y)
    model = keras.Model(inputs, layers.Dense(10, "softmax")(y))
    model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
    return model, x


def serve() -> None:
    """Answer each request with the seconds for a batch. The two rivals cannot share a process, so each has a server."""
    built = {}
    for line in sys.stdin:
        name, work = json.loads(line)
        model, x = built[name] = built.get(name) or build(name)
        start = time.perf_counter()
        if work == "training step":
            model.fit(x, np.arange(len(x)) % 10, BATCH, verbose=0)
        elif work == "predict":
            model.predict(x, BATCH, verbose=0)
        else:
            model.save(work)
        print((time.perf_counter() - start) / STEPS, flush=True)


def ask(server: subprocess.Popen[str], name: str, work: str) -> float:
    print(json.dumps([name, work]), file=server.stdin, flush=True)
    return float(server.stdout.readline())


def results() -> Iterator[Result]:
    with ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        servers = {
            rival: stack.enter_context(subprocess.Popen([*launcher, __file__], **pipes))
            for rival, launcher in LAUNCHERS.items()
        }
        for name in ("MLP", "CNN", "LSTM", "Transformer"):
            for work in ("training step", "predict"):
                rounds = [[ask(server, name, work) for server in servers.values()] for _ in range(1 + ROUNDS)]
                ours, theirs = map(statistics.median, zip(*rounds[1:]))  # The first round traces.
                yield Result(f"{name}, {work}, batch {BATCH}", ours, {"TensorFlow": theirs})
        path = stack.enter_context(tempfile.TemporaryDirectory()) + "/cnn.h5"
        ask(servers["TensorFlow"], "CNN", path)
        program = COLD_START.format(path)
        work, ours = "CNN from .h5, import to first result", "import oprack; oprack.stand_in()" + program
        yield from race_processes(work, ours, {"TensorFlow": program}, rounds=3)


if __name__ == "__main__":
    serve()
