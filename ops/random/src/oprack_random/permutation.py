"""The step from random words to a permutation, as a private op, so that one C kernel serves both shuffles."""

import numpy as np

from oprack.pack import Array, Ints, Spec, define, require

permutation = define(
    "_Permutation(words: uint32) -> order: int64",
    "Swaps each position in turn with itself or a later one, which its word picks.",
)


@permutation.check
def check_permutation(words: Spec) -> Ints:
    require(words.rank == 1 and words.size < 2**32, "a shuffle takes a vector of fewer than 2**32 elements")
    return words.shape


@permutation.kernel
def permutation_kernel(words: Array) -> Array:
    return _apply_swaps(np.arange(len(words)) + words % np.arange(len(words), 0, -1, dtype=np.uint32))


def _apply_swaps(partners: Array) -> Array:
    """Return `arange` after swapping position 0 with `partners[0]`, then 1 with `partners[1]`, without that loop.

    Step i settles position i with what its partner holds: the value that the last earlier step with the same partner
    left there, or if there was none, the partner's own.
    """
    steps = np.arange(len(partners))
    pairs = np.sort((partners << 32 | steps).view(np.uint64))  # Faster than a stable argsort.
    sorted_partners, order = (pairs >> 32).view(np.int64), pairs.view(np.int64) & 2**32 - 1
    # The value that position i holds when its step comes was put there by the last earlier step with partner i.
    origin = steps.copy()
    moves = order != sorted_partners
    origin[sorted_partners[moves]] = order[moves]
    while not np.array_equal(earlier := origin[origin], origin):
        origin = earlier
    follows = np.flatnonzero(sorted_partners[1:] == sorted_partners[:-1])
    result = partners.copy()
    result[order[follows + 1]] = origin[order[follows]]
    return result
