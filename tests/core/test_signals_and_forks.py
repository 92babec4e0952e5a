"""A signal handler's exception reaches the caller and changes nothing; forks and new threads start clean."""

import ast
import asyncio
import contextlib
import contextvars
import itertools
import random
import re
import signal
import sys
import threading

import numpy as np
import pytest
from fresh import ROOT, python

import oprack
from oprack import errors, raw_ops
from oprack.pack import check_file_access, define, restrict_file_access
from oprack.pack.process import ScopeVar, defer_signals, raise_if_signal
from oprack.pack.runtime import VariableState, interceptors, unobserved

# Workers in processes of their own, and the checker of kernels.
RUN_APART = "plugins/slim/src/oprack_slim/_worker.py", "plugins/kit/"

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and fork")


@pytest.fixture
def on_signal():
    before = signal.getsignal(signal.SIGPROF)
    yield lambda handler: signal.signal(signal.SIGPROF, handler)
    signal.signal(signal.SIGPROF, before)


def raising(error):
    def handler(number, frame):
        del number, frame
        raise error

    return handler


def strike():
    signal.raise_signal(signal.SIGPROF)


@pytest.mark.parametrize("kind", [ValueError, TimeoutError, errors.DeadlineExceededError])
@pytest.mark.parametrize("where", ["check", "kernel"])
def test_a_handlers_exception_is_not_taken_for_the_ops(on_signal, kind, where):
    op = define("Struck(x: T) -> y: T")
    op.check(lambda x: (where == "check" and strike(), x.shape)[1])
    op.kernel(lambda x: (where == "kernel" and strike(), x)[1])
    on_signal(raising(error := kind("late")))
    with pytest.raises(kind) as caught:
        raw_ops.Struck(x=1.0)
    assert caught.value is error and str(error) == "late"
    on_signal(signal.SIG_IGN)
    assert float(raw_ops.Struck(x=1.0)) == 1


def test_a_handler_that_removed_itself_is_known_and_other_errors_are_not(on_signal):
    def once(*arguments):
        on_signal(signal.SIG_IGN)
        raise TimeoutError

    def swallow(work):
        try:
            work()
        except Exception as error:
            raise_if_signal(error)

    on_signal(once)
    swallow(lambda: 1 / 0)
    with pytest.raises(TimeoutError):
        swallow(strike)


def test_deferred_signals_are_handled_afterwards(on_signal):
    on_signal(handler := raising(TimeoutError))
    done = []
    with pytest.raises(TimeoutError):
        defer_signals(lambda: done.append(defer_signals(strike)))
    assert done == [None] and signal.getsignal(signal.SIGPROF) is handler


def test_a_timeout_during_a_lazy_import_leaves_the_module_usable():
    code = """
        import signal, sys, warnings, oprack
        warnings.simplefilter("error")
        def alarm(*_):
            raise TimeoutError
        class Striker:
            def find_spec(self, name, *_):
                if name == "oprack_math._rules":
                    signal.raise_signal(signal.SIGALRM)
        signal.signal(signal.SIGALRM, alarm)
        sys.meta_path.insert(0, Striker())
        for _ in range(2):
            try:
                print(float(oprack.raw_ops.AddV2(x=1.0, y=2.0)))
            except TimeoutError:
                print("timeout")
    """
    assert python(code).split() == ["timeout", "3.0"]


def test_no_broad_except_clause_can_swallow_a_handlers_exception():
    careless = []
    for path in [*ROOT.glob("core/src/**/*.py"), *ROOT.glob("[okp]*/*/src/**/*.py")]:
        if "Exception" not in (text := path.read_text()) or path.relative_to(ROOT).as_posix().startswith(RUN_APART):
            continue
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.ExceptHandler) and re.search(r"(?<![\w.])Exception", ast.unparse(node.type)):
                is_careful = re.search(r"_signal\(|reraise\(|^raise$", ast.unparse(node.body), re.M)
                careless += [] if is_careful else [f"{path.relative_to(ROOT)}:{node.lineno}"]
    assert not careless, "\n".join(careless)


def is_free(state):
    thread = threading.Thread(target=state.read, daemon=True)
    thread.start()
    thread.join(10)
    return not thread.is_alive()


@pytest.fixture
def interrupted():
    """Repeats some work until a timer stops it, many times, at seeded moments."""

    def run(work, times=300):
        rng = random.Random(0)
        for _ in range(times):
            with contextlib.suppress(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, rng.uniform(2e-5, 3e-4))
                for _ in itertools.repeat(None, 1_000_000):
                    work()
                pytest.fail("the interrupt was swallowed")
            yield

    before, timer = signal.signal(signal.SIGALRM, signal.default_int_handler), signal.setitimer(signal.ITIMER_REAL, 0)
    yield run
    signal.signal(signal.SIGALRM, before)
    signal.setitimer(signal.ITIMER_REAL, *timer)


