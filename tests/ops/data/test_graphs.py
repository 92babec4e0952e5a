"""Pipelines inside functions and saved models, and the raw ops that only graphs use."""

import numpy as np
import pytest

import oprack as tf
from oprack import errors, raw_ops
from oprack.pack import restrict_file_access

Dataset = tf.data.Dataset
INT64 = {"output_types": [tf.int64], "output_shapes": [[]]}


def test_a_loop_over_a_dataset_is_traced_once():
    @tf.function
    def total(dataset, limit):
        result = tf.constant(0, tf.int64)
        for x in dataset.map(lambda x: x * limit):
            if x > 20:
                break
            result += x
        return result

    limit = tf.constant(2, tf.int64)
    assert [total(Dataset.range(n), limit) for n in (4, 4, 5, 100)] == [12, 12, 20, 110]
    assert total.experimental_get_tracing_count() == 1


def test_iterators_are_arguments():
    @tf.function
    def step(iterator):
        first, second = next(iterator), iterator.get_next_as_optional()
        return tf.cond(second.has_value(), lambda: first + second.get_value(), lambda: -first)

    iterator = iter(Dataset.range(1, 6))
    assert [step(iterator) for _ in range(3)] == [3, 7, -5]
    with pytest.raises(errors.OutOfRangeError):
        step(iterator)
    assert step(iter(Dataset.range(2))) == 1
    assert step.experimental_get_tracing_count() == 1


@pytest.mark.parametrize("consume", [lambda d: d.reduce(0, lambda n, _: n + 1), lambda d: next(iter(d.skip(2)))])
def test_a_function_sees_what_its_pipeline_writes_to_a_variable(consume):
    seen = tf.Variable(0)
    dataset = Dataset.range(3).map(lambda _: seen.assign_add(1))
    run = tf.function(lambda: (seen + 0, consume(dataset), seen + 0)[::2])
    assert [tuple(map(int, run())) for _ in range(2)] == [(0, 3), (3, 6)]


def test_a_saved_model_runs_its_pipeline(tmp_path):
    model = tf.Module()
    model.scale = tf.Variable(2.0)

    @tf.function(input_signature=[tf.TensorSpec([None])])
    def total(values):
        batches = Dataset.from_tensor_slices(values).map(lambda x: x * model.scale, 2).batch(2)
        return batches.reduce(0.0, lambda result, batch: result + tf.reduce_max(batch))

    model.total = total
    tf.saved_model.save(model, str(tmp_path))
    loaded = tf.saved_model.load(str(tmp_path))
    assert loaded.total(tf.constant([1.0, 2.0, 3.0])) == 10
    loaded.scale.assign(1.0)
    assert loaded.total(tf.constant([1.0, 2.0, 3.0])) == 5


def test_limits_on_files_follow_a_pipeline_onto_its_threads(tmp_path, outcomes):
    (secret := tmp_path / "secret").write_text("x")
    paths = Dataset.from_tensors(str(secret))
    with restrict_file_access(lambda path, write: False):
        made = [paths.map(tf.io.read_file, 2).prefetch(1), paths.interleave(tf.data.TextLineDataset, 1, 1, 1)]
        for build in (lambda: tf.data.TFRecordDataset(secret), lambda: paths.cache(tmp_path / "cache")):
            with pytest.raises(errors.PermissionDeniedError):
                build()
    assert [outcomes(dataset) for dataset in made] == [[errors.PermissionDeniedError]] * 2


def count(stop):
    return raw_ops.RangeDataset(start=0, stop=stop, step=1, **INT64)


def test_older_ops(outcomes):
    generator, _ = raw_ops.AnonymousSeedGenerator(seed=1, seed2=2, reshuffle=False)
    shuffles = [
        raw_ops.ShuffleDataset(
            input_dataset=count(9), buffer_size=9, seed=1, seed2=2, reshuffle_each_iteration=False, **INT64
        ),
        raw_ops.ShuffleDatasetV3(
            input_dataset=count(9), buffer_size=9, seed=7, seed2=7, seed_generator=generator, **INT64
        ),
    ]
    first, second = (outcomes(Dataset(handle, tf.TensorSpec([], tf.int64))) for handle in shuffles)
    assert first == second != list(range(9))

    iterator, deleter = raw_ops.AnonymousIteratorV2(**INT64)
    doubled = raw_ops.ParallelMapDataset(
        input_dataset=count(3), other_arguments=[np.int64(2)], num_parallel_calls=2, f=lambda x, k: x * k, **INT64
    )
    raw_ops.MakeIterator(dataset=raw_ops.ModelDataset(input_dataset=doubled, **INT64), iterator=iterator)
    assert [raw_ops.IteratorGetNextSync(iterator=iterator, **INT64)[0] for _ in range(2)] == [0, 2]
    raw_ops.DeleteIterator(handle=iterator, deleter=deleter)
    with pytest.raises(errors.FailedPreconditionError):
        raw_ops.IteratorGetNext(iterator=iterator, **INT64)

    def factory():
        return count(3)

    handles = [raw_ops.OneShotIterator(dataset_factory=factory, **INT64) for _ in range(2)]
    assert [raw_ops.IteratorGetNext(iterator=handle, **INT64)[0] for handle in handles] == [0, 1]


def test_declared_types_and_shapes_are_enforced():
    with pytest.raises(errors.InvalidArgumentError, match="output_types"):
        raw_ops.TakeDataset(input_dataset=count(3), count=1, output_types=[tf.float32], output_shapes=[[]])
    with pytest.raises(errors.InvalidArgumentError, match=r"\[5\] was declared"):
        next(iter(Dataset(count(3), tf.TensorSpec([5], tf.int64))))


def test_a_dataset_fills_a_table_and_a_file(tmp_path, outcomes):
    words = raw_ops.TensorSliceDataset(components=[tf.constant(["a", "b"])], output_shapes=[[]])
    pairs = raw_ops.ZipDataset(
        input_datasets=[words, count(2)], output_types=[tf.string, tf.int64], output_shapes=[[], []]
    )
    table = raw_ops.HashTableV2(key_dtype=tf.string, value_dtype=tf.int64)
    raw_ops.InitializeTableFromDataset(table_handle=table, dataset=pairs)
    found = raw_ops.LookupTableFindV2(table_handle=table, keys=["b", "c"], default_value=np.int64(-1))
    assert found.numpy().tolist() == [1, -1]
    raw_ops.DatasetToTFRecord(input_dataset=words, filename=str(tmp_path / "words"), compression_type="GZIP")
    assert outcomes(tf.data.TFRecordDataset(tmp_path / "words", "GZIP")) == [b"a", b"b"]
