"""Prepares a program's runs of C kernels, and lays out its arena."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from oprack.pack import runtime
from oprack_graph.backends.python import support
from oprack_graph.backends.python.binder import Binder
from oprack_graph.ir import Value
from oprack_graph.lowering.plans import Planned
from oprack_graph.lowering.program import Program
from oprack_graph.lowering.schedule import items_of, owner_of
from oprack_graph.lowering.values import Formula
from oprack_graph.symbolic.polynomials import Atom
from oprack_graph.symbolic.sizes import Size, hint, key_of

CONSTANTS, ARENA, FIRST_ARRAY = range(3)  # The bases, from which a run finds its tensors.


class _Offset(NamedTuple):
    buffer: int


class Runs:
    """`layout` stands for the offsets of the buffers, and last the size of the arena. `offsets` has this call's."""

    def __init__(self, program: Program, binder: Binder) -> None:
        self._places, self._binder = program.places, binder
        sizes = {key_of(buffer.nbytes): buffer.nbytes for buffer in program.buffers}
        positions = {key: at for at, key in enumerate(sizes)}
        below = [buffer.below for buffer in program.buffers]
        layout = support.Layout(below, [positions[key_of(buffer.nbytes)] for buffer in program.buffers])
        self.offsets = layout(*map(hint, sizes.values()))
        self.layout = binder.atom(layout, *sizes.values())
        self.is_layout_fixed = Size not in map(type, sizes.values())

    def prepare(
        self, nodes: Sequence[Planned], base_of: Callable[[Value], int]
    ) -> tuple[runtime.NativeSteps, Atom | None]:
        """Return a run for the call at hand, and if sizes change it, what stands for its `resume`.

        `base_of` is asked about each value that is outside the arena and owns its memory.
        """

        def operand(value: Value, is_constant: bool = False) -> tuple[int, Any]:
            if is_constant:
                return CONSTANTS, 0
            owner = owner_of(value)
            return (ARENA, _Offset(self._places[owner])) if owner in self._places else (base_of(owner), 0)

        rows = []
        for node in nodes:
            operands = [operand(value, known is not None) for value, known in zip(node.inputs, node.example.values)]
            rows.append(operands + [operand(value) for value in node.outputs])
        placed = [[(base, offset and self.offsets[offset.buffer]) for base, offset in row] for row in rows]
        steps = runtime.NativeSteps([(node.example.native, row) for node, row in zip(nodes, placed)])  # type: ignore[misc]
        is_fixed = self.is_layout_fixed and not any(node.checked for node in nodes)
        return steps, None if is_fixed else self._resized(steps, nodes, rows)

    def _resized(self, steps: runtime.NativeSteps, nodes: Sequence[Planned], rows: Sequence[Any]) -> Atom:
        flat = steps.numbers(rows, [_changes(node) if node.checked else None for node in nodes])
        sizes = {key_of(item): item for item in flat if type(item) is Size}
        index = {key: at for at, key in enumerate(sizes, len(self.offsets))}
        varying = {at: item for at, item in enumerate(flat) if type(item) in (Size, _Offset)}
        which = [item.buffer if isinstance(item, _Offset) else index[key_of(item)] for item in varying.values()]
        numbers = np.array([0 if at in varying else item for at, item in enumerate(flat)], np.int64)
        resizer = support.Resizer(steps, numbers, np.array([*varying], np.intp), np.array(which, np.intp))
        return self._binder.atom(resizer, self.layout, *sizes.values())


def _changes(node: Planned) -> tuple[list[Any], dict[int, list[Any]], dict[str, Sequence[Any]]]:
    """Return all that a C kernel sees of a node and that may differ with the sizes."""
    values = {at: node.inputs[at] for at in node.plan.static_inputs}
    attrs = {**node.plan.attrs, **node.plan.derived}
    return (
        [value.shape or () for value in (*node.inputs, *node.outputs)],
        {
            at: [*value.content.flat]
            for at, value in values.items()
            if isinstance(value, Formula) and value.content is not None
        },
        {name: items_of(value) for name, value in attrs.items() if Size in map(type, items_of(value))},
    )