def test_ctrl_c_leaves_no_variable_locked(interrupted):
    state = VariableState(oprack.float32)
    state.assign(np.zeros(1))

    def update():
        with state.update():
            pass

    assert all(is_free(state) for _ in interrupted(update))


@pytest.mark.parametrize(
    "make",
    [
        oprack.GradientTape,
        lambda: oprack.device("CPU:0"),
        unobserved,
        lambda: restrict_file_access(lambda path, write: False),
        lambda: oprack.profiler.trace(quiet=True),
    ],
    ids=["tape", "device", "unobserved", "file access", "profiler"],
)
def test_ctrl_c_leaves_no_scope_entered(interrupted, make):
    def enter():
        with make():
            pass

    def run():
        enter()
        with oprack.pack.using("numpy"):
            outside = list(interceptors())
            for _ in interrupted(enter):
                assert list(interceptors()) == outside
                check_file_access("anything")

    contextvars.copy_context().run(run)


def test_a_thread_that_inherits_the_context_is_outside_the_tape():
    x = oprack.constant(3.0)
    with oprack.GradientTape() as tape:
        tape.watch(x)
        raw_ops.Square(x=x)  # So that the thread takes the fast path.
        y = asyncio.run(asyncio.to_thread(raw_ops.Square, x=x)) + x
    assert float(tape.gradient(y, x)) == 1


def test_tasks_have_their_own_scopes():
    variable = ScopeVar("name", "none")

    async def task(name):
        with variable.scoped(name):
            await asyncio.sleep(0)
            return variable.get(), await asyncio.to_thread(variable.get)

    async def both():
        return await asyncio.gather(task("a"), task("b"))

    assert asyncio.run(both()) == [("a", "none"), ("b", "none")] and variable.get() == "none"


FORK = """
        import os, signal, sys, threading, time, numpy as np, oprack
        def in_child(work):
            if not (child := os.fork()):
                signal.alarm(20)
                print(work(), flush=True)
                os._exit(0)
            os.waitpid(child, 0)
        began = threading.Event()
"""


def test_a_fork_waits_for_an_update():
    code = """
        state = oprack.pack.runtime.VariableState(oprack.int32)
        state.assign(np.zeros(2))
        def update():
            with state.update() as buffer:
                buffer[0] = 1
                began.set()
                time.sleep(0.2)
                buffer[1] = 1
        threading.Thread(target=update).start()
        began.wait()
        in_child(state.read)
    """
    assert python(FORK + "        import oprack.pack.runtime" + code) == "[1 1]"


def test_a_child_forked_during_a_lazy_import_has_the_module():
    code = """
        def linger(frame, event, argument):
            if frame.f_globals.get("__name__") == "oprack_math._rules" and not began.is_set():
                began.set()
                time.sleep(0.2)
        threading.setprofile(linger)
        add = lambda: float(oprack.raw_ops.AddV2(x=1.0, y=2.0))
        threading.Thread(target=add).start()
        assert began.wait(20)
        in_child(add)
    """
    assert python(FORK + code) == "3.0"


def test_a_forked_child_can_use_its_parents_parallel_device():
    code = """
        [cpu] = oprack.config.list_physical_devices("CPU")
        oprack.config.set_logical_device_configuration(cpu, [oprack.config.LogicalDeviceConfiguration()] * 2)
        device = oprack.ParallelDevice(["CPU:0", "CPU:1"])
        def double():
            with device:
                return list(map(int, device.unpack(device.pack([1, 2]) * 2)))
        double()
        in_child(double)
    """
    assert python(FORK + code) == "[2, 4]"


def test_a_signal_at_any_step_of_a_deferral_leaves_the_handler_installed():
    def handler(number, frame):
        raise TimeoutError

    def watch(frame, event, argument):
        if frame.f_globals["__name__"] == defer_signals.__module__ and next(countdown) == 0:
            strike()

    usual = signal.signal(signal.SIGPROF, handler)
    try:
        for steps in itertools.count():
            countdown = itertools.count(steps, -1)
            try:
                sys.setprofile(watch)
                defer_signals(int)
            except TimeoutError:
                assert signal.getsignal(signal.SIGPROF) is handler
            else:
                assert next(countdown) >= 0, "the signal was lost"
                break
            finally:
                sys.setprofile(None)
    finally:
        signal.signal(signal.SIGPROF, usual)
