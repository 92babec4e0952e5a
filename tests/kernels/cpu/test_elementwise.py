import numpy as np
import pytest
from scipy import special

LENGTHS = [0, 1, 3, 4, 7, 8, 15, 16, 17, 35, 70_001]
SPECIAL = np.float32([0, -0.0, 1e-45, -1e-40, 1, -1, -2.5, 6, 3e38, np.inf, -np.inf, np.nan])

FUNCTIONS = {
    "Neg": ("x", np.negative),
    "Abs": ("x", np.abs),
    "Square": ("x", np.square),
    "Sign": ("x", np.sign),
    "Sqrt": ("x", np.sqrt),
    "Rsqrt": ("x", lambda x: 1 / np.sqrt(x)),
    "Exp": ("x", np.exp),
    "Log": ("x", np.log),
    "Expm1": ("x", np.expm1),
    "Log1p": ("x", np.log1p),
    "Reciprocal": ("x", np.reciprocal),
    "Sin": ("x", np.sin),
    "Cos": ("x", np.cos),
    "Tan": ("x", np.tan),
    "Asin": ("x", np.arcsin),
    "Acos": ("x", np.arccos),
    "Atan": ("x", np.arctan),
    "Atanh": ("x", np.arctanh),
    "Tanh": ("x", np.tanh),
    "Sigmoid": ("x", special.expit),
    "Erf": ("x", special.erf),
    "Erfc": ("x", special.erfc),
    "Relu": ("features", lambda x: np.where(x <= 0, 0, x)),
    "Relu6": ("features", lambda x: np.where(x <= 0, 0, np.minimum(x, 6))),
    "LeakyRelu": ("features", lambda x: np.where(x < 0, x * np.float32(0.2), x)),
    "Elu": ("features", lambda x: np.where(x < 0, np.expm1(x), x)),
    "Selu": ("features", lambda x: 1.0507009873554805 * np.where(x < 0, 1.6732632423543772 * np.expm1(x), x)),
    "Softplus": ("features", lambda x: np.logaddexp(0, x)),
    "Softsign": ("features", lambda x: np.where(np.isinf(x), np.sign(x), x / (1 + abs(x)))),
}
ARITHMETIC = [
    "Add",
    "AddV2",
    "Sub",
    "Mul",
    "MulNoNan",
    "DivNoNan",
    "Div",
    "RealDiv",
    "Maximum",
    "Minimum",
    "SquaredDifference",
]


@pytest.mark.parametrize("op", FUNCTIONS)
def test_within_four_ulp_everywhere(native, op):
    name, function = FUNCTIONS[op]
    every_magnitude = np.arange(0, 2**32, 65_521).astype(np.uint32).view(np.float32)
    x = np.concatenate([every_magnitude, np.linspace(-110, 110, 50_001, dtype=np.float32), SPECIAL])
    y = native.run(op, **{name: x})
    with np.errstate(all="ignore"):
        exact = function(x.astype(np.float64))
        rounded = exact.astype(np.float32)
    finite = np.isfinite(rounded)
    np.testing.assert_array_equal(y[~finite], rounded[~finite])
    assert (abs(y[finite] - exact[finite]) <= 4 * np.spacing(abs(rounded[finite]).clip(max=3e38))).all()
    assert np.array_equal(np.signbit(y[finite]), np.signbit(rounded[finite]))


def test_atan2(native, rng):
    scattered = rng.normal(size=300) * 10.0 ** rng.integers(-40, 38, 300)
    y = np.concatenate([SPECIAL, np.float32(scattered), rng.standard_normal(300, np.float32)])[:, None]
    angle, exact = native.run("Atan2", y=y, x=y.T), np.arctan2(np.float64(y), np.float64(y.T))
    is_number = ~np.isnan(exact)
    assert np.array_equal(~np.isnan(angle), is_number)
    assert (abs(angle - exact) <= 4 * np.spacing(abs(np.float32(exact))))[is_number].all()
    assert np.array_equal(np.signbit(angle[is_number]), np.signbit(exact[is_number]))


def test_lengths_around_the_vector(native, whole):
    for length in LENGTHS:
        native.check("Neg", x=whole(length))
        native.check("Sub", x=whole(length), y=whole(length))
        for count in (1, 2, 3, 10):
            native.check("AddN", inputs=[whole(length) for _ in range(count)])


@pytest.mark.parametrize("op", ARITHMETIC)
def test_arithmetic_on_special_values(native, op):
    column, row = SPECIAL[:, None], SPECIAL[None, :]
    for x, y in [(column, row), (row, column), map(np.ascontiguousarray, np.broadcast_arrays(column, row))]:
        native.check(op, x=x, y=y)


def test_maximum_and_minimum_order_the_zeros(native):
    x, y = np.float32([0, -0.0, -0.0, 0]), np.float32([-0.0, 0, -0.0, 0])
    assert np.signbit(native.run("Maximum", x=x, y=y)).tolist() == [False, False, True, False]
    assert np.signbit(native.run("Minimum", x=x, y=y)).tolist() == [True, True, True, False]


def test_broadcasting(native, whole, pick):
    for _ in range(60):
        shape = [pick(1, 2, 3, 17) for _ in range(pick(0, 1, 2, 3, 4))]
        x, y = (whole(*[pick(1, size, size) for size in shape][pick(0, 0, 1) :]) for _ in range(2))
        native.check("Sub", x=x, y=y)
    for x_shape, y_shape in [((3, 1), (40_000,)), ((9000, 5), (5,)), ((0, 3), (1, 3)), ((3, 0), (3, 1))]:
        native.check("Sub", x=whole(*x_shape), y=whole(*y_shape))


@pytest.mark.parametrize("shape", [(5, 3), (2, 17, 3), (2, 3, 4, 33), (2, 1, 3, 2, 1)])
def test_bias(native, whole, shape):
    for format, axis in [("NHWC", -1), ("NCHW", 1)]:
        native.check("BiasAdd", value=whole(*shape), bias=whole(shape[axis]), data_format=format)
        native.check("BiasAddGrad", out_backprop=whole(*shape), data_format=format)


def test_gradients_of_activations(native, rng):
    x = np.concatenate([SPECIAL, rng.uniform(-8, 8, 50).astype(np.float32)])
    y, grad = rng.uniform(0, 1, (2, x.size)).astype(np.float32)
    native.check("ReluGrad", gradients=grad, features=x)
    native.check("Relu6Grad", gradients=grad, features=x)
    for alpha in 0, 0.3:
        native.check("LeakyRelu", features=x, alpha=alpha)
        native.check("LeakyReluGrad", gradients=x[::-1].copy(), features=x, alpha=alpha)
    for op in "SqrtGrad", "ReciprocalGrad", "InvGrad":
        native.check(op, y=x, dy=grad * (grad > 0.3))
    native.check("SoftplusGrad", tolerance=1e-6, gradients=grad, features=x)
    native.check("SoftsignGrad", tolerance=1e-6, gradients=grad, features=x)
    native.check("EluGrad", gradients=grad, outputs=x)
    native.check("SeluGrad", tolerance=1e-6, gradients=grad, outputs=x)
    native.check("TanhGrad", tolerance=1e-6, y=y, dy=grad)
    native.check("SigmoidGrad", tolerance=1e-6, y=y, dy=grad)


def test_add_n_does_not_overflow_on_the_way(native):
    big = np.full(5, 3e38, np.float32)
    assert np.array_equal(native.run("AddN", inputs=[big, big, -big]), big)
