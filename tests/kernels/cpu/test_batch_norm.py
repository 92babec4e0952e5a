import numpy as np
import pytest

from oprack import raw_ops
from oprack.pack import using


def test_batch_norm_and_its_gradient(native, rng, pick):
    for _ in range(30):
        channels, version = pick(1, 3, 16, 70), pick("", "V2", "V3")
        x, dy = rng.standard_normal((2, pick(1, 2), pick(3, 40), pick(2, 37), channels), np.float32)
        x += np.float32(pick(0, 5, 1e4))
        scale, offset, mean, variance = rng.uniform(0.5, 2, (4, channels)).astype(np.float32)
        attrs = {"is_training": pick(True, True, False), "epsilon": 1e-3}
        inputs = {"x": x, "scale": scale, "offset": offset, "mean": mean + x.flat[0], "variance": variance}
        native.check(f"FusedBatchNorm{version}", tolerance=2e-6, exponential_avg_factor=pick(1, 0.1), **inputs, **attrs)
        used = native.run(f"FusedBatchNorm{version}", **inputs, **attrs)[3:]
        spaces = {f"reserve_space_{i}": space for i, space in enumerate(used, 1)}
        native.check(f"FusedBatchNormGrad{version}", tolerance=5e-5, y_backprop=dy, x=x, scale=scale, **spaces, **attrs)


@pytest.mark.parametrize("place", [0, 4])
@pytest.mark.parametrize("value", [np.nan, np.inf, 1e18])
def test_an_odd_sample_spoils_only_its_channel(native, whole, place, value):
    x, ones, none = whole(1, 3, 3, 2), np.ones(2, np.float32), np.float32([])
    x.flat[place] = value
    inputs = {"x": x, "scale": ones, "offset": ones, "mean": none, "variance": none}
    with using("numpy"):
        expected = raw_ops.FusedBatchNormV3(**inputs)
    for got, wanted in zip(native.run("FusedBatchNormV3", **inputs), expected):
        np.testing.assert_allclose(got, wanted, 1e-6, 1e-6)


@pytest.mark.parametrize("samples", [[0.1, 0.2, 0.7], [-0.1, -0.2, -0.7]])
@pytest.mark.parametrize("place", [0, 2])
def test_an_infinite_gradient_stays_infinite(native, samples, place):
    x, one = np.float32(samples).reshape(1, 1, 3, 1), np.float32([1])
    dy = np.ones_like(x)
    dy.flat[place] = np.inf
    mean, variance = x.mean((0, 1, 2)), x.var((0, 1, 2))
    inputs = {"y_backprop": dy, "x": x, "scale": one, "reserve_space_1": mean, "reserve_space_2": variance}
    _, d_scale, d_offset, *_ = native.run("FusedBatchNormGrad", **inputs)
    assert (d_scale[0], d_offset[0]) == (np.inf * (x.flat[place] - mean[0]), np.inf)
