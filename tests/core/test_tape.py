import gc
import threading
import weakref
from collections import namedtuple

import numpy as np
import pytest

import oprack
from oprack import GradientTape, IndexedSlices, Variable, constant, errors, raw_ops
from oprack.pack import define, elementwise


def gradient(function, x):
    with GradientTape() as tape:
        tape.watch(x)
        y = function(x)
    return tape.gradient(y, x)


def test_uses_of_a_tensor_add_up():
    assert float(gradient(lambda x: sum(x * float(i) for i in range(20)) + x * x, constant(3.0))) == 190 + 6


def test_narrow_gradients_are_added_up_once():
    assert float(gradient(lambda x: [x * 0.25 for _ in range(600)], constant(1, oprack.bfloat16))) == 150


def test_random_graphs_match_finite_differences():
    for seed in range(20):

        def function(x, seed=seed):
            rng, values = np.random.default_rng(seed), [x, x[0]]
            for _ in range(15):
                a, b = (values[i] for i in rng.integers(len(values), size=2))
                values.append([a * b, a - b, raw_ops.Tanh(x=a), raw_ops.Sum(input=a * x, axis=0)][rng.integers(4)])
            return raw_ops.Sum(input=raw_ops.Sin(x=values[-1] + values[-2] + x), axis=0)

        x = np.array([0.3, -0.4, 0.2])
        expected = [float(function(constant(x + h)) - function(constant(x - h))) / 2e-6 for h in np.eye(3) * 1e-6]
        np.testing.assert_allclose(gradient(function, constant(x)), expected, atol=1e-6)


def test_a_long_tape_does_not_recurse():
    def chain(x):
        for _ in range(100_000):
            x = -x
        return x

    assert float(gradient(chain, constant(2.0))) == 1


def test_only_needed_gradients_are_computed():
    calls = []
    op = elementwise("TapeProbe(x: T, y: T) -> z: T", "", np.add)
    op.gradient("x")(lambda grad: calls.append("x") or grad)
    op.gradient("y")(lambda grad: calls.append("y") or grad)
    a, b = constant(1.0), constant(2.0)
    with GradientTape() as tape:
        tape.watch([a, b])
        raw_ops.TapeProbe(x=a, y=a)  # Does not lead to the target.
        target = raw_ops.TapeProbe(x=raw_ops.TapeProbe(x=b, y=b), y=a)
    assert float(tape.gradient(target, a)) == 1
    assert calls == ["y"]


def test_the_tape_keeps_only_what_gradients_name_and_frees_that_too():
    x = constant([1.0, 2.0])
    gc.disable()
    try:
        with GradientTape() as tape:
            tape.watch(x)
            unneeded = x + 1
            needed = unneeded + 1
            y = needed * needed
        unneeded, needed = weakref.ref(unneeded), weakref.ref(needed)
        assert unneeded() is None and needed() is not None
        assert tape.gradient(y, x).numpy().tolist() == [6, 8]
        assert needed() is None
    finally:
        gc.enable()


def test_an_array_changed_after_the_call_does_not_change_the_gradient():
    x, weights = constant([1.0, 1.0]), np.float32([2, 3])
    with GradientTape() as tape:
        tape.watch(x)
        y = raw_ops.Mul(x=x, y=weights)
    weights[:] = 0
    assert tape.gradient(y, x).numpy().tolist() == [2, 3]


def test_higher_orders():
    def derivative(function):
        return lambda x: gradient(function, x)

    assert float(derivative(derivative(derivative(lambda x: x * x * x * x)))(constant(2.0))) == 48


def test_a_persistent_tape_answers_again_and_differentiates_its_own_gradients():
    x = constant(3.0)
    with GradientTape(persistent=True) as tape:
        tape.watch(x)
        y = x * x * x
        first = tape.gradient(y, x)
    assert [float(first), float(tape.gradient(first, x)), float(tape.gradient(y, x))] == [27, 18, 27]


def test_an_ordinary_tape_answers_once():
    x = Variable(1.0)
    with GradientTape() as tape:
        y = x * x
    tape.gradient(y, x)
    with pytest.raises(RuntimeError, match="persistent"):
        tape.gradient(y, x)


