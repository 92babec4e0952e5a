"""What survives saving and loading."""

import collections
import runpy
from pathlib import Path

import numpy as np
import pytest

import oprack as tf
from oprack import errors, raw_ops
from oprack.pack import Trait, box, define
from oprack.pack.runtime import adopt
from oprack.pack.tracking import Resource
from oprack_savedmodel.formats.schema import MESSAGES

SHARED = runpy.run_path(str(Path(__file__).parent / "fixtures/round_trips.py"))
module = SHARED["module"]


@pytest.mark.parametrize("case", SHARED["ALL"], ids=lambda case: case.__name__)
def test_a_model_works_as_it_did(tmp_path, case):
    model, signatures, check = case(tf, tmp_path)
    for _ in range(2):  # The second time, the loaded model is saved over its own files.
        tf.saved_model.save(model, tmp_path / "model", signatures)
        model, signatures = tf.saved_model.load(tmp_path / "model"), None
        check(tf, model)


def test_a_saved_model_and_a_checkpoint_name_things_alike(tmp_path):
    def make(value):
        table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int32, -1)
        table.insert("a", value)
        return module(tf, d={0: tf.Variable(value)}, q=collections.deque([tf.Variable(value)]), table=table)

    tf.saved_model.save(make(3), tmp_path)
    tf.train.Checkpoint(fresh := make(0)).restore(tmp_path).assert_consumed()
    assert fresh.d[0] == fresh.q[0] == fresh.table["a"] == 3


def test_released_programs_still_pass_and_unpack_parts(tmp_path):
    tf.saved_model.save(SHARED["composites"](tf, tmp_path)[0], tmp_path)
    found = tf.saved_model.load(tmp_path).double(([1.0], [[0, 1]]), ([[0, 1]], [2.0], [1, 3]))
    (flat, (splits,)), (_, values, _) = found["r"], found["s"]
    assert (flat[0], splits[1], values[0]) == (2, 1, 4)


def test_a_function_that_makes_its_variables_when_it_is_saved(tmp_path):
    class Lazy(tf.Module):
        @tf.function(input_signature=[tf.TensorSpec([])])
        def __call__(self, x):
            if not hasattr(self, "w"):
                self.w = tf.Variable(2.0)
            return x * self.w

    tf.saved_model.save(Lazy(), tmp_path)
    assert tf.saved_model.load(tmp_path).w == 2


class Tally(Resource):
    total = 0

    def save(self, handle):
        return {"total": np.int32(self.total)}

    def restore(self, handle, state):
        self.total = int(state["total"])

    def create(self):
        return raw_ops.TestsNewTally()


@pytest.fixture(scope="module")
def tally_ops():
    new = define("TestsNewTally() -> handle: resource", "Makes a tally.", stateful=True)
    new.declare(Trait.MAKES_HANDLES)
    new.kernel(lambda: box(Tally()))
    add = define("Tests>Count(handle: resource) -> total: int32", "Counts a call.", stateful=True)

    @add.kernel
    def count(handle):
        handle.item().total += 1
        return handle.item().total


def counter(handle):
    return tf.function(lambda: getattr(raw_ops, "Tests>Count")(handle=handle), input_signature=[])


def test_another_packs_resource_is_saved_if_it_says_how(tmp_path, tally_ops):
    count = counter(raw_ops.TestsNewTally())
    count()
    tf.saved_model.save(count, tmp_path / "a")
    first = tf.saved_model.load(tmp_path / "a")
    assert first() == 2
    tf.saved_model.save(first, tmp_path / "b")
    assert tf.saved_model.load(tmp_path / "b")() == 3 and count() == 2
    with pytest.raises(errors.UnimplementedError, match="does not say how it is saved"):
        tf.saved_model.save(counter(adopt(box([]), tf.resource)), tmp_path / "c")
    with pytest.raises(ValueError, match="namespace_whitelist"):
        tf.saved_model.save(count, tmp_path / "c", options=tf.saved_model.SaveOptions(namespace_whitelist=[]))


