"""Proves what a call's output shapes are, by running its check along every path that unknown sizes and ranks allow."""

from __future__ import annotations

import math
import traceback
from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from oprack import DType, errors
from oprack.pack import Array, Spec
from oprack.pack.process import cached_property, raise_if_signal
from oprack.pack.runtime import Call, Plan, Undecided, spec_of
from oprack_graph.symbolic.calls import SymbolicSpec, symbolic_plan
from oprack_graph.symbolic.facts import Path
from oprack_graph.symbolic.polynomials import Atom
from oprack_graph.symbolic.sizes import NONNEGATIVE, Dim, Size, free, free_atoms, polynomial_of
from oprack_graph.symbolic.structures import sizes_in, structure_key, substituted

Sizes = tuple[Any, ...] | None  # Integers and sizes. None, as a whole or as a dimension, is unknown.

MAX_RANK = 64
_MAX_PATHS = 1024  # Past these, nothing is proven.
_EXAMPLE = 12  # The value of every unknown in the one real call that a proof is held to.


class Proof(NamedTuple):
    shapes: list[Sizes]
    plan: Plan | None = None  # That of some path which the check accepts.
    unsure: frozenset[str] = frozenset()  # What it derived that does not hold on every path.


class _Outcome(NamedTuple):
    path: Path
    plan: Plan


class _Unranked(Spec):
    """An input of unknown rank. A path chooses one only if the check asks."""

    def __init__(self, dtype: DType, path: Path) -> None:
        self.dtype, self._path = dtype, path

    @cached_property
    def rank(self) -> int:  # type: ignore[override]
        return free((0, MAX_RANK))  # type: ignore[return-value]

    @cached_property
    def shape(self) -> tuple[Any, ...]:  # type: ignore[override]
        return tuple([free(NONNEGATIVE) for _ in range(self._path.choice_of(polynomial_of(self.rank)))])

    @cached_property
    def size(self) -> Any:  # type: ignore[override]
        return math.prod(self.shape) if "shape" in vars(self) else free(NONNEGATIVE)


def prove(call: Call, shapes: Sequence[Sizes], values: Sequence[Array | None]) -> Proof:
    """Return what holds whenever the call succeeds, or raise the check's error if it never does.

    `values` has the elements of each static input, or None if even their number is unknown.
    """
    unknown = Proof([None] * len(call.output_dtypes))
    if any(values[index] is None for index in call.static_inputs):
        return unknown
    outcomes: list[_Outcome] = []
    refusals: dict[Hashable, errors.OpError] = {}
    ranks: list[set[int | None]] = [set() for _ in call.output_dtypes]
    path: Path | None = Path()
    for _ in range(_MAX_PATHS):
        assert path is not None
        specs = [
            _Unranked(dtype, path) if shape is None else SymbolicSpec(dtype, shape)
            for dtype, shape in zip(call.input_dtypes, shapes)
        ]
        try:
            outcomes.append(_Outcome(path, path.run(partial(symbolic_plan, call, specs, values))))
        except errors.OpError as error:
            raise_if_signal(error)
            refusals.setdefault(_place_of(error), error)
        except Undecided:
            break
        else:
            for seen, shape in zip(ranks, outcomes[-1].plan.output_shapes):
                seen.add(None if shape is None else len(shape))
            if ranks and all(len(seen) > 1 for seen in ranks):
                break
        if (path := path.following()) is None:
            break
    if path is not None:
        return (
            unknown._replace(plan=outcomes[0].plan, unsure=frozenset(outcomes[0].plan.derived)) if outcomes else unknown
        )

    # A check may tell a size from an integer by its type, and so behave otherwise here than in a real call.
    example = _example(call, shapes, values)
    if not outcomes:
        if isinstance(example, errors.OpError) and _place_of(example) in refusals:
            raise refusals[_place_of(example)]
        return unknown
    proof = _agreed(outcomes)
    return proof if not isinstance(example, Plan) or all(map(_fits, proof.shapes, example.output_shapes)) else unknown


def _agreed(outcomes: Sequence[_Outcome]) -> Proof:
    paths, first = [outcome.path for outcome in outcomes], outcomes[0].plan
    shapes: list[Sizes] = []
    for found in zip(*[outcome.plan.output_shapes for outcome in outcomes]):
        is_ranked = all(shape is not None and len(shape) == len(found[0]) for shape in found)
        shapes.append(tuple([_common(paths, dims) for dims in zip(*found)]) if is_ranked else None)
    unsure = {name for outcome in outcomes for name in outcome.plan.derived}
    for name, value in first.derived.items():
        if all(name in outcome.plan.derived for outcome in outcomes):
            found = tuple([outcome.plan.derived[name] for outcome in outcomes])
            if len(set(map(structure_key, found))) == 1 and all(map(_is_anchored, sizes_in(value))):
                unsure.remove(name)
    return Proof(shapes, first, frozenset(unsure))


def _common(paths: Sequence[Path], dims: Sequence[Dim | None]) -> Dim | None:
    """Return one formula that is equal, on each path, to that path's own."""
    known = [dim for dim in dims if dim is not None]
    if len(known) < len(dims):
        return None
    low, high = paths[0].bounds(polynomial_of(known[0]))
    candidates = [int(low)] if low == high else []
    for candidate in {structure_key(dim): dim for dim in (*candidates, *known)}.values():
        if all(path.bounds(polynomial_of(candidate - dim)) == (0, 0) for path, dim in zip(paths, known)):
            return candidate if _is_anchored(candidate) else None
    return None


def _is_anchored(dim: Dim) -> bool:
    """Say whether a size means something outside the path that it was found on."""
    return all(atom.origin is not None for atom in free_atoms(dim))


def _example(call: Call, shapes: Sequence[Sizes], values: Sequence[Array | None]) -> Plan | errors.OpError | None:
    try:
        specs = [
            spec_of(dtype, (_EXAMPLE,) if shape is None else substituted(shape, _example_of))
            for dtype, shape in zip(call.input_dtypes, shapes)
        ]
        arrays = [
            value if value is None else np.asarray(substituted(value, _example_of), dtype.numpy)
            for dtype, value in zip(call.input_dtypes, values)
        ]
        return Plan(call, specs, arrays)
    except Exception as error:
        raise_if_signal(error)
        return error if isinstance(error, errors.OpError) else None


def _example_of(dim: Dim, found: dict[Atom, int] | None = None) -> int:
    found = {} if found is None else found

    def of_atom(atom: Atom) -> int:
        if atom not in found:
            arguments = [_example_of(argument, found) for argument in atom.arguments]
            found[atom] = atom.function(*arguments) if atom.function else _EXAMPLE
        return found[atom]

    return sum(factor * math.prod(map(of_atom, monomial)) for monomial, factor in polynomial_of(dim).items())


def _fits(proven: Sizes, real: Sizes) -> bool:
    if proven is None:
        return True
    if real is None or len(real) != len(proven):
        return False
    return all(
        dim is None or (_example_of(dim) if isinstance(dim, Size) else dim) == size for dim, size in zip(proven, real)
    )


def _place_of(error: BaseException) -> Hashable:
    """Return the lines of the check that raised an error, from inside the plan's constructor on."""
    frames = [(frame.f_code, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    return tuple(frames[max(at for at, (code, _) in enumerate(frames) if code is Plan.__init__.__code__) :])
