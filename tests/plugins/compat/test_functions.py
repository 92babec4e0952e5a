"""Each expression gives what NumPy does: on arrays, on variables, and traced with unknown sizes."""

import numpy as np
import pytest
from scipy import special

import oprack as tf
from oprack.pack import provided_names

random = np.random.default_rng(0)
INPUTS = {
    "x": random.standard_normal((3, 4), np.float32),
    "y": random.standard_normal((3, 4), np.float32),
    "t": random.standard_normal((2, 3, 4), np.float32),
    "k": np.array([2, 0, 1, 2], np.int32),
    "mask": random.random((3, 4)) > 0.5,
    "image": random.integers(0, 256, (6, 8, 3), np.uint8),
    "batch": random.random((2, 4, 4, 3), np.float32),
    "words": np.array([b"Ab ", b"12"], object),
}

CASES = {
    # Shapes
    "cast(x, tf.int32)": "x.astype('i')",
    "reshape(t, [tf.shape(t)[0], -1])": "t.reshape(2, 12)",
    "stack([tf.size(t), tf.rank(t)])": "np.int32([24, 3])",
    "squeeze(tf.expand_dims(x, 1), 1)[tf.newaxis]": "x[None]",
    "transpose(t)": "t.T",
    "concat([x, np.ones((1, 4))], 0)": "np.vstack([x, np.ones(4, 'f')])",
    "stack(tf.unstack(x, 3), -1)": "x.T",
    "split(x, [1, -1])[1] + tf.split(x, 3)[0]": "x[1:] + x[0]",
    "pad(x, [[1, 0], [0, 2]], 'reflect')": "np.pad(x, [[1, 0], [0, 2]], 'reflect')",
    "pad(x, [[1, 1], [1, 1]], constant_values=2)": "np.pad(x, 1, constant_values=2)",
    "repeat(x, [1, 0, 3], 0)": "np.repeat(x, [1, 0, 3], 0)",
    "tile(tf.reverse(tf.roll(k, 1, 0), [0]), [2])": "np.tile(np.roll(k, 1)[::-1], 2)",
    # Creation
    "ones(tf.shape(x), tf.int64) + tf.zeros(4, tf.int64)": "np.ones((3, 4), np.int64)",
    "ones_like(x, tf.int32) * tf.fill([4], 7) + tf.zeros_like(k)": "np.full((3, 4), 7, 'i')",
    "eye(2, tf.shape(x)[0], [1])": "np.eye(2, 3, dtype='f')[None]",
    "one_hot(k, 3, 5, axis=0)": "5 * np.eye(3, dtype='i')[k].T",
    "range(1, 2, 0.25)": "np.float32([1, 1.25, 1.5, 1.75])",
    "linspace(x, y, 5, axis=1)": "np.linspace(x, y, 5, axis=1)",
    "linspace(0, 1, 1)": "np.zeros(1)",
    "stack(tf.meshgrid(k, [1, 2]))": "np.int32(np.meshgrid(k, [1, 2]))",
    "sequence_mask(k)": "np.arange(2) < k[:, None]",
    # Selection
    "slice(x, [1, 0], [-1, 2])": "x[1:, :2]",
    "gather(x, k)": "x[k]",
    "gather(x, [3, 0, 1], batch_dims=1)": "x[range(3), [3, 0, 1]]",
    "gather_nd(t, [[[1, 2]], [[0, 3]]], 1)": "t[[0, 1], [1, 0], [2, 3]][:, None]",
    "where(mask)": "np.argwhere(mask)",
    "where(mask, x, 0)": "x * mask",
    "boolean_mask(t, mask, 1)": "t[:, mask]",
    "math.top_k(x, 2).values": "-np.sort(-x)[:, :2]",
    "math.in_top_k([0, 1, 2], x, 1)": "x.argmax(1) == range(3)",
    "sort(image, 0)": "np.sort(image, 0)",
    "sort([1.0, np.nan, -np.inf])": "np.float32([-np.inf, 1, np.nan])",
    "argsort(k)": "np.int32([1, 2, 0, 3])",
    "argsort(k, direction='DESCENDING')": "np.int32([0, 3, 2, 1])",
    "searchsorted([0, 1, 1, 2], k, 'right')": "np.int32([4, 1, 3, 4])",
    "tensor_scatter_nd_update(k, [[1]], [9])": "np.int32([2, 9, 1, 2])",
    # Arithmetic
    "add(words, '!')": "words + b'!'",
    "subtract(x, np.ones(4))": "x - 1",
    "divide(k, 2)": "k / 2",
    "divide(1, x)": "1 / x",
    "abs(tf.math.conj(tf.complex(x, y)))": "np.hypot(x, y)",
    "clip_by_value(x, 0, 1)": "x.clip(0, 1)",
    "reduce_sum(t)": "t.sum()",
    "reduce_max(t, [0, -1], True)": "t.max((0, -1), keepdims=True)",
    "reduce_any(mask, 0)": "mask.any(0)",
    "reduce_logsumexp(1000 * t, 1)": "special.logsumexp(1000 * t, 1)",
    "math.reduce_std(t, 1)": "t.std(1)",
    "math.count_nonzero(k)": "np.int64(3)",
    "argmax(x)": "x.argmax(0)",
    "cumsum(x, 1)": "x.cumsum(1)",
    "norm(x, 3, 1)": "np.linalg.norm(x, 3, 1)",
    "norm(t, 1, (2, 0))": "np.linalg.norm(t, 1, (2, 0))",
    "norm(t, 2, (2, 0), True)": "np.linalg.norm(t, 2, (2, 0), True)",
    "nn.l2_normalize(tf.multiply(x, 1e30), 1)": "x / np.linalg.norm(x, axis=1, keepdims=True)",
    "clip_by_norm(x, 0.5, [1])": "x / np.linalg.norm(x, axis=1, keepdims=True) / 2",
    "clip_by_global_norm([x, None, y], 1)[0][2]": "y / np.linalg.norm([x, y])",
    "matmul(t, x, transpose_b=True)": "t @ x.T",
    "matmul(tf.complex(x, y), tf.complex(y, x), adjoint_a=True)": "(x - 1j * y).T @ (y + 1j * x)",
    "tensordot(t, x, [[2], [1]])": "t @ x.T",
    "einsum('ij, kj', x, y)": "x @ y.T",
    "einsum('...ij,kj,kl->...il', t, x, y)": "t @ x.T @ y",
    "math.unsorted_segment_mean(x, [1, 1, -1], 2)": "np.stack([0 * x[0], x[:2].mean(0)])",
    "math.unsorted_segment_sqrt_n(x, [0, 0, 0], 1)": "x.sum(0, keepdims=True) / np.float32(3**0.5)",
    "math.bincount(k, minlength=4)": "np.int32([1, 1, 2, 0])",
    "math.bincount(k, x[0], maxlength=2)": "x[0, 1:3]",
    "math.confusion_matrix(k, [2, 1, 1, 2])": "np.int32([[0, 1, 0], [0, 1, 0], [0, 0, 2]])",
    "histogram_fixed_width_bins(x, [0.0, 1.0], 4)": "np.int32(np.floor(4 * x).clip(0, 3))",
    "math.polyval([2, 0, 1], x)": "2 * x * x + 1",
    "math.polyval([2], x)": "np.full_like(x, 2)",
    "math.lbeta(x[:, :2])": "special.betaln(x[:, 0], x[:, 1])",
    "math.erfcinv(batch)": "special.erfcinv(batch)",
    "math.log_sigmoid(100 * x)": "special.log_expit(100 * x)",
    "math.divide_no_nan(1, k)": "np.float64([0.5, 0, 1, 0.5])",
    "reduce_all([])": "np.True_",
    "range(tf.constant([2]))": "np.int32([0, 1])",
    "pad(k, [[1, 0]], constant_values=0.0)": "np.pad(k, [1, 0])",
    "math.angle(x)": "np.angle(x)",
    "math.zero_fraction(k)": "np.float32(0.25)",
    "math.is_strictly_increasing(k[1:])": "np.True_",
    "saturate_cast(x * 1e30, tf.int64)": "np.where(x > 0, 2**63 - 2**39, -(2**63))",
    "saturate_cast(k - 1, tf.uint64)": "np.uint64([1, 0, 0, 1])",
    "required_space_to_batch_paddings(k, [3] * 4)[1][:, 1]": "np.int32([1, 0, 2, 1])",
    "constant_initializer([1, 2])([2, 1], tf.float32)": "np.float32([[1], [2]])",
    # Networks
    "nn.relu(x)": "x.clip(0)",
    "nn.gelu(x)": "x * special.ndtr(x)",
    "nn.gelu(x, True)": "x / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3)))",
    "nn.silu(x)": "x * special.expit(x)",
    "nn.softmax(t, 0)": "special.softmax(t, 0)",
    "nn.bias_add(t, [1, 2, 3], 'NCW')": "t + np.float32([[1], [2], [3]])",
    "nn.conv2d(batch, tf.ones([1, 1, 3, 1]), 2, 'SAME')": "batch[:, ::2, ::2].sum(-1, keepdims=True)",
    "nn.max_pool2d(batch, 2, 2, 'VALID')": "batch.reshape(2, 2, 2, 2, 2, 3).max((2, 4))",
    "nn.softmax_cross_entropy_with_logits(t, t, 1)": "-(t * special.log_softmax(t, 1)).sum(1)",
    "nn.sparse_softmax_cross_entropy_with_logits([[0] * 3] * 2, t)": "-special.log_softmax(t, 2)[..., 0]",
    "nn.sigmoid_cross_entropy_with_logits(y, x)": "np.logaddexp(0, x) - x * y",
    "nn.sigmoid_cross_entropy_with_logits([1, 0], [np.inf, -np.inf])": "np.zeros(2, 'f')",
    # Images
    "image.resize(image, [3, 4])": "image.reshape(3, 2, 4, 2, 3).mean((1, 3), 'f')",
    "image.resize(image, [12, 99], 'nearest', True)": "image.repeat(2, 0).repeat(2, 1)",
    "image.resize(batch, [4, 4], 'lanczos3')": "batch",
    "image.resize_with_pad(image, 8, 8, 'nearest')": "np.pad(image, [[1, 1], [0, 0], [0, 0]])",
    "image.resize_with_crop_or_pad(image, 9, 5)": "np.pad(image[:, 1:6], [[1, 2], [0, 0], [0, 0]])",
    "image.central_crop(batch, 0.5)": "batch[:, 1:3, 1:3]",
    "image.flip_left_right(image)": "image[:, ::-1]",
    "image.convert_image_dtype(image, tf.float32)": "image / np.float32(255)",
    "image.convert_image_dtype(image, tf.uint16)": "image * np.uint16(256)",
    "image.convert_image_dtype(x, tf.uint8, True)": "(x * 255.5).clip(0, 255).astype('B')",
    "image.rgb_to_grayscale(batch)": "batch @ np.float32([[0.2989], [0.587], [0.114]])",
    "image.per_image_standardization(image)": "np.float32((image - image.mean()) / image.std())",
    "image.non_max_suppression([[0, 0, 1, 1], [0, 0, 1, 1], [2, 2, 3, 3]], [1, 3, 2], 9)": "np.int32([1, 2])",
    "io.decode_image(tf.io.encode_png(image))": "image",
    # Text and sound
    "strings.reduce_join([tf.strings.lower(words), words], separator=',')": "np.array(b'ab ,12,Ab ,12', object)",
    "strings.to_number(tf.as_string(k), tf.int32)": "k",
    "io.decode_raw(words, tf.uint8, fixed_length=3)": "np.uint8([[65, 98, 32], [49, 50, 0]])",
    "audio.decode_wav(tf.audio.encode_wav([[0.5]], 8000)).audio": "np.float32([[0.5]])",
    "signal.rfft(x, [7])": "np.fft.rfft(x, 7)",
    "signal.irfft(tf.complex(x, y), [11])": "np.fft.irfft(x + 1j * y, 11)",
    "signal.frame(k, 3, 2, True)": "np.int32([[2, 0, 1], [1, 2, 0]])",
    "signal.stft(x, 4, 1)": "np.fft.rfft(x * np.float32([0, 0.5, 1, 0.5]))[:, None]",
}


