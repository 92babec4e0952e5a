"""Moves strings without unpacking them."""

from __future__ import annotations

from functools import cache
from itertools import accumulate
from typing import Any

import numpy as np

from oprack import Tensor, int64, string
from oprack.pack import Array
from oprack.pack.runtime import Call, DeclinedError, Plan, is_packed, spec_of, wrap
from oprack_cpu.strings._front import Front, PrivateCall, Run

_FEWEST = 128  # Fewer strings are quicker to unpack.
_MOST_KEPT = 1 << 18  # Positions up to here are made once.

# Each op only moves the elements of its string inputs, or fills in empty strings, as it would fill in zeros.
_MOVERS = {
    "T": "BroadcastTo ConcatV2 DynamicPartition DynamicStitch Pack Pad PadV2 RaggedTensorToTensor ReverseV2 Select"
    " SelectV2 Slice Split SplitV StridedSlice Tile Transpose Unpack",
    "Tparams": "Gather GatherNd GatherV2",
    "Tvalues": "RaggedGather",
}


@cache
def _counting(bits: int) -> Array:
    return np.arange(1 << bits)


def move(plan: Plan) -> Run:
    """Run the op on the positions of the strings, and then pick the strings that are at the resulting ones."""
    places = [at for at, dtype in enumerate(plan.input_dtypes) if dtype is string]
    bounds = [*accumulate((plan.input_specs[at].size for at in places), initial=1)]
    if bounds[-1] <= _FEWEST:
        raise DeclinedError("so few strings are quicker to unpack")
    specs = [spec_of(int64, spec.shape) if spec.dtype is string else spec for spec in plan.input_specs]
    values = [None if at in places else value for at, value in enumerate(plan.values)]
    attrs = {name: int64 if value is string else value for name, value in plan.attrs.items()}
    take, on_positions = PrivateCall("_TakeStrings", N=len(places)), list[Plan]()

    def run(*inputs: Tensor) -> Any:
        sources = [inputs[at] for at in places]
        if not any(map(is_packed, sources)):
            return None
        if not on_positions:
            on_positions.append(Plan(Call(plan.op, attrs), specs, values))
        arguments = list(inputs)
        counting = _counting(bounds[-1].bit_length()) if bounds[-1] < _MOST_KEPT else np.arange(bounds[-1])
        for at, start, end in zip(places, bounds, bounds[1:]):
            arguments[at] = wrap(counting[start:end].reshape(specs[at].shape), specs[at])
        results = [
            take(tuple(moved.shape), moved, *sources) if dtype is string else moved
            for moved, dtype in zip(on_positions[0].execute(arguments), plan.output_dtypes)
        ]
        return results[0] if plan.op.signature.has_one_output else results

    return run


for _attr, _ops in _MOVERS.items():
    for _op in _ops.split():
        Front(_op, f"{_attr}=string", move).register()
