"""Restates the tensor list ops of one turn as arithmetic on lengths, reads of rows, and stores.

Inside the loop, a list is an array with a row for each element, and a flag for each row that says whether it is set.
A turn reads them as they were when it began. Its stores are made when it ends, so a list may be read in any version.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import oprack
from oprack import DType
from oprack.pack.runtime import Placement
from oprack_graph.ir import Graph, Node, Value


class UnsuitedError(Exception):
    """The loop does something that only Python can."""


class Store(NamedTuple):
    position: int  # Of the list among the loop's values.
    slot: Value
    length: Value  # The slot's index must be below it.
    item: Value | None  # None empties the slot.


@dataclass
class Use:
    """What a turn does with one of the loop's lists."""

    length: Value
    dtype: DType | None = None
    arrays: Sequence[Value] = ()  # The inputs for `OpenList`'s `rows`, `is_set` and `has_shape`, if it is read.
    grows: bool = False
    twins: set[int] = field(default_factory=set)  # The lists whose length is fixed, and whose `description` is its own.


class Version(NamedTuple):
    """A list at some point of a turn."""

    position: int
    length: Value
    stores: tuple[Store, ...] = ()
    is_zeros: bool = False  # Beneath its stores are zeros like the loop's list, and not that list's elements.


Operand = Value | Version


class Lists:
    def __init__(self, graph: Graph) -> None:
        self.uses: dict[int, Use] = {}
        self.stores: set[Store] = set()  # Each may fail, so none may be lost.
        self._graph = graph

    def arriving(self, position: int, length: Value) -> Version:
        self.uses[position] = Use(length)
        return Version(position, length)

    def restate(self, node: Node, inputs: Sequence[Any]) -> Sequence[Operand]:
        """Return what has become of the outputs of a node that takes lists."""
        version, *others = inputs
        if not isinstance(version, Version) or node.call.placement != Placement():
            raise UnsuitedError
        if node.op == "AddN" and len(others) == 1 and isinstance(others[0], Version):
            return [self._sum(*sorted(inputs, key=lambda each: each.is_zeros))]
        if any(isinstance(other, Version) for other in others):
            raise UnsuitedError
        if (dtype := node.attrs.get("element_dtype")) is not None:
            self._note_type(version, dtype)
        match node.op:
            case "TensorListLength":
                return [version.length]
            case "TensorListGetItem":
                return [self._read(version, *others)]
            case "TensorListSetItem" if node.attrs["resize_if_index_out_of_bounds"]:
                if any(store.item is None for store in version.stores):  # A popped slot would return, with its flag.
                    raise UnsuitedError
                length = self._add("Maximum", version.length, self._add("AddV2", others[0], self._graph.constant(1)))
                return [self._stored(self._grown(version, length), *others)]
            case "TensorListSetItem":
                return [self._stored(version, *others)]
            case "TensorListPushBack":
                length = self._add("AddV2", version.length, self._graph.constant(1))
                return [self._stored(self._grown(version, length), version.length, *others)]
            case "TensorListPopBack":
                last = self._add("Sub", version.length, self._graph.constant(1))
                return [self._stored(version, last, None)._replace(length=last), self._read(version, last, *others)]
            case "_TensorListErase":
                return [self._stored(version, others[0], None)]
            case "ZerosLike":
                return [Version(version.position, version.length, is_zeros=True)]
        raise UnsuitedError

    def _add(self, op: str, *inputs: Value | list[Value]) -> Value:
        return self._graph.add(op, inputs).outputs[0]

    def _note_type(self, version: Version, dtype: DType) -> None:
        use = self.uses[version.position]
        if dtype.numpy.hasobject or use.dtype not in (None, dtype):
            raise UnsuitedError
        use.dtype = dtype

    def _grown(self, version: Version, length: Value) -> Version:
        self.uses[version.position].grows = True
        return version._replace(length=length)

    def _stored(self, version: Version, index: Value, item: Value | None) -> Version:
        self.stores.add(store := Store(version.position, index, version.length, item))
        return version._replace(stores=(*version.stores, store))

    def _read(self, version: Version, index: Value, element_shape: Value) -> Value:
        use = self.uses[version.position]
        if version.is_zeros or use.dtype is None:
            raise UnsuitedError
        use.arrays = use.arrays or [self._graph.input(dtype) for dtype in (use.dtype, oprack.bool, oprack.bool)]
        item = self._add("_ListRow", *use.arrays, version.length, index, element_shape)
        for store in version.stores:
            stored = self._add("ZerosLike", item) if store.item is None else store.item
            item = self._add("SelectV2", self._add("Equal", index, store.slot), stored, item)
        return item

    def _sum(self, total: Version, term: Version) -> Version:
        """Add a list that is zero but for one element, as the gradient of reading an element is."""
        lengths = [self.uses[each.position].length for each in (total, term)]
        if not term.is_zeros or len(term.stores) != 1 or lengths != [total.length, term.length]:
            raise UnsuitedError
        [store] = term.stores
        if store.item is None:
            raise UnsuitedError
        self.stores.discard(store)
        self._note_type(total, store.item.dtype)
        self.uses[total.position].twins |= {total.position, term.position}
        before = self._read(total, store.slot, self._add("Shape", store.item))
        return self._stored(total, store.slot, self._add("AddN", [before, store.item]))
