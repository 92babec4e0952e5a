"""Each rewrite rule against the unfused graph."""

import numpy as np
import pytest
from observer import Observer

import oprack
from oprack import raw_ops as ops

STEPS = [1, 1, 1, 1]


def fused_ops(function, *arrays, tolerance=1e-5):
    """Return the ops that run for a function, once it is seen to give the same with and without rules."""
    traced, tensors = oprack.function(function), [*map(oprack.constant, arrays)]
    expected = function(*tensors)
    np.testing.assert_allclose(traced(*tensors), expected, tolerance, tolerance, strict=True)
    with Observer() as observer:
        traced(*tensors)
    return observer.seen


@pytest.fixture
def normal(rng):
    return lambda *shape: rng.standard_normal(shape, np.float32)


def reshape(x, *shape):
    return ops.Reshape(tensor=x, shape=shape)


def transpose(x, *perm):
    return ops.Transpose(x=x, perm=perm)


def relu(x):
    return ops.Relu(features=x)


def convolve(x, w, op=None, **attrs):
    return (op or ops.Conv2D)(input=x, filter=w, **{"strides": STEPS, "padding": "SAME"} | attrs)


@pytest.mark.parametrize(
    "layer, x_shape, w_shape",
    [
        (lambda x, w: ops.MatMul(a=x, b=w), (7, 9), (9, 20)),
        (lambda x, w: ops.MatMul(a=x, b=w, transpose_a=True, transpose_b=True), (9, 7), (20, 9)),
        (lambda x, w: ops.BatchMatMulV2(x=x, y=w), (2, 7, 9), (9, 20)),
        (lambda x, w: reshape(ops.MatMul(a=x, b=w), 2, 3, 20), (6, 9), (9, 20)),
        (convolve, (2, 6, 5, 4), (3, 2, 4, 20)),
        (convolve, (2, 6, 5, 4), (3, 2, 2, 20)),
        (lambda x, w: convolve(x, w, ops.Conv3D, strides=[1, 2, 1, 1, 1]), (2, 3, 4, 5, 4), (2, 3, 2, 4, 20)),
        (lambda x, w: convolve(x, w, ops.DepthwiseConv2dNative), (2, 6, 5, 10), (3, 3, 10, 2)),
    ],
)
@pytest.mark.parametrize("constant", [True, False])
def test_a_layer_takes_its_batch_norm_residual_and_activation(normal, layer, x_shape, w_shape, constant):
    x, w, (bias, scale, offset) = normal(*x_shape), normal(*w_shape), normal(3, 20)
    residual = normal(*layer(x, w).shape)
    residual.flat[3] = np.nan

    def block(x, residual, w=w):
        y = scale * ops.BiasAdd(value=layer(x, w), bias=bias) - offset
        return ops.Relu6(features=residual + y)

    [op] = fused_ops(block, x, residual, *([] if constant else [w]))
    assert op.endswith("Layer")


@pytest.mark.parametrize("dtype, large", [(np.float32, 1e25), (np.float64, 1e200)])
def test_a_layer_does_not_overflow_where_its_ops_do_not(dtype, large):
    ones, large, infinities = np.ones((3, 3), dtype), dtype(large), np.full(3, np.inf, dtype)
    for scale in large, 1 / large:
        result = oprack.function(lambda x, scale=scale: x @ ones * scale * scale)(ones / scale)
        np.testing.assert_allclose(result, 3 * scale, 1e-6)
    small = oprack.constant(ones[0] / large)  # One tensor is both the scale and the bias.
    result = oprack.function(lambda x: (x @ ones * small + small) * small)(ones * large)
    np.testing.assert_allclose(result, 3 / large, 1e-6)
    assert np.isposinf(oprack.function(lambda x: (x @ ones - 1) * infinities)(ones)).all()
    assert np.isposinf(oprack.function(lambda x, scale: (x @ ones - 1) * scale)(ones, infinities)).all()


