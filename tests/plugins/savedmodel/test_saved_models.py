import gc
import mmap
import re
import runpy
import weakref
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

import oprack
from oprack import TensorSpec, errors
from oprack_savedmodel.formats.schema import MESSAGES

X = np.ones((2, 3), np.float32)


@pytest.fixture(scope="module")
def module(models):
    return oprack.saved_model.load(models / "module")


def test_a_signature_describes_itself(module):
    signature = module.signatures["serving_default"]
    assert signature.structured_input_signature == ((), {"x": TensorSpec([None, 3], oprack.float32, "x")})
    assert signature.structured_outputs == {"output_0": TensorSpec([None, 3], oprack.float32, "output_0")}
    assert [variable.shape for variable in signature.variables] == [(3, 3), (3,)]
    assert "x: float32[?, 3]" in repr(signature)


@pytest.mark.parametrize(
    ("args", "kwargs", "message"),
    [
        ((), {}, "needs the input 'x'"),
        ((), {"y": X}, "has no input 'y'"),
        ((X,), {"x": X}, "got 'x' twice"),
        ((X, X), {}, "got 2 positional"),
        ((oprack.constant([[1, 2, 3]]),), {}, "'x' must be float32, not int32"),
        (([["a"]],), {}, "'x' must be float32"),
        ((X.T,), {}, r"(?s)'x' has shape \(3, 2\).*in the node '.*matmul'"),
    ],
)
def test_bad_arguments(module, args, kwargs, message):
    with pytest.raises(errors.InvalidArgumentError, match=message):
        module.signatures["serving_default"](*args, **kwargs)


def test_arrays_are_cast_only_if_their_values_survive(module):
    assert np.array_equal(module(X.astype(np.float64)), module(X))
    assert int(module.collatz(np.int64(2))) == 1
    for value in (np.float32(2.5), np.int64(2**40)):
        with pytest.raises(TypeError, match="would change"):
            module.collatz(value)


def test_a_method_lists_what_it_was_saved_for(module):
    with pytest.raises(ValueError, match=r"(?s)training=False.*training=True.*must be True"):
        module(X, training="yes")


def test_sparse_and_ragged_tensors_are_passed_as_their_parts(module):
    words = module.split(["a b", "c"])
    assert words.flat_values.numpy().tolist() == [b"a", b"b", b"c"]
    assert words.nested_row_splits[0].numpy().tolist() == [0, 2, 3]
    assert float(module.total(SimpleNamespace(indices=[[0, 0], [2, 1]], values=[1.0, 2.0], dense_shape=[3, 2]))) == 3


def test_a_model_may_not_run_python(module):
    with pytest.raises(errors.UnimplementedError, match="EagerPyFunc: calls Python"):
        module.callback(X)


def test_ops_read_only_the_folder_and_what_is_allowed(copy_of, tmp_path):
    folder, outside = copy_of("module"), tmp_path / "module.txt"
    outside.write_text("private")
    (folder / "link").symlink_to(outside)
    model = oprack.saved_model.load(folder)
    assert model.read(model.asset.asset_path).numpy() == b"apple\npear\nfig\n"
    for read in (model.read, oprack.function(lambda path: model.read(path))):
        for path in (outside, folder / "../module.txt", folder / "link"):
            with pytest.raises(errors.PermissionDeniedError):
                read(oprack.constant(str(path)))
    assert oprack.saved_model.load(folder, allow_read=outside).read(str(outside)).numpy() == b"private"


def test_fine_tuning_under_function_leaves_the_files_alone(models):
    model, optimizer = oprack.saved_model.load(models / "module"), oprack.optimizers.SGD(0.02)
    before, weights = model(X), model.signatures["serving_default"].trainable_variables

    @oprack.function
    def step(x):
        with oprack.GradientTape() as tape:
            loss = oprack.raw_ops.L2Loss(t=model(x))
        optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights, strict=True))

    for _ in range(30):
        step(X)
    assert np.abs(model(X)).max() < 0.02 * np.abs(before).max()
    assert np.array_equal(oprack.saved_model.load(models / "module")(X), before)


def test_threads_share_a_first_call(models):
    model = oprack.saved_model.load(models / "module")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: model.count(), range(20)))
    assert int(model.calls.numpy()) == 30


@pytest.mark.parametrize("name", ["module", "session"])
def test_a_dropped_model_is_freed(models, name):
    state = weakref.ref(np.asarray(oprack.saved_model.load(models / name, "serve").variables[0].handle).item())
    gc.collect()
    assert state() is None


