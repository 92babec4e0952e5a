"""Products of float64, of the 16-bit floats and of int8."""

import itertools

import numpy as np
import pytest

import oprack as tf
from oprack import raw_ops
from oprack.pack import using

TRANSPOSES = list(itertools.product([False, True], repeat=2))
FLOATS = [tf.float64, tf.float16, tf.bfloat16]
# Rows, depth and columns, for each way of blocking.
SHAPES = [(1, 301, 320), (1, 301, 333), (333, 301, 1), (2, 70, 9), (7, 1100, 291), (70, 530, 275), (9, 4201, 21)]
SHAPES += [(130, 300, 17), (300, 1, 20)]
EDGES = list(itertools.product([1, 2, 3, 4, 5, 6, 7], [1, 3, 8, 15, 16, 33, 48, 65]))


def factors(make, rows, depth, columns, adj_x, adj_y, x_batch=(), y_batch=()):
    x = make(*x_batch, *((depth, rows) if adj_x else (rows, depth)))
    y = make(*y_batch, *((columns, depth) if adj_y else (depth, columns)))
    return {"x": x, "y": y, "adj_x": adj_x, "adj_y": adj_y}


def exact_product(x, y, adj_x, adj_y):
    x, y = x.astype(np.float64), y.astype(np.float64)
    return (x.mT if adj_x else x) @ (y.mT if adj_y else y)


def problems(make, pick):
    """Yield the arguments of a product, and whether they are constant."""
    for shape, transposes in itertools.product(SHAPES, TRANSPOSES):
        yield factors(make, *shape, *transposes), pick(False, True)
    for rows, columns in EDGES:
        yield factors(make, rows, pick(1, 2, 3, 17, 36), columns, *pick(*TRANSPOSES)), pick(False, True)
    for batches in [((2,), (2,)), ((2, 3), ()), ((), (3,)), ((2, 1), (1, 3))] * 2:
        yield factors(make, pick(1, 7), pick(3, 41), pick(1, 16, 19), *pick(*TRANSPOSES), *batches), pick(False, True)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_sums_of_floats_are_wide_and_rounded_once(native, rng, pick, dtype):
    limit = 2**19 if dtype is tf.float64 else 9  # The sums are exact in the accumulator, and in no narrower type.
    pool = rng.integers(-limit, limit, 1 << 19).astype(dtype.numpy)

    def make(*shape):
        return pool[rng.integers(1000) :][: np.prod(shape)].reshape(shape)

    for arguments, constant in problems(make, pick):
        expected = exact_product(**arguments).astype(dtype.numpy)
        assert np.array_equal(native.run("BatchMatMulV2", constant, **arguments), expected)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_empty_products_and_infinities(native, whole, dtype):
    for rows, depth, columns in (0, 3, 4), (3, 0, 4), (3, 4, 0):
        a, b = whole(rows, depth).astype(dtype.numpy), whole(depth, columns).astype(dtype.numpy)
        assert np.array_equal(native.run("MatMul", a=a, b=b), np.zeros((rows, columns)))
    a, b = whole(13, 20), whole(20, 35)
    a[3, 19], b[0, 34] = np.nan, np.inf
    product = native.run("MatMul", a=a.astype(dtype.numpy), b=b.astype(dtype.numpy))
    np.testing.assert_array_equal(product.astype(np.float32), native.run("MatMul", a=a, b=b))


@pytest.fixture(params=["pairs", "quads"])
def bytewise(request, native):
    """The int8 kernel of an instruction set, without and with its instruction for four products."""
    if request.param == "pairs":
        return native
    quads = {"avx512f": "avx512vnni", "avx2": "avxvnni", "neon": "dotprod"}.get(native.features.split(",")[0])
    native.features += f", {quads}"
    one = np.ones((1, 1), np.int8)
    if not quads or native.plan("BatchMatMulV3", x=one, y=one, Tout=np.int32).plan.kernel.provider != "cpu":
        pytest.skip("this CPU has no such instruction")
    return native


def test_int8_is_exact(bytewise, rng, pick):
    for arguments, constant in problems(lambda *shape: rng.integers(-128, 128, shape, np.int8), pick):
        product = bytewise.run("BatchMatMulV3", constant, **arguments, Tout=np.int32)
        np.testing.assert_array_equal(product, exact_product(**arguments).astype(np.int32), strict=True)


@pytest.mark.parametrize("left, right", [(-128, -128), (127, -128), (-128, 127), (127, 127)])
def test_int8_does_not_saturate_and_wraps_as_int32_does(bytewise, left, right):
    for depth in 64, 140_001:
        x, y = np.full((1, depth), left, np.int8), np.full((depth, 2), right, np.int8)
        expected = np.full((1, 2), left * right * depth).astype(np.int32)
        np.testing.assert_array_equal(bytewise.run("BatchMatMulV3", x=x, y=y, Tout=np.int32), expected)


@pytest.mark.parametrize(
    "types", [("int8", "int8", "float32"), ("float32", "float16", "float32"), ("float16",) * 2 + ("float64",)]
)
def test_other_mixtures_of_types_are_converted_first(whole, types):
    x, y = whole(3, 20), whole(20, 5)
    product = raw_ops.BatchMatMulV3(x=x.astype(types[0]), y=y.astype(types[1]), Tout=types[2])
    np.testing.assert_array_equal(product, (x @ y).astype(types[2]), strict=True)


def test_float64_layers(native, rng, pick):
    for rows, depth, columns in [(1, 40, 9), (3, 5, 70), (13, 7, 19), (50, 40, 1), (5, 4200, 6)]:
        a, b, *terms = map(rng.standard_normal, [(rows, depth), (depth, columns), columns, columns, (rows, columns)])
        terms[2][0, 0] = np.nan
        present = {"has_scale": True, "has_bias": True, "has_residual": True}
        native.check("_MatMulLayer", pick(False, True), 1e-12, a=a, b=b, terms=terms, **present, low=0.0, high=6.0)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_a_dense_layer_by_einsum_stays_in_c(whole, dtype):
    def layer(x):
        return tf.nn.relu(tf.einsum("abc,cde->abde", x, weights) + bias)

    x, weights, bias = (tf.constant(whole(*shape).astype(dtype.numpy)) for shape in [(2, 5, 9), (9, 3, 4), (3, 4)])
    with using("numpy"):
        expected = layer(x)
    function = tf.function(layer)
    function(x)
    with tf.profiler.trace(quiet=True) as trace:
        assert np.array_equal(function(x), expected)
    assert [event.name for event in trace.events if event.details["pack"] != "cpu"] == []
