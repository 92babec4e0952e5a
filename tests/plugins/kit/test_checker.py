"""The checker passes right ops, and catches a deliberately wrong one for each of its checks."""

import gc
import itertools
import os
import platform
import re
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from fresh import run

import oprack
from oprack import errors, raw_ops
from oprack.pack import COMPLEX, FLOATS, Checked, box, conj, define, require, require_indices, require_rank
from oprack_kit.testing import check_op, integers, sample, uniform

WRONG_C = Path(__file__).with_name("wrong_kernels.c").read_text()
numbers = itertools.count()
with_glibc = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc's allocator")


def make_op(kernel, gradient=None, check=lambda x: x.shape, signature="(x: T) -> y: T", name=None, **options):
    name = name or f"_Checked{next(numbers)}"
    op = define(name + signature, **({"T": FLOATS} if ": T" in signature else {}) | options)
    op.check(check)
    op.kernel(kernel)
    if gradient:
        op.gradient("x")(gradient)
    return name


def fails(message, *arguments, **options):
    with pytest.raises(AssertionError, match=message):
        check_op(*arguments, **options)()


@pytest.fixture(scope="module")
def c_kernels():
    """Internal ops, so that no listing of ops in another test sees them."""
    for name in re.findall(r"^(?:KERNEL|IN_TASKS)\((\w+)", WRONG_C, re.M):
        make_op(lambda x: 2 * x, name=f"_Doubles_{name}")
    oprack.compile_op_library(WRONG_C.replace('"Doubles_', '"_Doubles_'))


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        ("wrong_value", r"y from user \(C; T=float32\), against user \(NumPy\).* at \[2\]"),
        ("wrong_when_odd", "each size 4 made (37|131): y from user"),
        ("wrong_when_scalar", "scalar inputs: y from user"),
        ("refuses_empty", "made 0: .* gives .*empty.*, but user .NumPy. gives 'a result'"),
        ("changes_input", "changed its input x"),
        ("skips_zeros", "does not write all of y"),
        ("writes_past_end", "writes outside y"),
        ("reads_past_end", "crashed with SIG(SEGV|BUS)"),
        ("wrong_in_place", "is wrong in place on x"),
        ("depends_on_threads", "different bits in y with 1 thread and with 4"),
        ("crashes", "sample 1 with T=float32: it crashed with SIGABRT"),
        ("hangs", "it hangs"),
    ],
)
def test_wrong_c_kernels(c_kernels, kernel, message):
    timeout = 0.5 if kernel == "hangs" else 2
    fails(message, f"_Doubles_{kernel}", sample(x=np.array([1.5, 0, -3, 0.25])), timeout=timeout)


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        ("reads_before_start", "reads before the start of an input"),
        ("overruns_scratch", "writes outside its shared scratch"),
        ("overruns_worker_scratch", "past the end of its state or its scratch"),
        ("trusts_scratch", "reads scratch that it has not written"),
        ("writes_state", "writes to its state in `run`"),
        ("borrows_state", "writes to its state in `run`"),
        ("counts_on_order", "has a race: its tasks count on running in order"),
        pytest.param("leaks", r"leaks about \d+ bytes in each `run`", marks=with_glibc),
        pytest.param("leaks_in_prepare", r"leaks about \d+ bytes in each `prepare`", marks=with_glibc),
    ],
)
def test_c_kernels_that_give_right_answers_by_luck(c_kernels, kernel, message):
    fails(message, f"_Doubles_{kernel}", sample(x=np.float32([1.5, 0, -3, 0.25])), dtypes=False)


@pytest.mark.filterwarnings("error:check_op. two tasks")
def test_tasks_that_share_scratch_are_found_whether_or_not_threads_collide(c_kernels):
    with pytest.raises((AssertionError, UserWarning), match="same bytes of the scratch of worker 0"):
        check_op("_Doubles_shares_scratch", sample(x=uniform(9)), dtypes=False)()


