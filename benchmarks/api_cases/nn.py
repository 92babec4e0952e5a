"""oprack.nn and oprack.quantization."""

import numpy as np

from api_cases import Case, eager, floats, ints, no_gradient, positive, raises, ranked

X, SEQ, IMG, VOL = floats(3, 5), floats(2, 9, 3), floats(2, 7, 8, 3), floats(2, 4, 5, 6, 2)
W1, W2, W3 = floats(3, 3, 4), floats(3, 2, 3, 4), floats(2, 2, 3, 2, 3)
PADS = [[0, 0], [1, 1], [0, 1], [0, 0]]
SAMPLED = np.int64([1, 4, 6]), positive(3, 2), positive(3)
LOGITS, LABELS = floats(8, 3, 5), np.int32([[1, 2, 2], [3, 0, 0], [2, 1, 3]])


def dilated_pool(tf, x=IMG):
    def op(x, _, padding):
        return tf.nn.avg_pool2d(x, 3, 1, padding)

    return tf.nn.with_space_to_batch(x, [2, 3], "SAME", op, filter_shape=[3, 3])


def sparse_ctc(tf, x=LOGITS):
    labels = tf.SparseTensor([[0, 0], [0, 1], [1, 0], [2, 0]], [1, 3, 0, 4], [3, 2])
    return tf.nn.ctc_loss(labels, x, None, [8, 5, 7], blank_index=2)


