"""Drawing the outlines of boxes."""

import numpy as np

from oprack import float16, float32
from oprack.pack import Array, Ints, Spec, TypeSet, define, require, require_rank, together

TYPES = TypeSet([float16, float32]).defaulting_to(float32)
# Yellow, blue, red, lime, purple, olive, maroon, navy, aqua and fuchsia, in halves of full brightness.
_COLORS = "220 002 200 020 101 110 100 001 022 202"
PALETTE = np.array([[*map(int, rgb), 2] for rgb in _COLORS.split()]) / 2

draw = define(
    "DrawBoundingBoxes(images: T, boxes: float32) -> output: T",
    "Outlines each image's boxes, given as fractions [top, left, bottom, right], in ten colours by turns.",
    T=TYPES,
)
draw_v2 = define(
    "DrawBoundingBoxesV2(images: T, boxes: float32, colors: float32) -> output: T",
    "Is DrawBoundingBoxes with a row of colors for each box by turns.",
    T=TYPES,
)


@draw.check
def check_draw(images: Spec, boxes: Spec) -> Ints:
    require_rank("images", images, 4)
    require(images.shape[3] in (1, 3, 4), f"images must have 1, 3 or 4 channels, not {images.shape[3]}")
    require(
        boxes.rank == 3 and boxes.shape[0] == images.shape[0] and boxes.shape[2] == 4,
        f"boxes must have shape [{images.shape[0]}, boxes, 4], not {list(boxes.shape)}",
    )
    return images.shape


@draw_v2.check
def check_draw_v2(images: Spec, boxes: Spec, colors: Spec) -> Ints:
    channels = check_draw(images, boxes)[3]
    require(
        colors.rank == 2 and colors.shape[1] >= channels,
        f"colors must be a matrix of at least {channels} columns, but has shape {list(colors.shape)}",
    )
    return images.shape


@draw_v2.kernel
def draw_kernel(images: Array, boxes: Array, colors: Array) -> Array:
    result, (height, width, channels) = images.copy(), images.shape[1:]
    colors = colors if len(colors) else PALETTE
    corners = (boxes * np.array([height - 1, width - 1] * 2, np.float32)).clip(-1, 2**31)
    for image, listed in zip(result, np.trunc(corners).tolist()):
        for number, box in enumerate(listed):
            if box[0] <= box[2] and box[1] <= box[3]:  # Which a NaN is not.
                top, left, bottom, right = map(int, box)
                rows, columns = slice(max(top, 0), bottom + 1), slice(max(left, 0), right + 1)
                color = colors[number % len(colors), :channels]
                image[[y for y in (top, bottom) if 0 <= y < height], columns] = color
                image[rows, [x for x in (left, right) if 0 <= x < width]] = color
    return result


draw.kernel(lambda images, boxes: draw_kernel(images, boxes, PALETTE))
together(draw, draw_v2).not_differentiable()
