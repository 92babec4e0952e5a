"""Joins the job, and leaves it so that no rank is kept waiting for one that has failed."""

from __future__ import annotations

import atexit
import ctypes
import math
import os
import sys
from collections.abc import Iterable
from typing import Any, NoReturn

import mpi4py

from oprack import config, errors
from oprack_mpi._job.service import Service
from oprack_mpi._job.tags import FAREWELL
from oprack_mpi._job.watchdog import Watchdog
from oprack_mpi._waiting import named, poll, report, timeout_or_default

mpi4py.rc.initialize = False
try:
    from mpi4py import MPI
except RuntimeError as error:
    raise errors.FailedPreconditionError(
        f"this process was started by mpiexec, but mpi4py finds no MPI; try `pip install mpich`\n{error}"
    ) from None


class Job:
    def __init__(self) -> None:
        self.watchdog = Watchdog()
        self.failure: str | None = None  # Once a rank is missing, nothing can be agreed on again.
        self._owns_mpi = not MPI.Is_initialized()
        with self.watchdog.limit(timeout_or_default(None), "not every rank joined the job"):
            if self._owns_mpi:
                _initialise()
            self.world = MPI.COMM_WORLD.Dup()  # Our messages never mix with those of the script.
            self.world.Set_errhandler(MPI.ERRORS_RETURN)
            self.rank, self.size = self.world.rank, self.world.size
            _take_share_of_cores(self.world)
        if MPI.Query_thread() < MPI.THREAD_MULTIPLE:
            raise errors.FailedPreconditionError("oprack needs an MPI that is initialised with MPI_THREAD_MULTIPLE")
        self.service = Service(self)
        self._process, self._excepthook = os.getpid(), sys.excepthook
        sys.excepthook = self._on_uncaught
        atexit.register(self._leave)

    def await_ranks(self, requests: dict[int, Any], timeout: float, what: str) -> None:
        """Wait for a receive from each of some ranks, and name those from which nothing comes."""
        pending = list(requests.values())

        def missing() -> list[int]:
            return [rank for rank, request in requests.items() if not request.Test()]

        def is_done() -> bool:
            if MPI.Request.Testall(pending):
                return True
            if self.world.Iprobe(MPI.ANY_SOURCE, FAREWELL):
                # A rank's last message comes before its farewell, so look for the farewell first.
                gone = self.departed(requests)
                if gone := [rank for rank in missing() if rank in gone]:
                    self.fail(errors.UnavailableError(f"{named('rank', gone)} exited before {what}"))
            return False

        try:
            if not poll(is_done, timeout) and (late := missing()):
                self.fail(errors.DeadlineExceededError(f"{named('rank', late)} did not reach {what} in {timeout:g} s"))
        except BaseException:  # Whatever a signal handler raises leaves the ranks out of step.
            self.failure = self.failure or f"rank {self.rank} was interrupted"
            raise

    def departed(self, ranks: Iterable[int]) -> list[int]:
        return [rank for rank in ranks if self.world.Iprobe(rank, FAREWELL)]

    def fail(self, error: errors.OpError) -> NoReturn:
        self.failure = error.message
        raise error

    def require_own_process(self) -> None:
        if os.getpid() != self._process:
            raise errors.FailedPreconditionError(f"a forked child of rank {self.rank} cannot take part in the job")

    def require_whole(self) -> None:
        if self.failure:
            raise errors.AbortedError(f"the job has failed already: {self.failure}")

    def _on_uncaught(self, kind: type[BaseException], error: BaseException, traceback: Any) -> None:
        self._excepthook(kind, error, traceback)
        self.failure = f"it did not catch {kind.__name__}"

    def _leave(self) -> None:
        if os.getpid() != self._process or MPI.Is_finalized():
            return
        if self.failure:
            report(f"rank {self.rank} failed: {self.failure}")
            MPI.COMM_WORLD.Abort(1)
        others = [rank for rank in range(self.size) if rank != self.rank]
        farewells = [self.world.Isend(b"", rank, FAREWELL) for rank in others]
        farewells += [self.world.Irecv(bytearray(), rank, FAREWELL) for rank in others]
        # There is no limit, since a rank may have work of its own left. Unlike MPI_Finalize, this does not spin.
        poll(lambda: MPI.Request.Testall(farewells), math.inf)
        self.service.stop()
        if self._owns_mpi:
            MPI.Finalize()


def _initialise() -> None:
    """Call MPI_Init_thread, which waits for every rank. mpi4py's own call would hold the GIL against the watchdog."""
    function = getattr(ctypes.CDLL(MPI.__file__), "MPI_Init_thread", None)
    if function is None:
        MPI.Init_thread(MPI.THREAD_MULTIPLE)
    elif status := function(None, None, MPI.THREAD_MULTIPLE, ctypes.byref(ctypes.c_int())):
        raise errors.UnavailableError(f"MPI_Init_thread failed with the code {status}")
    MPI.COMM_WORLD.Set_errhandler(MPI.ERRORS_RETURN)  # As a script that uses mpi4py too expects.


def _take_share_of_cores(world: MPI.Intracomm) -> None:
    """Size the thread pool for the ranks that compete for our cores, unless the user has sized it."""
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else {0}
    host = world.Split_type(MPI.COMM_TYPE_SHARED)
    rivals = sum(not cores.isdisjoint(theirs) for theirs in host.allgather(cores))
    host.Free()
    chosen = config.threading.get_intra_op_parallelism_threads()
    config.threading.set_intra_op_parallelism_threads(0)
    is_default = chosen == config.threading.get_intra_op_parallelism_threads() and not os.getenv("OPRACK_NUM_THREADS")
    config.threading.set_intra_op_parallelism_threads(max(1, chosen // rivals) if is_default else chosen)
