"""Builds the automata of csrc/strings/patterns.h. RE2 says which characters each class has."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import re2

from oprack import Tensor
from oprack.pack import Array
from oprack.pack.runtime import adopt
from oprack_cpu.strings._syntax import END, MOST_ITEMS, START, Item, NotSimpleError, Parser

_CODE_POINTS = 0x110000
_MAY_NAME_WIDE_CHARACTERS = re.compile(r"\\[pPx0-7]|[^\0-\x7f]")
_WIDTHS = ((0x80, 0x800, 2), (0x800, 0x10000, 3), (0x10000, _CODE_POINTS, 4))


class Automaton(NamedTuple):
    words: Tensor
    groups: list[int]  # The items of each group. Group 0 is the whole match.
    looks_back: bool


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


def _reachable(items: list[tuple[int, Item]]) -> tuple[int, bool]:
    """Return the items up to the first that is required, and whether none is."""
    bits = 0
    for bit, item in items:
        bits |= 1 << bit
        if not item.is_optional:
            return bits, False
    return bits, True


def _build(parser: Parser, is_whole: bool) -> Automaton:
    first = first_at_start = last = last_at_end = heads = matches_empty = 0
    successors, numbered = [0] * MOST_ITEMS, list[tuple[int, Item]]()
    for sequence in parser.choice:
        at_start, at_end = sequence[:1] == [Item(START)], sequence[-1:] == [Item(END)]
        sequence = sequence[at_start : len(sequence) - at_end]
        items = [*zip(range(MOST_ITEMS - 1 - len(numbered), -1, -1), sequence)]
        if len(items) < len(sequence) or any(item.atom in (START, END) for item in sequence):
            raise NotSimpleError
        (starts, may_be_empty), (ends, _) = _reachable(items), _reachable(items[::-1])
        if not is_whole and (may_be_empty or any(item.is_lazy and starts >> bit & 1 for bit, item in items)):
            raise NotSimpleError
        first_at_start, last_at_end, matches_empty = (
            first_at_start | starts,
            last_at_end | ends,
            matches_empty | may_be_empty,
        )
        first |= 0 if at_start or is_whole else starts
        last |= 0 if at_end or is_whole else ends
        heads |= 1 << items[0][0] if items else 0
        for at, (bit, item) in enumerate(items):
            successors[bit] = _reachable(items[at + 1 :])[0] | item.repeats << bit
        numbered += items
    skippable = sum(item.is_optional << bit for bit, item in numbered) & ~heads
    repeating = sum(item.repeats << bit for bit, item in numbered)
    lazy = sum(item.is_lazy << bit for bit, item in numbered)
    header = [first, first_at_start, last, last_at_end, heads, skippable, repeating, lazy, matches_empty, *successors]
    atoms = {item.atom for _, item in numbered}
    of_ascii, ranges = _character_tables({atom: sum(1 << b for b, i in numbered if i.atom == atom) for atom in atoms})
    groups = [sum(1 << bit for bit, item in numbered if n in item.groups) for n in range(1, parser.group_count + 1)]
    words = np.concatenate([np.array(header, np.uint64), of_ascii, ranges.ravel()])
    return Automaton(adopt(words), [2**MOST_ITEMS - 1, *groups], first != first_at_start)


@lru_cache(256)
def automaton_for(pattern: bytes, is_whole: bool) -> Automaton | None:
    """Return the automaton that matches whole strings, or searches them, or None if the pattern is not simple."""
    try:
        _compiled(pattern)
        return _build(Parser(pattern.decode(), not is_whole), is_whole) if pattern.count(b"(") < MOST_ITEMS else None
    except (re2.error, UnicodeDecodeError, NotSimpleError):
        return None
