import gzip
import struct
import tracemalloc
import zlib
from pathlib import Path

import numpy as np
import pytest

import oprack as tf
from oprack import errors

Dataset, experimental = tf.data.Dataset, tf.data.experimental
SAMPLES = Path(__file__).parent / "samples"
RECORDS = [b"first", b"", bytes(range(256))]
BOM = b"\xef\xbb\xbf"


def write_records(path, records, options=None):
    with tf.io.TFRecordWriter(path, options) as writer:
        for record in records:
            writer.write(record)
    return path


@pytest.fixture
def file(tmp_path):
    def write(data, name="file"):
        (tmp_path / name).write_bytes(data)
        return str(tmp_path / name)

    return write


@pytest.mark.parametrize("compression", ["", "GZIP", "ZLIB"])
def test_records_pass_both_ways_with_tensorflow(compression, tmp_path, outcomes):
    theirs = SAMPLES / f"tensorflow{compression.lower()}.tfrecord"
    assert outcomes(tf.data.TFRecordDataset(theirs, compression)) == RECORDS
    ours = write_records(tmp_path / "ours", RECORDS, compression).read_bytes()
    plain = zlib.decompress(ours, 47) if compression else ours
    assert plain == (SAMPLES / "tensorflow.tfrecord").read_bytes()


@pytest.mark.parametrize("compression", ["", "GZIP"])
def test_records_of_any_size_on_another_filesystem(compression):
    pytest.importorskip("oprack_fsspec")
    rng = np.random.default_rng(0)
    records = [rng.bytes(size) for size in (100_000, 200_000, 0, 5_000_000, 7)]
    path = write_records("memory://records/sizes", records, compression)
    assert list(tf.data.TFRecordDataset(path, compression).as_numpy_iterator()) == records
    tf.io.gfile.remove(path)


def test_every_cut_and_flipped_byte_is_reported_at_its_record(tmp_path, file):
    whole = write_records(tmp_path / "whole", [b"abc", b"defg"]).read_bytes()
    flipped = [(at, whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :]) for at in range(len(whole))]
    for at, data in [*flipped, *((at, whole[:at]) for at in range(1, len(whole)) if at != 19)]:
        iterator = iter(tf.data.TFRecordDataset([file(data, "bad"), tmp_path / "whole"]))
        assert at < 19 or next(iterator) == b"abc"
        with pytest.raises(errors.DataLossError, match=f"bad: the record at offset {0 if at < 19 else 19} is"):
            next(iterator)
        assert next(iterator) == b"abc"


@pytest.mark.parametrize("compression", ["", "GZIP"])
@pytest.mark.parametrize("length", [2**30, 2**64 - 1])
def test_a_false_length_takes_no_memory(compression, length, tmp_path, file):
    header = struct.pack("<Q", length)
    checksum = write_records(tmp_path / "header", [header]).read_bytes()[-4:]
    data = header + checksum + bytes(20_000_000)
    dataset = tf.data.TFRecordDataset(file(gzip.compress(data, 1) if compression else data), compression)
    tracemalloc.start()
    try:
        with pytest.raises(errors.DataLossError, match="offset 0 is cut short"):
            next(iter(dataset))
        assert tracemalloc.get_traced_memory()[1] < 4_000_000
    finally:
        tracemalloc.stop()


def test_compressed_files_that_are_cut_joined_or_unannounced(tmp_path, file, outcomes):
    data = write_records(tmp_path / "whole", [b"a", b"b"], "GZIP").read_bytes()
    assert outcomes(tf.data.TFRecordDataset(file(data[:-4]), "GZIP")) == [b"a", b"b", errors.DataLossError]
    assert outcomes(tf.data.TFRecordDataset(file(data * 2), "GZIP")) == [b"a", b"b"] * 2
    with pytest.raises(errors.DataLossError, match="compression_type='GZIP'"):
        next(iter(tf.data.TFRecordDataset(file(data))))


def test_readers_resume_and_take_turns(file, outcomes):
    def build():
        paths = [file(b"".join(b"%s%d\n" % (name, n) for n in range(45_000)), name.decode()) for name in (b"a", b"b")]
        return tf.data.TextLineDataset(paths, num_parallel_reads=2).skip(88_001).as_numpy_iterator()

    first, second = build(), build()
    assert next(first) == b"b44000"
    second.restore(first.save())
    assert [next(second) for _ in range(3)] == [b"a44001", b"b44001", b"a44002"]


@pytest.mark.parametrize("mark", [b"", BOM])
@pytest.mark.parametrize("end", [b"\n", b"\r\n"])
@pytest.mark.parametrize("is_ended", [True, False])
def test_text_as_people_save_it(mark, end, is_ended, file, outcomes):
    def saved(*lines):
        return file(mark + end.join(lines) + end * is_ended)

    assert outcomes(tf.data.TextLineDataset(saved(b"a", b"", b"b c"))) == [b"a", b"", b"b c"]
    path = saved(b'"id",name,size', b'1,"x,\n""y""",2.5', b"", b"3000000000,,")
    rows = [(1, b'x,\n"y"', 2.5), (3000000000, b"?", -1.0)]
    assert outcomes(experimental.CsvDataset(path, [tf.int64, "?", -1.0], header=True)) == rows
    inferred = experimental.make_csv_dataset(path, 2, label_name="size", num_epochs=1, shuffle=False)
    assert outcomes(inferred) == [({"id": [1, 3000000000], "name": [b'x,\n"y"', b""]}, [2.5, 0.0])]


