import gc
import threading
import weakref
from collections import namedtuple

import numpy as np
import pytest

import oprack as tf
from oprack import raw_ops
from oprack_graph.frontend import function as function_module

Pair = namedtuple("Pair", "first second")


def test_traces_once_for_each_shape_type_and_python_value():
    @tf.function
    def scale(x, factor=2):
        return x * factor

    assert scale(tf.constant([1.0, 2.0])).numpy().tolist() == [2, 4]
    assert scale(x=np.float32([3, 4]), factor=2).numpy().tolist() == [6, 8]
    assert scale.experimental_get_tracing_count() == 1
    assert scale(tf.constant([1.0])).numpy().tolist() == [2]
    assert scale(tf.constant([1])).dtype is tf.int32
    assert np.signbit([scale(tf.constant(1.0), 0.0), scale(tf.constant(1.0), -0.0)]).tolist() == [False, True]
    assert scale.experimental_get_tracing_count() == 5


def test_the_trace_cache_drops_the_least_recently_used(monkeypatch):
    monkeypatch.setattr(function_module, "MAX_TRACES", 2)
    traced = []
    f = tf.function(lambda n: traced.append(n))
    for n in (1, 2, 1, 3, 1, 2):
        f(n)
    assert traced == [1, 2, 3, 2]


def test_nested_arguments_and_results():
    @tf.function
    def f(items, *rest, **named):
        return {"sum": items["b"][0] - items["a"].second + rest[0] + named["k"], "same": Pair(None, [3, rest[0]])}

    one, two = tf.constant(1.0), tf.constant(2.0)
    for items in ({"b": [two], "a": Pair("text", one)}, {"a": Pair("text", one), "b": [two]}):
        result = f(items, two, k=one)
        assert float(result["sum"]) == 4
        assert result["same"].first is None and [int(x) for x in result["same"].second] == [3, 2]
    assert f.experimental_get_tracing_count() == 1


def test_an_input_signature_gives_one_trace_for_all_sizes():
    @tf.function(input_signature=[tf.TensorSpec([None, 2]), {"n": tf.TensorSpec([], tf.int32)}])
    def f(x, options):
        return raw_ops.Tile(input=x, multiples=[options["n"], 1]) + 1

    assert f([[1, 2]], {"n": 2}).numpy().tolist() == [[2, 3], [2, 3]]
    assert f(np.zeros((3, 2), np.float32), options={"n": 1}).shape == (3, 2)
    assert f.experimental_get_tracing_count() == 1
    with pytest.raises(TypeError, match=r"f: x must fit .* shape \(3,\)"):
        f([1.0, 2.0, 3.0], {"n": 1})
    with pytest.raises(TypeError, match=r"options\['n'\]"):
        f([[1.0, 2.0]], {"n": tf.constant(1.0)})
    with pytest.raises(TypeError, match="options is missing"):
        f([[1.0, 2.0]])


@pytest.mark.parametrize(
    ("compute", "shape"),
    [
        (lambda x: x + 1, (None, 6)),
        (lambda x: x @ np.ones((6, 4), np.float32), (None, 4)),
        (lambda x: raw_ops.Sum(input=x, axis=0), (6,)),
        (lambda x: x[:2], (None, 6)),
        (lambda x: x[1000:], (None, 6)),
        (lambda x: raw_ops.Reshape(tensor=x, shape=[raw_ops.Shape(input=x)[0], 2, -1]), (None, 2, 3)),
        (lambda x: raw_ops.Where(condition=x > 0), (None, 2)),
        (lambda x: raw_ops.Squeeze(input=x), None),
    ],
)
def test_what_is_known_of_shapes_while_tracing(compute, shape):
    assert tf.function(compute).get_concrete_function(tf.TensorSpec([None, 6])).structured_outputs.shape == shape


def test_an_unknown_rank():
    f = tf.function(lambda x: (raw_ops.Rank(input=x), -x), [tf.TensorSpec(None)])
    assert [int(f(np.ones(shape, np.float32))[0]) for shape in [(), (2,), (1, 2, 3)]] == [0, 1, 3]


def test_a_concrete_function():
    weight = tf.Variable(3.0)
    concrete = tf.function(lambda x, power: x**power * weight).get_concrete_function(tf.TensorSpec([None]), 2)
    assert concrete.structured_input_signature == ((tf.TensorSpec([None], name="x"), 2), {})
    assert concrete.variables[0] is weight
    assert concrete([2.0]).numpy().tolist() == [12]
    with pytest.raises(TypeError, match="power was 2"):
        concrete([2.0], 3)


def test_methods_have_traces_of_their_own_and_let_instances_go():
    class Counter:
        def __init__(self, start):
            self.count = tf.Variable(start)

        @tf.function(input_signature=[tf.TensorSpec([], tf.int32)])
        def add(self, step):
            return self.count.assign_add(step)

    a, b = Counter(0), Counter(10)
    assert [int(a.add(1)), int(b.add(1)), int(a.add(step=5)), int(Counter(7).add(1))] == [1, 11, 6, 8]
    assert a.add.experimental_get_tracing_count() == 1
    gone = weakref.ref(a), weakref.ref(a.count)
    del a
    gc.collect()
    gc.collect()
    assert [reference() for reference in gone] == [None, None]


