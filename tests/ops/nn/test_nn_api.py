"""`oprack.nn` against plain NumPy. benchmarks/api_cases compares it with TensorFlow."""

from itertools import groupby, product

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

import oprack as tf
from oprack_kit.testing import uniform


def gradient(function, value):
    x = tf.constant(value)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = function(x)
    return tf.convert_to_tensor(tape.gradient(y, x)).numpy()


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


@pytest.mark.parametrize("channels_first", [False, True])
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_convolution_its_transpose_and_pooling_in_every_layout(rank, channels_first):
    x, w, axes = uniform(2, *[7] * rank, 3), uniform(*[2] * rank, 3, 4), tuple(range(1, rank + 1))
    data_format = ("NC{}" if channels_first else "N{}C").format("DHW"[-rank:])
    every_other = (slice(None, None, 2),) * rank

    def laid_out(values):
        return np.moveaxis(values, -1, 1) if channels_first else values

    windows = sliding_window_view(x, [3] * rank, axes)[(slice(None), *every_other, slice(None), *every_other)]
    expected = laid_out(np.tensordot(windows, np.moveaxis(w, -2, 0), rank + 1))
    assert_allclose(tf.nn.convolution(laid_out(x), w, 2, "VALID", data_format, 2), expected)
    back = tf.nn.conv_transpose(expected, w, laid_out(x).shape, 2, "VALID", data_format, 2)
    assert_allclose(np.vdot(back, laid_out(x)), np.vdot(expected, expected))
    dilated = sliding_window_view(x, [3] * rank, axes)[(..., *every_other)]
    for kind, reduce in ("MAX", np.max), ("AVG", np.mean):
        pooled = tf.nn.pool(laid_out(x), [2] * rank, kind, data_format=data_format, dilations=[2] * rank)
        assert_allclose(pooled, laid_out(reduce(dilated, tuple(range(-rank, 0)))))


def test_several_batch_axes_with_unknown_sizes():
    x, w = uniform(2, 3, 5, 2), uniform(2, 2, 4)
    traced = tf.function(
        lambda x: tf.nn.conv1d(x, w, 1, "SAME"), input_signature=[tf.TensorSpec([None] * 3 + [2], "float64")]
    )
    assert_allclose(traced(x), [tf.nn.conv1d(part, w, 1, "SAME") for part in x])


def test_erosion_takes_the_least_and_separable_convolution_is_a_full_one():
    x, depthwise, pointwise = uniform(1, 5, 5, 2), uniform(2, 2, 2, 3), uniform(1, 1, 6, 4)
    eroded = tf.nn.erosion2d(x, np.zeros((2, 2, 2)), 1, "VALID", "NHWC", 1)
    assert_allclose(eroded, sliding_window_view(x, (2, 2), (1, 2)).min((-2, -1)))
    full = np.einsum("hwcm,cmo->hwco", depthwise, pointwise.reshape(2, 3, 4))
    assert_allclose(tf.nn.separable_conv2d(x, depthwise, pointwise, 1, "SAME"), tf.nn.conv2d(x, full, 1, "SAME"))


def test_moments_three_ways_and_normalizing_by_them():
    x = uniform(4, 3)
    mean, variance = tf.nn.moments(x, [0])
    assert_allclose([mean, variance], [x.mean(0), x.var(0)])
    assert_allclose(tf.nn.normalize_moments(*tf.nn.sufficient_statistics(x, [0], 0.5)), [mean, variance])
    assert_allclose(tf.nn.weighted_moments(x, [0], [[2], [0], [1], [1]]), tf.nn.moments(x[[0, 0, 2, 3]], [0]))
    assert_allclose(tf.nn.batch_normalization(x, mean, variance, 1, 2, 0), 2 * (x - x.mean(0)) / x.std(0) + 1)


def test_stateless_dropout_repeats_and_shares_its_mask():
    first, second = (
        tf.nn.experimental.stateless_dropout(tf.ones([40, 3]), 0.75, [1, 2], noise_shape=[None, 1]) for _ in range(2)
    )
    assert_array_equal(first, second)
    assert {tuple(row) for row in first.numpy()} == {(0, 0, 0), (4, 4, 4)}


def test_shards_stand_for_their_concatenation():
    table, ids = uniform(6, 2), [[5, 0], [2, 2]]
    assert_array_equal(
        tf.nn.embedding_lookup([table[:1], tf.Variable(table[1:4]), table[4:]], ids), table[np.array(ids)]
    )
    with pytest.raises(tf.errors.InvalidArgumentError):
        tf.nn.embedding_lookup([table[:3], table[3:]], [6])


