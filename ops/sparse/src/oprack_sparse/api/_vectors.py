"""Short names for the ops that index arithmetic is made of, and checks that work eagerly and in a graph."""

from collections.abc import Sequence

import numpy as np

from oprack import DType, Tensor, convert_to_tensor, int32, int64, raw_ops
from oprack.errors import InvalidArgumentError
from oprack.pack.api import Like, Size, all_axes, cast, known, rank_of, with_shape
from oprack.pack.runtime import SymbolicTensor


class MismatchError(InvalidArgumentError, ValueError):
    """Parts or operands that do not fit. It is both classes, since a graph can only raise the first when it runs."""


def check(condition: Like, message: str) -> None:
    """Raise unless every element is true: now if they are known, and otherwise when the graph runs."""
    if isinstance(condition, SymbolicTensor):
        if (value := condition.known_value()) is None:
            raw_ops.Assert(condition=raw_ops.All(input=condition, axis=all_axes(condition)), data=[message])
            return
        condition = value
    if not np.asarray(condition).all():
        raise MismatchError(message)


def check_same(x: Tensor, y: Tensor, message: str) -> None:
    """Require two vectors to have the same length and elements."""
    if x is not y:
        check(length(x) == length(y), message)
        check(x == y, message)


def as_index(value: Like, dtype: DType) -> Tensor:
    return cast(convert_to_tensor(value, dtype_hint=dtype), dtype)


def index_tensor(value: Like, name: str, hint: DType = int64) -> Tensor:
    """Convert an argument that holds positions. Only a tensor or an array chooses its own type."""
    is_typed = isinstance(value, np.ndarray) and value.dtype == np.int32
    tensor = convert_to_tensor(value, dtype_hint=None if is_typed else hint)
    if tensor.dtype not in (int32, int64):
        raise ValueError(f"{name} must have the type int32 or int64, not {tensor.dtype.name}")
    return tensor


def with_rank(x: Tensor, rank: int, name: str) -> Tensor:
    if x.shape.rank is None:
        return with_shape(raw_ops.EnsureShape(input=x, shape=[None] * rank), [None] * rank)
    if x.shape.rank != rank:
        raise ValueError(f"{name} must have rank {rank}, but has shape {x.shape}")
    return x


def as_size(value: Like, dtype: DType) -> Size:
    """Return a scalar as an int if it is known, and otherwise as a tensor of this type."""
    number = known(value)
    return as_index(value, dtype) if number is None else number


def static(size: Size) -> int | None:
    return size if isinstance(size, int) and size >= 0 else None


def with_items_of(x: Tensor, model: Tensor, count: Size = None) -> Tensor:
    """Tell a traced tensor that it differs from another only in its number of rows."""
    return x if model.shape.rank is None else with_shape(x, [static(count), *model.shape[1:]])


def length(x: Tensor, dtype: DType = int64) -> Size:
    size = x.shape[0]
    return raw_ops.Shape(input=x, out_type=dtype)[0] if size is None else size


def dims(x: Tensor, dtype: DType = int64) -> list[Size]:
    rank_of(x, "this use of a ragged or sparse tensor")
    if x.shape.is_fully_defined():
        return list(x.shape)
    shape = raw_ops.Shape(input=x, out_type=dtype)
    return [shape[axis] if size is None else size for axis, size in enumerate(x.shape)]


def reshape(x: Like, shape: Sequence[Size]) -> Tensor:
    return with_shape(raw_ops.Reshape(tensor=x, shape=as_index(list(shape), int64)), list(map(static, shape)))


def arange(limit: Size, dtype: DType) -> Tensor:
    return with_shape(raw_ops.Range(start=0, limit=as_index(limit, dtype), delta=1), [static(limit)])


def runs(starts: Tensor, limits: Tensor, step: Like = 1) -> tuple[Tensor, Tensor]:
    """Return the splits and the items of a row for each start, which counts up to its limit."""
    splits, items = raw_ops.RaggedRange(starts=starts, limits=limits, deltas=step, Tsplits=starts.dtype)
    return with_shape(splits, [None if starts.shape[0] is None else starts.shape[0] + 1]), with_shape(items, [None])


def filled(count: Size, value: Like, dtype: DType) -> Tensor:
    return with_shape(raw_ops.Fill(dims=[count], value=as_index(value, dtype)), [static(count)])


def pick(x: Tensor, indices: Like) -> Tensor:
    return raw_ops.GatherV2(params=x, indices=indices, axis=0)


def join(parts: Sequence[Like], axis: int = 0) -> Tensor:
    return raw_ops.ConcatV2(values=list(parts), axis=axis) if len(parts) > 1 else convert_to_tensor(parts[0])


def largest(x: Tensor, at_least: int = 0) -> Tensor:
    return raw_ops.Maximum(x=raw_ops.Max(input=x, axis=all_axes(x)), y=at_least)


def true_at(mask: Tensor) -> Tensor:
    """Return the positions of the true elements of a vector."""
    return raw_ops.Reshape(tensor=raw_ops.Where(condition=mask), shape=[-1])


def select(condition: Like, x: Like, y: Like) -> Tensor:
    return raw_ops.SelectV2(condition=condition, t=x, e=y)


def zero_of(dtype: DType) -> Tensor:
    return convert_to_tensor(b"" if dtype.numpy.kind == "O" else np.zeros((), dtype.numpy), dtype)


def axis_from_front(axis: Like, rank: int | None, name: str = "axis") -> int:
    value = known(axis)
    if not isinstance(value, int):
        raise TypeError(f"{name} must be a constant integer for a ragged or sparse tensor, not {axis!r}")
    if rank is None:
        if value < 0:
            raise ValueError(f"{name} is {value}, but can only be negative where the rank is known")
        return value
    if not -rank <= value < rank:
        raise MismatchError(f"{name} is {value}, which is not in [{-rank}, {rank})")
    return value % rank
