"""Each function is run as plain Python on eager tensors, and must give the same when it is traced."""

import contextlib
import itertools
import traceback

import numpy as np
import pytest

import oprack as tf

CASES = []
TOTAL = 0


def case(function):
    CASES.append(function)
    return function


def ops_of(function, *specs):
    return [node.op for node in function.get_concrete_function(*specs).graph_function.nodes]


@case
def branches(n, xs):
    if n > 3:
        y, z = n * 2, 1
    elif n:
        y, z = -n, 1
    else:
        y, z = 7, 1
    assert z == 1  # It is the same on every path, so it is still Python's.
    return y


@case
def early_returns(n, xs):
    if n == 0:
        return xs, 0
    scaled = xs * 2
    if n > 2:
        if n > 5:
            return scaled, 1
        extra = scaled + 1
    else:
        extra = scaled - 1
    return extra, 2


@case
def collatz(n, xs):
    steps = 0
    while n > 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    return steps


@case
def break_continue_else(n, xs):
    total = 0.0
    for x in xs:
        if x < 0:
            continue
        if x > tf.cast(n, tf.float32):
            break
        total += x
    else:
        total = -total
    return total


@case
def return_from_nested_loops(n, xs):
    for i in range(n):
        for j in range(i):
            if i * j == 6:
                return {"i": i, "j": j}
    return {"i": -1, "j": -1}


@case
def while_true(n, xs):
    i = 0
    while True:
        i += 1
        if i * i > n:
            return i


@case
def the_test_is_skipped_after_break(n, xs):
    i = 0
    while xs[i] > -100:
        i += 1
        if i >= len(xs):
            break
    return i


@case
def short_circuits(n, xs):
    return n < len(xs) and xs[n] > 0, not n or 6 // n > 2, 0 < n <= 3 < len(xs) + 1


@case
def python_loop_left_on_a_tensor(n, xs):
    result = n
    for factor in [2, 3, 5]:
        if result > 10:
            break
        result *= factor
    for i in range(10**6):
        if i > n:
            break
        result += i
    return result


@case
def attributes_and_items(n, xs):
    class Box:
        def __init__(self):
            self.__value = 1

        def grow(self, n):
            for _ in range(n):
                self.__value *= 2
            return self.__value

    table, key = {"a": 1, "b": [0, 0]}, "a"
    if n > 2:
        table[key] += n
    else:
        table["b"][1] = n
    return Box().grow(n), table


@case
def closures(n, xs):
    count = 0

    def bump(by):
        nonlocal count
        if by > 1:
            count += by

    def current():
        return latest

    latest = 0
    bump(n)
    if n > 2:
        latest = n
    return count, current()


@case
def first_defined_in_the_loop(n, xs):
    state = None
    for x in xs:
        last = x * 2
        state = x if state is None else state * 0.5 + x
    return last, state


@case
def temporaries_may_change_type(n, xs):
    item = "text"
    total = 0
    for i in range(n):
        item = [object(), i]
        total += item[1]
    return total


@case
def shapes_grow(n, xs):
    for _ in range(n):
        xs = tf.concat([xs, xs[-1:] + 1], 0)
    return xs


@case
def builtins(n, xs):
    total = 0.0
    for i, (x, k) in enumerate(zip(xs, range(n, -5, -2)), 1):
        total += x * float(i + k)
    return total, max(n, 3), min([n, 4, 5]), max(xs), int(xs[0])


@case
def with_and_try(n, xs):
    with contextlib.nullcontext(3) as three:
        try:
            [][0]
        except IndexError:
            if n > three:
                return n
    return -n


@case
def walrus_and_match(n, xs):
    total: int = 0
    while (n := n - 1) > 0:
        match "add":
            case "add" as _word:
                total += n
            case _:
                break
    return total


@case
def lists_change_in_one_branch(n, xs):
    pair = [n]
    if n > 2:
        pair += [n * 2]
    else:
        pair += [n * 3]
    return pair


