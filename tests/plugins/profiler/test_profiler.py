import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from fresh import python

import oprack as tf
from oprack import errors, profiler, raw_ops
from oprack.pack import FLOATS, elementwise, using
from oprack.pack.runtime import innermost_interceptor

X = np.ones((2, 3), np.float32)
elementwise("_Dawdle(x: T) -> y: T", "Takes its time.", lambda x: time.sleep(0.02) or x, T=FLOATS)


def names(profile):
    return [event.name for event in profile.events]


def test_a_trace_has_each_op_inside_its_span(tmp_path):
    path = tmp_path / "new/trace.json"
    with profiler.trace(path, quiet=True), profiler.span('step "1"', number=1, loss=float("nan")):
        raw_ops.MatMul(a=X, b=X, transpose_b=True)
        with using("numpy"):
            raw_ops.Unique(x=[1, 1, 2])
    thread, span, product, unique = json.loads(path.read_text(), parse_constant=pytest.fail)["traceEvents"]
    assert thread["args"] == {"name": threading.current_thread().name}
    assert product["tid"] == thread["tid"] == threading.get_native_id()
    assert (span["name"], span["args"]) == ('step "1"', {"number": 1, "loss": "nan"})
    assert span["ts"] < product["ts"] < product["ts"] + product["dur"] < unique["ts"] < span["ts"] + span["dur"]
    assert product["args"].pop("kernel").startswith("cpu (C")
    sizes = {"inputs": ["float32[2, 3]"] * 2, "outputs": ["float32[2, 2]"], "input_bytes": 48, "output_bytes": 16}
    assert product["args"] == {**sizes, "pack": "cpu", "fallback": False}
    assert unique["args"]["outputs"] == ["int32[2]", "int32[3]"] and unique["cat"] == "fallback"
    assert list(path.parent.iterdir()) == [path]


def test_the_table_names_the_kernel_to_write_next(capsys):
    with profiler.trace() as profile:
        raw_ops._Dawdle(x=raw_ops._Dawdle(x=raw_ops.Exp(x=tf.Variable(X))))
        raw_ops.Reshape(tensor=X, shape=[6])
    table = capsys.readouterr().err
    name, calls, milliseconds, *_ = table.splitlines()[1].split()
    assert (name, calls) == ("_Dawdle", "2") and float(milliseconds) >= 40
    assert table.count("<- fallback") == 1 and "next: _Dawdle" in table and table == profile.table() + "\n"


@pytest.mark.parametrize("wrap", [lambda f: f, tf.function], ids=["eager", "graph"])
def test_what_a_numpy_kernel_leaves_to_c_is_no_fallback(wrap):
    draw = wrap(lambda: raw_ops.RandomUniform(shape=[100_000], dtype=tf.float32))
    with profiler.trace(quiet=True) as profile:
        draw()
    outer, inner = profile.events
    assert (outer.details["fallback"], inner.name, inner.details["fallback"]) == (True, "_PhiloxDraw", False)
    assert outer.own_time == outer.duration - inner.duration


def test_a_private_op_that_is_called_directly_is_one_event():
    with profiler.trace(quiet=True) as profile:
        raw_ops._TanhSlope(x=X, y=X)
    assert names(profile) == ["_TanhSlope"]


def test_a_graph_shows_what_runs_and_not_what_was_traced():
    f = tf.function(lambda x: tf.while_loop(lambda i, x: i < 3, lambda i, x: (i + 1, raw_ops.Sin(x=x)), (0, x))[1])
    g = tf.function(lambda x: raw_ops.Cos(x=x) * raw_ops.Tan(x=1.0))
    with profiler.trace(quiet=True) as profile:
        results = f(X), g(X)
    assert [names(profile).count(name) for name in ("Sin", "Cos", "Tan")] == [3, 1, 0]
    np.testing.assert_array_equal(results, (f(X), g(X)))


def test_scopes_and_tapes_around_a_trace_still_apply():
    v = tf.Variable(X)
    with using("numpy"), tf.GradientTape() as tape, profiler.trace(quiet=True) as profile:
        y = raw_ops.Square(x=v)
    assert profile.events[-1].details["pack"] == "math" and innermost_interceptor() is None
    with profiler.trace(quiet=True) as outer, profiler.trace(quiet=True) as inner:
        assert (tape.gradient(y, v).numpy() == 2).all()
    assert "Mul" in names(inner) and names(inner) == names(outer)


