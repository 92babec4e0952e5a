"""Gamma, Poisson, binomial and truncated normal samples that are a function of a seed."""

import math

import numpy as np

from oprack import DType, Tensor, bfloat16, float64, raw_ops
from oprack.pack import (
    FLOATS,
    INDICES,
    Array,
    Ints,
    Spec,
    broadcast_shapes,
    cast,
    define,
    require,
    shape_from,
    together,
    unbroadcast,
)
from oprack_random import _rejection
from oprack_random._philox import Philox
from oprack_random._source import BitSource, Shape
from oprack_random._truncation import between
from oprack_random.gamma import gamma_gradient
from oprack_random.stateless import KEYED, SEEDS, check_key, check_seed, keyed

COUNTS = (FLOATS | INDICES) - bfloat16


def check_samples(shape: Array, **parameters: Spec) -> Shape:
    """Return the shape of the samples, which must end with that of the parameters."""
    sizes, batch = (
        shape_from("shape", shape),
        broadcast_shapes(**{name: spec.shape for name, spec in parameters.items()}),
    )
    require(
        len(sizes) >= len(batch) and tuple(sizes[len(sizes) - len(batch) :]) == tuple(batch),
        f"shape {list(sizes)} must end with {list(batch)}, the shape of {' and '.join(parameters)}",
    )
    return sizes


def for_each_sample(shape: Shape, *parameters: Array) -> list[Array]:
    """Return the samples' lanes, and then their parameters."""
    lanes = _rejection.lane_numbers(np.broadcast_shapes(*(x.shape for x in parameters)), shape)
    return [lanes, *(np.broadcast_to(x.astype(np.float64), shape).ravel() for x in parameters)]


def as_counts(values: Array, dtype: DType, shape: Shape) -> Array:
    if dtype.is_integer:
        require(np.isfinite(values).all(), f"a parameter is infinite or NaN, for which {dtype} can hold no count")
        values = np.minimum(values, np.nextafter(float(dtype.max) + 1, 0))
    return values.reshape(shape)


_GAMMA_DOC = "Draws from the gamma distribution of each concentration in alpha, the same for the same seed."
gamma_v2 = define(
    "StatelessRandomGammaV2(shape: static T, seed: Tseed, alpha: dtype) -> output: dtype",
    _GAMMA_DOC,
    dtype=FLOATS,
    T=INDICES,
    Tseed=SEEDS,
)
gamma_v3 = define(
    f"StatelessRandomGammaV3(shape: static shape_dtype, {KEYED}, alpha: dtype) -> output: dtype",
    _GAMMA_DOC,
    dtype=FLOATS,
    shape_dtype=INDICES,
)
together(gamma_v2, gamma_v3).gradient("alpha")(gamma_gradient)


@gamma_v2.check
def check_gamma_v2(shape: Array, seed: Spec, alpha: Spec) -> Shape:
    check_seed(seed)
    return check_samples(shape, alpha=alpha)


@gamma_v2.kernel
def gamma_v2_kernel(seed: Array, alpha: Array, output_shape: Shape) -> Array:
    return _rejection.gamma(Philox.from_seed(seed), *for_each_sample(output_shape, alpha)).reshape(output_shape)


@gamma_v3.check
def check_gamma_v3(shape: Array, key: Spec, counter: Spec, alg: Array, alpha: Spec) -> Shape:
    check_key(key, counter, alg)
    return check_samples(shape, alpha=alpha)


@gamma_v3.kernel
def gamma_v3_kernel(key: Array, counter: Array, alg: Array, alpha: Array, output_shape: Shape) -> Array:
    return _rejection.gamma(as_philox(keyed(key, counter, alg)), *for_each_sample(output_shape, alpha)).reshape(
        output_shape
    )


def as_philox(source: BitSource) -> Philox:
    """Only Philox has lanes, so another generator seeds one."""
    return source if isinstance(source, Philox) else Philox.from_seed(source.bits((2,), 8))


poisson = define(
    "StatelessRandomPoisson(shape: static T, seed: Tseed, lam: Rtype; dtype: type) -> output: dtype",
    "Draws from the Poisson distribution of each rate in lam, the same for the same seed.",
    Rtype=COUNTS,
    dtype=COUNTS,
    T=INDICES,
    Tseed=SEEDS,
)


@poisson.check
def check_poisson(shape: Array, seed: Spec, lam: Spec) -> Shape:
    check_seed(seed)
    return check_samples(shape, lam=lam)


@poisson.kernel
def poisson_kernel(seed: Array, lam: Array, dtype: DType, output_shape: Shape) -> Array:
    lanes, rates = for_each_sample(output_shape, lam)
    return as_counts(_rejection.poisson(Philox.from_seed(seed), lanes, rates), dtype, output_shape)


