"""Each pass does its job on an example, and leaves the results of random programs unchanged."""

import numpy as np
import pytest

import oprack as tf
from oprack import raw_ops
from oprack.pack import VALUES
from oprack_graph.backends.replay import replay
from oprack_graph.ir import Graph, Value
from oprack_graph.lowering.memory import Use, lay_out, plan_memory
from oprack_graph.passes.constant_folding import fold
from oprack_graph.passes.cse import merge
from oprack_graph.passes.dead_outputs import narrow
from oprack_graph.passes.freeze import freeze, read_only_variables
from oprack_graph.passes.inline import inline
from oprack_graph.passes.propagate_constants import bind
from oprack_graph.passes.prune import prune
from oprack_graph.shapes import state_in

SPEC = tf.TensorSpec([None, 4])


def graph_of(compute):
    return tf.function(compute).get_concrete_function(SPEC).graph_function


def ops_in(function):
    return [node.op for node in function.nodes]


def frozen(function):
    return freeze(function, {state: tf.constant(state.read()) for state in read_only_variables(function, True)})


def random_program(seed, fixed, changing):
    """Return a function that mixes C and NumPy kernels, views, constants, state and control flow."""
    steps = [
        lambda a, b: a + b,
        lambda a, b: raw_ops.Tanh(x=a * b),
        lambda a, b: a - a,
        lambda a, b: raw_ops.Sin(x=a),
        lambda a, b: raw_ops.Softmax(logits=a) @ fixed,
        lambda a, b: raw_ops.Reshape(tensor=raw_ops.Reshape(tensor=a, shape=[-1]) * 0.5, shape=raw_ops.Shape(input=a)),
        lambda a, b: a + raw_ops.Max(input=b, axis=0),
        lambda a, b: a * raw_ops.Exp(x=tf.constant(-1.0)),
        lambda a, b: a + raw_ops.Sum(input=b[b > 0], axis=0) * 0.01,
        lambda a, b: a + changing.assign_add(b[0]) * 0.1,
        lambda a, b: tf.cond(a[0, 0] > 0, lambda: b @ fixed, lambda: b * 2 - changing),
        lambda a, b: tf.while_loop(lambda i, h: i < 2, lambda i, h: (i + 1, h * 0.5 + b), (0, a))[1],
    ]

    def program(x):
        rng, values = np.random.default_rng(seed), [x, x * 0.5]
        for step in rng.integers(len(steps), size=14):
            a, b = rng.integers(len(values), size=2)
            values.append(steps[step](values[a], values[b]))
        return values[-3:]

    return program


@pytest.mark.parametrize("seed", range(12))
def test_results_are_unchanged(seed):
    rng = np.random.default_rng(seed)
    fixed, changing = tf.Variable(rng.normal(size=(4, 4)).astype(np.float32)), tf.Variable([0.0] * 4)
    program, x = random_program(seed, fixed, changing), tf.constant(rng.normal(size=(3, 4)).astype(np.float32))
    expected = [*program(x), changing.numpy()]
    function = graph_of(program)
    runs = [
        lambda change=change: replay(change(function), [x])
        for change in (inline, prune, fold, merge, bind, narrow, frozen)
    ]
    for run in [*runs, lambda: function(x), lambda: function(x)]:
        changing.assign([0.0] * 4)
        for actual, wanted in zip([*run(), changing], expected, strict=True):
            np.testing.assert_allclose(actual, wanted, rtol=1e-5, atol=1e-5)


def test_inline():
    graph = Graph()
    call = graph.call(graph_of(lambda x: raw_ops.Identity(input=-x)), [graph.input(tf.float32)], "outer")
    assert [node.name for node in inline(graph.function(call.outputs)).nodes] == ["outer/Neg_0"]


def test_fold_and_its_limit():
    assert ops_in(fold(graph_of(lambda x: x + tf.constant(2.0) * 3))) == ["AddV2"]
    assert ops_in(fold(graph_of(lambda x: raw_ops.Fill(dims=[1000, 1000], value=1.0)))) == ["Fill"]


