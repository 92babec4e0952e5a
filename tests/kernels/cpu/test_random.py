import numpy as np
import pytest

import oprack
from oprack import errors, raw_ops

FLOATS = oprack.float16, oprack.bfloat16, oprack.float32, oprack.float64
WORDS = oprack.int32, oprack.int64, oprack.uint32, oprack.uint64
SHAPES = [], [0, 3], [1], [3, 5], [1027], [2, 9001]


@pytest.fixture
def stream(rng):
    """A counter whose lower half overflows within a draw."""
    key, high = rng.integers(2**64, size=2, dtype=np.uint64)
    return {"key": np.uint64([key]), "counter": np.uint64([2**64 - 3, high])}


def test_private_ops(native, stream, rng):
    for count in 0, 1, 13, 5000:
        native.check("_PhiloxBlocks", offsets=rng.integers(2**64, size=count, dtype=np.uint64) >> count % 64, **stream)
    for shape in map(np.int64, SHAPES):
        for precision in *FLOATS, oprack.uint32, oprack.uint64:
            dtype = oprack.float32 if precision.size == 2 else precision
            native.check("_PhiloxDraw", shape=shape, dtype=dtype, precision=precision, **stream)


def test_stateless_ops(native, stream, rng, pick):
    for shape in map(np.int32, SHAPES):
        seed = rng.integers(-(2**31), 2**31, 2).astype(pick(np.int32, np.int64))
        native.check("StatelessRandomGetKeyCounter", seed=seed)
        native.check("StatelessRandomGetKeyCounterAlg", seed=seed)
        for version, source in ("", {"seed": seed}), ("V2", {"alg": pick(1, 3), **stream}):
            for dtype in FLOATS:
                native.check(f"StatelessRandomUniform{version}", shape=shape, dtype=dtype, **source)
            native.check(f"StatelessRandomUniformFullInt{version}", shape=shape, dtype=pick(*WORDS), **source)
            for dtype in WORDS if version else WORDS[:2]:
                low, high = np.array(pick((3, 10), (dtype.min, dtype.max), (dtype.min, 5)), dtype.numpy)
                native.check(f"StatelessRandomUniformInt{version}", shape=shape, minval=low, maxval=high, **source)


def test_unsigned_seeds(native):
    for dtype in np.uint32, np.uint64:
        native.check("StatelessRandomUniformFullInt", shape=[5], seed=np.array([np.iinfo(dtype).max, 1], dtype))


def test_an_empty_range_is_refused(native):
    with pytest.raises(errors.InvalidArgumentError, match="minval is 2, and must be less than maxval, -1"):
        native.run("StatelessRandomUniformInt", shape=[3], seed=[1, 2], minval=2, maxval=-1)


def test_threefry_is_declined(native, stream):
    assert native.plan("StatelessRandomUniformV2", shape=[3], alg=2, **stream).plan.kernel.provider != "cpu"


def test_streams_do_not_depend_on_threads(set_threads):
    draws = []
    for count in 1, 3:
        set_threads(count)
        draws.append(raw_ops.StatelessRandomUniform(shape=[100_001], seed=[1, 2]).numpy())
    np.testing.assert_array_equal(*draws)


def test_threefry(native, stream):
    for shape in map(np.int64, SHAPES):
        for counter in 2**32 - 3, 2**64 - 11:
            native.check("_ThreeFryPairs", shape=shape, key=stream["key"], counter=np.uint64([counter]))


def test_categories(scalar, rng):
    for classes in 1, 2, 7, 100:
        logits = np.float32(rng.choice([np.nan, np.inf, -np.inf, -800, 0, 1, 2.5], (30, classes)))
        scalar.check("_Categories", logits=logits, uniform=rng.random((30, 9)))


def test_permutation(scalar, rng):
    for count in 0, 1, 2, 1000:
        scalar.check("_Permutation", words=rng.integers(2**32, size=count, dtype=np.uint32))
