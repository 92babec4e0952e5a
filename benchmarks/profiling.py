"""What the profiler adds to a whole model. The peer is the same model with the profiler off."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Iterator

from conversion import inputs_for, saved_model
from models import CONVERTIBLE
from timing import Result

import oprack

ROUNDS = 15


def seconds(call: Callable[[], object], repeats: int) -> float:
    call()
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    return (time.perf_counter() - start) / repeats


def compare(work: str, call: Callable[[], object]) -> Result:
    """Time the calls inside a trace, which is reported once, at its end. `race` would count that for each call."""
    repeats, on, off = max(1, round(0.04 / seconds(call, 2))), [], []
    for _ in range(ROUNDS):
        with oprack.profiler.trace(quiet=True):
            on.append(seconds(call, repeats))
        off.append(seconds(call, repeats))
    return Result(work, statistics.median(on), {"profiler off": statistics.median(off)})


def results() -> Iterator[Result]:
    for name, title in (CONVERTIBLE | {"text_lstm": "Text LSTM", "tabular": "Tabular"}).items():
        serve = oprack.saved_model.load(saved_model(name)).signatures["serving_default"]
        for batch in (1, 8):
            inputs = {key: oprack.constant(value) for key, value in inputs_for(name, batch).items()}
            yield compare(f"{title}, batch {batch}", lambda serve=serve, inputs=inputs: serve(**inputs))
