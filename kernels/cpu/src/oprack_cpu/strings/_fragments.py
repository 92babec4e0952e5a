"""Position automata, which have a state for each item, and the ways to combine them.

An item matches one character. Edges are in the order in which a backtracking matcher would try them.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

MOST_ITEMS = 64
EXIT = MOST_ITEMS  # The target that leaves a fragment.

# A place between two bytes has a context: the sum of those of these that hold there.
AT_WORD_EDGE, AT_END, AT_START = 1, 2, 4
CONTEXTS = range(8)
ANYWHERE = 2 ** len(CONTEXTS) - 1


class NotSimpleError(Exception):
    """Only RE2 can match this pattern."""


class Edge(NamedTuple):
    target: int
    contexts: int = ANYWHERE  # A bit for each context in which it may be taken.
    marks: int = 0  # Bit 2n if group n starts here, and the next if it ends here.


Edges = list[Edge]


class Fragment(NamedTuple):
    atoms: list[str]  # For each item, a pattern of one character.
    successors: list[Edges]
    first: Edges

    @property
    def may_be_empty(self) -> bool:
        return any(edge.target == EXIT for edge in self.first)


def contexts_with(fact: int) -> int:
    return sum(1 << context for context in CONTEXTS if context & fact)


def character(atom: str) -> Fragment:
    return Fragment([atom], [[Edge(EXIT)]], [Edge(0)])


def empty(contexts: int = ANYWHERE, marks: int = 0) -> Fragment:
    return Fragment([], [], [Edge(EXIT, contexts, marks)])


def _distinct(edges: Iterable[Edge]) -> Edges:
    """Keep, for each target and context, only the first edge, since no later one would be taken."""
    kept, covered = Edges(), dict[int, int]()
    for target, contexts, marks in edges:
        if new := contexts & ~covered.get(target, 0):
            kept.append(Edge(target, new, marks))
            covered[target] = covered.get(target, 0) | new
    return kept


def _continued(edges: Edges, onward: Edges) -> Edges:
    """Lead each exit on along other edges."""
    return _distinct(
        Edge(step.target, edge.contexts & step.contexts, edge.marks | step.marks)
        for edge in edges
        for step in (onward if edge.target == EXIT else [edge])
    )


def _numbered_after(fragment: Fragment, count: int) -> Fragment:
    if count + len(fragment.atoms) > MOST_ITEMS:
        raise NotSimpleError
    first, *successors = (
        [edge if edge.target == EXIT else edge._replace(target=edge.target + count) for edge in edges]
        for edges in (fragment.first, *fragment.successors)
    )
    return Fragment(fragment.atoms, successors, first)


def sequence(head: Fragment, *others: Fragment) -> Fragment:
    for other in others:
        tail = _numbered_after(other, len(head.atoms))
        first, *successors = (_continued(edges, tail.first) for edges in (head.first, *head.successors))
        head = Fragment(head.atoms + tail.atoms, successors + tail.successors, first)
    return head


def either(preferred: Fragment, other: Fragment) -> Fragment:
    other = _numbered_after(other, len(preferred.atoms))
    first = _distinct(preferred.first + other.first)
    return Fragment(preferred.atoms + other.atoms, preferred.successors + other.successors, first)


def optional(fragment: Fragment, is_lazy: bool) -> Fragment:
    return either(empty(), fragment) if is_lazy else either(fragment, empty())


def looped(fragment: Fragment, is_lazy: bool) -> Fragment:
    """Return the fragment once or more."""
    again = optional(fragment, is_lazy).first
    return fragment._replace(successors=[_continued(edges, again) for edges in fragment.successors])
