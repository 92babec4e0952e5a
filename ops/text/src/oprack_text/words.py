"""Tokenizers that split at white space, and where the script changes."""

import numpy as np

from oprack import raw_ops
from oprack.pack import INDICES, Array, Checked, Spec, define, require, require_rank, together
from oprack_text._corpus import CODE_POINTS, CharacterTable, Corpus, runs
from oprack_text._properties import WHITE_SPACE
from oprack_text._rows import require_splits, splits_of

_POINTS = "input_values: int32, input_splits: Tsplits"
_TOKENS = (
    "output_values: int32, output_values_inner_splits: Tsplits, output_offset_starts: int64, "
    "output_offset_limits: int64, output_outer_splits: Tsplits"
)
_is_space = CharacterTable(lambda character: ord(character) in WHITE_SPACE)

split_strings = define(
    "TFText>WhitespaceTokenizeWithOffsetsV2(input_values: string, input_config: string)"
    " -> output_tokens: string, output_row_splits: int64, output_start_offsets: int32, output_end_offsets: int32",
    "Splits each string at white space. `input_config` has a bit for each code point, which is set for a space.",
)
by_space = define(
    f"WhitespaceTokenizeWithOffsets({_POINTS}) -> {_TOKENS}",
    "Splits rows of code points at white space.",
    Tsplits=INDICES,
)
by_script = define(
    f"UnicodeScriptTokenizeWithOffsets({_POINTS}; keep_whitespace: bool = False) -> {_TOKENS}",
    "Splits rows of code points where the script changes. White space is dropped, or is a script of its own.",
    Tsplits=INDICES,
)


@split_strings.check
def check_split_strings(input_values: Spec, input_config: Spec) -> Checked:
    require(input_config.size == 1, "input_config must be one string")
    return Checked((None,), (input_values.size + 1,), (None,), (None,))


@split_strings.kernel
def split_strings_kernel(input_values: Array, input_config: Array) -> tuple[Array, ...]:
    corpus = Corpus(input_values.ravel().tolist())
    points, offsets, separators = corpus.characters()
    bits = np.unpackbits(np.frombuffer(input_config.item() + b"\0", np.uint8), bitorder="little")
    in_word = bits.take(points, mode="clip") == 0
    in_word[separators] = False
    starts, ends = runs(in_word)
    # As in TensorFlow Text, whose tokens the vocabularies hold, a word keeps all but the last byte of a wide space.
    tokens, starts, ends, splits = corpus.tokens(offsets[starts], offsets[ends + 1] - 1)
    return tokens, splits, starts, ends


@together(by_space, by_script).check
def check_points(input_values: Spec, input_splits: Spec) -> Checked:
    require_rank("input_values", input_values, 1)
    require_rank("input_splits", input_splits, 1)
    return Checked((None,), (None,), (None,), (None,), input_splits.shape)


def _spaces(points: Array) -> Array:
    return _is_space[points.clip(0, CODE_POINTS - 1)].view(bool)


def _grouped(points: Array, splits: Array, kept: Array, is_new: Array) -> tuple[Array, ...]:
    """Make tokens of the points at `kept`. One starts with each row, and wherever `is_new` says of the next point."""
    require_splits("input_splits", splits, points.size)
    is_first = np.ones(kept.size + 1, bool)
    is_first[1:-1] = is_new
    is_first[rows := np.searchsorted(kept, splits)] = True
    inner = np.flatnonzero(is_first)
    outer = splits_of(is_first[:-1])[rows]
    origins = np.repeat(splits[:-1], np.diff(outer))
    return points[kept], inner, kept[inner[:-1]] - origins, kept[inner[1:] - 1] + 1 - origins, outer


@by_space.kernel
def by_space_kernel(input_values: Array, input_splits: Array) -> tuple[Array, ...]:
    kept = np.flatnonzero(~_spaces(input_values))
    return _grouped(input_values, input_splits, kept, np.diff(kept) > 1)


@by_script.kernel
def by_script_kernel(input_values: Array, input_splits: Array, keep_whitespace: bool) -> tuple[Array, ...]:
    scripts, is_space = np.asarray(raw_ops.UnicodeScript(input=input_values)), _spaces(input_values)
    if keep_whitespace:
        is_new = np.diff(np.where(is_space, -2, scripts)) != 0
        return _grouped(input_values, input_splits, np.arange(input_values.size), is_new)
    # A space is of its own script, mostly Common. So it parts letters, but joins the digits or marks around it.
    kept = np.flatnonzero(~is_space)
    changes = splits_of(np.diff(scripts) != 0)
    return _grouped(input_values, input_splits, kept, np.diff(changes[kept]) > 0)
