"""Writes events as a table for people, and as a trace in Chrome's JSON format, which Perfetto opens."""

from __future__ import annotations

import contextlib
import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from oprack import errors
from oprack.pack.process import raise_if_signal
from oprack_profiler.events import Event

WIDTH = 120  # Of the table, in columns.
_WIDEST_NAME = 44


def summarise(events: Sequence[Event], elapsed: int, dropped: int) -> str:
    ops: dict[tuple[str, str, bool], list[Event]] = defaultdict(list)
    spans: dict[str, list[int]] = defaultdict(list)
    for event in events:
        if event.is_op:
            ops[event.name, _brief(event.details["kernel"]), event.details["fallback"]].append(event)
        else:
            spans[event.name].append(event.duration)
    times = Counter({key: sum(event.own_time for event in calls) for key, calls in ops.items()})
    total = times.total() or 1
    rows, fallbacks = [["Op", "Calls", "Time (ms)", "Share", "MB", "Kernel"]], Counter[str]()
    for (name, kernel, is_fallback), time in times.most_common():
        calls = ops[name, kernel, is_fallback]
        size = sum(event.details["input_bytes"] + event.details["output_bytes"] for event in calls)
        figures = [str(len(calls)), _ms(time), f"{time / total:.1%}", f"{size / 1e6:.2f}"]
        rows.append([name, *figures, f"{kernel}  <- fallback" if is_fallback else kernel])
        if is_fallback:
            fallbacks[name] += time
    lines = [*_columns(rows), "", f"Ops took {_ms(times.total())} ms, in a trace of {_ms(elapsed)} ms."]
    for name, time in fallbacks.most_common(1):
        share = fallbacks.total() / total
        worst = f"{_shortened(name, _WIDEST_NAME)} ({time / total:.1%})"
        lines.append(f"NumPy fallbacks took {share:.1%} of that. The kernel to write next: {worst}.")
    if dropped:
        lines.append(f"The trace was full: the last {dropped:,} events are missing.")
    if spans:
        ranked = sorted(spans.items(), key=lambda item: -sum(item[1]))
        rows = [[name, str(len(each)), _ms(sum(each)), ""] for name, each in ranked]
        lines += ["", *_columns([["Span", "Calls", "Time (ms)", ""], *rows])]
    return "\n".join(lines)


def _brief(kernel: str) -> str:
    """Leave out the types that a kernel takes, which are many, and all its CPU features but the first."""
    return re.sub(r"; \w+=[^;)]*|, [^;)]*", "", kernel)


def _ms(nanoseconds: int) -> str:
    return f"{nanoseconds / 1e6:.3f}"


def _columns(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """The first and last cells of a row are text, and the others numbers."""
    rows = [[_shortened(first, _WIDEST_NAME), *rest] for first, *rest in rows]
    widths = [max(map(len, column)) for column in zip(*rows)]
    for first, *numbers, last in rows:
        start = "  ".join([first.ljust(widths[0]), *map(str.rjust, numbers, widths[1:]), ""])
        yield (start + _shortened(last, WIDTH - len(start))).rstrip()


def _shortened(text: str, width: int) -> str:
    """Keep both ends, since names often differ only in the last part."""
    half = (width - 3) // 2
    return text if len(text) <= width else f"{text[:half]}...{text[len(text) - half :]}"


def staged_trace(path: str) -> Callable[[Sequence[Event]], None]:
    """See that a trace can go to `path`, and return the function that puts it there in one step."""
    target = os.path.realpath(path)
    if os.path.exists(target) and not os.path.isfile(target):
        raise errors.FailedPreconditionError(f"cannot write a trace to {path}, which is not a regular file")
    temporary = f"{target}.{os.urandom(4).hex()}.part"

    def write(events: Sequence[Event] | None) -> None:
        try:
            os.makedirs(os.path.dirname(target), exist_ok=True)
            with open(temporary, "w") as file:
                file.write('{"traceEvents": [')
                for position, record in enumerate(_records(events or ())):
                    file.write((",\n" if position else "\n") + json.dumps(record))
                file.write("\n]}\n")
            if events is not None:
                os.replace(temporary, target)
        except OSError as error:
            raise_if_signal(error)
            raise errors.FailedPreconditionError(f"cannot write a trace to {path}: {error.strerror}") from None
        finally:
            with contextlib.suppress(OSError):
                os.remove(temporary)

    write(None)
    return write


def _records(events: Sequence[Event]) -> Iterator[dict[str, Any]]:
    process = os.getpid()
    for number, name in {event.thread_id: event.thread for event in events}.items():
        yield {"ph": "M", "name": "thread_name", "pid": process, "tid": number, "args": {"name": name}}
    for event in events:
        category = "span" if not event.is_op else "fallback" if event.details["fallback"] else "op"
        details = event.details if event.is_op else {key: _plain(value) for key, value in event.details.items()}
        place = {"pid": process, "tid": event.thread_id, "ts": event.start / 1e3, "dur": event.duration / 1e3}
        yield {"ph": "X", "name": event.name, "cat": category, **place, "args": details}


def _plain(value: Any) -> Any:
    """JSON has no NaN, and no tensors."""
    return value if isinstance(value, int | str) or (isinstance(value, float) and value - value == 0) else str(value)
