"""Ops that convert between encoded text and code points."""

import re
from itertools import accumulate, pairwise
from typing import NoReturn

import numpy as np

from oprack import errors as status
from oprack import int64
from oprack.pack import INDICES, Array, Checked, Spec, define, require, require_rank
from oprack_strings import _charsets
from oprack_strings._text import row_bounds, strings

_ON_ERROR = "errors: 'strict' | 'replace' | 'ignore' = 'replace', replacement_char: int = 65533"
_CONTROLS = "replace_control_characters: bool = False"
_DECODING = f"input_encoding: string, {_ON_ERROR}, {_CONTROLS}, Tsplits: type = int64"
_OUTPUT_ENCODING = "output_encoding: 'UTF-8' | 'UTF-16-BE' | 'UTF-32-BE'"
_MARK = re.compile("[\ud800-\udfff]")
_MARK_OR_CONTROL = re.compile("[\ud800-\udfff\0-\x1f]")


def _replacement(replacement_char: int) -> str:
    require(0 <= replacement_char <= 0x10FFFF, f"replacement_char {replacement_char} is not a code point")
    return _MARK.sub("\ufffd", chr(replacement_char))


def _refuse_malformed(input: Array, codec: str) -> NoReturn:
    data = next(data for data in input.flat if _MARK.search(_charsets.decode(data, codec)))
    raise status.InvalidArgumentError(f"input {data[:60]!r} is not valid {codec}, and errors is 'strict'")


def _mend(codes: Array, splits: Array, bad: Array, errors: str, replacement: int) -> tuple[Array, Array]:
    """Replace or drop the bad code points."""
    if not bad.any():
        return codes, splits
    if errors == "ignore":
        return codes[~bad], np.searchsorted(np.flatnonzero(~bad), splits)
    return np.where(bad, replacement, codes), splits


decode = define(
    f"UnicodeDecode(input: string; {_DECODING}) -> row_splits: Tsplits, char_values: int32",
    "Decodes each string into a row of code points.",
    Tsplits=INDICES,
)
decode_with_offsets = define(
    f"UnicodeDecodeWithOffsets(input: string; {_DECODING})"
    " -> row_splits: Tsplits, char_values: int32, char_to_byte_starts: int64",
    "Decodes each string into a row of code points, and tells at which byte each begins.",
    Tsplits=INDICES,
)


def check_decode(input: Spec, input_encoding: str, replacement_char: int, offsets: bool) -> Checked:
    _replacement(replacement_char)
    shapes = [(input.size + 1,), (None,), (None,)][: 2 + offsets]
    return Checked(*shapes, codec=_charsets.codec_for(input_encoding), offsets=offsets)


decode.check(
    lambda input, input_encoding, replacement_char: check_decode(input, input_encoding, replacement_char, False)
)
decode_with_offsets.check(
    lambda input, input_encoding, replacement_char: check_decode(input, input_encoding, replacement_char, True)
)


@decode.kernel
@decode_with_offsets.kernel
def decode_kernel(
    input: Array, codec: str, errors: str, replacement_char: int, replace_control_characters: bool, offsets: bool
) -> tuple[Array, ...]:
    rows = input.ravel().tolist()
    texts = _charsets.decode_all(rows, codec)
    splits = np.fromiter(accumulate(map(len, texts), initial=0), np.int64, len(texts) + 1)
    codes = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), "<i4")
    bad = _charsets.is_mark(codes)
    if errors == "strict" and bad.any():
        _refuse_malformed(input, codec)
    if replace_control_characters:
        bad |= codes < 0x20
    values, row_splits = _mend(codes, splits, bad, errors, replacement_char)
    if not offsets:
        return row_splits, values
    if codec == "utf-8":
        starts = _charsets.utf8_starts(codes, splits)
    else:
        starts = np.array([start for row in rows for start in _charsets.starts_in(row, codec)], np.int64)
    return row_splits, values, starts[~bad] if errors == "ignore" else starts


encode = define(
    f"UnicodeEncode(input_values: int32, input_splits: Tsplits; {_OUTPUT_ENCODING}, {_ON_ERROR}) -> output: string",
    "Encodes each row of code points as a string.",
    Tsplits=INDICES.defaulting_to(int64),
)


@encode.check
def check_encode(input_values: Spec, input_splits: Spec, replacement_char: int) -> Checked:
    require_rank("input_values", input_values, 1)
    require_rank("input_splits", input_splits, 1)
    require(input_splits.size, "input_splits cannot be empty")
    return Checked((input_splits.size - 1,), replacement=ord(_replacement(replacement_char)))


@encode.kernel
def encode_kernel(
    input_values: Array, input_splits: Array, output_encoding: str, errors: str, replacement: int
) -> Array:
    row_bounds("input_splits", input_splits, input_values.size)
    bad = (input_values.view(np.uint32) > 0x10FFFF) | _charsets.is_mark(input_values)
    if errors == "strict" and bad.any():
        at = bad.argmax()
        raise status.InvalidArgumentError(f"input_values[{at}] = {input_values[at]} is not a Unicode character")
    codes, splits = _mend(input_values, input_splits, bad, errors, replacement)
    text = codes.astype("<u4").tobytes().decode("utf-32-le")
    return strings(_charsets.encode_all([text[start:end] for start, end in pairwise(splits.tolist())], output_encoding))


transcode = define(
    f"UnicodeTranscode(input: string; input_encoding: string, {_OUTPUT_ENCODING}, {_ON_ERROR}, {_CONTROLS})"
    " -> output: string",
    "Converts each string from a character set to a Unicode encoding.",
)


@transcode.check
def check_transcode(input: Spec, input_encoding: str, errors: str, replacement_char: int) -> Checked:
    template = _replacement(replacement_char).replace("\\", r"\\")
    return Checked(
        input.shape, codec=_charsets.codec_for(input_encoding), template="" if errors == "ignore" else template
    )


@transcode.kernel
def transcode_kernel(
    input: Array, codec: str, output_encoding: str, errors: str, template: str, replace_control_characters: bool
) -> Array:
    unwanted = _MARK_OR_CONTROL if replace_control_characters else _MARK

    def mend(data: bytes, text: str) -> str:
        if errors == "strict" and _MARK.search(text):
            _refuse_malformed(input, codec)
        if errors == "strict" and unwanted.search(text):
            raise status.InvalidArgumentError(f"input {data[:60]!r} has a control character, and errors is 'strict'")
        return unwanted.sub(template, text)

    rows = input.ravel().tolist()
    texts = _charsets.decode_all(rows, codec)
    if unwanted.search("".join(texts)):
        texts = list(map(mend, rows, texts))
    return strings(_charsets.encode_all(texts, output_encoding), input.shape)
