"""Reads the regular expressions that are a choice of sequences of single characters. RE2 has checked their syntax."""

from __future__ import annotations

import re
from typing import NamedTuple

MOST_ITEMS = 64

_ATOM = re.compile(
    r"""\[\^?+\]?+(?:\[:\^?\w+:\]|\\.|[^\]\\\[]|\[(?!:))*+\] | \\[dswDSWafnrtv] | \\[pP](?:\{\^?\w+\}|[A-Z])
    | \\x(?:\{\w+\}|\w\w) | \\[^\w\x80-\U0010ffff] | [^\\^$*+?()\[{|]""",
    re.X | re.S | re.A,
)
_QUANTIFIER = re.compile(r"(?:([*+?])|\{(0|[1-9]\d?)(?:(,)(0|[1-9]\d?)?)?\})(\??)", re.A)
_BOUNDS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
START, END = "^", "$"


class NotSimpleError(Exception):
    """Only RE2 can match this pattern."""


class Item(NamedTuple):
    """One character of a match, or one of the two anchors."""

    atom: str
    groups: tuple[int, ...] = ()  # The numbers of the groups around it.
    is_optional: bool = False
    repeats: bool = False
    is_lazy: bool = False


Choice = list[list[Item]]  # Earlier sequences are preferred.


class Parser:
    """With `is_ordered`, the choice prefers the same match as the pattern. Otherwise it only has the same matches."""

    def __init__(self, pattern: str, is_ordered: bool) -> None:
        self._pattern, self._is_ordered = pattern, is_ordered
        self._at = self.group_count = 0
        self.choice = self._choice(())

    def _take(self, text: str) -> bool:
        is_next = self._pattern.startswith(text, self._at)
        self._at += len(text) * is_next
        return is_next

    def _choice(self, groups: tuple[int, ...]) -> Choice:
        choice = self._sequence(groups)
        while self._take("|"):
            choice += self._sequence(groups)
        return choice

    def _sequence(self, groups: tuple[int, ...]) -> Choice:
        choice: Choice = [[]]
        while self._pattern[self._at : self._at + 1] not in ("", "|", ")"):
            endings = self._repeated(self._part(groups), groups)
            # Multiplying out would put this choice before the earlier ones of how often to repeat.
            is_elastic = any(item.is_optional or item.repeats for items in choice for item in items)
            if self._is_ordered and is_elastic and len(endings) > 1:
                raise NotSimpleError
            choice = [items + ending for items in choice for ending in endings]
            if len(choice) > MOST_ITEMS or sum(map(len, choice)) > 3 * MOST_ITEMS:
                raise NotSimpleError
        return choice

    def _part(self, groups: tuple[int, ...]) -> Choice:
        if self._take(START) or self._take(END):
            return [[Item(self._pattern[self._at - 1])]]
        if not self._take("(?:"):
            if not self._take("("):
                if not (atom := _ATOM.match(self._pattern, self._at)):
                    raise NotSimpleError
                self._at = atom.end()
                return [[Item(atom[0], groups)]]
            self.group_count += 1
            groups = (*groups, self.group_count)
        choice = self._choice(groups)
        self._take(")")
        return choice

    def _repeated(self, part: Choice, groups: tuple[int, ...]) -> Choice:
        if not (found := _QUANTIFIER.match(self._pattern, self._at)):
            return part
        self._at = found.end()
        sign, low, comma, high, lazy = found.groups()
        least, most = _BOUNDS[sign] if sign else (int(low), int(high) if high else None if comma else int(low))
        item = part[0][0] if len(part) == len(part[0]) == 1 else None
        if item is None or item.atom in (START, END) or item.is_optional or item.repeats:
            if (least, most) != (0, 1):
                raise NotSimpleError
            return [[], *part] if lazy else [*part, []]
        if item.groups != groups and most != 1:  # Such a group would hold only its last character.
            raise NotSimpleError
        extra = item._replace(is_optional=True, repeats=most is None, is_lazy=bool(lazy))
        return [[item] * least + [extra] * (1 if most is None else most - least)]
