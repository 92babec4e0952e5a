"""Dropout."""

from collections.abc import Callable
from functools import partial
from numbers import Real

import oprack
from oprack import Tensor, convert_to_tensor, raw_ops
from oprack.pack import wide
from oprack.pack.api import Like, Name, cast, public, size_along, with_shape


@public("nn.experimental")
def general_dropout(
    x: Like, rate: Like, uniform_sampler: Callable[..., Tensor], noise_shape: Like = None, name: Name = None
) -> Tensor:
    """Apply `dropout` with the noise that `uniform_sampler(shape=..., dtype=...)` draws from [0, 1)."""
    x = convert_to_tensor(x)
    if not x.dtype.is_floating:
        raise ValueError(f"dropout takes floats, not {x.dtype.name}")
    if isinstance(rate, Real):
        rate = float(rate)
        if not 0 <= rate < 1:
            raise ValueError(f"dropout: rate must be at least 0 and below 1, not {rate}")
        if rate == 0:
            return x
    values = wide(x)
    rate = cast(convert_to_tensor(rate, dtype_hint=values.dtype), values.dtype)
    if rate.ndim:
        raise ValueError(f"dropout: rate must be a scalar, but has shape {rate.shape}")
    if noise_shape is None:
        noise_shape = raw_ops.Shape(input=x)
    elif isinstance(noise_shape, list | tuple | oprack.TensorShape):
        noise_shape = [
            size_along(x, axis) if size is None else size for axis, size in enumerate(noise_shape, -len(noise_shape))
        ]
    kept = uniform_sampler(shape=noise_shape, dtype=x.dtype) >= cast(rate, x.dtype)
    return with_shape(
        raw_ops.SelectV2(condition=kept, t=cast(values / (1 - rate), x.dtype), e=0), None if x.ndim is None else x.shape
    )


@public("nn")
def dropout(x: Like, rate: Like, noise_shape: Like = None, seed: int | None = None, name: Name = None) -> Tensor:
    """Zero each element with the chance `rate`, and scale the others so that the expected sum stays the same.

    Along an axis where `noise_shape` has 1, elements are kept or dropped together.
    """
    return general_dropout(x, rate, partial(oprack.random.uniform, seed=seed), noise_shape)


@public("nn.experimental")
def stateless_dropout(
    x: Like, rate: Like, seed: Like, rng_alg: Like = None, noise_shape: Like = None, name: Name = None
) -> Tensor:
    """Apply `dropout`, to the same elements for the same seed of two integers."""
    return general_dropout(x, rate, partial(oprack.random.stateless_uniform, seed=seed, alg=rng_alg), noise_shape)
