"""`trace` and `span`. While they run they only note plans and times; all else waits until the end."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from time import perf_counter_ns
from typing import Any, Self

from oprack import Tensor
from oprack.pack import export
from oprack.pack.process import always_exits
from oprack.pack.runtime import Call, Interceptor, Plan, array_of, interceptors, private_call_listeners, spec_of
from oprack_profiler.events import Event, Laps, Note, Span, describe, notes_of
from oprack_profiler.reports import staged_trace, summarise

MAX_EVENTS = 1_000_000  # For each thread.
_active: list[Profile] = []


@always_exits
class _Observer(Interceptor):
    """Notes the calls of one thread."""

    only_observes = True

    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self.thread = threading.current_thread()
        self.notes: list[Note] = []
        self.laps: list[Laps] = []
        self.private_calls: list[Note] = []
        self.room = MAX_EVENTS

    def __enter__(self) -> Self:
        # Outermost, it sees what really runs: calls as scopes have placed them, and none that a tracer takes.
        if inner := list(interceptors()):
            inner[-1].outer, self.outer = self, None
            return self
        return super().__enter__()

    def on_timings(self, *laps: Any) -> None:
        """A graph that sees this times its own calls, which costs far less than passing each one here."""
        self.room -= len(laps[0])
        if self.room >= 0:
            self.laps.append(laps)

    def intercept(self, call: Call, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        self.room -= 1
        if self.room < 0:
            if self.profile not in _active:  # This thread has outlived the trace.
                self.__exit__()
            return self.proceed(call, inputs)
        plan = call if isinstance(call, Plan) else call.specialise(inputs)
        if plan is None:
            return self.proceed(call, inputs)
        kernel, specs = plan.kernel, plan.output_specs  # Choosing and preparing a kernel is not the op's time.
        start = perf_counter_ns()
        try:
            outputs = self.proceed(call, inputs)
            if None in specs:  # Their shapes depend on the data.
                specs = [spec_of(tensor.dtype, array_of(tensor).shape) for tensor in outputs]
            return outputs
        finally:
            self.notes.append((start, perf_counter_ns(), plan.input_specs, specs, kernel, plan.op))


@export("profiler.trace")
@always_exits
class Profile:
    """Records the ops and spans of a `with` block, also in the threads that start there.

    At its end, a trace for Perfetto is written to `path`, if there is one, and a table is printed to standard error,
    unless `quiet`. After that, `events` and `table()` have the same.
    """

    def __init__(self, path: str | os.PathLike[str] | None = None, *, quiet: bool = False) -> None:
        self.events: list[Event] = []
        self._path, self._quiet = path, quiet
        self._elapsed = self._dropped = 0

    def __enter__(self) -> Self:
        if self in _active:
            raise ValueError("this trace is active already")
        self._output = None if self._path is None else staged_trace(os.fspath(self._path))  # A bad path fails now.
        self._observers: dict[threading.Thread, _Observer] = {}
        self._start = perf_counter_ns()
        _active.append(self)
        if len(_active) == 1:
            _watch_new_threads(True)
            private_call_listeners[:] = [_note_private_call]
        self._observer().__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        if self not in _active:
            return
        self._elapsed = perf_counter_ns() - self._start
        self._observer().__exit__()
        if len(_active) == 1:
            _watch_new_threads(False)
            private_call_listeners.clear()
        _active.remove(self)
        self.events, self._dropped = [], 0
        for observer in list(self._observers.values()):
            self._dropped += max(-observer.room, 0)
            notes = [*observer.notes, *(note for laps in observer.laps for note in notes_of(*laps))]
            private_calls, observer.private_calls = observer.private_calls, []
            observer.notes, observer.laps, observer.room = [], [], 0
            self.events += describe(notes, private_calls, observer.thread, self._start)
        self._observers = {}
        if not self._quiet:
            print(self.table(), file=sys.stderr)
        if self._output:
            self._output(self.events)

    def table(self) -> str:
        """Return the time of each op and kernel, largest first."""
        return summarise(self.events, self._elapsed, self._dropped)

    def _observer(self) -> _Observer:
        thread = threading.current_thread()
        return self._observers.get(thread) or self._observers.setdefault(thread, _Observer(self))


@export("profiler.span")
@contextmanager
def span(name: str, /, **details: Any) -> Iterator[None]:
    """Name a block, or as a decorator a function, in each active trace. Its ops are recorded, whatever the thread."""
    with detailed_span(name, details):
        yield


@contextmanager
def detailed_span(name: str, details: dict[str, Any]) -> Iterator[None]:
    """A span whose details may still change while it lasts."""
    observers = [profile._observer() for profile in tuple(_active)]
    joined = [observer.__enter__() for observer in observers if observer not in interceptors()]
    start = perf_counter_ns()
    try:
        yield
    finally:
        end = perf_counter_ns()
        for observer in observers:
            observer.room -= 1
            if observer.room >= 0:
                observer.notes.append((start, end, Span(str(name), details)))
        for observer in joined:
            observer.__exit__()


def _note_private_call(*note: object) -> None:
    for profile in tuple(_active):
        observer = profile._observers.get(threading.current_thread())
        if observer is not None and len(observer.private_calls) < observer.room:
            observer.private_calls.append(note)


class _ThreadHook:
    """The profile function of new threads. It runs once in each, and hands over to the one that was there before."""

    def __init__(self) -> None:
        self.before = threading.getprofile()

    def __call__(self, *event: Any) -> None:
        sys.setprofile(self.before)
        for profile in tuple(_active):
            profile._observer().__enter__()


def _watch_new_threads(is_on: bool) -> None:
    if is_on:
        threading.setprofile(_ThreadHook())
    elif isinstance(hook := threading.getprofile(), _ThreadHook):
        threading.setprofile(hook.before)
