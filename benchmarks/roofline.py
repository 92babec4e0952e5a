"""Kernels beside the core's limits: the same number of multiply-adds alone, or a copy that moves as many bytes."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from timing import Result, c_library, race

import oprack
from oprack.pack.runtime import plan_call

rng = np.random.default_rng(0)


def floats(*shape: int) -> oprack.Tensor:
    return oprack.constant(rng.standard_normal(shape, np.float32))


def build_spinner() -> Callable[[int], float]:
    """Compile roofline.c for the vectors that the kernels use."""
    kernel = plan_call("Neg", {"x": floats(1)})[0].kernel
    width = 64 if "avx512f" in kernel.features else 32 if "avx2" in kernel.features else 16
    flags = {64: ["-mavx512f"], 32: ["-mavx2", "-mfma"], 16: []}[width]
    spin = c_library("roofline.c", "-ffp-contract=fast", f"-DBYTES={width}", *flags).spin
    spin.restype = ctypes.c_double
    return lambda rounds: spin(ctypes.c_long(rounds), ctypes.c_float(0.5), ctypes.byref(ctypes.c_float()))


def against_peak(spin: Callable[[int], float], work: str, op: str, depth: int, **arguments: Any) -> Result:
    call = partial(getattr(oprack.raw_ops, op), **arguments)
    operations = 2 * depth * np.size(call())
    return race(work, call, {"FMA peak": partial(spin, round(operations / spin(1)))})


def against_copy(work: str, op: str, **arguments: Any) -> Result:
    call = partial(getattr(oprack.raw_ops, op), **arguments)
    moved = sum(np.asarray(x).nbytes for x in (*arguments.values(), call()) if isinstance(x, oprack.Tensor))
    source, target = np.ones((2, moved // 2), np.uint8)
    return race(work, call, {"copy": partial(np.copyto, target, source)})


def results() -> Iterator[Result]:
    spin = build_spinner()
    for m, k, n in [(512, 512, 512), (1000, 1000, 1000), (3136, 256, 64)]:
        yield against_peak(spin, f"MatMul {m} x {k} x {n}", "MatMul", k, a=floats(m, k), b=floats(k, n))
    for window, stride, channels, filters in [(1, 1, 128, 512), (3, 1, 128, 128), (3, 2, 128, 128), (7, 2, 3, 64)]:
        size = 224 if channels == 3 else 56
        yield against_peak(
            spin,
            f"Conv2D {window}x{window}/{stride}, {size} x {size} x {channels} to {filters}",
            "Conv2D",
            window * window * channels,
            input=floats(1, size, size, channels),
            filter=floats(window, window, channels, filters),
            strides=[1, stride, stride, 1],
            padding="SAME",
        )
    x, window = floats(4000, 1000), [1, 2, 2, 1]
    yield against_copy("Relu, 4000 x 1000", "Relu", features=x)
    yield against_copy("BiasAdd, 4000 x 1000", "BiasAdd", value=x, bias=floats(1000))
    yield against_copy("Sum of columns, 4000 x 1000", "Sum", input=x, axis=0)
    yield against_copy("Sum of rows, 4000 x 1000", "Sum", input=x, axis=1)
    yield against_copy("Transpose, 4000 x 1000", "Transpose", x=x, perm=[1, 0])
    yield against_copy("GatherV2 of all rows, 4000 x 1000", "GatherV2", params=x, indices=rng.permutation(4000), axis=0)
    pooling = {"input": floats(8, 64, 64, 128), "ksize": window, "strides": window, "padding": "VALID"}
    yield against_copy("MaxPool 2x2/2, 8 x 64 x 64 x 128", "MaxPool", **pooling)