def test_options_of_loading(tmp_path):
    tf.saved_model.save(module(tf, v=tf.Variable(1)), tmp_path, options=tf.saved_model.SaveOptions(extra_tags=["x"]))
    assert tf.saved_model.contains_saved_model(tmp_path) and not tf.saved_model.contains_saved_model(tmp_path / "x")
    options = tf.saved_model.LoadOptions(experimental_skip_checkpoint=True)
    assert not tf.saved_model.load(tmp_path, ["serve", "x"], options).v.is_initialized()


def test_a_variable_of_an_unknown_type_matters_only_where_it_is_used(tmp_path):
    m = module(tf, odd=tf.Variable(1, name="odd"), w=tf.Variable(2.0))
    m.good, m.bad = tf.function(lambda: m.w * 2, input_signature=[]), tf.function(lambda: m.odd + 1, input_signature=[])
    tf.saved_model.save(m, tmp_path)
    model = MESSAGES["SavedModel"].FromString((file := tmp_path / "saved_model.pb").read_bytes())
    next(
        node for node in model.meta_graphs[0].object_graph_def.nodes if node.variable.name == "odd"
    ).variable.dtype = 77
    file.write_bytes(model.SerializeToString())
    assert tf.saved_model.load(tmp_path).good() == 4
    with pytest.raises(errors.UnimplementedError, match="'odd'.*77"):
        tf.saved_model.load(tmp_path).bad()


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "complex64", "int8", "uint64", "bool"])
@pytest.mark.parametrize("values", [1, [1, 0], [[1, 0], [0, 1]]])
def test_tensor_protos(dtype, values):
    array = np.array(values, tf.as_dtype(dtype).as_numpy_dtype)
    found = tf.make_ndarray(tf.make_tensor_proto(array, shape=[2, 2]))
    assert found.dtype == array.dtype and found.ravel().tolist() == [*array.ravel().tolist(), *[array.flat[-1]] * 3][:4]


@pytest.mark.parametrize("as_text", [True, False])
def test_an_imported_graph_is_written_and_looked_into(tmp_path, models, as_text):
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(tf.load_graph(models / "frames.pb").graph_def, name="")
    path = tf.io.write_graph(graph, tmp_path, "graph", as_text)
    assert tf.load_graph(path).run("nested_cond:0", {"x:0": 3.0, "n:0": 1}) == 6
    x = graph.get_operation_by_name("x")
    assert isinstance(x, tf.Operation) and x.get_attr("dtype") is tf.float32
    with tf.compat.v1.Session(graph=graph):
        assert graph.get_tensor_by_name("nested_cond:0").eval({"x:0": 3.0, "n:0": 1}) == 6


def test_a_saver_passes_over_a_variable_of_an_unknown_type(copy_of):
    file = copy_of("session") / "saved_model.pb"
    model = MESSAGES["SavedModel"].FromString(file.read_bytes())
    for graph in model.meta_graphs:
        nodes, saver = graph.graph_def.node, graph.saver_def
        nodes.add(name="odd", op="VariableV2").attr["dtype"].type = 77
        nodes.add(name="odd/assign", op="Assign", input=["odd", saver.filename_tensor_name])
        next(node for node in nodes if node.name == saver.restore_op_name).input.append("^odd/assign")
    file.write_bytes(model.SerializeToString())
    loaded = tf.saved_model.load(file.parent, "serve")
    assert loaded.signatures["sum"](n=3)["total"] == 3
    with pytest.raises(errors.UnimplementedError, match="'odd'"):
        loaded.run("odd:0")


@pytest.mark.parametrize("name", ["tables", "names", "gradients"])
def test_samples_of_what_oprack_saved_still_load(tmp_path, name):
    """Never write them again."""
    SHARED[name](tf, tmp_path)[2](tf, tf.saved_model.load(Path(__file__).with_name("samples") / name))
