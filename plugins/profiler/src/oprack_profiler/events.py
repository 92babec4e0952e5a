"""Turns what a thread noted into events."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from oprack import resource, string, variant
from oprack.pack import Op, Spec
from oprack.pack.runtime import Kernel, Plan, spec_of

Note: TypeAlias = tuple[Any, ...]  # Start and end, and then a `Span`, or the arguments of `_call_details`.
Laps: TypeAlias = tuple[Any, ...]  # The arguments of `notes_of`.


class Span(NamedTuple):
    name: str
    details: dict[str, Any]


@dataclass(slots=True)
class Event:
    """One call of an op, or one span. Times are in nanoseconds, from the start of the trace."""

    name: str
    is_op: bool
    thread: str
    thread_id: int
    start: int
    duration: int
    own_time: int  # Without the ops inside it.
    details: dict[str, Any] = field(default_factory=dict)


def notes_of(plans: Sequence[Plan | None], times: Sequence[int], shapes: Sequence[tuple[int, ...]]) -> Iterator[Note]:
    """Unpack what one run of a graph's program reported."""
    found = iter(shapes)
    for plan, start, end in zip(plans, times, times[1:]):
        if plan is not None:
            outputs = [
                spec or spec_of(dtype, next(found)) for spec, dtype in zip(plan.output_specs, plan.output_dtypes)
            ]
            yield start, end, plan.input_specs, outputs, plan.kernel, plan.op


def describe(
    notes: Sequence[Note], private_calls: Sequence[Note], thread: threading.Thread, origin: int
) -> list[Event]:
    """A private call is an event only inside a fallback, whose own time is then what it spent outside C."""
    events: list[Event] = []
    open_ops: list[Event] = []
    known: dict[tuple[Any, ...], dict[str, Any]] = {}  # Most calls repeat.
    marked: list[Note] = [*((False, *note) for note in notes), *((True, *note) for note in private_calls)]
    for is_private, start, end, *what in sorted(marked, key=lambda note: (note[1], -note[2])):
        while open_ops and open_ops[-1].start + open_ops[-1].duration <= start - origin:
            open_ops.pop()
        if is_private and not (open_ops and open_ops[-1].details["fallback"]):
            continue
        if is_op := not isinstance(what[0], Span):
            inputs, outputs, kernel, op = what
            key = tuple(inputs), tuple(outputs), kernel, op.name
            name, details = op.name, known.get(key) or known.setdefault(key, _call_details(*what))
        else:
            name, details = what[0]
        event = Event(
            name, is_op, thread.name, thread.native_id or 0, start - origin, end - start, end - start, details
        )
        events.append(event)
        if is_op:
            if open_ops:
                open_ops[-1].own_time -= event.duration
            open_ops.append(event)
    return events


def _call_details(inputs: Sequence[Spec], outputs: Sequence[Spec | None], kernel: Kernel, op: Op) -> dict[str, Any]:
    known = [spec for spec in outputs if spec is not None]  # A call that failed may have left a shape open.
    has_handles = any(spec.dtype in (resource, variant) for spec in (*inputs, *known))
    return {
        "inputs": [*map(repr, inputs)],
        "outputs": [*map(repr, known)],
        "kernel": str(kernel),
        "pack": kernel.provider,
        "input_bytes": _bytes(inputs),
        "output_bytes": _bytes(known),
        # C cannot take over a view, which does no work, or an op on handles.
        "fallback": kernel.language == "NumPy" and not op.view and not has_handles,
    }


def _bytes(specs: Sequence[Spec]) -> int:
    return sum(spec.size * spec.dtype.size for spec in specs if spec.dtype not in (string, resource, variant))
