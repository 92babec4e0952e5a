"""Unicode's normal forms and case folding. Bytes that are not UTF-8 pass through."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from itertools import repeat
from typing import Any

import numpy as np

from oprack.pack import INDICES, Array, Checked, Ints, Spec, define, require, require_rank
from oprack_text._corpus import decoded, encoded
from oprack_text._properties import DEFAULT_IGNORABLE, composing
from oprack_text._rows import ranges, require_splits, strings

_FORMS = ("NFC", "NFD", "NFKC", "NFKD")
_MAX_FOLDS = 1 << 16
_NOT_ASCII = re.compile(rb"[\x80-\xff][\x80-\xff]*")  # With `+`, the search is slower.

case_fold = define("CaseFoldUTF8(input: string) -> output: string", "Applies Unicode's NFKC_Casefold to each string.")
normalize = define(
    "NormalizeUTF8(input: string; normalization_form: string) -> output: string",
    "Brings each string into the normal form NFC, NFD, NFKC or NFKD.",
)
normalize_with_map = define(
    "NormalizeUTF8WithOffsetsMap(input: string; normalization_form: string) -> output: string, offsets_map: variant",
    "Normalises each string, and gives a map for `FindSourceOffsets`.",
)
find_offsets = define(
    "FindSourceOffsets(offsets_map: variant, input_offsets_values: int64, input_offsets_splits: Tsplits)"
    " -> output_offsets_values: int64",
    "Turns a row of byte offsets in each normalised string into offsets in its source.",
    Tsplits=INDICES,
)


class _Folds(dict[int, str]):
    """What each character folds to, for `str.translate`."""

    def __missing__(self, point: int) -> str:
        before, text = None, chr(point)
        while text != before:
            kept = (each for each in text if not any(ord(each) in span for span in DEFAULT_IGNORABLE))
            before, text = text, unicodedata.normalize("NFKC", unicodedata.normalize("NFD", "".join(kept)).casefold())
        if len(self) > _MAX_FOLDS:
            self.clear()
        self[point] = text
        return text


_folds = _Folds()


def _each(input: Array, of_ascii: Callable[[bytes], bytes], of_text: Callable[[str], str]) -> Array:
    results = (of_ascii(data) if data.isascii() else encoded(of_text(decoded(data))) for data in input.ravel().tolist())
    return strings(results).reshape(input.shape)


case_fold.check(lambda input: input.shape)


@case_fold.kernel
def case_fold_kernel(input: Array) -> Array:
    return _each(input, bytes.lower, lambda text: unicodedata.normalize("NFC", text.translate(_folds)))


def _form(name: str) -> str:
    require(name.upper() in _FORMS, f"normalization_form must be one of {', '.join(_FORMS)}, not {name!r}")
    return name.upper()


normalize.check(lambda input, normalization_form: Checked(input.shape, form=_form(normalization_form)))


@normalize.kernel
def normalize_kernel(input: Array, form: Any) -> Array:
    return _each(input, bytes, partial(unicodedata.normalize, form))


def _may_interact(form: Any, before: str, character: str) -> bool:
    """Say whether a character may be reordered or composed with the text before it."""
    firsts, seconds = composing() if form.endswith("C") else ((), ())
    decomposed = partial(unicodedata.normalize, form.replace("C", "D"))
    start = decomposed(character)[0]
    is_open = unicodedata.combining(decomposed(before)[-1]) > 1 or unicodedata.normalize(form, before)[-1] in firsts
    return is_open and (unicodedata.combining(start) > 0 or start in seconds)


@dataclass(unsafe_hash=True, slots=True)  # It never changes, but a frozen one takes twice as long to make.
class OffsetsMap:
    source: bytes
    result: bytes
    form: Any


def _changes_in(form: Any, source: bytes) -> list[tuple[int, int, int]]:
    """Cut a text where nothing combines across. Give the start, the end and the new size of each piece that changes."""
    pieces = list[str]()
    for each in decoded(source):
        if pieces and _may_interact(form, pieces[-1], each):
            pieces[-1] += each
        else:
            pieces.append(each)
    changes, end = [], 0
    for piece in pieces:
        start, end = end, end + len(encoded(piece))
        if (result := unicodedata.normalize(form, piece)) != piece:
            changes.append((start, end, len(encoded(result))))
    return changes


def _source_offsets(form: str, sources: list[bytes], offsets: Array, counts: Array) -> Array:
    """Lead a row of offsets back into each source. One inside a piece that changed goes to the piece's end."""
    text, changes_in, changes = b"\0".join([b"", *sources]), cache(partial(_changes_in, form)), [0, 0, 0]
    for run in _NOT_ASCII.finditer(text):
        first = run.start() - 1  # A mark may combine with this character.
        for start, end, size in changes_in(text[first : run.end()]):
            changes += first + start, first + end, size
    starts, ends, sizes = np.array(changes, np.int64).reshape(-1, 3).T
    growths = np.cumsum(sizes - (ends - starts))
    lengths = np.fromiter(map(len, sources), np.int64)
    origins = np.cumsum(lengths + 1) - lengths
    places = offsets.clip(0, 2**62) + (origins + growths[ends.searchsorted(origins) - 1]).repeat(counts)
    last = (ends + growths - sizes).searchsorted(places) - 1
    found: Array = np.maximum(places - growths[last], ends[last]) - origins.repeat(counts)
    return np.minimum(found, lengths.repeat(counts), out=found)


@normalize_with_map.check
def check_with_map(input: Spec, normalization_form: str) -> Checked:
    return Checked(input.shape, input.shape, form=_form(normalization_form))


@normalize_with_map.kernel
def normalize_with_map_kernel(input: Array, form: str) -> tuple[Array, Array]:
    results = normalize_kernel(input, form)
    maps = np.fromiter(map(OffsetsMap, input.flat, results.flat, repeat(form)), object, input.size)
    return results, maps.reshape(input.shape)


@find_offsets.check
def check_find_offsets(offsets_map: Spec, input_offsets_values: Spec, input_offsets_splits: Spec) -> Ints:
    require_rank("input_offsets_splits", input_offsets_splits, 1)
    require(input_offsets_splits.size == offsets_map.size + 1, "each map needs one row of offsets")
    return input_offsets_values.shape


@find_offsets.kernel
def find_offsets_kernel(offsets_map: Array, input_offsets_values: Array, input_offsets_splits: Array) -> Array:
    maps = offsets_map.ravel().tolist()
    require(
        all(isinstance(each, OffsetsMap) for each in maps), "offsets_map must come from NormalizeUTF8WithOffsetsMap"
    )
    offsets, splits = input_offsets_values.ravel(), input_offsets_splits
    require_splits("input_offsets_splits", splits, offsets.size)
    counts = np.diff(splits)
    found = offsets.clip(0, np.array([len(each.source) for each in maps], np.int64).repeat(counts))
    changed = defaultdict[str, list[int]](list)
    for row, each in enumerate(maps):
        if each.result != each.source:
            changed[each.form].append(row)
    for form, rows in changed.items():
        places = ranges(splits[rows], counts[rows])
        found[places] = _source_offsets(form, [maps[row].source for row in rows], offsets[places], counts[rows])
    return found.reshape(input_offsets_values.shape)