@pytest.mark.parametrize("case", CASES)
def test_expression(case):
    code = compile(f"tf.{case}", case, "eval")
    inputs = {name: value for name, value in INPUTS.items() if name in code.co_names}
    expected = eval(CASES[case], {"np": np, "special": special, **inputs})

    def function(*values):
        return eval(code, {"tf": tf, "np": np, **dict(zip(inputs, values))})

    specs = [tf.TensorSpec([None] * value.ndim, tf.constant(value).dtype) for value in inputs.values()]
    traced = tf.function(function, input_signature=specs)
    for result in function(*inputs.values()), function(*map(tf.Variable, inputs.values())), traced(*inputs.values()):
        result = np.asarray(result)
        assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
        if result.dtype.kind in "fc":
            np.testing.assert_allclose(result, expected, 1e-5, 1e-5)
        else:
            np.testing.assert_array_equal(result, expected)


@pytest.mark.parametrize(
    ("case", "text"),
    [
        ("where(mask, x)", "both x and y"),
        ("boolean_mask(x, [True])", "does not fit"),
        ("pad(x, [[1, 1], [1, 1]], 'edge')", "mode"),
        ("repeat(x, -1)", "negative"),
        ("norm(x, 'fro')", "order"),
        ("einsum('ij,jk', x)", "operands"),
        ("random.uniform([2], dtype=tf.int32)", "maxval"),
        ("nn.dropout(x, 1.0)", "rate"),
        ("nn.sparse_softmax_cross_entropy_with_logits(mask, x)", "labels"),
        ("image.resize(x, [2, 2])", "height, width, channels"),
        ("image.resize(image, [2.0, 2.0])", "two integers"),
        ("image.crop_to_bounding_box(image, 5, 0, 2, 2)", "inside"),
    ],
)
def test_mistake(case, text):
    with pytest.raises(ValueError, match=text):
        eval(f"tf.{case}", {"tf": tf, **INPUTS})


