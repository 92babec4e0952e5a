"""`Dataset`: its layers, and the methods that store elements in files."""

from __future__ import annotations

import os

import oprack
from oprack import Tensor, errors, raw_ops
from oprack.pack import export, staging
from oprack.pack.api import Like, Name
from oprack.pack.runtime import array_of
from oprack_data.api.base import DatasetBase, require_dataset, wrap
from oprack_data.api.batching import Batching
from oprack_data.api.stored import Folder
from oprack_data.api.structure import Nest, Structure, UserFunction, trace_scalar
from oprack_data.runtime.fingerprint import fingerprint
from oprack_data.runtime.pipeline import Pipeline, pipeline_in

Path = str | bytes | os.PathLike[str]


def _compression(name: str | None) -> str:
    if name not in (None, "", "NONE", "AUTO", "GZIP", "ZLIB", "SNAPPY"):
        raise ValueError(f"compression must be None, 'AUTO', 'GZIP' or 'SNAPPY', not {name!r}")
    return "GZIP" if name in ("GZIP", "ZLIB", "SNAPPY") else ""


@export("data.Dataset")
class Dataset(Batching):
    """A sequence of elements, each a nest of dense, ragged or sparse tensors, that are computed as they are needed.

    Start one with a static method such as `from_tensor_slices`, or with a file reader. Other methods return new
    datasets, and `for element in dataset` makes a pass over one, eagerly or inside a `function`.
    """

    def save(
        self,
        path: Path,
        compression: str | None = None,
        shard_func: UserFunction | None = None,
        checkpoint_args: Like = None,
    ) -> None:
        """Write the elements to a folder that `load` reads. It holds the old dataset until the new one is whole.

        `shard_func` returns an int64 scalar for each element, and those with the same one share a file.
        """
        if checkpoint_args is not None:
            raise ValueError("checkpoint_args is not supported: a save that is interrupted starts again")
        shard_of = shard_func and trace_scalar(shard_func, self._structure, oprack.int64, "shard_func").function
        Folder(path).write(self._pipeline("save"), self.element_spec, _compression(compression), shard_of)

    @staticmethod
    def load(
        path: Path,
        element_spec: Nest = None,
        compression: str | None = None,
        reader_func: UserFunction | None = None,
        wait: bool = False,
    ) -> Dataset:
        """Return the dataset that `save` wrote. The folder records the spec and the compression.

        `reader_func` makes one dataset of a dataset of the shards. By default they take turns.
        """
        if wait:
            raise ValueError("wait is not supported: it is for snapshots that a distributed service writes")
        saved = Folder(path).read()
        gives = Structure(saved.spec if element_spec is None else element_spec)
        if gives.dtypes != Structure(saved.spec).dtypes:
            raise errors.InvalidArgumentError(f"{path!s} holds elements of {saved.spec}, not {element_spec}")

        def shard(file: Tensor) -> Dataset:
            return wrap(raw_ops._StoredDataset(filename=file, compression_type=saved.compression, **gives.attrs), gives)

        files = Dataset.from_tensor_slices(oprack.constant(saved.files, oprack.string))
        if reader_func is not None:
            return require_dataset(reader_func(files.map(shard)), "the result of reader_func")
        dataset = files.interleave(shard, max(len(saved.files), 1))
        return dataset._then(raw_ops.AssertCardinalityDataset, cardinality=saved.count)

    def snapshot(
        self,
        path: Path,
        compression: str | None = "AUTO",
        reader_func: UserFunction | None = None,
        shard_func: UserFunction | None = None,
        name: Name = None,
    ) -> Dataset:
        """Keep the elements of the first whole pass in a folder, for each later pipeline with the same `fingerprint`.

        There is one shard, in order, so `shard_func` changes nothing, and `reader_func` gets a dataset of one dataset.
        """
        dataset = self._then(
            raw_ops._SnapshotDataset, path=os.fsencode(path), compression_type=_compression(compression)
        )
        if reader_func is None:
            return dataset
        return require_dataset(reader_func(Dataset.from_tensors(dataset)), "the result of reader_func")

    def fingerprint(self) -> Tensor:
        """Return a uint64 hash of the pipeline's ops, functions and tensors, but not of the files that it reads."""
        return oprack.constant(int.from_bytes(fingerprint(self._pipeline("fingerprint"))[:8]), oprack.uint64)

    def _pipeline(self, caller: str) -> Pipeline:
        if staging.is_tracing():
            raise errors.UnimplementedError(f"Dataset.{caller} cannot be part of a traced function")
        return pipeline_in(array_of(self._handle))


DatasetBase._final = Dataset
