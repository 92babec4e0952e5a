"""The gamma distribution, whose samples can be differentiated for its concentration."""

import numpy as np

from oprack import Tensor, raw_ops
from oprack.pack import FLOATS, HALVES, INDICES, Array, Ints, cast, define, elementwise, shape_from, unbroadcast, wide
from oprack.pack.runtime import Call
from oprack_random._source import Shape
from oprack_random.seeds import next_source

_NEARLY_NORMAL = 1e5  # From this concentration on, the sums below are long, and an expansion is as good.
_TOLERANCE = 1e-13

gamma = define(
    "RandomGamma(shape: static S, alpha: T; seed: int = 0, seed2: int = 0) -> output: T",
    "Draws `shape` samples from the gamma distribution of each concentration in alpha.",
    stateful=True,
    S=INDICES,
    T=FLOATS,
)
gamma.check(lambda shape, alpha: shape_from("shape", shape) + alpha.shape)


@gamma.kernel
def gamma_kernel(alpha: Array, call: Call, output_shape: Shape) -> Array:
    generator = next_source(call, 1).generator()
    return generator.standard_gamma(np.where(alpha < 0, np.nan, np.abs(alpha)), output_shape)


@gamma.gradient("alpha")
def gamma_gradient(grad: Tensor, alpha: Tensor, output: Tensor, alpha_shape: Ints) -> Tensor:
    slope = raw_ops.RandomGammaGrad(alpha=wide(alpha), sample=wide(output))
    return cast(unbroadcast(wide(grad) * slope, alpha_shape), alpha.dtype)


def slope_kernel(alpha: Array, sample: Array) -> Array:
    """A sample keeps its quantile as alpha moves: its slope is minus that of the CDF, over the density."""
    a, x = np.array(np.broadcast_arrays(alpha, sample), np.float64).reshape(2, -1)
    slope = np.where(x == 0, 0, np.nan)
    is_valid = (a > 0) & (x > 0) & np.isfinite(a + x)
    is_large, is_left = a >= _NEARLY_NORMAL, x <= a + 1
    for method, region in ((_expansion, is_large), (_series, ~is_large & is_left), (_fraction, ~is_large & ~is_left)):
        slope[region & is_valid] = method(a[region & is_valid], x[region & is_valid])
    return slope.reshape(np.broadcast_shapes(alpha.shape, sample.shape))


elementwise(
    "RandomGammaGrad(alpha: T, sample: T) -> output: T",
    "Returns the derivative of a gamma sample for its concentration.",
    slope_kernel,
    T=FLOATS - HALVES,
)


def _series(a: Array, x: Array) -> Array:
    """Differentiate the lower tail's power series, term by term."""
    term, weight, n = x / a, _digamma(a + 1) - np.log(x), a.copy()
    total = term * weight
    while (term > _TOLERANCE * np.abs(total)).any():
        n += 1
        term *= x / n
        weight += 1 / n
        total += term * weight
    return total


def _fraction(a: Array, x: Array) -> Array:
    """Differentiate the upper tail's continued fraction, from its far end."""
    tail, tail_slope = np.zeros_like(x), np.zeros_like(x)
    for n in range(90 + int(np.sqrt(a.max(initial=0)) * 2), 0, -1):
        denominator = x - a + (2 * n + 1) + tail
        tail = n * (a - n) / denominator
        tail_slope = (n - tail * (tail_slope - 1)) / denominator
    value = 1 / (x - a + 1 + tail)
    return x * value * (np.log(x) - _digamma(a) + value * (1 - tail_slope))


def _expansion(a: Array, x: Array) -> Array:
    """Use the first two terms of the expansion in 1 / a."""
    d = x / a - 1
    return np.where(d == 0, 1, (1 + d) * np.log1p(d) / d) + 1 / (6 * a)


def _digamma(x: Array) -> Array:
    y = x + 10
    r = 1 / (y * y)
    asymptotic = np.log(y) - 0.5 / y - r * (1 / 12 - r * (1 / 120 - r * (1 / 252 - r * (1 / 240 - r / 132))))
    return asymptotic - sum(1 / (x + n) for n in range(10))
