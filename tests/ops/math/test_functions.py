import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import oprack
from oprack import raw_ops
from oprack.errors import InvalidArgumentError
from oprack.pack import using
from oprack_kit.testing import check_op, sample, uniform


def function(op, scalar_function, low=-2, high=2):
    reference = np.vectorize(scalar_function)
    return check_op(op, sample(x=uniform(2, 3, low=low, high=high)), reference=lambda x: reference(x))


test_exp = function("Exp", math.exp)
test_expm1 = function("Expm1", math.expm1)
test_log = function("Log", math.log, low=0.2)
test_log1p = function("Log1p", math.log1p, low=-0.8)
test_sqrt = function("Sqrt", math.sqrt, low=0.2)
test_rsqrt = function("Rsqrt", lambda x: x**-0.5, low=0.2)
test_sigmoid = function("Sigmoid", lambda x: 0.5 + math.tanh(x / 2) / 2)
test_erf = function("Erf", math.erf)
test_erfc = function("Erfc", math.erfc)
test_sin = function("Sin", math.sin)
test_cos = function("Cos", math.cos)
test_tan = function("Tan", math.tan, -1.3, 1.3)
test_asin = function("Asin", math.asin, -0.9, 0.9)
test_acos = function("Acos", math.acos, -0.9, 0.9)
test_atan = function("Atan", math.atan)
test_sinh = function("Sinh", math.sinh)
test_cosh = function("Cosh", math.cosh)
test_tanh = function("Tanh", math.tanh)
test_asinh = function("Asinh", math.asinh)
test_acosh = function("Acosh", math.acosh, 1.2, 3)
test_atanh = function("Atanh", math.atanh, -0.9, 0.9)
test_floor = function("Floor", math.floor)
test_ceil = function("Ceil", math.ceil)
test_rint = check_op("Rint", sample(x=[0.5, 1.5, -2.5, 2.6]).gives([0, 2, -2, 3]))
test_round = check_op("Round", sample(x=[0.5, 1.5, -2.6]).gives([0, 2, -3]), sample(x=[2**60 + 1]).gives([2**60 + 1]))
test_next_after = check_op(
    "NextAfter", sample(x1=np.float64([1, 1]), x2=[2.0, 0.0]).gives([1 + 2**-52, 1 - 2**-53]).options(rtol=0, atol=0)
)
test_atan2 = check_op(
    "Atan2", sample(y=uniform(2, 3), x=uniform(3)), reference=lambda y, x: np.vectorize(math.atan2)(y, x)
)
test_pow = check_op(
    "Pow",
    sample(x=uniform(2, 3, low=0.5), y=uniform(3)),
    sample(x=np.float32([-2, 0.5]), y=3.0).gives([-8, 0.125]).options(wrt=["x"], dtypes=False),
    sample(x=[2, -3], y=[10, 3]).gives([1024, -27]),
    sample(x=2, y=-1).raises(InvalidArgumentError, "negative power"),
    reference=lambda x, y: np.exp(y * np.log(x)),
)
test_xlogy = check_op(
    "Xlogy",
    sample(x=uniform(2, 3), y=uniform(3, low=0.2)),
    sample(x=0.0, y=[0.0, -1.0]).gives([0, 0]),
    reference=lambda x, y: np.log(y**x),
)
test_xlog1py = check_op(
    "Xlog1py",
    sample(x=uniform(2, 3), y=uniform(3, low=-0.5)),
    sample(x=0.0, y=-1.0).gives(0),
    reference=lambda x, y: np.log((1 + y) ** x),
)


def backprop(op, slope, on_complex):
    return check_op(
        op,
        sample(y=uniform(2, 3, low=0.3, high=0.9), dy=uniform(2, 3)),
        sample(y=np.complex128([1j]), dy=[1.0]).gives([on_complex]),
        sample(y=uniform(2), dy=uniform(3)).raises(InvalidArgumentError, "same shape"),
        reference=lambda y, dy: dy * slope(y),
    )


