"""Plans the arena, which holds the values that only C kernels see, reusing the room of those that are dead.

The sizes of the call at hand decide which buffer lies above which. That order is right for any other sizes too, for
which `lay_out` only has to stack the buffers again.
"""

from __future__ import annotations

import bisect
import math
from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

from oprack_graph.ir import Value
from oprack_graph.symbolic.sizes import Dim, hint

ALIGNMENT = 64


class Use(NamedTuple):
    """What one kernel reads and writes, as the values that own the memory."""

    inputs: Sequence[Value]
    outputs: Sequence[Value]
    overwritable: Sequence[Value]  # The inputs whose memory the first output may take.


class Buffer(NamedTuple):
    nbytes: Dim
    below: Sequence[int]  # Earlier buffers that are in use at the same time, and must end before it starts.


class _Block:
    def __init__(self, nbytes: Dim) -> None:
        self.nbytes = nbytes
        self.start, self.size = 0, _rounded(hint(nbytes))
        self.below: list[_Block] = []


def plan_memory(uses: Sequence[Use], private: Container[Value]) -> tuple[list[Buffer], Mapping[Value, int]]:
    """Return the buffers, lowest first, and which of them holds each of the `private` values."""
    last = {value: at for at, use in enumerate(uses) for value in (*use.outputs, *use.inputs)}
    blocks: dict[Value, _Block] = {}
    live: list[_Block] = []  # In order of address.
    for at, use in enumerate(uses):
        dying = [value for value in dict.fromkeys(use.inputs) if value in private and last[value] == at]
        for value in use.outputs:
            if value in private:
                donor = next((v for v in use.overwritable if v in dying), None) if value is use.outputs[0] else None
                blocks[value] = _place(value, live) if donor is None else blocks[donor]
                dying = [other for other in dying if other is not donor] + [value] * (last[value] == at)
        for value in dying:
            del live[bisect.bisect_left(live, blocks[value].start, key=lambda block: block.start)]
    order = {block: at for at, block in enumerate(sorted(dict.fromkeys(blocks.values()), key=lambda b: b.start))}
    buffers = [Buffer(block.nbytes, [order[other] for other in block.below]) for block in order]
    return buffers, {value: order[block] for value, block in blocks.items()}


def _place(value: Value, live: list[_Block]) -> _Block:
    """Put a value in the smallest gap that fits, or else on top. Its two neighbours keep it clear of all the others."""
    assert value.shape is not None
    block = _Block(math.prod(value.shape) * value.dtype.size)
    ends = [0, *(other.start + other.size for other in live)]
    gaps = [
        (other.start - end, at) for at, (other, end) in enumerate(zip(live, ends)) if other.start - end >= block.size
    ]
    position = min(gaps)[1] if gaps else len(live)
    block.start, block.below = ends[position], live[max(position - 1, 0) : position]
    for above in live[position : position + 1]:
        above.below.append(block)
    live.insert(position, block)
    return block


def lay_out(below: Sequence[Sequence[int]], which: Sequence[int], sizes: Sequence[int]) -> list[int]:
    """Return the offset of each buffer, and last the size of the arena. `which` has the position of each one's size."""
    rooms = [*map(_rounded, sizes)]
    starts: list[int] = []
    ends: list[int] = []
    for others, at in zip(below, which):
        start = 0
        for other in others:
            if ends[other] > start:
                start = ends[other]
        starts.append(start)
        ends.append(start + rooms[at])
    return [*starts, max(ends, default=0)]


def _rounded(nbytes: int) -> int:
    return (nbytes + ALIGNMENT - 1) // ALIGNMENT * ALIGNMENT or ALIGNMENT
