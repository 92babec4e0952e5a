"""What the ops on batches of images, [batch, height, width, channels], have in common."""

from collections.abc import Iterator

import numpy as np

from oprack import DType, uint32, uint64
from oprack.pack import REALS, Array, Ints, Spec, require, require_allocatable, require_rank

PIXELS = REALS - uint32 - uint64
MAX_SIDE = 2**24  # Coordinates are float32, which cannot count further.
BLOCK = 2**16  # So many elements, and their temporaries, stay in the cache.


def require_images(name: str, images: Spec) -> None:
    require_rank(name, images, 4)
    require_sides(f"the height and width of {name}", images.shape[1:3])


def require_sides(name: str, sides: Ints) -> None:
    require(all(side > 0 for side in sides), f"{name} must be positive, not {list(sides)}")
    require(all(side <= MAX_SIDE for side in sides), f"{name} must be at most {MAX_SIDE}, not {list(sides)}")


def sized(name: str, size: Array, batch: int, channels: int, dtype: DType) -> tuple[int, int, int, int]:
    """Return the shape of a batch whose height and width are given by the input `size`."""
    require(size.shape == (2,), f"{name} must be [height, width], but has shape {list(size.shape)}")
    height, width = size.tolist()
    if height > 0 and width > 0:
        require_allocatable((batch, height, width, channels), dtype)
    require_sides(name, (height, width))
    return batch, height, width, channels


def blocks(count: int, cost: int) -> Iterator[slice]:
    """Split `count` items, of `cost` elements each, into slices that fit the cache."""
    step = max(1, BLOCK // max(cost, 1))
    return (slice(start, start + step) for start in range(0, count, step))


def round_half_away(x: Array) -> Array:
    whole = np.trunc(x)
    return np.asarray(whole + np.trunc(2 * (x - whole)))


def lerp(low: Array, high: Array, fraction: Array) -> Array:
    """Interpolate in the memory of `high`. Unlike a weighted sum, this form keeps a flat colour exact."""
    high -= low
    high *= fraction
    high += low
    return high


def weighted(values: Array, weights: Array) -> Array:
    """Multiply so that a weight of zero masks even an infinity or a NaN."""
    return np.where(weights == 0, 0, values * weights)


def is_spoilt(result: Array, source: Array) -> bool:
    """Whether a fast path met an infinity or a NaN, or overflowed, so that a careful one has to decide."""
    return source.dtype.kind == "f" and not np.isfinite(result).all()
