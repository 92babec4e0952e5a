import numpy as np
import pytest

from oprack import errors, raw_ops

SEEDED = {"deterministic": True, "seed": 1}


def test_pooling_and_its_gradients(native, whole, pick, rng):
    for _ in range(30):
        x = whole(pick(1, 2), pick(4, 9), pick(4, 7, 19), pick(1, 3, 16, 37, 83))
        attrs = {"ksize": [1, pick(1, 2, 3), pick(1, 2, 4), 1], "strides": [1, pick(1, 2, 4), pick(1, 2, 3), 1]}
        attrs["padding"] = pick("SAME", "VALID")
        grad = whole(*native.run("AvgPool", value=x, **attrs).shape)
        native.check("AvgPool", tolerance=1e-6, value=x, **attrs)
        native.check("AvgPoolGrad", tolerance=1e-6, orig_input_shape=x.shape, grad=grad, **attrs)

        x[rng.random(x.shape) < 0.03] = pick(np.nan, -np.inf, np.inf)
        y, version = native.run("MaxPool", input=x, **attrs), pick("", "V2")
        native.check(f"MaxPool{version}", input=x, **attrs)
        native.check(f"MaxPoolGrad{version}", orig_input=x, orig_output=y, grad=grad, **attrs)
        native.check(f"MaxPoolGradGrad{version}", orig_input=x, orig_output=y, grad=whole(*x.shape), **attrs)
        numbering = {"Targmax": pick("int32", "int64"), "include_batch_in_index": pick(False, True)}
        native.check("MaxPoolWithArgmax", input=x, **numbering, **attrs)


def test_pooling_of_volumes(native, whole, pick, rng, set_threads):
    for _ in range(16):
        set_threads(pick(1, 2))
        x = whole(pick(1, 2), pick(1, 4, 7), pick(5, 6), pick(5, 11), pick(1, 3, 16, 37))
        attrs = {name: [1, pick(1, 2, 3, 5), pick(1, 2, 5), pick(1, 2, 3, 5), 1] for name in ("ksize", "strides")}
        attrs["padding"] = pick("SAME", "VALID") if attrs["ksize"][1] <= x.shape[1] else "SAME"
        grad = whole(*native.run("AvgPool3D", input=x, **attrs).shape)
        native.check("AvgPool3D", tolerance=1e-6, input=x, **attrs)
        native.check("AvgPool3DGrad", tolerance=2e-6, orig_input_shape=x.shape, grad=grad, **attrs)

        x[rng.random(x.shape) < 0.03] = pick(np.nan, -np.inf, np.inf)
        y = native.run("MaxPool3D", input=x, **attrs)
        native.check("MaxPool3D", input=x, **attrs)
        native.check("MaxPool3DGrad", orig_input=x, orig_output=y, grad=grad, **attrs)
        native.check("MaxPool3DGradGrad", orig_input=x, orig_output=y, grad=whole(*x.shape), **attrs)


@pytest.mark.parametrize("size, value", [(300, 200.7), (2, 3e38)])
def test_an_average_neither_drifts_nor_overflows(native, size, value):
    x = np.full((1, size, size, 5), value, np.float32)
    y = native.run("AvgPool", value=x, ksize=[1, size, size, 1], strides=[1] * 4, padding="VALID")
    assert (y == np.float32(value)).all()


def test_gradients_whose_windows_are_data(scalar, whole, pick):
    for _ in range(12):
        x = whole(pick(1, 3), pick(4, 9), pick(5, 12), pick(1, 5))
        attrs = {"ksize": [1, 3, 2, 1], "strides": [1, 2, 1, 1], "padding": "SAME"}
        attrs["include_batch_in_index"] = pick(False, True)
        y, argmax = map(np.array, raw_ops.MaxPoolWithArgmax(input=x, Targmax=pick("int32", "int64"), **attrs))
        scalar.check("MaxPoolGradWithArgmax", input=x, grad=y, argmax=argmax, **attrs)
        argmax.flat[-1] = pick(-1, x.size)
        with pytest.raises(errors.InvalidArgumentError, match="argmax"):
            scalar.run("MaxPoolGradWithArgmax", input=x, grad=y, argmax=argmax, **attrs)

        y, rows, columns = map(np.array, raw_ops.FractionalAvgPool(value=x, pooling_ratio=[1, 1.4, 2.3, 1], **SEEDED))
        cells = {"row_pooling_sequence": rows, "col_pooling_sequence": columns, "overlapping": pick(False, True)}
        cells |= {"orig_input_tensor_shape": np.int64(x.shape), "out_backprop": y}
        scalar.check("FractionalAvgPoolGrad", tolerance=1e-6, **cells)
        columns[pick(0, -1)] = pick(-1, 13)
        with pytest.raises(errors.InvalidArgumentError, match="col_pooling_sequence"):
            scalar.run("FractionalAvgPoolGrad", **cells)
