"""BERT's normaliser and WordPiece with their tables in a tensor. The cpu pack has C kernels for them."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from oprack.pack import Array, Checked, Ints, Spec, define, require, require_indices, require_rank
from oprack_text._corpus import decoded, encoded
from oprack_text._flatbuffer import Table, Trie, damaged
from oprack_text._properties import ALONE, IN_WORD, word_classes
from oprack_text._rows import rows_of, splits_of, strings

# The fields of a WordPiece model. A value in its trie has a piece's id in the bits from 8 to 29.
_TRIE, _SUFFIX_ROOT, _MAX_BYTES, _SUFFIX, _UNKNOWN, _UNKNOWN_ID, _BARE_SUFFIX = 0, 3, 4, 5, 6, 7, 8
_SPLITS_WORDS, _DETOKENIZES, _VOCABULARY, _IS_SUFFIX = 10, 11, 12, 13
# Those of a normaliser. A value with the bit 30 set names a replacement: its offset, and in 6 bits its length.
_REPLACEMENT_TRIE, _VALUE_OF_NUL, _REPLACEMENTS = 1, 2, 3

tokenize = define(
    "FastWordpieceTokenizeWithOffsets(input_values: string, wp_model: uint8)"
    " -> output_subwords: string, output_ids: int64, output_row_splits: int64, start_values: int64, end_values: int64",
    "Cuts words, or whole texts if the model says so, into the longest pieces of its vocabulary.",
)
detokenize = define(
    "TFText>FastWordpieceDetokenize(input_values: int32, input_row_splits: int64, wp_model: uint8)"
    " -> output_words: string",
    "Joins each row of ids into words, with a space between them.",
)
normalize = define(
    "FastBertNormalize(input_values: string, fast_bert_normalizer_model: uint8; get_offsets: bool = False)"
    " -> output_values: string, output_offsets: int64, output_row_splits: int64",
    "Replaces each character as a model says. The offsets give the source of each byte of a result, and of its end.",
)


@tokenize.check
def check_tokenize(input_values: Spec, wp_model: Spec) -> Checked:
    require_rank("input_values", input_values, 1)
    require_rank("wp_model", wp_model, 1)
    return Checked((None,), (None,), (input_values.size + 1,), (None,), (None,), classes=word_classes())


def _words(text: bytes, classes: bytes) -> Iterator[tuple[int, int]]:
    start = at = 0
    for character in decoded(text):
        end = at + len(encoded(character))
        if (kind := classes[min(ord(character), len(classes) - 1)]) != IN_WORD:
            if start < at:
                yield start, at
            if kind == ALONE:
                yield at, end
            start = end
        at = end
    if start < at:
        yield start, at


@tokenize.kernel
def tokenize_kernel(input_values: Array, wp_model: Array, classes: bytes) -> tuple[Array, ...]:
    model = Table("wp_model", wp_model)
    trie, suffix_root, max_bytes = Trie(model.vector(_TRIE, 4)), model.number(_SUFFIX_ROOT), model.number(_MAX_BYTES)
    suffix, unknown, unknown_id = bytes(model.vector(_SUFFIX)), bytes(model.vector(_UNKNOWN)), model.number(_UNKNOWN_ID)
    bare_suffix, splits_words = np.frombuffer(model.vector(_BARE_SUFFIX, 4), "<i4"), model.number(_SPLITS_WORDS, "?")

    @cache
    def cut(word: bytes) -> list[tuple[bytes, int, int, int]]:
        pieces, start = [], 0
        while start < len(word):
            end, value = trie.longest(suffix_root if start else 0, word, start)
            if not start and word == suffix and bare_suffix.size == 1:  # The trie keeps that key for its own use.
                end, value = len(word), int(bare_suffix[0])
            number = value >> 8 & 0x3FFFFF
            if not end or len(word) > max_bytes:
                return [(unknown, unknown_id, 0, len(word))]
            piece = suffix + word[start:end] if start else word[:end]
            pieces.append((unknown if number == unknown_id else piece, number, start, end))
            start = end
        return pieces

    rows = [
        [
            (piece, number, origin + start, origin + end)
            for origin, stop in (_words(text, classes) if splits_words else [(0, len(text))])
            for piece, number, start, end in cut(text[origin:stop])
        ]
        for text in input_values.tolist()
    ]
    found = [each for row in rows for each in row]
    ids, starts, ends = np.array([each[1:] for each in found], np.int64).reshape(-1, 3).T
    return strings(each[0] for each in found), ids, splits_of([*map(len, rows)]), starts, ends


@detokenize.check
def check_detokenize(input_values: Spec, input_row_splits: Spec, wp_model: Spec) -> Ints:
    for name, spec in ("input_values", input_values), ("input_row_splits", input_row_splits), ("wp_model", wp_model):
        require_rank(name, spec, 1)
    require(input_row_splits.size > 0, "input_row_splits must not be empty")
    return (input_row_splits.size - 1,)


@detokenize.kernel
def detokenize_kernel(input_values: Array, input_row_splits: Array, wp_model: Array) -> Array:
    model = Table("wp_model", wp_model)
    require(model.number(_DETOKENIZES, "?"), "wp_model was made without support_detokenization")
    is_suffix, suffix = model.vector(_IS_SUFFIX), bytes(model.vector(_SUFFIX))
    require_indices("input_values", input_values, len(is_suffix))
    ids = np.flatnonzero(np.bincount(input_values))
    pieces, joined = model.strings_at(_VOCABULARY, ids), np.empty(len(is_suffix), object)
    joined[ids] = strings(piece if is_suffix[at] else b" " + piece for at, piece in zip(ids.tolist(), pieces))
    rows, firsts = rows_of("input_row_splits", joined[input_values], input_row_splits), input_row_splits.tolist()
    return strings(
        suffix + b"".join(row) if row and is_suffix[input_values[first]] else b"".join(row)[1:]
        for row, first in zip(rows, firsts)
    )


@normalize.check
def check_normalize(input_values: Spec, fast_bert_normalizer_model: Spec, get_offsets: bool) -> Checked:
    require_rank("input_values", input_values, 1)
    require_rank("fast_bert_normalizer_model", fast_bert_normalizer_model, 1)
    return Checked(input_values.shape, (None,), (input_values.size + 1 if get_offsets else 0,))


@normalize.kernel
def normalize_kernel(input_values: Array, fast_bert_normalizer_model: Array, get_offsets: bool) -> tuple[Array, ...]:
    model = Table("fast_bert_normalizer_model", fast_bert_normalizer_model)
    trie, replacements = Trie(model.vector(_REPLACEMENT_TRIE, 4)), model.vector(_REPLACEMENTS)

    @cache
    def replaced(character: str) -> tuple[bytes, bytes | None]:
        data = encoded(character)
        end, value = (1, model.number(_VALUE_OF_NUL)) if data == b"\0" else trie.longest(0, data)
        if end < len(data) or not value >> 30 & 1:
            return data, None
        start, size = value >> 6 & 0xFFFFFF, value & 63
        if start + size > len(replacements):
            raise damaged("fast_bert_normalizer_model")
        return data, bytes(replacements[start : start + size])

    texts, offsets, splits = [], list[int](), [0]
    for text in input_values.tolist():
        parts = [*map(replaced, decoded(text))]
        texts.append(b"".join(old if new is None else new for old, new in parts))
        if get_offsets:
            at = 0
            for old, new in parts:
                offsets += range(at, at + len(old)) if new is None else [at] * len(new)
                at += len(old)
            offsets.append(at)
            splits.append(len(offsets))
    return strings(texts), np.array(offsets, np.int64), np.array(splits if get_offsets else [], np.int64)