@pytest.mark.parametrize("function", CASES)
def test_it_agrees_with_python(function):
    traced = tf.function(function, [tf.TensorSpec([], tf.int32), tf.TensorSpec([None])])
    static = tf.function(function)
    xs = tf.constant([1.0, -2.0, 2.5, 4.0])
    for n in map(tf.constant, [0, 1, 3, 4, 7]):
        expected = [np.asarray(leaf).tolist() for leaf in tf.nest.flatten(function(n, xs))]
        for result in (traced(n, xs), static(n, xs)):
            assert [leaf.numpy().tolist() for leaf in tf.nest.flatten(result)] == expected


def test_python_control_flow_means_what_it_did():
    def run(limit):
        global TOTAL
        log = []
        for i in itertools.count():
            try:
                if i == 1:
                    continue
                if i == 2:
                    raise KeyError
                if i == limit:
                    break
                if i == 5:
                    return [*log, "returned"]
            except KeyError:
                log.append("caught")
            else:
                log.append(i)
            finally:
                TOTAL += 1
        else:
            log.append("never")
        del i
        return log, (limit - 4) or [] or log, limit and log, [k for k in range(3) if not k % 2], 1 < 2 > 3 < 1 / 0

    converted = tf.autograph.to_graph(run)
    for limit in (0, 4, 9):
        before = TOTAL
        expected, counted = run(limit), TOTAL - before
        assert converted(limit) == expected and before + 2 * counted == TOTAL


def test_code_that_needs_no_conversion_gives_the_same_graph():
    def f(x, flag=True):
        rows = []
        for row in x:
            rows.append(row * 2 if flag and len(rows) < 3 else -row)
        for i in tf.range(3):
            x += tf.cast(i, tf.float32)
        return tf.stack(rows) + x

    for size in (4, 400):
        spec = tf.TensorSpec([size, 2])
        assert ops_of(tf.function(f), spec) == ops_of(tf.function(f, autograph=False), spec)


def test_a_long_loop_that_needs_python_is_unrolled():
    factors = [1, 2, -1] * 200

    @tf.function
    def f(xs):
        total, position = 0, 0
        for x in xs:
            total += x * factors[position]
            position += 1  # noqa: SIM113
        return total

    assert int(f(tf.ones(600, tf.int32))) == 400


def test_a_long_loop_is_one_node():
    @tf.function
    def f(x):
        for i in tf.range(2_000_000_000):
            x += i
            if x > 100:
                break
        return x

    assert int(f(tf.constant(0))) == 105
    assert len(ops_of(f, tf.constant(0))) < 20


@pytest.mark.parametrize("count", [4, 400])
def test_seeded_random_numbers_differ_between_iterations(count):
    @tf.function
    def f():
        draws = tf.zeros([0], tf.float64)
        for _ in tf.range(count):
            draws = tf.concat([draws, tf.random.uniform([1], dtype=tf.float64, seed=3)], 0)
        return draws

    assert len(set(f().numpy())) == count


def test_gradients_and_effects_go_through():
    weight, calls = tf.Variable(2.0), tf.Variable(0)

    @tf.function
    def slope(x, n):
        with tf.GradientTape() as tape:
            for i in range(n):
                if i % 2 == 0:
                    x *= weight
                    calls.assign_add(1)
        return tape.gradient(x, weight)

    assert float(slope(tf.constant(1.0), tf.constant(5))) == 12 and int(calls) == 3


def test_a_variable_is_a_condition():
    flag = tf.Variable(True)
    f = tf.function(lambda: 1 if flag else 2)
    assert int(f()) == 1
    flag.assign(False)
    assert int(f()) == 2


def test_maximum_iterations():
    @tf.function
    def f(x):
        while x > 0:
            tf.autograph.experimental.set_loop_options(maximum_iterations=3)
            x -= 1
        return x

    assert [int(f(tf.constant(n))) for n in (10, 2)] == [7, 0]


def one_sided(n):
    if n > 0:
        y = n
    return y  # here


def mixed_types(n):
    y = None
    if n > 0:
        y = n
    return y is None  # here


def falls_off_the_end(n):
    if n > 0:  # here
        return n


