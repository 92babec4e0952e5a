"""A sequence that never changes, but whose changed copies share most of it. So filling a list takes linear time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

BITS = 5
WIDTH = 1 << BITS
MASK = WIDTH - 1


class Slots(NamedTuple):
    """A tree of lists of 32. None stands for an empty slot or a whole empty branch, so reserving costs nothing."""

    size: int = 0
    shift: int = 0  # How far to shift an index to choose among the root's children.
    root: Any = None

    def get(self, index: int) -> Any:
        node, shift = self.root, self.shift
        while node is not None and shift >= 0:
            node, shift = node[index >> shift & MASK], shift - BITS
        return node

    def with_item(self, index: int, item: Any) -> Slots:
        slots = self if index < self.size else self.resized(index + 1)
        return Slots(slots.size, slots.shift, _replace(slots.root, slots.shift, index, item))

    def resized(self, size: int) -> Slots:
        shift, root = self.shift, _truncate(self.root, self.shift, size) if size < self.size else self.root
        while size > WIDTH << shift:
            shift, root = shift + BITS, root and [root] + [None] * MASK
        while shift and size <= 1 << shift:
            shift, root = shift - BITS, root and root[0]
        return Slots(size, shift, root)

    def items(self) -> Iterator[tuple[int, Any]]:
        """Yield the index and item of each slot that is not empty."""
        return _walk(self.root, self.shift, 0)

    def plus(self, other: Slots) -> Slots:
        """Add slot by slot. Both have one size, and so one depth."""
        return Slots(self.size, self.shift, _add(self.root, other.root, self.shift))


def slots_of(items: Sequence[Any]) -> Slots:
    level, shift = list(items), -BITS
    while shift < 0 or len(level) > 1:
        level += [None] * (-len(level) % WIDTH)
        level, shift = [level[at : at + WIDTH] for at in range(0, len(level), WIDTH)], shift + BITS
    return Slots(len(items), shift, level[0] if level else None)


def _replace(node: Any, shift: int, index: int, item: Any) -> Any:
    copy, at = node.copy() if node else [None] * WIDTH, index >> shift & MASK
    copy[at] = _replace(copy[at], shift - BITS, index, item) if shift else item
    return copy


def _truncate(node: Any, shift: int, size: int) -> Any:
    if node is None or shift < 0:
        return None
    at = size >> shift & MASK
    return [*node[:at], _truncate(node[at], shift - BITS, size)] + [None] * (MASK - at)


def _walk(node: Any, shift: int, start: int) -> Iterator[tuple[int, Any]]:
    for at, child in enumerate(node or ()):
        if child is not None:
            if shift:
                yield from _walk(child, shift - BITS, start + (at << shift))
            else:
                yield start + at, child


def _add(a: Any, b: Any, shift: int) -> Any:
    if a is None or b is None:
        return b if a is None else a
    if shift < 0:
        return np.asarray(a + b, a.dtype)
    return [_add(x, y, shift - BITS) for x, y in zip(a, b)]