def test_structures_and_output_gradients():
    pair = namedtuple("pair", "a b")
    a, b = Variable(2.0), Variable([1.0, 1.0])
    with GradientTape() as tape:
        targets = {"product": a * b, "square": a * a}
    grads = tape.gradient(targets, {"p": pair(a, [b])}, {"square": constant(10.0), "product": constant([1.0, 2.0])})
    assert float(grads["p"].a) == 43
    assert grads["p"].b[0].numpy().tolist() == [2, 4]


def test_output_gradients_must_fit():
    x = Variable([1.0, 2.0])
    with GradientTape(persistent=True) as tape:
        y = x * x
    assert tape.gradient(y, x, [1.0, 0.0]).numpy().tolist() == [2, 0]
    with pytest.raises(errors.InvalidArgumentError, match="output_gradients"):
        tape.gradient(y, x, constant([1.0, 2.0, 3.0]))


def test_intermediates_and_the_target_itself_are_sources():
    x = Variable(3.0)
    with GradientTape() as tape:
        middle = x * 2
        y = middle * middle
    assert [float(grad) for grad in tape.gradient(y, [y, middle, x, x])] == [1, 12, 24, 24]


def test_unconnected_sources():
    x, unused, whole = Variable(1.0), Variable([1.0, 2.0]), constant(3)
    with GradientTape(persistent=True) as tape:
        tape.watch(whole)
        y = x * raw_ops.Cast(x=whole, DstT=oprack.float32) + oprack.stop_gradient(unused)
    assert tape.gradient(y, [unused, whole]) == [None, None]
    assert tape.gradient(y, unused, unconnected_gradients="zero").numpy().tolist() == [0, 0]
    with pytest.raises(ValueError, match="unconnected_gradients"):
        tape.gradient(y, x, unconnected_gradients="zeros")


def test_which_variables_are_watched():
    trainable, frozen = Variable(2.0), Variable(3.0, trainable=False)
    with GradientTape() as automatic, GradientTape(watch_accessed_variables=False) as manual:
        manual.watch(frozen)
        y = trainable * frozen
    assert [v is trainable for v in automatic.watched_variables()] == [True]
    assert [grad and float(grad) for grad in automatic.gradient(y, [trainable, frozen])] == [3, None]
    assert [grad and float(grad) for grad in manual.gradient(y, [trainable, frozen])] == [None, 2]


def test_stop_recording_affects_one_tape():
    x = Variable(3.0)
    with GradientTape() as outer, GradientTape() as inner:
        with inner.stop_recording():
            square = x * x
        y = square * x
    assert [float(inner.gradient(y, x)), float(outer.gradient(y, x))] == [9, 27]


def test_tapes_may_end_in_any_order():
    x, first, second = Variable(2.0), GradientTape(), GradientTape()
    first.__enter__()
    second.__enter__()
    first.__exit__()
    y = x * x
    second.__exit__()
    assert first.gradient(y, x) is None
    assert float(second.gradient(y, x)) == 4


def test_sparse_gradients_stay_sparse_until_they_meet_a_dense_one():
    table = constant(np.ones((4, 2), np.float32))

    def rows(x):
        return raw_ops.GatherV2(params=x, indices=[1, 1], axis=0) + raw_ops.GatherV2(
            params=x, indices=np.int64([3]), axis=0
        )

    sparse = gradient(rows, table)
    assert isinstance(sparse, IndexedSlices)
    assert oprack.convert_to_tensor(sparse).numpy()[:, 0].tolist() == [0, 2, 0, 2]
    assert gradient(lambda x: rows(x) + x[0], table).numpy()[:, 0].tolist() == [2, 2, 0, 2]
    assert gradient(lambda x: rows(x * 2), table).numpy()[:, 0].tolist() == [0, 4, 0, 4]


def test_jacobians():
    matrix, x, unused = np.arange(6.0).reshape(2, 3), constant(np.ones((4, 2))), constant(np.ones(5))
    with GradientTape(persistent=True) as tape:
        tape.watch([x, unused])
        y = x @ matrix
    full, nothing = tape.jacobian(y, [x, unused])
    np.testing.assert_array_equal(full, np.einsum("ab,ji->aibj", np.eye(4), matrix))
    assert nothing is None
    assert tape.jacobian(y, unused, "zero").shape == (4, 3, 5)
    np.testing.assert_array_equal(tape.batch_jacobian(y, x), [matrix.T] * 4)