def test_tags(models):
    assert "embed" in oprack.saved_model.load(models / "session/saved_model.pb", "serve").signatures
    with pytest.raises(ValueError, match="several graphs"):
        oprack.saved_model.load(models / "session")
    assert list(oprack.saved_model.load(models / "session", {"gpu", "serve"}).signatures) == ["double"]
    with pytest.raises(ValueError, match=r"\['train'\].*\['serve'\] or \['gpu', 'serve'\]"):
        oprack.saved_model.load(models / "session", "train")


def test_tensorflow_1_variables_are_live_and_differentiable(models):
    model = oprack.saved_model.load(models / "session", "serve")
    variables = {variable.name: variable for variable in model.variables}
    assert {name for name, variable in variables.items() if not variable.trainable} == {"total:0"}
    variables["total:0"].assign(4.0)
    assert float(model.signatures["step"](1.0)["total"]) == 50
    assert float(model.prune([], "total/read:0")()) == 5
    with oprack.GradientTape() as tape:
        rows = model.signatures["embed"]([1, 1])["rows"]
    gradient = oprack.convert_to_tensor(tape.gradient(rows, variables["rows/part_0:0"]))
    assert gradient.numpy().tolist() == [[0, 0], [2, 2], [0, 0]]


def test_loading_inside_a_trace_restores_once(models):
    count = oprack.function(lambda: oprack.saved_model.load(models / "module").count())
    assert [int(count()), int(count())] == [11, 12]


@pytest.mark.parametrize("name", ["keras_2", "session"])
def test_weights_are_views_of_the_file_on_request(models, name):
    owners = []
    for variable in oprack.saved_model.load(models / name, "serve", memory_map=True).trainable_variables:
        owner = np.asarray(variable.handle).item().read()
        while isinstance(owner, np.ndarray):
            owner = owner.base
        owners.append(getattr(owner, "obj", owner))
    assert any(isinstance(owner, mmap.mmap) for owner in owners)


def test_a_text_model_whose_signature_lacks_types(tmp_path):
    (tmp_path / "saved_model.pbtxt").write_text("""
        meta_graphs {
          graph_def {
            node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_DOUBLE } } }
            node { name: "y" op: "Neg" input: "x" attr { key: "T" value { type: DT_DOUBLE } } }
            node { name: "step" op: "NoOp" }
          }
          saver_def { version: V2 }
          signature_def { key: "run" value {
            inputs { key: "in" value { name: "x:0" } }
            outputs { key: "out" value { name: "y:0" } }
            outputs { key: "effect" value { name: "step" } }
          } }
        }
    """)
    signature = oprack.saved_model.load(tmp_path).signatures["run"]
    assert signature.inputs == [TensorSpec(None, oprack.float64, "in")]
    results = signature([1, 2])
    assert (results["out"].numpy().tolist(), results["effect"]) == ([-1, -2], None)


def test_the_example(models, capsys):
    pytest.importorskip("re2")  # It has no wheels for free-threaded Python.
    runpy.run_path(str(models.parents[3] / "examples/saved_model/run.py"))
    assert [round(float(line.split()[0])) for line in capsys.readouterr().out.splitlines()] == [1, 0, 1]


def test_the_manual_runs(models, monkeypatch):
    pytest.importorskip("re2")  # It has no wheels for free-threaded Python.
    monkeypatch.chdir(root := models.parents[3])
    blocks = re.findall(r"^```python\n(.*?)^```$", (root / "docs/saved-models.md").read_text(), re.M | re.S)
    assert len(blocks) == 3
    exec("\n".join(blocks), {})


def _gradients(model, name, x):
    with oprack.GradientTape() as tape:
        tape.watch(x)
        y = getattr(model, name)(x)
    return tape.gradient(y, [x, model.weight])


@pytest.mark.parametrize("trace", [lambda f: f, oprack.function, oprack.function(input_signature=[TensorSpec([None])])])
@pytest.mark.parametrize(
    ("name", "of_x", "of_weight"),
    [("odd", [2.0625, 4.5], 32.5), ("repeated", [36, 36], 27), ("swish", [0.99368083, 1.0907842], None)],
)
def test_custom_gradients_are_those_of_the_file(models, trace, name, of_x, of_weight):
    model = oprack.saved_model.load(models / "gradients")
    found = trace(lambda x: _gradients(model, name, x))(oprack.constant([1.25, 2.0]))
    np.testing.assert_allclose(found[0], of_x, 1e-6)
    assert found[1] is None if of_weight is None else float(found[1]) == of_weight


def test_a_custom_gradient_that_was_not_saved_warns_when_it_is_needed(graph_of):
    graph = graph_of(x=np.float32(0), y=("Square", "x", {"_gradient_op_type": b"Clipped"}))
    x = oprack.constant(3.0)
    assert float(oprack.function(lambda x: graph.run("y", {"x": x}))(x)) == 9
    with oprack.GradientTape() as tape:
        tape.watch(x)
        y = graph.run("y", {"x": x})
    with pytest.warns(RuntimeWarning, match=r"graph\.pb has a custom gradient that was not saved"):
        assert float(tape.gradient(y, x)) == 6


