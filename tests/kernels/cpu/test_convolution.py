import numpy as np
import pytest


def check_all(native, whole, op, x, w, constant=False, **attrs):
    """Check a convolution and both of its gradients."""
    dy = whole(*native.run(op, input=x, filter=w, **attrs).shape)
    native.check(op, constant, input=x, filter=w, **attrs)
    native.check(f"{op}BackpropInput", constant, input_sizes=x.shape, filter=w, out_backprop=dy, **attrs)
    native.check(f"{op}BackpropFilter", constant, input=x, filter_sizes=w.shape, out_backprop=dy, **attrs)


def random_window(pick, equal_steps=False):
    """Return a window's size, and attrs with which it fits an image of 9 by 9."""
    step = pick(1, 1, 2, 3)
    attrs = {
        "strides": [1, step, step if equal_steps else pick(1, 2, 4), 1],
        "padding": pick("SAME", "VALID", "EXPLICIT"),
    }
    attrs["dilations"] = [1, pick(1, 1, 2), pick(1, 1, 2), 1]
    if attrs["padding"] == "EXPLICIT":
        attrs["explicit_paddings"] = [0, 0, *(pick(0, 1, 4) for _ in range(4)), 0, 0]
    return (pick(1, 2, 3, 5), pick(1, 2, 3, 3, 5)), attrs


def test_windows_groups_and_channels(native, whole, pick):
    for _ in range(40):
        size, attrs = random_window(pick)
        groups, inputs, outputs = pick(1, 1, 1, 2, 3), pick(1, 2, 3, 8, 17), pick(1, 5, 16, 33)
        x, w = whole(pick(1, 2), pick(9, 10), pick(9, 14), groups * inputs), whole(*size, inputs, groups * outputs)
        check_all(native, whole, "Conv2D", x, w, pick(False, True), **attrs)


@pytest.mark.parametrize(
    "image, filter, step",
    [
        pytest.param((2, 40, 37, 3), (7, 7, 3, 20), 2, id="a picture"),
        pytest.param((1, 6, 7, 270), (3, 3, 270, 70), 2, id="deep"),
        pytest.param((3, 40, 41, 4), (1, 1, 4, 18), 1, id="many pixels"),
        pytest.param((1, 1, 1, 5), (3, 3, 5, 6), 1, id="one pixel"),
    ],
)
def test_each_way_of_blocking(native, whole, image, filter, step):
    check_all(native, whole, "Conv2D", whole(*image), whole(*filter), strides=[1, step, step, 1], padding="SAME")


@pytest.mark.parametrize("constant", [False, True])
@pytest.mark.parametrize("pads", [(1, 1, 1, 1), (0, 0, 0, 0), (3, 0, 2, 4)])
def test_winograd_is_exact_on_whole_numbers(native, whole, pads, constant):
    attrs = {"strides": [1] * 4, "padding": "EXPLICIT", "explicit_paddings": [0, 0, *pads, 0, 0]}
    check_all(native, whole, "Conv2D", whole(3, 13, 16, 67), whole(3, 3, 67, 147), constant, **attrs)


def test_winograd_keeps_an_outlier_inside_its_windows(native, whole):
    x, w = whole(1, 20, 20, 32), whole(3, 3, 32, 32)
    spoiled = x.copy()
    spoiled[0, 8, 9] = 1e20
    clean, y = (native.run("Conv2D", input=image, filter=w, strides=[1] * 4, padding="SAME") for image in (x, spoiled))
    y[0, 7:10, 8:11] = clean[0, 7:10, 8:11]
    assert np.array_equal(y, clean)


def test_winograd_keeps_infinities(native, whole):
    x = whole(1, 20, 20, 32)
    x[0, 5, 6, 7] = np.inf
    y = native.run("Conv2D", input=x, filter=np.ones((3, 3, 32, 32), np.float32), strides=[1] * 4, padding="SAME")
    assert (y[0, 4:7, 5:8] == np.inf).all() and np.isfinite(y).sum() == y.size - 9 * 32
    arguments = {"filter_sizes": (3, 3, 32, 32), "strides": [1] * 4, "padding": "SAME"}
    dw = native.run("Conv2DBackpropFilter", input=x, out_backprop=np.ones_like(y), **arguments)
    assert (dw[:, :, 7] == np.inf).all() and np.isfinite(dw).sum() == dw.size - 9 * 32


@pytest.mark.parametrize("constant", [False, True])
def test_a_weight_that_is_not_finite_reaches_only_the_inputs_that_it_multiplied(native, whole, pick, constant):
    cases = [((2, 20, 20, 32), (3, 3, 32, 32), {"strides": [1] * 4, "padding": "SAME"})]
    cases += [((2, 4, 5, 6, 9), (2, 3, 3, 9, 4), {"strides": [1, 1, 2, 1, 1], "padding": "VALID"})]
    for size, attrs in (random_window(pick) for _ in range(8)):
        groups = pick(1, 2)
        cases += [((2, 9, 10, groups * 9), (*size, 9, groups * 5), attrs)]
    for image, filter, attrs in cases:
        op, w = f"Conv{len(image) - 2}D", whole(*filter)
        dy = whole(*native.run(op, input=whole(*image), filter=w, **attrs).shape)
        w.flat[[pick(*range(w.size)) for _ in range(3)]] = np.inf, -np.inf, np.nan
        op += "BackpropInput" if op == "Conv2D" else "BackpropInputV2"
        native.check(op, constant, input_sizes=image, filter=w, out_backprop=dy, **attrs)


def test_depthwise(native, whole, pick):
    for _ in range(30):
        size, attrs = random_window(pick, equal_steps=True)
        channels = pick(1, 3, 16, 37, 83)
        x, w = whole(pick(1, 2), pick(9, 20), pick(9, 15), channels), whole(*size, channels, pick(1, 1, 1, 2, 3))
        check_all(native, whole, "DepthwiseConv2dNative", x, w, **attrs)


