"""Integer and boolean arithmetic, comparisons, selection, casts, and the reductions and scans of those types."""

import itertools

import numpy as np
import pytest

import oprack
from oprack import errors, raw_ops
from oprack.pack import using

BFLOAT16 = oprack.bfloat16.numpy
INTEGERS = [np.int32, np.int64]
FLOATS = [np.float32, np.float64, np.float16, BFLOAT16]
REALS = [np.bool_, np.int8, np.uint8, np.int16, np.uint16, np.uint32, np.uint64, *INTEGERS, *FLOATS]
SPECIAL = [0, -0.0, 0.5, -0.5, 1.5, 2.5, -0.7, 1, -1, 300, -300, 7e4, 3e9, -3e9, 2e19, 1e-40, np.inf, -np.inf, np.nan]


def edges(dtype):
    if dtype is np.bool_:
        return np.array([True, False, True])
    if dtype in FLOATS:
        with np.errstate(all="ignore"):
            return np.array([*SPECIAL, 1 + 2**-8 + 2**-40, 1 + 2**-11 + 2**-40]).astype(dtype)
    info = np.iinfo(dtype)
    small = np.array([0, 1, 2, 3, 7, -1, -2, -7, 2**24 + 1, 2**53 + 1]).astype(dtype)
    return np.concatenate([small, np.array([info.min, info.min + 1, info.max - 1, info.max], dtype)])


def same(native, op, **arguments):
    """The kernel gives NumPy's very bits, but for those of a NaN."""
    actual = native.run(op, **arguments)
    with using("numpy"):
        expected = np.array(getattr(raw_ops, op)(**arguments))
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if actual.dtype in FLOATS:
        actual, expected = (np.where(x != x, np.nan, x.astype(np.float64)) for x in (actual, expected))
    assert actual.tobytes() == expected.tobytes(), (op, arguments, actual, expected)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_arithmetic_wraps(native, dtype):
    x = edges(dtype)
    for op in ["Add", "AddV2", "Sub", "Mul", "Maximum", "Minimum", "SquaredDifference"]:
        same(native, op, x=x[:, None], y=x)
    for op in ["Neg", "Abs", "Sign", "Square"]:
        same(native, op, x=np.tile(x, 5))
    for op in ["Div", "TruncateDiv", "FloorDiv", "Mod", "TruncateMod", "FloorMod"]:
        same(native, op, x=x[:, None], y=x[1:])
        same(native, op, x=x[:0], y=x[0])
        with pytest.raises(errors.InvalidArgumentError, match="division by zero"):
            native.run(op, x=x, y=x[::-1])


def test_comparisons_and_logic(native):
    for dtype in [np.uint8, *INTEGERS, *FLOATS]:
        x = edges(dtype)
        for op in ["Less", "LessEqual", "Greater", "GreaterEqual", "Equal", "NotEqual"]:
            same(native, op, x=x[:, None], y=x)
    x = np.tile(edges(np.bool_), 5)
    for op in ["LogicalAnd", "LogicalOr", "Equal", "NotEqual"]:
        same(native, op, x=x[:, None], y=x)
    same(native, "LogicalNot", x=x)
    assert not raw_ops.Equal(x=[1, 1], y=[1, 1, 1], incompatible_shape_error=False)


def test_rounding_and_clipping(native):
    for dtype in FLOATS:
        for op in ["Floor", "Ceil", "Rint", "Round", "IsNan", "IsInf", "IsFinite"]:
            same(native, op, x=np.tile(edges(dtype), 3))
    for dtype in INTEGERS + FLOATS:
        t, low, high = np.meshgrid(*[edges(dtype)] * 3)
        same(native, "ClipByValue", t=t, clip_value_min=low, clip_value_max=high)
        same(native, "ClipByValue", t=t, clip_value_min=t.dtype.type(-1), clip_value_max=t.dtype.type(2))


def test_broadcasting(native, rng, pick):
    shapes = [[pick(0, 1, 2, 3, 3, 17, 17) for _ in range(pick(0, 1, 2, 3, 4))] for _ in range(40)]
    for shape in [*shapes, (9000, 5), (3, 40_000), (70, 1000)]:
        dtype = pick(np.uint8, np.float16, np.int32, np.float64)
        condition, t, e = (rng.integers(0, 9, [pick(1, n, n) for n in shape][pick(0, 0, 1) :]) for _ in range(3))
        same(native, "SelectV2", condition=condition < 4, t=t.astype(dtype), e=e.astype(dtype))
        same(native, "Less", x=t.astype(dtype), y=e.astype(dtype))
    x, y = rng.normal(size=(2, 5, 5, 3))
    for shape in [(), (5,), (5, 5, 3)]:
        same(native, "Select", condition=np.asarray(rng.random(shape) < 0.5), x=x, y=y)


def test_casts(native):
    taken = 0
    for source, target in itertools.permutations(REALS, 2):
        arguments = {"x": np.resize(edges(source), 70), "DstT": oprack.as_dtype(target)}
        if native.plan("Cast", **arguments).plan.kernel.provider == "cpu":
            same(native, "Cast", **arguments)
            taken += 1
    assert taken >= 128
    same(native, "Cast", x=np.arange(40_000).astype(np.float16), DstT=oprack.int64)


