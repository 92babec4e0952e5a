"""Runs a job for each op in a worker process. TensorFlow aborts or blocks on some calls; a new worker then goes on."""

from __future__ import annotations

import faulthandler
import json
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any


def work(
    job: Callable[[str, list[Any]], Any], after: str, is_wanted: Callable[[str], bool] = bool, seconds: float = 120
) -> None:
    """In the worker: print a line as each op starts, and one with `job(op, samples)` as it ends."""
    from twins import samples_by_op

    for op, samples in samples_by_op().items():
        if op > after and samples and is_wanted(op):
            print("\n@" + json.dumps([op]), flush=True)
            faulthandler.dump_traceback_later(seconds, exit=True)
            print("\n@" + json.dumps([op, job(op, samples)]), flush=True)
            faulthandler.cancel_dump_traceback_later()


def supervise(command: Sequence[str], environment: Mapping[str, str] | None = None) -> Iterator[tuple[str, Any]]:
    """Yield each op's result, or None if the worker died. `command` is given the op after which to start."""
    op = " "
    while True:
        is_unfinished = False
        with subprocess.Popen([sys.executable, *command, op], env=environment, stdout=subprocess.PIPE) as worker:
            for line in worker.stdout or ():
                if line.startswith(b"@"):
                    op, *results = json.loads(line[1:])
                    is_unfinished = not results
                    yield from ((op, result) for result in results)
        if not is_unfinished:
            if worker.returncode:
                raise SystemExit(worker.returncode)
            return
        yield op, None
