"""Random crops that keep enough of some object in view."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from oprack import int8, int16, raw_ops, uint8, uint32
from oprack.pack import INDICES, Array, Checked, Spec, define, provided, require, require_rank, together
from oprack.pack.runtime import Call

SIZES = INDICES | uint8 | int8 | int16
INPUTS, SEEDS = "image_size: T, bounding_boxes: float32", "seed: int = 0, seed2: int = 0"
LIMITS = (
    "aspect_ratio_range: list[float] = [0.75, 1.33], area_range: list[float] = [0.05, 1.0], max_attempts: int = 100,"
    " use_image_if_no_bounding_boxes: bool = False) -> begin: T, size: T, bboxes: float32"
)
MOST_ATTEMPTS = 10_000  # A later one has no real chance, and a user is waiting.
BOXES_AT_A_TIME = 1 << 14  # Few enough to stay in the cache.

v1 = define(
    f"SampleDistortedBoundingBox({INPUTS}; {SEEDS}, min_object_covered: float = 0.1, {LIMITS}",
    "Draws a crop that covers enough of one of the boxes, as Slice's arguments and as a box; or gives the whole image.",
    stateful=True,
    T=SIZES,
)
v2 = define(
    f"SampleDistortedBoundingBoxV2({INPUTS}, min_object_covered: float32; {SEEDS}, {LIMITS}",
    "Is SampleDistortedBoundingBox with min_object_covered given as a tensor.",
    stateful=True,
    T=SIZES,
)
stateless = define(
    f"StatelessSampleDistortedBoundingBox({INPUTS}, min_object_covered: float32, seed: Tseed; {LIMITS}",
    "Is SampleDistortedBoundingBoxV2, the same for the same seed.",
    T=SIZES,
    Tseed=INDICES,
)
together(v1, v2, stateless).not_differentiable()


class Crop(NamedTuple):
    top: int
    left: int
    height: int
    width: int


@together(v1, v2, stateless).check
def check_sample(
    image_size: Spec,
    bounding_boxes: Spec,
    aspect_ratio_range: tuple[float, ...],
    area_range: tuple[float, ...],
    max_attempts: int,
) -> Checked:
    require(image_size.shape == (3,), f"image_size must have shape [3], not {list(image_size.shape)}")
    require_rank("bounding_boxes", bounding_boxes, 3)
    require(
        bounding_boxes.shape[2] == 4, f"bounding_boxes must have shape [batch, n, 4], not {list(bounding_boxes.shape)}"
    )
    for name, pair, most in ("aspect_ratio_range", aspect_ratio_range, 1e30), ("area_range", area_range, 1):
        is_valid = len(pair) == 2 and all(0 < value <= most for value in pair)
        require(is_valid, f"{name} must be two numbers in (0, {most}], not {list(pair)}")
    require(max_attempts > 0, f"max_attempts must be positive, not {max_attempts}")
    return Checked((3,), (3,), (1, 1, 4))


@together(v1, v2).kernel
def stateful_kernel(
    image_size: Array, bounding_boxes: Array, min_object_covered: Array | float, call: Call
) -> tuple[Array, ...]:
    drawn = provided("random", "next_seed")(call)
    return sample_kernel(image_size, bounding_boxes, np.asarray(min_object_covered), drawn, call)


@stateless.kernel
def sample_kernel(
    image_size: Array, bounding_boxes: Array, min_object_covered: Array, seed: Array, call: Call
) -> tuple[Array, ...]:
    height, width, _ = image_size.tolist()
    require(seed.shape == (2,), f"seed must have shape [2], not {list(seed.shape)}")
    require(0 < min(height, width) <= max(height, width) < 2**31, f"image_size must be positive, not {image_size}")
    require_rank("min_object_covered", min_object_covered, 0)
    require(min_object_covered >= 0, f"min_object_covered cannot be negative: {min_object_covered}")
    require(
        bounding_boxes.min(initial=0) >= 0 and bounding_boxes.max(initial=0) <= 1, "bounding_boxes must be in [0, 1]"
    )
    require(
        bounding_boxes.size or call.attrs["use_image_if_no_bounding_boxes"],
        "bounding_boxes is empty; set use_image_if_no_bounding_boxes to take the whole image as the object",
    )
    sides = np.array([height, width] * 2, np.float32)
    given = bounding_boxes.reshape(-1, 4) if bounding_boxes.size else np.array([[0, 0, 1, 1]])
    edges = given.T.astype(np.float32, order="C")
    edges *= sides[:, None]
    edges = np.trunc(edges, edges) if max(height, width) <= 2**24 else edges.astype(np.int64)  # Each holds any pixel.
    areas = areas_of(edges[:2], edges[2:])
    areas[areas < 1] = np.nan  # Such a box never counts.
    words, chosen = random_words(seed), Crop(0, 0, height, width)
    for _ in range(min(call.attrs["max_attempts"], MOST_ATTEMPTS)):
        crop = propose(words, height, width, call.attrs["aspect_ratio_range"], call.attrs["area_range"])
        if crop and covers(crop, edges, areas, min_object_covered):
            chosen = crop
            break
    top, left, rows, columns = chosen
    box = np.array([top, left, top + rows, left + columns], np.float32) / sides
    return np.array([top, left, 0]), np.array([rows, columns, -1]), box.reshape(1, 1, 4)


def random_words(seed: Array) -> Iterator[int]:
    """Yield the seed's stream. Each refill draws it from the start, twice as far."""
    start, stop = 0, 64
    while True:
        yield from raw_ops.StatelessRandomUniformFullInt(shape=[stop], seed=seed, dtype=uint32).numpy()[start:].tolist()
        start, stop = stop, 2 * stop


