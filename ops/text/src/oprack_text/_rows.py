"""Ragged results: flat values, and the splits that cut them into rows."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from oprack.pack import Array, require


def strings(items: Iterable[bytes]) -> Array:
    return np.fromiter(items, object)


def splits_of(lengths: Sequence[int] | Array) -> Array:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def require_splits(name: str, splits: Array, size: int) -> None:
    is_sound = splits.size and splits[0] == 0 and splits[-1] == size and (splits[1:] >= splits[:-1]).all()
    require(is_sound, f"{name} must rise from 0 to {size}, the number of values")


def rows_of(name: str, values: Array, splits: Array) -> list[list[Any]]:
    require_splits(name, splits, values.size)
    items, bounds = values.ravel().tolist(), splits.tolist()
    return [items[start:end] for start, end in pairwise(bounds)]


def ranges(starts: Array, lengths: Array) -> Array:
    """Return a run of consecutive numbers from each start."""
    splits = splits_of(lengths)
    numbers: Array = np.arange(splits[-1]) + np.repeat(starts - splits[:-1], lengths)
    return numbers
