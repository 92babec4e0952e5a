"""Where an index goes in a permutation that is never written out.

The permutation is the Simon cipher (Beaulieu et al., 2013) on the fewest bits that hold the indices, applied again
until the result is in range.
"""

import numpy as np

from oprack.pack import Array, Spec, broadcast_shapes, define, require, require_rank
from oprack_random._source import Shape
from oprack_random.stateless import WORDS

_FEWEST_BITS = 16
_MOST_ROUNDS = 1024

index_shuffle = define(
    "RandomIndexShuffle(index: dtype, seed: Tseed, max_index: dtype; rounds: int = 4) -> output: dtype",
    "Gives the place of each index in a permutation of [0, max_index] that a seed of three integers chooses.",
    dtype=WORDS,
    Tseed=WORDS,
)


@index_shuffle.check
def check_index_shuffle(index: Spec, seed: Spec, max_index: Spec, rounds: int) -> Shape:
    require(
        4 <= rounds <= _MOST_ROUNDS and rounds % 2 == 0, f"rounds must be even, in [4, {_MOST_ROUNDS}], not {rounds}"
    )
    require(seed.rank in (1, 2) and seed.shape[-1] == 3, f"seed must have shape [3] or [n, 3], not {list(seed.shape)}")
    require_rank("index", index, at_most=1)
    require_rank("max_index", max_index, at_most=1)
    return broadcast_shapes(index=index.shape, seed=seed.shape[:-1], max_index=max_index.shape)


@index_shuffle.kernel
def index_shuffle_kernel(index: Array, seed: Array, max_index: Array, rounds: int, output_shape: Shape) -> Array:
    require(
        ((index >= 0) & (index <= max_index)).all(), f"index must be in [0, max_index], but is {index} for {max_index}"
    )
    columns = np.broadcast_arrays(index, max_index, *seed.astype(np.uint32).T)
    indices, *settings = np.array([column.ravel().astype(np.uint64) for column in columns])
    if seed.ndim == 1 and max_index.ndim == 0:
        return _permute(indices, max_index.item(), seed.tolist(), rounds).reshape(output_shape)
    distinct, groups = np.unique(settings, axis=1, return_inverse=True)
    for group, (largest, *key) in enumerate(distinct.T.tolist()):
        chosen = groups.ravel() == group
        indices[chosen] = _permute(indices[chosen], largest, key, rounds)
    return np.asarray(indices.reshape(output_shape))


def _permute(indices: Array, largest: int, seed: list[int], rounds: int) -> Array:
    width = -(-max(largest.bit_length(), _FEWEST_BITS) // 2)
    keys = _round_keys(seed, width, rounds)
    if largest < 2**_FEWEST_BITS // 64:  # The walks are long, so take them on a table, in steps that double.
        table = _encrypt(np.arange(2**_FEWEST_BITS, dtype=np.uint64), keys, width).astype(np.int64)
        while table[indices].max(initial=0) > largest:
            table = np.where(table > largest, table[table], table)
        return table[indices]
    result, pending = indices.copy(), np.arange(len(indices))
    while pending.size:
        result[pending] = _encrypt(result[pending], keys, width)
        pending = pending[result[pending] > largest]
    return result


def _round_keys(seed: list[int], width: int, rounds: int) -> list[int]:
    mask = 2**width - 1
    keys = [word & mask for word in seed]
    for at in range(rounds - 3):
        doubled = keys[-1] << width | keys[-1]
        keys.append((0xFFFFFFFC ^ 0x7369F885192C0EF5 >> at & 1 ^ keys[-3] ^ doubled >> 3 ^ doubled >> 4) & mask)
    return keys


def _encrypt(values: Array, keys: list[int], width: int) -> Array:
    mask = 2**width - 1
    changed, other = values >> width, values & mask
    for key in keys:
        doubled = other << width | other
        mixed = (doubled >> width - 1 & doubled >> width - 8) ^ doubled >> width - 2
        changed, other = other, (changed ^ mixed ^ key) & mask
    return np.asarray(changed << width | other)
