from pathlib import Path

import numpy as np
import pytest

import oprack
from oprack import TensorSpec, errors, raw_ops

X = np.array([[1.0, -2.0], [0.5, 3.0]], np.float32)


class Model:
    def __init__(self):
        self.layers = [{"w": oprack.Variable(X.T)}, "not saved", (oprack.Variable([1.0, 2.0]),)]
        self.calls = oprack.Variable(0, trainable=False)
        hidden = oprack.Variable(3.0)
        table = raw_ops.AnonymousHashTable(key_dtype=oprack.string, value_dtype=oprack.int32)
        raw_ops.LookupTableImportV2(table_handle=table, keys=["a", "b"], values=[1, 2])

        def loop(n):
            def step(i, total):
                self.calls.assign_add(1)
                return i + 1, oprack.cond(i > 0, lambda: total * hidden, lambda: total + 1)

            return oprack.while_loop(lambda i, _: i < n, step, [0, 1.0])[1], self.calls.read_value()

        self.loop = oprack.function(loop, [TensorSpec([], oprack.int32)])
        find = lambda words: raw_ops.LookupTableFindV2(table_handle=table, keys=words, default_value=-1)  # noqa: E731
        self.find = oprack.function(find, [TensorSpec([None], oprack.string)])
        self.keywords = oprack.function(lambda x, *, z, a, flip=False: {"y": [a - z * x if flip else z * x, None]})
        for flip in (False, True):
            self.keywords(X, z=X, a=X[0], flip=flip)

    @oprack.function(input_signature=[TensorSpec([None, 2])])
    def __call__(self, x):
        return raw_ops.Squeeze(input=(x @ self.layers[0]["w"] + self.layers[2][0])[None, :1], axis=[0])


def check(tf, loaded):
    """It takes TensorFlow in place of oprack too."""
    x, expected = tf.constant(X), (X @ X.T + [1, 2])[:1]
    assert np.allclose(loaded(x), expected)
    assert np.allclose(loaded.signatures["serving_default"](x=x)["output_0"], expected)
    assert [[float(y) for y in loaded.loop(n)] for n in (3, 1)] == [[18, 3], [2, 4]]
    assert loaded.find(["b", "c"]).numpy().tolist() == [2, -1]
    assert np.allclose(loaded.keywords(x, a=x[1], z=2 * x, flip=True)["y"][0], X[1] - 2 * X * X)
    assert loaded.keywords(x, a=x[1], z=x)["y"][1] is None
    assert (loaded.calls.trainable, loaded.layers[2][0].numpy().tolist()) == (False, [1, 2])
    with tf.GradientTape() as tape:
        y = loaded(x)
    assert np.allclose(tape.gradient(y, loaded.layers[0]["w"]), [[1, 1], [-2, -2]])


def test_a_saved_object_works_as_it_did(tmp_path):
    oprack.saved_model.save(Model(), tmp_path / "first")
    oprack.saved_model.save(oprack.saved_model.load(tmp_path / "first"), tmp_path / "second")
    for name in ("first", "second"):
        check(oprack, oprack.saved_model.load(tmp_path / name))


def test_what_release_0_1_saved_still_loads():
    """The sample is `Model()`. Never write it again."""
    check(oprack, oprack.saved_model.load(Path(__file__).with_name("written_by_oprack")))


def test_a_fine_tuned_model_is_saved_over_its_own_files(copy_of):
    folder, words = copy_of("keras_2"), [["a", "b", "z"]]
    model = oprack.saved_model.load(folder)
    before = model(words).numpy()
    model.trainable_variables[-1].assign_add([1.0, 1.0])
    oprack.saved_model.save(model, folder)
    assert np.allclose(oprack.saved_model.load(folder)(words), before + 1)


def test_a_tensorflow_1_signature_with_a_loop(models, tmp_path):
    model = oprack.saved_model.load(models / "session", "serve")
    oprack.saved_model.save(model, tmp_path, {"sum": model.signatures["sum"]})
    assert float(oprack.saved_model.load(tmp_path).signatures["sum"](n=3)["total"]) == 3


def test_an_only_function_with_nested_results_is_saved_without_a_signature(tmp_path):
    model = oprack.Module()
    model.f = oprack.function(lambda x: (x, [x + 1, x + 2]), [TensorSpec([])])
    oprack.saved_model.save(model, tmp_path)
    loaded = oprack.saved_model.load(tmp_path)
    assert not loaded.signatures and [float(y) for y in loaded.f(oprack.constant(1.0))[1]] == [2, 3]


def test_a_function_alone_and_the_order_of_its_outputs(tmp_path):
    function = oprack.function(lambda b, a: [b * at - a for at in range(12)], [TensorSpec([]), TensorSpec([])])
    oprack.saved_model.save(function, tmp_path)
    results = oprack.saved_model.load(tmp_path).signatures["serving_default"](a=1.0, b=2.0)
    assert {key: float(y) for key, y in results.items()} == {f"output_{at}": 2 * at - 1 for at in range(12)}


@pytest.mark.parametrize(
    ("obj", "signatures", "message"),
    [
        (
            oprack.function(lambda x: oprack.py_function(abs, [x], oprack.float32), [TensorSpec([])]),
            None,
            "runs Python",
        ),
        (oprack.function(lambda x: x), None, "no trace"),
        (Model, abs, "must be a function with an input_signature"),
        (3, None, "obj must be"),
    ],
)
def test_what_cannot_be_saved_leaves_no_files(tmp_path, obj, signatures, message):
    with pytest.raises(errors.OpError, match=message):
        oprack.saved_model.save(obj, tmp_path / "model", signatures)
    assert not (tmp_path / "model").exists()
