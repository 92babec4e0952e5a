"""The expected buckets are TensorFlow's, or SipHash's published test vectors."""

import random

import numpy as np
import pytest

from oprack import errors, raw_ops
from oprack_kit.testing import check_op, sample

LARGEST = 2**63 - 1
REFERENCE_KEY = [0x0706050403020100, 0x0F0E0D0C0B0A0908]

test_fast = check_op("StringToHashBucketFast", sample(input=list("abcd"), num_buckets=10).gives([9, 2, 2, 5]))
test_legacy = check_op("StringToHashBucket", sample(string_tensor=list("abc"), num_buckets=10).gives([8, 0, 7]))
test_strong = check_op(
    "StringToHashBucketStrong",
    sample(input=[b"", bytes(range(15))], num_buckets=LARGEST, key=REFERENCE_KEY).gives(
        [0x726FDB47DD0E0E31, 0xA129CA6149BE45E5 % LARGEST]
    ),
    sample(input="a", num_buckets=2, key=[1]).raises(errors.InvalidArgumentError, "key"),
)
test_fingerprint = check_op(
    "Fingerprint",
    sample(data=np.int32([1]), method="farmhash64").gives([[84, 24, 96, 84, 195, 82, 124, 105]]),
    sample(data=["a"], method="farmhash64").gives([[227, 117, 223, 182, 101, 66, 69, 179]]),
    sample(data=[["a", "b"]], method="farmhash64").gives([[122, 64, 59, 169, 136, 60, 55, 83]]),
    sample(data=[1], method="md5").raises(errors.InvalidArgumentError, "method"),
)


@pytest.mark.parametrize(
    "bucket",
    [
        lambda texts: raw_ops.StringToHashBucket(string_tensor=texts, num_buckets=LARGEST),
        lambda texts: raw_ops.StringToHashBucketStrong(input=texts, num_buckets=LARGEST, key=[-5, 7]),
    ],
)
def test_a_batch_hashes_as_its_strings_do_alone(bucket):
    rng = random.Random(0)
    texts = [rng.randbytes(rng.randrange(26)) + bytes(i % 2) for i in range(200)] + [bytes(300)]
    assert bucket(texts).numpy().tolist() == [int(bucket(text)) for text in texts]


def test_farmhash_of_every_range_of_lengths():
    known = {0: 1936946117179621456, 3: 1486536572171691163, 7: 2513219638405408418, 16: 1080060857502750420}
    known |= {32: 1917831512995979081, 64: 8468179876952591436, 65: 5089956174350597567, 128: 2037963038260878803}
    known |= {200: 525935771297148851}
    for copies in 1, 20:  # Many strings of one length are hashed together.
        texts, wanted = [bytes(range(length)) for length in known] * copies, list(known.values()) * copies
        assert raw_ops.StringToHashBucketFast(input=texts, num_buckets=2**63 - 1).numpy().tolist() == wanted
        whole = raw_ops.Fingerprint(data=texts, method="farmhash64").numpy().view("<u8").ravel()
        assert (whole % (2**63 - 1)).tolist() == wanted
