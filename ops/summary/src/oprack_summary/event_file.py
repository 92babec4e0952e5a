"""What a summary writer's handle holds: a TFRecord file of events, with a name that TensorBoard looks for."""

from __future__ import annotations

import itertools
import os
import socket
import time
import weakref

import oprack
from oprack import Tensor, errors, raw_ops
from oprack.pack import check_file_access
from oprack.pack.process import fork_safe_lock
from oprack.pack.tracking import Resource
from oprack_summary.messages import Event, Message

_numbers = itertools.count()
_shared: weakref.WeakValueDictionary[tuple[str, str], EventFile] = weakref.WeakValueDictionary()


class EventFile(Resource):
    """A local file gets each event at once and whole, so a process that is killed loses none."""

    has_state = False

    def __init__(self) -> None:
        self._lock = fork_safe_lock()
        self._records: oprack.io.TFRecordWriter | None = None
        self._folder, self._suffix = "", ""
        self._max_queue = self._flush_millis = self._waiting = self._process = 0
        self._flushed = 0.0

    @staticmethod
    def named(container: str, name: str) -> EventFile:
        return _shared.setdefault((container, name), EventFile()) if name else EventFile()

    def open(self, folder: str, max_queue: int, flush_millis: int, suffix: str) -> None:
        """Start a file, unless it has one."""
        with self._lock:
            if self._records is None:
                self._folder, self._max_queue, self._flush_millis, self._suffix = (
                    folder,
                    max_queue,
                    flush_millis,
                    suffix,
                )
                self._start_file()

    def write(self, step: int, **what: Message) -> None:
        with self._lock:
            if self._records is None:
                raise errors.NotFoundError("the summary writer is closed, or was never given a folder")
            if self._process != os.getpid():  # TensorBoard expects each file to have one writer.
                self._start_file()
            self._records.write(Event(wall_time=time.time(), step=step, **what).SerializeToString())
            self._waiting += 1
            is_due = self._waiting > self._max_queue or (time.monotonic() - self._flushed) * 1000 > self._flush_millis
            if is_due or "://" not in self._folder.removeprefix("file://"):
                self.flush()

    def flush(self) -> None:
        with self._lock:
            if self._records is not None and self._process == os.getpid():
                self._records.flush()
                self._waiting, self._flushed = 0, time.monotonic()

    def close(self) -> None:
        with self._lock:
            records, self._records = self._records, None
            if records is not None:
                records.close()

    def create(self) -> Tensor:
        return raw_ops.SummaryWriter()

    def fill(self, handle: Tensor) -> None:
        raw_ops.CreateSummaryFileWriter(
            writer=handle,
            logdir=os.fsencode(self._folder),
            max_queue=self._max_queue,
            flush_millis=self._flush_millis,
            filename_suffix=os.fsencode(self._suffix),
        )

    def _start_file(self) -> None:
        now = time.time()
        name = f"events.out.tfevents.{int(now):010}.{socket.gethostname()}.{os.getpid()}.{next(_numbers)}{self._suffix}"
        path = os.path.join(self._folder, name)
        check_file_access(self._folder, True)
        check_file_access(path, True)
        oprack.io.gfile.makedirs(self._folder or ".")
        self._records, self._process = oprack.io.TFRecordWriter(path), os.getpid()
        self._records.write(Event(wall_time=now, file_version="brain.Event:2").SerializeToString())
        self.flush()
