"""The numbers that describe what arrives at a segment, and which of them become symbols."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from oprack import int32, int64
from oprack.pack import Trait
from oprack_graph.ir import GraphFunction, Node, Value
from oprack_graph.lowering.values import of_content
from oprack_graph.symbolic.sizes import Dim, Size, free
from oprack_graph.symbolic.structures import object_array
from oprack_graph.traits import has, is_control

MAX_KEYED = 32  # The most elements in a shape, or in something computed from shapes, that a key holds.
_SYMBOLIC = 2, 2**31 - 1  # Sizes of 0 and 1 change what ops do, so a program is compiled for them.


class Variation:
    """Knows which numbers of a function's values vary: those that it declares unknown, and those seen to change."""

    def __init__(self, function: GraphFunction) -> None:
        unchanged = {value for value, result in zip(function.inputs, function.outputs) if value is result}  # A loop's.
        self.from_shapes = _computed_from_shapes(function.nodes, sizes_among(unchanged, function.nodes))
        self._seen: dict[Value, list[int | None]] = {}  # None, once it has varied.
        self._declared = {value: value.shape for value in function.inputs}

    def numbers(self, value: Value, array: Any) -> list[int]:
        """Return the sizes of a value's array, and its elements if those vary only as shapes do."""
        is_keyed = value in self.from_shapes and array.size <= MAX_KEYED
        return [*array.shape, *array.ravel().tolist()] if is_keyed else [*array.shape]

    def note(self, value: Value, numbers: Sequence[int]) -> list[bool]:
        """Learn a value's numbers, and say of each whether it varies."""
        before = self._seen.get(value, numbers if (declared := self._declared.get(value)) is None else declared)
        now = (
            [n if n == old else None for n, old in zip(numbers, before)] if len(before) == len(numbers) else [*numbers]
        )
        self._seen[value] = now  # type: ignore[assignment]
        return [number is None for number in now]


class Arrivals:
    """What one compilation knows of the values that come from outside it. Equal numbers share a symbol."""

    def __init__(
        self, variation: Variation, arrays: Mapping[Value, int], slots: Sequence[Any], has_symbols: bool
    ) -> None:
        self._variation, self._places, self._slots, self._has_symbols = variation, arrays, slots, has_symbols
        self._symbols: dict[int, Size] = {}
        self._arrived: dict[Value, tuple[Value, list[Dim]]] = {}

    @property
    def is_symbolic(self) -> bool:
        return bool(self._symbols)

    def array(self, value: Value) -> Any:
        return self._slots[self._places[value]]

    def value(self, value: Value) -> Value:
        return self._arrive(value)[0]

    def dims(self, value: Value) -> list[Dim]:
        return self._arrive(value)[1]

    def _arrive(self, value: Value) -> tuple[Value, list[Dim]]:
        if value not in self._arrived:
            array = self.array(value)
            numbers, rank = self._variation.numbers(value, array), len(array.shape)
            is_keyed = len(numbers) > rank
            varies = self._variation.note(value, numbers)
            dims = [
                self._symbol(number) if may_vary and not (is_keyed and at < rank) else number
                for at, (number, may_vary) in enumerate(zip(numbers, varies))
            ]
            new = (
                of_content(object_array(dims[rank:], array.shape), value.dtype)
                if is_keyed
                else Value(value.dtype, tuple(dims))
            )
            self._arrived[value] = new, dims
        return self._arrived[value]

    def _symbol(self, number: int) -> Dim:
        if not self._has_symbols or not _SYMBOLIC[0] <= number <= _SYMBOLIC[1]:
            return number
        return self._symbols.setdefault(number, free(_SYMBOLIC, hint=number))


def sizes_among(inputs: set[Value], nodes: Sequence[Node]) -> set[Value]:
    """Of the inputs that stay the same in a loop, return those that static inputs follow from, such as a batch size."""
    if not inputs:
        return inputs
    known, found = _computed_from_shapes(nodes, inputs), set[Value]()
    for node in reversed(nodes):
        found.update(node.inputs[at] for at in node.call.static_inputs if node.inputs[at] in known)
        if not found.isdisjoint(node.outputs) and not has(node.call, Trait.SHAPE_ONLY):
            found.update(node.inputs)
    return found & known & inputs


def _computed_from_shapes(nodes: Sequence[Node], sizes: Iterable[Value]) -> set[Value]:
    """Return the integers that vary only as shapes do. A key can afford to hold them."""
    found = {value for value in sizes if value.dtype is int32 or value.dtype is int64}
    for node in nodes:
        follows = node.inputs and all(value in found or value.constant is not None for value in node.inputs)
        is_measure = has(node.call, Trait.SHAPE_ONLY) and node.call.op.size_kernel is not None
        if is_measure or (follows and not node.is_stateful and not is_control(node.call)):
            found.update(value for value in node.outputs if value.dtype is int32 or value.dtype is int64)
    return found
