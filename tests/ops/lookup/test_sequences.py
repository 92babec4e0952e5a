"""Mutable tables against a dict, through many changes, from several threads, and when interrupted."""

import contextlib
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import oprack as tf
from oprack import lookup


def make(dense, key_type, default):
    default = tf.constant(default)
    if not dense:
        return lookup.experimental.MutableHashTable(key_type, default.dtype, default)
    marks = ("", "$") if key_type is tf.string else (2**31 - 1, 2**31 - 2)
    return lookup.experimental.DenseHashTable(key_type, default.dtype, default, *marks, initial_num_buckets=4)


def items(table):
    keys, values = (column.numpy() for column in table.export())
    if isinstance(table, lookup.experimental.DenseHashTable):
        used = keys[:, 0] != (b"" if table.key_dtype is tf.string else 2**31 - 1)
        keys, values = keys[used, 0], values[used] if values.shape[1] > 1 else values[used, 0]
    return list(zip(keys.tolist(), values.tolist()))


@pytest.mark.parametrize("dense", [False, True])
@pytest.mark.parametrize(
    ("key_type", "default"),
    [(tf.int64, -1), (tf.int32, [0.5, 1.5]), (tf.int64, b"none"), (tf.int32, [b"a", b"b"]), (tf.string, [1, 2, 3])],
)
def test_random_changes(dense, key_type, default):
    random, table, expected = np.random.default_rng(0), make(dense, key_type, default), {}
    bound = 2**62 if key_type is tf.int64 else 2**30
    known = np.concatenate([np.arange(-5, 5), random.integers(-bound, bound, 6000)])

    def typed(numbers, dtype):
        return (tf.as_string(numbers) if dtype is tf.string else tf.cast(numbers, dtype)).numpy()

    for _ in range(60):
        count = random.choice([0, 1, 1, 2, 16, 17, 300, 3000])
        keys = typed(random.choice(known[: random.choice([10, 400, 6000])], count), key_type)
        values = typed(random.integers(99, size=(count, *np.shape(default))), table.value_dtype)
        action = random.integers(5)
        if action < 2:
            table.insert(keys, values)
            expected.update(zip(keys.tolist(), values.tolist()))
        elif action == 2:
            table.remove(keys)
            for key in keys.tolist():
                expected.pop(key, None)
        elif action == 3 and not dense:
            found = table.lookup(keys, values).numpy().tolist()
            assert found == list(map(expected.get, keys.tolist(), values.tolist()))
        assert table.lookup(keys).numpy().tolist() == [expected.get(key, default) for key in keys.tolist()]
        assert table.size() == len(expected)
        assert sorted(items(table)) == sorted(expected.items()) if dense else items(table) == list(expected.items())


@pytest.mark.parametrize("dense", [False, True])
def test_an_export_outlasts_changes_to_the_table_and_to_what_was_made_of_it(dense):
    table = make(dense, tf.int64, -1)
    table.insert(np.int64([1, 2]), [10, 20])
    values = table.export()[1]
    before = values.numpy().tolist()
    tf.Variable(table.export()[1]).assign_add(tf.ones_like(values))
    tf.function(lambda: table.export()[1] + 1)()
    assert items(table) == [(1, 10), (2, 20)]
    table.insert(np.int64([1]), [11])
    assert values.numpy().tolist() == before and items(table) == [(1, 11), (2, 20)]


def test_a_large_table_that_is_emptied_keeps_the_rest():
    table, keys = make(False, tf.int32, -1), np.arange(100_000, dtype=np.int32)
    table.insert(keys, keys)
    table.remove(keys[1:-1])
    assert items(table) == [(0, 0), (keys[-1], keys[-1])]
    assert table.lookup(keys[:2]).numpy().tolist() == [0, -1]


@pytest.mark.parametrize("dense", [False, True])
def test_threads_see_their_own_changes(dense):
    table = make(dense, tf.int32, -1)

    def work(first):
        for keys in np.arange(first, 40_000, 4, dtype=np.int32).reshape(10, -1):
            table.insert(keys, keys)
            table.remove(keys[1:])
            assert table.lookup(keys).numpy().tolist() == [keys[0]] + [-1] * 999
            assert (keys[0], keys[0]) in items(table)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert table.size() == 40


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer")
@pytest.mark.parametrize("dense", [False, True])
def test_an_interrupted_change_is_made_whole_or_not_at_all(dense):
    random, table, expected = np.random.default_rng(0), make(dense, tf.int32, -1), {}
    everything = np.arange(900, dtype=np.int32)
    handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
    timer = signal.setitimer(signal.ITIMER_REAL, 0)
    try:
        for step in range(300):
            keys = random.choice(everything, random.choice([1, 2, 200]))
            changed = expected | dict.fromkeys(keys.tolist(), step)
            if removes := step % 3 == 2:
                for key in set(keys.tolist()):
                    del changed[key]
            with contextlib.suppress(KeyboardInterrupt):
                # The first steps load what the ops need.
                signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-6, 2e-4) * (step > 20))
                table.remove(keys) if removes else table.insert(keys, np.full_like(keys, step))
                signal.setitimer(signal.ITIMER_REAL, 0)
            found = dict(items(table))
            assert found in (expected, changed) and table.size() == len(found)
            assert table.lookup(everything).numpy().tolist() == [found.get(key, -1) for key in range(900)]
            expected = found
    finally:
        signal.signal(signal.SIGALRM, handler)
        signal.setitimer(signal.ITIMER_REAL, *timer)
