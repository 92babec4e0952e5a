"""The random numbers of shuffles: Philox streams, so a position in one is a single number."""

from __future__ import annotations

import numpy as np

import oprack
from oprack import raw_ops
from oprack.pack import Array
from oprack.pack.runtime import array_of

_PHILOX = 1
_MASK = 2**64 - 1
_FEWEST, _MOST = 32, 1 << 15  # Numbers made at a time. A stream that is used more makes more.


class Stream:
    """Random 32-bit numbers."""

    def __init__(self, seed: int, seed2: int, position: int = 0) -> None:
        self.seed, self.seed2, self.position = seed, seed2, position
        self._made: tuple[int, Array] = position, np.empty(0, np.int64)

    def take(self, count: int) -> Array:
        start, numbers = self._made
        if self.position + count > start + len(numbers):
            start = self.position // 4 * 4
            words = raw_ops.StatelessRandomUniformFullIntV2(
                shape=[max(count + 4, min(8 * len(numbers), _MOST), _FEWEST)],
                key=np.array([self.seed & _MASK], np.uint64),
                counter=np.array([start // 4, self.seed2 & _MASK], np.uint64),
                alg=_PHILOX,
                dtype=oprack.uint32,
            )
            numbers = array_of(words).astype(np.int64)
            self._made = start, numbers
        at = self.position - start
        self.position += count
        return numbers[at : at + count]

    def save(self) -> list[int]:
        return [self.seed, self.seed2, self.position]


class Seeds:
    """Gives each pass over a dataset its stream: a new one if it `varies`, and otherwise always the same."""

    def __init__(self, seed: int, seed2: int, varies: bool) -> None:
        if not seed and not seed2:  # Unseeded ops follow `random.set_seed`, or else the system's entropy.
            bounds = np.array([1, 2**62])
            seed, seed2 = array_of(raw_ops.RandomUniformInt(shape=[2], minval=bounds[0], maxval=bounds[1])).tolist()
        self.varies = varies
        self.source = Stream(seed, seed2)

    def next_stream(self) -> Stream:
        return Stream(*self.source.take(2).tolist()) if self.varies else Stream(self.source.seed, self.source.seed2)

    def save(self) -> list[int]:
        return self.source.save()

    def restore(self, state: list[int]) -> None:
        self.source = Stream(*state)
