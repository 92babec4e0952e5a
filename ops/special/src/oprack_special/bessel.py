"""Bessel functions of orders 0 and 1."""

from collections.abc import Callable

import numpy as np
from scipy import special

from oprack import Tensor, raw_ops
from oprack.pack import Array
from oprack_special.family import derivative, quotient, unary


def unscaled(function: Callable[[Array], Array], scaled: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """SciPy's I0 and I1 overflow with exp(|x|), a little before their results do, and give NaN at infinity."""

    def kernel(x: Array) -> Array:
        if np.abs(x).max(initial=0) < 700:
            return function(x)
        root = np.exp(np.abs(x) / 2)
        return np.where(np.isinf(x), np.copysign(np.inf, scaled(np.sign(x))), root * scaled(x) * root)

    return kernel


def vanishing_at_infinity(function: Callable[[Array], Array], both_ways: bool = False) -> Callable[[Array], Array]:
    return lambda x: np.where(np.isinf(x) if both_ways else x == np.inf, 0, function(x))


i0 = unary("BesselI0", "The modified Bessel function of the first kind, of order 0.", unscaled(special.i0, special.i0e))
derivative(i0, lambda x: raw_ops.BesselI1(x=x))

i1 = unary("BesselI1", "The modified Bessel function of the first kind, of order 1.", unscaled(special.i1, special.i1e))
derivative(i1, lambda x: raw_ops.BesselI0(x=x) - quotient(raw_ops.BesselI1(x=x), x, lambda x: 0.5 + x * x / 16))

i0e = unary("BesselI0e", "BesselI0 times exp(-|x|), which does not overflow.", special.i0e)
derivative(i0e, lambda x: raw_ops.BesselI1e(x=x) - raw_ops.Sign(x=x) * raw_ops.BesselI0e(x=x))

i1e = unary("BesselI1e", "BesselI1 times exp(-|x|), which does not overflow.", special.i1e)


def i1e_slope(x: Tensor) -> Tensor:
    y = raw_ops.BesselI1e(x=x)
    over_x = quotient(y, x, lambda x: (0.5 + x * x / 16) * raw_ops.Exp(x=-abs(x)))
    return raw_ops.BesselI0e(x=x) - raw_ops.Sign(x=x) * y - over_x


derivative(i1e, i1e_slope)


k0 = unary("BesselK0", "The modified Bessel function of the second kind, of order 0.", special.k0)
derivative(k0, lambda x: -raw_ops.BesselK1(x=x))

k1 = unary("BesselK1", "The modified Bessel function of the second kind, of order 1.", special.k1)
derivative(k1, lambda x: -raw_ops.BesselK0(x=x) - raw_ops.BesselK1(x=x) / x)

k0e = unary("BesselK0e", "BesselK0 times exp(x), which does not underflow.", special.k0e)
derivative(k0e, lambda x: raw_ops.BesselK0e(x=x) - raw_ops.BesselK1e(x=x))

k1e = unary("BesselK1e", "BesselK1 times exp(x), which does not underflow.", special.k1e)
derivative(k1e, lambda x: raw_ops.BesselK1e(x=x) * (1 - 1 / x) - raw_ops.BesselK0e(x=x))

j0 = unary(
    "BesselJ0", "The Bessel function of the first kind, of order 0.", vanishing_at_infinity(special.j0, both_ways=True)
)
derivative(j0, lambda x: -raw_ops.BesselJ1(x=x))

j1 = unary(
    "BesselJ1", "The Bessel function of the first kind, of order 1.", vanishing_at_infinity(special.j1, both_ways=True)
)
derivative(j1, lambda x: raw_ops.BesselJ0(x=x) - quotient(raw_ops.BesselJ1(x=x), x, lambda x: 0.5 - x * x / 16))

y0 = unary("BesselY0", "The Bessel function of the second kind, of order 0.", vanishing_at_infinity(special.y0))
derivative(y0, lambda x: -raw_ops.BesselY1(x=x))

y1 = unary("BesselY1", "The Bessel function of the second kind, of order 1.", vanishing_at_infinity(special.y1))
derivative(y1, lambda x: raw_ops.BesselY0(x=x) - raw_ops.BesselY1(x=x) / x)
