"""The arithmetic of sliding windows."""

from __future__ import annotations

from oprack._sizes import larger
from oprack.pack._checks import require


def window_extent(
    size: int, window: int, stride: int, dilation: int, padding: str | tuple[int, int]
) -> tuple[int, int, int]:
    """Return the output size and the padding before and after, along one axis.

    `padding` is "SAME", "VALID", or the two amounts.
    """
    require(stride > 0, f"strides must be positive, not {stride}")
    require(dilation > 0, f"dilations must be positive, not {dilation}")
    span = (window - 1) * dilation + 1
    if padding == "SAME":
        count = -(-size // stride)
        total = larger((count - 1) * stride + span - size, 0)
        return count, total // 2, total - total // 2
    before, after = (0, 0) if isinstance(padding, str) else padding
    require(before >= 0 and after >= 0, f"paddings cannot be negative: {[before, after]}")
    room = size + before + after - span + stride
    # TensorFlow divides towards zero, so a window that overhangs a little gives an empty output, not an error.
    require(room > -stride, f"a window of {span} does not fit in a padded size of {size + before + after}")
    return larger(room, 0) // stride, before, after
