"""Assertions, printing, the ops of TensorFlow 1's frames, and Python callbacks."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import oprack
from oprack import errors, float32, float64, raw_ops
from oprack.pack import restrict_file_access
from oprack_kit.testing import check_op, sample, uniform

X = uniform(2, 3)

test_no_op = check_op("NoOp", sample().gives())
test_control_trigger = check_op("ControlTrigger", sample().gives())
test_assert = check_op(
    "Assert",
    sample(condition=True, data=[X]).gives(),
    sample(condition=False, data=["x is", [1, 2, 3]], summarize=2).raises(
        errors.InvalidArgumentError, "[x is] [1 2...]"
    ),
)
test_print = check_op("PrintV2", sample(input="", end="").gives())
test_timestamp = check_op("Timestamp", sample().gives(lambda seconds: abs(seconds - time.time()) < 600))
test_to_bool = check_op(
    "ToBool", sample(input=[0]).gives(True), sample(input="").gives(False), sample(input=0.5).gives(True)
)
test_device_index = check_op(
    "DeviceIndex", sample(device_names=["GPU", "CPU"]).gives(1), sample(device_names=["A", "B"]).gives(2)
)
test_fake_param = check_op("FakeParam", sample(dtype=float32, shape=[2]).gives([0, 0]))
test_enter = check_op("Enter", sample(data=X, frame_name="loop").gives(X))
test_exit = check_op("Exit", sample(data=X).gives(X))
test_next_iteration = check_op("NextIteration", sample(data=X).gives(X))
test_loop_cond = check_op("LoopCond", sample(input=True).gives(True))
test_switch = check_op("Switch", sample(data=X, pred=True).gives([], X), sample(data=X, pred=False).gives(X, []))
test_merge = check_op("Merge", sample(inputs=[np.zeros(0), X]).gives(X, 1))
CALLBACKS = {"dtypes": False, "mutate": False}
test_py_func = check_op(
    "PyFunc", sample(input=[X, "ab"], token=lambda x, s: x * len(s), Tout=[float64]).gives([2 * X]), **CALLBACKS
)
test_eager_py_func = check_op(
    "EagerPyFunc", sample(input=[X], token=lambda x: x * x, Tout=[float64]).gives([X * X]), gradient=1, **CALLBACKS
)
test_py_func_gradient = check_op(
    "_PyFuncGradient", sample(input=[X], token=lambda x: -x, Tout=[float64]).gives([-X]), **CALLBACKS
)


def test_printing(capsys, tmp_path):
    raw_ops.PrintV2(input="é", output_stream="stdout")
    assert capsys.readouterr().out == "é\n"
    for _ in range(2):
        raw_ops.PrintV2(input="a", output_stream=f"file://{tmp_path}/log", end="!")
    with restrict_file_access(lambda path, write: not write), pytest.raises(errors.PermissionDeniedError):
        raw_ops.PrintV2(input="b", output_stream=f"file://{tmp_path}/log")
    assert (tmp_path / "log").read_text() == "a!a!"


@pytest.mark.parametrize("wrap", [lambda f: f, lambda f: oprack.function(f)], ids=["eager", "traced"])
class TestCallbacks:
    def test_py_function_is_differentiable_and_runs_once(self, wrap):
        calls = []

        @oprack.py_function(Tout=[float32, oprack.int32])
        def branchy(x, y):
            calls.append(float(x))
            return x * y if x > 0 else -x, len(calls)

        @wrap
        def gradients(x, y):
            with oprack.GradientTape() as tape:
                tape.watch([x, y])
                result, count = branchy(x, y)
            return [result, count, *tape.gradient(result, [x, y], unconnected_gradients="zero")]

        assert list(map(float, gradients(oprack.constant(2.0), oprack.constant(5.0)))) == [10, 1, 5, 2]
        assert list(map(float, gradients(oprack.constant(-3.0), oprack.constant(5.0)))) == [3, 2, -1, 0]
        assert calls == [2, -3]

    def test_numpy_function_gets_copies(self, wrap):
        def sort(array):
            array.sort()
            return array

        x = oprack.constant([3.0, 1.0])
        assert wrap(lambda x: oprack.numpy_function(sort, [x], float32))(x).numpy().tolist() == [1, 3]
        assert wrap(oprack.numpy_function(Tout=oprack.string)(str))(x).numpy() == b"[3. 1.]"
        assert x.numpy().tolist() == [3, 1]

    def test_failures_get_error_classes(self, wrap):
        with pytest.raises(errors.UnknownError, match="KeyError: 'key'"):
            wrap(lambda: oprack.py_function(lambda: {}["key"], [], float32))()
        with pytest.raises(errors.InvalidArgumentError, match="returned 1 values, but Tout has 2"):
            wrap(lambda: oprack.numpy_function(lambda: 1.0, [], [float32, float32]))()


test_py_func_stateless = check_op(
    "PyFuncStateless", sample(input=[X], token=lambda x: -x, Tout=[float64]).gives([-X]), **CALLBACKS
)
test_print_through = check_op("Print", sample(input=X, data=[X], first_n=0).gives(X), mutate=["input", "data"])
test_mutex = check_op("MutexV2", sample(), sample(shared_name="shared"))
test_mutex_lock = check_op("MutexLock", sample(mutex=raw_ops.MutexV2))
test_consume = check_op(
    "ConsumeMutexLock",
    sample(mutex_lock=lambda: raw_ops.MutexLock(mutex=raw_ops.MutexV2())).gives(),
    sample(mutex_lock=raw_ops.OptionalNone).raises(errors.InvalidArgumentError, "not a HeldLock"),
)


def test_print_stops_after_first_n(capsys):
    for _ in range(3):
        raw_ops.Print(input=1, data=[[1, 2, 3, 4]], message="x: ", first_n=2)
    assert capsys.readouterr().err == "x: [1 2 3...]\n" * 2


def test_py_function_takes_and_returns_composites():
    slices = oprack.IndexedSlices([1.0], [2], [4])
    spec = oprack.type_spec_from_value(slices)
    result = oprack.function(lambda s: oprack.py_function(lambda s: -s, [s], spec))(slices)
    assert result.as_tensor().numpy().tolist() == [0, 0, -1, 0]


@pytest.mark.parametrize("wrap", [lambda f: f, lambda f: oprack.function(f)], ids=["eager", "traced"])
def test_a_critical_section_lets_one_thread_in_and_is_left_on_an_error(wrap):
    section, count = oprack.CriticalSection(), oprack.Variable(0)

    def slowly(value):
        time.sleep(0.001)
        return value + 1

    @wrap
    def increment(limit):
        def body():
            oprack.Assert(count < limit, ["too many"])
            return count.assign(oprack.py_function(slowly, [count], oprack.int32))

        return section.execute(body)

    with pytest.raises(errors.InvalidArgumentError, match="too many"):
        increment(oprack.constant(0))
    with ThreadPoolExecutor(4) as pool:
        assert sorted(map(int, pool.map(increment, [oprack.constant(99)] * 20))) == list(range(1, 21))
    with pytest.raises(ValueError, match="inside itself"):
        section.execute(lambda: section.execute(int))


def test_a_traced_composite_is_printed_by_its_parts(capsys):
    oprack.function(lambda rows: oprack.print("rows:", rows))(oprack.ragged.constant([[1], [2, 3]]))
    assert capsys.readouterr().err == "rows: RaggedTensor([1 2 3], [0 1 3])\n"