@pytest.mark.parametrize(
    ("kernel", "message"),
    [("misspells_attr", "the attr 'alfa', which the op does not have"), ("counts_atomically", "its local variables")],
)
def test_what_may_be_meant_is_only_reported(c_kernels, kernel, message):
    with pytest.warns(UserWarning, match=message):
        check_op(f"_Doubles_{kernel}", sample(x=uniform(4)), dtypes=False, timeout=2)()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kernel", ["right", "uses_own_scratch", "asks_for_attr"])
def test_right_c_kernels(c_kernels, kernel):
    check_op(f"_Doubles_{kernel}", sample(x=uniform(4)), reference=lambda x: x + x)()


@pytest.mark.filterwarnings("error")
def test_a_kernel_may_decline_as_it_runs(c_kernels):
    check_op("_Doubles_declines_negatives", sample(x=np.array([1.5, -3, 2])), sample(x=np.array([1.5, 3, 2])))()


@with_glibc
def test_an_unwritten_output_of_data_dependent_size(c_kernels):
    fails("does not write all of y", "_Doubles_allocates_unwritten", sample(x=[1.0]))


def in_place(x):
    x.flags.writeable = True
    x += 1
    return x


@pytest.mark.parametrize(
    ("kernel", "check", "message"),
    [
        (lambda x: x + 1e-4, lambda x: x.shape, r"sample 1: y from user .NumPy.: 6 of 6 values differ; at \[0, 0\]"),
        (lambda x: x.T, lambda x: x.shape, r"has shape \(3, 2\), but the check said \(2, 3\)"),
        (lambda x: x, lambda x: (None, 7), r"has the shape \[2, 3\], but the check said \[None, 7\]"),
        (lambda x: x + 0j, lambda x: x.shape, "ComplexWarning"),
        (in_place, lambda x: x.shape, "changed its input x"),
        (lambda x: x + (x.dtype == np.float32), lambda x: x.shape, "with T=float16: y against float64"),
        (lambda x: x + 0 * x.max(), lambda x: x.shape, "lets a bare ValueError escape"),
        (lambda x: x, lambda x: (x.shape[0], *x.shape[1:]), "scalar inputs|of shape ..: the op lets a bare IndexError"),
        (lambda x: x if x.ndim == 2 else x.nonsense, lambda x: x.shape, "not AttributeError"),
        (lambda x: os._exit(3), lambda x: x.shape, "ended the process, with status 3"),
    ],
)
def test_wrong_identities(kernel, check, message):
    fails(message, make_op(kernel, check=check), sample(x=uniform(2, 3)), reference=lambda x: x)


def test_a_result_that_changes_from_call_to_call_fails_with_strided_inputs():
    fails("y with strided inputs", make_op(lambda x: x + next(numbers)), sample(x=uniform(2, 3)))


def test_strings_must_be_bytes():
    name = make_op(lambda x: np.full(x.shape, "text", object), signature="(x: string) -> y: string")
    fails("something other than bytes", name, sample(x=["a"]))


def test_expectations():
    name = make_op(lambda x: x, check=lambda x: require_rank("x", x, 1) or x.shape)
    refusal = errors.InvalidArgumentError
    check_op(name, sample(x=[np.nan, np.inf]).gives([np.nan, np.inf]), sample(x=1.0).raises(refusal, "shape []"))()
    check_op(name, sample(x=[1.0]).gives([1.01]).options(rtol=0.1), sample(x=[1.0]).gives(lambda y: y > 0))()
    fails("it is 1.0, not nan", name, sample(x=[1.0]).gives([np.nan]))
    fails("not inf", name, sample(x=[1e38]).gives([np.inf]))
    fails("the shape is", name, sample(x=[1.0]).gives(1.0))
    fails("is not as expected", name, sample(x=[1.0]).gives(lambda y: y < 0))
    fails("2 values are expected", name, sample(x=[1.0]).gives([1.0], [1.0]))
    fails("gave a result", name, sample(x=[1.0]).raises(refusal))
    fails("does not match", name, sample(x=1.0).raises(refusal, "axis"))
    fails("must have rank 1", name, sample(x=1.0).raises(errors.NotFoundError))
    fails("must have rank 1", name, sample(x=1.0))


