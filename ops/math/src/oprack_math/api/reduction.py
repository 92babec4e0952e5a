"""Sums, extremes and statistics along axes. With `keepdims`, a reduced axis stays, with size 1."""

from collections.abc import Callable

from oprack import Tensor, as_dtype, convert_to_tensor, float32, float64, int64, raw_ops
from oprack.pack import wide
from oprack.pack.api import DTypeLike, Like, Name, all_axes, cast, public, with_shape


def _reduce(op: Callable[..., Tensor], x: Like, axis: Like, keepdims: bool | None) -> Tensor:
    x = convert_to_tensor(x)
    result = op(input=x, axis=all_axes(x) if axis is None else axis, keep_dims=bool(keepdims))
    return with_shape(result, []) if axis is None and not keepdims else result


def _bools(x: Like) -> Tensor:
    return convert_to_tensor(x, dtype_hint="bool")  # The hint is for an empty list.


@public("", "math")
def reduce_sum(input_tensor: Like, axis: Like = None, keepdims: bool | None = False, name: Name = None) -> Tensor:
    """Add the elements along `axis`: one, several, or by default all."""
    return _reduce(raw_ops.Sum, input_tensor, axis, keepdims)


@public("", "math")
def reduce_mean(input_tensor: Like, axis: Like = None, keepdims: bool | None = False, name: Name = None) -> Tensor:
    """Average the elements, in their own type, along `axis`: one, several, or by default all."""
    return _reduce(raw_ops.Mean, input_tensor, axis, keepdims)


@public("", "math")
def reduce_prod(input_tensor: Like, axis: Like = None, keepdims: bool | None = False, name: Name = None) -> Tensor:
    """Multiply the elements along `axis`: one, several, or by default all."""
    return _reduce(raw_ops.Prod, input_tensor, axis, keepdims)


@public("", "math")
def reduce_max(input_tensor: Like, axis: Like = None, keepdims: bool | None = False, name: Name = None) -> Tensor:
    """Return the greatest element along `axis`: one, several, or by default all."""
    return _reduce(raw_ops.Max, input_tensor, axis, keepdims)


@public("", "math")
def reduce_min(input_tensor: Like, axis: Like = None, keepdims: bool | None = False, name: Name = None) -> Tensor:
    """Return the least element along `axis`: one, several, or by default all."""
    return _reduce(raw_ops.Min, input_tensor, axis, keepdims)


@public("", "math")
def reduce_all(input_tensor: Like, axis: Like = None, keepdims: bool | None = False, name: Name = None) -> Tensor:
    """Say whether every element is true along `axis`: one, several, or by default all."""
    return _reduce(raw_ops.All, _bools(input_tensor), axis, keepdims)


@public("", "math")
def reduce_any(input_tensor: Like, axis: Like = None, keepdims: bool | None = False, name: Name = None) -> Tensor:
    """Say whether some element is true along `axis`: one, several, or by default all."""
    return _reduce(raw_ops.Any, _bools(input_tensor), axis, keepdims)


@public("math")
def reduce_euclidean_norm(
    input_tensor: Like, axis: Like = None, keepdims: bool | None = False, name: Name = None
) -> Tensor:
    """Return the root of the sum of squared magnitudes along `axis`: one, several, or by default all."""
    return _reduce(raw_ops.EuclideanNorm, input_tensor, axis, keepdims)


@public("", "math")
def argmax(input: Like, axis: Like = None, output_type: DTypeLike = int64, name: Name = None) -> Tensor:
    """Return the index of the first greatest element along an axis, by default the first."""
    return raw_ops.ArgMax(input=input, dimension=0 if axis is None else axis, output_type=output_type)


@public("", "math")
def argmin(input: Like, axis: Like = None, output_type: DTypeLike = int64, name: Name = None) -> Tensor:
    """Return the index of the first least element along an axis, by default the first."""
    return raw_ops.ArgMin(input=input, dimension=0 if axis is None else axis, output_type=output_type)


@public("math")
def count_nonzero(
    input: Like, axis: Like = None, keepdims: bool | None = None, dtype: DTypeLike = int64, name: Name = None
) -> Tensor:
    """Count the elements that are not 0, False or the empty string."""
    x = convert_to_tensor(input)
    return cast(reduce_sum(cast(x != raw_ops.ZerosLike(x=x), int64), axis, keepdims), as_dtype(dtype))


@public("", "math")
def reduce_logsumexp(input_tensor: Like, axis: Like = None, keepdims: bool = False, name: Name = None) -> Tensor:
    """Return `log(reduce_sum(exp(x)))`, without overflow on the way."""
    given = convert_to_tensor(input_tensor)
    x = wide(given)
    largest = reduce_max(raw_ops.StopGradient(input=x), axis, True)
    shift = raw_ops.SelectV2(condition=raw_ops.IsFinite(x=largest), t=largest, e=0)
    total = raw_ops.Log(x=reduce_sum(raw_ops.Exp(x=x - shift), axis, keepdims))
    return cast(total + raw_ops.Reshape(tensor=shift, shape=raw_ops.Shape(input=total)), given.dtype)


def _variance(x: Tensor, axis: Like, keepdims: bool) -> Tensor:
    if x.dtype.is_integer:
        raise TypeError(f"a variance needs real or complex numbers, not {x.dtype}; cast them first")
    deviations = wide(x) - reduce_mean(wide(x), axis, True)
    return reduce_mean(raw_ops.Square(x=abs(deviations) if x.dtype.is_complex else deviations), axis, keepdims)


@public("math")
def reduce_variance(input_tensor: Like, axis: Like = None, keepdims: bool = False, name: Name = None) -> Tensor:
    """Return the mean squared magnitude of the deviations from the mean."""
    x = convert_to_tensor(input_tensor)
    return cast(_variance(x, axis, keepdims), x.dtype.real_dtype)


@public("math")
def reduce_std(input_tensor: Like, axis: Like = None, keepdims: bool = False, name: Name = None) -> Tensor:
    """Return the square root of `reduce_variance`."""
    x = convert_to_tensor(input_tensor)
    return cast(raw_ops.Sqrt(x=_variance(x, axis, keepdims)), x.dtype.real_dtype)


@public("math", "nn")
def zero_fraction(value: Like, name: Name = None) -> Tensor:
    """Return the share of the elements that are 0, as a float32. It is NaN if there are none."""
    size = raw_ops.Size(input=value, out_type=int64)
    return cast(cast(size - count_nonzero(value), float64) / cast(size, float64), float32)


@public("", "math")
def cumsum(x: Like, axis: Like = 0, exclusive: bool = False, reverse: bool = False, name: Name = None) -> Tensor:
    """Return the running sum along an axis. With `exclusive`, each leaves its own element out."""
    return raw_ops.Cumsum(x=x, axis=axis, exclusive=exclusive, reverse=reverse)


@public("math")
def cumprod(x: Like, axis: Like = 0, exclusive: bool = False, reverse: bool = False, name: Name = None) -> Tensor:
    """Return the running product along an axis. With `exclusive`, each leaves its own element out."""
    return raw_ops.Cumprod(x=x, axis=axis, exclusive=exclusive, reverse=reverse)


@public("math")
def cumulative_logsumexp(
    x: Like, axis: Like = 0, exclusive: bool = False, reverse: bool = False, name: Name = None
) -> Tensor:
    """Return the running `reduce_logsumexp` along an axis. With `exclusive`, each leaves its own element out."""
    return raw_ops.CumulativeLogsumexp(x=x, axis=axis, exclusive=exclusive, reverse=reverse)
