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
