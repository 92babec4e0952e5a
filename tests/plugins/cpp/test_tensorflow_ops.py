"""C++ ops in TensorFlow's style build with the flags of `oprack.sysconfig`, and work like any other."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from fresh import run

import oprack
from oprack import errors
from oprack_kit.testing import check_op, sample, uniform

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("tensorflow_ops")]


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    source, library = Path(__file__).with_name("ops.cc"), tmp_path_factory.mktemp("cpp") / "ops.so"
    flags = *oprack.sysconfig.get_compile_flags(), *oprack.sysconfig.get_link_flags(), "-ltensorflow_framework"
    strict = "-Wall", "-Wextra", "-Werror"
    run(os.environ.get("CXX", "c++"), "-shared", "-fPIC", *strict, source, "-o", library, *flags, timeout=600)
    return library


@pytest.fixture(scope="module")
def ops(library):
    module = oprack.load_op_library(library)

    @oprack.RegisterGradient("Test>Scale")
    def gradient(op, grad):
        return [module.test_scale(grad, op.get_attr("lambda"))]

    return module


@pytest.fixture(params=[1, 3])
def threads(request):
    setting = oprack.config.threading
    before = setting.get_intra_op_parallelism_threads()
    setting.set_intra_op_parallelism_threads(request.param)
    yield
    setting.set_intra_op_parallelism_threads(before)


def test_it_needs_no_symbol_of_ours(library):
    needed = subprocess.run(["nm", "-Du", library], capture_output=True, text=True, check=True).stdout
    assert "malloc" in needed or "free" in needed
    assert "oprack" not in needed and "tensorflow" not in needed and "Py" not in needed


def test_the_checker_passes_it(ops):
    check_op(
        "Test>Scale",
        sample(in_=uniform(3, 5), lambda_=3.0),
        reference=lambda in_, lambda_: in_ * lambda_,
        dtypes=["float32", "float64"],
    )()


def test_types_and_attrs(ops):
    assert ops.test_scale([1.5]).dtype == oprack.float32
    assert ops.test_scale(np.float32([1, 2]), 3, "a_name").numpy().tolist() == [3, 6]
    assert "Multiplies by lambda." in ops.test_scale.__doc__
    with pytest.raises(errors.InvalidArgumentError, match="Test>Scale: lambda cannot be 0"):
        ops.test_scale([1.0], 0)
    with pytest.raises(errors.NotFoundError, match="no kernel"):
        ops.test_scale(np.int32([1]))
    with pytest.raises(errors.InvalidArgumentError, match="cannot be int64"):
        ops.test_scale(np.int64([1]))


def test_each_kind_of_attr(ops):
    assert ops.test_describe(3).numpy() == b"b c|3|2|x,y=|[2,?]<unknown>|half|1"
    assert (
        ops.test_describe(1, "a", [7, 8, 9], ["", "é"], [], [4], "int8", False).numpy()
        == "a|1|9|é|[][4]|int8|0".encode()
    )
    for wrong in {"count": 0}, {"count": 2**40}, {"sizes": [1]}, {"mode": "b"}, {"dtype": "complex64"}:
        with pytest.raises(errors.InvalidArgumentError, match=next(iter(wrong))):
            ops.test_describe(**{"count": 1} | wrong)


def test_eigen_runs_on_the_pool(ops, threads):
    a, b = np.random.default_rng(0).integers(-4, 5, (2, 300, 300)).astype(np.float32)
    assert np.array_equal(ops.test_product(a, b), a @ b)
    unaligned = np.arange(400_001, dtype=np.float32)[1:]
    assert np.array_equal(ops.test_scale(unaligned), unaligned * 2)


def test_lists_and_strings(ops):
    tails, loud = ops.test_swap([[b"a\0b"], b""], [np.int8([1, 2, 3]), [b"x", b"y"]])
    assert [item.numpy().tolist() for item in tails] == [[2, 3], [b"y"]]
    assert [np.asarray(item).tolist() for item in loud] == [[b"a\0b!"], b"!"]
    with pytest.raises(errors.InvalidArgumentError, match="N must be at least 2"):
        ops.test_swap([b"a"], [[1]])


def test_shard(ops, threads):
    x = np.arange(5 * 7 * 3).reshape(5, 7, 3)
    assert np.array_equal(ops.test_row_sums(x), x.sum(-1))
    assert ops.test_row_sums(x[:0]).shape == (0, 7)
    failures = {-1: (errors.OutOfRangeError, "row 30 has -1"), -2: (errors.InternalError, "!= -2 in row 30")}
    for value, (error, message) in (failures | {-3: (errors.InternalError, "minus three")}).items():
        with pytest.raises(error, match=message):
            ops.test_row_sums(np.where(x == 90, value, x))


def test_a_shape_function_checks_and_gives_static_shapes(ops):
    with pytest.raises(errors.InvalidArgumentError, match="must be equal, but are 3 and 2"):
        ops.test_product(np.ones((2, 3), "f"), np.ones((2, 3), "f"))
    traced = oprack.function(ops.test_row_sums).get_concrete_function(oprack.TensorSpec([None, 4, None], "int64"))
    assert traced.structured_outputs.shape.as_list() == [None, 4]
    assert np.array_equal(traced(oprack.ones([2, 4, 3], "int64")), np.full((2, 4), 3))


def test_only_a_graph_minds_a_wrong_shape_function(ops):
    assert ops.test_careless([5.0, 6.0]).numpy() == 5
    with pytest.raises(errors.InternalError, match="shape function"):
        oprack.function(lambda x: ops.test_careless(x) + 1)(oprack.constant([5.0, 6.0]))


def test_what_would_abort_tensorflow_is_an_error(ops):
    with pytest.raises(errors.InvalidArgumentError, match=r"rank 1, not one of shape \[1,1\]"):
        ops.test_careless([[5.0]])
    with pytest.raises(errors.InternalError, match="did not give output 0"):
        ops.test_forgetful()
    with pytest.raises(errors.UnimplementedError, match="ref is a reference"):
        ops.test_old_assign(1.0)


def test_one_kernel_object_serves_every_shape_and_may_keep_an_input(ops):
    first = np.float32([1, 2])
    assert ops.test_previous(first).shape == (0,)
    rubbish = [oprack.constant([9.0, 9.0]) for _ in range(20)]
    assert ops.test_previous(rubbish[0][0]).numpy().tolist() == [1, 2]


def test_each_node_of_a_stateful_op_has_its_own_kernel_object(ops):
    def delayed(x):
        return ops.test_previous(x), ops.test_previous(-x)

    for _ in range(2):
        f = oprack.function(delayed, input_signature=[oprack.TensorSpec([None])])
        results = [[y.numpy().tolist() for y in f(oprack.constant(x))] for x in ([1.0], [2.0, 3.0], [4.0], [5.0])]
        assert results == [[[], []], [[1], [-1]], [[2, 3], [-2, -3]], [[4], [-4]]]


def test_a_loop_shares_its_nodes_state_or_warns(ops):
    def unrolled(x):
        total = 0.0
        for _ in oprack.range(3):
            total += oprack.reduce_sum(ops.test_previous(x))
        return total

    def staged(x):
        total = 0.0
        for _ in oprack.range(3):
            oprack.autograph.experimental.set_loop_options()
            total += oprack.reduce_sum(ops.test_previous(x))
        return total

    f = oprack.function(staged)
    assert [float(f(oprack.constant([x]))) for x in (1.0, 10.0)] == [2, 21]
    with pytest.warns(UserWarning, match="do not share the state of Test>Previous"):
        oprack.function(unrolled)(oprack.constant([1.0]))


def test_a_shape_function_may_count_on_a_constant(ops):
    assert ops.test_head([4.0, 5.0, 6.0], 2).numpy().tolist() == [4, 5]
    for shape in [3], [None], None:
        f = oprack.function(lambda x: ops.test_head(x, 2) + 1).get_concrete_function(oprack.TensorSpec(shape))
        assert f.structured_outputs.shape == [2]
        for size in [3] if shape == [3] else [3, 4, 5, 6]:
            assert f(oprack.range(float(size))).numpy().tolist() == [1, 2]


def test_an_empty_output_may_be_replaced_by_a_view(ops, tmp_path):
    x = oprack.range(6.0)
    assert ops.test_fold(x, [2, 3]).numpy().tolist() == [[0, 1, 2], [3, 4, 5]]
    model = oprack.Module()
    model.f = oprack.function(
        lambda x, shape: (ops.test_fold(x, [3, 2]) + 1, ops.test_fold(x, shape) + 1),
        input_signature=[oprack.TensorSpec([6]), oprack.TensorSpec([None], "int32")],
    )
    assert [y.shape.as_list() for y in model.f.get_concrete_function().structured_outputs] == [[3, 2], [None, None]]
    oprack.saved_model.save(model, str(tmp_path))
    for f in model.f, oprack.saved_model.load(str(tmp_path)).f:
        for shape in [1, 6], [2, 3]:
            fixed, free = f(x, oprack.constant(shape))
            assert np.array_equal(fixed, [[1, 2], [3, 4], [5, 6]]) and np.array_equal(free, np.reshape(x + 1, shape))


def test_a_gradient_is_traced_for_changing_sizes(ops):
    @oprack.function(input_signature=[oprack.TensorSpec([None])])
    def slope(x):
        with oprack.GradientTape() as tape:
            tape.watch(x)
            y = ops.test_scale(x, 3.0) * x
        return tape.gradient(y, x)

    for size in 2, 5, 0, 3:
        assert np.array_equal(slope(oprack.range(float(size))), 6 * np.arange(size))


def test_the_random_stream_is_tensorflows(ops):
    drawn = np.concatenate([ops.test_draw(5, 2**40), ops.test_draw(5, 2**40)])
    stream = oprack.raw_ops.RandomUniform(shape=[14], dtype="float32", seed=5, seed2=2**40).numpy()
    assert np.array_equal(drawn, np.delete(stream, [6, 7]))


def test_resources(ops):
    anonymous = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"
    handles = [ops.test_tally_handle_op(shared_name=name) for name in ("shared", anonymous, "shared", anonymous)]
    assert [int(ops.test_count(handle)) for handle in [*handles, handles[1]]] == [1, 1, 2, 1, 2]
    count = oprack.function(lambda: ops.test_count(ops.test_tally_handle_op()))
    assert [int(count()) for _ in range(3)] == [1, 2, 3]
    with pytest.raises(errors.InvalidArgumentError, match="another kind of resource"):
        ops.test_count(ops.test_other_handle_op(shared_name="shared"))
    with pytest.raises(errors.InvalidArgumentError, match="not a Python resource"):
        ops.test_count(oprack.Variable(1).handle)


def test_a_saved_model_may_use_it(ops, tmp_path):
    model = oprack.Module()
    model.f = oprack.function(lambda x: ops.test_scale(x, 5), input_signature=[oprack.TensorSpec([None])])
    oprack.saved_model.save(model, str(tmp_path))
    assert oprack.saved_model.load(str(tmp_path)).f(oprack.constant([1.0, 2.0])).numpy().tolist() == [5, 10]


def test_a_mistake_in_a_definition_names_the_op(library, tmp_path, monkeypatch):
    monkeypatch.setenv("TEST_MISTYPED", "1")
    with pytest.raises(errors.InvalidArgumentError, match=r'REGISTER_OP\("Test>Mistyped"\): the type of x, flaot'):
        oprack.load_op_library(shutil.copy(library, tmp_path))
