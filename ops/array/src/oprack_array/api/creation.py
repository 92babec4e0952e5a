"""Making tensors."""

from typing import Any

import numpy as np

from oprack import Tensor, as_dtype, convert_to_tensor, float32, float64, int32, raw_ops, string
from oprack import bool as bool_
from oprack.pack import wide
from oprack.pack.api import (
    DTypeLike,
    Like,
    Name,
    cast,
    common,
    flat,
    indices_below,
    public,
    with_shape,
)

_NUMBERS = (int, float, np.generic, np.ndarray)


def _scalar(value: Like) -> Tensor:
    """Convert a count. If its rank is unknown, see that it is a scalar, so that shapes made of it have a rank."""
    count = convert_to_tensor(value)
    return raw_ops.EnsureShape(input=count, shape=[]) if count.ndim is None else count


def _filled(shape: Like, value: int, dtype: DTypeLike) -> Tensor:
    dtype = as_dtype(dtype)
    element = "" if dtype is string and not value else bool(value) if dtype is bool_ else value
    is_whole_floats = isinstance(shape, np.ndarray) and shape.dtype.kind == "f" and not (shape % 1).any()
    dims = convert_to_tensor(shape.astype(np.int64) if is_whole_floats else shape, dtype_hint=int32)
    if dims.ndim != 1:
        return fill(flat(dims), convert_to_tensor(element, dtype))
    return with_shape(fill(dims, convert_to_tensor(element, dtype)), dims if is_whole_floats else shape)


@public()
def zeros(shape: Like, dtype: DTypeLike = float32, name: Name = None, layout: Any = None) -> Tensor:
    """Return a tensor of zeros, False or empty strings. `layout` has no effect."""
    return _filled(shape, 0, dtype)


@public()
def ones(shape: Like, dtype: DTypeLike = float32, name: Name = None, layout: Any = None) -> Tensor:
    """Return a tensor of ones or True. `layout` has no effect."""
    return _filled(shape, 1, dtype)


@public()
def fill(dims: Like, value: Like, name: Name = None, layout: Any = None) -> Tensor:
    """Return a tensor of shape `dims`, with the scalar `value` everywhere. `layout` has no effect."""
    return with_shape(raw_ops.Fill(dims=dims, value=value), dims)


@public()
def zeros_like(input: Like, dtype: DTypeLike = None, name: Name = None, layout: Any = None) -> Tensor:
    """Return zeros in the shape of `input`, and by default in its type. `layout` has no effect."""
    x = convert_to_tensor(input)
    if dtype is None or x.dtype == dtype:
        return raw_ops.ZerosLike(x=x)
    return with_shape(zeros(raw_ops.Shape(input=x), dtype), x.shape)


@public()
def ones_like(input: Like, dtype: DTypeLike = None, name: Name = None, layout: Any = None) -> Tensor:
    """Return ones in the shape of `input`, and by default in its type. `layout` has no effect."""
    x = convert_to_tensor(input)
    if dtype is None or x.dtype == dtype:
        return raw_ops.OnesLike(x=x)
    return with_shape(ones(raw_ops.Shape(input=x), dtype), x.shape)


@public("", "linalg")
def eye(
    num_rows: Like, num_columns: Like = None, batch_shape: Like = None, dtype: DTypeLike = float32, name: Name = None
) -> Tensor:
    """Return a matrix, or a batch of them, with ones on the diagonal and zeros elsewhere."""
    rows, columns = (cast(_scalar(n), int32) for n in (num_rows, num_rows if num_columns is None else num_columns))
    batch = cast(convert_to_tensor([] if batch_shape is None else batch_shape, dtype_hint=int32), int32)
    diagonal = ones(raw_ops.ConcatV2(values=[batch, [raw_ops.Minimum(x=rows, y=columns)]], axis=0), dtype)
    blank = zeros(raw_ops.ConcatV2(values=[batch, [rows, columns]], axis=0), dtype)
    return raw_ops.MatrixSetDiagV3(input=blank, diagonal=diagonal, k=0)


