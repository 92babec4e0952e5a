"""Keras on the stand-in. test_stand_in.py runs these in one process, under `oprack exec`."""

import pickle

import keras
import numpy as np
import pytest
import scipy.sparse
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from tensorflow.keras import layers

keras.utils.set_random_seed(0)
RANDOM = np.random.default_rng(0)
X, Y = RANDOM.normal(size=(10, 3)).astype("f"), RANDOM.normal(size=(10, 2)).astype("f")
START = RANDOM.normal(size=(3, 2)).astype("f")


def linear(**options):
    model = keras.Sequential([keras.Input((3,)), layers.Dense(2, use_bias=False)])
    model.set_weights([START])
    model.compile(tf.optimizers.SGD(0.1), tf.losses.MeanSquaredError(), **options)
    return model


def batches():
    return ((X[at : at + 4], Y[at : at + 4]) for at in (0, 4, 8))


def descended():
    weights = START.astype(float)
    for x, y in batches():
        weights -= 0.1 * 2 * x.T @ (x @ weights - y) / y.size
    return weights


def test_the_names_are_keras_own():
    from tensorflow.keras.preprocessing.text import Tokenizer

    assert layers.Dense is keras.layers.Dense is tf.compat.v2.keras.layers.Dense and Tokenizer
    assert tf.metrics.AUC is keras.metrics.AUC and tf.initializers.Ones is keras.initializers.Ones


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (lambda: {"x": X, "y": Y, "batch_size": 4}, {}),
        (lambda: {"x": X, "y": Y, "batch_size": 4}, {"run_eagerly": True}),
        (lambda: {"x": tf.constant(X), "y": tf.constant(Y), "batch_size": 4}, {"steps_per_execution": 2}),
        (lambda: {"x": scipy.sparse.csr_matrix(X), "y": Y, "batch_size": 4}, {}),
        (lambda: {"x": tf.data.Dataset.from_tensor_slices((X, Y)).batch(4)}, {}),
        (lambda: {"x": batches(), "steps_per_epoch": 3}, {}),
    ],
)
def test_fit_descends_as_numpy_does(data, options):
    model = linear(**options)
    model.fit(**data(), shuffle=False, verbose=0)
    assert_allclose(model.get_weights()[0], descended(), atol=1e-5)
    assert_allclose(model.predict(X, batch_size=4, verbose=0), X @ descended(), atol=1e-5)
    assert_allclose(model.evaluate(X, Y, verbose=0), np.mean((X @ descended() - Y) ** 2), rtol=1e-5)


def test_a_custom_loop_with_a_checkpoint(tmp_path):
    model = linear()

    @tf.function
    def step(x, y):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(model(x) - y))
        model.optimizer.apply(tape.gradient(loss, model.trainable_weights), model.trainable_weights)

    for batch in batches():
        step(*batch)
    other = linear()
    tf.train.Checkpoint(model=other).restore(tf.train.Checkpoint(model=model).save(tmp_path / "c"))
    assert_allclose(other.get_weights()[0], descended(), atol=1e-5)


def test_shapes_are_inferred_without_running_anything():
    class Halves(layers.Layer):
        def call(self, x):
            assert not tf.executing_eagerly()
            return tf.split(tf.reshape(x, [tf.shape(x)[0], 2, 6]), 2, axis=-1)

    assert [half.shape for half in Halves()(keras.Input((3, 4)))] == [(None, 2, 3)] * 2
    assert tf.executing_eagerly()


def test_padding_is_masked_through_recurrence_and_attention():
    tokens = keras.Input((None,), dtype="int32")
    x = layers.Embedding(9, 4, mask_zero=True)(tokens)
    model = keras.Model(tokens, layers.Bidirectional(layers.LSTM(1))(layers.MultiHeadAttention(2, 2)(x, x)))
    model.compile(keras.optimizers.Adam(0.05), "mse")
    padded = np.array([[3, 1, 4, 0, 0], [5, 2, 6, 0, 0]])
    losses = model.fit(padded, np.eye(2) / 2, epochs=8, verbose=0).history["loss"]
    assert losses[-1] < losses[0] / 2
    assert_allclose(model.predict(padded, verbose=0), model(padded[:, :3]), atol=1e-5)


@pytest.mark.parametrize("name", ["model.keras", "model.h5", "model.weights.h5", "exported"])
def test_files(tmp_path, name):
    def make():
        stack = layers.Conv1D(2, 2), layers.BatchNormalization(), layers.Flatten(), layers.Dropout(0.5), layers.Dense(2)
        return keras.Sequential([keras.Input((3, 1)), *stack])

    model, path, x = make(), str(tmp_path / name), X[..., None]
    model(x, training=True)
    if name == "exported":
        model.export(path, verbose=False)
        loaded = tf.saved_model.load(path).serve
    elif "weights" in name:
        model.save_weights(path)
        (loaded := make()).load_weights(path)
    else:
        model.save(path)
        loaded = keras.models.load_model(path)
    assert_allclose(loaded(x), model(x), atol=1e-5)


