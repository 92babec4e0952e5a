"""Groups of processes. Members first say what they have come for, with a timeout; then MPI moves the data."""

from __future__ import annotations

import math
import threading
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import numpy as np
from mpi4py import MPI

from oprack import errors, uint8
from oprack.pack import Array, Ints, Spec, runtime
from oprack_mpi._groups.group import MERGES
from oprack_mpi._job.job import Job
from oprack_mpi._job.tags import INTENT
from oprack_mpi._waiting import named, poll

_INTENT_BYTES = 256
_MOST_BYTES = 1 << 30  # In one call. Before MPI 4, as in Open MPI, counts have 32 bits.
_OPERATIONS = {"Add": MPI.SUM, "Mul": MPI.PROD, "Min": MPI.MIN, "Max": MPI.MAX}
_lock = threading.RLock()  # MPI matches collectives by their order, so a rank is in one at a time.
_groups: dict[tuple[int, int] | None, Ranks] = {}

try:
    _pool: Callable[[Spec], Callable[[], Array]] | None = runtime.NativeSteps.allocator
except errors.UnimplementedError:  # oprack was built without a compiler.
    _pool = None


class Ranks:
    noun = "rank"

    def __init__(self, job: Job, members: Sequence[int], communicator: MPI.Intracomm) -> None:
        self.names: Sequence[object] = members
        self._job, self._communicator = job, communicator
        self._intents = {rank: bytearray(_INTENT_BYTES) for rank in members}
        self._others = [rank for rank in members if rank != job.rank]

    @contextmanager
    def meet(self, intent: str, timeout: float) -> Iterator[list[str]]:
        job, intents, own = self._job, self._intents, _fixed_size(intent)
        with _lock:
            job.require_whole()
            intents[job.rank][:] = own
            receives = {rank: job.world.Irecv(intents[rank], rank, INTENT) for rank in self._others}
            sends = [job.world.Isend(own, rank, INTENT) for rank in self._others]
            try:
                job.await_ranks(receives, timeout, "this collective")
                with job.watchdog.limit(timeout, f"rank {job.rank} began {intent}, but it did not finish"):
                    MPI.Request.Waitall(sends)
                    yield [text.decode().rstrip() for text in intents.values()]
            except (MPI.Exception, MemoryError) as error:  # The others may be inside the collective.
                job.fail(errors.UnavailableError(f"rank {job.rank} could not finish {intent}: {error}"))

    def reduce(self, array: Array, merge: str) -> Array:
        result = _empty(array.shape, array.dtype)
        _in_pieces(partial(self._communicator.Allreduce, op=_operation(merge, array.dtype)), array, result, array.size)
        return result

    def gather(self, array: Array) -> Array:
        result = _empty((len(self.names), *array.shape), array.dtype)
        _in_pieces(self._communicator.Allgather, _bytes(array), _bytes(result), array.nbytes)
        return result

    def reduce_scatter(self, parts: Array, merge: str) -> Array:
        result = _empty(parts.shape[1:], parts.dtype)
        collective = partial(self._communicator.Reduce_scatter_block, op=_operation(merge, parts.dtype))
        _in_pieces(collective, parts, result, result.size)
        return result

    def all_to_all(self, parts: Array) -> Array:
        result = _empty(parts.shape, parts.dtype)
        _in_pieces(self._communicator.Alltoall, _bytes(parts), _bytes(result), parts.nbytes // len(self.names))
        return result

    def broadcast(self, array: Array, sender: int) -> Array:
        for start in range(0, array.nbytes, _MOST_BYTES):
            self._communicator.Bcast(_bytes(array)[start : start + _MOST_BYTES], sender)
        return array


def of_job(job: Job, group_size: int, group_key: int, timeout: float) -> Ranks:
    """Return all ranks, or a smaller group: the ranks that call with this key."""
    key = None if group_size == job.size else (group_key, group_size)
    with _lock:
        if key not in _groups:
            _groups[key] = _form(job, *key, timeout) if key else Ranks(job, range(job.size), job.world)
        return _groups[key]


def _form(job: Job, group_key: int, group_size: int, timeout: float) -> Ranks:
    members: list[int] = []

    def is_whole() -> bool:
        members[:] = job.service.call("join", group_key, group_size, job.rank)
        return len(members) == group_size

    if not poll(is_whole, timeout):
        came = named("rank", members)
        job.fail(errors.DeadlineExceededError(f"of a group of {group_size}, only {came} came in {timeout:g} s"))
    with job.watchdog.limit(timeout, f"{named('rank', members)} did not form a group"):
        return Ranks(job, members, job.world.Create_group(job.world.group.Incl(members)))


def _in_pieces(collective: Callable[[Array, Array], None], source: Array, target: Array, width: int) -> None:
    """Run a collective on arrays of one row, or of a row for each rank, a bounded number of columns at a time."""
    if max(source.nbytes, target.nbytes) <= _MOST_BYTES:
        return collective(source, target)
    source, target = source.reshape(-1, width), target.reshape(-1, width)
    step = max(_MOST_BYTES // (max(len(source), len(target)) * source.itemsize), 1)
    for start in range(0, width, step):
        place = target[:, start : start + step]
        piece = place if place.flags.c_contiguous else np.empty(place.shape, place.dtype)
        collective(np.ascontiguousarray(source[:, start : start + step]), piece)
        if piece is not place:
            place[...] = piece


def _fixed_size(intent: str) -> bytes:
    text = intent.encode()
    if len(text) > _INTENT_BYTES:
        text = text[: _INTENT_BYTES - 16] + b"... (%08x)" % zlib.crc32(text)
    return text.ljust(_INTENT_BYTES)


def _empty(shape: Ints, dtype: np.dtype[Any]) -> Array:
    """Take a result's memory from the C host's pool, since fresh pages would cost as much as the collective."""
    if _pool is None:
        return np.empty(shape, dtype)
    return _pool(runtime.spec_of(uint8, (math.prod(shape) * dtype.itemsize,)))().view(dtype).reshape(shape)


def _bytes(array: Array) -> Array:
    """View an array as what MPI can move whatever its type."""
    return array.reshape(-1).view(np.uint8)


@cache
def _operation(merge: str, dtype: np.dtype[Any]) -> MPI.Op:
    if merge not in ("Min", "Max") or dtype.kind != "f":
        return _OPERATIONS[merge]

    def keep_nan(source: Any, target: Any, datatype: Any) -> None:  # MPI's own minimum and maximum may drop it.
        merged = np.frombuffer(target, dtype)
        MERGES[merge](np.frombuffer(source, dtype), merged, out=merged)

    return MPI.Op.Create(keep_nan, commute=True)