@pytest.mark.parametrize("shape, format", [((0, 4, 4, 2), "NHWC"), ((1, 2, 4, 4), "NCHW")])
def test_what_is_declined_still_runs(native, whole, shape, format):
    arguments = {"input": whole(*shape), "filter": whole(1, 1, 2, 3), "strides": [1] * 4, "padding": "SAME"}
    planner = native.plan("Conv2D", data_format=format, **arguments)
    assert planner.plan.kernel.provider == "nn"
    assert np.prod(planner.result.shape) == shape[0] * 48


def test_few_output_channels(native, whole, pick):
    for _ in range(30):
        height, width, channels = pick(1, 2, 3), pick(1, 3, 17), pick(1, 7, 33)
        native.check(
            "Conv2D",
            input=whole(pick(1, 2), pick(5, 8), pick(17, 18, 23), channels),
            filter=whole(height, width, channels, pick(1, 2, 3)),
            strides=[1, pick(1, 2), pick(1, 3), 1],
            dilations=[1, pick(1, 2), 1, 1],
            padding=pick("SAME", "VALID"),
        )


@pytest.mark.parametrize("shape", [(1, 1, 300_000, 2), (3000, 300, 2, 2)])
def test_a_depthwise_filter_gradient_does_not_drift(native, shape):
    x = np.full(shape, 200.7, np.float32)
    arguments = {"filter_sizes": [1, 1, 2, 1], "out_backprop": np.ones_like(x), "strides": [1] * 4, "padding": "SAME"}
    result = native.run("DepthwiseConv2dNativeBackpropFilter", input=x, **arguments)
    np.testing.assert_allclose(result, 200.7 * x.size / 2, rtol=2e-5)


def test_volumes(native, whole, pick):
    for _ in range(16):
        groups, inputs, outputs = pick(1, 1, 1, 2), pick(1, 3, 17), pick(1, 5, 18)
        x = whole(pick(1, 2), pick(1, 5, 6), pick(5, 7), pick(5, 9), groups * inputs)
        w = whole(pick(1, 2, 3), pick(1, 3), pick(1, 2, 3), inputs, groups * outputs)
        attrs = {name: [1, pick(1, 1, 2), pick(1, 2), pick(1, 1, 2), 1] for name in ("strides", "dilations")}
        attrs["padding"], constant = pick("SAME", "VALID") if x.shape[1] > 1 else "SAME", pick(False, True)
        dy = whole(*native.run("Conv3D", input=x, filter=w, **attrs).shape)
        native.check("Conv3D", constant, input=x, filter=w, **attrs)
        native.check("Conv3DBackpropInputV2", constant, input_sizes=x.shape, filter=w, out_backprop=dy, **attrs)
        native.check("Conv3DBackpropFilterV2", constant, input=x, filter_sizes=w.shape, out_backprop=dy, **attrs)


@pytest.mark.parametrize("batch", [(), (2, 3)])
def test_any_number_of_batch_axes(native, whole, batch):
    attrs = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 2, 0, 0, 1, 1, 1, 0, 0], "batch_dims": len(batch)}
    x, w = whole(*batch, 1, 4, 5, 3), whole(1, 2, 3, 3, 9)
    dy = whole(*native.run("Conv", input=x, filter=w, strides=[1, 3, 1, 2, 1], **attrs).shape)
    native.check("Conv", input=x, filter=w, strides=[1, 3, 1, 2, 1], **attrs)
    native.check("_ConvBackpropInput", input_sizes=x.shape, filter=w, out_backprop=dy, strides=[1, 3, 1, 2, 1], **attrs)


@pytest.mark.parametrize("constant", [False, True])
@pytest.mark.parametrize("image, outputs", [((2, 91, 47, 33), 21), ((1, 100, 61, 50), 310)])
def test_large_images_are_framed_in_bands(native, whole, set_threads, image, outputs, constant):
    set_threads(1 + constant)
    attrs = {"strides": [1, 2, 3, 1], "padding": "EXPLICIT", "explicit_paddings": [0, 0, 3, 1, 1, 2, 0, 0]}
    native.check("Conv2D", constant, input=whole(*image), filter=whole(3, 3, image[3], outputs), **attrs)


@pytest.mark.parametrize("channels", [(16, 16), (17, 90), (16, 64), (40, 32), (64, 64)])
def test_winograd_with_few_channels(native, whole, channels):
    native.check(
        "Conv2D", input=whole(2, 21, 23, channels[0]), filter=whole(3, 3, *channels), strides=[1] * 4, padding="SAME"
    )


def test_square_depthwise_windows(native, whole, pick):
    for _ in range(20):
        side, step, channels = pick(3, 5), pick(1, 2), pick(16, 48, 7)
        pads = [0, 0, *(pick(1, 2, 6) for _ in range(4)), 0, 0]
        x, w = whole(2, pick(3, 8), pick(3, 4, 11), channels), whole(side, side, channels, 1)
        attrs = {"strides": [1, step, step, 1], "padding": "EXPLICIT", "explicit_paddings": pads}
        native.check("DepthwiseConv2dNative", input=x, filter=w, **attrs)


def test_runs_of_any_length(native, whole, pick):
    for width in (12, 14, 19, 20, 23, 41, 131, 200):
        step, x = pick(1, 2), whole(2, 3, width, pick(3, 9))
        w = whole(pick(1, 3), pick(1, 3), x.shape[3], pick(7, 16, 24, 40, 64, 100))
        check_all(native, whole, "Conv2D", x, w, pick(False, True), strides=[1, step, step, 1], padding="SAME")
