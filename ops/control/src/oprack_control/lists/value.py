"""The object inside a list's variant tensor, and the arguments that its ops share."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from oprack import DType, errors, raw_ops, variant
from oprack.pack import Array, require, require_rank
from oprack.pack.runtime import adopt
from oprack_control.elements import Partial, Unset, is_whole, known, merge, open_handle, unstack, zeros
from oprack_control.lists.slots import Slots, slots_of

_require_fit = lru_cache(maxsize=256)(merge)  # A loop asks the same at every turn.
_NO_SLOTS = Slots()


class Rows(NamedTuple):
    """A list's elements as the rows of one array. A row that is not set holds anything."""

    values: Array
    is_set: Array | None = None  # None if all are.

    @property
    def size(self) -> int:
        return len(self.values)

    def get(self, index: int) -> Array | None:
        return self.values[index, ...] if self.is_set is None or self.is_set[index] else None

    def as_slots(self) -> Slots:
        items = unstack(self.values)
        return slots_of(items if self.is_set is None else [x if on else None for x, on in zip(items, self.is_set)])


class TensorList:
    """An empty slot reads as zeros, so the gradient of a list is a list that is mostly empty.

    Its slots are made only when they are asked for. Until then, a list that came from one tensor, or from a loop in C,
    has `rows`. A loop's gradient uses lists as stacks, so a push only links to the list below it.
    """

    __slots__ = ("_link", "_slots", "dtype", "element_shape", "limit", "rows", "size")

    def __init__(self, dtype: DType, element_shape: Partial, elements: Slots | Rows, limit: int = -1) -> None:
        self.dtype = dtype
        self.element_shape = element_shape
        self.limit = limit
        self.size = elements.size
        self.rows = elements if isinstance(elements, Rows) else None
        self._slots = elements
        self._link: tuple[TensorList, Array] | None = None

    @property
    def slots(self) -> Slots:
        below, items = self, []
        while link := below._link:
            below = link[0]
            items.append(link[1])
        if isinstance(slots := below._slots, Rows):
            slots = below._slots = slots.as_slots()
        if items:
            for item in reversed(items):
                slots = slots.with_item(slots.size, item)
            self._slots = slots
            self._link = None
        return slots

    @property
    def may_have_elements(self) -> bool:
        """Whether any slot may be set. It takes no time to ask."""
        return self._link is not None or isinstance(slots := self._slots, Rows) or slots.root is not None

    @property
    def is_blank(self) -> bool:
        """Whether it is the zero gradient of a TensorArray's flow, whose maker may not have known the type."""
        return self.size == 2**31 - 1 and next(iter(self.slots.items()), None) is None

    def with_slots(self, slots: Slots | Rows) -> TensorList:
        return TensorList(self.dtype, self.element_shape, slots, self.limit)

    def read(self, index: int, shape: Partial) -> Array:
        item = (self.rows or self.slots).get(index)
        if item is not None:
            _require_fit(shape, item.shape)
            return item
        shape = merge(shape, self.element_shape)
        if not is_whole(shape):  # The other elements may tell.
            for _, other in self.slots.items():
                shape = merge(shape, other.shape)
        return zeros(known(shape), self.dtype)

    def pushed(self, item: Array) -> TensorList:
        _require_fit(self.element_shape, item.shape)
        if 0 <= self.limit <= self.size:
            raise errors.InvalidArgumentError(f"the list is full: its max_num_elements is {self.limit}")
        longer = TensorList(self.dtype, self.element_shape, _NO_SLOTS, self.limit)
        longer.size, longer._link = self.size + 1, (self, item)
        return longer

    def popped(self, shape: Partial) -> tuple[TensorList, Array]:
        if link := self._link:
            _require_fit(shape, link[1].shape)
            return link
        require(self.size > 0, "input_handle is an empty list")
        last, rows = self.size - 1, self.rows
        rest = Rows(rows.values[:last]) if rows and rows.is_set is None else self.slots.resized(last)
        return self.with_slots(rest), self.read(last, shape)

    def zeros_like(self) -> TensorList:
        slots = Slots().resized(self.size)
        for index, item in self.slots.items() if self.dtype is variant else ():  # Inner lists keep their lengths.
            slots = slots.with_item(index, np.asarray(raw_ops.ZerosLike(x=adopt(item, variant))))
        return self.with_slots(slots)

    def __add__(self, other: object) -> TensorList:
        if isinstance(other, Unset) or (isinstance(other, TensorList) and other.is_blank):
            return self
        if self.is_blank and isinstance(other, TensorList):
            return other
        if not isinstance(other, TensorList) or (other.dtype, other.size) != (self.dtype, self.size):
            raise errors.InvalidArgumentError(f"cannot add {self} and {other}")
        return TensorList(self.dtype, merge(self.element_shape, other.element_shape), self.slots.plus(other.slots))

    def __repr__(self) -> str:
        return f"<a list of {self.size} {self.dtype} tensors>"


def open_list(handle: Array, dtype: DType | None = None, name: str = "input_handle") -> TensorList:
    items = open_handle(name, handle, TensorList)
    if dtype is not items.dtype and dtype is not None:
        raise errors.InvalidArgumentError(f"{name} holds {items.dtype} tensors, not {dtype}")
    return items


def partial_shape(element_shape: Array) -> Partial:
    """Read a shape in which -1 is an unknown size, or alone an unknown rank."""
    require_rank("element_shape", element_shape, at_most=1)
    sizes = element_shape.tolist()
    if not element_shape.ndim:
        require(sizes == -1, f"a scalar element_shape must be -1, not {sizes}")
        return None
    require(len(sizes) < 64 and min(sizes, default=0) >= -1, f"element_shape is not a shape: {sizes}")
    return tuple([None if size == -1 else size for size in sizes])
