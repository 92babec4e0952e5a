"""The private ops. Only C computes them: csrc/strings has the layout of their tables."""

from __future__ import annotations

from oprack import string
from oprack.pack import INDICES, Checked, Ints, Spec, define, require, require_rank

take = define(
    "_TakeStrings(positions: int64, sources: N * string) -> output: string",
    "Picks strings by their position in all the sources, counted from 1. Position 0 gives the empty string.",
)
take.check(lambda positions: positions.shape)

map_characters = define(
    "_MapCharacters(input: string, table: uint64, replacements: string) -> output: string, left: int64",
    "Replaces each character by what a table says, and lists the strings for which it cannot.",
)


@map_characters.check
def check_map_characters(input: Spec, replacements: Spec) -> Checked:
    require_rank("replacements", replacements, 0)
    return Checked(input.shape, (None,))


match = define("_MatchPattern(input: string, automaton: uint64) -> output: bool", "Matches each whole string.")
match.check(lambda input: input.shape)

replace = define(
    "_ReplacePattern(input: string, automaton: uint64, pieces: string, groups: uint64; replace_global: bool)"
    " -> output: string",
    "Replaces each match with the pieces, and a group of the match between each two of them.",
)


@replace.check
def check_replace(input: Spec, pieces: Spec, groups: Spec) -> Ints:
    require(pieces.size == groups.size + 1, "there must be one more piece than groups")
    return input.shape


split = define(
    "_SplitAtPattern(input: string, automaton: uint64, kept: uint64)"
    " -> tokens: string, starts: int64, ends: int64, row_splits: int64",
    "Splits at the matches of one automaton, and keeps those that another matches whole.",
)
split.check(lambda input: Checked((None,), (None,), (None,), (input.size + 1,)))

split_at_spaces = define(
    "_SplitAtSpaces(input: string, spaces: string) -> tokens: string, row_splits: int64, starts: int32, ends: int32",
    "Splits at the code points whose bits are set in `spaces`.",
)


@split_at_spaces.check
def check_split_at_spaces(input: Spec, spaces: Spec) -> Checked:
    require(spaces.size == 1, "spaces must be one string")
    return Checked((None,), (input.size + 1,), (None,), (None,))


index_keys = define("_IndexKeys(keys: K) -> slots: uint64", "Makes a hash index of distinct keys.", K=INDICES | string)


@index_keys.check
def check_index_keys(keys: Spec) -> Ints:
    require(keys.size < 2**32 - 1, "there are too many keys")
    return (1 << (2 * keys.size).bit_length(),)


def _require_index(slots: Spec, known: Spec, values: Spec) -> None:
    require(slots.size.bit_count() == 1, "the size of slots must be a power of 2")
    require(known.rank == 1 and values.shape[:1] == known.shape, "each known key needs one value")


find_keys = define(
    "_FindKeys(keys: K, default: V, slots: uint64, known: K, values: V) -> output: V",
    "Gives the value of each key, or the default.",
    K=INDICES | string,
)


@find_keys.check
def check_find_keys(keys: Spec, default: Spec, slots: Spec, known: Spec, values: Spec) -> Ints:
    _require_index(slots, known, values)
    shape = keys.shape + values.shape[1:]
    require(default.shape in (shape, values.shape[1:]), "default must have the shape of one value, or of all")
    return shape


wordpiece = define(
    "_Wordpiece(words: string, slots: uint64, known: string, ids: int64; suffix_indicator: bytes,"
    " max_bytes_per_word: int, max_chars_per_token: int, use_unknown_token: bool, unknown_token: bytes,"
    " split_unknown_characters: bool, output_row_partition_type: string)"
    " -> pieces: string, partition: int64, starts: int64, ends: int64",
    "Cuts words into the longest pieces that an index has.",
)


@wordpiece.check
def check_wordpiece(words: Spec, slots: Spec, known: Spec, ids: Spec, output_row_partition_type: str) -> Checked:
    _require_index(slots, known, ids)
    require_rank("ids", ids, 1)
    return Checked((None,), (words.size + (output_row_partition_type == "row_splits"),), (None,), (None,))


join_pieces = define(
    "_JoinPieces(ids: int32, row_splits: int64, wp_model: uint8) -> output: string",
    "Joins each row of a fast WordPiece model's ids into words.",
)


@join_pieces.check
def check_join_pieces(row_splits: Spec) -> Ints:
    require(row_splits.size, "row_splits must not be empty")
    return (row_splits.size - 1,)
