"""Splits strings at the matches of an RE2 pattern."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

import numpy as np
import re2

from oprack import errors
from oprack.pack import Array, Checked, Spec, define, require
from oprack_text._corpus import CharacterTable, Corpus, encoded, runs

# Patterns such as BERT's are a choice of single characters, of which the first may repeat. They need no search.
_CLASS = rb"""(?: \[\^?+\]?+(?:\[:\^?\w+:\]|\\.|[^\]\\])*+\] | \\[dswDSW] | \\[pP]\{\w+\} | \\x\{\w+\} | \\\W
    | [^\\.^$*+?()\[\]{}|\x80-\xff] )"""
_CHOICE = re.compile(rb"(\()?(?:(?P<repeated>%s)\+|%s)(?:\|%s)*+(?(1)\))" % (_CLASS, _CLASS, _CLASS), re.X | re.S)
_LOOKS_BACK = re.compile(rb"(?<!\[)\^|\\\[\^|\\[AbB]")
_OTHER, _SINGLE, _REPEATED, _INVALID = range(4)

split = define(
    "RegexSplitWithOffsets(input: string, delim_regex_pattern: string, keep_delim_regex_pattern: string)"
    " -> tokens: string, begin_offsets: int64, end_offsets: int64, row_splits: int64",
    "Splits each string at a pattern. A delimiter that the second pattern matches is a token too.",
)


@split.check
def check_split(input: Spec, delim_regex_pattern: Spec, keep_delim_regex_pattern: Spec) -> Checked:
    require(delim_regex_pattern.size == 1, "delim_regex_pattern must be one string")
    require(keep_delim_regex_pattern.size == 1, "keep_delim_regex_pattern must be one string")
    return Checked((None,), (None,), (None,), (input.size + 1,))


@lru_cache(64)
def _compiled(pattern: bytes) -> Any:
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        raise errors.InvalidArgumentError(f"the pattern {pattern[:200]!r} is invalid: {error}") from None


@lru_cache(16)
def _table(pattern: bytes) -> CharacterTable | None:
    regex, choice = _compiled(pattern), _CHOICE.fullmatch(pattern)
    if not choice:
        return None
    repeated = choice["repeated"] and _compiled(choice["repeated"])

    def classify(character: str) -> int:
        if "\ud800" <= character <= "\udfff":
            return _INVALID
        data = encoded(character)
        return _REPEATED if repeated and repeated.fullmatch(data) else _SINGLE if regex.fullmatch(data) else _OTHER

    return CharacterTable(classify)


def _looked_up(corpus: Corpus, pattern: bytes) -> tuple[Array, Array] | None:
    """Return the delimiters' starts and ends, if each character alone tells what it is."""
    if (table := _table(pattern)) is None:
        return None
    points, offsets, separators = corpus.characters()
    kinds = table[points]
    if (kinds == _INVALID).any():
        return None
    kinds[separators] = _OTHER
    is_first, is_last = kinds == _SINGLE, kinds == _SINGLE
    starts, ends = runs(kinds == _REPEATED)
    is_first[starts] = is_last[ends - 1] = True
    return offsets[:-1][is_first], offsets[1:][is_last]


def _matches_anew(regex: Any, text: bytes) -> Iterator[tuple[int, int]]:
    """Search what follows each match as a string of its own, so that `^` matches there."""
    at = 0
    while found := next((match for match in regex.finditer(text[at:]) if match.end() > match.start()), None):
        yield at + found.start(), at + found.end()
        at += found.end()


def _searched(texts: list[bytes], corpus: Corpus, pattern: bytes) -> tuple[Array, Array]:
    regex, looks_back = _compiled(pattern), _LOOKS_BACK.search(pattern)
    spans = [
        (origin + start, origin + end)
        for text, origin in zip(texts, corpus.bounds.tolist())
        for start, end in (_matches_anew(regex, text) if looks_back else (each.span() for each in regex.finditer(text)))
        if start < end
    ]
    starts, ends = np.array(spans, np.int64).reshape(-1, 2).T
    return starts, ends


@split.kernel
def split_kernel(input: Array, delim_regex_pattern: Array, keep_delim_regex_pattern: Array) -> tuple[Array, ...]:
    texts, pattern, keep = input.ravel().tolist(), delim_regex_pattern.item(), keep_delim_regex_pattern.item()
    corpus = Corpus(texts)
    starts, ends = _looked_up(corpus, pattern) or _searched(texts, corpus, pattern)
    is_kept = np.zeros(starts.size, bool)
    if keep:
        keeps = cache(_compiled(keep).fullmatch)
        is_kept = np.fromiter(map(keeps, corpus.slices(starts, ends)), bool, starts.size)
    # Tokens are the gaps between delimiters and separators, and the delimiters that are kept.
    gap_starts = np.sort(np.concatenate([corpus.bounds[:-1], ends]), kind="stable")
    gap_ends = np.sort(np.concatenate([corpus.bounds[1:] - 1, starts]), kind="stable")
    is_token = gap_starts < gap_ends
    return corpus.tokens(
        np.sort(np.concatenate([gap_starts[is_token], starts[is_kept]]), kind="stable"),
        np.sort(np.concatenate([gap_ends[is_token], ends[is_kept]]), kind="stable"),
    )
