import ml_dtypes
import numpy as np
import pytest

import oprack
from oprack import raw_ops
from oprack.pack import using
from oprack.pack.runtime import Interceptor

HALVES = [oprack.float16, oprack.bfloat16]


class Kernels(Interceptor):
    providers = ()

    def intercept(self, call, inputs):
        self.providers = [*self.providers, call.kernel.provider]
        return self.proceed(call, inputs)


def assert_same_bits(actual, expected):
    is_nan = np.isnan(expected.astype(np.float32))
    assert (np.isnan(actual.astype(np.float32)) == is_nan).all()
    assert actual[~is_nan].tobytes() == expected[~is_nan].tobytes()


@pytest.mark.parametrize("dtype", HALVES)
@np.errstate(all="ignore")
def test_casts_are_exact_for_every_value_and_around_every_tie(native, dtype):
    every = np.arange(2**16 - 1, dtype=np.uint16).view(dtype.numpy)
    wide = every.astype(np.float32)
    assert_same_bits(native.run("Cast", x=every, DstT=oprack.float32), wide)
    ties = wide[:-1] / 2 + wide[1:] / 2
    x = np.concatenate(
        [wide, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), np.float32([65519.996, 65520, 3.4e38])]
    )
    assert_same_bits(native.run("Cast", x=x, DstT=dtype), x.astype(dtype.numpy))


@pytest.mark.parametrize("dtype", HALVES)
def test_float32_kernels_serve_halves_and_round_once(dtype):
    x = np.random.default_rng(0).integers(-4, 5, (37, 300)).astype(dtype.numpy)
    for op, arguments in {
        "MatMul": {"a": x, "b": x, "transpose_b": True},
        "Sum": {"input": np.abs(x), "axis": [0, 1]},
        "AddN": {"inputs": [x, x, x]},
    }.items():
        with using("numpy"):
            expected = getattr(raw_ops, op)(**arguments).numpy()
        with Kernels() as kernels:
            np.testing.assert_array_equal(getattr(raw_ops, op)(**arguments).numpy(), expected, strict=True)
        assert kernels.providers == ["cpu"]


def check_rounds_once(native, dtype, op, arrays, **attrs):
    narrow = {name: array.astype(dtype.numpy) for name, array in arrays.items()}
    wide = native.run(op, **{name: array.astype(np.float32) for name, array in narrow.items()}, **attrs)
    assert native.plan(op, **narrow, **attrs).plan.kernel.language == "C"
    assert_same_bits(native.run(op, **narrow, **attrs), wide.astype(dtype.numpy))


@pytest.mark.parametrize("dtype", HALVES)
@np.errstate(all="ignore")
def test_elementwise_kernels_take_halves(native, rng, dtype):
    for length in (1, 7, 33, 1024, 1025, 70_001):
        check_rounds_once(native, dtype, "Tanh", {"x": rng.normal(size=length)})
        check_rounds_once(native, dtype, "LeakyRelu", {"features": rng.normal(size=length)}, alpha=0.3)
    for x, y in [((70_001,), (70_001,)), ((50, 37), (37,)), ((50, 1), (3, 1, 19)), ((), (5, 40)), ((9, 4), (9, 1))]:
        for op in ("Sub", "RealDiv", "Maximum"):
            check_rounds_once(native, dtype, op, {"x": rng.normal(size=x), "y": rng.normal(size=y)})
    check_rounds_once(native, dtype, "Sub", {"x": np.array(3.0), "y": np.array(0.5)})
    check_rounds_once(native, dtype, "BiasAdd", {"value": rng.normal(size=(4, 3, 21)), "bias": rng.normal(size=21)})


@pytest.mark.parametrize("dtype", HALVES)
def test_softmax_and_gradients_take_halves(native, rng, dtype):
    for shape in [(1, 1), (300, 10), (150, 33), (3, 5000)]:
        check_rounds_once(native, dtype, "Softmax", {"logits": rng.normal(size=shape)})
        check_rounds_once(native, dtype, "TanhGrad", {"y": rng.normal(size=shape), "dy": rng.normal(size=shape)})


@pytest.mark.parametrize("dtype", HALVES)
@np.errstate(all="ignore")
def test_reductions_take_halves(native, whole, dtype):
    for shape in [(5, 3), (37, 100), (19, 2500), (3, 21, 1030), (40_000, 3)]:
        for axis in (0, -1, [0, -1]):
            for op in ("Sum", "Mean", "Max"):
                check_rounds_once(native, dtype, op, {"input": whole(*shape)}, axis=axis)
    largest = float(ml_dtypes.finfo(dtype.numpy).max)
    check_rounds_once(native, dtype, "Mean", {"input": np.full((2, 300), largest)}, axis=1)