def test_reductions(native, rng, pick):
    shapes = [[pick(1, 2, 3, 5, 37) for _ in range(pick(0, 1, 2, 3, 4))] for _ in range(25)]
    for shape in [*shapes, (20_000,), (3, 9000), (700, 3), (6, 1100), (300, 2, 300)]:
        x, axis = rng.integers(-9, 9, shape), np.int32([axis for axis in range(len(shape)) if pick(0, 1, 1)])
        same(native, pick("Sum", "Max", "Min"), input=x.astype(pick(*INTEGERS, np.float64)), axis=axis)
        same(native, "Prod", input=(x | 1).astype(pick(*INTEGERS)), axis=axis)
        same(native, "Mean", input=x.astype(np.float64), axis=axis)
        rare = np.asarray(rng.random(shape) < 0.7 / np.prod([shape[i] for i in axis]))
        same(native, "Any", input=rare, axis=axis)
        same(native, "All", input=~rare, axis=axis)


def test_float64_reductions_of_special_values(native, rng):
    for values in [0, -0.0], [-0.0], [1] * 60 + [np.nan], [1, 1, np.inf, -np.inf]:
        x = rng.choice(np.float64(values), (5, 50))
        for op, axis in itertools.product(["Max", "Min", "Sum"], [0, 1]):
            same(native, op, input=x, axis=axis)
    assert native.run("Mean", input=np.array([[1e308] * 4, [5e-324] * 4]), axis=1).tolist() == [1e308, 5e-324]


def test_the_first_extreme_or_nan_is_found(native, rng, pick):
    for shape in [(1,), (7, 3), (4, 33, 5), (300, 65), (3, 10_000), (2, 1000), (9, 300)]:
        for axis, op in itertools.product(range(len(shape)), ["ArgMax", "ArgMin"]):
            x = rng.integers(-shape[axis], shape[axis], shape).astype(pick(np.bool_, np.uint8, *INTEGERS))
            same(native, op, input=x, dimension=axis, output_type=pick(oprack.int32, oprack.int64))
            x = np.where(rng.random(shape) < 0.7 / shape[axis], np.nan, x * rng.choice([-1.0, 1.0], shape))
            same(native, op, input=x.astype(pick(np.float32, np.float64)), dimension=axis)


def test_scans(scalar, rng, pick):
    for shape in [(1,), (0, 3), (7, 3), (4, 33, 5), (3, 600), (20_000, 2)]:
        for axis, exclusive, reverse in itertools.product(range(len(shape)), [False, True], [False, True]):
            x = rng.normal(0, 9, shape).astype(pick(*INTEGERS, np.float32, np.float64))
            same(scalar, pick("Cumsum", "Cumprod"), x=x, axis=axis, exclusive=exclusive, reverse=reverse)


def test_bucketize(scalar, rng):
    for dtype, count in itertools.product([*INTEGERS, np.float32, np.float64], [1, 2, 3, 10, 33]):
        boundaries = np.sort(rng.integers(-20, 20, count) / 10)
        x = np.concatenate([edges(dtype), boundaries.astype(dtype), rng.normal(size=9).astype(dtype)])
        same(scalar, "Bucketize", input=x, boundaries=boundaries.tolist())


@pytest.mark.parametrize("op", ["FloorDiv", "FloorMod"])
@np.errstate(all="ignore")
def test_floored_division_of_floats(native, rng, op):
    for dtype in (np.float32, np.float16, BFLOAT16):
        same(native, op, x=edges(dtype)[:, None], y=edges(dtype))
    y = np.float32(rng.normal(size=3000) * 10.0 ** rng.integers(-40, 30, 3000))
    multiples = y * np.float32(rng.integers(-(10 ** rng.integers(0, 7, 3000)), 1000))
    for x in (multiples, np.nextafter(multiples, np.inf), np.nextafter(multiples, -np.inf), -y / 1e20):
        same(native, op, x=x, y=y)


def test_counts_of_bits_and_nearness(native):
    for dtype in (np.int8, np.uint16, np.int32, np.int64):
        same(native, "PopulationCount", x=np.tile(edges(dtype), 9))
    for dtype in (np.float32, np.float64):
        x, y = np.meshgrid(edges(dtype), edges(dtype))
        same(native, "ApproximateEqual", x=x, y=y, tolerance=0.7)


def test_products_of_floats_stay_in_range_on_the_way(scalar, rng):
    x = np.float32(rng.normal(size=(3, 5, 1, 11)))
    for axis in ([], [0], [3], [0, 3], [1, 2], [0, 1, 2, 3]):
        scalar.check("Prod", tolerance=1e-7, input=x, axis=np.int32(axis))
    up, down = [2.0**127] * 101, [2.0**-127] * 101
    ends = [[3, 1], [-0.0, 1], [np.inf, -1], [np.inf, 0], [np.nan, 1], [2.0**-149, 1]]
    rows = np.float32([[*middle, *end] for middle in (up + down, down + up, up + up, down + down) for end in ends])
    same(scalar, "Prod", input=rows, axis=1)
    same(scalar, "Prod", input=rows.T.copy(), axis=0)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32])
def test_arrays_that_are_long_enough_to_prefetch(native, whole, dtype):
    x, y = whole(2, 131, 1003).astype(dtype)
    for other in (y, y[0], y[:, :1]):
        same(native, "Sub", x=x, y=other)
        same(native, "Sub", x=other, y=x)
    same(native, "Less", x=x, y=y)
