import os
import warnings

import numpy as np
import pytest

import oprack
from oprack import errors, float32, float64, raw_ops
from oprack_kit.testing import check_op, sample

Invalid = errors.InvalidArgumentError
COUNT = 20_000


@pytest.fixture(autouse=True)
def unseeded():
    oprack.random.set_seed(None)
    yield
    oprack.random.set_seed(None)


def draw(**seeds):
    return raw_ops.RandomUniform(shape=[2], dtype=float32, **seeds).numpy().tolist()


test_uniform = check_op("RandomUniform", sample(shape=[9, 3], dtype=float32).gives(lambda x: (x >= 0) & (x < 1)))
test_normal = check_op("RandomStandardNormal", sample(shape=[999], dtype=float32).gives(lambda x: 0.8 < x.std() < 1.2))
test_truncated = check_op("TruncatedNormal", sample(shape=[999], dtype=float64).gives(lambda x: 1.5 < x.max() < 2))
test_integers = check_op(
    "RandomUniformInt",
    sample(shape=[200], minval=-1, maxval=2).gives(lambda x: set(x) == {-1, 0, 1}),
    sample(shape=[2], minval=2, maxval=1).raises(Invalid, "minval is 2"),
)
test_shuffle = check_op(
    "RandomShuffle",
    sample(value=np.arange(50)).gives(lambda x: sorted(x) == list(range(50)) != x.tolist()),
    sample(value="a").gives(b"a"),
)
test_multinomial = check_op(
    "Multinomial",
    sample(logits=[[0.0, -np.inf, 0.0]], num_samples=99).gives(lambda x: set(x.flat) == {0, 2}),
    sample(logits=[[0.0]], num_samples=-1).raises(Invalid, "num_samples"),
)
test_gamma = check_op(
    "RandomGamma",
    sample(shape=[3], alpha=[0.5, 9.0]).gives(lambda x: x.shape == (3, 2) and np.all(x > 0)),
    sample(shape=[1], alpha=[0.0, -1.0]).gives([[0, np.nan]]),
    gradient=False,  # Each call draws anew. The slope has a test of its own.
)
test_poisson = check_op(
    "RandomPoissonV2",
    sample(shape=[2], rate=[0.0, -1.0]).gives([[0, 0], [0, 0]]),
    sample(shape=[1], rate=[1e30, np.inf], dtype=float32).gives([[1e30, np.inf]]),
    sample(shape=[1], rate=np.nan).raises(Invalid, "rate has nan"),
)
test_parameterized = check_op(
    "ParameterizedTruncatedNormal",
    sample(shape=[2, 9], means=0.0, stdevs=1.0, minvals=[-9.0, 5.0], maxvals=[-8.0, 6.0]).gives(
        lambda x: abs(x - [[-8.5], [5.5]]) <= 0.5
    ),
    sample(shape=[2], means=0.0, stdevs=0.0, minvals=0.0, maxvals=1.0).raises(Invalid, "stdevs 0.0"),
)
test_gamma_slope = check_op(
    "RandomGammaGrad", sample(alpha=[1.0, 2.0], sample=[1.0, 0.0]).gives([1.1735630, 0]), gradient=False
)


def test_seeds_give_the_sequence_of_tensorflow_and_set_seed_restarts_it():
    for _ in range(2):
        np.testing.assert_allclose(draw(seed=1, seed2=2), [0.40639675, 0.8575996], 1e-7)
        np.testing.assert_allclose(draw(seed=1, seed2=2), [0.6038654, 0.52610815], 1e-7)
        oprack.random.set_seed(5)


def test_the_global_seed_repeats_calls_that_have_none():
    runs = []
    for seed in (1, 1, 2, None, None):
        oprack.random.set_seed(seed)
        runs.append((*draw(), *draw(), float(raw_ops.RandomGamma(shape=[], alpha=2.0))))
    assert runs[0] == runs[1]
    assert runs[0][:2] != runs[0][2:4]
    assert len(set(runs)) == 4


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_draws_other_numbers():
    draw()
    reader, writer = os.pipe()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = os.fork()
    if not child:
        try:
            os.write(writer, repr(draw()).encode())
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader) as pipe:
        assert pipe.read() not in ("", repr(draw()))
    os.waitpid(child, 0)


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("op", ["RandomUniform", "RandomStandardNormal", "TruncatedNormal"])
def test_distributions(op, seed):
    stats = pytest.importorskip("scipy.stats")
    law = {"RandomUniform": stats.uniform, "RandomStandardNormal": stats.norm}.get(op, stats.truncnorm(-2, 2))
    values = getattr(raw_ops, op)(shape=[COUNT], dtype=float32, seed=seed)
    assert stats.kstest(values.numpy(), law.cdf).pvalue > 1e-9


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("dtype", [oprack.float16, oprack.bfloat16])
def test_narrow_uniform_values_never_round_up_to_one(dtype, seed):
    assert 0.99 < raw_ops.RandomUniform(shape=[COUNT], dtype=dtype, seed=seed).numpy().astype(float).max() < 1


def test_truncated_normals_in_the_middle_and_far_in_the_tails():
    stats = pytest.importorskip("scipy.stats")
    lows, highs = np.array([(-1, 2), (-0.1, 0.2), (3, 3.1), (30, np.inf), (-np.inf, -4), (0.5, 3), (-np.inf, np.inf)]).T
    rows = raw_ops.ParameterizedTruncatedNormal(
        shape=[len(lows), COUNT], means=1, stdevs=2, minvals=1 + 2 * lows, maxvals=1 + 2 * highs, seed=1
    )
    for row, low, high in zip(rows.numpy(), lows, highs):
        assert stats.kstest(row, stats.truncnorm(low, high, 1, 2).cdf).pvalue > 1e-4


def test_gamma_and_poisson_have_their_moments():
    means = np.array([0.3, 4, 200])
    for values in (
        raw_ops.RandomGamma(shape=[COUNT], alpha=means, seed=1),
        raw_ops.RandomPoissonV2(shape=[COUNT], rate=means, seed=1),
    ):
        np.testing.assert_allclose([values.numpy().mean(0), values.numpy().var(0)], [means, means], 0.1)


def test_a_gamma_sample_keeps_its_quantile_as_alpha_moves():
    special = pytest.importorskip("scipy.special")
    alphas = np.tile([0.05, 0.9, 1, 7, 300, 1e4, 2e5], 30)
    alpha = oprack.constant(alphas, float64)
    with oprack.GradientTape() as tape:
        tape.watch(alpha)
        values = raw_ops.RandomGamma(shape=[1], alpha=alpha, seed=1)
    quantiles, step = special.gammainc(alphas, values.numpy()[0]), alphas * 1e-6
    above, below = (special.gammaincinv(alphas + sign * step, quantiles) for sign in (1, -1))
    np.testing.assert_allclose(tape.gradient(values, alpha), (above - below) / (2 * step), 1e-6)
