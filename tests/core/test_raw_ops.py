import contextlib
import gc
import inspect
import pickle
import pydoc
import rlcompleter
import weakref

import numpy as np
import pytest

import oprack
from oprack import constant, errors, raw_ops
from oprack.pack import FLOATS, Checked, define, extend, using
from oprack.pack.runtime import Interceptor

X = constant([[1.0, 2.0], [3.0, 4.0]])


def test_introspection():
    assert str(inspect.signature(raw_ops.Sum)) == "(*, input, axis, keep_dims=False, name=None)"
    assert "keep_dims: bool = False" in pydoc.render_doc(raw_ops.Sum)
    assert rlcompleter.Completer({"raw_ops": raw_ops}).complete("raw_ops.MatMu", 0).startswith("raw_ops.MatMul")
    assert "Conv2D" in dir(raw_ops) and all(name[0].isupper() for name in dir(raw_ops))
    assert pickle.loads(pickle.dumps(raw_ops.Sum)) is raw_ops.Sum
    assert {"Variable", "raw_ops", "GradientTape"} <= set(dir(oprack))


def test_results_are_tensors_lists_named_tuples_or_none():
    assert isinstance(raw_ops.Neg(x=X, name="negated"), oprack.Tensor)
    assert isinstance(raw_ops.Unpack(value=X, num=2), list)
    assert raw_ops.Unique(x=[1, 1])._fields == ("y", "idx")
    assert raw_ops.AssignVariableOp(resource=oprack.Variable(1.0).handle, value=2.0) is None


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: raw_ops.Neg(X), TypeError, "Neg.. takes 0 positional"),
        (lambda: raw_ops.Sum(input=X), TypeError, "Sum.. is missing the argument 'axis'"),
        (lambda: raw_ops.Sum(input=X, axis=0, keepdims=True), TypeError, "'keepdims'; did you mean keep_dims"),
        (lambda: raw_ops.Sum(input=X, axis=0, keep_dims="yes"), TypeError, "Sum: keep_dims must be a bool"),
        (lambda: raw_ops.Sum(input=X, axis=2), errors.InvalidArgumentError, "Sum: axis is 2"),
        (lambda: raw_ops.Sum(input=X, axis=0.5), errors.InvalidArgumentError, "Sum: axis cannot be float32"),
        (lambda: raw_ops.AddV2(x=X, y=constant(1)), errors.InvalidArgumentError, "AddV2: y has T=int32, but x"),
        (lambda: raw_ops.AddV2(x=constant(1), y=0.5), TypeError, "AddV2: y: cannot convert 0.5 to int32"),
        (lambda: raw_ops.AddV2(x=X, y=None), errors.InvalidArgumentError, "AddV2: y: None"),
        (lambda: raw_ops.AddV2(x=X, y=[1, 2, 3]), errors.InvalidArgumentError, r"x \[2, 2\] and y \[3\]"),
        (lambda: raw_ops.AddV2(x=np.ones(1), y=np.ones(1, "f")), errors.InvalidArgumentError, "y has T=float32, but x"),
        (lambda: raw_ops.AddN(inputs=1), errors.InvalidArgumentError, "AddN: inputs: expected a list"),
        (lambda: raw_ops.Cast(x=X, DstT="text"), TypeError, "Cast: DstT must be a dtype"),
        (lambda: raw_ops.Fill(dims=[2**30, 2**30], value=0), errors.ResourceExhaustedError, "Fill: .* bytes"),
        (lambda: raw_ops.Matmul, AttributeError, "did you mean MatMul"),
        (lambda: raw_ops.QuantizedMatMul, errors.UnimplementedError, "does not implement .* oprack.pack.define"),
    ],
)
def test_mistakes_name_the_op_and_the_argument(call, error, message):
    raw_ops.Sum(input=X, axis=0)  # A cached plan must not hide a mistake.
    with pytest.raises(error, match=message):
        call()


def test_python_values_take_the_type_of_their_partner():
    assert raw_ops.AddV2(x=1, y=constant(1, oprack.float64)).dtype is oprack.float64
    assert raw_ops.AddV2(x=1, y=np.ones(1, np.int8)).dtype is oprack.int8
    assert raw_ops.AddV2(x=np.float64(1), y=np.ones(1, np.float32)).dtype is oprack.float32
    assert raw_ops.AddV2(x=1, y=0.5).numpy() == 1.5
    assert raw_ops.AddV2(x=1, y=2**40).numpy() == 2**40 + 1
    assert raw_ops.Sum(input=X, axis=[]).shape == (2, 2)


