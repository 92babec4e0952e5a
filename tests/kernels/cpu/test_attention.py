"""The fused attention op, and the rule that makes it."""

import numpy as np
import pytest
from observer import Observer

import oprack as tf
from oprack import errors
from oprack_cpu.fusion.attention import STEPS
from oprack_kit.testing import check_op, sample, uniform


def floats(*shape):
    return uniform(*shape, dtype=np.float32)


PLAIN = {"query": floats(2, 3), "key": floats(4, 3), "value": floats(4, 5)}

test_attention = check_op(
    "_Attention",
    sample(
        query=np.float32([[1], [0]]),
        key=np.float32([[0], [np.log(3)], [9]]),
        value=np.float32([[4], [8], [100]]),
        terms=[[True, True, False], np.float32(-np.inf)],
        steps=["Keep", "Softmax"],
    ).gives([[7], [6]]),
    sample(**PLAIN, terms=[floats(2, 1)], steps=["Mul", "Softmax"]),
    sample(**PLAIN, terms=[floats(3)], steps=["Mul"]).raises(errors.InvalidArgumentError, "broadcast"),
    sample(**PLAIN, terms=[floats(4)], steps=["Keep"]).raises(errors.InvalidArgumentError, "types"),
)


@pytest.fixture
def normal(rng):
    return lambda *shape: rng.standard_normal(shape, np.float32)


def test_sizes_layouts_and_steps(native, normal, pick, rng, set_threads):
    for _ in range(50):
        set_threads(pick(1, 2))
        queries, keys, depth, width = pick(1, 3, 7, 50), pick(1, 5, 16, 77, 600), pick(1, 8, 21), pick(1, 16, 37)
        arguments = {"product_order": pick([], [0, 2, 1, 3]), "terms": []}
        for name, matrix in ("query", (queries, depth)), ("key", (keys, depth)), ("value", (keys, width)):
            order = arguments[f"{name}_order"] = pick([0, 1, 2, 3], [0, 2, 1, 3], [0, 1, 3, 2], [3, 2, 1, 0])
            arguments[name] = normal(2, 3 if name == "query" else pick(1, 3), *matrix).transpose(np.argsort(order)) / 2
        arguments["steps"] = [*rng.choice(list(STEPS)[1:], pick(0, 1, 3)), "Softmax", *pick([], ["Keep"])]
        for dtype in (dtype for step in arguments["steps"] for dtype in STEPS[step]):
            term = rng.uniform(0.5, 1.5, [pick(1, size) for size in (2, 3, queries, keys)[pick(0, 0, 2, 4) :]])
            arguments["terms"].append(np.asarray(term > 0.8 if dtype is tf.bool else term, dtype.name))
        native.check("_Attention", tolerance=5e-5, **arguments)


@pytest.mark.parametrize("queries", [1, 9])
@pytest.mark.parametrize("filler", [-1e9, -np.inf])
def test_masked_rows_and_numbers_that_are_not_finite(native, normal, pick, rng, queries, filler):
    for name in ["query", "key", "value"] * 3:
        arguments = {"query": normal(3, queries, 9), "key": normal(3, 11, 9), "value": normal(3, 11, 5)}
        arguments[name][1].flat[rng.integers(arguments[name][1].size)] = pick(np.nan, np.inf, -np.inf)
        mask = rng.random((3, queries, 11)) < 0.7
        mask[2, 0] = False
        terms = [mask, np.float32(filler)]
        native.check("_Attention", tolerance=1e-5, **arguments, terms=terms, steps=["Keep", "Softmax"])


def heads_first(x):
    return tf.transpose(x, [0, 2, 1, 3])


def as_keras(q, k, v, mask):
    scores = tf.einsum("BTNH,BSNH->BNTS", q, k) * 0.35
    causal = tf.linalg.band_part(tf.ones(tf.shape(scores)[2:], tf.bool), -1, 0)[None, None]
    visible = tf.logical_and(tf.logical_and(tf.ones_like(scores, tf.bool), mask[:, None, None]), causal)
    return tf.einsum("BNTS,BSNH->BTNH", tf.nn.softmax(tf.where(visible, scores, -2e38)), v)


