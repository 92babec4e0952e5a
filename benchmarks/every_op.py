"""Every op beside TensorFlow's, on one of the tests' samples grown to about 250,000 elements, in float32.

Given a regular expression, it prints the ratios of the ops whose names match: `python every_op.py 'Segment.*'`.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from supervision import supervise, work
from timing import Result, race
from twins import Twins, redraw

import oprack
from oprack.pack.runtime import VariableState, array_of, find_op, flatten

ELEMENTS, STRINGS = 250_000, 10_000
SIZE_ARGUMENTS = ("shape", "dims", "size")
BLOCKING = ("MutexLock", "ConsumeMutexLock")  # A second call waits for the first one's lock.
rng = np.random.default_rng(0)

# Which axes of an array to stretch. Each rule is tried in turn, until both libraries accept the call.
Rule = Callable[[tuple[int, ...], tuple[int, ...]], list[bool]]
RULES: list[Rule] = [
    lambda shape, lead: [size > 1 and len(lead) <= 3 for size in shape],
    lambda shape, lead: [
        len(shape) == len(lead) and shape[0] == lead[0] and axis < len(shape) - 1 for axis in range(len(shape))
    ],
    lambda shape, lead: [axis == 0 and size == lead[0] for axis, size in enumerate(shape)],
    lambda shape, lead: [shape == lead] * len(shape),
    lambda shape, lead: [shape == lead and axis == 0 for axis in range(len(shape))],
]


def value_of(argument: Any) -> Any:
    """Return the array in an input or in its variable, or None for any other handle."""
    array = array_of(oprack.convert_to_tensor(argument))
    if array.dtype == object and array.size and not isinstance(array.flat[0], bytes):
        return array.item().read() if array.ndim == 0 and isinstance(array.item(), VariableState) else None
    return array


def grown(op: str, arguments: dict[str, Any], rule: Rule) -> dict[str, Any]:
    inputs = find_op(op).signature.inputs
    data = [item for a in inputs if not a.static for item in (arguments[a.name] if a.is_list else [arguments[a.name]])]
    lead = max((x for x in map(value_of, data) if x is not None), key=np.size, default=np.zeros(()))
    stretched = sum(rule(lead.shape, lead.shape))
    factor = round(((STRINGS if lead.dtype == object else ELEMENTS) / max(lead.size, 1)) ** (1 / max(stretched, 1)))

    def grow(argument: Any) -> Any:
        array = value_of(argument)
        if array is None or not (hasattr(argument, "dtype") or array.ndim):
            return argument
        tensor = oprack.convert_to_tensor(argument)
        shape = [size * factor if grows else size for size, grows in zip(array.shape, rule(array.shape, lead.shape))]
        if array.dtype.kind in "fc" and array.size > 4 and op not in ("Cholesky", "MatrixSquareRoot"):
            array = redraw(array, rng, shape)
        for axis, size in enumerate(shape):
            array = array.repeat(size // (array.shape[axis] or 1), axis)
        array = array.astype({"float64": "float32", "complex128": "complex64"}.get(array.dtype.name, array.dtype))
        return (
            oprack.Variable(array).handle
            if tensor.dtype is oprack.resource
            else oprack.constant(array, None if array.dtype.kind in "fc" else tensor.dtype)
        )

    result = {name: oprack.float32 if value is oprack.float64 else value for name, value in arguments.items()}
    for a in inputs:
        value = arguments[a.name]
        if not a.static:
            result[a.name] = [grow(item) for item in value] if a.is_list else grow(value)
        elif a.name in SIZE_ARGUMENTS and lead.size <= 4 and np.ndim(value) == 1 and len(value):
            result[a.name] = [round(ELEMENTS ** (1 / len(value)))] * len(value)
    return result


def elements_in(values: Any) -> int:
    tensors = [value for value in flatten(values) if isinstance(value, oprack.Tensor)]
    return max((array.size for array in map(value_of, tensors) if array is not None), default=0)


def largest_call(op: str, samples: list[Any]) -> tuple[int, Callable[[], Any], Callable[[], Any]] | None:
    """Return the first variation that is large enough and that both libraries take twice, or else the largest."""
    best = None
    for rule in [*RULES, None]:
        for sample in samples[:8]:
            try:
                with Twins() as twins:
                    arguments = sample.resolve(op)
                arguments = grown(op, arguments, rule or (lambda shape, lead: [False] * len(shape)))
                ours, theirs = partial(getattr(oprack.raw_ops, op), **arguments), twins.bind(op, arguments)
                size = elements_in([arguments, ours(), ours()])
                if size > 40 * ELEMENTS:
                    continue
                theirs(), theirs()
            except Exception:
                continue
            if best is None or size > best[0]:
                best = size, ours, theirs
            if size >= STRINGS * 0.9:
                return best
    return best


def measure(op: str, samples: list[Any]) -> Result | None:
    call = largest_call(op, samples)
    if call is None:
        return None
    timed = partial(race, f"{op}, {call[0]:,} elements", call[1], {"TensorFlow": call[2]}, seconds=0.005)
    result = timed(rounds=3)
    return timed(rounds=11) if result.ratio > 1.3 else result  # The ops that may be listed deserve a steadier figure.


def results(pattern: str = ".*") -> Iterator[Result]:
    return (Result(*row) for _, row in supervise([__file__, pattern]) if row)


if __name__ == "__main__":
    if len(sys.argv) == 3:
        work(measure, sys.argv[2], lambda op: op not in BLOCKING and re.fullmatch(sys.argv[1], op) is not None, 30)
    else:
        for result in results(*sys.argv[1:]):
            print(f"{result.ratio:6.2f} {result.ours * 1e6:9.0f} µs  {result.work}", flush=True)