@pytest.mark.parametrize("dtype", [oprack.float64, oprack.float32])
def test_gradients(dtype):
    def cube(gradient):
        return make_op(lambda x: x**3, gradient, T=dtype), sample(x=uniform(5, 3, dtype=dtype))

    check_op(*cube(lambda grad, x: grad * 3 * x * x))()
    fails("the gradient says", *cube(lambda grad, x: grad * 3.2 * x * x))
    fails("the gradient says 0,", *cube(lambda grad: None))
    fails("the gradient says nan", *cube(lambda grad: grad * np.nan))
    fails(r"the gradient of x is float\d+\[3, 5\]", *cube(lambda grad: raw_ops.Transpose(x=grad, perm=[1, 0])))
    first_only = cube(lambda grad, x: grad * 3 * x * oprack.stop_gradient(x))
    fails("the second gradient says", *first_only)
    check_op(*first_only, gradient=1)()
    check_op(*cube(None))()
    fails("has no gradient", *cube(None), gradient=1)


@pytest.mark.parametrize("draw", range(12))
def test_float32_shows_a_small_error_in_a_gradient_whatever_the_seed(draw):
    def check(factor):
        name = make_op(lambda x: x**3, lambda grad, x: grad * factor * x * x, T=oprack.float32)
        check_op(name, sample(x=uniform(5, 3, dtype="float32")), mutate=False)()

    check(3)
    with pytest.raises(AssertionError, match="the gradient says"):
        check(3.1)


@pytest.mark.parametrize(
    "gradient",
    [
        lambda grad: oprack.constant(grad.numpy() * 2),
        lambda grad, x: grad * (2 + 0 * np.asarray(x)),
        lambda grad, x: grad * 2 if raw_ops.Sum(input=x, axis=0) < 100 else None,
    ],
)
def test_a_gradient_must_not_read_values(gradient):
    fails("reads a tensor's value", make_op(lambda x: 2 * x, gradient), sample(x=uniform(3)), gradient=1)


def test_complex_gradients_are_checked_from_real_samples():
    check_op(make_op(np.square, lambda grad, x: grad * 2 * conj(x), T=FLOATS | COMPLEX), sample(x=uniform(4)))()
    fails("made complex", make_op(np.square, lambda grad, x: grad * 2 * x, T=FLOATS | COMPLEX), sample(x=uniform(4)))


def test_a_gradient_must_have_its_inputs_type():
    name = make_op(lambda x: x, lambda grad: raw_ops.Cast(x=grad, DstT=oprack.float64))
    fails("with T=float32: the gradient of x is float64", name, sample(x=uniform(3)))


def test_kinks_and_jumps_prove_nothing():
    absolute = make_op(np.abs, lambda grad, x: grad * raw_ops.Sign(x=x))
    check_op(absolute, sample(x=[0.0, 1.0]), sample(x=uniform(3)))()
    fails("no sample tests the gradient", absolute, sample(x=[0.0]))
    check_op(make_op(np.sign, lambda grad: None), sample(x=[0.0, 1.0]), sample(x=uniform(3)))()


def test_directions_and_wrt_limit_the_gradient_check():
    def check(x, y):
        require(x.rank == 2 and x.shape[0] == x.shape[1] and not y.rank, "x must be square, and y a scalar")
        return x.shape

    def transposed(grad):
        return raw_ops.Transpose(x=grad, perm=[1, 0])

    arguments = make_op(lambda x, y: x + y, transposed, check, "(x: T, y: T) -> z: T"), sample(x=np.eye(3), y=1.0)
    symmetric = {"x": lambda d: d + d.T}
    check_op(*arguments, wrt=["x"], directions=symmetric)()
    fails("direction of x", *arguments, wrt=["x"])
    fails("direction of y", *arguments, directions=symmetric)
    fails("`wrt` must be a list of names from", *arguments, wrt=["z"])


def test_of_limits_the_gradient_check_to_some_outputs():
    name = make_op(
        lambda x: (x, x), lambda grads: grads[0], lambda x: Checked(x.shape, x.shape), "(x: T) -> y: T, z: T"
    )
    check_op(name, sample(x=uniform(3)), of=["y"])()
    fails("the gradient says", name, sample(x=uniform(3)))