def test_a_bad_csv_record_fails_alone_and_names_its_row(file, outcomes):
    dataset = experimental.CsvDataset(file(b'1,2\nx,3\n4\n5,a"b\n6,7\n8,"open\n9,9\n'), [0, 0])
    bad = errors.InvalidArgumentError
    assert outcomes(dataset) == [(1, 2), bad, bad, bad, (6, 7), bad]
    with pytest.raises(bad, match=r"file, row 2: field 0"):
        list(dataset)
    assert outcomes(experimental.CsvDataset(file(b"1\n\n3\n"), [7])) == [(1,), (7,), (3,)]
    assert outcomes(experimental.CsvDataset(file(b"1,x,3\n1,x,3,4"), [0, 0], exclude_cols=[1])) == [(1, 3), bad]


@pytest.mark.parametrize(("data", "cause"), [("a\nb".encode("utf-16"), "UTF-16"), (b"a\rb\r", "carriage returns")])
def test_text_that_cannot_be_split_into_lines_is_refused(data, cause, file):
    with pytest.raises(errors.InvalidArgumentError, match=cause):
        list(tf.data.TextLineDataset(file(data)))


def test_another_delimiter_is_named_and_not_guessed(file):
    with pytest.raises(ValueError, match="pass field_delim=';'"):
        experimental.make_csv_dataset(file(b"a;b\n1;2\n"), 1)


def test_fixed_length_records(file, outcomes):
    def read(data, compression=None):
        return outcomes(tf.data.FixedLengthRecordDataset(file(data), 2, 3, 1, compression_type=compression))

    assert read(b"HHHabcdF") == read(gzip.compress(b"HHHabcdF"), "GZIP") == [b"ab", b"cd"]
    assert read(b"HHHabcF") == [errors.InvalidArgumentError]
    assert read(gzip.compress(b"HHHabcF"), "GZIP") == [b"ab", errors.DataLossError]


def test_examples_from_files(tmp_path, outcomes):
    def example(x):  # {"x": [x], "y": [1]}
        entries = [
            b"\n\x0c\n\x01" + key + b"\x12\x07\x1a\x05\n\x03" + bytes([n | 128, 128, 0])
            for key, n in [(b"x", x), (b"y", 1)]
        ]
        return b"\n\x1c" + b"".join(entries)

    path = str(write_records(tmp_path / "examples", map(example, range(3))))
    features = {"x": tf.io.RaggedFeature(tf.int64), "y": tf.io.FixedLenFeature([], tf.int64)}
    dataset = experimental.make_batched_features_dataset(path, 2, features, label_key="y", num_epochs=1, shuffle=False)
    assert outcomes(dataset) == [({"x": [[0], [1]]}, [1, 1]), ({"x": [[2]]}, [1])]


@pytest.mark.parametrize(
    "keep", [lambda d, _: d.cache(), lambda d, at: d.cache(at / "c"), lambda d, at: d.snapshot(at)]
)
def test_only_a_whole_pass_is_kept(keep, tmp_path, outcomes):
    calls = tf.Variable(0)
    dataset = keep(Dataset.range(3).map(lambda _: calls.assign_add(1)), tmp_path)
    assert outcomes(dataset.take(1)) == [1]
    assert not list(tmp_path.iterdir())
    assert outcomes(dataset) == outcomes(dataset) == [2, 3, 4]


def test_a_snapshot_serves_only_an_equal_pipeline(tmp_path, outcomes):
    for factor, files in [(2, 1), (2, 1), (3, 2)]:
        assert outcomes(Dataset.range(2).map(lambda x, k=factor: x * k).snapshot(tmp_path)) == [0, factor]
        assert len(list(tmp_path.iterdir())) == files


def mixed():
    sparse = tf.SparseTensor([[0, 1], [2, 0]], [5.0, 6.0], [3, 2])
    return Dataset.from_tensor_slices({"id": [0, 1, 2], "rest": (tf.ragged.constant([["a"], [], ["b", "c"]]), sparse)})


def test_a_saved_dataset_is_replaced_whole_or_not_at_all(tmp_path, outcomes):
    Dataset.range(5).save(tmp_path, shard_func=lambda x: x % 2)
    with pytest.raises(errors.InvalidArgumentError):
        Dataset.range(5).map(lambda x: 1 // (x - 3)).save(tmp_path)
    assert outcomes(Dataset.load(tmp_path)) == [0, 1, 2, 3, 4]
    assert outcomes(Dataset.load(tmp_path, reader_func=lambda shards: shards.flat_map(lambda x: x))) == [0, 2, 4, 1, 3]
    mixed().save(tmp_path, "GZIP")
    loaded = Dataset.load(tmp_path)
    assert (outcomes(loaded), loaded.element_spec, len(loaded)) == (outcomes(mixed()), mixed().element_spec, 3)
    assert len(list(tmp_path.iterdir())) == 2


def resumable():
    lines = Dataset.range(3).interleave(lambda x: Dataset.zip(Dataset.from_tensors(x).repeat(), mixed()), 2)
    return lines.shuffle(4, seed=1).repeat(2).batch(2).prefetch(1)


def test_what_version_1_stored_still_opens(outcomes):
    assert outcomes(Dataset.load(SAMPLES / "saved_v1")) == outcomes(mixed())
    iterator = iter(resumable())
    tf.train.Checkpoint(iterator=iterator).read(str(SAMPLES / "position_v1")).assert_consumed()
    assert outcomes(iterator) == outcomes(resumable())[2:]
