"""Times rivals in turn, so that a drift in the machine's speed touches them all alike."""

from __future__ import annotations

import ctypes
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple


class Result(NamedTuple):
    """Our figure and each peer's, for one piece of work."""

    work: str
    ours: float
    peers: dict[str, float]
    unit: str = "s"

    @property
    def best_peer(self) -> str:
        return min(self.peers, key=self.peers.__getitem__)

    @property
    def ratio(self) -> float:
        return self.ours / self.peers[self.best_peer]


def race(
    work: str,
    ours: Callable[[], object],
    peers: Mapping[str, Callable[[], object]],
    rounds: int = 15,
    seconds: float = 0.02,
) -> Result:
    """Return the median time of a call over interleaved rounds."""
    rivals = {"oprack": ours, **peers}
    repeats = {name: _calibrate(call, seconds) for name, call in rivals.items()}
    times: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(rounds):
        for name, call in rivals.items():
            await_quiet()
            call()  # Wakes this rival's threads and warms the caches.
            times[name].append(_time(call, repeats[name]))
    medians = {name: statistics.median(values) for name, values in times.items()}
    return Result(work, medians.pop("oprack"), medians)


def _time(call: Callable[[], object], repeats: int) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    return (time.perf_counter() - start) / repeats


def _calibrate(call: Callable[[], object], seconds: float) -> int:
    _time(call, 2)
    return max(1, round(seconds / _time(call, 3)))


def await_quiet() -> None:
    """Wait until the last rival's threads have stopped spinning."""
    for _ in range(200):
        before = time.process_time()
        time.sleep(0.01)
        if time.process_time() - before < 0.001:
            return


def c_library(name: str, *flags: str) -> ctypes.CDLL:
    """Compile and load a C file of this folder."""
    with tempfile.TemporaryDirectory() as folder:
        command = [os.environ.get("CC", "cc"), "-O2", "-Wall", "-Wextra", "-shared", "-fPIC", *flags]
        subprocess.run([*command, Path(__file__).with_name(name), "-o", f"{folder}/library.so"], check=True)
        return ctypes.CDLL(f"{folder}/library.so")