def test_a_convolution_takes_a_batch_norm_that_is_not_constant(normal):
    block = lambda x, w, mean, scale: relu((convolve(x, w) - mean) * scale)  # noqa: E731
    assert fused_ops(block, normal(2, 5, 5, 3), normal(3, 3, 3, 4), *normal(2, 4))[-1] == "_ConvLayer"


def test_a_bias_for_each_head_is_a_bias_for_each_column(normal):
    w, bias, shared = normal(9, 12), normal(3, 4), normal(4)
    heads = lambda x: (reshape(ops.MatMul(a=x, b=w), 5, 3, 4) + bias + shared) * 0.5  # noqa: E731
    assert fused_ops(heads, normal(5, 9)) == ["_MatMulLayer"]


@pytest.mark.parametrize(
    "rest",
    [
        lambda y, z: y + z[:, :1],
        lambda y, z: transpose(y, 1, 0) + z[0],
        lambda y, z: relu(y) + z,
        lambda y, z: (y + z) * z[0],
        lambda y, z: z[0] - y,
        lambda y, z: y - z,
        lambda y, z: y + y,
        lambda y, z: relu(y) * y,
        lambda y, z: y + reshape(z, 4, 1, 4),
        lambda y, z: reshape(y, 2, 8) + reshape(z[:2], 8),
        lambda y, z: ops.BiasAdd(value=reshape(y, 1, 4, 1, 4), bias=z[0], data_format="NCHW"),
    ],
)
def test_what_is_no_epilogue_keeps_its_meaning(normal, rest):
    w, z = normal(4, 4), normal(4, 4)
    fused_ops(lambda x: rest(ops.MatMul(a=x, b=w), oprack.constant(z)), normal(4, 4))
    fused_ops(lambda x, z: rest(ops.MatMul(a=x, b=w), z), normal(4, 4), z)


@pytest.mark.parametrize("data_format, expected", [("NHWC", ["_ConvLayer"]), ("NCHW", ["Conv2D", "_Chain"])])
def test_a_fused_batch_norm(normal, data_format, expected):
    w, (scale, offset, mean, root) = normal(3, 3, 5, 5), normal(4, 5)
    statistics = {"scale": scale, "offset": offset, "mean": mean, "variance": root**2 + 0.5, "data_format": data_format}

    def normalise(x, training=False):
        return relu(ops.FusedBatchNormV3(x=convolve(x, w), **statistics, is_training=training).y)

    assert fused_ops(normalise, normal(2, 5, 4, 5)) == expected
    fused_ops(lambda x: normalise(x, training=True), normal(2, 5, 4, 5))


@pytest.mark.parametrize("op", [ops.Conv2D, ops.DepthwiseConv2dNative])
def test_padding_goes_into_a_convolution(normal, op):
    w = normal(3, 3, 4, 2)

    def padded(x, images=(0, 0)):
        return convolve(ops.Pad(input=x, paddings=[images, [0, 1], [5, 2], [0, 0]]), w, op, strides=[1, 2, 2, 1])

    assert fused_ops(padded, normal(1, 6, 7, 4)) == ["_ConvLayer"]
    assert "Pad" in fused_ops(lambda x: padded(x, images=(1, 0)), normal(1, 6, 7, 4))


def test_padding_goes_into_pooling_only_after_a_relu(normal):
    def pool(x):
        x = ops.Pad(input=x, paddings=[[0, 0], [1, 1], [1, 2], [0, 0]])
        return ops.MaxPool(input=x, ksize=[1, 3, 3, 1], strides=[1, 2, 2, 1], padding="VALID")

    assert fused_ops(lambda x: pool(relu(x)), normal(2, 6, 7, 9)) == ["Relu", "MaxPool"]
    assert fused_ops(pool, normal(2, 6, 7, 9)) == ["Pad", "MaxPool"]


