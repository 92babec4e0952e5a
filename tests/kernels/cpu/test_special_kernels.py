import numpy as np
import pytest

from oprack import raw_ops


def test_interpolate(scalar, rng):
    """Any bits are a valid input, and a place past the table means its first page."""
    x = rng.integers(2**32, size=(3, 3000), dtype=np.uint32).view(np.float32)
    cubics = rng.normal(size=(5, 128, 4)) / 8192.0 ** np.arange(4)
    scalar.check("_Interpolate", tolerance=2e-7, x=x, places=rng.integers(7, size=4096, dtype=np.uint32), cubics=cubics)


GAMMA_ARGUMENTS = dict.fromkeys(["Igamma", "Igammac", "IgammaGradA", "Polygamma"], ("a", "x"))
GAMMA_ARGUMENTS |= {"RandomGammaGrad": ("alpha", "sample"), "Zeta": ("x", "q")}


def spread(rng, low, high, count=2000):
    return np.exp(rng.uniform(np.log(low), np.log(high), count))


def assert_rounds_float64(run, op, *inputs):
    arguments = dict(zip(GAMMA_ARGUMENTS[op], map(np.float32, inputs)))
    exact = getattr(raw_ops, op)(**{name: np.float64(value) for name, value in arguments.items()})
    with np.errstate(over="ignore"):
        np.testing.assert_allclose(run(op, **arguments), np.float32(exact), 1.2e-7, 2e-45, strict=True)


@pytest.mark.parametrize("op", ["Igamma", "Igammac", "IgammaGradA", "RandomGammaGrad"])
def test_incomplete_gamma(scalar, rng, op):
    a = np.append(spread(rng, 1e-3, 1e4), np.arange(1, 20))
    for x in a * spread(rng, 0.1, 10, a.size), rng.gamma(a), a + 1, spread(rng, 1e-40, 1e38, a.size), 0:
        assert_rounds_float64(scalar.run, op, a, x)
    assert_rounds_float64(scalar.run, op, 2, a)


def test_zeta_and_polygamma(scalar, rng):
    assert_rounds_float64(scalar.run, "Zeta", 1 + spread(rng, 1e-6, 100), spread(rng, 1e-3, 1e3))
    assert_rounds_float64(scalar.run, "Zeta", 1 + spread(rng, 1e-2, 1e4), spread(rng, 1e-40, 1e38))
    assert_rounds_float64(scalar.run, "Polygamma", rng.integers(-2, 61, 2000) / 2, spread(rng, 1e-5, 1e6))
    assert_rounds_float64(scalar.run, "Polygamma", 0, 1.4616321 + np.arange(-9, 9) * 2.0**-23)


@pytest.mark.parametrize("op", GAMMA_ARGUMENTS)
def test_gamma_functions_at_extremes_and_broadcast(op):
    def run(op, **arguments):
        return getattr(raw_ops, op)(**arguments).numpy()

    for extreme in np.nan, np.inf, -np.inf, -1.5, 0, 1, 1e-30, 1e6:
        assert_rounds_float64(run, op, [2, extreme], 3)
        assert_rounds_float64(run, op, 2, [3, extreme])
    assert_rounds_float64(run, op, [[2], [3]], [1, 2, 3])
    assert_rounds_float64(run, op, [[2]], [])
