"""Gamma, Poisson and binomial samples by rejection, laid out over a Philox stream as TensorFlow's CPU kernels do.

Each sample has a stretch of the stream to itself, its lane, so all can be drawn at once. The parameters are float64
vectors with an item for each sample.
"""

import math
from collections.abc import Callable

import numpy as np

from oprack import DType, float64
from oprack.pack import Array
from oprack_random._philox import BLOCKS_PER_SAMPLE, Philox, normal_from
from oprack_random._source import Shape
from oprack_random.cipher import uniform_from

_BLOCKS_PER_INVERSION = 42
_SMALL_MEAN = 10  # Below this, counting events one by one is the faster way.


class Lanes:
    """Where in the stream each sample has got to."""

    def __init__(self, stream: Philox, starts: Array) -> None:
        self.stream, self.positions = stream, starts.astype(np.uint64)

    def reader(self, convert: Callable[[Array, DType], Array]) -> Callable[[Array], Array]:
        """Return a function that gives the next value of the chosen lanes. A block's two values come last first."""
        held, is_holding = np.empty(len(self.positions)), np.zeros(len(self.positions), bool)

        def read(lanes: Array) -> Array:
            is_spent = ~is_holding[lanes]
            is_holding[lanes] = is_spent
            if not is_spent.any():
                return held[lanes]
            spent = lanes if is_spent.all() else lanes[is_spent]
            positions = self.positions[spent]
            self.positions[spent] = positions + 1
            pairs = convert(self.stream.blocks(positions).ravel(), float64)
            values = pairs[1::2]
            if spent is not lanes:
                values = held[lanes]
                values[is_spent] = pairs[1::2]
            held[spent] = pairs[::2]
            return values

        return read


