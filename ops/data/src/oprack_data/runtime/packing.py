"""How the items that cursors hand each other stand for elements.

Stages that only choose and order elements never look inside an item. So slices in memory travel as row numbers, and
records as `bytes`, until a batch or a function needs the arrays.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from oprack import DType, errors
from oprack.pack import Array

Element: TypeAlias = Sequence[Array]  # An array for each component.
Item: TypeAlias = Any  # Only its packing knows what it is.


class Packing:
    """The plain packing, in which an item is the element."""

    def element(self, item: Item) -> Element:
        element: Element = item
        return element

    def batch(self, items: Sequence[Item]) -> Element:
        """Return the elements, stacked along a new first axis."""
        return [stack(column, at) for at, column in enumerate(zip(*items))]

    def item(self, element: Element) -> Item:
        """The reverse of `element`, which only the plain packing and `Scalars` have."""
        return element


PLAIN = Packing()


class Rows(Packing):
    """An item is the number of a row in some arrays."""

    def __init__(self, columns: Element) -> None:
        self.columns = columns

    def element(self, item: Item) -> Element:
        return [column[item, ...] for column in self.columns]

    def batch(self, items: Sequence[Item]) -> Element:
        rows = np.fromiter(items, np.intp, len(items))
        return [column.take(rows, 0) for column in self.columns]


@dataclass(frozen=True)
class Scalars(Packing):
    """An item is a Python number or `bytes`."""

    dtype: DType

    def element(self, item: Item) -> Element:
        return (np.array(item, self.dtype.numpy),)

    def batch(self, items: Sequence[Item]) -> Element:
        return (np.fromiter(items, self.dtype.numpy, len(items)),)

    def item(self, element: Element) -> Item:
        if element[0].ndim:
            raise errors.InvalidArgumentError(f"an element has shape {list(element[0].shape)}, but [] was declared")
        return element[0].item()


@dataclass(frozen=True)
class Zipped(Packing):
    """An item holds an item of each of several packings."""

    parts: tuple[Packing, ...]

    def element(self, item: Item) -> Element:
        return [array for part, each in zip(self.parts, item) for array in part.element(each)]

    def batch(self, items: Sequence[Item]) -> Element:
        return [array for part, column in zip(self.parts, zip(*items)) for array in part.batch(column)]


def stack(column: Sequence[Array], component: int) -> Array:
    first = column[0]
    for at, array in enumerate(column):
        if array.shape != first.shape:
            raise errors.InvalidArgumentError(
                f"cannot batch tensors of different shapes in component {component}: element 0 has shape "
                f"{list(first.shape)} and element {at} has {list(array.shape)}; use padded_batch or ragged_batch"
            )
    return np.stack(column) if first.dtype.hasobject else np.array(column, first.dtype)
