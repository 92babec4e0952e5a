"""Builds the automata of csrc/strings/patterns.h. RE2 says which characters each class has."""

from __future__ import annotations

import re
from functools import lru_cache
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import re2

from oprack import Tensor
from oprack.pack import Array
from oprack.pack.runtime import adopt
from oprack_cpu.strings._fragments import (
    AT_END,
    AT_START,
    AT_WORD_EDGE,
    CONTEXTS,
    EXIT,
    MOST_ITEMS,
    Edges,
    Fragment,
    NotSimpleError,
    contexts_with,
    empty,
    sequence,
)
from oprack_cpu.strings._syntax import Parser

_CODE_POINTS = 0x110000
_MAY_NAME_WIDE_CHARACTERS = re.compile(r"\\[pPx0-7]|[^\0-\x7f]|^\(\?i")  # The Kelvin sign is a K.
_WIDTHS = ((0x80, 0x800, 2), (0x800, 0x10000, 3), (0x10000, _CODE_POINTS, 4))


class Automaton(NamedTuple):
    words: Tensor
    group_count: int
    may_be_empty: bool
    looks_back: bool  # Whether what precedes a match matters.


def _compiled(pattern: bytes) -> Any:
    options = re2.Options()
    options.log_errors = False
    return re2.compile(pattern, options)


def _encoded(start: int, end: int) -> bytes:
    points = np.arange(start, end, dtype="<u4").tobytes()
    return points.decode("utf-32-le", "surrogatepass").encode("utf-8", "surrogatepass")


@lru_cache(512)
def _members(atom: str) -> list[tuple[int, int]]:
    """Return the ranges of code points that an atom matches, by searching the text that has each in turn."""
    if len(atom) == 1 and atom != ".":
        return [(ord(atom), ord(atom) + 1)]
    runs = _compiled(f"(?:{atom})+".encode())
    ranges: list[tuple[int, int]] = [found.span() for found in runs.finditer(bytes(range(0x80)))]
    if not _MAY_NAME_WIDE_CHARACTERS.search(atom):
        return ranges + [(0x80, _CODE_POINTS)] * bool(runs.fullmatch("\x80".encode()))
    lowest, highest = _compiled(atom.encode()).possiblematchrange(8)
    for start, end, width in _WIDTHS:
        for first in range(start, end, 0x10000):
            last = min(first + 0x10000, end)
            if _encoded(first, first + 1) <= highest and _encoded(last - 1, last) >= lowest:
                spans = (found.span() for found in runs.finditer(_encoded(first, last)))
                ranges += [(first + begin // width, first + stop // width) for begin, stop in spans]
    return ranges


def _character_tables(items_of: dict[str, int]) -> tuple[Array, Array]:
    """Return the items that match each ASCII character, and the rows (first code point, items) for the others."""
    edges = [(edge, items) for atom, items in items_of.items() for span in _members(atom) for edge in span]
    changes = np.array([*((point, 0) for point in range(0x81)), *edges], np.uint64)
    points, places = np.unique(changes[:, 0], return_inverse=True)
    flips = np.zeros(len(points), np.uint64)
    np.bitwise_xor.at(flips, places, changes[:, 1])
    rows = np.column_stack([points, np.bitwise_xor.accumulate(flips)])
    return rows[:0x80, 1], rows[0x80:]


def _leading_to(fragment: Fragment, context: int) -> list[int]:
    """Return for each item, and last for the exit, the items that have an edge to it in a context."""
    sources = [0] * (EXIT + 1)
    for item, edges in enumerate(fragment.successors):
        for edge in edges:
            sources[edge.target] |= (edge.contexts >> context & 1) << item
    return sources


def _unions(sets: list[int]) -> Array:
    """Return for each eight of the sets a table, of the union of those that the bits of a byte pick."""
    picks = np.arange(256, dtype=np.uint64)[:, None] >> np.arange(8, dtype=np.uint64) & np.uint64(1)
    return np.bitwise_or.reduce(np.array(sets, np.uint64).reshape(-1, 1, 8) * picks, axis=2).ravel()


def _depends_on(edges: Edges, fact: int) -> bool:
    return any((edge.contexts >> each ^ edge.contexts >> (each ^ fact)) & 1 for edge in edges for each in CONTEXTS)


def _build(parser: Parser, is_whole: bool) -> Automaton:
    fragment = sequence(parser.fragment, empty(contexts_with(AT_END))) if is_whole else parser.fragment
    count = len(fragment.atoms)
    lists = [*fragment.successors, *[[]] * (MOST_ITEMS - count), fragment.first]
    edges, chunks = [edge for each in lists for edge in each], max(-(-count // 8), 1)
    sources = [_leading_to(fragment, context) for context in range(AT_START)]
    first = sum({1 << edge.target for edge in fragment.first if edge.target != EXIT})
    header = [chunks, _depends_on(edges, AT_WORD_EDGE), fragment.may_be_empty, first, *(each[EXIT] for each in sources)]
    items_of = {atom: sum(1 << at for at in range(count) if fragment.atoms[at] == atom) for atom in fragment.atoms}
    of_ascii, ranges = _character_tables(items_of)
    words = [
        np.array([*header, *accumulate(map(len, lists), initial=0)], np.uint64),
        of_ascii,
        *(_unions(sources[context][: 8 * chunks]) for context in (0, AT_WORD_EDGE)),
        np.array([edge.target | edge.contexts << 8 | edge.marks << 16 for edge in edges], np.uint64),
        ranges.ravel(),
    ]
    looks_back = _depends_on(fragment.first, AT_START) or _depends_on(fragment.first, AT_WORD_EDGE)
    return Automaton(adopt(np.concatenate(words)), parser.group_count, fragment.may_be_empty, looks_back)


@lru_cache(256)
def automaton_for(pattern: bytes, is_whole: bool) -> Automaton | None:
    """Return the automaton that matches whole strings, or searches them, or None if the pattern is not simple."""
    try:
        _compiled(pattern)
        return _build(Parser(pattern.decode(), not is_whole), is_whole) if pattern.count(b"(") < MOST_ITEMS else None
    except (re2.error, UnicodeDecodeError, NotSimpleError):
        return None
