from decimal import Decimal, localcontext

import numpy as np
import pytest

from oprack import raw_ops
from oprack.pack import using

EXACT = {
    "Exp": Decimal.exp,
    "Tanh": lambda x: x if abs(x) < 1e-20 else 1 - 2 / ((2 * x).exp() + 1),
    "Sigmoid": lambda x: 1 / (1 + (-x).exp()),
}
LIMITS = {"Exp": [1, 1, np.inf, 0], "Tanh": [0, -0.0, 1, -1], "Sigmoid": [0.5, 0.5, 1, 0]}


@pytest.mark.parametrize("op", EXACT)
def test_within_four_ulp(native, rng, op):
    sizes = np.concatenate([np.geomspace(1e-320, 700, 300), rng.uniform(0, 2, 600), rng.uniform(0, 40, 300)])
    x = np.concatenate([sizes, -sizes, np.linspace(-750, -700, 100), [709.78]])
    with localcontext(prec=50):
        exact = np.array([float(EXACT[op](Decimal(value))) for value in x])
    assert (abs(native.run(op, x=x) - exact) <= 3.5 * np.spacing(abs(exact))).all()


@pytest.mark.parametrize("op", LIMITS)
def test_special_values(native, op):
    y = native.run(op, x=np.array([0, -0.0, np.inf, -np.inf, 1e308, -1e308, np.nan]))
    assert y[:6].tobytes() == np.float64(LIMITS[op] + LIMITS[op][2:]).tobytes()
    assert np.isnan(y[6])


def test_softmax(native, rng):
    for classes in (1, 2, 3, 7, 8, 9, 1000, 50_001):
        native.check("Softmax", tolerance=1e-15, logits=rng.normal(0, 3, (5, classes)) - 1000)
    rows = [[0, -np.inf, 1], [0, np.nan, 1], [np.inf, 0, 1], [-np.inf] * 3, [1e308, -1e308, 1e308]]
    native.check("Softmax", tolerance=1e-15, logits=np.array(rows))


SPECIAL = np.array([0, -0.0, 5e-324, -1e-310, 1, -1, -2.5, 6, 709.5, 1e22, 1.7e308, np.inf, -np.inf, np.nan])
UNARY = "Neg Abs Sign Square Reciprocal Sqrt Rsqrt Log Log1p Expm1 Sin Cos"
ACTIVATIONS = "Relu Relu6 LeakyRelu Elu Selu Softplus Softsign"


def assert_within_ulps(native, ulps, op, **arguments):
    actual = native.run(op, **arguments)
    with using("numpy"), np.errstate(all="ignore"):
        expected = np.array(getattr(raw_ops, op)(**arguments))
        is_near = abs(actual - expected) <= ulps * np.spacing(abs(expected))
    assert (is_near | (actual == expected) | (np.isnan(actual) & np.isnan(expected))).all(), op
    if op != "LeakyRelu":  # Either zero is the maximum of 0 and -0 there.
        assert (np.signbit(actual) == np.signbit(expected))[expected == expected].all(), op


def test_functions_of_one_tensor(native, rng):
    sizes = [np.geomspace(1e-320, 1e308, 3000), rng.uniform(0, 3, 9000), rng.uniform(0, 750, 3000)]
    x = np.concatenate([*sizes, np.arange(0, 700_000, 97) * (np.pi / 2), SPECIAL])
    for ops, name in (UNARY, "x"), (ACTIVATIONS, "features"):
        for op in ops.split():
            assert_within_ulps(native, 3, op, **{name: np.concatenate([-x, x])[1:]})


def test_functions_of_two_tensors(native, rng):
    column = np.concatenate([SPECIAL, rng.normal(size=9)])[:, None]
    x, y = map(np.ascontiguousarray, np.broadcast_arrays(column, column.T))
    for op in ["AddV2", "Sub", "Mul", "MulNoNan", "RealDiv", "DivNoNan", "Maximum", "Minimum", "SquaredDifference"]:
        for left, right in (column, column.T), (column.T, column), (x, y):
            assert_within_ulps(native, 0, op, x=left, y=right)
    for op in ["Relu", "Relu6", "LeakyRelu", "Softplus", "Softsign"]:
        assert_within_ulps(native, 3, f"{op}Grad", gradients=x[-9:], features=y[-9:])
    for op in "Elu", "Selu":
        assert_within_ulps(native, 0, f"{op}Grad", gradients=x, outputs=y)
    for op in ["Tanh", "Sigmoid", "Sqrt", "Rsqrt", "Reciprocal", "Inv"]:
        assert_within_ulps(native, 1, f"{op}Grad", y=x, dy=y)
    assert_within_ulps(native, 4, "_TanhSlope", x=column, y=np.tanh(column))
    for count in 1, 2, 3, 9:
        assert_within_ulps(native, 0, "AddN", inputs=list(rng.normal(size=(count, 1031))))
