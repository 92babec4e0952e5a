"""Normal samples between any bounds."""

import numpy as np

from oprack.pack import Array, require


def between(generator: np.random.Generator, size: int, *given: Array) -> Array:
    """Draw `size` values in all: a row for each of the given means, deviations, lower bounds and upper bounds."""
    parameters = np.broadcast_arrays(*(np.reshape(x, (-1, 1)) for x in given))
    mean, deviation, least, greatest = np.array(parameters, np.float64)
    low, high = (least - mean) / deviation, (greatest - mean) / deviation
    is_valid = (deviation > 0) & (least < greatest) & np.isfinite(mean + deviation) & (low < np.inf) & (high > -np.inf)
    at = is_valid.argmin()
    require(
        is_valid.all(),
        f"means {mean[at, 0]}, stdevs {deviation[at, 0]}, minvals {least[at, 0]} and maxvals {greatest[at, 0]} "
        "are no distribution: stdevs must be positive, and minvals less than maxvals",
    )
    sign = np.where(high <= 0, -1.0, 1.0)  # Mirror a left tail into a right one.
    low, high = np.minimum(sign * low, sign * high), np.maximum(sign * low, sign * high)
    standard = _standard_between(generator, low.ravel(), high.ravel(), size // len(low))
    return np.asarray(mean + sign * deviation * standard).clip(least, greatest)


def _standard_between(generator: np.random.Generator, lows: Array, highs: Array, count: int) -> Array:
    """Draw a row for each interval, by rejection from the proposal that suits it (Robert, 1995)."""

    def normal(low: Array, high: Array, size: int) -> tuple[Array, Array]:
        x = generator.standard_normal(size)
        return x, (low <= x) & (x <= high)

    def uniform(low: Array, high: Array, size: int) -> tuple[Array, Array]:
        x, mode = low + (high - low) * generator.random(size), np.maximum(low, 0)
        return x, (x - mode) * (x / 2 + mode / 2) <= generator.standard_exponential(size)

    def exponential(low: Array, high: Array, size: int) -> tuple[Array, Array]:
        rate = low / 2 + np.hypot(low / 2, 1)
        excess = generator.standard_exponential(size) / rate
        is_likely = (excess - 1 / rate) ** 2 / 2 <= generator.standard_exponential(size)
        return low + excess, is_likely & (low + excess <= high)

    is_narrow = (highs - lows) * np.maximum(lows, 1) < 1.5
    choices = np.where(is_narrow, 0, np.where(lows < 0, 1, 2))  # Each accepts more than a third.
    values = np.empty(len(lows) * count)
    for choice, propose in enumerate((uniform, normal, exponential)):
        pending = np.flatnonzero(np.repeat(choices == choice, count))
        while pending.size:
            rows = pending // count if len(lows) > 1 else 0
            values[pending], is_accepted = propose(lows[rows], highs[rows], pending.size)
            pending = pending[~is_accepted]
    return values.reshape(len(lows), count)
