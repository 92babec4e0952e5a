import pytest

import oprack as tf


def test_cond_calls_one_branch():
    assert tf.cond(tf.constant([True]), lambda: "yes", lambda: 1 / 0) == "yes"
    assert tf.cond(False, lambda: 1 / 0, lambda: "no") == "no"
    with pytest.raises(tf.errors.InvalidArgumentError, match="pred must be one value"):
        tf.cond([True, False], int, int)
    with pytest.raises(TypeError, match="must be functions"):
        tf.cond(True, 1, 2)


def test_while_loop_keeps_the_structure_of_its_variables():
    count, rest = tf.while_loop(
        lambda i, d: i < 4, lambda i, d: [i + 1, {"x": d["x"] * 2, "y": 1}], (0, {"x": 1.0, "y": 0.0})
    )
    assert (int(count), float(rest["x"]), rest["y"].dtype) == (4, 16, tf.float32)
    assert [int(i) for i in tf.while_loop(lambda i: True, lambda i: i + 2, [0], maximum_iterations=3)] == [6]


def test_while_loop_refuses_a_body_that_changes_them():
    with pytest.raises(ValueError, match="like loop_vars"):
        tf.while_loop(lambda i: True, lambda i: (i, i), [0])
    with pytest.raises(TypeError, match="from int32 into float32"):
        tf.while_loop(lambda i: True, lambda i: 0.5, [0])


@pytest.mark.parametrize(("back_prop", "slope"), [(True, 32), (False, None)])
def test_the_gradient_of_an_eager_loop(back_prop, slope):
    x = tf.Variable(2.0)
    with tf.GradientTape() as tape:
        [y] = tf.while_loop(lambda y: y < 10, lambda y: y * x, [x], back_prop=back_prop)
    assert tape.gradient(y, x) == slope


@pytest.mark.parametrize("wrap", [lambda f: f, lambda f: tf.function(f)], ids=["eager", "traced"])
def test_case_and_switch_case(wrap):
    switch = wrap(lambda i: tf.switch_case(i, {1: lambda: 20, 0: lambda: 10}, default=lambda: 30))
    assert [int(switch(tf.constant(i, tf.int64))) for i in (0, 1, 2, -1, 2**32)] == [10, 20, 30, 30, 30]
    first = wrap(lambda x, **options: tf.case([(x > 2, lambda: [x * 2]), (x > 0, lambda: [x])], **options))
    assert [int(first(tf.constant(x))) for x in (3, 1)] == [6, 1]
    with pytest.raises(tf.errors.InvalidArgumentError, match="no predicate holds"):
        first(tf.constant(0))
    with pytest.raises(tf.errors.InvalidArgumentError, match="more than one"):
        first(tf.constant(3), exclusive=True)
    with pytest.raises(ValueError, match="indices must be 0, 1"):
        tf.switch_case(0, {0: int, 2: int})


def test_init_scope_leaves_the_trace():
    calls = tf.Variable(0)

    @tf.function
    def f(x):
        assert tf.inside_function() and not tf.executing_eagerly() and tf.is_symbolic_tensor(x)
        with tf.init_scope():
            assert tf.executing_eagerly()
            calls.assign_add(1)
        with tf.control_dependencies([tf.group(x), tf.no_op()]):
            return x + 1

    assert [int(f(tf.constant(n))) for n in (1, 2)] == [2, 3] and int(calls) == 1