def test_preprocessing_adapts_and_exports(tmp_path):
    words = layers.TextVectorization(output_sequence_length=3)
    words.adapt(tf.data.Dataset.from_tensor_slices(["a b a", "A c, b"]).batch(1))
    assert words.get_vocabulary() == ["", "[UNK]", "a", "b", "c"]
    keras.Sequential([keras.Input((), dtype="string"), words]).export(tmp_path, verbose=False)
    assert_array_equal(tf.saved_model.load(tmp_path).serve(["c what a", "b"]), [[4, 1, 2], [3, 0, 0]])
    (scale := layers.Normalization()).adapt(X)
    assert_allclose(scale(X), (X - X.mean(0)) / X.std(0), atol=1e-5)


@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
def test_mixed_precision(policy):
    keras.mixed_precision.set_global_policy(policy)
    try:
        model = linear()
    finally:
        keras.mixed_precision.set_global_policy("float32")
    if policy == "mixed_float16":
        model.optimizer.initial_scale = 256.0
    model.fit(X, Y, batch_size=4, shuffle=False, verbose=0)
    assert model(X).dtype == policy.removeprefix("mixed_")
    assert_allclose(model.get_weights()[0], descended(), atol=0.02)


def test_tensorboard_reads_the_callback(tmp_path):
    from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

    callback = keras.callbacks.TensorBoard(str(tmp_path), histogram_freq=1, update_freq=1)
    history = linear().fit(X, Y, epochs=2, verbose=0, callbacks=[callback]).history
    events = EventAccumulator(str(tmp_path / "train")).Reload()
    assert_allclose([tf.make_ndarray(event.tensor_proto) for event in events.Tensors("epoch_loss")], history["loss"])
    assert {"keras", "batch_loss"} <= set(events.Tags()["tensors"])


def test_records_are_followed_as_a_file_grows(tmp_path):
    with tf.io.TFRecordWriter(path := str(tmp_path / "log")) as writer:
        records = tf.compat.v1.io.tf_record_iterator(path)
        for record in b"first", b"", b"third":
            writer.write(record)
            writer.flush()
            assert list(records) == [record]


def test_products_of_sparse_tensors():
    a, b = (RANDOM.integers(-1, 2, shape).astype("f") for shape in [(2, 3, 4), (2, 4, 5)])
    assert_array_equal(tf.sparse.to_dense(keras.ops.matmul(tf.sparse.from_dense(a), tf.sparse.from_dense(b))), a @ b)


def test_classes_that_keras_tells_by_module_still_pickle():
    assert pickle.loads(pickle.dumps(tf.ragged.constant([[1], []]))).to_list() == [[1], []]
    assert pickle.loads(pickle.dumps(tf.Tensor)) is tf.Tensor


def test_the_older_backend_functions():
    backend = tf.keras.backend
    convolved = backend.conv1d(tf.constant([[[1.0], [2], [3], [4]]]), tf.ones((2, 1, 1)), dilation_rate=2)
    assert_array_equal(convolved, [[[4], [6]]])
    assert_array_equal(backend.in_top_k(X, np.argmax(X, 1), 1), [True] * 10)
    frames = np.array([[[0.6, 0.1, 0.3], [0.5, 0.1, 0.4]]], "f")  # The label 0 is spelt 00, 0- or -0.
    loss = backend.ctc_batch_cost(tf.constant([[0]]), frames, [[2]], [[1]])
    assert_allclose(loss, [[-np.log(0.6 * 0.5 + 0.6 * 0.4 + 0.3 * 0.5)]], rtol=1e-5)
    assert_array_equal(backend.ctc_decode(frames, [2], greedy=False)[0][0], [[0, -1]])


def test_an_endpoint_may_be_a_function_that_was_called(tmp_path):
    model, archive = linear(), keras.export.ExportArchive()
    doubled = tf.function(lambda x: 2 * model(x))
    doubled(X)
    archive.track(model)
    archive.add_endpoint("doubled", doubled)
    archive.write_out(str(tmp_path), verbose=False)
    assert_allclose(tf.saved_model.load(tmp_path).doubled(X), 2 * X @ START, atol=1e-5)


def test_categories_may_be_floats():
    assert_array_equal(layers.CategoryEncoding(4, "count")(tf.constant([[1.0, 2.7, 1.0]])), [[0, 2, 1, 0]])


def test_thresholded_metrics_take_batches_of_unknown_size():
    precision = keras.metrics.Precision()
    update = tf.function(precision.update_state, input_signature=[tf.TensorSpec([None, 1])] * 2)
    update([[1.0], [0.0], [1.0], [1.0]], [[0.9], [0.8], [0.7], [0.1]])
    assert_allclose(precision.result(), 2 / 3, rtol=1e-6)


def test_a_traced_tensor_has_no_numpy():
    assert hasattr(tf.constant(1), "numpy") and not tf.function(lambda x: hasattr(x, "numpy"))(tf.constant(1))
