"""Copies of one loop's body. Each random node has a stream of its own, so copies need seeds of their own."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from contextlib import AbstractContextManager

from oprack import Tensor
from oprack.pack import Trait
from oprack.pack.process import ScopeVar
from oprack.pack.runtime import Call, Interceptor
from oprack_graph.ir import keeps_own_state
from oprack_graph.traits import has

_STRIDE = 0x9E3779B97F4A7C15  # It spreads small numbers over all the seeds.

_offset = ScopeVar("oprack_repetition", 0)


def repetition(number: int) -> AbstractContextManager[object]:
    return _offset.scoped((_offset.get() + number) * _STRIDE % 2**63)


class Reseeder(Interceptor):
    def intercept(self, call: Call, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        attrs = call.attrs
        if _offset.get() and call.op.stateful and "seed2" in attrs and (attrs["seed"] or attrs["seed2"]):
            call = Call(call.op, attrs | {"seed2": (attrs["seed2"] + _offset.get()) % 2**63}).placed(call.placement)
        elif _offset.get() and _hides_state(call):
            warnings.warn(
                f"this loop is unrolled, so its iterations do not share the state of {call.op.name}'s kernel; "
                "start its body with autograph.experimental.set_loop_options() to keep it one loop",
                stacklevel=2,
            )
        return self.proceed(call, inputs)


def _hides_state(call: Call) -> bool:
    """Say whether it is a C++ op in TensorFlow's style whose kernel object, one for each node, may hold state."""
    return has(call, Trait.SEES_CONSTANTS) and keeps_own_state(call) and "seed2" not in call.attrs
