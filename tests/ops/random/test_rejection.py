"""The listed values are TensorFlow's; the moments show that the distributions are right."""

import numpy as np
import pytest

import oprack
from oprack import errors, raw_ops
from oprack_kit.testing import check_op, sample

Invalid = errors.InvalidArgumentError
SEED, MANY = [1, 2], 20_000


def first_row(*values):
    return lambda drawn: np.allclose(drawn[0], values, 1e-5)


# A step in alpha may change which proposal is accepted, so the gradients are checked on the mean below.
test_gamma_v2 = check_op(
    "StatelessRandomGammaV2",
    sample(shape=[500, 4], seed=SEED, alpha=[0.3, 1, 2.5, 90]).gives(
        first_row(0.00577491, 1.7352903, 3.159017, 79.407936)
    ),
    sample(shape=[2, 3], seed=SEED, alpha=[1.0, 2.0]).raises(Invalid, "must end with"),
    gradient=False,
    dtypes=False,
)
test_gamma_v3 = check_op(
    "StatelessRandomGammaV3",
    sample(shape=[50, 2], key=np.uint64([1]), counter=np.uint64([2, 3]), alg=1, alpha=np.array([0.3, 4])).gives(
        first_row(0.00672204, 1.62776745)
    ),
    gradient=False,
    dtypes=False,
)
test_poisson = check_op(
    "StatelessRandomPoisson",
    sample(shape=[500, 4], seed=SEED, lam=[1.3, 9, 12, 900], dtype="int32").gives(first_row(3, 11, 13, 886)),
    sample(shape=[], seed=SEED, lam=np.nan, dtype="int32").raises(Invalid, "NaN"),
    dtypes=False,
)
test_binomial = check_op(
    "StatelessRandomBinomial",
    sample(shape=[500, 2, 4], seed=SEED, counts=np.float32([[10], [100]]), probs=np.float32([0.05, 0.4, 0.8, 1])).gives(
        first_row([2, 4, 6, 10], [4, 35, 73, 100])
    ),
    dtypes=False,
)
test_truncated = check_op(
    "StatelessParameterizedTruncatedNormal",
    sample(shape=[50, 2], seed=SEED, means=0.0, stddevs=1.0, minvals=[-1.0, 7], maxvals=[0.0, 8]).gives(
        lambda x: ((x >= [-1, 7]) & (x <= [0, 8])).all()
    ),
    sample(shape=[2], seed=SEED, means=0.0, stddevs=0.0, minvals=0.0, maxvals=1.0).raises(Invalid, "no distribution"),
    gradient=False,
)


def assert_moments(drawn, mean, variance):
    np.testing.assert_array_less(np.abs(np.mean(drawn, 0) - mean), 4 * np.sqrt(variance / MANY))
    np.testing.assert_allclose(np.var(drawn, 0), variance, 0.1)


def test_the_moments():
    means = np.array([0.4, 1, 9.9, 10, 300, 1e13])
    shape, chances = [MANY, 6], np.array([0.5, 0.1, 0.9, 0.5, 0.02, 0.7])
    assert_moments(oprack.random.stateless_gamma(shape, SEED, means, dtype="float64").numpy(), means, means)
    assert_moments(oprack.random.stateless_poisson(shape, SEED, means, "float64").numpy(), means, means)
    counts = np.ceil(3 * means)
    drawn = oprack.random.stateless_binomial(shape, SEED, counts, chances, "float64").numpy()
    assert_moments(drawn, counts * chances, counts * chances * (1 - chances))


def test_the_mean_gamma_sample_grows_as_alpha_does():
    alpha = oprack.Variable([0.3, 4.0])
    with oprack.GradientTape() as tape:
        drawn = oprack.random.stateless_gamma([MANY, 2], SEED, alpha)
    np.testing.assert_allclose(tape.gradient(drawn, alpha) / MANY, 1, 0.04)


@pytest.mark.parametrize("given", [(0.5, 1.5, -1, 2), (0, 1, -42, -41.9), (0, 2, 1, np.inf)])
def test_a_truncated_normals_gradients_are_those_of_its_mean(given):
    def mean(centre, deviation, low, high):
        x = np.linspace(low, min(high, 30), 100_001)
        logs = -(((x - centre) / deviation) ** 2) / 2
        density = np.exp(logs - logs.max())
        return np.trapezoid(x * density, x) / np.trapezoid(density, x)

    parameters = [oprack.Variable(np.float64(value)) for value in given]
    with oprack.GradientTape() as tape:
        drawn = oprack.random.stateless_parameterized_truncated_normal([MANY], SEED, *parameters)
    expected = [(mean(*given + step) - mean(*given - step)) / 2e-5 for step in 1e-5 * np.eye(4)]
    np.testing.assert_allclose(np.array(tape.gradient(drawn, parameters)) / MANY, expected, atol=0.01)


def test_parameters_at_and_past_their_limits():
    """These are no samples of check_op, which benchmarks/compare.py replays: TensorFlow never returns from some."""
    three, edges = {"shape": [3], "seed": SEED}, [0, np.inf, np.nan]
    np.testing.assert_array_equal(raw_ops.StatelessRandomGammaV2(**three, alpha=[0, np.inf, -1]), edges)
    np.testing.assert_array_equal(raw_ops.StatelessRandomPoisson(**three, lam=edges, dtype="float32"), edges)
    drawn = raw_ops.StatelessRandomBinomial(**three, counts=[0.0, 5, 5], probs=[0.5, 0, np.nan], dtype="float32")
    np.testing.assert_array_equal(drawn, [0, 0, np.nan])
