"""Ops with names such as `Addons>Resampler`."""

import numpy as np
import pytest

import oprack
from oprack import raw_ops
from oprack.pack import define
from oprack.pack.runtime import make_call


@pytest.fixture(scope="module", autouse=True)
def halves():
    op = define("_Ours>Text>Halves(x: float32; lambda_: float = 0.5) -> low: float32, high: float32")
    op.check(lambda x: oprack.pack.Checked(x.shape, x.shape))
    op.kernel(lambda x, lambda_: (x * lambda_, x * (1 - lambda_)))
    op.gradient("x")(lambda grads, lambda_: grads[0] * lambda_ + grads[1] * (1 - lambda_))


def test_both_spellings_are_one_function():
    assert raw_ops._OursTextHalves is getattr(raw_ops, "_Ours>Text>Halves")
    assert raw_ops._OursTextHalves(x=8.0, lambda_=0.25).high.numpy() == 6


def test_it_traces_and_differentiates():
    x = oprack.constant([2.0, 4.0])
    with oprack.GradientTape() as tape:
        tape.watch(x)
        y = oprack.function(lambda x: raw_ops._OursTextHalves(x=x).low)(x)
    assert np.array_equal(tape.gradient(y, x), [0.5, 0.5])


def test_a_graph_may_spell_an_attr_as_a_keyword():
    assert make_call("_Ours>Text>Halves", [oprack.constant(1.0)], {"lambda": 0.125}).attrs["lambda_"] == 0.125


@pytest.mark.parametrize("name", ["Ours>", ">Halves", "Ours>>Halves", "Ours>halves"])
def test_each_part_is_a_capitalised_name(name):
    with pytest.raises(ValueError, match="bad signature"):
        define(f"{name}(x: float32) -> y: float32")
