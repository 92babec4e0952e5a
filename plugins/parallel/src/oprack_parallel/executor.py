"""A thread for each component, and the tasks that all of them run in the same order."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Callable, Sequence
from itertools import repeat
from queue import SimpleQueue
from typing import Any, NamedTuple

from oprack import errors
from oprack.pack.distribute import this_thread


class Component(NamedTuple):
    """One thread's view of a task, which meets the core's contract of the same name."""

    place: int
    size: int
    task: Task

    def exchange(self, item: Any) -> list[Any]:
        """Wait for an item from each component, and return them all. Cancelled if one has left the task."""
        return self.task.exchange(self.place, item)


class Task:
    """A function that runs once on each component, and then its results or errors."""

    def __init__(self, name: str, size: int, function: Callable[[Component], Any]) -> None:
        self.name = name
        self.results: list[Any] = [None] * size
        self.failures: dict[int, BaseException] = {}
        self.is_done = False
        self._function: Any = function
        self._changed = threading.Condition()
        self._running = set(range(size))
        self._posts: list[list[Any]] = [[] for _ in range(size)]

    def run(self, place: int) -> bool:
        """Do one component's part, and say whether it was the last."""
        component = this_thread.component = Component(place, len(self.results), self)
        try:
            self.results[place] = self._function(component)
        except BaseException as error:
            self.failures[place] = error
        this_thread.component = None
        with self._changed:
            self._running.remove(place)
            self._changed.notify_all()
            if self._running:
                return False
        self._function, self._posts, self.is_done = None, [], True  # That frees the inputs.
        return True

    def exchange(self, place: int, item: Any) -> list[Any]:
        with self._changed:
            posts, turn = self._posts, len(self._posts[place])
            posts[place].append(item)
            self._changed.notify_all()
            # No timeout is needed: each of the others either comes here or leaves the task.
            self._changed.wait_for(lambda: all(len(posts[other]) > turn for other in self._running))
            if absent := [other for other, theirs in enumerate(posts) if len(theirs) <= turn]:
                raise self.cancellation(absent[0])
            return [theirs[turn] for theirs in posts]

    def cancellation(self, place: int) -> errors.CancelledError:
        """Return the error for work that needed one component's part. It names the first cause."""
        cause = self.failures.get(place, "it left without joining the collective")
        if isinstance(cause, errors.CancelledError):
            return errors.CancelledError(cause.message)
        return errors.CancelledError(f"cancelled, since {self.name} failed on component {place}: {cause}")

    def failure(self) -> tuple[int, BaseException]:
        """Return the first component that failed by itself, or else one that was cancelled, with its error."""
        return min(self.failures.items(), key=lambda item: (isinstance(item[1], errors.CancelledError), item[0]))


class Executor:
    def __init__(self, devices: Sequence[str], in_flight_limit: int) -> None:
        self._limit = in_flight_limit
        self._start(devices)

    def _start(self, devices: Sequence[str]) -> None:
        queues: list[SimpleQueue[Task | None]] = [SimpleQueue() for _ in devices]
        progress = _Progress(devices)
        weakref.finalize(self, _stop, queues)
        for place, queue in enumerate(queues):
            name = f"oprack component {place}"
            threading.Thread(target=_work, args=(place, queue, progress), name=name, daemon=True).start()
        self._queues, self._progress, self._process = queues, progress, os.getpid()

    def _own_progress(self) -> _Progress:
        """In a forked child, first start new threads, and fail what the parent's had not finished."""
        if this_thread.component is not None:
            raise errors.FailedPreconditionError("code that runs on a component cannot use a ParallelDevice")
        if self._process != os.getpid():
            for task in self._progress.in_flight:
                task.failures[0], task.is_done = errors.AbortedError("the process was forked while it ran"), True
            self._start(self._progress.devices)
        return self._progress

    def submit(self, name: str, function: Callable[[Component], Any]) -> Task:
        """Queue a task, after waiting for room."""
        progress = self._own_progress()
        task = Task(name, len(self._queues), function)
        puts = map(SimpleQueue.put, self._queues, repeat(task))
        with progress.lock:
            progress.changed.wait_for(lambda: len(progress.in_flight) < self._limit)
            # No Python code runs between these steps, so no signal can give the task to only some components.
            progress.in_flight[task] = None
            list(puts)
        return task

    def synchronize(self) -> None:
        """Wait for every task, and raise the first error since the last time."""
        progress = self._own_progress()
        with progress.lock:
            progress.changed.wait_for(lambda: not progress.in_flight)
            error, progress.error = progress.error, None
        if error is not None:
            raise error


class _Progress:
    """What the threads report to. They do not hold the executor, so they end when it is dropped."""

    def __init__(self, devices: Sequence[str]) -> None:
        self.devices = devices
        self.lock = threading.RLock()
        self.changed = threading.Condition(self.lock)  # Unlike `with lock`, `with changed` is not safe from Ctrl-C.
        self.in_flight: dict[Task, None] = {}
        self.error: BaseException | None = None

    def finish(self, task: Task) -> None:
        with self.lock:
            if task.failures:
                place, error = task.failure()
                if self.error is None:
                    error.add_note(f"{task.name} failed on component {place} ({self.devices[place]}).")
                    self.error = error
                elif not isinstance(error, errors.CancelledError):
                    self.error.add_note(f"Later, {task.name} failed on component {place}: {error}")
            del self.in_flight[task]
            self.changed.notify_all()


def _work(place: int, queue: SimpleQueue[Task | None], progress: _Progress) -> None:
    while (task := queue.get()) is not None:
        if task.run(place):
            progress.finish(task)
        del task


def _stop(queues: Sequence[SimpleQueue[Task | None]]) -> None:
    for queue in queues:
        queue.put(None)