def as_keras_with_dropout(q, k, v, mask):
    visible = mask[:, None, None]
    weights = tf.nn.softmax(tf.where(visible, tf.einsum("aecd,abcd->acbe", k, q * 0.35), -1e9))
    return tf.einsum("acbe,aecd->abcd", tf.where(visible, weights, 0.0), v)


def penalty(mask):
    return (1 - tf.cast(mask, tf.float32)[:, None, None]) * -1e4


def as_bert(q, k, v, mask):
    scores = tf.matmul(heads_first(q), heads_first(k), transpose_b=True) / 2.8 + penalty(mask)
    return heads_first(tf.nn.softmax(scores + 1e-9) @ heads_first(v))


def as_gpt2(q, k, v, mask):
    scores = heads_first(q) @ tf.transpose(k, [0, 2, 3, 1]) / 2.8
    queries, keys = tf.shape(q)[1], tf.shape(k)[1]
    causal = tf.cast(tf.range(queries)[:, None] >= tf.range(keys) - keys + queries, tf.float32)
    return heads_first(tf.nn.softmax(scores * causal - 1e4 * (1 - causal)) @ heads_first(v))


def as_bart(q, k, v, mask):
    batch, queries, keys = tf.shape(q)[0], tf.shape(q)[1], tf.shape(k)[1]
    q, k, v = (tf.reshape(heads_first(x), [batch * 3, -1, 8]) for x in (q, k, v))
    scores = tf.reshape(tf.matmul(q, k, transpose_b=True), [batch, 3, queries, keys])
    scores += tf.tile(penalty(mask), [1, 1, queries, 1])
    weighted = tf.nn.softmax(tf.reshape(scores, [batch * 3, queries, keys])) @ v
    return heads_first(tf.reshape(weighted, [batch, 3, queries, 8]))


@pytest.mark.parametrize("spelling", [as_keras, as_keras_with_dropout, as_bert, as_gpt2, as_bart])
def test_each_spelling_as_its_lengths_change(normal, rng, spelling):
    specs = [tf.TensorSpec([None, None, 3, 8])] * 3 + [tf.TensorSpec([None, None], tf.bool)]
    traced = tf.function(spelling, input_signature=specs)
    for batch, queries, keys in (2, 5, 7), (4, 13, 6), (1, 5, 9), (2, 1, 40):
        mask = rng.random((batch, keys)) < 0.7
        mask[0] = spelling not in (as_keras, as_keras_with_dropout)
        mask[:, 0] |= mask[0, 0]
        inputs = [*(tf.constant(normal(batch, n, 3, 8)) for n in (queries, keys, keys)), tf.constant(mask)]
        np.testing.assert_allclose(traced(*inputs), spelling(*inputs), 1e-5, 1e-5, strict=True)
        with Observer() as observer:
            traced(*inputs)
        assert observer.seen[-1] == "_Attention" and "Transpose" not in observer.seen, (observer.seen, batch, queries)


@pytest.mark.parametrize("needed", range(3))
def test_scores_that_are_needed_elsewhere_are_kept(normal, needed):
    def attend(q, k, v):
        stages = [tf.matmul(q, k, transpose_b=True)]
        stages += [stages[0] * 0.5]
        stages += [tf.nn.softmax(stages[1])]
        return stages[2] @ v, stages[needed]

    traced, inputs = tf.function(attend), [*map(tf.constant, normal(3, 2, 6, 4))]
    for got, wanted in zip(traced(*inputs), attend(*inputs)):
        np.testing.assert_allclose(got, wanted, 1e-5, 1e-6)
    with Observer() as observer:
        traced(*inputs)
    assert "Softmax" in observer.seen and "_Attention" not in observer.seen
