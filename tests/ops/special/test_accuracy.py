"""Derivatives that cancel or overflow in the input's own precision. The values are from mpmath."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from oprack import raw_ops


@pytest.mark.parametrize(
    ("op", "x", "expected"),
    [
        ("Dawsn", 90, -6.17398e-05),
        ("Dawsn", 2**30, -4.33681e-19),
        ("Dawsn", np.inf, 0),
        ("BesselI0e", 2**15, -3.36287e-08),
        ("BesselI1e", 2**15, -3.36272e-08),
        ("BesselK0e", 2**15, -1.05645e-07),
        ("Expint", 90, 1.356e37),
        ("FresnelCos", 2**15, 1),
    ],
)
def test_a_float32_gradient_is_accurate_far_from_zero(gradient, op, x, expected):
    assert_allclose(gradient(lambda x: getattr(raw_ops, op)(x=x), np.float32(x)), expected, rtol=1e-5)


def test_the_gamma_density_vanishes_at_infinity(gradient):
    assert_allclose(gradient(lambda x: raw_ops.Igamma(a=2.0, x=x), np.float32([np.inf, 1])), [0, 1 / np.e], rtol=1e-6)


@pytest.mark.parametrize(
    "op", [*(f"Bessel{k}{n}{e}" for k in "IK" for n in "01" for e in ("", "e")), "Expint", "Erfinv"]
)
def test_float32_follows_float64_over_its_whole_range(op):
    x = np.arange(0, 2**32, 20011).astype(np.uint32).view(np.float32)
    x = np.concatenate([x, np.float32([0, -0.0, 1, -1, np.inf, -np.inf]), np.linspace(0.37, 0.375, 99, dtype="f4")])
    with np.errstate(all="ignore"):
        expected = getattr(raw_ops, op)(x=x.astype(np.float64)).numpy().astype(np.float32)
    actual, is_ordinary = getattr(raw_ops, op)(x=x).numpy(), np.isfinite(expected) & (expected != 0)
    np.testing.assert_array_max_ulp(actual[is_ordinary], expected[is_ordinary], 2)
    np.testing.assert_array_equal(actual[~is_ordinary], expected[~is_ordinary])
    assert np.array_equal(np.signbit(actual[expected == 0]), np.signbit(expected[expected == 0]))


@pytest.mark.parametrize("name", ["BesselJ0", "BesselY1", "BesselI1", "Digamma", "Lgamma", "FresnelSin", "Ndtri"])
def test_float32_rounds_the_float64_result(name, rng):
    """float32 comes from a table, which must know its own limits: roots, poles, fast waves and the domain's ends."""
    anything = rng.integers(2**32, size=100, dtype=np.uint32).view(np.float32)
    x = np.append(
        np.float32([*rng.normal(0, 20, 3000), *rng.random(1000), 0, -0.0, 1, -1, 3.4e38, np.inf, -np.inf]), anything
    )
    op = getattr(raw_ops, name)
    with np.errstate(over="ignore", invalid="ignore"):
        exact = op(x=x.astype(np.float64)).numpy()
        is_far = np.abs(op(x=x).numpy() - exact) > np.float64(0.6) * np.spacing(np.abs(np.float32(exact)))
    assert not is_far.any()
    np.testing.assert_array_equal(np.isnan(op(x=x)), np.isnan(exact))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_zeta_of_a_huge_power_is_its_first_term(dtype):
    x, q = dtype([[1e11], [1e30], [np.inf]]), dtype([0.5, 1, 1.5, 30, 1e35])
    assert raw_ops.Zeta(x=x, q=q).numpy().tolist() == [[np.inf, 1, 0, 0, 0]] * 3


def test_polygamma_survives_the_underflow_of_its_series():
    a, x = np.array([200, 100, 201, 1e13, 200]), np.array([100, 1e4, 1000, 2, np.inf])
    expected = [-9.1254246910962e-28, -9.3793632015435e-245, 8.7058456703285e-229, -np.inf, 0]
    assert_allclose(raw_ops.Polygamma(a=a, x=x), expected, rtol=1e-12)