@pytest.mark.parametrize("size", [(8, 8), (7, 10), (1, 2)])
def test_pixels_that_strides_skip_are_not_computed(whole, size):
    spread, mix, left, right = whole(3, 3, 4, 4), *whole(3, 1, 1, 4, 4)
    strided = {"strides": [1, 2, 3, 1]}

    def block(x, other):
        y = relu(convolve(relu(convolve(x, spread)), mix) + x)
        return convolve(y, left, **strided) + other(y)

    x = whole(2, *size, 4)
    for other, pools in [
        (lambda y: convolve(y, right, **strided), 1),  # That of the residual.
        (lambda y: ops.MaxPool(input=y, ksize=STEPS, padding="SAME", **strided), 1),
        (lambda y: convolve(y, spread, **strided), 0),
        (lambda y: y[:, :1, ::3], 0),
    ]:
        assert fused_ops(lambda x, other=other: block(x, other), x, tolerance=0).count("MaxPool") == pools


def test_random_einsums(rng, normal, pick):
    for _ in range(60):
        sizes = {label: pick(1, 2, 3, 17) for label in "abcd"}
        left, right = ("".join(rng.permutation(list("abcd"))[: pick(1, 2, 3, 4)]) for _ in range(2))
        output = "".join(rng.permutation(sorted(set(left + right)))[: pick(0, 1, 2, 3, 3, 4)])
        arrays = [normal(*map(sizes.get, labels)) for labels in (left, right)]
        seen = fused_ops(
            lambda *x, e=f"{left},{right}->{output}": ops.Einsum(inputs=x, equation=e), *arrays, tolerance=1e-4
        )
        assert "Einsum" not in seen


@pytest.mark.parametrize("batch", [1, 2])
def test_attention_moves_no_data(normal, rng, batch):
    def attend(q, k, v, visible):
        scores = ops.Einsum(inputs=[q, k], equation="btnh,bsnh->bnts") * 0.25
        weights = ops.Softmax(logits=ops.SelectV2(condition=visible, t=scores, e=-1e9))
        return ops.Einsum(inputs=[weights, v], equation="bnts,bsnh->btnh")

    seen = fused_ops(attend, *normal(3, batch, 9, 3, 16), rng.random((batch, 1, 1, 9)) < 0.7)
    assert seen == ["_Attention"]


def mean(x, axis=-1):
    return ops.Mean(input=x, axis=axis, keep_dims=True)


@pytest.mark.parametrize(
    "variance",
    [
        lambda x, m: mean(ops.SquaredDifference(x=x, y=ops.StopGradient(input=m))),
        lambda x, m: mean((x - m) ** 2),
        lambda x, m: ops.Maximum(x=mean(ops.Square(x=x - m)) - ops.Square(x=mean(x - m)), y=0.0),
    ],
)
@pytest.mark.parametrize(
    "finish",
    [
        lambda x, m, v, scale, offset: (x - m) * (ops.Rsqrt(x=v) * scale) + offset,
        lambda x, m, v, scale, offset: offset + scale * ((x - m) / ops.Sqrt(x=v)),
        lambda x, m, v, scale, offset: (lambda k: x * k + (offset - m * k))(ops.Rsqrt(x=v) * scale),
    ],
)
def test_a_layer_norm(normal, variance, finish):
    x, (scale, offset) = normal(37, 37) + 3, normal(2, 37)
    x[1, 2] = np.nan

    def normalise(x, axis=-1, scale=scale):
        return finish(x, mean(x, axis), variance(x, mean(x, axis)) + 1e-3, scale, offset)

    assert fused_ops(normalise, x) == ["_LayerNorm"]
    assert "_LayerNorm" not in fused_ops(lambda x: normalise(x, axis=0), x)
    assert "_LayerNorm" not in fused_ops(lambda x: normalise(x, scale=scale[:, None]), x)


@pytest.mark.parametrize(
    "gelu",
    [
        lambda x, half, root: half * x * ops.Erfc(x=-x * (1 / root)),
        lambda x, half, root: x * (half * (1 + ops.Erf(x=x / root))),
    ],
)
def test_gelu(gelu):
    x = np.float32([*np.linspace(-16, 16, 999), np.nan, np.inf, -np.inf])
    assert fused_ops(lambda x: gelu(x, 0.5, 2**0.5), x, tolerance=1e-6) == ["_Gelu"]
    assert fused_ops(lambda x: gelu(x, 0.5, 1.41), x) == fused_ops(lambda x: gelu(x, 0.4, 2**0.5), x) == ["_Chain"]


