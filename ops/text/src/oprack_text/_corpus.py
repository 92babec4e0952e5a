"""A batch of strings as one buffer, so that NumPy can split all of them at once."""

from collections.abc import Callable

import numpy as np

from oprack.pack import Array
from oprack_text._rows import splits_of, strings

CODE_POINTS = 0x110000


def decoded(data: bytes) -> str:
    """Each byte that is not UTF-8 becomes a lone surrogate, which has no properties, and which `encoded` restores."""
    return data.decode("utf-8", "surrogateescape")


def encoded(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def runs(is_member: Array) -> tuple[Array, Array]:
    """Return where each run of True starts and ends."""
    edges = np.flatnonzero(np.diff(is_member, prepend=False, append=False))
    return edges[::2], edges[1::2]


class Corpus:
    """The strings, each followed by a separator that keeps a broken character from joining the next string."""

    def __init__(self, texts: list[bytes]) -> None:
        self.data = b"\n".join([*texts, b""])
        self.bounds = splits_of([len(text) + 1 for text in texts])

    def characters(self) -> tuple[Array, Array, Array]:
        """Return the code points, the offset of each and of the end, and which of them are separators."""
        if self.data.isascii():
            return np.frombuffer(self.data, np.uint8), np.arange(len(self.data) + 1), self.bounds[1:] - 1
        points = np.frombuffer(decoded(self.data).encode("utf-32-le", "surrogatepass"), "<u4")
        widths = (points >= 0x80).view(np.uint8) + (points >= 0x800) + (points >= 0x10000) + np.uint8(1)
        widths[points >> 8 == 0xDC] = 1
        offsets = splits_of(widths)
        return points, offsets, np.searchsorted(offsets, self.bounds[1:] - 1)

    def slices(self, starts: Array, ends: Array) -> list[bytes]:
        data = self.data
        return [data[start:end] for start, end in zip(starts.tolist(), ends.tolist())]

    def tokens(self, starts: Array, ends: Array) -> tuple[Array, Array, Array, Array]:
        """Return the text of sorted spans, their starts and ends within their own strings, and the row splits."""
        splits = np.searchsorted(starts, self.bounds)
        origins = np.repeat(self.bounds[:-1], np.diff(splits))
        return strings(self.slices(starts, ends)), starts - origins, ends - origins, splits


class CharacterTable:
    """A small number for each code point, computed when that is first seen."""

    def __init__(self, classify: Callable[[str], int]) -> None:
        self._classify = classify
        self._known = np.zeros(CODE_POINTS, np.uint8)  # One more than the number. Untouched pages take no memory.

    def __getitem__(self, points: Array) -> Array:
        found: Array = self._known.take(points)
        if not found.all():
            new = np.unique(points[found == 0])
            self._known[new] = [self._classify(chr(point)) + 1 for point in new.tolist()]
            found = self._known.take(points)
        return found - np.uint8(1)
