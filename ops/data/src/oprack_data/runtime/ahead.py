"""The one cursor with threads, which serves `prefetch` and every parallel stage.

It waits only on `SimpleQueue`s and plain locks. Their methods are single steps in C, so Ctrl-C cannot leave one half
done, and a finalizer may call them at any time.
"""

from __future__ import annotations

import atexit
import os
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue

from oprack import errors
from oprack.pack.process import defer_signals, is_from_signal, raise_if_signal
from oprack.pack.runtime import quiet_context
from oprack_data.runtime.bulk import MOST_IN_BULK, Bulk
from oprack_data.runtime.packing import Item
from oprack_data.runtime.pipeline import Cursor, Failure, Stage, State, check_cancelled, this_thread

MOST_THREADS = 64  # For one stage.
POLL = 0.05  # Seconds between a waiting thread's looks at whether it is still wanted.
_CHEAP = 150e-6  # A call that takes less is not worth handing to another thread.
_CONVINCED = 16  # The lead of cheap calls over dear ones at which they start to run on the consumer's thread.
_FORK_PATIENCE, _EXIT_PATIENCE = 0.25, 1.0

_running: dict[weakref.ref[Ahead], None] = {}  # Each comes before those that feed it.
_paused: list[Ahead] = []  # While the process forks.


class _Slot:
    """Some input items, and once they are ready, what the consumer gets for them."""

    __slots__ = ("inputs", "is_orphan", "results")

    def __init__(
        self, inputs: list[Item], results: list[Item] | Failure | None = None, is_orphan: bool = False
    ) -> None:
        self.inputs, self.results = inputs, results
        self.is_orphan = is_orphan  # No worker has it, after a signal or a fork, so the consumer must compute it.


def _nudge(queue: SimpleQueue[None]) -> None:
    if queue.empty():
        queue.put(None)


