"""Callables that give a variable its first value: `Variable(initializer(shape, dtype))`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import oprack
from oprack import DType, Tensor, as_dtype, float32
from oprack.pack import export
from oprack.pack.api import DTypeLike, Like


class _Initializer:
    def __call__(
        self, shape: Like, dtype: DTypeLike = None, *, partition_shape: Like = None, partition_offset: Like = None
    ) -> Tensor:
        """Return a value of this shape, or of `partition_shape` for one part of a variable."""
        return self._make(shape if partition_shape is None else partition_shape, as_dtype(dtype or self._usual_type()))

    def _usual_type(self) -> DType:
        return float32

    def _make(self, shape: Like, dtype: DType) -> Tensor:
        raise NotImplementedError

    def get_config(self) -> dict[str, Any]:
        """Return the arguments that `from_config` needs to make another like it."""
        return dict(vars(self))

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        """Make one from what `get_config` returned."""
        return cls(**{key: value for key, value in config.items() if key != "dtype"})


@export("zeros_initializer")
class Zeros(_Initializer):
    """Gives zeros."""

    def _make(self, shape: Like, dtype: DType) -> Tensor:
        return oprack.zeros(shape, dtype)


@export("ones_initializer")
class Ones(_Initializer):
    """Gives ones."""

    def _make(self, shape: Like, dtype: DType) -> Tensor:
        return oprack.ones(shape, dtype)


@export("constant_initializer")
class Constant(_Initializer):
    """Gives one number everywhere, or the elements of an array, reshaped."""

    def __init__(self, value: Like = 0, support_partition: bool = False) -> None:
        if oprack.is_tensor(value):
            raise TypeError("value must be a number, a list or a NumPy array, not a tensor")
        self.value = value

    def _usual_type(self) -> DType:
        return oprack.constant(self.value).dtype

    def _make(self, shape: Like, dtype: DType) -> Tensor:
        return oprack.constant(self.value, dtype, shape)


@export("random_normal_initializer")
@dataclass(eq=False)
class RandomNormal(_Initializer):
    """Gives normally distributed numbers: with a seed, the same ones each time."""

    mean: Like = 0.0
    stddev: Like = 0.05
    seed: int | None = None

    def _make(self, shape: Like, dtype: DType) -> Tensor:
        if not dtype.is_floating:
            raise ValueError(f"normally distributed numbers need a float type, not {dtype}")
        if self.seed is None:
            return oprack.random.normal(shape, self.mean, self.stddev, dtype)
        return oprack.random.stateless_normal(shape, [self.seed, 0], self.mean, self.stddev, dtype)


@export("random_uniform_initializer")
@dataclass(eq=False)
class RandomUniform(_Initializer):
    """Gives numbers from `minval` up to but not including `maxval`: with a seed, the same ones each time."""

    minval: Like = -0.05
    maxval: Like = 0.05
    seed: int | None = None

    def _make(self, shape: Like, dtype: DType) -> Tensor:
        if not dtype.is_floating and not dtype.is_integer:
            raise ValueError(f"uniform numbers need a float or integer type, not {dtype}")
        if self.seed is None:
            return oprack.random.uniform(shape, self.minval, self.maxval, dtype)
        return oprack.random.stateless_uniform(shape, [self.seed, 0], self.minval, self.maxval, dtype)
