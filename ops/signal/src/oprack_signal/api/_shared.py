"""Lengths that may be unknown while tracing."""

from oprack import DType, Tensor, convert_to_tensor, float64, int32, raw_ops
from oprack.pack.api import Like, Size, all_axes, cast, indices_below, known, size_along


def as_size(value: Like, argument: str) -> Size:
    if type(value) is int:
        return value
    size = convert_to_tensor(value)
    if size.shape.rank or not size.dtype.is_integer:
        raise ValueError(f"{argument} must be one integer, not {value!r}")
    return cast(size, int32) if known(size) is None else known(size)


def at_least_zero(size: Size) -> Size:
    return max(size, 0) if isinstance(size, int) else raw_ops.Maximum(x=size, y=0)


def typed(value: Like, dtype: DType) -> Tensor:
    """Convert Python numbers to `dtype`, and leave what has a type as it is."""
    return convert_to_tensor(value, dtype_hint=None if hasattr(value, "dtype") else dtype)


def ramp(count: Size) -> Tensor:
    return cast(indices_below(count), float64)


def double(value: Like) -> Tensor:
    return cast(convert_to_tensor(value, dtype_hint=float64), float64)


def padded(x: Tensor, axis: int, length: Size, value: Like = 0) -> Tensor:
    """Lengthen one axis at its end, if it is shorter than `length`."""
    extra = at_least_zero(length - size_along(x, axis))
    if isinstance(extra, int) and not extra:
        return x
    if x.shape.rank is None:
        axes = all_axes(x)
        paddings: Like = cast(axes == axes[axis], int32)[:, None] * [0, extra]
    else:
        paddings = [[0, 0]] * x.shape.rank
        paddings[axis] = [0, extra]
    return raw_ops.PadV2(input=x, paddings=paddings, constant_values=value)


def resized(x: Tensor, length: Size) -> Tensor:
    """Cut the last axis to `length`, or fill it up with zeros."""
    x = padded(x, -1, length)
    return x if isinstance(length, int) and x.shape[-1] == length else x[..., :length]
