"""What the random ops ask of a generator."""

from abc import ABC, abstractmethod
from typing import TypeAlias

import numpy as np

from oprack import DType, bfloat16, float16, float32, float64, raw_ops
from oprack.pack import Array
from oprack.pack.runtime import array_of

Shape: TypeAlias = tuple[int, ...]

TRUNCATION = 2.0  # In standard deviations.


class BitSource(ABC):
    """The random numbers of one call. Floats come as float32, which the dispatcher rounds, unless they are float64."""

    @abstractmethod
    def bits(self, shape: Shape, size: int) -> Array:
        """Return an array of unsigned integers of 4 or 8 bytes."""

    @abstractmethod
    def uniform(self, shape: Shape, dtype: DType) -> Array:
        """Return values in [0, 1) that `dtype` holds exactly, so that none rounds up to 1."""

    @abstractmethod
    def normal(self, shape: Shape, dtype: DType) -> Array: ...

    @abstractmethod
    def truncated_normal(self, shape: Shape, dtype: DType) -> Array: ...

    def integers(self, shape: Shape, low: Array, high: Array) -> Array:
        bits = self.bits(shape, low.itemsize).reshape(-1)
        span = bits.dtype.type(max(int(high) - int(low), 1))
        bits = bits - bits // span * span  # NumPy vectorises division by a scalar, but not the remainder.
        bits += low.view(bits.dtype)
        return bits.view(low.dtype).reshape(shape)

    def permutation(self, size: int) -> Array:
        """Return the order that results from swapping each position in turn with itself or a later one."""
        return array_of(raw_ops._Permutation(words=self.bits((size,), 4)))

    def generator(self) -> "np.random.Generator":
        """Return a NumPy generator that this source has seeded, for the distributions that need rejection."""
        return np.random.Generator(np.random.SFC64(self.bits((4,), 4)))


def working_type(dtype: DType) -> DType:
    return float64 if dtype is float64 else float32


def fraction_bits(dtype: DType) -> int:
    return 52 if dtype is float64 else 10 if dtype is float16 else 7 if dtype is bfloat16 else 23


def to_unit(integers: Array, dtype: DType) -> Array:
    """Scale integers of `fraction_bits(dtype)` bits into [0, 1)."""
    values = integers.view(f"i{integers.itemsize}").astype(working_type(dtype).numpy)
    values *= 2.0 ** -fraction_bits(dtype)
    return values


def box_muller(first: Array, second: Array) -> tuple[Array, Array]:
    """Turn two uniform values into two independent normal ones."""
    radius = np.sqrt(-2 * np.log(np.maximum(first, 1e-7)))
    angle = np.multiply(second, 2 * np.pi, np.empty_like(radius), dtype=np.float64)
    return np.sin(angle) * radius, np.cos(angle) * radius
