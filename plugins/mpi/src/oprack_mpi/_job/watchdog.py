"""Ends the job when a call into MPI that cannot be interrupted does not return."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from oprack_mpi._waiting import report

_TICK = 0.25


class Watchdog:
    def __init__(self) -> None:
        self._watched: dict[int, tuple[float, float, str]] = {}  # By thread.
        threading.Thread(target=self._watch, name="oprack watchdog", daemon=True).start()

    @contextmanager
    def limit(self, seconds: float, failure: str) -> Iterator[None]:
        """Exit the process if the block takes longer, whereupon the launcher ends the other ranks."""
        self._watched[threading.get_ident()] = time.monotonic(), seconds, failure
        try:
            yield
        finally:
            del self._watched[threading.get_ident()]

    def _watch(self) -> None:
        while True:
            time.sleep(_TICK)
            for start, seconds, failure in list(self._watched.values()):
                if time.monotonic() - start > seconds:
                    try:
                        report(f"{failure} within {seconds:g} s")
                    finally:
                        os._exit(1)
