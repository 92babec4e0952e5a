"""Rank 0 keeps the job's `Table`, and a thread there answers the other ranks' calls of it."""

from __future__ import annotations

import math
import threading
from typing import TYPE_CHECKING, Any

from oprack import errors
from oprack.pack.process import defer_signals
from oprack_mpi._job.tags import REPLY, REQUEST
from oprack_mpi._table import Table
from oprack_mpi._waiting import poll, timeout_or_default

if TYPE_CHECKING:
    from oprack_mpi._job.job import Job


class Service:
    def __init__(self, job: Job) -> None:
        self._job, self._table = job, Table()
        self._lock = threading.Lock()  # One request at a time, so that each thread gets its own reply.
        self._is_stopping = False
        self._server = threading.Thread(target=self._serve, name="oprack store", daemon=True)
        if job.rank == 0:
            self._server.start()

    def call(self, method: str, *arguments: Any) -> Any:
        job = self._job
        job.require_own_process()
        if job.rank == 0:
            return getattr(self._table, method)(*arguments)
        timeout = timeout_or_default(None)
        with self._lock:
            job.require_whole()
            result = defer_signals(self._ask, (method, arguments), timeout)  # Or the next call would get this reply.
        if isinstance(result, errors.OpError):
            raise result
        return result

    def _ask(self, question: tuple[str, tuple[Any, ...]], timeout: float) -> Any:
        job = self._job
        request = job.world.isend(question, 0, REQUEST)
        with job.watchdog.limit(timeout, f"rank 0, which keeps the store, did not answer rank {job.rank}"):
            poll(lambda: job.world.Iprobe(0, REPLY), math.inf)
            reply = job.world.recv(source=0, tag=REPLY)
            request.wait()
        return reply

    def stop(self) -> None:
        self._is_stopping = True
        if self._server.is_alive():
            self._server.join()

    def _serve(self) -> None:
        from mpi4py import MPI  # The job has loaded it, after choosing how it starts.

        world, status = self._job.world, MPI.Status()
        while poll(lambda: self._is_stopping or world.Iprobe(MPI.ANY_SOURCE, REQUEST, status), math.inf):
            if self._is_stopping:
                return
            method, arguments = world.recv(source=status.source, tag=REQUEST)
            try:
                result = getattr(self._table, method)(*arguments)
            except errors.OpError as error:
                result = error
            world.send(result, status.source, REPLY)
