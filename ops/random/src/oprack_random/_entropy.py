"""The source for calls with no seed. Nobody can expect a particular stream of those, so it is the fastest at hand."""

import math
import os
import threading

import numpy as np

from oprack import DType
from oprack.pack import Array
from oprack.pack.runtime import kernels_of
from oprack_random._philox import Philox
from oprack_random._source import TRUNCATION, BitSource, Shape, fraction_bits, to_unit, working_type

_FEW = 10_000  # For more values than this, the C kernel of Philox repays the cost of calling it.
_threads = threading.local()  # A generator for each, so that none waits and no lock is held across a fork.

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: vars(_threads).clear())


class Entropy(BitSource):
    def generator(self) -> np.random.Generator:
        if not hasattr(_threads, "generator"):
            _threads.generator = np.random.Generator(np.random.SFC64())
        generator: np.random.Generator = _threads.generator
        return generator

    def bits(self, shape: Shape, size: int) -> Array:
        count = math.prod(shape)
        words: Array = self.generator().bit_generator.random_raw(-(-count * size // 8))
        return words.view(f"u{size}")[:count].reshape(shape)

    def uniform(self, shape: Shape, dtype: DType) -> Array:
        if math.prod(shape) > _FEW and kernels_of("_PhiloxDraw")[0].language == "C":
            key, high = self.bits((2,), 8).tolist()
            return Philox(key, high << 64).uniform(shape, dtype)
        bits = self.bits(shape, working_type(dtype).size)
        bits &= 2 ** fraction_bits(dtype) - 1
        return to_unit(bits, dtype)

    def normal(self, shape: Shape, dtype: DType) -> Array:
        return self.generator().standard_normal(shape, working_type(dtype).numpy)

    def truncated_normal(self, shape: Shape, dtype: DType) -> Array:
        values = self.normal((math.prod(shape),), dtype)
        outside = np.flatnonzero(np.abs(values) >= TRUNCATION)
        while outside.size:
            values[outside] = self.normal(outside.shape, dtype)
            outside = outside[np.abs(values[outside]) >= TRUNCATION]
        return values.reshape(shape)

    def permutation(self, size: int) -> Array:
        return self.generator().permutation(size)
