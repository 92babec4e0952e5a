"""The properties of characters that `unicodedata` lacks, from Unicode's own lists, and those that BERT defines."""

import unicodedata
from functools import cache
from itertools import chain


def _points(spans: str) -> list[range]:
    bounds = [span.split("-") for span in spans.split()]
    return [range(int(span[0], 16), int(span[-1], 16) + 1) for span in bounds]


WHITE_SPACE = frozenset(chain(*_points("9-D 20 85 A0 1680 2000-200A 2028-2029 202F 205F 3000")))
DEFAULT_IGNORABLE = _points(
    "AD 34F 61C 115F-1160 17B4-17B5 180B-180F 200B-200F 202A-202E 2060-206F 3164 FE00-FE0F FEFF FFA0 FFF0-FFF8 "
    "1BCA0-1BCA3 1D173-1D17A E0000-E0FFF"
)
_ASCII_MARKS = "21-2F 3A-40 5B-60 7B-7E"
_IDEOGRAPHS = "3400-4DBF 4E00-9FFF F900-FAFF 20000-2A6DF 2A700-2CEAF 2F800-2FA1F"
_END_OF_PUNCTUATION = 0x20000  # The planes from there on have none.

IN_WORD, SPACE, ALONE = range(3)  # As in the C kernel.


@cache
def word_classes() -> bytes:
    """Return how BERT splits at each code point: punctuation and ideographs stand alone. The rest are `IN_WORD`."""
    classes = bytearray(ALONE * (unicodedata.category(chr(point))[0] == "P") for point in range(_END_OF_PUNCTUATION))
    classes += bytes(0x10000)
    for span in _points(f"{_ASCII_MARKS} {_IDEOGRAPHS}"):
        classes[span.start : span.stop] = bytes([ALONE]) * len(span)
    for point in WHITE_SPACE:
        classes[point] = SPACE
    return bytes(classes)


@cache
def composing() -> tuple[frozenset[str], frozenset[str]]:
    """Return the characters that can be the first of a pair that composes, and those that can be the second."""
    firsts = {*map(chr, [*range(0x1100, 0x1113), *range(0xAC00, 0xD7A4, 28)])}  # Hangul composes by a formula.
    seconds = {*map(chr, chain(*_points("1161-1175 11A8-11C2")))}
    for character in map(chr, range(0x20000)):
        parts = unicodedata.decomposition(character).split()
        if len(parts) == 2 and parts[0][0] != "<" and unicodedata.is_normalized("NFC", character):
            firsts.add(chr(int(parts[0], 16)))
            seconds.add(chr(int(parts[1], 16)))
    return frozenset(firsts), frozenset(seconds)
