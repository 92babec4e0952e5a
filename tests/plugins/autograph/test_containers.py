"""Items whose keys vary, and the built-in functions that take tensors and datasets. Traced, all act as in Python."""

from types import SimpleNamespace

import numpy as np
import pytest

import oprack as tf


def totals_by_key(n, xs):
    totals = {"a": 0.0, "b": 1.0, "name": "kept", "untouched": 3}
    for x in xs[:n]:
        for key in "ab":
            totals[key] += x
    assert totals["name"] == "kept" and type(totals["untouched"]) is int
    return totals["a"], totals["b"]


def states_by_layer(n, xs):
    model = SimpleNamespace(layers=[SimpleNamespace(state=xs[0]), SimpleNamespace(state=xs[1])])
    while n > 0:
        n -= 1
        for i in range(2):
            if n != i:
                model.layers[i].state += model.layers[i - 1].state
    return [layer.state for layer in model.layers]


def reset_in_a_branch(n, xs):
    counts = [1, 2]
    if n > 2:
        for i in range(2):
            counts[i] = 0
    return counts


def item_and_then_its_owner(n, xs):
    options = {"a": 1}
    if n > 2:
        options["a"] = 2
        options = dict(options)
    return options


def array_in_place(n, xs):
    array = np.zeros(2, np.float32)
    if n > 2:
        array += 1
    return array


def next_with_a_default(n, xs):
    iterator, total = iter(tf.data.Dataset.from_tensor_slices(xs[:2])), 0.0
    for _ in range(n):
        total += next(iterator, 100.0)
    return total


def any_and_all(n, xs):
    positive = tf.data.Dataset.from_tensor_slices(xs[1:n] > 0)
    return any(positive), all(positive)


def map_and_filter(n, xs):
    total = 0.0
    for x in map(lambda x: x * 2, filter(lambda x: x > 0, tf.data.Dataset.from_tensor_slices(xs[:n]))):  # noqa: C417
        total += x
    return total


def in_order(n, xs):
    return tf.convert_to_tensor(sorted(xs)), tf.convert_to_tensor(sorted(xs, key=abs, reverse=True))


ITEMS = [totals_by_key, states_by_layer, reset_in_a_branch, item_and_then_its_owner, array_in_place]


@pytest.mark.parametrize("function", [*ITEMS, next_with_a_default, any_and_all, map_and_filter, in_order])
def test_it_agrees_with_python(function):
    traced = tf.function(function, [tf.TensorSpec([], tf.int32), tf.TensorSpec([None])])
    xs = tf.constant([1.0, -2.0, 2.0, 4.0])
    for n in map(tf.constant, [0, 2, 4]):
        found, expected = ([np.asarray(y).tolist() for y in tf.nest.flatten(f(n, xs))] for f in (traced, function))
        assert found == expected