test_reciprocal_grad = backprop("ReciprocalGrad", lambda y: -(y**2), 1)
test_inv_grad = backprop("InvGrad", lambda y: -(y**2), 1)
test_sqrt_grad = backprop("SqrtGrad", lambda y: 0.5 / y, 0.5j)
test_rsqrt_grad = backprop("RsqrtGrad", lambda y: -(y**3) / 2, -0.5j)
test_sigmoid_grad = backprop("SigmoidGrad", lambda y: y - y**2, 1 + 1j)
test_tanh_grad = backprop("TanhGrad", lambda y: 1 - y**2, 2)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("op", ["Erf", "Erfc"])
def test_error_functions_are_within_4_ulp(op, dtype, rng):
    x = np.concatenate([rng.uniform(-7, 29, 10_000), 10 ** rng.uniform(-44, 0, 5000), [np.inf, -np.inf]]).astype(dtype)
    expected = np.array([getattr(math, op.lower())(value) for value in x.tolist()], dtype)
    with using("numpy"):
        np.testing.assert_array_max_ulp(np.asarray(getattr(raw_ops, op)(x=x)), expected, 4)
        assert np.isnan(getattr(raw_ops, op)(x=dtype("nan")))


def test_small_values_survive():
    assert np.signbit(raw_ops.Erf(x=np.float64(-0.0)))
    assert_allclose(raw_ops.Sigmoid(x=np.float64(-720)), math.exp(-720), 1e-9)
    assert_allclose(raw_ops.Log1p(x=np.complex64(1e-20 + 2e-20j)), 1e-20 + 2e-20j, 1e-6)
    assert_allclose(raw_ops.Expm1(x=np.complex64(1e-20 + 2e-20j)), 1e-20 + 2e-20j, 1e-6)


@pytest.mark.parametrize(
    ("function", "x", "expected"),
    [
        (lambda x: raw_ops.Expm1(x=x), np.float32(-30), math.exp(-30)),
        (lambda x: raw_ops.Asinh(x=x), np.float32(1e30), 1e-30),
        (lambda x: raw_ops.Acosh(x=x), np.float32(1e30), 1e-30),
        (lambda x: raw_ops.Atan(x=x), np.float16(256), 2**-16),
        (lambda x: raw_ops.Atanh(x=x), np.float32(1 - 3 * 2**-13), 1 / (1 - (1 - 3 * 2**-13) ** 2)),
        (lambda y: raw_ops.Atan2(y=y, x=3e-30), np.float32(4e-30), 1.2e29),
        (lambda y: raw_ops.Atan2(y=y, x=np.inf), np.float32(1), 0),
        (lambda x: raw_ops.Xlogy(x=x, y=[math.e, 0.0]), np.float32([0, 0]), [1, 0]),
        (lambda x: x ** oprack.constant([0.0, 1.0, 2.0]), np.float32([0, 0, 0]), [0, 1, 0]),
        (lambda y: oprack.constant(0.0) ** y, np.float32(2), 0),
        (lambda x: raw_ops.Sqrt(x=x) * [0.0, 1.0], np.float32([0, 4]), [0, 0.25]),
    ],
)
def test_gradients_at_extremes(function, x, expected, gradient):
    assert_allclose(gradient(function, x), expected, 1e-5, 1e-38)


def test_second_derivative_of_a_power_at_zero(gradient):
    powers = oprack.constant([0.0, 1.0, 2.0, 3.0])
    assert_array_equal(gradient(lambda x: gradient(lambda x: x**powers, x), [0.0] * 4), [0, 0, 2, 0])


@pytest.mark.parametrize(("op", "factor"), [("Asin", 1), ("Acos", -1), ("Atan", -2), ("Asinh", -1), ("Atanh", 2)])
def test_second_derivatives_near_zero(op, factor, gradient):
    second = gradient(lambda x: gradient(lambda x: getattr(raw_ops, op)(x=x), x), 1e-10)
    assert_allclose(second, factor * 1e-10, 1e-6)


def test_a_power_of_one_half_is_never_negative():
    result = raw_ops.Pow(x=[-np.inf, -0.0, 4.0], y=0.5).numpy()
    assert result.tolist() == [np.inf, 0, 2]
    assert not np.signbit(result).any()


test_tanh_slope = check_op(  # Its inputs are not independent, so test_accuracy.py has its gradients.
    "_TanhSlope",
    sample(x=np.array([0, -0.5, 3]), y=np.tanh([0, -0.5, 3])).gives(np.cosh([0, -0.5, 3]) ** -2),
    gradient=False,
)


def test_the_slope_of_tanh_is_saved_in_parts(tmp_path):
    class Slopes(oprack.Module):
        @oprack.function(input_signature=[oprack.TensorSpec([None], oprack.float64)])
        def __call__(self, x):
            with oprack.GradientTape() as tape:
                tape.watch(x)
                y = oprack.tanh(x)
            return tape.gradient(y, x)

    x = np.array([0, 0.3, -2, 30])
    oprack.saved_model.save(Slopes(), tmp_path)
    np.testing.assert_allclose(oprack.saved_model.load(tmp_path)(x), np.cosh(x) ** -2, 1e-14)
