"""Writers, and what each thread has chosen: its default writer, its step, and whether to record."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import oprack
from oprack import Tensor, raw_ops
from oprack.pack.api import Like, Name, known, public
from oprack.pack.distribute import current_replica
from oprack.pack.process import ScopeVar
from oprack.pack.staging import initializing, is_tracing
from oprack.pack.tracking import Trackable

_writer: ScopeVar[FileWriter | None] = ScopeVar("summary_writer", None)
_step: ScopeVar[Like] = ScopeVar("summary_step", None)
_condition: ScopeVar[Like | Callable[[], Like]] = ScopeVar("summary_condition", True)


@public("summary")
class SummaryWriter(Trackable, ABC):
    """Where summaries go. `create_file_writer` and `create_noop_writer` make one."""

    @abstractmethod
    def as_default(self, step: Like = None) -> AbstractContextManager[SummaryWriter]:
        """Receive this thread's summaries inside a `with` block. `step` is for those that name none."""

    @abstractmethod
    def set_as_default(self, step: Like = None) -> None:
        """Receive this thread's summaries from now on. `step` is for those that name none."""

    def init(self) -> None:
        """Do nothing: a writer is ready once it is made."""

    def flush(self) -> None:
        """Let readers see all that has been written."""

    def close(self) -> None:
        """Finish the log. Closing it again does nothing."""


class NoopWriter(SummaryWriter):
    """Leaves the default writer as it is."""

    def as_default(self, step: Like = None) -> AbstractContextManager[SummaryWriter]:
        return nullcontext(self)

    def set_as_default(self, step: Like = None) -> None:
        pass


class FileWriter(SummaryWriter):
    def __init__(self, handle: Tensor, is_tracked: bool) -> None:
        self._resource = handle
        self._is_closed = False
        if is_tracked:
            self._track_trackable(handle, "resource")

    @contextmanager
    def as_default(self, step: Like = None) -> Iterator[SummaryWriter]:
        self._require_open()
        with _writer.scoped(self), nullcontext() if step is None else _step.scoped(step):
            try:
                yield self
            finally:
                self.flush()

    def set_as_default(self, step: Like = None) -> None:
        self._require_open()
        _writer.set(self)
        if step is not None:
            _step.set(step)

    def flush(self) -> None:
        raw_ops.FlushSummaryWriter(writer=self._resource)

    def close(self) -> None:
        raw_ops.CloseSummaryWriter(writer=self._resource)
        self._is_closed = self._is_closed or not is_tracing()

    def _require_open(self) -> None:
        if self._is_closed:
            raise RuntimeError("the summary writer is closed")


@public("summary")
def create_file_writer(
    logdir: str | os.PathLike[str] | Tensor,
    max_queue: Like = None,
    flush_millis: Like = None,
    filename_suffix: str | None = None,
    name: Name = None,
    experimental_trackable: bool = False,
    experimental_mesh: None = None,
) -> SummaryWriter:
    """Return a writer with a new file in the folder `logdir`, which may be on any filesystem and is made if need be.

    A local file gets each summary at once. A remote one is flushed by the first summary that finds `max_queue` (10)
    waiting or `flush_millis` (two minutes) gone. Inside a `function`, the file is made once, while tracing.
    """
    if logdir is None:
        raise ValueError("logdir must be a folder, not None")
    if experimental_mesh is not None:
        raise NotImplementedError("oprack has no meshes; make a writer in each process")
    with initializing():
        handle = raw_ops.SummaryWriter()
        raw_ops.CreateSummaryFileWriter(
            writer=handle,
            logdir=os.fsencode(logdir) if isinstance(logdir, str | os.PathLike) else logdir,
            max_queue=10 if max_queue is None else max_queue,
            flush_millis=120_000 if flush_millis is None else flush_millis,
            filename_suffix=".v2" if filename_suffix is None else filename_suffix,
        )
    return FileWriter(handle, experimental_trackable)


@public("summary")
def create_noop_writer() -> SummaryWriter:
    """Return a writer that does nothing, for the processes that should not log."""
    return NoopWriter()


@public("summary")
def flush(writer: SummaryWriter | None = None, name: Name = None) -> None:
    """Let readers see all that a writer, or else the default one, has been given."""
    if writer is not None and not isinstance(writer, SummaryWriter):
        raise ValueError(f"writer must be a SummaryWriter, not {writer!r}")
    if chosen := writer or _writer.get():
        chosen.flush()


@public("summary.experimental")
def get_step() -> Like:
    """Return this thread's step for summaries that name none, or None."""
    return _step.get()


@public("summary.experimental")
def set_step(step: Like) -> None:
    """Set this thread's step for summaries that name none. Only a variable can change after a function is traced."""
    _step.set(step)


@public("summary")
def record_if(condition: Like | Callable[[], Like]) -> AbstractContextManager[object]:
    """Write the summaries of a `with` block only if a condition holds: a bool, a tensor, or a function giving one."""
    return _condition.scoped(condition)


@public("summary")
def should_record_summaries() -> Tensor:
    """Return whether a summary would be written now: there is a default writer, and `record_if` allows it.

    Of a strategy's replicas, only the first writes.
    """
    condition = _writer.get() is not None and not current_replica.get().number and _condition.get()
    return oprack.convert_to_tensor(condition() if callable(condition) else condition, oprack.bool)


def record(write: Callable[[Tensor, Tensor], object], step: Like) -> Tensor:
    """Call `write` with the default writer's handle and the step if summaries are on, and return whether they are."""
    if (writer := _writer.get()) is None:
        return oprack.constant(False)
    chosen = get_step() if step is None else step

    def written() -> Tensor:
        if chosen is None:
            raise ValueError("a summary needs a step: pass `step`, or give one to `as_default` or to `set_step`")
        number = oprack.convert_to_tensor(chosen, dtype_hint=oprack.int64)
        if not number.dtype.is_integer:
            raise TypeError(f"step must be an integer, not {chosen!r}")
        write(writer._resource, oprack.cast(number, oprack.int64))
        return oprack.constant(True)

    condition = should_record_summaries()
    if (is_on := known(condition)) is not None:
        return written() if is_on else condition
    outcome: Tensor = oprack.cond(condition, written, lambda: oprack.constant(False))
    return outcome
