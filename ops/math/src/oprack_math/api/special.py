"""Special functions."""

from oprack import Tensor, convert_to_tensor, raw_ops
from oprack.pack import wide
from oprack.pack.api import Like, Name, cast, public


@public("math")
def erf(x: Like, name: Name = None) -> Tensor:
    """Return the error function."""
    return raw_ops.Erf(x=x)


@public("math")
def erfc(x: Like, name: Name = None) -> Tensor:
    """Return `1 - erf(x)`, accurately for large `x`."""
    return raw_ops.Erfc(x=x)


@public("math")
def erfinv(x: Like, name: Name = None) -> Tensor:
    """Return the inverse of `erf`."""
    return raw_ops.Erfinv(x=x)


@public("math")
def erfcinv(x: Like, name: Name = None) -> Tensor:
    """Return the inverse of `erfc`."""
    x = convert_to_tensor(x)
    return cast(raw_ops.Ndtri(x=wide(x) / 2) * -(0.5**0.5), x.dtype)


@public("math")
def ndtri(x: Like, name: Name = None) -> Tensor:
    """Return the quantile of the standard normal distribution at the probability `x`."""
    return raw_ops.Ndtri(x=x)


@public("math")
def lgamma(x: Like, name: Name = None) -> Tensor:
    """Return the logarithm of the magnitude of the gamma function."""
    return raw_ops.Lgamma(x=x)


@public("math")
def digamma(x: Like, name: Name = None) -> Tensor:
    """Return the derivative of `lgamma`."""
    return raw_ops.Digamma(x=x)


@public("math")
def polygamma(a: Like, x: Like, name: Name = None) -> Tensor:
    """Return the derivative of `digamma` of order `a`."""
    return raw_ops.Polygamma(a=a, x=x)


@public("math")
def igamma(a: Like, x: Like, name: Name = None) -> Tensor:
    """Return the regularised lower incomplete gamma function, P(a, x)."""
    return raw_ops.Igamma(a=a, x=x)


@public("math")
def igammac(a: Like, x: Like, name: Name = None) -> Tensor:
    """Return the regularised upper incomplete gamma function, Q(a, x)."""
    return raw_ops.Igammac(a=a, x=x)


@public("math")
def lbeta(x: Like, name: Name = None) -> Tensor:
    """Return the logarithm of the magnitude of the beta function of each vector along the last axis."""
    x = convert_to_tensor(x)
    values = wide(x)
    logs = raw_ops.Sum(input=lgamma(values), axis=-1) - lgamma(raw_ops.Sum(input=values, axis=-1))
    return cast(logs, x.dtype)


@public("math")
def betainc(a: Like, b: Like, x: Like, name: Name = None) -> Tensor:
    """Return the regularised incomplete beta function at `x`."""
    return raw_ops.Betainc(a=a, b=b, x=x)


@public("math")
def zeta(x: Like, q: Like, name: Name = None) -> Tensor:
    """Return the Hurwitz zeta function: the sum of `(q + n) ** -x` over n = 0, 1 and so on."""
    return raw_ops.Zeta(x=x, q=q)


@public("math", "math.special")
def bessel_i0(x: Like, name: Name = None) -> Tensor:
    """Return the modified Bessel function of the first kind, of order 0."""
    return raw_ops.BesselI0(x=x)


@public("math", "math.special")
def bessel_i0e(x: Like, name: Name = None) -> Tensor:
    """Return `exp(-abs(x)) * bessel_i0(x)`, which does not overflow."""
    return raw_ops.BesselI0e(x=x)


@public("math", "math.special")
def bessel_i1(x: Like, name: Name = None) -> Tensor:
    """Return the modified Bessel function of the first kind, of order 1."""
    return raw_ops.BesselI1(x=x)


@public("math", "math.special")
def bessel_i1e(x: Like, name: Name = None) -> Tensor:
    """Return `exp(-abs(x)) * bessel_i1(x)`, which does not overflow."""
    return raw_ops.BesselI1e(x=x)


@public("math.special")
def bessel_k0(x: Like, name: Name = None) -> Tensor:
    """Return the modified Bessel function of the second kind, of order 0."""
    return raw_ops.BesselK0(x=x)


@public("math.special")
def bessel_k0e(x: Like, name: Name = None) -> Tensor:
    """Return `exp(x) * bessel_k0(x)`, which does not underflow."""
    return raw_ops.BesselK0e(x=x)


@public("math.special")
def bessel_k1(x: Like, name: Name = None) -> Tensor:
    """Return the modified Bessel function of the second kind, of order 1."""
    return raw_ops.BesselK1(x=x)


@public("math.special")
def bessel_k1e(x: Like, name: Name = None) -> Tensor:
    """Return `exp(x) * bessel_k1(x)`, which does not underflow."""
    return raw_ops.BesselK1e(x=x)


@public("math.special")
def bessel_j0(x: Like, name: Name = None) -> Tensor:
    """Return the Bessel function of the first kind, of order 0."""
    return raw_ops.BesselJ0(x=x)


@public("math.special")
def bessel_j1(x: Like, name: Name = None) -> Tensor:
    """Return the Bessel function of the first kind, of order 1."""
    return raw_ops.BesselJ1(x=x)


@public("math.special")
def bessel_y0(x: Like, name: Name = None) -> Tensor:
    """Return the Bessel function of the second kind, of order 0."""
    return raw_ops.BesselY0(x=x)


@public("math.special")
def bessel_y1(x: Like, name: Name = None) -> Tensor:
    """Return the Bessel function of the second kind, of order 1."""
    return raw_ops.BesselY1(x=x)


@public("math.special")
def dawsn(x: Like, name: Name = None) -> Tensor:
    """Return Dawson's integral."""
    return raw_ops.Dawsn(x=x)


@public("math.special")
def expint(x: Like, name: Name = None) -> Tensor:
    """Return the exponential integral Ei."""
    return raw_ops.Expint(x=x)


@public("math.special")
def fresnel_cos(x: Like, name: Name = None) -> Tensor:
    """Return the integral of `cos(pi * t**2 / 2)` from 0 to `x`."""
    return raw_ops.FresnelCos(x=x)


@public("math.special")
def fresnel_sin(x: Like, name: Name = None) -> Tensor:
    """Return the integral of `sin(pi * t**2 / 2)` from 0 to `x`."""
    return raw_ops.FresnelSin(x=x)


@public("math.special")
def spence(x: Like, name: Name = None) -> Tensor:
    """Return the integral of `log(t) / (1 - t)` from 1 to `x`."""
    return raw_ops.Spence(x=x)