def test_losses():
    x, z = uniform(3, 2), uniform(3, 2, low=0, high=1)
    p = 1 / (1 + np.exp(-x))
    assert_allclose(tf.nn.weighted_cross_entropy_with_logits(z, x, 3), -3 * z * np.log(p) - (1 - z) * np.log(1 - p))
    assert_allclose(tf.nn.log_poisson_loss([0.0, 20.0], np.log([2.0, 20.0]), True), [2, 2.421], 2e-3)
    assert_allclose(tf.nn.compute_average_loss(x, [1, 0, 2], 6), (x[0].sum() + 2 * x[2].sum()) / 6)


def test_a_sample_of_every_class_gives_the_full_softmax_loss():
    w, b, x, labels = uniform(5, 3), uniform(5), uniform(2, 3), np.array([[1], [4]])
    loss = tf.nn.sampled_softmax_loss(
        w, b, labels, x, 5, 5, sampled_values=tf.nn.all_candidate_sampler(labels, 1, 5, True)
    )
    assert_allclose(loss, -np.log(softmax(x @ w.T + b)[[0, 1], labels.ravel()]))


@pytest.mark.parametrize("blank", [0, 1, -1])
def test_ctc_loss_sums_over_every_path(blank):
    logits, frames, lengths = uniform(4, 4, 3), [4, 3, 4, 2], [2, 2, 0, 2]
    a, b = (label for label in range(3) if label != blank % 3)
    labels, expected = [[a, b], [b, b], [-1, 9], [a, a]], np.zeros(4)
    for row, count in enumerate(frames):
        for path in product(range(3), repeat=count):
            if [label for label, _ in groupby(path) if label != blank % 3] == labels[row][: lengths[row]]:
                expected[row] += softmax(logits)[range(count), row, path].prod()

    def loss(x):
        return tf.nn.ctc_loss(labels, x, lengths, frames, blank_index=blank)

    assert_allclose(np.exp(-loss(logits).numpy()), expected)
    slopes, step = gradient(loss, logits), 1e-6 * uniform(4, 4, 3)[::-1]
    assert_allclose(np.vdot(slopes, step), np.sum(loss(logits + step)[:3] - loss(logits - step)[:3]) / 2, 1e-5)
    assert not slopes[:, 3].any()


def test_ctc_labels_and_decoders():
    collapsed, lengths = tf.nn.collapse_repeated([[1, 1, 2, 1], [3, 3, 3, 4]], [4, 3])
    assert (collapsed.numpy().tolist(), lengths.numpy().tolist()) == ([[1, 2, 1], [3, 0, 0]], [3, 1])
    assert_array_equal(tf.nn.ctc_unique_labels([[3, 4, 4, 3]]), [[[3, 4, 0, 0]], [[0, 1, 1, 0]]])
    for decode in tf.nn.ctc_greedy_decoder, tf.nn.ctc_beam_search_decoder:
        [best], _ = decode(9 * np.eye(3, dtype=np.float32)[[0, 0, 2, 0, 1], None], [5])
        assert_array_equal(best.values, [0, 0, 1])


def test_isotonic_regression_can_rise_along_any_axis():
    assert_array_equal(tf.nn.isotonic_regression([[1], [4], [2]], False, 0)[0], [[1], [3], [3]])


def test_quantizing_along_the_last_axis_and_back():
    x, ends = np.float32([[0.5, -10], [1, 20]]), np.float32([1, 20])
    quantized = tf.quantization.quantize(x, -ends, ends, tf.qint8, "SCALED", axis=-1)
    assert_allclose(tf.quantization.dequantize(*quantized, "SCALED", axis=-1), x, 0.01)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: tf.nn.conv2d(x, x, [1, 1, 1], "SAME"), "strides"),
        (lambda x: tf.nn.max_pool(x, 2, 2, "SAME", "NDHWC"), "data_format"),
        (lambda x: tf.nn.conv2d(x, x, 1, [1, 1]), "padding"),
        (lambda x: tf.nn.pool(x, [2, 2], "MIN"), "pooling_type"),
        (lambda x: tf.nn.dropout(x, [0.1, 0.2]), "scalar"),
        (lambda x: tf.nn.fractional_max_pool(x, 0.5), "pooling_ratio"),
    ],
)
def test_a_bad_argument_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(np.ones((1, 2, 2, 2), np.float32))