@pytest.mark.parametrize("stride, window, residual", [(1, 1, True), (2, 1, False), (1, 3, False), (2, 3, False)])
@pytest.mark.parametrize("threads", [1, 3])
def test_a_bottleneck(whole, set_threads, stride, window, residual, threads):
    set_threads(threads)
    widen, filter, narrow, bias = whole(window, window, 5, 70), whole(3, 3, 70, 1), whole(1, 1, 70, 5), whole(70)

    def block(x):
        y = ops.Relu6(features=convolve(x, widen) + bias)
        y = convolve(
            relu(convolve(y, filter, ops.DepthwiseConv2dNative, strides=[1, stride, stride, 1]) * bias), narrow
        )
        return y + x if residual else y

    assert fused_ops(block, whole(2, 23, 26, 5), tolerance=0) == ["_Bottleneck"]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: 0.5 * x * (1 + ops.Tanh(x=0.79788 * (x + 0.044715 * x**3))),
        lambda x: (lambda y: y * ops.Sigmoid(x=y))(x + 1),
        lambda x: ops.SelectV2(condition=ops.LogicalAnd(x=x > 0, y=x <= 1), t=x, e=0.0),
        lambda x: ops.Cast(x=x >= 0.5, DstT=oprack.float32),
        lambda x: ops.ClipByValue(t=ops.Round(x=x * 9), clip_value_min=-3.0, clip_value_max=4.0),
        lambda x: (lambda a, b: ops.Tanh(x=a) * b)(*ops.Split(axis=1, value=x, num_split=2)),
        lambda x: ops.Unpack(value=x, num=3)[2] - x[1, None, :, ...],
        lambda x: x[:, 1::2, 5] * ops.Tile(input=x[:1, :1, 0], multiples=[3, 2]),
        lambda x: x[:, 0],
    ],
)
def test_one_chain(normal, function):
    x = normal(3, 4, 300)
    x.flat[:3] = np.nan, -0.0, 1e-40
    assert fused_ops(function, x) == ["_Chain"]


@pytest.mark.parametrize("function", [lambda y: y - y[:1], lambda y: y[::-1] + y, lambda y: y[:, 1:2] * y + y])
def test_a_chain_does_not_overwrite_what_it_has_yet_to_read(normal, function):
    fused_ops(lambda x: ops.Softmax(logits=function(ops.Softmax(logits=x))), normal(5, 700))


def test_a_cheap_step_is_repeated_and_not_stored(normal):
    def twice(x):
        half = x * 0.5
        return ops.MatMul(a=ops.Tanh(x=half), b=ops.Exp(x=half))

    assert fused_ops(twice, normal(4, 4)) == ["_Chain", "_Chain", "MatMul"]
    fused_ops(lambda x: (lambda half: half[:1] * half)(x * 0.5), normal(4, 4))


def test_random_chains(rng, normal, pick):
    functions = [
        lambda x, y: x + y,
        lambda x, y: x * y,
        lambda x, y: ops.Maximum(x=x, y=-y),
        lambda x, y: ops.Tanh(x=x - y),
        lambda x, y: ops.SelectV2(condition=x < y, t=x, e=0.5),
        lambda x, y: ops.BroadcastTo(input=x, shape=(x + y).shape),
    ]
    for _ in range(25):
        sizes = [pick(1, 3, 16, 50) for _ in range(3)]
        arrays = [normal(*[pick(1, size, size) for size in sizes[pick(0, 0, 1, 3) :]]) for _ in range(3)]
        steps = [(pick(*functions), pick(-1, -1, -2), int(rng.integers(3 + at))) for at in range(pick(3, 8, 40))]

        def run(*values, steps=steps):
            for function, left, right in steps:
                values = (*values, function(values[left], values[right]))
            return values[-1]

        fused_ops(run, *arrays, tolerance=0)


