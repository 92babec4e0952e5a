"""Ops that hash strings. Trained models depend on every bit of the results."""

import math
from functools import partial

import numpy as np

from oprack import errors
from oprack.pack import VALUES, Array, Ints, Spec, define, provide, require, require_rank
from oprack_strings._farmhash import fingerprint_each
from oprack_strings._hashes import hash_each, murmur64, siphash
from oprack_strings._text import per_string

fast = per_string(
    "StringToHashBucketFast(input: string; num_buckets: int >= 1) -> output: int64",
    "Assigns each string to a bucket by its FarmHash fingerprint.",
)
fast.kernel(lambda input, num_buckets: fingerprint_each(input) % num_buckets)
provide("hash", "farmhash")(fingerprint_each)

legacy = per_string(
    "StringToHashBucket(string_tensor: string; num_buckets: int >= 1) -> output: int64",
    "Assigns each string to a bucket by its 64-bit Murmur hash.",
)
legacy.kernel(lambda string_tensor, num_buckets: hash_each(murmur64, string_tensor) % num_buckets)

strong = define(
    "StringToHashBucketStrong(input: string; num_buckets: int >= 1, key: list[int]) -> output: int64",
    "Assigns each string to a bucket by its SipHash under a key of two 64-bit words.",
)


@provide("hash", "siphash")
def keyed_hashes(key: Ints, strings: Array) -> Array:
    """Return the uint64 SipHash of each string."""
    return hash_each(partial(siphash, key), strings)


strong.kernel(lambda input, num_buckets, key: keyed_hashes(key, input) % num_buckets)


@strong.check
def check_strong(input: Spec, key: Ints) -> Ints:
    require(len(key) == 2, f"key must have 2 elements, not {len(key)}")
    return input.shape


fingerprint = define(
    "Fingerprint(data: T, method: string) -> fingerprint: uint8",
    "Gives the 8 bytes of a FarmHash fingerprint for each item of a batch.",
    T=VALUES,
)


@fingerprint.check
def check_fingerprint(data: Spec, method: Spec) -> Ints:
    require_rank("data", data, at_least=1)
    require_rank("method", method, 0)
    return (data.shape[0], 8)


@fingerprint.kernel(widen=False)
def fingerprint_kernel(data: Array, method: Array) -> Array:
    if method.item() != b"farmhash64":
        raise errors.InvalidArgumentError(f"method must be 'farmhash64', not {method.item()!r}")
    rows = data.reshape(len(data), math.prod(data.shape[1:]))
    if rows.dtype == object:
        rows = fingerprint_each(rows)
        if rows.shape[1] == 1:
            return rows.view(np.uint8)
    items = rows.view(f"V{rows.shape[1] * rows.itemsize}") if rows.size else np.full((len(rows), 1), b"", object)
    return fingerprint_each(items.astype(object)).view(np.uint8)
