"""Reads regular expressions into fragments. RE2 has checked their syntax, and says what their classes hold."""

from __future__ import annotations

import re

from oprack_cpu.strings._fragments import (
    ANYWHERE,
    AT_END,
    AT_START,
    AT_WORD_EDGE,
    Fragment,
    NotSimpleError,
    character,
    contexts_with,
    either,
    empty,
    looped,
    optional,
    sequence,
)

_ATOM = re.compile(
    r"""\[\^?+\]?+(?:\[:\^?\w+:\]|\\.|[^\]\\\[]|\[(?!:))*+\] | \\[dswDSWafnrtv] | \\[pP](?:\{\^?\w+\}|[A-Z])
    | \\x(?:\{\w+\}|\w\w) | \\[^\w\x80-\U0010ffff] | [^\\^$*+?()\[{|]""",
    re.X | re.S | re.A,
)
_QUANTIFIER = re.compile(r"(?:([*+?])|\{(0|[1-9]\d?)(?:(,)(0|[1-9]\d?)?)?\})(\??)", re.A)
_BOUNDS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_ASSERTION = re.compile(r"[$^]|\\[AzbB]")
_ASSERTED = {
    **dict.fromkeys(("^", r"\A"), contexts_with(AT_START)),
    **dict.fromkeys(("$", r"\z"), contexts_with(AT_END)),
    r"\b": contexts_with(AT_WORD_EDGE),
    r"\B": ANYWHERE - contexts_with(AT_WORD_EDGE),
}
_FLAGS = re.compile(r"\(\?([imsU]*)-?([imsU]*)([:)])")
_GROUP = re.compile(r"\((?:\?P?<\w+>)?", re.A)
_LAST_MARKED_GROUP = 9  # A rewrite cannot name a later one.


class Parser:
    """With `is_ordered`, the fragment prefers the same match as the pattern. Otherwise it only has the same matches."""

    def __init__(self, pattern: str, is_ordered: bool) -> None:
        self._pattern, self._is_ordered = pattern, is_ordered
        self._at = self.group_count = 0
        self._flags = set[str]()
        self.fragment = self._choice()

    def _take(self, token: re.Pattern[str]) -> re.Match[str] | None:
        if found := token.match(self._pattern, self._at):
            self._at = found.end()
        return found

    def _choice(self) -> Fragment:
        """Read on to the end of the group, and step over that."""
        choice = self._sequence()
        while self._pattern.startswith("|", self._at):
            self._at += 1
            choice = either(choice, self._sequence())
        self._at += 1
        return choice

    def _sequence(self) -> Fragment:
        whole = empty()
        while self._pattern[self._at : self._at + 1] not in ("", "|", ")"):
            if part := self._part():
                whole = sequence(whole, self._repeated(part))
        return whole

    def _part(self) -> Fragment | None:
        """Read a character, an assertion or a group. A change of flags gives None."""
        outer_flags = self._flags
        if found := self._take(_ATOM):
            flags = "".join(sorted(self._flags & {"i", "s"}))
            return character(f"(?{flags}:{found[0]})" if flags else found[0])
        if found := self._take(_ASSERTION):
            if "m" in self._flags and found[0] in "^$":
                raise NotSimpleError
            return empty(_ASSERTED[found[0]])
        if found := self._take(_FLAGS):
            self._flags = (outer_flags | set(found[1])) - set(found[2])
            if found[3] == ")":
                return None
            group = self._choice()
        elif self._take(_GROUP):
            self.group_count += 1
            mark = 4**self.group_count * (self.group_count <= _LAST_MARKED_GROUP)
            group = sequence(empty(marks=mark), self._choice(), empty(marks=2 * mark))
        else:
            raise NotSimpleError
        self._flags = outer_flags
        return group

    def _repeated(self, part: Fragment) -> Fragment:
        if not (found := self._take(_QUANTIFIER)):
            return part
        sign, low, comma, high, lazy = found.groups()
        least, most = _BOUNDS[sign] if sign else (int(low), int(high) if high else None if comma else int(low))
        is_lazy = bool(lazy) != ("U" in self._flags)
        if self._is_ordered and part.may_be_empty and most != 1:  # RE2 has rules of its own for a turn that is empty.
            raise NotSimpleError
        if most is None:
            loop = looped(part, is_lazy)
            return sequence(*[part] * (least - 1), loop) if least else optional(loop, is_lazy)
        extra = empty()
        for _ in range(most - least):
            extra = optional(sequence(part, extra), is_lazy)
        return sequence(*[part] * least, extra)