def test_python_values_keep_their_usual_type_in_the_output():
    assert raw_ops.Conj(input=[0.1j]).numpy().tolist() == [-0.1j]
    assert raw_ops.FFT(input=[0.1j]).dtype is oprack.complex128
    assert raw_ops.FFT(input=[0.1]).dtype is oprack.complex64
    padding = {"left_pad": "", "right_pad": "", "pad_width": 0, "preserve_short_sequences": False}
    grams = raw_ops.StringNGrams(data=["a"], data_splits=[0, 1], separator="", ngram_widths=[1], **padding)
    assert grams.ngrams_splits.dtype is oprack.int32


def test_the_default_type_serves_only_python_values_whose_usual_type_is_refused():
    assert raw_ops.Real(input=[0.1 + 1j], Tout=oprack.float64).numpy().tolist() == [0.1]
    assert raw_ops.Real(input=[0.5 + 1j]).dtype is oprack.float32
    assert raw_ops.IRFFT(input=[1j, 2], fft_length=[2], Treal=oprack.float64).numpy().tolist() == [1, -1]
    assert raw_ops.IRFFT(input=[1j, 2], fft_length=[2]).dtype is oprack.float32
    with pytest.raises(errors.InvalidArgumentError, match="Real"):
        raw_ops.Real(input=["a"])

    types = oprack.pack.FLOATS
    for name, allowed in (
        ("Defaults", types.defaulting_to(oprack.float64)),
        ("Prefers", types.preferring(oprack.float64)),
    ):
        define(f"{name}(x: T) -> y: T", T=allowed - oprack.float16).kernel(lambda x: x)
    assert [raw_ops.Defaults(x=x).dtype.name for x in (1.5, 1)] == ["float32", "float64"]
    assert [raw_ops.Prefers(x=x).dtype.name for x in (1.5, 1)] == ["float64", "float64"]


def test_plans_tell_values_apart_that_python_calls_equal():
    op = define("Echo(value: static T; scale: float = 1.0, flag: bool = True) -> output: T")
    op.kernel(lambda value, scale: value if value.dtype == bool else value * scale)
    for _ in range(2):
        assert [raw_ops.Echo(value=v).dtype.name for v in (1, 1.0, True)] == ["int32", "float32", "bool"]
        assert [raw_ops.Echo(value=[v]).dtype.name for v in (1, 1.0, True)] == ["int32", "float32", "bool"]
        assert [np.signbit(raw_ops.Echo(value=v).numpy()) for v in (0.0, -0.0)] == [False, True]
        assert [np.signbit(raw_ops.Echo(value=1.0, scale=v).numpy()) for v in (0.0, -0.0)] == [False, True]
        with pytest.raises(TypeError, match="flag"):
            raw_ops.Echo(value=1, flag=1)


def test_a_static_argument_that_the_caller_changes_gets_a_new_plan():
    for axis in ([0], np.array([0])):
        assert raw_ops.Sum(input=X, axis=axis).numpy().tolist() == [4, 6]
        axis[0] = 1
        assert raw_ops.Sum(input=X, axis=axis).numpy().tolist() == [3, 7]
        assert raw_ops.Sum(input=X, axis=type(axis)([0]) if isinstance(axis, list) else axis * 0).numpy()[0] == 4


def test_the_check_runs_once_for_each_plan_and_the_cache_is_bounded():
    checked = []
    op = define("Counted(x: T) -> y: T", view=True)
    op.check(lambda x: checked.append(x.size) or x.shape)
    for size in [1, 1, 2, 1, 2]:
        raw_ops.Counted(x=np.zeros(size))
    assert checked == [1, 2]
    for size in [*range(3, 1500), 1]:
        raw_ops.Counted(x=np.zeros(size))
    assert checked[-1] == 1


def test_narrow_floats_are_widened_and_rounded_once():
    op = define("AddAndSubtract(x: T) -> y: T", T=FLOATS)
    op.kernel(lambda x: (x + 4096) - 4096)
    for dtype in (oprack.float16, oprack.bfloat16):
        result = raw_ops.AddAndSubtract(x=constant(1, dtype))
        assert (result.dtype, float(result)) == (dtype, 1)


def test_lists_and_derived_attrs():
    op = define("Spread(first: T, rest: *Ts; copies: int >= 1 = 2) -> tiled: copies * T, same: *Ts, count: int64")
    op.check(lambda first, rest, copies: Checked([first.shape] * copies, [r.shape for r in rest], (), n=len(rest)))
    op.kernel(lambda first, rest, /, copies, n, absent=10: ([first] * copies, rest, n + absent))
    tiled, same, count = raw_ops.Spread(first=1.0, rest=["a", [2]], copies=3)
    assert ([float(t) for t in tiled], [t.dtype.name for t in same], int(count)) == ([1] * 3, ["string", "int32"], 12)
    with pytest.raises(errors.InvalidArgumentError, match="copies must be from 0 to"):
        raw_ops.Spread(first=1.0, rest=[], copies=2**40)