def below(words: Iterator[int], limit: int) -> int:
    """Draw from [0, limit), skipping the few words that would favour the low results."""
    return next(word % limit for word in words if word >= 2**32 % limit)


def propose(
    words: Iterator[int], height: int, width: int, ratios: tuple[float, ...], areas: tuple[float, ...]
) -> Crop | None:
    """Draw a ratio of width to height, then a height that gives an allowed area, then a place. All in float32."""
    low, high = np.array(ratios, np.float32)
    ratio = np.float32(next(words) % 2**23 / 2**23) * (high - low) + low
    least, most = np.array(areas, np.float32) * width * height
    if least > most or ratio <= 0:
        return None
    rows, tallest = (round(min(np.sqrt(area / ratio), 2**31)) for area in (least, most))
    if np.rint(tallest * ratio) > width:
        tallest = int((width + 0.5 - 1e-7) / float(ratio))
        tallest -= round(tallest * ratio) > width
    tallest = min(tallest, height)
    rows = tallest if rows >= tallest else rows + below(words, tallest - rows + 1)
    rows += bool(rows * np.rint(rows * ratio) < least)
    rows -= bool(rows * np.rint(rows * ratio) > most)
    columns = round(min(rows * ratio, 2**31))
    if not (least <= np.float32(rows * columns) <= most and 0 < rows <= height and 0 < columns <= width):
        return None
    top, left = (below(words, spare) if spare else 0 for spare in (height - rows, width - columns))
    return Crop(top, left, rows, columns)


def areas_of(low: Array, high: Array) -> Array:
    """Return the areas of boxes from their corners, which are [2, boxes]."""
    rows, columns = high - low
    return np.asarray(rows * columns, np.float32)


def covers(crop: Crop, edges: Array, areas: Array, fraction: Array) -> bool:
    start = np.array([[crop.top], [crop.left]], edges.dtype)
    stop = start + np.array([[crop.height], [crop.width]], edges.dtype)
    for at in range(0, len(areas), BOXES_AT_A_TIME):
        part = slice(at, at + BOXES_AT_A_TIME)
        low = np.maximum(edges[:2, part], start)
        shared = areas_of(low, np.maximum(np.minimum(edges[2:, part], stop), low))
        if (shared / areas[part] >= fraction).any():
            return True
    return False
