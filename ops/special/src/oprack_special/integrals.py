"""Functions that are defined by integrals, and the inverses of two."""

import math

import numpy as np
from scipy import special

from oprack import Tensor, raw_ops
from oprack_special.family import derivative, quotient, unary

erfinv = unary(
    "Erfinv",
    "The inverse of the error function.",
    # SciPy takes microseconds to refuse each value that is out of range.
    lambda x: np.where(abs(x) <= 1, special.erfinv(np.where(abs(x) <= 1, x, 0)), np.nan),
)
derivative(erfinv, lambda x: math.sqrt(math.pi) / 2 * raw_ops.Exp(x=raw_ops.Erfinv(x=x) ** 2))

ndtri = unary("Ndtri", "The quantile function of the standard normal distribution.", special.ndtri)
derivative(ndtri, lambda x: math.sqrt(2 * math.pi) * raw_ops.Exp(x=raw_ops.Ndtri(x=x) ** 2 / 2))


def dawsn_slope(x: Tensor) -> Tensor:
    """Far from 0, the exact form cancels and the asymptotic series takes over."""
    is_far = abs(x) > 100
    near = raw_ops.SelectV2(condition=is_far, t=0, e=x)
    t = 0.5 * (1 / raw_ops.SelectV2(condition=is_far, t=x, e=1)) ** 2
    series = -t * (1 + 3 * t * (1 + 5 * t * (1 + 7 * t)))
    return raw_ops.SelectV2(condition=is_far, t=series, e=1 - 2 * near * raw_ops.Dawsn(x=near))


dawsn = unary("Dawsn", "Dawson's integral.", special.dawsn)
derivative(dawsn, dawsn_slope)

expint = unary(
    "Expint", "The exponential integral Ei; NaN below zero.", lambda x: np.where(x < 0, np.nan, special.expi(x))
)
derivative(expint, lambda x: raw_ops.Exp(x=x) / x)

fresnel_cos = unary("FresnelCos", "The integral of cos(pi t^2 / 2) from 0 to x.", lambda x: special.fresnel(x)[1])
derivative(fresnel_cos, lambda x: raw_ops.Cos(x=x * x * (math.pi / 2)))

fresnel_sin = unary("FresnelSin", "The integral of sin(pi t^2 / 2) from 0 to x.", lambda x: special.fresnel(x)[0])
derivative(fresnel_sin, lambda x: raw_ops.Sin(x=x * x * (math.pi / 2)))

spence = unary("Spence", "The integral of log(t) / (1 - t) from 1 to x.", special.spence)
derivative(spence, lambda x: quotient(raw_ops.Log(x=x), 1 - x, lambda t: -1 - t / 2 - t * t / 3))
