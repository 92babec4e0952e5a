"""Matches, replaces and splits at simple regular expressions in C. RE2 takes all others, one string at a time."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any

import numpy as np

from oprack import Tensor, string
from oprack.pack.runtime import Plan, adopt, array_of
from oprack_cpu.strings._automata import automaton_for
from oprack_cpu.strings._front import PrivateCall, Run, front

_REWRITE_PART = re.compile(rb"\\(\d)|\\(\\)|([^\\]+)|.", re.S)


def _texts(plan: Plan, given: tuple[Tensor, ...], *attrs: str) -> tuple[bytes, ...]:
    """Return the pattern and the like, which are inputs of some ops and attrs of their static twins."""
    return tuple([array_of(x).item() for x in given] if given else [plan.attrs[name] for name in attrs])


@front("RegexFullMatch", "StaticRegexFullMatch")
def match(plan: Plan) -> Run:
    call = PrivateCall("_MatchPattern")

    def run(input: Tensor, *given: Tensor) -> Any:
        [pattern] = _texts(plan, given, "pattern")
        automaton = automaton_for(pattern, True)
        return automaton and call(pattern, input, automaton.words)

    return run


@lru_cache(256)
def _replacing(pattern: bytes, rewrite: bytes) -> tuple[Tensor, Tensor, Tensor] | None:
    """Return the automaton, and the pieces of the rewrite with the groups between them."""
    if (automaton := automaton_for(pattern, False)) is None:
        return None
    pieces, groups = [b""], []
    for group, backslash, text in _REWRITE_PART.findall(rewrite):
        if backslash or text:
            pieces[-1] += backslash or text
        elif group and int(group) <= automaton.group_count:
            pieces.append(b"")
            groups.append(int(group))
        else:
            return None
    return automaton.words, adopt(np.array(pieces, object), string), adopt(np.array(groups, np.uint64))


@front("RegexReplace", "StaticRegexReplace")
def replace(plan: Plan) -> Run:
    call = PrivateCall("_ReplacePattern", replace_global=plan.attrs["replace_global"])

    def run(input: Tensor, *given: Tensor) -> Any:
        texts = _texts(plan, given, "pattern", "rewrite")
        tables = _replacing(*texts)
        return tables and call(texts, input, *tables)

    return run


@front("RegexSplitWithOffsets")
def split(plan: Plan) -> Run:
    call = PrivateCall("_SplitAtPattern")

    def run(input: Tensor, *given: Tensor) -> Any:
        texts = _texts(plan, given)
        delimiters, kept = automaton_for(texts[0], False), automaton_for(texts[1], True)
        if delimiters is None or kept is None or delimiters.may_be_empty or delimiters.looks_back:
            return None  # This op searches what follows each delimiter as a text of its own.
        return call(texts, input, delimiters.words, kept.words)

    return run
