"""`ragged[key]`."""

from collections.abc import Sequence
from typing import Any

from oprack import DType, Tensor, convert_to_tensor, raw_ops
from oprack.pack.api import Size, known
from oprack_sparse.api._vectors import arange, as_index, as_size, check, runs, select
from oprack_sparse.api.layout.partition import Partition
from oprack_sparse.api.layout.rows import Rows

_ALL = slice(None)


def get_item(rows: Rows, key: Any) -> Rows:
    keys = list(key) if isinstance(key, tuple | list) else [key]
    places = [at for at, item in enumerate(keys) if item is Ellipsis]
    used = sum(item is not None and item is not Ellipsis for item in keys)
    if len(places) > 1:
        raise IndexError("an index can have only one `...`")
    if (places or rows.flat.shape.rank is not None) and used > rows.rank:
        raise IndexError(f"{used} indices are too many for a ragged tensor of shape {rows.shape}")
    if places:
        keys[places[0] : places[0] + 1] = [_ALL] * (rows.rank - used)
    return _index_rows(rows, keys)


def _index_rows(rows: Rows, keys: Sequence[Any]) -> Rows:
    if not keys:
        return rows
    if not rows.partitions:
        return Rows(rows.flat[tuple(keys)])
    key, *rest = keys
    dtype = rows.index_dtype
    if key is None:
        inner = _index_rows(rows, rest)
        return inner.under(Partition.of_uniform(inner.nrows(dtype), 1, dtype)) if inner.rank else inner.expand_dims(0)
    if isinstance(key, slice):
        return _index_items(_slice_rows(rows, key), rest)
    row = _position(key, rows.nrows(), dtype)
    return _index_rows(rows.values.between(rows.outer.splits[row], rows.outer.splits[row + 1]), rest)


def _integer(key: Any, dtype: DType) -> Size:
    tensor = convert_to_tensor(key) if not isinstance(key, str | bytes | float | bool) else None
    if tensor is None or not tensor.dtype.is_integer or tensor.shape.rank:
        raise TypeError(f"{key!r} cannot index a ragged tensor: use integers, slices, None or ...; or call gather")
    number = known(tensor)
    return as_index(tensor, dtype) if number is None else max(-dtype.max, min(number, dtype.max))


def _position(key: Any, size: Size, dtype: DType) -> Size:
    """Count an index from the front."""
    index = _integer(key, dtype)
    if isinstance(index, int) and isinstance(size, int):
        if not -size <= index < size:
            raise IndexError(f"index {index} is out of range for an axis of size {size}")
        return index % size
    index = as_index(index, dtype)
    check((index >= -size) & (index < size), "an index of a ragged tensor is out of range")
    return index % size


def _is_all(key: slice) -> bool:
    return key.start is None and key.stop is None and key.step is None


def _slice_rows(rows: Rows, key: slice) -> Rows:
    if _is_all(key):
        return rows
    nrows, bounds = rows.nrows(), _bounds(key, rows.index_dtype)
    if isinstance(nrows, int) and not any(isinstance(bound, Tensor) for bound in bounds):
        start, stop, step = slice(*bounds).indices(nrows)
        if step == 1:
            return rows.between(start, max(start, stop))
    return rows.take(arange(nrows, rows.index_dtype)[key])


def _bounds(key: slice, dtype: DType) -> list[Size | None]:
    return [None if bound is None else _integer(bound, dtype) for bound in (key.start, key.stop, key.step)]


def _index_items(rows: Rows, keys: Sequence[Any]) -> Rows:
    """Index each axis but the first."""
    if not keys:
        return rows
    if not rows.partitions:
        return Rows(rows.flat[(_ALL, *keys)])
    key, *rest = keys
    outer, dtype = rows.outer, rows.index_dtype
    if key is None:
        return _index_items(rows, rest).under(Partition.of_uniform(1, rows.nrows(), dtype))
    if not isinstance(key, slice):
        if outer.uniform is None:
            raise ValueError("an integer cannot index a ragged axis, since some rows may be too short; use a slice")
        return _index_items(rows.values.take(outer.starts() + _position(key, outer.uniform, dtype)), rest)
    if _is_all(key):
        return _index_items(rows.values, rest).under(outer)
    start, stop, step = _bounds(key, dtype)
    step = as_index(1 if step is None else step, dtype)
    check(step != 0, "a slice's step cannot be 0")
    starts, lengths = outer.starts(), outer.lengths()
    low = select(step < 0, as_index(-1, dtype), 0)  # As in Python, a bound is clipped to [0, n], or to [-1, n - 1].
    high = lengths + low

    def clipped(bound: Size) -> Tensor:
        bound = as_index(bound, dtype)
        return raw_ops.Minimum(x=raw_ops.Maximum(x=select(bound < 0, bound + lengths, bound), y=low), y=high)

    first = select(step < 0, high, low) if start is None else clipped(start)
    last = select(step < 0, low, high) if stop is None else clipped(stop)
    splits, items = runs(starts + first, starts + last, step)
    return _index_items(rows.values.take(items), rest).under(Partition(splits, _sliced_size(outer, key)))


def _sliced_size(outer: Partition, key: slice) -> Size | None:
    if outer.uniform is None:
        return None
    kept = arange(outer.uniform, outer.dtype)[key]
    return kept.shape[0] if kept.shape[0] is not None else as_size(raw_ops.Size(input=kept), outer.dtype)
