"""Runs checks in a forked process, so that a crash or a hang fails one test and says what was running."""

from __future__ import annotations

import faulthandler
import gc
import importlib
import json
import mmap
import os
import signal
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

_MAX_FAILURES = 8
_WALL_PER_CPU_SECOND = 12  # A busy machine is no hang, but a deadlock is.
_SPARE_MEMORY = 1 << 30


@dataclass
class Settings:
    """What pytest's command line can change."""

    fork: bool = hasattr(os, "fork")
    seed: int = 0
    mutations: int = 48


settings = Settings()


class MismatchError(AssertionError):
    """A check failed, and the message says all that there is to say."""


# What a crash would show, and the warnings so far. A forked check hands both to its parent.
_suspicion = mmap.mmap(-1, 1024)
_reports: dict[str, None] = {}
_timeout = 0.0  # That of the running step. Outside a forked process it is 0, which sets no alarm.


@contextmanager
def crash_means(cause: str) -> Iterator[None]:
    _write(_suspicion, cause)
    try:
        yield
    finally:
        _write(_suspicion, "")


def restart_clock() -> None:
    """Give what follows a whole timeout. A check that repeats a call does so before each."""
    if _timeout:
        signal.setitimer(signal.ITIMER_PROF, _timeout)
        signal.setitimer(signal.ITIMER_REAL, _timeout * _WALL_PER_CPU_SECOND)


@contextmanager
def untimed() -> Iterator[None]:
    """Stop the clock of a step's CPU time, for the checker's own work."""
    left = signal.setitimer(signal.ITIMER_PROF, 0)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, *left)


def report(message: str) -> None:
    """Have the test warn of something that may be meant."""
    _reports[message] = None


def _write(memory: mmap.mmap, text: str) -> None:
    data = text.encode(errors="replace")[: len(memory) - 1] + b"\0"
    memory[: len(data)] = data


def _read(memory: mmap.mmap) -> str:
    return memory[:].partition(b"\0")[0].decode(errors="replace")


class Steps:
    """Collects failures, and keeps the name of the running step where the parent can read it after a crash."""

    def __init__(self) -> None:
        self.failures: list[str] = []
        self.is_forked = False
        self._current = mmap.mmap(-1, 2048)

    @property
    def current(self) -> str:
        return _read(self._current)

    @contextmanager
    def step(self, label: str, timeout: float) -> Iterator[None]:
        global _timeout
        _write(self._current, label)
        _timeout = timeout if self.is_forked else 0
        restart_clock()
        try:
            yield
        except Exception as error:
            if not settings.fork:
                error.add_note(f"It was raised in: {label}")
                raise
            self.failures.append(f"{label}: {error if isinstance(error, MismatchError) else explain(error)}")

    def limit_memory(self) -> None:
        """Make huge allocations fail at once, however much memory the machine has."""
        if self.is_forked and os.path.exists("/proc/self/statm"):
            import resource

            with open("/proc/self/statm") as file:
                used = int(file.read().split()[5]) * mmap.PAGESIZE
            with suppress(ValueError):  # A lower limit is in force.
                resource.setrlimit(
                    resource.RLIMIT_DATA, (used + _SPARE_MEMORY, resource.getrlimit(resource.RLIMIT_DATA)[1])
                )


def explain(error: BaseException) -> str:
    """Describe an error with the last few lines that led to it, leaving out oprack's own."""
    frames = traceback.extract_tb((error.__cause__ or error).__traceback__)
    ours = tuple(os.sep + os.path.join(*parts) for parts in [("oprack", "_"), ("oprack_kit", ""), ("contextlib.py",)])
    frames[:] = [f for f in frames if f.filename[0] != "<" and not any(part in f.filename for part in ours)]
    places = [f"\n      {frame.filename}:{frame.lineno}: {frame.line}" for frame in frames[-3:]]
    return f"{type(error).__name__}: {error}{''.join(places)}"


def isolated(work: Callable[[Steps], None]) -> list[str]:
    """Run `work`, warn of what it reported, and return the failures of its steps."""
    global _suspicion
    _suspicion = mmap.mmap(-1, len(_suspicion))
    _reports.clear()
    failures = _run(work)
    if failures:
        return [*failures, *(f"note: {message}" for message in _reports)]
    for message in _reports:
        warnings.warn(f"check_op: {message}", stacklevel=2)
    return []


def _run(work: Callable[[Steps], None]) -> list[str]:
    steps = Steps()
    if not settings.fork:
        work(steps)
        return steps.failures
    reader, writer = os.pipe()
    sys.stdout.flush()
    sys.stderr.flush()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = os.fork()
    if not child:
        _be_child(work, steps, writer)
    os.close(writer)
    try:
        with open(reader, "rb") as pipe:
            answer = pipe.readline()
    except BaseException:
        os.kill(child, signal.SIGKILL)
        raise
    finally:
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status or not answer:
        return [f"{steps.current}: {_describe_death(status)}"]
    failures, reports, modules = json.loads(answer)
    _reports.update(reports)
    for module in modules:  # Otherwise each child would import them anew.
        with suppress(Exception):
            importlib.import_module(module)
    if len(failures) > _MAX_FAILURES:
        failures[_MAX_FAILURES:] = [f"and {len(failures) - _MAX_FAILURES} more"]
    return failures


def _be_child(work: Callable[[Steps], None], steps: Steps, writer: int) -> None:
    try:
        faulthandler.disable()
        gc.freeze()  # A collection would copy all the parent's pages, which is slow.
        for alarm in (signal.SIGPROF, signal.SIGALRM):
            signal.signal(alarm, signal.SIG_DFL)  # A handler in Python could not stop a loop in C.
        steps.is_forked, known = True, set(sys.modules)
        try:
            work(steps)
        except BaseException as error:
            steps.failures.append(f"after {steps.current}: {''.join(traceback.format_exception(error))}")
        with open(writer, "w") as pipe:
            print(
                json.dumps([steps.failures, _reports, [name for name in sys.modules if name not in known]]), file=pipe
            )
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(0)


def _describe_death(status: int) -> str:
    if -status in (signal.SIGPROF, signal.SIGALRM):
        return "it hangs, or takes longer than the option `timeout` allows"
    if status < 0:
        cause = _read(_suspicion) or "a read or write past a buffer's end is one cause"
        return f"it crashed with {signal.Signals(-status).name}; {cause}"
    return f"it ended the process, with status {status}"
