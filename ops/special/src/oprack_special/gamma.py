"""The logarithm of the gamma function, its derivatives, and the zeta function."""

import numpy as np
from scipy import special

from oprack import raw_ops
from oprack.pack import FLOATS, HALVES, Array, elementwise
from oprack_special.family import derivative, in_float64, unary

_TERMS = 64  # Of the zeta series, after which a short formula gives the rest to 13 digits.


def log_gamma(x: Array) -> Array:
    # Gamma is 1/x near zero, where SciPy overflows on subnormals.
    return np.where(np.abs(x) < 1e-300, -np.log(np.abs(x)), np.where(np.isinf(x), np.inf, special.gammaln(x)))


lgamma = unary("Lgamma", "The logarithm of the absolute value of the gamma function.", log_gamma)
derivative(lgamma, lambda x: raw_ops.Digamma(x=x))


def digamma_kernel(x: Array) -> Array:
    return np.where(x == 0, -np.inf, special.digamma(x))


digamma = unary("Digamma", "The derivative of Lgamma: -inf at zero, and NaN at its other poles.", digamma_kernel)
derivative(digamma, lambda x: raw_ops.Polygamma(a=1, x=x))


def hurwitz_zeta(x: Array, q: Array) -> Array:
    # The terms around a pole have opposite signs unless the power is even.
    has_no_limit = (q <= 0) & (q == np.floor(q)) & (x % 2 != 0) & (x != 1)
    is_first_term = (x > 1e10) & (q > 0)  # The others are too small to count, and SciPy's series for them overflows.
    return np.where(has_no_limit, np.nan, np.where(is_first_term, q**-x, special.zeta(x, q)))


def log_zeta(x: Array, q: Array) -> Array:
    """Return the logarithm of the zeta function for x, q > 1, by the Euler-Maclaurin formula."""
    *terms, last = (np.exp(-x * np.log1p(n / q)) for n in range(_TERMS + 1))  # Relative to the first.
    end = q + _TERMS
    rest = end / (x - 1) + 0.5 + x / end / 12 * (1 - (x + 1) / end * (x + 2) / end / 60)
    return np.asarray(np.log(sum(terms) + np.where(last > 0, last * rest, 0)) - x * np.log(q))


def polygamma_kernel(a: Array, x: Array) -> Array:
    series = hurwitz_zeta(a + 1, x)
    factorial = special.gamma(a + 1)
    size = np.where(
        np.isinf(factorial),
        np.sign(series) * np.exp(special.gammaln(a + 1) + np.log(np.abs(series))),
        factorial * series,
    )
    # The series can underflow although its product with the factorial does not.
    if (is_lost := (series < 1e-290) & (a > 1) & (x > 1) & (x < np.inf)).any():
        orders, points = (each[is_lost] for each in np.broadcast_arrays(a, x))
        size[is_lost] = np.exp(special.gammaln(orders + 1) + log_zeta(orders + 1, points))
    result = np.where(a % 2 == 1, size, -size)
    if (a == 0).any():
        result = np.where(a == 0, digamma_kernel(x), result)
    return np.where((a >= 0) & (a == np.floor(a)), result, np.nan)


polygamma = elementwise(
    "Polygamma(a: T, x: T) -> z: T", "The a-th derivative of Digamma.", in_float64(polygamma_kernel), T=FLOATS - HALVES
)
polygamma.gradient("x")(lambda grad, a, x: grad * raw_ops.Polygamma(a=a + 1, x=x))

zeta = elementwise(
    "Zeta(x: T, q: T) -> z: T",
    "The Hurwitz zeta function: the sum of (q + n)^-x over n from 0.",
    in_float64(hurwitz_zeta),
    T=FLOATS - HALVES,
)
zeta.gradient("q")(lambda grad, x, q: -grad * x * raw_ops.Zeta(x=x + 1, q=q))
