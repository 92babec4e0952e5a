"""Loops whose turns run in C. Eager execution, which runs them op by op, gives the expected answers."""

import gc
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import numpy as np
import pytest

import oprack as tf
from oprack import raw_ops
from oprack.pack import runtime, using

pytest.importorskip("oprack_cpu")

WEIGHTS = tf.constant(np.random.default_rng(0).normal(size=(3, 3)), tf.float32)
COUNT = tf.TensorSpec([], tf.int32)
SEQUENCES = tf.TensorSpec([None, None, 3])


@pytest.fixture
def turns(monkeypatch):
    """How many turns each call of the host completed."""
    counts, run = [], runtime.NativeLoop.run

    def counting(loop, *arguments):
        before, outcome = loop.turns, run(loop, *arguments)
        counts.append(loop.turns - before)
        return outcome

    monkeypatch.setattr(runtime.NativeLoop, "run", counting)
    return counts


def noise(*shape):
    return tf.constant(np.random.default_rng(sum(shape)).normal(size=shape), tf.float32)


def repeat(count, body, *state):
    return tf.while_loop(lambda i, *_: i < count, lambda i, *rest: (i + 1, *body(i, *rest)), (0, *state))[1:]


def assert_same(actual, expected):
    for ours, theirs in zip(actual, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-5, strict=True)


def new_list(limit=-1):
    return raw_ops.EmptyTensorList(element_shape=-1, max_num_elements=limit, element_dtype=tf.float32)


def as_list(x):
    return raw_ops.TensorListFromTensor(tensor=x, element_shape=tf.shape(x)[1:])


def get(items, index):
    return raw_ops.TensorListGetItem(input_handle=items, index=index, element_shape=-1, element_dtype=tf.float32)


def put(items, index, item, **options):
    return raw_ops.TensorListSetItem(input_handle=items, index=index, item=item, **options)


def push(items, item):
    return raw_ops.TensorListPushBack(input_handle=items, tensor=item)


def pop(items):
    return raw_ops.TensorListPopBack(input_handle=items, element_shape=-1, element_dtype=tf.float32)


def stack(items, shape=-1):
    return raw_ops.TensorListStack(input_handle=items, element_shape=shape, element_dtype=tf.float32)


def guard(condition, x):
    """An assertion as TensorFlow writes it."""
    tf.cond(condition, lambda: condition, lambda: (raw_ops.Assert(condition=condition, data=[x]), condition)[1])


def recurrent(x, weights=WEIGHTS):
    steps, shape = tf.shape(x)[0], tf.shape(x)[1:]
    inputs = as_list(x)

    def cell(i, state, outputs):
        state = tf.tanh(get(inputs, i) @ weights + state @ tf.transpose(weights))
        return state, put(outputs, i, state)

    outputs = raw_ops.TensorListReserve(element_shape=shape, num_elements=steps, element_dtype=tf.float32)
    state, outputs = repeat(steps, cell, tf.zeros(shape), outputs)
    return state, stack(outputs, shape)


def test_a_recurrent_layer_for_any_length_and_batch(turns):
    traced = tf.function(recurrent, input_signature=[SEQUENCES])
    for steps, batch in (5, 2), (0, 2), (1, 1), (6, 4), (4, 4), (3, 0), (5, 2), (21, 7):
        turns.clear()
        assert_same(traced(x := noise(steps, batch, 3)), recurrent(x))
        assert sum(turns) == steps or not batch


def gradients(x, weights):
    with tf.GradientTape() as tape:
        tape.watch([x, weights])
        state, outputs = recurrent(x, weights)
        loss = tf.reduce_sum(state) + tf.reduce_sum(outputs * outputs)
    return tape.gradient(loss, [x, weights])


def test_the_gradient_of_a_recurrent_layer(turns):
    traced = tf.function(gradients, input_signature=[SEQUENCES, tf.TensorSpec([3, 3])])
    for steps, batch in (5, 2), (19, 4), (1, 4):
        turns.clear()
        assert_same(traced(x := noise(steps, batch, 3), WEIGHTS / 4), gradients(x, WEIGHTS / 4))
        assert sum(turns) >= steps


BODIES = {
    "swap": lambda i, a, b: (b, a),
    "fibonacci": lambda i, a, b: (b, a + b),
    "one result twice": lambda i, a, b: (c := a * b - 1, c),
    "read after its successor is made": lambda i, a, b: (c := a + 1, c * a - b),
    "view": lambda i, a, b: (tf.reshape(tf.reshape(a, [-1]) + 1, [3, 3]), tf.transpose(b) - a),
    "constant": lambda i, a, b: (WEIGHTS, a + b),
    "unread": lambda i, a, b: (WEIGHTS, b * 2),
    "invariant": lambda i, a, b: (a + tf.exp(b), b),
    "becomes invariant": lambda i, a, b: (tf.exp(b), b),
    "in place": lambda i, a, b: (tf.tensor_scatter_nd_update(a, [[i % 3]], b[:1] + a[2:]), b + 1),
}


