"""Datasets that keep their input's elements, in memory or in a file, once a pass has reached the end."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import closing
from functools import partial

import oprack
from oprack import DType, errors
from oprack.pack import Checked, Trait, box, check_file_access, define
from oprack_data.ops.definition import INPUT, META, TYPES, Arguments, dataset_op
from oprack_data.runtime.encoding import decode, encode
from oprack_data.runtime.files import Blocks, FileCursor, PartialFile, read_records
from oprack_data.runtime.fingerprint import fingerprint
from oprack_data.runtime.packing import PLAIN, Item
from oprack_data.runtime.pipeline import Cursor, Listed, Pipeline, Stage, State

SUFFIX = ".cache"


class Memory:
    items: list[Item] | None = None


class MemoryCached(Stage):
    def __init__(self, source: Pipeline, memory: Memory) -> None:
        self.source, self.memory = source, memory
        self.seen: list[Item] | None = [] if memory.items is None else None  # None once there is nothing to add.
        self.input = source.open() if memory.items is None else Listed(memory.items)
        self.is_whole = True

    def pull(self, most: int) -> list[Item]:
        was_whole, self.is_whole = self.is_whole, False  # After an error, the pass lacks an element or the rest.
        items = self.input.pull(most)
        if self.seen is not None:
            self.seen += items
            is_over = not items or len(self.seen) == self.source.cardinality  # The consumer may ask for no more.
            if is_over and was_whole and self.memory.items is None:
                self.memory.items = self.seen
        self.is_whole = was_whole
        return items

    def save(self) -> State:
        items = self.memory.items if self.seen is None else list(self.seen)
        return super().save() | {"is_complete": self.seen is None, "items": items, "is_whole": self.is_whole}

    def restore(self, state: State) -> None:
        if state["is_complete"]:
            self.memory.items = state["items"]
            self.input, self.seen = Listed(state["items"]), None
        else:
            self.input, self.seen = self.source.open(), state["items"]
        self.is_whole = state.get("is_whole", True)
        super().restore(state)


def start_elements(path: str, dtypes: Sequence[DType], compression: str = "") -> PartialFile:
    """Start a file whose first record lists the types, and whose others are each an encoded element."""
    file = PartialFile(path, compression)
    file.write(encode([dtype.name for dtype in dtypes]))
    return file


def read_elements(path: str, dtypes: Sequence[DType], compression: str = "") -> Blocks:
    wanted, found = [dtype.name for dtype in dtypes], None
    with closing(read_records(path, compression)) as blocks:
        for records in blocks:
            elements = [decode(record, path) for record in records]  # type: ignore[arg-type]
            if found is None and (found := elements.pop(0)) != wanted:
                raise errors.InvalidArgumentError(f"{path} holds elements of {found}, not {wanted}")
            yield elements
    if found is None:
        raise errors.DataLossError(f"{path} is empty")


class FileCached(Stage):
    def __init__(self, source: Pipeline, path: str, compression: str) -> None:
        self.source, self.path, self.compression = source, path, compression
        self.writer: PartialFile | None = None
        self._choose(oprack.io.gfile.exists(path))
        self.may_write = not self.reads

    def _choose(self, reads: bool) -> None:
        reader = partial(read_elements, self.path, self.source.dtypes, self.compression)
        self.reads, self.input = reads, FileCursor([reader]) if reads else self.source.open_as()

    def pull(self, most: int) -> list[Item]:
        if not self.may_write or (self.writer and not self.writer.is_mine):
            return self.input.pull(most)
        self.writer = self.writer or start_elements(self.path, self.source.dtypes, self.compression)
        self.may_write = False  # Unless these are read and written whole.
        elements = self.input.pull(most)
        for element in elements:
            self.writer.write(encode(element))
        if not elements:
            self.writer.commit()
        self.may_write = bool(elements)
        return elements

    def save(self) -> State:
        return super().save() | {"reads": self.reads}

    def restore(self, state: State) -> None:
        self._choose(state["reads"])
        self.may_write = False  # The start of this pass is lost, so the next one writes the file.
        super().restore(state)

    def close(self) -> None:
        if self.writer:
            self.writer.close()
        self.input.close()


def cached_in_file(source: Pipeline, path: str, compression: str = "") -> Pipeline:
    check_file_access(path, write=True)
    return Pipeline(source.dtypes, lambda: FileCached(source, path, compression), source.cardinality, PLAIN)


@dataset_op(
    f"CacheDataset({INPUT}, filename: string; {TYPES}, {META})",
    "Keeps the elements of the first whole pass for later ones: in a file, or if it has no name, in memory.",
)
@dataset_op(
    f"CacheDatasetV2({INPUT}, filename: string, cache: resource; {TYPES}, {META})",
    "Like CacheDataset, with a handle for the memory.",
    stateful=True,
)
def cache(args: Arguments) -> Pipeline:
    source = args.dataset()
    if name := args.scalar("filename"):
        return cached_in_file(source, os.fsdecode(name) + SUFFIX)
    shared = args.scalar("cache") if "cache" in args else None
    if isinstance(shared, dict):  # Other pipelines may fill it, so it holds elements and not their items.
        memory = shared.setdefault(tuple(source.dtypes), Memory())
        source = Pipeline(source.dtypes, source.open_as, source.cardinality)
    else:
        memory = Memory()

    def open_cursor() -> Cursor:
        return MemoryCached(source, memory)

    return Pipeline(source.dtypes, open_cursor, source.cardinality, source.packing)


@dataset_op(
    f"_SnapshotDataset({INPUT}, path: string, compression_type: string; {TYPES})",
    "Caches its input in a folder, under the input's fingerprint.",
)
def snapshot(args: Arguments) -> Pipeline:
    source, (folder,), compression = args.dataset(), args.paths("path", write=True), args.compression()
    oprack.io.gfile.makedirs(folder)
    name = f"{fingerprint(source)[:16].hex()}{'.gz' if compression else ''}.snapshot"
    return cached_in_file(source, os.path.join(folder, name), compression)


@dataset_op(
    f"_StoredDataset(filename: string, compression_type: string; {TYPES})",
    "Has the elements in a shard of a saved dataset.",
    stateful=True,
)
def stored(args: Arguments) -> Pipeline:
    readers = [partial(read_elements, path, args.dtypes, args.compression()) for path in args.paths("filename")]
    return Pipeline(args.dtypes, lambda: FileCursor(readers))


anonymous = define(
    "AnonymousMemoryCache() -> handle: resource, deleter: variant", "Makes memory that caches may share.", stateful=True
)
anonymous.declare(Trait.MAKES_HANDLES)
anonymous.check(lambda: Checked((), ()))
anonymous.kernel(lambda: (box({}), box(None)))

dummy = define("DummyMemoryCache() -> handle: resource", "Makes a handle that holds no memory.", stateful=True)
dummy.declare(Trait.MAKES_HANDLES)
dummy.check(lambda: ())
dummy.kernel(lambda: box(None))

delete = define(
    "DeleteMemoryCache(handle: resource, deleter: variant)",
    "Does nothing: a cache is freed with its last handle.",
    stateful=True,
)
delete.kernel(lambda: None)
