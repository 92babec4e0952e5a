"""Emits the program of a turn as a table that the host repeats."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from oprack import DType
from oprack.pack import Array
from oprack.pack.runtime import Plan, array_of
from oprack_graph.backends.python import support
from oprack_graph.backends.python.binder import Binder
from oprack_graph.backends.python.emitter import Emitted
from oprack_graph.backends.python.runs import FIRST_ARRAY, Runs
from oprack_graph.ir import Value
from oprack_graph.loops.turn import Turn
from oprack_graph.lowering.plans import Planned
from oprack_graph.lowering.program import Program, overwritable
from oprack_graph.lowering.schedule import owner_of
from oprack_graph.lowering.values import Formula
from oprack_graph.symbolic.structures import sizes_in, structure_key

Shape = tuple[int, ...]


class Table(NamedTuple):
    """A turn that is bound to sizes. Its integers are bases, apart from the lists' positions and the sizes in bytes."""

    kept: object
    plans: Sequence[Plan]
    resume: Callable[..., int]
    arena_size: int
    sources: Sequence[int | Callable[[], Array]]  # For each array: its slot, or what makes it.
    carries: list[tuple[int, int, int, int]]
    stores: Sequence[tuple[int, int, int, int]]  # A list's position, then an index, a length, and an item or 0.
    item_shapes: Sequence[tuple[int, Shape]]  # Each with its list's position.
    verdicts: list[int]  # Whether to go on, and then each assertion.


def emit_turn(program: Program, turn: Turn, slots: Mapping[Value, int], keep: object) -> Emitted:
    """Running the result puts a `Table` in the last slot, or None if the turn cannot be repeated in C."""
    binder = Binder(program)
    if program.stop == len(turn.function.nodes) and all(isinstance(step, list) for step in program.steps):
        _TableWriter(program, turn, slots).write(binder, keep)

    def run(bound: tuple[Any, ...], slots: list[Any]) -> int:
        slots[-1] = bound[0] if bound else None
        return program.stop

    return Emitted(run, binder.function())


class _Room(NamedTuple):
    """An array that is made for each call, and that a turn writes."""

    dtype: DType
    shape: Any


class _TableWriter:
    def __init__(self, program: Program, turn: Turn, slots: Mapping[Value, int]) -> None:
        self._program, self._turn = program, turn
        self._nodes: list[Planned] = [node for step in program.steps if isinstance(step, list) for node in step]
        stored, loaded = dict(program.stores), {slot: value for value, slot in program.loads.items()}
        self._results = {value: stored[slots[value]] for value in turn.function.outputs}
        self._carried = [(loaded[at], self._results[value]) for at, value in turn.carried.items()]
        self._bases: dict[Value, int] = {}
        self._sources: list[int | Value | _Room] = []

    def write(self, binder: Binder, keep: object) -> None:
        turn, results, runs = self._turn, self._results, Runs(self._program, binder)
        pairs = [self._carry(before, after) for before, after in self._carried]
        carries = [(*bases, self._base_of(after)) for bases, (_, after) in zip(pairs, self._carried)]
        stores = [
            (at, self._base_of(results[index]), self._base_of(results[length]), self._base_of(results[x]) if x else 0)
            for at, index, length, x in turn.stores
        ]
        verdicts = [self._base_of(results[value]) for value in (turn.verdict, *turn.assertions)]
        steps, resume = runs.prepare(self._nodes, self._base_of)
        scalars = [
            turn.verdict,
            *turn.assertions,
            *(value for store in turn.stores for value in (store.slot, store.length)),
        ]
        if any(results[value].shape != () for value in scalars):
            return
        shapes = (
            [source.shape if isinstance(source, _Room) else None for source in self._sources],
            [(before.shape, after.shape, before.dtype.size) for before, after in self._carried],
            [(store.position, results[store.item].shape) for store in turn.stores if store.item],
        )
        plans = [node.example for node in self._nodes]
        table = Table((steps, keep), plans, steps.resume, 0, (), [], stores, (), verdicts)
        formulas = [source.atom for source in self._sources if isinstance(source, Formula)]
        sized = binder.atom(support.Substitution(structure_key(shapes), shapes), *sizes_in(shapes))
        bind = partial(_bind, table, self._sources, carries)
        binder.name(binder.atom(bind, sized, runs.layout, resume or 0, *formulas))

    def _add(self, source: int | Value | _Room) -> int:
        self._sources.append(source)
        return FIRST_ARRAY + len(self._sources) - 1

    def _base_of(self, value: Value) -> int:
        if (owner := owner_of(value)) not in self._bases:
            if owner.constant is not None or isinstance(owner, Formula):
                self._bases[owner] = self._add(owner)
            else:
                self._bases[owner] = self._add(self._program.loads.get(owner, _Room(owner.dtype, owner.shape)))
        return self._bases[owner]

    def _carry(self, before: Value, after: Value) -> tuple[int, int]:
        """Return the bases of a value in this turn and in the next. A kernel writes its result straight there."""
        current, owner = self._base_of(before), owner_of(after)
        is_unclaimed = owner.node is not None and owner not in self._bases
        following = current if is_unclaimed and self._may_overwrite(before, owner) else None
        following = following or self._add(_Room(after.dtype, after.shape))
        if is_unclaimed:
            self._bases[owner] = following
        return current, following

    def _may_overwrite(self, old: Value, new: Value) -> bool:
        readers = [node for node in self._nodes if old in map(owner_of, node.inputs)]
        if not readers or readers[-1].outputs[:1] != [new] or old in map(owner_of, self._results.values()):
            return False
        return old in overwritable(readers[-1])


def _bind(
    table: Table,
    sources: Sequence[int | Value | _Room],
    carries: Sequence[tuple[int, int, int]],
    shapes: tuple[Sequence[Shape], Sequence[tuple[Shape, Shape, int]], Sequence[tuple[int, Shape]]],
    layout: Sequence[int],
    resume: Callable[..., int] | None,
    *formulas: Array,
) -> Table | None:
    room_shapes, carried, item_shapes = shapes
    if any(before != after for before, after, _ in carried):
        return None
    computed = iter(formulas)

    def supplier(source: int | Value | _Room, shape: Shape) -> int | Callable[[], Array]:
        if isinstance(source, Value):
            array = next(computed) if source.constant is None else array_of(source.constant)
            return lambda: array
        return support.Allocator(source.dtype)(*shape) if isinstance(source, _Room) else source

    return table._replace(
        resume=resume or table.resume,
        arena_size=layout[-1],
        sources=[*map(supplier, sources, room_shapes)],
        carries=[(*bases, math.prod(shape) * size) for bases, (shape, _, size) in zip(carries, carried)],
        item_shapes=item_shapes,
    )
