import gc
import numbers
import weakref

import numpy as np
import pytest

import oprack as tf
from oprack import raw_ops
from oprack.pack import Checked, box, define, using
from oprack.pack.runtime import Interceptor, NativeSteps, find_op, rewrite
from oprack_graph.ir import Graph
from oprack_graph.runtime import segment


class Spy(Interceptor):
    def __init__(self, only_observes=False):
        self.only_observes = only_observes
        self.calls = []

    def intercept(self, call, inputs):
        self.calls.append((call.op.name, call.placement.provider))
        return self.proceed(call, inputs)


def ops_run(function, *arguments):
    with Spy(only_observes=True) as spy:
        function(*arguments)
    return [op for op, _ in spy.calls]


@pytest.fixture
def programs(monkeypatch):
    """The nodes of each program that is written."""
    written, emit = [], segment.emit

    def noting(program, *arguments, **keywords):
        written.append([node for step in program.steps for node in (step if isinstance(step, list) else [step])])
        return emit(program, *arguments, **keywords)

    monkeypatch.setattr(segment, "emit", noting)
    with tf.graph.without_rewrites():
        yield written


def test_shape_arithmetic_and_unwritten_variables_are_folded_away(programs):
    scale = tf.Variable([4.0, 9.0])

    @tf.function(input_signature=[tf.TensorSpec([None, 2, None])])
    def f(x):
        shape = raw_ops.Shape(input=x)
        return raw_ops.Reshape(tensor=x, shape=[shape[0] * shape[2], 2]) * raw_ops.Sqrt(x=scale)

    assert f(np.ones((2, 2, 1), np.float32)).numpy().tolist() == [[2, 3], [2, 3]]
    assert [[node.op for node in nodes] for nodes in programs] == [["Mul"]]
    assert ops_run(f, np.ones((2, 2, 1), np.float32)) == ["Mul"]


def test_a_variable_that_changes_between_calls_is_read_until_it_settles(programs):
    v = tf.Variable(0.0)
    f, x = tf.function(lambda x: x + v), tf.constant(1.0)
    for number in range(100):
        v.assign(float(number))
        assert float(f(x)) == number + 1
    assert [[node.op for node in nodes] for nodes in programs] == [["AddV2"], ["ReadVariableOp", "AddV2"]]
    assert {float(f(x)) for _ in range(200)} == {100}
    assert [node.op for node in programs[-1]] == ["AddV2"]
    v.assign_add(1.0)
    assert float(f(x)) == 101


def test_a_run_of_c_kernels_is_one_call_in_little_memory(programs, monkeypatch):
    runs, arenas, init, arena = [], [], NativeSteps.__init__, NativeSteps.arena
    monkeypatch.setattr(NativeSteps, "__init__", lambda self, steps: runs.append(len(steps)) or init(self, steps))
    monkeypatch.setattr(NativeSteps, "arena", staticmethod(lambda size: arenas.append(size) or arena(size)))

    @tf.function
    def f(x):
        for _ in range(10):
            x = raw_ops.Relu(features=x + 1)
        return x

    for _ in range(2):
        assert (f(np.zeros(1024, np.float32)).numpy() == 10).all()
    assert runs == [20] and arenas == [4096]


def test_a_later_segment_is_compiled_again_only_until_its_sizes_are_known_to_vary(programs):
    f = tf.function(lambda x: raw_ops.Unique(x=x).y * 2)
    for distinct, count in ((2, 2), (2, 2), (3, 3), (4, 3), (6, 3), (1, 4), (5, 4)):
        assert f(tf.constant(np.arange(6) % distinct)).numpy().tolist() == [2 * n for n in range(distinct)]
        assert len(programs) == count


def test_the_least_recently_used_instance_goes_first(monkeypatch):
    monkeypatch.setattr(segment, "MAX_INSTANCES", 2)
    prepared, prepare = [], segment.Segment.prepare
    monkeypatch.setattr(segment.Segment, "prepare", lambda *a: prepared.append(len(a[1][0])) or prepare(*a))
    f = tf.function(lambda x: -x, [tf.TensorSpec([None])])
    for size in (2, 3, 2, 4, 2, 3):
        f(np.ones(size, np.float32))
    assert prepared == [2, 3, 4, 3]


