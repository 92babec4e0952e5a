"""oprack.random."""

import numpy as np

from api_cases import Case, eager, floats, no_gradient, positive, raises, ranked

SEED, CLASSES = np.int32([1, -2]), np.int64([[1], [4]])


def seeded(tf, x=floats(4, 3)):
    tf.random.set_seed(7)
    return [
        tf.random.normal([3], 1, 2),
        tf.random.uniform((2,), -1, np.float64(3), seed=2),
        tf.random.uniform([4], 2, 9, tf.int64),
        tf.random.truncated_normal(x.shape, dtype=tf.float64),
        tf.random.shuffle(x),
        tf.random.categorical(x, 2),
        tf.random_normal_initializer(seed=3)([2]),
        tf.random_uniform_initializer()([2]),
    ]


def generator(alg):
    def draws(tf):
        g = tf.random.Generator.from_seed(2**70 + 5, alg)
        found = [g.normal([3], 1.0, 2.0), g.uniform([2], 1, 4), g.uniform([3], 0, 9, tf.int32), g.uniform_full_int([2])]
        found += [g.truncated_normal([5]), g.make_seeds(2), g.key, g.algorithm, g.skip(3)[:2], g.split(2)[1].normal([])]
        g.reset_from_key_counter(3, [-1, 2][: g.state.shape[0] - 1])
        return found, tf.random.Generator(copy_from=g).normal([2]), g.state.numpy()

    return eager(draws)


def threefry(tf):
    g = tf.random.Generator.from_seed(2**70 + 5, "threefry")
    return tf.function(lambda: [g.uniform([3]), g.uniform_full_int([2])], jit_compile=True)(), g.state.numpy()


def binomials(tf):
    g = tf.random.Generator.from_seed([1, 2])
    return g.binomial([3, 2], [10.0, 200.0], 0.3), g.normal([2])


CASES = [
    Case(seeded, skip=("gradient", "static", "sizes", "rank", "traced_gradient")),
    generator("philox"),
    eager(binomials),
    eager(lambda tf: [tf.random.create_rng_state(seed, alg) for seed in (-5, [1, 2, 3, 4], [7]) for alg in (1, 2)]),
    # A parameter of unknown rank may broadcast the result to a larger shape than TensorFlow states.
    ranked(lambda tf, s=SEED, m=floats(3): tf.random.stateless_normal([2, 3], s, m, 2.0)),
    ranked(lambda tf, s=SEED, m=positive(): tf.random.stateless_uniform([5], s, -m, m, alg="philox")),
    # TensorFlow has ThreeFry only in XLA.
    eager(lambda tf: tf.function(lambda: tf.random.stateless_uniform([5], SEED, alg="threefry"), jit_compile=True)()),
    eager(threefry),
    lambda tf, s=SEED: [tf.random.stateless_uniform([5], s, *b, tf.int64) for b in ((2, 9), (None, None))],
    raises(lambda tf, s=SEED: tf.random.stateless_uniform([5], s, dtype=tf.int32)),
    lambda tf, s=SEED: tf.random.stateless_truncated_normal([7], s, dtype=tf.float64),
    no_gradient(lambda tf, s=SEED, x=floats(2, 4): tf.random.stateless_categorical(x, 3, s)),
    no_gradient(lambda tf, s=SEED, p=positive(3) / 3: tf.random.stateless_binomial([4, 3], s, 50.0, p)),
    no_gradient(lambda tf, s=SEED, lam=positive(3) * 8: tf.random.stateless_poisson([4, 3], s, lam)),
    # A parameter of unknown rank may broadcast the result to a larger shape than TensorFlow states.
    ranked(lambda tf, s=SEED, a=positive(3), b=positive(2, 1): tf.random.stateless_gamma([4, 2, 3], s, a, b)),
    Case(
        lambda tf, s=SEED, m=floats(3): tf.random.stateless_parameterized_truncated_normal([4, 3], s, m), values=False
    ),
    no_gradient(lambda tf, s=SEED, x=floats(6, 2): tf.random.experimental.stateless_shuffle(x, s)),
    lambda tf, s=SEED: [tf.random.split(s, 3), tf.random.fold_in(s, 4)],
    lambda tf, s=SEED, i=np.arange(6): tf.random.experimental.index_shuffle(i, s, 20),
    lambda tf, i=np.arange(6): tf.random_index_shuffle(i, [1, 2, 3], 5000, 6),
    Case(lambda tf, a=positive(3): [tf.random.gamma([2], a, 2.0), tf.random.poisson([2], a)], values=False),
    lambda tf, c=CLASSES: tf.random.all_candidate_sampler(c, 1, 5, True),
    lambda tf, c=CLASSES: tf.random.uniform_candidate_sampler(c, 1, 3, False, 9)[1:],
    lambda tf, c=CLASSES: tf.random.log_uniform_candidate_sampler(c, 1, 3, False, 9)[1],
    Case(lambda tf, c=CLASSES: tf.random.learned_unigram_candidate_sampler(c, 1, 3, True, 9), values=False),
    lambda tf, c=CLASSES: tf.nn.fixed_unigram_candidate_sampler(c, 1, 3, False, 5, "", 0.5, 1, unigrams=[1, 2, 3, 4])[
        1
    ],
    lambda tf, c=CLASSES: tf.nn.compute_accidental_hits(c, [4, 2, 1], 1),
]