def test_a_hessian_from_nested_tapes():
    x = Variable([1.0, 2.0])
    with GradientTape() as outer:
        with GradientTape() as inner:
            y = x[0] * x[0] * x[1]
        first = inner.gradient(y, x)
    assert outer.jacobian(first, x).numpy().tolist() == [[4, 2], [2, 0]]


def test_each_thread_has_its_own_tapes():
    x, results = Variable(3.0), {}
    barrier = threading.Barrier(4)

    def work(power):
        with GradientTape() as tape:
            barrier.wait()
            y = results["y"] = x**power
            barrier.wait()
        results[power] = float(tape.gradient(y, x))

    with GradientTape() as main:
        threads = [threading.Thread(target=work, args=(power,)) for power in (1, 2, 3, 4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert main.gradient(results.pop("y"), x) is None
    assert results == pytest.approx({1: 1, 2: 6, 3: 27, 4: 108})


def test_custom_gradient_replaces_the_first_order_and_has_a_second():
    @oprack.custom_gradient
    def softplus(x):
        e = raw_ops.Exp(x=x)
        return raw_ops.Log(x=1 + e), lambda grad: grad * (1 - 1 / (1 + e))

    assert float(gradient(softplus, constant(100.0))) == 1
    assert float(gradient(lambda x: gradient(softplus, x), constant(0.0))) == 0.25


def test_custom_gradient_with_several_arguments_results_and_variables():
    weight = Variable(2.0)

    @oprack.custom_gradient
    def scale(x, factor):
        def grad_fn(first, second, variables):
            assert len(variables) == 1 and variables[0] is weight
            return (first * 10 + second, None), [first * 100]

        return {"a": x * weight * factor, "b": x}, grad_fn

    x = Variable(1.0)
    with GradientTape() as tape:
        y = scale(x, 3.0)["a"]
    assert [float(y), *map(float, tape.gradient(y, [x, weight]))] == [6, 10, 100]
    with pytest.raises(TypeError, match="variables="):
        oprack.custom_gradient(lambda x: (x * weight, lambda grad: grad))(constant(1.0))


def test_register_gradient_supplies_a_missing_rule():
    define("TapeScale(x: T; factor: float = 2.0) -> y: T").kernel(lambda x, factor: x * factor)
    with pytest.raises(LookupError, match="TapeScale has no gradient"):
        gradient(lambda x: raw_ops.TapeScale(x=x), constant(1.0))

    @oprack.RegisterGradient("TapeScale")
    def scale_gradient(op, grad):
        return grad * op.get_attr("factor") + op.inputs[0] + op.outputs[0]

    assert float(gradient(lambda x: raw_ops.TapeScale(x=x, factor=5), constant(1.0))) == 5 + 1 + 5


@pytest.mark.parametrize(("method", "expected"), [("gradient", [1, 1]), ("jacobian", [[1, 0], [0, 1]])])
def test_a_variable_that_was_never_read_can_be_the_target(method, expected):
    v, frozen = Variable([3.0, 4.0]), Variable([3.0], trainable=False)
    with GradientTape(persistent=True) as tape, GradientTape(watch_accessed_variables=False) as blind:
        pass
    assert getattr(tape, method)(v, v).numpy().tolist() == expected
    assert getattr(tape, method)(frozen, frozen) is None
    assert getattr(blind, method)(v, v) is None


def test_the_zero_gradient_of_a_string_is_an_empty_string():
    with GradientTape() as tape:
        pass
    assert tape.gradient(constant(1.0), constant(["a"]), unconnected_gradients="zero").numpy().tolist() == [b""]


def test_a_tape_leaves_the_cycle_collector_only_the_tensors_that_it_keeps():
    x = constant(1.0)
    with GradientTape() as tape:
        tape.watch(x)
        y = x * x * x + x
        before = len(gc.get_objects())
        for _ in range(1000):
            y = y * x + x
        assert len(gc.get_objects()) - before < 1100
    assert float(tape.gradient(y, x)) == 4 + sum(range(3, 1003))