@pytest.mark.parametrize("body", BODIES.values(), ids=BODIES)
def test_values_are_handed_on_and_the_callers_are_untouched(body, turns):
    traced = tf.function(lambda count, a, b: repeat(count, body, a, b), autograph=False)
    a, b = noise(3, 3) / 2, noise(3, 3) / 3
    results = [traced(tf.constant(count), a, b) for count in range(5)]
    assert_same([a, b], [noise(3, 3) / 2, noise(3, 3) / 3])
    for count, result in enumerate(results):
        assert_same(result, repeat(count, body, a, b))
    assert sum(turns) == 10


def test_lists_grow_shrink_and_keep_their_earlier_versions(turns):
    def f(count, x):
        [pushed] = repeat(count, lambda i, items: [push(items, x * tf.cast(i, tf.float32))], push(new_list(), x))
        [spread] = repeat(
            count, lambda i, items: [put(items, 3 * i, get(pushed, i), resize_if_index_out_of_bounds=True)], pushed
        )

        def add(i, items):
            later = put(items, i, x)
            return [put(later, i + 1, get(later, i) + get(items, i) + get(later, i + 1))]

        [summed] = repeat(count, add, spread)

        def drain(i, items, total):
            items, item = pop(items)
            return items, total / 2 + item

        rest, total = repeat(count, drain, summed, x)
        return total, *(stack(items, [2]) for items in (pushed, spread, summed, rest))

    traced = tf.function(f, input_signature=[COUNT, tf.TensorSpec([2])], autograph=False)
    for count in 3, 40, 0, 1:
        turns.clear()
        assert_same(traced(count, noise(2)), f(count, noise(2)))
        assert sum(turns) == 4 * count


@pytest.mark.parametrize(
    "index",
    [
        lambda i: i,
        lambda i: -1 - i,
        lambda i: (slice(None), tf.cast(i, tf.int64)),
        lambda i: (None, ..., i - 2, None),
        lambda i: (i, slice(None, None, -2), 1),
        lambda i: (2 - i, None, ..., i, slice(None)),
    ],
)
def test_indexing_by_the_counter(index, turns):
    def f(x):
        return repeat(3, lambda i, total: [total * 2 + x[index(i)]], x[index(tf.constant(0))])

    traced = tf.function(f, input_signature=[tf.TensorSpec([None, None, 5])], autograph=False)
    for x in noise(3, 4, 5), noise(6, 3, 5):
        assert_same(traced(x), f(x))
    assert sum(turns) == 6


def test_shapes_that_change_from_turn_to_turn(turns):
    @tf.function(autograph=False)
    def f(body, x):
        shapes = [tf.TensorShape([]), tf.TensorShape([None])]
        return tf.while_loop(lambda i, x: i < 9, lambda i, x: (i + 1, body(x)), (0, x), shape_invariants=shapes)[1]

    assert f(lambda x: tf.concat([x, x[-1:] + 1], 0), tf.zeros(1)).numpy().tolist() == list(range(10))
    assert not turns
    assert f(lambda x: tf.add(x, [1.0, 2.0]), tf.zeros(1)).numpy().tolist() == [9, 18]
    assert sum(turns) == 8