def test_effects_keep_program_order():
    v = tf.Variable([1.0, 1.0])

    @tf.function
    def f(x):
        before = v * x
        v.assign_add(x * x)
        between = v + 0.0
        v.assign(v * 2)
        return before, between, v

    assert [x.numpy().tolist() for x in f(np.float32([2, 3]))] == [[2, 3], [5, 10], [10, 20]]
    assert [x.numpy().tolist() for x in f(np.float32([2, 3]))] == [[20, 60], [14, 29], [28, 58]]


def test_effects_before_an_error_happen_and_those_after_do_not():
    v = tf.Variable(0)

    @tf.function(input_signature=[tf.TensorSpec([None])] * 2)
    def f(x, y):
        v.assign_add(1)
        total = x + y
        v.assign_add(10)
        return total

    with pytest.raises(tf.errors.InvalidArgumentError, match=r"(?s)AddV2: .*in the node 'AddV2_1'"):
        f([1.0, 2.0], [1.0, 2.0, 3.0])
    assert int(v) == 1


def test_variables_as_arguments_and_made_while_tracing():
    made = []

    @tf.function
    def f(v):
        if not made:
            made.append(tf.Variable(raw_ops.Fill(dims=[2], value=5.0) + 1))
        return v.assign_add(made[0])

    assert f(tf.Variable([0.0, 1.0])).numpy().tolist() == [6, 7]
    assert f(tf.Variable([1.0, 2.0])).numpy().tolist() == [7, 8]


def test_a_variable_may_change_its_shape():
    v = tf.Variable([1.0], shape=[None])

    @tf.function
    def grow():
        v.assign(raw_ops.ConcatV2(values=[v, v * 2], axis=0))
        return v + 1

    assert [grow().numpy().tolist() for _ in range(2)] == [[2, 3], [2, 3, 3, 5]]


def test_nested_functions_may_close_over_traced_tensors():
    @tf.function
    def outer(x):
        return tf.function(lambda y: x * y)(x + 1)

    assert float(outer(tf.constant(3.0))) == 12


def test_a_traced_tensor_has_no_python_value():
    with pytest.raises(TypeError, match="oprack.cond"):
        tf.function(lambda x: 1 if x > 0 else 2, autograph=False)(tf.constant(1.0))
    with pytest.raises(TypeError, match="no value"):
        tf.function(lambda x: x.numpy())(tf.constant(1.0))
    leaked = []
    tf.function(lambda x: leaked.append(x + 1))(tf.constant(1.0))
    with pytest.raises(tf.errors.InvalidArgumentError, match="traced function"):
        leaked[0] + 1
    with pytest.raises(tf.errors.InvalidArgumentError, match="trace has ended"):
        tf.function(lambda: leaked[0] + 1)()


def test_results_do_not_change_with_later_calls_or_their_arguments():
    f = tf.function(lambda x: (x, raw_ops.Reshape(tensor=(x + 1) * 2, shape=[-1])))
    x = np.ones((100, 100), np.float32)
    same, first = f(x)
    x += 1
    f(x)
    assert (same.numpy() == 1).all() and (first.numpy() == 4).all()


def test_threads_share_a_function():
    weights = tf.Variable(np.eye(64, dtype=np.float32))
    f = tf.function(lambda x: ((x + 1) @ weights * 2) @ weights - 2, [tf.TensorSpec([None, 64])])
    wrong = []

    def work(number):
        for rows in [16, 1 + number, 64] * 30:
            if not (f(np.full((rows, 64), number, np.float32)).numpy() == 2 * number).all():
                wrong.append(number)
        done.append(number)

    done, threads = [], [threading.Thread(target=work, args=(number,)) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert not wrong and len(done) == 4 and f.experimental_get_tracing_count() == 1


def test_indexed_slices_stay_sparse_as_arguments():
    table = tf.Variable(np.zeros(5, np.float32))
    f = tf.function(lambda grad: (table.scatter_add(grad), -grad)[1])
    slices = tf.IndexedSlices([2.0], [3], [5])
    assert f(slices).values.numpy().tolist() == f.get_concrete_function(slices)(slices).values.numpy().tolist() == [-2]
    assert table.numpy().tolist() == [0, 0, 0, 4, 0]


@pytest.mark.parametrize(
    ("function", "shape"),
    [
        (lambda x, y: tf.zeros([tf.shape(x)[0] - tf.shape(y)[0] + 1]), [None]),
        (lambda x, y: tf.reshape(x, [tf.shape(y)[0], -1]), [None, None]),
        (lambda x, y: tf.pad(x, [[0, tf.maximum(16000 - tf.shape(x)[0], 0)]]), [None]),
        (lambda x, y: tf.signal.stft(x + y, 400, 160), [None, 257]),
    ],
)
def test_unknown_sizes_may_be_large_and_unlike(function, shape):
    trace = tf.function(function).get_concrete_function(tf.TensorSpec([None]), tf.TensorSpec([None]))
    assert trace.structured_outputs.shape.as_list() == shape
