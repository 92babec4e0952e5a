"""Means and variances, and normalizing by them."""

from typing import Any

from oprack import Tensor, convert_to_tensor, int32, raw_ops
from oprack.pack import export, wide
from oprack.pack.api import Like, Name, all_axes, cast, common, flat, public


def _axes(x: Tensor, axes: Like) -> Any:
    return (
        all_axes(x)
        if axes is None
        else convert_to_tensor(list(axes) if isinstance(axes, range) else axes, dtype_hint=int32)
    )


@public("nn")
def moments(
    x: Like, axes: Like, shift: Like = None, keepdims: bool = False, name: Name = None
) -> tuple[Tensor, Tensor]:
    """Return the mean and the variance along some axes. `shift` has no effect."""
    given = convert_to_tensor(x)
    x, axes, keepdims = wide(given), _axes(given, axes), bool(keepdims)
    mean = raw_ops.Mean(input=x, axis=axes, keep_dims=True)
    variance = raw_ops.Mean(input=raw_ops.SquaredDifference(x=x, y=mean), axis=axes, keep_dims=keepdims)
    return cast(mean if keepdims else raw_ops.Sum(input=mean, axis=axes), given.dtype), cast(variance, given.dtype)


@public("nn")
def weighted_moments(
    x: Like, axes: Like, frequency_weights: Like, keepdims: bool = False, name: Name = None
) -> tuple[Tensor, Tensor]:
    """Return the mean and the variance along some axes, counting each value by its weight, or 0 if all are 0."""
    given = convert_to_tensor(x)
    x, axes = wide(given), _axes(given, axes)
    weights = cast(convert_to_tensor(frequency_weights, dtype_hint=x.dtype), x.dtype) + raw_ops.ZerosLike(x=x)
    total = raw_ops.Sum(input=weights, axis=axes, keep_dims=True)

    def average(values: Tensor) -> Tensor:
        return raw_ops.DivNoNan(x=raw_ops.Sum(input=values * weights, axis=axes, keep_dims=True), y=total)

    mean = average(x)
    variance = average(raw_ops.SquaredDifference(x=x, y=mean))
    mean, variance = (raw_ops.Sum(input=value, axis=axes, keep_dims=bool(keepdims)) for value in (mean, variance))
    return cast(mean, given.dtype), cast(variance, given.dtype)


@public("nn")
def sufficient_statistics(
    x: Like, axes: Like, shift: Like = None, keepdims: bool = False, name: Name = None
) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
    """Return the count, the sum and the sum of squares of `x - shift` along some axes, and the shift."""
    x = convert_to_tensor(x)
    shift, axes = None if shift is None else convert_to_tensor(shift, dtype_hint=x.dtype), _axes(x, axes)
    shape, moved = raw_ops.Shape(input=x), x if shift is None else x - shift
    lengths = raw_ops.GatherV2(params=shape, indices=flat(axes) % raw_ops.Size(input=shape), axis=0)
    total, squares = (raw_ops.Sum(input=value, axis=axes, keep_dims=bool(keepdims)) for value in (moved, moved * moved))
    return cast(raw_ops.Prod(input=lengths, axis=0), x.dtype), total, squares, shift


@public("nn")
def normalize_moments(
    counts: Like, mean_ss: Like, variance_ss: Like, shift: Like, name: Name = None
) -> tuple[Tensor, Tensor]:
    """Return the mean and the variance from what `sufficient_statistics` gives."""
    total, squares, counts = common(mean_ss, variance_ss, counts)
    mean = total / counts
    return mean if shift is None else mean + shift, squares / counts - mean * mean


@public("nn")
def batch_normalization(
    x: Like, mean: Like, variance: Like, offset: Like, scale: Like, variance_epsilon: Like, name: Name = None
) -> Tensor:
    """Return `scale * (x - mean) / sqrt(variance + variance_epsilon) + offset`. `offset` and `scale` may be None."""
    x = convert_to_tensor(x)
    mean, variance = common(mean, variance, dtype_hint=x.dtype)
    factor = raw_ops.Rsqrt(x=variance + variance_epsilon)
    factor = factor if scale is None else factor * scale
    # One product and one sum of the size of x, which a graph folds into the convolution before them.
    return x * cast(factor, x.dtype) + cast(-mean * factor if offset is None else offset - mean * factor, x.dtype)


@public("nn")
def batch_norm_with_global_normalization(
    input: Like,
    mean: Like,
    variance: Like,
    beta: Like,
    gamma: Like,
    variance_epsilon: Like,
    scale_after_normalization: bool,
    name: Name = None,
) -> Tensor:
    """Return `batch_normalization` with the offset `beta`, and the scale `gamma` if `scale_after_normalization`."""
    return batch_normalization(
        input, mean, variance, beta, gamma if scale_after_normalization else None, variance_epsilon
    )


@export("nn.lrn")
@public("nn")
def local_response_normalization(
    input: Like, depth_radius: int = 5, bias: float = 1, alpha: float = 1, beta: float = 0.5, name: Name = None
) -> Tensor:
    """Divide each value by `(bias + alpha * s) ** beta`, where s sums the squares within `depth_radius` channels."""
    return raw_ops.LRN(input=input, depth_radius=depth_radius, bias=bias, alpha=alpha, beta=beta)
