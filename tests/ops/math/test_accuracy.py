"""Results that a plain formula would round away, or overflow on the way to."""

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import oprack
from oprack import raw_ops
from oprack.pack import using


@pytest.mark.parametrize(("op", "scale"), [("Tanh", 1), ("Sigmoid", 0.5)])
def test_a_saturated_gradient_keeps_its_tail(gradient, op, scale):
    def slope(x):
        return gradient(lambda x: getattr(raw_ops, op)(x=x), x)

    x = np.array([0, 1e-30, 0.5, -3, 40, -300, np.inf])
    expected = (scale / np.cosh(x * scale)) ** 2
    assert_allclose(slope(x), expected, rtol=1e-14)
    assert_allclose(gradient(slope, x), -2 * scale * np.tanh(x * scale) * expected, rtol=1e-14)
    assert_allclose(gradient(lambda x: gradient(slope, x), x[:1]), -2 * scale**4)
    assert_array_equal(slope(np.float16(x[2:4])), np.float16(expected[2:4]))


@pytest.mark.parametrize(("op", "scale"), [("Tanh", 1), ("Sigmoid", 0.5)])
def test_higher_derivatives_keep_their_tails_in_16_bits(gradient, op, scale):
    def curvature(x):
        return gradient(lambda x: gradient(lambda x: getattr(raw_ops, op)(x=x), x), x)

    x = np.array([0, 0.5, -3, 8, 19, -40])
    y, slope = np.tanh(x * scale), (scale / np.cosh(x * scale)) ** 2
    x = x.astype(ml_dtypes.bfloat16)
    assert_allclose(np.float64(curvature(x)), -2 * scale * y * slope, rtol=2**-8)
    assert_allclose(np.float64(gradient(curvature, x)), scale**2 * (6 * y * y - 2) * slope, rtol=2**-6)


def test_a_masked_root_of_zero_has_no_curvature(gradient):
    mask = np.array([0.0, 1])
    curvature = gradient(lambda x: gradient(lambda x: raw_ops.Sqrt(x=x), x, mask), np.array([0.0, 4]), mask)
    assert_array_equal(curvature, [0, -1 / 32])


def test_a_products_gradient_survives_partial_products_out_of_range(gradient):
    x = np.float32([2**100, 2**100, 2**-100, 2**-100])
    assert_array_equal(gradient(lambda x: raw_ops.Prod(input=x, axis=0), x), x[::-1])


def test_a_running_logsumexp_shares_its_gradient_between_large_values(gradient):
    x = np.float32([1e6, 1e6])
    assert_allclose(gradient(lambda x: raw_ops.CumulativeLogsumexp(x=x, axis=0), x), [1.5, 0.5], rtol=1e-6)


def test_a_short_segment_does_not_overflow_on_the_way():
    data = np.float32([[3e38, 1], [3e38, 2], [-3e38, 3]])
    assert_array_equal(raw_ops.SegmentSum(data=data, segment_ids=[0, 0, 0]), np.float32([[3e38, 6]]))


def test_a_long_dot_product_does_not_drift():
    row = np.full((1, 2**18), 0.1, np.float32)
    with using("numpy"):
        assert_allclose(raw_ops.MatMul(a=row, b=np.ones((row.size, 2), np.float32)), row.size / 10, rtol=1e-6)


@pytest.mark.parametrize(
    ("x", "expected"),
    [
        (np.array([1 + 2**-8 + 2**-40, -1 - 3 * 2**-8 + 2**-40, 1 + 2**-8]), [1 + 2**-7, -1 - 2**-7, 1]),
        (np.array([1e300, -1e-300, np.nan, -np.inf]), [np.inf, 0, np.nan, -np.inf]),
        (np.int32(2**30 + 2**22 + 1), 2**30 + 2**23),
    ],
)
def test_a_cast_to_bfloat16_rounds_once(x, expected):
    result = raw_ops.Cast(x=x, DstT=oprack.bfloat16).numpy()
    assert result.dtype == ml_dtypes.bfloat16
    assert_array_equal(result.astype(np.float64), expected)


def test_an_exponents_gradient_outlasts_a_power_that_overflows(gradient):
    slope = gradient(lambda y: raw_ops.Pow(x=np.array([2, np.inf, -2, 0]), y=y), np.array([1024.0, -1, 3, 2]))
    assert_allclose(slope, [np.log(2) * 2 * 2.0**1023, 0, 0, 0], rtol=1e-15)


@pytest.mark.parametrize("shape", [(), (37,)])
@pytest.mark.parametrize("low", [0.0, -0.0, -1.0])
def test_clipping_puts_negative_zero_below_zero(shape, low):
    bounds = {"clip_value_min": np.full(shape, low), "clip_value_max": np.ones(shape)}
    assert_array_equal(np.signbit(raw_ops.ClipByValue(t=np.full(37, -0.0), **bounds)), np.signbit(low))


def test_a_cross_product_of_near_parallels_does_not_cancel():
    assert_array_equal(raw_ops.Cross(a=[4097.0, 4096, 0], b=[4098.0, 4097, 0]), [0, 0, 1])
