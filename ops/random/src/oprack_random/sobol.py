"""The Sobol sequence, whose points fill the unit cube more evenly than random ones."""

from functools import cache, lru_cache
from importlib import resources

import numpy as np

from oprack import DType, errors, float32, float64
from oprack.pack import Array, TypeSet, define, require, scalar
from oprack_random._source import Shape

_MOST_DIMENSIONS, _BITS = 21200, 31

sobol = define(
    "SobolSample(dim: static int32, num_results: static int32, skip: static int32; dtype: type = float32)"
    " -> samples: dtype",
    "Gives points of the Sobol sequence in `dim` dimensions, after the origin and `skip` more.",
    dtype=TypeSet([float32, float64]),
)
sobol.not_differentiable()


@sobol.check
def check_sobol(dim: Array, num_results: Array, skip: Array) -> Shape:
    width, count, start = scalar("dim", dim), scalar("num_results", num_results), scalar("skip", skip)
    require(1 <= width <= _MOST_DIMENSIONS, f"dim must be in [1, {_MOST_DIMENSIONS}], not {width}")
    require(count >= 1, f"num_results must be positive, not {count}")
    require(0 <= start < 2**_BITS - 1 - count, f"skip must be in [0, 2**31 - 1 - num_results), not {start}")
    return count, width


@sobol.kernel
def sobol_kernel(skip: Array, output_shape: Shape, dtype: DType) -> Array:
    """In Gray code order, each point differs from the last by the direction of the bit that flips."""
    (count, width), start = output_shape, skip.item()
    directions, numbers = _directions(width), np.arange(start + 1, start + 1 + count)
    steps = directions[np.log2(numbers & -numbers).astype(np.int64)]
    steps[0] ^= np.bitwise_xor.reduce(directions[((start ^ start >> 1) >> np.arange(_BITS)) & 1 == 1])
    return np.minimum(np.bitwise_xor.accumulate(steps) / 2**_BITS, np.nextafter(dtype.numpy.type(1), 0))


@lru_cache(8)
def _directions(width: int) -> Array:
    """Return a row for each bit. A dimension's polynomial says how its later numbers follow from its first."""
    polynomials, firsts = (table[:width].astype(np.int64) for table in _tables())
    degrees, columns = np.log2(polynomials).astype(np.int64), np.arange(width)
    numbers = np.ones((_BITS, width), np.int64)
    for bit in range(_BITS):
        value = numbers[np.maximum(bit - degrees, 0), columns]
        for back in range(1, min(bit, degrees.max()) + 1):
            value ^= (back <= degrees) * (polynomials >> np.maximum(degrees - back, 0) & 1) * numbers[
                bit - back
            ] << back
        numbers[bit, 1:] = np.where(bit < degrees, firsts[:, min(bit, firsts.shape[1] - 1)], value)[1:]
    return (numbers << np.arange(_BITS)[::-1, None]).astype(np.uint32)


@cache
def _tables() -> tuple[Array, Array]:
    """Read Joe and Kuo's (2008) numbers from SciPy. Its own sampler would take minutes to skip far."""
    try:
        path = resources.files("scipy") / "stats" / "_sobol_direction_numbers.npz"
    except ModuleNotFoundError:
        raise errors.UnimplementedError("the Sobol sequence needs SciPy: pip install 'oprack[sobol]'") from None
    with path.open("rb") as file, np.load(file) as tables:
        return tables["poly"], tables["vinit"]
