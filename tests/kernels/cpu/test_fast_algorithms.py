"""The bound on Winograd's error that docs/kernels.md states, and the setting that turns it off."""

import os
import subprocess
import sys

import numpy as np
import pytest

from oprack import raw_ops

SAME = {"strides": [1] * 4, "padding": "SAME"}
ULP = 2.0**-24


def largest_nearby(x):
    return np.asarray(raw_ops.MaxPool(input=abs(x), ksize=[1, 3, 3, 1], **SAME), np.float64)


@pytest.mark.parametrize("spread", [0, 8])
def test_winograd_keeps_its_bound(native, rng, spread):
    shapes = (1, 20, 20, 32), (1, 20, 20, 32), (3, 3, 32, 32)
    x, dy, w = (np.float32(rng.normal(size=shape) * rng.lognormal(0, spread, shape)) for shape in shapes)
    weights = abs(w).sum((0, 1), np.float64)
    for_filter = np.outer(abs(x).max((0, 1, 2)), abs(dy).sum((0, 1, 2), np.float64))
    for op, arrays, sizes, count, total in [
        ("Conv2D", {"input": x, "filter": w}, {}, 32, largest_nearby(x) @ weights),
        (
            "Conv2DBackpropInput",
            {"out_backprop": dy, "filter": w},
            {"input_sizes": x.shape},
            32,
            largest_nearby(dy) @ weights.T,
        ),
        ("Conv2DBackpropFilter", {"input": x, "out_backprop": dy}, {"filter_sizes": w.shape}, 100, for_filter),
    ]:
        exact = getattr(raw_ops, op)(**{name: np.float64(a) for name, a in arrays.items()}, **sizes, **SAME).numpy()
        error = abs(native.run(op, **arrays, **sizes, **SAME) - exact)
        assert (error <= 16 * (count + 10) * ULP * total).all(), op


# Prints the largest relative error of a convolution of positive numbers and of its gradients, eagerly and in a graph.
PROGRAM = """
import numpy as np, oprack as tf
from oprack import raw_ops
rng = np.random.default_rng(0)
arrays = [np.float32(rng.lognormal(0, 8, shape)) for shape in [(1, 20, 20, 32), (1, 20, 20, 32), (3, 3, 32, 32)]]
def results(x, dy):
    w = tf.constant(arrays[2], x.dtype)
    with tf.GradientTape() as tape:
        tape.watch([x, w])
        y = raw_ops.Conv2D(input=x, filter=w, strides=[1] * 4, padding="SAME")
    return [y, *tape.gradient(y, [x, w], dy)]
exact = results(*(tf.constant(np.float64(a)) for a in arrays[:2]))
for run in results, tf.function(results):
    for got, wanted in zip(run(*map(tf.constant, arrays[:2])), exact):
        print(abs(got.numpy() / wanted.numpy() - 1).max())
"""


@pytest.mark.parametrize("value", ["0", "1"])
def test_the_setting_makes_errors_relative_to_each_result(value):
    environment = os.environ | {"OPRACK_NO_FAST_ALGORITHMS": value}
    output = subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment, text=True)
    assert [float(error) <= 400 * ULP for error in output.split()] == [value == "1"] * 6
