import collections

import numpy as np
import pytest

import oprack as tf
from oprack import errors, raw_ops

Dataset, experimental = tf.data.Dataset, tf.data.experimental
numbers, BAD = Dataset.range, errors.InvalidArgumentError


def failing(count, at):
    return numbers(count).map(lambda x: x + 0 * (1 // (x - at)))


def runs():
    return experimental.from_list([[1], [2, 2], [3, 3, 3]])


def ragged():
    return tf.ragged.constant([[1, 2], [], [3]])


def sparse():
    return tf.SparseTensor([[0, 1], [2, 0]], [5, 6], [3, 2])


def whole(window):
    return window.batch(99)


def sums():
    return experimental.Reducer(lambda _: np.int64(0), lambda total, x: total + x, lambda total: -total)


CASES = {
    "slices": (lambda: Dataset.from_tensor_slices({"a": [1, 2, 3], "b": (["x", "y", "z"],)}).batch(2),
               [{"a": [1, 2], "b": ([b"x", b"y"],)}, {"a": [3], "b": ([b"z"],)}], 2),
    "range": (lambda: numbers(5, 0, -2, output_type=tf.float32), [5.0, 3.0, 1.0], 3),
    "counter": (lambda: Dataset.counter(2, 3).take(3), [2, 5, 8], 3),
    "enumerate": (lambda: numbers(2).repeat().enumerate(5).skip(1).take(2), [(6, 1), (7, 0)], 2),
    "nothing for ever": (lambda: numbers(3).filter(lambda x: x > 5).repeat().take(1), [], 1),
    "shard": (lambda: numbers(10).shard(3, 1).batch(2), [[1, 4], [7]], 2),
    "take_while": (lambda: numbers(9).map(lambda x: x % 4).take_while(lambda x: x < 3), [0, 1, 2], -2),
    "unique": (lambda: numbers(9).map(lambda x: x % 3).unique(), [0, 1, 2], -2),
    "zip": (lambda: Dataset.zip({"a": numbers(3), "b": numbers(5, 99)}).batch(2, True),
            [{"a": [0, 1], "b": [5, 6]}], 1),
    "concatenate": (lambda: numbers(2).concatenate(numbers(1).map(lambda x: x + 7)), [0, 1, 7], 3),
    "scan": (lambda: numbers(3).scan(tf.zeros([0], tf.int64), lambda s, x: (tf.concat([s, [x]], 0), s)),
             [[], [0], [0, 1]], 3),
    "flat_map": (lambda: numbers(3).flat_map(numbers), [0, 0, 1], -2),
    "interleave": (lambda: numbers(4).interleave(lambda x: Dataset.from_tensors(x).repeat(x), 2, 2),
                   [1, 2, 2, 3, 3, 3], -2),
    "choose": (lambda: Dataset.choose_from_datasets([numbers(1), numbers(7, 9)], numbers(2).repeat(3), False),
               [0, 7, 8], -2),
    "window": (lambda: numbers(7).window(2, 3, 2), [[0, 2], [3, 5], [6]], 3),
    "group_by_window": (lambda: numbers(5).group_by_window(lambda x: 1 - x % 2, lambda _, w: whole(w), 2),
                        [[0, 2], [1, 3], [4]], -2),
    "group_by_reducer": (lambda: numbers(5).apply(experimental.group_by_reducer(lambda x: 1 - x % 2, sums())),
                         [-4, -6], -2),
    "padded_batch": (lambda: runs().padded_batch(2, padding_values=-1), [[[1, -1], [2, 2]], [[3, 3, 3]]], 2),
    "padding too short": (lambda: runs().padded_batch(2, 2), [[[1, 0], [2, 2]], errors.DataLossError], 2),
    "buckets": (lambda: runs().bucket_by_sequence_length(tf.size, [3, 5], [2, 2, 2], pad_to_bucket_boundary=True),
                [[[1, 0], [2, 2]], [[3, 3, 3, 0]]], -2),
    "ragged_batch": (lambda: runs().ragged_batch(2), [[[1], [2, 2]], [[3, 3, 3]]], 2),
    "sparse_batch": (lambda: runs().take(2).sparse_batch(2, [4]), [([[0, 0], [1, 0], [1, 1]], [1, 2, 2], [2, 4])], 1),
    "ragged rows": (lambda: Dataset.from_tensor_slices(ragged()).batch(2).unbatch().batch(3), [[[1, 2], [], [3]]], -2),
    "sparse rows": (lambda: Dataset.from_tensors(sparse()).unbatch().batch(3),
                    [([[0, 1], [2, 0]], [5, 6], [3, 2])], -2),
    "rebatch": (lambda: numbers(7).batch(4).rebatch([3, 1]), [[0, 1, 2], [3], [4, 5, 6]], -2),
    "uneven batch": (lambda: runs().batch(2), [BAD, [[3, 3, 3]]], 2),
    "error in place": (lambda: failing(4, 1), [0, BAD, 2, 3], 4),
    "error in a batch": (lambda: failing(6, 3).batch(2), [[0, 1], BAD, [4, 5]], 3),
    "error keeps zip in step": (lambda: Dataset.zip(failing(3, 1), numbers(3)), [(0, 0), BAD, (2, 2)], 3),
    "error in windows": (lambda: failing(5, 2).window(2, 1, 1, True), [[0, 1], BAD, BAD, [3, 4]], 4),
    "ignore_errors": (lambda: failing(4, 1).ignore_errors(), [0, 2, 3], -2),
    "too many": (lambda: numbers(3).apply(experimental.assert_cardinality(2)),
                 [0, 1, errors.FailedPreconditionError], 2),
    "too few": (lambda: numbers(1).apply(experimental.assert_cardinality(2)), [0, errors.FailedPreconditionError], 2),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_elements_and_cardinality(name, outcomes):
    build, expected, cardinality = CASES[name]
    dataset = build()
    assert outcomes(dataset) == outcomes(dataset) == expected
    assert dataset.cardinality() == cardinality


@pytest.mark.parametrize("name", CASES)
def test_a_pass_resumes_from_any_position(name, outcomes, tmp_path):
    build, expected, _ = CASES[name]
    iterator = iter(build().prefetch(2))
    for position in range(len(expected) + 1):
        path = tf.train.Checkpoint(iterator=iterator).write(str(tmp_path / "position"))
        resumed = iter(build().prefetch(2))
        tf.train.Checkpoint(iterator=resumed).read(path).assert_consumed()
        assert outcomes(resumed) == expected[position:]
        outcomes(iterator, 1)


def test_seeded_shuffles_have_tensorflows_orders(outcomes):
    dataset = numbers(8).shuffle(8, seed=3)
    assert [outcomes(dataset) for _ in range(3)] == [
        [4, 2, 1, 0, 3, 6, 5, 7],
        [0, 5, 4, 6, 1, 2, 3, 7],
        [4, 6, 3, 0, 7, 5, 2, 1],
    ]
    fixed = numbers(8).shuffle(8, seed=3, reshuffle_each_iteration=False)
    assert outcomes(fixed) == outcomes(fixed) != list(range(8))


def test_the_global_seed_repeats_an_unseeded_shuffle(outcomes):
    def order(seed):
        tf.random.set_seed(seed)
        return outcomes(numbers(30).shuffle(30))

    assert order(1) == order(1) != order(2)
    assert order(None) != order(None)


def test_an_order_does_not_depend_on_how_elements_travel(outcomes):
    rng = np.random.default_rng(0)
    for count, buffer, size, seed in rng.integers(1, 60, (25, 4)).tolist():
        values = np.arange(count)
        one_by_one = outcomes(numbers(count).map(lambda x: x).shuffle(buffer, seed).repeat(2))
        batches = outcomes(Dataset.from_tensor_slices(values).shuffle(buffer, seed).repeat(2).batch(size))
        assert [x for batch in batches for x in batch] == one_by_one
        assert sorted(one_by_one[:count]) == sorted(one_by_one[count:]) == values.tolist()


def test_resumed_training_sees_the_same_batches_in_this_epoch_and_the_next(outcomes):
    def build():
        files = numbers(4).shuffle(4).interleave(lambda x: numbers(10 * x, 10 * x + 7).shuffle(3, 1), 2, 1, 2)
        return files.map(lambda x: x + 1, 3).cache().shuffle(9).batch(4).prefetch(2)

    first, second = build(), build()
    iterator = first.as_numpy_iterator()
    next(iterator)
    position, resumed = iterator.save(), second.as_numpy_iterator()
    resumed.restore(position)
    assert outcomes(resumed) == outcomes(iterator)
    assert outcomes(second) == outcomes(first)


def test_a_position_is_refused_by_another_pipeline_and_a_generator():
    position = numbers(5).batch(2).as_numpy_iterator().save()
    with pytest.raises(errors.FailedPreconditionError, match="BatchDatasetV2"):
        numbers(5).as_numpy_iterator().restore(position)
    with pytest.raises(errors.DataLossError):
        numbers(5).batch(2).as_numpy_iterator().restore(tf.constant([position.numpy()[0][:40]]))
    with pytest.raises(errors.FailedPreconditionError, match="generator"):
        Dataset.from_generator(lambda: [1], tf.int32).as_numpy_iterator().save()


def test_datasets_may_be_elements_but_cannot_be_stored(outcomes):
    iterator = Dataset.from_tensor_slices([numbers(1), numbers(2)]).flat_map(lambda d: d).as_numpy_iterator()
    assert outcomes(iterator, 2) == [0, 0]
    with pytest.raises(errors.UnimplementedError, match="is a dataset"):
        iterator.save()
    assert outcomes(iterator) == [1]


def test_a_function_is_traced_once_and_reads_variables_afresh(outcomes):
    traces, offset, Pair = [], tf.Variable(np.int64(1)), collections.namedtuple("Pair", "a b")
    dataset = Dataset.zip(Pair(numbers(2), numbers(2))).map(lambda pair: traces.append(1) or pair.a + pair.b + offset)
    assert outcomes(dataset) == [1, 3]
    offset.assign(10)
    assert outcomes(dataset) == [10, 12]
    assert len(traces) == 1


def test_generators(outcomes):
    def rows(count):
        buffer = np.zeros(2)
        for number in range(count):
            buffer += 1
            yield {"row": buffer, "name": str(number)}
        yield {"row": [1.0], "name": "short"}
        raise KeyError("lost")

    spec = {"row": tf.TensorSpec([2]), "name": tf.TensorSpec([], tf.string)}
    dataset = Dataset.from_generator(rows, args=[2], output_signature=spec).batch(2)
    assert outcomes(dataset) == [{"row": [[1, 1], [2, 2]], "name": [b"0", b"1"]}, BAD, errors.UnknownError]


def test_sampling_follows_the_weights_and_resampling_the_target(outcomes):
    endless = [Dataset.from_tensors(label).repeat() for label in range(3)]
    skewed = Dataset.sample_from_datasets(endless, [0.8, 0.2, 0.0], seed=1).take(600)
    assert np.bincount(outcomes(skewed), minlength=3) / 600 == pytest.approx([0.8, 0.2, 0], abs=0.06)
    for initial in ([0.8, 0.2], None):
        even = outcomes(skewed.rejection_resample(lambda x: x, [0.5, 0.5], initial, seed=2))
        assert np.mean([label for label, _ in even]) == pytest.approx(0.5, abs=0.1)


def test_options_merge_and_are_checked():
    first, second = tf.data.Options(), tf.data.Options()
    first.deterministic, first.threading.private_threadpool_size, second.deterministic = False, 2, True
    merged = numbers(2).with_options(first).batch(1).with_options(second).options()
    assert (merged.deterministic, merged.threading.private_threadpool_size) == (True, 2)
    for target, name, value, error in [
        (merged, "deterministic", False, ValueError), (first, "determinstic", True, AttributeError),
        (first, "deterministic", "no", TypeError),
    ]:  # fmt: skip
        with pytest.raises(error):
            setattr(target, name, value)


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: numbers(3).batch(0), BAD, "batch_size must be at least 1"),
        (lambda: numbers(3).shuffle(0), BAD, "buffer_size"),
        (lambda: numbers(3).shard(2, 2), BAD, "index"),
        (lambda: numbers(0, 3, 0), BAD, "step"),
        (lambda: numbers(300, output_type=tf.uint8), BAD, "cannot hold"),
        (lambda: numbers(3).filter(lambda x: x), ValueError, "scalar bool"),
        (lambda: numbers(3).flat_map(lambda x: x), TypeError, "must be a Dataset"),
        (lambda: numbers(3).reduce(0, lambda _, x: x), TypeError, "same structure"),
        (lambda: numbers(3).get_single_element(), BAD, "has more"),
        (lambda: len(numbers(3).repeat()), TypeError, "infinite"),
        (lambda: Dataset.from_tensor_slices(([1], [1, 2])), ValueError, "same first size"),
        (lambda: Dataset.list_files("/no/such/*"), BAD, "No files matched"),
        (lambda: raw_ops.DatasetCardinality(input_dataset=raw_ops.OptionalNone()), BAD, "does not hold one dataset"),
    ],
)
def test_bad_arguments(build, error, message):
    with pytest.raises(error, match=message):
        build()
