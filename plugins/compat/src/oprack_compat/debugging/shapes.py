"""Assertions on types and shapes. What is known to be wrong raises at once; the rest is checked when a graph runs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

import oprack
from oprack import DType, Tensor, as_dtype, convert_to_tensor, float32, int32, raw_ops
from oprack.pack.api import DTypeLike, Like, Name, Size, cast, known, public, size_along


def _prefixed(message: Like, text: str) -> str:
    return f"{message}: {text}" if message else text


def _require(holds: Like, message: Like, text: str, data: Sequence[Like] = ()) -> None:
    verdict = known(holds)
    if verdict is None:
        raw_ops.Assert(condition=holds, data=[_prefixed(message, text), *data], summarize=10)
    elif not verdict:
        raise ValueError(_prefixed(message, text))


def _shaped(x: Like) -> Any:
    return x if oprack.is_tensor(x) and isinstance(getattr(x, "dtype", None), DType) else convert_to_tensor(x)


def _rank(x: Any) -> Size:
    return oprack.rank(x) if x.shape.rank is None else x.shape.rank


def _wanted(rank: Like) -> Size:
    tensor = convert_to_tensor(rank, int32)
    if tensor.shape.rank:
        raise ValueError(f"a rank is one number, not a tensor of shape {tensor.shape}")
    return tensor if known(tensor) is None else known(tensor)


@public("", "debugging")
def assert_rank(x: Like, rank: Like, message: Like = None, name: Name = None) -> None:
    """Check that `x` has this many axes."""
    x, rank = _shaped(x), _wanted(rank)
    _require(_rank(x) == rank, message, f"a tensor of shape {x.shape} must have rank {rank}")


@public("debugging")
def assert_rank_at_least(x: Like, rank: Like, message: Like = None, name: Name = None) -> None:
    """Check that `x` has at least this many axes."""
    x, rank = _shaped(x), _wanted(rank)
    _require(_rank(x) >= rank, message, f"a tensor of shape {x.shape} must have rank at least {rank}")


@public("debugging")
def assert_rank_in(x: Like, ranks: Iterable[Like], message: Like = None, name: Name = None) -> None:
    """Check that the number of axes of `x` is one of these."""
    x, ranks = _shaped(x), tuple(map(_wanted, ranks))
    matches = [_rank(x) == rank for rank in ranks]
    holds = any(matches) if all(isinstance(match, bool) for match in matches) else raw_ops.Any(input=matches, axis=0)
    _require(holds, message, f"a tensor of shape {x.shape} must have rank in {ranks}")


@public("debugging")
def assert_scalar(tensor: Like, message: Like = None, name: Name = None) -> None:
    """Raise `ValueError` unless it is known to be a scalar."""
    shape = _shaped(tensor).shape
    _require(shape.rank == 0, message, f"Expected scalar shape, not {shape}")


@public("debugging")
def assert_shapes(
    shapes: Iterable[tuple[Like, Any]] | Mapping[Any, Any],
    data: Sequence[Like] | None = None,
    summarize: int | None = None,
    message: Like = None,
    name: Name = None,
) -> None:
    """Check pairs of a tensor and a pattern, such as `[(x, ("N", 3)), (y, (..., "N"))]`.

    A number is a size, None or "." is any size, and any other label is one size wherever it occurs. A leading `...` or
    "*" is any number of axes. A scalar counts as a vector of one element.
    """
    labelled: dict[Any, Size] = {}
    for value, pattern in shapes.items() if isinstance(shapes, Mapping) else shapes:
        if pattern is None:
            continue
        x = convert_to_tensor(value)
        for axis, size, label in _labelled_sizes(x, pattern, message):
            if isinstance(label, str) and label.isdigit():
                label = int(label)
            is_number = isinstance(label, int | np.integer) or oprack.is_tensor(label)
            wanted = cast(convert_to_tensor(label), int32) if is_number else labelled.setdefault(label, size)
            wanted = wanted if known(wanted) is None else known(wanted)
            text = f"axis {axis} of a tensor of shape {x.shape} must have size {wanted}, to fit {pattern!r}"
            _require(size == wanted, message, text, data or ())


def _labelled_sizes(x: Tensor, pattern: Any, message: Like) -> Iterator[tuple[int, Size, Any]]:
    """Check the rank, and yield each axis that the pattern constrains."""
    if not isinstance(pattern, Iterable):
        raise ValueError(_prefixed(message, f"a shape's pattern is a sequence, not {pattern!r}"))
    labels = [... if isinstance(label, str) and label == "*" else label for label in pattern]
    if any(label is ... for label in labels[1:]):
        raise ValueError(_prefixed(message, f"only the first entry may stand for many axes, unlike in {pattern!r}"))
    is_open = bool(labels) and labels[0] is ...
    labels = labels[is_open:] if labels else [1]
    if len(labels) == 1 and x.ndim is None:
        x = raw_ops.BroadcastTo(input=x, shape=raw_ops.BroadcastArgs(s0=raw_ops.Shape(input=x), s1=[1]))
    elif len(labels) == 1 and x.ndim == 0:
        x = x[None]
    (assert_rank_at_least if is_open else assert_rank)(x, len(labels), message)
    for axis, label in enumerate(labels, -len(labels)):
        if label is not None and not (isinstance(label, str) and label == "."):
            yield axis, size_along(x, axis), label


@public("debugging")
def assert_type(tensor: Like, tf_type: DTypeLike, message: Like = None, name: Name = None) -> None:
    """Raise `TypeError` unless the tensor has this type."""
    if (dtype := _shaped(tensor).dtype) is not as_dtype(tf_type):
        raise TypeError(_prefixed(message, f"the tensor must be of type {as_dtype(tf_type)}, not {dtype}"))


@public("debugging")
def assert_integer(x: Like, message: Like = None, name: Name = None) -> None:
    """Raise `TypeError` unless the tensor has an integer type."""
    if not (dtype := _shaped(x).dtype).is_integer:
        raise TypeError(_prefixed(message, f"the tensor must be of an integer type, not {dtype}"))


@public("debugging")
def assert_same_float_dtype(tensors: Iterable[Any] | None = None, dtype: DTypeLike = None) -> DType:
    """Return the float type that the tensors and `dtype` share, by default float32, or raise `ValueError`."""
    given = [dtype, *(tensor.dtype for tensor in tensors or () if tensor is not None)]
    types = list(dict.fromkeys(as_dtype(each) for each in given if each is not None)) or [float32]
    if len(types) > 1 or not types[0].is_floating:
        raise ValueError(f"expected one floating point type, not {', '.join(map(str, types))}")
    return types[0]


@public("debugging")
def assert_proper_iterable(values: object) -> None:
    """Raise `TypeError` unless this is an iterable other than a tensor, an array or a string."""
    if oprack.is_tensor(values) or isinstance(values, np.ndarray | str | bytes) or not isinstance(values, Iterable):
        raise TypeError(f"expected a list or another proper iterable, not a {type(values).__name__}")


@public("debugging")
def is_numeric_tensor(tensor: object) -> bool:
    """Say whether this is a tensor of numbers."""
    return isinstance(tensor, Tensor) and tensor.dtype.is_numeric
