import itertools

import numpy as np
import pytest

import oprack
from oprack import errors

SHAPES = (3,), (70, 3), (2, 5, 7), (3, 2, 131), (2, 20_011)
TYPES = oprack.qint8, oprack.quint8, oprack.qint16, oprack.quint16


@pytest.fixture
def values(rng):
    """Makes floats among which are ties, and perhaps infinities and NaN."""

    def values(shape, special=(np.nan, np.inf, -np.inf, 1e30, 0.49999997)):
        x = np.where(rng.random(shape) < 0.5, rng.integers(-40, 40, shape) / 8, rng.normal(0, 3, shape))
        x.put(rng.integers(x.size, size=len(special)), special)
        return x.astype(np.float32)

    return values


@pytest.fixture
def ends(rng):
    """Makes ordered ends, some of which are 0 or equal."""
    return lambda *shape: np.sort(np.float32(rng.choice([0, 0, -4, 4, 127, -0.3, 2.7, 1], (2, *shape))), 0)


def test_fake_quant(native, values, ends, whole, pick):
    for shape in SHAPES * 3:
        common = {"inputs": values(shape), "num_bits": pick(2, 8, 16), "narrow_range": pick(False, True)}
        fixed = {"min": pick(-6, -0.9, 0, 0.5), "max": pick(1, 6)}
        native.check("FakeQuantWithMinMaxArgs", **fixed, **common)
        native.check("FakeQuantWithMinMaxArgsGradient", gradients=values(shape), **fixed, **common)
        low, high = ends()
        native.check("FakeQuantWithMinMaxVars", min=low, max=high, **common)
        native.check("FakeQuantWithMinMaxVarsGradient", gradients=whole(*shape), min=low, max=high, **common)
        low, high = ends(shape[-1])
        native.check("FakeQuantWithMinMaxVarsPerChannel", min=low, max=high, **common)


def test_quantize_and_dequantize(native, values, ends, rng, pick):
    for shape, mode in itertools.product(SHAPES[:4] * 2, ["MIN_COMBINED", "MIN_FIRST", "SCALED"]):
        axis, dtype = int(rng.integers(-1, len(shape))), pick(*TYPES)
        low, high = ends() if axis < 0 else ends(shape[axis])
        common = {"min_range": low, "max_range": high, "mode": mode, "axis": axis, "narrow_range": pick(False, True)}
        rounding = pick("HALF_AWAY_FROM_ZERO", "HALF_TO_EVEN") if mode == "SCALED" else "HALF_AWAY_FROM_ZERO"
        native.check("QuantizeV2", input=values(shape), T=dtype, round_mode=rounding, **common)
        levels = rng.integers(dtype.min, dtype.max + 1, shape).astype(dtype.numpy)
        native.check("Dequantize", input=oprack.constant(levels, dtype), **common)


def test_round_trips(native, values, ends, rng, pick):
    for shape in SHAPES * 3:
        common = {"num_bits": pick(2, 8, 40), "signed_input": pick(False, True), "narrow_range": pick(False, True)}
        low, high = ends()
        native.check(
            pick("QuantizeAndDequantizeV2", "QuantizeAndDequantizeV4"),
            input=pick(values(shape), values(shape, [0])),
            input_min=low,
            input_max=high,
            range_given=pick(False, True),
            round_mode=pick("HALF_UP", "HALF_TO_EVEN"),
            **common,
        )
        axis = int(rng.integers(len(shape)))
        low, high = ends(shape[axis])
        given = {"input": values(shape), "input_min": low, "input_max": high, "axis": axis}
        native.check("QuantizeAndDequantizeV3", **given, **common)
        native.check("QuantizeAndDequantizeV4Grad", gradients=values(shape), **given)


def test_a_reversed_range_is_refused(native):
    with pytest.raises(errors.InvalidArgumentError, match="must be in order, not 2"):
        native.run("QuantizeV2", input=[1.0], min_range=2.0, max_range=1.0, T=oprack.qint8)
    with pytest.raises(errors.InvalidArgumentError, match="must be in order, not 2"):
        native.run("QuantizeAndDequantizeV3", input=[1.0], input_min=2.0, input_max=1.0, num_bits=8)
