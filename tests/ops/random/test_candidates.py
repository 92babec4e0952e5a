import numpy as np
import pytest

from oprack import errors, raw_ops
from oprack_kit.testing import check_op, sample

Invalid = errors.InvalidArgumentError
TRUE = {"true_classes": np.int64([[0], [2]]), "num_true": 1}
FOUR = {**TRUE, "num_sampled": 4, "unique": False}


def is_all_of(*classes):
    return lambda drawn: sorted(drawn) == list(classes)


test_all = check_op("AllCandidateSampler", sample(**FOUR).gives([0, 1, 2, 3], [[1], [1]], [1] * 4))
test_uniform = check_op(
    "UniformCandidateSampler",
    sample(**FOUR, range_max=8).gives(..., [[0.5], [0.5]], [0.5] * 4),
    sample(**TRUE, num_sampled=3, unique=True, range_max=3).gives(is_all_of(0, 1, 2), ..., ...),
    sample(**TRUE, num_sampled=4, unique=True, range_max=3).raises(Invalid, "only 3 classes"),
    sample(**FOUR, range_max=2).raises(Invalid, "true_classes"),
)
test_log_uniform = check_op(
    "LogUniformCandidateSampler", sample(**FOUR, range_max=3).gives(..., [[2], [2 * np.log2(4 / 3)]], ...)
)
test_learned = check_op(
    "LearnedUnigramCandidateSampler",
    sample(**TRUE, num_sampled=3, unique=True, range_max=3).gives(is_all_of(0, 1, 2), ..., ...),
)
test_fixed = check_op(
    "FixedUnigramCandidateSampler",
    sample(**FOUR, range_max=3, unigrams=[1, 9], distortion=0.5, num_reserved_ids=1).gives(..., [[0], [3]], ...),
    sample(**TRUE, num_sampled=2, unique=True, range_max=3, unigrams=[1, 0, 1e-30]).gives(is_all_of(0, 2), ..., ...),
    sample(**FOUR, range_max=3, unigrams=[1, 9]).raises(Invalid, "2 weights"),
)
test_hits = check_op(
    "ComputeAccidentalHits",
    sample(true_classes=[[1, 2], [5, 1]], sampled_candidates=[5, 1, 7], num_true=2).gives(
        [0, 1, 1], [1, 0, 1], lambda x: (x < -1e38).all()
    ),
)


@pytest.mark.parametrize("count", [5, 20])  # Few are found by drawing again, and many by a race.
def test_unique_classes_come_about_as_often_as_without_replacement(count):
    classes = {"true_classes": np.arange(30)[:, None], "num_true": 1, "range_max": 30}
    draws = [raw_ops.LogUniformCandidateSampler(**classes, num_sampled=count, unique=True, seed=1) for _ in range(400)]
    assert all(len(set(drawn.numpy())) == count for drawn, _, _ in draws)
    found = np.bincount(np.ravel([drawn for drawn, _, _ in draws])) / 400
    rng, chances = np.random.default_rng(0), np.diff(np.log(np.arange(1, 32))) / np.log(31)
    expected = np.bincount(np.ravel([rng.choice(30, count, False, chances) for _ in range(4000)])) / 4000
    np.testing.assert_allclose(found, expected, atol=0.1)


def test_the_learned_sampler_counts_earlier_true_classes():
    counts = [raw_ops.LearnedUnigramCandidateSampler(**FOUR, range_max=4, seed=77)[1][0, 0] for _ in range(2)]
    np.testing.assert_allclose(counts, [1, 4 / 3])


def test_weights_come_from_a_file_and_a_bad_line_is_named(tmp_path):
    path = tmp_path / "words.csv"
    path.write_bytes(b'\xef\xbb\xbfa,1\r\n"b,c",0\r\n\r\nd,3\r\n')
    found = raw_ops.FixedUnigramCandidateSampler(**FOUR, range_max=3, vocab_file=str(path))
    np.testing.assert_allclose(found.true_expected_count, [[1], [3]])
    path.write_text("a,3\nb,0\nd,1\n", "utf-16")
    found = raw_ops.FixedUnigramCandidateSampler(**FOUR, range_max=3, vocab_file=str(path))
    np.testing.assert_allclose(found.true_expected_count, [[3], [1]])
    path.write_bytes(b"word,count\na,1\n")
    with pytest.raises(Invalid, match=r"line 1 of .*words\.csv"):
        raw_ops.FixedUnigramCandidateSampler(**FOUR, range_max=3, vocab_file=str(path))
