"""Every rewrite rule, on a graph that it takes and on graphs that are almost the same."""

import numpy as np
import pytest

from oprack import raw_ops as ops
from oprack.pack import provided, provided_names
from oprack_kit.testing import check_rewrite, uniform

ONES, TWOS = [1, 1, 1, 1], [1, 2, 2, 1]
AROUND = [[0, 0], [1, 1], [1, 2], [0, 0]]


def floats(*shape):
    return uniform(*shape, dtype=np.float32)


IMAGE, SQUARE, ROW, OTHER_ROW = floats(2, 6, 6, 4), floats(4, 4), floats(4), floats(4)
WINDOW, POINT, DEPTHWISE = floats(3, 3, 4, 4), floats(1, 1, 4, 4), floats(3, 3, 4, 1)


def convolve(x, w, strides=ONES, padding="SAME"):
    return ops.Conv2D(input=x, filter=w, strides=strides, padding=padding)


def relu(x):
    return ops.Relu(features=x)


def product(a, b=SQUARE):
    return ops.MatMul(a=a, b=b)


def flipped(x):
    return ops.Transpose(x=x, perm=[1, 0])


def layer_norm(x):
    mean = ops.Mean(input=x, axis=-1, keep_dims=True)
    centred = x - mean
    variance = ops.Mean(input=centred * centred, axis=-1, keep_dims=True)
    return centred * (ops.Rsqrt(x=variance + 1e-3) * ROW) + OTHER_ROW


def batch_norm(x):
    statistics = {"scale": ROW, "offset": OTHER_ROW, "mean": -ROW, "variance": ROW**2 + 0.5}
    return ops.FusedBatchNormV3(x=x, **statistics, is_training=False).y


def bottleneck(x, widen=floats(1, 1, 4, 70), window=floats(3, 3, 70, 1), narrow=floats(1, 1, 70, 4)):  # noqa: B008
    y = ops.DepthwiseConv2dNative(input=relu(convolve(x, widen)), filter=window, strides=ONES, padding="SAME")
    return convolve(ops.Relu6(features=y), narrow) + x


def strided(x):
    return convolve(relu(convolve(relu(convolve(x, WINDOW)), POINT) + x), POINT, TWOS)


def pooled(x, window=(1, 3, 3, 1)):
    return ops.MaxPool(input=x, ksize=window, strides=TWOS, padding="VALID")


def attention(q, k, v):
    scores = ops.BatchMatMulV2(x=q, y=ops.Transpose(x=k, perm=[0, 2, 3, 1])) / 2 - ROW
    return ops.Softmax(logits=ops.SelectV2(condition=SQUARE > -0.5, t=scores, e=-9.0)) @ v


EXAMPLES = {
    "attention": (attention, *floats(3, 4, 4, 4, 4)),
    "batch_norm_as_arithmetic": (batch_norm, IMAGE),
    "bottleneck": (bottleneck, floats(2, 23, 26, 4)),
    "clamp_in_layer": (lambda x: relu(product(x)), floats(4, 4)),
    "einsum_as_products": (lambda x, y: ops.Einsum(inputs=[x, y], equation="abc,cb->ba"), floats(4, 4, 4), SQUARE),
    "elementwise_chain": (lambda x, y: ops.Tanh(x=x * y - ROW) / (y * y + 1), floats(4, 4), SQUARE),
    "gelu": (lambda x: x * (0.5 * (1 + ops.Erf(x=x / 2**0.5))), SQUARE),
    "idle_copy": (
        lambda x: relu(ops.Transpose(x=ops.Tile(input=x, multiples=[1, 1, 1]), perm=[1, 0, 2])),
        SQUARE[None],
    ),
    "layer_norm": (layer_norm, SQUARE),
    "pad_in_convolution": (lambda x: convolve(ops.Pad(input=x, paddings=AROUND), WINDOW, TWOS, "VALID"), IMAGE),
    "pad_in_pooling": (lambda x: pooled(ops.Pad(input=relu(x), paddings=AROUND)), IMAGE),
    "pooling_as_stride": (lambda x: pooled(relu(convolve(x, WINDOW)), ONES), IMAGE),
    "scale_in_layer": (lambda x: (product(x) + OTHER_ROW) * ROW, floats(4, 4)),
    "slice_of_join": (
        lambda x, y: ops.Pack(values=[ops.ConcatV2(values=pair, axis=-2) for pair in ([x, y], [y, x])])[:, -4:],
        floats(4, 4),
        SQUARE,
    ),
    "small_power": (lambda x: x**3, SQUARE),
    "stack_of_unstack": (lambda x: relu(ops.Pack(values=ops.Unpack(value=x, num=4, axis=1), axis=-1)), SQUARE),
    "stride_as_pooling": (strided, IMAGE),
    "strided_copy": (lambda x: x[:, 1::2, 1:5, :3], IMAGE),
    "sum_in_layer": (lambda x, y: ops.BiasAdd(value=product(x), bias=ROW) + y, floats(4, 4), floats(4, 4)),
    "swish": (lambda x: x * ops.Sigmoid(x=1.0 * x), SQUARE),
    "transposed_attention": (lambda *x: ops.Transpose(x=attention(*x), perm=[0, 2, 1, 3]), *floats(3, 4, 4, 4, 4)),
    "transposed_factors": (lambda x, y: product(flipped(x), flipped(y)), floats(4, 4), SQUARE),
    "transposed_product": (lambda x, y: ops.Transpose(x=x @ y, perm=[0, 2, 1, 3]), *floats(2, 2, 4, 4, 4)),
}


def test_every_rule_has_an_example():
    modules = {name: provided("rewrite", name).function.__module__ for name in provided_names("rewrite")}
    assert {name for name, module in modules.items() if module.startswith("oprack")} == set(EXAMPLES)


@pytest.mark.parametrize("rule", EXAMPLES)
@pytest.mark.parametrize("count", [10, pytest.param(200, marks=pytest.mark.slow)])
def test_near_misses(rule, count):
    check_rewrite(rule, *EXAMPLES[rule], near_misses=count)()
