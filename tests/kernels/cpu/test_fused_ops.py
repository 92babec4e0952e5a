"""The fused ops themselves. test_fusion.py has the rules that make them."""

import math

import numpy as np
import pytest

from oprack import errors, float32
from oprack_cpu.fusion.chain import CHAINS, OPS
from oprack_kit.testing import check_op, integers, sample, uniform

ALL_TERMS = {"has_scale": True, "has_bias": True, "has_residual": True, "low": -2.0, "high": 9.0}
ONE_BY_ONE = {"steps": [1, 1], "rates": [1, 1], "pads": [0] * 4}


def floats(*shape):
    return uniform(*shape, dtype=np.float32)


def small(*shape):
    return integers(*shape, low=-3, high=4).astype(np.float32)


def array(values):
    return np.array(values, np.float32)


test_matmul_layer = check_op(
    "_MatMulLayer",
    sample(
        a=array([[1, 2]]),
        b=array([[1, 0, 5], [1, 1, 5]]),
        terms=[array([2, -9, 1])] * 2 + [array([[0.5] * 3])],
        **ALL_TERMS,
    ).gives([[8.5, -2, 9]]),
    sample(
        a=small(5, 2, 3),
        b=small(7, 2, 3),
        terms=[],
        transpose_b=True,
        a_order=[1, 0, 2],
        b_order=[1, 0, 2],
        product_order=[1, 0, 2],
    ),
    sample(a=small(2, 3), b=small(3, 4), terms=[small(3)], has_bias=True).raises(errors.InvalidArgumentError, "terms"),
)

test_conv_layer = check_op(
    "_ConvLayer",
    sample(
        input=array([[[[1], [2]]]]), filter=array([[[[3]]]]), terms=[array([1])], has_bias=True, high=5.0, **ONE_BY_ONE
    ).gives([[[[4], [5]]]]),
    sample(input=small(2, 5, 6, 4), filter=small(3, 2, 2, 6), terms=[], steps=[2, 1], rates=[1, 2], pads=[1, 0, 2, 3]),
)

test_chain = check_op(
    "_Chain",
    sample(
        inputs=[array([1, 2, 3]), [True, False]],
        ops=["Read", "Read", "Neg", "SelectV2"],
        operands=[0, 1, 0, 2],
        views=[1, 0, 1, 0, 1, 0],
        sizes=[2, 2],
    ).gives([[2, 3], [-2, -3]]),
    sample(inputs=[floats(4)], ops=["Read"], operands=[], views=[1, 1], sizes=[4]).raises(
        errors.InvalidArgumentError, "views"
    ),
)

test_double_chain = check_op(
    "_DoubleChain",
    sample(
        inputs=[np.float64([1 + 2**-40, 2]), array([1, 3])],
        ops=["Read", "Read", "Sub"],
        operands=[0, 1],
        views=[0, 1, 0, 1],
        sizes=[2],
    ).gives([2**-40, -1]),
)

test_layer_norm = check_op(
    "_LayerNorm",
    sample(x=array([[1e30, 3e30], [5, 5]]), scale=array([1, 2]), offset=array([0, 10]), epsilon=1e-3).gives(
        [[-1, 12], [0, 10]]
    ),
    sample(x=floats(2, 5, 37), scale=floats(37), offset=floats(37), epsilon=1e-3),
)

test_swish = check_op("_Swish", sample(x=floats(3, 7)), reference=lambda x: x / (1 + np.exp(-x)))
test_gelu = check_op(
    "_Gelu",
    sample(x=array(np.linspace(-6, 6, 301))).options(atol=0, rtol=2e-6, mutate=False),
    sample(x=floats(3, 7)),
    reference=lambda x: np.vectorize(lambda x: x * math.erfc(-x / 2**0.5) / 2)(x.astype(float)),
)