def test_interceptors_see_and_steer_each_op():
    f = tf.function(lambda x: tf.while_loop(lambda x: x < 2, lambda x: x + 1, [-x]))
    x = tf.constant(-1.0)
    with Spy() as spy, using("numpy"):
        assert float(f(x)[0]) == 2
    assert spy.calls == [(op, "numpy") for op in ("Neg", "Less", "AddV2", "Less")]


def test_a_pin_inside_a_function_holds_in_its_loops_and_a_new_kernel_is_noticed():
    op = define("GraphTestWhich(x: float32) -> y: float32")
    op.check(lambda x: x.shape)
    op.kernel(lambda x: x + 1)
    free = tf.function(lambda x: raw_ops.GraphTestWhich(x=x))

    @tf.function
    def pinned(x):
        with using("numpy"):
            return tf.while_loop(lambda y: y < 1, lambda y: raw_ops.GraphTestWhich(x=y), [x])[0]

    zero = tf.constant(0.0)
    assert float(free(zero)) == 1
    op.kernel(lambda x: x + 2, priority=5)
    assert [float(free(zero)), float(pinned(zero))] == [2, 1]


def test_a_kernel_that_breaks_its_check_is_stopped_before_c_reads_its_result():
    op = define("GraphTestShort(x: float32) -> y: float32")
    op.check(lambda x: x.shape)
    op.kernel(lambda x: x[:1])
    with pytest.raises(tf.errors.InternalError, match="GraphTestShort: .*the check said"):
        tf.function(lambda x: raw_ops.GraphTestShort(x=x) + 1)(np.ones(99, np.float32))


@pytest.mark.parametrize("index", [0, 9], ids=["returns", "fails"])
@pytest.mark.parametrize("scope", [Spy, memoryview(b"").toreadonly], ids=["replayed", "prepared"])
def test_a_resource_of_a_step_is_freed_when_it_ends(index, scope):
    class Resource:
        items = (1.0,)

    made = []
    make = define("GraphTestOpen() -> handle: resource", stateful=True)
    make.check(lambda: ())
    make.kernel(lambda: (made.append(weakref.ref(resource := Resource())), box(resource))[1])
    define("GraphTestGet(handle: resource, i: int32) -> y: float32", stateful=True).kernel(
        lambda handle, i: handle.item().items[i]
    )

    @tf.function
    def f(index):
        handle = raw_ops.GraphTestOpen()
        body = lambda i, y: (i + 1, raw_ops.GraphTestGet(handle=handle, i=index))  # noqa: E731
        return tf.while_loop(lambda i, y: i < 2, body, (0, 0.0))[1]

    gc.disable()
    try:
        with scope():
            outcome = f(tf.constant(index))
    except tf.errors.InvalidArgumentError as error:
        outcome = error
    finally:
        alive = [reference() for reference in made]
        gc.enable()
    assert alive == [None]
    assert isinstance(outcome, Exception) == (index == 9)


def test_training_updates_a_variable_in_place():
    v = tf.Variable(np.ones(100, np.float32))
    step = tf.function(lambda x: v.assign_sub(v * x, read_value=False))
    addresses = set()
    for _ in range(3):
        step(tf.constant(0.5))
        addresses.add(np.asarray(v).ctypes.data)
    assert len(addresses) == 1 and v.numpy()[0] == 0.125


@pytest.mark.parametrize(
    ("compute", "first"), [(lambda x: -x, "Neg"), (lambda x: -raw_ops.Unique(x=x).y, "StatelessIf")]
)
def test_a_branch_that_shapes_decide_is_inlined_unless_it_needs_segments(programs, compute, first):
    f = tf.function(
        lambda x: tf.cond(raw_ops.Size(input=x) > 1, lambda: compute(x), lambda: x), [tf.TensorSpec([None])]
    )
    assert f([1.0, 2.0]).numpy().tolist() == [-1, -2]
    assert [node.op for node in programs[0]] == [first]


def counts_rows(name, check, kernel):
    op = define(f"{name}(x: float32) -> y: float32")
    op.check(check)
    op.kernel(kernel)
    function = tf.function(lambda x: tf.reduce_sum(getattr(raw_ops, name)(x=x)), [tf.TensorSpec([None])])
    return op, lambda *sizes: [float(function(np.ones(size, np.float32))) for size in sizes]


def is_long(x):
    return isinstance(x.shape[0], int) and x.shape[0] > 20


