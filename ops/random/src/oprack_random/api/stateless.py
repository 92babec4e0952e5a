"""Random tensors that are a function of a `seed` of two integers. `alg` is "philox", "threefry" or "auto_select"."""

from typing import Any

import numpy as np

from oprack import Tensor, as_dtype, convert_to_tensor, float32, int32, int64, raw_ops, uint32, uint64
from oprack.pack import export
from oprack.pack.api import DTypeLike, Like, Name, cast, common, public
from oprack_random.api._arguments import algorithm_number, as_shape, gamma_with_rate, integer_bounds, scaled, spread
from oprack_random.stateless import THREEFRY

_THIRD_SEED = 498247692  # The word that TensorFlow puts before a seed of two for RandomIndexShuffle.


def _keyed(seed: Like, alg: Like) -> dict[str, Any]:
    number = algorithm_number("auto_select" if alg is None else alg)
    if number == THREEFRY:
        words = raw_ops.Reshape(tensor=cast(convert_to_tensor(seed), uint32), shape=[1, 2])
        return {"key": raw_ops.Bitcast(input=words, type=uint64), "counter": np.zeros(1, np.uint64), "alg": number}
    key, counter = raw_ops.StatelessRandomGetKeyCounter(seed=seed)
    return {"key": key, "counter": counter, "alg": number}


@public("random")
def stateless_uniform(
    shape: Like,
    seed: Like,
    minval: Like = 0,
    maxval: Like = None,
    dtype: DTypeLike = float32,
    name: Name = None,
    alg: Like = "auto_select",
) -> Tensor:
    """Draw evenly from [minval, maxval). Floats default to [0, 1); integers take any value if both bounds are None."""
    dtype, arguments = as_dtype(dtype), {"shape": as_shape(shape), **_keyed(seed, alg)}
    if dtype.is_floating:
        return spread(raw_ops.StatelessRandomUniformV2(dtype=dtype, **arguments), minval, maxval)
    if dtype not in (int32, int64, uint32, uint64):
        raise ValueError(f"stateless_uniform draws floats, or integers of 32 or 64 bits, not {dtype.name}")
    if bounds := integer_bounds(minval, maxval, dtype):
        return raw_ops.StatelessRandomUniformIntV2(**bounds, **arguments)
    return raw_ops.StatelessRandomUniformFullIntV2(dtype=dtype, **arguments)


@public("random")
def stateless_normal(
    shape: Like,
    seed: Like,
    mean: Like = 0.0,
    stddev: Like = 1.0,
    dtype: DTypeLike = float32,
    name: Name = None,
    alg: Like = "auto_select",
) -> Tensor:
    """Draw from the normal distribution, the same values for the same seed."""
    return scaled(
        raw_ops.StatelessRandomNormalV2(shape=as_shape(shape), dtype=dtype, **_keyed(seed, alg)), stddev, mean
    )


@public("random")
def stateless_truncated_normal(
    shape: Like,
    seed: Like,
    mean: Like = 0.0,
    stddev: Like = 1.0,
    dtype: DTypeLike = float32,
    name: Name = None,
    alg: Like = "auto_select",
) -> Tensor:
    """Draw normal values within two standard deviations of the mean, the same for the same seed."""
    values = raw_ops.StatelessTruncatedNormalV2(shape=as_shape(shape), dtype=dtype, **_keyed(seed, alg))
    return scaled(values, stddev, mean)


@public("random")
def stateless_parameterized_truncated_normal(
    shape: Like,
    seed: Like,
    means: Like = 0.0,
    stddevs: Like = 1.0,
    minvals: Like = -2.0,
    maxvals: Like = 2.0,
    name: Name = None,
) -> Tensor:
    """Draw normal values between bounds. `shape` ends with that of the four parameters, which all have gradients."""
    means, stddevs, minvals, maxvals = common(means, stddevs, minvals, maxvals)
    return raw_ops.StatelessParameterizedTruncatedNormal(
        shape=as_shape(shape), seed=seed, means=means, stddevs=stddevs, minvals=minvals, maxvals=maxvals
    )


@public("random")
def stateless_categorical(
    logits: Like, num_samples: Like, seed: Like, dtype: DTypeLike = int64, name: Name = None
) -> Tensor:
    """Draw `num_samples` classes for each row of `logits`, the same for the same seed."""
    dtype = int64 if dtype is None else dtype
    return raw_ops.StatelessMultinomial(logits=logits, num_samples=num_samples, seed=seed, output_dtype=dtype)


@public("random")
def stateless_binomial(
    shape: Like, seed: Like, counts: Like, probs: Like, output_dtype: DTypeLike = int32, name: Name = None
) -> Tensor:
    """Count the successes in `counts` trials with the chances `probs`. `shape` ends with the shape of those."""
    probs, counts = common(probs, counts, dtype_hint=float32)
    return raw_ops.StatelessRandomBinomial(
        shape=as_shape(shape), seed=seed, counts=counts, probs=probs, dtype=output_dtype
    )


@public("random")
def stateless_gamma(
    shape: Like, seed: Like, alpha: Like, beta: Like = None, dtype: DTypeLike = float32, name: Name = None
) -> Tensor:
    """Draw gamma samples with the concentrations `alpha` and rates `beta`. `shape` ends with the shape of those."""
    arguments = {"shape": as_shape(shape), **_keyed(seed, None)}
    return gamma_with_rate(lambda a: raw_ops.StatelessRandomGammaV3(alpha=a, **arguments), alpha, beta, dtype)


@public("random")
def stateless_poisson(shape: Like, seed: Like, lam: Like, dtype: DTypeLike = int32, name: Name = None) -> Tensor:
    """Draw Poisson counts with the rates `lam`. `shape` ends with the shape of those."""
    return raw_ops.StatelessRandomPoisson(shape=as_shape(shape), seed=seed, lam=convert_to_tensor(lam), dtype=dtype)


@public("random.experimental")
def stateless_shuffle(value: Like, seed: Like, alg: Like = "auto_select", name: Name = None) -> Tensor:
    """Put the first axis in a random order, the same for the same seed."""
    return raw_ops.StatelessShuffle(value=value, **_keyed(seed, alg))


@export("random.experimental.stateless_split")
@public("random")
def split(seed: Like, num: Like = 2, alg: Like = "auto_select") -> Tensor:
    """Derive `num` independent seeds from one, as the rows of a matrix."""
    seed = convert_to_tensor(seed)
    return stateless_uniform([num, 2], seed, None, None, seed.dtype, alg=alg)


@export("random.experimental.stateless_fold_in")
@public("random")
def fold_in(seed: Like, data: Like, alg: Like = "auto_select") -> Tensor:
    """Derive a new seed from a seed and an integer, such as the number of a step."""
    data = convert_to_tensor(data)
    return raw_ops.Pack(values=[stateless_uniform([], seed, None, None, data.dtype, alg=alg), data])


@public("random.experimental")
def index_shuffle(index: Like, seed: Like, max_index: Like) -> Tensor:
    """Return where each index goes in a permutation of [0, max_index], without holding the permutation in memory."""
    seed = convert_to_tensor(seed)
    longer = raw_ops.ConcatV2(values=[raw_ops.ZerosLike(x=seed[..., :1]) + _THIRD_SEED, seed], axis=-1)
    index, max_index = common(index, max_index)
    return raw_ops.RandomIndexShuffle(index=index, seed=longer, max_index=max_index)