def bottleneck(whole, size, channels, wide, narrow, window=1, step=1, pads=(1, 1, 1, 1)):
    shapes = (window, window, channels, wide), (3, 3, 1, wide), (1, 1, wide, narrow)
    return {
        "input": whole(2, *size, channels),
        "weights": [term for shape in shapes for term in (whole(*shape), whole(shape[3]), whole(shape[3]))],
        "geometry": [1, 1, 1, 1, *[window // 2] * 4, step, step, 1, 1, *pads, 1, 1, 1, 1, 0, 0, 0, 0],
        "clamps": [0, 6, -5, math.inf, -math.inf, math.inf],
    }


test_bottleneck = check_op(
    "_Bottleneck",
    sample(**bottleneck(lambda *shape: np.ones(shape, np.float32), (1, 1), 1, 2, 1)).gives([[[[7]]], [[[7]]]]),
    sample(**bottleneck(small, (7, 5), 3, 9, 4, window=3, step=2)),
    mutate=["geometry", "clamps", "weights"],
)


def test_bottlenecks_with_constant_weights(native, whole, pick, set_threads):
    for _ in range(12):
        set_threads(pick(1, 2))
        size, pads = (pick(19, 24), pick(3, 4, 13)), [pick(0, 1, 1, 3) for _ in range(4)]
        channels = pick(1, 5, 7), pick(9, 17, 96, 530), pick(9, 16, 70)
        native.check("_Bottleneck", constant=True, **bottleneck(whole, size, *channels, pick(1, 3), pick(1, 2), pads))


@pytest.mark.parametrize(
    "op, shapes, output, attrs",
    [
        ("_MatMulLayer", {"a": (13, 600), "b": (600, 83)}, (13, 83), {}),
        ("_MatMulLayer", {"a": (1, 5000), "b": (5000, 300)}, (1, 300), {}),
        ("_MatMulLayer", {"a": (2, 300), "b": (21, 300)}, (2, 21), {"transpose_b": True}),
        ("_MatMulLayer", {"a": (40, 9), "b": (40, 1)}, (9, 1), {"transpose_a": True}),
        ("_MatMulLayer", {"a": (2, 3, 1, 40), "b": (3, 40, 19)}, (2, 3, 1, 19), {}),
        ("_ConvLayer", {"input": (2, 5, 6, 6), "filter": (3, 3, 3, 10)}, (2, 5, 6, 10), {}),
        ("_ConvLayer", {"input": (1, 19, 21, 32), "filter": (3, 3, 32, 37)}, (1, 19, 21, 37), {}),
        ("_ConvLayer", {"input": (2, 3, 23, 3), "filter": (3, 3, 3, 70)}, (2, 3, 23, 70), {}),
        ("_ConvLayer", {"input": (2, 5, 9, 31), "filter": (3, 3, 31, 2)}, (2, 5, 9, 2), {}),
        ("_ConvLayer", {"input": (2, 5, 9, 37), "filter": (3, 3, 1, 37)}, (2, 5, 9, 37), {}),
    ],
)
@pytest.mark.parametrize("has_residual", [True, False])
def test_every_algorithm_applies_the_epilogue(native, whole, op, shapes, output, attrs, has_residual):
    terms = [whole(output[-1]), whole(output[-1]), whole(*output)][: 2 + has_residual]
    terms[-1].flat[0] = np.nan
    attrs = attrs | ALL_TERMS | {"has_residual": has_residual, "low": -20.0, "high": 90.0}
    attrs |= ONE_BY_ONE | {"pads": [1] * 4} if op == "_ConvLayer" else {}
    native.check(
        op, constant=has_residual, **{name: whole(*shape) for name, shape in shapes.items()}, terms=terms, **attrs
    )


@pytest.mark.parametrize("dtype", CHAINS)
def test_every_op_of_a_chain(native, rng, dtype):
    x = rng.permuted(np.tile([*np.linspace(-3, 3, 25), 0.1, np.nan, np.inf], (3, 30)), axis=1).astype(dtype.numpy)
    for op, arity in list(OPS[dtype].items())[1:]:
        program = {"ops": ["Read"] * 3 + [op], "operands": [0, 1, 2][:arity], "views": [0, 1] * 3, "sizes": [840]}
        native.check(CHAINS[dtype], tolerance=1e-6 if dtype is float32 else 2e-15, inputs=list(x), **program)


def test_swish_over_its_whole_range(native):
    x = array([*np.linspace(-87, 90, 4001), 1e-38, -1e-30, 0, -0.0, 3e38, -3e38, -200])
    exact = x * np.exp(-np.logaddexp(0, -x.astype(float)))
    np.testing.assert_allclose(native.run("_Swish", x=x), exact, 4 * 2.0**-23, 2e-45)
    native.check("_Swish", x=array([np.inf, -np.inf, np.nan]))
