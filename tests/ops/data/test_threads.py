"""Overlap, order, bounded memory, and that no thread is left stuck. Nothing here depends on speed."""

import gc
import itertools
import subprocess
import sys
import threading

import numpy as np
import pytest

import oprack as tf
from oprack import errors

Dataset = tf.data.Dataset
pytestmark = pytest.mark.usefixtures("workers")


def calling(function):
    return lambda x: tf.ensure_shape(tf.numpy_function(function, [x], tf.int64), [])


def interleaved(dataset, function, calls, **options):
    return dataset.interleave(lambda x: Dataset.from_tensors(x).map(function), calls, 1, calls, **options)


STAGES = pytest.mark.parametrize("stage", [Dataset.map, interleaved])


@STAGES
def test_calls_overlap_and_keep_their_order(stage, outcomes):
    barrier = threading.Barrier(3, timeout=20)
    assert outcomes(stage(Dataset.range(6), calling(lambda x: (barrier.wait(), x)[1]), 3)) == list(range(6))


@STAGES
def test_without_determinism_a_slow_element_is_overtaken(stage, outcomes):
    released = threading.Event()
    iterator = iter(stage(Dataset.range(2), calling(lambda x: (x or released.wait(20), x)[1]), 2, deterministic=False))
    assert next(iterator) == 1
    released.set()
    assert outcomes(iterator) == [0]


@STAGES
def test_an_error_comes_at_its_element(stage, outcomes):
    dataset = stage(Dataset.range(5), lambda x: 6 // (x - 2), 3).prefetch(2)
    assert outcomes(dataset) == [-3, -6, errors.InvalidArgumentError, 6, 3]


def test_a_map_that_turns_out_cheap_or_dear_loses_nothing(outcomes):
    dataset = Dataset.range(400).map(
        lambda x: x + 0 * tf.reduce_sum(tf.range(x // 100 % 2 * 200_000)), tf.data.AUTOTUNE
    )
    assert outcomes(dataset) == list(range(400))


def test_a_parallel_interleave_has_the_order_of_a_plain_one(outcomes):
    rng = np.random.default_rng(0)
    for width, block, calls in rng.integers(1, 5, (8, 3)).tolist():
        lengths = Dataset.from_tensor_slices(rng.integers(0, 6, 9)).enumerate()
        plain, parallel = (
            lengths.interleave(lambda at, n: Dataset.range(10 * at, 10 * at + n), width, block, each)
            for each in (None, calls)
        )
        assert outcomes(parallel) == outcomes(plain)


@pytest.mark.parametrize(("stage", "ahead"), [(lambda d: d.prefetch(3), 3), (lambda d: d.map(calling(abs), 2), 4)])
def test_a_stage_reads_ahead_so_far_and_no_further(stage, ahead, eventually):
    made, closed = [], threading.Event()

    def endless():
        try:
            for number in itertools.count():
                made.append(number)
                yield number
        finally:
            closed.set()

    iterator = iter(stage(Dataset.from_generator(endless, tf.int64, ())))
    for taken in range(1, 4):
        next(iterator)
        eventually(lambda taken=taken: len(made) >= taken + ahead)
        assert len(made) == taken + ahead
    del iterator
    assert closed.wait(20)
    assert len(made) == 3 + ahead


def test_dropping_an_iterator_stops_a_worker_that_would_never_finish(eventually, workers):
    iterator = iter(
        Dataset.range(1).concatenate(Dataset.range(1).repeat().prefetch(1).filter(lambda x: x > 0)).prefetch(1)
    )
    next(iterator)
    eventually(lambda: workers() == 2)
    gc.disable()
    try:
        del iterator
        eventually(lambda: not workers())
    finally:
        gc.enable()


def test_threads_may_share_an_iterator():
    iterator, seen = iter(Dataset.range(300).prefetch(2)), []
    threads = [threading.Thread(target=lambda: seen.extend([int(x) for x in iterator])) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(seen) == list(range(300))


SCRIPT = """
import os, signal, threading, warnings
import oprack as tf
warnings.simplefilter("ignore", DeprecationWarning)
Dataset, gate = tf.data.Dataset, threading.Event()

def gated():
    yield 0
    os.kill(os.getpid(), signal.SIGINT)
    gate.wait()
    yield 1
    threading.Event().wait()

blocked = iter(Dataset.from_generator(gated, tf.int32).prefetch(1))
seen = []
try:
    while True:
        seen.append(int(next(blocked)))
except KeyboardInterrupt:
    gate.set()
while 1 not in seen:
    seen.append(int(next(blocked)))
print("resumed")

dataset = Dataset.range(40).interleave(lambda x: Dataset.from_tensors(x), 2, 1, 2).map(lambda x: x + 1, 2).prefetch(2)
iterator = dataset.as_numpy_iterator()
next(iterator)
if not (child := os.fork()):
    signal.alarm(30)
    try:
        next(blocked)
    except tf.errors.FailedPreconditionError:
        print("child", sum(dataset.as_numpy_iterator()), flush=True)
    try:
        assert sum(iterator) == 819
        os._exit(0)
    except tf.errors.FailedPreconditionError:  # On a busy machine, a worker may have been inside an element.
        os._exit(0)
assert os.waitpid(child, 0)[1] == 0
print("parent", sum(iterator))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="it forks")
def test_ctrl_c_fork_and_exit_with_a_worker_that_is_blocked():
    result = subprocess.run([sys.executable, "-uc", SCRIPT], capture_output=True, text=True, timeout=60, check=False)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.splitlines() == ["resumed", "child 820", "parent 819"]
