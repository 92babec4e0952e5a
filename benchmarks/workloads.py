"""Models of real workloads at several batch sizes, beside TensorFlow, our own float32, and the speed of memory."""

from __future__ import annotations

import ctypes
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import tensorflow
import tensorflow_text  # noqa: F401  It registers the tokenizer's ops with TensorFlow.
from conversion import inputs_for, saved_model
from models import THREADS
from timing import Result, c_library, race

import oprack

WORKLOADS = {
    "tabular": ("Tabular", (1, 8, 64, 256)),
    "text_lstm": ("Text LSTM", (1, 8, 64, 256)),
    "text_classifier": ("Text classifier", (32, 256)),
    "bert_tokenizer": ("BERT's tokenizer", (5, 256)),
    "minilm": ("MiniLM", (4,)),
    "distilgpt2_generate": ("distilgpt2, 32 new tokens", (1,)),
    "efficientnet_b0": ("EfficientNet-B0", (1,)),
    "unet": ("U-Net", (1,)),
    "conv3d": ("3-D convnet", (1,)),
    "conv1d_bigru": ("Bidirectional GRU", (1, 4, 32)),
    "mlp_float32": ("MLP in float32", (1, 8, 64)),
    "mlp_mixed_float16": ("MLP in mixed float16", (1, 8, 64)),
    "mlp_int8": ("MLP in int8", (1, 8, 64)),
}
NEW_TOKENS = 32
# An answer that passed through 16 or 8 bits may be rounded the other way on its path.
TOLERANCES = {"mlp_mixed_float16": 1e-2, "mlp_int8": 2e-2}

Call = Callable[[], dict[str, np.ndarray]]


@cache
def loaded(library: object, name: str) -> object:
    return library.saved_model.load(str(saved_model(name)))


def call_of(library: object, name: str, batch: int) -> Call:
    serve = loaded(library, name).signatures["serving_default"]
    inputs = {key: library.constant(array) for key, array in inputs_for(name, batch).items()}
    return lambda: {key: output.numpy() for key, output in serve(**inputs).items()}


def against_tensorflow(work: str, name: str, batch: int) -> Result:
    ours, theirs = call_of(oprack, name, batch), call_of(tensorflow, name, batch)
    answers = ours()
    for key, expected in theirs().items():
        tolerance = TOLERANCES.get(name, 1e-3) * np.abs(expected).max() * (expected.dtype.kind == "f")
        np.testing.assert_allclose(answers[key], expected, rtol=0, atol=tolerance, err_msg=work)
    return race(work, ours, {"TensorFlow": theirs}, rounds=5 if name == "distilgpt2_generate" else 11)


def outside_c(work: str, call: Call) -> Result:
    """A moment counts as C if the kernel host is on the stack, so Python and NumPy are outside."""
    sampler = c_library("sampler.c")
    sampler.stop.restype = ctypes.c_double
    call(), call()
    if sampler.start():
        raise OSError("the sampler's timer did not start")
    start, calls = time.perf_counter(), 0
    while (whole := time.perf_counter() - start) < 1:
        call()
        calls += 1
    outside = 1 - sampler.stop(b"oprack/_native/_host")
    return Result(f"{work}: time outside C", outside * whole / calls, {"all": whole / calls})


def against_memory() -> Result:
    """A token's time, which includes its share of the prompt's, beside the faster of two ways to read the weights."""
    name = "distilgpt2_generate"
    size = sum(np.prod(weight.shape) for weight in loaded(oprack, name).weights)
    weights = np.ones((size // 1024, 1024), np.float32)
    with ThreadPoolExecutor(THREADS) as pool:
        peers = {
            "reading the weights": lambda: list(pool.map(np.max, np.array_split(weights, THREADS))),
            "reading the weights in BLAS": lambda: weights @ weights[0],
        }
        result = race("distilgpt2, a token", call_of(oprack, name, 1), peers, rounds=5)
    return result._replace(ours=result.ours / NEW_TOKENS)


def results() -> Iterator[Result]:
    for name, (title, batches) in WORKLOADS.items():
        for batch in batches:
            yield against_tensorflow(f"{title}, batch {batch}", name, batch)
    for name in ("mlp_mixed_float16", "mlp_int8"):
        title, batches = WORKLOADS[name]
        for batch in batches:
            float32 = {"our float32": call_of(oprack, "mlp_float32", batch)}
            yield race(f"{title}, batch {batch}", call_of(oprack, name, batch), float32)
    yield against_memory()
    for name, (title, _) in WORKLOADS.items():
        batch = len(next(iter(inputs_for(name).values())))
        yield outside_c(f"{title}, batch {batch}", call_of(oprack, name, batch))
