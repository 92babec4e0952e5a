"""Python's built-in functions, for arguments that have no value while tracing."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import oprack
from oprack import DType, Tensor, raw_ops
from oprack.pack import staging
from oprack.pack.api import cast, common, size_along, with_shape
from oprack_autograph.runtime.branches import choose, is_traced, not_, truth
from oprack_autograph.runtime.cursors import (
    Cursor,
    Indexed,
    Zipped,
    cursor_of,
    has_elements,
    is_dataset,
    is_open_ended,
    over_range,
)
from oprack_autograph.runtime.unrolling import MAX_UNROLLED_OPS


def _len(value: Any, /) -> Any:
    is_unknown = is_traced(value) and is_open_ended(value)
    return size_along(oprack.convert_to_tensor(value), 0) if is_unknown else len(value)


def _number(builtin: Callable[..., Any], dtype: DType, /, *args: Any, **kwargs: Any) -> Any:
    if len(args) != 1 or kwargs or not is_traced(args[0]):
        return builtin(*args, **kwargs)
    x = oprack.convert_to_tensor(args[0])
    return raw_ops.StringToNumber(string_tensor=x, out_type=dtype) if x.dtype is oprack.string else cast(x, dtype)


def _extreme(builtin: Callable[..., Any], pairwise: str, whole: str, /, *args: Any, **kwargs: Any) -> Any:
    items = args[0] if len(args) == 1 and isinstance(args[0], list | tuple) else args
    if kwargs or not any(map(is_traced, items)):
        return builtin(*args, **kwargs)
    if items is args and len(args) == 1:
        return getattr(raw_ops, whole)(input=args[0], axis=0)
    return reduce(lambda x, y: getattr(raw_ops, pairwise)(x=x, y=y), common(*items))


def _range(*args: Any) -> Any:
    if not any(map(is_traced, args)):
        return range(*args)
    start, limit, delta = common(*_bounds(*args))
    return with_shape(raw_ops.Range(start=start, limit=limit, delta=delta), [None])


def _bounds(start: Any, limit: Any = None, delta: Any = 1) -> tuple[Any, Any, Any]:
    return (0, start, delta) if limit is None else (start, limit, delta)


def _enumerate(iterable: Any, start: Any = 0) -> Any:
    if not (staging.is_tracing() and is_open_ended(iterable)):
        return enumerate(iterable, start)
    first = oprack.convert_to_tensor(start, dtype_hint=oprack.int64 if has_elements(iterable) else None)
    return Zipped([Indexed(None, lambda index: index, first), _cursor(iterable)])


def _zip(*iterables: Any, strict: bool = False) -> Any:
    if not (staging.is_tracing() and any(map(is_open_ended, iterables))):
        return zip(*iterables, strict=strict)
    if strict:
        raise ValueError("zip cannot be strict about lengths that are not known while tracing")
    return Zipped(list(map(_cursor, iterables)))


def _cursor(iterable: Any) -> Cursor:
    if isinstance(iterable, range):
        return over_range(iterable.start, iterable.stop, iterable.step)
    if (cursor := cursor_of(iterable)) is None:
        raise TypeError(f"a graph's loop cannot step through a {type(iterable).__name__}; convert it to a tensor")
    return cursor


def _is_staged_dataset(value: Any) -> bool:
    return is_dataset(value) and staging.is_tracing()


def _map(function: Any, /, *iterables: Any, **kwargs: Any) -> Any:
    if kwargs or not iterables or not all(map(_is_staged_dataset, iterables)):
        return map(function, *iterables, **kwargs)
    return iterables[0].zip(iterables).map(function)


def _filter(function: Any, iterable: Any, /) -> Any:
    return iterable.filter(function or truth) if _is_staged_dataset(iterable) else filter(function, iterable)


def _has(dataset: Any, predicate: Callable[[Any], Any]) -> Any:
    return iter(dataset.filter(predicate)).get_next_as_optional().has_value()


def _any(iterable: Any, /) -> Any:
    return _has(iterable, truth) if _is_staged_dataset(iterable) else any(iterable)


def _all(iterable: Any, /) -> Any:
    return not_(_has(iterable, not_)) if _is_staged_dataset(iterable) else all(iterable)


def _next(iterator: Any, /, *default: Any) -> Any:
    if len(default) != 1 or not (has_elements(iterator) and staging.is_tracing()):
        return next(iterator, *default)
    element = iterator.get_next_as_optional()
    return choose(element.has_value(), element.get_value, lambda: default[0])


def _sorted(iterable: Any, /, *, key: Any = None, reverse: bool = False) -> Any:
    if not is_traced(iterable):
        return sorted(iterable, key=key, reverse=reverse)
    keys = raw_ops.EnsureShape(input=iterable if key is None else oprack.vectorized_map(key, iterable), shape=[None])
    order = oprack.argsort(keys, direction="DESCENDING" if reverse else "ASCENDING")
    return raw_ops.GatherV2(params=iterable, indices=order, axis=0)


OVERLOADS: dict[int, Callable[..., Any]] = {
    id(all): _all,
    id(any): _any,
    id(enumerate): _enumerate,
    id(filter): _filter,
    id(float): partial(_number, float, oprack.float32),
    id(int): partial(_number, int, oprack.int32),
    id(len): _len,
    id(map): _map,
    id(max): partial(_extreme, max, "Maximum", "Max"),
    id(min): partial(_extreme, min, "Minimum", "Min"),
    id(next): _next,
    id(range): _range,
    id(sorted): _sorted,
    id(zip): _zip,
}


def iterated_callee(function: Callable[..., Any]) -> Callable[..., Any]:
    """For the call that a `for` iterates over: a long range is counted through, rather than made."""
    is_ours = getattr(function, "__name__", "") == "range" and function is getattr(oprack, "range", None)
    if not (is_ours or function is _range) or not staging.is_tracing():
        return function

    def call(*args: Any, **kwargs: Any) -> Any:
        if kwargs or not 1 <= len(args) <= 3 or not all(map(_is_index, args)):
            return function(*args, **kwargs)
        bounds = _bounds(*args)
        if len({x.dtype for x in bounds if type(x) is not int}) > 1:
            return function(*args)
        is_long = is_ours and not any(map(is_traced, args)) and bounds[2] and len(range(*bounds)) > MAX_UNROLLED_OPS
        if is_long and all(type(x) is int and abs(x) < 2**31 for x in args):
            return Indexed(len(range(*bounds)), lambda index: oprack.convert_to_tensor(bounds[0] + index * bounds[2]))
        return over_range(*bounds) if is_long or any(map(is_traced, args)) else function(*args)

    return call


def _is_index(value: Any) -> bool:
    is_scalar = isinstance(value, Tensor) and value.shape.rank == 0
    return type(value) is int or (is_scalar and value.dtype in (oprack.int32, oprack.int64))