def test_chains_of_other_types_keep_the_bits_of_their_ops(rng, pick):
    types = [oprack.float16, oprack.bfloat16, oprack.float32, oprack.float64]
    functions = [
        lambda x, y: x * y + 0.1,
        lambda x, y: ops.Maximum(x=x, y=-y) / 3,
        lambda x, y: ops.Tanh(x=ops.AddN(inputs=[x, x * 0.3, -x])) - y,
        lambda x, y: ops.SelectV2(condition=ops.LogicalNot(x=ops.NotEqual(x=ops.Floor(x=x), y=0.0)), t=x, e=y),
        lambda x, y: oprack.cast(oprack.cast(ops.Tanh(x=x) * 99, oprack.int8), x.dtype) * 0.01,
        lambda x, y: oprack.cast(oprack.cast(ops.Tanh(x=x) * 6e4, oprack.int32), x.dtype) * 1e-4,
    ]
    seen = set()
    for _ in range(16):
        dtypes = [pick(*types), pick(*types)]
        arrays = [rng.normal(size=pick((30, 50), (50,), (30, 1))).astype(pick(*dtypes).numpy) for _ in range(3)]
        steps = [(pick(*functions), pick(*dtypes), int(rng.integers(3 + at))) for at in range(pick(2, 5, 12))]

        def run(*values, steps=steps):
            for function, dtype, right in steps:
                values = (*values, function(oprack.cast(values[-1], dtype), oprack.cast(values[right], dtype)))
            return oprack.cast(values[-1], oprack.float64)

        seen.update(fused_ops(run, *arrays, tolerance=0))
    assert {"_Chain", "_DoubleChain"} <= seen


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_other_types_make_one_chain(normal, dtype):
    x = normal(9, 70).astype(dtype)
    [op] = fused_ops(lambda x, y: ops.Sigmoid(x=x**2 + y[0]) * x**1, x, x[:2], tolerance=1e-15)
    assert op == ("_DoubleChain" if dtype is np.float64 else "_Chain")


def test_gelu_of_float16_is_rounded_at_each_step_as_it_is_eagerly(normal):
    x = normal(99).astype(np.float16)
    assert fused_ops(lambda x: 0.5 * x * (1 + ops.Erf(x=x / 2**0.5)), x, tolerance=0) == ["_Chain"]


def test_copies_that_move_nothing_are_dropped(normal):
    def copy(x):
        x = ops.Tile(input=transpose(ops.Pack(values=[x], axis=1), 1, 0, 2), multiples=[1, 1, 1])
        return ops.BroadcastTo(input=ops.Slice(input=x, begin=[0, 0, 0], size=[1, -1, 3]), shape=[1, 1, 2, 3])

    assert fused_ops(copy, normal(2, 3)) == []


@pytest.mark.parametrize("outputs", [1, 8])
def test_fusing_a_bottleneck_changes_no_bit(normal, outputs):
    widen, filter, narrow, x = normal(1, 1, 8, 96), normal(3, 3, 96, 1), normal(1, 1, 96, outputs), normal(1, 30, 30, 8)
    block = oprack.function(lambda x: convolve(convolve(convolve(x, widen), filter, ops.DepthwiseConv2dNative), narrow))
    fused = block(x)
    with oprack.graph.without_rewrites("bottleneck"):
        assert np.array_equal(block(x), fused)


def test_rules_can_be_switched_off(normal):
    w = normal(4, 4)
    with oprack.graph.without_rewrites("clamp_in_layer"):
        assert fused_ops(lambda x: relu(ops.MatMul(a=x, b=w) + 1), normal(2, 4)) == ["_MatMulLayer", "Relu"]


def test_other_types_are_left_alone(normal):
    x = normal(4, 4).astype(np.int32)
    assert fused_ops(lambda x: relu(ops.MatMul(a=x, b=x) + 1), x) == ["MatMul", "AddV2", "Relu"]


def test_swish(normal):
    x = 20 * normal(99)
    assert fused_ops(lambda x: x * ops.Sigmoid(x=x), x, tolerance=1e-6) == ["_Swish"]
    assert fused_ops(lambda x: x * ops.Sigmoid(x=1.7 * x), x) == ["_Chain"]
