"""Reads GIF."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from oprack.pack import Array
from oprack_image.codecs._files import Cursor, corrupt, decompress, pixels_of, require_size

EXTENSION, IMAGE, TRAILER, CONTROL = b"!", b",", b";", b"\xf9"
CLEAR, RESTORE = 2, 3  # The disposal methods that undo a frame before the next is painted.


@dataclass
class Frame:
    left: int
    top: int
    width: int
    height: int
    interlaced: bool
    palette: bytes
    transparent: int | None
    disposal: int
    code_size: int
    compressed: bytes

    def area(self, canvas: Array) -> Array:
        return canvas[self.top : self.top + self.height, self.left : self.left + self.width]

    def paint(self, canvas: Array) -> None:
        codec = ("gif", self.code_size, self.interlaced, -1)
        indices = pixels_of(decompress("GIF", "P", self.height, self.width, self.compressed, *codec))
        area = self.area(canvas)
        indices = indices[: area.shape[0], : area.shape[1], 0]
        colors = np.frombuffer(self.palette, np.uint8).reshape(-1, 3)
        # No -1 for "none": NumPy 2.1 and 2.2 can crash when they compare bytes with a number outside their range.
        is_shown = None if self.transparent is None else indices != self.transparent
        if len(colors) < 256 and int((indices if is_shown is None else indices * is_shown).max(initial=0)) >= len(
            colors
        ):
            raise corrupt("GIF", f"a pixel is not among the {len(colors)} colours of its palette")
        painted = colors.take(indices, 0, mode="clip")
        if is_shown is None:
            area[:] = painted
        else:
            area ^= (area ^ painted) * is_shown.repeat(3, 1).reshape(area.shape)  # A masked copy, without branches.


def _palette(cursor: Cursor, flags: int) -> bytes:
    return cursor.read(6 << (flags & 7)) if flags & 0x80 else b""


def _blocks(cursor: Cursor) -> bytes:
    """Read a chain of blocks, each with its length in front."""
    data, end = cursor.data, cursor.at
    while end < len(data) and data[end]:
        end += data[end] + 1
    return cursor.read(end + 1 - cursor.at)


def _frames(data: bytes) -> Iterator[Frame]:
    cursor = Cursor("GIF", data, 6)
    shared = _palette(cursor, cursor.unpack("<4xB2x")[0])
    transparent, disposal = None, 0
    while (kind := cursor.read(1)) != TRAILER:
        if kind == EXTENSION:
            label, body = cursor.read(1), _blocks(cursor)
            if label == CONTROL and body[0] == 4:
                transparent, disposal = body[4] if body[1] & 1 else None, body[1] >> 2 & 7
        elif kind == IMAGE:
            left, top, width, height, flags = cursor.unpack("<4HB")
            palette, code_size = _palette(cursor, flags) or shared, cursor.read(1)[0]
            require_size("GIF", height, width)
            if not palette or not 1 <= code_size <= 8:
                raise corrupt("GIF", f"a frame has {len(palette) // 3} colours and a code size of {code_size}")
            interlaced = bool(flags & 0x40)
            yield Frame(
                left, top, width, height, interlaced, palette, transparent, disposal, code_size, _blocks(cursor)
            )
            transparent, disposal = None, 0
            if cursor.at == len(data):  # Some programs write no trailer.
                return
        elif kind != b"\0":
            raise corrupt("GIF", f"byte {cursor.at - 1} starts no known block")


def read(data: bytes, first_only: bool) -> Array:
    """Return the frames, each painted over what the last leaves, on a black canvas as large as the largest."""
    frames = list(_frames(data))
    if not frames:
        raise corrupt("GIF", "it has no frames")
    height, width = max(frame.height for frame in frames), max(frame.width for frame in frames)
    frames = frames[:1] if first_only else frames
    require_size("GIF", height, width, len(frames))
    result = np.zeros((len(frames), height, width, 3), np.uint8)
    canvas = result[0].copy()
    for frame, shown in zip(frames, result):
        shown[:] = canvas
        frame.paint(shown)
        if frame.disposal != RESTORE:
            frame.area(canvas)[:] = 0 if frame.disposal == CLEAR else frame.area(shown)
    return result
