import numpy as np
import pytest

import oprack as tf
from oprack import raw_ops
from oprack_kit.testing import check_op, sample

FLOAT = [tf.float32]


def square(x):
    return x * x


def negate(x):
    return -x


@pytest.mark.parametrize("op", ["If", "StatelessIf"])
@pytest.mark.parametrize(("cond", "result"), [(True, 9), (0.0, -3), ("", -3), ("a", 9), ([False], 9), ([], -3)])
def test_if(op, cond, result):
    assert getattr(raw_ops, op)(cond=cond, input=[3.0], Tout=FLOAT, then_branch=square, else_branch=negate) == [result]


@pytest.mark.parametrize("op", ["Case", "StatelessCase"])
@pytest.mark.parametrize(("index", "result"), [(0, 9), (1, -3), (2, -3), (-2, -3)])
def test_case(op, index, result):
    assert getattr(raw_ops, op)(branch_index=index, input=[3.0], Tout=FLOAT, branches=[square, negate]) == [result]


@pytest.mark.parametrize("op", ["PartitionedCall", "StatefulPartitionedCall"])
def test_calls_check_what_comes_back(op):
    assert getattr(raw_ops, op)(args=[3.0], Tout=FLOAT, f=square) == [9]
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"{op}: the function returns"):
        getattr(raw_ops, op)(args=[3.0], Tout=[tf.int32], f=square)


@pytest.mark.parametrize("op", ["While", "StatelessWhile"])
def test_while_and_its_gradient(op):
    x = tf.constant(2.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y, _ = getattr(raw_ops, op)(input=[x, x], cond=lambda y, x: y < 10, body=lambda y, x: (y * x, x))
    assert (float(y), float(tape.gradient(y, x))) == (16, 32)


def check_function_op(op, expected, **arguments):
    # Changing the inputs would only test these lambdas, or make the loop endless.
    mutate = [name for name in ("cond", "branch_index", "Tout") if name in arguments and "body" not in arguments]
    return check_op(op, sample(**arguments).gives([expected]), dtypes=False, mutate=mutate)


X = np.array([1.5, -2.0])
CALL = {"args": [X], "Tout": [tf.float64], "f": square}
IF = {"cond": False, "input": [X], "Tout": [tf.float64], "then_branch": negate, "else_branch": square}
CASE = {"branch_index": 1, "input": [X], "Tout": [tf.float64], "branches": [negate, square]}
WHILE = {"input": [X], "cond": lambda x: x[0] < 5, "body": square}
test_call_op = check_function_op("PartitionedCall", X**2, **CALL)
test_stateful_call_op = check_function_op("StatefulPartitionedCall", X**2, **CALL)
test_if_op = check_function_op("If", X**2, **IF)
test_stateless_if_op = check_function_op("StatelessIf", X**2, **IF)
test_case_op = check_function_op("Case", X**2, **CASE)
test_stateless_case_op = check_function_op("StatelessCase", X**2, **CASE)
test_while_op = check_function_op("While", X**4, **WHILE)
test_stateless_while_op = check_function_op("StatelessWhile", X**4, **WHILE)


RANGE = {"input": [0], "body": lambda index, total: total * 10 + index}
test_for = check_op(
    "For",
    sample(start=1, limit=6, delta=2, **RANGE).gives([135]),
    sample(start=2, limit=0, delta=-1, **RANGE).gives([21]),
    sample(start=0, limit=3, delta=0, **RANGE).raises(tf.errors.InvalidArgumentError, "does not lead"),
    mutate=False,
)
test_symbolic_gradient = check_op(
    "SymbolicGradient",
    sample(input=[3.0, 2.0], Tout=FLOAT, f=square).gives([12]),
    sample(input=[3.0, 2.0], Tout=[tf.int32], f=square).raises(tf.errors.InvalidArgumentError, "Tout"),
    dtypes=False,
    mutate=False,
)