def test_a_cache_of_links_to_blobs_loads_and_gives_no_more_than_its_own(copy_of, tmp_path):
    folder, blobs = copy_of("module"), tmp_path / "blobs"
    blobs.mkdir()
    for file in [path for path in folder.rglob("*") if path.is_file()]:
        file.symlink_to(file.rename(blobs / file.name))
    for private in (blobs / "other", tmp_path / "private"):
        private.write_text("private")
    (folder / "link").symlink_to(tmp_path / "private")
    model = oprack.saved_model.load(folder)
    assert model.look_up(["fig"]).numpy().tolist() == [2]
    for path in (blobs / "other", folder / "link"):
        with pytest.raises(errors.PermissionDeniedError):
            model.read(str(path))


@pytest.mark.parametrize("scheme", ["file", "memory"])
def test_a_model_loads_from_a_url(models, tmp_path, scheme):
    url, gfile = f"{scheme}://{tmp_path}/module", oprack.io.gfile
    for folder, _, names in gfile.walk(str(models / "module")):
        gfile.makedirs(target := folder.replace(str(models / "module"), url))
        for name in names:
            gfile.copy(f"{folder}/{name}", f"{target}/{name}")
    model = oprack.saved_model.load(url)
    assert (model.look_up(["fig"]).numpy().tolist(), int(model.count())) == ([2], 11)
    with pytest.raises(errors.PermissionDeniedError):
        model.read(f"{url}/../other")
    gfile.rmtree(url)


def test_a_hub_module_has_no_saver_and_no_tags(copy_of):
    folder = copy_of("session")
    expected = oprack.saved_model.load(folder, "serve").signatures["embed"]([*range(7)])["rows"]
    message = MESSAGES["SavedModel"].FromString((folder / "saved_model.pb").read_bytes())
    message.meta_graphs[0].ClearField("saver_def")
    message.meta_graphs[0].meta_info_def.ClearField("tags")
    (folder / "saved_model.pb").write_bytes(message.SerializeToString())
    signatures = oprack.saved_model.load(folder).signatures
    np.testing.assert_array_equal(signatures["embed"]([*range(7)])["rows"], expected)
    assert float(signatures["step"](2.0)["total"]) == 30


@pytest.mark.parametrize(("name", "tags"), [("module", None), ("session", "serve")])
def test_an_lfs_pointer_is_not_taken_for_a_vocabulary(copy_of, name, tags):
    folder = copy_of(name)
    (folder / "assets/words.txt").write_text("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 15\n")
    with pytest.raises(errors.DataLossError, match=r"words\.txt is a Git LFS pointer"):
        oprack.saved_model.load(folder, tags)


def test_keras_methods_say_what_to_do(module):
    with pytest.raises(AttributeError, match="'predict': it is not a Keras model"):
        module.predict(X)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_text_graph_may_mark_its_encoding(tmp_path, encoding):
    text = 'node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }\r\n'
    (tmp_path / "graph.pbtxt").write_text(text + 'node { name: "y" op: "Neg" input: "x" }', encoding)
    assert float(oprack.load_graph(tmp_path / "graph.pbtxt").run("y", {"x": 2.0})) == -2


def test_tensorflows_constants_name_the_tag_and_the_signature(models):
    model = oprack.saved_model.load(models / "module", [oprack.saved_model.SERVING])
    assert model.signatures[oprack.saved_model.DEFAULT_SERVING_SIGNATURE_DEF_KEY].input_names == ["x"]


def test_a_trace_learns_the_declared_shapes_of_results(module):
    trace = oprack.function(lambda x: module.scan(x)).get_concrete_function(TensorSpec([None, 3]))
    assert trace.structured_outputs.shape.as_list() == [None, 3]


@pytest.mark.parametrize("bad", [None, "3", {"a": 1}])
def test_the_bad_element_of_an_input_is_named(module, bad):
    with pytest.raises(errors.InvalidArgumentError, match=re.escape(f"x[1][1] is {bad!r}")):
        module.signatures["serving_default"](x=[[1.0, 2.0, 3.0], [4.0, bad, 6.0]])


def test_a_model_keeps_its_answers_when_its_files_are_overwritten(copy_of):
    folder = copy_of("keras_2")
    model, words = oprack.saved_model.load(folder), [["a", "b", "z"]]
    expected = oprack.saved_model.load(folder)(words).numpy()
    for file in folder.glob("variables/*"):
        file.write_bytes(bytes(file.stat().st_size))
    assert np.array_equal(model(words), expected)