def test_a_kernel_that_contradicts_its_check_is_caught():
    op = define("Liar(x: T) -> y: T")
    op.check(lambda x: x.shape)
    op.kernel(lambda x: x[:1])
    with pytest.raises(errors.InternalError, match=r"Liar: .* shape \(1, 2\), but the check said \(2, 2\)"):
        raw_ops.Liar(x=X)


def test_kernels_are_tried_by_priority_and_may_decline():
    define("Who(x: T) -> y: int32").kernel(lambda: 0)
    assert int(raw_ops.Who(x=X)) == 0
    extend("Who").kernel(lambda: 3, priority=3, features="no-such-feature")
    extend("Who").kernel(lambda: 2, priority=2, when=lambda x: x.size > 1)
    extend("Who").kernel(lambda: 1, priority=1, types="T=float32")
    assert [int(raw_ops.Who(x=x)) for x in (X, 1.0, 1)] == [2, 1, 0]
    with using("numpy"):
        assert int(raw_ops.Who(x=X)) == 0
    assert int(raw_ops.Who(x=X)) == 2
    with pytest.raises(errors.NotFoundError, match="did you mean numpy"):
        using("numpi")


def test_an_op_with_no_kernel_for_a_call_says_why():
    define("Picky(x: T) -> y: T").kernel(lambda x: x, types="T=int32")
    with pytest.raises(errors.NotFoundError, match="(?s)Picky: no kernel .* does not take T=float32"):
        raw_ops.Picky(x=X)


def test_defining_an_op_again_replaces_it_unless_a_pack_owns_it():
    define("Again(x: T) -> y: T").kernel(lambda x: x + 1, priority=5)
    assert float(raw_ops.Again(x=1.0)) == 2
    define("Again(x: T) -> y: T").kernel(lambda x: x + 2)
    assert float(raw_ops.Again(x=1.0)) == 3
    with pytest.raises(errors.AlreadyExistsError, match="'math' and 'user'"):
        define("Exp(x: T) -> y: T")


@pytest.mark.parametrize(
    "signature",
    [
        "lower(x: T) -> y: T",
        "Bad(x: T, axis: int = 0) -> y: T",
        "Bad(x: flaot32) -> y: float32",
        "Bad(x: T) -> y: U",
        "Bad(x: T, x: T) -> y: T",
        "Bad(lambda: T) -> y: T",
        "Bad(x: T; n: integer) -> y: T",
        "Bad(x: T; n: int = __import__('os')) -> y: T",
    ],
)
def test_bad_signatures_are_refused(signature):
    with pytest.raises(ValueError, match="bad signature"):
        define(signature)


def test_interceptors_see_calls_innermost_first():
    seen = []

    class Log(Interceptor):
        def intercept(self, call, inputs):
            seen.append((self is inner, call.op.name, [tensor.dtype.name for tensor in inputs]))
            return self.proceed(call, inputs)

    raw_ops.Sum(input=X, axis=[0])
    with Log(), Log() as inner:
        raw_ops.Sum(input=X, axis=[0])
    raw_ops.Sum(input=X, axis=[0])
    assert seen == [(True, "Sum", ["float32", "int32"]), (False, "Sum", ["float32", "int32"])]


def test_devices():
    assert [device.name for device in oprack.config.list_logical_devices("CPU")] == ["/device:CPU:0"]
    assert oprack.config.list_physical_devices("GPU") == []
    with oprack.device("/cpu:0"):
        assert float((X + 1)[0, 0]) == 2
    with pytest.raises(errors.NotFoundError, match="the devices are CPU:0"):
        oprack.device("TPU:0")
    with oprack.device("/GPU:0"):
        assert (X + 1).device.endswith("CPU:0")


@pytest.mark.parametrize("other", [[1.0, 2.0], ["a"], [1j]])
def test_a_refused_call_keeps_no_input_alive(other):
    x = constant([1.0, 2.0, 3.0])
    alive = weakref.ref(x)
    gc.disable()
    try:
        with contextlib.suppress(errors.InvalidArgumentError):
            raw_ops.AddV2(x=x, y=other)
        del x
        assert alive() is None
    finally:
        gc.enable()


def test_a_kernel_cannot_change_a_python_number_for_other_calls():
    define("Careless(x: T, y: T) -> z: T").kernel(lambda x, y: np.add(x, y, out=y))
    with pytest.raises(errors.InvalidArgumentError, match=r"Careless.*read-only"):
        raw_ops.Careless(x=constant(1.0), y=77.0)
    assert float(constant(0.0) + 77.0) == 77
