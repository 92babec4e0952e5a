"""WordPiece over a lookup table: each word is cut, from the left, into the longest pieces that the table has."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from oprack import int64, raw_ops, resource, string
from oprack.pack import Array, Checked, Spec, Trait, define, require, require_rank
from oprack.pack.runtime import adopt
from oprack_text._rows import ranges, splits_of, strings

# A character, or as much of one as is right.
_CHARACTER = re.compile(
    rb"""[\xc2-\xdf][\x80-\xbf]
    | (?:\xe0[\xa0-\xbf] | [\xe1-\xec\xee\xef][\x80-\xbf] | \xed[\x80-\x9f]) [\x80-\xbf]?
    | (?:\xf0[\x90-\xbf] | [\xf1-\xf3][\x80-\xbf] | \xf4[\x80-\x8f]) [\x80-\xbf]{,2} | .""",
    re.X | re.S,
)
_MISSING = np.int64(-1)

wordpiece = define(
    "WordpieceTokenizeWithOffsets(input_values: string, vocab_lookup_table: resource; suffix_indicator: bytes,"
    " max_bytes_per_word: int, max_chars_per_token: int = 0, use_unknown_token: bool, unknown_token: bytes,"
    " split_unknown_characters: bool = False, output_row_partition_type: 'row_lengths' | 'row_splits' = 'row_lengths')"
    " -> output_values: string, output_row_lengths: int64, start_values: int64, limit_values: int64",
    "Cuts words into the longest pieces that a table from strings to int64 has, and gives their byte offsets.",
    stateful=True,
)
wordpiece.declare(Trait.READS_ONLY)


@wordpiece.check
def check_wordpiece(input_values: Spec, vocab_lookup_table: Spec, output_row_partition_type: str) -> Checked:
    require_rank("input_values", input_values, 1)
    require(vocab_lookup_table.size == 1, "vocab_lookup_table must be one handle")
    return Checked((None,), (input_values.size + (output_row_partition_type == "row_splits"),), (None,), (None,))


@dataclass(slots=True)
class _Word:
    text: bytes
    pieces: list[tuple[bytes, int, int]] = field(default_factory=list)
    done: int = 0


@dataclass
class _Cutter:
    """Finds one more piece of every word in each round, since a table is quick only for many keys at once."""

    has: Callable[[list[bytes]], list[bool]]
    suffix: bytes
    max_characters: int
    unknown: bytes | None
    splits_unknown: bool

    def cut(self, words: list[_Word]) -> None:
        while words:
            ends = [self._ends(word) for word in words]
            found = self.has([self._piece(word, end) for word, each in zip(words, ends) for end in each])
            at = 0
            for word, each in zip(words, ends):
                hits = found[at : (at := at + len(each))]
                if True in hits:
                    end = each[hits.index(True)]
                    word.pieces.append((self._piece(word, end), word.done, end))
                elif self.splits_unknown:
                    end = each[-1]
                    text = word.text[word.done : end] if self.unknown is None else self.unknown
                    word.pieces.append((self.suffix + text if word.done else text, word.done, end))
                else:
                    end = len(word.text)
                    word.pieces = [(word.text if self.unknown is None else self.unknown, 0, end)]
                word.done = end
            words = [word for word in words if word.done < len(word.text)]

    def _ends(self, word: _Word) -> range | list[int]:
        """Return where the next piece may end, furthest first."""
        size = len(word.text)
        most = self.max_characters if self.max_characters > 0 else size
        if word.text.isascii():
            return range(min(word.done + most, size), word.done, -1)
        return [match.end() for match in islice(_CHARACTER.finditer(word.text, word.done), most)][::-1]

    def _piece(self, word: _Word, end: int) -> bytes:
        return self.suffix + word.text[word.done : end] if word.done else word.text[:end]


@wordpiece.kernel
def wordpiece_kernel(
    input_values: Array,
    vocab_lookup_table: Array,
    suffix_indicator: bytes,
    max_bytes_per_word: int,
    max_chars_per_token: int,
    use_unknown_token: bool,
    unknown_token: bytes,
    split_unknown_characters: bool,
    output_row_partition_type: str,
) -> tuple[Array, ...]:
    table, missing = adopt(vocab_lookup_table.reshape(()), resource), adopt(np.array(_MISSING), int64)

    def has(keys: list[bytes]) -> Array:
        ids = raw_ops.LookupTableFindV2(table_handle=table, keys=adopt(strings(keys), string), default_value=missing)
        require(len(ids.shape) == 1, "vocab_lookup_table must hold scalars")
        found: Array = np.asarray(ids) != _MISSING
        return found

    # Most words recur, and most are one piece. Only the other distinct ones are cut.
    texts = input_values.tolist()
    distinct = list(dict.fromkeys(texts))
    numbers = np.fromiter(map(dict(zip(distinct, range(len(distinct)))).__getitem__, texts), np.intp, len(texts))
    sizes = np.fromiter(map(len, distinct), np.int64, len(distinct))
    limit = min(max_bytes_per_word, max_chars_per_token) if max_chars_per_token > 0 else max_bytes_per_word
    others = np.flatnonzero(~(has(distinct) & (sizes > 0) & (sizes <= limit)))
    words = [_Word(distinct[at]) for at in others.tolist()]
    unknown = unknown_token if use_unknown_token else None
    for word in words:
        if len(word.text) > max_bytes_per_word:
            word.pieces = [(word.text if unknown is None else unknown, 0, len(word.text))]
    cutter = _Cutter(
        lambda keys: has(keys).tolist(), suffix_indicator, max_chars_per_token, unknown, split_unknown_characters
    )
    cutter.cut([word for word in words if word.text and not word.pieces])

    pieces = [piece for word in words for piece in word.pieces]
    values = strings([*distinct, *(piece[0] for piece in pieces)])
    starts = np.concatenate([np.zeros_like(sizes), np.array([piece[1] for piece in pieces], np.int64)])
    ends = np.concatenate([sizes, np.array([piece[2] for piece in pieces], np.int64)])
    firsts, counts = np.arange(len(distinct)), np.ones(len(distinct), np.int64)
    counts[others] = [len(word.pieces) for word in words]
    firsts[others] = len(distinct) + splits_of(counts[others])[:-1]
    lengths = counts[numbers]
    chosen = ranges(firsts[numbers], lengths)
    partition = splits_of(lengths) if output_row_partition_type == "row_splits" else lengths
    return values[chosen], partition, starts[chosen], ends[chosen]
