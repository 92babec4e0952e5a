"""`oprack run --profile`: where the time goes in a model's first call, and in later ones."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable, Sequence
from time import perf_counter_ns
from typing import TypeVar

import oprack

Result = TypeVar("Result")
Row = tuple[str, float]  # A part of the run, and its nanoseconds.


def add_profile_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--profile", nargs="?", const="trace.json", metavar="FILE", help="time ops, and write a trace")
    parser.add_argument("--warmup", type=int, metavar="N", help="calls before the profiled ones (default: 2)")
    parser.add_argument("--repeat", type=int, metavar="N", help="calls to profile (default: 10)")


def counts_of_calls(parser: argparse.ArgumentParser, args: argparse.Namespace) -> tuple[int, int]:
    """Return how many calls warm up, and how many are profiled. What writes files is only repeated on request."""
    if not args.profile and (args.warmup, args.repeat) != (None, None):
        parser.error("--warmup and --repeat need --profile")
    warmup, repeat = (0, 1) if args.allow_write else (2, 10)
    warmup, repeat = warmup if args.warmup is None else args.warmup, repeat if args.repeat is None else args.repeat
    if warmup < 0 or repeat < 1:
        parser.error("--warmup must be at least 0, and --repeat at least 1")
    return warmup, repeat


def profiled(call: Callable[[], Result], path: str, warmup: int, repeat: int, loading: int) -> Result:
    """Print where the time went, and return the first call's result: what a run without the profiler gives."""
    rows: list[Row] = [("Loading the model", loading)]
    results: list[Result] = []

    def measure(count: int, path: str | None = None) -> tuple[float, float]:
        """Return a call's mean time in ops, and outside them. Only the calls for a trace file get a table."""
        with oprack.profiler.trace(path, quiet=path is None) as profile:
            start = perf_counter_ns()
            for _ in range(count):
                result = call()
                results[:] = results or [result]
            elapsed = perf_counter_ns() - start
        in_ops = sum(event.own_time for event in profile.events if event.is_op)
        return in_ops / count, max(elapsed - in_ops, 0) / count

    if warmup:
        in_ops, outside = measure(1)
        rows += [("The first call: compiling", outside), ("The first call: ops", in_ops)]
    if warmup > 1:
        measure(warmup - 1)
    in_ops, outside = measure(repeat, path)
    which = f"Each of {repeat} profiled calls" if repeat > 1 else "The profiled call"
    rest = "between ops" if warmup else "compiling, and between ops"
    _print([*rows, (f"{which}: ops", in_ops), (f"{which}: {rest}", outside)])
    return results[0]


def _print(rows: Sequence[Row]) -> None:
    width = max(len(name) for name, _ in rows)
    lines = [f"{name:{width}}  {nanoseconds / 1e6:10.3f}" for name, nanoseconds in rows]
    print("", f"{'Phase':{width}}  {'Time (ms)':>10}", *lines, sep="\n", file=sys.stderr)
