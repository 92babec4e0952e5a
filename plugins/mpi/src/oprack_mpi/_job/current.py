"""Whether this process is part of a job. That is known without importing MPI."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from oprack.pack.process import fork_safe_lock

if TYPE_CHECKING:
    from oprack_mpi._job.job import Job

_LAUNCHER_SETTINGS = ("PMI_RANK", "PMI_ID", "PMIX_RANK", "OMPI_COMM_WORLD_RANK")

_lock = fork_safe_lock()
_jobs: list[Job | None] = []


def current_job() -> Job | None:
    """Return the job, joining it on the first call, or None if this process is alone."""
    if not _jobs:
        with _lock:
            if not _jobs:
                _jobs.append(_join())
    return _jobs[0]


def _join() -> Job | None:
    if not any(name in os.environ for name in _LAUNCHER_SETTINGS):
        return None
    from oprack_mpi._job.job import Job

    job = Job()
    return job if job.size > 1 else None
