"""A window on each image, with noise where it overhangs."""

import numpy as np

from oprack.pack import Array, Ints, Op, Spec, define, require, require_rank

SIGNATURE = (
    "(input: float32, size: static int32, offsets: float32; centered: bool = True, normalized: bool = True,"
    " uniform_noise: bool = True, noise: 'uniform' | 'gaussian' | 'zero' | '' = 'uniform') -> glimpse: float32"
)


def check_glimpse(input: Spec, size: Array, offsets: Spec) -> Ints:
    require_rank("input", input, 4)
    require(size.shape == (2,) and size.min() >= 0, f"size must be a height and a width, not {size.tolist()}")
    require(
        offsets.shape == (input.shape[0], 2),
        f"offsets must have shape [{input.shape[0]}, 2], not {list(offsets.shape)}",
    )
    return input.shape[0], *size.tolist(), input.shape[3]


def background(image: Array, noise: str, shape: Ints) -> Array:
    """Return noise within the range of the image, or if gaussian, like each of its channels."""
    if noise == "zero" or not image.size:
        return np.zeros(shape, np.float32)
    generator = np.random.default_rng()
    if noise == "uniform":
        return np.asarray(image.min() + np.ptp(image) * generator.random(shape, np.float32))
    values = image.mean((0, 1)) + image.std((0, 1)) * generator.standard_normal(shape, np.float32)
    return np.asarray(values.clip(image.min((0, 1)), image.max((0, 1))))


def glimpses(op: Op, is_v2: bool) -> None:
    op.check(check_glimpse)
    op.not_differentiable()

    @op.kernel
    def glimpse_kernel(
        input: Array,
        size: Array,
        offsets: Array,
        centered: bool,
        normalized: bool,
        uniform_noise: bool,
        noise: str,
        output_shape: Ints,
    ) -> Array:
        require(np.isfinite(offsets).all(), "offsets must be finite")
        sides, half = np.array(input.shape[1:3], np.float32), size.astype(np.float32) / 2
        corners = offsets * sides if normalized else offsets
        if centered:
            corners = (corners / 2 if normalized or not is_v2 else corners) + sides / 2
        if not is_v2 or (centered and normalized):
            corners = corners - half
        result = np.empty(output_shape, np.float32)
        for image, glimpse, corner in zip(input, result, corners.clip(-(2**40), 2**40).astype(np.int64)):
            (top, left), (y, x) = np.maximum(corner, 0), np.maximum(-corner, 0)
            bottom, right = np.maximum(corner + size, 0)
            seen = image[top:bottom, left:right]
            if seen.shape != glimpse.shape:
                glimpse[:] = background(image, noise or ("uniform" if uniform_noise else "gaussian"), glimpse.shape)
            glimpse[y : y + seen.shape[0], x : x + seen.shape[1]] = seen
        return result


glimpses(define(f"ExtractGlimpse{SIGNATURE}", "Cuts a window around each image's offset.", stateful=True), False)
glimpses(
    define(
        f"ExtractGlimpseV2{SIGNATURE}",
        "Is ExtractGlimpse, but an offset is the window's corner unless it is both centered and normalized.",
        stateful=True,
    ),
    True,
)
