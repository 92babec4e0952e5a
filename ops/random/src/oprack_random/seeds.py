"""Where the stateful ops get their numbers: from their own seeds, from the global seed, or from the system."""

import operator
import random
from collections.abc import Hashable
from typing import Any

from oprack.pack import Array, export, provide
from oprack.pack.process import fork_safe_lock
from oprack.pack.runtime import Call, freeze
from oprack_random._entropy import Entropy
from oprack_random._philox import Philox
from oprack_random._source import BitSource
from oprack_random.cipher import MASK_64

_LARGEST_SEED = 2**31 - 1
_DEFAULT_GLOBAL_SEED = 87654321

_lock = fork_safe_lock()
_entropy = Entropy()
_global: tuple[int, random.Random] | None = None  # The global seed, and the generator of seeds for single calls.
_positions: dict[Hashable, int] = {}  # How many blocks of each seeded stream are used up.


@export("random.set_seed")
def set_seed(seed: Any) -> None:
    """Make the random ops that follow repeatable, and restart those with seeds of their own. None undoes it."""
    global _global
    seed = None if seed is None else operator.index(seed)
    with _lock:
        _global = None if seed is None else (seed % _LARGEST_SEED, random.Random(seed))
        _positions.clear()


@provide("random", "seeds")
def seeds(op_seed: int | None) -> dict[str, Any]:
    """Return the `seed` and `seed2` attrs for a wrapper that takes one optional seed, as `tf.random.uniform` does."""
    if op_seed is None:
        return {"seed": 0, "seed2": 0}
    return dict(zip(("seed", "seed2"), _nonzero(_global[0] if _global else _DEFAULT_GLOBAL_SEED, op_seed)))


def _nonzero(global_seed: int, op_seed: int) -> tuple[int, int]:
    op_seed %= _LARGEST_SEED
    return global_seed, op_seed if global_seed or op_seed else _LARGEST_SEED


def next_source(call: Call, blocks: int) -> BitSource:
    """Return the source for one call of an op with the attrs `seed` and `seed2`.

    Each node of a graph has a stream of its own, and eager calls with equal attrs share one. Each call takes the next
    `blocks` of its stream.
    """
    position, seed, seed2 = 0, call.attrs["seed"], call.attrs["seed2"]
    if seed or seed2:
        stream = call.site or (call.op.name, freeze(tuple(call.attrs.values())))
        with _lock:
            position = _positions.get(stream, 0)
            _positions[stream] = position + blocks
    elif (current := _global) is not None:
        seed, seed2 = _nonzero(current[0], current[1].randint(0, _LARGEST_SEED))
    else:
        return _entropy
    return Philox(seed & MASK_64, ((seed2 & MASK_64) << 64) + position)


@provide("random", "next_seed")
def next_seed(call: Call) -> Array:
    """Return a seed for the stateless ops from the call's stream. With it, other packs' random ops get a stream too."""
    return next_source(call, 1).bits((2,), 8).view("int64")
