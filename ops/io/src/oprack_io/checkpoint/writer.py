"""Writes and merges checkpoints. At every moment the prefix holds one whole checkpoint: the old or the new."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from oprack import errors
from oprack.pack import Array
from oprack.pack.process import defer_signals

from .. import gfile
from ..files import durable
from ..files.schemes import filesystem, parent
from . import payload
from .index import Entry, Index, encode_index, index_path, read_index, shard_path, within_limits
from .slices import Slice, slice_key

_ALIGNMENT = 64
_OWN_SUFFIX = rf"\.data-\d{{5,}}-of-\d{{5,}}|\.(index|data-[\dof-]+){re.escape(durable.TEMPORARY_MARK)}\w+"


class Item(NamedTuple):
    key: bytes
    dtype: int  # TensorFlow's number: an array's own dtype cannot tell qint8 from int8.
    array: Array
    part: Slice | None = None  # Where the array lies in a larger tensor.


def write_checkpoint(prefix: str, items: Iterable[Item]) -> None:
    entries: dict[bytes, Entry] = {}
    arrays: dict[bytes, Array] = {}
    for key, dtype, array, part in items:
        _check(key, array, part)
        if part and part.shape != part.full_shape:
            _add(entries, key, Entry(dtype, part.full_shape, slices=(part.extents,)))
            key = slice_key(key, part.extents)
        _add(entries, key, Entry(dtype, array.shape))
        arrays[key] = array

    def contents() -> Iterator[memoryview]:
        # In this order every tensor is aligned without padding, which no checksum would cover.
        offset = 0
        for key in sorted(arrays, key=lambda key: -_alignment_after(arrays[key])):
            data, checksum = payload.encode(arrays[key])
            entries[key] = entries[key]._replace(offset=offset, size=len(data), checksum=checksum)
            offset += len(data)
            yield data

    gfile.makedirs(parent(prefix))
    with durable.staged(shard_path(prefix, 0, 1), contents()) as shard:
        _commit(prefix, [shard], entries)


def merge_checkpoints(sources: Sequence[str], prefix: str) -> None:
    """Make one checkpoint of several, which are used up. Their shards are renamed, not read."""
    entries: dict[bytes, Entry] = {}
    shards: list[str] = []
    for source in sources:
        if filesystem(source) is not filesystem(prefix):
            raise errors.UnimplementedError(f"cannot merge {source} into {prefix}, on another filesystem")
        index = read_index(source)
        numbers = {}
        # TensorFlow counts only the shards that hold something.
        for shard in sorted({entry.shard for entry in index.entries.values() if not entry.slices}):
            numbers[shard] = len(shards)
            shards.append(shard_path(source, shard, index.num_shards))
            gfile.stat(shards[-1])  # A missing shard must fail before any other has moved.
        for key, entry in index.entries.items():
            _add(entries, key, entry if entry.slices else entry._replace(shard=numbers[entry.shard]))

    gfile.makedirs(parent(prefix))
    _commit(prefix, shards, entries)
    for source in sources:
        if not _same_path(source, prefix):
            durable.discard(index_path(source))
            _remove_leftovers(source, keep=[])


def _commit(prefix: str, sources: Sequence[str], entries: Mapping[bytes, Entry]) -> None:
    """Turn finished files into the shards of `prefix`. Replacing the index is the step that switches checkpoints."""
    try:
        in_use = read_index(prefix).num_shards
    except (errors.NotFoundError, errors.DataLossError, errors.UnimplementedError):
        in_use = None

    # The number of shards is part of their names. If the old checkpoint has the names we need, the new one first
    # goes live under a number that is one higher, which frees them.
    count = len(sources)
    for stated in [count + 1, count] if in_use == count else [count]:
        targets = [shard_path(prefix, shard, stated) for shard in range(count)]
        with durable.staged(index_path(prefix), [encode_index(Index(stated, entries))]) as index:
            for shard, source in enumerate(sources):
                live = in_use is not None and _is_shard_of(source, prefix)
                (durable.duplicate if live else durable.move)(source, targets[shard])
            durable.move(index, index_path(prefix))
        sources = targets
    _remove_leftovers(prefix, keep=sources)


def _remove_leftovers(prefix: str, keep: Sequence[str]) -> None:
    """Remove the shards of the checkpoint before, and what an interrupted save left behind."""
    folder, name = prefix[: prefix.rfind("/") + 1], os.path.basename(prefix)
    is_ours, kept = re.compile(f"{re.escape(name)}(?:{_OWN_SUFFIX})").fullmatch, set(keep)
    with contextlib.suppress(errors.OpError):
        for found in filter(is_ours, gfile.listdir(folder or ".")):
            if folder + found not in kept:
                durable.discard(folder + found)


def _is_shard_of(path: str, prefix: str) -> bool:
    owner, _, suffix = path.rpartition(".data-")
    return durable.TEMPORARY_MARK not in suffix and _same_path(owner, prefix)


def _same_path(a: str, b: str) -> bool:
    return len({defer_signals(os.path.realpath, path.removeprefix("file://")) for path in (a, b)}) == 1


def _check(key: bytes, array: Array, part: Slice | None) -> None:
    if not key or key.startswith(b"\0"):
        raise errors.InvalidArgumentError(f"the tensor name {key!r} is empty or starts with NUL")
    if part and part.shape != array.shape:
        raise errors.InvalidArgumentError(
            f"{key!r} has shape {list(array.shape)}, but its slice has shape {list(part.shape)}"
        )
    if not within_limits(part.full_shape if part else array.shape):
        raise errors.InvalidArgumentError(f"{key!r} has a larger shape than a checkpoint may declare")


def _add(entries: dict[bytes, Entry], key: bytes, entry: Entry) -> None:
    """Add an entry. Only different slices of one tensor may share a key."""
    if (known := entries.get(key)) is not None:
        if not (known.slices and entry.slices) or not set(entry.slices).isdisjoint(known.slices):
            raise errors.InvalidArgumentError(f"the tensor name {key!r} appears twice")
        if (known.dtype, known.shape) != (entry.dtype, entry.shape):
            raise errors.InvalidArgumentError(f"the slices of {key!r} disagree on its type or its full shape")
        entry = known._replace(slices=known.slices + entry.slices)
    entries[key] = entry


def _alignment_after(array: Array) -> int:
    """The largest power of two, up to a cache line, that divides the stored size."""
    size = 1 if array.dtype == object else array.nbytes | _ALIGNMENT
    return size & -size