def test_mutations_find_unchecked_indices_attrs_and_sizes():
    def take(x, at):
        require_indices("at", at, x.size)
        return x.ravel()[at]

    arguments = {"check": lambda at: at.shape, "signature": "(x: T, at: int32) -> y: T"}
    call = sample(x=uniform(10), at=integers(3))
    check_op(make_op(take, **arguments), call)()
    careless = make_op(lambda x, at: x.ravel()[at], **arguments)
    fails(r"at with element \d as (100|-?214\d+): the op lets a bare IndexError escape", careless, call)
    check_op(careless, call, mutate=False)()
    name = make_op(lambda x, n: x * (1 // n), signature="(x: T; n: int = 1) -> y: T")
    fails("n=0: the op lets a bare ZeroDivisionError", name, sample(x=[1.0]))
    name = make_op(lambda n: sum(range(n)), None, lambda: (), "(; n: int) -> y: int64")
    fails(r"n=\d{10,}: it hangs", name, sample(n=3), timeout=0.5)


def test_lists_handles_state_and_no_outputs():
    counter = make_op(lambda: box([0]), None, lambda: (), "() -> handle: resource", stateful=True)

    def count(handle):
        require_rank("handle", handle, 0)
        handle.item()[0] += 1
        return handle.item()[0]

    counts = make_op(count, None, lambda: (), "(handle: resource) -> n: int32", stateful=True)
    check_op(counter, sample().gives(lambda handle: handle.item() == [0]))()
    check_op(counts, sample(handle=getattr(raw_ops, counter)).gives(1), sample(handle=getattr(raw_ops, counter)))()
    check_op(make_op(lambda: None, None, lambda: None, "(x: T)", stateful=True), sample(x=1.0).gives())()
    name = make_op(
        lambda xs: (xs[::-1], len(xs)),
        check=lambda xs: Checked([x.shape for x in xs[::-1]], ()),
        signature="(xs: N * T) -> ys: N * T, n: int32",
    )
    check_op(name, sample(xs=[uniform(2), uniform(3)]), reference=lambda xs: (xs[::-1], ...))()
    fails(r"ys\[1\] from user", name, sample(xs=[1.0, 2.0]).gives([2.0, 3.0], 2))


def test_the_test_keeps_its_op_and_samples():
    first, second = sample(x=uniform(3)), sample(x=uniform(3))
    test = check_op("Neg", first, second)
    assert (test.op, test.samples) == ("Neg", (first, second))
    assert not np.array_equal(first.arguments["x"], second.arguments["x"])
    with pytest.raises(TypeError, match="gradeint"):
        check_op("Neg", first, gradeint=False)


def test_under_pytest_a_crash_fails_one_test_and_the_rest_run(tmp_path):
    (tmp_path / "test_it.py").write_text(
        "import os\n"
        "from oprack.pack import define\n"
        "from oprack_kit.testing import check_op, sample\n"
        "define('Dies(x: float32) -> y: float32').kernel(lambda x: os.abort())\n"
        "test_dies = check_op('Dies', sample(x=1.0))\n"
        "test_neg = check_op('Neg', sample(x=1.0).gives(-1.0))\n"
        "def test_other(): pass\n"
    )
    options = "-m", "check_op", "--oprack-seed=1", "--oprack-mutations=8"
    done = run(sys.executable, "-m", "pytest", "-q", *options, cwd=tmp_path, check=False)
    assert "1 failed, 1 passed, 1 deselected" in done.stdout and "SIGABRT" in done.stdout


@pytest.mark.slow
def test_the_time_that_a_large_heap_costs_is_not_taken_for_a_hang(c_kernels, monkeypatch):
    def slow_collection():
        while time.process_time() < 3:  # A forked child's clock starts at zero.
            pass

    monkeypatch.setattr(gc, "collect", slow_collection)
    fails("leaks about", "_Doubles_leaks", sample(x=uniform(4)), dtypes=False, timeout=2)


@with_glibc
@pytest.mark.slow
def test_calls_that_a_check_repeats_do_not_add_up_to_a_hang(c_kernels):
    call = sample(x=np.float32([1.5, 0]))  # A millisecond, and the check makes 1,600 of them.
    fails("leaks about", "_Doubles_leaks_slowly", call, dtypes=False, mutate=False, timeout=1)