class Ahead(Stage):
    """Keeps up to `capacity` pulls of `chunk` items ready, after applying `work` to each item on `threads` threads.

    If it `adapts`, work that proves cheap is done on demand instead. Work that can be done in `bulk` always is.
    """

    def __init__(
        self,
        input: Cursor,
        capacity: int,
        work: Callable[[Item], Item] | None = None,
        threads: int = 1,
        ordered: bool = True,
        adapts: bool = False,
        chunk: int = 1,
        bulk: Bulk | None = None,
    ) -> None:
        self.input = input
        self._capacity, self._work, self._count = capacity, work, min(threads, MOST_THREADS)
        self._ordered, self._adapts, self._chunk = ordered, adapts and not bulk, chunk
        self._bulk = bulk
        self._slots: deque[_Slot] = deque()
        self._cheapness = _CONVINCED if bulk else 0
        self._ended = self._closed = self._torn = False
        self._reset()

    def _reset(self) -> None:
        self._threads: list[threading.Thread] = []
        self._turn = threading.Lock()  # Held by the worker that will read the input next.
        self._reading = threading.Lock()  # Held while the input and the slots disagree.
        self._room: SimpleQueue[None] = SimpleQueue()
        self._progress: SimpleQueue[None] = SimpleQueue()

    def start(self) -> None:
        if self._torn:
            raise errors.FailedPreconditionError(
                "the process forked while this iterator was reading an element; make a new iterator in the child"
            )
        while len(self._threads) < self._count:
            defer_signals(self._add_thread)  # An exception inside `Thread.start` spoils the books of `threading`.

    def _add_thread(self) -> None:
        thread = threading.Thread(target=quiet_context().run, args=[self._serve], name="oprack-data", daemon=True)
        _running[weakref.ref(self, _running.pop)] = None  # A callback written in Python would swallow a Ctrl-C.
        thread.start()
        self._threads.append(thread)

    def is_ready(self) -> bool:
        """Say whether `pull` would return at once."""
        if not self._threads:
            self.start()
        return self._first_ready() is not None or (self._ended and not self._slots)

    def pull(self, most: int) -> list[Item]:
        if len(self._threads) < self._count:
            self.start()
        if self._cheapness >= _CONVINCED and not self._slots:
            with self._reading:
                if not self._slots and (done := self._compute_here(most)) is not None:
                    return done
        while (slot := self._first_ready()) is None:
            if self._ended and not self._slots:
                return []
            if self._cheapness >= _CONVINCED and not self._slots:
                return self.pull(most)
            self._wait()
        results = slot.results
        if isinstance(results, list) and len(results) > most:
            items = results[:most]
            del results[:most]
            return items
        self._slots.remove(slot)
        _nudge(self._room)
        if isinstance(results, Failure):
            try:
                raise results.error
            finally:
                del results, slot  # Or the traceback would hold the error, and so the iterator, in a cycle.
        return results or []

    def _compute_here(self, most: int) -> list[Item] | None:
        """Return the next results, or None if it has left their items in slots."""
        items = self.input.pull(min(most, MOST_IN_BULK) if self._bulk else 1)
        try:
            results = self._bulk(items) if self._bulk and len(items) > 1 else self._timed(items)
        except BaseException as error:
            if is_from_signal(error):
                self._leave(items)
            raise
        if results is None:
            self._leave(items)
        return results

    def _leave(self, items: list[Item]) -> None:
        self._slots.extend([_Slot([item], is_orphan=True) for item in items])

    def _adopt_orphans(self) -> None:
        for slot in self._slots.copy():
            if slot.is_orphan and slot.results is None:
                self._compute(slot)
                _nudge(self._progress)

    def _first_ready(self) -> _Slot | None:
        if self._ordered:
            return self._slots[0] if self._slots and self._slots[0].results is not None else None
        return next((slot for slot in self._slots.copy() if slot.results is not None), None)

    def _wait(self) -> None:
        check_cancelled()
        self._adopt_orphans()
        if self._closed:
            raise errors.CancelledError("the iterator was closed")
        _nudge(self._room)
        with suppress(Empty):
            self._progress.get(timeout=POLL)

    def _serve(self) -> None:
        this_thread.is_cancelled = lambda: self._closed
        while (slot := self._read()) is not None:
            if slot.results is None:
                self._compute(slot)
            del slot
            _nudge(self._progress)
        _nudge(self._progress)
        if self._closed:
            self._close_input()

    def _read(self) -> _Slot | None:
        with self._turn:
            while not self._closed and (len(self._slots) >= self._capacity or self._cheapness >= _CONVINCED):
                self._room.get()
            with self._reading:
                if self._closed or self._ended:
                    return None
                try:
                    items = self.input.pull(self._chunk)
                except BaseException as error:  # The consumer raises it. No signal handler runs on this thread.
                    slot = _Slot([], Failure(error))
                else:
                    if not items:
                        self._ended = True
                        return None
                    slot = _Slot(items) if self._work else _Slot([], items)
                self._slots.append(slot)
                return slot

    def _compute(self, slot: _Slot) -> None:
        try:
            slot.results = self._timed(slot.inputs)
        except BaseException as error:
            if slot.is_orphan:
                raise_if_signal(error)
            slot.results = Failure(error)
        slot.inputs = []

    def _timed(self, items: list[Item]) -> list[Item]:
        assert self._work is not None
        start = time.perf_counter()
        results = [*map(self._work, items)]
        if self._adapts:
            step = 1 if time.perf_counter() - start < _CHEAP else -2
            self._cheapness = min(max(self._cheapness + step, 0), 2 * _CONVINCED)
        return results

    def save(self) -> State:
        if self._slots or self._torn:
            self.start()
        with self._reading:
            while any(slot.results is None for slot in self._slots):
                self._wait()
            ready = [list(slot.results) if type(slot.results) is list else slot.results for slot in self._slots]
            return {"ready": ready, "input": self.input.save()}

    def restore(self, state: State) -> None:
        self._slots.extend(_Slot([], results) for results in state["ready"])
        self.input.restore(state["input"])

    def close(self) -> None:
        self._closed = True
        self._room.put(None)
        self._close_input()

    def _close_input(self) -> None:
        """Close it unless a worker is inside it. That one comes here on its way out."""
        if not self._torn and self._reading.acquire(blocking=False):
            try:
                self.input.close()
            finally:
                self._reading.release()


def _all_running() -> list[Ahead]:
    return [cursor for reference in list(_running) if (cursor := reference()) is not None]


@atexit.register
def _stop_all() -> None:
    """Let workers finish their kernels before the interpreter frees what they use."""
    deadline, running = time.monotonic() + _EXIT_PATIENCE, _all_running()
    for cursor in running:
        cursor.close()
    for thread in [thread for cursor in running for thread in cursor._threads]:
        thread.join(max(deadline - time.monotonic(), 0))


def _before_fork() -> None:
    """Bring the workers to a point between elements, from which a child can carry on."""
    if this_thread.is_cancelled is None:  # A worker that forks is inside an element itself.
        deadline = time.monotonic() + _FORK_PATIENCE
        for cursor in _all_running():
            if cursor._reading.acquire(timeout=max(deadline - time.monotonic(), 0)):
                _paused.append(cursor)


def _after_fork_in_parent() -> None:
    while _paused:
        cursor = _paused.pop()
        cursor._reading.release()
        if cursor._closed:
            cursor._close_input()


def _after_fork_in_child() -> None:
    this_thread.is_cancelled = None
    for cursor in _all_running():
        cursor._torn = cursor not in _paused and cursor._reading.locked()
        cursor._reset()
        for slot in cursor._slots:
            slot.is_orphan = True
    _running.clear()
    _paused.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork_in_parent, after_in_child=_after_fork_in_child)
