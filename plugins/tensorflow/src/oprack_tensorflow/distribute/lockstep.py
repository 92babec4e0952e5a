"""Runs replicas one at a time, each until it ends or needs the others. Threads serve only to keep their stacks."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import Any

from oprack.pack.process import in_callers_scopes
from oprack.pack.runtime import Interceptor, innermost_interceptor
from oprack.pack.staging import Tracing

Meet = Callable[[Any], Any]  # Hands in a replica's request, and returns its answer once all have made theirs.


class _Abandoned(BaseException):
    """Unwinds a replica after another has failed."""


class _Replica(threading.Thread):
    def __init__(self, body: Callable[[Meet], Any]) -> None:
        super().__init__(daemon=True)
        # The caller's tapes, trace, name scope and summary writer go on here.
        self._body, self._outer = in_callers_scopes(lambda: body(self._meet)), innermost_interceptor()
        self._may_go, self._has_paused = threading.Semaphore(0), threading.Semaphore(0)
        self.message: Any = None  # Its request, the answer to that, or its result.
        self.error: BaseException | None = None
        self.is_done = self.is_abandoned = False

    def run(self) -> None:
        try:
            self._wait()
            self.message = self._body()
        except BaseException as error:  # `advance` raises it in the caller's thread.
            self.error = error
        self.is_done = True
        self._has_paused.release()

    def _meet(self, request: Any) -> Any:
        if _trace_of(innermost_interceptor()) is not _trace_of(self._outer):
            raise RuntimeError("replicas cannot meet, as in an all_reduce, inside a traced branch or loop of theirs")
        self.message = request
        self._has_paused.release()
        self._wait()
        return self.message

    def _wait(self) -> None:
        if not self.is_abandoned:
            self._may_go.acquire()
        if self.is_abandoned:
            raise _Abandoned

    def advance(self) -> None:
        self._may_go.release()
        self._has_paused.acquire()
        if self.error is not None:
            raise self.error

    def abandon(self) -> None:
        self.is_abandoned = True
        self._may_go.release()


def _trace_of(interceptor: Interceptor | None) -> Interceptor | None:
    while interceptor is not None and not isinstance(interceptor, Tracing):
        interceptor = interceptor.outer
    return interceptor


def in_lockstep(bodies: Sequence[Callable[[Meet], Any]], answer: Callable[[list[Any]], Sequence[Any]]) -> list[Any]:
    """Return the bodies' results. Whenever they all meet, `answer` turns their requests into an answer for each."""
    if len(bodies) == 1:
        return [bodies[0](lambda request: answer([request])[0])]
    replicas = list(map(_Replica, bodies))
    try:
        for replica in replicas:
            replica.start()
        while True:
            for replica in replicas:
                replica.advance()
            messages = [replica.message for replica in replicas]
            if all(replica.is_done for replica in replicas):
                return messages
            if any(replica.is_done for replica in replicas):
                raise RuntimeError("some replicas have ended while others wait for them, as in an all_reduce")
            for replica, message in zip(replicas, answer(messages)):
                replica.message = message
    finally:
        for replica in replicas:
            replica.abandon()
