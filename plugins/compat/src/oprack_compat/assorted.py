"""Names of the top level and of `math` whose ops are in other packs than `array` and `math`."""

from oprack import Tensor, convert_to_tensor, float32, raw_ops
from oprack.pack.api import (
    DTypeLike,
    Like,
    Name,
    public,
)


@public("math", "nn")
def softplus(features: Like, name: Name = None) -> Tensor:
    """Return `log(1 + exp(features))`."""
    return raw_ops.Softplus(features=features)


@public("math", "nn")
def softsign(features: Like, name: Name = None) -> Tensor:
    """Return `features / (1 + abs(features))`."""
    return raw_ops.Softsign(features=features)


@public("math")
def log_sigmoid(x: Like, name: Name = None) -> Tensor:
    """Return `log(sigmoid(x))`, without underflow on the way."""
    return -softplus(-convert_to_tensor(x))


@public("math")
def sobol_sample(dim: Like, num_results: Like, skip: Like = 0, dtype: DTypeLike = float32, name: Name = None) -> Tensor:
    """Return points of the Sobol sequence in the unit cube, one in each row, after the first `skip`."""
    return raw_ops.SobolSample(dim=dim, num_results=num_results, skip=skip, dtype=dtype)


@public()
def random_index_shuffle(index: Like, seed: Like, max_index: Like, rounds: int = 4, name: Name = None) -> Tensor:
    """Return where `index` goes in a permutation of 0 to `max_index` that the seed chooses."""
    return raw_ops.RandomIndexShuffle(index=index, seed=seed, max_index=max_index, rounds=rounds)


@public()
def fingerprint(data: Like, method: Like = "farmhash64", name: Name = None) -> Tensor:
    """Return a hash of 8 bytes for each item along the first axis."""
    return raw_ops.Fingerprint(data=data, method=method)


@public()
def timestamp(name: Name = None) -> Tensor:
    """Return the seconds since 1970 began, as a float64, at the time when it runs."""
    return raw_ops.Timestamp()