def test_elementwise_names_mean_what_they_do_in_numpy():
    x, y = np.float32([0.25, 0.5, 0.75]), np.float32([0.5, 0.5, 0.5])
    names = [name[5:] for name in provided_names("name") if name.startswith("math.")]
    shared = [name for name in names if getattr(getattr(np, name, None), "nin", 0) and "logical" not in name]
    assert len(shared) > 30
    for name in shared:
        arguments = [x + (name == "acosh"), y][: getattr(np, name).nin]
        assert np.allclose(getattr(tf.math, name)(*arguments), getattr(np, name)(*arguments)), name


def test_random_tensors_have_their_range_and_repeat_under_a_seed():
    def draw():
        tf.random.set_seed(1)
        return [tf.random.normal([4000], 5, 2), tf.random.uniform([4000], -3, 1), tf.nn.dropout(tf.ones(4000), 0.75)]

    first, second = draw(), draw()
    tf.random.set_seed(None)
    assert np.array_equal(first, second)
    assert np.allclose(np.mean(first, 1), [5, -1, 1], atol=0.1)
    assert np.allclose(np.std(first, 1), [2, 4 / 12**0.5, 3**0.5], atol=0.1)


def test_a_traced_reshape_or_pad_knows_its_shape():
    @tf.function(input_signature=[tf.TensorSpec([None, None, 3], tf.uint8)])
    def prepare(image):
        assert not tf.executing_eagerly()
        assert tf.reshape(image, [1, 6, 8, 3]).shape == (1, 6, 8, 3)
        assert tf.image.resize(image, [5, 7]).shape == (5, 7, 3)
        assert tf.image.resize_with_pad(image, 5, 7).shape == (5, 7, 3)
        assert tf.image.resize_with_crop_or_pad(image, 5, 7).shape == (5, 7, 3)

    prepare(INPUTS["image"])
    assert tf.executing_eagerly()


def test_examples_round_trip_through_a_file(tmp_path):
    feature = tf.train.Feature(int64_list=tf.train.Int64List(value=[1, 2]))
    example = tf.train.Example(features=tf.train.Features(feature={"ids": feature}))
    tf.io.write_file(str(tmp_path / "example"), example.SerializeToString())
    features = {"ids": tf.io.FixedLenFeature([2], tf.int64), "age": tf.io.FixedLenFeature([], tf.float32, 7)}
    parsed = tf.io.parse_single_example(tf.io.read_file(str(tmp_path / "example")), features)
    assert {name: value.numpy().tolist() for name, value in parsed.items()} == {"ids": [1, 2], "age": 7}


def test_gathering_from_a_variable_has_a_sparse_gradient():
    table = tf.Variable(INPUTS["x"])
    with tf.GradientTape() as tape:
        rows = tf.nn.embedding_lookup(table, [2])
    [clipped], norm = tf.clip_by_global_norm(tape.gradient(rows, [table]), 1)
    assert norm == 2
    assert np.array_equal(clipped.indices, [2])
    assert np.array_equal(clipped.values, [[0.5] * 4])
