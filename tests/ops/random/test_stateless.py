"""The raw words are checked against published vectors and TensorFlow's answers, and the rest against those words."""

import math
from statistics import NormalDist

import numpy as np
import pytest

import oprack
from oprack import errors, raw_ops
from oprack_kit.testing import check_op, sample

Invalid = errors.InvalidArgumentError


def keyed(key, *counter, alg=1):
    return {"key": np.array([key], np.uint64), "counter": np.array(counter, np.uint64), "alg": alg}


def words(count, **source):
    return raw_ops.StatelessRandomUniformFullIntV2(shape=[count], dtype=oprack.uint32, **source).numpy().tolist()


SEED = [1, 2]
KEY, COUNTER = 10413732777507651514, 17830669156045600267  # What TensorFlow makes of that seed.
KEYED = keyed(KEY, 0, COUNTER)
THREEFRY = keyed(1, 2, alg=2)


def units(count, skip=0):
    return [word % 2**23 / 2**23 for word in words(count, **keyed(KEY, skip, COUNTER))]


def doubles(count):
    stream = words(2 * count, **KEYED)
    return [(high << 32 | low) % 2**52 / 2**52 for high, low in zip(stream[::2], stream[1::2])]


def normals(uniform):
    pairs = zip(uniform[::2], uniform[1::2])
    return [f(2 * math.pi * v) * math.sqrt(-2 * math.log(u)) for u, v in pairs for f in (math.sin, math.cos)]


def uniform(shape, dtype):
    return np.reshape((doubles if dtype is oprack.float64 else units)(math.prod(shape)), shape)


def normal(shape, dtype):
    return normals(uniform([shape[0] + 1], dtype))[: shape[0]]