CASES = [
    lambda tf, x=X: [f(x) for f in (tf.nn.relu, tf.nn.relu6, tf.nn.elu, tf.nn.selu, tf.nn.crelu, tf.nn.leaky_relu)],
    lambda tf, x=X: [tf.nn.gelu(x), tf.nn.gelu(x, True), tf.nn.swish(x), tf.nn.silu(x, 1.5), tf.nn.l2_loss(x)],
    lambda tf, x=SEQ: [tf.nn.softmax(x), tf.nn.log_softmax(x), tf.nn.bias_add(x, [1.0, 2, 3])],
    lambda tf, x=SEQ: tf.nn.softmax(x, 1),
    lambda tf, x=SEQ, w=W1: tf.nn.conv1d(x, w, 2, "SAME"),
    lambda tf, x=IMG, w=W1: tf.nn.conv1d(x, w, [1, 1, 1], "VALID"),
    lambda tf, x=IMG, w=W2: tf.nn.conv2d(x, w, [2, 1], PADS),
    lambda tf, x=floats(2, 2, 5, 5, 3), w=W2: tf.nn.conv2d(x, w, 1, "SAME"),
    lambda tf, x=VOL, w=W3: tf.nn.conv3d(x, w, [1, 1, 2, 1, 1], "SAME"),
    lambda tf, x=SEQ, w=W1: tf.nn.convolution(x, w, padding="SAME", dilations=2),
    lambda tf, x=IMG, w=W2: tf.nn.convolution(x, w, (2, 2)),
    lambda tf, x=VOL, w=W3: tf.nn.convolution(x, w, data_format="NDHWC"),
    lambda tf, x=IMG, w=W2: tf.nn.atrous_conv2d(x, w, 2, "SAME"),
    lambda tf, x=floats(2, 5, 4), w=W1: tf.nn.conv1d_transpose(x, w, [2, 9, 3], 2),
    lambda tf, x=floats(2, 4, 4, 4), w=W2: tf.nn.conv2d_transpose(x, w, [2, 7, 8, 3], 2),
    lambda tf, x=floats(2, 4, 4, 4), w=W2: tf.nn.conv_transpose(x, w, (tf.shape(x)[0], 6, 5, 3), 1, "VALID"),
    lambda tf, x=floats(1, 2, 2, 2, 3), w=W3: tf.nn.conv3d_transpose(x, w, [1, 4, 4, 4, 2], 2),
    lambda tf, x=floats(2, 7, 8, 4), w=W2: tf.nn.atrous_conv2d_transpose(x, w, [2, 7, 8, 3], 2, "SAME"),
    lambda tf, x=IMG, w=W2: tf.nn.depthwise_conv2d(x, w, [1, 1, 1, 1], "SAME", dilations=[2, 2]),
    lambda tf, x=IMG, w=W2, p=floats(1, 1, 12, 2): tf.nn.separable_conv2d(x, w, p, [1, 2, 2, 1], "VALID"),
    lambda tf, w=W2, g=floats(2, 7, 8, 12): tf.nn.depthwise_conv2d_backprop_input(IMG.shape, w, g, [1] * 4, "SAME"),
    lambda tf, x=IMG, g=floats(2, 7, 8, 12): tf.nn.depthwise_conv2d_backprop_filter(x, W2.shape, g, [1] * 4, "SAME"),
    raises(lambda tf, x=IMG, w=W2: tf.nn.conv2d(x, w, [1, 1, 1], "SAME")),
    lambda tf, x=SEQ: [tf.nn.max_pool1d(x, 2, 2, "SAME"), tf.nn.avg_pool1d(x, [3], [2], "VALID")],
    lambda tf, x=IMG: [tf.nn.max_pool2d(x, 3, 2, PADS), tf.nn.avg_pool2d(x, [2, 3], 1, "SAME")],
    lambda tf, x=VOL: [tf.nn.max_pool3d(x, 2, 2, "SAME"), tf.nn.avg_pool3d(x, 2, [1, 2, 1], "VALID")],
    lambda tf, x=SEQ: [tf.nn.max_pool(x, 2, 2, "SAME", "NWC"), tf.nn.avg_pool(x, 2, 1, "SAME", "NWC")],
    lambda tf, x=IMG: [tf.nn.pool(x, [2, 2], "AVG", [2, 1], "SAME"), tf.nn.pool(x, [2, 2], "MAX", dilations=[2, 3])],
    lambda tf, x=IMG: tf.nn.max_pool_with_argmax(x, 2, 2, "SAME"),
    lambda tf, x=IMG: tf.nn.fractional_max_pool(x, [1, 1.5, 1.7, 1], seed=3),
    lambda tf, x=IMG: tf.nn.fractional_avg_pool(x, [1, 1.6, 1.2, 1], True, True, seed=3),
    lambda tf, x=IMG, w=W1[:, :, :3]: tf.nn.dilation2d(x, w, [1, 1, 2, 1], "SAME", "NHWC", [1, 2, 1, 1]),
    lambda tf, x=IMG, w=W1[:, :, :3]: tf.nn.erosion2d(x, w, [1, 1, 1, 1], "VALID", "NHWC", [1, 1, 1, 1]),
    dilated_pool,
    lambda tf, x=floats(1, 4, 4, 4): [tf.nn.depth_to_space(x, 2), tf.nn.space_to_depth(x, 2), tf.nn.lrn(x, 1)],
    lambda tf, x=IMG: tf.nn.space_to_batch(x, [2, 2], [[1, 0], [0, 0]]),
    lambda tf, x=IMG: [tf.nn.moments(x, [0, 1]), tf.nn.moments(x, -1, keepdims=True)],
    lambda tf, x=X, w=positive(3, 1): tf.nn.weighted_moments(x, [0], w),
    lambda tf, x=X: tf.nn.sufficient_statistics(x, [-1], 0.5),
    lambda tf, x=X: tf.nn.normalize_moments(*tf.nn.sufficient_statistics(x, [0])),
    lambda tf, x=X, m=floats(5), v=positive(5): tf.nn.batch_normalization(x, m, v, v, m, 1e-3),
    lambda tf, x=X, m=floats(5), v=positive(5): tf.nn.batch_norm_with_global_normalization(x, m, v, v, m, 0.1, False),
    lambda tf, x=X: tf.nn.experimental.stateless_dropout(x, 0.4, [1, 2], noise_shape=[3, 1]),
    lambda tf, x=X, rate=np.float32(0.3): tf.nn.experimental.stateless_dropout(x, rate, [1, 2], "philox"),
    eager(lambda tf, x=X: (tf.random.set_seed(3), tf.nn.dropout(x, 0.5))[1]),
    raises(lambda tf, x=X: tf.nn.dropout(x, 1.0)),
    lambda tf, x=X, ids=ints(2, 4, high=3): tf.nn.embedding_lookup(x, ids, 2.0),
    lambda tf, x=X, y=floats(2, 5), ids=ints(2, 4): tf.nn.embedding_lookup([x, y], ids),
    lambda tf, x=SEQ, p=positive(2, 9, 3): tf.nn.softmax_cross_entropy_with_logits(p / tf.reduce_sum(p, 1, True), x, 1),
    lambda tf, x=SEQ, y=ints(2, 9, high=3): tf.nn.sparse_softmax_cross_entropy_with_logits(y, x),
    lambda tf, x=X, y=positive(3, 5) / 3: tf.nn.sigmoid_cross_entropy_with_logits(y, x),
    lambda tf, x=X, y=positive(3, 5) / 3: tf.nn.weighted_cross_entropy_with_logits(y, x, 2.5),
    lambda tf, x=X, y=positive(3, 5): tf.nn.log_poisson_loss(y, x, True),
    ranked(lambda tf, x=X, w=positive(3): [tf.nn.compute_average_loss(x, w), tf.nn.compute_average_loss(x, None, 8)]),
    lambda tf, x=X: tf.nn.scale_regularization_loss(x),
    lambda tf, w=floats(7, 5), b=floats(7), x=X, y=np.int64([[1, 2], [0, 6], [3, 5]]): [
        tf.nn.sampled_softmax_loss(w, b, y, x, 3, 7, 2, SAMPLED),
        tf.nn.nce_loss(w, b, y, x, 3, 7, 2, SAMPLED),
    ],
    Case(
        lambda tf, w=floats(7, 5), x=X: tf.nn.nce_loss(w, w[:, 0], tf.constant([[1], [2], [3]]), x, 3, 7), values=False
    ),
    lambda tf, x=LOGITS, y=LABELS: tf.nn.ctc_loss(y, x, [3, 1, 2], [8, 5, 7]),
    # Where a label is the blank's class, TensorFlow's gradient is not that of its loss.
    no_gradient(lambda tf, x=LOGITS, y=LABELS: tf.nn.ctc_loss(y, x, [3, 3, 3], [8, 8, 8], blank_index=0)),
    lambda tf, x=floats(3, 8, 5), y=LABELS: tf.nn.ctc_loss(y, x, [3, 2, 0], [8, 5, 7], False, blank_index=-1),
    sparse_ctc,
    no_gradient(lambda tf, x=LOGITS: tf.nn.ctc_greedy_decoder(x, [8, 5, 7], blank_index=0)),
    no_gradient(lambda tf, x=LOGITS: tf.nn.ctc_beam_search_decoder(x, [8, 5, 7], top_paths=2)),
    lambda tf, y=ints(3, 7, high=3): [tf.nn.collapse_repeated(y, [7, 4, 2]), tf.nn.ctc_unique_labels(y)],
    lambda tf, x=X: tf.nn.isotonic_regression(x),
    lambda tf, x=X: tf.nn.isotonic_regression(x, False, 0),
    lambda tf, x=ints(2, 6): tf.nn.isotonic_regression(x),
    lambda tf, x=X: tf.function(tf.approx_top_k, jit_compile=True)(x, 2, 0),  # TensorFlow has it only in XLA.
    lambda tf, x=X: tf.quantization.dequantize(*tf.quantization.quantize(tf.stop_gradient(x), -2, 2, tf.quint8)),
    lambda tf, x=X: tf.quantization.quantize_and_dequantize(x, -1, 1, num_bits=4, range_given=True),
    lambda tf, x=X: tf.quantization.quantize_and_dequantize_v2(x, -1, 1, range_given=True),
    lambda tf, x=X: tf.quantization.fake_quant_with_min_max_args(x, -1, 1, 4),
    lambda tf, x=X, m=positive(): tf.quantization.fake_quant_with_min_max_vars(x, -m / 2, m),
    lambda tf, x=X, m=positive(5): tf.quantization.fake_quant_with_min_max_vars_per_channel(x, -m / 2, m),
    no_gradient(
        lambda tf, x=X, m=positive(5): [
            tf.quantization.fake_quant_with_min_max_args_gradient(x, x, -1, 1.5),
            tf.quantization.fake_quant_with_min_max_vars_gradient(x, x, -1, 1.5),
            tf.quantization.fake_quant_with_min_max_vars_per_channel_gradient(x, x, -m / 2, m),
        ]
    ),
]
