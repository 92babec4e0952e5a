"""Cases for compare_api.py. Each module here has a list `CASES`.

A case is a function of the module under test. The defaults of its other parameters are its inputs, which it gets as
tensors: `lambda tf, x=floats(3, 4): tf.reduce_sum(x, axis=1)`. It may return nests, and ragged and sparse tensors.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

MODES = ("eager", "gradient", "static", "sizes", "rank", "traced_gradient")


@dataclass(frozen=True)
class Case:
    """A case with options."""

    function: Callable[..., Any]
    skip: tuple[str, ...] = ()  # Modes in which it is not compared. Say why in a comment.
    values: bool = True  # False compares only types and shapes, as for random numbers.
    raises: bool = False  # Both must refuse it.
    tolerance: float | None = None


def eager(function: Callable[..., Any]) -> Case:
    """A case that cannot be traced, as when it makes variables."""
    return Case(function, skip=MODES[2:])


def no_gradient(function: Callable[..., Any]) -> Case:
    return Case(function, skip=("gradient", "traced_gradient"))


def ranked(function: Callable[..., Any]) -> Case:
    """A case that needs its inputs' ranks here, though not in TensorFlow."""
    return Case(function, skip=("rank",))


def raises(function: Callable[..., Any]) -> Case:
    return Case(function, raises=True)


_rng = np.random.default_rng(0)


def reseed() -> None:
    """Make a module's inputs independent of the modules before it."""
    _rng.bit_generator.state = np.random.default_rng(0).bit_generator.state


def floats(*shape: int, low: float = -2, high: float = 2, dtype: Any = np.float32) -> Any:
    return np.asarray(_rng.uniform(low, high, shape), dtype)


def positive(*shape: int, dtype: Any = np.float32) -> Any:
    return floats(*shape, low=0.2, high=3, dtype=dtype)


def complexes(*shape: int) -> Any:
    return np.asarray(floats(*shape) + 1j * floats(*shape), np.complex64)


def ints(*shape: int, low: int = 0, high: int = 5, dtype: Any = np.int32) -> Any:
    return np.asarray(_rng.integers(low, high, shape), dtype)


def bools(*shape: int) -> Any:
    return np.asarray(_rng.random(shape) < 0.5)