def test_checks_and_conditions_that_are_written_for_plain_integers_hold_for_every_size():
    _, run = counts_rows("GraphTestCut", lambda x: (20,) if is_long(x) else x.shape, lambda x: x[:20])
    assert run(3, 30, 4, 40) == [3, 20, 4, 20]
    _, run = counts_rows("GraphTestFlag", lambda x: Checked(x.shape, long=is_long(x)), lambda x, long: x + long)
    assert run(3, 30, 4, 40) == [3, 60, 4, 80]
    _, run = counts_rows("GraphTestNumpy", lambda x: Checked((), n=np.prod(x.shape)), lambda n: n.astype(np.float32))
    assert run(3, 30) == [3, 30]
    op, run = counts_rows("GraphTestWhen", lambda x: x.shape, lambda x: x)
    op.kernel(lambda x: -x, priority=1, when=is_long)
    assert run(3, 30, 4, 40) == [3, -30, 4, -40]


def test_a_constant_that_is_sliced_or_broadcast_to_a_new_size_needs_no_new_program(monkeypatch):
    programs, emit, table = [], segment.emit, tf.range(9.0)
    monkeypatch.setattr(segment, "emit", lambda program, *a, **k: programs.append(program) or emit(program, *a, **k))
    function = tf.function(lambda x: table[: tf.size(x)] + tf.ones(tf.shape(x)), [tf.TensorSpec([None])])
    for size in (3, 4, 5):
        assert function(np.zeros(size, np.float32)).numpy().tolist() == [*range(1, size + 1)]
    assert len(programs) == 1


def test_tracing_the_gradient_of_a_broadcast_does_not_try_each_size_as_one(monkeypatch):
    op, calls = find_op("BroadcastGradientArgs"), []
    check = op.checker
    monkeypatch.setattr(op, "checker", lambda s0, s1: calls.append(1) or check(s0, s1))

    def slope(x, y):
        with tf.GradientTape() as tape:
            tape.watch(x)
            product = x * y
        return tape.gradient(product, x)

    function = tf.function(slope).get_concrete_function(*[tf.TensorSpec([None] * 5)] * 2)
    assert 0 < len(calls) < 50
    assert function(tf.ones([1, 2, 1, 1, 1]), tf.ones([3, 1, 1, 2, 1])).numpy().ravel().tolist() == [6, 6]


def test_two_calls_of_a_function_shuffle_alike_when_the_seeded_op_is_in_a_branch():
    shuffle = tf.function(lambda x, training: tf.cond(training, lambda: tf.random.shuffle(x, seed=1), lambda: x))
    rows, training = tf.range(20), tf.constant(True)
    inner, graph = shuffle.get_concrete_function(rows, training).graph_function, Graph("both")
    inputs = [graph.input(tf.int32), graph.input(tf.bool)]
    called = graph.function([graph.call(inner, inputs).outputs[0] for _ in range(2)])
    for both in tf.function(lambda x, p: [shuffle(x, p), shuffle(x, p)]), lambda *tensors: called.run(tensors):
        first, second = ([x.numpy().tolist() for x in both(rows, training)] for _ in range(2))
        assert first[0] == first[1] != second[0] == second[1]


def test_a_rule_that_keeps_a_cache_by_the_text_of_a_shape_gets_the_real_text():
    op, run = counts_rows("GraphTestText", lambda x: (), lambda x: -1)
    cache = {}

    @rewrite("graph_test_text", op.name)
    def count(node, graph):
        shape = node.inputs[0].shape
        if str(shape) not in cache:
            cache[str(shape)] = np.float32(shape[0])
        return graph.constant(cache[str(shape)])

    assert run(3, 4, 5, 3) == [3, 4, 5, 3]


@pytest.mark.parametrize("integer", [int, numbers.Integral])
def test_a_gradient_rule_and_a_static_shape_may_ask_whether_a_size_is_an_integer(integer):
    def rows(shape):
        return shape[0] if isinstance(shape[0], integer) else 1

    name = f"GraphTestTimesRows{integer.__name__}"
    op = define(f"{name}(x: float32) -> y: float32")
    op.check(lambda x: (rows(x.shape),))
    op.kernel(lambda x: x * len(x))
    op.gradient("x")(lambda grad, x_shape: grad * rows(x_shape))

    @tf.function(input_signature=[tf.TensorSpec([None])])
    def slope(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = getattr(raw_ops, name)(x=x)
        assert y.shape != [1]
        return tape.gradient(y, x)

    for size in (3, 5):
        assert slope(np.ones(size, np.float32)).numpy().tolist() == [size] * size
