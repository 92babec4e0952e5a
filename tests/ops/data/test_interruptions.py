"""Errors, signals and saves in the middle of a pass leave no wrong data behind."""

import itertools
import os
import signal

import pytest

import oprack as tf
from oprack import errors, raw_ops
from oprack_compat import settings
from oprack_data.runtime import ahead

Dataset = tf.data.Dataset
numbers, BAD = Dataset.range, errors.InvalidArgumentError
pytestmark = pytest.mark.usefixtures("workers")


@pytest.fixture(params=[TimeoutError, errors.DeadlineExceededError])
def timeout(request):
    """The class that SIGUSR1 raises."""

    def handler(number, frame):
        raise request.param("too slow")

    usual = signal.signal(signal.SIGUSR1, handler)
    yield request.param
    assert signal.signal(signal.SIGUSR1, usual) is handler


def striking(at):
    """An identity function, in which a signal arrives when it first gets `at`."""
    pending = {at}

    def identity(x):
        if int(x) in pending:
            pending.clear()
            signal.raise_signal(signal.SIGUSR1)
        return x

    return lambda x: tf.ensure_shape(tf.numpy_function(identity, [x], tf.int64), [])


STAGES = {
    "map": lambda f: numbers(4).map(f),
    "filter": lambda f: numbers(4).filter(lambda x: f(x) < 9),
    "take_while": lambda f: numbers(4).take_while(lambda x: f(x) < 9),
    "scan": lambda f: numbers(4).scan(0, lambda state, x: (state, f(x))),
    "flat_map": lambda f: numbers(4).flat_map(lambda x: Dataset.from_tensors(f(x))),
    "group": lambda f: numbers(4).group_by_window(f, lambda _, window: window, 1),
    "batch": lambda f: numbers(4).map(f).batch(4).unbatch().ignore_errors(),
    "zip": lambda f: numbers(4).map(f).enumerate().map(lambda at, x: 2 * at - x),
    "window": lambda f: numbers(4).map(f).window(2).flat_map(lambda window: window),
}


@pytest.mark.parametrize("stage", STAGES)
def test_an_interrupted_element_is_computed_again(stage, timeout):
    iterator, found = iter(STAGES[stage](striking(2))), []
    with pytest.raises(timeout):
        found.extend(iterator)
    assert [int(x) for x in [*found, *iterator]] == [0, 1, 2, 3]


def test_so_is_one_that_a_parallel_map_computes_on_the_consumers_thread(timeout, monkeypatch):
    monkeypatch.setattr(ahead, "_CONVINCED", 0)
    iterator = iter(numbers(3).map(striking(0), tf.data.AUTOTUNE))
    with pytest.raises(timeout):
        next(iterator)
    assert [int(x) for x in iterator] == [0, 1, 2]


def test_an_interrupted_generator_does_not_seem_used_up(timeout):
    def generate():
        signal.raise_signal(signal.SIGUSR1)
        yield 1

    iterator = iter(Dataset.from_generator(generate, tf.int32))
    with pytest.raises(timeout):
        next(iterator)
    with pytest.raises(errors.AbortedError):
        next(iterator)


def test_a_signal_while_an_iterator_is_freed_reaches_the_caller(timeout, monkeypatch):
    close, signals = ahead.Ahead.close, [signal.SIGUSR1]

    def struck(self):
        while signals:
            signal.raise_signal(signals.pop())
        close(self)

    monkeypatch.setattr(ahead.Ahead, "close", struck)
    iterators = [iter(numbers(99).prefetch(1))]
    next(iterators[0])
    with pytest.raises(timeout):
        iterators.clear()
        os.getpid()


@pytest.mark.parametrize("name", ["", "file"])
def test_a_pass_that_fails_is_not_cached(tmp_path, name, outcomes):
    is_broken = [True]

    def generate():
        yield 0
        if is_broken:
            raise ValueError("the disk is away")
        yield 1

    dataset = Dataset.from_generator(generate, tf.int32).cache(name and tmp_path / name).prefetch(2)
    assert outcomes(dataset) == [0, BAD]
    is_broken.clear()
    assert outcomes(dataset) == [0, 1]


