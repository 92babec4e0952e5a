"""Reads tensors from a checkpoint."""

from __future__ import annotations

import contextlib
import copy
import math
from collections.abc import Iterable

import numpy as np

import oprack
from oprack import errors
from oprack.pack import Array, provide
from oprack.pack.tracking import Node

from ..files.posix import PosixReader
from ..files.protocol import Reader
from ..files.schemes import AnyPath, as_path, filesystem
from ..files.status import Reporting
from . import object_graph, payload
from .index import Entry, blaming, index_path, read_index, shard_path
from .slices import Box, Shape, Slice, intersection, slice_key, within
from .wire import Corrupt

_NOT_DATA = {20: "resource", 21: "variant"}


@provide("format", "checkpoint")
class CheckpointReader:
    """The tensors under a prefix such as `model/variables/variables`. Each is verified when it is read.

    Arrays are read into memory, and are read-only. With `mapped`, those of a local checkpoint are views of its files
    instead: replacing or removing a file is safe, but writing into it changes them, or kills the process.
    """

    def __init__(self, prefix: AnyPath, mapped: bool = False) -> None:
        self.prefix = as_path(prefix)
        self._num_shards, self._entries = read_index(self.prefix)
        self._mapped = mapped
        self._maps: dict[str, memoryview] = {}
        self._open: dict[str, Reader] | None = None  # The shards that `read_all` has open.

    def keys(self) -> list[str]:
        return [key.decode(errors="surrogateescape") for key in self._entries if not key.startswith(b"\0")]

    def __contains__(self, key: object) -> bool:
        return isinstance(key, str | bytes) and as_key(key) in self._entries

    def files(self) -> list[str]:
        """Return the path of the index, then of each shard."""
        shards = (shard_path(self.prefix, shard, self._num_shards) for shard in range(self._num_shards))
        return [index_path(self.prefix), *shards]

    def shape(self, key: str | bytes) -> Shape:
        return self._entry(key).shape

    def dtype(self, key: str | bytes) -> oprack.DType:
        code = self._entry(key).dtype
        try:
            return oprack.as_dtype(code)
        except TypeError:
            raise errors.UnimplementedError(f"{self.prefix}: {key!r} has an unknown type, number {code}") from None

    def read(self, key: str | bytes, shape_and_slice: str = "") -> Array:
        """Return a tensor, or the part of it that a slice such as `6 4 2,3:-` names, however it was partitioned."""
        entry = self._entry(key)
        if entry.dtype in _NOT_DATA:
            raise errors.UnimplementedError(f"{self.prefix}: {key!r} is a {_NOT_DATA[entry.dtype]}, not plain data")
        whole = box = tuple(map(range, entry.shape))
        if shape_and_slice:
            wanted = Slice.parse(shape_and_slice)
            if wanted.full_shape != entry.shape:
                raise errors.InvalidArgumentError(
                    f"{self.prefix}: {key!r} has shape {list(entry.shape)}, but the slice is {shape_and_slice!r}"
                )
            box = wanted.box
        with Reporting(f"{self.prefix}: {key!r}"):
            array = self._assemble(key, entry, box) if entry.slices else self._load(key, entry)
            if box != whole and not entry.slices:
                array = array[within(box, whole)].copy()
        array.flags.writeable = False
        return array

    def read_all(self, keys: Iterable[str]) -> dict[str, Array]:
        """Return many tensors. They are read in the order in which they lie, so a remote file takes few requests."""
        reader = copy.copy(self)  # Other threads may be using this one.
        opened: dict[str, Reader] = {}
        reader._open = opened
        try:
            return {key: reader.read(key) for key in sorted(keys, key=self._place)}
        finally:
            for file in opened.values():
                file.close()

    def objects(self) -> list[Node]:
        """Return the graph of the objects whose state the tensors are."""
        if object_graph.GRAPH_KEY not in self:
            raise errors.NotFoundError(f"{self.prefix} has names but no objects; read it with train.load_checkpoint")
        graph = self.read(object_graph.GRAPH_KEY)
        try:
            if graph.size != 1 or not isinstance(graph.item(), bytes):
                raise Corrupt("it is not a string")
            return object_graph.decode(graph.item(), self)
        except Corrupt as cause:
            raise errors.DataLossError(f"the object graph of {self.prefix} is corrupt: {cause}") from None

    def _place(self, key: str) -> tuple[int, int]:
        entry = self._entry(key)
        return entry.shard, entry.offset

    def _entry(self, key: str | bytes) -> Entry:
        if key not in self:
            raise errors.NotFoundError(f"Key {as_key(key).decode(errors='replace')} not found in {self.prefix}")
        return self._entries[as_key(key)]

    def _assemble(self, key: str | bytes, entry: Entry, box: Box) -> Array:
        parts = []
        for extents in entry.slices:
            saved = Slice(entry.shape, extents)
            if all(common := intersection(saved.box, box)):
                part = self._entries.get(slice_key(as_key(key), extents))
                if part is None or part.slices or (part.dtype, part.shape) != (entry.dtype, saved.shape):
                    raise errors.DataLossError(f"{index_path(self.prefix)} is corrupt: {key!r} lacks a slice")
                parts.append((within(common, box), self._load(key, part)[within(common, saved.box)]))

        # Count first, so that memory is taken only for data that exists.
        shape = tuple(map(len, box))
        if sum(values.size for _, values in parts) == math.prod(shape):
            array, filled = np.empty(shape, self.dtype(key).as_numpy_dtype), np.zeros(shape, bool)
            for place, values in parts:
                array[place], filled[place] = values, True
            if filled.all():
                return array
        raise errors.InvalidArgumentError(f"{self.prefix}: the saved slices of {key!r} leave a gap or overlap")

    def _load(self, key: str | bytes, entry: Entry) -> Array:
        path = shard_path(self.prefix, entry.shard, self._num_shards)
        dtype = np.dtype(self.dtype(key).as_numpy_dtype)
        with blaming(path), Reporting(path):
            data = self._bytes(path, entry.offset, entry.size)
            if len(data) < entry.size:
                raise Corrupt(f"it is cut short: {key!r} should end at byte {entry.offset + entry.size}")
            try:
                return payload.decode(data, entry.checksum, dtype, entry.shape)
            except Corrupt as cause:
                raise Corrupt(f"{key!r} {cause}") from None

    def _bytes(self, path: str, offset: int, size: int) -> bytes | memoryview:
        if path not in self._maps:
            with self._shard(path) as file:
                if not isinstance(file, PosixReader):
                    return file.read(offset, size)
                if not (self._mapped and (whole := file.map())):
                    return file.read_buffer(offset, size)
                self._maps[path] = whole
        return self._maps[path][offset : offset + size]

    def _shard(self, path: str) -> contextlib.AbstractContextManager[Reader]:
        if self._open is None:
            return contextlib.closing(filesystem(path).open_read(path))
        if path not in self._open:
            self._open[path] = filesystem(path).open_read(path)
        return contextlib.nullcontext(self._open[path])


def as_key(key: str | bytes) -> bytes:
    return key.encode(errors="surrogateescape") if isinstance(key, str) else key
