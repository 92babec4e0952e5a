"""Slices and broadcasts as views of another value, which a chain reads where it lies."""

from __future__ import annotations

from typing import Any, NamedTuple

from oprack.pack import Ints
from oprack_cpu.fusion._patterns import Value, made_by
from oprack_cpu.fusion.chain import strides_of

SLICES = ("Slice", "StridedSlice", "Split", "SplitV", "Unpack")
BROADCASTS = ("BroadcastTo", "Tile", "Fill")


class View(NamedTuple):
    source: Value
    start: int
    strides: tuple[int, ...]

    def widened(self, rank: int) -> View:
        return self._replace(strides=(0,) * (rank - len(self.strides)) + self.strides)


def plain_view(value: Value) -> View:
    return View(value, 0, tuple(strides_of(value.shape)))


def view_of(value: Value) -> View:
    node = made_by(value, *SLICES, *BROADCASTS)
    if node is None:
        return plain_view(value)
    source = node.inputs[node.op in ("Split", "Fill")]
    if node.op == "Tile" and any(size != 1 and size != tiled for size, tiled in zip(source.shape, value.shape)):
        return plain_view(value)
    if node.op in BROADCASTS:
        return view_of(source).widened(len(value.shape))
    if node.op in ("Slice", "StridedSlice"):
        index = node.attrs["index"]
    else:
        part = value.index if node.op == "Unpack" else slice(*node.attrs["edges"][value.index : value.index + 2])
        index = (*[slice(None)] * node.attrs["axis"], part)
    if any(isinstance(item, slice) and (item.step or 1) < 0 for item in index):
        return plain_view(value)
    return sliced(view_of(source), source.shape, index, value.shape)


def sliced(view: View, shape: Ints, index: tuple[Any, ...], result: Ints) -> View:
    """Index a view as NumPy does, with steps that are positive. `result` is the shape that this gives."""
    items: list[Any] = [*index] if ... in index else [*index, ...]
    at = items.index(...)
    items[at : at + 1] = [slice(None)] * (len(shape) - sum(item not in (None, ...) for item in items))
    start, axes = view.start, zip(shape, view.strides)
    strides: list[int] = []
    for item in items:
        size, stride = (1, 0) if item is None else next(axes)
        is_axis = item is None or isinstance(item, slice)
        first = (item and item.start) or 0 if is_axis else item
        start += stride * (max(first + size, 0) if first < 0 else first)
        if is_axis:
            strides.append(stride * (item.step or 1) if result[len(strides)] > 1 else 0)
    return View(view.source, start, tuple(strides))