def lane_numbers(parameters: Shape, shape: Shape) -> Array:
    """Number the samples, which repeat the parameters' shape. All those of one parameter have adjacent lanes."""
    count, size = math.prod(parameters), math.prod(shape)
    return np.arange(size).reshape(count, size // max(count, 1)).T.ravel()


def _until_accepted(result: Array, pending: Array, propose: Callable[[Array], tuple[Array, Array]]) -> None:
    while pending.size:
        result[pending], is_accepted = propose(pending)
        pending = pending.compress(~is_accepted)


def _log_factorial(k: Array) -> Array:
    """Stirling's series, taken 8 further on, where it is accurate even for the smallest counts."""
    n = k + 9
    stirling = (n - 0.5) * np.log(n) - n + math.log(2 * math.pi) / 2 + (1 / 12 - (1 / 360 - 1 / 1260 / n**2) / n**2) / n
    return np.asarray(stirling - np.log(math.prod(k + step for step in range(1, 9))))


def gamma(stream: Philox, numbers: Array, alpha: Array) -> Array:
    """Marsaglia and Tsang (2000)."""
    lanes = Lanes(stream, numbers * BLOCKS_PER_SAMPLE)
    normal, uniform = lanes.reader(normal_from), lanes.reader(uniform_from)
    result = np.where(alpha < 0, np.nan, alpha)  # 0, infinity and NaN are their own samples.
    scales = alpha + np.where(alpha < 1, 2 / 3, -1 / 3)

    def propose(at: Array) -> tuple[Array, Array]:
        x, d, u = normal(at), scales[at], np.ones(len(at))
        v = (1 + x / (3 * np.sqrt(d))) ** 3
        u[v > 0] = uniform(at[v > 0])
        return d * v, (v > 0) & ((u < 1 - 0.0331 * (x * x) ** 2) | (np.log(u) < x * x / 2 + d * (1 - v + np.log(v))))

    _until_accepted(result, np.flatnonzero((alpha > 0) & (alpha < np.inf) & (alpha != 1)), propose)
    ones, small = np.flatnonzero(alpha == 1), np.flatnonzero((alpha > 0) & (alpha < 1))
    result[ones] = -np.log1p(-uniform(ones))
    result[small] *= uniform(small) ** (1 / alpha[small])
    return result


def poisson(stream: Philox, numbers: Array, rates: Array) -> Array:
    """Knuth's products for small rates, and Hörmann's transformed rejection (1993) for the others."""
    uniform = Lanes(stream, numbers * BLOCKS_PER_SAMPLE).reader(uniform_from)
    is_small = rates < _SMALL_MEAN
    result, products = np.where(is_small, -1, rates), np.exp(rates)

    def count(at: Array) -> tuple[Array, Array]:
        products[at] = product = products[at] * uniform(at)
        return result[at] + 1, product <= 1

    def propose(at: Array) -> tuple[Array, Array]:
        rate, u, v = rates[at], uniform(at) - 0.5, uniform(at)
        b, margin = 0.931 + 2.53 * np.sqrt(rate), 0.5 - np.abs(u)
        a = -0.059 + 0.02483 * b
        k = np.floor((2 * a / margin + b) * u + rate + 0.43)
        is_accepted = (margin >= 0.07) & (v <= 0.9277 - 3.6224 / (b - 2))
        unsure = np.flatnonzero(~is_accepted & (k >= 0) & ((margin >= 0.013) | (v <= margin)))
        rate, v, a, b, margin = (x[unsure] for x in (rate, v, a, b, margin))
        height = np.log(v * (1.1239 + 1.1328 / (b - 3.4)) / (a / margin**2 + b))
        is_accepted[unsure] = height <= _log_poisson(k[unsure], rate)
        return k, is_accepted

    _until_accepted(result, np.flatnonzero(is_small), count)
    _until_accepted(result, np.flatnonzero(~is_small & np.isfinite(rates)), propose)
    return result


def _log_poisson(k: Array, rate: Array) -> Array:
    """Small counts repeat, so they are looked up. For large ones, use a form whose terms do not cancel."""
    if k.size and (top := k.max()) < min(k.size, 1e4) and (k == np.floor(k)).all():
        return np.asarray(k * np.log(rate) - rate - _log_factorial(np.arange(top + 1))[k.astype(np.intp)])
    near = k - rate - k * np.log1p((k - rate) / rate) - np.log(2 * math.pi * k) / 2 - 1 / (12 * k)
    return np.where(k > 1e4, near, k * np.log(rate) - rate - _log_factorial(k))


def binomial(stream: Philox, numbers: Array, counts: Array, probs: Array) -> Array:
    """Sums of geometric waits for small means, and Hörmann's transformed rejection (1993) for the others."""
    is_mirrored = probs > 0.5
    chances = np.where(is_mirrored, 1 - probs, probs)
    is_small = counts * chances < _SMALL_MEAN
    is_random = (counts > 0) & (chances > 0) & np.isfinite(counts)
    uniform = Lanes(stream, numbers * np.where(is_small, _BLOCKS_PER_INVERSION, BLOCKS_PER_SAMPLE)).reader(uniform_from)
    result, waited = np.where(is_random, -1, np.where(chances <= 0, 0, np.maximum(counts * chances, 0))), 0 * counts

    def count(at: Array) -> tuple[Array, Array]:
        waited[at] = total = waited[at] + np.ceil(np.log(uniform(at)) / np.log1p(-chances[at]))
        return result[at] + 1, total > counts[at]

    def propose(at: Array) -> tuple[Array, Array]:
        n, p, u, v = counts[at], chances[at], uniform(at) - 0.5, uniform(at)
        deviation, margin = np.sqrt(n * p * (1 - p)), 0.5 - np.abs(u)
        b = 1.15 + 2.53 * deviation
        a = -0.0873 + 0.0248 * b + 0.01 * p
        k = np.floor((2 * a / margin + b) * u + n * p + 0.5)
        is_accepted = (margin >= 0.07) & (v <= 0.92 - 4.2 / b)
        unsure = np.flatnonzero(~is_accepted & (k >= 0) & (k <= n))
        n, p, v, a, b, deviation, margin = (x[unsure] for x in (n, p, v, a, b, deviation, margin))
        mode = np.floor((n + 1) * p)
        height = np.log(v * (2.83 + 5.1 / b) * deviation / (a / margin**2 + b))
        # A binomial's odds are those of two Poisson counts, of successes and of failures, that add up to n.
        odds, best = (_log_poisson(x, n * p) + _log_poisson(n - x, n * (1 - p)) for x in (k[unsure], mode))
        is_accepted[unsure] = height <= odds - best
        return k, is_accepted

    _until_accepted(result, np.flatnonzero(is_random & is_small), count)
    _until_accepted(result, np.flatnonzero(is_random & ~is_small), propose)
    return np.where(is_mirrored, np.maximum(counts, 0) - result, result)