@pytest.mark.parametrize(
    "body",
    [
        lambda i, x, items: (x * 2 + tf.gather([1.0, 2.0, 3.0, 4.0], i), items),
        lambda i, x, items: (x + tf.cast(12 // (4 - i), tf.float32), items),
        lambda i, x, items: (x + tf.range(4.0)[i], items),
        lambda i, x, items: (x + tf.range(4.0)[-1 - i], items),
        lambda i, x, items: (x + get(items, i), items),
        lambda i, x, items: (x, put(items, i, x)),
        lambda i, x, items: (x, put(items, 3 - i, x)),
        lambda i, x, items: (x, push(items, x)),
        lambda i, x, items: pop(items)[::-1],
        lambda i, x, items: (raw_ops.Assert(condition=i < 4, data=[x * 2]), x + 1, items)[1:],
        lambda i, x, items: (guard(i < 4, x), x + 1, items)[1:],
    ],
    ids=["gather", "divide", "index", "index below", "get", "set", "set below", "push", "pop", "assert", "guard"],
)
def test_a_turn_that_fails_raises_what_it_would_in_python(body, turns):
    @tf.function(autograph=False)
    def f(count, x):
        items = new_list(limit=8)
        for _ in range(4):
            items = push(items, x)
        x, items = repeat(count, body, x, items)
        return x, stack(items, [2])

    with pytest.raises(tf.errors.InvalidArgumentError) as raised:
        f(tf.constant(9), noise(2))
    assert turns[0] == 4
    result = f(tf.constant(4), noise(2))
    with using("numpy"):
        assert_same(result, f(tf.constant(4), noise(2)))
        with pytest.raises(tf.errors.InvalidArgumentError) as expected:
            f(tf.constant(9), noise(2))
    assert str(raised.value).split(":")[0] == str(expected.value).split(":")[0]


@pytest.mark.parametrize("is_used", [True, False])
@pytest.mark.parametrize("of_list, of_pop", [(-1, -1), ([-1], [-1]), ([2], -1), (-1, [2]), (-1, [3])])
def test_an_element_that_is_not_set_is_zero_only_if_something_gives_its_shape(of_list, of_pop, is_used, turns):
    def body(i, items, total):
        items, item = raw_ops.TensorListPopBack(input_handle=items, element_shape=of_pop, element_dtype=tf.float32)
        return items, total + (tf.reduce_sum(item + 1) if is_used else 1)

    f = tf.function(lambda count, items: repeat(count, body, items, 0.0), autograph=False)
    items = put(raw_ops.TensorListReserve(element_shape=of_list, num_elements=4, element_dtype=tf.float32), 1, [1.0, 2])
    with nullcontext() if of_pop != [3] else pytest.raises(tf.errors.InvalidArgumentError, match="do not agree"):
        assert f(tf.constant(3), items)[1] == (9 if is_used else 3) and sum(turns) == 3
        with nullcontext() if [2] in (of_list, of_pop) else pytest.raises(tf.errors.OpError, match="no element is set"):
            assert f(tf.constant(4), items)[1] == (11 if is_used else 4) and sum(turns) == 7


def test_lists_whose_lengths_drift_apart_cannot_be_added():
    def f(count, first):
        def body(i, items):
            return [push(raw_ops.AddN(inputs=[items, put(raw_ops.ZerosLike(x=first), 0, 1.0)]), 2.0)]

        return stack(repeat(count, body, first)[0])

    traced, first = tf.function(f, autograph=False), as_list(tf.ones(2))
    assert traced(tf.constant(1), first).numpy().tolist() == [2, 1, 2]
    with pytest.raises(tf.errors.InvalidArgumentError, match="cannot add"):
        traced(tf.constant(2), first)


def test_work_that_is_moved_out_of_a_loop_fails_only_if_there_is_a_turn():
    f = tf.function(lambda count, at: repeat(count, lambda i, x: [x + tf.gather([1, 2], at)], 0)[0], autograph=False)
    assert f(tf.constant(3), tf.constant(1)) == 6
    assert f(tf.constant(0), tf.constant(2)) == 0
    with pytest.raises(tf.errors.InvalidArgumentError, match="Gather"):
        f(tf.constant(3), tf.constant(2))


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer's signal")
@pytest.mark.parametrize("kind", [KeyboardInterrupt, TimeoutError])
def test_a_signal_ends_an_endless_loop(kind, turns):
    f = tf.function(lambda step: tf.while_loop(lambda i: i < 5, lambda i: [i + step], [0])[0], autograph=False)
    assert f(tf.constant(1)) == 5

    def interrupt(*_):
        if len(turns) > 1:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            raise kind

    before = signal.signal(signal.SIGVTALRM, interrupt)
    try:
        with pytest.raises(kind):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.01, 0.01)
            f(tf.constant(0))
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
    assert f(tf.constant(2)) == 6


def test_what_compiling_leaves_is_freed_without_python_that_could_swallow_a_signal():
    traced, calls, before = tf.function(recurrent, input_signature=[SEQUENCES]), [], sys.getprofile()
    gc.collect()
    gc.disable()
    try:
        traced(noise(5, 2, 3))
        sys.setprofile(lambda frame, event, _: event == "call" and calls.append(frame.f_code.co_name))
        gc.collect()
    finally:
        sys.setprofile(before)
        gc.enable()
    assert not {"remove", "__hash__", "__eq__"}.intersection(calls)


def test_threads_share_a_loop():
    traced = tf.function(recurrent, input_signature=[SEQUENCES])
    inputs = [noise(20 + at, 2 + at % 2, 3) for at in range(4)]
    expected = [recurrent(x, WEIGHTS) for x in inputs]
    with ThreadPoolExecutor(4) as pool:
        for at, result in enumerate(pool.map(traced, inputs * 10)):
            assert_same(result, expected[at % 4])


@pytest.mark.parametrize("is_profiled", [False, True])
def test_a_loop_sees_a_variable_that_another_thread_sets(is_profiled, turns):
    done = tf.Variable(False)

    @tf.function(autograph=False)
    def wait():
        done.assign(False)
        return tf.while_loop(lambda x: ~done, lambda x: [x + 1], [0.0])[0]

    def release():
        while not turns and not finished.wait(0.001):
            pass
        done.assign(True)

    finished, thread = threading.Event(), threading.Thread(target=release)
    thread.start()
    try:
        with tf.profiler.trace(quiet=True) if is_profiled else nullcontext():
            assert wait() > 0
    finally:
        finished.set()
        thread.join()


@pytest.mark.parametrize("is_in_python", [False, True])
def test_an_update_that_reads_what_it_overwrites(is_in_python):
    count, order = tf.Variable(0), [[2], [0], [1]]

    def body(i, a, b, c):
        if is_in_python:
            count.assign_add(1)
        return tf.tensor_scatter_nd_update(a, order, a), tf.tensor_scatter_nd_add(c, order, b), c

    state = noise(3, 3), noise(3, 3) * 2, noise(3, 3) + 1
    assert_same(tf.function(lambda *state: repeat(4, body, *state), autograph=False)(*state), repeat(4, body, *state))


def test_the_profiler_sees_each_turn(turns):
    def f(x):
        return stack(repeat(300, lambda i, x, items: (y := tf.math.cumsum(x) / 4, push(items, y)), x, new_list())[1])

    with tf.profiler.trace(quiet=True) as profile:
        result = tf.function(f, autograph=False)(noise(2))
    assert sum(turns) == 300 == sum(event.name == "Cumsum" for event in profile.events)
    assert_same([result], [f(noise(2))])


def test_an_if_that_guards_an_assertion_is_only_that():
    f = tf.function(lambda x: (guard(x > 0, x), x + 1)[1], autograph=False)
    other = tf.function(lambda x: tf.cond(x > 0, lambda: None, lambda: guard(x > 5, x)), autograph=False)
    assert f(tf.constant(1)) == 2 and other(tf.constant(1)) is None
    for function in f, other:
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"assertion failed: \[-3\]"):
            function(tf.constant(-3))