def test_a_cache_is_whole_once_it_has_given_its_last_element(outcomes):
    calls = tf.Variable(0)
    dataset = numbers(3).map(lambda _: calls.assign_add(1)).cache().take(3)
    assert outcomes(dataset) == outcomes(dataset) == [1, 2, 3]


def test_an_error_takes_its_turn_in_a_parallel_interleave(outcomes):
    failing = numbers(3).map(lambda x: x + 0 * (1 // (x - 1)))
    assert outcomes(numbers(2).interleave(lambda _: failing, 2, 1, 2)) == [0, 0, BAD, BAD, 2, 2]


def test_a_position_is_right_if_a_worker_starts_an_epoch_during_the_save(monkeypatch, eventually):
    def make():
        return numbers(4).shuffle(4, seed=1).repeat().prefetch(1).as_numpy_iterator()

    first, second, save, nudge, held = make(), make(), ahead.Ahead.save, ahead._nudge, []
    for _ in range(3):
        next(first)
    cursor = first._iterator._state._pass.cursor
    eventually(lambda: cursor._slots)
    held.append(cursor._slots.pop())  # As after a `next`, before the worker has woken.

    def overtaken(self):
        state = save(self)
        if held:
            held.clear()
            nudge(self._room)
            eventually(lambda: self._slots)
        return state

    monkeypatch.setattr(ahead.Ahead, "save", overtaken)
    second.restore(first.save())
    assert list(itertools.islice(second, 12)) == list(itertools.islice(first, 12))


@pytest.mark.parametrize("stage", ["map", "interleave"])
def test_op_determinism_makes_parallel_effects_come_in_order(stage, monkeypatch, outcomes, workers):
    monkeypatch.setattr(settings, "_settings", settings._Settings())
    tf.config.experimental.enable_op_determinism()
    calls = tf.Variable(0)
    if stage == "map":
        dataset = numbers(20).map(lambda _: calls.assign_add(1), 4, deterministic=False)
    else:
        dataset = numbers(4).interleave(lambda _: numbers(5).map(lambda _: calls.assign_add(1)), 4, 1, 4, False)
    iterator = iter(dataset)
    assert next(iterator) == 1
    assert workers() <= 1
    assert outcomes(iterator) == list(range(2, 21))


def test_matching_files_follow_their_patterns(tmp_path, outcomes):
    for name in ("b.x", "a.x", "c.y"):
        (tmp_path / name).touch()
    handle = raw_ops.MatchingFilesDataset(patterns=[f"{tmp_path}/*.y", f"{tmp_path}/*.x"])
    paths = outcomes(Dataset(handle, tf.TensorSpec([], tf.string)))
    assert [os.path.basename(path) for path in paths] == [b"c.y", b"a.x", b"b.x"]


def test_examples_are_parsed_in_the_order_of_their_keys(outcomes):
    example = b"\n\x0c\n\n\n\x01b\x12\x05\x1a\x03\n\x01\x07"  # The feature b is [7].
    handle = raw_ops.ParseExampleDatasetV2(
        input_dataset=Dataset.from_tensors([example, b""])._handle,
        num_parallel_calls=2,
        dense_defaults=[tf.constant(-1, tf.int64), tf.constant(0.5)],
        sparse_keys=[],
        dense_keys=["b", "a"],
        sparse_types=[],
        dense_shapes=[[], []],
        output_types=[tf.float32, tf.int64],
        output_shapes=[[2], [2]],
    )
    specs = tf.TensorSpec([2], tf.float32), tf.TensorSpec([2], tf.int64)
    assert outcomes(Dataset(handle, specs)) == [([0.5, 0.5], [7, -1])]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("compression", [None, "GZIP"])
def test_a_forked_child_leaves_its_parents_cache_file_alone(tmp_path, compression, outcomes):
    dataset = numbers(5).snapshot(tmp_path, compression)
    iterator = iter(dataset)
    next(iterator)
    if not (child := os.fork()):
        try:
            list(iterator)
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    assert outcomes(iterator) == [1, 2, 3, 4]
    assert outcomes(dataset) == [0, 1, 2, 3, 4]