def truncated(shape):
    groups = [[x for x in normals(units(16, 256 * group)) if abs(x) < 2][:4] for group in range(shape[0] // 4)]
    return np.ravel(groups)


def full(shape, dtype):
    return np.array(words(shape[0] * dtype.size // 4, **KEYED), np.uint32).view(dtype.numpy)


def ranged(shape, minval, maxval):
    bits = full(shape, oprack.uint64 if minval.itemsize == 8 else oprack.uint32).tolist()
    return [int(minval) + value % (int(maxval) - int(minval)) for value in bits]


def shuffled(value):
    rows = value.tolist()
    for i, word in enumerate(words(len(rows), **KEYED)):
        j = i + word % (len(rows) - i)
        rows[i], rows[j] = rows[j], rows[i]
    return rows


def categories(logits, num_samples):
    totals, draws = np.exp(logits).cumsum(1), np.reshape(doubles(len(logits) * num_samples), (len(logits), -1))
    return [np.searchsorted(row, u * row[-1], "right") for row, u in zip(totals, draws)]


for version, source in (("", {"seed": SEED}), ("V2", KEYED)):
    globals()[f"test_uniform{version}"] = check_op(
        f"StatelessRandomUniform{version}",
        sample(shape=[2, 3], **source),
        sample(shape=[], dtype=oprack.float64, **source),
        sample(shape=[-1], **source).raises(Invalid, "negative"),
        sample(shape=[2**20, 2**30], **source).raises(errors.ResourceExhaustedError),
        reference=uniform,
    )
    globals()[f"test_normal{version}"] = check_op(
        f"StatelessRandomNormal{version}",
        sample(shape=[5], **source),
        sample(shape=[71], dtype=oprack.float64, **source),
        reference=normal,
    )
    globals()[f"test_truncated{version}"] = check_op(
        f"StatelessTruncatedNormal{version}", sample(shape=[200], **source), reference=truncated
    )
    globals()[f"test_full{version}"] = check_op(
        f"StatelessRandomUniformFullInt{version}",
        sample(shape=[3], **source),
        sample(shape=[5], dtype=oprack.int32, **source),
        reference=full,
    )
    globals()[f"test_integers{version}"] = check_op(
        f"StatelessRandomUniformInt{version}",
        sample(shape=[5], minval=-3, maxval=8, **source),
        sample(shape=[5], minval=np.int64(-(2**63)), maxval=np.int64(2**62), **source),
        sample(shape=[5], minval=3, maxval=3, **source).raises(Invalid, "minval is 3"),
        reference=ranged,
    )

test_shuffle = check_op(
    "StatelessShuffle",
    sample(value=np.arange(12).reshape(6, 2), **KEYED),
    sample(value=np.arange(1000), **KEYED),
    sample(value=[1, 2, 3, 4, 5], **keyed(1, 2, 3, alg=3)).gives([5, 4, 1, 2, 3]),
    sample(value=[1], **keyed(1, 2)).raises(Invalid, "counter"),
    sample(value=[1], **keyed(1, 2, 3, alg=7)).raises(Invalid, "alg"),
    reference=shuffled,
)
test_multinomial = check_op(
    "StatelessMultinomial",
    sample(logits=np.array([[0, 1, -np.inf, 0.5, 1], [2, 0, 0, 1, -1]]), num_samples=20, seed=SEED),
    sample(logits=[[0.0, 1e30, 0.0]], num_samples=2, seed=SEED).gives([[1, 1]]),
    sample(logits=np.zeros((1, 0)), num_samples=2, seed=SEED).raises(Invalid, "class"),
    reference=categories,
)
test_alg = check_op("StatelessRandomGetAlg", sample().gives(1))
test_key_counter = check_op(
    "StatelessRandomGetKeyCounter",
    sample(seed=np.int32([-1, -2])).gives([4310311667330486438], [0, 6518117832910326126]),
    sample(seed=[1]).raises(Invalid, "seed"),
)
test_key_counter_alg = check_op("StatelessRandomGetKeyCounterAlg", sample(seed=SEED).gives([KEY], [0, COUNTER], 1))
test_read_and_skip = check_op(
    "RngReadAndSkip",
    sample(resource=lambda: oprack.Variable(np.int64([1, 2, 3])).handle, alg=1, delta=2).gives([1, 2, 3]),
    sample(resource=lambda: oprack.Variable(np.int64([1, 2])).handle, alg=1, delta=2).raises(Invalid, "at least 3"),
)


@pytest.mark.parametrize(("alg", "after"), [(1, [511, 3, 4]), (2, [511, 2, 4])])
def test_skipping_carries_within_the_counter(alg, after):
    state = oprack.Variable(np.int64([-1, 2, 4]))
    raw_ops.RngReadAndSkip(resource=state.handle, alg=alg, delta=2)
    assert state.numpy().tolist() == after


def test_the_vectors_published_with_random123():
    ones = 2**64 - 1
    assert words(4, **keyed(0, 0, 0)) == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
    assert words(4, **keyed(ones, ones, ones)) == [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]
    assert words(2, **keyed(0, 0, alg=2)) == [0x6B200159, 0x99BA4EFE]


def test_a_long_stream_carries_from_one_half_of_the_counter_to_the_other():
    stream = words(80_000, **keyed(5, 2**64 - 10_000, 7))
    assert stream[40_000:40_008] == words(8, **keyed(5, 0, 8))


def test_threefry_gives_the_answers_of_xla():
    bits = raw_ops.StatelessRandomUniformFullIntV2(shape=[2, 3], dtype=oprack.uint32, **THREEFRY)
    assert bits.numpy().tolist() == [[43444564, 3979645651, 1672743891], [2150618427, 3745730563, 4240503393]]
    values = raw_ops.StatelessRandomNormalV2(shape=[4], **THREEFRY)
    np.testing.assert_allclose(values, [-1.3491437, 2.7142687, -0.8465863, 0.8164979], rtol=1e-5)


def test_threefry_rounds_a_truncated_float16_once():
    arguments, law = {"shape": [40_000], **THREEFRY}, NormalDist()
    uniform = raw_ops.StatelessRandomUniformV2(**arguments).numpy().astype(np.float64)
    exact = np.array([*map(law.inv_cdf, law.cdf(-2) + uniform * (law.cdf(2) - law.cdf(-2)))])
    assert (np.float16(np.float32(exact)) != np.float16(exact)).any()
    np.testing.assert_array_equal(
        raw_ops.StatelessTruncatedNormalV2(dtype=oprack.float16, **arguments), np.float16(exact)
    )


def test_threefry_inverts_the_truncated_distribution():
    arguments, law = {"shape": [99], "dtype": oprack.float64, **THREEFRY}, NormalDist()
    masses = law.cdf(-2) + raw_ops.StatelessRandomUniformV2(**arguments).numpy() * (law.cdf(2) - law.cdf(-2))
    np.testing.assert_allclose(raw_ops.StatelessTruncatedNormalV2(**arguments), list(map(law.inv_cdf, masses)), 1e-11)