binomial = define(
    "StatelessRandomBinomial(shape: static S, seed: Tseed, counts: T, probs: T; dtype: type = int64) -> output: dtype",
    "Counts the successes in so many trials with such chances, the same for the same seed.",
    S=INDICES,
    Tseed=SEEDS,
    T=COUNTS.defaulting_to(float64),
    dtype=COUNTS,
)


@binomial.check
def check_binomial(shape: Array, seed: Spec, counts: Spec, probs: Spec) -> Shape:
    check_seed(seed)
    return check_samples(shape, counts=counts, probs=probs)


@binomial.kernel
def binomial_kernel(seed: Array, counts: Array, probs: Array, dtype: DType, output_shape: Shape) -> Array:
    drawn = _rejection.binomial(Philox.from_seed(seed), *for_each_sample(output_shape, counts, probs))
    return as_counts(drawn, dtype, output_shape)


together(poisson, binomial).not_differentiable()

truncated = define(
    "StatelessParameterizedTruncatedNormal(shape: static S, seed: Tseed, means: dtype, stddevs: dtype, minvals: dtype,"
    " maxvals: dtype) -> output: dtype",
    "Draws normal values between bounds, the same for the same seed.",
    S=INDICES,
    Tseed=SEEDS,
    dtype=FLOATS - bfloat16,
)


@truncated.check
def check_truncated(shape: Array, seed: Spec, means: Spec, stddevs: Spec, minvals: Spec, maxvals: Spec) -> Shape:
    check_seed(seed)
    return check_samples(shape, means=means, stddevs=stddevs, minvals=minvals, maxvals=maxvals)


@truncated.kernel
def truncated_kernel(
    seed: Array, means: Array, stddevs: Array, minvals: Array, maxvals: Array, output_shape: Shape
) -> Array:
    if 0 in output_shape:
        return np.empty(output_shape)
    parameters = np.broadcast_arrays(means, stddevs, minvals, maxvals)
    return between(Philox.from_seed(seed).generator(), math.prod(output_shape), *parameters).T.reshape(output_shape)


@truncated.gradient("means", "stddevs", "minvals", "maxvals")
def truncated_gradient(
    grad: Tensor,
    all_inputs: list[Tensor],
    output: Tensor,
    means_shape: Ints,
    stddevs_shape: Ints,
    minvals_shape: Ints,
    maxvals_shape: Ints,
) -> tuple[Tensor, ...]:
    """A sample keeps its quantile as a bound moves, so it follows by the ratio of their densities."""
    mean, deviation, least, greatest, sample, dy = (cast(x, float64) for x in (*all_inputs[2:], output, grad))
    low, high, x = ((value - mean) / deviation for value in (least, greatest, sample))
    low, high = (raw_ops.Minimum(x=raw_ops.Maximum(x=bound, y=-1e100), y=1e100) for bound in (low, high))
    # The masses are those of the tail that the interval is nearer to, which do not cancel.
    sign = raw_ops.SelectV2(condition=low + high < 0, t=np.float64(-1), e=np.float64(1))
    tails = [_log_tail(sign * value) for value in (low, high, x)]
    low_mass, high_mass, mass = (raw_ops.Exp(x=tail - raw_ops.Maximum(x=tails[0], y=tails[1])) for tail in tails)
    by_low, by_high = (
        raw_ops.MulNoNan(x=raw_ops.Exp(x=(x - bound) * (x + bound) / 2), y=share / (high_mass - low_mass))
        for bound, share in ((low, high_mass - mass), (high, mass - low_mass))
    )
    slopes = 1 - by_low - by_high, x - low * by_low - high * by_high, by_low, by_high
    shapes = means_shape, stddevs_shape, minvals_shape, maxvals_shape
    return tuple(cast(unbroadcast(dy * slope, shape), grad.dtype) for slope, shape in zip(slopes, shapes))


def _log_tail(x: Tensor) -> Tensor:
    """Return the logarithm of twice the normal mass above x. Where that underflows, its expansion takes over."""
    near, far = raw_ops.Minimum(x=x, y=30), raw_ops.Maximum(x=x, y=30)
    r = 1 / (far * far)
    expansion = raw_ops.Log(x=(1 - r * (1 - 3 * r * (1 - 5 * r))) * math.sqrt(2 / math.pi) / far) - far * far / 2
    return raw_ops.SelectV2(condition=x < 30, t=raw_ops.Log(x=raw_ops.Erfc(x=near * math.sqrt(0.5))), e=expansion)