def changes_type(n):
    while n > 0:  # here
        n = tf.cast(n, tf.float32)
    return n


def vector_condition(n):
    if tf.stack([n, n]) > 0:  # here
        n += 1
    return n


def endless(n):
    for i in itertools.count():  # here
        if i > n:
            break


def own_fault(n):
    for _ in range(n):
        if n > 1:
            n += [1.5, "x"][2]  # here


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (one_sided, ValueError, "y gets a value on only one side"),
        (mixed_types, ValueError, "y must have the same types"),
        (falls_off_the_end, ValueError, "the return value"),
        (changes_type, TypeError, "turns n from int32 into float32"),
        (vector_condition, ValueError, "must be one value"),
        (endless, ValueError, "256 iterations at most"),
        (own_fault, IndexError, "out of range"),
    ],
)
def test_an_error_points_at_the_line(function, error, message):
    with pytest.raises(error, match=message) as caught:
        tf.function(function)(tf.constant(1))
    frame = [frame for frame in traceback.extract_tb(caught.tb) if frame.filename == __file__][-1]
    assert frame.line.endswith("# here") and frame.name == function.__name__


def test_a_variable_of_a_loop_that_never_ran_has_no_value():
    traced = tf.function(first_defined_in_the_loop, [tf.TensorSpec([], tf.int32), tf.TensorSpec([None])])
    with pytest.raises(tf.errors.InvalidArgumentError, match="last has no value"):
        traced(0, [])


def test_loops_over_datasets_iterators_and_ragged_tensors():
    @tf.function
    def weighted(items):
        total = tf.constant(0, tf.int64)
        for position, item in enumerate(items, 1):
            if item > 2:
                break
            total += position * item
        return total

    dataset = tf.data.Dataset.range(9)
    assert [int(weighted(each)) for each in (dataset, dataset, dataset.skip(2))] == [8, 8, 2]
    iterator = iter(dataset)
    assert int(weighted(iterator)) == 8 and int(next(iterator)) == 4

    @tf.function
    def take_two(iterator):
        for _, last in zip(range(2), iterator):  # noqa: B007
            pass
        return last

    assert int(take_two(iterator)) == 6 and int(next(iterator)) == 7

    @tf.function(input_signature=[tf.RaggedTensorSpec([None, None], tf.int32)])
    def sums(rows):
        array = tf.TensorArray(tf.int32, 0, dynamic_size=True)
        for row in rows:
            array = array.write(array.size(), tf.reduce_sum(row))
        return array.stack()

    assert sums(tf.ragged.constant([[1, 2], [], [4]])).numpy().tolist() == [3, 0, 4]


def test_a_training_loop_makes_its_variables_on_the_way():
    class Model:
        weight = None

        def __call__(self, x):
            if self.weight is None:
                self.weight = tf.Variable(0.0)
            return x * self.weight

    @tf.function
    def train(model, dataset):
        for x in dataset:
            with tf.GradientTape() as tape:
                loss = (model(x) - 2 * x) ** 2
            model.weight.assign_sub(0.25 * tape.gradient(loss, model.weight))
        return loss

    assert float(train(model := Model(), tf.data.Dataset.from_tensors(1.0).repeat(3))) == 0.25
    assert float(model.weight) == 1.75


def test_staged_code_is_saved_and_loaded(tmp_path):
    module = tf.Module()
    module.calls, module.section = tf.Variable(0), tf.CriticalSection()

    def f(n):
        module.section.execute(lambda: module.calls.assign_add(1))
        found = return_from_nested_loops(n, None)
        return tf.switch_case(found["j"], [lambda: 0, lambda: 1, lambda: found["i"]], default=lambda: -1)

    module.f = tf.function(f, [tf.TensorSpec([], tf.int32)])
    tf.saved_model.save(module, str(tmp_path / "model"))
    loaded = tf.saved_model.load(str(tmp_path / "model"))
    assert [int(loaded.f(tf.constant(n))) for n in (2, 5)] == [-1, 3] and int(loaded.calls) == 2
