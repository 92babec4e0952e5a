"""What is known of symbolic sizes, and what happens when code asks something that does not follow from it.

Tracing tries both answers (`Path`). Compiling takes the answer of the call at hand, and keeps it as a guard (`Guards`).
Anywhere else the question raises `Undecided`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from oprack.pack.process import ScopeVar
from oprack.pack.runtime import Undecided
from oprack_graph.symbolic.polynomials import Atom, Bounds, Polynomial, bounds_of, primitive

Result = TypeVar("Result")

_MAX_ENUMERATED = 16  # A path tries each value of a size that has no more than these, such as an axis.


@dataclass
class Fact:
    """`low <= polynomial <= high`, and it is none of `excluded`."""

    polynomial: Polynomial
    low: float = -math.inf
    high: float = math.inf
    excluded: set[int] = field(default_factory=set)


class Facts:
    def __init__(self) -> None:
        self.known: dict[Hashable, Fact] = {}
        self.gave_up = False

    def run(self, function: Callable[[], Result]) -> Result:
        """Call a function, during which sizes put their questions here."""
        self.gave_up = False
        with current.scoped(self):
            result = function()
        if self.gave_up:  # NumPy drops some of the errors that `__index__` raises.
            raise Undecided
        return result

    def bounds(self, polynomial: Polynomial) -> Bounds:
        if not any(polynomial):
            return polynomial.get((), 0), polynomial.get((), 0)
        scale, core, shift = primitive(polynomial)
        low, high = sorted(scale * bound + shift for bound in self._core_bounds(core))
        return low, high

    def is_nonnegative(self, polynomial: Polynomial) -> bool:
        if bounds_of(polynomial)[0] >= 0:  # Most questions need no more.
            return True
        scale, core, shift = primitive(polynomial)
        # The question is whether `core >= limit`, or for a negative scale, the opposite.
        limit = -(shift // scale) if scale > 0 else shift // -scale + 1
        low, high = self._core_bounds(core)
        if low < limit <= high:
            if self._choose(core, lambda value: value >= limit):
                low = self._fact(core).low = limit
            else:
                self._fact(core).high = limit - 1
        return (low >= limit) == (scale > 0)

    def is_zero(self, polynomial: Polynomial) -> bool:
        scale, core, shift = primitive(polynomial)
        root, remainder = divmod(-shift, scale)
        low, high = self._core_bounds(core)
        if remainder or not low <= root <= high or low == high:
            return not remainder and low == high == root
        if (fact := self.known.get(_key(core))) and root in fact.excluded:
            return False
        answer = self._choose(core, lambda value: value == root)
        fact = self._fact(core)
        if answer:
            fact.low = fact.high = root
        elif root == low:
            fact.low = root + 1
        elif root == high:
            fact.high = root - 1
        else:
            fact.excluded.add(root)
        return answer

    def value(self, polynomial: Polynomial) -> int:
        """Return the integer itself."""
        low, high = self.bounds(polynomial)
        if low == high:
            return int(low)
        for candidate in self._candidates(polynomial, low, high):
            if self.is_zero(polynomial | {(): polynomial.get((), 0) - candidate}):
                return candidate
        self.gave_up = True
        raise Undecided

    def _choose(self, core: Polynomial, holds: Callable[[int], bool]) -> bool:
        raise Undecided

    def _candidates(self, polynomial: Polynomial, low: float, high: float) -> Sequence[int]:
        return ()

    def _fact(self, core: Polynomial) -> Fact:
        return self.known.setdefault(_key(core), Fact(core))

    def _core_bounds(self, core: Polynomial) -> Bounds:
        return self._narrowed(core, bounds_of(core, self._atom_bounds))

    def _atom_bounds(self, atom: Atom) -> Bounds:
        return self._narrowed({(atom,): 1}, atom.bounds)

    def _narrowed(self, core: Polynomial, bounds: Bounds) -> Bounds:
        fact = self.known.get(_key(core))
        return (max(bounds[0], fact.low), min(bounds[1], fact.high)) if fact else bounds


class Path(Facts):
    """One way through the branches of a function. Past the `choices` that it is given, it takes the first of each."""

    def __init__(self, choices: Sequence[int] = ()) -> None:
        super().__init__()
        self._given = choices
        self._made: list[tuple[int, int]] = []  # Each choice, and how many there were to choose from.

    def pick(self, count: int) -> int:
        position = len(self._made)
        self._made.append((self._given[position] if position < len(self._given) else 0, count))
        return self._made[-1][0]

    def choice_of(self, atom: Polynomial) -> int:
        """Choose among all the values of one bounded atom, of which there may be many."""
        low, high = map(int, self.bounds(atom))
        fact = self._fact(atom)
        values = [value for value in range(low, high + 1) if value not in fact.excluded] or [low]
        fact.low = fact.high = value = values[self.pick(len(values))]
        return value

    def following(self) -> Path | None:
        """Return the next way to try, or None if this was the last."""
        made = list(self._made)
        while made and made[-1][0] + 1 == made[-1][1]:
            made.pop()
        return Path([*(choice for choice, _ in made[:-1]), made[-1][0] + 1]) if made else None

    def _choose(self, core: Polynomial, holds: Callable[[int], bool]) -> bool:
        return not self.pick(2)

    def _candidates(self, polynomial: Polynomial, low: float, high: float) -> Sequence[int]:
        return range(int(low), int(high) + 1) if high - low < _MAX_ENUMERATED else ()


class Guards(Facts):
    """Answers by the hints. What is compiled under it is right for all sizes that fit `known`."""

    _may_pin = True

    def without_pins(self, function: Callable[[], Result]) -> Result:
        """Call a function that may not have a size as a plain integer, which would tie the program to that value."""
        try:
            self._may_pin = False
            return self.run(function)
        finally:
            self._may_pin = True

    def _choose(self, core: Polynomial, holds: Callable[[int], bool]) -> bool:
        return holds(hint_of(core))

    def _candidates(self, polynomial: Polynomial, low: float, high: float) -> Sequence[int]:
        return [hint_of(polynomial)] if self._may_pin else ()


def hint_of(polynomial: Polynomial) -> int:
    return sum(factor * math.prod([atom.hint for atom in monomial]) for monomial, factor in polynomial.items())


def _key(polynomial: Polynomial) -> Hashable:
    return frozenset(polynomial.items())


current = ScopeVar("oprack_facts", Facts())
