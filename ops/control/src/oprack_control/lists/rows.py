"""A list as a loop in C holds it: one array with a row for each element, and a flag for each row that is set."""

from __future__ import annotations

import math

import numpy as np

from oprack import DType, errors, resource, string, variant
from oprack.pack import ANY, INDICES, Array, Checked, Ints, Spec, box, define, provide, require, require_rank, runtime
from oprack.pack.process import raise_if_signal
from oprack_control.elements import is_whole, merge
from oprack_control.lists.value import Rows, TensorList, partial_shape

_MAX_LENGTH = 2**31 - 2
_BYTES_PER_ITEM = 1024  # About as much can be copied in the time that Python takes to visit an element.

list_row = define(
    "_ListRow(rows: T, is_set: bool, has_shape: bool, length: int32, index: int32, element_shape: static Tshape)"
    " -> item: T",
    "Reads an element of a list that is held as rows. Unless its row is there and set, it is zero, but only if the list"
    " (`has_shape`), `element_shape` or another element gives its shape.",
    T=ANY - string - resource - variant,
    Tshape=INDICES,
)
list_row.not_differentiable()


@list_row.check
def check_list_row(
    rows: Spec, is_set: Spec, has_shape: Spec, length: Spec, index: Spec, element_shape: Array
) -> Checked:
    require_rank("rows", rows, at_least=1)
    require(is_set.shape == rows.shape[:1], f"is_set must have shape {list(rows.shape[:1])}, not {list(is_set.shape)}")
    require_rank("has_shape", has_shape, 0)
    require_rank("length", length, 0)
    require_rank("index", index, 0)
    merge(shape := partial_shape(element_shape), rows.shape[1:])
    return Checked(rows.shape[1:], is_shape_given=is_whole(shape))


@list_row.kernel(widen=False)
def list_row_kernel(
    rows: Array, is_set: Array, has_shape: Array, length: Array, index: Array, is_shape_given: bool
) -> Array:
    require(0 <= index < length, f"index {index} is outside a list of {length} elements")
    if index < len(rows) and is_set[index]:
        return rows[index, ...]
    require(is_shape_given or has_shape or is_set[:length].any(), "no element is set, and their shape is unknown")
    return np.zeros(rows.shape[1:], rows.dtype)


class OpenList:
    """A list that a loop is working on. The arrays that the loop changes are its own."""

    def __init__(self, items: TensorList, rows: Array | None, is_set: Array) -> None:
        self.rows, self.is_set, self.length = rows, is_set, items.size
        self.description = items.size, items.dtype, items.element_shape
        self.has_shape = np.array(is_whole(items.element_shape))
        self._items = items

    def accepts(self, shape: Ints) -> bool:
        """Say whether elements of this shape can be stored."""
        if self.rows is not None:
            return self.rows.shape[1:] == shape
        try:
            merge(self._items.element_shape, tuple(shape))
        except errors.InvalidArgumentError as error:
            raise_if_signal(error)
            return False
        self.rows = _new_rows(len(self.is_set), shape, self._items.dtype)
        return self.rows is not None

    def grow(self) -> bool:
        """Make room for more elements, if that is allowed."""
        assert self.rows is not None
        before = len(self.is_set)
        capacity = _allowed(self._items, 2 * before + 1)
        if capacity <= before or (rows := _new_rows(capacity, self.rows.shape[1:], self._items.dtype)) is None:
            return False
        rows[:before] = self.rows
        self.rows, self.is_set = rows, _flags(capacity, self.is_set)
        return True

    def closed(self, length: int) -> Array:
        """Return the handle of the list that it has become."""
        items, rows = self._items, self.rows
        if rows is None:  # Nothing was ever set.
            return box(items.with_slots(items.slots.resized(length)))
        values = rows if length == len(rows) else rows[:length].copy() if 4 * length < len(rows) else rows[:length]
        is_set = self.is_set[:length]
        is_full = np.count_nonzero(is_set) == length
        return box(TensorList(items.dtype, items.element_shape, Rows(values, None if is_full else is_set), items.limit))


@provide("graph", "open_list")
def open_for_loop(
    handle: Array, dtype: DType | None, is_written: bool, capacity: int, allowance: int
) -> OpenList | None:
    """Return None unless it is a list of `dtype` tensors of one shape, and `allowance` bytes of copying will do.

    A loop may change its flags, and if it `is_written` its rows. There is room for `capacity` elements.
    """
    items = None if handle.ndim else handle.item()
    if not isinstance(items, TensorList) or (dtype is not None and dtype is not items.dtype) or items.size > allowance:
        return None
    size, held = items.size, items.rows
    if dtype is None:  # Only its length matters.
        return OpenList(items, None, _flags(0))
    if capacity and 0 <= items.limit < size:  # It is past its limit already, which no capacity would show.
        return None
    capacity = max(size, _allowed(items, capacity))
    if held is not None and size:
        is_set = _flags(capacity)
        is_set[:size] = True if held.is_set is None else held.is_set
        if not is_written:
            return OpenList(items, held.values, is_set)
        if held.values.nbytes > allowance or (rows := _new_rows(capacity, held.values.shape[1:], dtype)) is None:
            return None
        rows[:size] = held.values
        return OpenList(items, rows, is_set)
    if items.may_have_elements and size * _BYTES_PER_ITEM > allowance:
        return None
    found = dict(items.slots.items()) if items.may_have_elements else {}
    shape, *others = {item.shape for item in found.values()} or {items.element_shape}
    if not is_whole(shape):
        return OpenList(items, None, _flags(capacity))
    if others or len(found) * math.prod(shape) * dtype.size > allowance:
        return None
    opened = OpenList(items, None, _flags(capacity))
    if not opened.accepts(shape):
        return None
    for index, item in found.items():
        opened.rows[index], opened.is_set[index] = item, True  # type: ignore[index]
    return opened


def _allowed(items: TensorList, capacity: int) -> int:
    return min(capacity, _MAX_LENGTH if items.limit < 0 else items.limit)


def _flags(capacity: int, first: Array | None = None) -> Array:
    flags = np.zeros(capacity, bool)
    if first is not None:
        flags[: len(first)] = first
    return flags


def _new_rows(capacity: int, shape: Ints, dtype: DType) -> Array | None:
    try:
        return runtime.NativeSteps.allocator(runtime.spec_of(dtype, (capacity, *shape)))()
    except (MemoryError, ValueError) as error:
        raise_if_signal(error)
        return None