def test_merge_tells_constants_attrs_and_reads_apart():
    v = tf.Variable(1.0)
    assert ops_in(merge(graph_of(lambda x: [x * 2 + 1, x * tf.constant(2.0) + 1]))) == ["Mul", "AddV2"]
    assert len(merge(graph_of(lambda x: [x * 0.0, x * -0.0, +v, +v])).nodes) == 4
    assert len(merge(graph_of(lambda x: [raw_ops.LeakyRelu(features=x, alpha=a) for a in (0.0, -0.0)])).nodes) == 2


def test_prune_keeps_effects():
    v = tf.Variable(1.0)
    function = graph_of(lambda x: [v.assign_add(1.0, read_value=False), -x, v * x])
    function.outputs = function.outputs[:1]
    assert ops_in(prune(function)) == ["AssignAddVariableOp", "Neg"]


def test_bind_and_freeze_reach_into_loops():
    read, written = tf.Variable(1.0), tf.Variable(2.0)
    function = graph_of(lambda x: tf.while_loop(lambda y: y < 9, lambda y: y + read * written.assign_add(1), [0.0]))
    assert read_only_variables(function, True) == [state_in(read.handle)]
    body = bind(function).nodes[0].call.attrs["body"]
    assert all(v.constant is not None for node in body.nodes for v in node.inputs if v.dtype not in VALUES)


def test_narrow_keeps_what_a_live_value_depends_on():
    def compute(x):
        body = lambda i, a, b, c: (i + 1, a * b, -b, raw_ops.Sin(x=c))  # noqa: E731
        a = tf.while_loop(lambda i, *_: i < 2, body, (0, x, x, x))[1]
        return tf.cond(a[0, 0] > 0, lambda: (raw_ops.Sin(x=a), a), lambda: (a, -a))[1]

    function = narrow(graph_of(compute))
    inner = [ops_in(f) for node in function.nodes for f in node.functions()]
    assert inner == [["Less"], ["AddV2", "Mul", "Neg"], [], ["Neg"]]
    assert function(np.full((1, 4), 2, np.float32))[0].numpy().tolist() == [[8] * 4]


def test_nothing_is_frozen_if_a_handle_that_is_passed_in_could_be_any_variable():
    v = tf.Variable(1.0)
    f = tf.function(lambda handle: [raw_ops.AssignAddVariableOp(resource=handle, value=1.0), +v][1])
    assert [float(f(v.handle)) for _ in range(2)] == [2, 3]


@pytest.mark.parametrize("seed", range(10))
def test_values_that_are_alive_together_do_not_overlap(seed):
    rng, values, uses = np.random.default_rng(seed), [], []
    for _ in range(60):
        inputs = [values[-at] for at in rng.integers(1, 8, 2) if at <= len(values)]
        outputs = [Value(tf.float32, (int(rng.choice([0, 16, 48, 160])),)) for _ in range(rng.integers(1, 3))]
        uses.append(Use(inputs, outputs, [value for value in inputs if value.shape == outputs[0].shape]))
        values += outputs
    buffers, places = plan_memory(uses, set(values))
    if seed % 2:  # The order that was found for some sizes has to hold for any others.
        resized = dict(zip([0, 16, 48, 160], rng.permutation([0, 16, 48, 160]).tolist()))
        for value in values:
            value.shape = (resized[value.shape[0]],)
    sizes = {place: 4 * value.shape[0] for value, place in places.items()}
    *starts, size = lay_out(
        [buffer.below for buffer in buffers], range(len(buffers)), [sizes[at] for at in range(len(buffers))]
    )
    offsets = {value: starts[place] for value, place in places.items()}
    owner = np.full(size, None)
    room = lambda value: owner[offsets[value] : offsets[value] + 4 * value.shape[0]]  # noqa: E731
    for use in uses:
        for value in use.inputs:
            assert (room(value) == value).all()
        for value in use.outputs:
            room(value)[:] = value
        for value in use.inputs:
            assert (room(value) == value).all() or (
                value in use.overwritable and offsets[value] == offsets[use.outputs[0]]
            )
    assert seed % 2 or size < sum(4 * value.shape[0] for value in values) / 3