@public()
def one_hot(
    indices: Like,
    depth: Like,
    on_value: Like = None,
    off_value: Like = None,
    axis: int | None = None,
    dtype: DTypeLike = None,
    name: Name = None,
) -> Tensor:
    """Add an axis of size `depth`, with `on_value` (1) at each index and `off_value` (0) elsewhere.

    An index that is out of range is off everywhere.
    """
    if dtype is None:
        given = common(*(value for value in (on_value, off_value) if value is not None))
        dtype = given[0].dtype if given else float32
    return raw_ops.OneHot(
        indices=indices,
        depth=convert_to_tensor(depth, int32),
        on_value=ones([], dtype) if on_value is None else convert_to_tensor(on_value, dtype),
        off_value=zeros([], dtype) if off_value is None else convert_to_tensor(off_value, dtype),
        axis=-1 if axis is None else axis,
    )


@public()
def range_(start: Like, limit: Like = None, delta: Like = 1, dtype: DTypeLike = None, name: Name = "range") -> Tensor:
    """Count from `start` up to but not including `limit`, in steps of `delta`. One argument is the limit."""
    values = (0, start, delta) if limit is None else (start, limit, delta)
    bounds = [convert_to_tensor(value, dtype if isinstance(value, _NUMBERS) else None) for value in values]
    if dtype is None:
        dtype = max((bound.dtype for bound in bounds), key=lambda dtype: (dtype.is_floating, dtype.size))
    start, limit, delta = (cast(bound[0] if bound.shape == (1,) else bound, as_dtype(dtype)) for bound in bounds)
    return with_shape(raw_ops.Range(start=start, limit=limit, delta=delta), [None])


@public()
def linspace(start: Like, stop: Like, num: Like, name: Name = None, axis: int = 0) -> Tensor:
    """Return `num` evenly spaced values from `start` to `stop` inclusive, along a new axis."""
    start, stop = common(start, stop)
    stop, dtype = convert_to_tensor(stop, start.dtype), float64 if start.dtype.is_integer else start.dtype
    ends = [wide(cast(end, dtype)) for end in (start, stop)]
    shape = raw_ops.Shape(input=ends[1] - ends[0])
    first, last = (raw_ops.ExpandDims(input=raw_ops.BroadcastTo(input=end, shape=shape), axis=axis) for end in ends)
    later_axes = (first.ndim or raw_ops.Rank(input=first)) - 1 - axis if axis >= 0 else -1 - axis
    num = cast(_scalar(num), int32)
    index = raw_ops.Reshape(
        tensor=indices_below(num), shape=raw_ops.ConcatV2(values=[[num], ones([later_axes], int32)], axis=0)
    )
    steps = raw_ops.Maximum(x=num - 1, y=1)
    values = first + (last - first) / cast(steps, first.dtype) * cast(index, first.dtype)
    return cast(raw_ops.SelectV2(condition=index == steps, t=last, e=values), dtype)


@public()
def meshgrid(*args: Like, indexing: str = "xy", name: Name = None) -> list[Tensor]:
    """Repeat each vector over the grid of them all. With "xy", unlike "ij", the first two axes are exchanged."""
    if indexing not in ("xy", "ij"):
        raise ValueError(f"indexing must be 'xy' or 'ij', not {indexing!r}")
    axes = list(range(len(args)))
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    shape = [raw_ops.Size(input=args[axis]) for axis in axes]
    lines = [raw_ops.Reshape(tensor=x, shape=np.where(np.equal(axes, i), -1, 1)) for i, x in enumerate(args)]
    return [raw_ops.BroadcastTo(input=line, shape=shape) for line in lines]


@public()
def sequence_mask(lengths: Like, maxlen: Like = None, dtype: DTypeLike = bool_, name: Name = None) -> Tensor:
    """Add an axis of size `maxlen`, by default the greatest length, on which the first `lengths` are true."""
    lengths = convert_to_tensor(lengths)
    if maxlen is None:
        maxlen = raw_ops.Maximum(x=raw_ops.Max(input=flat(lengths), axis=0), y=0)
    places = range_(maxlen)
    return cast(places < cast(lengths[..., None], places.dtype), as_dtype(dtype))
