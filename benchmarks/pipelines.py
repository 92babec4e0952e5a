"""A whole pass over input pipelines, beside the same pipelines in TensorFlow."""

from __future__ import annotations

import io
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow
from PIL import Image
from timing import Result, race

import oprack

ROWS, RECORDS, IMAGES = 20_000, 8_000, 96
rng = np.random.default_rng(0)
PIXELS, LABELS = rng.random((ROWS, 28, 28), np.float32), rng.integers(0, 10, ROWS)


def write_files(folder: Path) -> None:
    train = tensorflow.train
    with oprack.io.TFRecordWriter(folder / "examples.tfrecord") as writer:
        for label in LABELS[:RECORDS]:
            features = {
                "values": train.Feature(float_list=train.FloatList(value=rng.random(32))),
                "ids": train.Feature(int64_list=train.Int64List(value=rng.integers(0, 30_000, 16))),
                "label": train.Feature(int64_list=train.Int64List(value=[label])),
                "name": train.Feature(bytes_list=train.BytesList(value=[rng.bytes(12)])),
            }
            writer.write(train.Example(features=train.Features(feature=features)).SerializeToString())
    for number in range(IMAGES):
        smooth = Image.fromarray(rng.integers(0, 256, (48, 64, 3), np.uint8)).resize(
            (500, 375), Image.Resampling.BICUBIC
        )
        smooth.save(data := io.BytesIO(), "JPEG", quality=90)
        (folder / f"{number}.jpg").write_bytes(data.getvalue())


def features(tf: Any) -> dict[str, Any]:
    kinds = {"values": ([32], tf.float32), "ids": ([16], tf.int64), "label": ([], tf.int64), "name": ([], tf.string)}
    return {name: tf.io.FixedLenFeature(*kind) for name, kind in kinds.items()}


def slices(tf: Any, folder: Path) -> Any:
    return tf.data.Dataset.from_tensor_slices((PIXELS, LABELS)).shuffle(10_000, seed=1).batch(64)


def batch_then_parse(tf: Any, folder: Path) -> Any:
    records = tf.data.TFRecordDataset(str(folder / "examples.tfrecord")).batch(64)
    return records.map(lambda batch: tf.io.parse_example(batch, features(tf)), tf.data.AUTOTUNE)


def parse_then_batch(tf: Any, folder: Path) -> Any:
    records = tf.data.TFRecordDataset(str(folder / "examples.tfrecord"))
    return records.map(lambda record: tf.io.parse_single_example(record, features(tf)), tf.data.AUTOTUNE).batch(64)


def photos(tf: Any, folder: Path) -> Any:
    def load(path: Any) -> Any:
        return tf.image.resize(tf.io.decode_jpeg(tf.io.read_file(path), 3), [224, 224])

    return tf.data.Dataset.list_files(str(folder / "*.jpg"), shuffle=False).map(load, tf.data.AUTOTUNE).batch(32)


PIPELINES: dict[str, Callable[[Any, Path], Any]] = {
    "Slices of 28x28 floats, shuffled and batched": slices,
    "TFRecords of Examples, batched and then parsed": batch_then_parse,
    "TFRecords of Examples, parsed and then batched": parse_then_batch,
    "JPEG files of 500x375, decoded, resized and batched": photos,
}


def drain(dataset: Any) -> None:
    for _ in dataset:
        pass


def results() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as name:
        write_files(folder := Path(name))
        for work, build in PIPELINES.items():
            ours, theirs = build(oprack, folder), build(tensorflow, folder)
            for a, b in zip(*(tensorflow.nest.flatten(next(each.as_numpy_iterator())) for each in (ours, theirs))):
                assert np.array_equal(a, b) or np.allclose(a, b, atol=1e-2), work
            yield race(work, partial(drain, ours), {"TensorFlow": partial(drain, theirs)}, rounds=5)
