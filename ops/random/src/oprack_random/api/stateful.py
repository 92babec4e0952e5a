"""Random tensors that differ on each call. `random.set_seed`, or a call's own `seed`, makes their sequence repeat."""

from oprack import Tensor, as_dtype, convert_to_tensor, float32, int32, int64, raw_ops
from oprack.pack.api import DTypeLike, Like, Name, public
from oprack_random.api._arguments import as_shape, gamma_with_rate, integer_bounds, scaled, spread
from oprack_random.seeds import seeds


@public("random")
def normal(
    shape: Like,
    mean: Like = 0.0,
    stddev: Like = 1.0,
    dtype: DTypeLike = float32,
    seed: int | None = None,
    name: Name = None,
) -> Tensor:
    """Draw from the normal distribution with this mean and standard deviation."""
    return scaled(raw_ops.RandomStandardNormal(shape=as_shape(shape), dtype=dtype, **seeds(seed)), stddev, mean)


@public("random")
def truncated_normal(
    shape: Like,
    mean: Like = 0.0,
    stddev: Like = 1.0,
    dtype: DTypeLike = float32,
    seed: int | None = None,
    name: Name = None,
) -> Tensor:
    """Draw normal values, drawing again any that is more than two standard deviations from the mean."""
    return scaled(raw_ops.TruncatedNormal(shape=as_shape(shape), dtype=dtype, **seeds(seed)), stddev, mean)


@public("random")
def uniform(
    shape: Like,
    minval: Like = 0,
    maxval: Like = None,
    dtype: DTypeLike = float32,
    seed: int | None = None,
    name: Name = None,
) -> Tensor:
    """Draw evenly from [minval, maxval). For floats `maxval` defaults to 1, and integers need it."""
    dtype = as_dtype(dtype)
    if not (dtype.is_floating or dtype in (int32, int64)):
        raise ValueError(f"random.uniform draws floats, int32 or int64, not {dtype.name}")
    if dtype.is_floating:
        return spread(raw_ops.RandomUniform(shape=as_shape(shape), dtype=dtype, **seeds(seed)), minval, maxval)
    if maxval is None:
        raise ValueError("random.uniform needs maxval to draw integers")
    return raw_ops.RandomUniformInt(shape=as_shape(shape), **integer_bounds(minval, maxval, dtype), **seeds(seed))


@public("random")
def shuffle(value: Like, seed: int | None = None, name: Name = None) -> Tensor:
    """Put the first axis in a random order."""
    return raw_ops.RandomShuffle(value=value, **seeds(seed))


@public("random")
def categorical(
    logits: Like, num_samples: Like, dtype: DTypeLike = None, seed: int | None = None, name: Name = None
) -> Tensor:
    """Draw `num_samples` classes for each row of `logits`, which are the logarithms of their odds."""
    dtype = int64 if dtype is None else dtype
    return raw_ops.Multinomial(logits=logits, num_samples=num_samples, output_dtype=dtype, **seeds(seed))


@public("random")
def gamma(
    shape: Like, alpha: Like, beta: Like = None, dtype: DTypeLike = float32, seed: int | None = None, name: Name = None
) -> Tensor:
    """Draw `shape` gamma samples for each concentration `alpha` and rate `beta`, whose axes come last."""
    return gamma_with_rate(
        lambda a: raw_ops.RandomGamma(shape=as_shape(shape), alpha=a, **seeds(seed)), alpha, beta, dtype
    )


@public("random")
def poisson(shape: Like, lam: Like, dtype: DTypeLike = float32, seed: int | None = None, name: Name = None) -> Tensor:
    """Draw `shape` Poisson counts for each rate in `lam`, whose axes come last."""
    return raw_ops.RandomPoissonV2(shape=as_shape(shape), rate=convert_to_tensor(lam), dtype=dtype, **seeds(seed))