@pytest.mark.parametrize("width", [4, 4096])
@pytest.mark.parametrize("keeps_versions", [False, True])
def test_a_loop_in_python_updates_in_place_only_what_is_unshared(width, keeps_versions, monkeypatch):
    reuses, owns_memory, latest = [], runtime.NativeSteps.owns_memory, tf.Variable(tf.zeros([5, width]))
    monkeypatch.setattr(runtime.NativeSteps, "owns_memory", lambda x: reuses.append(x.ndim) or owns_memory(x))

    def body(i, cache, total):
        if keeps_versions:
            latest.assign(cache)
        row = tf.fill([1, width], tf.reduce_sum(tf.ones([i + 1])))  # This shape depends on data.
        cache = tf.tensor_scatter_nd_update(cache, [[i]], row)
        return cache, total + (tf.reduce_sum(latest) if keeps_versions else 0)

    start = tf.zeros([5, width])
    result = tf.function(lambda cache: repeat(5, body, cache, 0.0), autograph=False)(start)
    assert reuses.count(2) == (0 if keeps_versions else 4) and not start.numpy().any()
    assert_same(result, repeat(5, body, start, tf.constant(0.0)))


@pytest.mark.parametrize("writes", ["never", "in the loop", "after the loop"])
def test_gradients_use_the_weights_that_each_turn_read(writes):
    weights = tf.Variable(WEIGHTS / 4)

    def body(i, x):
        if writes == "in the loop":
            weights.assign(weights * 0.5)
        return [tf.tanh(x @ weights)]

    def f(count, x):
        weights.assign(WEIGHTS / 4)
        with tf.GradientTape() as outer:
            with tf.GradientTape() as inner:
                inner.watch(x)
                [y] = repeat(count, body, x)
            if writes == "after the loop":
                weights.assign(WEIGHTS)
            first = inner.gradient(y, x)
        return first, outer.gradient(first, weights)

    assert_same(tf.function(f, autograph=False)(tf.constant(3), noise(2, 3)), f(3, noise(2, 3)))