def test_new_threads_are_followed_and_old_ones_within_spans():
    with ThreadPoolExecutor(1, "old") as old, ThreadPoolExecutor(1, "new") as new:
        old.submit(int).result()
        with profiler.trace(quiet=True) as profile:
            new.submit(raw_ops.Sin, x=X).result()
            old.submit(profiler.span("job")(raw_ops.Cos), x=X).result()
        new.submit(raw_ops.Tan, x=X).result()
        assert new.submit(innermost_interceptor).result() is old.submit(innermost_interceptor).result() is None
    assert [(e.name, e.thread) for e in profile.events] == [("Sin", "new_0"), ("job", "old_0"), ("Cos", "old_0")]
    assert threading.getprofile() is None


def test_a_failure_is_traced_and_a_bad_path_fails_first(tmp_path):
    with pytest.raises(errors.InvalidArgumentError), profiler.trace(tmp_path / "t", quiet=True):
        raw_ops.GatherV2(params=X, indices=[9], axis=0)
    assert "GatherV2" in (tmp_path / "t").read_text()
    for path in (tmp_path, tmp_path / "t/inside"):
        with pytest.raises(errors.FailedPreconditionError, match="cannot write a trace"), profiler.trace(path):
            pytest.fail("the block ran")
    assert innermost_interceptor() is None


def test_a_full_trace_says_so(monkeypatch):
    monkeypatch.setattr("oprack_profiler.recording.MAX_EVENTS", 2)
    with profiler.trace(quiet=True) as profile:
        assert [int(raw_ops.Neg(x=n)) for n in range(5)] == [0, -1, -2, -3, -4]
    assert len(profile.events) == 2 and "last 3 events" in profile.table()


def test_it_is_not_even_imported_until_used():
    assert python("import sys, oprack; oprack.raw_ops.Neg(x=1); print('oprack_profiler' in sys.modules)") == "False"


@pytest.fixture
def run_counter(tmp_path, capsys):
    """Runs `oprack run --profile` on a model that counts its calls. It returns that count, and the report."""
    from oprack.pack import provided

    model = tf.Module()
    model.calls = tf.Variable(0)
    model.f = tf.function(
        lambda x: {"calls": model.calls.assign_add(1), "y": tf.linalg.det(x[:, :2])}, [tf.TensorSpec([2, 3])]
    )
    tf.saved_model.save(model, tmp_path / "model", signatures=model.f)
    np.save(tmp_path / "x.npy", X)

    def run(*options):
        arguments = [tmp_path / "model", "--input", tmp_path / "x.npy", "--profile", tmp_path / "trace.json", *options]
        assert provided("command", "run")([*map(str, arguments)]) == 0
        printed = capsys.readouterr()
        return json.loads(printed.out)["calls"], printed.err

    return run


@pytest.mark.parametrize("options, calls", [([], 10), (["--warmup", 0, "--repeat", 3], 3), (["--allow-write", "."], 1)])
def test_run_profiles_warm_calls_and_gives_the_first_ones_result(run_counter, tmp_path, options, calls):
    result, report = run_counter(*options)
    row = next(line for line in report.splitlines() if line.startswith("MatrixDeterminant"))
    assert result == 1 and int(row.split()[1]) == calls
    assert (tmp_path / "trace.json").read_text().count('"MatrixDeterminant"') == calls
    assert "Loading the model" in report and "compiling" in report


@pytest.mark.parametrize("options", [["--repeat", 0], ["--warmup", -1]])
def test_run_refuses_counts_that_make_no_sense(run_counter, capsys, options):
    with pytest.raises(SystemExit):
        run_counter(*options)
    assert "must be at least" in capsys.readouterr().err


def test_the_table_fits_in_120_columns():
    with profiler.trace(quiet=True) as profile, profiler.span("a long name " * 20):
        raw_ops.ConcatV2(values=[X, X], axis=0)
    assert max(map(len, profile.table().splitlines())) <= 120 and "complex" not in profile.table()


def test_a_graph_times_each_call_and_sees_shapes_that_depend_on_data():
    f = tf.function(lambda x: raw_ops.Unique(x=raw_ops._Dawdle(x=x)).y)
    with profiler.trace(quiet=True) as profile:
        f(tf.constant([1.0, 1.0, 2.0]))
    slow, unique = profile.events
    assert slow.duration >= 20e6 and unique.start >= slow.start + slow.duration
    assert unique.details["outputs"] == ["float32[2]", "int32[3]"]
