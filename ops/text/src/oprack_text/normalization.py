"""Unicode's normal forms and case folding. Bytes that are not UTF-8 pass through."""

import unicodedata
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import repeat
from typing import Any

import numpy as np

from oprack.pack import INDICES, Array, Checked, Ints, Spec, define, require, require_rank
from oprack_text._corpus import decoded, encoded
from oprack_text._properties import DEFAULT_IGNORABLE, composing
from oprack_text._rows import require_splits, strings

_FORMS = ("NFC", "NFD", "NFKC", "NFKD")
_MAX_FOLDS = 1 << 16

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


@dataclass(unsafe_hash=True)  # It never changes, but a frozen one takes twice as long to make.
class OffsetsMap:
    source: bytes
    result: bytes
    form: Any

    @cached_property
    def _pieces(self) -> tuple[list[int], list[int], list[bool]]:
        """Cut the source where nothing combines across. Give the offsets after and before, and which pieces changed."""
        normal, pieces = partial(unicodedata.normalize, self.form), list[str]()
        for each in decoded(self.source):
            if pieces and not each.isascii() and _may_interact(self.form, pieces[-1], each):
                pieces[-1] += each
            else:
                pieces.append(each)
        after, before, changed = [0], [0], []
        for piece in pieces:
            after.append(after[-1] + len(encoded(result := normal(piece))))
            before.append(before[-1] + len(encoded(piece)))
            changed.append(result != piece)
        return after, before, changed

    def source_of(self, offset: int) -> int:
        """An offset inside a piece that changed goes to the piece's end."""
        after, before, changed = self._pieces
        if not 0 <= offset < after[-1]:
            return 0 if offset < 0 else before[-1]
        at = bisect_right(after, offset) - 1
        return before[at + 1] if changed[at] and offset > after[at] else before[at] + offset - after[at]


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
    found = offsets.clip(0, np.array([len(each.source) for each in maps], np.int64).repeat(np.diff(splits)))
    for row, each in enumerate(maps):
        if each.result != each.source:
            span = slice(splits[row], splits[row + 1])
            found[span] = [*map(each.source_of, offsets[span].tolist())]
    return found.reshape(input_offsets_values.shape)
